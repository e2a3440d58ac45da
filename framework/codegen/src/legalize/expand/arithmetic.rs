//! Subtraction, products, minima, and overflowing and saturating arithmetic.

use tenon_abi::{Condition, Family, Node, Opcode, Type, Value};
use tenon_ir::limits::INTEGER_WIDTH;

use crate::legalize::Legalizer;

impl Legalizer<'_, '_> {
    pub(super) fn expand_arithmetic(&mut self, node: &Node) -> Option<Value> {
        let [left, right, ..] = node.operands;
        let ty = self.ty(left);
        let test =
            |editor: &mut Self, opcode| editor.insert(Node::new(opcode, ty.with_element(Type::I1), [left, right]));
        Some(match node.opcode {
            Opcode::SUB => {
                let complement = self.not(right);
                let sum = self.add(left, complement);
                self.add_constant(sum, 1)
            }
            Opcode::MUL => self.expand_product(node),
            Opcode::UMUL_HIGH | Opcode::SMUL_HIGH => self.expand_high_product(node),
            Opcode::UMUL_DOUBLE | Opcode::SMUL_DOUBLE => {
                let high = if node.opcode == Opcode::SMUL_DOUBLE { Opcode::SMUL_HIGH } else { Opcode::UMUL_HIGH };
                let halves = [Opcode::MUL, high].map(|opcode| self.apply(opcode, [left, right]));
                self.tuple(&halves)
            }
            Opcode::ABS if self.target.has(Opcode::SMAX, ty) => {
                let negated = self.negate(left);
                self.apply(Opcode::SMAX, [left, negated])
            }
            Opcode::ABS => {
                let sign = self.sign_mask(left);
                let flipped = self.xor(left, sign);
                self.subtract(flipped, sign)
            }
            Opcode::SMIN | Opcode::SMAX | Opcode::UMIN | Opcode::UMAX => {
                let condition = match node.opcode {
                    Opcode::SMIN => Condition::SLT,
                    Opcode::SMAX => Condition::SGT,
                    Opcode::UMIN => Condition::ULT,
                    _ => Condition::UGT,
                };
                self.select_if((left, condition, right), left, right)
            }
            Opcode::SCMP | Opcode::UCMP => {
                let greater = if node.opcode == Opcode::SCMP { Condition::SGT } else { Condition::UGT };
                let booleans = [greater, greater.swapped()].map(|condition| self.compare(condition, left, right));
                let sides = booleans.map(|boolean| self.zero_extend(node.ty, boolean));
                self.apply(Opcode::SUB, sides)
            }
            Opcode::UADD_SAT => {
                let room = self.not(right);
                let capped = self.apply(Opcode::UMIN, [left, room]);
                self.add(capped, right)
            }
            Opcode::USUB_SAT => {
                let floored = self.apply(Opcode::UMAX, [left, right]);
                self.subtract(floored, right)
            }
            Opcode::SADD_SAT | Opcode::SSUB_SAT => {
                let (plain, check) = if node.opcode == Opcode::SADD_SAT {
                    (Opcode::ADD, Opcode::SADD_OVERFLOWS)
                } else {
                    (Opcode::SUB, Opcode::SSUB_OVERFLOWS)
                };
                let (wrapped, overflows, limit) =
                    (self.apply(plain, [left, right]), test(self, check), self.limit_towards(left));
                self.select(overflows, limit, wrapped)
            }
            Opcode::SSHL_SAT | Opcode::USHL_SAT => {
                let (signed, shifted) = (node.opcode == Opcode::SSHL_SAT, self.shl(left, right));
                let restored = self.apply(if signed { Opcode::ASHR } else { Opcode::LSHR }, [shifted, right]);
                let limit = if signed { self.limit_towards(left) } else { self.constant(ty, -1) };
                self.select_if((restored, Condition::EQ, left), shifted, limit)
            }
            opcode if opcode.is_in(Family::OVERFLOW) => {
                let (first, condition, second) = self.overflow_test(opcode, left, right);
                self.insert(Node::new(Opcode::SETCC, node.ty, [first, second]).with_condition(condition))
            }
            opcode if opcode.is_in(Family::FIXED_POINT) => self.expand_fixed_point(node),
            _ => return None,
        })
    }

    /// The least signed value if `value` is negative, and else the greatest.
    pub(super) fn limit_towards(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        let (sign, greatest) = (self.sign_mask(value), self.low_bits(ty, ty.element_bits() - 1));
        self.xor(sign, greatest)
    }

    /// The comparison that tells whether an operation overflows.
    fn overflow_test(&mut self, opcode: Opcode, left: Value, right: Value) -> (Value, Condition, Value) {
        let (ty, width, zero) = (self.ty(left), self.ty(left).element_bits(), self.editor.constant(self.ty(left), 0));
        match opcode {
            Opcode::UADD_OVERFLOWS if self.constant_of(right) == Some(1) => {
                (self.add(left, right), Condition::EQ, zero)
            }
            // The carry out of the top bit needs only the top register of each, where a comparison needs them all.
            Opcode::UADD_OVERFLOWS if !ty.is_vector() && width > self.target.word().bits() => {
                let sum = self.add(left, right);
                let (both, either, cleared) = (self.and(left, right), self.or(left, right), self.not(sum));
                let passed_on = self.and(either, cleared);
                (self.or(both, passed_on), Condition::SLT, zero)
            }
            Opcode::UADD_OVERFLOWS => (self.add(left, right), Condition::ULT, left),
            Opcode::USUB_OVERFLOWS => (left, Condition::ULT, right),
            Opcode::SADD_OVERFLOWS | Opcode::SSUB_OVERFLOWS => {
                let is_sum = opcode == Opcode::SADD_OVERFLOWS;
                let result = self.apply(if is_sum { Opcode::ADD } else { Opcode::SUB }, [left, right]);
                if let Some(constant) = self.constant_of(right).filter(|&constant| constant != 0) {
                    return (result, if (constant > 0) == is_sum { Condition::SLT } else { Condition::SGT }, left);
                }
                let signs = [self.xor(result, left), self.xor(if is_sum { result } else { left }, right)];
                (self.apply(Opcode::AND, signs), Condition::SLT, zero)
            }
            _ => {
                let (signed, wide) = (opcode == Opcode::SMUL_OVERFLOWS, self.promoted(ty));
                if wide.element_bits() >= 2 * width {
                    let operands = [left, right].map(|operand| self.extend(signed, wide, operand));
                    let product = self.apply(Opcode::MUL, operands);
                    let narrow = self.resize(ty, product);
                    return (self.extend(signed, wide, narrow), Condition::NE, product);
                }
                let high = self.apply(if signed { Opcode::SMUL_HIGH } else { Opcode::UMUL_HIGH }, [left, right]);
                let low = self.multiply(left, right);
                (high, Condition::NE, if signed { self.sign_mask(low) } else { zero })
            }
        }
    }

    /// One of the two results of an operation that the target does only together with the other.
    pub fn result_of_both(&mut self, both: Opcode, node: &Node, position: usize) -> Option<Value> {
        self.target.has(both, node.ty).then(|| {
            let results = self.insert(Node::new(both, Type::TUPLE, [node.operands[0], node.operands[1]]));
            self.result(results, position)
        })
    }

    fn expand_product(&mut self, node: &Node) -> Value {
        let (ty, [left, right, ..]) = (node.ty, node.operands);
        if let Some(low) = self
            .result_of_both(Opcode::UMUL_DOUBLE, node, 0)
            .or_else(|| self.result_of_both(Opcode::SMUL_DOUBLE, node, 0))
        {
            return low;
        }
        let zero = self.constant(ty, 0);
        if let Some(constant) = self.unsigned_of(right).filter(|constant| constant.count_ones() <= 8) {
            return (0..64).filter(|bit| constant >> bit & 1 != 0).fold(zero, |sum, bit| {
                let term = self.shl_constant(left, bit);
                self.add(sum, term)
            });
        }
        if let Some(product) = self.has_runtime().then(|| self.library_call(node)).flatten() {
            return product;
        }
        self.repeat([zero, left, right], |editor, [sum, addend, rest]| {
            let bit = editor.and_constant(rest, 1);
            let mask = editor.negate(bit);
            let (term, rest) = (editor.and(addend, mask), editor.lshr_constant(rest, 1));
            (editor.compare(Condition::NE, rest, zero), [editor.add(sum, term), editor.shl_constant(addend, 1), rest])
        })[0]
    }

    fn expand_high_product(&mut self, node: &Node) -> Value {
        let (ty, width, [left, right, ..]) = (node.ty, node.ty.element_bits(), node.operands);
        let signed = node.opcode == Opcode::SMUL_HIGH;
        if let Some(high) = self.result_of_both(if signed { Opcode::SMUL_DOUBLE } else { Opcode::UMUL_DOUBLE }, node, 1)
        {
            return high;
        }
        let double = (width <= INTEGER_WIDTH / 2).then(|| ty.with_element(Type::integer(2 * width)));
        if let Some(double) =
            double.filter(|&double| !width.is_power_of_two() || width < 8 || self.target.has(Opcode::MUL, double))
        {
            let operands = [left, right].map(|operand| self.extend(signed, double, operand));
            let product = self.apply(Opcode::MUL, operands);
            return self.field(ty, product, width);
        }
        if signed || self.target.has(Opcode::SMUL_HIGH, ty) {
            // Reading a negative factor as unsigned adds the other factor to the high half.
            let other = self.apply(if signed { Opcode::UMUL_HIGH } else { Opcode::SMUL_HIGH }, [left, right]);
            let terms = [(left, right), (right, left)]
                .map(|(factor, term)| (self.sign_mask(factor), term))
                .map(|(sign, term)| self.and(sign, term));
            let excess = self.apply(Opcode::ADD, terms);
            return self.apply(if signed { Opcode::SUB } else { Opcode::ADD }, [other, excess]);
        }
        // Long multiplication of two digits by two, each of half the width.
        let half = width / 2;
        let digits =
            |editor: &mut Self, value| (editor.zero_extend_in_register(value, half), editor.lshr_constant(value, half));
        let (left, right) = (digits(self, left), digits(self, right));
        let step = |editor: &mut Self, first, second, carry| {
            let product = editor.multiply(first, second);
            editor.add(product, carry)
        };
        let lowest = self.multiply(left.0, right.0);
        let carry = digits(self, lowest).1;
        let first = step(self, left.1, right.0, carry);
        let first = digits(self, first);
        let second = step(self, left.0, right.1, first.0);
        let (highest, carry) = (step(self, left.1, right.1, first.1), digits(self, second).1);
        self.add(highest, carry)
    }
}
