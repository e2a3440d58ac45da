//! Checks what a target has selected, so that a mistake of its own is reported as such and not met deep in a pass.

use tenon_abi::{Instruction, Operand, OperandKind, Properties, RegisterClass};

use crate::{Description, Function};

impl Function {
    /// Checks that every number in the code is in range and that blocks end properly. Allocation goes on to check
    /// that definitions dominate their uses.
    pub fn verify(&self, description: &Description) -> Result<(), String> {
        for block in self.block_ids() {
            let (instructions, edges) = (self.instructions_of(block), self.edges_of(block));
            for (position, instruction) in instructions.iter().enumerate() {
                let operands = self.operands_of(instruction);
                let is_host = matches!(
                    instruction.opcode,
                    Instruction::COPY | Instruction::UNDEFINED | Instruction::LABEL | Instruction::LIVE_IN
                );
                let fault = if !is_host && instruction.opcode.index() >= description.instructions().len() {
                    "is not in the instruction table"
                } else if instruction.opcode == Instruction::COPY && operands.len() != 2 {
                    "does not have two operands"
                } else if !operands.iter().all(|&operand| self.is_in_range(description, operands, edges.len(), operand))
                {
                    "has an operand that names nothing"
                } else if instruction.properties.contains(Properties::READS_FLAGS)
                    && !instructions[..position]
                        .last()
                        .is_some_and(|setter| setter.properties.contains(Properties::FLAGS_ARE_READ))
                {
                    "reads flags that nothing has set for the same node"
                } else if instruction.is_terminator() && position + 1 != instructions.len() {
                    "does not end its block"
                } else if instruction.properties.contains(Properties::CONDITIONAL_BRANCH) && edges.len() != 2 {
                    "ends a block that does not have two edges"
                } else {
                    continue;
                };
                return Err(format!(
                    "the selected instruction `{}` {fault}",
                    self.show_instruction(description, instruction)
                ));
            }
            for edge in edges {
                let values = self.arguments_of(edge).iter().chain(self.parameters_of(edge.target));
                if edge.arguments.len() != self.block(edge.target).parameters.len()
                    || !values.into_iter().all(|value| self.has_class(description, value.0))
                {
                    return Err(format!(
                        "the edge from block{} to block{} passes the wrong values",
                        block.0, edge.target.0
                    ));
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn has_class(&self, description: &Description, value: u32) -> bool {
        self.classes.get(value as usize).is_some_and(|class| class.index() < description.classes().len())
    }

    #[inline]
    fn is_in_range(&self, description: &Description, operands: &[Operand], edges: usize, operand: Operand) -> bool {
        let (id, registers) = (operand.id as usize, description.registers().len());
        match operand.kind {
            OperandKind::USE | OperandKind::DEF | OperandKind::EARLY_DEF | OperandKind::TIED_USE => {
                let place = match operand.kind {
                    OperandKind::TIED_USE => operands.get(operand.value as usize).is_some_and(|def| def.is_def()),
                    _ => operand.value < registers as i64,
                };
                let class = RegisterClass(operand.detail);
                place
                    && self.has_class(description, operand.id)
                    && (class == RegisterClass::NONE || class.index() < description.classes().len())
            }
            OperandKind::REGISTER | OperandKind::CLOBBER | OperandKind::EARLY_CLOBBER => id < registers,
            OperandKind::CLOBBER_SET => id < description.sets().len(),
            OperandKind::SLOT => id < self.tables.frame.slots.len(),
            OperandKind::EDGE => id < edges,
            _ => true,
        }
    }
}
