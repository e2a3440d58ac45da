//! Says how the values that debug records name can be computed from the virtual registers that selection has left.
//!
//! The stages know nothing of this. Their nodes stay in the arena when they are replaced or die, so it is enough to keep
//! what replaced each. A value that no instruction computes is salvaged from its node's operands.
//!
//! Only `improve` replaces a node by one that is not its equal: the bits that no user wants may differ, in it and in
//! what is computed from it. So its replacements are followed only if the bits that the debugger needs were wanted.

use tenon_abi::{Node, Opcode, OperandKind, Properties, Register, RegisterClass, SlotKind, SymbolKind, Type, Value};
use tenon_graph::{Editor, FunctionGraph, TypeAction, internal, low_mask};
use tenon_ir::ValueKind;
use tenon_machine::Span;
use tenon_machine::debug::{DebugTables, Part, Passed, Step};

/// How many operations deep a value is salvaged.
const DEPTH: u32 = 4;
/// A value of more parts than this is not described.
const MOST_PARTS: usize = 64;
const MOST_REPLACEMENTS: usize = 8;

/// What the stages have done to one function's nodes.
#[derive(Default)]
pub(crate) struct History {
    /// The node of each instruction and parameter.
    built: Vec<Value>,
    walk: u8,
    /// What replaced each node before `improve`, and in it.
    replaced: [Vec<Value>; 2],
    /// The nodes as `improve` found them, and the bits that were wanted of each.
    unimproved: Vec<Node>,
    wanted: Vec<u64>,
}

impl History {
    pub fn new(editor: &Editor<'_>, built: &[Value]) -> Self {
        Self { built: built.to_vec(), walk: editor.walk_number(), ..Self::default() }
    }

    /// Takes note of the walk that has just ended, if there was one.
    pub fn follow(&mut self, editor: &Editor<'_>) {
        if std::mem::replace(&mut self.walk, editor.walk_number()) != editor.walk_number() {
            let (known, new) = (&mut self.replaced[usize::from(!self.unimproved.is_empty())], editor.replacements());
            known.resize(new.len().max(known.len()), Value::NONE);
            for (index, (known, &new)) in known.iter_mut().zip(new).enumerate() {
                if *known == Value::NONE && new.index() != index {
                    *known = new;
                }
            }
        }
    }

    pub fn before_improving(&mut self, editor: &Editor<'_>) {
        if editor.options.optimize && !editor.view.body.debug_records().is_empty() {
            self.unimproved.clone_from(&editor.graph.nodes);
        }
    }

    pub fn after_improving(&mut self, editor: &Editor<'_>, wanted: impl Iterator<Item = u64>) {
        if self.walk != editor.walk_number() {
            self.wanted.extend(wanted);
        }
        self.follow(editor);
    }

    /// After selection, in which some values have become `aliases` of others.
    pub fn describe(&self, editor: &Editor<'_>, aliases: &[Value]) -> DebugTables {
        let word = editor.view.module.layout().pointer_bits(0);
        let mut describer = Describer { history: self, editor, aliases, word, tables: DebugTables::default() };
        let body = editor.view.body;
        if !body.debug_records().is_empty() {
            describer.tables.values.resize(self.built.len(), None);
        }
        for &operand in body.debug_records().iter().flat_map(|record| body.debug_operands(record)) {
            let index = match operand.kind() {
                ValueKind::Instruction(id) => id.index(),
                ValueKind::Argument(index) => body.instructions().len() + index as usize,
                _ => continue,
            };
            if let Some(&value) = self.built.get(index).filter(|&&value| value != Value::NONE)
                && describer.tables.values[index].is_none()
            {
                let start = describer.tables.parts.len();
                describer.parts(value, 0, editor.ty(value).bits());
                describer.tables.values[index] = Some(Span::new(start, describer.tables.parts.len()));
            }
        }
        // Other front ends keep the parameters of unoptimized code in memory.
        if editor.options.optimize && !body.debug_records().is_empty() || editor.view.is_fortran() {
            describer.arguments();
        }
        describer.tables.arrivals.sort_unstable();
        describer.tables.arrivals.dedup();
        describer.tables
    }
}

/// A node, and whether it is meant as `improve` left it.
#[derive(Clone, Copy)]
struct Version {
    value: Value,
    is_improved: bool,
}

struct Describer<'a> {
    history: &'a History,
    editor: &'a Editor<'a>,
    aliases: &'a [Value],
    /// The width of an address.
    word: u32,
    tables: DebugTables,
}

impl Describer<'_> {
    fn follow(&self, table: &[Value], mut value: Value) -> Value {
        for _ in 0..MOST_REPLACEMENTS {
            match table.get(value.index()) {
                Some(&next) if next != Value::NONE && self.editor.ty(next) == self.editor.ty(value) => value = next,
                _ => break,
            }
        }
        value
    }

    /// Whether `improve` has kept the low `bits` bits of a node that it found.
    fn is_intact(&self, value: Value, bits: u32, depth: u32) -> bool {
        let history = self.history;
        let (Some(wanted), Some(node)) = (history.wanted.get(value.index()), history.unimproved.get(value.index()))
        else {
            return true;
        };
        if !node.ty.is_integer() || node.ty.bits() > 64 || low_mask(bits.min(node.ty.bits())) & !wanted == 0 {
            return true;
        }
        let is_kept = history.replaced[1].get(value.index()).is_none_or(|&new| new == Value::NONE);
        let is_whole = |&operand: &Value| depth > 0 && self.is_intact(operand, 64, depth - 1);
        node.opcode == Opcode::LOAD
            || is_kept && (node.operand_count > 4 || node.operands[..node.operand_count as usize].iter().all(is_whole))
    }

    /// The latest version that has the same low `bits` bits.
    fn latest(&self, Version { mut value, is_improved }: Version, bits: u32) -> Version {
        if !is_improved {
            value = self.follow(&self.history.replaced[0], value);
            if !self.is_intact(value, bits, DEPTH) {
                return Version { value, is_improved };
            }
        }
        let improved = self.follow(&self.history.replaced[1], value);
        // A node that no instruction computes may have been dead before, and then has its old operands still.
        Version { value: improved, is_improved: is_improved || improved != value || self.register(value).is_some() }
    }

    fn node(&self, version: Version) -> Node {
        let old = self.history.unimproved.get(version.value.index()).filter(|_| !version.is_improved);
        old.copied().unwrap_or_else(|| self.editor.node(version.value))
    }

    /// The virtual register that selection has put a value in.
    fn register(&self, mut value: Value) -> Option<Value> {
        for _ in 0..MOST_REPLACEMENTS {
            match self.aliases.get(value.index()) {
                Some(&same) if same != Value::NONE => value = same,
                _ => break,
            }
        }
        self.editor
            .machine
            .classes
            .get(value.index())
            .is_some_and(|&class| class != RegisterClass::NONE)
            .then_some(value)
    }

    /// Describes the low `bits` bits of a value that lies at `offset` in a larger one.
    fn parts(&mut self, value: Value, offset: u32, bits: u32) {
        let value = self.follow(&self.history.replaced[0], value);
        let (node, is_big_endian) = (self.editor.node(value), self.editor.is_big_endian());
        if node.opcode != internal::PARTS {
            let part = self.part(Version { value, is_improved: false }, offset, bits);
            return self.tables.parts.extend(part);
        }
        let parts = self.editor.operands(&node);
        let each = self.editor.ty(parts[0]).bits();
        match self.editor.target.type_action(node.ty) {
            _ if parts.len() > MOST_PARTS || node.ty.bits() > 64 * MOST_PARTS as u32 => {}
            // A promoted boolean is 0 or 1.
            TypeAction::Promote(_) if node.ty == Type::I1 => self.parts(parts[0], offset, each.min(8)),
            TypeAction::Promote(_) | TypeAction::Soften(_) if !node.ty.is_vector() => {
                self.parts(parts[0], offset, bits)
            }
            TypeAction::Split(_) | TypeAction::Pair if bits <= each => self.parts(parts[0], offset, bits),
            TypeAction::Split(_) | TypeAction::Pair if is_big_endian => {
                self.parts(parts[1], offset, bits - each);
                self.parts(parts[0], offset + (bits - each).next_multiple_of(8), each);
            }
            TypeAction::Split(_) | TypeAction::Pair => {
                self.parts(parts[0], offset, each);
                self.parts(parts[1], offset + each, bits - each);
            }
            TypeAction::Scalarize | TypeAction::Vectors(_) if node.ty.element_bits().is_multiple_of(8) => {
                let each = if self.editor.ty(parts[0]).is_vector() { each } else { node.ty.element_bits() };
                for (part, start) in parts.into_iter().zip((0..bits).step_by(each as usize)) {
                    // A debugger takes the low end of a register, where a big-endian vector has its last lanes.
                    if bits - start >= each || !is_big_endian {
                        self.parts(part, offset + start, each.min(bits - start));
                    }
                }
            }
            _ => {}
        }
    }

    fn part(&mut self, version: Version, offset: u32, bits: u32) -> Option<Part> {
        let best = self.way(|describer| describer.push(version, bits, DEPTH));
        // The operand of a conversion is there earlier, and an argument in memory all the time.
        let latest = self.latest(version, bits);
        let node = self.node(latest);
        let is_worthwhile =
            matches!(self.tables.steps[best.range()], [Step::Integer(_) | Step::Float(_) | Step::Vector(_)])
                && (node.operand_count == 1
                    || node.opcode == Opcode::ADD && self.editor.constant_of(node.operands[1]).is_some());
        let second = self.way(|describer| is_worthwhile.then(|| describer.salvage(latest, bits, DEPTH)).flatten());
        (!best.is_empty()).then_some(Part { offset, bits, ways: [best, second] })
    }

    fn way(&mut self, push: impl FnOnce(&mut Self) -> Option<()>) -> Span {
        let start = self.tables.steps.len();
        let is_described = push(self).is_some();
        let steps = &self.tables.steps[start..];
        if !is_described || steps.len() > 1 && steps.iter().any(|step| matches!(step, Step::Float(_) | Step::Vector(_)))
        {
            self.tables.steps.truncate(start);
        }
        Span::new(start, self.tables.steps.len())
    }

    fn step(&mut self, step: Step) -> Option<()> {
        self.tables.steps.push(step);
        Some(())
    }

    fn is_word(&self, ty: Type) -> bool {
        ty.is_integer() && !ty.is_vector() && ty.bits() <= self.word
    }

    /// Appends the steps that give the low `bits` bits of a value.
    fn push(&mut self, version: Version, bits: u32, depth: u32) -> Option<()> {
        let version = self.latest(version, bits);
        let (node, facts) = (self.node(version), self.editor.graph.facts(version.value));
        let mut register = self.register(version.value).filter(|_| version.is_improved);
        if node.opcode == Opcode::LIVE_IN && facts.block == FunctionGraph::ENTRY {
            self.tables.arrivals.push((*register.get_or_insert(version.value), Register(node.extra as u16)));
        }
        let is_nameable = self.editor.target.description.allocates() && !self.editor.graph.is_unpinned(version.value);
        match register.filter(|_| is_nameable) {
            Some(register) if self.is_word(node.ty) => self.step(Step::Integer(register)),
            Some(register) if node.ty.is_float() && !node.ty.is_vector() => self.step(Step::Float(register)),
            Some(register) if node.ty.element_bits().is_multiple_of(8) => self.step(Step::Vector(register)),
            Some(_) => None,
            None => self.salvage(version, bits, depth),
        }
    }

    /// As `push`, with the bits above its low `bits` ones extended.
    fn push_extended(&mut self, version: Version, bits: u32, is_signed: bool, depth: u32) -> Option<()> {
        self.push(version, bits, depth)?;
        let is_done =
            bits >= self.word || matches!(self.tables.steps.last(), Some(&Step::Constant(number)) if number >= 0);
        if is_done { Some(()) } else { self.step(Step::Extend(bits as u8, is_signed)) }
    }

    /// Appends the steps that compute a node from its operands.
    fn salvage(&mut self, version: Version, bits: u32, depth: u32) -> Option<()> {
        let node = self.node(version);
        let [first, second, ..] = node.operands.map(|value| Version { value, ..version });
        let width = node.ty.bits();
        match node.opcode {
            Opcode::CONSTANT | Opcode::FLOAT_CONSTANT if width <= 64 => {
                return self.step(Step::Constant(node.immediate));
            }
            Opcode::FRAME_SLOT => return self.step(Step::Slot(node.slot(), node.immediate)),
            Opcode::ADDRESS if node.symbol().kind() == SymbolKind::GLOBAL => {
                self.step(Step::Global(node.symbol().index() as u32));
                let offset = [Step::Constant(node.immediate), Step::Apply(Opcode::ADD)];
                self.tables.steps.extend(offset.into_iter().filter(|_| node.immediate != 0));
                return Some(());
            }
            Opcode::LOAD | Opcode::ZEXT_LOAD | Opcode::SEXT_LOAD => {
                return self.argument_in_memory(version.value, &node, bits);
            }
            _ if !(1..=2).contains(&node.operand_count) && node.opcode != internal::PARTS => return None,
            _ => {}
        }
        let depth = depth.checked_sub(1)?;
        let source = self.editor.ty(*self.editor.graph.operands(&node).first()?);
        if !source.is_integer() || source.is_vector() || node.ty.is_vector() || bits > self.word {
            return None;
        }
        match node.opcode {
            internal::PARTS if node.operand_count <= 2 && bits <= source.bits() => self.push(first, bits, depth),
            Opcode::TRUNC | Opcode::BITCAST | Opcode::FREEZE | Opcode::ASSERT_ZEXT | Opcode::ASSERT_SEXT => {
                self.push(first, bits, depth)
            }
            // Where the stack has an address space of its own, a variable in the frame is described in that.
            Opcode::ADDRESS_SPACE_CAST if self.editor.matching(Opcode::FRAME_SLOT, first.value).is_some() => {
                self.push(first, bits, depth)
            }
            Opcode::ZEXT | Opcode::SEXT | Opcode::ANYEXT | Opcode::SEXT_IN_REGISTER => {
                let from = if node.opcode == Opcode::SEXT_IN_REGISTER { node.immediate as u32 } else { source.bits() };
                let is_signed = matches!(node.opcode, Opcode::SEXT | Opcode::SEXT_IN_REGISTER);
                if bits <= from {
                    self.push(first, bits, depth)
                } else {
                    self.push_extended(first, from, is_signed, depth)
                }
            }
            _ if source.bits() > self.word || node.operand_count != 2 => None,
            Opcode::ADD
            | internal::POINTER_ADD
            | Opcode::SUB
            | Opcode::MUL
            | Opcode::AND
            | Opcode::OR
            | Opcode::XOR => {
                self.push(first, bits, depth)?;
                self.push(second, bits, depth)?;
                self.step(Step::Apply(if node.opcode == internal::POINTER_ADD { Opcode::ADD } else { node.opcode }))
            }
            Opcode::SHL | Opcode::LSHR | Opcode::ASHR => {
                let amount = self.editor.constant_of(second.value)?;
                match node.opcode {
                    Opcode::SHL => self.push(first, bits, depth)?,
                    _ => self.push_extended(first, width, node.opcode == Opcode::ASHR, depth)?,
                }
                self.step(Step::Constant(amount));
                self.step(Step::Apply(node.opcode))
            }
            Opcode::SETCC => {
                let condition = node.condition();
                let is_signed = condition.is_signed() || condition.is_equality();
                (is_signed || source.bits() < self.word).then_some(())?;
                self.push_extended(first, source.bits(), is_signed, depth)?;
                self.push_extended(second, source.bits(), is_signed, depth)?;
                self.step(Step::Compare(condition))
            }
            _ => None,
        }
    }

    /// The steps of a load that lowering has made of an argument.
    fn argument_in_memory(&mut self, value: Value, load: &Node, bits: u32) -> Option<()> {
        let address = self.editor.matching(Opcode::FRAME_SLOT, load.operands[0])?;
        let is_incoming = self.editor.machine.tables.frame.slots[address.slot().index()].kind == SlotKind::INCOMING;
        // A load of the input's own reads a `byval` argument, which may change.
        (is_incoming && self.editor.graph.facts(value).location == 0).then_some(())?;
        let memory = load.access().ty;
        self.step(Step::Slot(address.slot(), address.immediate));
        self.step(Step::Load(memory.bytes().try_into().ok()?));
        if bits > memory.bits() {
            self.step(Step::Extend(memory.bits() as u8, load.opcode == Opcode::SEXT_LOAD))
        } else {
            Some(())
        }
    }

    /// Describes the integers that direct calls pass in registers. A debugger takes them for values that the callee has lost.
    fn arguments(&mut self) {
        let graph = &self.editor.graph;
        for &call in self.editor.flow.order().iter().flat_map(|&block| graph.nodes_of(block)) {
            let node = graph.node(call);
            let selected = (node.opcode == Opcode::MACHINE).then(|| graph.selected[node.extra as usize]);
            let Some(selected) = selected.filter(|selected| selected.properties.contains(Properties::CALL)) else {
                continue;
            };
            let operands = &graph.machine_operands[selected.operands.range()];
            let Some(callee) = operands.iter().find(|operand| operand.kind == OperandKind::SYMBOL) else { continue };
            for (operand, &value) in operands.iter().filter(|operand| operand.is_use()).zip(graph.operands(node)) {
                let ty = self.editor.ty(value);
                if let Some(register) = operand.fixed_register().filter(|_| self.is_word(ty))
                    && let Some(part) = self.part(Version { value, is_improved: true }, 0, ty.bits())
                {
                    let (location, callee) = (graph.facts(call).location, callee.as_symbol());
                    self.tables.passed.push(Passed { location, callee, register, part });
                }
            }
        }
        self.tables.passed.sort_by_key(|passed| passed.location);
    }
}
