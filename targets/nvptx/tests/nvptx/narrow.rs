//! Conversions to and from numbers of 4, 6 and 8 bits.

use half::{bf16, f16};

use crate::{arguments, tools::Module};

/// A kernel in which each thread narrows its own two floats, and stores the pair and its widening.
fn module(narrowing: &str, widening: &str, wide: &str) -> Module {
    Module::text(&format!(
        "define ptx_kernel void @run(ptr %in, ptr %out) {{
           %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
           %from = getelementptr <2 x float>, ptr %in, i32 %t
           %both = load <2 x float>, ptr %from
           %low = extractelement <2 x float> %both, i32 0
           %high = extractelement <2 x float> %both, i32 1
           %pair = call i16 @llvm.nvvm.ff.to.{narrowing}(float %high, float %low)
           %wide = call <2 x {wide}> @llvm.nvvm.{widening}(i16 %pair)
           %to = getelementptr [4 x i16], ptr %out, i32 %t, i32 0
           %next = getelementptr i16, ptr %to, i32 2
           store i16 %pair, ptr %to
           store <2 x {wide}> %wide, ptr %next
           ret void
         }}"
    ))
}

/// Checks numbers, each with its code and that code's value. Each is once the low member of a pair and once the high.
fn check(module: &Module, spacing: u32, bits_of: fn(f32) -> u16, cases: &[(f32, u16, f32)]) {
    let pairs = || cases.iter().zip(cases.iter().cycle().skip(1));
    module.each(|device| {
        let numbers: Vec<_> = pairs().map(|(low, high)| [low.0, high.0]).collect();
        let (input, output) = (device.upload(&numbers), device.zeros(8 * cases.len()));
        device.run("run", 1, cases.len() as u32, arguments![input, output]);
        let expected = pairs().map(|(low, high)| [high.1 << spacing | low.1, 0, bits_of(low.2), bits_of(high.2)]);
        assert_eq!(device.download::<[u16; 4]>(output), expected.collect::<Vec<_>>());
    });
}

fn half_bits(number: f32) -> u16 {
    f16::from_f32(number).to_bits()
}

#[test]
fn eight_bits() {
    let check = |format: &str, relu: &str, cases: &[_]| {
        let module = module(&format!("{format}x2.rn{relu}"), &format!("{format}x2.to.f16x2.rn"), "half");
        check(&module.cpu("sm_90").features("+ptx81"), 8, half_bits, cases);
    };
    let least = 1.0 / 512.0;
    check(
        "e4m3",
        "",
        &[(1.0625, 0x38, 1.0), (1.1875, 0x3a, 1.25), (-1e9, 0xfe, -448.0), (0.002, 1, least), (-0.0, 0x80, -0.0)],
    );
    check("e4m3", ".relu", &[(-3.0, 0, 0.0), (3.0, 0x44, 3.0)]);
    check("e5m2", "", &[(1.2, 0x3d, 1.25), (f32::INFINITY, 0x7b, 57344.0), (-0.5, 0xb8, -0.5)]);
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a Blackwell card")]
fn fewer_bits_and_scales() {
    let blackwell = |module: Module| module.cpu("sm_100a").features("+ptx86");
    let numbers = |format: &str, spacing, cases| {
        let module = module(&format!("{format}x2.rn.satfinite"), &format!("{format}x2.to.f16x2.rn"), "half");
        check(&blackwell(module), spacing, half_bits, cases);
    };
    numbers(
        "e2m1",
        4,
        &[(0.25, 0, 0.0), (0.3, 1, 0.5), (2.5, 4, 2.0), (-3.5, 14, -4.0), (99.0, 7, 6.0), (f32::NAN, 7, 6.0)],
    );
    numbers("e2m3", 8, &[(0.125, 1, 0.125), (-1.0, 0x28, -1.0), (8.0, 0x1f, 7.5)]);
    numbers("e3m2", 8, &[(0.0625, 1, 0.0625), (-1.0, 0x2c, -1.0), (30.0, 0x1f, 28.0)]);
    let scales = |how: &str, cases| {
        let module = module(&format!("ue8m0x2.{how}"), "ue8m0x2.to.bf16x2", "bfloat");
        check(&blackwell(module), 8, |number| bf16::from_f32(number).to_bits(), cases);
    };
    scales("rz", &[(1.0, 127, 1.0), (7.9, 129, 4.0), (0.3, 125, 0.25)]);
    scales("rp.satfinite", &[(1.0, 127, 1.0), (4.1, 130, 8.0), (f32::MAX, 254, 2f32.powi(127))]);
}
