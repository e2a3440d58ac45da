//! Constants that only one of a block's edges needs get a block of their own, so that the other paths skip them.

use tenon_abi::Opcode;
use tenon_graph::Edge;
use tenon_machine::Span;

use super::Selector;

impl Selector<'_, '_> {
    /// Says whether it added any block.
    pub(super) fn isolate_constant_edges(&mut self) -> bool {
        let count = self.graph.blocks.len();
        for position in 0..self.flow.order().len() {
            let block = self.flow.order()[position];
            let (edges, last) = (self.graph.block(block).edges, self.graph.terminator(block).map(|node| node.opcode));
            if !matches!(last, Some(Opcode::BRANCH | Opcode::BRANCH_CC | Opcode::LOOP_BRANCH | Opcode::TABLE_BRANCH)) {
                continue;
            }
            // The tool that allocates virtual registers moves constants itself, and is misled by such a block.
            if edges.len() <= 2 && !self.target.description.allocates() {
                continue;
            }
            for position in edges.range() {
                let edge = self.graph.edges[position];
                let is_constant = |value: &&_| self.graph.is_unpinned(**value) && !self.is_undefined(**value);
                let constants = self.graph.arguments_of(&edge).iter().filter(is_constant).count();
                // The block costs a jump when the edge is taken; the constants cost their number when it is not.
                let is_cheaper = constants as f32 * (1.0 - edge.weight) > edge.weight * 1.5;
                // A loop's phi may well get a callee-saved register, which a path around the loop should not touch.
                let flow = &self.flow;
                let enters_loop = flow.loop_of(block).is_none() && flow.loop_headed_by(edge.target).is_some();
                // A result's register is seldom free before the branch, so the edge would need a block for a move.
                let returns = self.graph.edges_of(edge.target).is_empty();
                if is_cheaper || constants != 0 && (edges.len() > 2 || enters_loop || returns) {
                    self.graph.edges[position] =
                        Edge { target: self.block_for(block, edge), arguments: Span::default(), ..edge };
                }
            }
        }
        self.graph.blocks.len() != count
    }
}
