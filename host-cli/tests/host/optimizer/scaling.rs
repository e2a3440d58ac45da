//! The shapes that tempt an optimizer to be quadratic, or worse.

use crate::Folder;
use crate::scaling::{check_growth, lines};

fn grows_in_step(large: usize, module: impl Fn(usize) -> String) {
    let folder = Folder::new();
    folder.write("small.ll", module(large / 8));
    folder.write("large.ll", module(large));
    check_growth(&folder, "x86_64", "--optimize", module);
}

/// Each function does `work`, in which `@next` is the function after it. After the last comes one that does `last`.
fn chain(count: usize, attributes: &str, work: &str, last: &str) -> String {
    let link = |n: usize, work: &str| {
        let work = work.replace("@next", &format!("@f{}", n + 1)).replace("!place", &format!("!{}", 10 * n + 11));
        format!(
            "define {} void @f{n}(ptr %p) {attributes} !dbg !{s} {{
            #dbg_value(ptr %p, !{v}, !DIExpression(), !{l})\n{work}\nret void\n}}
            !{s} = distinct !DISubprogram(name: \"f{n}\", file: !1, unit: !0, spFlags: DISPFlagDefinition)
            !{l} = !DILocation(line: 1, scope: !{s})\n!{v} = !DILocalVariable(name: \"p\", scope: !{s})",
            if n == 0 { "" } else { "internal" },
            s = 10 * n + 10,
            l = 10 * n + 11,
            v = 10 * n + 12,
        )
    };
    let unit = r#"!llvm.dbg.cu = !{!0}
        !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
        !1 = !DIFile(filename: "chain.c", directory: "")"#;
    lines(count, |n| link(n, work)) + &link(count, last) + "\n" + unit
}

const CALL: &str = "call void @next(ptr %p), !dbg !place\n";
const STORE: &str = "store volatile i32 1, ptr %p, !dbg !place\n";

#[test]
fn deep_chains_of_calls() {
    grows_in_step(2400, |count| chain(count, "", CALL, STORE));
    grows_in_step(2400, |count| chain(count, "", &[STORE, CALL].concat(), STORE));
    grows_in_step(1600, |count| chain(count, "alwaysinline", &[STORE, CALL].concat(), STORE));
}

#[test]
fn calls_that_double_at_each_level() {
    grows_in_step(1600, |count| chain(count, "", &CALL.repeat(2), ""));
    grows_in_step(1600, |count| chain(count, "", &CALL.repeat(2), STORE));
}

#[test]
fn a_long_cycle_of_calls() {
    for attributes in ["", "alwaysinline"] {
        grows_in_step(1600, |count| chain(count, attributes, &[STORE, CALL].concat(), &CALL.replace("next", "f0")));
    }
}

fn function(body: String) -> String {
    let header = "define void @f(ptr %p, i32 %x) personality ptr @other";
    let callee = "define void @small(ptr %p) { call void @other()  store i32 1, ptr %p  ret void }";
    format!("declare void @other()\n{callee}\n{header} {{\nentry:\n{body}\nret void\n}}")
}

#[test]
fn many_variables_and_branches() {
    grows_in_step(4000, |count| {
        let step = |n| {
            format!(
                "store i32 %x, ptr %v{n}  %c{n} = icmp ugt i32 %x, {n}  br i1 %c{n}, label %a{n}, label %b{n}
                a{n}: call void @small(ptr %v{n})  br label %b{n}
                b{n}: %r{n} = load i32, ptr %v{n}  store volatile i32 %r{n}, ptr %p"
            )
        };
        function(lines(count, |n| format!("%v{n} = alloca i32")) + &lines(count, step))
    });
}

#[test]
fn many_loops() {
    grows_in_step(1600, |count| {
        let step = |n: usize| {
            format!(
                "br label %s{n}  s{n}: br label %h{n}  h{n}: %i{n} = phi i32 [0, %s{n}], [%j{n}, %b{n}]
                %c{n} = icmp slt i32 %i{n}, {}  br i1 %c{n}, label %b{n}, label %e{n}
                b{n}: %q{n} = getelementptr i32, ptr %p, i32 %i{n}  store i32 %x, ptr %q{n}
                %j{n} = add nsw i32 %i{n}, 1  br label %h{n}  e{n}:",
                ["2", "%x"][n % 2]
            )
        };
        function(lines(count, step))
    });
}

#[test]
fn many_calls_that_share_a_landing_pad() {
    grows_in_step(8000, |count| {
        let pad =
            "pad: %thrown = landingpad { ptr, i32 } cleanup  call void @other()  resume { ptr, i32 } %thrown\nend:";
        let step = |n| format!("invoke void @small(ptr %p) to label %on{n} unwind label %pad  on{n}:");
        function(lines(count, step) + "br label %end\n" + pad)
    });
}
