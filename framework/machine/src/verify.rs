//! Checks what a target has selected, so that a mistake of its own is reported as such and not met deep in a pass.

use tenon_abi::{Instruction, Operand, OperandKind, Properties, RegisterClass};

use crate::{Description, Function};

/// Those that have a place of their own in a block.
const PLACED: Properties =
    Properties::READS_FLAGS.with(Properties::CONDITIONAL_BRANCH).with(Properties::JUMP).with(Properties::RETURN);

impl Function {
    /// Checks what selection could not, one instruction at a time: that each value has a class, and that blocks end
    /// properly. Allocation goes on to check that definitions dominate their uses.
    pub fn verify(&self, description: &Description) -> Result<(), String> {
        let has_class =
            |value: u32| self.classes.get(value as usize).is_some_and(|&class| class != RegisterClass::NONE);
        let is_classed = |operand: &Operand| has_class(operand.id) || !(operand.is_use() || operand.is_def());
        let has_classes = self.has_classes;
        for block in self.block_ids() {
            let (instructions, edges) = (self.instructions_of(block), self.edges_of(block));
            let is_known = |operand: &Operand| {
                (has_classes || is_classed(operand))
                    && (operand.kind != OperandKind::EDGE || (operand.id as usize) < edges.len())
            };
            for (position, instruction) in instructions.iter().enumerate() {
                if !instruction.properties.intersects(PLACED)
                    && instruction.opcode != Instruction::COPY
                    && !instruction.kinds.has(OperandKind::EDGE)
                    && has_classes
                {
                    continue;
                }
                let operands = self.operands_of(instruction);
                let fault = if instruction.opcode == Instruction::COPY && operands.len() != 2 {
                    "does not have two operands"
                } else if !operands.iter().all(is_known) {
                    "has an operand that names nothing"
                } else if instruction.properties.contains(Properties::READS_FLAGS)
                    && !instructions[..position]
                        .last()
                        .is_some_and(|setter| setter.properties.contains(Properties::FLAGS_ARE_READ))
                {
                    "reads flags that nothing has set for the same node"
                } else if !instruction.is_terminator() {
                    continue;
                } else if position + 1 != instructions.len() {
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
            if let Some(edge) =
                edges.iter().find(|edge| edge.arguments.len() != self.block(edge.target).parameters.len())
            {
                return Err(format!(
                    "the edge from block{} to block{} passes the wrong values",
                    block.0, edge.target.0
                ));
            }
        }
        let classless = self.value_lists.iter().find(|value| !has_class(value.0));
        classless.map_or(Ok(()), |value| Err(format!("an edge passes %{}, which no instruction defines", value.0)))
    }
}
