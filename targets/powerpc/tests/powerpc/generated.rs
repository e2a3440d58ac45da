//! Random expressions and signatures, against GCC's code.

use tenon_testing::expressions::{compare, scalar_program, vector_program};
use tenon_testing::{Bench, signatures};

use crate::ARCHITECTURES;

#[test]
fn scalar_expressions_agree_with_gcc() {
    compare("powerpc64le", &["pwr8", "pwr9", "pwr10"], scalar_program);
    compare("powerpc64", &["ppc64"], scalar_program);
    compare("powerpc", &["ppc"], scalar_program);
}

#[test]
fn vector_expressions_agree_with_gcc() {
    compare("powerpc64le", &["pwr8"], vector_program);
    compare("powerpc64", &["970", "pwr7", "pwr8"], vector_program);
    compare("powerpc", &["g4"], vector_program);
}

#[test]
fn random_signatures_agree_with_gcc() {
    (1..)
        .zip(ARCHITECTURES)
        .for_each(|(seed, architecture)| signatures::agree_with_gcc(&Bench::new(architecture), seed));
}

/// Runs of stores near each other, mostly of small constants, with loads and other stores between them.
fn store_program(random: &mut fastrand::Rng) -> String {
    let mut text = String::from(
        "#define AT(bits, offset) ((struct __attribute__((packed, may_alias)) { __UINT##bits##_TYPE__ n; } *)(offset))->n
        #define ALIGNED(bits, offset) (*(__UINT##bits##_TYPE__ __attribute__((may_alias)) *)(offset))
        _Alignas(8) char own[64]; int printf(const char *, ...);\n",
    );
    let mut calls = String::new();
    for function in 0..150 {
        text += &format!("__attribute__((noinline)) void f{function}(char *p, char *q) {{");
        let (base, access) = (["p", "own"][random.usize(..2)], ["AT", "ALIGNED"][random.usize(..2)]);
        let mut offset = 0;
        for _ in 0..random.u32(2..9) {
            let bytes = 1 << random.u32(..3);
            offset = if random.u8(..5) == 0 { random.usize(..16) } else { offset }.next_multiple_of(bytes);
            let number = match random.u8(..8) {
                0 => format!("q[{}]", random.u8(..24)),
                1 => "-1".into(),
                2 | 3 => random.u8(..).to_string(),
                _ => "0".into(),
            };
            let base = if random.u8(..12) == 0 { "q" } else { base };
            text += &format!("{access}({}, {base} + {offset}) = {number};", 8 * bytes);
            offset += bytes;
        }
        text += "}\n";
        calls += &format!("TRY(f{function})");
    }
    text + r#"#define TRY(f) for (int i = 0; i < 48; i++) own[i] = i + 100; f(own, own); \
        for (int i = 0; i < 48; i++) printf("%x", own[i]); printf("\n");
        int main(void) {"#
        + &calls
        + "}"
}

#[test]
fn merged_stores_agree_with_gcc() {
    compare("powerpc64le", &["pwr8"], store_program);
    compare("powerpc64", &["pwr4"], store_program);
    compare("powerpc", &["ppc"], store_program);
}
