//! IEEE formats taken apart and put together in integer arithmetic, rounding once: to nearest and ties to even,
//! unless the operation is strict.

use tenon_abi::{Condition, Opcode, Type, Value};
use tenon_graph::evaluate::Format;

use crate::legalize::{Legalizer, strict::Truncated};

/// A positive number: `significand * 2^(exponent - (width - 1))`, where the significand's top bit is set. Zero has a
/// zero significand and any exponent.
#[derive(Clone, Copy)]
struct Unpacked {
    significand: Value,
    /// An `i32`.
    exponent: Value,
}

impl Legalizer<'_, '_> {
    /// The number that an unsigned integer times two to the `i32` exponent is.
    fn normalize(&mut self, whole: Value, exponent: Value) -> Unpacked {
        let zeros = self.apply(Opcode::CTLZ, [whole]);
        // Zero has as many leading zeros as bits, which is too far to shift.
        let zeros = self.editor.and_constant(zeros, self.ty(whole).bits() - 1);
        let (significand, zeros) = (self.shl(whole, zeros), self.zero_extend(Type::I32, zeros));
        let top = self.editor.add_constant(exponent, self.ty(whole).bits() - 1);
        Unpacked { significand, exponent: self.subtract(top, zeros) }
    }

    /// A finite number's magnitude as an integer times a power of two. The integer has at least the format's width.
    fn scaled_integer(&mut self, magnitude: Value, format: Format) -> (Value, Value) {
        let field = self.field(Type::I32, magnitude, format.fraction);
        let field = self.zero_extend_in_register(field, format.width - format.fraction);
        // A subnormal number has the exponent of the least normal one, and no hidden bit.
        let exponent = self.apply_constant(Opcode::UMAX, field, 1);
        let excess = self.add_constant(exponent, -1);
        let excess = self.editor.zero_extend(self.ty(magnitude), excess);
        let excess = self.shl_constant(excess, format.fraction);
        (self.subtract(magnitude, excess), self.add_constant(exponent, -format.bias - i64::from(format.fraction)))
    }

    /// The bits of `value` without its sign, in an integer of at least `width` bits.
    fn magnitude(&mut self, value: Value, width: u32) -> Value {
        let (bits, own) = (self.as_integer(value), self.ty(value).bits());
        let bits = self.zero_extend(Type::integer(width.max(own)), bits);
        self.zero_extend_in_register(bits, own - 1)
    }

    /// The bits of the number of `format` nearest to `number`, whose significand is at least as wide as the format.
    /// A strict operation rounds it in the current mode instead, by the sign of the integer `signed`.
    fn pack(&mut self, number: Unpacked, format: Format, signed: Value) -> Value {
        let (ty, width) = (self.ty(number.significand), self.ty(number.significand).bits());
        let biased = self.add_constant(number.exponent, format.bias);
        let field = self.apply_constant(Opcode::SMAX, biased, 1);
        // A subnormal result keeps fewer bits. Past the last, only whether any is set still matters.
        let lost = self.subtract(field, biased);
        let shift = self.add_constant(lost, width - 1 - format.fraction - 1);
        let vanishes = self.compare_constant(Condition::UGE, shift, width);
        let shift = self.zero_extend(ty, shift);
        let with_guard = self.lshr(number.significand, shift);
        let restored = self.shl(with_guard, shift);
        let is_inexact = self.compare(Condition::NE, restored, number.significand);
        let (kept, sticky) = (self.lshr_constant(with_guard, 1), self.zero_extend(ty, is_inexact));
        let breaks_tie = self.or(kept, sticky);
        let rounds_up = self.and(with_guard, breaks_tie);
        let rounds_up = self.and_constant(rounds_up, 1);
        // The hidden bit, and any carry out of the significand, add to the exponent.
        let below = self.add_constant(field, -1);
        let below = self.zero_extend(ty, below);
        let below = self.shl_constant(below, format.fraction);
        let (truncated, infinity, zero) =
            (self.add(below, kept), self.constant_bits(ty, format.infinity()), self.constant(ty, 0));
        let overflows = self.compare_constant(Condition::SGT, number.exponent, format.bias);
        let is_zero = self.compare(Condition::EQ, number.significand, zero);
        if self.sees_float_environment() {
            let cut = Truncated { bits: truncated, with_guard, is_inexact, overflows, vanishes, is_zero };
            return self.round_strictly(cut, format, signed);
        }
        let finite = self.add(truncated, rounds_up);
        let bits = self.select(overflows, infinity, finite);
        let is_zero = self.or(is_zero, vanishes);
        let bits = self.select(is_zero, zero, bits);
        self.resize(Type::integer(format.width), bits)
    }

    /// The number of type `ty` with these bits, and the sign of the integer `signed`.
    fn with_sign(&mut self, ty: Type, magnitude: Value, signed: Value) -> Value {
        let sign = self.editor.field(ty.as_integer(), signed, self.ty(signed).bits() - 1);
        let sign = self.shl_constant(sign, ty.bits() - 1);
        let bits = self.or(magnitude, sign);
        self.bitcast(ty, bits)
    }

    fn unpack(&mut self, magnitude: Value, format: Format) -> Unpacked {
        let (whole, exponent) = self.scaled_integer(magnitude, format);
        self.normalize(whole, exponent)
    }

    /// The same, where the result for an infinity or a NaN is not used, and so must raise no exception.
    fn unpack_finite(&mut self, mut magnitude: Value, format: Format) -> Unpacked {
        if self.sees_float_environment() {
            let (is_finite, zero) = (self.is_finite(magnitude, format), self.editor.constant(self.ty(magnitude), 0));
            magnitude = self.select(is_finite, magnitude, zero);
        }
        self.unpack(magnitude, format)
    }

    fn is_finite(&mut self, magnitude: Value, format: Format) -> Value {
        let infinity = self.editor.constant_bits(self.ty(magnitude), format.infinity());
        self.compare(Condition::ULT, magnitude, infinity)
    }

    pub(super) fn change_format(&mut self, ty: Type, value: Value) -> Option<Value> {
        let value = self.in_interchange_format(value);
        let (from, to) = (Format::of(self.ty(value))?, Format::of(ty)?);
        let (magnitude, bits, integer) = (self.magnitude(value, to.width), self.as_integer(value), ty.as_integer());
        self.signal_on_signalling_nans(&[value]);
        let number = self.unpack_finite(magnitude, from);
        let finite = self.pack(number, to, bits);
        // A NaN keeps the top of its payload, and becomes quiet.
        let payload = self.zero_extend_in_register(magnitude, from.fraction);
        let payload = self.shl_constant(payload, to.fraction.saturating_sub(from.fraction));
        let payload = self.field(integer, payload, from.fraction.saturating_sub(to.fraction));
        let (infinity, quiet) =
            (self.constant_bits(integer, to.infinity()), self.constant_bits(integer, to.infinity() | to.quiet()));
        let (nan, own_infinity) =
            (self.or(payload, quiet), self.editor.constant_bits(self.ty(magnitude), from.infinity()));
        let (special, is_finite) =
            (self.select_if((magnitude, Condition::EQ, own_infinity), infinity, nan), self.is_finite(magnitude, from));
        let result = self.select(is_finite, finite, special);
        Some(self.with_sign(ty, result, bits))
    }

    pub(super) fn float_from_integer(&mut self, ty: Type, value: Value, signed: bool) -> Option<Value> {
        let (format, zero) = (Format::of_numbers(ty)?, self.constant(Type::I32, 0));
        let whole = if signed { self.apply(Opcode::ABS, [value]) } else { value };
        let whole =
            self.editor.zero_extend(Type::integer(self.ty(value).bits().max(format.width).next_power_of_two()), whole);
        let number = self.normalize(whole, zero);
        let sign = if signed { value } else { zero };
        let bits = self.pack(number, format, sign);
        let bits = if ty == Type::F80 { self.with_leading_bit(bits) } else { bits };
        Some(self.with_sign(ty, bits, sign))
    }

    pub(in crate::legalize) fn integer_from_float(&mut self, ty: Type, value: Value) -> Option<Value> {
        let value = self.in_interchange_format(value);
        let (format, magnitude) = (Format::of(self.ty(value))?, self.magnitude(value, 32));
        let (whole, exponent) = self.scaled_integer(magnitude, format);
        let (own, dropped) = (self.ty(whole), self.negate(exponent));
        let dropped = self.apply_constant(Opcode::SMIN, dropped, (format.fraction + 1).into());
        let (dropped, added) = (self.zero_extend(own, dropped), self.zero_extend(ty, exponent));
        let (small, large) = (self.lshr(whole, dropped), self.zero_extend(ty, whole));
        let (small, large) = (self.zero_extend(ty, small), self.shl(large, added));
        let (is_small, bits) = (self.compare_constant(Condition::SLT, exponent, 0), self.as_integer(value));
        let (result, is_negative) =
            (self.select(is_small, small, large), self.compare_constant(Condition::SLT, bits, 0));
        let negated = self.negate(result);
        Some(self.select(is_negative, negated, result))
    }

    /// Whether a finite number is not whole. Unlike a comparison with its truncation, this needs no C library.
    pub(in crate::legalize) fn has_fraction(&mut self, value: Value, format: Format) -> Value {
        let magnitude = self.magnitude(value, 32);
        let (whole, exponent) = self.scaled_integer(magnitude, format);
        let dropped = self.negate(exponent);
        let dropped = self.apply_constant(Opcode::SMIN, dropped, (format.fraction + 1).into());
        let dropped = self.apply_constant(Opcode::SMAX, dropped, 0);
        let own = self.ty(whole);
        let dropped = self.zero_extend(own, dropped);
        let kept = self.lshr(whole, dropped);
        let kept = self.shl(kept, dropped);
        self.compare(Condition::NE, kept, whole)
    }

    /// `ldexp`.
    pub(super) fn scale(&mut self, value: Value, exponent: Value, format: Format) -> Value {
        let (magnitude, bits) = (self.magnitude(value, 0), self.as_integer(value));
        let (mut number, exponent) = (self.unpack_finite(magnitude, format), self.clamp(exponent, 20, true));
        number.exponent = self.add(number.exponent, exponent);
        let (scaled, is_finite) = (self.pack(number, format, bits), self.is_finite(magnitude, format));
        let result = self.select(is_finite, scaled, magnitude);
        self.with_sign(self.ty(value), result, bits)
    }

    /// `frexp`.
    pub(super) fn fraction_and_exponent(&mut self, value: Value, format: Format) -> Value {
        let (magnitude, bits) = (self.magnitude(value, 0), self.as_integer(value));
        let (number, minus_one, zero) =
            (self.unpack(magnitude, format), self.constant(Type::I32, -1), self.constant(Type::I32, 0));
        let (fraction, exponent) = (
            self.pack(Unpacked { exponent: minus_one, ..number }, format, bits),
            self.add_constant(number.exponent, 1),
        );
        let (is_finite, is_nonzero) =
            (self.is_finite(magnitude, format), self.compare_constant(Condition::NE, magnitude, 0));
        let is_plain = self.and(is_finite, is_nonzero);
        let fraction = self.select(is_plain, fraction, magnitude);
        let results = [self.with_sign(self.ty(value), fraction, bits), self.select(is_plain, exponent, zero)];
        self.tuple(&results)
    }

    /// `fmod`, by long division of the significands.
    pub(super) fn exact_remainder(&mut self, dividend: Value, divisor: Value, format: Format) -> Value {
        let (ty, bits) = (self.ty(dividend), self.as_integer(dividend));
        let (top, bottom) = (self.magnitude(dividend, 0), self.magnitude(divisor, 0));
        let (infinity, nan) = (
            self.editor.constant_bits(self.ty(top), format.infinity()),
            self.editor.constant_bits(self.ty(top), format.infinity() | format.quiet()),
        );
        let below = self.add_constant(bottom, -1);
        let conditions = [self.is_finite(top, format), self.compare(Condition::ULT, below, infinity)];
        let (is_valid, is_large) = (self.apply(Opcode::AND, conditions), self.compare(Condition::UGE, top, bottom));
        let (needs_work, trivial) = (self.and(is_valid, is_large), self.select(is_valid, top, nan));
        let [result] = self.when(needs_work, [trivial], |editor| {
            let (top, bottom) = (editor.unpack(top, format), editor.unpack(bottom, format));
            // One spare bit lets the remainder double.
            let [start, modulus] = [top, bottom].map(|number| editor.lshr_constant(number.significand, 1));
            let steps = editor.subtract(top.exponent, bottom.exponent);
            let [doubled, _] = editor.repeat([start, steps], |editor, [remainder, steps]| {
                let reduced = editor.subtract(remainder, modulus);
                let remainder = editor.select_if((remainder, Condition::UGE, modulus), reduced, remainder);
                (
                    editor.compare_constant(Condition::NE, steps, 0),
                    [editor.shl_constant(remainder, 1), editor.add_constant(steps, -1)],
                )
            });
            let exponent = editor.add_constant(bottom.exponent, 1 - i64::from(format.width));
            let number = editor.normalize(doubled, exponent);
            [editor.pack(number, format, bits)]
        });
        self.with_sign(ty, result, bits)
    }
}
