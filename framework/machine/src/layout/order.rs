//! The order of blocks in the output.
//!
//! Blocks are joined into chains along the edges that gain most from falling through (Pettis and Hansen, 1990). That
//! rotates loops by itself: an unconditional back edge outweighs the branch at the loop's top. The chains then follow
//! the order in which loops are contiguous, with the cold ones last.

use tenon_abi::{Block, Instruction, Operand, OperandKind, Properties, Symbol};

use super::tails::Tails;
use crate::{ControlFlow, Edge, Function, InstructionData, Span};

/// What a taken branch costs, in instructions.
const TAKEN: f32 = 0.5;
/// A join follows a predecessor that brings this share of its arrivals. Otherwise it waits for them all, which keeps
/// the ways to it short.
const MAIN_SHARE: f32 = 0.8;
/// A loop is worth aligning if it makes this many trips for each call of its function.
const HOT_LOOP: f32 = 1.0;

#[derive(Clone, Copy)]
struct Link {
    next: Block,
    has_previous: bool,
    /// For a block at one end of its chain, the block at the other.
    other_end: Block,
    /// How many of the edges that should come before it are yet to be placed.
    awaited: u32,
}

/// Block layout, with the scratch memory that it reuses between functions.
#[derive(Default)]
pub struct Layout {
    order: Vec<Block>,
    nested: Vec<Block>,
    loop_spans: Vec<Span>,
    links: Vec<Link>,
    forwards: Vec<Block>,
    /// The edges that could fall through, and the position of each below its rank.
    candidates: Vec<(Block, Block)>,
    queue: Vec<u64>,
    tails: Tails,
    /// For each loop, whether the order has come to it.
    is_met: Vec<bool>,
}

impl Layout {
    /// Drops the instructions that allocation made pointless, leads edges past empty blocks, merges equal tails, and
    /// orders the blocks that can still be reached.
    pub fn run(&mut self, function: &mut Function, flow: &mut ControlFlow) {
        self.order.clear();
        drop_pointless(function);
        if function.blocks.len() == 1 {
            return self.order.push(Block(0));
        }
        self.thread_edges(function);
        if !function.is_optimized {
            return self.keep_order(function);
        }
        // A merge gives blocks a common successor, so a second round finds more. A third hardly does.
        for newest in [None, Some(function.blocks.len()..)] {
            if !(function.tables.merges_tails && self.tails.merge(function, newest)) {
                break;
            }
            self.thread_edges(function);
        }
        function.analyze_flow(flow);
        flow.nested_order(&mut self.nested, &mut self.loop_spans);
        self.join_chains(function, flow);
        for cold in [false, true] {
            // A chain goes where its earliest block is. From here on, `other_end` leads every block to its head.
            for position in 0..self.nested.len() {
                let mut head = self.links[self.nested[position].index()].other_end;
                while head != Block::NONE && is_cold(function, head) == cold {
                    head = self.place_chain(function, flow, head);
                }
            }
        }
        self.mark_loop_tops(function, flow);
    }

    /// Leaves out only the empty blocks that no edge leads to any more.
    fn keep_order(&mut self, function: &Function) {
        function.edges.iter().for_each(|edge| self.forwards[edge.target.index()] = edge.target);
        self.order.extend(function.block_ids().filter(|&block| self.forwards[block.index()] == block));
    }

    /// Appends the chain of `head` to the order. Gives a chain that should follow it: one that it is the last to lead to.
    fn place_chain(&mut self, function: &Function, flow: &ControlFlow, head: Block) -> Block {
        let (mut next, mut last) = (head, head);
        while next != Block::NONE {
            self.order.push(next);
            self.links[next.index()].other_end = Block::NONE;
            for edge in function.edges_of(next).iter().filter(|edge| is_awaited(function, flow, next, edge.target)) {
                self.links[edge.target.index()].awaited -= 1;
            }
            (last, next) = (next, self.links[next.index()].next);
        }
        let is_ready = |edge: &&Edge| {
            let link = self.links[edge.target.index()];
            link.other_end == edge.target && link.awaited == 0
        };
        let ready = function.edges_of(last).iter().filter(is_ready);
        ready.max_by(|a, b| a.probability.total_cmp(&b.probability)).map_or(Block::NONE, |edge| edge.target)
    }

    /// The top of a loop is its first block in the order, which after a rotation is not its header.
    fn mark_loop_tops(&mut self, function: &mut Function, flow: &ControlFlow) {
        self.is_met.clear();
        self.is_met.resize(flow.loops().len(), false);
        for &block in &self.order {
            if let Some(id) = flow.loop_of(block).filter(|id| !std::mem::replace(&mut self.is_met[id.index()], true)) {
                let is_hot =
                    function.block(flow.loops()[id.index()].header).frequency >= HOT_LOOP && !is_cold(function, block);
                function.blocks[block.index()].flags.tops_loop = is_hot;
            }
        }
    }

    /// The blocks in order, with the entry first.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    fn thread_edges(&mut self, function: &mut Function) {
        self.forwards.clear();
        self.forwards.extend(function.block_ids());
        // Later blocks first, and then a second step, cover the runs of empty blocks that occur. Cycles stay cycles.
        for block in function.block_ids().rev().take(function.blocks.len() - 1) {
            let data = function.block(block);
            if let ([], [edge], Symbol::NONE) =
                (function.instructions_of(block), function.edges_of(block), data.address)
            {
                self.forwards[block.index()] = self.forwards[edge.target.index()];
            }
        }
        for edge in &mut function.edges {
            edge.target = self.forwards[self.forwards[edge.target.index()].index()];
        }
    }

    fn join_chains(&mut self, function: &Function, flow: &ControlFlow) {
        self.candidates.clear();
        self.queue.clear();
        for &block in &self.nested {
            let (frequency, edges) = (function.block(block).frequency, function.edges_of(block));
            let mut propose = |edge: &Edge, gain: f32| {
                let target = edge.target;
                let is_main_way = frequency * edge.probability >= MAIN_SHARE * function.block(target).frequency
                    || flow.predecessors(target).len() == 1
                    || flow.loop_headed_by(target).is_some();
                if is_main_way && target != Block(0) && is_cold(function, block) == is_cold(function, target) {
                    self.queue.push(u64::from(!(frequency * gain).to_bits()) << 32 | self.candidates.len() as u64);
                    self.candidates.push((block, target));
                }
            };
            match (function.terminator(block).map(|last| last.properties), edges) {
                (None, [first, ..]) => propose(first, 1.0 + TAKEN),
                (Some(properties), [taken, other]) if properties.contains(Properties::CONDITIONAL_BRANCH) => {
                    // If neither edge falls through, the rarer one pays for a jump.
                    let rarer = taken.probability.min(other.probability);
                    for edge in [other, taken] {
                        let closes_loop = flow.dominates(edge.target, block);
                        propose(edge, rarer + if closes_loop { 0.0 } else { TAKEN * edge.probability });
                    }
                }
                _ => {}
            }
        }
        self.queue.sort_unstable();
        self.links.clear();
        self.links.extend(function.block_ids().map(|block| Link {
            next: Block::NONE,
            has_previous: false,
            other_end: block,
            awaited: 0,
        }));
        for &block in &self.nested {
            for edge in function.edges_of(block).iter().filter(|edge| is_awaited(function, flow, block, edge.target)) {
                self.links[edge.target.index()].awaited += 1;
            }
        }
        for (from, to) in self.queue.iter().map(|&entry| self.candidates[entry as u32 as usize]) {
            let (tail, head) = (self.links[from.index()], self.links[to.index()]);
            if tail.next == Block::NONE && !head.has_previous && tail.other_end != to {
                self.links[from.index()].next = to;
                self.links[to.index()].has_previous = true;
                self.links[tail.other_end.index()].other_end = head.other_end;
                self.links[head.other_end.index()].other_end = tail.other_end;
            }
        }
        for &head in &self.nested {
            let mut next = if self.links[head.index()].has_previous { Block::NONE } else { head };
            while next != Block::NONE {
                self.links[next.index()].other_end = head;
                next = self.links[next.index()].next;
            }
        }
    }
}

fn is_awaited(function: &Function, flow: &ControlFlow, source: Block, target: Block) -> bool {
    flow.position(source) < flow.position(target) && !is_cold(function, source)
}

pub(super) fn is_cold(function: &Function, block: Block) -> bool {
    let flags = function.block(block).flags;
    block != Block(0) && (flags.cold || flags.landing_pad)
}

fn drop_pointless(function: &mut Function) {
    let same = |a: Operand, b: Operand| {
        a.id == b.id
            && if a.kind == OperandKind::REGISTER { b.kind == a.kind } else { b.is_use() && a.detail == b.detail }
    };
    let is_pointless = |instruction: &InstructionData| match instruction.opcode {
        Instruction::COPY => matches!(function.operands[instruction.operands.range()], [to, from] if same(to, from)),
        opcode => matches!(opcode, Instruction::UNDEFINED | Instruction::LIVE_IN),
    };
    for block in &mut function.blocks {
        let own = &mut function.instructions[block.instructions.range()];
        let Some(mut kept) = own.iter().position(is_pointless) else { continue };
        for index in kept + 1..own.len() {
            if !is_pointless(&own[index]) {
                own[kept] = own[index];
                kept += 1;
            }
        }
        block.instructions.end = block.instructions.start + kept as u32;
    }
}
