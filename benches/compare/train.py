#!/usr/bin/env python3
"""Runs a build on typical work: `train.py STEP BUILD_FOLDER WORK_FOLDER RESULT`. The step `profile` merges the counts of an
instrumented build. The step `order` traces a build that those have guided, and orders its functions for the linker.

The programs are none of those that `make compare` measures, so that its figures hold for code that the profile has not seen.
"""

import os
import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from compare import ROOT
from programs import LEVELDB_FLAGS, RAW, Program, bitcode, run

QUICKJS = Program("quickjs", "rquickjs-sys", ["quickjs/quickjs.c", "quickjs/lib*.c"], "quickjs", ["-D_GNU_SOURCE"])
BZIP2 = Program("bzip2", "bzip2-sys", ["bzip2-1.0.8/b[lz][ol]*.c", "bzip2-1.0.8/*compress.c"], "bzip2-1.0.8", [])
DATABASE = Program("database", "leveldb-sys", ["deps/leveldb-1.22/db/db_i*.cc"], "deps/leveldb-1.22", LEVELDB_FLAGS)
# What `host` is told of a module that clang made with each of these.
LEVELS = {"-O2": "-O2", "-O2 -g": "-O2", "-O0": "-O0", "-O0 -g": "-O0", RAW: "--optimize", f"{RAW} -g": "--optimize"}
INPUTS = [
    *((program, "x86_64", level) for program in (BZIP2, DATABASE) for level in LEVELS),
    *((QUICKJS, "x86_64", level) for level in ("-O2", "-O0", RAW)),
    *((program, "powerpc64le", level) for program in (QUICKJS, DATABASE) for level in ("-O2", "-O0")),
    *((program, machine, "-O2") for program in (BZIP2, DATABASE) for machine in ("powerpc64", "powerpc", "riscv64")),
]

KINDS = ["kernel", "object-O0", "object-O2", "debug", "text", "optimizer"]
# The kernels are so small that rustc would else take the code which only they run for lukewarm.
KERNEL_WEIGHT = 12

Arguments = list[str | Path]


def from_clang(work: Path) -> Iterator[Arguments]:
    def make(number: int) -> Path:
        program, machine, level = INPUTS[number]
        return bitcode(program, f"{machine}-linux-gnu", work / str(number), level)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        modules = list(pool.map(make, range(len(INPUTS))))
    for module, (program, _, level) in zip(modules, INPUTS):
        yield [LEVELS[level], "-filetype=obj", module]
        if program is not QUICKJS:
            run("llvm-dis-22", module, "-o", module.with_suffix(".ll"))
            yield [LEVELS[level], "-filetype=asm", module.with_suffix(".ll")]


def vector_loops(work: Path) -> Iterator[Arguments]:
    """clang vectorizes few loops of the other programs."""
    for machine in ("x86_64", "powerpc64le"):
        module, source = work / f"vectors-{machine}.bc", ROOT / "targets/riscv/tests/cases/vectorized_loops.c"
        run("clang-22", f"--target={machine}-linux-gnu", "-O2", "-fPIC", "-c", "-emit-llvm", source, "-o", module)
        yield ["-O2", "-filetype=obj", module]


def from_rustc(work: Path) -> Iterator[Arguments]:
    """One of Tenon's own crates, with debug information."""
    for level, flags in {"-O2": "-Copt-level=3", "-O0": "-Copt-level=0", "--optimize": "-Copt-level=3 -Cno-prepopulate-passes"}.items():
        module, options = work / f"rust{level}.bc", [*flags.split(), "-Cdebuginfo=2", "-Ccodegen-units=1", "-Cdebug-assertions=no"]
        if not module.exists():
            crate = ["--manifest-path", str(ROOT / "framework/emit/Cargo.toml"), f"--target-dir={work / 'cargo'}"]
            run("cargo", "rustc", "--locked", *crate, "--", *options, f"--emit=llvm-bc={module}")
        yield [level, "-filetype=obj", module]


def kernels() -> Iterator[Arguments]:
    libdevice = os.environ["LIBDEVICE"]
    yield ["-mtriple=nvptx64", "-mcpu=sm_80", libdevice]
    for kernel in sorted((ROOT / "targets/nvptx/tests/kernels").glob("*.ll")):
        for optimize in ("false", "true"):
            yield ["-mcpu=sm_90a", "-mattr=+ptx88", f"--optimize={optimize}", "--link", libdevice, kernel]


def kind_of(arguments: Arguments) -> str:
    """Commands of one kind run much the same functions."""
    if {"--optimize", "--optimize=true"} & set(arguments):
        return "optimizer"
    if "-filetype=obj" not in arguments:
        return "text" if "-filetype=asm" in arguments else "kernel"
    return "debug" if b"Debug Info Version" in Path(arguments[-1]).read_bytes() else f"object{arguments[0]}"


def write_profile(host: Arguments, commands: list[Arguments], work: Path, profile: Path) -> None:
    counts = work / "counts"
    shutil.rmtree(counts, ignore_errors=True)
    for arguments in commands:
        os.environ.update(LLVM_PROFILE_FILE=f"{counts}/{'kernels' if kind_of(arguments) == 'kernel' else 'others'}/%m.profraw")
        run(*host, *arguments, "-o", work / "output")
    # A function that never ran is left out, so that it is compiled as usual and not as a cold one.
    run("llvm-profdata-22", "merge", "--sparse", counts / "others", f"--weighted-input={KERNEL_WEIGHT},{counts}/kernels", "-o", profile)


def write_order(host: Arguments, commands: list[Arguments], work: Path, order: Path) -> None:
    """Puts the functions that the same kinds of command run side by side, and among them those that the most run first. The
    profile cannot tell, since it knows neither the standard library nor what is inlined."""

    def trace(number: int) -> set[str]:
        counts = work / f"{number}.trace"
        tool = ["--tool=cachegrind", "--cache-sim=no", "--demangle=no", "--show-below-main=yes", f"--cachegrind-out-file={counts}"]
        run("valgrind", *tool, *host, *commands[number], "-o", work / f"{number}.output")
        return set(re.findall(r"^fn=(\S+)$", counts.read_text(), re.M))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        traces = list(pool.map(trace, range(len(commands))))
    kinds = [kind_of(arguments) for arguments in commands]
    ran = [set().union(*(names for names, own in zip(traces, kinds) if own == kind)) for kind in KINDS]
    runs = Counter(name for names in traces for name in names)
    names = sorted(runs, key=lambda name: ([name not in own for own in ran], -runs[name], name))
    # Valgrind has no names for the cold parts, some of which run after all.
    names += [f"{name}.cold" for name in names]
    build = Path(host[0]).parent
    symbols = set(run("llvm-nm-22", "--defined-only", "--just-symbol-name", host[0], *build.glob("*.so")).stdout.split())
    order.write_text("".join(f"{name}\n" for name in names if name in symbols))


def main(step: str, build: Path, work: Path, result: Path) -> None:
    host: Arguments = [build / "host", "--jobs=1", *(f"--load={build}/lib{name}.so" for name in ("nvptx", "powerpc", "riscv", "x86"))]
    commands = [*from_clang(work), *vector_loops(work), *from_rustc(work), *kernels()]
    {"profile": write_profile, "order": write_order}[step](host, commands, work, result)


if __name__ == "__main__":
    main(sys.argv[1], *(Path(argument).resolve() for argument in sys.argv[2:]))
