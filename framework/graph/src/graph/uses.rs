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
    pub fn count_uses(&mut self, flow: &ControlFlow, uses: &mut Vec<u32>, pending: &mut Vec<Value>) {
        uses.clear();
        uses.resize(self.nodes.len(), 0);
        // Each node waits at most once. One more place lets `note` write without asking first, which is quicker.
        pending.resize(pending.len().max(self.nodes.len() + 1), Value::NONE);
        let (incoming, uses, pending) = (self.incoming_edges(flow), &mut uses[..], &mut pending[..]);
        let mut note = |value: Value, pending: &mut [Value], waiting: usize| {
            pending[waiting] = value;
            uses[value.index()] += 1;
            waiting + usize::from(uses[value.index()] == 1)
        };
        let (mut waiting, mut next) = (0, 0);
        for &block in flow.order() {
            for &value in self.nodes_of(block) {
                if self.facts(value).traits.intersects(Traits::EFFECT | Traits::TERMINATOR) {
                    waiting = note(value, pending, waiting);
                }
            }
        }
        while next < waiting {
            let value = pending[next];
            let node = self.node(value);
            next += 1;
            if node.opcode == Opcode::PHI {
                for &edge in incoming.of(self.facts(value).block) {
                    waiting =
                        note(self.arguments_of(&self.edges[edge as usize])[node.extra as usize], pending, waiting);
                }
            } else {
                self.operands(node).iter().for_each(|&operand| waiting = note(operand, pending, waiting));
            }
        }
        for &block in flow.order() {
            if self.parameters_of(block).iter().any(|phi| uses[phi.index()] == 0) {
                self.drop_unused_phis(block, incoming.of(block), uses);
            }
        }
    }

    fn drop_unused_phis(&mut self, block: Block, incoming: &[u32], uses: &[u32]) {
        let phis = self.parameters_of(block).to_vec();
        let kept = || phis.iter().enumerate().filter(|(_, phi)| uses[phi.index()] != 0);
        // Edges may share an argument list, so each gets a new one.
        for &edge in incoming {
            let arguments = self.arguments_of(&self.edges[edge as usize]);
            let arguments: super::Values = kept().map(|(position, _)| arguments[position]).collect();
            self.edges[edge as usize].arguments = self.list(&arguments);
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

    /// The reachable edges into each block that has phis.
    pub fn incoming_edges(&self, flow: &ControlFlow) -> Incoming {
        let edges = || {
            let all = flow.order().iter().flat_map(|&block| self.block(block).edges.range());
            all.filter(|&edge| !self.edges[edge].arguments.is_empty())
        };
        if flow.order().iter().all(|&block| self.block(block).parameters.is_empty()) {
            return Incoming::default();
        }
        let mut starts = vec![0; self.blocks.len() + 2];
        edges().for_each(|edge| starts[self.edges[edge].target.index() + 2] += 1);
        (1..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
        let mut sorted = vec![0; starts[starts.len() - 1] as usize];
        for edge in edges() {
            let next = &mut starts[self.edges[edge].target.index() + 1];
            sorted[*next as usize] = edge as u32;
            *next += 1;
        }
        Incoming { starts, edges: sorted }
    }
}

/// Positions in `FunctionGraph::edges`, grouped by target.
#[derive(Default)]
pub struct Incoming {
    starts: Vec<u32>,
    edges: Vec<u32>,
}

impl Incoming {
    pub fn of(&self, block: Block) -> &[u32] {
        match self.starts.get(block.index()..block.index() + 2) {
            Some(&[start, end]) => &self.edges[start as usize..end as usize],
            _ => &[],
        }
    }
}
