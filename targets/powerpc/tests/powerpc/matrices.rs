//! Pairs and accumulators, which the allocator holds in overlapping registers.

use std::fmt::Write;

use fastrand::Rng;
use tenon::FileType;
use tenon_testing::{Bench, options};

const ACCUMULATORS: usize = 10;
const PAIRS: usize = 18;
const VECTORS: usize = 12;
const DOUBLES: usize = 6;

const PRELUDE: &str = "
    #include <stdio.h>
    #include <string.h>
    typedef __vector unsigned char V;
    #define APART __attribute__((noinline))
    void scramble(void);
    static union { V v[8]; __vector_pair p[4]; __vector_quad a[2]; } memory;
    static unsigned long long hash;
    static volatile int two = 2;
    APART static void take(void *p, int size) { for (int i = 0; i < size; i++) hash = hash * 31 + ((unsigned char *)p)[i]; }
    #define TAKE(x) { __typeof__(x) copy = x; take(&copy, sizeof copy); }
";

/// The same builtins in plain C, for GCC to compile without MMA. Sums of integers are exact.
const REFERENCE: &str = "
    typedef struct { unsigned char bytes[32]; } Pair;
    typedef struct { unsigned char bytes[64]; } Quad;
    #define __vector_pair Pair
    #define __vector_quad Quad
    #define __builtin_mma_xxsetaccz(a) memset(a, 0, 64)
    #define __builtin_vsx_build_pair(p, x, y) memcpy(p, (V[]){x, y}, 32)
    #define __builtin_mma_build_acc(a, w, x, y, z) memcpy(a, (V[]){w, x, y, z}, 64)
    #define __builtin_vsx_disassemble_pair(to, p) memcpy(to, p, 32)
    #define __builtin_mma_disassemble_acc(to, a) memcpy(to, a, 64)
    #define __builtin_mma_xvi8ger4pp(a, x, y) for (int n = 0; n < 64; n++) \\
        ((unsigned *)(a))[n / 4] += (signed char)x[n / 16 * 4 + n % 4] * y[n % 16]
";

fn statement(random: &mut Rng, sizes: [usize; 4], depth: u32) -> String {
    let [a, p, v, d] = [0, 1, 2, 3]
        .map(|kind| [(); 4].map(|()| format!("{}{}", ["a", "p", "v", "d"][kind], random.usize(..sizes[kind]))));
    let block =
        |random: &mut Rng| (0..random.usize(1..6)).map(|_| statement(random, sizes, depth - 1)).collect::<String>();
    match random.u8(..if depth == 0 { 16 } else { 20 }) {
        0..4 => format!("__builtin_mma_xvi8ger4pp(&{}, {}, {});", a[0], v[0], v[1]),
        4 => format!("{{ __vector_quad t = {0}; {0} = {1}; {1} = t; }}", a[0], a[1]),
        5 => format!("{{ __vector_pair t = {0}; {0} = {1}; {1} = t; }}", p[0], p[1]),
        6 => format!("{} = {}; {} = {};", a[0], a[1], p[0], p[1]),
        7 => format!("__builtin_vsx_build_pair(&{}, {}, {});", p[0], v[0], v[1]),
        8 => format!("__builtin_mma_build_acc(&{}, {}, {}, (V){{0}}, {});", a[0], v[0], v[1], v[2]),
        9 => format!("{{ V t[2]; __builtin_vsx_disassemble_pair(t, &{}); {} = t[0]; {} += t[1]; }}", p[0], v[0], v[1]),
        10 => format!(
            "{{ V t[4]; __builtin_mma_disassemble_acc(t, &{}); {} = t[1]; {} += t[0] ^ t[3]; }}",
            a[0], v[0], v[1]
        ),
        11 => format!("memory.a[two - 1] = {}; {} = memory.p[two]; {} = memory.a[two - 2];", a[0], p[0], a[1]),
        12 => format!("memory.p[two - 1] = {}; {} = memory.v[two];", p[0], v[0]),
        13 => format!("{} = {} + {} * 0.5 + {}[3];", d[0], d[1], d[2], v[0]),
        14 => format!("if (two == {}) __builtin_mma_xxsetaccz(&{});", random.u8(2..5), a[0]),
        15 => "scramble();".into(),
        16 | 17 => format!("for (int i = two; i >= 0; i--) {{ {} }}", block(random)),
        _ => format!("if ({}[1] & 1) {{ {} }} else {{ {} }}", v[0], block(random), block(random)),
    }
}

fn program(random: &mut Rng) -> String {
    let (mut text, mut calls) = (PRELUDE.to_owned(), String::new());
    for function in 0..16 {
        let sizes = [ACCUMULATORS, PAIRS, VECTORS, DOUBLES].map(|most| random.usize(1..=most));
        let kinds = [
            ("__vector_quad a", "memory.a", 2),
            ("__vector_pair p", "memory.p", 4),
            ("V v", "memory.v", 8),
            ("double d", "memory.v[0]", 16),
        ];
        let (mut start, mut end) = (String::new(), String::new());
        for ((declaration, source, count), size) in kinds.into_iter().zip(sizes) {
            for n in 0..size {
                write!(start, "{declaration}{n} = {source}[(two + {n}) % {count}];").unwrap();
                write!(end, "TAKE({}{n})", &declaration[declaration.len() - 1..]).unwrap();
            }
        }
        let body: String = (0..random.usize(4..24)).map(|_| statement(random, sizes, 2)).collect();
        writeln!(text, "APART static void f{function}(void) {{ {start}\n{body}\n{end} }}").unwrap();
        write!(calls, r#"fill(); f{function}(); printf("f{function} %llx\n", hash);"#).unwrap();
    }
    let fill = "APART static void fill(void) { for (int i = 0; i < 128; i++) memory.v[i / 16][i % 16] = (hash = hash * 5 + i) >> 7; }";
    format!("{text}{fill}\nint main(void) {{ {calls} }}")
}

/// Overwrites all that a function may: the second doublewords of `vs14` to `vs31` too.
fn scramble() -> String {
    let volatile = (0..14).chain(32..52).map(|number| format!("xxspltib {number}, 85; "));
    let halves = (14..32).map(|number| format!("xxpermdi {number}, {number}, 0, 0; "));
    let code: String = volatile.chain(halves).collect();
    format!(r#"void scramble(void) {{ __asm__ volatile(".machine power9; {code}"); }}"#)
}

#[test]
fn random_programs_agree_with_plain_c() {
    for (seed, architecture) in (1..).zip(["powerpc64le", "powerpc64"]) {
        let (bench, source) = (Bench::new(architecture).with_cpu("pwr10"), program(&mut Rng::with_seed(seed)));
        let scramble = bench.gcc(&bench.write("c", scramble()), "-O2");
        let reference = bench.gcc(&bench.write("c", format!("{REFERENCE}{source}")), "-O0 -maltivec -ffp-contract=off");
        let ir = bench.ir(&bench.write("c", source), "-ffp-contract=off");
        bench.expect(&ir, &[&scramble], &bench.output_of(&[&reference, &scramble]));
    }
}

/// All eight accumulators are in use, one pair is joined and one split, and `alpha` has to outlast a call and the loop.
#[test]
fn the_loop_of_a_matrix_product_moves_nothing() {
    let each = |line: &dyn Fn(usize) -> String| (0..8).map(line).collect::<String>();
    let source = format!(
        "typedef __vector unsigned char V; typedef __vector double D; void prepare(void);
        void kernel(long n, double alpha, V *a, __vector_pair *b, D *c) {{
            __vector_quad sums[8]; __vector_pair left[2]; V right[4]; D rows[4];
            prepare(); {}
            for (long k = 0; k < n; k++, a += 4, b += 2) {{
                left[0] = b[1];
                __builtin_vsx_build_pair(&left[1], a[0], a[1]);
                __builtin_vsx_disassemble_pair(right, b);
                right[2] = a[2], right[3] = a[3]; {}
            }} {}
        }}",
        each(&|n| format!("__builtin_mma_xxsetaccz(&sums[{n}]);")),
        each(&|n| format!("__builtin_mma_xvf64gerpp(&sums[{n}], left[{n} % 2], right[{n} / 2]);")),
        each(&|n| format!(
            "__builtin_mma_disassemble_acc(rows, &sums[{n}]); *c++ += (rows[0] + rows[1] + rows[2] + rows[3]) * alpha;"
        )),
    );
    let bench = Bench::new("powerpc64le").with_cpu("pwr10");
    let ir = bench.ir(&bench.write("c", source), "-fno-unroll-loops");
    let text = String::from_utf8(bench.try_tenon(&ir, &options(2, FileType::Assembly)).unwrap()).unwrap();
    let (before, after) = text.split_once("\tbdnz ").expect(&text);
    let body = before.split_once(&format!("{}:\n", after.lines().next().unwrap())).expect(&text).1;
    let mnemonics: Vec<_> = body.lines().filter_map(|line| line.split_whitespace().next()).collect();
    assert_eq!(mnemonics.iter().filter(|&&mnemonic| mnemonic == "xvf64gerpp").count(), 8, "{text}");
    assert!(mnemonics.iter().all(|mnemonic| ["xvf64gerpp", "lxv", "lxvp", "addi"].contains(mnemonic)), "{text}");
}

#[test]
fn inline_assembly_takes_pairs_and_accumulators() {
    let program = r#"@format = constant [3 x i8] c"%g\00"
        @left = global <4 x double> splat (double 2.0)
        @sums = global <8 x double> splat (double 1.0)
        declare i32 @printf(ptr, ...)
        define i32 @main() {
          %pair = load <256 x i1>, ptr @left
          %old = load <512 x i1>, ptr @sums
          %new = call <512 x i1> asm "xvf64gerpp ${0:A}, ${1:x}, ${2:x}", "=d,^wa,^wa,0"(<256 x i1> %pair, <2 x double> splat (double 3.0), <512 x i1> %old)
          %lanes = bitcast <512 x i1> %new to <8 x double>
          %lane = extractelement <8 x double> %lanes, i32 5
          call i32 (ptr, ...) @printf(ptr @format, double %lane)
          ret i32 0
        }"#;
    let bench = Bench::new("powerpc64le").with_cpu("pwr10");
    bench.expect(&bench.write("ll", program), &[], "7");
}

#[test]
fn what_has_no_meaning_is_refused() {
    let zero = "define void @f(ptr %p) #0 { %a = call <512 x i1> @llvm.ppc.mma.xxsetaccz() store <512 x i1> %a, ptr %p ret void }";
    let bench = Bench::new("powerpc64le").with_cpu("pwr10");
    for (ir, message) in [
        ("define void @f(<512 x i1> %a) { ret void }".into(), "passes or returns a <512 x i1>"),
        (format!(r#"{zero} attributes #0 = {{ "target-features"="-mma" }}"#), "llvm.ppc.mma.xxsetaccz"),
        (r#"module asm "lxvp 33, 0(3)""#.into(), "`33` is out of range"),
    ] {
        let error = bench.try_tenon(&bench.write("ll", ir), &options(2, FileType::Object)).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}
