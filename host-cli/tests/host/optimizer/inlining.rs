//! Which calls are inlined, and which globals are dropped.

use super::{assembly, body};

/// Whether a call is left, of a small function with this header, from one with these attributes.
fn stays_a_call(header: &str, caller: &str) -> bool {
    let module = format!(
        "declare void @use(ptr)
        define {header} {{\n%own = alloca i32\ncall void @use(ptr %own)\nret i32 %x\n}}
        define i32 @caller(i32 %x) {caller} {{\n%y = call i32 @callee(i32 %x)\nret i32 %y\n}}"
    );
    body(&assembly(&module), "caller").contains("callee")
}

#[test]
fn a_call_stays_where_inlining_would_change_its_meaning_or_its_protection() {
    let avx = r#""target-features"="+avx""#;
    for (linkage, attributes, caller, stays) in [
        ("", "", "", false),
        ("linkonce_odr", "", "", false),
        ("weak", "", "", true),
        ("linkonce", "alwaysinline", "", true),
        ("", "noinline", "", true),
        ("", "noinline optnone", "", true),
        ("", "", "noinline optnone", true),
        ("", "alwaysinline", "noinline optnone", false),
        ("", "returns_twice", "", true),
        ("", "sspstrong", "", true),
        ("", "sspstrong", "sspreq", false),
        ("", "null_pointer_is_valid", "", true),
        ("", "strictfp", "", true),
        ("", avx, "", true),
        ("", "", avx, false),
    ] {
        let header = format!("{linkage} i32 @callee(i32 %x) {attributes}");
        assert_eq!(stays_a_call(&header, caller), stays, "{header} from a caller that is `{caller}`");
    }
}

#[test]
fn semantic_interposition_keeps_the_calls_of_exported_functions() {
    let module = r#"define i32 @open() { ret i32 1 }
        define dso_local i32 @bound() { ret i32 2 }
        define i32 @caller() { %a = call i32 @open() %b = call i32 @bound() %c = add i32 %a, %b ret i32 %c }
        !llvm.module.flags = !{!0}
        !0 = !{i32 1, !"SemanticInterposition", i32 1}"#;
    let text = assembly(module);
    assert!(body(&text, "caller").contains("open") && !body(&text, "caller").contains("bound"), "{text}");
}

#[test]
fn a_call_that_needs_a_feature_is_inlined_once_it_is_in_a_function_that_has_it() {
    let module = r#"define internal i32 @needy(i32 %x) "target-features"="+avx2" { %y = add i32 %x, 1 ret i32 %y }
        define internal i32 @wrapper(i32 %x) { %y = call i32 @needy(i32 %x) ret i32 %y }
        define i32 @caller(i32 %x) "target-features"="+avx2" { %y = call i32 @wrapper(i32 %x) ret i32 %y }"#;
    assert!(!assembly(module).contains("needy"));
}

#[test]
fn what_nothing_needs_is_dropped() {
    let module = "$group = comdat any
        @lost_table = internal constant ptr @lost_function
        @kept_used = internal global i32 1
        @kept_member = linkonce_odr global i32 1, comdat($group)
        @llvm.used = appending global [1 x ptr] [ptr @kept_used]
        define internal void @lost_function() { ret void }
        define linkonce_odr ptr @lost_inline() { ret ptr @kept_grouped }
        define linkonce_odr void @kept_grouped() comdat($group) { ret void }
        define weak_odr void @kept_weak() { ret void }
        define ptr @kept_root() { %address = call ptr @lost_inline() ret ptr %address }";
    let text = assembly(module);
    assert!(!text.contains("lost"), "{text}");
    for kept in ["used", "member", "grouped", "weak", "root"] {
        assert!(text.contains(&format!("\nkept_{kept}:")), "{kept}\n{text}");
    }
}

#[test]
fn nothing_is_inferred_from_the_body_of_a_noipa_function() {
    for attributes in ["noinline", "noinline noipa"] {
        let module = format!(
            "define void @idle() {attributes} {{ ret void }}\ndefine void @caller() {{ call void @idle()  ret void }}"
        );
        assert_eq!(body(&assembly(&module), "caller").contains("idle"), attributes.contains("noipa"));
    }
}

#[test]
fn a_function_whose_only_call_stays_is_still_optimized() {
    let module = "define internal i32 @callee(ptr %p) { store i32 1, ptr %p store i32 77, ptr %p %x = load i32, ptr %p ret i32 %x }
        define i32 @caller(ptr %p) { %x = call i32 @callee(ptr %p) noinline ret i32 %x }";
    let text = assembly(module);
    let callee = body(&text, "callee");
    assert_eq!((callee.matches("$77,").count(), callee.matches("(%rdi)").count()), (2, 1), "{text}");
}

#[test]
fn a_straight_callee_keeps_its_variables_alive_for_all_of_its_body() {
    let module = "declare void @use(ptr, ptr)
        define internal void @callee(ptr byval(i64) %copy) alwaysinline {
            %own = alloca i64
            store i64 55, ptr %own
            call void @use(ptr %own, ptr %copy)
            ret void
        }
        define void @caller() {
            %given = alloca i64
            store i64 66, ptr %given
            call void @callee(ptr byval(i64) %given)
            ret void
        }";
    let text = assembly(module);
    let (ahead, _) = body(&text, "caller").split_once("use").unwrap();
    let slot = |number| ahead.lines().find_map(|line| line.split_once(number)).unwrap_or_else(|| panic!("{text}")).1;
    assert_ne!(slot("$55,"), slot("$66,"), "{text}");
}
