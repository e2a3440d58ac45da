//! Improving a legal graph: the combines that need to know a value's users, and the target's own.

mod demand;
mod loads;
mod loops;
mod phis;

use tenon_abi::{Flags, Node, Opcode, Setting, Value};

use crate::editor::Editor;

/// Memory that improving reuses from function to function.
#[derive(Default)]
pub(crate) struct ImproveScratch {
    /// For each value, what its users want of it.
    wants: Vec<demand::Wants>,
    loops: loops::Loops,
}

pub(crate) fn improve(editor: &mut Editor<'_>, own: &mut ImproveScratch) {
    if !editor.options.optimize || editor.target.wants(Setting::OPTIMIZED_LATER) {
        return;
    }
    editor.analyze();
    phis::bound_loop_phis(editor);
    loops::merge_entries(editor);
    editor.begin_stage();
    demand::find_wants(editor, &mut own.wants);
    own.loops.plan(editor, &mut own.wants);
    editor.rewrite(|editor, value| {
        if editor.graph.floats(value) {
            return editor.combine_for_target(value);
        }
        // These promise something of bits that may be about to change, and nothing later needs them.
        let stale = Flags::NO_UNSIGNED_WRAP | Flags::NO_SIGNED_WRAP | Flags::EXACT;
        let flags = &mut editor.graph.nodes[value.index()].flags;
        *flags = flags.without(stale);
        let wants = own.wants[value.index()];
        if wants.part_in_loop != 0
            && let Some(rewritten) = own.loops.rewrite(editor, value, wants.part_in_loop)
        {
            return Some(rewritten);
        }
        let node = editor.node(value);
        let better = match node.opcode {
            Opcode::LOAD | Opcode::ZEXT_LOAD | Opcode::SEXT_LOAD => {
                editor.improve_load(&node, wants).or_else(|| editor.update_address(&node, 0))
            }
            Opcode::STORE | Opcode::TRUNC_STORE => {
                editor.improve_store(&node).or_else(|| editor.update_address(&node, 1))
            }
            _ => editor.drop_unwanted_work(&node, wants.bits).or_else(|| editor.reassociate_offset(&node)),
        };
        // Better known bits teach floating-point arithmetic nothing.
        let may_learn = !(Opcode::FADD..=Opcode::FPOW).contains(&node.opcode)
            && !matches!(node.opcode, Opcode::MACHINE | Opcode::JUMP);
        better.or_else(|| editor.combine_for_target(value)).or_else(|| may_learn.then(|| editor.refresh(value)))
    });
}

impl Editor<'_> {
    fn combine_for_target(&mut self, value: Value) -> Option<Value> {
        let select = self.plugin.select;
        let is_wanted = self.target.combines(self.graph.node(value).opcode);
        is_wanted.then(|| self.ask_plugin(|graph| select.combine(graph, value)))?.filter(|&better| better != value)
    }

    /// Moves a constant from inside a sum to its outside, where an access or another constant can absorb it.
    fn reassociate_offset(&mut self, node: &Node) -> Option<Value> {
        if node.opcode != Opcode::ADD || self.constant_of(node.operands[1]).is_some() || node.ty != self.pointer_type(0)
        {
            return None;
        }
        let side = (0..2).find(|&side| {
            self.uses(node.operands[side]) == 1 && self.with_constant(Opcode::ADD, node.operands[side]).is_some()
        })?;
        let (inner, offset) = self.with_constant(Opcode::ADD, node.operands[side])?;
        // A sum from another block may be outside the loop, where it costs nothing.
        (self.graph.facts(node.operands[side]).block == self.current).then(|| {
            let sum = self.add(inner, node.operands[1 - side]);
            self.add_constant(sum, offset)
        })
    }
}
