//! Lowering: hands arguments, calls, returns, varargs, thread-local symbols and intrinsics to the target, and turns
//! switches and compound conditions into branches. What it builds may still be of any type.

mod assembly;
mod calls;
mod switches;
mod variadic;

use tenon_abi::{Flags, Node, Opcode, Setting, Type, Value};

use crate::{
    editor::Editor,
    graph::{Edge, internal},
};

/// How many `and`s and `or`s deep a condition is taken apart.
const SPLIT_DEPTH: u32 = 4;

pub(crate) fn lower(editor: &mut Editor<'_>) {
    editor.begin_stage();
    editor.has_lowered = true;
    let (lower, splits) =
        (editor.plugin.lower, editor.options.optimize && editor.target.wants(Setting::SPLIT_BRANCHES));
    editor.rewrite(|editor, value| {
        let node = editor.node(value);
        match node.opcode {
            internal::ARGUMENTS => Some(editor.lower_arguments()),
            internal::CALL => Some(editor.lower_call_node(&node)),
            internal::RETURN => Some(editor.lower_return(&editor.operands(&node))),
            internal::SWITCH => Some(editor.lower_switch(&node)),
            internal::POINTER_ADD => Some(editor.add(node.operands[0], node.operands[1])),
            Opcode::VA_START | Opcode::VA_ARG | Opcode::VA_COPY => {
                editor.ask_plugin(|graph| lower.variadic(graph, value)).or_else(|| editor.lower_variadic(&node))
            }
            Opcode::THREAD_LOCAL_ADDRESS => editor.ask_plugin(|graph| lower.symbol(graph, value)),
            Opcode::BRANCH if splits && editor.is_compound(node.operands[0]) => {
                Some(editor.split_branch(node.operands[0], editor.exit(0), editor.exit(1), SPLIT_DEPTH))
            }
            Opcode::FSIN | Opcode::FCOS if editor.scratch.paired.contains(&value) => {
                let both = editor.insert(Node::new(Opcode::FSINCOS, Type::TUPLE, [node.operands[0]]));
                Some(editor.result(both, usize::from(node.opcode == Opcode::FCOS)))
            }
            Opcode::FADD | Opcode::FSUB => editor.contract(&node),
            _ => None,
        }
    });
}

impl Editor<'_> {
    fn is_compound(&self, condition: Value) -> bool {
        matches!(self.graph.node(condition).opcode, Opcode::AND | Opcode::OR) && self.uses(condition) == 1
    }

    /// Branches on each side of an `and` or `or` in turn, which spares making their booleans.
    fn split_branch(&mut self, condition: Value, if_true: Edge, if_false: Edge, depth: u32) -> Value {
        if depth == 0 || !self.is_compound(condition) {
            return self.branch(condition, if_true, if_false);
        }
        let node = self.node(condition);
        let second = self.new_block(&[]).0;
        let halved = |edge: Edge| Edge { weight: edge.weight / 2.0, ..edge };
        let onward = |editor: &mut Self, early: Edge| Edge {
            weight: if_true.weight + if_false.weight - early.weight,
            ..editor.edge(second, &[])
        };
        let (if_true, if_false) = if node.opcode == Opcode::AND {
            let onward = onward(self, halved(if_false));
            self.split_branch(node.operands[0], onward, halved(if_false), depth - 1);
            (if_true, halved(if_false))
        } else {
            let onward = onward(self, halved(if_true));
            self.split_branch(node.operands[0], halved(if_true), onward, depth - 1);
            (halved(if_true), if_false)
        };
        self.switch_to(second);
        self.split_branch(node.operands[1], if_true, if_false, depth - 1)
    }

    /// Notes a sine or cosine that has just been built, if its block has the other of the same angle and one call
    /// gives both.
    pub fn pair_sine_and_cosine(&mut self, value: Value) {
        let node = self.node(value);
        let opposite = match node.opcode {
            Opcode::FSIN => Opcode::FCOS,
            Opcode::FCOS => Opcode::FSIN,
            _ => return,
        };
        if self.target.wants(Setting::SINCOS)
            && !self.target.has(node.opcode, node.ty)
            && !node.flags.contains(Flags::STRICT)
            && let Some(other) = self.find_equal(&Node { opcode: opposite, ..node })
            && self.graph.facts(other).block == self.current
        {
            self.scratch.paired.extend([value, other]);
        }
    }

    /// Whether a fused multiply-add is as quick on this type as a multiplication.
    pub fn fuses(&self, ty: Type) -> bool {
        self.target.has(Opcode::FMA, ty.element())
    }

    /// Fuses a multiplication into the addition or subtraction that uses it, where the flags allow.
    fn contract(&mut self, node: &Node) -> Option<Value> {
        let allows = |node: &Node| node.flags.contains(Flags::CONTRACT) && !node.flags.contains(Flags::STRICT);
        if !self.options.optimize || !allows(node) || !self.fuses(node.ty) {
            return None;
        }
        let candidates = (0..2)
            .filter(|&side| self.matching(Opcode::FMUL, node.operands[side]).is_some_and(|product| allows(&product)));
        let side = candidates.min_by_key(|&side| self.uses(node.operands[side]))?;
        let [mut left, right, ..] = self.node(node.operands[side]).operands;
        let mut addend = node.operands[1 - side];
        if node.opcode == Opcode::FSUB {
            let negated = if side == 0 { &mut addend } else { &mut left };
            *negated = self.apply(Opcode::FNEG, [*negated]);
        }
        Some(self.insert(Node::new(Opcode::FMA, node.ty, [left, right, addend]).with_flags(node.flags)))
    }
}
