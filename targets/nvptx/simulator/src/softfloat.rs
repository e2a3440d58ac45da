//! Floating point on bit patterns, in every format and rounding mode.
//!
//! Each format widens to `f64` exactly, so only operations that round need the format itself. Single and double
//! precision rounded to nearest use the host's instructions.

use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use crate::types::{Kind, Mode, Type};

/// Evaluates `$body` with `$format` naming the software float of `$ty`, and gives the result's bits.
macro_rules! in_format {
    ($ty:expr, $format:ident => $body:expr) => {
        match ($ty.kind, $ty.bits) {
            (Kind::BrainFloat, _) => in_format!(@ BFloat, $format, $body),
            (_, 16) => in_format!(@ Half, $format, $body),
            (_, 32) => in_format!(@ Single, $format, $body),
            _ => in_format!(@ Double, $format, $body),
        }
    };
    (@ $actual:ty, $format:ident, $body:expr) => {{
        type $format = $actual;
        $body.value.to_bits() as u64
    }};
}

pub fn widen(ty: Type, bits: u64) -> f64 {
    match (ty.kind, ty.bits) {
        (Kind::BrainFloat, _) => f32::from_bits((bits as u32) << 16).into(),
        (_, 16) => {
            let wide: Double = Half::from_bits(ty.truncate(bits).into()).convert(&mut false).value;
            f64::from_bits(wide.to_bits() as u64)
        }
        (_, 32) => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

pub fn narrow(ty: Type, value: f64, rounding: Round) -> u64 {
    match (ty.bits, rounding) {
        (64, _) => value.to_bits(),
        (32, Round::NearestTiesToEven) => (value as f32).to_bits().into(),
        _ => {
            let wide = Double::from_bits(value.to_bits().into());
            // Each narrower format is reached in one step, so the value is rounded once.
            match (ty.kind, ty.bits) {
                (Kind::BrainFloat, _) => convert::<BFloat>(wide, rounding),
                (_, 16) => convert::<Half>(wide, rounding),
                _ => convert::<Single>(wide, rounding),
            }
        }
    }
}

fn convert<F: Float>(wide: Double, rounding: Round) -> u64
where
    Double: FloatConvert<F>,
{
    wide.convert_r(rounding, &mut false).value.to_bits() as u64
}

pub fn from_integer(ty: Type, number: i128, rounding: Round) -> u64 {
    // The software float takes the magnitude first, so this is exact for every 64-bit integer.
    in_format!(ty, F => F::from_i128_r(number, rounding))
}

/// The bits of positive infinity, which are also the mask of the exponent.
pub fn infinity(ty: Type) -> u64 {
    match (ty.kind, ty.bits) {
        (Kind::BrainFloat, _) => 0x7F80,
        (_, 16) => 0x7C00,
        (_, 32) => 0x7F80_0000,
        _ => f64::INFINITY.to_bits(),
    }
}

/// Makes a subnormal number a zero of the same sign.
pub fn flush(ty: Type, bits: u64) -> u64 {
    if bits & infinity(ty) == 0 { bits & ty.sign_bit() } else { bits }
}

impl Mode {
    /// A source of type `ty` as the instruction sees it.
    pub fn operand(&self, bits: u64) -> u64 {
        self.ty.truncate(if self.flush { flush(self.ty, bits) } else { bits })
    }

    pub fn value(&self, bits: u64) -> f64 {
        widen(self.ty, self.operand(bits))
    }

    /// Applies `.ftz`, `.sat` and `.relu` to a result. Only double precision keeps a NaN's payload.
    pub fn finish(&self, bits: u64) -> u64 {
        let (ty, bits) = (self.ty, self.operand(bits));
        let is_nan = bits & !ty.sign_bit() > infinity(ty);
        match (is_nan, bits & ty.sign_bit() != 0) {
            (true, _) if self.saturate => 0,
            (true, _) if ty.bits < 64 => ty.sign_bit() - 1,
            (false, true) if self.saturate || self.relu => 0,
            _ if self.saturate => bits.min(narrow(ty, 1.0, self.rounding)),
            _ => bits,
        }
    }

    /// Rounds and finishes a result.
    pub fn result(&self, value: f64) -> u64 {
        self.finish(narrow(self.ty, value, self.rounding))
    }
}

/// Defines a correctly rounded operation on every lane, from its host and software forms.
macro_rules! rounded {
    ($name:ident, |$($source:ident),+; $rounding:ident| $host:expr, $software:expr) => {
        pub fn $name(mode: &Mode, sources: [u64; 4]) -> u64 {
            mode.ty.map_lanes(sources, |[$($source,)+ ..]| {
                $(let $source = mode.operand($source);)+
                mode.finish(match (mode.ty.bits, mode.rounding) {
                    (32, Round::NearestTiesToEven) => {
                        $(let $source = f32::from_bits($source as u32);)+
                        $host.to_bits().into()
                    }
                    (64, Round::NearestTiesToEven) => {
                        $(let $source = f64::from_bits($source);)+
                        $host.to_bits()
                    }
                    (_, $rounding) => in_format!(mode.ty, F => {
                        $(let $source = F::from_bits($source.into());)+
                        $software
                    }),
                })
            })
        }
    };
}

rounded!(add, |a, b; rounding| a + b, a.add_r(b, rounding));
rounded!(subtract, |a, b; rounding| a - b, a.sub_r(b, rounding));
rounded!(multiply, |a, b; rounding| a * b, a.mul_r(b, rounding));
rounded!(divide, |a, b; rounding| a / b, a.div_r(b, rounding));
rounded!(multiply_add, |a, b, c; rounding| a.mul_add(b, c), a.mul_add_r(b, c, rounding));

pub fn square_root(mode: &Mode, [source, ..]: [u64; 4]) -> u64 {
    let value = mode.value(source);
    let nearest = narrow(mode.ty, value.sqrt(), Round::NearestTiesToEven);
    // The sign of root² - value says which way the root was rounded. Scaling keeps that from underflowing.
    let scale = if value < 1.0 { 2f64.powi(200) } else { 1.0 };
    let root = widen(mode.ty, nearest) * scale;
    let excess = root.mul_add(root, -value * scale * scale);
    mode.finish(match mode.rounding {
        Round::TowardPositive if excess < 0.0 => nearest + 1,
        Round::TowardNegative | Round::TowardZero if excess > 0.0 => nearest - 1,
        _ => nearest,
    })
}
