//! Chooses a home register for each web that deserves one, most valuable first.
//!
//! Homes never conflict with each other. A home that calls destroy is allowed: the walk then saves the value around
//! those calls, which is right when they are rare.
//!
//! Invariants:
//! - Two webs that are live at one point never have homes that overlap.
//! - A home is only a preference: the code is right whatever the homes are.

use tenon_abi::{Register, RegisterClass};

use super::NONE;
use super::liveness::Liveness;
use super::occupancy::Occupancy;
use super::webs::{Web, Webs};
use crate::{Description, Function, Mask};

#[derive(Default)]
pub(super) struct Plan {
    pub occupancy: Occupancy,
    /// The callee-saved registers that nothing uses yet.
    pub untouched: Mask,
    /// The first few registers of each class, which are left to short-lived values. Tuples are too few for that.
    temporaries: Vec<Mask>,
    callee_saved_cost: f32,
    /// The numbers of webs, each below its priority.
    queue: Vec<u64>,
}

impl Web {
    /// What it costs to keep it in no register.
    fn memory_cost(&self) -> f32 {
        if self.is_constant { (self.uses - self.defs) / 2.0 } else { self.uses + self.defs }
    }

    /// What it costs to keep it in a register that calls destroy.
    fn saving_cost(&self) -> f32 {
        if self.is_constant { self.calls / 2.0 } else { self.calls + self.calls.min(self.defs) }
    }
}

impl Plan {
    pub fn choose_homes(
        &mut self,
        function: &Function,
        description: &Description,
        liveness: &Liveness,
        webs: &mut Webs,
    ) {
        self.occupancy.reset(liveness.point_count());
        self.untouched = description.callee_saved_aliases();
        self.callee_saved_cost = description.callee_saved_cost() * liveness.blocks[0].frequency;
        self.temporaries.clear();
        self.temporaries.extend(description.classes().iter().map(|class| -> Mask {
            let count = if class.has_tuples { 0 } else { (class.order.len() / 4).min(3) };
            class.order.iter().take(count).map(|register| register.index()).collect()
        }));
        if !liveness.tuples.is_empty() {
            self.house_tuples(function, description, liveness, webs);
        }

        // Webs that cross calls get the first pick of the registers that survive them.
        let crossing_gain = |web: &Web| web.memory_cost().min(web.saving_cost());
        self.enqueue(webs, crossing_gain);
        while let Some(entry) = self.queue.pop() {
            let web = &mut webs.webs[entry as u32 as usize];
            self.house(description, liveness, web, liveness.call_clobbers, crossing_gain(web));
        }
        let gain = |web: &Web| if web.home == Register::NONE { web.memory_cost() - web.saving_cost() } else { 0.0 };
        self.enqueue(webs, gain);
        while let Some(entry) = self.queue.pop() {
            let web = &mut webs.webs[entry as u32 as usize];
            self.house(description, liveness, web, Mask::EMPTY, gain(web));
        }

        // Other short-lived values then keep clear of the registers that arguments are computed into.
        for &value in &liveness.defined {
            let facts = liveness.value(value);
            if facts.hint != Register::NONE && facts.recipe == NONE && webs.id(value) == NONE {
                self.occupancy.insert(liveness.ranges_of(value)[0], description.register(facts.hint).aliases);
            }
        }
    }

    /// Queues the webs with something to gain. A long one blocks more others, so it must gain somewhat more.
    fn enqueue(&mut self, webs: &Webs, gain: impl Fn(&Web) -> f32) {
        for (id, web) in webs.webs.iter().enumerate().filter(|(_, web)| !web.ranges.is_empty() && gain(web) > 0.0) {
            let length: usize = web.ranges.iter().map(|range| range.len()).sum();
            self.queue.push(u64::from((gain(web) / (length as f32).sqrt().sqrt()).to_bits()) << 32 | id as u64);
        }
        self.queue.sort_unstable();
    }

    fn house(&mut self, description: &Description, liveness: &Liveness, web: &mut Web, excluded: Mask, gain: f32) {
        let mut free = description.class(web.class).members - excluded;
        for &range in &web.ranges {
            free -= self.occupancy.query(range);
            if free.is_empty() {
                return;
            }
        }
        let hinted = Some(web.hint).filter(|hint| free.contains(hint.index()));
        if let Some(home) = hinted.or_else(|| self.pick(description, liveness, web.class, free, gain)) {
            self.give_home(description, web, home);
        }
    }

    #[inline]
    pub fn give_home(&mut self, description: &Description, web: &mut Web, home: Register) {
        web.home = home;
        let aliases = description.register(home).aliases;
        self.untouched -= aliases;
        web.ranges.iter().for_each(|&range| self.occupancy.insert(range, aliases));
    }

    /// The best of the `free` registers for a long-lived value that would `gain` so much from one.
    pub fn pick(
        &self,
        description: &Description,
        liveness: &Liveness,
        class: RegisterClass,
        free: Mask,
        gain: f32,
    ) -> Option<Register> {
        let (order, saved) = (&description.class(class).order, description.callee_saved_aliases());
        let among = |set: Mask| order.iter().copied().filter(move |register| set.contains(register.index()));
        let volatile = free - saved - self.temporaries[class.index()];
        if let Some(set) = [volatile - liveness.contested, volatile].into_iter().find(|set| !set.is_empty()) {
            return among(set).next();
        }
        let fresh = if gain > self.callee_saved_cost { free & saved } else { Mask::EMPTY };
        among([(free & saved) - self.untouched, fresh].into_iter().find(|set| !set.is_empty())?).next()
    }
}
