//! The vectors, binary128 and binary16 of POWER9 and POWER10.

use tenon::FileType;
use tenon_testing::expressions::{compare, vector_program};
use tenon_testing::{Bench, options};

#[test]
fn vector_expressions_agree_with_gcc() {
    compare("powerpc64le", &["pwr9", "pwr10"], vector_program);
    compare("powerpc64", &["pwr9", "pwr10"], vector_program);
}

#[test]
fn binary128_rounds_and_raises_as_llc_has_it() {
    for (architecture, cpu) in [("powerpc64le", "pwr9"), ("powerpc64", "pwr10")] {
        Bench::new(architecture).with_cpu(cpu).check("float128.c", "-mfloat128 -ffp-model=strict");
    }
}

/// Each row has a CPU, C, and all the mnemonics of its code but the return.
#[test]
fn the_new_instructions_are_chosen() {
    let types = "typedef __vector unsigned char B; typedef __vector short H; typedef __vector int W;
        typedef __vector long D; typedef __vector double G; typedef __vector __int128 Q;";
    for (cpu, source, wanted) in [
        ("pwr9", "void f(W *p) { p[1] = p[2] + p[3]; }", "lxv lxv vadduwm stxv"),
        ("pwr9", "D f(long a, long b) { return (D){a, b}; }", "mtvsrdd"),
        ("pwr9", "W f(W a, int b) { a[2] = b; return a; }", "mtvsrws vinsertw"),
        ("pwr9", "unsigned long f(B a, long n) { return a[n]; }", "vextubrx"),
        ("pwr9", "B f(void) { return (B){} + 100; }", "xxspltib"),
        ("pwr9", "W f(W a) { return -(a << 24 >> 24); }", "vextsb2w vnegw"),
        (
            "pwr9",
            "W f(H a) { return __builtin_convertvector(__builtin_shufflevector(a, a, 0, 1, 2, 3), W); }",
            "vupklsh",
        ),
        ("pwr9", "__float128 f(__float128 a, __float128 b) { return a / b; }", "xsdivqp"),
        ("pwr9", "void f(W *p, W a) { *p = __builtin_shufflevector(a, a, 3, 2, 1, 0); }", "stxvw4x"),
        ("pwr8", "G f(G x, G c) { return (x * c + c) * c; }", "xvmaddmdp xvmuldp"),
        ("pwr8", "void f(Q *p, Q a, Q b) { *p = a + b - p[1]; }", "vadduqm li lvx vsubuqm stvx"),
        ("pwr10", "D f(D a, D b) { return a * b % b; }", "vmulld vmodsd"),
        ("pwr10", "G f(void) { return (G){1.5, 1.5}; }", "xxspltidp"),
        ("pwr10", "W f(W a) { return a + 100000; }", "xxspltiw vadduwm"),
        ("pwr10", "W f(void) { return (W){1, 2, 3, 4}; }", "plxv"),
        ("pwr10", "Q f(Q a, Q b) { return a / b; }", "vdivsq"),
    ] {
        let bench = Bench::new("powerpc64le").with_cpu(cpu);
        let ir = bench.ir(&bench.write("c", format!("{types}{source}")), "-mfloat128");
        let text = String::from_utf8(bench.try_tenon(&ir, &options(2, FileType::Assembly)).unwrap()).unwrap();
        let words = text.lines().filter_map(|line| line.split_whitespace().next());
        let found: Vec<_> = words.filter(|word| !word.starts_with('.') && !word.ends_with(':')).collect();
        assert_eq!(found.join(" "), format!("{wanted} blr"), "{source}");
    }
}
