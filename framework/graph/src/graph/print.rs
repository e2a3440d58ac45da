//! Listings of a graph, and of single nodes for messages.

use std::fmt::Write;

use tenon_abi::{Flags, Node, Opcode, Ordering, Traits, Type, Value};

use super::internal;
use crate::editor::Editor;

impl Editor<'_> {
    pub fn operation_name(&self, opcode: Opcode) -> String {
        let private = internal::NAMES.get(usize::from(opcode.0.wrapping_sub(internal::ARGUMENTS.0))).copied();
        let name = private.or(self.target.operation(opcode).map(|operation| operation.0.as_str()));
        name.map_or_else(|| format!("{opcode:?}"), str::to_owned)
    }

    /// An operation with the types of its result and operands, for a message.
    pub fn describe(&self, node: &Node) -> String {
        self.describe_types(node) + &self.details(node)
    }

    /// As [`Self::describe`], for a node whose other fields cannot be trusted.
    pub fn describe_types(&self, node: &Node) -> String {
        let mut text = self.operation_name(node.opcode);
        if !matches!(node.ty, Type::VOID | Type::TUPLE) {
            let _ = write!(text, " {:#}", node.ty);
        }
        let operands = self.graph.operands(node).iter().take(8).map(|&operand| format!("{:#}", self.ty(operand)));
        let _ = write!(text, " ({})", operands.collect::<Vec<_>>().join(", "));
        text
    }

    fn details(&self, node: &Node) -> String {
        let mut text = match node.opcode {
            Opcode::FLOAT_CONSTANT => format!(" {:#x}", node.immediate),
            Opcode::ADDRESS | Opcode::THREAD_LOCAL_ADDRESS => {
                let name = self.symbol_name(node.symbol()).map(|name| format!("@{}", name.escape_ascii()));
                let anonymous = || format!("{:?}{}", node.symbol().kind(), node.symbol().index());
                format!(" {}{:+}", name.unwrap_or_else(anonymous), node.immediate)
            }
            Opcode::FRAME_SLOT => format!(" {}{:+}", node.extra, node.immediate),
            Opcode::SHUFFLE | Opcode::WIDE_CONSTANT => format!(" {:?}", self.graph.data(node)),
            Opcode::SETCC | Opcode::SELECT_CC | Opcode::BRANCH_CC => format!(" {:?}", node.condition()),
            Opcode::REDUCE => format!(" {:?}", Opcode(node.immediate as u16)),
            Opcode::MACHINE => {
                let selected = self.graph.selected[node.extra as usize];
                format!(" {}", self.target.description.instruction_name(selected.instruction))
            }
            opcode if self.operation_traits(opcode).contains(Traits::MEMORY) => {
                let access = node.access();
                let ordering = (access.ordering != Ordering::NONE).then(|| format!(" {:?}", access.ordering));
                let ty = if matches!(opcode, Opcode::MEMCPY | Opcode::MEMMOVE) { Type::I8 } else { access.ty };
                let (alignment, space) = (access.alignment, access.address_space);
                format!(" [{ty:#}, align {alignment}, space {space}{}]", ordering.unwrap_or_default())
            }
            Opcode::CONSTANT | Opcode::RESULT => format!(" {}", node.immediate),
            _ if node.extra != 0 => format!(" {} #{}", node.immediate, node.extra),
            _ if node.immediate != 0 => format!(" {}", node.immediate),
            _ => String::new(),
        };
        if node.flags != Flags::NONE {
            let _ = write!(text, " {{{:?}}}", node.flags);
        }
        text
    }
}

/// The editor, for showing its graph.
pub struct Printer<'e, 'a> {
    pub editor: &'e mut Editor<'a>,
}

crate::borrows_editor!(Printer);

impl Printer<'_, '_> {
    pub(super) fn show_values(&self, values: &[Value]) -> String {
        let show = |&value: &Value| match self.graph.node(value) {
            node if node.opcode == Opcode::RESULT => format!("v{}.{}", node.operands[0].0, node.immediate),
            node if node.opcode == Opcode::CONSTANT => format!("{}", node.immediate),
            node if self.graph.is_unpinned(value) => format!("({})", self.show_node(node)),
            _ => format!("v{}", value.0),
        };
        values.iter().map(show).collect::<Vec<_>>().join(", ")
    }

    pub(super) fn show_node(&self, node: &Node) -> String {
        let ty = if matches!(node.ty, Type::VOID | Type::TUPLE) { String::new() } else { format!(".{}", node.ty) };
        let operands = self.show_values(self.graph.operands(node));
        let space = if operands.is_empty() { "" } else { " " };
        format!("{}{ty}{space}{operands}{}", self.operation_name(node.opcode), self.details(node))
    }

    /// The needed nodes of all reachable blocks.
    pub fn listing(&mut self) -> String {
        self.analyze();
        let mut text = String::new();
        for &block in self.flow.order() {
            let phis = self.graph.parameters_of(block).iter().map(|&phi| format!("v{}: {}", phi.0, self.ty(phi)));
            let _ = writeln!(text, "block{}({}):", block.0, phis.collect::<Vec<_>>().join(", "));
            for &value in self.graph.nodes_of(block).iter().filter(|&&value| self.uses(value) != 0) {
                let node = self.graph.node(value);
                let name = if node.ty == Type::VOID { String::new() } else { format!("v{} = ", value.0) };
                let _ = writeln!(text, "    {name}{}", self.show_node(node));
            }
            for edge in self.graph.edges_of(block) {
                let arguments = self.show_values(self.graph.arguments_of(edge));
                let _ = writeln!(text, "        -> block{}({arguments})", edge.target.0);
            }
        }
        text
    }
}
