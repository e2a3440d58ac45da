//! Which entries a unit has, and which lies in which.
//!
//! A unit has its functions and all that they name, directly or not. It shares none with another unit, so every reference
//! is an offset within it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_ir::MetadataId;

use crate::FunctionDebug;
use crate::stream::{Batch, Entry, Hole, Role, Stream};

/// So many scopes that have no entry are looked through.
const DEEPEST: usize = 1024;

/// Ends a list of children.
pub(super) const NO_LINK: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    pub entry: Entry,
    pub stream: &'a Stream,
    pub function: Option<&'a FunctionDebug>,
}

impl<'a> Node<'a> {
    pub fn holes(&self) -> &'a [(u32, Hole)] {
        &self.stream.holes[self.entry.excerpt.holes.range()]
    }
}

/// What a node is in the last unit that has it.
#[derive(Clone, Copy, Default)]
pub(super) struct State {
    /// That unit, counted from 1.
    unit: u32,
    /// A position in [`Tree::links`].
    pub first_child: u32,
    /// Its offset in the unit, or zero until it is written.
    pub offset: u32,
}

/// A node as the child of another. A static variable may be the child of two.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub child: u32,
    parent: u32,
    rank: u16,
    pub next: u32,
}

/// Numbers the claimed nodes densely: each has as its number how many with lower ids are claimed.
struct Numbers<'a> {
    claimed: &'a [AtomicU64],
    /// How many are claimed before each word.
    before: Vec<u32>,
    count: u32,
}

impl<'a> Numbers<'a> {
    fn new(claimed: &'a [AtomicU64]) -> Self {
        let mut count = 0;
        let before = claimed.iter().map(|word| {
            let (before, word) = (count, word.load(Relaxed));
            // Most are empty.
            if word != 0 {
                count += word.count_ones();
            }
            before
        });
        Self { claimed, before: before.collect(), count }
    }

    #[inline]
    fn get(&self, id: MetadataId) -> Option<u32> {
        self.of_index(id.index())
    }

    #[inline]
    fn of_index(&self, index: usize) -> Option<u32> {
        let up_to_own = self.claimed.get(index / 64)?.load(Relaxed) << (63 - index % 64);
        (up_to_own >> 63 != 0).then(|| self.before[index / 64] + up_to_own.count_ones() - 1)
    }
}

pub(super) struct Tree<'a> {
    /// The claimed nodes, and then the functions of the units so far.
    pub nodes: Vec<Option<Node<'a>>>,
    pub states: Vec<State>,
    numbers: Numbers<'a>,
    // These are the current unit's.
    unit: u32,
    pub root: u32,
    /// The functions that have code here.
    functions: FxHashMap<MetadataId, u32>,
    pub links: Vec<Link>,
    /// The nodes whose instances something names.
    pub instances: FxHashSet<MetadataId>,
    pending: Vec<u32>,
}

impl<'a> Tree<'a> {
    /// For the entries of the `claimed` nodes, and so many functions.
    pub fn new(claimed: &'a [AtomicU64], batches: &'a [Batch], function_count: usize) -> Self {
        let numbers = Numbers::new(claimed);
        let (count, room) = (numbers.count as usize, numbers.count as usize + function_count);
        let (mut nodes, mut states) = (Vec::with_capacity(room), Vec::with_capacity(room));
        nodes.resize(count, None);
        states.resize(count, State::default());
        for Batch { stream, entries } in batches {
            for (&entry, number) in entries.iter().filter_map(|entry| Some((entry, numbers.get(entry.id)?))) {
                nodes[number as usize] = Some(Node { entry, stream, function: None });
            }
        }
        let (links, pending, (functions, instances)) =
            (Vec::with_capacity(room), Vec::with_capacity(room), Default::default());
        Self { nodes, states, numbers, unit: 0, root: 0, functions, links, instances, pending }
    }

    /// The offset of a node's entry in the current unit, if it is written.
    #[inline]
    pub fn offset_of(&self, id: MetadataId) -> Option<u32> {
        let state = self.states[self.numbers.get(id)? as usize];
        (state.unit == self.unit && state.offset != 0).then_some(state.offset)
    }

    /// Starts on the next unit, which has these functions. Says whether it has anything.
    pub fn gather(&mut self, unit: MetadataId, functions: &[&'a FunctionDebug]) -> bool {
        let Some(root) = self.numbers.get(unit) else { return false };
        (self.unit, self.root) = (self.unit + 1, root);
        (self.functions, self.instances) = Default::default();
        self.functions.reserve(functions.len());
        self.links.clear();
        self.pending.clear();
        self.add(root);
        for &function in functions {
            let (entry, number) = (function.entry, self.nodes.len() as u32);
            self.nodes.push(Some(Node { entry, stream: &function.stream, function: Some(function) }));
            self.states.push(State::default());
            self.functions.entry(entry.id).or_insert(number);
            self.add(number);
        }
        let mut done = 0;
        while let Some(&number) = self.pending.get(done) {
            done += 1;
            let Some(node) = self.nodes[number as usize] else { continue };
            if node.entry.role != Role::Transparent {
                self.place(number, &node.entry);
            } else if number != root {
                continue;
            }
            for &(_, hole) in node.holes() {
                match hole {
                    Hole::Entry(id) | Hole::Needs(id) if let Some(named) = self.numbers.get(id) => self.add(named),
                    Hole::InstanceOf(id) => _ = self.instances.insert(id),
                    _ => {}
                }
            }
        }
        self.chain_children();
        !self.links.is_empty()
    }

    /// Lists each node's children by their ranks, and else in the order in which they were met.
    fn chain_children(&mut self) {
        let mut ranked = Vec::new();
        let mut prepend = |link: &mut Link, index: u32| {
            link.next = std::mem::replace(&mut self.states[link.parent as usize].first_child, index);
        };
        for (index, link) in self.links.iter_mut().enumerate().rev() {
            match link.rank {
                u16::MAX => prepend(link, index as u32),
                rank => ranked.push((rank, index as u32)),
            }
        }
        ranked.sort_by_key(|&(rank, _)| std::cmp::Reverse(rank));
        ranked.into_iter().for_each(|(_, index)| prepend(&mut self.links[index as usize], index));
    }

    #[inline]
    fn add(&mut self, number: u32) {
        let state = &mut self.states[number as usize];
        if state.unit != self.unit {
            *state = State { unit: self.unit, first_child: NO_LINK, offset: 0 };
            self.pending.push(number);
        }
    }

    fn place(&mut self, child: u32, entry: &Entry) {
        let is_abstract = matches!(entry.role, Role::Local(_) | Role::Block);
        let outer = |id: Option<MetadataId>| {
            let number = self.numbers.get(id?)?;
            Some((number, &self.nodes[number as usize].as_ref()?.entry))
        };
        let mut scopes = std::iter::successors(outer(entry.parent), |scope| outer(scope.1.parent)).take(DEEPEST);
        let parent =
            scopes.find(|scope| scope.1.role != Role::Transparent && (is_abstract || scope.1.role != Role::Block));
        let rank = if let Role::Local(rank) = entry.role { rank } else { u16::MAX };
        let link = |parent| Link { child, parent, rank, next: NO_LINK };
        let Some((parent, scope)) = parent else { return self.links.push(link(self.root)) };
        match (!is_abstract).then(|| self.functions.get(&scope.id)).flatten() {
            Some(&function) => {
                self.links.push(link(function));
                self.links.extend((entry.role == Role::Static).then(|| link(parent)));
            }
            None => {
                self.add(parent);
                self.links.push(link(parent));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn claimed_nodes_are_numbered_in_the_order_of_their_ids() {
        let mut random = fastrand::Rng::with_seed(1);
        let words: Vec<_> = (0..60).map(|index| [0, u64::MAX, random.u64(..)][index % 3]).collect();
        let claimed: Vec<_> = words.iter().copied().map(AtomicU64::new).collect();
        let (numbers, mut next) = (Numbers::new(&claimed), 0..);
        for index in 0..64 * (words.len() + 1) {
            let is_claimed = words.get(index / 64).is_some_and(|word| word >> (index % 64) & 1 != 0);
            assert_eq!(numbers.of_index(index), is_claimed.then(|| next.next()).flatten());
        }
        assert_eq!(Some(numbers.count), next.next());
    }
}
