//! Moves the step of a loop's phi behind the last use of its old value, as in `*next++`. The two can then share a
//! register, where else the edge back would need a move, and a block for it.

use tenon_abi::{Block, Properties, Value};

use super::pure_result;
use crate::{ControlFlow, Function};

/// Only this many instructions at the end of a latch are looked at.
const WINDOW: usize = 48;

pub(super) fn delay_steps(function: &mut Function, flow: &ControlFlow) {
    for header in flow.loops().iter().map(|found| found.header) {
        for &latch in flow.predecessors(header).iter().filter(|&&source| flow.dominates(header, source)) {
            let Some(&edge) = function.edges_of(latch).iter().find(|edge| edge.target == header) else { continue };
            for (phi, next) in function.block(header).parameters.range().zip(edge.arguments.range()) {
                delay(function, latch, function.value_lists[phi], function.value_lists[next]);
            }
        }
    }
}

fn delay(function: &mut Function, latch: Block, phi: Value, next: Value) -> Option<()> {
    let range = function.block(latch).instructions.range();
    // The last of the instructions that pass flags to each other, which the step passes all at once or not at all.
    let (mut last_use, mut group_end, mut is_stopped) = (None, 0, false);
    for index in range.rev().take(WINDOW) {
        let instruction = &function.instructions[index];
        let operands = function.operands_of(instruction);
        let reads = |value: Value| operands.iter().any(|operand| operand.is_use() && operand.id == value.0);
        if operands.iter().any(|operand| operand.is_def() && operand.id == next.0) {
            let last_use = last_use.filter(|_| pure_result(function, instruction).is_some())?;
            function.instructions[index..=last_use].rotate_left(1);
            return Some(());
        }
        if !instruction.properties.contains(Properties::FLAGS_ARE_READ) {
            (group_end, is_stopped) = (index, false);
        }
        last_use = last_use.or(reads(phi).then_some(group_end));
        // Effects may pass state, such as a carry, to their neighbours.
        let is_barrier =
            instruction.properties.intersects(Properties::EFFECT | Properties::CALL | Properties::HAS_EDGES);
        is_stopped |= reads(next) || is_barrier || instruction.is_terminator();
        if last_use.is_some() && is_stopped {
            return None;
        }
    }
    None
}
