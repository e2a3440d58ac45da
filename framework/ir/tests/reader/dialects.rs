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
fn unknown_attachments_are_ignored() {
    assert_same_body(
        "call i8 %p() cold, !novel !{}\n load i8, ptr %p, !novel !{}",
        "call i8 %p() cold\n load i8, ptr %p",
    );
}

#[test]
fn unknown_attributes_are_skipped_only_by_name() {
    let novel = "@g = global i8 0, novel\n define void @f(ptr %p) novel nounwind {
        call novel(1, (2)) i8 %p(i32 novel signext 1) novel(a: b) cold\n ret void }";
    let plain = "@g = global i8 0\n define void @f(ptr %p) nounwind { call i8 %p(i32 signext 1) cold\n ret void }";
    let module = tenon_ir::Module::read_ignoring("input", novel.as_bytes(), &["novel".into()]).unwrap();
    assert_same(&crate::listing::list(&module, usize::MAX).unwrap(), &listed(plain));
    for (position, _) in novel.match_indices("novel") {
        let source = format!("{}other{}", &novel[..position], &novel[position + 5..]);
        let module = tenon_ir::Module::read_ignoring("input", source.as_bytes(), &["novel".into()]);
        let error = module.and_then(|module| crate::listing::list(&module, usize::MAX)).unwrap_err();
        assert_mentions(&error.to_string(), "unknown attribute `other`");
    }
}

#[test]
fn newer_denormal_modes_become_quoted_ones() {
    assert_same(
        &listed("declare void @f() denormal_fpenv(dynamic, float: preservesign|ieee)"),
        &listed(
            r#"declare void @f() "denormal-fp-math"="dynamic,dynamic" "denormal-fp-math-f32"="preserve-sign,ieee""#,
        ),
    );
}

#[test]
fn a_comment_may_hold_anything_anywhere() {
    let plain = listed(LANGUAGE);
    for comment in ["/* { ( [ \" */", "/* } ) ] ; */", "/* blockaddress(@jumps, %entry) / * \n!0 = !{}\n!1 = */"] {
        assert_same(&listed(LANGUAGE.replace('\n', &format!("\n{comment}\n"))), &plain);
        let lines = LANGUAGE
            .lines()
            .map(|line| if line.contains(';') { format!("{line}\n") } else { format!("{line} {comment}\n") });
        assert_same(&listed(lines.collect::<String>()), &plain);
    }
    assert_same_body("; /* {\n add i32 %n, 1 /* ; */ add i32 %n, 2", "add i32 %n, 1 add i32 %n, 2");
}

#[test]
fn a_name_may_hold_the_word_blockaddress() {
    let module = "define ptr @NAME() {\n br label %LABEL\nLABEL:\n ret ptr blockaddress /* of */ (@NAME, %LABEL)\n}";
    let named = |name, label| listed(module.replace("NAME", name).replace("LABEL", label));
    assert_same(&named("uses_blockaddress", "blockaddress").replace("uses_blockaddress", "f"), &named("f", "next"));
    assert_mentions(&named("f", "next"), "taken [1]");
}

#[test]
fn an_intrinsic_needs_no_declaration_however_it_is_written() {
    assert_same_body("call i32 @\"llvm.ctpop.i32\" /* of */ (i32 %n)", "call i32 @llvm.ctpop.i32(i32 %n)");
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
