//! Integers twice as wide as something legal, as pairs of halves.

use tenon_abi::{Condition, Node, Opcode, Type, Value};

use super::Legalizer;

impl Legalizer<'_, '_> {
    pub(super) fn split(&mut self, node: &Node) -> Option<Value> {
        let (ty, [first, second, ..]) = (node.ty, node.operands);
        if node.opcode == Opcode::TRUNC && self.promoted(self.ty(first)) != self.ty(first) {
            return self.promote_type(node);
        }
        if node.opcode == Opcode::TRUNC {
            let low = self.part(first);
            return Some(self.resize(ty, low));
        }
        if !ty.is_integer() || ty.bits() <= self.target.word().bits() {
            return self.expand(node);
        }
        if self.is_long(ty)
            && let Some(legal) = self.legalize_long(node)
        {
            return Some(legal);
        }
        let bits = ty.bits() / 2;
        let half = Type::integer(bits);
        let zero = self.constant(half, 0);
        let (low, high) = match node.opcode {
            Opcode::ZEXT if self.ty(first).bits() <= bits => (self.zero_extend(half, first), zero),
            Opcode::ANYEXT if self.ty(first).bits() <= bits => (self.resize(half, first), self.undefined(half)),
            Opcode::SEXT if self.ty(first).bits() <= bits => {
                let low = self.sign_extend(half, first);
                (low, self.sign_mask(low))
            }
            Opcode::AND | Opcode::OR | Opcode::XOR => {
                let (left, right) = (self.halves(first), self.halves(second));
                (self.apply(node.opcode, [left.0, right.0]), self.apply(node.opcode, [left.1, right.1]))
            }
            Opcode::ADD | Opcode::SUB => {
                let (left, right) = (self.halves(first), self.halves(second));
                let test = if node.opcode == Opcode::ADD { Opcode::UADD_OVERFLOWS } else { Opcode::USUB_OVERFLOWS };
                let carry = self.insert(Node::new(test, Type::I1, [left.0, right.0]));
                let (carry, high) = (self.zero_extend(half, carry), self.apply(node.opcode, [left.1, right.1]));
                (self.apply(node.opcode, [left.0, right.0]), self.apply(node.opcode, [high, carry]))
            }
            Opcode::MUL => {
                let (left, right) = (self.halves(first), self.halves(second));
                self.product_of_pairs(left, right)
            }
            Opcode::SHL | Opcode::LSHR | Opcode::ASHR => self.shift_pair(node.opcode, first, second),
            Opcode::SEXT_IN_REGISTER => {
                let ((low, high), from) = (self.halves(first), node.immediate as u32);
                let low = self.sign_extend_in_register(low, from.min(bits));
                (low, if from > bits { self.sign_extend_in_register(high, from - bits) } else { self.sign_mask(low) })
            }
            Opcode::BSWAP | Opcode::BITREVERSE => {
                let (low, high) = self.halves(first);
                (self.apply(node.opcode, [high]), self.apply(node.opcode, [low]))
            }
            Opcode::CTPOP => {
                let (low, high) = self.halves(first);
                let counts = [low, high].map(|half| self.apply(Opcode::CTPOP, [half]));
                (self.apply(Opcode::ADD, counts), zero)
            }
            Opcode::CTLZ | Opcode::CTTZ => {
                let (low, high) = self.halves(first);
                let (near, far) = if node.opcode == Opcode::CTLZ { (high, low) } else { (low, high) };
                let [within, beyond] = [near, far].map(|half| self.apply(node.opcode, [half]));
                let beyond = self.add_constant(beyond, bits);
                (self.select_if((near, Condition::EQ, zero), beyond, within), zero)
            }
            // The source is promoted to this very type.
            Opcode::ZEXT | Opcode::SEXT | Opcode::ANYEXT => return self.promote_type(node),
            _ => return self.expand(node),
        };
        Some(self.wrap(ty, &[low, high]))
    }

    /// The two halves of the low half of a product of pairs.
    fn product_of_pairs(&mut self, left: (Value, Value), right: (Value, Value)) -> (Value, Value) {
        let is_extended = |editor: &mut Self, (low, high): (Value, Value)| {
            let width = i64::from(editor.ty(low).bits());
            editor.with_constant(Opcode::ASHR, high) == Some((low, width - 1))
                || editor.constant_of(low).is_some_and(|low| editor.constant_of(high) == Some(low >> 63))
        };
        let half = self.ty(left.0);
        let has_signed = self.target.has(Opcode::SMUL_HIGH, half) || self.target.has(Opcode::SMUL_DOUBLE, half);
        let is_signed = has_signed && is_extended(self, left) && is_extended(self, right);
        let (both, high) =
            if is_signed { (Opcode::SMUL_DOUBLE, Opcode::SMUL_HIGH) } else { (Opcode::UMUL_DOUBLE, Opcode::UMUL_HIGH) };
        let is_variable = self.constant_of(left.0).is_none() && self.constant_of(right.0).is_none();
        let low = is_variable
            .then(|| self.result_of_both(both, &Node::new(Opcode::MUL, half, [left.0, right.0]), 0))
            .flatten();
        let low = low.unwrap_or_else(|| self.multiply(left.0, right.0));
        let carried = self.apply(high, [left.0, right.0]);
        if is_signed {
            return (low, carried);
        }
        let (first, second) = (self.multiply(left.0, right.1), self.multiply(left.1, right.0));
        let crossed = self.add(first, second);
        (low, self.add(carried, crossed))
    }

    fn shift_pair(&mut self, opcode: Opcode, value: Value, amount: Value) -> (Value, Value) {
        let ((low, high), amount) = (self.halves(value), self.part(amount));
        let (half, bits) = (self.ty(low), self.ty(low).bits());
        let (within, beyond) = (self.and_constant(amount, bits - 1), self.and_constant(amount, bits));
        let is_far = self.compare_constant(Condition::NE, beyond, 0);
        let fill = if opcode == Opcode::ASHR { self.sign_mask(high) } else { self.constant(half, 0) };
        if opcode == Opcode::SHL {
            let (moved, mixed) = (self.shl(low, within), self.apply(Opcode::FSHL, [high, low, within]));
            (self.select(is_far, fill, moved), self.select(is_far, moved, mixed))
        } else {
            let (moved, mixed) = (self.apply(opcode, [high, within]), self.apply(Opcode::FSHR, [high, low, within]));
            (self.select(is_far, moved, mixed), self.select(is_far, fill, moved))
        }
    }
}
