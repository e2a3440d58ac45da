//! The passes on loops, and the form that they need: one block that jumps in, and one edge back.

mod delete;
mod exits;
mod hoist;
mod rotate;
mod unroll;
mod widen;

use smallvec::SmallVec;
use tenon_flow::LoopId;
use tenon_ir::{BlockId, InstructionId, Opcode, Value};

pub(crate) use self::delete::delete_idle_loops;
pub(crate) use self::exits::fold_exit_values;
pub(crate) use self::hoist::hoist_invariants;
pub(crate) use self::rotate::rotate_loops;
pub(crate) use self::unroll::unroll_loops;
pub(crate) use self::widen::widen_counters;
use crate::function::{Change, Function, block, node};

/// A loop that has the form.
#[derive(Clone, Copy)]
struct Loop {
    id: LoopId,
    header: BlockId,
    /// It jumps to the header.
    preheader: BlockId,
    /// The source of the edge back.
    latch: BlockId,
}

/// Gives the loops their form, where their edges may be split.
pub(crate) fn form_loops(function: &mut Function<'_>) -> Change {
    let count = function.block_count();
    let headers: Vec<_> = function.flow.loops().iter().map(|own| block(own.header)).collect();
    for header in headers {
        let (latches, entries): (SmallVec<[_; 4]>, SmallVec<[_; 4]>) =
            function.distinct_predecessors(header).into_iter().partition(|&from| function.dominates(header, from));
        let is_pad = function.instructions(header).any(|id| function[id].opcode == Opcode::LandingPad);
        if is_pad || !function.predecessors(header).all(|from| function.has_plain_edges(from)) {
            continue;
        }
        if entries.len() > 1 || function.jump_target(entries[0]).is_none() {
            function.split_edges(&entries, header);
        }
        if latches.len() > 1 {
            let latch = function.split_edges(&latches, header);
            latches.iter().for_each(|&old| function.pass_on_loop_hint(old, latch));
        }
    }
    if function.block_count() == count { Change::Nothing } else { Change::Edges }
}

impl Function<'_> {
    fn formed_loop(&self, id: LoopId) -> Option<Loop> {
        let header = block(self.flow.loops()[id.index()].header);
        let [preheader, latch] = self.distinct_predecessors(header)[..] else { return None };
        (self.jump_target(preheader).is_some() && !self.is_in_loop(id, preheader)).then_some(Loop {
            id,
            header,
            preheader,
            latch,
        })
    }

    /// The loops that have the form, each after the one around it.
    fn formed_loops(&self) -> Vec<Loop> {
        (0..self.flow.loops().len() as u32).filter_map(|id| self.formed_loop(LoopId(id))).collect()
    }

    /// Those that hold no other, each with its blocks, the header first.
    fn innermost_loops(&self) -> Vec<(Loop, Vec<BlockId>)> {
        let mut blocks = vec![Some(Vec::new()); self.flow.loops().len()];
        self.flow.loops().iter().filter_map(|inner| inner.parent).for_each(|outer| blocks[outer.index()] = None);
        // A cycle with several entries is no loop, but may lie in one.
        for &own in if self.flow.is_irreducible() { &[][..] } else { &self.order } {
            self.flow
                .loop_of(node(own))
                .and_then(|id| blocks[id.index()].as_mut())
                .into_iter()
                .for_each(|list| list.push(own));
        }
        let with_blocks = |own: Loop| Some((own, blocks[own.id.index()].take().filter(|list| !list.is_empty())?));
        self.formed_loops().into_iter().filter_map(with_blocks).collect()
    }

    fn is_invariant(&self, id: LoopId, value: Value) -> bool {
        value.as_instruction().is_none_or(|inner| !self.is_in_loop(id, self.block_of(inner)))
    }

    fn is_exiting(&self, id: LoopId, block: BlockId) -> bool {
        self.successors(block).any(|target| !self.is_in_loop(id, target))
    }

    /// The one block that leaves a loop of these blocks, if it runs on every trip.
    fn only_exiting(&self, own: &Loop, blocks: &[BlockId]) -> Option<BlockId> {
        let mut exiting = blocks.iter().copied().filter(|&block| self.is_exiting(own.id, block));
        exiting.next().filter(|&last| exiting.next().is_none() && self.dominates(last, own.latch))
    }

    /// The instruction that adds a constant to a phi of a loop's header for the next trip, and the constant.
    fn increment(&self, own: &Loop, phi: InstructionId) -> Option<(InstructionId, i64)> {
        let next = self.input(phi, own.latch);
        let [base, step] = self.pair(Opcode::Add, next).or_else(|| self.pair(Opcode::GetElementPtr, next))?;
        (base == phi.into()).then_some((next.as_instruction()?, self.signed(step)?))
    }
}
