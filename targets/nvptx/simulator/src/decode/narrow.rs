//! Floating-point formats of 4, 6 and 8 bits, and `cvt` to and from pairs of them.

use rustc_apfloat::Round;

use super::Decoder;
use crate::types::{Kind, Mode, Type};
use crate::{Fallible, softfloat};

pub const PAIRS: [&str; 6] = ["e4m3x2", "e5m2x2", "e2m3x2", "e3m2x2", "e2m1x2", "ue8m0x2"];
const SCALE: usize = 5;

#[derive(Clone, Copy)]
pub struct Format {
    exponent: u32,
    fraction: u32,
    /// The code of the largest finite number.
    largest: u64,
}

pub const E4M3: Format = Format { exponent: 4, fraction: 3, largest: 0x7E };
pub const E5M2: Format = Format { exponent: 5, fraction: 2, largest: 0x7B };
const FORMATS: [Format; SCALE] = [
    E4M3,
    E5M2,
    Format { exponent: 2, fraction: 3, largest: 0x1F },
    Format { exponent: 3, fraction: 2, largest: 0x1F },
    Format { exponent: 2, fraction: 1, largest: 0x7 },
];

impl Format {
    fn sign(self) -> u64 {
        1 << (self.exponent + self.fraction)
    }

    pub fn value(self, code: u64) -> f64 {
        let (magnitude, one) = (code & (self.sign() - 1), 1 << self.fraction);
        let (exponent, fraction) = (magnitude / one, magnitude % one);
        let value = match exponent {
            _ if magnitude > self.largest && fraction == 0 => f64::INFINITY,
            _ if magnitude > self.largest => f64::NAN,
            _ => {
                let power = exponent.max(1) as i32 - ((1 << (self.exponent - 1)) - 1) - self.fraction as i32;
                (fraction + if exponent == 0 { 0 } else { one }) as f64 * 2f64.powi(power)
            }
        };
        if code & self.sign() == 0 { value } else { -value }
    }

    /// The code of the nearest finite number, or of the even one of two. A NaN gives all ones but the sign.
    fn nearest(self, value: f64) -> u64 {
        if value.is_nan() {
            return self.sign() - 1;
        }
        let is_enough = |&code: &u64| {
            let middle = self.value(code).midpoint(self.value(code + 1));
            value.abs() < middle || value.abs() == middle && code % 2 == 0
        };
        (0..self.largest).find(is_enough).unwrap_or(self.largest)
            | if value.is_sign_negative() { self.sign() } else { 0 }
    }
}

/// The distance between the two members of a pair, whose format is the mode's choice.
fn spacing(mode: &Mode) -> u32 {
    if PAIRS[usize::from(mode.choice)] == "e2m1x2" { 4 } else { 8 }
}

fn encode(mode: &Mode, bits: u64) -> u64 {
    let value = softfloat::widen(mode.ty, bits);
    match FORMATS.get(usize::from(mode.choice)) {
        Some(_) if mode.relu && value <= 0.0 => 0,
        Some(format) => format.nearest(value),
        // A scale is a power of two, from 2^-127 to 2^127.
        None if value.is_nan() => 0xFF,
        None => {
            let power = |code: u64| 2f64.powi(code as i32 - 127);
            let is_enough = |&code: &u64| match mode.rounding {
                Round::TowardPositive => value.abs() <= power(code),
                _ => value.abs() < power(code + 1),
            };
            (0..0xFF).find(is_enough).unwrap_or(0xFF - u64::from(mode.saturate))
        }
    }
}

fn decode(mode: &Mode, code: u64) -> u64 {
    mode.result(match FORMATS.get(usize::from(mode.choice)) {
        Some(format) => format.value(code),
        None if code & 0xFF == 0xFF => f64::NAN,
        None => 2f64.powi((code & 0xFF) as i32 - 127),
    })
}

impl Decoder<'_, '_> {
    /// A conversion to or from the pairs that are number `format` of [`PAIRS`].
    pub fn convert_narrow(&mut self, format: usize) -> Fallible {
        let wide = self.main_type()?;
        (self.mode.choice, self.mode.relu, self.mode.saturate) =
            (format as u8, self.take("relu"), self.take("satfinite"));
        let (pair, is_source) =
            (Type::new(Kind::Bits, 2 * spacing(&self.mode) as u8), self.spelling.ends_with(PAIRS[format]));
        if !self.take_rounding() || !is_source && format != SCALE && !self.mode.saturate {
            return Err("missing rounding modifier or `.satfinite`".into());
        }
        if is_source {
            self.simple(wide, &[pair], |m, [a, ..]| decode(m, a >> spacing(m)) << 16 | decode(m, a))
        } else if wide.lanes == 2 {
            self.simple(pair, &[wide], |m, [a, ..]| encode(m, a >> 16) << spacing(m) | encode(m, a))
        } else {
            self.simple(pair, &[wide, wide], |m, [a, b, ..]| encode(m, a) << spacing(m) | encode(m, b))
        }
    }
}
