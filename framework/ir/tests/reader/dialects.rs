//! Old and new spellings, and files as editors save them, mean what the plain form means.

use crate::{LANGUAGE, TYPED_POINTERS, assert_mentions, assert_same, listed};

/// Two bodies of `void @f(ptr %p, i32 %n)` that must read alike. Intrinsics need no declaration.
#[track_caller]
fn assert_same_body(first: &str, second: &str) {
    let function = |body| listed(format!("define void @f(ptr %p, i32 %n) {{ {body}\n ret void }}"));
    assert_same(&function(first), &function(second));
}

#[test]
fn typed_pointers_become_opaque() {
    let listing = listed(TYPED_POINTERS);
    for fact in [
        "@head { { ptr, i32, ptr }, ptr } external Default space 1",
        "@kernel void (ptr, ptr)",
        "outside false (@kernel)",
        "%2 = call void void (ptr) cc0 None (@llvm.lifetime.start, %1) at ./kernel.py:2:1",
        "%3 = getelementptr",
        "(@llvm.get.rounding)",
        r#"!nvvm.annotations { @kernel "kernel" i32 1 }"#,
    ] {
        assert_mentions(&listing, fact);
    }
    assert_same(&listed("declare void @f({ i8, i32 }* byval)"), &listed("declare void @f(ptr byval({ i8, i32 }))"));
}

#[test]
fn old_intrinsics_are_upgraded() {
    for (old, new) in [
        (
            "call void @llvm.memcpy.p0i8.p0i8.i32(i8* %p, i8* %p, i32 %n, i32 4, i1 true)",
            "call void @llvm.memcpy.p0.p0.i32(ptr align 4 %p, ptr align 4 %p, i32 %n, i1 true)",
        ),
        ("call i32 @llvm.ctlz.i32 (i32 %n)", "call i32 @llvm.ctlz.i32(i32 %n, i1 false)"),
        (
            "call i64 @llvm.objectsize.i64(i8* %p, i1 true)",
            "call i64 @llvm.objectsize.i64.p0(ptr %p, i1 1, i1 0, i1 0)",
        ),
        (
            "call i8 @llvm.experimental.vector.reduce.add.v2i8(<2 x i8> undef)",
            "call i8 @llvm.vector.reduce.add.v2i8(<2 x i8> undef)",
        ),
        ("call void @llvm.dbg.value(metadata i32 %n, metadata !{}, metadata !DIExpression())", ""),
    ] {
        assert_same_body(old, new);
    }
}

#[test]
fn a_longer_name_is_not_taken_for_a_generic_intrinsic() {
    for name in ["llvm.memcpy.element.unordered.atomic.p0.p0.i32", "llvm.nvvm.fabs.f", "llvm.sqrt.approx"] {
        assert_eq!(tenon_ir::Intrinsic::recognize(name.as_bytes()), None);
    }
}

#[test]
fn old_memory_attributes_are_upgraded() {
    assert_same(&listed("declare void @f() readnone"), &listed("declare void @f() memory(none)"));
    assert_same(&listed("declare void @f() argmemonly readonly"), &listed("declare void @f() memory(argmem: read)"));
    assert_same(&listed("declare void @f(ptr nocapture)"), &listed("declare void @f(ptr captures(none))"));
}

#[test]
fn unknown_attributes_and_attachments_are_ignored() {
    assert_same_body(
        "call novel(1, (2)) i8 %p(i32 novel signext %n) novel(a: b) cold, !novel !{}\n load i8, ptr %p, !novel !{}",
        "call i8 %p(i32 signext %n) cold\n load i8, ptr %p",
    );
    assert_same(
        &listed("define void @f() novel nounwind { ret void }"),
        &listed("define void @f() nounwind { ret void }"),
    );
}

#[test]
fn numbers_of_values_may_skip() {
    assert_same_body("%4000000000 = add i32 %n, 1\n add i32 %4000000000, 1", "%a = add i32 %n, 1\n add i32 %a, 1");
}

#[test]
fn brackets_in_strings_and_comments_do_not_end_a_body() {
    assert_same_body("; } \"\n%\"}; {{\" = add i32 %n, 1 ; {\n", "add i32 %n, 1");
}

#[test]
fn files_as_editors_save_them() {
    let plain = listed(LANGUAGE);
    for variant in [
        LANGUAGE.replace('\n', "\r\n").into_bytes(),
        LANGUAGE.replace('\n', "\r").into_bytes(),
        format!("\u{feff}{LANGUAGE}").into_bytes(),
        LANGUAGE.replace("  ", "\t").replace(" = ", "\t=\t").into_bytes(),
        LANGUAGE.trim_end().into(),
        LANGUAGE.replace('\n', " ; naïve 注释 \"\n").into_bytes(),
        LANGUAGE.replace("%frozen", "%\"gelé\"").replace(r"h\C3\A9ader", "héader").into_bytes(),
        [b"; Latin-1: \xe9\n", LANGUAGE.as_bytes()].concat(),
    ] {
        assert_same(&listed(variant), &plain);
    }
}
