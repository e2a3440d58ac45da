//! Functions of shapes that front ends rarely write.

use crate::{Folder, fails_saying, succeeds};

/// The PowerPC assembly for `module`, which must link.
fn assembly(module: &str) -> String {
    let folder = Folder::new();
    folder.write("odd.ll", module);
    succeeds(folder.host(&["powerpc"], &["--verify-machineinstrs", "-mtriple=powerpc64le-linux-gnu", "odd.ll"]));
    succeeds(folder.command("powerpc64le-linux-gnu-gcc", &["-shared", "-Wl,--no-undefined", "odd.s", "-lm"]));
    folder.read("odd.s")
}

#[test]
fn the_sine_and_cosine_of_an_argument_share_one_call() {
    let text = assembly(
        "define float @f(float %x) {
           %s = call float @llvm.sin.f32(float %x)
           %c = call float @llvm.cos.f32(float %x)
           %sum = fadd float %s, %c
           ret float %sum
         }
         declare float @llvm.sin.f32(float)
         declare float @llvm.cos.f32(float)",
    );
    let calls: Vec<_> = text.lines().filter_map(|line| line.trim().strip_prefix("bl ")).collect();
    assert_eq!(calls, ["sincosf"]);
}

#[test]
fn a_block_that_folding_removes_keeps_its_address() {
    let text = assembly(
        "@table = constant [2 x ptr] [ptr blockaddress(@f, %taken), ptr blockaddress(@f, %dead)]
         define i32 @f() {
           br i1 true, label %taken, label %dead
         taken: ret i32 71
         dead: ret i32 72
         }",
    );
    assert!(text.contains("li 3, 71") && !text.contains("li 3, 72"), "{text}");
}

#[test]
fn what_would_need_an_integer_beyond_the_limit_is_refused() {
    let folder = Folder::new();
    for (body, word) in [
        ("%v = load volatile <1024 x i33>, ptr %p", "<1024 x i33>"),
        ("%v = load atomic <2048 x i64>, ptr %p seq_cst, align 16384", "<2048 x i64>"),
        (r#"%v = call <1024 x i64> asm sideeffect "", "=r"()"#, "<1024 x i64>"),
        ("%v = fptosi ppc_fp128 %x to i32768 store i32768 %v, ptr %p", "i32768"),
    ] {
        folder.write("wide.ll", format!("define void @f(ptr %p, ppc_fp128 %x) {{ {body} ret void }}"));
        fails_saying(folder.host(&["powerpc"], &["wide.ll"]), &["@f", word]);
    }
}

#[test]
fn equal_tails_are_merged_unless_a_call_forbids_it() {
    let folder = Folder::new();
    for (attribute, level, calls) in [("", "-O2", 1), ("nomerge", "-O2", 2), ("", "-O0", 2)] {
        let stop = format!("call void @stop(i64 7) {attribute}\n unreachable");
        let ir = format!(
            "declare void @stop(i64)
             define void @f(i64 %n) {{
               switch i64 %n, label %fine [i64 1, label %first i64 9, label %second]
             first: {stop}
             second: {stop}
             fine: ret void
             }}"
        );
        folder.write("f.ll", ir);
        let text = succeeds(folder.host(&["powerpc"], &["-mtriple=powerpc64le-linux-gnu", level, "f.ll", "-o", "-"]));
        assert_eq!(text.matches("bl stop").count(), calls, "{text}");
    }
}
