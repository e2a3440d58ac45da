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

    /// If the conversion `node` is strict, raises "invalid operation" for a number that is out of range, and "inexact"
    /// for any other with a fraction.
    pub(super) fn signal_conversion_to_integer(&mut self, node: &Node) {
        if !self.sees_float_environment() {
            return;
        }
        let (value, is_signed) = (node.operands[0], node.opcode == Opcode::FP_TO_SINT);
        let (ty, whole) = (self.ty(value), self.apply(Opcode::FTRUNC, [value]));
        let Some(format) = Format::of(ty) else { return };
        let width = i64::from(node.ty.bits()) - i64::from(is_signed);
        let bound =
            self.constant_bits(ty, if width > format.bias { format.infinity() } else { format.power_of_two(width) });
        let least = if is_signed { self.apply(Opcode::FNEG, [bound]) } else { self.float(ty, 0.0) };
        let under = if is_signed && width > format.bias { Condition::FULE } else { Condition::FULT };
        let outside = [self.compare(under, whole, least), self.compare(Condition::OGE, whole, bound)];
        let is_invalid = self.apply(Opcode::OR, outside);
        self.raise_invalid_if(is_invalid);
        let (has_fraction, is_valid) = (self.compare(Condition::UNE, whole, value), self.not(is_invalid));
        let is_inexact = self.and(has_fraction, is_valid);
        self.multiply_if(is_inexact, 0.1, 0.1);
    }

    /// The operand of the conversion `node`, for an instruction or helper whose integers have a wider range. If it is
    /// strict, a number outside its own range becomes a NaN, whose conversion raises "invalid operation" and no more.
    pub(super) fn operand_in_range(&mut self, node: &Node) -> Value {
        let (value, is_signed) = (node.operands[0], node.opcode == Opcode::FP_TO_SINT);
        if !self.sees_float_environment() {
            return value;
        }
        let (ty, magnitude) = (self.ty(value), node.ty.element_bits() - u32::from(is_signed));
        let (one, bound) = (Quad::from_u128(1).value, Quad::from_u128(1).value.scalbn(magnitude as i32));
        // What lies between the least integer and the next below it is in range, if the format has such numbers.
        let fraction = Format::of(ty.element()).map_or(DOUBLE_DOUBLE_FRACTION, |format| format.fraction);
        let (condition, least) = match is_signed {
            true if fraction < magnitude => (Condition::OGE, -bound),
            true => (Condition::OGT, (-bound - one).value),
            false => (Condition::OGT, -one),
        };
        let [least, bound, nan] = [least, bound, Quad::NAN]
            .map(|number| self.constant_bits(ty, convert_float(Type::F128, number.to_bits(), ty.element())));
        let inside = [self.compare(condition, value, least), self.compare(Condition::OLT, value, bound)];
        let is_inside = self.apply(Opcode::AND, inside);
        self.select(is_inside, value, nan)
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
