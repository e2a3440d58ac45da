//! The dominator tree.
//!
//! An edge that returns to a dominator of its source changes no dominator, and in most graphs all cycles are closed by such
//! edges. One pass in reverse post-order over the other edges then finds the tree (Cooper, Harvey and Kennedy, 2001). Where that
//! does not hold, or the pass would not be linear, the Semi-NCA algorithm does (Georgiadis, 2005).

use crate::{Block, ControlFlow, Facts};

/// How many steps up the tree the one pass may take for each edge.
const STEPS: usize = 8;

/// One vertex of Semi-NCA. It names the others by their preorder numbers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Vertex {
    block: Block,
    dominator: u32,
    ancestor: u32,
    semi: u32,
    least: u32,
    /// A vertex further up the dominator tree, and by how many levels.
    leap: u32,
    leap_length: u32,
}

impl Vertex {
    #[inline]
    fn new(block: Block, number: u32, parent: u32) -> Self {
        Self { block, dominator: parent, ancestor: parent, semi: number, least: number, leap: 0, leap_length: 0 }
    }
}

impl ControlFlow {
    pub(crate) fn find_dominators(&mut self) {
        if self.meet_predecessors().is_some() {
            self.number_tree();
            if self.retreating.iter().all(|&(header, source)| self.dominates(header, source)) {
                return;
            }
            self.facts.iter_mut().for_each(|facts| facts.size = 1);
        }
        self.run_semi_nca();
        self.number_tree();
    }

    /// Gives each block the nearest common dominator of its earlier predecessors, unless that takes too long.
    fn meet_predecessors(&mut self) -> Option<()> {
        let (facts, mut steps) = (&mut self.facts[..], STEPS * self.predecessors.items.len());
        for (position, &block) in (0..).zip(&self.order).skip(1) {
            let sources = self.predecessors.of(block);
            let mut common = sources[0];
            if sources.len() > 1 {
                // From the last, so that a ladder of exits to one block is climbed once.
                let mut earlier = sources.iter().rev().filter(|source| facts[source.index()].position < position);
                common = *earlier.next()?;
                for &(mut other) in earlier {
                    while other != common {
                        let (first, second) = (&facts[common.index()], &facts[other.index()]);
                        let is_later = first.position > second.position;
                        (common, other) = if is_later { (first.dominator, other) } else { (common, second.dominator) };
                        steps = steps.checked_sub(1)?;
                    }
                }
            }
            facts[block.index()].dominator = common;
        }
        Some(())
    }

    fn run_semi_nca(&mut self) {
        self.vertices.clear();
        self.vertices.resize(self.order.len(), Vertex::new(Block(0), 0, 0));
        for &block in &self.order[1..] {
            // Its parent in the search is the last of its predecessors to be seen before it.
            let number = self.facts[block.index()].preorder;
            let sources = self.predecessors.of(block).iter().map(|source| self.facts[source.index()].preorder);
            let parent = sources.filter(|&source| source < number).max().unwrap_or(0);
            self.vertices[number as usize] = Vertex::new(block, number, parent);
        }
        let (vertices, facts) = (&mut self.vertices[..], &mut self.facts[..]);
        for number in (1..vertices.len()).rev() {
            let mut semi = vertices[number].dominator;
            // An only predecessor is the parent.
            let predecessors = self.predecessors.of(vertices[number].block);
            for predecessor in if predecessors.len() > 1 { predecessors } else { &[] } {
                let start = facts[predecessor.index()].preorder as usize;
                if start > number {
                    compress(vertices, &mut self.scratch, start, number as u32);
                }
                semi = semi.min(vertices[start].least);
            }
            vertices[number].semi = semi;
            vertices[number].least = semi;
        }
        for number in 1..vertices.len() {
            let Vertex { mut dominator, semi, .. } = vertices[number];
            while dominator > semi {
                let Vertex { dominator: near, leap, .. } = vertices[dominator as usize];
                dominator = if leap > semi { leap } else { near };
            }
            // Two leaps of one length in a row make a longer one (Myers, 1983), which keeps that walk logarithmic.
            let parent = vertices[dominator as usize];
            let above = vertices[parent.leap as usize];
            let (leap, length) = if parent.leap_length == above.leap_length {
                (above.leap, 2 * parent.leap_length + 1)
            } else {
                (dominator, 1)
            };
            let vertex = &mut vertices[number];
            (vertex.dominator, vertex.leap, vertex.leap_length) = (dominator, leap, length);
            facts[vertex.block.index()].dominator = parent.block;
        }
    }

    fn number_tree(&mut self) {
        let facts = &mut self.facts[..];
        // Each block first learns its offset within its dominator's interval; children keep their order.
        let Some((_, others)) = self.order.split_first() else { return };
        for block in others.iter().rev() {
            let Facts { dominator, size, .. } = facts[block.index()];
            facts[dominator.index()].size += size;
            facts[block.index()].enter = facts[dominator.index()].size - 1;
        }
        facts[0].enter = 0;
        for block in others {
            let above = facts[facts[block.index()].dominator.index()];
            let own = &mut facts[block.index()];
            own.enter = above.enter + above.size - own.enter;
        }
    }
}

/// Shortens the path from `start` through the vertices numbered above `limit`, keeping the least semidominator on it.
#[inline]
fn compress(vertices: &mut [Vertex], path: &mut Vec<u32>, start: usize, limit: u32) {
    let mut top = start;
    while vertices[top].ancestor > limit {
        path.push(top as u32);
        top = vertices[top].ancestor as usize;
    }
    let Vertex { ancestor, mut least, .. } = vertices[top];
    while let Some(vertex) = path.pop() {
        let vertex = &mut vertices[vertex as usize];
        least = least.min(vertex.least);
        (vertex.ancestor, vertex.least) = (ancestor, least);
    }
}
