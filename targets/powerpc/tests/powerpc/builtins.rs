//! Scalar intrinsics, quadword atomics, and the registers that a program names.

use std::path::Path;

use tenon::FileType;
use tenon_testing::{Bench, case, options};

use crate::ARCHITECTURES;

#[test]
fn scalar_builtins() {
    for cpu in ["pwr8", "pwr9", "pwr10"] {
        Bench::new("powerpc64le").with_cpu(cpu).check("scalar_builtins.c", "");
    }
}

/// qemu runs these only in a kernel or a transaction, or not at all.
#[test]
fn builtins_that_cannot_run_have_the_bytes_of_llc() {
    let bench = Bench::new("powerpc64le").with_cpu("pwr10");
    const HTM: &str = r#""target-features"="+htm""#;
    let first_word = |object: &Path| {
        let listing = bench.tool("llvm-objdump-22 -d --no-leading-addr", &[object]);
        listing.split_once("<f>:\n").unwrap().1.lines().next().unwrap().to_owned()
    };
    for call in [
        "void dcba(ptr %p)",
        "void dcbi(ptr %p)",
        "void icbt(ptr %p)",
        "void dcbzl(ptr %p)",
        "void dcbflp(ptr %p)",
        "void dcbfps(ptr %p)",
        "void dcbstps(ptr %p)",
        "void dcbt.with.hint(ptr %p, i32 8)",
        "void mtmsr(i32 %b)",
        "void set.tfiar(i64 %c)",
        "i32 tabort(i32 %b)",
        "i32 treclaim(i32 %b)",
        "i32 tabortwc(i32 4, i32 %b, i32 %b)",
        "i32 tabortdc(i32 4, i32 %b, i32 %b)",
        "i32 tabortwci(i32 4, i32 %b, i32 -3)",
        "i32 tabortdci(i32 4, i32 %b, i32 9)",
        "i32 tbegin(i32 1)",
        "i32 tendall()",
        "i32 tsuspend()",
        "i32 tresume()",
        "i32 trechkpt()",
        "i32 mfmsr()",
        "i64 addex(i64 %c, i64 %c, i32 0)",
    ] {
        let (ty, call) = call.split_once(' ').unwrap();
        let (name, result) = if ty == "void" { ("", "") } else { ("%r =", "%r") };
        let body = format!("{name} call {ty} @llvm.ppc.{call} ret {ty} {result}");
        let ir = bench.write("ll", format!("define {ty} @f(ptr %p, i32 %b, i64 %c) {HTM} {{ {body} }}"));
        assert_eq!(first_word(&bench.tenon(&ir, &options(2, FileType::Object))), first_word(&bench.llc(&ir)), "{call}");
    }
}

/// In qemu 7.2 `stqcx.` always fails, so a plain store that reports success takes its place.
#[test]
fn quadword_atomics_need_no_library() {
    let succeeding = |line: &str| match line.strip_prefix("\tstqcx. ").and_then(|rest| rest.split_once(", 0, ")) {
        Some((pair, base)) => format!("stq {pair}, 0({base}); cmpw 0, 0, 0\n"),
        None => format!("{line}\n"),
    };
    for bench in ARCHITECTURES[..2].iter().copied().map(Bench::new) {
        let ir = bench.ir(&case("quadword_atomics.c"), "-mcpu=pwr8");
        for level in [0, 2] {
            let text = String::from_utf8(bench.try_tenon(&ir, &options(level, FileType::Assembly)).unwrap()).unwrap();
            assert!(!text.contains("__atomic") && text.matches("stqcx.").count() == 9, "{text}");
            let program = bench.write("s", text.lines().map(succeeding).collect::<String>());
            assert_eq!(bench.output_of(&[&program]), "160\n");
        }
    }
}

#[test]
fn global_register_variables_are_read_and_written() {
    let source = r#"
        #include <stdio.h>
        register char *stack __asm__("r1"), *thread __asm__(THREAD);
        int main(void) {
            char here, *own = thread, *moved;
            thread = own + 16;
            __asm__ volatile("mr %0, " NUMBER : "=r"(moved));
            thread = own;
            printf("%d %d %d", (unsigned long)(&here - stack) < 512, own == __builtin_thread_pointer(), (int)(moved - own));
        }"#;
    for bench in ARCHITECTURES.map(Bench::new) {
        let number = if bench.architecture == "powerpc" { 2 } else { 13 };
        let flags = format!(r#"-DTHREAD="r{number}" -DNUMBER="{number}""#);
        bench.expect(&bench.ir(&bench.write("c", source), &flags), &[], "1 1 16");
    }
}

#[test]
fn an_operand_is_in_r0_if_it_says_so_or_nothing_else_is_left() {
    let clobbers: Vec<_> = (4..13).chain(14..32).map(|number| format!(r#""r{number}""#)).collect();
    let source = r#"
        #include <stdio.h>
        #define APART __attribute__((noinline))
        APART long add(long a, long b) { long r; __asm__("add %0, %1, %2" : "=r"(r) : "r"(a), "r"(b) : ALL); return r; }
        APART long step(long a, long b) { __asm__("subf %0, %1, %0" : "+r"(a) : "b"(b) : ALL); return a; }
        APART long both(long a) {
            long x, y;
            __asm__("li %0, 7; li %1, 2" : "=r"(x), "=r"(y) : : ALL);
            return x * a + y;
        }
        static int own = 5;
        __thread int local = 6;
        #define THROUGH(value) ({ register long in __asm__("r0") = (long)(value); long out; \
            __asm__ volatile("mr %0, %1" : "=b"(out) : "r"(in)); out; })
        volatile long forty = 40;
        int main(void) {
            printf("%ld %ld %ld ", add(forty, 2), step(forty, 3), both(forty));
            printf("%d %d %d %lx", *(int *)THROUGH(&own), *(int *)THROUGH(&local), (int)*(long *)THROUGH(&forty), THROUGH(0x123456789abcdef));
        }"#;
    for cpu in ["pwr8", "pwr10"] {
        let bench = Bench::new("powerpc64le").with_cpu(cpu);
        let source = bench.write("c", source.replace("ALL", &clobbers.join(",")));
        for model in ["-fPIC", "-fPIE"] {
            bench.expect(&bench.ir(&source, model), &[], "42 37 282 5 6 40 123456789abcdef");
        }
    }
}

#[test]
fn an_operand_may_be_a_condition_field_or_one_bit() {
    let program = r#"@format = constant [9 x i8] c"%d %d %d\00"
        declare i32 @printf(ptr, ...)
        define i32 @main(i32 %one) {
          %yes = trunc i32 %one to i1
          %bit = call i1 asm "crandc $0, $1, $2", "=^wc,^wc,^wc"(i1 %yes, i1 false)
          %other = call i1 asm "crxor $0, $1, $2", "=^wc,^wc,^wc"(i1 %yes, i1 %bit)
          %field = call i32 asm "cmpwi 6, $1, 5", "={cr6},{X9},~{ctr8},~{vf20}"(i32 %one)
          %a = zext i1 %bit to i32
          %b = zext i1 %other to i32
          call i32 (ptr, ...) @printf(ptr @format, i32 %a, i32 %b, i32 %field)
          ret i32 0
        }"#;
    let bench = Bench::new("powerpc64le");
    bench.expect(&bench.write("ll", program), &[], "1 0 8");
}
