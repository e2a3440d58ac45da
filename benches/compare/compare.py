#!/usr/bin/env python3
"""Measures `host` beside llc-22 on real programs, and rewrites the table and the chart of docs/performance.md."""

import os
import re
import sys
from dataclasses import astuple, dataclass
from pathlib import Path
from statistics import geometric_mean

from programs import HERE, PROGRAMS, bitcode, run

ROOT = HERE.parent.parent
TRIPLE = "powerpc64le-linux-gnu"
RUNS = 3


@dataclass(frozen=True)
class Figures:
    seconds: float
    mebibytes: float
    instructions: int
    size: int


def measure(compiler: list[str], module: Path, work: Path) -> tuple[Figures, str]:
    """The figures of one compiler on one module, and what the program printed."""
    code, executable = work / "code.o", work / "program"
    command = [*compiler, "-relocation-model=pic", "-filetype=obj", str(module), "-o", str(code)]
    runs = [os.wait4(os.posix_spawnp(command[0], command, os.environ), 0) for _ in range(RUNS)]
    if any(status for _, status, _ in runs):
        sys.exit(f"{compiler[0]} failed on {module}")
    seconds = min(usage.ru_utime + usage.ru_stime for _, _, usage in runs)
    kibibytes = int(run("/usr/bin/time", "--format=%M", *command).stderr.split()[-1])
    run(f"{TRIPLE}-gcc", "-static", code, "-lm", "-o", executable)
    done = run("qemu-ppc64le", "-cpu", "power8", "-plugin", work / "count.so", executable)
    size = sum(map(int, re.findall(r"^\.text\S*\s+(\d+)", run("llvm-size-22", "-A", code).stdout, re.MULTILINE)))
    return Figures(seconds, kibibytes / 1024, int(re.findall(r"instructions=(\d+)", done.stderr)[-1]), size), done.stdout


def table(results: dict[str, dict[str, Figures]], ratios: dict[str, list[float]]) -> str:
    rows = ["| Program | Compiler | CPU time | Peak memory | Instructions executed | Code size |", "|---|---|--:|--:|--:|--:|"]
    for program, by_compiler in results.items():
        for compiler, figures in by_compiler.items():
            cost = f"{figures.seconds:.3f} s | {figures.mebibytes:.0f} MiB"
            rows.append(f"| {program} | {compiler} | {cost} | {figures.instructions / 1e6:.1f} M | {figures.size / 1024:.0f} KiB |")
    for compiler, means in ratios.items():
        rows.append(f"| **Geometric mean, of `llc -O2`** | {compiler} | " + " | ".join(f"**{mean:.3f}**" for mean in means) + " |")
    processor = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)[0]
    version = re.findall(r"LLVM version (\S+)", run("llc-22", "--version").stdout)[0]
    return "\n".join(rows) + f"\n\nMeasured on {processor}, {os.cpu_count()} cores, with llc {version}.\n"


def chart(ratios: dict[str, list[float]]) -> str:
    bars = {"llc -O2": [1.0] * 4, **ratios}
    scale = 330 / max(mean for means in bars.values() for mean in means)
    shapes = ['<rect width="640" height="340" fill="white"/>']
    for group, title in enumerate(["CPU time", "Peak memory", "Instructions executed", "Code size"]):
        shapes.append(f'<text x="10" y="{group * 80 + 52}" font-weight="bold">{title}</text>')
        for row, (compiler, means) in enumerate(bars.items()):
            top, length = group * 80 + row * 22 + 16, means[group] * scale
            colour = "#1f77b4" if compiler.startswith("host") else "#b0b0b0"
            shapes.append(f'<rect x="180" y="{top}" width="{length:.1f}" height="18" fill="{colour}"/>')
            shapes.append(f'<text x="{length + 186:.1f}" y="{top + 14}">{means[group]:.2f} {compiler}</text>')
    opening = '<svg xmlns="http://www.w3.org/2000/svg" width="640" height="340" font-family="sans-serif" font-size="13">'
    return "\n".join([opening, *shapes, "</svg>\n"])


def main(host: Path, work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    run("cc", "-O2", "-shared", "-fPIC", HERE / "count_instructions.c", "-o", work / "count.so")
    own = [str(host), "--load", str(ROOT / "targets/libpowerpc.so"), "--jobs=1", "-O2"]
    compilers = {"llc -O2": ["llc-22", "-O2"], "llc -O0": ["llc-22", "-O0"], "host -O2": own}
    results: dict[str, dict[str, Figures]] = {}
    for program in PROGRAMS:
        measured = {name: measure(command, bitcode(program, TRIPLE, work), work) for name, command in compilers.items()}
        if len({printed for _, printed in measured.values()}) != 1:
            sys.exit(f"the builds of {program.name} print different things")
        results[program.name] = {name: figures for name, (figures, _) in measured.items()}

    def means(name: str) -> list[float]:
        shares = [[own / base for own, base in zip(astuple(row[name]), astuple(row["llc -O2"]))] for row in results.values()]
        return [geometric_mean(column) for column in zip(*shares)]

    ratios = {name: means(name) for name in ["llc -O0", "host -O2"]}
    page, figures = ROOT / "docs/performance.md", table(results, ratios)
    before, _, after = page.read_text().split("<!-- figures -->\n")
    page.write_text("<!-- figures -->\n".join([before, figures, after]))
    (ROOT / "docs/performance.svg").write_text(chart(ratios))
    print(figures)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
