//! That the instructions which a CPU has for a job are the ones chosen. The cases check that they compute the right thing.

use tenon::{FileType, Options};
use tenon_testing::{Bench, options};

/// The mnemonics of the code for a piece of C.
fn mnemonics(architecture: &'static str, flags: &str, source: &str, options: &Options) -> Vec<String> {
    let bench = Bench::new(architecture);
    let text = bench.try_tenon(&bench.ir(&bench.write("c", source), flags), options).unwrap();
    let words = str::from_utf8(&text).unwrap().lines().filter_map(|line| line.split_whitespace().next());
    words.filter(|word| !word.starts_with('.') && !word.ends_with(':')).map(String::from).collect()
}

/// Each row has flags for clang, C, and mnemonics: those that must be there as often as listed, and after `!` those
/// that must not.
fn check(architecture: &'static str, rows: &[(&str, &str, &str)]) {
    for (flags, source, wanted) in rows {
        let found = mnemonics(architecture, flags, source, &options(2, FileType::Assembly));
        for word in wanted.split_whitespace() {
            let times = wanted.split_whitespace().filter(|&other| other == word && !word.starts_with('!')).count();
            let count = found.iter().filter(|mnemonic| *mnemonic == word.trim_start_matches('!')).count();
            assert_eq!(count, times, "{word} in {found:?}, for {source}");
        }
    }
}

#[test]
fn scalars() {
    check(
        "powerpc64le",
        &[
            ("", "double f(double a, double b, double c) { return a >= 0 ? b : c; }", "fsel !fcmpu"),
            ("-ffast-math", "float f(float a, float b, float c) { return a < b ? b : c; }", "fsel !fcmpu"),
            ("", "double f(double a, double b, double c) { return a < b ? b : c; }", "fcmpu !fsel"),
            ("", "void f(double a, int *p) { *p = a; }", "fctiwz stfiwx !stw"),
            ("", "double f(double a) { return (int)a; }", "fctidz fcfid !mfvsrwz !mtvsrwa"),
            ("", "long f(long a, long b) { return a + b > 0 ? a + b : a; }", "add. !add !cmpdi"),
            ("", "void g(long); void f(long a) { if (a >> 3 & 5) g(a >> 3 & 5); }", "andi. !cmpdi"),
            ("", "void g(void); void f(__uint128_t a, __uint128_t b) { if (a < b) g(); }", "subfc subfe subfe. !isel"),
            ("", "int f(__uint128_t a) { return a > -1ul; }", "!subfc"),
            ("", "void f(void) { __builtin_unwind_init(); }", &"stfd ".repeat(18)),
            ("", "static __thread int a, b; int f(void) { return ++a + ++b; }", "bl"),
        ],
    );
    check(
        "powerpc64",
        &[
            ("-mcpu=pwr4", "float f(double a) { return (long)a; }", "fctidz fcfid frsp !stfd"),
            ("-mcpu=pwr4", "int f(int *p) { return __builtin_bswap32(*p); }", "lwbrx"),
        ],
    );
    check(
        "powerpc",
        &[
            ("", "void f(double a, int *p) { *p = a; }", "stfd stw !stfiwx"),
            (
                "-fno-unroll-loops",
                "void f(int n, int *p, int *q) { for (int i = 0; i < n; i++) p[i] *= q[i]; }",
                "mtctr bdnz lwzu",
            ),
        ],
    );
}

#[test]
fn later_scalars() {
    check(
        "powerpc64le",
        &[
            ("", "long f(long a) { return a ^ 0x8000000000000008; }", "li rldicl !ld"),
            ("", "void f(struct { int a; short b, c; } *p) { p->a = 5, p->b = p->c = 0; }", "std !stw !sth"),
            ("", "long f(long a) { return a * 0x123456789abcdef; }", "ld !oris"),
            ("", "long f(long a, long b, long c) { return a > 3 && b < 9 ? c : a; }", "isel isel !and"),
            ("", "void f(void (*g)(void)) { g(); g(); g(); }", "std std std"),
            (
                "-mcpu=pwr9",
                "long f(long a, long b, int c) { return a % b * b + ((long)(c + 1) << 3); }",
                "modsd maddld extswsli",
            ),
            ("-mcpu=pwr9", "int f(long a, long b) { return a < b ? -1 : a > b; }", "setb !isel"),
            ("-mcpu=pwr9", "double f(double a, double b) { return a < b ? a : b; }", "xsmincdp !fcmpu"),
            ("-mcpu=pwr9", "float f(float a) { return a > 2 ? a : 2; }", "xsmaxcdp !fcmpu"),
            ("-mcpu=pwr10", "long f(long a, long b) { return -(a < b) ^ (a > 4); }", "setnbc setbc !isel"),
            (
                "-mcpu=pwr10",
                "static volatile int v; int f(void) { return __builtin_bswap32(v + 100000); }",
                "plwz paddi brw",
            ),
            ("-mcpu=pwr10", "int f(int (*g)(void)) { return g(); }", "bctr !mflr"),
        ],
    );
}

#[test]
fn loops() {
    let walk = |test: &str| {
        format!("double f(double *p, double *end) {{ double s = 0; do s += *p++; while (p {test} end); return s; }}")
    };
    check(
        "powerpc64le",
        &[("-fno-unroll-loops", &walk("!="), "mtctr bdnz lfdu"), ("-fno-unroll-loops", &walk("<"), "!mr !b")],
    );
}

#[test]
fn a_path_around_a_loop_with_a_call_needs_no_frame() {
    let source = "long f(unsigned long n) { return n < 2 ? 1 : f(n - 2) + f(n - 1); }";
    let found = mnemonics("powerpc64le", "", source, &options(2, FileType::Assembly));
    let position = |wanted| found.iter().position(|mnemonic| mnemonic == wanted).unwrap();
    assert!(position("blt") < position("mflr"), "{found:?}");
}

#[test]
fn vectors() {
    let of = |body: &str| format!("#include <altivec.h>\ntypedef vector int V; void g(void); {body}");
    check(
        "powerpc64",
        &[
            ("-maltivec", &of("V f(V a) { return a + (V){-7, -7, -7, -7}; }"), "vspltisw !lvx"),
            ("-maltivec", &of("V f(V a) { return __builtin_shufflevector(a, a, 2, 2, 2, 2); }"), "vspltw !vperm"),
            ("-maltivec", &of("V f(V a, V b) { return vec_mergel(a, b); }"), "vmrglw !vperm"),
            ("-maltivec", &of("vector short f(V a, V b) { return vec_pack(a, b); }"), "vpkuwum !vperm"),
            ("-maltivec", &of("V f(V a, V b) { return vec_sld(a, b, 4); }"), "vsldoi !vperm"),
            ("-maltivec", &of("void f(V a, V b) { if (vec_any_eq(a, b)) g(); }"), "vcmpequw. !mfcr"),
            (
                "-maltivec",
                &of("void f(V a, V b, V *p) { V m = vec_cmpeq(a, b); if (vec_any_eq(a, b)) *p = m; }"),
                "vcmpequw. !vcmpequw",
            ),
        ],
    );
}
