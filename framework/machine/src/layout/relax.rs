//! Replaces branches that may not reach their labels. Sizes are upper bounds, so one that is kept does reach.

use tenon_abi::{Instruction, Operand, OperandKind, Properties, Symbol, SymbolKind};

use super::{Linearizer, expand::Operands};
use crate::{Failure, Hooks, InstructionData, renew};

/// Each round leaves this share of a branch's range for the growth that it causes, so that few rounds are needed.
const MARGIN: u64 = 16;
const ROUNDS: usize = 32;

impl<H: Hooks> Linearizer<'_, H> {
    pub(super) fn relax(&mut self) -> Result<(), Failure> {
        let Some(shortest) = self.description.shortest_branch_range() else { return Ok(()) };
        let (mut ends, mut offsets, mut branches) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let (count, mut offset) = (self.function.code.instructions.len(), 0);
            renew(&mut ends, count);
            for index in 0..count {
                offset += self.size(index)?;
                ends.push(offset);
            }
            if offset < shortest {
                return Ok(());
            }
            offsets.clear();
            branches.clear();
            let starts = [0].into_iter().chain(ends.iter().copied());
            for (index, (instruction, start)) in self.function.code.instructions.iter().zip(starts).enumerate() {
                if instruction.opcode == Instruction::LABEL {
                    offsets.push((Symbol(self.function.operands_of(instruction)[0].id), start));
                } else if let Some(range) = self.description.branch_range(instruction.opcode) {
                    branches.push((index, start, range));
                }
            }
            branches.retain(|&(_, _, range)| offset >= range);
            if !branches.is_empty() {
                offsets.sort_unstable();
            }
            let distance = |&(index, offset, _): &(usize, u64, u64)| {
                let (_, label) = self.label_operand(self.function.code.instructions[index])?;
                let at = offsets.binary_search_by_key(&label, |entry| entry.0).ok()?;
                Some(offsets[at].1.abs_diff(offset))
            };
            if branches.iter().all(|branch| distance(branch).is_none_or(|distance| distance < branch.2)) {
                return Ok(());
            }
            branches.retain(|branch| distance(branch).is_some_and(|distance| distance >= branch.2 - branch.2 / MARGIN));
            let mut far = branches.iter().map(|branch| branch.0).peekable();
            for (index, instruction) in std::mem::take(&mut self.function.code.instructions).into_iter().enumerate() {
                match far.next_if_eq(&index).and_then(|_| self.label_operand(instruction)) {
                    Some((position, label)) => self.lengthen(instruction, position, label)?,
                    None => self.function.code.instructions.push(instruction),
                }
            }
        }
        Err("the function is too large for the target's branches".into())
    }

    #[inline]
    fn size(&mut self, index: usize) -> Result<u64, Failure> {
        let instruction = &self.function.code.instructions[index];
        if matches!(instruction.opcode, Instruction::LABEL | Instruction::UNWIND) {
            return Ok(0);
        }
        if instruction.opcode == Instruction::ALIGN {
            return Ok(self.function.operands_of(instruction)[0].value as u64);
        }
        match self.description.size(instruction.opcode).map(u64::try_from) {
            None => Ok(self.hooks.instruction_size().into()),
            Some(Ok(size)) => Ok(size),
            Some(Err(_)) => {
                let (row, operands) =
                    (instruction.opcode, Operands::from_slice(self.function.operands_of(instruction)));
                self.call(|emit, host| emit.size(host, row, operands[..].into())).map(u64::from)
            }
        }
    }

    fn label_operand(&self, instruction: InstructionData) -> Option<(usize, Symbol)> {
        let operands = self.function.operands_of(&instruction).iter().enumerate();
        let mut symbols = operands
            .filter(|(_, operand)| operand.kind == OperandKind::SYMBOL)
            .map(|(position, operand)| (position, Symbol(operand.id)));
        symbols.find(|(_, symbol)| symbol.kind() == SymbolKind::LABEL)
    }

    /// Appends what replaces a branch to `label`, which is its operand at `position`.
    fn lengthen(&mut self, branch: InstructionData, position: usize, label: Symbol) -> Result<(), Failure> {
        self.set_origin(branch.origin);
        if !branch.properties.contains(Properties::CONDITIONAL_BRANCH) {
            return self.call(|emit, host| emit.jump(host, label, true));
        }
        let after = self.function.tables.label();
        let mut operands = Operands::from_slice(self.function.operands_of(&branch));
        operands[position].id = after.0;
        if !self.call(|emit, host| emit.invert(host, branch.opcode, operands[..].into()))? {
            let taken = self.function.tables.label();
            operands[position].id = taken.0;
            self.push(branch.opcode, &operands);
            self.call(|emit, host| emit.jump(host, after, false))?;
            self.push(Instruction::LABEL, &[Operand::symbol(taken, 0)]);
        }
        self.call(|emit, host| emit.jump(host, label, false))?;
        self.push(Instruction::LABEL, &[Operand::symbol(after, 0)]);
        Ok(())
    }
}
