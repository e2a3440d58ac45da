"""The package as a user has it. PLUGIN names a plugin for the triple of a test."""

import ctypes
import gc
import os
import pickle
import subprocess
import sys
import threading
import unittest

import tenon

NINE = "define i32 @nine() { ret i32 9 }"
CALLS_NINE = "declare i32 @nine()\ndefine i32 @f() {\n%a = call i32 @nine()\nret i32 %a\n}"
FUNCTION = ctypes.CFUNCTYPE(ctypes.c_int)


def call(code, name):
    return FUNCTION(code.address(name))()


class Package(unittest.TestCase):
    def test_text_and_bitcode_give_the_same(self):
        bitcode = subprocess.run(["llvm-as-22"], input=NINE.encode(), capture_output=True, check=True).stdout
        outputs = {tenon.compile(ir, triple="nvptx64", cpu="sm_80") for ir in (NINE, NINE.encode(), bitcode)}
        self.assertEqual(len(outputs), 1)
        self.assertIn(b".target sm_80", outputs.pop())

    def test_every_shipped_target_is_there(self):
        for triple, machine in [("x86_64", 62), ("powerpc64le", 21), ("riscv64", 243)]:
            self.assertEqual(tenon.compile(NINE, triple=triple, file_type="object")[18], machine)

    def test_other_plugins_load(self):
        compiler = tenon.Compiler([os.environ["PLUGIN"]])
        self.assertGreater(set(compiler.triples), set(tenon.Compiler().triples))
        self.assertIn(b"nine", compiler.compile(NINE, triple="sliver"))
        self.assertRaisesRegex(tenon.PluginError, "absent.so", tenon.Compiler, ["absent.so"])

    def test_symbols_come_from_numbers_modules_and_libraries(self):
        callback = FUNCTION(lambda: 10)
        self.assertEqual(call(tenon.jit(CALLS_NINE, symbols={"nine": ctypes.cast(callback, ctypes.c_void_p).value}), "f"), 10)
        self.assertEqual(call(tenon.jit(CALLS_NINE, link={"nine.ll": NINE}, optimize=True), "f"), 9)
        code = tenon.jit(CALLS_NINE, modules=[tenon.jit(NINE)])
        gc.collect()
        self.assertEqual(call(code, "f"), 9)
        self.assertRaises(KeyError, code.address, "nine")
        self.assertRaisesRegex(tenon.RefusedError, "nothing defines `nine`", tenon.jit, CALLS_NINE)

    def test_llvmlites_default_triple_means_this_machine(self):
        self.assertEqual(call(tenon.jit(f'target triple = "unknown-unknown-unknown"\n{NINE}'), "nine"), 9)

    def test_exceptions_carry_the_place(self):
        with self.assertRaises(tenon.InputError) as caught:
            tenon.compile("define void @f() {\n  ret i32 0\n}", name="bad.ll")
        error = pickle.loads(pickle.dumps(caught.exception))
        self.assertEqual((error.function, error.place, error.source_place), ("f", ("bad.ll", 2, 3, None), None))
        self.assertRaisesRegex(tenon.OptionsError, "no option `cpus`", tenon.compile, NINE, cpus="sm_80")
        self.assertRaisesRegex(tenon.NoTargetError, "sparc", tenon.compile, NINE, triple="sparc")

    def test_options_of_each_shape_arrive(self):
        ir = "define float @f(float %a, float %b) {\n%c = fdiv float %a, %b\nret float %c\n}"
        self.assertIn(b"div.full", tenon.compile(ir, triple="nvptx64", cpu=None, target_options={"nvptx-prec-divf32": 1}))
        self.assertIn(b"nine", tenon.compile(NINE.replace("()", "() novel"), ignored_attributes=["novel"], optimization=0))

    def test_warnings_are_pythons(self):
        ir = 'declare void @g() "dontcall-warn"="no"\ndefine void @f() {\ncall void @g()\nret void\n}'
        self.assertWarns(tenon.CodeWarning, tenon.compile, ir)

    def test_other_threads_run_meanwhile(self):
        # The constructor waits for a thread of Python, which can set the flag only if the lock is free.
        ir = """@started = external global i32
            @flag = external global i32
            @llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 65535, ptr @wait, ptr null}]
            declare i32 @alarm(i32)
            define void @wait() {
              call i32 @alarm(i32 60)
              store volatile i32 1, ptr @started
              br label %again
            again:
              %flag = load volatile i32, ptr @flag
              %done = trunc i32 %flag to i1
              br i1 %done, label %end, label %again
            end:
              call i32 @alarm(i32 0)
              ret void
            }"""
        started, flag = ctypes.c_int(0), ctypes.c_int(0)
        symbols = {"started": ctypes.addressof(started), "flag": ctypes.addressof(flag)}
        thread = threading.Thread(target=lambda: tenon.jit(ir, symbols=symbols))
        thread.start()
        while thread.is_alive() and not started.value:
            thread.join(sys.getswitchinterval())
        flag.value = 1
        thread.join()
        self.assertEqual(started.value, 1)


if __name__ == "__main__":
    unittest.main()
