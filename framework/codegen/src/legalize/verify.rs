//! Checks that legalizing left only what the target declared, and that the graph is well formed.

use tenon_abi::{Action, Block, Node, Opcode, Shape, Value};
use tenon_machine::Failure;

use crate::editor::Editor;

/// Refuses the function if a needed node is illegal, ill-typed, or used where it is not available.
pub(crate) fn verify(editor: &mut Editor<'_>) {
    editor.analyze();
    let mut defined = vec![false; editor.graph.nodes.len()];
    for block in editor.scratch.flow.order().to_vec() {
        editor.graph.parameters_of(block).iter().for_each(|phi| defined[phi.index()] = true);
        for value in editor.graph.nodes_of(block).to_vec() {
            if editor.uses(value) != 0 {
                editor.location = editor.graph.facts(value).location;
                editor.verify_node(&editor.node(value), block, &defined);
                defined[value.index()] = true;
            }
        }
        for edge in editor.graph.edges_of(block).to_vec() {
            let arguments = editor.graph.arguments_of(&edge).to_vec();
            let phis = editor.graph.parameters_of(edge.target);
            if !arguments.iter().map(|&argument| editor.ty(argument)).eq(phis.iter().map(|&phi| editor.ty(phi))) {
                editor.fail(Failure::internal(format!("an edge does not match the phis of block{}", edge.target.0)));
            }
            arguments.into_iter().for_each(|argument| editor.verify_use(argument, block, &defined));
        }
    }
}

impl Editor<'_> {
    fn verify_node(&mut self, node: &Node, block: Block, defined: &[bool]) {
        let operands = self.operands(node);
        // The legalizer may also have looked at a node, and kept it.
        let is_declared = self.is_left_alone(node)
            || match self.target.action(self.key(node)) {
                Action::LEGAL => self.may_multiply_instead(node),
                action => action == Action::CUSTOM,
            };
        let is_well_typed = !matches!(node.opcode.shape(), Shape::Uniform(_))
            || operands.iter().all(|&operand| self.ty(operand) == node.ty);
        if !is_declared || !is_well_typed || self.illegal_type(node).is_some() {
            self.fail(Failure::internal(format!("{} is not legal for the target", self.describe(node))));
        }
        operands.into_iter().for_each(|operand| self.verify_use(operand, block, defined));
    }

    fn verify_use(&mut self, value: Value, block: Block, defined: &[bool]) {
        let node = self.node(value);
        if self.graph.floats(value) {
            return self.verify_node(&node, block, defined);
        }
        let source = if node.opcode == Opcode::RESULT { node.operands[0] } else { value };
        if !defined[source.index()] || !self.scratch.flow.dominates(self.graph.facts(source).block, block) {
            self.fail(Failure::internal(format!("{} does not dominate a use", self.describe(&node))));
        }
    }
}
