//! A plugin uses the services of a host that has them, and does without in one that has none.

#![allow(unsafe_code, reason = "these tests play the host's side of the boundary")]

use std::{
    fs, ptr,
    sync::atomic::{AtomicUsize, Ordering},
};

use abi_stable::{std_types::RStr, type_layout::TypeLayout};
use tenon::{Compiler, FileType, Input, internal::HOST};
use tenon_abi::{ENTRY_SYMBOL, Entry, FunctionState, HostApi, Service, StateService};

use crate::{load, options, plugin};

/// Each function differs from the one before in what a target keeps for it, so state that is lost or left over shows.
const SOURCE: &str = r#"
    @far = external global i32
    declare void @use(ptr)
    define void @variadic(i32 %named, ...) {
      %list = alloca [4 x ptr]
      call void @llvm.va_start(ptr %list)
      call void @use(ptr %list)
      ret void
    }
    define i32 @plain(i32 %x) { ret i32 %x }
    define void @probed() "probe-stack"="inline-asm" {
      %large = alloca [20000 x i8]
      call void @use(ptr %large)
      ret void
    }
    define void @unprobed() {
      %large = alloca [20000 x i8]
      call void @use(ptr %large)
      ret void
    }
    define ptr @through_table() { ret ptr @far }
    define i32 @last(i32 %x) { ret i32 %x }"#;

/// Opens a copy of a plugin, since a library that is open already has met its host.
fn load_into(host: &'static HostApi, name: &str) -> Compiler {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("copy.so");
    fs::copy(plugin(name), &path).unwrap();
    // SAFETY: it is one of this workspace's plugins, and is never unloaded.
    let entry = unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(&path).unwrap()));
        &**library.get::<*const Entry>(ENTRY_SYMBOL).unwrap()
    };
    let mut compiler = Compiler::new();
    compiler.add_bundled((entry.root.targets)(host).into_vec()).unwrap();
    compiler
}

fn compile(compiler: &Compiler, source: &str, triple: &str, jobs: usize) -> String {
    let mut options = options(triple, FileType::Assembly);
    options.jobs = jobs;
    String::from_utf8(compiler.compile(&Input::new("test.ll", source.as_bytes()), &options).unwrap().bytes).unwrap()
}

#[test]
fn a_plugin_gives_the_same_code_in_a_host_without_services() {
    extern "C" fn nothing(_: RStr<'_>, _: &'static TypeLayout) -> *const () {
        ptr::null()
    }
    for (name, triple) in [
        ("riscv", "riscv64-unknown-linux-gnu"),
        ("powerpc", "powerpc-unknown-linux-gnu"),
        ("x86", "x86_64-unknown-linux-gnu"),
    ] {
        // Such a host finishes each function before it begins the next, as this one does only from module to module.
        let (declarations, functions) = SOURCE.split_once("define").unwrap();
        let each = |compiler: &Compiler| -> Vec<_> {
            let modules = functions.split("define").map(|function| format!("{declarations}define{function}"));
            modules.map(|module| compile(compiler, &module, triple, 1)).collect()
        };
        let (expected, bare) = (each(&load(name)), load_into(&HostApi { query: nothing }, name));
        std::thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(|| assert_eq!(each(&bare), expected))));
    }
}

#[test]
fn functions_that_go_through_the_stages_together_keep_their_own_state() {
    for (name, triple) in [("riscv", "riscv64-unknown-linux-gnu"), ("powerpc", "powerpc-unknown-linux-gnu")] {
        // With a thread for each, no two are in one batch.
        let compiler = load(name);
        assert_eq!(compile(&compiler, SOURCE, triple, 1), compile(&compiler, SOURCE, triple, 6));
    }
}

#[test]
fn the_host_keeps_each_functions_state() {
    static STARTED: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn current() -> *mut FunctionState {
        let state = (HOST.service::<StateService>().unwrap().current)();
        // SAFETY: the host gives null or a valid pointer.
        let is_empty = unsafe { state.as_ref() }.is_some_and(|state| state.data.is_null());
        STARTED.fetch_add(is_empty.into(), Ordering::Relaxed);
        state
    }
    extern "C" fn counting(id: RStr<'_>, _: &'static TypeLayout) -> *const () {
        static SERVICE: StateService = StateService { current };
        if id == StateService::ID { ptr::from_ref(&SERVICE).cast() } else { ptr::null() }
    }
    compile(&load_into(&HostApi { query: counting }, "riscv"), SOURCE, "riscv64-unknown-linux-gnu", 2);
    assert_eq!(STARTED.load(Ordering::Relaxed), SOURCE.matches("define").count());
}

#[test]
fn the_host_offers_no_service_under_another_id_or_layout() {
    use abi_stable::StableAbi;
    assert!((HOST.query)("state.0".into(), StateService::LAYOUT).is_null());
    assert!((HOST.query)(StateService::ID.into(), FunctionState::LAYOUT).is_null());
}
