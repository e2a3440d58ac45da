//! Legalizing: rewrites each node until only types and operations that the target declared are left.
//!
//! It is one recursive step, [`Editor::legalize`], that runs as nodes are inserted. An expansion is written once, for
//! any type, and whatever it inserts is legalized in turn. A value of an illegal type is a literal, or a `PARTS` node
//! of smaller values; neither is in any block, and only this module looks inside them.

mod atomics;
mod bitcast;
mod comparisons;
mod conditions;
mod copies;
mod expand;
mod long;
mod memory;
mod parts;
mod promote;
mod runtime;
mod shuffles;
mod soften;
mod split;
mod strict;
mod vectors;
mod verify;

use tenon_abi::{Action, Block, Flags, Node, Opcode, Shape, Traits, Type, Value};
use tenon_machine::Failure;

use crate::{
    editor::Editor,
    graph::Values,
    target::{Key, TypeAction},
};

pub(crate) use verify::verify;

/// How deep expansions may nest. The widest types need under half of this, so going past it means a loop.
const DEPTH_LIMIT: usize = 200;

pub(crate) fn legalize(editor: &mut Editor<'_>) {
    editor.analyze();
    editor.legalizing = true;
    if !editor.is_all_legal() {
        editor.begin_stage();
        for position in 0..editor.scratch.flow.order().len() {
            editor.legalize_phis(editor.scratch.flow.order()[position]);
        }
        editor.rewrite(|_, _| None);
    }
    editor.has_legalized = true;
}

impl Editor<'_> {
    /// Whether no needed node has to change, as in most functions for a target with many types and operations.
    fn is_all_legal(&self) -> bool {
        let mut needed = self.graph.nodes.iter().zip(&self.scratch.uses).filter(|(_, uses)| **uses != 0);
        needed.all(|(node, _)| self.target.always_has(node.opcode, node.ty) || self.is_left_alone(node))
    }

    fn legalize_phis(&mut self, block: Block) {
        if self.graph.parameters_of(block).iter().all(|&phi| self.target.is_legal(self.ty(phi))) {
            return;
        }
        let mut phis = Values::new();
        for phi in Values::from_slice(self.graph.parameters_of(block)) {
            if self.target.is_legal(self.ty(phi)) {
                phis.push(phi);
            } else {
                self.scratch.replacements[phi.index()] = self.new_phi(self.ty(phi), &mut phis);
            }
        }
        self.graph.set_parameters(block, &phis);
    }

    /// Makes the edge at this position pass one value for each legal phi.
    pub fn legalize_edge(&mut self, position: usize) {
        let edge = self.graph.edges[position];
        if self.graph.arguments_of(&edge).iter().all(|&argument| self.target.is_legal(self.ty(argument))) {
            return;
        }
        let mut registers = Values::new();
        for argument in Values::from_slice(self.graph.arguments_of(&edge)) {
            self.unwrap_registers(argument, &mut registers);
        }
        self.graph.edges[position].arguments = self.graph.list(&registers);
    }

    /// The entry of the action table that decides `node`.
    #[inline]
    pub fn key(&self, node: &Node) -> Key {
        let (opcode, operand) = (node.opcode, |position: usize| self.ty(node.operands[position]));
        match (opcode, opcode.shape()) {
            (Opcode::SEXT_IN_REGISTER, _) => Key::new(opcode, node.ty, Type::integer(node.immediate as u32)),
            (Opcode::SELECT | Opcode::SELECT_CC, _) | (_, Shape::Convert(_)) => Key::new(opcode, node.ty, operand(0)),
            (Opcode::EXTRACT_ELEMENT, _) | (_, Shape::Test(_)) => Key::new(opcode, operand(0), Type::VOID),
            (_, Shape::Access(_)) => {
                let ty = match opcode {
                    Opcode::STORE | Opcode::TRUNC_STORE | Opcode::ATOMIC_STORE | Opcode::UPDATE_STORE => operand(0),
                    Opcode::UPDATE_LOAD => self.promoted(node.access().ty),
                    _ => node.ty,
                };
                Key { opcode, ty, second: node.access().ty, space: Some(node.access().address_space) }
            }
            _ => Key::new(opcode, if node.ty == Type::TUPLE { Type::VOID } else { node.ty }, Type::VOID),
        }
    }

    /// The first type of `node` that no register holds.
    #[inline(always)]
    fn illegal_type(&self, node: &Node) -> Option<Type> {
        let is_illegal = |ty: Type| !self.target.is_legal(ty) && ty != Type::VOID && ty != Type::TUPLE;
        if is_illegal(node.ty) {
            return Some(node.ty);
        }
        self.graph.operands(node).iter().map(|&operand| self.ty(operand)).find(|&ty| is_illegal(ty))
    }

    /// Whether a node of legal types that the table calls legal is so in its condition and alignment too.
    #[inline(always)]
    fn is_supported(&self, node: &Node) -> bool {
        match node.opcode {
            Opcode::SETCC | Opcode::SELECT_CC | Opcode::BRANCH_CC => {
                self.target.has_condition(node.opcode, self.ty(node.operands[0]), node.condition())
            }
            opcode if (Opcode::LOAD..=Opcode::TRUNC_STORE).contains(&opcode) => {
                let access = node.access();
                access.alignment >= access.ty.bytes().into()
                    || access.alignment >= self.target.access_alignment(access.ty)
            }
            opcode if (Opcode::ATOMIC_LOAD..=Opcode::ATOMIC_USUB_SAT).contains(&opcode) => {
                self.is_lock_free(node.access())
            }
            Opcode::EXTRACT_ELEMENT => self.constant_of(node.operands[1]).is_some(),
            Opcode::INSERT_ELEMENT => self.constant_of(node.operands[2]).is_some(),
            Opcode::SHUFFLE => self.ty(node.operands[0]) == node.ty,
            _ => true,
        }
    }

    /// The legal nodes that replace `node`; `None` if it is legal as it is.
    #[inline(always)]
    pub fn legalize(&mut self, node: &Node) -> Option<Value> {
        if self.target.always_has(node.opcode, node.ty) { None } else { self.examine(node) }
    }

    /// Whether `node` has legal types, and is one that the target takes as it is.
    #[inline]
    fn is_left_alone(&self, node: &Node) -> bool {
        if self.illegal_type(node).is_some() {
            return false;
        }
        if node.opcode.is_target() || node.opcode.traits().contains(Traits::HOST) {
            return true;
        }
        let action = self.target.action(self.key(node));
        if matches!(node.opcode, Opcode::ADDRESS | Opcode::FRAME_SLOT | Opcode::UNREACHABLE) || self.is_literal(node) {
            return action != Action::CUSTOM || node.opcode == Opcode::CONSTANT;
        }
        action == Action::LEGAL && self.is_supported(node) && !self.may_multiply_instead(node)
    }

    /// Whether `node` is a division that may be quicker as a product, though the target has it.
    fn may_multiply_instead(&self, node: &Node) -> bool {
        (Opcode::SDIV..=Opcode::UREM).contains(&node.opcode) && !node.ty.is_vector() && self.options.optimize
    }

    fn examine(&mut self, node: &Node) -> Option<Value> {
        if self.is_left_alone(node) {
            return None;
        }
        let illegal = self.illegal_type(node);
        if self.is_literal(node) && (node.operand_count == 0 || illegal == Some(node.ty)) {
            // A literal stays whole, where folds can see it, until a user needs its parts or selection pools it.
            return if illegal.is_none() { self.ask_for_custom(node).flatten() } else { None };
        }
        let action = match illegal {
            None => self.target.action(self.key(node)),
            Some(_) => self.action_on_illegal_type(node),
        };
        if illegal.is_none() && action == Action::LEGAL && self.may_multiply_instead(node) {
            return self.divide_by_constant(node);
        }
        self.make_legal(node, illegal, action)
    }

    /// `CUSTOM` if the table names the node's illegal types outright, and else `EXPAND`.
    fn action_on_illegal_type(&self, node: &Node) -> Action {
        let key = self.key(node);
        let is_custom = |key: Key| {
            [key, Key { space: None, ..key }]
                .iter()
                .any(|key| self.target.actions.entries.get(key) == Some(&Action::CUSTOM))
        };
        let names_second = key.second != Type::VOID
            && !self.target.is_legal(key.second)
            && !node.opcode.traits().contains(Traits::MEMORY);
        let is_named = !self.target.is_legal(key.ty) && key.ty != Type::VOID;
        let asks = self.target.offers(node.opcode)
            && ((is_named || names_second) && is_custom(key)
                || is_named && is_custom(Key { second: Type::VOID, ..key }));
        if asks { Action::CUSTOM } else { Action::EXPAND }
    }

    #[inline(never)]
    fn make_legal(&mut self, node: &Node, illegal: Option<Type>, action: Action) -> Option<Value> {
        if self.in_progress.len() == DEPTH_LIMIT {
            return Some(self.refuse_loop(node));
        }
        self.in_progress.push((node.opcode, self.key(node).ty));
        let outer = self.strict;
        self.strict |= node.flags & Flags::STRICT;
        let is_variable_lane = matches!(node.opcode, Opcode::EXTRACT_ELEMENT | Opcode::INSERT_ELEMENT);
        let is_offered = action == Action::CUSTOM
            && (is_variable_lane || illegal.is_some() && !is_atomic(node) || self.is_supported(node));
        let custom = if is_offered { self.ask_for_custom(node) } else { None };
        let legal = custom.unwrap_or_else(|| {
            let made = match (illegal, action) {
                (Some(ty), _) => self.legalize_types(node, ty),
                (None, _) if self.is_literal(node) || node.opcode == Opcode::ADDRESS => return None,
                (None, Action::PROMOTE) => self.promote_operation(node),
                (None, Action::LIBCALL) => self.library_call(node),
                (None, _) => self.expand(node),
            };
            Some(made.unwrap_or_else(|| {
                let message = format!("the target has no {}, and it has no expansion", self.describe(node));
                self.refuse(node.ty, message)
            }))
        });
        if legal.is_none() && illegal.is_some() {
            self.blame_plugin(&format!("it kept {}, though no register holds its types", self.describe(node)));
        }
        self.strict = outer;
        self.in_progress.pop();
        legal
    }

    /// `Some(None)` if the target keeps the node, and `None` if it asks for the shared expansion.
    fn ask_for_custom(&mut self, node: &Node) -> Option<Option<Value>> {
        let (plugin, value) = (self.plugin, self.create(*node, Traits::HOST));
        let answer = self.ask_plugin(|graph| match node.opcode {
            Opcode::ADDRESS => plugin.lower.symbol(graph, value),
            _ => plugin.legalize.custom(graph, value),
        })?;
        Some((answer != value).then_some(answer))
    }

    #[cold]
    fn refuse_loop(&mut self, node: &Node) -> Value {
        let (last, earlier) = (self.in_progress[DEPTH_LIMIT - 1], &self.in_progress[..DEPTH_LIMIT - 1]);
        let start = earlier.iter().rposition(|&step| step == last).unwrap_or(0);
        let steps: Vec<String> = self.in_progress[start..]
            .iter()
            .map(|&(opcode, ty)| format!("{} on {ty:#}", self.operation_name(opcode)))
            .collect();
        self.refuse(node.ty, Failure::plugin(format!("its action table loops: {}", steps.join(", which expands to "))))
    }

    fn legalize_types(&mut self, node: &Node, illegal: Type) -> Option<Value> {
        if node.opcode.is_target() || node.opcode.name().is_none() {
            return None;
        }
        if let Some(legal) = self.legalize_any_type(node) {
            return Some(legal);
        }
        let types = || [node.ty].into_iter().chain(self.graph.operands(node).iter().map(|&operand| self.ty(operand)));
        if types().any(Type::is_vector) {
            return self.legalize_vector(node);
        }
        if types().any(|ty| ty.is_float() && !self.target.is_legal(ty)) {
            return self.soften(node);
        }
        match self.target.type_action(illegal) {
            TypeAction::Promote(_) => self.promote_type(node),
            _ => self.split(node),
        }
    }

    /// The operations that treat all illegal types alike.
    fn legalize_any_type(&mut self, node: &Node) -> Option<Value> {
        match node.opcode {
            Opcode::LOAD | Opcode::ZEXT_LOAD | Opcode::SEXT_LOAD => self.legalize_load(node),
            Opcode::STORE | Opcode::TRUNC_STORE => self.legalize_store(node),
            _ if is_atomic(node) => self.legalize_atomic(node),
            Opcode::BITCAST => self.legalize_bitcast(node),
            Opcode::SIGNAL_UNORDERED => self.expand_signal(node),
            Opcode::SETCC | Opcode::SELECT | Opcode::SELECT_CC | Opcode::BRANCH | Opcode::BRANCH_CC => {
                self.legalize_choice(node)
            }
            Opcode::ASSERT_ZEXT | Opcode::ASSERT_SEXT
                if !matches!(self.target.type_action(node.ty), TypeAction::Promote(_)) =>
            {
                Some(node.operands[0])
            }
            Opcode::FREEZE => Some(self.freeze_registers(node.operands[0])),
            _ => None,
        }
    }
}

fn is_atomic(node: &Node) -> bool {
    (Opcode::ATOMIC_LOAD..=Opcode::ATOMIC_USUB_SAT).contains(&node.opcode)
}
