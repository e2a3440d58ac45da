//! What is in registers on entry to a block: what its one predecessor left, or what most of several did.
//!
//! Invariants:
//! - The registers of an entry state do not overlap, and each is in the class of its value.
//! - Any such state is right, since `edges` later makes every predecessor meet it. The votes only make that cheap.

use tenon_abi::{Instruction, Register, Value};

use super::NONE;
use super::liveness::Incoming;
use super::walk::Walk;
use crate::Mask;

/// The share of arrivals on which a value must be in a register to stay in one: with a home, and without.
const HOMED_SHARE: f32 = 0.45;
const HOMELESS_SHARE: f32 = 0.9;
/// The share of arrivals on which a value must be in one other register to stay there instead of going home.
const AWAY_SHARE: f32 = 0.75;

/// What the predecessors say about one value, each by the frequency of its edge.
#[derive(Clone, Copy)]
pub(super) struct Vote {
    pub value: Value,
    /// The register that it is in on most arrivals, if any has a majority, and by what margin.
    pub register: Register,
    margin: f32,
    /// How often it is in some register.
    pub present: f32,
    pub clean: bool,
}

impl Walk<'_> {
    /// Sets the register file for the block at `position`. It now holds the exit state of the one at `current`.
    pub fn enter_block(&mut self, position: u32, current: u32, all_in_memory: bool) {
        let start = self.block.points.start;
        let has_parameters = !self.function.block(self.block.block).parameters.is_empty();
        if let (&[Incoming { source, .. }], false) =
            (self.liveness.incoming_of(position), has_parameters || all_in_memory)
        {
            if source == current {
                for register in self.occupied.iter() {
                    if !self.liveness.is_live(self.holders[register], start) {
                        self.release(self.holders[register]);
                    }
                }
                return;
            }
            self.release_all();
            for index in self.scratch.blocks[source as usize].exit.range() {
                let resident = self.scratch.residents[index];
                if resident.value != Value::NONE && self.liveness.is_live(resident.value, start) {
                    self.assign(resident.value, resident.register, resident.clean);
                }
            }
            return;
        }
        self.release_all();
        if !all_in_memory && position > 0 {
            let mut votes = std::mem::take(&mut self.scratch.votes);
            let total = self.count_votes(position, &mut votes);
            if self.has_later_entries(position) {
                self.vote_for_homes(&mut votes, total);
            }
            if !self.enter_loop(position, &mut votes, total) {
                self.follow_votes(&mut votes, total);
            }
            votes.drain(..).for_each(|vote| self.scratch.values[vote.value.index()].entry = NONE);
            self.scratch.votes = votes;
        }
        self.scratch.blocks[position as usize].entry = Some(self.save_state());
    }

    /// The registers in which the unwinder hands values to the current block.
    pub fn arriving_registers(&self) -> Mask {
        let first = self.function.instructions_of(self.block.block).first();
        let operands =
            first.filter(|first| first.opcode == Instruction::LIVE_IN).map(|first| self.function.operands_of(first));
        let fixed = operands
            .unwrap_or_default()
            .iter()
            .map(|operand| operand.fixed_register().unwrap_or(Register(operand.id as u16)));
        fixed.map(Register::index).collect()
    }

    /// The vote on `value`, added now if there is none.
    #[inline]
    pub fn vote<'v>(&mut self, votes: &'v mut Vec<Vote>, value: Value) -> &'v mut Vote {
        let entry = &mut self.scratch.values[value.index()].entry;
        if *entry == NONE {
            *entry = votes.len() as u32;
            votes.push(Vote { value, register: Register::NONE, margin: 0.0, present: 0.0, clean: true });
        }
        &mut votes[*entry as usize]
    }

    /// Asks the predecessors that have been walked, and returns the summed frequency of their edges.
    fn count_votes(&mut self, position: u32, votes: &mut Vec<Vote>) -> f32 {
        let (liveness, mut total) = (self.liveness, 0.0);
        let parameters = self.function.block(self.block.block).parameters;
        for incoming in liveness.incoming_of(position).iter().take_while(|incoming| incoming.source < position) {
            let edge = self.function.edges[incoming.edge as usize];
            let frequency = (liveness.blocks[incoming.source as usize].frequency * edge.probability).max(1e-12);
            total += frequency;
            let exit = self.scratch.blocks[incoming.source as usize].exit;
            for index in exit.range() {
                let resident = self.scratch.residents[index];
                if resident.value != Value::NONE && liveness.is_live_in(resident.value, self.point) {
                    self.vote(votes, resident.value).cast(resident.register, resident.clean, frequency);
                }
            }
            if parameters.is_empty() {
                continue;
            }
            self.show_state(exit, true);
            for (parameter, argument) in parameters.range().zip(edge.arguments.range()) {
                let (parameter, argument) = (self.function.value_lists[parameter], self.function.value_lists[argument]);
                if liveness.value(parameter).uses.is_empty() {
                    continue;
                }
                let register = self.register(argument);
                let is_in_place = self.source(argument) == self.slot(parameter);
                self.vote(votes, parameter).cast(register, false, if is_in_place { 0.0 } else { frequency });
            }
            self.show_state(exit, false);
        }
        total
    }

    /// Whether a block that is yet to be walked leads here, other than from within a loop that starts here. That happens
    /// in a cycle with several entries.
    fn has_later_entries(&self, position: u32) -> bool {
        let around = self.liveness.loops.get(self.block.in_loop as usize).map(|facts| facts.positions);
        let end =
            around.filter(|positions| positions.start == position).map_or(position + 1, |positions| positions.end);
        self.liveness.incoming_of(position).last().is_some_and(|incoming| incoming.source >= end)
    }

    /// The edges that have voted may be the rare ones, and homes are all that the others can know beforehand.
    fn vote_for_homes(&self, votes: &mut [Vote], total: f32) {
        for vote in votes {
            vote.register = self.webs.home(vote.value);
            vote.present = if vote.register == Register::NONE { 0.0 } else { total };
        }
    }

    fn follow_votes(&mut self, votes: &mut [Vote], total: f32) {
        let arriving = self.description.aliases_of(self.arriving_registers());
        for vote in votes.iter_mut() {
            let home = self.webs.home(vote.value);
            if vote.present < total * if home == Register::NONE { HOMELESS_SHARE } else { HOMED_SHARE } {
                vote.present = 0.0;
            } else if home != Register::NONE
                && (vote.register == home || vote.margin < (2.0 * AWAY_SHARE - 1.0) * total)
            {
                self.settle(vote, home, arriving);
            }
        }
        for vote in votes.iter().filter(|vote| vote.present > 0.0) {
            self.settle(vote, vote.register, arriving);
        }
        for vote in votes.iter().filter(|vote| vote.present > 0.0) {
            if self.register(vote.value) == Register::NONE {
                let free = self.members(vote.value) - self.blocked - self.plan.untouched - arriving;
                let register = self.choose_free(vote.value, free, self.point + 1);
                self.settle(vote, register.unwrap_or(Register::NONE), arriving);
            }
        }
    }

    /// Puts the value of `vote` in `register` on entry, unless it has a register already or that one will not do.
    pub fn settle(&mut self, vote: &Vote, register: Register, arriving: Mask) {
        let value = vote.value;
        if self.register(value) != Register::NONE
            || !(self.members(value) - self.blocked - arriving).contains(register.index())
        {
            return;
        }
        if self.liveness.value(value).def == self.point + 1 {
            self.define(value, register, true);
        } else {
            self.assign(value, register, vote.clean);
        }
    }
}

impl Vote {
    /// One step of a weighted majority vote.
    #[inline]
    fn cast(&mut self, register: Register, clean: bool, frequency: f32) {
        self.present += frequency;
        self.clean &= clean;
        if register == self.register {
            self.margin += frequency;
        } else if register != Register::NONE {
            self.margin -= frequency;
            if self.margin < 0.0 {
                (self.register, self.margin) = (register, -self.margin);
            }
        }
    }
}
