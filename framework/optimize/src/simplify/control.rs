//! Branches and switches.

use smallvec::SmallVec;
use tenon_ir::{BlockId, Instruction, InstructionId, IntPredicate, Opcode, TypeId, Value};

use super::{Simplifier, mask, sign_extend};

impl Simplifier<'_, '_> {
    fn jump(&mut self, id: InstructionId, target: Value) -> Option<Value> {
        self.make_jump(id, target.as_block()?);
        Some(id.into())
    }

    /// Whether a program that gets to a block has no meaning.
    fn is_never_entered(&self, block: Option<BlockId>) -> bool {
        let first = block.and_then(|block| self.instructions(block).next());
        first.is_some_and(|first| self[first].opcode == Opcode::Unreachable)
    }

    pub(super) fn simplify_branch(&mut self, id: InstructionId) -> Option<Value> {
        let &[condition, if_true, if_false] = self.operands(id) else { return None };
        match self.unsigned(condition) {
            Some(truth) => return self.jump(id, if truth == 0 { if_false } else { if_true }),
            _ if if_true == if_false || self.is_undefined(condition) => return self.jump(id, if_false),
            _ if self.is_never_entered(if_true.as_block()) => return self.jump(id, if_false),
            _ if self.is_never_entered(if_false.as_block()) => return self.jump(id, if_true),
            _ => {}
        }
        let (inner, _) = self.with_constant(Opcode::Xor, condition).filter(|inner| inner.1 == 1)?;
        self.set_operands(id, &[inner, if_false, if_true]);
        self.change_hint(id, |hint| hint.weights.reverse());
        Some(id.into())
    }

    pub(super) fn simplify_switch(&mut self, id: InstructionId) -> Option<Value> {
        let &[value, mut default, ref cases @ ..] = self.operands(id) else { return None };
        let cases = cases.as_chunks::<2>().0;
        if self.bits_of(value).is_some() || self.is_undefined(value) {
            return self.jump(id, cases.iter().find(|case| case[0] == value).map_or(default, |case| case[1]));
        }
        let width = self.width(self.type_of(value))?;
        let (bounds, bits) = (self.bounds(value, width), self.bits(value));
        let is_possible = |number: u64| {
            (bounds.unsigned[0]..=bounds.unsigned[1]).contains(&number)
                && (bounds.signed[0]..=bounds.signed[1]).contains(&sign_extend(number, width))
                && number & bits.zeros | !number & bits.ones == 0
        };
        // Positions count the default first, as the weights do.
        let mut kept: SmallVec<[usize; 8]> = (1..=cases.len())
            .filter(|position| self.unsigned(cases[position - 1][0]).is_some_and(is_possible))
            .collect();
        let is_complete =
            bounds.unsigned[1].checked_sub(bounds.unsigned[0]).is_some_and(|span| span < kept.len() as u64);
        let mut fallback = 0;
        // A few cases are tested one by one, and the last needs no test.
        if kept.len() <= 2
            && (is_complete || self.is_never_entered(default.as_block()))
            && let Some(last) = kept.pop()
        {
            (default, fallback) = (cases[last - 1][1], last);
        }
        kept.retain(|position| cases[*position - 1][1] != default);
        let narrow = self.source(Opcode::ZExt, value);
        if kept.len() == cases.len() && kept.len() > 1 && narrow.is_none() {
            return None;
        }
        let weights = self.hint(id).map(|hint| &hint.weights).filter(|weights| weights.len() == cases.len() + 1);
        let mut weights: SmallVec<_> = weights
            .iter()
            .flat_map(|weights| [fallback].iter().chain(&kept).map(|&at| weights[at]).collect::<Vec<_>>())
            .collect();
        let cases: Vec<[Value; 2]> = kept.iter().map(|position| cases[position - 1]).collect();
        match cases[..] {
            [] => return self.jump(id, default),
            [[number, target]] => {
                let is_equal = self.compare(IntPredicate::Eq, value, number);
                self.change(id, Instruction::of(Opcode::Br, TypeId::VOID), &[is_equal, target, default]);
                weights.reverse();
            }
            _ => {
                let value = narrow.unwrap_or(value);
                let (ty, mut operands) = (self.type_of(value), vec![value, default]);
                for [number, target] in cases {
                    let number = self.unsigned(number)? & mask(width);
                    operands.extend([self.integer(ty, number), target]);
                }
                self.set_operands(id, &operands);
            }
        }
        self.change_hint(id, |hint| hint.weights = weights);
        Some(id.into())
    }
}
