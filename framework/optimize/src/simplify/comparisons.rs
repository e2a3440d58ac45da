//! Comparisons of integers and pointers. One with a constant is strict, and has the constant second.

use tenon_ir::{Flags, Instruction, InstructionId, IntPredicate as Is, Intrinsic, Opcode, TypeId, Value};

use super::relations::{Bounds, inverted, is_equality, is_open, is_signed, swapped, unsigned};
use super::{Simplifier, mask, sign_extend};
use crate::function::is_constant;

impl Simplifier<'_, '_> {
    pub(super) fn simplify_comparison(&mut self, id: InstructionId) -> Option<Value> {
        let ([left, right], predicate) = (self.pair(Opcode::ICmp, id.into())?, self[id].predicate());
        if self[id].ty != TypeId::I1 || self.is_undefined(left) || self.is_undefined(right) {
            return None;
        }
        if is_constant(left) && !is_constant(right) {
            return self.compare_instead(id, swapped(predicate), right, left);
        }
        if let Some(holds) = self.decide(predicate, left, right) {
            return Some(self.truth(holds));
        }
        if self.bits_of(right).is_some()
            && let Some(simpler) = self.compare_choice(predicate, left, right)
        {
            return Some(simpler);
        }
        let Some(width) = self.width(self.type_of(left)) else { return self.compare_addresses(id, left, right) };
        if let Some(constant) = self.unsigned(right) {
            return self.compare_with_constant(id, width, left, constant);
        }
        for extension in [Opcode::ZExt, Opcode::SExt, Opcode::PtrToInt] {
            if let (Some(first), Some(second)) = (self.source(extension, left), self.source(extension, right))
                && self.type_of(first) == self.type_of(second)
                && (extension != Opcode::PtrToInt || self.tables().size_in_bits(self.type_of(first)) == width.into())
            {
                let predicate = if extension == Opcode::ZExt { unsigned(predicate) } else { predicate };
                return self.compare_instead(id, predicate, first, second);
            }
        }
        None
    }

    pub(super) fn compare_instead(
        &mut self,
        id: InstructionId,
        predicate: Is,
        left: Value,
        right: Value,
    ) -> Option<Value> {
        self[id].set_predicate(predicate);
        self.with_operands(id, &[left, right])
    }

    fn compare_with(&mut self, id: InstructionId, predicate: Is, left: Value, constant: u64) -> Option<Value> {
        let ty = self.type_of(left);
        let right = self.integer(ty, constant);
        self.compare_instead(id, predicate, left, right)
    }

    /// The comparison is not certain, so the constant is no bound that would make it so.
    fn compare_with_constant(&mut self, id: InstructionId, width: u32, left: Value, constant: u64) -> Option<Value> {
        let (predicate, signed) = (self[id].predicate(), sign_extend(constant, width));
        match predicate {
            Is::Eq | Is::Ne if width == 1 => {
                return Some(if (constant == 1) == (predicate == Is::Eq) { left } else { self.not(left) });
            }
            Is::Ule => return self.compare_with(id, Is::Ult, left, constant.wrapping_add(1)),
            Is::Sle => return self.compare_with(id, Is::Slt, left, constant.wrapping_add(1)),
            Is::Uge => return self.compare_with(id, Is::Ugt, left, constant.wrapping_sub(1)),
            Is::Sge => return self.compare_with(id, Is::Sgt, left, constant.wrapping_sub(1)),
            Is::Ult if constant == 1 => return self.compare_with(id, Is::Eq, left, 0),
            Is::Ugt if constant == 0 => return self.compare_with(id, Is::Ne, left, 0),
            _ => {}
        }
        let inner = left.as_instruction()?;
        let (Instruction { opcode, flags, .. }, first) = (self[inner], *self.operands(inner).first()?);
        let second = self.operands(inner).get(1).copied();
        let number = second.and_then(|second| self.unsigned(second));
        match (opcode, is_equality(predicate)) {
            (Opcode::ZExt, _) if constant <= mask(self.width(self.type_of(first))?) => {
                self.compare_with(id, unsigned(predicate), first, constant)
            }
            (Opcode::SExt, _) if signed == sign_extend(constant, self.width(self.type_of(first))?) => {
                self.compare_with(id, predicate, first, constant)
            }
            (Opcode::PtrToInt, true) if constant == 0 && self.type_of(first) == TypeId::PTR => {
                let null = self.zero(TypeId::PTR);
                (self.module.layout().pointer_bits(0) == width)
                    .then(|| self.compare_instead(id, predicate, first, null))?
            }
            (Opcode::Add, true) if let Some(step) = number.filter(|_| self.has_one_use(left)) => {
                self.compare_with(id, predicate, first, constant.wrapping_sub(step))
            }
            (Opcode::Xor, true) if let Some(flipped) = number => {
                self.compare_with(id, predicate, first, constant ^ flipped)
            }
            (Opcode::Sub | Opcode::Xor, true) if constant == 0 => self.compare_instead(id, predicate, first, second?),
            (Opcode::LShr | Opcode::AShr | Opcode::UDiv | Opcode::SDiv, true)
                if constant == 0 && flags.contains(Flags::EXACT) =>
            {
                self.compare_with(id, predicate, first, 0)
            }
            (Opcode::Shl | Opcode::Mul, true)
                if constant == 0
                    && number? != 0
                    && flags.intersects(Flags::NO_UNSIGNED_WRAP | Flags::NO_SIGNED_WRAP) =>
            {
                self.compare_with(id, predicate, first, 0)
            }
            // A test of one bit needs no second constant.
            (Opcode::And, true) if number == Some(constant) && constant.is_power_of_two() => {
                self.compare_with(id, inverted(predicate), left, 0)
            }
            (Opcode::Add, false)
                if is_signed(predicate) && flags.contains(Flags::NO_SIGNED_WRAP) && self.has_one_use(left) =>
            {
                let limit = signed.checked_sub(sign_extend(number?, width))?;
                (limit == sign_extend(limit as u64, width))
                    .then(|| self.compare_with(id, predicate, first, limit as u64))?
            }
            (Opcode::Call, _) => self.compare_order(id, inner),
            _ => None,
        }
    }

    /// A test of the result of a three-way comparison.
    fn compare_order(&mut self, id: InstructionId, call: InstructionId) -> Option<Value> {
        let is_signed = match self.intrinsic(call)? {
            Intrinsic::SCmp => true,
            Intrinsic::UCmp => false,
            _ => return None,
        };
        let (&[_, left, right], ty, constant) = (self.operands(call), self[call].ty, self.operands(id)[1]) else {
            return None;
        };
        let own = self[id].predicate();
        let [less, equal, greater] = [u64::MAX, 0, 1].map(|order| {
            let order = self.integer(ty, order);
            self.compare_constants(own, [order, constant])
        });
        let predicate = match (less?, equal?, greater?) {
            (false, true, false) => Is::Eq,
            (true, false, true) => Is::Ne,
            (true, false, false) => Is::Slt,
            (true, true, false) => Is::Sle,
            (false, false, true) => Is::Sgt,
            (false, true, true) => Is::Sge,
            (always, ..) => return Some(self.truth(always)),
        };
        self.compare_instead(id, if is_signed { predicate } else { unsigned(predicate) }, left, right)
    }

    /// A comparison of a `select` that is certain for both of its values, or for one if nothing else uses it.
    fn compare_choice(&mut self, predicate: Is, left: Value, right: Value) -> Option<Value> {
        let &[condition, if_true, if_false] = self.operands(self.made_by(Opcode::Select, left)?) else { return None };
        let arms = [if_true, if_false];
        let certain = arms.iter().filter(|&&arm| self.decide(predicate, arm, right).is_some()).count();
        (certain == 2 || certain == 1 && self.has_one_use(left)).then(|| {
            let [if_true, if_false] = arms.map(|arm| self.compare(predicate, arm, right));
            self.make(Instruction::of(Opcode::Select, TypeId::I1), &[condition, if_true, if_false])
        })
    }

    /// The value that a comparison with a constant tests, and the numbers for which it gives `answer`: the first and the
    /// last, wrapping around.
    fn interval(&self, test: Value, answer: bool) -> Option<(Value, u64, u64)> {
        let (value, constant) = self.with_constant(Opcode::ICmp, test)?;
        let (predicate, width) = (self[test.as_instruction()?].predicate(), self.width(self.type_of(value))?);
        let predicate = if answer { predicate } else { inverted(predicate) };
        let mut bounds = Bounds::any(width);
        bounds.learn(predicate, Bounds::exactly(constant, width));
        let [first, last] = match predicate {
            Is::Ne => [constant.wrapping_add(1), constant.wrapping_sub(1)],
            _ if is_signed(predicate) => bounds.signed.map(|bound| bound as u64),
            _ => bounds.unsigned,
        };
        // A comparison that is certain was not simplified yet, and its interval would be empty or all.
        is_open(predicate, constant, width).then_some(())?;
        let (value, step) = self.with_constant(Opcode::Add, value).unwrap_or((value, 0));
        Some((value, first.wrapping_sub(step) & mask(width), last.wrapping_sub(step) & mask(width)))
    }

    /// Two tests of one value against constants, as one test of a range.
    pub(super) fn merge_tests(&mut self, opcode: Opcode, left: Value, right: Value) -> Option<Value> {
        // Both are in their intervals just if an `and` is true, or an `or` is false.
        let answer = opcode == Opcode::And;
        let ((value, origin, end), (other, first, last)) =
            (self.interval(left, answer)?, self.interval(right, answer)?);
        let all = mask(self.width(self.type_of(value)).filter(|_| value == other)?);
        // Counted from the start of the first interval, only the second can wrap.
        let [end, first, last] = [end, first, last].map(|number| number.wrapping_sub(origin) & all);
        let (first, last) = match (first <= last, first <= end) {
            (true, true) => (first, last.min(end)),
            (true, false) => return Some(self.truth(!answer)),
            (false, false) => (0, last.min(end)),
            (false, true) => return None,
        };
        let start = first.wrapping_add(origin);
        let (predicate, value, limit) = match last - first {
            0 => (Is::Eq, value, start),
            span => (Is::Ule, self.binary_constant(Opcode::Add, value, start.wrapping_neg(), Flags::empty()), span),
        };
        Some(self.compare_constant(if answer { predicate } else { inverted(predicate) }, value, limit))
    }
}
