//! Each pass does what it is there for, and the command line shows and stops it.

use super::{assembly, body};
use crate::{Folder, fails_saying, output_of, succeeds};

const DECLARATIONS: &str = r#"
    declare void @gone()
    declare void @opaque(ptr captures(none))
    declare i32 @personality(...)
    declare i1 @llvm.is.constant.i32(i32)
    declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
    @table = internal global [2 x i32] [i32 5, i32 6]
    define internal void @reader(ptr %p) noinline { %x = load i32, ptr %p  ret void }
    !0 = !{!"root"}
    !1 = !{!"int", !0, i64 0}
    !2 = !{!"float", !0, i64 0}
    !3 = !{!1, !1, i64 0}
    !4 = !{!2, !2, i64 0}"#;

fn code(instructions: &str) -> String {
    let header = "define i32 @f(i32 %x, ptr %p, ptr %q, ptr noalias %own) personality ptr @personality";
    body(&assembly(&format!("{header} {{\nentry:\n{instructions}\n}}\n{DECLARATIONS}")), "f").into()
}

/// Whether it is known that these instructions make `%r` six.
fn proves_six(instructions: &str) -> bool {
    let test = "%is = icmp eq i32 %r, 6  br i1 %is, label %yes, label %no  no: call void @gone()  br label %yes";
    !code(&format!("{instructions}\n{test}\nyes: ret i32 0")).contains("gone")
}

#[test]
fn a_load_is_known_just_where_nothing_can_have_changed_it() {
    for (place, between, is_known) in [
        ("%p", "store i32 1, ptr %own", true),
        ("%p", "store i32 1, ptr %q", false),
        ("%p", "%next = getelementptr i8, ptr %p, i64 4  store i32 1, ptr %next", true),
        ("%p", "%next = getelementptr i8, ptr %p, i64 3  store i32 1, ptr %next", false),
        ("%p", "store float 1.0, ptr %q, !tbaa !4", true),
        ("%p", "store i32 1, ptr %q, !tbaa !3", false),
        ("%p", "call void @reader(ptr %p)", true),
        ("%p", "fence acquire", false),
        ("%own", "call void @opaque(ptr %q)", true),
        ("%own", "call void @opaque(ptr %own)", false),
        ("%own", "store ptr %own, ptr %p  call void @opaque(ptr %q)", false),
    ] {
        let instructions =
            format!("store i32 6, ptr {place}, !tbaa !3\n{between}\n%r = load i32, ptr {place}, !tbaa !3");
        assert_eq!(proves_six(&instructions), is_known, "{instructions}");
    }
}

#[test]
fn constants_come_through_globals_branches_and_loops() {
    for instructions in [
        "%at = getelementptr i32, ptr @table, i64 1  %r = load i32, ptr %at",
        "%known = call i1 @llvm.is.constant.i32(i32 %x)  %r = select i1 %known, i32 1, i32 6",
        "%c = icmp eq i32 %x, 3  br i1 %c, label %in, label %out  out: ret i32 1  in: %r = add i32 %x, %x",
        "br label %top  top: %i = phi i32 [1, %entry], [%j, %top]  %sum = phi i32 [0, %entry], [%r, %top]
         %r = add i32 %sum, %i  %j = add i32 %i, 1  %c = icmp ult i32 %j, 4  br i1 %c, label %top, label %end  end:",
    ] {
        assert!(proves_six(instructions), "{instructions}");
    }
}

#[test]
fn idioms_become_one_instruction() {
    let swap = "%a = shl i32 %x, 24  %b = lshr i32 %x, 24  %c = shl i32 %x, 8  %d = and i32 %c, 16711680
        %e = lshr i32 %x, 8  %g = and i32 %e, 65280  %h = or i32 %a, %b  %i = or i32 %d, %g  %r = or i32 %h, %i";
    let rotate =
        "%n = load i32, ptr %p  %m = sub i32 32, %n  %a = shl i32 %x, %n  %b = lshr i32 %x, %m  %r = or i32 %a, %b";
    let least = "%n = load i32, ptr %p  %c = icmp slt i32 %x, %n  br i1 %c, label %a, label %b
        a: br label %b  b: %r = phi i32 [%x, %a], [%n, %entry]";
    for (instructions, wanted) in [(swap, "bswap"), (rotate, "rol"), (least, "cmov")] {
        let text = code(&format!("{instructions}\nret i32 %r"));
        assert!(text.contains(wanted) && !text.contains("\tsh") && !text.contains("\tj"), "{text}");
    }
}

#[test]
fn needless_stores_copies_and_landing_pads_go() {
    assert!(!code("store i32 77, ptr %p  %y = load i32, ptr %own  store i32 %y, ptr %p  ret i32 0").contains("77"));
    let copy = "%a = alloca [4000 x i8]  %b = alloca [4000 x i8]  call void @opaque(ptr %a)
        call void @llvm.memcpy.p0.p0.i64(ptr %b, ptr %a, i64 4000, i1 false)  call void @opaque(ptr %b)";
    assert!(!code(&format!("{copy}  ret i32 0")).contains("memcpy"));
    assert!(code(&format!("{copy}  call void @opaque(ptr %a)  ret i32 0")).contains("memcpy"));
    let pad = "invoke void @opaque(ptr %p) to label %on unwind label %pad  on: ret i32 0
        pad: %thrown = landingpad { ptr, i32 } cleanup";
    assert!(!code(&format!("{pad}  resume {{ ptr, i32 }} %thrown")).contains("_Unwind_Resume"));
    assert!(code(&format!("{pad}  store i32 1, ptr %p  resume {{ ptr, i32 }} %thrown")).contains("_Unwind_Resume"));
}

#[test]
fn the_expected_way_comes_first() {
    for (expected, first) in [("true", "gone"), ("false", "opaque")] {
        let text = code(&format!(
            "%c = icmp eq i32 %x, 0  %e = call i1 @llvm.expect.i1(i1 %c, i1 {expected})  br i1 %e, label %a, label %b
            a: call void @gone()  ret i32 1  b: call void @opaque(ptr %p)  ret i32 2 }}
            declare i1 @llvm.expect.i1(i1, i1)  define void @unused() {{ ret void"
        ));
        assert!(text.lines().find(|line| line.contains("call")).unwrap().contains(first), "{text}");
    }
}

#[test]
fn an_object_has_its_size_without_the_optimizer() {
    let folder = Folder::new();
    folder.write(
        "in.ll",
        "declare i64 @llvm.objectsize.i64.p0(ptr, i1, i1, i1)
        define i64 @f() { %all = alloca [100 x i8]  %rest = getelementptr i8, ptr %all, i64 23
            %size = call i64 @llvm.objectsize.i64.p0(ptr %rest, i1 false, i1 true, i1 false)  ret i64 %size }",
    );
    assert!(succeeds(folder.host(&["x86"], &["-mtriple=x86_64", "-O0", "in.ll", "-o", "-"])).contains("$77"));
}

#[test]
fn a_bisection_finds_the_step_that_makes_a_change() {
    let folder = Folder::new();
    folder.write("in.ll", "define i32 @one() { ret i32 1 }\ndefine i32 @two() { %x = call i32 @one()  ret i32 %x }");
    let host = |flag: &str| folder.host(&["x86"], &["-mtriple=x86_64", "--optimize", flag, "in.ll", "-o", "-"]);
    let run = |flag: &str| {
        let output = output_of(&mut host(flag));
        let is_inlined = !body(str::from_utf8(&output.stdout).unwrap(), "two").contains("one");
        (is_inlined, String::from_utf8(output.stderr).unwrap())
    };
    let (_, report) = (0..100).map(|limit| run(&format!("--opt-bisect-limit={limit}"))).find(|run| run.0).unwrap();
    assert!(report.contains("the last was inlining @one in @two"), "{report}");
    assert!(run("--print-changed").1.contains("; @two after inline"));
    assert!(!run("--skip-pass=inline").0);
    fails_saying(host("--skip-pass=vectorize"), &["no pass `vectorize`", "inline"]);
}
