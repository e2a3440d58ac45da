//! Division: by a constant as a product, remainders through quotients, and long division where nothing else will do.

use tenon_abi::{Condition, Flags, Node, Opcode, Setting, Type, Value};
use tenon_graph::low_mask;

use crate::legalize::Legalizer;

/// The least shift and its multiplier such that `x * multiplier >> (width + shift)` is `x / divisor` for every `x` of
/// `precision` bits (Granlund and Montgomery, PLDI 1994). The multiplier may have one bit more than `width`.
fn reciprocal(divisor: u64, width: u32, precision: u32) -> (u128, u32) {
    let divisor = u128::from(divisor);
    let attempt = |shift: u32| {
        let multiplier = (u128::MAX >> (128 - width - shift)) / divisor + 1;
        let excess = multiplier.wrapping_mul(divisor).wrapping_sub(1_u128.unbounded_shl(width + shift));
        (excess <= 1 << (width + shift - precision).min(127)).then_some((multiplier, shift))
    };
    let enough = divisor.next_power_of_two().ilog2();
    (0..=enough).find_map(attempt).unwrap_or((0, enough))
}

impl Legalizer<'_, '_> {
    /// A division or remainder by a constant without dividing, if that is worthwhile and possible.
    pub fn divide_by_constant(&mut self, node: &Node) -> Option<Value> {
        let (ty, width, [dividend, divisor, ..]) = (node.ty, node.ty.element_bits(), node.operands);
        let (constant, signed) = (
            self.constant_of(divisor).filter(|&constant| constant != 0)?,
            matches!(node.opcode, Opcode::SDIV | Opcode::SREM),
        );
        let magnitude = if signed { constant.unsigned_abs() } else { self.unsigned_of(divisor)? };
        let is_cheap = self.target.wants(Setting::CHEAP_DIVISION) && self.target.has(node.opcode, ty);
        if !magnitude.is_power_of_two() && (width > 64 || is_cheap || !self.target.offers(Opcode::MUL)) {
            return None;
        }
        let mut quotient = if node.flags.contains(Flags::EXACT) {
            // What is left of the divisor is odd, so it has an inverse modulo any power of two.
            let (shift, odd) = (magnitude.trailing_zeros(), magnitude >> magnitude.trailing_zeros());
            let inverse =
                (0..6).fold(odd, |inverse, _| inverse.wrapping_mul(2_u64.wrapping_sub(odd.wrapping_mul(inverse))));
            let shifted = self.apply_constant(if signed { Opcode::ASHR } else { Opcode::LSHR }, dividend, shift.into());
            self.multiply_constant(shifted, inverse as i64)
        } else if signed {
            self.signed_quotient(dividend, magnitude)
        } else {
            self.unsigned_quotient(dividend, magnitude)
        };
        if signed && constant < 0 {
            quotient = self.negate(quotient);
        }
        if matches!(node.opcode, Opcode::SDIV | Opcode::UDIV) {
            return Some(quotient);
        }
        let product = self.multiply(quotient, divisor);
        Some(self.subtract(dividend, product))
    }

    fn signed_quotient(&mut self, dividend: Value, divisor: u64) -> Value {
        let width = self.ty(dividend).element_bits();
        if divisor.is_power_of_two() {
            let sign = self.sign_mask(dividend);
            let bias = self.zero_extend_in_register(sign, divisor.ilog2());
            let biased = self.add(dividend, bias);
            return self.ashr_constant(biased, divisor.ilog2());
        }
        let (multiplier, shift) = reciprocal(divisor, width, width - 1);
        let mut high = self.apply_constant(Opcode::SMUL_HIGH, dividend, multiplier as i64);
        if multiplier >> (width - 1) != 0 {
            high = self.add(high, dividend);
        }
        let (floor, is_negative) = (self.ashr_constant(high, shift), self.lshr_constant(dividend, width - 1));
        self.add(floor, is_negative)
    }

    fn unsigned_quotient(&mut self, dividend: Value, divisor: u64) -> Value {
        let (ty, width) = (self.ty(dividend), self.ty(dividend).element_bits());
        if divisor.is_power_of_two() {
            return self.lshr_constant(dividend, divisor.ilog2());
        }
        if divisor > low_mask(width - 1) {
            let fits = self.compare_constant(Condition::UGE, dividend, divisor as i64);
            return self.zero_extend(ty, fits);
        }
        let precision = self.graph.bits(dividend).map_or(width, |known| known.significant().max(1));
        let (mut operand, (mut multiplier, mut shift)) = (dividend, reciprocal(divisor, width, precision));
        if multiplier >> width != 0 && divisor.is_multiple_of(2) {
            let zeros = divisor.trailing_zeros();
            operand = self.lshr_constant(dividend, zeros);
            (multiplier, shift) = reciprocal(divisor >> zeros, width, precision - zeros);
        }
        let high = self.apply_constant(Opcode::UMUL_HIGH, operand, multiplier as i64);
        if multiplier >> width == 0 {
            return self.lshr_constant(high, shift);
        }
        // The multiplier's top bit stands for adding the dividend, which is done by halves so as not to carry.
        let difference = self.subtract(dividend, high);
        let half = self.lshr_constant(difference, 1);
        let sum = self.add(half, high);
        self.lshr_constant(sum, shift - 1)
    }

    pub(super) fn expand_division(&mut self, node: &Node) -> Option<Value> {
        let [dividend, divisor, ..] = node.operands;
        let (ty, signed) = (self.ty(dividend), matches!(node.opcode, Opcode::SDIV | Opcode::SREM | Opcode::SDIV_REM));
        let [divide, remainder, both] = if signed {
            [Opcode::SDIV, Opcode::SREM, Opcode::SDIV_REM]
        } else {
            [Opcode::UDIV, Opcode::UREM, Opcode::UDIV_REM]
        };
        if node.opcode == both {
            let results = [divide, remainder].map(|opcode| self.apply(opcode, [dividend, divisor]));
            return Some(self.tuple(&results));
        }
        let wants_remainder = node.opcode == remainder;
        if let Some(result) =
            self.divide_by_constant(node).or_else(|| self.result_of_both(both, node, wants_remainder.into()))
        {
            return Some(result);
        }
        if ty.is_vector() {
            return self.unroll(node);
        }
        if wants_remainder && self.target.has(divide, ty) {
            let quotient = self.apply(divide, [dividend, divisor]);
            let product = self.multiply(quotient, divisor);
            return Some(self.subtract(dividend, product));
        }
        if let Some(result) = self.has_runtime().then(|| self.library_call(node)).flatten() {
            return Some(result);
        }
        if !signed {
            let zero = self.constant(ty, 0);
            return Some(self.long_division([dividend, zero], divisor, ty.bits())[usize::from(wants_remainder)]);
        }
        let magnitudes = [dividend, divisor].map(|operand| self.apply(Opcode::ABS, [operand]));
        let result = self.apply(if wants_remainder { Opcode::UREM } else { Opcode::UDIV }, magnitudes);
        let signs = if wants_remainder { dividend } else { self.xor(dividend, divisor) };
        let sign = self.sign_mask(signs);
        let flipped = self.xor(result, sign);
        Some(self.subtract(flipped, sign))
    }

    /// The unsigned quotient and remainder after so many `steps` of a bit each, from a remainder below the divisor.
    pub(super) fn long_division(
        &mut self,
        [dividend, remainder]: [Value; 2],
        divisor: Value,
        steps: u32,
    ) -> [Value; 2] {
        let (ty, start) = (self.ty(dividend), [dividend, remainder, self.constant(Type::I32, steps.into())]);
        let [quotient, remainder, _] = self.repeat(start, |editor, [bits, remainder, count]| {
            // The count is a constant, which would tempt a later tool to unroll every step.
            editor.keep_rolled();
            // The dividend's bits leave at the top as the quotient's come in at the bottom.
            let (one, carries) = (editor.constant(ty, 1), editor.compare_constant(Condition::SLT, remainder, 0));
            let raised = editor.apply(Opcode::FSHL, [remainder, bits, one]);
            let exceeds = editor.compare(Condition::UGE, raised, divisor);
            let (fits, reduced) = (editor.or(carries, exceeds), editor.subtract(raised, divisor));
            let halves = [editor.shl_constant(bits, 1), editor.zero_extend(ty, fits)];
            let count = editor.add_constant(count, -1);
            (
                editor.compare_constant(Condition::NE, count, 0),
                [editor.apply(Opcode::OR, halves), editor.select(fits, reduced, raised), count],
            )
        });
        [quotient, remainder]
    }
}
