//! The walk's register file: who is where, which register to take next, and whom to evict.
//!
//! Invariants:
//! - `blocked` is the registers that overlap an occupied one, and `blockers` counts how many others each overlaps.
//!   Only `assign` and `release` change them.

use tenon_abi::{Register, Value};

use super::NONE;
use super::moves::{Move, Place};
use super::walk::{Resident, Scratch, Store, Walk};
use crate::{Mask, Span};

/// Added to the distance of a use that lies beyond the current loop.
const BEYOND_LOOP: u64 = 1 << 36;

impl Walk<'_> {
    #[inline]
    pub fn register(&self, value: Value) -> Register {
        self.scratch.values[value.index()].register
    }

    #[inline]
    pub fn aliases(&self, register: Register) -> Mask {
        self.description.register(register).aliases
    }

    /// The registers that `value` may stay in.
    #[inline]
    pub fn members(&self, value: Value) -> Mask {
        self.description.class(self.function.classes[value.index()]).members
    }

    #[inline(always)]
    pub fn assign(&mut self, value: Value, register: Register, clean: bool) {
        debug_assert!(!self.blocked.contains(register.index()) && self.register(value) == Register::NONE);
        let state = &mut self.scratch.values[value.index()];
        (state.register, state.clean) = (register, clean);
        self.holders[register.index()] = value;
        self.occupied.insert(register.index());
        self.blocked.insert(register.index());
        self.plan.untouched.remove(register.index());
        for alias in &self.description.register(register).alias_list {
            self.blockers[alias.index()] += 1;
            self.blocked.insert(alias.index());
            self.plan.untouched.remove(alias.index());
        }
    }

    /// Frees the register of `value`, if it has one, without saving anything.
    #[inline(always)]
    pub fn release(&mut self, value: Value) {
        let state = &mut self.scratch.values[value.index()];
        let register = std::mem::replace(&mut state.register, Register::NONE);
        if register == Register::NONE {
            return;
        }
        state.clean = true;
        self.occupied.remove(register.index());
        self.blocked.remove(register.index());
        for alias in &self.description.register(register).alias_list {
            self.blockers[alias.index()] -= 1;
            if self.blockers[alias.index()] == 0 {
                self.blocked.remove(alias.index());
            }
        }
    }

    pub fn release_all(&mut self) {
        for register in self.occupied.iter() {
            let state = &mut self.scratch.values[self.holders[register].index()];
            (state.register, state.clean) = (Register::NONE, true);
        }
        if self.blocked != self.occupied {
            self.blockers = [0; Mask::CAPACITY];
        }
        (self.occupied, self.blocked) = (Mask::EMPTY, Mask::EMPTY);
    }

    pub fn save_state(&mut self) -> Span {
        let Scratch { values, residents, .. } = &mut *self.scratch;
        let start = residents.len();
        for register in self.occupied.registers() {
            let value = self.holders[register.index()];
            residents.push(Resident { value, register, clean: values[value.index()].clean });
        }
        Span::new(start, residents.len())
    }

    /// Makes `register` and `clean` of the values answer for a saved state, or, without `visible`, undoes that. The
    /// register file itself must be empty, and stays so.
    pub fn show_state(&mut self, state: Span, visible: bool) {
        for resident in &self.scratch.residents[state.range()] {
            if let Some(value) = self.scratch.values.get_mut(resident.value.index()) {
                (value.register, value.clean) =
                    if visible { (resident.register, resident.clean) } else { (Register::NONE, true) };
            }
        }
    }

    /// Makes sure that `value` is clean.
    pub fn store(&mut self, value: Value) {
        let state = &mut self.scratch.values[value.index()];
        if !std::mem::replace(&mut state.clean, true) {
            let register = state.register;
            self.store_from(value, register);
        }
    }

    pub fn store_from(&mut self, value: Value, register: Register) {
        self.scratch.stores.push(Store { value, site: self.scratch.code.len() as u32, frequency: self.frequency });
        let (to, class) = (self.slot(value), self.function.classes[value.index()]);
        self.emit_move(Move { to, from: Place::Register(register), class });
    }

    pub fn slot(&mut self, value: Value) -> Place {
        Place::Slot(self.webs.ensure(self.function, self.liveness, value))
    }

    /// Where `value` can be had from.
    #[inline]
    pub fn source(&mut self, value: Value) -> Place {
        match (self.register(value), self.liveness.value(value).recipe) {
            (Register::NONE, NONE) => self.slot(value),
            (Register::NONE, recipe) => Place::Recipe(recipe),
            (register, _) => Place::Register(register),
        }
    }

    /// Brings `value`, which is in no register, into the free `register`.
    pub fn load(&mut self, value: Value, register: Register) {
        let (from, class) = (self.source(value), self.function.classes[value.index()]);
        self.emit_move(Move { to: Place::Register(register), from, class });
        self.assign(value, register, true);
    }

    /// Picks one of the non-empty `candidates` for `value` to be in from `point` on, and evicts what is in its way.
    #[inline]
    pub fn take(&mut self, value: Value, candidates: Mask, point: u32) -> Register {
        let register = self.choose(value, candidates, self.blocked, point);
        if self.blocked.contains(register.index()) {
            for other in (self.aliases(register) & self.occupied).iter() {
                let victim = self.holders[other];
                self.scratch.values[victim.index()].disturbance += self.frequency;
                self.store(victim);
                self.release(victim);
            }
        }
        register
    }

    /// The best of the non-empty `candidates` for `value`; one of the `blocked` ones only where that is cheaper.
    #[inline]
    pub fn choose(&self, value: Value, candidates: Mask, blocked: Mask, point: u32) -> Register {
        let home = self.webs.home(value);
        if candidates.contains(home.index()) && (!blocked.contains(home.index()) || self.is_disposable(home)) {
            return home;
        }
        let free = candidates - blocked;
        if let Some(register) = self.choose_free(value, free - self.plan.untouched, point) {
            return register;
        }
        let victim = (candidates & blocked).registers().max_by_key(|&register| self.idleness(register));
        let fresh = || self.choose_free(value, free, point);
        (victim.filter(|&victim| self.is_disposable(victim)).or_else(fresh).or(victim)).expect("a candidate")
    }

    /// The best of the `free` registers for `value`: one that suits its uses and that is not promised to another.
    #[inline]
    pub fn choose_free(&self, value: Value, free: Mask, point: u32) -> Option<Register> {
        let facts = self.liveness.value(value);
        if free.contains(self.webs.home(value).index()) {
            return Some(self.webs.home(value));
        }
        if free.contains(facts.hint.index()) && self.webs.id(value) == NONE {
            return Some(facts.hint);
        }
        if free.is_empty() {
            return None;
        }
        let class = self.description.class(facts.class);
        let suitable = free & class.members;
        let unpromised = suitable - self.promised(value, point);
        if unpromised.contains(facts.hint.index()) {
            return Some(facts.hint);
        }
        let best = if unpromised.is_empty() { suitable } else { unpromised };
        class.order.iter().copied().find(|register| best.contains(register.index())).or_else(|| free.registers().next())
    }

    /// The homes that are claimed while `value` stays live in this block, from `point` on.
    #[inline]
    pub fn promised(&self, value: Value, point: u32) -> Mask {
        let end = self.liveness.live_until(value, point).map_or(point + 1, |end| end.min(self.block.points.end));
        self.plan.occupancy.query(Span { start: point, end })
    }

    /// Whether all that blocks `register` is spare copies that this block does not read again.
    fn is_disposable(&self, register: Register) -> bool {
        (self.aliases(register) & self.occupied).registers().all(|register| {
            let value = self.holders[register.index()];
            self.scratch.values[value.index()].clean
                && self.webs.home(value) == Register::NONE
                && self.liveness.next_use(value, self.point).is_none_or(|point| point >= self.block.points.end)
        })
    }

    /// How long it is until anything in `register` is missed.
    fn idleness(&self, register: Register) -> u64 {
        let holders = (self.aliases(register) & self.occupied).iter().map(|register| self.holders[register]);
        holders.map(|value| self.distance(value)).min().unwrap_or(u64::MAX)
    }

    /// The distance to the next use of `value`, stretched where losing its register costs less.
    fn distance(&self, value: Value) -> u64 {
        let (liveness, point) = (self.liveness, self.point);
        let next = liveness.next_use(value, point);
        let ahead = next.map_or(BEYOND_LOOP, |next| u64::from(next - point));
        let distance = match liveness.loops.get(self.block.in_loop as usize).map(|around| around.points) {
            Some(around) if next.is_none_or(|next| next >= around.end) => {
                match liveness.next_use(value, around.start) {
                    Some(first) if first < around.end => u64::from(around.end - point + first - around.start),
                    _ => BEYOND_LOOP + ahead,
                }
            }
            _ => ahead,
        };
        let is_spare = self.webs.home(value) == Register::NONE && next.is_none_or(|next| next >= self.block.points.end);
        distance << (u32::from(self.scratch.values[value.index()].clean) + 2 * u32::from(is_spare))
    }
}
