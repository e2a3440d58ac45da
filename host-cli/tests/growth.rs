//! A process that compiles for ever must not grow. This is a program of its own, since it measures the whole process.

use std::{env, fs};

use tenon::{Compiler, FileType, Input, Options};

fn status(field: &str) -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status.split(field).nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
}

/// The KiB that the program and its plugins have allocated and not freed. Resident memory would also count the gaps
/// between blocks, which vary by a megabyte with how the threads happen to interleave.
#[allow(unsafe_code, reason = "this is a call into the C library")]
fn allocated() -> usize {
    // SAFETY: it only reads the allocator's counters.
    let heap = unsafe { libc::mallinfo2() };
    (heap.uordblks + heap.hblkhd) / 1024
}

#[test]
fn ten_thousand_compiles_leave_no_memory_and_no_thread_behind() {
    let mut compiler = Compiler::new();
    for name in ["libnvptx.so", "libpowerpc.so"] {
        compiler.load(env::current_exe().unwrap().with_file_name(name)).unwrap();
    }
    let compile = |round: usize| {
        let (is_refused, is_gpu) = (round.is_multiple_of(7), round.is_multiple_of(2));
        let (ty, operation) = if is_refused { ("x86_fp80", "fadd") } else { ("i64", "sdiv") };
        let function =
            |name| format!("define {ty} @{name}{round}({ty} %x) {{\n%y = {operation} {ty} %x, %x\nret {ty} %y\n}}\n");
        let mut options = Options::default();
        options.triple = Some(if is_gpu { "nvptx64" } else { "powerpc64le" }.into());
        options.file_type = if is_gpu { FileType::Assembly } else { FileType::Object };
        options.jobs = 1 + usize::from(round.is_multiple_of(5));
        if round % 20 == 1 {
            // Each of these is a subtarget that was never seen before.
            options.triple = Some(format!("powerpc64le-vendor{round}-linux-gnu"));
        }
        let outcome = compiler.compile(&Input::new("module", (function("f") + &function("g")).as_bytes()), &options);
        assert_eq!(outcome.is_err(), is_refused, "{outcome:?}");
    };
    let threads = status("Threads:");
    (0..1000).for_each(compile);
    let before = allocated();
    (1000..11_000).for_each(compile);
    // A leak of one block a compile, however small, would be twice this.
    assert!(allocated() < before + 160, "from {before} KiB to {}", allocated());
    // The kernel may count the last thread for a moment after it was joined.
    assert!(status("Threads:") <= threads + 1);
}
