//! What a strict operation owes to the floating-point environment where no instruction does the operation itself.
//!
//! Integer code computes the result, and a small `f32` operation that meets the same difficulty raises the exception
//! or shows which way the current mode rounds.

use rustc_apfloat::{Float, ieee::Quad};
use tenon_abi::{Condition, Flags, Node, Opcode, Type, Value};
use tenon_graph::evaluate::{Format, convert_float};

use super::Legalizer;

/// The bit of `IS_FPCLASS` for a signalling NaN.
const SIGNALLING_NAN: i64 = 1;

const DOUBLE_DOUBLE_FRACTION: u32 = 105;

/// A magnitude that has been cut down to a format, and what the cut lost. All but the first two are booleans.
pub(super) struct Truncated {
    /// Its bits in the format, unless one of the last three holds.
    pub bits: Value,
    /// An integer whose lowest bit is the highest that was lost.
    pub with_guard: Value,
    /// Whether any lower bit was lost.
    pub is_inexact: Value,
    pub overflows: Value,
    /// Whether it is less than half of the least subnormal number.
    pub vanishes: Value,
    pub is_zero: Value,
}

impl Legalizer<'_, '_> {
    /// Whether a strict operation is being expanded, on a machine that has exceptions and rounding modes.
    pub(super) fn sees_float_environment(&self) -> bool {
        self.is_strict() && self.has_float_environment()
    }

    fn has_float_environment(&self) -> bool {
        self.target.offers(Opcode::GET_ROUNDING) && self.target.has(Opcode::FMUL, Type::F32)
    }

    pub(super) fn expand_signal(&mut self, node: &Node) -> Option<Value> {
        let [left, right, ..] = node.operands;
        if self.ty(left).is_vector() {
            return None;
        }
        if self.has_float_environment() {
            let is_unordered = self.compare(Condition::UNO, left, right);
            self.raise_invalid_if(is_unordered);
        }
        Some(self.nothing())
    }

    /// In a strict operation, raises "invalid operation" if one of `operands` is a signalling NaN.
    pub(super) fn signal_on_signalling_nans(&mut self, operands: &[Value]) {
        if self.sees_float_environment() {
            let any = operands.iter().fold(self.constant(Type::I1, 0), |any, &operand| {
                let is = self.insert(Node::new(Opcode::IS_FPCLASS, Type::I1, [operand]).with_immediate(SIGNALLING_NAN));
                self.or(any, is)
            });
            self.raise_invalid_if(any);
        }
    }

    /// Whether a conversion from `source` to an integer is done in line although libgcc has a helper for it. Only the
    /// helpers for binary128 are integer code. The others divide and subtract to find each word, which may be inexact or
    /// underflow where the conversion is not.
    pub(super) fn shuns_conversion_helper(&self, source: Type) -> bool {
        self.sees_float_environment() && source != Type::F128
    }

    /// If the conversion `node` is strict, raises "invalid operation" for a number that is out of range, and "inexact"
    /// for any other with a fraction.
    pub(super) fn signal_conversion_to_integer(&mut self, node: &Node) {
        if !self.sees_float_environment() {
            return;
        }
        let value = self.in_interchange_format(node.operands[0]);
        if let Some(format) = Format::of(self.ty(value)) {
            let (is_valid, has_fraction) = (self.is_in_range(node), self.has_fraction(value, format));
            self.signal_truncation(is_valid, has_fraction);
        }
    }

    pub(super) fn signal_truncation(&mut self, is_valid: Value, has_fraction: Value) {
        let (is_invalid, is_inexact) = (self.not(is_valid), self.and(has_fraction, is_valid));
        self.raise_invalid_if(is_invalid);
        self.multiply_if(is_inexact, 0.1, 0.1);
    }

    /// The operand of the conversion `node`, for an instruction or helper whose integers have a wider range. If it is
    /// strict, a number outside its own range becomes a NaN, whose conversion raises "invalid operation" and no more.
    pub(super) fn operand_in_range(&mut self, node: &Node) -> Value {
        let value = node.operands[0];
        if !self.sees_float_environment() {
            return value;
        }
        let (is_inside, nan) = (self.is_in_range(node), self.nearest(self.ty(value), Quad::NAN));
        self.select(is_inside, value, nan)
    }

    /// Whether the result of the conversion `node` can hold the whole part of its operand.
    fn is_in_range(&mut self, node: &Node) -> Value {
        let (value, is_signed) = (node.operands[0], node.opcode == Opcode::FP_TO_SINT);
        let (ty, magnitude) = (self.ty(value), node.ty.element_bits() - u32::from(is_signed));
        let (one, bound) = (Quad::from_u128(1).value, Quad::from_u128(1).value.scalbn(magnitude as i32));
        let format = Format::of_numbers(ty);
        let fraction = format.map_or(DOUBLE_DOUBLE_FRACTION, |format| format.fraction);
        let (condition, least) = match is_signed {
            true if format.is_some_and(|format| i64::from(magnitude) > format.bias) => {
                (Condition::OGT, -Quad::INFINITY)
            }
            true if fraction < magnitude => (Condition::OGE, -bound),
            // What lies between the least integer and the next below it is in range, and the format has such numbers.
            true => (Condition::OGT, (-bound - one).value),
            false => (Condition::OGT, -one),
        };
        let [least, bound] = [least, bound].map(|number| self.nearest(ty, number));
        let inside = [self.compare(condition, value, least), self.compare(Condition::OLT, value, bound)];
        self.apply(Opcode::AND, inside)
    }

    fn nearest(&mut self, ty: Type, number: Quad) -> Value {
        self.constant_bits(ty, convert_float(Type::F128, number.to_bits(), ty.element()))
    }

    fn raise_invalid_if(&mut self, condition: Value) {
        self.multiply_if(condition, f32::INFINITY, 0.0);
    }

    /// Multiplies two numbers, for the exceptions that this raises, if `condition` holds.
    fn multiply_if(&mut self, condition: Value, left: f32, right: f32) {
        let [left, right, one] = [left, right, 1.0].map(|number| self.float(Type::F32, number.into()));
        let left = self.select(condition, left, one);
        self.insert(Node::new(Opcode::FMUL, Type::F32, [left, right]).with_flags(Flags::STRICT));
    }

    /// Rounds a magnitude in the current mode, as a number with the sign of the integer `signed`, and gives its bits.
    pub(super) fn round_strictly(&mut self, cut: Truncated, format: Format, signed: Value) -> Value {
        let ty = self.ty(cut.bits);
        let (zero, greatest) = (self.constant(ty, 0), self.constant_bits(ty, format.infinity() - 1));
        let (guard, sticky) = (self.resize(Type::I32, cut.with_guard), self.zero_extend(Type::I32, cut.is_inexact));
        let guard = self.and_constant(guard, 1);
        let guard = self.shl_constant(guard, 1);
        // What was lost, in quarters of the last place.
        let (mut bits, mut quarters) = (cut.bits, self.or(guard, sticky));
        for (holds, kept, lost) in [(cut.vanishes, zero, 1), (cut.overflows, greatest, 3), (cut.is_zero, zero, 0)] {
            let lost = self.constant(Type::I32, lost);
            (bits, quarters) = (self.select(holds, kept, bits), self.select(holds, lost, quarters));
        }

        // The last place of 2^25 is worth four, so adding the quarters to it rounds alike, and is as inexact.
        let (last, sign) =
            (self.resize(Type::I32, bits), self.editor.field(Type::I32, signed, self.ty(signed).bits() - 1));
        let (last, sign) = (self.and_constant(last, 1), self.shl_constant(sign, 31));
        let (base, fraction) =
            (self.or_constant(last, 2_f32.powi(25).to_bits()), self.convert(Opcode::SINT_TO_FP, Type::F32, quarters));
        let addends = [base, self.as_integer(fraction)].map(|magnitude| {
            let bits = self.or(magnitude, sign);
            self.bitcast(Type::F32, bits)
        });
        let sum = self.apply(Opcode::FADD, addends);
        let sum = self.as_integer(sum);
        let step = self.xor(sum, last);
        let step = self.and_constant(step, 1);
        let step = self.zero_extend(ty, step);
        let rounded = self.add(bits, step);

        let (is_beyond, is_nonzero) = (self.compare(Condition::UGT, rounded, greatest), self.not(cut.is_zero));
        let overflows = self.or(cut.overflows, is_beyond);
        let overflows = self.and(overflows, is_nonzero);
        self.multiply_if(overflows, f32::MAX, 2.0);
        // A number is tiny if it is so before rounding.
        let least_normal = self.single_bit(ty, format.fraction);
        let tests =
            [self.compare(Condition::ULT, bits, least_normal), self.compare_constant(Condition::NE, quarters, 0)];
        let underflows = self.apply(Opcode::AND, tests);
        self.multiply_if(underflows, f32::MIN_POSITIVE, f32::MIN_POSITIVE);
        self.resize(Type::integer(format.width), rounded)
    }
}
