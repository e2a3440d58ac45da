#!/usr/bin/env python3
"""Measures `host` beside llc-22 on real programs, and rewrites the tables and the chart of docs/performance.md."""

import os
import re
import sys
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from statistics import geometric_mean

from programs import HERE, PROGRAMS, bitcode, run

ROOT = HERE.parent.parent
COMPILES = 3
RUNS = 25


@dataclass(frozen=True)
class Machine:
    """One whose programs run here is timed. For any other, an emulator counts instructions."""

    name: str
    triple: str
    plugin: str
    emulator: tuple[str, ...] = ()

    def titles(self) -> list[str]:
        return ["Compile time", "Peak memory", "Instructions executed" if self.emulator else "Run time", "Code size"]


NATIVE = Machine("x86-64", "x86_64-linux-gnu", "x86")
MACHINES = [NATIVE, Machine("powerpc64le", "powerpc64le-linux-gnu", "powerpc", ("qemu-ppc64le", "-cpu", "power8"))]


@dataclass(frozen=True)
class Figures:
    seconds: float
    mebibytes: float
    running: float
    size: int


def cpu_seconds(command: list[str]) -> float:
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ, file_actions=quiet), 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    return usage.ru_utime + usage.ru_stime


def run_times(executables: list[Path]) -> list[float]:
    # The builds take turns, so that a busy spell of the machine slows them alike.
    rounds = [[cpu_seconds([str(executable)]) for executable in executables] for _ in range(RUNS)]
    return [min(times) for times in zip(*rounds)]


def build(machine: Machine, compiler: list[str], module: Path, executable: Path) -> Figures:
    """Compiles and links one module, and gives the figures of all but running it."""
    code = executable.with_suffix(".o")
    command = [*compiler, "-relocation-model=pic", "-filetype=obj", str(module), "-o", str(code)]
    seconds = min(cpu_seconds(command) for _ in range(COMPILES))
    kibibytes = int(run("/usr/bin/time", "--format=%M", *command).stderr.split()[-1])
    run(f"{machine.triple}-gcc", "-static", code, "-lm", "-o", executable)
    size = sum(map(int, re.findall(r"^\.text\S*\s+(\d+)", run("llvm-size-22", "-A", code).stdout, re.MULTILINE)))
    return Figures(seconds, kibibytes / 1024, 0, size)


def measure(machine: Machine, compilers: dict[str, list[str]], module: Path, work: Path) -> dict[str, Figures]:
    executables = [work / f"program{number}" for number in range(len(compilers))]
    built = [build(machine, command, module, executable) for command, executable in zip(compilers.values(), executables)]
    runner = [*machine.emulator, "-plugin", str(work / "count.so")] if machine.emulator else []
    outcomes = [run(*runner, executable) for executable in executables]
    if len({done.stdout for done in outcomes}) != 1:
        sys.exit(f"the builds of {module.name} print different things")
    if machine.emulator:
        running = [float(re.findall(r"instructions=(\d+)", done.stderr)[-1]) for done in outcomes]
    else:
        running = run_times(executables)
    return {name: replace(figures, running=cost) for name, figures, cost in zip(compilers, built, running)}


def means(results: dict[str, dict[str, Figures]], name: str) -> list[float]:
    shares = [[own / base for own, base in zip(astuple(row[name]), astuple(row["llc -O2"]))] for row in results.values()]
    return [geometric_mean(column) for column in zip(*shares)]


def table(machine: Machine, results: dict[str, dict[str, Figures]], ratios: dict[str, list[float]]) -> str:
    rows = [f"| For {machine.name} | Compiler | " + " | ".join(machine.titles()) + " |", "|---|---|--:|--:|--:|--:|"]
    for program, by_compiler in results.items():
        for compiler, figures in by_compiler.items():
            cost = f"{figures.seconds:.3f} s | {figures.mebibytes:.0f} MiB"
            running = f"{figures.running / 1e6:.1f} M" if machine.emulator else f"{figures.running * 1e3:.1f} ms"
            rows.append(f"| {program} | {compiler} | {cost} | {running} | {figures.size / 1024:.0f} KiB |")
    for compiler, shares in ratios.items():
        rows.append(f"| **Geometric mean, of `llc -O2`** | {compiler} | " + " | ".join(f"**{mean:.3f}**" for mean in shares) + " |")
    return "\n".join(rows) + "\n\n"


def chart(ratios: dict[str, list[float]]) -> str:
    bars = {"llc -O2": [1.0] * 4, **ratios}
    scale = 330 / max(mean for shares in bars.values() for mean in shares)
    shapes = ['<rect width="640" height="340" fill="white"/>']
    for group, title in enumerate(NATIVE.titles()):
        shapes.append(f'<text x="10" y="{group * 80 + 52}" font-weight="bold">{title}</text>')
        for row, (compiler, shares) in enumerate(bars.items()):
            top, length = group * 80 + row * 22 + 16, shares[group] * scale
            colour = "#1f77b4" if compiler.startswith("host") else "#b0b0b0"
            shapes.append(f'<rect x="180" y="{top}" width="{length:.1f}" height="18" fill="{colour}"/>')
            shapes.append(f'<text x="{length + 186:.1f}" y="{top + 14}">{shares[group]:.2f} {compiler}</text>')
    opening = '<svg xmlns="http://www.w3.org/2000/svg" width="640" height="340" font-family="sans-serif" font-size="13">'
    return "\n".join([opening, *shapes, "</svg>\n"])


def publish(marker: str, figures: str, peers: str, name: str = "performance") -> None:
    """Prints tables, and puts them between the two comments `marker` of the page."""
    processor = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)[0]
    figures += f"Measured on {processor}, {os.cpu_count()} cores, with {peers}.\n"
    page, comment = ROOT / f"docs/{name}.md", f"<!-- {marker} -->\n"
    before, _, after = page.read_text().split(comment)
    page.write_text(comment.join([before, figures, after]))
    print(figures)


def main(host: Path, work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    run("cc", "-O2", "-shared", "-fPIC", HERE / "count_instructions.c", "-o", work / "count.so")
    figures = ""
    for machine in MACHINES:
        own = [str(host), "--load", str(ROOT / f"targets/lib{machine.plugin}.so"), "--jobs=1", "-O2"]
        compilers = {"llc -O2": ["llc-22", "-O2"], "llc -O0": ["llc-22", "-O0"], "host -O2": own}
        results = {each.name: measure(machine, compilers, bitcode(each, machine.triple, work), work) for each in PROGRAMS}
        ratios = {name: means(results, name) for name in ["llc -O0", "host -O2"]}
        figures += table(machine, results, ratios)
        if machine is NATIVE:
            (ROOT / "docs/performance.svg").write_text(chart(ratios))
    version = re.findall(r"LLVM version (\S+)", run("llc-22", "--version").stdout)[0]
    publish("figures", figures, f"llc {version}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
