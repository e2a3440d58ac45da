//! Removes the loops that end, and of which nothing is left to see when they have.

use tenon_ir::{Attribute, BlockId, Flags, IntPredicate, Opcode};

use super::Loop;
use crate::function::{Function, node};

pub(crate) fn delete_idle_loops(function: &mut Function<'_>) -> bool {
    let mut loops = function.innermost_loops();
    let is_idle = |block: BlockId| {
        let end = function.terminator(block);
        function[end].opcode == Opcode::Br
            && function.instructions(block).all(|id| id == end || !function.is_needed(id))
    };
    loops.retain(|(_, blocks)| blocks.iter().all(|&block| is_idle(block)));
    if loops.is_empty() {
        return false;
    }
    let mut is_used = vec![false; function.flow.loops().len()];
    for id in function.all() {
        for used in function.operands(id).iter().filter_map(|operand| operand.as_instruction()) {
            if let Some(own) = function.flow.loop_of(node(function.block_of(used))) {
                is_used[own.index()] |= !function.is_in_loop(own, function.block_of(id));
            }
        }
    }
    let mut has_changed = false;
    for (own, blocks) in loops.into_iter().filter(|(own, _)| !is_used[own.id.index()]) {
        let Some(last) = function.only_exiting(&own, &blocks) else { continue };
        let Some((_, targets)) = function.branch(last).filter(|_| ends(function, &own, last)) else { continue };
        // The first trip leaves, and what it computes is unused.
        let (end, exit) = (function.terminator(last), targets[usize::from(function.is_in_loop(own.id, targets[0]))]);
        function.make_jump(end, exit);
        blocks.iter().for_each(|&block| function.forget_assignments(block, tenon_ir::draft::Position::Before(end)));
        has_changed = true;
    }
    has_changed
}

/// Whether the one branch out of a loop without effects is sure to be taken.
fn ends(function: &Function<'_>, own: &Loop, last: BlockId) -> bool {
    let Some((test, _)) = function.branch(last) else { return false };
    let counts = |operands: [tenon_ir::Value; 2], phi| {
        let Some((next, step)) = function.increment(own, phi).filter(|increment| increment.1 != 0) else {
            return false;
        };
        let is_tested = (0..2).any(|side| {
            [phi, next].map(Into::into).contains(&operands[side]) && function.is_invariant(own.id, operands[1 - side])
        });
        // Either it would overflow, which a branch cannot test, or it takes every value, the limit too.
        let stays_if_true = function.branch(last).is_some_and(|branch| function.is_in_loop(own.id, branch.1[0]));
        let leaves_at_limit = test.as_instruction().is_some_and(|test| {
            use IntPredicate as Is;
            matches!(function[test].predicate(), Is::Ne | Is::Ult | Is::Ugt | Is::Slt | Is::Sgt) == stays_if_true
        });
        is_tested
            && (function[next].flags.intersects(Flags::NO_SIGNED_WRAP | Flags::NO_UNSIGNED_WRAP)
                || step.unsigned_abs() == 1 && leaves_at_limit)
    };
    function.has(Attribute::MUST_PROGRESS)
        || function
            .pair(Opcode::ICmp, test)
            .is_some_and(|operands| function.phis(own.header).any(|phi| counts(operands, phi)))
}
