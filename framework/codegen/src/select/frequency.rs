//! How likely each edge is, from the input's weights or else by rule of thumb, and so how often each block runs.

use tenon_abi::{Block, Condition, Opcode};
use tenon_graph::FunctionGraph;
use tenon_machine::ControlFlow;

/// The weight of an edge into a cold block, and of one that leaves a loop, where any other has weight 1.
const COLD_WEIGHT: f32 = 1.0 / 2048.0;
const EXIT_WEIGHT: f32 = 1.0 / 15.0;
/// Loops nested deeper than this are not measured, which keeps the whole linear.
const DEEPEST_MEASURED: u32 = 10;
/// How many times flow is sent around the cycles that have several entries, and so are no loops.
const LAPS: u32 = 8;

#[derive(Default)]
pub(super) struct Frequencies {
    of_block: Vec<f32>,
    /// For each loop, how often its header runs for each entry.
    trips: Vec<f32>,
    members: Vec<Vec<Block>>,
    /// For each block, what the last lap of a cycle with several entries brought back to it.
    carried: Vec<f32>,
}

/// For each block, the first of those that it both reaches and is reached from. This is Kosaraju's second pass.
fn cycles(count: usize, flow: &ControlFlow) -> Vec<Block> {
    let (mut cycles, mut pending) = (vec![Block::NONE; count], Vec::new());
    for &first in flow.order() {
        pending.push(first);
        while let Some(block) = pending.pop() {
            if cycles[block.index()] == Block::NONE {
                cycles[block.index()] = first;
                pending.extend_from_slice(flow.predecessors(block));
            }
        }
    }
    cycles
}

impl Frequencies {
    pub fn of(&self, block: Block) -> f32 {
        self.of_block[block.index()]
    }

    /// Marks the cold blocks, and turns the weights of each block's edges into probabilities.
    pub fn weigh_edges(&mut self, graph: &mut FunctionGraph, flow: &ControlFlow) {
        for &block in flow.order().iter().rev() {
            let edges = graph.edges_of(block);
            let is_dead_end = graph.terminator(block).is_some_and(|node| node.opcode == Opcode::UNREACHABLE);
            let is_doomed = !edges.is_empty() && edges.iter().all(|edge| graph.block(edge.target).flags.cold);
            graph.blocks[block.index()].flags.cold |= is_dead_end || is_doomed;
        }
        graph.blocks[FunctionGraph::ENTRY.index()].flags.cold = false;
        let cycles = flow.is_irreducible().then(|| cycles(graph.blocks.len(), flow));
        for &block in flow.order() {
            let (range, own_loop) = (graph.block(block).edges.range(), flow.loop_of(block));
            let is_stated = graph.edges_of(block).iter().all(|edge| edge.is_measured);
            let bias =
                graph.terminator(block).filter(|node| node.opcode == Opcode::BRANCH_CC).map_or(1.0, |node| match node
                    .condition()
                {
                    Condition::EQ | Condition::OEQ => 0.6,
                    Condition::NE | Condition::UNE => 1.0 / 0.6,
                    Condition::UNO => EXIT_WEIGHT,
                    // A negative number mostly stands for an error.
                    Condition::SLT | Condition::SLE if graph.node(node.operands[1]).constant() == Some(0) => 0.6,
                    Condition::SGT | Condition::SGE if graph.node(node.operands[1]).constant() == Some(0) => 1.0 / 0.6,
                    _ => 1.0,
                });
            let is_weighed = graph.edges_of(block).iter().all(|edge| edge.weight > 0.0);
            for position in range.clone().filter(|_| !is_stated || !is_weighed) {
                let edge = graph.edges[position];
                let leaves = own_loop.is_some_and(|id| !flow.loop_contains(id, edge.target))
                    || cycles.as_ref().is_some_and(|cycles| cycles[block.index()] != cycles[edge.target.index()]);
                let base = if is_weighed {
                    edge.weight
                } else if position == range.start {
                    bias
                } else {
                    1.0
                };
                let is_cold = graph.block(edge.target).flags.cold;
                graph.edges[position].weight = base
                    * if is_cold {
                        COLD_WEIGHT
                    } else if leaves {
                        EXIT_WEIGHT
                    } else {
                        1.0
                    };
            }
            let total: f32 = graph.edges_of(block).iter().map(|edge| edge.weight).sum();
            graph.edges[range].iter_mut().for_each(|edge| edge.weight /= total);
        }
    }

    /// Wu and Larus's propagation: each loop, inner ones first, finds how much of its header's flow comes back.
    pub fn compute(&mut self, graph: &FunctionGraph, flow: &ControlFlow) {
        let loops = flow.loops();
        self.of_block.clear();
        self.of_block.resize(graph.blocks.len(), 0.0);
        self.trips.clear();
        self.trips.resize(loops.len(), 1.5);
        let mut members = std::mem::take(&mut self.members);
        members.resize_with(members.len().max(loops.len()), Vec::new);
        members[..loops.len()].iter_mut().for_each(Vec::clear);
        // For each loop, the innermost measured one that holds it.
        let mut outermost_first: Vec<usize> = (0..loops.len()).collect();
        outermost_first.sort_by_key(|&id| loops[id].depth);
        let mut measured: Vec<usize> = (0..loops.len()).collect();
        for &id in outermost_first.iter().filter(|&&id| loops[id].depth > DEEPEST_MEASURED) {
            measured[id] = loops[id].parent.map_or(id, |parent| measured[parent.index()]);
        }
        for &block in flow.order() {
            let innermost = flow.loop_of(block).map(|id| measured[id.index()]);
            std::iter::successors(innermost, |&id| loops[id].parent.map(|parent| parent.index()))
                .for_each(|id| members[id].push(block));
        }
        for &id in outermost_first.iter().rev().filter(|&&id| measured[id] == id) {
            let returning = self.propagate(graph, flow, &members[id]);
            self.trips[id] = 1.0 / (1.0 - returning).max(1.0 / 256.0);
        }
        self.propagate(graph, flow, flow.order());
        if flow.is_irreducible() {
            (0..LAPS).for_each(|_| self.lap(graph, flow));
            self.carried.clear();
        }
        self.members = members;
    }

    /// Propagates again, adding what the edges that lead back to no loop's header carry.
    fn lap(&mut self, graph: &FunctionGraph, flow: &ControlFlow) {
        self.carried.clear();
        self.carried.resize(graph.blocks.len(), 0.0);
        for &block in flow.order() {
            for edge in graph.edges_of(block) {
                if flow.position(edge.target) < flow.position(block) && !flow.dominates(edge.target, block) {
                    self.carried[edge.target.index()] += self.of(block) * edge.weight;
                }
            }
        }
        self.propagate(graph, flow, flow.order());
    }

    /// Spreads one entry to the first of `blocks` over them, and gives the share that comes back to it.
    fn propagate(&mut self, graph: &FunctionGraph, flow: &ControlFlow, blocks: &[Block]) -> f32 {
        for block in blocks {
            self.of_block[block.index()] = self.carried.get(block.index()).copied().unwrap_or(0.0);
        }
        self.of_block[blocks[0].index()] = 1.0;
        let mut returning = 0.0;
        for &block in blocks {
            let trips =
                flow.loop_headed_by(block).filter(|_| block != blocks[0]).map_or(1.0, |id| self.trips[id.index()]);
            let frequency = (self.of(block) * trips).clamp(1e-9, 1e12);
            self.of_block[block.index()] = frequency;
            for edge in graph.edges_of(block) {
                if edge.target == blocks[0] {
                    returning += frequency * edge.weight;
                } else if flow.position(edge.target) > flow.position(block) {
                    self.of_block[edge.target.index()] += frequency * edge.weight;
                }
            }
        }
        returning
    }
}
