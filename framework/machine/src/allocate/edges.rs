//! The moves that take each edge from the state at its source to the state that its target expects.
//!
//! They go at the end of the source if that has no other way out, and else in a new block on the edge.
//!
//! Invariants:
//! - After an edge's moves, each value of the target's entry state is in its register, and is clean if that state says
//!   so. Every other value that is live there is in its slot, or can be rematerialized.
//! - The moves run on that edge alone.

use tenon_abi::Value;

use super::NONE;
use super::liveness::Incoming;
use super::moves::{Move, Place};
use super::walk::Walk;
use crate::{Origin, Span};

impl Walk<'_> {
    pub fn reconcile_edges(&mut self) {
        let liveness = self.liveness;
        self.origin = Origin::default();
        let indirect: Vec<_> =
            self.function.block_ids().filter(|&block| self.function.jumps_indirectly(block)).collect();
        for (position, &block) in (0..).zip(&liveness.blocks) {
            let Some(entry) = self.scratch.blocks[position as usize].entry else { continue };
            self.block = block;
            self.mark_entry(entry, true);
            for &incoming in liveness.incoming_of(position) {
                let start = self.scratch.code.len();
                self.reconcile(incoming, entry);
                let code = Span::new(start, self.scratch.code.len());
                if code.is_empty() {
                    continue;
                }
                let source = liveness.blocks[incoming.source as usize].block;
                if self.function.ends_in_branch(source) {
                    let by_address = indirect.binary_search(&source).is_ok();
                    let middle = self.function.split_edge(source, incoming.edge as usize, by_address);
                    self.scratch.edge_blocks.push((middle, code));
                } else {
                    self.scratch.blocks[incoming.source as usize].tail = code;
                }
            }
            self.mark_entry(entry, false);
        }
    }

    fn mark_entry(&mut self, entry: Span, marked: bool) {
        for index in entry.range() {
            if let Some(state) = self.scratch.values.get_mut(self.scratch.residents[index].value.index()) {
                state.entry = if marked { index as u32 } else { NONE };
            }
        }
    }

    fn reconcile(&mut self, incoming: Incoming, entry: Span) {
        let (liveness, start) = (self.liveness, self.block.points.start);
        let (source, edge) = (&liveness.blocks[incoming.source as usize], self.function.edges[incoming.edge as usize]);
        (self.point, self.frequency) = (source.points.end - 2, source.frequency * edge.probability);
        let exit = self.scratch.blocks[incoming.source as usize].exit;
        self.show_state(exit, true);
        let expected = |walk: &Self, value: Value| {
            walk.scratch.residents.get(walk.scratch.values[value.index()].entry as usize).copied()
        };

        for index in exit.range() {
            let resident = self.scratch.residents[index];
            if resident.value != Value::NONE
                && !resident.clean
                && expected(self, resident.value).is_none_or(|expected| expected.clean)
                && liveness.is_live_in(resident.value, start)
            {
                self.store(resident.value);
            }
        }
        for index in entry.range() {
            let resident = self.scratch.residents[index];
            if resident.value != Value::NONE
                && self.register(resident.value) != resident.register
                && liveness.value(resident.value).def != start + 1
            {
                self.add_move(Place::Register(resident.register), resident.value);
            }
        }
        for (parameter, argument) in
            self.function.block(self.block.block).parameters.range().zip(edge.arguments.range())
        {
            let (parameter, argument) = (self.function.value_lists[parameter], self.function.value_lists[argument]);
            if let Some(resident) = expected(self, parameter) {
                self.add_move(Place::Register(resident.register), argument);
            } else if self.webs.id(parameter) == self.webs.id(argument) && liveness.value(argument).recipe == NONE {
                if !liveness.value(parameter).uses.is_empty() {
                    self.store(argument);
                }
            } else if !liveness.value(parameter).uses.is_empty() {
                // The slot is written here, so no web that is live here may share it.
                let web = self.webs.id(parameter);
                self.webs.webs[web as usize].ranges.push(Span { start: self.point, end: self.point + 2 });
                self.add_move(Place::Slot(web), argument);
            }
        }
        self.show_state(exit, false);
        if !self.scratch.moves.is_empty() {
            let residents =
                self.scratch.residents[entry.range()].iter().filter(|resident| resident.value != Value::NONE);
            self.resolve_moves(
                self.arriving_registers() | residents.map(|resident| resident.register.index()).collect(),
            );
        }
    }

    fn add_move(&mut self, to: Place, value: Value) {
        let (from, class) = (self.source(value), self.function.classes[value.index()]);
        if from != to {
            self.scratch.moves.push(Move { to, from, class });
        }
    }
}
