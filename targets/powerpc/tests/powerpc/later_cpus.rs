//! POWER9 and POWER10: their features, prefixed instructions, and PC-relative code beside code with a TOC.

use std::fmt::Write;

use tenon::FileType;
use tenon_testing::{Bench, both_ways, frames, linking, options};

fn power10() -> Bench {
    Bench::new("powerpc64le").with_cpu("pwr10")
}

#[test]
fn the_cases_run() {
    let common = ["fp_int_convert.c", "int_intrinsics.ll", "record_forms.c", "wide_comparisons.c", "float_registers.c"];
    for name in common {
        Bench::new("powerpc64le").with_cpu("pwr9").check(name, "");
    }
    let addresses = ["abi_varargs.c", "asm_goto.c", "control_flow.c", "exceptions.cpp", "far_branches.c"];
    for name in
        [common, addresses, ["large_frames.c", "must_tail.ll", "resumable.c", "symbols.c", "tls_models.c"]].concat()
    {
        power10().check(name, "-fcommon");
    }
    power10().check("trampolines.ll", "");
    // ELFv1 has prefixed instructions, but keeps its TOC.
    for name in ["large_frames.c", "int_intrinsics.ll"] {
        Bench::new("powerpc64").with_cpu("pwr10").check(name, "");
    }
}

#[test]
fn pc_relative_code_links_in_every_way() {
    linking::shared_libraries_run_with_every_kind_of_program(&power10());
    linking::static_programs_survive_the_collection_of_sections(&power10());
    frames::unwinding_works_at_every_instruction(&power10());
}

const OURS: &str = r#"
    #include <stdio.h>
    extern int theirs, call_back(int (*)(int), int);
    extern __thread int their_local;
    __thread int our_local = 30;
    static int own = 400;
    int twice(int n) { return 2 * n + own++ + their_local; }
    int leave(int (*back)(int), int n) { __attribute__((musttail)) return call_back(back, n); }
    int run(void) { int n = leave(twice, theirs); return printf("%d %d ", n, our_local); }
"#;

const THEIRS: &str = r#"
    #include <stdio.h>
    int theirs = 1, twice(int), run(void);
    __thread int their_local = 5000;
    extern __thread int our_local;
    static volatile int kept = 60000;
    int call_back(int (*back)(int), int n) { our_local++; n = back(n); n += twice(0); return n + kept; }
    int main(void) { run(); printf("%d", kept); }
"#;

#[test]
fn pc_relative_code_calls_and_is_called_by_both_kinds_of_gcc_code() {
    let bench = power10();
    let ir = bench.ir(&bench.write("c", OURS), "");
    for cpu in ["-mcpu=power8", "-mcpu=power10"] {
        let theirs = bench.gcc(&bench.write("c", THEIRS), &format!("-O2 {cpu}"));
        for options in both_ways() {
            let ours = bench.tenon(&ir, &options);
            let library = bench.link(&[&ours], "-shared -Wl,-z,text");
            for (ours, linking) in [(&ours, "-static"), (&ours, "-pie"), (&library, "-pie")] {
                assert_eq!(bench.run(&bench.link(&[&theirs, ours], linking)), "70803 31 60000", "{cpu} {linking}");
            }
        }
    }
}

#[test]
fn one_module_may_have_functions_with_and_without_a_toc() {
    let source = r#"
        #include <stdio.h>
        static volatile int first = 1, second = 20;
        #define WITH(feature) __attribute__((noinline, target(feature))) static
        WITH("vsx") int inner(void) { return printf("%d ", first); }
        WITH("pcrelative-memops") int middle(void) { __asm__ volatile("li 2, 0"); return inner(); }
        WITH("vsx") int outer(void) { return middle(); }
        int main(void) { outer(); middle(); printf("%d", second); }"#;
    let bench = power10();
    bench.expect(&bench.ir(&bench.write("c", source), "-mcpu=pwr8"), &[], "1 1 20");
}

#[test]
fn no_prefixed_instruction_crosses_a_boundary() {
    let (mut random, mut source, mut sum) =
        (fastrand::Rng::with_seed(10), String::from("static volatile long total;"), 0);
    let mut calls = String::new();
    for function in 0..200 {
        write!(source, "__attribute__((noinline)) void f{function}(void) {{").unwrap();
        for _ in 0..random.u32(1..12) {
            let step = random.i64(1 << 16..1 << 30);
            sum += step;
            source += &match random.u8(..4) {
                0 => format!(r#"{{ long n; __asm__("nop; pli %0, {step}" : "=r"(n)); total += n; }}"#),
                1 => format!(r#"__asm__(".p2align 5"); total += {step};"#),
                _ => format!("total += {step};"),
            };
        }
        source += "}\n";
        write!(calls, "f{function}();").unwrap();
    }
    write!(source, r#"int printf(const char *, ...); int main(void) {{ {calls} printf("%ld", total); }}"#).unwrap();
    let bench = power10();
    let ir = bench.ir(&bench.write("c", source), "");
    for function_sections in [false, true] {
        let mut options = options(2, FileType::Object);
        options.function_sections = function_sections;
        let program = bench.link(&[&bench.tenon(&ir, &options)], "");
        assert_eq!(bench.run(&program), sum.to_string());
        let listing = bench.tool("llvm-objdump-22 -d --mcpu=pwr10 --no-show-raw-insn", &[&program]);
        let prefixed = listing.lines().filter(|line| line.contains("\tp")).filter_map(|line| line.split_once(':'));
        let addresses: Vec<_> = prefixed.map(|line| u64::from_str_radix(line.0.trim(), 16).unwrap() % 64).collect();
        assert!(addresses.len() > 2000 && addresses.contains(&56) && !addresses.contains(&60));
    }
}

#[test]
fn a_branch_reaches_past_prefixed_instructions_and_their_padding() {
    let steps = "total += 100000; __asm__(\"nop\");".repeat(1200);
    let source = format!(
        r#"static volatile long total, rounds = 2; int printf(const char *, ...);
        int main(void) {{ while (rounds--) {{ {steps} }} printf("%ld", total); }}"#
    );
    let bench = power10();
    bench.expect(&bench.ir(&bench.write("c", source), ""), &[], "240000000");
}

#[test]
fn a_feature_goes_with_those_that_it_builds_on() {
    let bench = Bench::new("powerpc64le");
    let ir = bench.write(
        "ll",
        "@v = internal global i64 0
        define i64 @f(i64 %a) { %v = load volatile i64, ptr @v %r = urem i64 %v, %a %s = add i64 %r, 100000 ret i64 %s }",
    );
    for (cpu, features, expected) in [
        ("pwr8", "", ""),
        ("pwr8", "+power9-vector", "modud"),
        ("pwr8", "+pcrelative-memops", "modud paddi pcrel"),
        ("pwr10", "-altivec,-htm,+fusion", "modud paddi pcrel"),
        ("pwr10", "-pcrelative-memops", "modud paddi"),
        ("pwr10", "-prefix-instrs", "modud"),
        ("pwr10", "-isa-v207-instructions", ""),
        ("pwr10", "-fpu,+vsx", "modud paddi pcrel"),
    ] {
        let mut options = options(2, FileType::Assembly);
        (options.cpu, options.features) = (Some(cpu.into()), features.into());
        let text = String::from_utf8(bench.try_tenon(&ir, &options).unwrap()).unwrap();
        let found: Vec<_> = ["modud", "paddi", "pcrel"].into_iter().filter(|word| text.contains(word)).collect();
        assert_eq!(found.join(" "), expected, "{cpu} {features}");
    }
}

#[test]
fn a_protected_function_checks_its_return_address() {
    let bench = power10();
    bench.check("large_frames.c", "-mrop-protect");
    bench.check("exceptions.cpp", "-mrop-protect");
    let source = r#"
        #include <signal.h>
        #include <stdio.h>
        #include <stdlib.h>
        static void caught(int signal) { puts("caught"); exit(0); }
        static void missed(void) { exit(1); }
        __attribute__((noinline)) static void redirect(void **frame) { ((void *volatile *)*frame)[2] = missed; }
        __attribute__((noinline)) static int victim(void) { redirect(__builtin_frame_address(0)); return rand(); }
        int main(void) { signal(SIGTRAP, caught); signal(SIGILL, caught); victim(); return 2; }"#;
    bench.expect(&bench.ir(&bench.write("c", source), "-mrop-protect"), &[], "caught\n");
}
