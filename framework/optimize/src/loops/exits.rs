//! Gives the code after a loop the last value of its counter, where constants decide that.

use rustc_hash::FxHashMap;
use tenon_flow::LoopId;
use tenon_ir::{BlockId, InstructionId, IntPredicate as Is, Opcode, Value};

use super::Loop;
use crate::function::Function;
use crate::simplify::relations::{inverted, is_signed};
use crate::simplify::{mask, sign_extend};

pub(crate) fn fold_exit_values(function: &mut Function<'_>) -> bool {
    let mut finals = FxHashMap::<Value, (LoopId, Value)>::default();
    for (own, blocks) in function.innermost_loops() {
        let Some(counter) = function.only_exiting(&own, &blocks).and_then(|last| last_values(function, &own, last))
        else {
            continue;
        };
        for (id, bits) in counter {
            let ty = function[id].ty;
            finals.insert(id.into(), (own.id, function.integer(ty, bits)));
        }
    }
    let mut has_changed = false;
    if !finals.is_empty() {
        function.walk(|function, id| {
            for index in 0..function.operands(id).len() {
                let known = finals.get(&function.operands(id)[index]);
                if let Some(&(_, value)) = known.filter(|known| !function.is_in_loop(known.0, function.block_of(id))) {
                    (function.operands_mut(id)[index], has_changed) = (value, true);
                    function.note_edit(id);
                }
            }
        });
    }
    has_changed
}

/// The counter that the branch of `last` tests and its increment, each with what it is on the trip that leaves.
fn last_values(function: &Function<'_>, own: &Loop, last: BlockId) -> Option<[(InstructionId, u64); 2]> {
    let (test, targets) = function.branch(last)?;
    let (tested, limit) = function.with_constant(Opcode::ICmp, test)?;
    let (width, predicate) = (function.width(function.type_of(tested))?, function[test.as_instruction()?].predicate());
    let stays = if function.is_in_loop(own.id, targets[0]) { predicate } else { inverted(predicate) };
    let phi = function.with_constant(Opcode::Add, tested).map_or(tested, |sum| sum.0);
    let phi = function.made_by(Opcode::Phi, phi).filter(|&phi| function.block_of(phi) == own.header)?;
    let (next, step) =
        function.increment(own, phi).filter(|&(next, _)| [phi, next].map(Value::from).contains(&tested))?;
    let start = function.unsigned(function.input(phi, own.preheader))?;
    let number =
        |bits: u64| if is_signed(stays) { sign_extend(bits, width).into() } else { i128::from(bits & mask(width)) };
    let first = number(if tested == phi.into() { start } else { start.wrapping_add(step as u64) });
    // The tested value goes straight to the first one that fails the test, if that is within its type.
    let bound = number(limit)
        + match (stays, step.signum()) {
            (Is::Ult | Is::Slt | Is::Ne, 1) | (Is::Ugt | Is::Sgt | Is::Ne, -1) => 0,
            (Is::Ule | Is::Sle, 1) | (Is::Uge | Is::Sge, -1) => i128::from(step.signum()),
            _ => return None,
        };
    let distance = u128::try_from((bound - first) * i128::from(step.signum())).ok()?;
    let travelled = distance.div_ceil(step.unsigned_abs().into()) as i128 * i128::from(step);
    let end = first + travelled;
    let counter = start.wrapping_add(travelled as u64);
    (number(end as u64) == end && (stays != Is::Ne || end == bound))
        .then_some([(phi, counter), (next, counter.wrapping_add(step as u64))])
}
