//! Checks that legalizing left only what the target declared, and that the graph is well formed.

use tenon_abi::{Action, Block, Node, Opcode, Shape, Value};
use tenon_graph::Editor;
use tenon_machine::Failure;

/// Refuses the function if a needed node is illegal, ill-typed, or used where it is not available.
pub(crate) fn verify(editor: &mut Editor<'_>) {
    editor.analyze();
    let mut defined = vec![false; editor.graph.nodes.len()];
    for block in editor.flow.order().to_vec() {
        editor.graph.parameters_of(block).iter().for_each(|phi| defined[phi.index()] = true);
        for value in editor.graph.nodes_of(block).to_vec() {
            if editor.uses(value) != 0 {
                editor.set_location(editor.graph.facts(value).location);
                verify_node(editor, &editor.node(value), block, &defined);
                defined[value.index()] = true;
            }
        }
        for edge in editor.graph.edges_of(block).to_vec() {
            let arguments = editor.graph.arguments_of(&edge).to_vec();
            let phis = editor.graph.parameters_of(edge.target);
            if !arguments.iter().map(|&argument| editor.ty(argument)).eq(phis.iter().map(|&phi| editor.ty(phi))) {
                editor.fail(Failure::internal(format!("an edge does not match the phis of block{}", edge.target.0)));
            }
            arguments.into_iter().for_each(|argument| verify_use(editor, argument, block, &defined));
        }
    }
}

fn verify_node(editor: &mut Editor<'_>, node: &Node, block: Block, defined: &[bool]) {
    let operands = editor.operands(node);
    // The legalizer may also have looked at a node, and kept it.
    let is_declared = editor.is_left_alone(node)
        || match editor.target.action(editor.key(node)) {
            Action::LEGAL => editor.may_multiply_instead(node),
            action => action == Action::CUSTOM,
        };
    let is_well_typed = !matches!(node.opcode.shape(), Shape::Uniform(_))
        || operands.iter().all(|&operand| editor.ty(operand) == node.ty);
    if !is_declared || !is_well_typed || editor.illegal_type(node).is_some() {
        editor.fail(Failure::internal(format!("{} is not legal for the target", editor.describe(node))));
    }
    operands.into_iter().for_each(|operand| verify_use(editor, operand, block, defined));
}

fn verify_use(editor: &mut Editor<'_>, value: Value, block: Block, defined: &[bool]) {
    let node = editor.node(value);
    if editor.graph.is_unpinned(value) {
        return verify_node(editor, &node, block, defined);
    }
    let source = if node.opcode == Opcode::RESULT { node.operands[0] } else { value };
    if !defined[source.index()] || !editor.flow.dominates(editor.graph.facts(source).block, block) {
        editor.fail(Failure::internal(format!("{} does not dominate a use", editor.describe(&node))));
    }
}
