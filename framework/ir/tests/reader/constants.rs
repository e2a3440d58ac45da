//! Literals have the right bits, and constants have one form each.

use tenon_ir::{Constant, Module};

use crate::{Random, assemble, assert_mentions, assert_same, listed, refused};

fn float_bits(constant: &str) -> u128 {
    let source = format!("@g = global {constant}");
    let module = Module::read("input", source.as_bytes()).unwrap_or_else(|error| panic!("{error}"));
    let initializer = module.globals()[0].variable().unwrap().initializer.unwrap();
    match module.view().constant(initializer.as_constant().unwrap()) {
        Constant::Float(bits) => bits,
        other => panic!("{constant} reads as {other:?}"),
    }
}

#[test]
fn floats_in_the_newer_spellings() {
    for (constant, bits) in [
        ("float f0x3FB8AA3B", 0x3fb8_aa3b),
        ("float -1.000000e+30", (-1e30f32).to_bits().into()),
        // Just above the midpoint of two floats. By way of a double it would round down.
        ("float 1.00000005960464477540", 0x3f80_0001),
        ("double 0x1.8p+1", 3f64.to_bits().into()),
        ("half 1.000000e-01", 0x2e66),
        ("half f0x7C01", 0x7c01),
        ("bfloat 3.140000e+00", 0x4049),
        ("fp128 1.5", 0x3fff8 << 108),
        ("float +inf", 0x7f80_0000),
        ("float -qnan", 0xffc0_0000),
        ("float +snan(0x1)", 0x7f80_0001),
        ("float +nan(0x5)", 0x7fc0_0005),
    ] {
        assert_eq!(float_bits(constant), bits, "{constant}");
    }
}

#[test]
fn floats_that_do_not_fit_their_type_are_refused() {
    for constant in ["float 0x3FF0000000000001", "half f0x10000", "float 0xH3C00", "double 1", "float 1.0.0"] {
        assert_mentions(&refused(format!("@g = global {constant}")), "is not a constant of type");
    }
}

#[test]
fn random_integers_agree_with_llvm() {
    let mut random = Random(1);
    let mut text = String::new();
    for index in 0..400 {
        let (prefix, radix) = [("", 10), ("-", 10), ("u0x", 16), ("s0x", 16)][index % 4];
        let digits = (0..=random.below(70)).map(|_| char::from_digit(random.below(radix) as u32, 16).unwrap());
        let digits: String = digits.collect();
        text += &format!("@g{index} = global i{} {prefix}{digits}\n", 1 + random.below(300));
    }
    assert_same(&listed(&text), &listed(assemble(&text)));
}

#[test]
fn equal_constants_have_equal_ids() {
    for (first, second) in [
        ("[2 x i8] c\"ab\"", "[2 x i8] [i8 97, i8 98]"),
        ("[2 x i16] [i16 0, i16 0]", "[2 x i16] zeroinitializer"),
        ("{ ptr, float } { ptr null, float 0.0 }", "{ ptr, float } zeroinitializer"),
        ("<2 x i32> <i32 5, i32 5>", "<2 x i32> splat (i32 5)"),
        ("<2 x i1> <i1 true, i1 -1>", "<2 x i1> splat (i1 1)"),
        ("[2 x ptr] [ptr poison, ptr poison]", "[2 x ptr] poison"),
        ("i8 255", "i8 -1"),
    ] {
        let source = format!("@a = global {first}\n@b = global {second}");
        let module = Module::read("input", source.as_bytes()).unwrap();
        let initializer = |index: usize| module.globals()[index].variable().unwrap().initializer;
        assert_eq!(initializer(0), initializer(1), "{first}");
    }
}
