//! Identities of arithmetic, logic and shifts.

use tenon_ir::{Flags, Instruction, InstructionId, IntPredicate, Opcode, TypeId, Value};

use super::relations::inverted;
use super::{Simplifier, is_commutative, mask, sign_extend};

const NONE: Flags = Flags::empty();
const UNSIGNED: Flags = Flags::NO_UNSIGNED_WRAP;
const SIGNED: Flags = Flags::NO_SIGNED_WRAP;

impl Simplifier<'_, '_> {
    pub(super) fn simplify_integer(&mut self, id: InstructionId) -> Option<Value> {
        let (Instruction { opcode, ty, .. }, &[left, right]) = (self[id], self.operands(id)) else { return None };
        if is_commutative(opcode)
            && let Some(swapped) = self.put_constant_last(id)
        {
            return Some(swapped);
        }
        if self.is_undefined(left) || self.is_undefined(right) {
            return match opcode {
                Opcode::Or => Some(if self.is_undefined(left) { right } else { left }),
                Opcode::And | Opcode::Mul | Opcode::Shl | Opcode::LShr | Opcode::AShr => Some(self.zero(ty)),
                _ => None,
            };
        }
        match opcode {
            Opcode::And | Opcode::Or if left == right => return Some(left),
            Opcode::Sub | Opcode::Xor if left == right => return Some(self.zero(ty)),
            Opcode::Add | Opcode::Sub | Opcode::Or | Opcode::Xor | Opcode::Shl | Opcode::LShr | Opcode::AShr
                if self.tables().is_zero(right) =>
            {
                return Some(left);
            }
            Opcode::Shl | Opcode::LShr | Opcode::AShr if self.tables().is_zero(left) => return Some(left),
            Opcode::AShr if self.signed(left) == Some(-1) => return Some(left),
            _ => {}
        }
        let width = self.width(ty)?;
        if let Some(constant) = self.unsigned(right)
            && let Some(simpler) = self.simplify_with_constant(id, width, left, constant)
        {
            return Some(simpler);
        }
        match opcode {
            Opcode::Add => self.simplify_sum(left, right).or_else(|| self.simplify_sum(right, left)),
            Opcode::Sub => self.simplify_difference(left, right),
            Opcode::SDiv | Opcode::SRem | Opcode::AShr
                if self.is_non_negative(left, width)
                    && (opcode == Opcode::AShr || self.is_non_negative(right, width)) =>
            {
                self[id].opcode = match opcode {
                    Opcode::SDiv => Opcode::UDiv,
                    Opcode::SRem => Opcode::URem,
                    _ => Opcode::LShr,
                };
                Some(id.into())
            }
            Opcode::URem => (self.decide(IntPredicate::Ult, left, right) == Some(true)).then_some(left),
            Opcode::And | Opcode::Or | Opcode::Xor => self.simplify_logic(id, width, left, right),
            _ => None,
        }
    }

    fn simplify_with_constant(&mut self, id: InstructionId, width: u32, left: Value, constant: u64) -> Option<Value> {
        let Instruction { opcode, ty, flags, .. } = self[id];
        let (signed, power) =
            (sign_extend(constant, width), constant.is_power_of_two().then(|| constant.ilog2().into()));
        // The operation on a choice of two numbers is a choice of two numbers.
        if let Some(choice) = self.made_by(Opcode::Select, left).filter(|_| self.has_one_use(left))
            && let (&[condition, if_true, if_false], right) = (self.operands(choice), self.operands(id)[1])
            && let (Some(if_true), Some(if_false)) =
                (self.fold(id, &[if_true, right]), self.fold(id, &[if_false, right]))
        {
            return Some(self.make(Instruction::of(Opcode::Select, ty), &[condition, if_true, if_false]));
        }
        Some(match opcode {
            Opcode::Mul | Opcode::UDiv if constant == 1 => left,
            Opcode::SDiv if signed == 1 => left,
            Opcode::SRem if signed == 1 || signed == -1 => self.zero(ty),
            Opcode::Mul | Opcode::SDiv if signed == -1 => self.negate(left),
            Opcode::Sub => {
                let kept = if constant == constant.wrapping_neg() & mask(width) { NONE } else { flags & SIGNED };
                self.binary_constant(Opcode::Add, left, constant.wrapping_neg(), kept)
            }
            Opcode::Add => return self.simplify_offset(width, left, constant, flags),
            Opcode::Mul if let Some((inner, factor)) = self.with_constant(Opcode::Mul, left) => {
                self.binary_constant(Opcode::Mul, inner, factor.wrapping_mul(constant), NONE)
            }
            Opcode::Mul => {
                self.binary_constant(Opcode::Shl, left, power?, if signed < 0 { flags - SIGNED } else { flags })
            }
            Opcode::UDiv | Opcode::SDiv
                if let Some((inner, factor)) = self.with_constant(Opcode::Mul, left)
                    && factor == constant
                    && self.flags_of(left).contains(if opcode == Opcode::UDiv { UNSIGNED } else { SIGNED }) =>
            {
                inner
            }
            Opcode::UDiv => self.binary_constant(Opcode::LShr, left, power?, flags),
            Opcode::SDiv if flags.contains(Flags::EXACT) && signed > 0 => {
                self.binary_constant(Opcode::AShr, left, power?, flags)
            }
            Opcode::URem => self.binary_constant(Opcode::And, left, power.map(|_| constant - 1)?, NONE),
            Opcode::Shl | Opcode::LShr | Opcode::AShr if constant >= width.into() => self.zero(ty),
            Opcode::Shl | Opcode::LShr | Opcode::AShr => return self.simplify_shift(id, width, left, constant),
            Opcode::And | Opcode::Or | Opcode::Xor if let Some((inner, first)) = self.with_constant(opcode, left) => {
                let merged = match opcode {
                    Opcode::And => first & constant,
                    Opcode::Or => first | constant,
                    _ => first ^ constant,
                };
                self.binary_constant(opcode, inner, merged, NONE)
            }
            Opcode::And => return self.narrow_operand(id, constant),
            Opcode::Xor if let Some(test) = self.made_by(Opcode::ICmp, left) => {
                let [first, second] = self.pair(Opcode::ICmp, left)?;
                self.compare(inverted(self[test].predicate()), first, second)
            }
            Opcode::Xor if let Some(test) = self.made_by(Opcode::FCmp, left) => {
                let (mut opposite, operands) = (self[test], self.pair(Opcode::FCmp, left)?);
                opposite.invert_float_predicate();
                self.make(opposite, &operands)
            }
            _ => return None,
        })
    }

    /// Drops what only computes bits of the first operand other than the `wanted` ones.
    pub(super) fn narrow_operand(&mut self, id: InstructionId, wanted: u64) -> Option<Value> {
        let simpler = self.same_in(wanted, self.operands(id)[0])?;
        (self.operands_mut(id)[0], self[id].flags) = (simpler, NONE);
        Some(id.into())
    }

    fn simplify_offset(&mut self, width: u32, left: Value, constant: u64, flags: Flags) -> Option<Value> {
        let ty = self.type_of(left);
        if let Some((inner, first)) = self.with_constant(Opcode::Add, left) {
            let sum = first.wrapping_add(constant) & mask(width);
            let mut kept = flags & self.flags_of(left);
            let exact = sign_extend(first, width).checked_add(sign_extend(constant, width));
            kept -= if exact == Some(sign_extend(sum, width)) { NONE } else { SIGNED };
            kept -= if sum >= first { NONE } else { UNSIGNED };
            return Some(self.binary_constant(Opcode::Add, inner, sum, kept));
        }
        // The complement is the difference from -1.
        let (minuend, subtrahend) = match self.with_constant(Opcode::Xor, left) {
            Some((inner, ones)) if ones == mask(width) => (ones, inner),
            _ => self.pair(Opcode::Sub, left).and_then(|[first, second]| Some((self.unsigned(first)?, second)))?,
        };
        let minuend = self.integer(ty, minuend.wrapping_add(constant));
        Some(self.binary(Opcode::Sub, minuend, subtrahend))
    }

    fn simplify_sum(&mut self, left: Value, right: Value) -> Option<Value> {
        match self.pair(Opcode::Sub, right)? {
            [minuend, subtrahend] if subtrahend == left => Some(minuend),
            [zero, negated] => (self.unsigned(zero) == Some(0)).then(|| self.binary(Opcode::Sub, left, negated)),
        }
    }

    fn simplify_difference(&mut self, left: Value, right: Value) -> Option<Value> {
        let other_term = |sum: [Value; 2], term| sum.contains(&term).then(|| sum[usize::from(sum[0] == term)]);
        let (first, second) = (self.pair(Opcode::Add, left), self.pair(Opcode::Add, right));
        if let Some(rest) = first.and_then(|sum| other_term(sum, right)) {
            return Some(rest);
        }
        if let Some(rest) = second.and_then(|sum| other_term(sum, left)) {
            return Some(self.negate(rest));
        }
        if let (Some(first), Some(second)) = (first, second)
            && let Some(rest) = other_term(second, first[0])
        {
            return Some(self.binary(Opcode::Sub, first[1], rest));
        }
        match (self.pair(Opcode::Sub, left), self.pair(Opcode::Sub, right)) {
            (_, Some([minuend, subtrahend])) if minuend == left => Some(subtrahend),
            (_, Some([zero, negated])) if self.unsigned(zero) == Some(0) => {
                Some(self.binary(Opcode::Add, left, negated))
            }
            (Some([minuend, subtrahend]), _) if minuend == right => Some(self.negate(subtrahend)),
            _ => self.distance(left, right),
        }
    }

    fn simplify_shift(&mut self, id: InstructionId, width: u32, left: Value, amount: u64) -> Option<Value> {
        let Instruction { opcode, ty, flags, .. } = self[id];
        if let Some((inner, first)) = self.with_constant(opcode, left).filter(|inner| inner.1 < width.into()) {
            let total =
                if opcode == Opcode::AShr { (first + amount).min(u64::from(width) - 1) } else { first + amount };
            let kept = flags & self.flags_of(left);
            return Some(if total < width.into() {
                self.binary_constant(opcode, inner, total, kept)
            } else {
                self.zero(ty)
            });
        }
        let undone = |opcode| self.with_constant(opcode, left).filter(|inner| inner.1 == amount).map(|inner| inner.0);
        let inner_flags = self.flags_of(left);
        match opcode {
            Opcode::Shl => match undone(Opcode::LShr).or(undone(Opcode::AShr)) {
                Some(inner) if inner_flags.contains(Flags::EXACT) => Some(inner),
                Some(inner) => Some(self.binary_constant(Opcode::And, inner, u64::MAX << amount, NONE)),
                None => self.narrow_operand(id, mask(width) >> amount),
            },
            Opcode::LShr => match undone(Opcode::Shl) {
                Some(inner) if inner_flags.contains(UNSIGNED) => Some(inner),
                Some(inner) => Some(self.binary_constant(Opcode::And, inner, mask(width) >> amount, NONE)),
                None => self.narrow_operand(id, mask(width) << amount & mask(width)),
            },
            _ => undone(Opcode::Shl).filter(|_| inner_flags.contains(SIGNED)),
        }
    }

    fn simplify_logic(&mut self, id: InstructionId, width: u32, left: Value, right: Value) -> Option<Value> {
        let Instruction { opcode, ty, .. } = self[id];
        for (kept, other) in [(left, right), (right, left)] {
            let is_absorbed = match opcode {
                Opcode::And => self.possible(kept, width) & !self.bits(other).ones == 0,
                Opcode::Or => self.possible(other, width) & !self.bits(kept).ones == 0,
                _ => false,
            };
            if is_absorbed {
                return Some(kept);
            }
            if let Some(inner) = self.pair(opcode, kept).filter(|inner| inner.contains(&other)) {
                return Some(if opcode == Opcode::Xor { inner[usize::from(inner[0] == other)] } else { kept });
            }
        }
        // C combines conditions as integers.
        if let Some(first) = self.source(Opcode::ZExt, left).filter(|&first| self.type_of(first) == TypeId::I1) {
            let second = match self.unsigned(right) {
                Some(1) => Some(self.truth(true)),
                _ => self.source(Opcode::ZExt, right).filter(|&second| self.type_of(second) == TypeId::I1),
            };
            if let Some(second) = second {
                let both = self.binary(opcode, first, second);
                return Some(self.cast(Opcode::ZExt, ty, both));
            }
        }
        match opcode {
            Opcode::And | Opcode::Or if width == 1 => self.merge_tests(opcode, left, right),
            Opcode::Or | Opcode::Xor if width >= 8 => {
                self.rotation(width, left, right).or_else(|| self.byte_swap(id, width))
            }
            _ => None,
        }
    }

    pub(super) fn simplify_float(&mut self, id: InstructionId) -> Option<Value> {
        let (Instruction { opcode, ty, flags, .. }, &[left, right]) = (self[id], self.operands(id)) else {
            return None;
        };
        if is_commutative(opcode)
            && let Some(swapped) = self.put_constant_last(id)
        {
            return Some(swapped);
        }
        let number = match (ty, self.bits_of(right)?) {
            (TypeId::FLOAT, bits) => f32::from_bits(bits as u32).into(),
            (TypeId::DOUBLE, bits) => f64::from_bits(bits as u64),
            _ => return None,
        };
        let is_any_zero = flags.contains(Flags::NO_SIGNED_ZEROS);
        let is_identity = match opcode {
            Opcode::FMul | Opcode::FDiv => number == 1.0,
            Opcode::FAdd => number == 0.0 && (number.is_sign_negative() || is_any_zero),
            Opcode::FSub => number == 0.0 && (number.is_sign_positive() || is_any_zero),
            _ => false,
        };
        is_identity.then_some(left)
    }
}
