//! Landing pads that do nothing but pass their exception on, as inlining leaves many.

use smallvec::SmallVec;
use tenon_ir::{BlockId, InstructionId, Opcode, Value};

use super::Simplifier;

/// How many blocks and instructions such a pad may have, and how many operands a phi that is searched.
const MOST_BLOCKS: usize = 4;
const LONGEST: usize = 24;
const SEARCHED: usize = 512;

impl Simplifier<'_, '_> {
    /// Whether to unwind to a pad is the same as to unwind out of the function.
    pub(super) fn only_resumes(&mut self, pad: BlockId) -> bool {
        self.way_to_resume(pad).is_some_and(|(path, landing, resume)| {
            let resumed = self.operands(resume)[0];
            let resumed = self.along(&path, resumed);
            resumed == landing.into()
                || matches!(self.tables().ty(self[landing].ty), tenon_ir::Type::Struct { fields: [_, _], .. })
                    && self.type_of(resumed) == self[landing].ty
                    && (0..2).all(|index| self.source_of_member(&path, resumed, index) == Some(landing.into()))
        })
    }

    /// The blocks from a pad that catches nothing to a `resume`, if nothing happens on the way; and those two instructions.
    fn way_to_resume(&self, pad: BlockId) -> Option<(SmallVec<[BlockId; MOST_BLOCKS]>, InstructionId, InstructionId)> {
        let (mut path, mut landing, mut block) = (SmallVec::new(), None, pad);
        while path.len() < MOST_BLOCKS {
            path.push(block);
            for (count, id) in self.instructions(block).enumerate() {
                match self[id].opcode {
                    _ if count > LONGEST || self.operands(id).len() > SEARCHED => return None,
                    Opcode::LandingPad if self.operands(id).is_empty() => landing = Some(id),
                    Opcode::Resume => return Some((path, landing?, id)),
                    Opcode::Br => {}
                    _ if self.is_needed(id) && !self.is_lifetime_marker(id) => return None,
                    _ => {}
                }
            }
            block = self.jump_target(block)?;
        }
        None
    }

    /// What a value is when control has come along `path`.
    fn along(&mut self, path: &[BlockId], value: Value) -> Value {
        let mut value = self.resolve(value);
        for &[from, to] in path.array_windows().rev() {
            if let Some(phi) = self.made_by(Opcode::Phi, value).filter(|&phi| self.block_of(phi) == to) {
                let input = self.input(phi, from);
                value = self.resolve(input);
            }
        }
        value
    }

    /// The pair that a member of another pair was taken from.
    fn source_of_member(&mut self, path: &[BlockId], mut pair: Value, index: u32) -> Option<Value> {
        for _ in 0..2 {
            let [outer, member] = self.pair(Opcode::InsertValue, pair)?;
            if self.indices(pair.as_instruction()?) == [index] {
                let member = self.along(path, member);
                let taken =
                    self.made_by(Opcode::ExtractValue, member).filter(|&taken| self.indices(taken) == [index])?;
                let source = self.operands(taken)[0];
                return Some(self.along(path, source));
            }
            pair = self.along(path, outer);
        }
        None
    }
}
