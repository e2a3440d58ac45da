//! Phis and selects.

use tenon_ir::{BlockId, InstructionId, IntPredicate as Is, Intrinsic, Opcode, TypeId, Value};

use super::relations::{is_open, swapped};
use super::{Simplifier, mask};

/// A terminator with more operands than this is not searched for an edge.
const SEARCHED: usize = 16;

impl Simplifier<'_, '_> {
    /// False only if the edge is never taken.
    fn may_come(&self, from: BlockId, to: BlockId) -> bool {
        let operands = self.operands(self.terminator(from));
        self.is_later(from, to)
            || self.is_reached[from.index()] && (operands.len() > SEARCHED || operands.contains(&to.into()))
    }

    pub(super) fn simplify_phi(&mut self, id: InstructionId) -> Option<Value> {
        let (block, ty) = (self.block_of(id), self[id].ty);
        let (mut only, mut has_undefined) = (None, false);
        for (value, _) in self.inputs(id).filter(|input| input.0 != id.into() && self.may_come(input.1, block)) {
            if self.is_undefined(value) {
                has_undefined = true;
            } else if only.replace(value).is_some_and(|other| other != value) {
                return None;
            }
        }
        let Some(value) = only else { return Some(self.undefined(ty)) };
        let is_available = |other: InstructionId| {
            let home = self.block_of(other);
            !self.is_later(home, block)
                && (!has_undefined || self.dominates(home, block) && !self[other].opcode.is_terminator())
        };
        value.as_instruction().is_none_or(is_available).then_some(value)
    }

    pub(super) fn simplify_select(&mut self, id: InstructionId) -> Option<Value> {
        let (&[condition, if_true, if_false], ty) = (self.operands(id), self[id].ty) else { return None };
        if let Some(constant) = self.unsigned(condition) {
            return Some(if constant == 0 { if_false } else { if_true });
        }
        if if_true == if_false || self.is_undefined(if_false) || self.is_undefined(condition) {
            return Some(if_true);
        }
        if self.is_undefined(if_true) {
            return Some(if_false);
        }
        if self.type_of(condition) != TypeId::I1 {
            return None;
        }
        if let Some((inner, 1)) = self.with_constant(Opcode::Xor, condition) {
            self.set_operands(id, &[inner, if_false, if_true]);
            self.change_hint(id, |hint| hint.weights.reverse());
            return Some(id.into());
        }
        for (position, arm) in [(1, if_true), (2, if_false)] {
            if let Some(inner) = self.made_by(Opcode::Select, arm).filter(|&inner| self.operands(inner)[0] == condition)
            {
                self.operands_mut(id)[position] = self.operands(inner)[position];
                return Some(id.into());
            }
        }
        let width = self.width(ty)?;
        let (first, second) = (self.unsigned(if_true), self.unsigned(if_false));
        Some(match (first, second) {
            // It stays a `select`, since the other value may be poison where it is not chosen.
            (Some(1), None) if width == 1 => return self.merge_tests(Opcode::Or, condition, if_false),
            (None, Some(0)) if width == 1 => return self.merge_tests(Opcode::And, condition, if_true),
            (Some(0), Some(1)) => {
                let opposite = self.not(condition);
                self.cast(Opcode::ZExt, ty, opposite)
            }
            (Some(1), Some(0)) => self.cast(Opcode::ZExt, ty, condition),
            (Some(ones), Some(0)) if ones == mask(width) => self.cast(Opcode::SExt, ty, condition),
            _ => return self.extremum(width, condition, [if_true, if_false]),
        })
    }

    /// A choice that is a minimum, a maximum or an absolute value.
    fn extremum(&mut self, width: u32, condition: Value, arms: [Value; 2]) -> Option<Value> {
        let ([left, right], predicate) =
            (self.pair(Opcode::ICmp, condition)?, self[condition.as_instruction()?].predicate());
        let own = arms.iter().position(|&arm| arm == left)?;
        let other = arms[1 - own];
        if let Some([zero, negated]) = self.pair(Opcode::Sub, other)
            && (self.unsigned(zero), negated) == (Some(0), left)
            && matches!((predicate, self.signed(right), own), (Is::Slt, Some(0 | 1), 1) | (Is::Sgt, Some(-1 | 0), 0))
        {
            let defined = self.truth(false);
            return Some(self.apply(Intrinsic::Abs, &[left, defined]));
        }
        // A strict comparison with a constant may have stood for a weak one with its neighbour.
        let neighbour =
            self.unsigned(right).filter(|&limit| is_open(predicate, limit, width)).and_then(|limit| match predicate {
                Is::Ult | Is::Slt => Some(limit.wrapping_sub(1) & mask(width)),
                Is::Ugt | Is::Sgt => Some(limit.wrapping_add(1) & mask(width)),
                _ => None,
            });
        if other != right && (neighbour.is_none() || self.unsigned(other) != neighbour) {
            return None;
        }
        let intrinsic = match if own == 0 { predicate } else { swapped(predicate) } {
            Is::Eq => return Some(arms[1]),
            Is::Ne => return Some(arms[0]),
            Is::Ult | Is::Ule => Intrinsic::UMin,
            Is::Ugt | Is::Uge => Intrinsic::UMax,
            Is::Slt | Is::Sle => Intrinsic::SMin,
            Is::Sgt | Is::Sge => Intrinsic::SMax,
        };
        Some(self.apply(intrinsic, &[left, other]))
    }
}
