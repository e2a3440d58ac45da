//! llc's options, in llc's spellings.

use std::process::Stdio;

use crate::{COLLATZ, Folder, SAXPY, fails_saying, output_of, succeeds};

const BOTH: &[&str] = &["nvptx", "powerpc"];

fn collatz(folder: &Folder, flags: &[&str]) -> String {
    succeeds(folder.host(BOTH, &[&["-o", "-", COLLATZ], flags].concat()))
}

#[test]
fn every_spelling_of_an_option_means_the_same() {
    let folder = Folder::new();
    let expected = collatz(&folder, &["-O0", "--function-sections", "--mattr=-isel"]);
    assert_ne!(expected, collatz(&folder, &[]));
    folder.write("inner flags", "-mattr\r\n-isel\r\n");
    folder.write("flags", "-O0 '-function-sections'\n\"@inner flags\"");
    for flags in [
        &["-O=0", "-function-sections=1", "-mattr", "-isel"][..],
        &["--O0", "--function-sections=true", "--mattr", "-isel", "-data-sections=false"],
        &["-O3", "-O", "0", "-function-sections=0", "-function-sections", "-mattr=-isel", "--o=-"],
        &["@flags"],
        &["@flags", "-mtriple=", "-march=", "-mcpu=", "-time-passes=0"],
    ] {
        assert_eq!(collatz(&folder, flags), expected, "{flags:?}");
    }
}

#[test]
fn what_is_not_honoured_is_refused() {
    let folder = Folder::new();
    folder.write("loop", "@loop");
    folder.write("open", "'-O0");
    for (flag, words) in [
        ("-optimize-regalloc", &["--optimize-regalloc"][..]),
        ("-relocation-model=ropi", &["ropi", "static"]),
        ("-code-model=kernel", &["code model `kernel`", "medium"]),
        ("-nvptx-short-ptr", &["powerpc has no option `nvptx-short-ptr`"]),
        ("-march=mips", &["mips", "powerpc64le", "--load"]),
        ("-function-sections=perhaps", &["perhaps"]),
        ("--function=absent", &["no function named `absent`"]),
        ("-mattr=+-vsx", &["no feature `-vsx`"]),
        ("second.ll", &["second.ll", "one input"]),
        ("--print-after=read", &["read", "build"]),
        ("--dot=allocate", &["no graph after `allocate`"]),
        ("@absent", &["response file absent", "No such file"]),
        ("@loop", &["response file loop", "nest"]),
        ("@open", &["response file open", "quote"]),
    ] {
        fails_saying(folder.host(BOTH, &[COLLATZ, "-o", "out", flag]), words);
    }
    folder.write("kernel.ll", "!llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"Code Model\", i32 2}\n");
    fails_saying(folder.host(&["powerpc"], &["kernel.ll", "-o", "out"]), &["kernel.ll", "code model `kernel`"]);
    assert_eq!(folder.0.path().read_dir().unwrap().count(), 3);
}

#[test]
fn march_takes_llcs_names() {
    let folder = Folder::new();
    folder.write("one.ll", "define i64 @one() {\n  ret i64 1\n}\n");
    let compiled = |flags: &[&str]| succeeds(folder.host(BOTH, &[&["one.ll", "-o", "-"], flags].concat()));
    for (name, triple) in [
        ("ppc64le", "powerpc64le-unknown-linux-gnu"),
        ("ppc64", "powerpc64-unknown-linux-gnu"),
        ("ppc32", "powerpc-unknown-linux-gnu"),
        ("nvptx64", "nvptx64-nvidia-cuda"),
    ] {
        assert_eq!(compiled(&["-march", name]), compiled(&["-mtriple", triple]));
    }
    let musl = compiled(&["-mtriple=powerpc64-linux-musl"]);
    assert_eq!(compiled(&["-march=ppc64", "-mtriple=powerpc-linux-musl"]), musl);
    assert_eq!(compiled(&["-mtriple=ppc64-linux-musl"]), musl);
}

#[test]
fn help_for_the_cpu_lists_the_chosen_target() {
    let folder = Folder::new();
    for flags in [&["-march=nvptx64", "-mcpu=help"][..], &[SAXPY, "-mattr=help"]] {
        let listing = succeeds(folder.host(BOTH, flags));
        assert!(listing.contains("sm_80") && !listing.contains("pwr8"), "{listing}");
    }
    assert!(succeeds(folder.host(BOTH, &["-mcpu=help"])).contains("pwr8"));
}

#[test]
fn contraction_follows_the_flag() {
    let folder = Folder::new();
    let function = |name, body| format!("define double @{name}(double %a, double %b) {{\n{body}\nret double %r\n}}\n");
    let module = function("plain", "%p = fmul double %a, %b\n%r = fadd double %p, %a")
        + &function("flagged", "%p = fmul contract double %a, %b\n%r = fadd contract double %p, %a")
        + &function("allowed", "%r = call contract double @llvm.fmuladd.f64(double %a, double %b, double %a)")
        + &function("demanded", "%r = call double @llvm.fma.f64(double %a, double %b, double %a)");
    folder.write("sums.ll", module);
    for (plugin, fused) in [("nvptx", "fma.rn"), ("powerpc", "madd")] {
        for (flag, count) in [("-fp-contract=off", 1), ("-fp-contract=on", 3), ("-fp-contract=fast", 4)] {
            let code = succeeds(folder.host(&[plugin], &[flag, "sums.ll", "-o", "-"]));
            assert_eq!(code.matches(fused).count(), count, "{flag}: {code}");
            // ptxas would fuse an operation that states no rounding.
            assert!(!code.contains("mul.f64"), "{flag}: {code}");
        }
    }
}

#[test]
fn fast_divisions_and_roots_are_asked_for_as_of_llc() {
    let folder = Folder::new();
    folder.write(
        "root.ll",
        "define float @f(float %a, float %b) {\n%c = fdiv float %a, %b\n%d = call float @llvm.sqrt(float %c)\nret float %d\n}",
    );
    let ptx =
        succeeds(folder.host(&["nvptx"], &["-nvptx-prec-divf32=1", "-nvptx-prec-sqrtf32=0", "root.ll", "-o", "-"]));
    assert!(ptx.contains("div.full") && ptx.contains("sqrt.approx"), "{ptx}");
}

#[test]
fn short_pointers_are_asked_for_as_of_llc() {
    let folder = Folder::new();
    folder.write(
        "shared.ll",
        "define i32 @get(ptr addrspace(3) %p) {\n%v = load i32, ptr addrspace(3) %p\nret i32 %v\n}",
    );
    let is_wide = |flag| succeeds(folder.host(&["nvptx"], &[flag, "shared.ll", "-o", "-"])).contains(".b64");
    assert!(!is_wide("-nvptx-short-ptr") && is_wide("-nvptx-short-ptr=false"));
    fails_saying(folder.host(&["nvptx"], &["--target-option", "nvptx-short-ptr=off", "shared.ll"]), &["`off`"]);
}

#[test]
fn the_frame_pointer_of_a_leaf_follows_its_attribute_and_else_the_flag() {
    let folder = Folder::new();
    for (attribute, flag, expected) in [
        ("", "-frame-pointer=all", true),
        ("", "-frame-pointer=non-leaf", false),
        (r#""frame-pointer"="all""#, "-frame-pointer=none", true),
        (r#""frame-pointer"="none""#, "-frame-pointer=all", false),
    ] {
        folder.write("leaf.ll", format!("define void @leaf() {attribute} {{ ret void }}"));
        for (plugin, setting) in [("riscv", "addi s0, sp"), ("powerpc", "mr 31, 1")] {
            let code = succeeds(folder.host(&[plugin], &[flag, "leaf.ll", "-o", "-"]));
            assert_eq!(code.contains(setting), expected, "{attribute} {flag}: {code}");
        }
    }
}

#[test]
fn the_null_file_type_compiles_and_writes_nothing() {
    let folder = Folder::new();
    assert_eq!(succeeds(folder.host(BOTH, &["-filetype=null", COLLATZ, "-o", "out"])), "");
    assert!(!folder.path("out").exists());
    fails_saying(folder.host(BOTH, &["-filetype=null", "-mcpu=none", COLLATZ]), &["none"]);
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let (folder, (reader, writer)) = (Folder::new(), std::io::pipe().unwrap());
    drop(reader);
    let output = output_of(folder.host(BOTH, &[COLLATZ, "-o", "-"]).stdout(writer).stderr(Stdio::piped()));
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(1), &b""[..]));
}

#[test]
fn a_terminal_gets_colour_and_no_object() {
    let folder = Folder::new();
    let (host, plugin) = (env!("CARGO_BIN_EXE_host"), crate::plugin("powerpc"));
    let line = format!("'{host}' -load '{}' -filetype=obj '{COLLATZ}' -o -", plugin.display());
    let mut command = folder.command("script", &["--quiet", "--command", &line, "/dev/null"]);
    command.env("TERM", "xterm").env_remove("NO_COLOR").env_remove("CLICOLOR").stdin(Stdio::null());
    let shown = String::from_utf8(output_of(&mut command).stdout).unwrap();
    assert!(shown.contains("not written to a terminal") && shown.contains("\x1b["), "{shown}");
    assert!(!output_of(&mut folder.host(&[], &["absent.ll"])).stderr.contains(&0x1b));
}

#[test]
fn the_shell_completes_options() {
    let folder = Folder::new();
    folder.write("host.bash", succeeds(folder.host(&[], &["completions", "bash"])));
    let script = "source host.bash; COMP_WORDS=(host --fp); COMP_CWORD=1; _host host --fp host; echo $COMPREPLY";
    assert_eq!(succeeds(folder.command("bash", &["-c", script])), "--fp-contract\n");
    assert!(succeeds(folder.host(&[], &["-version"])).contains("Tenon"));
}
