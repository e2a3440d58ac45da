//! Comparisons, and the selects and branches that use them.

use tenon_abi::{Condition, Flags, Node, Opcode, Type, Value};

use crate::{combine::Combiner, evaluate, graph::low_mask};

/// Two operands and their relation.
type Test = (Value, Condition, Value);

enum Verdict {
    Known(bool),
    Becomes(Test),
}

impl Combiner<'_, '_> {
    pub(super) fn simplify_comparison(&mut self, node: &mut Node) -> Option<Value> {
        if node.flags.contains(Flags::STRICT) {
            return None;
        }
        if node.opcode == Opcode::SELECT_CC && node.operands[2] == node.operands[3] {
            return Some(node.operands[2]);
        }
        let [left, right, if_true, if_false] = node.operands;
        if self.ty(left) == Type::I1 && node.condition().is_equality() && !self.is_legalizing() {
            let differs = self.xor(left, right);
            let condition = if node.condition() == Condition::NE { differs } else { self.not(differs) };
            return Some(self.use_boolean(node, condition));
        }
        match self.judge(node)? {
            Verdict::Known(holds) => Some(match node.opcode {
                Opcode::SETCC => self.editor.constant(node.ty, if holds { self.truth(node.ty) } else { 0 }),
                Opcode::SELECT_CC => {
                    if holds {
                        if_true
                    } else {
                        if_false
                    }
                }
                _ => self.editor.take(self.exit(usize::from(!holds))),
            }),
            Verdict::Becomes((left, condition, right)) => {
                let ty = self.ty(left);
                let second = if node.opcode == Opcode::SELECT_CC { ty } else { Type::VOID };
                let key = if node.opcode == Opcode::SELECT_CC { node.ty } else { ty };
                let is_supported = self.target.has_condition(node.opcode, ty, condition)
                    && (ty == self.ty(node.operands[0]) || self.target.has_pair(node.opcode, key, second));
                let mut changed = node.with_condition(condition);
                (changed.operands[0], changed.operands[1]) = (left, right);
                (!self.is_legalizing() || is_supported).then(|| self.insert(changed))
            }
        }
    }

    fn judge(&mut self, node: &Node) -> Option<Verdict> {
        let (condition, [left, right, ..]) = (node.condition(), node.operands);
        let ty = self.ty(left);
        if matches!(condition, Condition::FALSE | Condition::TRUE) || left == right && condition.is_integer() {
            return Some(Verdict::Known(condition.0 & 1 != 0));
        }
        if let Some(first) = self.bits_of(left) {
            return Some(match self.bits_of(right) {
                Some(_) if ty.is_float() && self.awaits_zeroing(node) => return None,
                Some(second) => Verdict::Known(evaluate::holds(node, ty.element(), first, second)?),
                None => Verdict::Becomes((right, condition.swapped(), left)),
            });
        }
        let constant = self.constant_of(right)?;
        if let Some(known) = self.graph.bits(left) {
            let value = constant as u64 & known.mask();
            if condition.is_equality() && value & known.zeros | !value & known.ones != 0 {
                return Some(Verdict::Known(condition == Condition::NE));
            }
            let (least, most) = (known.ones.cmp(&value), known.possible().cmp(&value));
            let is_unsigned = !condition.is_signed() || known.is_non_negative() && constant >= 0;
            let at_least = condition.accepts(Some(least));
            if is_unsigned && at_least == condition.accepts(Some(most)) && (!condition.is_equality() || least == most) {
                return Some(Verdict::Known(at_least));
            }
        }
        if let Some(verdict) = self.judge_population(left, condition, constant) {
            return Some(verdict);
        }
        let against_zero = match (condition, constant) {
            (Condition::ULT, 1) | (Condition::ULE, 0) => Condition::EQ,
            (Condition::UGE, 1) | (Condition::UGT, 0) => Condition::NE,
            (Condition::SGT, -1) => Condition::SGE,
            (Condition::SLT, 1) => Condition::SLE,
            _ if condition.is_equality() && !ty.is_vector() => return self.judge_equality(left, condition, constant),
            _ => return None,
        };
        Some(Verdict::Becomes((left, against_zero, self.constant(ty, 0))))
    }

    /// Whether a value has one bit set, or at most one, takes no counting.
    #[inline]
    fn judge_population(&mut self, count: Value, condition: Condition, constant: i64) -> Option<Verdict> {
        let Node { ty, operands: [value, ..], .. } = self.matching(Opcode::CTPOP, count)?;
        let relation = match (condition, constant) {
            _ if self.is_legalizing() || ty.is_vector() || ty.bits() < 8 || self.target.has(Opcode::CTPOP, ty) => {
                return None;
            }
            (Condition::ULT, 2) => Condition::EQ,
            (Condition::UGT, 1) => Condition::NE,
            (Condition::EQ, 1) => Condition::UGT,
            (Condition::NE, 1) => Condition::ULE,
            _ => return None,
        };
        let below = self.add_constant(value, -1);
        Some(Verdict::Becomes(match relation.is_equality() {
            true => (self.and(value, below), relation, self.constant(ty, 0)),
            false => (self.xor(value, below), relation, below),
        }))
    }

    /// Looks through what merely passes on a boolean or a narrower value.
    fn judge_equality(&mut self, left: Value, condition: Condition, constant: i64) -> Option<Verdict> {
        let inner = self.node(left);
        let [first, second, if_true, if_false] = inner.operands;
        let inner_test = |holds_if_equal: bool| {
            let relation = if holds_if_equal == (condition == Condition::EQ) {
                inner.condition()
            } else {
                inner.condition().inverted()
            };
            (!inner.flags.contains(Flags::STRICT)).then_some(Verdict::Becomes((first, relation, second)))
        };
        match inner.opcode {
            Opcode::SETCC => inner_test(constant != 0),
            Opcode::SELECT_CC => {
                let (if_true, if_false) = (self.constant_of(if_true)?, self.constant_of(if_false)?);
                if if_true != constant && if_false != constant {
                    return Some(Verdict::Known(condition == Condition::NE));
                }
                inner_test(if_true == constant)
            }
            Opcode::XOR if self.graph.bits(left)?.significant() == 1 => {
                let flipped = self.editor.constant(inner.ty, self.constant_of(second)? ^ constant);
                Some(Verdict::Becomes((first, condition, flipped)))
            }
            Opcode::ZEXT
                if !self.is_legalizing() && (self.ty(first) == Type::I1 || self.target.is_legal(self.ty(first))) =>
            {
                let narrow = self.ty(first);
                let fits = narrow.bits() < 64 && constant as u64 & !low_mask(narrow.bits()) == 0;
                fits.then(|| Verdict::Becomes((first, condition, self.constant(narrow, constant))))
            }
            _ => {
                // Testing one bit against zero needs no second constant.
                let possible = self.graph.bits(left)?.possible();
                (possible.is_power_of_two() && constant != 0 && inner.ty != Type::I1)
                    .then(|| Verdict::Becomes((left, condition.inverted(), self.constant(inner.ty, 0))))
            }
        }
    }

    /// The comparison that a scalar boolean is, if `opcode` may take it over.
    fn comparison_for(&self, opcode: Opcode, result: Type, condition: Value) -> Option<Node> {
        let comparison = self.matching(Opcode::SETCC, condition)?;
        let compared = self.ty(comparison.operands[0]);
        let (key, second) = if opcode == Opcode::SELECT_CC { (result, compared) } else { (compared, Type::VOID) };
        let is_wanted = self.target.offers(opcode)
            && self.may_form(opcode, key, second)
            && (!self.is_legalizing() || self.target.has_condition(opcode, compared, comparison.condition()));
        (is_wanted && !compared.is_vector() && !comparison.flags.contains(Flags::STRICT)).then_some(comparison)
    }

    /// What `condition` is the complement of.
    fn complemented(&self, condition: Value) -> Option<Value> {
        let (inner, constant) = self.with_constant(Opcode::XOR, condition)?;
        // A wider register holds a boolean only in its low bit, so the operand is one only if nothing else is set.
        let is_boolean = self.ty(inner).is_vector() || self.graph.bits(inner)?.significant() <= 1;
        (constant == self.truth(self.ty(condition)) && is_boolean).then_some(inner)
    }

    pub(super) fn simplify_select(&mut self, node: &Node) -> Option<Value> {
        let (ty, [condition, if_true, if_false, _]) = (node.ty, node.operands);
        if let Some(constant) = self.constant_of(condition) {
            return Some(if constant != 0 { if_true } else { if_false });
        }
        if if_true == if_false || self.is_undefined(if_false) || self.is_undefined(condition) {
            return Some(if_true);
        }
        if self.is_undefined(if_true) {
            return Some(if_false);
        }
        if let Some(inner) = self.complemented(condition) {
            return Some(self.rebuild(node, ty, &[inner, if_false, if_true]));
        }
        let constants = (self.constant_of(if_true), self.constant_of(if_false));
        if ty.element() == Type::I1 && self.ty(condition) == ty {
            let other = |editor: &mut Self| editor.not(condition);
            match constants {
                (Some(0), _) => return Some(other(self)).map(|other| self.and(other, if_false)),
                (Some(_), _) => return Some(self.or(condition, if_false)),
                (_, Some(0)) => return Some(self.and(condition, if_true)),
                (_, Some(_)) => return Some(other(self)).map(|other| self.or(other, if_true)),
                _ => {}
            }
        }
        if !self.is_legalizing() && self.ty(condition).is_vector() == ty.is_vector() {
            match constants {
                (Some(1), Some(0)) => return Some(self.zero_extend(ty, condition)),
                (Some(-1), Some(0)) => return Some(self.sign_extend(ty, condition)),
                _ => {}
            }
        }
        let comparison = self.comparison_for(Opcode::SELECT_CC, ty, condition)?;
        let fused =
            Node::new(Opcode::SELECT_CC, ty, [comparison.operands[0], comparison.operands[1], if_true, if_false]);
        Some(self.insert(fused.with_condition(comparison.condition()).with_flags(comparison.flags & node.flags)))
    }

    pub(super) fn simplify_branch(&mut self, node: &Node) -> Option<Value> {
        let (condition, taken, other) = (node.operands[0], self.exit(0), self.exit(1));
        let is_same_way =
            taken.target == other.target && self.graph.arguments_of(&taken) == self.graph.arguments_of(&other);
        if is_same_way || self.is_undefined(condition) {
            return Some(self.take(other));
        }
        if let Some(constant) = self.constant_of(condition) {
            return Some(self.take(if constant != 0 { taken } else { other }));
        }
        if let Some(inner) = self.complemented(condition) {
            return Some(self.branch(inner, other, taken));
        }
        let comparison = self.comparison_for(Opcode::BRANCH_CC, Type::VOID, condition)?;
        Some(self.insert(Node { opcode: Opcode::BRANCH_CC, ty: Type::VOID, ..comparison }))
    }
}
