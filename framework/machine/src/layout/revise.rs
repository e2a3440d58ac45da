//! The target's own pass over the final code, for what only a look at neighbours or at all paths can decide.

use tenon_abi::{FinalInstruction, Instruction};

use super::Linearizer;
use crate::{Failure, Hooks, InstructionData};

impl<H: Hooks> Linearizer<'_, H> {
    pub(super) fn revise(&mut self) -> Result<(), Failure> {
        if !self.hooks.revises() {
            return Ok(());
        }
        let shown = |&InstructionData { opcode, properties, operands, .. }: &InstructionData| FinalInstruction {
            instruction: opcode,
            properties,
            start: operands.start,
            end: operands.end,
        };
        let code: Vec<_> = self.function.code.instructions.iter().map(shown).collect();
        // The hook may not append, and no other service reads an operand.
        let (operands, origin) = (std::mem::take(&mut self.function.operands), self.function.code.origin.take());
        let edits = self.hooks.revise(self.function, &code, &operands);
        (self.function.operands, self.function.code.origin) = (operands, origin);
        let mut edits = edits?;
        if edits.is_empty() {
            return Ok(());
        }
        edits.sort_by_key(|edit| (edit.position, edit.instruction == Instruction::NONE));
        self.function.note_edits(&edits);
        // The blocks are done with, so their list can hold the old code.
        std::mem::swap(&mut self.function.instructions, &mut self.function.code.instructions);
        self.function.code.instructions.clear();
        let mut done = 0;
        for edit in &edits {
            let position = edit.position as usize;
            let old = self.function.instructions.get(position).copied().filter(|_| position >= done);
            let old = old.ok_or_else(|| Failure::plugin("it revised an instruction that is not there"))?;
            self.function.code.instructions.extend_from_slice(&self.function.instructions[done..position]);
            done = position;
            if edit.instruction.index() < self.description.instruction_count() {
                self.set_origin(old.origin);
                self.push(edit.instruction, &edit.operands);
            } else if edit.instruction == Instruction::NONE
                && !matches!(old.opcode, Instruction::LABEL | Instruction::UNWIND | Instruction::ALIGN)
            {
                done += 1;
            } else {
                return Err(Failure::plugin("it revised an instruction that is not in its table"));
            }
        }
        self.function.code.instructions.extend_from_slice(&self.function.instructions[done..]);
        Ok(())
    }
}
