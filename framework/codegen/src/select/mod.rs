//! The selection driver: asks the target for the instructions of each needed node, users before what they use.
//!
//! A value is its own virtual register. A node is selected only if it is an effect or an instruction has read it, so
//! whatever the target folds into its users costs nothing. An unpinned node is rematerialized at each use.

mod edges;
mod folding;
mod frequency;

use smallvec::SmallVec;
use tenon_abi::{
    Access, Action, Block, Family, Flags, Instruction, Node, Opcode, Operand, OperandKind, Properties, Register,
    RegisterClass, Traits, Type, Value,
};
use tenon_graph::Editor;
use tenon_machine::{Kinds, Origin, Span};

use crate::Trace;
use crate::services::call_selecting;
use crate::services::instructions::{check_operand, check_row};

pub(crate) use folding::is_foldable;

/// The state of selection, reused from function to function.
#[derive(Default)]
pub(crate) struct Selection {
    /// Whether an instruction reads the value.
    demanded: Vec<bool>,
    /// For each node, a number that it shares only with those that no effect or block boundary separates it from.
    stretches: Vec<u32>,
    /// For each value that needs no instruction, the value whose register it shares.
    pub aliases: Vec<Value>,
    /// The unpinned nodes that the instructions just emitted read, and the registers that they expect them in.
    unpinned: Vec<(Value, Value)>,
    /// How many of those have been selected.
    materialized: usize,
    /// The node being selected, and the register for its value.
    root: (Value, Value),
    /// The part of the graph's order that is in the same block, and before the last node that has one.
    earlier: Span,
    /// The values among those that a later node has defined.
    taken: Vec<Value>,
    /// The stretch of the last node that has a block.
    stretch: u32,
    /// The block being selected.
    block: Option<Block>,
    /// With `Setting::INDEXED_ADDRESSES`: for each value, how many of its uses are as a part of a nearby address.
    address_uses: Vec<u32>,
    properties: Properties,
    frequencies: frequency::Frequencies,
    /// Kept only for the conformance kit.
    pub trace: Option<Box<Trace>>,
}

/// The editor, with the state of selection.
pub(crate) struct Selector<'e, 'a> {
    pub editor: &'e mut Editor<'a>,
    pub own: &'e mut Selection,
}

tenon_graph::borrows_editor!(Selector);

pub(crate) fn select(editor: &mut Editor<'_>, own: &mut Selection) {
    let mut selector = Selector { editor, own };
    selector.analyze();
    if selector.options.verify {
        // Targets rely on exact use counts while selecting, so those that an earlier stage left must not be stale.
        let kept = selector.use_counts().to_vec();
        selector.forget_analysis();
        selector.analyze();
        assert!(selector.use_counts().starts_with(&kept), "the use counts are stale");
    }
    // The tool that allocates virtual registers takes the order of the blocks for a hint.
    let is_optimized = selector.options.optimize || !selector.target.description.allocates();
    let (nodes, blocks) = (selector.graph.nodes.len(), selector.flow.order().len());
    selector.editor.machine.clear_code(nodes, blocks);
    selector.editor.machine.is_optimized = is_optimized;
    if is_optimized {
        selector.weigh_blocks();
    }
    for &block in selector.editor.flow.order() {
        let (machine, data) = (&mut *selector.editor.machine, selector.editor.graph.block(block));
        let own = machine.add_block(if is_optimized { selector.own.frequencies.of(block) } else { 1.0 });
        (machine.blocks[own.index()].address, machine.blocks[own.index()].flags) = (data.address, data.flags);
    }
    selector.begin_selection();
    selector.count_address_uses();
    for position in (0..selector.editor.flow.order().len()).rev() {
        selector.select_block(selector.editor.flow.order()[position], Block(position as u32));
    }
    if !editor.has_failed() {
        editor.machine.resolve_aliases(&mut own.aliases);
    }
}

impl Selector<'_, '_> {
    fn weigh_blocks(&mut self) {
        self.own.frequencies.weigh_edges(&mut self.editor.graph, &self.editor.flow);
        if self.isolate_constant_edges() {
            self.editor.graph.analyze_flow(&mut self.editor.flow);
        }
        self.own.frequencies.compute(&self.editor.graph, &self.editor.flow);
        self.editor.machine.selected_flow.copy_in_order(&self.editor.flow);
    }

    fn begin_selection(&mut self) {
        let (selection, count) = (&mut *self.own, self.editor.graph.nodes.len());
        selection.demanded.clear();
        selection.demanded.resize(count, false);
        selection.aliases.clear();
        self.editor.machine.classes.resize(count, RegisterClass::NONE);
        selection.taken.clear();
        selection.stretches.resize(count, 0);
        let mut stretch = 0;
        for &block in self.editor.flow.order() {
            for &value in self.editor.graph.nodes_of(block) {
                selection.stretches[value.index()] = stretch;
                stretch +=
                    u32::from(self.editor.graph.facts(value).traits.intersects(Traits::EFFECT | Traits::TERMINATOR));
            }
            // A phi's inputs may be defined in a block that is selected before the edge is, by way of a loop.
            let graph = &self.editor.graph;
            for edge in graph.edges_of(block).iter().filter(|edge| !edge.arguments.is_empty()) {
                graph.arguments_of(edge).iter().for_each(|argument| selection.demanded[argument.index()] = true);
            }
        }
    }

    fn select_block(&mut self, block: Block, own: Block) {
        self.own.block = Some(block);
        if !self.graph.block(block).parameters.is_empty() {
            for index in self.graph.block(block).parameters.range() {
                let (phi, class) = (self.graph.lists[index], self.class_of(self.graph.lists[index]));
                self.editor.machine.set_class(phi, class);
            }
            self.editor.machine.set_parameters(own, self.editor.graph.parameters_of(block).iter().copied());
        }
        let mut live_ins = SmallVec::<[_; 8]>::new();
        for index in self.editor.graph.block(block).nodes.range().rev() {
            let value = self.editor.graph.order[index];
            let (node, traits) = (self.editor.graph.node(value), self.editor.graph.facts(value).traits);
            let results = || &self.own.demanded[value.index() + 1..][..self.graph.result_count(value)];
            let is_needed = self.own.demanded[value.index()]
                || traits.intersects(Traits::EFFECT | Traits::TERMINATOR)
                || node.ty == Type::TUPLE && results().contains(&true);
            if !is_needed || self.has_failed() {
                continue;
            }
            if !self.own.taken.is_empty() && self.own.taken.contains(&value) {
                self.own.taken.retain(|&taken| taken != value);
                continue;
            }
            if node.opcode == Opcode::LIVE_IN {
                live_ins.push((value, self.class_of(value), Register(node.extra as u16)));
                continue;
            }
            if node.opcode == Opcode::TABLE_BRANCH {
                self.editor.machine.tables.jump_tables[node.symbol().index()].block = own;
            }
            self.editor.set_location(self.editor.graph.facts(value).location);
            self.own.stretch = self.own.stretches[value.index()];
            self.own.earlier = Span { end: index as u32, ..self.editor.graph.block(block).nodes };
            self.select_node(value, value);
            if traits.contains(Traits::TERMINATOR) {
                self.add_edges(block, own);
            }
            self.materialize();
        }
        if !live_ins.is_empty() || self.editor.graph.block(block).flags.landing_pad {
            self.share_live_ins(&mut live_ins);
            self.editor.machine.push_live_ins(&self.editor.target.description, &live_ins);
        }
        self.editor.machine.end_block(own);
    }

    /// A register arrives once, however often lowering asked for it.
    fn share_live_ins(&mut self, live_ins: &mut SmallVec<[(Value, RegisterClass, Register); 8]>) {
        live_ins.sort_by_key(|live_in| (live_in.2, live_in.1));
        live_ins.dedup_by(|next, first| {
            let is_same = (next.1, next.2) == (first.1, first.2);
            if is_same {
                self.set_alias(next.0, first.0);
            }
            is_same
        });
    }

    fn add_edges(&mut self, block: Block, own: Block) {
        for position in self.editor.graph.block(block).edges.range() {
            let edge = self.editor.graph.edges[position];
            let (machine, target) = (&mut *self.editor.machine, Block(self.editor.flow.position(edge.target)));
            let start = machine.value_lists.len();
            let probability = if machine.is_optimized { edge.weight } else { 0.5 };
            machine.add_edge(own, target, probability, self.editor.graph.arguments_of(&edge).iter().copied());
            for index in start..start + edge.arguments.len() {
                self.editor.machine.value_lists[index] = self.register_of(self.editor.machine.value_lists[index]);
            }
        }
    }

    /// Selects the unpinned nodes that the last instructions read, to go before them.
    #[inline]
    fn materialize(&mut self) {
        while let Some(&(value, register)) = self.own.unpinned.get(self.own.materialized) {
            self.own.materialized += 1;
            self.select_node(value, register);
        }
        self.own.unpinned.clear();
        self.own.materialized = 0;
    }

    fn class_of(&self, value: Value) -> RegisterClass {
        self.editor.target.class_of(self.ty(value)).unwrap_or(RegisterClass::NONE)
    }

    /// Emits the instructions that put `value` in `register`, as one group.
    fn select_node(&mut self, value: Value, register: Value) {
        let (node, selection) = (*self.editor.graph.node(value), &mut *self.own);
        let is_atomic = node.opcode == Opcode::FENCE || node.opcode.is_in(Family::ATOMIC);
        selection.root = (value, register);
        selection.properties =
            Properties::EFFECT.when(is_atomic || node.flags.intersects(Flags::VOLATILE | Flags::STRICT));
        match node.opcode {
            Opcode::JUMP => {}
            Opcode::UNDEFINED
                if self.target.action(self.key(&node)) == Action::LEGAL && self.ask_target(value, &node) => {}
            Opcode::UNDEFINED => {
                let operand = Operand::write(value, self.class_of(value));
                self.emit_instruction(Instruction::UNDEFINED, Properties::NONE, &[operand], 0);
            }
            Opcode::FREEZE if self.editor.target.description.has_assertions() => {
                let class = self.class_of(value);
                let operands = [Operand::write(value, class), Operand::read(node.operands[0], class)];
                self.emit_instruction(Instruction::COPY, tenon_machine::FREEZES, &operands, 0);
            }
            Opcode::FREEZE | Opcode::ASSERT_ZEXT | Opcode::ASSERT_SEXT => self.alias_register(value, node.operands[0]),
            Opcode::MACHINE => self.emit_selected(value, &node),
            _ if self.ask_target(value, &node) => {}
            Opcode::UNREACHABLE => {}
            _ if self.is_literal(&node) && node.opcode != Opcode::CONSTANT => {
                let load = self.pool_load(value);
                self.select_node(load, register);
            }
            _ => self.editor.fail(format!("the target cannot select {}", self.describe(&node))),
        }
        self.editor.machine.end_group();
    }

    fn ask_target(&mut self, value: Value, node: &Node) -> bool {
        let is_optional =
            node.opcode == Opcode::UNREACHABLE || node.opcode != Opcode::CONSTANT && self.is_literal(node);
        let select = self.plugin.select;
        if is_optional
            && node.opcode != Opcode::FLOAT_CONSTANT
            && !matches!(self.editor.target.action(self.key(node)), Action::LEGAL | Action::CUSTOM)
        {
            return false;
        }
        let is_selected = call_selecting(self.editor, self.own, |graph| select.select(graph, value)).unwrap_or(true);
        if self.own.trace.is_some() {
            self.trace_request(node, !is_selected && !is_optional);
        }
        is_selected
    }

    #[cold]
    fn trace_request(&mut self, node: &Node, is_stuck: bool) {
        let key = self.key(node);
        if let Some(trace) = self.own.trace.as_mut().filter(|trace| !trace.is_stuck) {
            trace.asked.push((key.opcode, key.ty, key.second));
            trace.is_stuck = is_stuck;
        }
    }

    /// An unpinned load of a literal from the constant pool.
    fn pool_load(&mut self, literal: Value) -> Value {
        let (ty, bytes) = (self.ty(literal), self.literal_bytes(literal));
        let alignment = bytes.len().next_power_of_two() as u64;
        let symbol = self.editor.machine.tables.constant(&bytes, alignment);
        let space = self.symbol_facts(symbol).map_or(0, |facts| facts.address_space);
        let address = self
            .editor
            .create(Node::new(Opcode::ADDRESS, self.pointer_type(space), []).with_extra(symbol.0), Traits::FLOATS);
        let load = Node::new(Opcode::LOAD, ty, [address]).with_access(Access::new(ty, alignment).in_space(space));
        self.create(load.with_flags(Flags::INVARIANT), Traits::FLOATS)
    }

    fn emit_selected(&mut self, value: Value, node: &Node) {
        let selected = self.editor.graph.selected[node.extra as usize];
        // The numbers of its values mean nothing in the graph, so they can be filled in there.
        let mut all = std::mem::take(&mut self.editor.graph.machine_operands);
        let operands = &mut all[selected.operands.range()];
        let (mut uses, mut results) =
            (self.editor.graph.operands(node).iter(), value.0 + u32::from(node.ty == Type::TUPLE)..);
        for operand in &mut *operands {
            if operand.is_use() {
                operand.id = uses.next().map_or(operand.id, |value| value.0);
            } else if operand.is_def() {
                operand.id = results.next().unwrap_or(operand.id);
            }
        }
        self.emit_instruction(selected.instruction, selected.properties, operands, 0);
        self.editor.graph.machine_operands = all;
    }

    /// The register that holds `value` for the instruction being emitted.
    #[inline(always)]
    fn register_of(&mut self, value: Value) -> Value {
        let selection = &mut *self.own;
        if value == selection.root.0 {
            return selection.root.1;
        }
        if !self.editor.graph.is_unpinned(value) {
            selection.demanded.get_mut(value.index()).into_iter().for_each(|demanded| *demanded = true);
            return value;
        }
        self.register_of_unpinned(value)
    }

    fn register_of_unpinned(&mut self, value: Value) -> Value {
        let selection = &*self.own;
        // Only those yet to be selected will come before this instruction. A few are enough to look through.
        let waiting = selection.unpinned[selection.materialized..].iter().rev().take(8);
        if let Some(&(_, register)) = waiting.into_iter().find(|entry| entry.0 == value) {
            return register;
        }
        let register = self.create(Node::new(Opcode::TEMPORARY, Type::VOID, []), Traits::HOST);
        self.own.unpinned.push((value, register));
        register
    }

    fn emit_instruction(&mut self, instruction: Instruction, properties: Properties, operands: &[Operand], rule: u16) {
        if let Err(complaint) = self.emit_checked(instruction, properties, operands, rule) {
            self.blame_plugin(&complaint);
        }
    }

    /// Appends an instruction, or says what is wrong with it.
    #[inline]
    pub fn emit_checked(
        &mut self,
        instruction: Instruction,
        properties: Properties,
        operands: &[Operand],
        rule: u16,
    ) -> Result<(), String> {
        check_row(self, instruction)?;
        let (start, mut kinds) = (self.editor.machine.operands.len(), Kinds::default());
        for (position, given) in operands.iter().enumerate() {
            let (mut operand, value) = (*given, Value(given.id));
            // Each arm has its own copy of the check, of which little is then left.
            let check = || {
                check_operand(self.editor, (instruction, operands), given, true).map(|()| Kinds::at(position, given))
            };
            match operand.kind {
                OperandKind::IMMEDIATE => kinds |= Kinds::of(&[OperandKind::IMMEDIATE]),
                OperandKind::USE | OperandKind::TIED_USE => {
                    kinds |= check()?;
                    operand.id = self.register_of(value).0;
                }
                OperandKind::DEF | OperandKind::EARLY_DEF => {
                    kinds |= check()?;
                    let class = Some(RegisterClass(operand.detail)).filter(|&class| class != RegisterClass::NONE);
                    let class = class.unwrap_or_else(|| self.class_of(value));
                    let register = if value == self.own.root.0 { self.own.root.1 } else { value };
                    (operand.id, operand.detail) = (register.0, class.0);
                }
                _ => kinds |= check()?,
            }
            self.editor.machine.push_operand(operand);
        }
        let (properties, origin) = (properties | self.own.properties, Origin { location: self.location(), rule });
        self.editor.machine.push_from(&self.editor.target.description, instruction, (start, kinds), properties, origin);
        Ok(())
    }

    /// Says that `value` is whatever register holds `same`.
    pub fn alias_register(&mut self, value: Value, same: Value) {
        let (root, same) = (self.own.root, self.register_of(same));
        self.set_alias(if value == root.0 { root.1 } else { value }, same);
    }

    fn set_alias(&mut self, register: Value, same: Value) {
        let aliases = &mut self.own.aliases;
        if aliases.len() <= register.index() {
            aliases.resize(self.editor.graph.nodes.len(), Value::NONE);
        }
        aliases[register.index()] = same;
    }
}
