//! Improvements to machine code in SSA form, between selection and allocation. Each is one sweep or a few.

mod arguments;
mod extensions;
mod sharing;
mod sinking;
mod stepping;

pub(crate) use extensions::ExtensionFacts;
pub use extensions::FREEZES;

use tenon_abi::{Instruction, OperandKind, Properties, Value};

use crate::{ControlFlow, Description, Function, InstructionData, Span};

/// The machine passes before allocation, with the scratch memory that they reuse between functions.
#[derive(Default)]
pub struct Optimizer {
    extensions: extensions::Extensions,
    sharing: sharing::Sharing,
    sinking: sinking::Sinking,
    use_counts: Vec<u32>,
    spare: Vec<InstructionData>,
}

impl Optimizer {
    /// Removes redundant extensions and copies, shares equal instructions, moves invariant ones out of loops and
    /// others to the paths that need them, deletes dead ones, and steps phis late. Every level of optimization runs it, since the selector repeats constants at
    /// each use.
    ///
    /// Where virtual registers are kept, the tool that allocates them does all but the first.
    pub fn run(&mut self, function: &mut Function, description: &Description, flow: &mut ControlFlow) {
        self.extensions.remove_redundant(function, description);
        if description.allocates() {
            arguments::mark_loads(function);
            function.analyze_flow(flow);
            self.sharing.run(function, description, flow);
            self.sinking.run(function, flow, &self.sharing.hoisted);
            self.compact(function);
            stepping::delay_steps(function, flow);
        }
    }

    /// Rebuilds the blocks with the instructions that have moved, and without the dead ones.
    fn compact(&mut self, function: &mut Function) {
        let Self { use_counts, spare, sharing, sinking, .. } = self;
        use_counts.clear();
        use_counts.resize(function.classes.len(), 0);
        let mut count = |value: usize| use_counts.get_mut(value).into_iter().for_each(|count| *count += 1);
        let placed = function.block_ids().flat_map(|block| function.instructions_of(block));
        for instruction in placed.chain(sharing.hoisted.iter().chain(&sinking.sunk).map(|moved| &moved.1)) {
            if instruction.opcode != Instruction::NONE {
                function
                    .operands_of(instruction)
                    .iter()
                    .filter(|operand| operand.is_use())
                    .for_each(|operand| count(operand.id as usize));
            }
        }
        function
            .edges
            .iter()
            .flat_map(|edge| function.arguments_of(edge))
            .for_each(|value: &Value| count(value.index()));

        sharing.hoisted.sort_by_key(|hoisted| hoisted.0);
        sinking.sunk.reverse();
        sinking.sunk.sort_by_key(|sunk| sunk.0);
        spare.clear();
        for block in function.block_ids().rev() {
            let own = function.instructions_of(block);
            let (body, branch) = own.split_at(own.len() - function.branch_length(block));
            let hoisted =
                std::iter::from_fn(|| sharing.hoisted.pop_if(|hoisted| hoisted.0 == block).map(|hoisted| hoisted.1));
            let start = spare.len();
            spare.extend(branch.iter().rev());
            let sunk = std::iter::from_fn(|| sinking.sunk.pop_if(|sunk| sunk.0 == block).map(|sunk| sunk.1));
            let backwards = hoisted.chain(body.iter().rev().copied()).chain(sunk);
            for instruction in backwards.filter(|instruction| instruction.opcode != Instruction::NONE) {
                let operands = function.operands_of(&instruction);
                let is_needed =
                    |operand: &tenon_abi::Operand| operand.is_def() && use_counts.get(operand.id as usize) != Some(&0);
                if operands.iter().any(is_needed) || !is_removable(function, &instruction) {
                    spare.push(instruction);
                    continue;
                }
                for operand in operands.iter().filter(|operand| operand.is_use()) {
                    use_counts.get_mut(operand.id as usize).into_iter().for_each(|count| *count -= 1);
                }
            }
            spare[start..].reverse();
            function.blocks[block.index()].instructions = Span::new(start, spare.len());
        }
        std::mem::swap(&mut function.instructions, spare);
    }
}

/// Whether all that `instruction` does is to define values.
fn is_removable(function: &Function, instruction: &InstructionData) -> bool {
    let effects =
        Properties::STORES | Properties::EFFECT | Properties::CALL | Properties::HAS_EDGES | Properties::FLAGS_ARE_READ;
    !instruction.properties.intersects(effects)
        && !instruction.is_terminator()
        && function.operands_of(instruction).iter().any(|operand| operand.is_def())
}

/// The one value that `instruction` defines, if that depends on nothing but its operands.
fn pure_result(function: &Function, instruction: &InstructionData) -> Option<Value> {
    if instruction.properties.intersects(Properties::LOADS | Properties::READS_FLAGS)
        || !is_removable(function, instruction)
    {
        return None;
    }
    let (first, rest) = function.operands_of(instruction).split_first()?;
    let is_input = |operand: &tenon_abi::Operand| {
        !operand.is_def() && operand.kind != OperandKind::REGISTER && operand.fixed_register().is_none()
    };
    (first.is_def() && first.value < 0 && rest.iter().all(is_input)).then_some(Value(first.id))
}
