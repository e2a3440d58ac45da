//! Which registers are promised to some web, at each point: a shallow tree of masks that only ever gains members.

use std::ops::Range;

use crate::{Mask, Span};

const LEVELS: usize = 4;
const SHIFT: usize = 3;

#[derive(Default)]
pub(super) struct Occupancy {
    /// For each node, the registers taken at some of its points, and those that one range takes at all of them.
    some: [Vec<Mask>; LEVELS],
    all: [Vec<Mask>; LEVELS],
    points: usize,
    is_used: bool,
}

impl Occupancy {
    pub fn reset(&mut self, points: u32) {
        (self.points, self.is_used) = (points as usize, false);
    }

    pub fn insert(&mut self, range: Span, registers: Mask) {
        if !std::mem::replace(&mut self.is_used, true) {
            for level in 0..LEVELS {
                let nodes = (self.points >> (level * SHIFT)) + 1;
                self.some[level].clear();
                self.some[level].resize(nodes, Mask::EMPTY);
                self.all[level].clear();
                self.all[level].resize(if level == 0 { 0 } else { nodes }, Mask::EMPTY);
            }
        }
        for level in 1..LEVELS {
            ends(range, level).into_iter().for_each(|node| self.some[level][node] |= registers);
        }
        cover(range, |level, nodes| {
            self.some[level][nodes.clone()].iter_mut().for_each(|mask| *mask |= registers);
            if level > 0 {
                self.all[level][nodes].iter_mut().for_each(|mask| *mask |= registers);
            }
        });
    }

    /// The registers that are taken anywhere in the non-empty `range`.
    #[inline]
    pub fn query(&self, range: Span) -> Mask {
        let mut taken = Mask::EMPTY;
        if self.is_used {
            for level in 1..LEVELS {
                ends(range, level).into_iter().for_each(|node| taken |= self.all[level][node]);
            }
            cover(range, |level, nodes| self.some[level][nodes].iter().for_each(|&mask| taken |= mask));
        }
        taken
    }
}

/// The nodes of `level` that hold the first and the last point of `range`.
#[inline]
fn ends(range: Span, level: usize) -> [usize; 2] {
    [range.start as usize >> (level * SHIFT), (range.end as usize - 1) >> (level * SHIFT)]
}

/// Visits runs of nodes that together hold exactly the points of `range`.
#[inline]
fn cover(range: Span, mut visit: impl FnMut(usize, Range<usize>)) {
    let Range { mut start, mut end } = range.range();
    for level in 0..LEVELS {
        let (above_start, above_end) = (start.div_ceil(1 << SHIFT), end >> SHIFT);
        if above_start >= above_end || level == LEVELS - 1 {
            return visit(level, start..end);
        }
        visit(level, start..above_start << SHIFT);
        visit(level, above_end << SHIFT..end);
        (start, end) = (above_start, above_end);
    }
}
