//! Pictures of a graph, in Graphviz's language.
//!
//! Each block is a box. Solid arrows run from a value to its users, dashed ones along a block's effects, and bold
//! ones from a terminator to the blocks that follow it.

use std::fmt::Write;

use tenon_abi::{Opcode, Traits, Type, Value};

use super::Printer;

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

impl Printer<'_, '_> {
    /// The needed nodes of all reachable blocks.
    pub fn picture(&mut self) -> String {
        self.analyze();
        let name = quoted(&self.view.module.global(self.view.body.function()).name.escape_ascii().to_string());
        let mut boxes = format!("digraph {name} {{\n  label={name}; labelloc=t; node [shape=box];\n");
        // An arrow written inside a box would pull both of its ends in.
        let mut arrows = String::new();
        for &block in self.flow.order() {
            let mut effect = format!("block{}", block.0);
            let _ = writeln!(boxes, "  subgraph cluster_{effect} {{\n    label=\"\"; {effect} [shape=plaintext];");
            for &phi in self.graph.parameters_of(block) {
                let _ = writeln!(boxes, "    v{0} [shape=oval, label=\"v{0}: {1}\"];", phi.0, self.ty(phi));
            }
            for &value in self.graph.nodes_of(block).iter().filter(|&&value| self.uses(value) != 0) {
                let node = self.graph.node(value);
                let result = if node.ty == Type::VOID { String::new() } else { format!("v{} = ", value.0) };
                let _ = writeln!(boxes, "    v{} [label={}];", value.0, quoted(&(result + &self.show_node(node))));
                self.graph.operands(node).iter().for_each(|&operand| self.draw_use(&mut arrows, operand, value));
                if self.graph.facts(value).traits.intersects(Traits::EFFECT | Traits::READS | Traits::TERMINATOR) {
                    let previous = std::mem::replace(&mut effect, format!("v{}", value.0));
                    let _ = writeln!(arrows, "  {previous} -> {effect} [style=dashed];");
                }
            }
            boxes.push_str("  }\n");
            for edge in self.graph.edges_of(block) {
                let arguments = self.graph.arguments_of(edge);
                let label = quoted(&self.show_values(arguments));
                let _ = writeln!(arrows, "  {effect} -> block{} [style=bold, label={label}];", edge.target.0);
                for (&argument, &phi) in arguments.iter().zip(self.graph.parameters_of(edge.target)) {
                    self.draw_use(&mut arrows, argument, phi);
                }
            }
        }
        boxes + &arrows + "}\n"
    }

    /// An unpinned value has no box: its user's label shows it.
    fn draw_use(&self, arrows: &mut String, value: Value, user: Value) {
        let node = self.graph.node(value);
        let source = if node.opcode == Opcode::RESULT { node.operands[0] } else { value };
        if !self.graph.is_unpinned(source) {
            let _ = writeln!(arrows, "  v{} -> v{};", source.0, user.0);
        }
    }
}
