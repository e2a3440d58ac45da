//! The corners of floating point: the bits of a NaN, and the denormal modes.

use crate::{arguments, tools::Module};

/// Each format's name, its suffix in an intrinsic's, its width, and the bits of its infinity.
const FORMATS: [(&str, &str, u32, u64); 4] = [
    ("half", "f16", 16, 0x7c00),
    ("bfloat", "bf16", 16, 0x7f80),
    ("float", "f32", 32, 0x7f80_0000),
    ("double", "f64", 64, 0x7ff << 52),
];

/// A kernel that loads `%x`, and stores each of `results` in 16 bytes of its own.
fn kernel(ty: &str, attributes: &str, results: &[(&str, String)]) -> Module {
    let store = |(position, (ty, operation)): (usize, &(&str, String))| {
        format!(
            "%r{position} = {operation}
             %p{position} = getelementptr i128, ptr %out, i32 {position}
             store {ty} %r{position}, ptr %p{position}\n"
        )
    };
    let body: String = results.iter().enumerate().map(store).collect();
    let head = format!("define ptx_kernel void @run(ptr %in, ptr %out) {attributes}");
    Module::text(&format!("{head} {{\n%x = load {ty}, ptr %in\n{body}ret void\n}}")).without_llc()
}

/// Checks the low 64 bits of each result, for each input.
fn check<const COUNT: usize>(module: &Module, cases: &[(u64, [u64; COUNT])], what: &str) {
    module.each(|device| {
        for &(input, expected) in cases {
            let (buffer, output) = (device.upload(&[input; 2]), device.zeros(16 * COUNT));
            device.run("run", 1, 1, arguments![buffer, output]);
            let found: Vec<_> = device.download::<u64>(output).into_iter().step_by(2).collect();
            assert_eq!(found, expected, "{what}, of {input:#x}");
        }
    });
}

#[test]
fn a_change_of_sign_changes_no_other_bit() {
    for (name, suffix, bits, infinity) in FORMATS {
        for (lanes, cpu) in [(1, "sm_75"), (1, "sm_90"), (2, "sm_90")] {
            let (ty, suffix) = match lanes {
                1 => (name.to_owned(), suffix.to_owned()),
                _ => (format!("<2 x {name}>"), format!("v2{suffix}")),
            };
            let operations = [
                format!("fneg {ty} %x"),
                format!("call {ty} @llvm.fabs.{suffix}({ty} %x)"),
                format!("fneg {ty} %r1"),
                format!("call {ty} @llvm.copysign.{suffix}({ty} %x, {ty} %r0)"),
            ];
            let module = kernel(&ty, r#""denormal-fp-math"="preserve-sign""#, &operations.map(|text| (&*ty, text)));
            let spread = |lane: u64| if lanes == 2 && bits < 64 { lane | lane << bits } else { lane };
            let sign = 1 << (bits - 1);
            let case = |x: u64| (spread(x), [x ^ sign, x & !sign, x | sign, x ^ sign].map(spread));
            check(&module.cpu(cpu), &[infinity | 5, sign | infinity | 5, 3, sign | 3].map(case), &ty);
        }
    }
}

#[test]
fn arithmetic_still_absorbs_a_change_of_sign() {
    let module = Module::text(
        "define float @f(float %x, float %y) {
           %magnitude = call float @llvm.fabs.f32(float %x)
           %negated = fneg float %magnitude
           %product = fmul float %negated, %y
           %opposite = fneg float %product
           %power = call float @llvm.nvvm.ex2.approx.f(float %opposite)
           ret float %power
         }",
    );
    let ptx = module.assembled(2);
    assert!(ptx.matches("neg.f32").count() == 2 && ptx.contains("abs.f32"), "{ptx}");
    assert!(!ptx.contains("xor") && !ptx.contains("and"), "{ptx}");
}

#[test]
fn subnormal_operands_follow_the_input_mode() {
    for (ty, suffix, bits, infinity) in FORMATS {
        let (sign, least_normal) = (1_u64 << (bits - 1), infinity & infinity.wrapping_neg());
        let tiny = format!("bitcast (i{bits} 1 to {ty})");
        let results = [
            ("i1", format!("fcmp oeq {ty} %x, 0.0")),
            ("i1", format!("fcmp oeq {ty} {tiny}, 0.0")),
            ("i1", format!("fcmp olt {ty} %x, 0.0")),
            (ty, format!("call {ty} @llvm.floor.{suffix}({ty} %x)")),
            (ty, format!("fadd {ty} {tiny}, bitcast (i{bits} {least_normal} to {ty})")),
        ];
        let one = (infinity >> 1) & infinity;
        for (key, mode, zero) in [
            ("", "preserve-sign,ieee", None),
            ("", "dynamic", None),
            ("", "preserve-sign", Some(sign)),
            ("", "ieee,preserve-sign", Some(sign)),
            ("", "positive-zero,positive-zero", Some(0)),
            ("-f32", "preserve-sign,preserve-sign", Some(sign).filter(|_| bits == 32)),
        ] {
            let module = kernel(ty, &format!(r#""denormal-fp-math{key}"="{mode}""#), &results);
            let expected = match zero {
                Some(zero) => [1, 1, 0, zero, least_normal],
                None => [0, 0, 1, sign | one, least_normal + 1],
            };
            check(&module, &[(sign | 3, expected)], &format!("{ty}, {key} {mode}"));
        }
    }
}

#[test]
fn a_subnormal_result_is_kept_unless_the_output_mode_lets_it_go() {
    let results = [("float", "fmul float %x, 0.5".to_owned()), ("bfloat", "fptrunc float %r0 to bfloat".to_owned())];
    for (mode, expected) in [("ieee,preserve-sign", [0x40_0000, 0]), ("dynamic,ieee", [0x40_0000, 0x40])] {
        check(
            &kernel("float", &format!(r#""denormal-fp-math-f32"="{mode}""#), &results),
            &[(0x80_0000, expected)],
            mode,
        );
    }
}
