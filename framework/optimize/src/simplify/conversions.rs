//! Conversions that cancel or merge, and the members of aggregates and vectors.

use smallvec::SmallVec;
use tenon_abi as abi;
use tenon_ir::{Constant, Flags, Instruction, InstructionId, Intrinsic, Opcode, TypeId, Value};

use super::{Simplifier, mask};
use crate::fold::operation;

/// How many insertions an extraction looks past.
const INSERTIONS: usize = 16;

impl Simplifier<'_, '_> {
    pub(super) fn simplify_conversion(&mut self, id: InstructionId) -> Option<Value> {
        let (Instruction { opcode, ty, .. }, value) = (self[id], self.operands(id)[0]);
        if self.type_of(value) == ty {
            return Some(value);
        }
        if self.is_undefined(value) {
            let keeps_any = matches!(opcode, Opcode::Trunc | Opcode::Bitcast | Opcode::PtrToInt | Opcode::IntToPtr);
            return Some(if keeps_any { self.undefined(ty) } else { self.zero(ty) });
        }
        if let Some(inner) = value.as_instruction().filter(|&inner| self[inner].opcode.is_cast()) {
            let source = self.operands(inner)[0];
            let (tables, source_type) = (self.tables(), self.type_of(source));
            let is_whole = tables.size_in_bits(self[inner].ty) >= tables.size_in_bits(source_type);
            match (opcode, self[inner].opcode) {
                (Opcode::Bitcast, Opcode::Bitcast) | (Opcode::Trunc, Opcode::Trunc) => {
                    return self.with_operands(id, &[source]);
                }
                (Opcode::ZExt | Opcode::SExt, Opcode::ZExt) => return Some(self.cast(Opcode::ZExt, ty, source)),
                (Opcode::SExt, Opcode::SExt) => return self.with_operands(id, &[source]),
                (Opcode::Trunc, extension @ (Opcode::ZExt | Opcode::SExt)) => {
                    return Some(self.resize(extension, ty, source));
                }
                (Opcode::PtrToInt, Opcode::IntToPtr) if is_whole => return Some(self.resize(Opcode::ZExt, ty, source)),
                (Opcode::IntToPtr, Opcode::PtrToInt) | (Opcode::FpTrunc, Opcode::FpExt)
                    if is_whole && source_type == ty =>
                {
                    return Some(source);
                }
                _ => {}
            }
        }
        let (width, from) = (self.width(ty)?, self.width(self.type_of(value))?);
        if let Some(choice) = self.made_by(Opcode::Select, value).filter(|_| self.has_one_use(value))
            && let &[condition, if_true, if_false] = self.operands(choice)
            && let (Some(if_true), Some(if_false)) = (self.fold(id, &[if_true]), self.fold(id, &[if_false]))
        {
            return Some(self.make(Instruction::of(Opcode::Select, ty), &[condition, if_true, if_false]));
        }
        match (opcode, self.source(Opcode::Trunc, value)) {
            (Opcode::Trunc, _) => {
                self.narrow_operand(id, mask(width)).or_else(|| self.narrow_operation(ty, width, value))
            }
            (_, Some(wide))
                if (opcode == Opcode::SExt || self[id].flags.contains(Flags::NON_NEGATIVE))
                    && self.flags_of(value).contains(Flags::NO_SIGNED_WRAP) =>
            {
                Some(self.resize(Opcode::SExt, ty, wide))
            }
            (Opcode::SExt, _) if self.is_non_negative(value, from) => {
                (self[id].opcode, self[id].flags) = (Opcode::ZExt, Flags::NON_NEGATIVE);
                Some(id.into())
            }
            (Opcode::ZExt, Some(wide)) => {
                let fits = self.flags_of(value).contains(Flags::NO_UNSIGNED_WRAP)
                    || self.bounds(wide, self.width(self.type_of(wide))?).unsigned[1] <= mask(from);
                match fits {
                    true => Some(self.resize(Opcode::ZExt, ty, wide)),
                    false => (self.type_of(wide) == ty)
                        .then(|| self.binary_constant(Opcode::And, wide, mask(from), Flags::empty())),
                }
            }
            _ => None,
        }
    }

    /// Computes in the narrow type what C's promotions compute in a wider one.
    fn narrow_operation(&mut self, ty: TypeId, width: u32, value: Value) -> Option<Value> {
        let id = value.as_instruction().filter(|_| self.has_one_use(value) && width.is_multiple_of(8))?;
        let (opcode, &[left, right]) = (self[id].opcode, self.operands(id)) else { return None };
        if opcode == Opcode::Or
            && let Some(rotated) = self.narrow_rotation(ty, width, left, right)
        {
            return Some(rotated);
        }
        let is_extended = |operand| {
            let source = self.source(Opcode::ZExt, operand).or(self.source(Opcode::SExt, operand));
            source.is_some_and(|source| self.type_of(source) == ty)
        };
        let is_modular =
            matches!(opcode, Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::And | Opcode::Or | Opcode::Xor);
        (is_modular && (is_extended(left) || is_extended(right))).then(|| {
            let [left, right] = [left, right].map(|operand| self.cast(Opcode::Trunc, ty, operand));
            self.binary(opcode, left, right)
        })
    }

    pub(super) fn simplify_member(&mut self, id: InstructionId) -> Option<Value> {
        let (ty, mut aggregate) = (self[id].ty, self.operands(id)[0]);
        let indices = SmallVec::<[_; 4]>::from_slice(self.indices(id));
        for _ in 0..INSERTIONS {
            let Some(insertion) = self.made_by(Opcode::InsertValue, aggregate) else { break };
            let ([outer, member], own) = (self.pair(Opcode::InsertValue, aggregate)?, self.indices(insertion));
            match indices.strip_prefix(own) {
                Some([]) => return Some(member),
                Some(rest) => {
                    let extraction = self.member_access(Opcode::ExtractValue, ty, rest);
                    return Some(self.make(extraction, &[member]));
                }
                None if own.starts_with(&indices) => break,
                None => aggregate = outer,
            }
        }
        if aggregate != self.operands(id)[0] {
            return self.with_operands(id, &[aggregate]);
        }
        if let Some(call) = aggregate.as_instruction() {
            return self.checked_member(call, ty, indices[0]);
        }
        for &index in &indices {
            aggregate = match self.tables().constant(aggregate.as_constant()?) {
                Constant::Aggregate(members) => members[index as usize],
                Constant::Zero => return Some(self.zero(ty)),
                Constant::Undef | Constant::Poison => return Some(self.undefined(ty)),
                _ => return None,
            };
        }
        Some(aggregate)
    }

    /// The result or the overflow of arithmetic that is checked, if it is known whether it overflows.
    fn checked_member(&mut self, call: InstructionId, ty: TypeId, member: u32) -> Option<Value> {
        let (opcode, test, is_signed) = match self.intrinsic(call)? {
            Intrinsic::SAddWithOverflow => (Opcode::Add, abi::Opcode::SADD_OVERFLOWS, true),
            Intrinsic::UAddWithOverflow => (Opcode::Add, abi::Opcode::UADD_OVERFLOWS, false),
            Intrinsic::SSubWithOverflow => (Opcode::Sub, abi::Opcode::SSUB_OVERFLOWS, true),
            Intrinsic::USubWithOverflow => (Opcode::Sub, abi::Opcode::USUB_OVERFLOWS, false),
            Intrinsic::SMulWithOverflow => (Opcode::Mul, abi::Opcode::SMUL_OVERFLOWS, true),
            Intrinsic::UMulWithOverflow => (Opcode::Mul, abi::Opcode::UMUL_OVERFLOWS, false),
            _ => return None,
        };
        let &[_, left, right] = self.operands(call) else { return None };
        let overflows = match self.evaluate(operation(test), TypeId::I1, &[left, right]) {
            Some(overflows) => overflows,
            None => {
                let width = self.width(self.type_of(left))?;
                let limits = |bounds: super::relations::Bounds| match is_signed {
                    true => bounds.signed.map(i128::from),
                    false => bounds.unsigned.map(i128::from),
                };
                let [first, second] = [left, right].map(|operand| limits(self.bounds(operand, width)));
                let [least, most] = limits(super::relations::Bounds::any(width));
                let fits = |(first, second): (i128, i128)| {
                    let exact = match opcode {
                        Opcode::Add => first.checked_add(second),
                        Opcode::Sub => first.checked_sub(second),
                        _ => first.checked_mul(second),
                    };
                    exact.is_some_and(|exact| (least..=most).contains(&exact))
                };
                let mut corners = first.into_iter().flat_map(|first| second.map(|second| (first, second)));
                corners.all(fits).then(|| self.truth(false))?
            }
        };
        Some(if member == 0 { self.make(Instruction::of(opcode, ty), &[left, right]) } else { overflows })
    }

    pub(super) fn simplify_lane(&mut self, id: InstructionId) -> Option<Value> {
        let (mut vector, lane) = self.with_constant(Opcode::ExtractElement, id.into())?;
        for _ in 0..INSERTIONS {
            let &[outer, element, index] = self.operands(self.made_by(Opcode::InsertElement, vector)?) else { break };
            if self.unsigned(index)? == lane {
                return Some(element);
            }
            vector = outer;
        }
        None
    }
}
