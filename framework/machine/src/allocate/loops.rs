//! What is in registers on entry to a loop.
//!
//! The plan is revised for the loop's duration: the values that it uses most get homes, if need be those of values
//! that it uses less. A value that only passes through keeps its register on trial. If the loop turns out to need
//! that register, the value is struck from all its blocks, and so is stored before the loop and reloaded after it.
//!
//! Invariants:
//! - Every home that a loop changes is put back when the walk leaves that loop.
//! - A value is struck from the saved states of all the loop's blocks or of none, so no edge within the loop reloads
//!   it.

use tenon_abi::{Instruction, Register, Value};

use super::joins::Vote;
use super::liveness::LoopFacts;
use super::walk::Walk;
use crate::Mask;

/// A loop with more levels of loops inside it is entered like any join, so that no code is scanned more often.
const HEIGHT_LIMIT: u32 = 8;

/// The values from outside a loop that have homes to lend it, each with the weight of its uses there.
type Lenders = smallvec::SmallVec<[(f32, Value); 32]>;

struct OpenLoop {
    facts: LoopFacts,
    entry_frequency: f32,
    /// The lengths of these lists when the loop was entered.
    old_homes: usize,
    on_trial: usize,
    stores: usize,
    residents: usize,
}

#[derive(Default)]
pub(super) struct LoopScratch {
    open: Vec<OpenLoop>,
    /// Webs whose home a loop has changed, with the home to go back to.
    old_homes: Vec<(u32, Register)>,
    /// Values that pass through, with their disturbance before the loop.
    on_trial: Vec<(Value, f32)>,
    /// For each web, the weight of its uses in the loop being entered.
    weights: Vec<f32>,
    ranking: Vec<(f32, Vote)>,
}

impl LoopScratch {
    pub fn reset(&mut self, webs: usize) {
        self.open.clear();
        self.old_homes.clear();
        self.on_trial.clear();
        self.weights.clear();
        self.weights.resize(webs, 0.0);
    }
}

impl Walk<'_> {
    /// Sets the register file if the block at `position` heads a loop, which is entered `entry_frequency` times.
    pub fn enter_loop(&mut self, position: u32, votes: &mut Vec<Vote>, entry_frequency: f32) -> bool {
        let facts = self.liveness.loops.get(self.block.in_loop as usize);
        let Some(&facts) = facts.filter(|facts| facts.positions.start == position && facts.height <= HEIGHT_LIMIT)
        else {
            return false;
        };
        let scratch = &mut *self.scratch;
        let (old_homes, on_trial) = (scratch.loops.old_homes.len(), scratch.loops.on_trial.len());
        let (stores, residents) = (scratch.stores.len(), scratch.residents.len());
        scratch.loops.open.push(OpenLoop { facts, entry_frequency, old_homes, on_trial, stores, residents });

        let mut ranking = std::mem::take(&mut self.scratch.loops.ranking);
        self.rank(facts, votes, &mut ranking);
        let calls = self.liveness.call_frequency(facts.points);
        self.revise_homes(facts, &ranking, calls, entry_frequency);

        let arriving = self.description.aliases_of(self.arriving_registers());
        let clobbers = self.liveness.call_clobbers;
        let mut unsafe_to_keep = self.plan.occupancy.query(facts.points);
        if calls > entry_frequency / 2.0 {
            unsafe_to_keep |= clobbers;
        }
        for (weight, vote) in &ranking {
            let (value, home) = (vote.value, self.webs.home(vote.value));
            let is_present = vote.present * 2.0 >= entry_frequency;
            let is_phi = self.liveness.value(value).def == self.point + 1;
            let passes =
                !is_phi && self.liveness.next_use(value, self.point).is_none_or(|next| next >= facts.points.end);
            if passes && is_present && !unsafe_to_keep.contains(vote.register.index()) {
                self.settle(vote, vote.register, arriving);
            }
            let reloads = if clobbers.contains(home.index()) { calls } else { 0.0 };
            let loads = if is_present { -entry_frequency / 2.0 } else { entry_frequency };
            if *weight >= reloads + loads {
                self.settle(vote, home, arriving);
            }
            if passes && self.register(value) != Register::NONE {
                self.scratch.loops.on_trial.push((value, self.scratch.values[value.index()].disturbance));
            }
        }
        self.scratch.loops.ranking = ranking;
        true
    }

    /// Lists the values that the loop uses or that arrive in registers, with the most used first.
    fn rank(&mut self, facts: LoopFacts, votes: &mut Vec<Vote>, ranking: &mut Vec<(f32, Vote)>) {
        let liveness = self.liveness;
        let last = &liveness.blocks[facts.positions.end as usize - 1];
        let uses = &liveness.uses[self.block.uses.start as usize..last.uses.end as usize];
        for entry in uses {
            if let Some(weight) = self.scratch.loops.weights.get_mut(self.webs.id(entry.value) as usize) {
                *weight += entry.weight;
                if liveness.value(entry.value).def < self.point {
                    self.vote(votes, entry.value);
                }
            }
        }
        ranking.clear();
        let weights = &mut self.scratch.loops.weights;
        let weight = |value| weights.get(self.webs.id(value) as usize).copied().unwrap_or(0.0);
        // A constant is cheaper to make than a value is to load, and a phi has to be stored as well.
        let factor = |value| match liveness.value(value) {
            facts if facts.recipe != super::NONE => 0.75,
            facts if facts.def == self.point + 1 => 1.5,
            _ => 1.0,
        };
        ranking.extend(votes.iter().map(|&vote| (weight(vote.value) * factor(vote.value), vote)));
        ranking.sort_by(|a, b| b.0.total_cmp(&a.0));
        // Unless there are many more webs than uses, clearing all is quicker than finding those that were used.
        if weights.len() <= 32 * uses.len() {
            return weights.fill(0.0);
        }
        for entry in uses {
            if let Some(weight) = weights.get_mut(self.webs.id(entry.value) as usize) {
                *weight = 0.0;
            }
        }
    }

    fn revise_homes(&mut self, facts: LoopFacts, ranking: &[(f32, Vote)], calls: f32, entry_frequency: f32) {
        let (liveness, description) = (self.liveness, self.description);
        let mut taken = self.plan.occupancy.query(facts.points);
        let lends = |vote: &Vote| liveness.value(vote.value).def < facts.points.start;
        let mut lenders: Lenders = (ranking.iter().rev())
            .filter(|(_, vote)| lends(vote) && self.webs.home(vote.value) != Register::NONE)
            .map(|(weight, vote)| (*weight, vote.value))
            .collect();
        for &(weight, Vote { value, register, .. }) in ranking.iter().take_while(|entry| entry.0 > entry_frequency) {
            let (home, class) = (self.webs.home(value), self.webs.webs[self.webs.id(value) as usize].class);
            let destroyed = if calls * 2.0 > weight { liveness.call_clobbers } else { Mask::EMPTY };
            if home != Register::NONE && !destroyed.contains(home.index()) {
                continue;
            }
            let wanted = description.class(class).members - destroyed;
            let free = wanted - taken;
            let stays = Some(register).filter(|register| free.contains(register.index()));
            let gain = weight - entry_frequency;
            if let Some(new) = stays.or_else(|| self.plan.pick(description, liveness, class, free, gain)) {
                taken |= self.aliases(new);
                self.plan.occupancy.insert(facts.points, self.aliases(new));
                self.set_home(value, new);
            } else if let Some(at) = lenders.iter().position(|lender| wanted.contains(self.webs.home(lender.1).index()))
                && lenders[at].0 + 2.0 * entry_frequency < gain
            {
                let (_, lender) = lenders.remove(at);
                self.set_home(value, self.webs.home(lender));
                self.set_home(lender, Register::NONE);
            } else if description.class(class).has_tuples {
                self.borrow_tuple(value, wanted, gain - 2.0 * entry_frequency, ranking, &mut lenders);
            }
        }
    }

    /// Gives `value` one of the `wanted` tuples, if the lenders that are at home in its parts lose less than `gain`.
    #[cold]
    fn borrow_tuple(&mut self, value: Value, wanted: Mask, gain: f32, ranking: &[(f32, Vote)], lenders: &mut Lenders) {
        let is_in = |walk: &Self, tuple, other| walk.aliases(tuple).contains(walk.webs.home(other).index());
        let loss = |tuple: Register| -> f32 {
            let weight =
                |other| lenders.iter().find(|lender| lender.1 == other).map_or(f32::INFINITY, |lender| lender.0);
            ranking.iter().map(|entry| entry.1.value).filter(|&other| is_in(self, tuple, other)).map(weight).sum()
        };
        let cheapest = wanted.registers().map(|tuple| (loss(tuple), tuple)).min_by(|a, b| a.0.total_cmp(&b.0));
        let Some((_, tuple)) = cheapest.filter(|cheapest| cheapest.0 < gain) else { return };
        lenders.retain(|&mut (_, lender)| {
            let lends = is_in(self, tuple, lender);
            if lends {
                self.set_home(lender, Register::NONE);
            }
            !lends
        });
        self.set_home(value, tuple);
    }

    fn set_home(&mut self, value: Value, home: Register) {
        let web = self.webs.id(value);
        self.scratch.loops.old_homes.push((web, std::mem::replace(&mut self.webs.webs[web as usize].home, home)));
    }

    /// Closes the loops that end before the block at `position`. Says whether that changed any saved state.
    pub fn leave_loops(&mut self, position: u32) -> bool {
        let mut changed = false;
        while let Some(open) = self.scratch.loops.open.pop_if(|open| open.facts.positions.end == position) {
            let scratch = &mut *self.scratch;
            let mut struck = smallvec::SmallVec::<[Value; 16]>::new();
            for (value, before) in scratch.loops.on_trial.drain(open.on_trial..) {
                let tolerated = if self.webs.home(value) == Register::NONE { 0.0 } else { open.entry_frequency / 2.0 };
                if scratch.values[value.index()].disturbance - before > tolerated {
                    struck.push(value);
                }
            }
            for (web, home) in scratch.loops.old_homes.drain(open.old_homes..).rev() {
                self.webs.webs[web as usize].home = home;
            }
            if struck.is_empty() {
                continue;
            }
            changed = true;
            for resident in
                scratch.residents[open.residents..].iter_mut().filter(|resident| struck.contains(&resident.value))
            {
                resident.value = Value::NONE;
            }
            for store in scratch.stores[open.stores..].iter_mut().filter(|store| struck.contains(&store.value)) {
                scratch.code[store.site as usize].opcode = Instruction::NONE;
                store.frequency = 0.0;
            }
        }
        changed
    }
}
