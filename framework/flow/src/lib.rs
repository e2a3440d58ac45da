//! Control-flow analysis of any graph of blocks: predecessors, reverse post-order, dominators and loops.
//!
//! Block 0 is the entry. Unreachable blocks are allowed and belong to no order, tree or loop. Loops are natural
//! ones, whose header dominates them; a cycle with several entries is not a loop. Nothing recurses, and all is
//! near-linear.

mod dominators;
mod span;

pub use span::{Span, renew};
pub use tenon_abi::Block;

const NONE: u32 = u32::MAX;

/// A loop, numbered so that each comes after the one around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LoopId(pub u32);

impl LoopId {
    /// Its position in [`ControlFlow::loops`].
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A natural loop.
#[derive(Clone, Copy, Debug)]
pub struct Loop {
    /// The block through which it is entered.
    pub header: Block,
    /// The loop around it.
    pub parent: Option<LoopId>,
    /// One for an outermost loop.
    pub depth: u32,
    /// Its interval in a preorder walk of the loop nest.
    enter: u32,
    size: u32,
}

/// Lists of blocks, one for each block.
#[derive(Clone, Debug, Default)]
struct Adjacency {
    starts: Vec<u32>,
    items: Vec<Block>,
}

impl Adjacency {
    #[inline]
    fn of(&self, block: Block) -> &[Block] {
        &self.items[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }

    #[inline]
    fn fill(&mut self, lists: impl ExactSizeIterator<Item = impl IntoIterator<Item = Block>>) {
        let Self { starts, items } = self;
        renew(starts, lists.len() + 1);
        renew(items, lists.len() * 7 / 4);
        starts.push(0);
        starts.extend(lists.map(|list| {
            list.into_iter().for_each(|block| items.push(block));
            items.len() as u32
        }));
    }
}

#[derive(Clone, Copy, Debug)]
struct Facts {
    /// Positions in depth-first preorder and in reverse post-order.
    preorder: u32,
    position: u32,
    dominator: Block,
    /// Its interval in a preorder walk of the dominator tree.
    enter: u32,
    size: u32,
    innermost: u32,
}

/// The analyses of one graph. Reuse it: computing again keeps the memory.
#[derive(Clone, Debug, Default)]
pub struct ControlFlow {
    successors: Adjacency,
    previous: Adjacency,
    predecessors: Adjacency,
    order: Vec<Block>,
    facts: Vec<Facts>,
    loops: Vec<Loop>,
    irreducible: bool,
    vertices: Vec<dominators::Vertex>,
    /// The edges that close a cycle, each as its target and its source.
    retreating: Vec<(Block, Block)>,
    stack: Vec<(u32, u32)>,
    scratch: Vec<u32>,
}

impl ControlFlow {
    /// Analyses a graph of `count` blocks.
    pub fn compute<I: IntoIterator<Item = Block>>(&mut self, count: usize, mut successors: impl FnMut(Block) -> I) {
        std::mem::swap(&mut self.successors, &mut self.previous);
        self.successors.fill((0..count as u32).map(|block| successors(Block(block))));
        // Most passes leave the blocks as they were, and seeing that is far cheaper than the analyses.
        if self.successors.starts == self.previous.starts && self.successors.items == self.previous.items {
            return;
        }
        self.search(count);
        self.find_predecessors();
        self.find_dominators();
        self.find_loops();
    }

    /// Becomes the analyses that `other` holds, which is quicker than computing them.
    pub fn copy_from(&mut self, other: &Self) {
        for (own, other) in [(&mut self.successors, &other.successors), (&mut self.predecessors, &other.predecessors)] {
            own.starts.clone_from(&other.starts);
            own.items.clone_from(&other.items);
        }
        self.order.clone_from(&other.order);
        self.facts.clone_from(&other.facts);
        self.loops.clone_from(&other.loops);
        self.irreducible = other.irreducible;
    }

    /// Becomes the analyses of the reachable blocks of `other`, once each is numbered by its position.
    pub fn copy_in_order(&mut self, other: &Self) {
        let renumber = |block: Block| other.facts.get(block.index()).map_or(Block::NONE, |facts| Block(facts.position));
        for (own, lists) in [(&mut self.successors, &other.successors), (&mut self.predecessors, &other.predecessors)] {
            own.fill(other.order.iter().map(|&block| lists.of(block).iter().map(|&block| renumber(block))));
        }
        self.order.clear();
        self.order.extend((0..other.order.len() as u32).map(Block));
        self.facts.clear();
        let facts = other.order.iter().map(|block| other.facts[block.index()]);
        self.facts.extend(facts.map(|facts| Facts { dominator: renumber(facts.dominator), ..facts }));
        self.loops.clear();
        self.loops.extend(other.loops.iter().map(|found| Loop { header: renumber(found.header), ..*found }));
        self.irreducible = other.irreducible;
    }

    /// Visits later successors first, so that the first successor tends to follow its block in the order. It leaves the
    /// number of each block's predecessors in place of their start.
    fn search(&mut self, count: usize) {
        let Self { successors, predecessors, order, facts, retreating, stack, .. } = self;
        let unseen =
            Facts { preorder: NONE, position: NONE, dominator: Block::NONE, enter: NONE, size: 1, innermost: NONE };
        facts.clear();
        facts.resize(count, unseen);
        predecessors.starts.clear();
        predecessors.starts.resize(count + 1, 0);
        renew(order, count);
        renew(stack, count);
        retreating.clear();
        if count == 0 {
            return;
        }
        let (starts, facts, arrivals) =
            (&successors.starts[..=count], &mut facts[..count], &mut predecessors.starts[..]);
        facts[0].preorder = 0;
        let mut seen = 1;
        // The block being visited, and where its successors that are yet to be visited end.
        let (mut block, mut next) = (Block(0), starts[1]);
        loop {
            if next == starts[block.index()] {
                facts[block.index()].position = 0;
                order.push(block);
                let Some(above) = stack.pop() else { break };
                (block.0, next) = above;
                continue;
            }
            next -= 1;
            let successor = successors.items[next as usize];
            arrivals[successor.index()] += 1;
            if facts[successor.index()].preorder == NONE {
                (facts[successor.index()].preorder, seen) = (seen, seen + 1);
                stack.push((block.0, next));
                (block, next) = (successor, starts[successor.index() + 1]);
            } else if facts[successor.index()].position == NONE {
                retreating.push((successor, block));
            }
        }
        order.reverse();
        for (position, block) in (0..).zip(&*order) {
            facts[block.index()].position = position;
        }
    }

    fn find_predecessors(&mut self) {
        let Adjacency { starts, items } = &mut self.predecessors;
        let mut total = 0;
        for start in starts.iter_mut() {
            total += *start;
            *start = total;
        }
        items.resize(total as usize, Block::NONE);
        for &block in self.order.iter().rev() {
            for successor in self.successors.of(block) {
                starts[successor.index()] -= 1;
                items[starts[successor.index()] as usize] = block;
            }
        }
    }

    fn find_loops(&mut self) {
        self.loops.clear();
        self.irreducible = false;
        self.retreating.sort_unstable_by_key(|edge| self.facts[edge.0.index()].position);
        for &(header, source) in &self.retreating {
            if !self.dominates(header, source) {
                self.irreducible = true;
            } else if self.facts[header.index()].innermost == NONE {
                self.facts[header.index()].innermost = self.loops.len() as u32;
                self.loops.push(Loop { header, parent: None, depth: 1, enter: 0, size: 1 });
            }
        }
        // Inner loops come first. `scratch` leads from a loop to the outermost one known to hold it.
        self.scratch.clear();
        self.scratch.extend(0..self.loops.len() as u32);
        for id in (0..self.loops.len() as u32).rev() {
            let header = self.loops[id as usize].header;
            for &source in self.predecessors.of(header) {
                if self.dominates(header, source) {
                    self.stack.push((source.0, 0));
                }
            }
            while let Some((block, _)) = self.stack.pop() {
                let mut block = Block(block);
                let mut inner = self.facts[block.index()].innermost;
                if inner == NONE {
                    self.facts[block.index()].innermost = id;
                } else {
                    while self.scratch[inner as usize] != inner {
                        let above = self.scratch[self.scratch[inner as usize] as usize];
                        self.scratch[inner as usize] = above;
                        inner = above;
                    }
                    if inner == id {
                        continue;
                    }
                    self.scratch[inner as usize] = id;
                    self.loops[inner as usize].parent = Some(LoopId(id));
                    self.loops[inner as usize].enter = self.loops[id as usize].size;
                    self.loops[id as usize].size += self.loops[inner as usize].size;
                    block = self.loops[inner as usize].header;
                }
                self.predecessors.of(block).iter().for_each(|source| self.stack.push((source.0, 0)));
            }
        }
        let mut next = 0;
        for id in 0..self.loops.len() {
            if let Some(parent) = self.loops[id].parent {
                self.loops[id].enter += self.loops[parent.index()].enter;
                self.loops[id].depth += self.loops[parent.index()].depth;
            } else {
                self.loops[id].enter = next;
                next += self.loops[id].size;
            }
        }
        self.scratch.clear();
    }

    /// The reachable blocks in reverse post-order.
    #[inline]
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// The position of `block` in [`Self::order`]; `u32::MAX` if it is unreachable.
    #[inline]
    pub fn position(&self, block: Block) -> u32 {
        self.facts[block.index()].position
    }

    /// Whether a path leads from the entry to `block`.
    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.position(block) != NONE
    }

    /// The successors of `block`, as they were given.
    #[inline]
    pub fn successors(&self, block: Block) -> &[Block] {
        self.successors.of(block)
    }

    /// The reachable predecessors of `block` in reverse post-order, once for each edge.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        self.predecessors.of(block)
    }

    /// The immediate dominator of `block`; none for the entry.
    #[inline]
    pub fn dominator(&self, block: Block) -> Option<Block> {
        Some(self.facts[block.index()].dominator).filter(|&dominator| dominator != Block::NONE)
    }

    /// Whether every path to the reachable block `below` passes through `above`. A block dominates itself.
    #[inline]
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        let (above, below) = (&self.facts[above.index()], &self.facts[below.index()]);
        above.enter <= below.enter && below.enter - above.enter < above.size
    }

    /// The position of a reachable block in a preorder walk of the dominator tree. Only an edge that closes a cycle
    /// leads to an earlier one.
    #[inline]
    pub fn tree_position(&self, block: Block) -> u32 {
        self.facts[block.index()].enter
    }

    /// How many blocks a reachable block dominates, with itself. Their tree positions follow on from its own.
    #[inline]
    pub fn tree_size(&self, block: Block) -> u32 {
        self.facts[block.index()].size
    }

    /// The nearest block that dominates both reachable blocks. It walks up from `first`.
    pub fn common_dominator(&self, mut first: Block, second: Block) -> Block {
        while !self.dominates(first, second) {
            first = self.facts[first.index()].dominator;
        }
        first
    }

    /// Every loop, each after the one around it.
    #[inline]
    pub fn loops(&self) -> &[Loop] {
        &self.loops
    }

    /// The innermost loop that holds `block`.
    #[inline]
    pub fn loop_of(&self, block: Block) -> Option<LoopId> {
        Some(LoopId(self.facts[block.index()].innermost)).filter(|id| id.0 != NONE)
    }

    /// The loop whose header is `block`.
    #[inline]
    pub fn loop_headed_by(&self, block: Block) -> Option<LoopId> {
        self.loop_of(block).filter(|id| self.loops[id.index()].header == block)
    }

    /// The number of loops that hold `block`.
    #[inline]
    pub fn loop_depth(&self, block: Block) -> u32 {
        self.loop_of(block).map_or(0, |id| self.loops[id.index()].depth)
    }

    /// Whether `block` lies in the loop `id`, or in one inside it.
    #[inline]
    pub fn loop_contains(&self, id: LoopId, block: Block) -> bool {
        let outer = &self.loops[id.index()];
        self.loop_of(block).is_some_and(|inner| self.loops[inner.index()].enter.wrapping_sub(outer.enter) < outer.size)
    }

    /// Fills `order` with a reverse post-order in which every loop is contiguous, and `spans` with each loop's part.
    pub fn nested_order(&self, order: &mut Vec<Block>, spans: &mut Vec<Span>) {
        spans.clear();
        spans.resize(self.loops.len(), Span::default());
        order.clear();
        order.extend_from_slice(&self.order);
        if self.loops.is_empty() {
            return;
        }
        // `end` first counts a loop's blocks, and then runs ahead as they are placed.
        self.order.iter().filter_map(|&block| self.loop_of(block)).for_each(|id| spans[id.index()].end += 1);
        for (id, inner) in self.loops.iter().enumerate().rev() {
            if let Some(parent) = inner.parent {
                spans[parent.index()].end += spans[id].end;
            }
        }
        let mut outside = 0;
        let mut take = |spans: &mut [Span], id: Option<LoopId>, count: u32| {
            let next = id.map_or(&mut outside, |id| &mut spans[id.index()].end);
            std::mem::replace(next, *next + count)
        };
        for &block in &self.order {
            if let Some(id) = self.loop_headed_by(block) {
                let size = spans[id.index()].end;
                let start = take(spans, self.loops[id.index()].parent, size);
                spans[id.index()] = Span { start, end: start };
            }
            order[take(spans, self.loop_of(block), 1) as usize] = block;
        }
    }

    /// Whether some cycle has more than one entry.
    pub fn is_irreducible(&self) -> bool {
        self.irreducible
    }
}
