//! Constants that only one of a block's edges needs get a block of their own, so that the other paths skip them.

use tenon_abi::{Block, Node, Opcode, Type};
use tenon_machine::Span;

use crate::{editor::Editor, graph::Edge};

impl Editor<'_> {
    /// Says whether it added any block.
    pub(super) fn isolate_constant_edges(&mut self) -> bool {
        let count = self.graph.blocks.len();
        for position in 0..self.scratch.flow.order().len() {
            let block = self.scratch.flow.order()[position];
            let (edges, last) = (self.graph.block(block).edges, self.graph.terminator(block).map(|node| node.opcode));
            if !matches!(last, Some(Opcode::BRANCH | Opcode::BRANCH_CC | Opcode::LOOP_BRANCH | Opcode::TABLE_BRANCH)) {
                continue;
            }
            for position in edges.range() {
                let edge = self.graph.edges[position];
                let is_constant = |value: &&_| self.graph.floats(**value) && !self.is_undefined(**value);
                let constants = self.graph.arguments_of(&edge).iter().filter(is_constant).count();
                // The block costs a jump when the edge is taken; the constants cost their number when it is not.
                if constants as f32 * (1.0 - edge.weight) > edge.weight * 1.5 || constants != 0 && edges.len() > 2 {
                    self.graph.edges[position] =
                        Edge { target: self.block_for(block, edge), arguments: Span::default(), ..edge };
                }
            }
        }
        self.graph.blocks.len() != count
    }

    fn block_for(&mut self, from: Block, edge: Edge) -> Block {
        self.region = from;
        self.location = self.graph.nodes_of(from).last().map_or(0, |&last| self.graph.facts(last).location);
        let block = self.new_block(&[]).0;
        self.graph.blocks[block.index()].flags.cold |= self.graph.block(edge.target).flags.cold;
        self.switch_to(block);
        self.terminate(Node::new(Opcode::JUMP, Type::VOID, []), &[Edge { weight: 1.0, ..edge }]);
        block
    }
}
