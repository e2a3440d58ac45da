//! Functions of shapes that front ends rarely write.

use crate::{Folder, succeeds};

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
