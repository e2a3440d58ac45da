//! Lets variables that are never alive together share a frame slot, as `llvm.lifetime.start` and `end` allow.
//!
//! Such variables become one slot before any node names them, so no later stage can take them to be apart.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_abi::{Block, Setting, Slot};
use tenon_ir::{Attribute, BlockId, Callee, InstructionId, Intrinsic, Opcode, Operation, View};
use tenon_machine::Exposure;

use super::Builder;
use crate::prepare::LARGEST_SLOT;

/// A set of variables. They are compared in batches of this many, the largest first, up to so many batches.
type Set = u128;
const BATCH: usize = Set::BITS as usize;
const BATCHES: usize = 8;
/// Each level of loops can need a sweep. After this many, nothing is shared.
const SWEEPS: usize = 16;

#[derive(Clone, Copy)]
struct Variable {
    id: InstructionId,
    size: u64,
    alignment: u64,
    exposure: Option<Exposure>,
}

#[derive(Clone, Copy)]
struct Marker {
    /// The `alloca`, and later its position among the variables.
    variable: usize,
    starts: bool,
}

/// The markers of all blocks in order, and where each block's begin.
struct Markers {
    all: Vec<Marker>,
    firsts: Vec<usize>,
}

impl Markers {
    /// `None` if the markers do not tell the whole story: one names a derived pointer, or a call may return twice.
    fn find(view: &View<'_>) -> Option<Self> {
        let (body, mut markers) = (view.body, Self { all: Vec::new(), firsts: vec![0] });
        for block in body.blocks() {
            for id in body.block(block).filter(|&id| body.instruction(id).opcode.is_call()) {
                let (Operation::Call(call) | Operation::Invoke { call, .. }) = view.operation(id) else { continue };
                let callee = call.target.as_global().and_then(|callee| view.module.global(callee).function());
                let mut lists = callee.map(|callee| callee.attributes()).into_iter().chain([call.attributes]);
                match call.callee {
                    Callee::Intrinsic(kind @ (Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd)) => {
                        let Some(pointer) = call.arguments[0].as_instruction() else { continue };
                        if body.instruction(pointer).opcode != Opcode::Alloca {
                            return None;
                        }
                        markers
                            .all
                            .push(Marker { variable: pointer.index(), starts: kind == Intrinsic::LifetimeStart });
                    }
                    Callee::Intrinsic(Intrinsic::EhSjljSetjmp) => return None,
                    _ if lists.any(|list| list.function().has(Attribute::RETURNS_TWICE)) => return None,
                    _ => {}
                }
            }
            markers.firsts.push(markers.all.len());
        }
        Some(markers)
    }

    /// For each variable of the batch that begins at `first`, those that may be alive when it starts.
    fn conflicts(&self, view: &View<'_>, first: usize) -> Option<[Set; BATCH]> {
        let (flow, mut conflicts) = (view.body.flow(), [0; BATCH]);
        let mut arriving: Vec<Set> = vec![0; view.body.block_count()];
        // Says whether something new goes back along an edge.
        let mut sweep = |block: Block| {
            let mut alive = arriving[block.index()];
            for marker in &self.all[self.firsts[block.index()]..self.firsts[block.index() + 1]] {
                let bit = marker.variable.wrapping_sub(first);
                match conflicts.get_mut(bit) {
                    Some(others) if marker.starts => (*others, alive) = (*others | alive, alive | 1 << bit),
                    Some(_) => alive &= !(1 << bit),
                    None => {}
                }
            }
            let mut must_return = false;
            for &next in flow.successors(block) {
                must_return |= alive & !arriving[next.index()] != 0 && flow.position(next) <= flow.position(block);
                arriving[next.index()] |= alive;
            }
            must_return
        };
        let settles = (0..SWEEPS).any(|_| flow.order().iter().filter(|&&block| sweep(block)).count() == 0);
        settles.then_some(conflicts)
    }
}

/// The instructions to whose results a variable index is added, at once or after constant ones.
fn variably_indexed(view: &View<'_>) -> FxHashSet<InstructionId> {
    let (body, mut roots, mut indexed) = (view.body, FxHashMap::default(), FxHashSet::default());
    for id in body.flow().order().iter().flat_map(|block| body.block(BlockId::new(block.index()))) {
        let Operation::GetElementPtr { base, indices, .. } = view.operation(id) else { continue };
        let Some(base) = base.as_instruction() else { continue };
        let root = roots.get(&base).copied().unwrap_or(base);
        if indices.iter().all(|index| view.signed(*index).is_some()) {
            roots.insert(id, root);
        } else {
            indexed.insert(root);
        }
    }
    indexed
}

impl Builder<'_, '_> {
    /// Makes the slots of the variables whose lifetimes are marked.
    pub(super) fn share_slots(&mut self) {
        if self.options.lacks_lifetimes {
            return;
        }
        let (view, entry) = (self.view, self.view.body.block(BlockId::new(0)));
        let variable = |id| match view.operation(id) {
            Operation::Alloca { allocated, count, alignment } => {
                Some(Variable { id, size: self.slot_size(allocated, count)?, alignment, exposure: self.exposure(id) })
            }
            _ => None,
        };
        let entry_length = entry.len();
        let allocas = entry.filter(|&id| view.body.instruction(id).opcode == Opcode::Alloca);
        let mut variables: Vec<Variable> = allocas.filter_map(variable).collect();
        // Promotion needs its variables apart, so only those that it would not take may share.
        if variables.len() > 1 && self.options.optimize && self.target.wants(Setting::PROMOTE_ALLOCAS) {
            let indexed = variably_indexed(&view);
            variables.retain(|variable| variable.size > LARGEST_SLOT || indexed.contains(&variable.id));
        }
        let Some(mut markers) = (variables.len() > 1).then(|| Markers::find(&view)).flatten() else { return };

        // A variable that nothing starts is alive throughout.
        let mut started: Vec<usize> =
            markers.all.iter().filter(|marker| marker.starts).map(|marker| marker.variable).collect();
        started.sort_unstable();
        variables.retain(|variable| started.binary_search(&variable.id.index()).is_ok());
        variables.sort_by_key(|variable| Reverse(variable.size));
        let mut positions = vec![usize::MAX; entry_length];
        variables.iter().enumerate().for_each(|(position, variable)| positions[variable.id.index()] = position);
        for marker in &mut markers.all {
            marker.variable = positions.get(marker.variable).copied().unwrap_or(usize::MAX);
        }
        for (first, batch) in (0..).step_by(BATCH).zip(variables.chunks(BATCH).take(BATCHES)) {
            if let Some(conflicts) = (batch.len() > 1).then(|| markers.conflicts(&view, first)).flatten() {
                self.assign_slots(batch, &conflicts);
            }
        }
    }

    /// Puts each variable, the largest first, in the first slot where it meets no conflict, and which lies in its own
    /// layer of a guarded frame.
    fn assign_slots(&mut self, batch: &[Variable], conflicts: &[Set]) {
        // For each slot, its variables and what they conflict with.
        let mut slots: Vec<(Slot, Set, Set)> = Vec::new();
        let frame = &mut self.editor.machine.tables.frame;
        for (bit, (variable, &own)) in batch.iter().zip(conflicts).enumerate() {
            let free = slots.iter().position(|&(slot, members, theirs)| {
                members & own == 0 && theirs & (1 << bit) == 0 && frame.guarded.get(&slot) == variable.exposure.as_ref()
            });
            let position = free.unwrap_or_else(|| {
                slots.push((frame.add_local(variable.size, 1), 0, 0));
                slots.len() - 1
            });
            let (slot, members, theirs) = &mut slots[position];
            (*members, *theirs) = (*members | 1 << bit, *theirs | own);
            frame.slots[slot.index()].alignment = frame.slots[slot.index()].alignment.max(variable.alignment);
            frame.guarded.extend(variable.exposure.map(|exposure| (*slot, exposure)));
            self.shared_slots.insert(variable.id, *slot);
        }
    }
}
