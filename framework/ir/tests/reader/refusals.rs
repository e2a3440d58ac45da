//! Invalid input is refused with its cause and its place.

use crate::{assert_mentions, refused, try_tool};

/// Bodies of `i32 @f(i32 %n, ptr %p, i1 %c)`, each with the cause that must be given.
const BODIES: &[(&str, &str)] = &[
    ("frobnicate i32 %n", "unknown instruction `frobnicate`"),
    ("call void %p()\n frobnicate\n ret i32 0", "unknown instruction `frobnicate`"),
    ("%x = load i32x, ptr %p", "unknown type `i32x`"),
    ("ret i32 %missing", "this value is never defined"),
    ("br label %missing", "this label is never defined"),
    ("%n = add i32 1, 1\n ret i32 %n", "`%n` is defined twice"),
    ("%x = add i64 %n, 1\n ret i32 0", "a value of type i32 is used as i64"),
    ("%x = add i32 %n, 1", "does not end in a terminator"),
    ("%x = store i32 0, ptr %p\n ret i32 0", "without a result"),
    ("ret i64 0", "expected i32, found i64"),
    ("br i32 %n, label %a, label %a\n a: ret i32 0", "expected i1, found i32"),
    ("entry: br label %entry", "leads to the entry block"),
    (
        "br label %a\n a: %x = phi i32 [0, %y]\n %z = add i32 0, 0\n %y = bitcast i32 0 to label\n ret i32 0",
        "cannot turn i32 into label",
    ),
    ("%x = add i32 %y, 1\n %y = zext i32 %n to i32\n ret i32 0", "cannot turn i32 into i32"),
    ("%x = fadd i32 %n, %n\n ret i32 0", "expected a floating-point number"),
    ("%x = zext i32 %n to i8\n ret i32 0", "cannot turn i32 into i8"),
    ("%x = bitcast ptr %p to i64\n ret i32 0", "cannot turn ptr into i64"),
    ("%x = select i1 %c, i32 0, i8 0\n ret i32 0", "expected i32, found i8"),
    ("%x = getelementptr { i8 }, ptr %p, i32 0, i32 %n\n ret i32 0", "not the number of a field"),
    ("%x = extractvalue { i8 } undef, 1\n ret i32 0", "has no member 1"),
    ("%x = shufflevector <1 x i8> undef, <1 x i8> undef, <1 x i32> <i32 2>\n ret i32 0", "a lane above 1"),
    ("%x = load i32, ptr %p, align 3\n ret i32 0", "not a power of two"),
    ("%x = load atomic i32, ptr %p release, align 4\n ret i32 0", "cannot have the ordering release"),
    ("%x = atomicrmw add ptr %p, i24 1 monotonic, align 4\n ret i32 0", "2^n bytes"),
    ("switch i32 %n, label %a [i32 1, label %a i32 1, label %a]\n a: ret i32 0", "the same value"),
    ("call void (i32) %p()\n ret i32 0", "0 arguments for 1 parameters"),
    ("%x = call i32 asm \"\", \"=r,r\"()\n ret i32 0", "the constraints have"),
    ("%x = call i32 @llvm.ctpop.i32(i64 0)\n ret i32 0", "llvm.ctpop cannot be called as i32 (i64)"),
    ("%x = call i32 @llvm.ctlz.i32(i32 0, i1 %c)\n ret i32 0", "argument 2 of llvm.ctlz must be a constant"),
    ("%x = call i8 @llvm.bswap.i8(i8 0)\n ret i32 0", "llvm.bswap cannot be called"),
    ("%x = add i32 %y, 1\n %y = add i32 1, 1\n ret i32 0", "does not dominate"),
    ("br label %a\n a: %x = phi i32\n ret i32 0", "0 inputs, but 1 edges"),
    ("br label %a\n a: %x = phi i32 [0, %a]\n ret i32 0", "input 1 has no edge"),
    ("br i1 %c, label %a, label %a\n a: %x = phi i32 [0, %0], [1, %0]\n ret i32 0", "differs from an earlier one"),
    ("br label %a\n a: %x = phi i32 [%y, %0]\n %y = add i32 1, 1\n ret i32 0", "does not dominate its edge"),
    ("br label %a\n a: %y = add i32 1, 1\n %x = phi i32 [0, %0]\n ret i32 0", "only phis may come before"),
    ("br label %a\n a: %x = landingpad i8 cleanup\n ret i32 0", "other than by unwinding"),
    ("invoke void %p() to label %a unwind label %b\n a: ret i32 0\n b: ret i32 0", "does not start with a landing pad"),
    (
        "%x = invoke i32 %p() to label %a unwind label %b\n a: ret i32 %x\n b: landingpad i8 cleanup\n br label %a",
        "does not dominate",
    ),
    ("ret i32 0, !dbg !9", "the metadata `!9` is never defined"),
];

const MODULES: &[(&str, &str)] = &[
    ("@g = global ptr @missing", "`@missing` is never declared"),
    ("@g = global i8 0\n declare void @g()", "@g is declared or defined twice"),
    ("@g = global ptr @h\n @h = addrspace(1) global i8 0", "ptr addrspace(1) is used as ptr"),
    ("@g = global [2 x i8] c\"abc\"", "3 bytes of data do not match"),
    ("@g = global { i8 } { i16 0 }", "member 0 of a constant"),
    ("@g = global i8 0, comdat($missing)", "this comdat is never defined"),
    ("@g = global %missing undef", "the type `%missing` is never defined"),
    ("@g = common global i8 1", "must be zero"),
    ("%a = type { %b }\n %b = type { %a }", "contains itself"),
    ("@a = alias i8, ptr @b\n @b = alias i8, ptr @a", "cycle of aliases"),
    ("declare internal void @f()", "cannot have internal linkage"),
    ("declare void @f(ptr align 8 ptr)", "`ptr` is out of place"),
    ("declare noundef fastcc i8 @f()", "`fastcc` is out of place"),
    ("define dso_local internal void @f() { ret void }", "`internal` is out of place"),
    ("@g = global i8 0\n @f = ifunc void (), ptr @g", "resolver must be a function"),
    ("declare novelcc void @f()", "unknown calling convention"),
    ("@g = global ptr blockaddress(@f, %b)\n define void @f() { ret void }", "no label `%b`"),
    ("define void @f() {\n ret void", "this `{` is never closed"),
    ("target datalayout = \"e-i64:63\"", "invalid entry \"i64:63\""),
];

#[test]
fn what_llvm_refuses_is_refused_with_its_cause() {
    let function = |body| format!("define i32 @f(i32 %n, ptr %p, i1 %c) personality ptr null {{\n{body}\n}}");
    let bodies = BODIES.iter().map(|&(body, cause)| (function(body), cause));
    for (source, cause) in bodies.chain(MODULES.iter().map(|&(source, cause)| (source.to_owned(), cause))) {
        assert_mentions(&refused(&source), cause);
        assert!(try_tool("llvm-as-22 -disable-output", source.as_bytes()).is_err(), "LLVM accepts {source}");
    }
}

#[test]
fn an_error_shows_its_line_and_column() {
    let source = "define i8 @f() {\r\n\t%\"é\" = add i8 1, %b\r\n\tret i8 0\r\n}\r\n";
    let expected = "input:2:19: in @f: this value is never defined\n %\"é\" = add i8 1, %b\n                  ^";
    assert_eq!(refused(source), expected);
}

#[test]
fn a_file_of_another_kind_is_named() {
    let wide = |mark: &[u8]| [mark, &"define".bytes().flat_map(|byte| [byte, 0]).collect::<Vec<_>>()].concat();
    for (source, cause) in [
        (&b""[..], "the file is empty"),
        (b"#include <stdio.h>\nint main(void) {}\n", "looks like C or C++ source"),
        (b"/* A comment. */\nint f(int x) { return x; }\n", "looks like C or C++ source"),
        (b"\t.text\n\t.globl f\n", "looks like assembly"),
        (b"\x7fELF\x02\x01\x01", "an ELF object file"),
        (b"!<arch>\n", "an archive"),
        (b"\x89PNG\r\n\x1a\n\0\0", "a binary file"),
        (b"Dear reader,", "does not look like LLVM IR"),
        (&wide(b"\xff\xfe"), "UTF-16"),
        (&wide(b""), "UTF-16"),
    ] {
        assert_mentions(&refused(source), cause);
    }
}
