//! Modules that run in the tests' own process.

#![allow(unsafe_code, clippy::undocumented_unsafe_blocks, reason = "each test calls code that it has just written")]

#[path = "../../../../framework/examples/jit.rs"]
mod example;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;
use std::sync::Mutex;
use std::{fs, mem, thread};

use tenon::{Code, CodeModel, Compiler, ErrorKind, Imports, Input, Options};

use crate::{Folder, plugin, succeeds};

fn try_jit(ir: &str, options: &Options, symbols: &[(&str, *const ())], modules: &[Code]) -> tenon::Result<Code> {
    let mut compiler = Compiler::new();
    ["x86", "powerpc"].into_iter().for_each(|name| compiler.load(plugin(name)).unwrap());
    let callback = |name: &[u8]| NonNull::new(symbols.iter().find(|symbol| symbol.0.as_bytes() == name)?.1 as *mut u8);
    let mut imports = Imports::default();
    imports.callback = Some(&callback);
    imports.modules = modules;
    unsafe { compiler.jit(&Input::new("in.ll", ir.as_bytes()), options, imports) }
}

fn jit(ir: &str, symbols: &[(&str, *const ())], modules: &[Code]) -> Code {
    try_jit(ir, &Options::default(), symbols, modules).unwrap_or_else(|error| panic!("{error}"))
}

fn call(code: &Code, name: &str) -> i32 {
    unsafe { mem::transmute::<NonNull<u8>, extern "C-unwind" fn() -> i32>(code.address(name).unwrap())() }
}

/// The IR of C++, whose library is then in the process.
fn from_cpp(source: &str) -> String {
    assert!(!unsafe { libc::dlopen(c"libstdc++.so.6".as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL) }.is_null());
    let folder = Folder::new();
    folder.write("in.cpp", source);
    succeeds(folder.command("clang-22", &["-O1", "-g", "-fno-pic", "-S", "-emit-llvm", "in.cpp", "-o", "-"]))
}

#[test]
fn the_example_runs() {
    assert_eq!(example::run(plugin("x86").to_str().unwrap()).unwrap(), 5.0);
    let source = fs::read_to_string(format!("{}/framework/examples/jit.rs", super::ROOT)).unwrap();
    assert!(super::blocks("jit", "rust")[0].lines().all(|line| source.contains(line)));
}

#[test]
fn symbols_come_from_the_callback_then_earlier_modules_then_the_process() {
    extern "C" fn thousand() -> i32 {
        1000
    }
    static FAR: i32 = 30_000;
    let ir = r#"
        @far = external dso_local global i32
        @text = private constant [2 x i8] c"4\00"
        @common = common global i32 0, align 16384
        declare i32 @getpid()
        declare hidden i32 @getppid()
        declare i32 @atoi(ptr)
        declare extern_weak void @absent()
        define i32 @sum() {
          %a = call i32 @getpid()
          %b = call i32 @getppid()
          %c = call i32 @atoi(ptr @text)
          %d = load i32, ptr @far
          %e = ptrtoint ptr @absent to i32
          %f = load volatile i32, ptr @common
          %ab = add i32 %a, %b
          %cd = add i32 %c, %d
          %ef = add i32 %e, %f
          %abcd = add i32 %ab, %cd
          %sum = add i32 %abcd, %ef
          ret i32 %sum
        }"#;
    for model in [CodeModel::Small, CodeModel::Medium, CodeModel::Large] {
        let earlier = jit("define i32 @getpid() { ret i32 0 }\ndefine i32 @getppid() { ret i32 200 }", &[], &[]);
        let mut options = Options::default();
        options.code_model = Some(model);
        let symbols = [("getpid", thousand as *const ()), ("far", (&raw const FAR).cast())];
        // The earlier module lives on, since it is used.
        let code = try_jit(ir, &options, &symbols, &[earlier]).unwrap();
        assert_eq!(call(&code, "sum"), 31_204);
        assert!(code.address("common").unwrap().addr().get().is_multiple_of(16384) && code.address("text").is_none());
    }
}

#[test]
fn modules_share_the_static_of_an_inline_function() {
    let ir = from_cpp(
        r#"inline int &count() { static int count; return count; } extern "C" int next() { return ++count(); }"#,
    );
    let first = jit(&ir, &[], &[]);
    let (second, apart) = (jit(&ir, &[], std::slice::from_ref(&first)), jit(&ir, &[], &[]));
    assert_eq!([&first, &second, &apart, &first].map(|code| call(code, "next")), [1, 2, 1, 3]);
}

#[test]
fn constructors_and_destructors_run_in_order() {
    static NOTES: Mutex<Vec<i32>> = Mutex::new(Vec::new());
    extern "C" fn note(number: i32) {
        NOTES.lock().unwrap().push(number);
    }
    let ir = from_cpp(
        r#"extern "C" void note(int);
        struct Object { Object() { note(3); } ~Object() { note(4); } } object;
        [[gnu::constructor(2000)]] static void second() { note(2); }
        [[gnu::constructor(300)]] static void first() { note(1); }
        [[gnu::destructor(300)]] static void last() { note(6); }
        [[gnu::destructor]] static void before_last() { note(5); }"#,
    );
    let code = jit(&ir, &[("note", note as *const ())], &[]);
    assert_eq!(*NOTES.lock().unwrap(), [1, 2, 3]);
    drop(code);
    assert_eq!(*NOTES.lock().unwrap(), [1, 2, 3, 4, 5, 6]);
}

#[test]
fn exceptions_and_panics_unwind_through_it() {
    extern "C-unwind" fn panics() {
        std::panic::resume_unwind(Box::new(7));
    }
    let ir = from_cpp(
        r#"#include <stdexcept>
        #include <vector>
        static int cleaned;
        struct Guard { ~Guard() { cleaned++; } };
        [[gnu::noinline]] int element(int index) { Guard guard; return std::vector<int>(2).at(index); }
        extern "C" {
        void panics();
        int catches() { try { return element(5); } catch (const std::out_of_range &) { return 40 + cleaned; } }
        int passes() { Guard guard; panics(); return 0; }
        int count() { return cleaned; }
        }"#,
    );
    let code = jit(&ir, &[("panics", panics as *const ())], &[]);
    assert_eq!(call(&code, "catches"), 41);
    assert_eq!(catch_unwind(AssertUnwindSafe(|| call(&code, "passes"))).unwrap_err().downcast_ref(), Some(&7));
    assert_eq!(call(&code, "count"), 2);
}

#[test]
fn no_page_is_writable_and_executable() {
    let ir =
        "@variable = global i32 1\n@constant = constant i32 2\n@table = constant ptr @f\ndefine void @f() { ret void }";
    let (code, maps) = (jit(ir, &[], &[]), fs::read_to_string("/proc/self/maps").unwrap());
    let rights = |name| {
        let address = code.address(name).unwrap().addr().get();
        let has = |line: &&str| {
            let mut bounds = line.split(['-', ' ']).map(|bound| usize::from_str_radix(bound, 16).unwrap());
            (bounds.next().unwrap()..bounds.next().unwrap()).contains(&address)
        };
        maps.lines().find(has).unwrap().split(' ').nth(1).unwrap()
    };
    assert_eq!(["f", "constant", "table", "variable"].map(rights), ["r-xp", "r--p", "r--p", "rw-p"]);
}

#[test]
fn what_cannot_be_linked_is_an_error_that_names_it() {
    for (ir, kind, words) in [
        (
            "@a = external global i8\ndeclare void @b()\n@c = global [2 x ptr] [ptr @a, ptr @b]",
            ErrorKind::Refused,
            "nothing defines `a`, `b`",
        ),
        ("@own = thread_local global i32 0", ErrorKind::Refused, "`own` is a thread-local variable"),
        ("@f = ifunc void (), ptr @r\ndefine ptr @r() { ret ptr null }", ErrorKind::Refused, "`f` is an ifunc"),
        (r#"module asm ".section own, \22awx\22; nop""#, ErrorKind::Refused, "writable and executable"),
        (r#"module asm "movl $puts, %eax""#, ErrorKind::Refused, "cannot reach `puts`"),
        (r#"target triple = "powerpc64le-unknown-linux-gnu""#, ErrorKind::Options, "cannot run on this machine"),
    ] {
        let error = try_jit(ir, &Options::default(), &[], &[]).unwrap_err();
        assert!(
            error.kind() == kind && error.to_string().contains(words) && error.to_string().contains("in.ll"),
            "{error}"
        );
    }
}

#[test]
fn threads_build_long_chains_of_modules_and_drop_them() {
    let mut compiler = Compiler::new();
    compiler.load(plugin("x86")).unwrap();
    let chain = || {
        let mut last = vec![jit("define i32 @f0() { ret i32 0 }", &[], &[])];
        for number in 1..=500 {
            let before = number - 1;
            let ir = format!(
                "declare i32 @f{before}()\ndefine i32 @f{number}() {{ %a = call i32 @f{before}()\n%b = add i32 %a, 1\nret i32 %b }}"
            );
            let mut imports = Imports::default();
            imports.modules = &last;
            last = vec![
                unsafe { compiler.jit(&Input::new("in.ll", ir.as_bytes()), &Options::default(), imports) }.unwrap(),
            ];
        }
        assert_eq!(call(&last[0], "f500"), 500);
        // Dropping must not recurse.
        thread::Builder::new().stack_size(32 << 10).spawn(|| drop(last)).unwrap().join().unwrap();
    };
    thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(chain)));
}
