//! Webs: sets of values with disjoint ranges that want one register and share one spill slot.
//!
//! A value that stays within its block, crosses no call and has no affinity gets a web only if it is spilled.
//!
//! Invariants:
//! - No two values of a web are live at one point, so one slot, and one register, can serve them all.
//! - Some register class suits every value of a web.
//! - A value that is live across a call that returns twice joins no other, since the second return may read its slot.

use std::collections::BTreeMap;

use smallvec::SmallVec;
use tenon_abi::{Register, RegisterClass, Value};

use super::NONE;
use super::liveness::{Affinity, Liveness, narrowed};
use crate::{Description, Function, Span};

/// A web of more ranges than this grows as a tree, since inserting into its list would be quadratic.
const LONGEST_LIST: usize = 256;
/// A tie counts for a little less than a phi that is as hot, so that a commutative instruction follows the phi's lead.
const TIE_WEIGHT: f32 = 0.95;

pub(super) struct Web {
    parent: u32,
    /// Sorted and disjoint; empty once it has joined another web.
    pub ranges: SmallVec<[Span; 2]>,
    /// While coalescing, the ranges of a large web instead: the end for each start.
    tree: BTreeMap<u32, u32>,
    /// The class that suits all its values, and the class that sizes its slot.
    pub class: RegisterClass,
    pub slot_class: RegisterClass,
    pub hint: Register,
    /// The register that it should be in, or `NONE`.
    pub home: Register,
    /// It is one value that can be rematerialized.
    pub is_constant: bool,
    /// The summed frequencies of its uses, of its definitions, and of the calls that it crosses.
    pub uses: f32,
    pub defs: f32,
    pub calls: f32,
}

#[derive(Default)]
pub(super) struct Webs {
    pub webs: Vec<Web>,
    of_value: Vec<u32>,
    /// The affinities that may be met, each by its position below its rank.
    queue: Vec<u128>,
}

impl Webs {
    /// Makes the webs, hottest affinity first. A use that this turns into no move at all loses its weight.
    pub fn coalesce(&mut self, function: &Function, description: &Description, liveness: &mut Liveness) {
        self.webs.clear();
        self.of_value.clear();
        self.of_value.resize(liveness.values.len(), NONE);
        // Virtual registers need no homes, and so no webs but those that affinities make.
        let candidates = if description.allocates() { &liveness.defined[..] } else { &[] };
        for &value in candidates {
            let (facts, ranges) = (liveness.value(value), liveness.ranges_of(value));
            let calls: f32 = ranges.iter().map(|&range| liveness.call_frequency(range)).sum();
            let points = liveness.blocks[facts.position as usize].points;
            if calls > 0.0 || ranges.len() > 1 || ranges[0].end >= points.end || facts.def == points.start + 1 {
                let web = self.ensure(function, liveness, value);
                self.webs[web as usize].calls = calls;
            }
        }
        // Equally hot ones go in program order, in which a web grows at its end. Ties go backwards, from where a result
        // is wanted to where its chain starts.
        self.queue.clear();
        for (index, &Affinity { from, frequency, is_tie, point, .. }) in (0..).zip(&liveness.affinities) {
            let value = liveness.uses[from as usize].value;
            let (weight, place) = if is_tie { (frequency * TIE_WEIGHT, !point) } else { (frequency, point) };
            if !is_tie || (liveness.value(value).recipe == NONE && !liveness.is_live(value, point + 1)) {
                self.queue.push(u128::from(!weight.to_bits()) << 64 | u128::from(place) << 32 | index);
            }
        }
        self.queue.sort_unstable();
        let mut hinted = Value::NONE;
        for position in 0..self.queue.len() {
            let affinity = liveness.affinities[self.queue[position] as u32 as usize];
            let entry = liveness.uses[affinity.from as usize];
            // The walk sees to a chain of short-lived values by itself, once it knows where the chain should end.
            if affinity.is_tie && self.id(affinity.to) == NONE && self.id(entry.value) == NONE {
                let hint = liveness.value(affinity.to).hint;
                let facts = &mut liveness.values[entry.value.index()];
                if facts.hint == Register::NONE && std::mem::replace(&mut hinted, affinity.to) != affinity.to {
                    facts.hint = hint;
                }
                continue;
            }
            let outlives_return = |value| liveness.returns_twice.iter().any(|&point| liveness.is_live(value, point));
            if outlives_return(affinity.to) || outlives_return(entry.value) {
                continue;
            }
            let (a, b) = (self.ensure(function, liveness, affinity.to), self.ensure(function, liveness, entry.value));
            let is_argument = entry.point % 2 == 1;
            if self.join(description, a, b) && is_argument {
                liveness.uses[affinity.from as usize].weight = 0.0;
            } else if is_argument {
                let root = self.root(a);
                self.webs[root as usize].defs += affinity.frequency;
            }
        }
        self.webs.iter_mut().for_each(Web::flatten);
        for web in 0..self.webs.len() {
            self.webs[web].parent = self.root(web as u32);
        }
        for value in &liveness.defined {
            let id = &mut self.of_value[value.index()];
            *id = self.webs.get(*id as usize).map_or(NONE, |web| web.parent);
        }
        for entry in if description.allocates() { &liveness.uses[..] } else { &[] } {
            if let Some(web) = self.webs.get_mut(self.of_value[entry.value.index()] as usize) {
                web.uses += entry.weight;
            }
        }
    }

    /// The web of `value`, made now if it has none.
    #[inline]
    pub fn ensure(&mut self, function: &Function, liveness: &Liveness, value: Value) -> u32 {
        if self.of_value[value.index()] == NONE {
            self.add_for(function, liveness, value);
        }
        self.of_value[value.index()]
    }

    fn add_for(&mut self, function: &Function, liveness: &Liveness, value: Value) {
        let facts = liveness.value(value);
        let block = &liveness.blocks[facts.position as usize];
        let id = self.add(function.classes[value.index()], liveness.ranges_of(value));
        let web = &mut self.webs[id as usize];
        (web.class, web.hint, web.is_constant) = (facts.class, facts.hint, facts.recipe != NONE);
        web.defs = if facts.def == block.points.start + 1 { 0.0 } else { block.frequency };
        self.of_value[value.index()] = id;
    }

    /// A web that holds no value yet.
    #[inline]
    pub fn add(&mut self, class: RegisterClass, ranges: &[Span]) -> u32 {
        let id = self.webs.len() as u32;
        self.webs.push(Web {
            parent: id,
            ranges: match *ranges {
                [only] => SmallVec::from_buf_and_len([only; 2], 1),
                _ => SmallVec::from_slice(ranges),
            },
            tree: BTreeMap::new(),
            class,
            slot_class: class,
            hint: Register::NONE,
            home: Register::NONE,
            is_constant: false,
            uses: 0.0,
            defs: 0.0,
            calls: 0.0,
        });
        id
    }

    /// The web of `value`, or `NONE`.
    #[inline]
    pub fn id(&self, value: Value) -> u32 {
        self.of_value[value.index()]
    }

    #[inline]
    pub fn home(&self, value: Value) -> Register {
        self.webs.get(self.id(value) as usize).map_or(Register::NONE, |web| web.home)
    }

    fn root(&mut self, mut web: u32) -> u32 {
        while self.webs[web as usize].parent != web {
            let above = self.webs[self.webs[web as usize].parent as usize].parent;
            self.webs[web as usize].parent = above;
            web = above;
        }
        web
    }

    fn join(&mut self, description: &Description, a: u32, b: u32) -> bool {
        let (a, b) = (self.root(a) as usize, self.root(b) as usize);
        let count = |web: &Web| web.ranges.len() + web.tree.len();
        let order = if count(&self.webs[a]) < count(&self.webs[b]) { [a, b] } else { [b, a] };
        let Ok([small, large]) = self.webs.get_disjoint_mut(order) else { return true };
        let size = |web: &Web| description.class(web.slot_class).spill_size;
        let class = if small.slot_class == large.slot_class && (small.class == large.class || !description.allocates())
        {
            Some(large.class)
        } else {
            narrowed(description, small.class, large.class)
                .filter(|_| description.allocates() && size(small) == size(large))
        };
        small.flatten();
        let Some(class) = class.filter(|_| !small.ranges.iter().any(|&range| large.overlaps(range))) else {
            return false;
        };
        large.absorb(&std::mem::take(&mut small.ranges));
        small.parent = large.parent;
        large.class = class;
        large.is_constant = false;
        large.hint = large.hint.min(small.hint);
        large.defs += small.defs;
        large.calls += small.calls;
        true
    }
}

impl Web {
    pub fn overlaps(&self, range: Span) -> bool {
        let after = self.ranges.partition_point(|other| other.end <= range.start);
        self.ranges.get(after).is_some_and(|other| other.start < range.end)
            || !self.tree.is_empty()
                && self.tree.range(..range.end).next_back().is_some_and(|(_, &end)| end > range.start)
    }

    fn absorb(&mut self, more: &[Span]) {
        if self.tree.is_empty() && self.ranges.len() <= LONGEST_LIST {
            return merge(&mut self.ranges, more);
        }
        self.tree.extend(self.ranges.drain(..).chain(more.iter().copied()).map(|range| (range.start, range.end)));
    }

    /// Puts the ranges of its tree back in its list.
    fn flatten(&mut self) {
        if !self.tree.is_empty() {
            self.ranges.extend(std::mem::take(&mut self.tree).into_iter().map(|(start, end)| Span { start, end }));
            fuse(&mut self.ranges, 0);
        }
    }
}

/// Merges from the back and fuses what touches, so that growing a web in program order costs little.
fn merge(ranges: &mut SmallVec<[Span; 2]>, more: &[Span]) {
    let mut unmoved = ranges.len();
    more.iter().for_each(|&range| ranges.push(range));
    let all = &mut ranges[..];
    for (index, &range) in more.iter().enumerate().rev() {
        while unmoved != 0 && all[unmoved - 1].start > range.start {
            all[unmoved + index] = all[unmoved - 1];
            unmoved -= 1;
        }
        all[unmoved + index] = range;
    }
    fuse(ranges, unmoved.saturating_sub(1));
}

/// Makes one range of those that touch, from the one at `last` on.
fn fuse(ranges: &mut SmallVec<[Span; 2]>, mut last: usize) {
    let all = &mut ranges[..];
    for next in last + 1..all.len() {
        if all[last].end == all[next].start {
            all[last].end = all[next].end;
        } else {
            last += 1;
            all[last] = all[next];
        }
    }
    ranges.truncate(last + 1);
}
