//! Options, files and messages.

use std::{fs::File, io, os::unix::fs::symlink};

use crate::{COLLATZ, Folder, SAXPY, fails_saying, ptxas, succeeds};

const BOTH: &[&str] = &["nvptx", "powerpc"];
const NO_TRIPLE: &str = "define i32 @one() {\n  ret i32 1\n}\n";

#[test]
fn the_kernel_example_assembles() {
    let folder = Folder::new();
    succeeds(folder.host(&["nvptx"], &[SAXPY, "-o", "saxpy.ptx"]));
    assert!(folder.read("saxpy.ptx").contains("fma.rn.f32"));
    succeeds(folder.command(ptxas(), &["-arch=sm_80", "saxpy.ptx", "-o", "saxpy.cubin"]));
}

#[test]
fn the_program_example_runs() {
    let folder = Folder::new();
    for (level, kind, name) in [("-O0", "-filetype=asm", "out.s"), ("-O2", "-filetype=obj", "out.o")] {
        succeeds(folder.host(BOTH, &[level, kind, "-relocation-model=pic", COLLATZ, "-o", name]));
        succeeds(folder.command("powerpc64le-linux-gnu-gcc", &["-static", name, "-o", "collatz"]));
        assert_eq!(succeeds(folder.command("qemu-ppc64le", &["collatz"])), "111 steps\n");
    }
}

#[test]
fn the_triple_comes_from_the_flag_then_the_module_then_the_only_plugin_then_the_machine() {
    let folder = Folder::new();
    folder.write("plain.ll", NO_TRIPLE);
    folder.write("gpu.ll", format!("target triple = \"nvptx64-nvidia-cuda\"\n{NO_TRIPLE}"));
    assert!(succeeds(folder.host(BOTH, &["-mtriple", "powerpc64le-linux-gnu", "gpu.ll", "-o", "-"])).contains("blr"));
    assert!(succeeds(folder.host(BOTH, &["gpu.ll", "-o", "-"])).contains(".target"));
    assert!(succeeds(folder.host(&["powerpc"], &["plain.ll", "-o", "-"])).contains("blr"));
    assert!(succeeds(folder.host(&["powerpc", "x86"], &["plain.ll", "-o", "-"])).contains("\tret"));
    fails_saying(folder.host(BOTH, &["plain.ll"]), &["plain.ll", "no target triple", "nvptx", "powerpc"]);
}

#[test]
fn without_its_plugin_nothing_is_compiled() {
    let folder = Folder::new();
    fails_saying(folder.host(&[], &[SAXPY, "-o", "out"]), &["nvptx64-nvidia-cuda", "none", "--load"]);
    fails_saying(folder.host(&["powerpc"], &[SAXPY, "-o", "out"]), &["nvptx64-nvidia-cuda", "powerpc64le"]);
    assert!(!folder.path("out").exists());
    succeeds(folder.host(&[], &["--verify-only", SAXPY]));
}

#[test]
fn unknown_choices_are_refused_by_name() {
    let folder = Folder::new();
    let refused = |option, words: &[&str]| fails_saying(folder.host(BOTH, &[option, SAXPY, "-o", "out"]), words);
    refused("-mtriple=nvptx-nvidia-cuda", &["nvptx-nvidia-cuda", "32-bit"]);
    refused("-mcpu=sm_9", &["sm_9", "sm_80"]);
    refused("-mattr=+warp,-ptx78", &["warp"]);
    refused("--target-option=fast", &["fast"]);
    refused("-O7", &["7"]);
    refused("--jobs=0", &["--jobs"]);
    refused("--print-after=nothing", &["nothing", "legalize"]);
}

#[test]
fn targets_are_listed_with_their_triples_and_cpus() {
    let listing = succeeds(Folder::new().host(BOTH, &["--list-targets"]));
    assert!(
        ["nvptx64-nvidia-cuda", "sm_80", "powerpc64le", "pwr8"].iter().all(|word| listing.contains(word)),
        "{listing}"
    );
}

#[test]
fn output_goes_where_llc_puts_it() {
    let folder = Folder::new();
    folder.write("one.ll", NO_TRIPLE);
    succeeds(folder.host(&["powerpc"], &["one.ll"]));
    let mut piped = folder.host(&["powerpc"], &["-"]);
    piped.stdin(File::open(folder.path("one.ll")).unwrap());
    assert_eq!(succeeds(piped), folder.read("one.s"));
}

#[test]
fn a_link_is_written_through_and_never_replaced() {
    let (folder, unnamed) = (Folder::new(), tempfile::tempfile().unwrap());
    let expected = succeeds(folder.host(BOTH, &[COLLATZ, "-o", "-"]));
    folder.write("old.s", "old");
    for (link, place) in [("to-old", "old.s"), ("to-new", "new.s"), ("to-stream", "/proc/self/fd/1")] {
        symlink(place, folder.path(link)).unwrap();
        let mut command = folder.host(BOTH, &[COLLATZ, "-o", link]);
        command.stdout(unnamed.try_clone().unwrap());
        succeeds(command);
        assert!(folder.path(link).is_symlink(), "{link}");
    }
    for written in [folder.read("old.s"), folder.read("new.s"), io::read_to_string(unnamed).unwrap()] {
        assert_eq!(written, expected);
    }
}

#[test]
fn a_refusal_names_the_function_the_instruction_and_the_type_and_keeps_the_old_output() {
    let folder = Folder::new();
    let body = "%x = load x86_fp80, ptr %p\n  %sum = fadd x86_fp80 %x, %x\n  store x86_fp80 %sum, ptr %p\n  ret void";
    folder.write("odd.ll", format!("{NO_TRIPLE}define void @twice(ptr %p) {{\n  {body}\n}}\n"));
    folder.write("odd.s", "old");
    for plugin in BOTH {
        fails_saying(folder.host(&[plugin], &["odd.ll"]), &["@twice", "%sum = fadd x86_fp80", "odd.ll:6"]);
    }
    assert_eq!(folder.read("odd.s"), "old");
}

#[test]
fn bad_files_are_named_for_what_is_wrong() {
    let folder = Folder::new();
    folder.write("bad.ll", "define i32 @f() {\n  ret i64 0\n}\n");
    fails_saying(folder.host(&["powerpc"], &["bad.ll"]), &["bad.ll:2", "ret i64 0"]);
    fails_saying(folder.host(&[], &["--verify-only", "missing.ll"]), &["missing.ll", "No such file"]);
    fails_saying(folder.host(&[], &["--verify-only", "."]), &["directory"]);
    fails_saying(folder.host(BOTH, &[SAXPY, "-o", "missing/out"]), &["cannot write missing/out"]);
    fails_saying(folder.host(BOTH, &[SAXPY, "-o", "/dev/full"]), &["/dev/full", "No space"]);
}

#[test]
fn instrumentation_is_refused_rather_than_left_out() {
    let folder = Folder::new();
    folder.write("one.c", "int counter = 1;\nint next(void) { return counter++; }\n");
    for (flag, word) in [("-fsplit-stack", "split-stack"), ("-fxray-instrument", "xray")] {
        succeeds(
            folder.command("clang-22", &["--target=powerpc64le-linux-gnu", "-O1", "-c", "-emit-llvm", flag, "one.c"]),
        );
        fails_saying(folder.host(&["powerpc"], &["one.bc"]), &["one.bc", word, "not supported"]);
    }
}

#[test]
fn a_naked_function_gets_no_frame() {
    let folder = Folder::new();
    folder.write(
        "naked.ll",
        "define void @bare() naked {\n  call void asm sideeffect \"blr\", \"\"()\n  unreachable\n}\n",
    );
    let code = succeeds(folder.host(&["powerpc"], &["-frame-pointer=all", "naked.ll", "-o", "-"]));
    assert!(code.contains("blr") && !code.contains("std"), "{code}");
}
