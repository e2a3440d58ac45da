//! Moves an instruction down to the block that needs it, if that runs less often.

use tenon_abi::{Block, Instruction, Value};

use super::pure_result;
use crate::{ControlFlow, Function, InstructionData};

/// An instruction moves only to a block that runs at most this share as often.
const SINKING_GAIN: f32 = 0.95;

#[derive(Default)]
pub(super) struct Sinking {
    /// Instructions that have moved to the start of another block, later ones first. Their old places have the
    /// opcode `NONE`.
    pub sunk: Vec<(Block, InstructionData)>,
    /// For each value, a block that dominates all its uses so far; `NONE` before the first.
    needed_in: Vec<Block>,
}

impl Sinking {
    /// One sweep backwards, which meets all uses of a value before its definition.
    pub fn run(&mut self, function: &mut Function, flow: &ControlFlow, hoisted: &[(Block, InstructionData)]) {
        self.sunk.clear();
        if function.blocks.len() == 1 {
            return;
        }
        self.needed_in.clear();
        self.needed_in.resize(function.classes.len(), Block::NONE);
        hoisted.iter().for_each(|(block, instruction)| self.note_uses(function, flow, instruction, *block));
        for &block in flow.order().iter().rev() {
            for &argument in function.edges_of(block).iter().flat_map(|edge| function.arguments_of(edge)) {
                self.note(flow, argument, block);
            }
            for index in function.block(block).instructions.range().rev() {
                let instruction = function.instructions[index];
                if instruction.opcode == Instruction::NONE {
                    continue;
                }
                let target = self.destination(function, flow, &instruction, block);
                self.note_uses(function, flow, &instruction, target.unwrap_or(block));
                if let Some(target) = target {
                    self.sunk.push((target, instruction.moved()));
                    function.instructions[index].opcode = Instruction::NONE;
                }
            }
        }
    }

    #[inline]
    fn destination(
        &self,
        function: &Function,
        flow: &ControlFlow,
        instruction: &InstructionData,
        block: Block,
    ) -> Option<Block> {
        let result = function.operands_of(instruction).first().filter(|first| first.is_def())?;
        let target = self.needed_in[result.id as usize];
        if target == block || target == Block::NONE || target == Block(0) {
            return None;
        }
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
