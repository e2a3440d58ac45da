//! What code owes to its surroundings: the floating-point environment, the stack's guard, unwinders, code from LLVM, and
//! the linker.

use std::fmt::Write;

use tenon::FileType;
use tenon_testing::{Bench, both_ways, conventions, options};

use crate::ARCHITECTURES;

fn text(bench: &Bench, ir: &str) -> String {
    String::from_utf8(bench.try_tenon(&bench.write("ll", ir), &options(2, FileType::Assembly)).unwrap()).unwrap()
}

tenon_testing::shared_tests!(ARCHITECTURES);

#[test]
fn altivec_serves_a_function_that_flushes_subnormal_numbers() {
    let bench = Bench::new("powerpc64");
    for (attributes, flushes) in [
        (r#""denormal-fp-math"="preserve-sign,preserve-sign""#, true),
        (r#""denormal-fp-math-f32"="preserve-sign""#, true),
        (r#""denormal-fp-math"="preserve-sign" "denormal-fp-math-f32"="ieee""#, false),
        (r#""denormal-fp-math"="preserve-sign,ieee""#, false),
        (r#""denormal-fp-math"="dynamic""#, false),
    ] {
        let ir = format!(
            "define <4 x float> @f(<4 x float> %a) {attributes} {{ %r = fadd <4 x float> %a, %a ret <4 x float> %r }}"
        );
        assert_eq!(text(&bench, &ir).contains("vaddfp"), flushes, "{attributes}");
    }
}

#[test]
fn fastcc_and_coldcc_agree_with_llc() {
    for bench in ARCHITECTURES.map(Bench::new) {
        conventions::agree_with_llc(&bench, "fastcc", 1);
        conventions::agree_with_llc(&bench, "coldcc", 2);
    }
}

#[test]
fn a_coldcc_function_preserves_what_llc_counts_on() {
    let callee = r#"@format = private constant [4 x i8] c"%g \00"
        declare i32 @printf(ptr, ...)
        define internal void @inner() noinline {
          call void asm sideeffect "li 4, 0; li 10, 0; mtcrf 0xc7, 4", "~{r4},~{r10},~{cr0},~{cr1},~{cr5},~{cr6},~{cr7}"()
          call i32 (ptr, ...) @printf(ptr @format, double 0.5)
          ret void
        }
        define coldcc void @rare() { tail call void @inner() ret void }"#;
    let caller = r#"@format = constant [12 x i8] c"%d %d %g %d\00"
        declare i32 @printf(ptr, ...)
        declare coldcc void @rare()
        define i32 @main() {
          %a = call i32 asm sideeffect "li $0, 4", "={r4}"()
          %b = call i32 asm sideeffect "li $0, 10", "={r10}"()
          %c = call double asm sideeffect "fmr $0, $1", "={f2},f"(double 2.5)
          call void asm sideeffect "mtcrf 0x01, $0", "r"(i32 9)
          call coldcc void @rare()
          %fields = call i32 asm sideeffect "mfcr $0; clrlwi $0, $0, 28", "=r"()
          %x = call i32 asm sideeffect "mr $0, $1", "=r,{r4}"(i32 %a)
          %y = call i32 asm sideeffect "mr $0, $1", "=r,{r10}"(i32 %b)
          %z = call double asm sideeffect "fmr $0, $1", "=f,{f2}"(double %c)
          call i32 (ptr, ...) @printf(ptr @format, i32 %x, i32 %y, double %z, i32 %fields)
          ret i32 0
        }"#;
    for bench in ARCHITECTURES.map(Bench::new) {
        bench.expect(&bench.write("ll", callee), &[&bench.llc(&bench.write("ll", caller))], "0.5 4 10 2.5 9");
    }
}

#[test]
fn inline_assembly_takes_the_second_dialect_and_keeps_an_argument_extended() {
    let source = r#"
        #include <stdio.h>
        __attribute__((noinline)) int whole(signed char narrow) {
            int word;
            asm("mr %0, %1" : "=r"(word) : "r"(narrow));
            return word;
        }
        int main(void) {
            int which;
            asm("{li %0, 1|li %0, 2|li %0, 3}{; li %0, 4}" : "=r"(which));
            printf("%d %d", which, whole(-which));
        }"#;
    for bench in ARCHITECTURES.map(Bench::new) {
        bench.expect(&bench.ir(&bench.write("c", source), ""), &[], "2 -2");
    }
}

#[test]
fn an_exception_leaves_inline_assembly_that_may_unwind() {
    let bench = Bench::new("powerpc64le");
    let program = r#"@caught = constant [7 x i8] c"caught\00"
        declare i32 @puts(ptr)
        declare i32 @__gxx_personality_v0(...)
        define i32 @main() personality ptr @__gxx_personality_v0 {
          invoke void asm sideeffect unwind "bl raise_one; nop", "~{lr},~{memory}"() to label %missed unwind label %pad
          missed: ret i32 1
          pad:
            landingpad { ptr, i32 } catch ptr null
            call i32 @puts(ptr @caught)
            ret i32 0
        }"#;
    let thrower = bench.gcc(&bench.write("cpp", r#"extern "C" void raise_one() { throw 1; }"#), "");
    bench.expect(&bench.write("ll", program), &[&thrower], "caught\n");
}

/// qemu needs no flush, so running shows only that the loops end.
#[test]
fn clearing_the_cache_flushes_each_line() {
    let program = r#"@bytes = global [100 x i8] zeroinitializer
        @done = constant [5 x i8] c"done\00"
        declare i32 @puts(ptr)
        define i32 @main() {
          call void @llvm.clear_cache(ptr @bytes, ptr getelementptr (i8, ptr @bytes, i32 100))
          call i32 @puts(ptr @done)
          ret i32 0
        }"#;
    for bench in ARCHITECTURES.map(Bench::new) {
        bench.expect(&bench.write("ll", program), &[], "done\n");
        let text = text(&bench, program);
        assert!(["dcbst", "\tsync", "icbi", "isync"].iter().all(|mnemonic| text.contains(mnemonic)), "{text}");
    }
}

#[test]
fn the_linker_sees_the_format_of_long_double() {
    for bench in ARCHITECTURES.map(Bench::new) {
        for (name, tag) in [("doubledouble", "128-bit IBM"), ("ieeequad", "128-bit IEEE"), ("ieeedouble", "64-bit")] {
            let ir =
                bench.write("ll", format!(r#"!llvm.module.flags = !{{!0}} !0 = !{{i32 1, !"float-abi", !"{name}"}}"#));
            for options in both_ways() {
                let linked = bench.link(&[&bench.tenon(&ir, &options)], "-r -nostdlib");
                let attributes = bench.tool(&format!("{}-linux-gnu-readelf -A", bench.architecture), &[&linked]);
                assert!(attributes.contains(&format!("hard float, {tag} long double")), "{attributes}");
            }
        }
    }
}

/// GCC's code beside it needs the GOT to stay within one displacement.
#[test]
fn a_32_bit_library_has_any_number_of_addresses() {
    let (mut ir, mut sum) = (String::new(), 0);
    for (kind, model, count) in [(0, "", 17_000), (1, "thread_local", 8_500), (2, "thread_local(initialexec)", 10)] {
        let mut body = String::new();
        for number in 0..count {
            writeln!(ir, "@v{kind}.{number} = {model} global i32 {number}").unwrap();
            writeln!(body, "call void @add(ptr @v{kind}.{number})").unwrap();
            sum += number;
        }
        writeln!(ir, "define void @all{kind}() {{\n{body}ret void\n}}").unwrap();
    }
    ir += r#"declare void @add(ptr) !llvm.module.flags = !{!0} !0 = !{i32 8, !"PIC Level", i32 2}"#;
    let peer = "__thread int sum; void add(int *number) { sum += *number; }
        int total(void) { all0(); all1(); all2(); return sum; }";
    let bench = Bench::new("powerpc");
    let (ir, peer) = (bench.write("ll", ir), bench.gcc(&bench.write("c", peer), ""));
    let main = bench.gcc(&bench.write("c", r#"int main(void) { printf("%d", total()); }"#), "");
    for options in both_ways() {
        let library = bench.link(&[&bench.tenon(&ir, &options), &peer], "-shared -Wl,--fatal-warnings");
        assert_eq!(bench.output_of(&[&main, &library]), sum.to_string());
    }
}

#[test]
fn code_for_a_small_got_uses_it() {
    let bench = Bench::new("powerpc");
    bench.check("tls_models.c", "-fpic");
    let ir = r#"@v = external global i32 define ptr @f() { ret ptr @v } !llvm.module.flags = !{!0} !0 = !{i32 8, !"PIC Level", i32 1}"#;
    assert!(text(&bench, ir).contains("v@got(30)"));
}
