//! Random expressions, aimed at the rules for bit fields, constants, comparisons and vectors, against GCC's code.

use std::fmt::Write;

use fastrand::Rng;

use crate::Bench;

const PRELUDE: &str = r#"
    #include <stdio.h>
    #include <string.h>
    typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long long u64;
    typedef signed char s8; typedef short s16; typedef int s32; typedef long long s64;
    #define VECTOR(T) typedef T v##T __attribute__((vector_size(16)));
    VECTOR(u8) VECTOR(u16) VECTOR(u32) VECTOR(u64) VECTOR(s8) VECTOR(s16) VECTOR(s32) VECTOR(s64) VECTOR(float) VECTOR(double)
    #define APART __attribute__((noinline))
    static u64 state = 1;
    APART static u64 next(void) {
        state = state * 6364136223846793005 + 1442695040888963407;
        return state >> 61 ? state ^ state >> 29 : (state >> 40) % 5 - 2;
    }
"#;

fn constant(random: &mut Rng) -> u64 {
    let run = (u64::MAX >> random.u32(..64)) << random.u32(..64);
    match random.u8(..7) {
        0 | 1 => run,
        2 => !run,
        3 => u64::from(random.u16(..)) << (16 * random.u32(..4)),
        4 => (0x8000 + random.i64(-2..3)).wrapping_mul(random.i64(-2..3) << (16 * random.u32(..2))) as u64,
        5 => u64::from(random.u32(..)) * if random.bool() { 1 } else { 0x1_0000_0001 },
        _ => random.u64(..),
    }
}

/// An expression of an unsigned type of `bits` bits, over `a` and `b`.
fn scalar(random: &mut Rng, bits: u32, depth: u32) -> String {
    if depth == 0 {
        return format!("(u{bits}){}", if random.bool() { 'a' } else { 'b' });
    }
    let (inner, amount) = (scalar(random, bits, depth - 1), random.u32(1..bits));
    let other = if random.u8(..3) == 0 {
        scalar(random, bits, depth - 1)
    } else {
        format!("(u{bits}){:#x}ull", constant(random))
    };
    let (relation, sign) =
        (["==", "!=", "<", "<=", ">", ">="][random.usize(..6)], if random.bool() { 's' } else { 'u' });
    let test = format!("({sign}{bits}){inner} {relation} ({sign}{bits}){other}");
    let text = match random.u8(..15) {
        0..3 => format!("{inner} & {other}"),
        3 | 4 => format!("{inner} << {amount}"),
        5 | 6 => format!("({sign}{bits}){inner} >> {amount}"),
        7 => format!("({sign}{}){}", 8 << random.u32(..3), scalar(random, 96 - bits, depth - 1)),
        8 => format!("{inner} {} {other}", ['|', '^', '+', '-', '*'][random.usize(..5)]),
        9 => format!("({inner} & ~{other}) | ({} & {other})", scalar(random, bits, depth - 1)),
        10 => test,
        11 => format!("{test} ? {} : {}", scalar(random, bits, 0), random.u8(..2)),
        12 => format!("{inner} {} (b & {})", if random.bool() { "<<" } else { ">>" }, bits - 1),
        13 => format!("__builtin_bswap{bits}({inner})"),
        _ => format!("{inner} << {amount} | {inner} >> {}", bits - amount),
    };
    format!("((u{bits})({text}))")
}

pub fn scalar_program(random: &mut Rng) -> String {
    let (mut text, mut list) = (PRELUDE.to_owned(), String::new());
    for number in 0..400 {
        let (bits, depth) = (32 << random.u32(..2), random.u32(1..4));
        writeln!(text, "APART static u64 f{number}(u64 a, u64 b) {{ return {}; }}", scalar(random, bits, depth))
            .unwrap();
        write!(list, "f{number}, ").unwrap();
    }
    text + &format!(
        r#"u64 (*functions[])(u64, u64) = {{ {list}0 }};
        int main(void) {{
            for (int f = 0; functions[f]; f++) {{
                u64 hash = 0;
                for (int i = 0; i < 200; i++) {{ u64 a = next(), b = next(); hash = hash * 31 + functions[f](a, b); }}
                printf("f%d %llx\n", f, hash);
            }}
        }}"#
    )
}

/// The lanes of a shuffle: random ones, or a pattern that one instruction may do.
fn lanes(random: &mut Rng, count: usize) -> Vec<usize> {
    let (kind, start) = (random.u8(..6), random.usize(..count));
    let lane = |lane: usize| match kind {
        0 => start,
        1 => start + lane,
        2 => lane % 2 * count + lane / 2 + start % 2 * count / 2,
        3 => 2 * lane + start % 2,
        4 => lane % 2 * count + lane / 2 * 2 + start % 2,
        _ => random.usize(..2 * count),
    };
    (0..count).map(lane).collect()
}

/// An expression of a vector of unsigned lanes of `bits` bits, over `a`, `b` and the scalar `x`.
fn vector(random: &mut Rng, bits: usize, depth: u32) -> String {
    if depth == 0 {
        return format!("((vu{bits}){})", if random.bool() { 'a' } else { 'b' });
    }
    let (count, left, right) = (128 / bits, vector(random, bits, depth - 1), vector(random, bits, depth - 1));
    let (sign, relation) = (if random.bool() { 's' } else { 'u' }, ["==", "!=", "<", ">="][random.usize(..4)]);
    let list = |items: Vec<String>| items.join(", ");
    let text = match random.u8(..13) {
        0 | 1 => format!("{left} {} {right}", ["+", "-", "*", "&", "|", "^", "& ~"][random.usize(..7)]),
        2 => format!("(v{sign}{bits}){left} >> {}", random.usize(1..bits)),
        3 => format!("{left} << ({right} & {})", bits - 1),
        4 => format!("(v{sign}{bits}){left} {relation} (v{sign}{bits}){right}"),
        5..8 => format!(
            "__builtin_shufflevector({left}, {right}, {})",
            list(lanes(random, count).iter().map(usize::to_string).collect())
        ),
        8 => format!("{left} + (u{bits}){}", if random.bool() { "x".into() } else { random.i32(-20..20).to_string() }),
        9 => format!(
            "(vu{bits}){{{}}}",
            list(
                (0..count)
                    .map(|lane| if random.bool() {
                        format!("x >> {lane}")
                    } else {
                        format!("{left}[{}]", random.usize(..count))
                    })
                    .collect()
            )
        ),
        10 if bits >= 32 => {
            let float = if bits == 32 { "vfloat" } else { "vdouble" };
            let [left, right] = [left, right]
                .map(|value| format!("__builtin_convertvector((vs{bits}){value} >> {}, {float})", bits - 10));
            format!("{left} * {right} - ({float}){{1.5, -2}} {relation} ({float}){{{right}[1], (s8)x}}")
        }
        _ => {
            let other = 8 << random.usize(..4);
            vector(random, other, depth)
        }
    };
    format!("((vu{bits})({text}))")
}

pub fn vector_program(random: &mut Rng) -> String {
    let (mut text, mut list) = (PRELUDE.to_owned(), String::new());
    for number in 0..120 {
        let (bits, depth) = (8 << random.usize(..4), random.u32(1..3));
        let load = "vu8 a, b; memcpy(&a, from + 1, 16); memcpy(&b, from + 19, 16);";
        let value = vector(random, bits, depth);
        writeln!(text, "APART static void f{number}(u8 *to, u8 *from, u64 x) {{ {load} vu8 r = (vu8){value}; memcpy(to, &r, 16); }}").unwrap();
        write!(list, "f{number}, ").unwrap();
    }
    text + &format!(
        r#"void (*functions[])(u8 *, u8 *, u64) = {{ {list}0 }};
        int main(void) {{
            for (int f = 0; functions[f]; f++) {{
                u64 hash = 0, from[6], to[4] = {{0}};
                for (int i = 0; i < 32; i++) {{
                    for (int j = 0; j < 6; j++) from[j] = next();
                    functions[f]((u8 *)to + i % 16, (u8 *)from + i % 13, next());
                    for (int j = 0; j < 4; j++) hash = hash * 31 + to[j];
                }}
                printf("f%d %llx\n", f, hash);
            }}
        }}"#
    )
}

/// Compares with GCC for each of an architecture's `cpus`, on a program of its own.
pub fn compare(architecture: &'static str, cpus: &[&'static str], program: fn(&mut Rng) -> String) {
    let bench = Bench::new(architecture);
    let source = bench.write("c", program(&mut Rng::with_seed(architecture.len() as u64)));
    let expected = bench.output_of(&[&bench.gcc(&source, "-O0")]);
    for &cpu in cpus {
        let bench = if matches!(cpu, "pwr9" | "pwr10") { &Bench::new(architecture).with_cpu(cpu) } else { &bench };
        bench.expect(&bench.ir(&source, &format!("-mcpu={cpu}")), &[], &expected);
    }
}
