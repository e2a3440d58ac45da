//! Which entries a unit has, and which lies in which.
//!
//! A unit has its functions and all that they name, directly or not. It shares none with another unit, so every reference
//! is an offset within it.

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_ir::MetadataId;

use crate::FunctionDebug;
use crate::stream::{Batch, Entry, Hole, Role};

/// So many scopes that have no entry are looked through.
const DEEPEST: usize = 1024;

#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    pub entry: &'a Entry,
    pub batch: &'a Batch,
    pub function: Option<&'a FunctionDebug>,
    /// The last unit that has it, counted from 1.
    unit: u32,
    /// Its place in [`Tree::children`].
    first_child: u32,
    /// Its offset in that unit, or zero until it is written.
    pub offset: u32,
}

impl<'a> Node<'a> {
    fn new(entry: &'a Entry, batch: &'a Batch, function: Option<&'a FunctionDebug>) -> Self {
        Self { entry, batch, function, unit: 0, first_child: u32::MAX, offset: 0 }
    }

    pub fn holes(&self) -> &'a [(u32, Hole)] {
        &self.batch.stream.holes[self.entry.excerpt.holes.range()]
    }
}

#[derive(Default)]
pub(super) struct Tree<'a> {
    pub nodes: Vec<Node<'a>>,
    numbers: FxHashMap<MetadataId, u32>,
    // These are the current unit's.
    unit: u32,
    pub root: u32,
    /// The functions that have code here.
    functions: FxHashMap<MetadataId, u32>,
    /// Each parent, the rank of a child, and that.
    children: Vec<(u32, u16, u32)>,
    /// The nodes whose instances something names.
    pub instances: FxHashSet<MetadataId>,
    pending: Vec<u32>,
}

impl<'a> Tree<'a> {
    pub fn new(batches: &'a [Batch]) -> Self {
        let nodes: Vec<_> = batches
            .iter()
            .flat_map(|batch| batch.entries.iter().map(move |entry| Node::new(entry, batch, None)))
            .collect();
        let numbers = (nodes.iter().zip(0..)).map(|(node, number)| (node.entry.id, number)).collect();
        Self { nodes, numbers, ..Self::default() }
    }

    /// The entry of a node in the current unit.
    pub fn find(&self, id: MetadataId) -> Option<&Node<'a>> {
        Some(&self.nodes[*self.numbers.get(&id)? as usize]).filter(|node| node.unit == self.unit)
    }

    pub fn children(&self, parent: u32) -> impl DoubleEndedIterator<Item = u32> {
        let own = self.children.get(self.nodes[parent as usize].first_child as usize..).unwrap_or_default();
        own[..own.iter().take_while(|child| child.0 == parent).count()].iter().map(|child| child.2)
    }

    /// Starts on the next unit, which has these functions. Says whether it has anything.
    pub fn gather(&mut self, unit: MetadataId, functions: &[&'a FunctionDebug]) -> bool {
        let Some(&root) = self.numbers.get(&unit) else { return false };
        (self.unit, self.root) = (self.unit + 1, root);
        (self.functions, self.instances) = Default::default();
        self.children.clear();
        self.pending.clear();
        self.add(root);
        for &function in functions {
            let (entry, number) = (&function.batch.entries[0], self.nodes.len() as u32);
            self.nodes.push(Node::new(entry, &function.batch, Some(function)));
            self.functions.entry(entry.id).or_insert(number);
            self.add(number);
        }
        let mut done = 0;
        while let Some(&number) = self.pending.get(done) {
            done += 1;
            let node = self.nodes[number as usize];
            if node.entry.role != Role::Transparent {
                self.place(number, node.entry);
            } else if number != root {
                continue;
            }
            for &(_, hole) in node.holes() {
                match hole {
                    Hole::Entry(id) | Hole::Needs(id) if let Some(&named) = self.numbers.get(&id) => self.add(named),
                    Hole::InstanceOf(id) => _ = self.instances.insert(id),
                    _ => {}
                }
            }
        }
        self.children.sort_by_key(|child| (child.0, child.1));
        for (index, child) in self.children.iter().enumerate().rev() {
            self.nodes[child.0 as usize].first_child = index as u32;
        }
        !self.children.is_empty()
    }

    #[inline]
    fn add(&mut self, number: u32) {
        let node = &mut self.nodes[number as usize];
        if node.unit != self.unit {
            (node.unit, node.first_child, node.offset) = (self.unit, u32::MAX, 0);
            self.pending.push(number);
        }
    }

    fn place(&mut self, number: u32, entry: &Entry) {
        let is_abstract = matches!(entry.role, Role::Local(_) | Role::Block);
        let outer =
            |id: Option<MetadataId>| self.numbers.get(&id?).map(|&number| (number, self.nodes[number as usize].entry));
        let mut scopes = std::iter::successors(outer(entry.parent), |scope| outer(scope.1.parent)).take(DEEPEST);
        let parent =
            scopes.find(|scope| scope.1.role != Role::Transparent && (is_abstract || scope.1.role != Role::Block));
        let rank = if let Role::Local(rank) = entry.role { rank } else { u16::MAX };
        let Some((parent, scope)) = parent else { return self.children.push((self.root, rank, number)) };
        match self.functions.get(&scope.id).filter(|_| !is_abstract) {
            Some(&function) => {
                self.children.push((function, rank, number));
                self.children.extend((entry.role == Role::Static).then_some((parent, rank, number)));
            }
            None => {
                self.add(parent);
                self.children.push((parent, rank, number));
            }
        }
    }
}
