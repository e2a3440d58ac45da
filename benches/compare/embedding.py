#!/usr/bin/env python3
"""The time from IR to a callable function beside llvmlite's, and numba-cuda's time in libNVVM beside NVIDIA's.

Usage: embedding.py OWN_LIBNVVM NVIDIAS_LIBNVVM, with CUDA_HOME and PTXAS set, and the packages `tenon`, llvmlite and numba-cuda on the path.
"""

import ctypes
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import tenon
from llvmlite import binding as llvm
from programs import run

FUNCTION = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)
KERNELS = Path(__file__).resolve().parents[2] / "framework/nvvm/tests/kernels.py"
# Each makes %new from the counter %i and the last value %old, and may use the array %cells.
BODIES = {
    "hash": "%a = xor i64 %old, %i; %b = mul i64 %a, 1099511628211; %c = lshr i64 %b, 29; %new = xor i64 %b, %c",
    "collatz": "%a = and i64 %old, 1; %b = icmp eq i64 %a, 0; %c = lshr i64 %old, 1; %d = mul i64 %old, 3; %e = add i64 %d, %i;"
    "%new = select i1 %b, i64 %c, i64 %e",
    "table": "%a = and i64 %old, 255; %b = getelementptr i64, ptr %cells, i64 %a; %c = load i64, ptr %b; %d = add i64 %c, %i;"
    "store i64 %d, ptr %b; %e = mul i64 %old, 5; %new = add i64 %e, %d",
    "floats": "%a = sitofp i64 %old to double; %b = fmul double %a, 0.75; %c = sitofp i64 %i to double; %d = fadd double %b, %c;"
    "%new = fptosi double %d to i64",
    "digits": "%a = urem i64 %i, 10; %b = udiv i64 %old, 7; %c = mul i64 %a, %i; %new = add i64 %b, %c",
}


def loops(bodies: list[str]) -> str:
    """A function that runs one loop after another. Each has five instructions beside its body."""
    lines = ["@cells = internal global [256 x i64] zeroinitializer", "define i64 @f(i64 %n) {", "entry:", "br label %loop0"]
    last, before = "%n", "entry"
    for number, body in enumerate(bodies):
        text = f"""%i = phi i64 [0, %{before}], [%next, %LOOP]; %old = phi i64 [LAST, %{before}], [%new, %LOOP]; {body};
            %next = add i64 %i, 1; %done = icmp eq i64 %next, COUNT; br i1 %done, label %AFTER, label %LOOP"""
        for name in ("i", "old", "new", "next", "done", *"abcde"):
            for end in " ,;]":
                text = text.replace(f"%{name}{end}", f"%{name}.{number}{end}")
        for word, meaning in [("LOOP", f"loop{number}"), ("AFTER", f"loop{number + 1}"), ("LAST", last), ("COUNT", "%n")]:
            text = text.replace(word, meaning)
        lines += [f"loop{number}:", *text.replace("%cells", "@cells").split(";")]
        last, before = f"%new.{number}", f"loop{number}"
    return "\n".join([*lines, f"loop{len(bodies)}:", f"ret i64 {last}", "}"])


def with_tenon(ir: str, optimize: bool) -> tuple[object, int]:
    code = tenon.jit(ir, optimize=optimize)
    return code, code.address("f")


def with_llvmlite(ir: str, optimize: bool) -> tuple[object, int]:
    # An engine takes the machine for its own, so each needs a new one.
    module, machine = llvm.parse_assembly(ir), llvm.Target.from_default_triple().create_target_machine(opt=2)
    if optimize:
        builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
        builder.getModulePassManager().run(module, builder)
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    return engine, engine.get_function_address("f")


def race(works: list[Callable[[], Any]], rounds: int) -> list[float]:
    """The median time of each, over batches that take turns. What a call gives is dropped once the clock has stopped."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(5):
        for work, own in zip(works, times, strict=True):
            for _ in range(rounds):
                start = time.perf_counter()
                result = work()
                own.append(time.perf_counter() - start)
                del result
    return [median(own) for own in times]


def latency() -> None:
    kinds = list(BODIES.values())
    for ir, rounds in [(loops([BODIES["hash"], BODIES["digits"]]), 40), (loops((kinds * 40)[:196]), 2)]:
        count = sum(not line.endswith((":", "{", "}", "zeroinitializer")) for line in ir.splitlines())
        for optimize in (False, True):
            own, peer = race([partial(way, ir, optimize) for way in (with_tenon, with_llvmlite)], rounds)
            print(f"{count} instructions, optimize={optimize}: {own * 1e3:.3f} ms, llvmlite {peer * 1e3:.2f} ms: {peer / own:.1f}x")


def run_time() -> None:
    ratios = []
    for name, body in BODIES.items():
        compiled = [way(loops([body]), True) for way in (with_tenon, with_llvmlite)]
        works: list[Callable[[], Any]] = [partial(FUNCTION(address), 5_000_000) for _, address in compiled]
        if works[0]() != works[1]():
            sys.exit(f"the loop `{name}` gives different results")
        own, peer = race(works, 2)
        ratios.append(own / peer)
    print(f"run time of {len(ratios)} scalar loops: {geometric_mean(ratios):.2f} of llvmlite's, at worst {max(ratios):.2f}")


@dataclass(frozen=True)
class Kernel:
    seconds: float
    sass_bytes: int
    stack_bytes: int
    calls: int


def assemble(ptx: Path, seconds: float) -> Kernel:
    cubin = ptx.with_suffix(".cubin")
    report = run(os.environ["PTXAS"], "-arch=sm_80", "-v", ptx, "-o", cubin).stderr
    sizes = re.findall(r"^\.text\S*\s+(\d+)", run("llvm-size-22", "-A", cubin).stdout, re.MULTILINE)
    frames, calls = re.findall(r"(\d+) bytes stack frame", report), re.findall(r"^\s*call\b", ptx.read_text(), re.MULTILINE)
    return Kernel(seconds, sum(map(int, sizes)), sum(map(int, frames)), len(calls))


def numba_kernels(library: Path) -> dict[str, Kernel]:
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "libnvvm.so.4").symlink_to(library.resolve())
        settings = {"LD_LIBRARY_PATH": folder, "NUMBA_FORCE_CUDA_CC": "8.0"}
        command = [sys.executable, "-B", str(KERNELS), folder, "5"]
        *lines, loaded = subprocess.check_output(command, env=os.environ | settings, text=True).splitlines()
        if Path(loaded) != library.resolve():
            sys.exit(f"numba-cuda has loaded {loaded}, and not {library}")
        return {name: assemble(Path(folder, f"{name}.ptx"), float(seconds)) for name, seconds in map(str.split, lines)}


def numba(libraries: list[str]) -> None:
    own, peer = (numba_kernels(Path(library)) for library in libraries)
    for name in own:
        sides = [f"{it.seconds * 1e3:6.1f} ms, SASS {it.sass_bytes:5}, stack {it.stack_bytes:3}, calls {it.calls}" for it in (own[name], peer[name])]
        print(f"{name:12} {sides[0]}; NVIDIA's {sides[1]}")
    ratios = [peer[name].seconds / own[name].seconds for name in own]
    size = geometric_mean(own[name].sass_bytes / peer[name].sass_bytes for name in own)
    print(f"numba-cuda in libNVVM, {len(own)} kernels: {geometric_mean(ratios):.1f}x, at least {min(ratios):.1f}x; SASS {size:.2f} of NVIDIA's")


def main() -> None:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    latency()
    run_time()
    numba(sys.argv[1:])


if __name__ == "__main__":
    main()
