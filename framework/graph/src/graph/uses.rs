//! Which nodes are needed, and by how many others.

use tenon_abi::{Block, Opcode, Traits, Value};
use tenon_machine::ControlFlow;

use super::FunctionGraph;

impl FunctionGraph {
    pub fn analyze_flow(&self, flow: &mut ControlFlow) {
        flow.compute(self.blocks.len(), |block| self.edges_of(block).iter().map(|edge| edge.target));
    }

    /// Counts the uses of each value by needed nodes, then drops the phis that nothing needs. An effect counts as
    /// having one use besides its real ones, so a node is needed exactly if its count is not zero.
    ///
    /// One sweep backwards meets most nodes after all their users. The others, such as phis, what only those use, and nodes
    /// in no block, then wait in a list. Either way, the operands of a needed node are counted once.
    pub(crate) fn count_uses(&mut self, flow: &ControlFlow, counts: &mut Vec<u32>, scratch: &mut UseScratch) {
        let UseScratch { pending, is_swept, incoming } = scratch;
        // One more count, which never comes to one, takes the uses by operands that are not there.
        let absent = Value(self.nodes.len() as u32);
        counts.clear();
        counts.resize(absent.index() + 1, 0);
        counts[absent.index()] = 1;
        is_swept.clear();
        is_swept.resize(absent.index(), false);
        let uses = &mut counts[..];
        for &block in flow.order().iter().rev() {
            for &value in self.nodes_of(block).iter().rev() {
                let is_effect = self.facts(value).traits.intersects(Traits::EFFECT | Traits::TERMINATOR);
                uses[value.index()] += u32::from(is_effect);
                if uses[value.index()] != 0 {
                    is_swept[value.index()] = true;
                    self.visit_operands_or(self.node(value), absent, |_, operand| uses[operand.index()] += 1);
                }
            }
        }
        // Each node waits at most once. One more place lets a node be written before asking whether it waits, which
        // spares a branch that cannot be predicted.
        pending.resize(pending.len().max(self.nodes.len() + 1), Value::NONE);
        let (mut waiting, mut next) = (0, 0);
        for (value, ((node, &count), &is_swept)) in (0..).zip(self.nodes.iter().zip(&*uses).zip(&*is_swept)) {
            pending[waiting] = Value(value);
            waiting +=
                usize::from((count != 0) & !is_swept & ((node.operand_count != 0) | (node.opcode == Opcode::PHI)));
        }
        incoming.find(self, flow);
        let mut note = |value: Value, pending: &mut [Value], waiting: usize| {
            pending[waiting] = value;
            uses[value.index()] += 1;
            waiting + usize::from(uses[value.index()] == 1)
        };
        while next < waiting {
            let value = pending[next];
            let node = self.node(value);
            next += 1;
            if node.opcode == Opcode::PHI {
                for edge in incoming.of(self.facts(value).block) {
                    waiting = note(self.arguments_of(&self.edges[edge])[node.extra as usize], pending, waiting);
                }
            } else {
                self.visit_operands_or(node, absent, |_, operand| waiting = note(operand, pending, waiting));
            }
        }
        for &block in &incoming.blocks {
            if self.parameters_of(block).iter().any(|phi| uses[phi.index()] == 0) {
                self.drop_unused_phis(block, incoming, uses);
            }
        }
        counts.pop();
    }

    fn drop_unused_phis(&mut self, block: Block, incoming: &Incoming, uses: &[u32]) {
        let phis = self.parameters_of(block).to_vec();
        let kept = || phis.iter().enumerate().filter(|(_, phi)| uses[phi.index()] != 0);
        // Edges may share an argument list, so each gets a new one.
        for edge in incoming.of(block) {
            let arguments = self.arguments_of(&self.edges[edge]);
            let arguments: super::Values = kept().map(|(position, _)| arguments[position]).collect();
            self.edges[edge].arguments = self.list(&arguments);
        }
        let phis: super::Values = kept().map(|(_, &phi)| phi).collect();
        self.set_parameters(block, &phis);
    }

    /// Gives `block` its phis. Each records its position in `extra`.
    pub fn set_parameters(&mut self, block: Block, phis: &[Value]) {
        for (position, phi) in phis.iter().enumerate() {
            self.nodes[phi.index()].extra = position as u32;
            self.facts[phi.index()].block = block;
        }
        self.blocks[block.index()].parameters = self.list(phis);
    }
}

/// The memory that counting reuses.
#[derive(Default)]
pub(crate) struct UseScratch {
    pending: Vec<Value>,
    is_swept: Vec<bool>,
    pub incoming: Incoming,
}

/// The reachable edges into each block that has phis, as linked lists.
#[derive(Default)]
pub struct Incoming {
    /// The blocks that have any.
    blocks: Vec<Block>,
    /// For each block, the first of its links.
    first: Vec<u32>,
    /// A position in `FunctionGraph::edges`, and the next link.
    links: Vec<(u32, u32)>,
}

impl Incoming {
    const END: u32 = u32::MAX;

    pub fn find(&mut self, graph: &FunctionGraph, flow: &ControlFlow) {
        self.blocks.clear();
        self.links.clear();
        self.first.clear();
        self.first.resize(graph.blocks.len(), Self::END);
        for &block in flow.order() {
            let edges = graph.block(block).edges;
            for (position, edge) in (edges.start..).zip(&graph.edges[edges.range()]) {
                if !edge.arguments.is_empty() {
                    let next = std::mem::replace(&mut self.first[edge.target.index()], self.links.len() as u32);
                    self.links.push((position, next));
                    self.blocks.extend((next == Self::END).then_some(edge.target));
                }
            }
        }
    }

    /// Their positions in `FunctionGraph::edges`.
    #[inline]
    pub fn of(&self, block: Block) -> impl Iterator<Item = usize> {
        let mut link = self.first.get(block.index()).copied().unwrap_or(Self::END);
        std::iter::from_fn(move || {
            let edge;
            (edge, link) = *self.links.get(link as usize)?;
            Some(edge as usize)
        })
    }
}
