//! Fixed-point products and quotients, rounded down.

use tenon_abi::{Condition, Node, Opcode, Type, Value};

use crate::legalize::Legalizer;

impl Legalizer<'_, '_> {
    pub(super) fn expand_fixed_point(&mut self, node: &Node) -> Value {
        let (ty, width, scale) = (node.ty, node.ty.element_bits(), node.immediate);
        let signed = matches!(node.opcode, Opcode::SMUL_FIXED | Opcode::SDIV_FIXED);
        // There may be no type twice as wide as a long integer.
        if self.is_long(ty) {
            let (wrapped, overflows, sign) = if matches!(node.opcode, Opcode::SMUL_FIXED | Opcode::UMUL_FIXED) {
                self.long_fixed_product(node, signed)
            } else {
                self.long_fixed_quotient(node, signed)
            };
            let limit = if signed { self.limit_towards(sign) } else { self.constant(ty, -1) };
            return if node.extra == 1 { self.select(overflows, limit, wrapped) } else { wrapped };
        }
        let wide = ty.with_element(Type::integer(
            2 * width + u32::from(node.opcode == Opcode::SDIV_FIXED && scale >= width.into()),
        ));
        let [left, right] = [node.operands[0], node.operands[1]].map(|operand| self.extend(signed, wide, operand));
        let exact = if matches!(node.opcode, Opcode::SMUL_FIXED | Opcode::UMUL_FIXED) {
            let product = self.multiply(left, right);
            self.apply_constant(if signed { Opcode::ASHR } else { Opcode::LSHR }, product, scale)
        } else {
            let scaled = self.shl_constant(left, scale);
            let quotient = self.apply(if signed { Opcode::SDIV } else { Opcode::UDIV }, [scaled, right]);
            // A negative quotient that was rounded towards zero goes one further down.
            let (product, signs) = (self.multiply(quotient, right), self.xor(left, right));
            let step = if signed { self.sign_mask(signs) } else { self.constant(wide, 0) };
            let floor = self.add(quotient, step);
            self.select_if((product, Condition::EQ, scaled), quotient, floor)
        };
        let result = if node.extra == 1 { self.clamp(exact, width, signed) } else { exact };
        self.resize(ty, result)
    }

    /// `value` shifted by up to its whole width.
    fn shifted(&mut self, opcode: Opcode, value: Value, amount: u32) -> Value {
        match (opcode, amount == self.ty(value).bits()) {
            (Opcode::ASHR, true) => self.sign_mask(value),
            (_, true) => self.editor.constant(self.ty(value), 0),
            (_, false) => self.apply_constant(opcode, value, amount.into()),
        }
    }

    /// The wrapped result, whether it overflows, and a value with the sign of the exact one.
    fn long_fixed_product(&mut self, node: &Node, signed: bool) -> (Value, Value, Value) {
        let (operands, scale) = ([node.operands[0], node.operands[1]], node.immediate as u32);
        let (upper_half, down) =
            if signed { (Opcode::SMUL_HIGH, Opcode::ASHR) } else { (Opcode::UMUL_HIGH, Opcode::LSHR) };
        let (low, high) = (self.apply(Opcode::MUL, operands), self.apply(upper_half, operands));
        let halves = [self.shifted(Opcode::LSHR, low, scale), self.shifted(Opcode::SHL, high, node.ty.bits() - scale)];
        let (wrapped, lost) = (self.apply(Opcode::OR, halves), self.shifted(down, high, scale));
        let harmless = if signed { self.sign_mask(wrapped) } else { self.constant(node.ty, 0) };
        (wrapped, self.compare(Condition::NE, lost, harmless), high)
    }

    /// The same for a quotient, whose fraction comes from carrying the long division on.
    fn long_fixed_quotient(&mut self, node: &Node, signed: bool) -> (Value, Value, Value) {
        let (ty, scale, [left, right, ..]) = (node.ty, node.immediate as u32, node.operands);
        let [dividend, divisor] =
            [left, right].map(|value| if signed { self.apply(Opcode::ABS, [value]) } else { value });
        let zero = self.constant(ty, 0);
        let [whole, remainder] = self.long_division([dividend, zero], divisor, ty.bits());
        let [fraction, remainder] =
            if scale == 0 { [zero, remainder] } else { self.long_division([zero, remainder], divisor, scale) };
        let (raised, lost) =
            (self.shifted(Opcode::SHL, whole, scale), self.shifted(Opcode::LSHR, whole, ty.bits() - scale));
        let magnitude = self.or(raised, fraction);
        if !signed {
            return (magnitude, self.compare(Condition::NE, lost, zero), zero);
        }
        // A magnitude that reaches the sign bit is at least the limit, whichever its sign.
        let (top, sign) = (self.sign_mask(magnitude), self.xor(left, right));
        let (lost, negated, below) = (self.or(lost, top), self.negate(magnitude), self.not(magnitude));
        let negative = self.select_if((remainder, Condition::EQ, zero), negated, below);
        let wrapped = self.select_if((sign, Condition::SLT, zero), negative, magnitude);
        (wrapped, self.compare(Condition::NE, lost, zero), sign)
    }
}
