//! Unrolls the loops that make a few trips, by copying each trip ahead of the loop. That is right whatever the count is,
//! and folding then finds that what is left of the loop is never entered.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tenon_ir::draft::Unrolling;
use tenon_ir::{Attribute, BlockId, InstructionId, Opcode, Value};

use super::Loop;
use crate::duplicate::Duplicator;
use crate::effects::{Copies, is_arithmetic};
use crate::function::{Function, is_constant};

/// The most that all trips may cost once constants are folded: for any loop, for one that indexes a variable, which may
/// then become scalars, and for one that asks to be unrolled.
const LARGEST: u32 = 100;
const LARGEST_FOR_VARIABLE: u32 = 300;
const LARGEST_WANTED: u32 = 8192;
/// A GPU pays more for a variable in memory, and less for long code.
const PARALLEL_FACTOR: u32 = 4;

pub(crate) fn unroll_loops(function: &mut Function<'_>) -> bool {
    let mut plans = Vec::new();
    for (own, blocks) in function.innermost_loops() {
        plans.extend(count_trips(function, &own, &blocks).map(|trips| (own, blocks, trips)));
    }
    if plans.is_empty() {
        return false;
    }
    let mut duplicator = Duplicator::new(function, plans.iter().map(|plan| &plan.1[..]));
    for (own, blocks, trips) in &plans {
        let mut source = own.preheader;
        for _ in 0..*trips {
            duplicator.duplicate(function, blocks, &[source]);
            source = duplicator.copy_of(own.latch.into()).as_block().expect("a block's copy is a block");
            let back = function.terminator(source);
            function.change_hint(back, |hint| hint.unrolling = Unrolling::Unstated);
        }
    }
    duplicator.finish(function);
    true
}

/// How often the header runs, if constants decide that and the copies would be small enough.
fn count_trips(function: &mut Function<'_>, own: &Loop, blocks: &[BlockId]) -> Option<u32> {
    let mut values: FxHashMap<Value, Value> = function
        .phis(own.header)
        .map(|phi| (phi.into(), function.input(phi, own.preheader)))
        .filter(|entry| is_constant(entry.1))
        .collect();
    let is_test = |&block: &BlockId| function.is_exiting(own.id, block) && function.dominates(block, own.latch);
    let tests: SmallVec<[_; 2]> =
        blocks.iter().copied().filter(is_test).filter_map(|block| function.branch(block)).collect();
    let is_bounded =
        |test: &(Value, _)| function.pair(Opcode::ICmp, test.0).is_some_and(|operands| is_constant(operands[1]));
    if values.is_empty() || !tests.iter().any(is_bounded) || !function.may_lead_to_copy(own.latch) {
        return None;
    }
    let all: Vec<InstructionId> = blocks.iter().flat_map(|&block| function.instructions(block)).collect();
    let indexes_variable = all.iter().any(|&id| {
        let base = (function[id].opcode == Opcode::GetElementPtr)
            .then(|| function.base_and_offset(function.operands(id)[0]).0);
        base.is_some_and(|base| function.made_by(Opcode::Alloca, base).is_some())
    });
    let factor = if function.program.settings.is_parallel { PARALLEL_FACTOR } else { 1 };
    let largest = match function.hint(function.terminator(own.latch)).map(|hint| hint.unrolling) {
        Some(Unrolling::Disabled) => return None,
        Some(Unrolling::Wanted) => LARGEST_WANTED,
        _ if function.has(Attribute::OPTIMIZE_SIZE | Attribute::MINIMIZE_SIZE) => LARGEST / 8,
        _ => factor * if indexes_variable { LARGEST_FOR_VARIABLE } else { LARGEST },
    };
    blocks.iter().try_for_each(|&block| function.cost_of_copy(block, largest, Copies::InSequence).map(drop))?;
    let (mut cost, mut visited) = (0, 0);
    for trips in 1.. {
        for &id in &all {
            let known =
                |operand: &Value| if is_constant(*operand) { Some(*operand) } else { values.get(operand).copied() };
            let operands: Option<SmallVec<[_; 3]>> = function.operands(id).iter().map(known).collect();
            let is_decided = function[id].opcode.is_terminator()
                && function.operands(id).first().is_some_and(|first| known(first).is_some());
            let is_displacement =
                function[id].opcode == Opcode::GetElementPtr && function.operands(id).last().and_then(known).is_some();
            match operands
                .filter(|_| is_arithmetic(function[id].opcode))
                .and_then(|operands| function.fold(id, &operands))
            {
                Some(value) => _ = values.insert(id.into(), value),
                None if is_decided || is_displacement => {}
                None => cost += function.cost(id),
            }
        }
        visited += all.len() as u32;
        if cost > largest || visited > 6 * largest {
            break;
        }
        let leaves = |(condition, targets): &(Value, [BlockId; 2])| {
            let truth = values.get(condition).and_then(|&truth| function.unsigned(truth));
            truth.is_some_and(|truth| !function.is_in_loop(own.id, targets[usize::from(truth == 0)]))
        };
        if tests.iter().any(leaves) {
            return Some(trips);
        }
        let next = |phi: InstructionId| {
            let input = function.input(phi, own.latch);
            Some((phi.into(), if is_constant(input) { input } else { *values.get(&input)? }))
        };
        values = function.phis(own.header).filter_map(next).collect();
    }
    None
}
