//! Improving a legal graph: the combines that need to know a value's users, and the target's own.

mod demand;
mod gather;
mod loads;
mod loops;
mod phis;
mod stores;

use tenon_abi::{Family, Flags, Node, Opcode, Setting, Value};
use tenon_graph::Editor;

use crate::services::CallPlugin;

/// Memory that improving reuses from function to function.
#[derive(Default)]
pub(crate) struct ImproveScratch {
    /// For each value, what its users want of it.
    wants: Vec<demand::Wants>,
    loops: loops::Loops,
    stores: stores::Stores,
}

impl ImproveScratch {
    /// For each value that the stage began with, the bits that it has kept right.
    pub fn wanted_bits(&self) -> impl Iterator<Item = u64> {
        self.wants.iter().map(|wants| wants.bits)
    }
}

/// The editor, with this stage's rules.
struct Improver<'e, 'a> {
    editor: &'e mut Editor<'a>,
}

tenon_graph::borrows_editor!(Improver);

pub(crate) fn improve(editor: &mut Editor<'_>, own: &mut ImproveScratch) {
    let improver = &mut Improver { editor };
    if !improver.options.optimize {
        return;
    }
    if improver.target.wants(Setting::OPTIMIZED_LATER) {
        return reduce_strength(improver, own);
    }
    improver.analyze();
    phis::bound_loop_phis(improver);
    loops::merge_entries(improver);
    improver.begin_walk_past(|editor, leaf| !editor.target.combines(leaf.opcode));
    demand::find_wants(improver, &mut own.wants);
    own.loops.plan(improver, &mut own.wants);
    own.stores.plan(improver, &own.wants);
    editor.rewrite(|editor, value| Improver { editor }.visit(own, value));
}

/// The one improvement that a later optimizer profits from.
fn reduce_strength(improver: &mut Improver<'_, '_>, own: &mut ImproveScratch) {
    if !improver.target.wants(Setting::STEP_POINTERS) || improver.flow.loops().is_empty() {
        return;
    }
    improver.begin_walk_past(|_, _| true);
    own.wants.clear();
    own.wants.resize(improver.graph.nodes.len(), demand::Wants::default());
    if own.loops.plan(improver, &mut own.wants) {
        improver.rewrite(|editor, value| match own.wants.get(value.index())?.part_in_loop {
            0 => None,
            part => own.loops.rewrite(&mut Improver { editor }, value, part),
        });
    }
}

impl Improver<'_, '_> {
    /// What replaces a node that the walk has come to.
    #[inline]
    fn visit(&mut self, own: &mut ImproveScratch, value: Value) -> Option<Value> {
        if self.graph.is_unpinned(value) {
            return self.combine_for_target(value);
        }
        // These promise something of bits that may be about to change, and nothing later needs them.
        let stale = Flags::NO_UNSIGNED_WRAP | Flags::NO_SIGNED_WRAP | Flags::EXACT;
        let mut node = self.node(value);
        node.flags = node.flags.without(stale);
        self.graph.nodes[value.index()].flags = node.flags;
        let wants = own.wants[value.index()];
        if wants.part_in_loop != 0 {
            if let Some(rewritten) = own.loops.rewrite(self, value, wants.part_in_loop) {
                return Some(rewritten);
            }
            node = self.node(value);
        }
        let better = match node.opcode {
            Opcode::LOAD | Opcode::ZEXT_LOAD | Opcode::SEXT_LOAD => {
                self.improve_load(&node, wants).or_else(|| self.update_address(&node, 0))
            }
            Opcode::STORE | Opcode::TRUNC_STORE => own
                .stores
                .rewrite(self, value, &node)
                .or_else(|| self.improve_store(&node))
                .or_else(|| self.update_address(&node, 1)),
            Opcode::OR => self.drop_unwanted_work(&node, wants.bits).or_else(|| self.gather_loads(&node)),
            _ => self.drop_unwanted_work(&node, wants.bits).or_else(|| self.reassociate_offset(&node)),
        };
        // Better known bits teach floating-point arithmetic nothing.
        let may_learn = (self.has_revised_operand(&node) || wants.part_in_loop != 0)
            && !node.opcode.is_in(Family::FLOAT)
            && node.opcode != Opcode::MACHINE;
        better.or_else(|| self.combine_for_target(value)).or_else(|| may_learn.then(|| self.refresh(value)))
    }

    #[inline]
    fn combine_for_target(&mut self, value: Value) -> Option<Value> {
        self.target.combines(self.graph.node(value).opcode).then(|| self.ask_to_combine(value))?
    }

    #[inline(never)]
    fn ask_to_combine(&mut self, value: Value) -> Option<Value> {
        let select = self.plugin.select;
        self.ask_plugin(|graph| select.combine(graph, value)).filter(|&better| better != value)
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
        (self.graph.facts(node.operands[side]).block == self.current()).then(|| {
            let sum = self.add(inner, node.operands[1 - side]);
            self.add_constant(sum, offset)
        })
    }
}
