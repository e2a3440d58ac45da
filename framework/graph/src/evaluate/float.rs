//! The meaning of the floating-point operations whose results IEEE 754 fixes.

use std::cmp::Ordering;

use rustc_apfloat::{
    Float, FloatConvert, Round, Status,
    ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended},
};
use tenon_abi::{Node, Opcode, Type};

use super::signed;

/// The layout of an IEEE interchange format.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    pub width: u32,
    /// The stored bits of the significand, which is one less than its precision.
    pub fraction: u32,
    pub bias: i64,
}

impl Format {
    pub fn of(ty: Type) -> Option<Self> {
        let fraction = match ty.element() {
            Type::F16 => 10,
            Type::BF16 => 7,
            Type::F32 => 23,
            Type::F64 => 52,
            Type::F128 => 112,
            _ => return None,
        };
        let width = ty.element_bits();
        Some(Self { width, fraction, bias: (1 << (width - fraction - 2)) - 1 })
    }

    /// The format that has just the numbers of `ty`. That of `f80` lacks the bit that stores its significand's leading one.
    pub fn of_numbers(ty: Type) -> Option<Self> {
        if ty.element() == Type::F80 { Some(Self { width: 79, fraction: 63, bias: 16383 }) } else { Self::of(ty) }
    }

    /// The bits of positive infinity.
    pub fn infinity(self) -> u128 {
        self.power_of_two(self.bias + 1)
    }

    /// The bit that makes a NaN quiet.
    pub fn quiet(self) -> u128 {
        1 << (self.fraction - 1)
    }

    /// The bits of a normal power of two.
    pub fn power_of_two(self, exponent: i64) -> u128 {
        ((exponent + self.bias) as u128) << self.fraction
    }
}

/// Runs `$body` with `$name` as the software format of `$ty`.
macro_rules! with_format {
    ($ty:expr, $name:ident => $body:expr) => {
        with_format!($ty, $name => $body; F16 Half, BF16 BFloat, F32 Single, F64 Double, F128 Quad, F80 X87DoubleExtended)
    };
    ($ty:expr, $name:ident => $body:expr; $($code:ident $format:ident),*) => {
        match $ty {
            $(Type::$code => {
                type $name = $format;
                Some($body)
            })*
            _ => None,
        }
    };
}

/// The number of format `to` nearest to one of format `from`. A double-double is made from a double.
pub fn convert_float(from: Type, bits: u128, to: Type) -> u128 {
    // Every format fits in binary128 exactly, so going through it rounds only once.
    let exact: Option<Quad> = with_format!(from, From => From::from_bits(bits).convert(&mut false).value);
    let to = if to == Type::DOUBLE_DOUBLE { Type::F64 } else { to };
    let narrow = |exact: Quad| with_format!(to, To => FloatConvert::<To>::convert(exact, &mut false).value.to_bits());
    exact.and_then(narrow).unwrap_or(bits)
}

pub(super) fn compare(ty: Type, left: u128, right: u128) -> Option<Option<Ordering>> {
    with_format!(ty, Number => Number::from_bits(left).partial_cmp(&Number::from_bits(right)))
}

pub(super) fn evaluate(node: &Node, source: Type, operands: &[u128]) -> Option<u128> {
    let (ty, first) = (node.ty.element(), *operands.first()?);
    match node.opcode {
        Opcode::FPEXT | Opcode::FPTRUNC => Some(convert_float(source, first, ty)),
        Opcode::SINT_TO_FP => {
            with_format!(ty, Number => Number::from_i128(signed(first, source.bits())).value.to_bits())
        }
        Opcode::UINT_TO_FP => with_format!(ty, Number => Number::from_u128(first).value.to_bits()),
        Opcode::FSQRT if ty == Type::F64 => {
            Some(f64::from_bits(first as u64).sqrt()).filter(|root| !root.is_nan()).map(|root| root.to_bits().into())
        }
        Opcode::FSQRT if ty == Type::F32 => {
            Some(f32::from_bits(first as u32).sqrt()).filter(|root| !root.is_nan()).map(|root| root.to_bits().into())
        }
        _ => with_format!(source, Number => operate::<Number>(node, operands))?,
    }
}

fn operate<Number: Float>(node: &Node, operands: &[u128]) -> Option<u128> {
    let operand = |position: usize| Number::from_bits(operands.get(position).copied().unwrap_or(0));
    let (a, b) = (operand(0), operand(1));
    let width = node.ty.element_bits() as usize;
    let rounded = |mode| a.round_to_integral(mode).value;
    let ordered = |minimum: bool| if minimum { a.minimum(b) } else { a.maximum(b) };
    let preferring_numbers = |minimum| {
        if a.is_nan() {
            b
        } else if b.is_nan() {
            a
        } else {
            ordered(minimum)
        }
    };
    let number = match node.opcode {
        Opcode::FADD => (a + b).value,
        Opcode::FSUB => (a - b).value,
        Opcode::FMUL => (a * b).value,
        Opcode::FDIV => (a / b).value,
        Opcode::FREM => a.c_fmod(b).value,
        Opcode::FMA => a.mul_add(b, operand(2)).value,
        Opcode::FNEG => -a,
        Opcode::FABS => a.abs(),
        Opcode::FCOPYSIGN => a.copy_sign(b),
        Opcode::FMINNUM | Opcode::FMAXNUM if a.is_signaling() || b.is_signaling() => return None,
        Opcode::FMINNUM | Opcode::FMAXNUM if a.is_zero() && b.is_zero() && a.is_negative() != b.is_negative() => {
            return None;
        }
        Opcode::FMINNUM | Opcode::FMINIMUMNUM => preferring_numbers(true),
        Opcode::FMAXNUM | Opcode::FMAXIMUMNUM => preferring_numbers(false),
        Opcode::FMINIMUM => ordered(true),
        Opcode::FMAXIMUM => ordered(false),
        Opcode::FFLOOR => rounded(Round::TowardNegative),
        Opcode::FCEIL => rounded(Round::TowardPositive),
        Opcode::FTRUNC => rounded(Round::TowardZero),
        Opcode::FROUND => rounded(Round::NearestTiesToAway),
        Opcode::FRINT | Opcode::FNEARBYINT | Opcode::FROUNDEVEN => rounded(Round::NearestTiesToEven),
        Opcode::FLDEXP => a.scalbn(operands[1] as i32),
        Opcode::IS_FPCLASS => return Some((node.immediate >> class_of(a) & 1) as u128),
        Opcode::FP_TO_SINT | Opcode::FP_TO_SINT_SAT | Opcode::FP_TO_UINT | Opcode::FP_TO_UINT_SAT => {
            let converted = match node.opcode {
                // rustc_apfloat cannot make a signed integer of one bit.
                Opcode::FP_TO_SINT | Opcode::FP_TO_SINT_SAT if width == 1 => {
                    let whole = a.to_i128(3).value;
                    let status = if (-1..=0).contains(&whole) && !a.is_nan() { Status::OK } else { Status::INVALID_OP };
                    status.and(whole.clamp(-1, 0) as u128)
                }
                Opcode::FP_TO_SINT | Opcode::FP_TO_SINT_SAT => a.to_i128(width).map(|whole| whole as u128),
                _ => a.to_u128(width),
            };
            let saturates = matches!(node.opcode, Opcode::FP_TO_SINT_SAT | Opcode::FP_TO_UINT_SAT);
            return (saturates || !converted.status.contains(Status::INVALID_OP)).then_some(converted.value);
        }
        _ => return None,
    };
    Some(number.to_bits())
}

/// The bit of `llvm.is.fpclass`'s mask that stands for `number`.
fn class_of<Number: Float>(number: Number) -> u32 {
    if number.is_nan() {
        return u32::from(!number.is_signaling());
    }
    let size = [number.is_zero(), number.is_denormal(), number.is_finite(), true].iter().position(|&is| is).unwrap_or(0)
        as u32;
    if number.is_negative() { 5 - size } else { 6 + size }
}
