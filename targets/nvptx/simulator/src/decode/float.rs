//! Floating-point arithmetic.

use super::Decoder;
use crate::Fallible;
use crate::program::Formula;
use crate::softfloat;
use crate::types::{Mode, Type};

const PROPAGATE_NAN: u8 = 1;
const MAGNITUDE: u8 = 2;
const XOR_SIGN: u8 = 4;

/// `min` and `max` order -0 below +0, and prefer a number to a NaN.
fn extreme(mode: &Mode, sources: [u64; 4], wants_less: bool) -> u64 {
    mode.ty.map_lanes(sources, |[a, b, ..]| {
        let (sign, has) = (mode.ty.sign_bit(), |option| mode.choice & option != 0);
        let [x, y] = [a, b].map(|bits| if has(MAGNITUDE) { bits & !sign } else { bits });
        let takes_first = match (mode.value(x), mode.value(y)) {
            (left, _) if left.is_nan() => has(PROPAGATE_NAN),
            (_, right) if right.is_nan() => !has(PROPAGATE_NAN),
            (left, right) => left.total_cmp(&right).is_lt() == wants_less,
        };
        let chosen = if takes_first { x } else { y };
        mode.finish(if has(XOR_SIGN) { chosen | (a ^ b) & sign } else { chosen })
    })
}

pub const MINIMUM: Formula = |mode, sources| extreme(mode, sources, true);
pub const MAXIMUM: Formula = |mode, sources| extreme(mode, sources, false);

/// The result of `abs` or `neg`. PTX leaves open which NaN they give, so this gives one that exposes code that cares.
fn with_sign(mode: &Mode, bits: u64) -> u64 {
    if mode.value(bits).is_nan() { mode.ty.sign_bit() - 1 } else { mode.operand(bits) }
}

fn approximate(mode: &Mode, sources: [u64; 4], function: fn(f64) -> f64) -> u64 {
    mode.ty.map_lanes(sources, |[a, ..]| mode.result(function(mode.value(a))))
}

/// `rcp.approx.ftz.f64` and `rsqrt.approx.ftz.f64` read and write only the upper word.
fn approximate_upper(mode: &Mode, a: u64, function: fn(f64) -> f64) -> u64 {
    let value = mode.value(a);
    let result = function(if value.is_nan() { value } else { mode.value(a >> 32 << 32) });
    (if result.is_nan() { u64::MAX >> 1 } else { mode.result(result) }) >> 32 << 32
}

/// `div.approx` multiplies by a reciprocal, which is flushed to zero for a divisor above 2^126.
fn approximate_divide(mode: &Mode, [a, b, ..]: [u64; 4]) -> u64 {
    let divisor = mode.value(b);
    mode.result(mode.value(a) / if divisor.abs() > 2f64.powi(126) { divisor * f64::INFINITY } else { divisor })
}

fn reciprocal(mode: &Mode, [a, ..]: [u64; 4]) -> u64 {
    softfloat::divide(mode, [softfloat::narrow(mode.ty, 1.0, mode.rounding), a, 0, 0])
}

impl Decoder<'_, '_> {
    pub fn float(&mut self) -> Fallible {
        let ty = self.main_type()?;
        self.mode.flush = self.take("ftz");
        let opcode = self.opcode;
        match opcode {
            "add" | "sub" | "mul" | "fma" | "mad" => {
                if !self.take_rounding() && matches!(self.opcode, "fma" | "mad") {
                    return Err("missing rounding modifier".into());
                }
                self.mode.saturate = self.take("sat");
                self.mode.relu = self.opcode == "fma" && self.take("relu");
            }
            "min" | "max" => {
                let options = [("NaN", PROPAGATE_NAN), ("abs", MAGNITUDE), ("xorsign", XOR_SIGN)];
                self.mode.choice = options.map(|(word, bit)| if self.take(word) { bit } else { 0 }).iter().sum();
            }
            "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" => _ = self.require(&["approx"])?,
            "div" if self.take("approx") => return self.simple(ty, &[ty, ty], approximate_divide),
            "div" if self.take("full") => {}
            "rcp" | "sqrt" if self.take("approx") => {}
            "div" | "rcp" | "sqrt" if !self.take_rounding() => return Err("missing rounding modifier".into()),
            _ => {}
        }
        let is_coarse = ty == Type::F64 && self.mode.flush;
        let (arity, formula): (usize, Formula) = match self.opcode {
            "add" => (2, softfloat::add),
            "sub" => (2, softfloat::subtract),
            "mul" => (2, softfloat::multiply),
            "div" => (2, softfloat::divide),
            "fma" | "mad" => (3, softfloat::multiply_add),
            "min" => (2, MINIMUM),
            "max" => (2, MAXIMUM),
            "abs" => (1, |m, sources| m.ty.map_lanes(sources, |[a, ..]| with_sign(m, a & !m.ty.sign_bit()))),
            "neg" => (1, |m, sources| m.ty.map_lanes(sources, |[a, ..]| with_sign(m, a ^ m.ty.sign_bit()))),
            "copysign" => (2, |m, [sign, a, ..]| sign & m.ty.sign_bit() | a & !m.ty.sign_bit()),
            "sqrt" => (1, softfloat::square_root),
            "rcp" if is_coarse => (1, |m, [a, ..]| approximate_upper(m, a, f64::recip)),
            "rsqrt" if is_coarse => (1, |m, [a, ..]| approximate_upper(m, a, |x| x.sqrt().recip())),
            "rcp" => (1, reciprocal),
            "rsqrt" => (1, |m, sources| approximate(m, sources, |x| x.sqrt().recip())),
            "sin" => (1, |m, sources| approximate(m, sources, f64::sin)),
            "cos" => (1, |m, sources| approximate(m, sources, f64::cos)),
            "lg2" => (1, |m, sources| approximate(m, sources, f64::log2)),
            "ex2" => (1, |m, sources| approximate(m, sources, f64::exp2)),
            "tanh" => (1, |m, sources| approximate(m, sources, f64::tanh)),
            _ => return Err("unknown instruction".into()),
        };
        let (result, mut sources) = (self.result(ty)?, self.sources(&[ty; 3][..arity])?);
        if matches!(self.opcode, "min" | "max") && self.has_operand() {
            sources = vec![self.derive(&sources, formula), self.source(ty)?];
        }
        self.compute(result, &sources, formula);
        Ok(())
    }
}
