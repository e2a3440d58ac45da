//! Which registers are promised to some web, at each point: a shallow tree of masks that only ever gains members.

use std::ops::Range;

use crate::{Mask, Span};

/// The levels above the leaves.
const LEVELS: usize = 3;
const SHIFT: usize = 3;

/// The registers that are taken at some of a node's points, and those that one range takes at all of them.
#[derive(Clone, Copy, Default)]
struct Node {
    some: Mask,
    all: Mask,
}

#[derive(Default)]
pub(super) struct Occupancy {
    /// One for each point, where there is no need to tell some from all.
    leaves: Vec<Mask>,
    levels: [Vec<Node>; LEVELS],
    points: usize,
    is_used: bool,
}

impl Occupancy {
    pub fn reset(&mut self, points: u32) {
        (self.points, self.is_used) = (points as usize, false);
    }

    #[cold]
    fn prepare(&mut self) {
        self.is_used = true;
        self.leaves.clear();
        self.leaves.resize(self.points + 1, Mask::EMPTY);
        for (level, nodes) in (1..).zip(&mut self.levels) {
            nodes.clear();
            nodes.resize((self.points >> (level * SHIFT)) + 1, Node::default());
        }
    }

    pub fn insert(&mut self, range: Span, registers: Mask) {
        if !self.is_used {
            self.prepare();
        }
        let mut cover = Cover::of(range);
        cover.climb(|run| self.leaves[run].iter_mut().for_each(|leaf| *leaf |= registers));
        for nodes in &mut self.levels {
            cover.ends(|end| nodes[end].some |= registers);
            cover.climb(|run| {
                for node in &mut nodes[run] {
                    (node.some, node.all) = (node.some | registers, node.all | registers);
                }
            });
        }
    }

    /// The registers that are taken anywhere in the non-empty `range`.
    #[inline]
    pub fn query(&self, range: Span) -> Mask {
        let (mut taken, mut cover) = (Mask::EMPTY, Cover::of(range));
        if self.is_used {
            cover.climb(|run| self.leaves[run].iter().for_each(|&leaf| taken |= leaf));
            for nodes in &self.levels {
                cover.ends(|end| taken |= nodes[end].all);
                cover.climb(|run| nodes[run].iter().for_each(|node| taken |= node.some));
            }
        }
        taken
    }
}

/// Finds, from the leaves up, runs of nodes that together hold exactly the points of a range.
struct Cover {
    level: usize,
    /// The nodes of this level that hold the first and the last point.
    ends: [usize; 2],
    /// The nodes of this level that hold the points which no run has held yet.
    rest: Range<usize>,
}

impl Cover {
    #[inline]
    fn of(range: Span) -> Self {
        Self { level: 0, ends: [range.start as usize, range.end as usize - 1], rest: range.range() }
    }

    #[inline(always)]
    fn ends(&self, mut visit: impl FnMut(usize)) {
        visit(self.ends[0]);
        if self.ends[1] != self.ends[0] {
            visit(self.ends[1]);
        }
    }

    /// Visits the runs of this level, and goes up one.
    #[inline(always)]
    fn climb(&mut self, mut visit: impl FnMut(Range<usize>)) {
        let Range { start, end } = self.rest;
        if start < end {
            let above = (start + (1 << SHIFT) - 1) >> SHIFT..end >> SHIFT;
            if above.is_empty() || self.level == LEVELS {
                visit(start..end);
                self.rest = 0..0;
            } else {
                visit(start..above.start << SHIFT);
                visit(above.end << SHIFT..end);
                self.rest = above;
            }
        }
        (self.level, self.ends) = (self.level + 1, self.ends.map(|end| end >> SHIFT));
    }
}
