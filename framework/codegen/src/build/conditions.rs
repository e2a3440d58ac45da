//! Compound conditions as branches.

use tenon_abi::{Opcode, Setting, Value};
use tenon_graph::Edge;

use super::Builder;

/// How many `and`s and `or`s deep a condition is taken apart.
const SPLIT_DEPTH: u32 = 4;

impl Builder<'_, '_> {
    /// Ends the block with a branch on `condition`.
    pub(super) fn branch_on(&mut self, condition: Value, if_true: Edge, if_false: Edge) {
        let splits = self.options.optimize && self.target.wants(Setting::SPLIT_BRANCHES);
        self.split_branch(condition, if_true, if_false, if splits { SPLIT_DEPTH } else { 0 });
    }

    /// Whether `condition` is an `and` or an `or` that nothing else needs.
    fn is_compound(&mut self, condition: Value) -> bool {
        if !matches!(self.graph.node(condition).opcode, Opcode::AND | Opcode::OR) {
            return false;
        }
        let (body, uses) = (self.editor.view.body, &mut self.own.uses);
        if uses.is_empty() {
            uses.resize(body.instructions().len(), 0);
            // Other operands add nothing to some count, which spares a branch that cannot be predicted.
            for (position, operand) in (0..uses.len()).cycle().zip(body.all_operands()) {
                let used = operand.as_instruction();
                let count = &mut uses[used.map_or(position, |used| used.index())];
                *count = count.saturating_add(used.is_some().into());
            }
        }
        let source = (self.editor.graph.facts(condition).location as usize).wrapping_sub(1);
        self.own.values.get(source) != Some(&condition) || uses[source] <= 1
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
}
