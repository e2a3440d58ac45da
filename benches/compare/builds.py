#!/usr/bin/env python3
"""Measures whole builds by the drivers beside clang's and cargo's, and rewrites their table in docs/performance.md."""

import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from compare import ROOT, cpu_seconds, publish, run_times
from programs import HERE, LEVELDB_FLAGS, PROGRAMS, Program, folder_of, run, sources_of

LEVELDB = Program("leveldb", "leveldb-sys", ["deps/leveldb-1.22/table/*.cc"], "deps/leveldb-1.22", LEVELDB_FLAGS)
TITLES = {"sqlite": "SQLite, C", "lua": "Lua, C", "leveldb": "LevelDB's tables, C++"}
# Each level, and what makes clang stop where tenon-cc has it stop.
LEVELS = {"-O0 -g": "-emit-llvm", "-O1": "-emit-llvm -Xclang -disable-llvm-passes", "-O2": "-emit-llvm"}


@dataclass(frozen=True)
class Row:
    title: str
    flags: str
    usual: float
    own: float
    front_end: float
    # The usual build's program and Tenon's, if there is one to run.
    executables: list[Path]

    def __str__(self) -> str:
        if len({run(executable).stdout for executable in self.executables}) > 1:
            sys.exit(f"the builds of {self.title} print different things")
        running = " | ".join(f"{seconds * 1e3:.1f} ms" for seconds in run_times(self.executables)) or " | "
        times = " | ".join(f"{seconds:.2f} s" for seconds in (self.usual, self.own, self.front_end))
        gains = f"**{self.usual / self.own:.2f}** | {self.usual / self.front_end:.2f}"
        return f"| {self.title} | {self.flags} | {times} | {gains} | {running} |\n"


def measure_clang(program: Program, level: str, drivers: Path, work: Path) -> Row:
    root = folder_of(program.crate)
    sources = sources_of(program, root)
    flags = [*level.split(), "-w", f"-I{root / program.include}", f"-I{root / program.include}/include", *program.flags]
    compilers = [["clang-22"], [str(drivers / "tenon-cc")], ["clang-22", *LEVELS[level].split()]]
    objects = [[work / f"{side}-{number}.o" for number in range(len(sources))] for side in range(len(compilers))]
    rounds = [
        [cpu_seconds([*compiler, *flags, "-c", str(source), "-o", str(code[number])]) for compiler, code in zip(compilers, objects)]
        for number, source in enumerate(sources)
    ]
    executables = [work / "usual", work / "own"] if sources[0].parent == HERE / "drivers" else []
    for executable, code in zip(executables, objects):
        run("clang-22", *code, "-lm", "-o", executable)
    usual, own, front_end = (sum(times) for times in zip(*rounds))
    return Row(f"{TITLES[program.name]}, {len(sources)} files", f"`{level}`", usual, own, front_end, executables)


def measure_cargo(profile: str, drivers: Path, work: Path) -> Row:
    manifest, folder = str(HERE / "drivers/regex/Cargo.toml"), work / "cargo"
    run("cargo", "fetch", "--locked", "--manifest-path", manifest)
    shutil.rmtree(folder, ignore_errors=True)
    stop = "-Clinker-plugin-lto -Clinker=true"
    if profile == "release":
        stop += " -Ccodegen-units=1 -Cno-prepopulate-passes -Cpasses=default<O3>"
    commands = {"usual": ["cargo"], "own": [str(drivers / "cargo-tenon")], "front": ["env", f"RUSTFLAGS={stop}", "cargo"]}
    arguments = ["build", "--quiet", "--frozen", f"--profile={profile}", "--manifest-path", manifest]
    usual, own, front_end = (cpu_seconds([*command, *arguments, f"--target-dir={folder / side}"]) for side, command in commands.items())
    name = "release" if profile == "release" else "debug"
    return Row("regex, Rust", name, usual, own, front_end, [folder / side / name / "search" for side in ("usual", "own/tenon")])


def main(host: Path, work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    os.environ.update(TENON_PLUGIN_PATH=str(ROOT / "targets"), TENON_FALLBACK="0", TENON_CLANG="clang-22", RUSTC_WRAPPER="")
    table = "| Program | Flags | Usual | Tenon | Front end | Gain | Bound | Usual runs in | Tenon's runs in |\n"
    table += "|---|---|--:|--:|--:|--:|--:|--:|--:|\n"
    for program in [*(each for each in PROGRAMS if each.name in TITLES), LEVELDB]:
        table += "".join(str(measure_clang(program, level, host.parent, work)) for level in LEVELS)
    table += "".join(str(measure_cargo(profile, host.parent, work)) for profile in ("dev", "release"))
    clang, rustc = (re.findall(r"\d+\.\d+\.\d+", run(name, "--version").stdout)[0] for name in ("clang-22", "rustc"))
    publish("builds", table + "\n", f"clang {clang} and rustc {rustc}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
