#!/usr/bin/env python3
"""Measures what each pass of `--optimize` is worth, and rewrites the table of docs/optimizer.md."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from compare import NATIVE, ROOT, publish
from programs import HERE, PROGRAMS, RAW, bitcode, count_instructions, run

PASSES = {
    "aggregates": "Takes loads, stores and phis of small structures apart",
    "split": "Cuts variables into scalars, and makes values of those",
    "simplify": "Folds constants and branches, shares operations, finds rotates and byte swaps",
    "blocks": "Joins blocks",
    "inline": "Inlines",
    "thread": "Threads jumps",
    "loads": "Removes redundant loads",
    "stores": "Removes dead stores",
    "merge": "Merges a variable with its copy",
    "exits,delete": "Folds a counter's last value, and deletes idle loops",
    "unroll": "Unrolls short constant loops in full",
    "selects": "Turns short branches into selects",
    "widen": "Widens loop counters",
    "rotate": "Rotates loops",
    "hoist": "Hoists invariants",
    "tail": "Marks tail calls",
}


def rust_program(work: Path) -> tuple[Path, list[str]]:
    """The regex program with its dependencies and the standard library as one raw module, and what links it."""
    folder, manifest = work / "raw-rust", HERE / "drivers/regex/Cargo.toml"
    raw = "RUSTFLAGS=-Cno-prepopulate-passes -Cpasses=name-anon-globals -Cpanic=abort -Ccodegen-units=1 --emit=llvm-bc"
    run("env", raw, "cargo", "build", "--release", "--locked", "--manifest-path", manifest, f"--target-dir={folder}")
    module = work / "regex-raw.bc"
    run("llvm-link-22", *sorted(folder.glob("release/deps/*.bc")), "-o", module)
    libraries = Path(run("rustc", "--print=target-libdir").stdout.strip())
    return module, [str(next(libraries.glob("libstd-*.so"))), f"-Wl,-rpath,{libraries}"]


def count(compiler: list[str], module: Path, libraries: list[str], executable: Path) -> tuple[int, str]:
    """The instructions that a build executes, and what it prints."""
    code = executable.with_suffix(".o")
    run(*compiler, "-filetype=obj", module, "-o", code)
    run("cc", code, *libraries, "-o", executable)
    return count_instructions(executable)


def changes(host: Path, module: Path, libraries: list[str], work: Path) -> list[str]:
    own = [str(host), "--load", str(ROOT / "targets/libx86.so"), "--optimize", "--jobs=1"]
    compilers = [own, *([*own, f"--skip-pass={name}"] for name in PASSES)]
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda each: count(each[1], module, libraries, work / f"pass{each[0]}"), enumerate(compilers)))
    if len({printed for _, printed in results}) != 1:
        sys.exit(f"the builds of {module.name} print different things")
    return [f"{executed / results[0][0] - 1:+z.1%}" for executed, _ in results[1:]]


def main(host: Path, work: Path) -> None:
    modules = {each.name: (bitcode(each, NATIVE.triple, work, RAW), ["-lm"]) for each in PROGRAMS}
    modules["regex, Rust"] = rust_program(work)
    columns = [changes(host, module, libraries, work) for module, libraries in modules.values()]
    table = f"| Pass | Job | {' | '.join(modules)} |\n|---|---|{'--:|' * len(modules)}\n"
    for (name, job), *row in zip(PASSES.items(), *columns):
        table += f"| `{name}` | {job} | {' | '.join(row)} |\n"
    publish("passes", table + "\n", run("valgrind", "--version").stdout.strip().replace("-", " "), "optimizer")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
