//! Moves an instruction down to the block that needs it, if that runs less often, and deletes one that none needs.

use tenon_abi::{Block, Instruction, Value};

use super::{Moved, is_removable, pure_result};
use crate::{ControlFlow, Function, InstructionData};

/// An instruction moves only to a block that runs at most this share as often.
const SINKING_GAIN: f32 = 0.95;

#[derive(Default)]
pub(super) struct Sinking {
    /// Instructions that have moved to the start of another block, later ones first. Their old places have the
    /// opcode `NONE`.
    pub sunk: Vec<Moved>,
    /// For each value, a block that dominates all its uses so far; `NONE` before the first.
    needed_in: Vec<Block>,
}

impl Sinking {
    /// One sweep backwards, which meets all uses of a value before its definition. `hoisted` is in the order of the blocks.
    pub fn run(&mut self, function: &mut Function, flow: &ControlFlow, mut hoisted: &mut [Moved]) {
        self.sunk.clear();
        self.needed_in.clear();
        self.needed_in.resize(function.classes.len(), Block::NONE);
        hoisted.iter().for_each(|(block, instruction)| self.note_uses(function, flow, instruction, *block));
        for &block in flow.order().iter().rev() {
            for edge in function.edges_of(block).iter().filter(|edge| !edge.arguments.is_empty()) {
                function.arguments_of(edge).iter().for_each(|&argument| self.note(flow, argument, block));
            }
            for index in function.block(block).instructions.range().rev() {
                let instruction = &function.instructions[index];
                if instruction.opcode != Instruction::NONE && !self.stays(function, flow, instruction, block) {
                    function.instructions[index].opcode = Instruction::NONE;
                }
            }
            while hoisted.last().is_some_and(|last| last.0 == block)
                && let Some((_, instruction)) = hoisted.split_off_last_mut()
            {
                if self.is_dead(function, instruction) {
                    instruction.opcode = Instruction::NONE;
                }
            }
        }
    }

    /// Notes the uses of `instruction` where it ends up, and says whether that is still in `block`.
    #[inline]
    fn stays(&mut self, function: &Function, flow: &ControlFlow, instruction: &InstructionData, block: Block) -> bool {
        let result = function.operands_of(instruction).first().filter(|first| first.is_def());
        let target = match result.map_or(Block::NONE, |result| self.needed_in[result.id as usize]) {
            Block::NONE if self.is_dead(function, instruction) => return false,
            Block::NONE | Block(0) => block,
            target if target == block => block,
            target => Self::destination(function, flow, instruction, block, target).unwrap_or(block),
        };
        self.note_uses(function, flow, instruction, target);
        if target != block {
            self.sunk.push((target, instruction.moved()));
        }
        target == block
    }

    #[inline]
    fn is_dead(&self, function: &Function, instruction: &InstructionData) -> bool {
        let mut results = function.operands_of(instruction).iter().filter(|operand| operand.is_def());
        is_removable(function, instruction) && results.all(|result| self.needed_in[result.id as usize] == Block::NONE)
    }

    fn destination(
        function: &Function,
        flow: &ControlFlow,
        instruction: &InstructionData,
        block: Block,
        target: Block,
    ) -> Option<Block> {
        pure_result(function, instruction).or(function.rematerializes(instruction))?;
        let pays = function.block(target).frequency <= SINKING_GAIN * function.block(block).frequency
            && flow.loop_of(target) == flow.loop_of(block)
            && flow.dominates(block, target)
            && !function.block(target).flags.landing_pad;
        pays.then_some(target)
    }

    #[inline]
    fn note_uses(&mut self, function: &Function, flow: &ControlFlow, instruction: &InstructionData, block: Block) {
        for operand in function.operands_of(instruction).iter().filter(|operand| operand.is_use()) {
            self.note(flow, Value(operand.id), block);
        }
    }

    /// The entry stands in for the nearest common dominator, which would take a search.
    #[inline]
    fn note(&mut self, flow: &ControlFlow, value: Value, block: Block) {
        let Some(needed_in) = self.needed_in.get_mut(value.index()).filter(|known| **known != block) else { return };
        if *needed_in == Block::NONE || flow.dominates(block, *needed_in) {
            *needed_in = block;
        } else if !flow.dominates(*needed_in, block) {
            *needed_in = Block(0);
        }
    }
}
