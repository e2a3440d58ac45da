//! The walk that every stage after building makes: each needed node once, after its operands.
//!
//! A node that the stage leaves alone keeps its number and costs almost nothing. One whose operands were replaced is
//! folded again. There is no iteration to a fixed point.

use tenon_abi::{Block, Node, Opcode, Traits, Type, Value};
use tenon_machine::{ControlFlow, Span};

use super::{Editor, Form, UNIQUE};
use crate::{
    combine::Combiner,
    graph::{Bits, FunctionGraph, Incoming, Values, tracked_width},
};

/// What one stage does to a node whose operands are up to date: gives its replacement, or `None` to leave it to be
/// folded and legalized as usual.
trait Rules: FnMut(&mut Editor<'_>, Value) -> Option<Value> {}

impl<F: FnMut(&mut Editor<'_>, Value) -> Option<Value>> Rules for F {}

impl Editor<'_> {
    /// Brings the control flow and use counts up to date.
    pub fn analyze(&mut self) {
        if std::mem::replace(&mut self.scratch.is_analyzed, true) {
            return;
        }
        self.graph.analyze_flow(&mut self.flow);
        self.graph.count_uses(&self.flow, &mut self.scratch.uses, &mut self.scratch.counting);
    }

    /// The graph, for changes that leave its blocks and edges alone, with what `analyze` has found of those.
    pub fn with_incoming_edges(&mut self) -> (&mut FunctionGraph, &ControlFlow, &Incoming) {
        (&mut self.graph, &self.flow, &self.scratch.counting.incoming)
    }

    /// Has the next `analyze` look again, after the blocks were changed outside a walk.
    pub fn forget_analysis(&mut self) {
        self.scratch.is_analyzed = false;
    }

    /// Starts the walk that builds the graph, whose blocks are numbered as the body's are.
    pub fn begin_building(&mut self) {
        let body = self.view.body;
        self.flow.copy_from(body.flow());
        (self.regions, self.walk) = (body.block_count(), 1);
        self.scratch.reached.resize(self.regions, 0);
    }

    pub fn end_building(&mut self) {
        self.scratch.reached.clear();
    }

    /// The number of the walk under way.
    pub fn walk_number(&self) -> u8 {
        self.walk
    }

    /// Whether `block` was made during this walk.
    pub fn is_new_block(&self, block: Block) -> bool {
        (self.regions..self.graph.blocks.len()).contains(&block.index())
    }

    /// The uses of each value that was counted.
    #[inline]
    pub fn use_counts(&self) -> &[u32] {
        &self.scratch.uses
    }

    /// What stands for each value that the walk began with; `NONE` until it is known.
    #[inline]
    pub fn replacements(&self) -> &[Value] {
        &self.scratch.replacements
    }

    /// As `replace`, for a phi or a result, whose uses are not handed on.
    #[inline]
    pub fn substitute(&mut self, value: Value, replacement: Value) {
        self.scratch.replacements[value.index()] = replacement;
        self.scratch.is_unsettled[value.index()] = replacement != value;
    }

    /// Starts a walk: nothing is replaced or placed yet.
    pub fn begin_walk(&mut self) {
        self.begin_walk_past(|_, _| false);
    }

    /// Starts a walk that does not visit the unpinned nodes without operands that are `idle`.
    #[inline]
    pub fn begin_walk_past(&mut self, is_idle: impl Fn(&Self, &Node) -> bool) {
        self.analyze();
        self.walk += 1;
        self.regions = self.graph.blocks.len();
        self.scratch.replacements.clear();
        self.scratch.replacements.resize(self.graph.nodes.len(), Value::NONE);
        let mut is_unsettled = std::mem::take(&mut self.scratch.is_unsettled);
        is_unsettled.clear();
        is_unsettled.extend(self.graph.facts.iter().zip(&self.graph.nodes).map(|(facts, node)| {
            facts.traits.contains(Traits::FLOATS) && (node.operand_count != 0 || !is_idle(self, node))
        }));
        is_unsettled.push(false);
        self.scratch.is_unsettled = is_unsettled;
    }

    /// Makes the walk that has begun.
    pub fn rewrite(&mut self, mut visit: impl FnMut(&mut Editor<'_>, Value) -> Option<Value>) {
        self.scratch.is_analyzed = false;
        self.scratch.arrivals.clear();
        self.scratch.first_arrivals.clear();
        let mut phis = 0;
        self.scratch.first_arrivals.extend(self.graph.blocks[..self.regions].iter().map(|block| {
            phis += block.parameters.len();
            (phis - block.parameters.len()) as u32
        }));
        self.scratch.arrivals.resize(phis, None);
        self.scratch.reached.clear();
        self.scratch.reached.resize(self.regions, 0);
        for position in 0..self.flow.order().len() {
            let block = self.flow.order()[position];
            let (nodes, edges) = (self.graph.block(block).nodes, self.graph.block(block).edges);
            self.region = block;
            self.switch_to(block);
            if !self.enter(block) {
                continue;
            }
            for index in nodes.range() {
                let value = self.graph.order[index];
                if self.uses(value) != 0 {
                    self.rewrite_node(value, edges, &mut visit);
                    if self.current == Block::NONE || self.failure.is_some() {
                        break;
                    }
                }
            }
            if self.current != Block::NONE {
                self.blame_plugin("it left a block without an end");
            }
            if self.failure.is_some() {
                return;
            }
        }
        self.scratch.reached.clear();
        self.exits = Span::default();
    }

    /// Whether the branches that were folded on the way to `block` may have left it reachable.
    #[inline]
    pub fn may_be_reached(&self, block: Block) -> bool {
        self.scratch.reached[block.index()] != 0 || block == FunctionGraph::ENTRY || self.flow.is_irreducible()
    }

    /// Whether all predecessors of `block` come before it.
    pub fn has_all_edges(&self, block: Block) -> bool {
        let flow = &self.flow;
        flow.predecessors(block).iter().all(|&from| flow.position(from) < flow.position(block))
    }

    /// Says whether folded branches have left `block` reachable, and if so gives its phis what all edges agree on.
    #[inline]
    fn enter(&mut self, block: Block) -> bool {
        let is_reached = self.may_be_reached(block);
        if is_reached && !self.graph.block(block).parameters.is_empty() && self.has_all_edges(block) {
            self.settle_phis(block);
        }
        is_reached
    }

    fn settle_phis(&mut self, block: Block) {
        let first = self.scratch.first_arrivals[block.index()] as usize;
        for (index, arrival) in self.graph.block(block).parameters.range().zip(first..) {
            let phi = self.graph.lists[index];
            let Some((value, known)) = self.scratch.arrivals[arrival] else { continue };
            if let Some(own) = self.graph.bits(phi) {
                let (zeros, ones, signs) =
                    (own.zeros | known.zeros, own.ones | known.ones, own.signs.max(known.sign_bits));
                self.graph.revise_known_bits(phi, Bits { zeros, ones, signs, ..own }.finish());
            }
            if value != Value::NONE && phi.index() < self.scratch.replacements.len() {
                self.substitute(phi, value);
            }
        }
    }

    #[inline]
    fn rewrite_node(&mut self, value: Value, edges: Span, rules: &mut impl Rules) {
        let facts = self.graph.facts(value);
        let traits = facts.traits;
        self.location = facts.location;
        let node = self.graph.node(value);
        let is_unsettled = self.any_unsettled(&node.operands) | (node.operand_count > 4);
        let changed = is_unsettled && self.update_operands(value, rules);
        self.exits = Span::default();
        if traits.contains(Traits::TERMINATOR) {
            self.update_edges(edges, rules);
            self.exits = edges;
        }
        let replacement = rules(self, value).unwrap_or_else(|| self.keep(value, changed));
        if replacement != value {
            self.replace(value, replacement);
        }
    }

    /// It takes no branch for each value. For `NONE`, and for a value that is newer than the walk, the last entry answers.
    #[inline(always)]
    fn any_unsettled(&self, values: &[Value]) -> bool {
        let Some((_, known)) = self.scratch.is_unsettled.split_last() else { return false };
        values.iter().fold(false, |any, value| any | self.scratch.is_unsettled[value.index().min(known.len())])
    }

    /// Says whether any was replaced.
    #[inline]
    fn update_operands(&mut self, value: Value, rules: &mut impl Rules) -> bool {
        let mut changed = false;
        for position in 0..self.graph.node(value).operand_count as usize {
            let operand = self.graph.operands_mut(value)[position];
            let replacement = self.replacement(operand, rules);
            self.graph.operands_mut(value)[position] = replacement;
            changed |= replacement != operand;
        }
        self.graph.facts[value.index()].is_revised |= changed;
        changed
    }

    /// Records that `replacement` stands for `value` from here on.
    pub fn replace(&mut self, value: Value, replacement: Value) {
        let ty = self.ty(value);
        if ty == Type::TUPLE {
            for position in 0..self.graph.result_count(value) {
                let result = self.result(replacement, position);
                self.replace(Value(value.0 + 1 + position as u32), result);
            }
        } else if ty != Type::VOID && self.current != Block::NONE && self.ty(replacement) != ty {
            let (node, found) = (self.describe(&self.node(value)), self.ty(replacement));
            self.blame_plugin(&format!("{node} was replaced by a value of type {found:#}"));
        }
        self.substitute(value, replacement);
        let uses = self.uses(value);
        if replacement.index() >= self.scratch.uses.len() {
            self.scratch.uses.resize(replacement.index() + 1, 1);
            self.scratch.uses[replacement.index()] = uses;
        } else {
            self.scratch.uses[replacement.index()] += uses.saturating_sub(1);
        }
    }

    fn update_edges(&mut self, edges: Span, rules: &mut impl Rules) {
        for position in edges.range() {
            let old = self.graph.edges[position].arguments;
            if !self.any_unsettled(&self.graph.lists[old.range()]) {
                continue;
            }
            let new: Values = old.range().map(|index| self.replacement(self.graph.lists[index], rules)).collect();
            if *new != self.graph.lists[old.range()] {
                self.graph.edges[position].arguments = self.graph.list(&new);
            }
        }
    }

    #[inline]
    fn replacement(&mut self, value: Value, rules: &mut impl Rules) -> Value {
        match self.scratch.replacements.get(value.index()) {
            Some(&Value::NONE) if self.scratch.is_unsettled[value.index()] => self.rewrite_unpinned(value, rules),
            Some(&Value::NONE) | None => value,
            Some(&replacement) => replacement,
        }
    }

    /// An unpinned node is visited at its first use, and at every use if what replaces it needs a block.
    #[inline(never)]
    fn rewrite_unpinned(&mut self, value: Value, rules: &mut impl Rules) -> Value {
        let node = self.node(value);
        let mut replacement = value;
        if node.operand_count != 0 {
            let operands: Values =
                self.operands(&node).into_iter().map(|operand| self.replacement(operand, rules)).collect();
            let node = self.graph.with_operands(node, &operands);
            replacement = self.insert(node);
        } else if self.is_legalizing() {
            replacement = self.legalize(&node).unwrap_or(value);
        }
        if replacement == value {
            replacement = rules(self, value).unwrap_or(value);
        }
        if self.graph.is_unpinned(replacement) {
            self.substitute(value, replacement);
        }
        replacement
    }

    /// Whether an operand of `node` has changed in place, or become better known, since it was made.
    #[inline]
    pub fn has_revised_operand(&self, node: &Node) -> bool {
        let mut has_any = false;
        if let Some(&first) = self.graph.operands(node).first() {
            self.graph.visit_operands_or(node, first, |_, operand| has_any |= self.graph.facts(operand).is_revised);
        }
        has_any
    }

    /// Puts an old node back, unless it is illegal. If its operands have `changed`, it is refreshed.
    #[inline(always)]
    fn keep(&mut self, value: Value, changed: bool) -> Value {
        if changed {
            return self.refresh(value);
        }
        if self.form == Form::Legalizing
            && !self.is_plainly_legal(self.graph.node(value))
            && let Some(legal) = self.examine(&self.node(value))
        {
            return legal;
        }
        self.place(value);
        value
    }

    /// Puts an old node back, unless it now folds, is illegal, or has an equal.
    pub fn refresh(&mut self, value: Value) -> Value {
        let mut node: Node = self.node(value);
        if let Some(simpler) = (Combiner { editor: self }).simplify(&mut node) {
            return simpler;
        }
        if self.is_legalizing()
            && let Some(legal) = self.legalize(&node)
        {
            return legal;
        }
        if self.operation_traits(node.opcode).contains(Traits::FLOATS) {
            return self.intern(node);
        }
        if !self.graph.facts(value).traits.intersects(UNIQUE)
            && let Some(equal) = self.share(&node, value)
        {
            return equal;
        }
        self.graph.nodes[value.index()] = node;
        if node.opcode != Opcode::MACHINE && tracked_width(node.ty).is_some() {
            self.update_known_bits(value);
        }
        self.place(value);
        value
    }
}
