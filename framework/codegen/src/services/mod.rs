//! The editor as a plugin sees it. Whatever a plugin passes is checked before it reaches the graph, and a panic is
//! caught on this side of the boundary.

pub(crate) mod instructions;
mod registers;

use std::panic::{AssertUnwindSafe, catch_unwind};

use abi_stable::{
    sabi_trait::TD_Opaque,
    std_types::{ROption, RSlice, RStr, RString, RVec, Tuple2},
};
use tenon_abi::{
    self as abi, Answer, Block, GraphHandle, Instruction, KnownBits, Node, Opcode, Operand, Outcome, Properties, Shape,
    Slot, SlotFacts, Symbol, SymbolFacts, Text, Traits, Type, Value, panic_message,
};
use tenon_graph::{Editor, global_symbol};
use tenon_machine::Failure;

use crate::{
    lower,
    select::{Selection, Selector, is_foldable},
};

type Checked<T> = Result<T, String>;

fn ensure(condition: bool, complaint: impl FnOnce() -> String) -> Checked<()> {
    if condition { Ok(()) } else { Err(complaint()) }
}

/// What a hook reaches the graph through.
struct Services<'e, 'a> {
    editor: &'e mut Editor<'a>,
    /// There during selection, when a hook emits instructions and cannot add nodes.
    selection: Option<&'e mut Selection>,
}

tenon_graph::borrows_editor!(Services);

/// Calling the target's hooks, before selection.
pub(crate) trait CallPlugin {
    /// Calls a hook. `None` means that the function has been refused.
    fn call_plugin<T>(&mut self, hook: impl FnOnce(GraphHandle<'_>) -> Outcome<T>) -> Option<T>;

    /// Calls a hook that gives a value, or `NONE` for none.
    fn ask_plugin(&mut self, hook: impl FnOnce(GraphHandle<'_>) -> Outcome<Value>) -> Option<Value>;
}

impl CallPlugin for Editor<'_> {
    #[inline]
    fn call_plugin<T>(&mut self, hook: impl FnOnce(GraphHandle<'_>) -> Outcome<T>) -> Option<T> {
        Services { editor: self, selection: None }.call(hook)
    }

    fn ask_plugin(&mut self, hook: impl FnOnce(GraphHandle<'_>) -> Outcome<Value>) -> Option<Value> {
        let mut services = Services { editor: self, selection: None };
        let value = services.call(hook).filter(|&value| value != Value::NONE)?;
        services.check_value(value).map_err(|complaint| self.blame_plugin(&complaint)).ok()
    }
}

/// Calls a hook that emits instructions.
#[inline]
pub(crate) fn call_selecting<T>(
    editor: &mut Editor<'_>,
    selection: &mut Selection,
    hook: impl FnOnce(GraphHandle<'_>) -> Outcome<T>,
) -> Option<T> {
    Services { editor, selection: Some(selection) }.call(hook)
}

impl<'a> Services<'_, 'a> {
    #[inline]
    fn call<T>(&mut self, hook: impl FnOnce(GraphHandle<'_>) -> Outcome<T>) -> Option<T> {
        if self.has_failed() {
            return None;
        }
        let outcome = hook(GraphHandle::from_ptr(&mut *self, TD_Opaque)).into_result();
        outcome.map_err(|message| self.fail(Failure::from_hook(message))).ok().filter(|_| !self.has_failed())
    }

    #[inline]
    fn selector(&mut self) -> Checked<Selector<'_, 'a>> {
        let own = self.selection.as_deref_mut().ok_or("it emitted an instruction before selection")?;
        Ok(Selector { editor: self.editor, own })
    }

    #[inline]
    fn serve<T>(&mut self, work: impl FnOnce(&mut Self) -> Checked<T>) -> Answer<T> {
        match catch_unwind(AssertUnwindSafe(|| work(self))) {
            Ok(Ok(answer)) if !self.has_failed() => return Answer::RSome(answer),
            Ok(Ok(_)) => {}
            Ok(Err(complaint)) => self.blame_plugin(&complaint),
            Err(payload) => self.fail(Failure::internal(panic_message(&*payload))),
        }
        Answer::RNone
    }

    /// Serves a request that adds to the current block.
    fn serve_building<T>(&mut self, work: impl FnOnce(&mut Self) -> Checked<T>) -> Answer<T> {
        self.serve(|services| {
            ensure(services.selection.is_none(), || "it added to the graph while selecting".into())?;
            work(services)
        })
    }

    #[inline]
    fn serve_selecting<T>(&mut self, work: impl FnOnce(&mut Self) -> Checked<T>) -> Answer<T> {
        self.serve(|services| {
            services.selector()?;
            work(services)
        })
    }

    /// Serves a node with the first four of its operands in it.
    #[cold]
    #[inline(never)]
    fn serve_long_node(&mut self, value: Value) -> Answer<Node> {
        self.serve(|services| {
            let node = services.graph.node(services.check_value(value)?);
            Ok(Node { operands: std::array::from_fn(|position| services.graph.operands(node)[position]), ..*node })
        })
    }

    #[inline]
    fn check_value(&self, value: Value) -> Checked<Value> {
        ensure(value.index() < self.graph.nodes.len(), || format!("there is no value {}", value.0)).map(|()| value)
    }

    fn check_values(&self, values: &[Value]) -> Checked<()> {
        values.iter().try_for_each(|&value| self.check_value(value).map(drop))
    }

    fn check_symbol(&self, symbol: Symbol) -> Checked<SymbolFacts> {
        self.symbol_facts(symbol).ok_or_else(|| format!("there is no symbol {:#x}", symbol.0))
    }

    fn check_slot(&self, slot: Slot) -> Checked<SlotFacts> {
        self.machine.tables.frame.slots.get(slot.index()).copied().ok_or_else(|| format!("there is no slot {}", slot.0))
    }

    fn check_edge(&self, target: Block, arguments: &[Value]) -> Checked<()> {
        let is_new = self.is_new_block(target);
        ensure(is_new, || format!("block {} is not one that it made", target.0))?;
        self.check_values(arguments)
    }

    fn add_for_plugin(&mut self, mut node: Node, list: &[Value], data: &[i32]) -> Checked<Value> {
        let own = node.operands;
        let operands = if list.is_empty() { own.get(..node.operand_count as usize).unwrap_or(&own) } else { list };
        self.check_values(operands)?;
        node = self.graph.with_operands(node, operands);
        let (opcode, ty) = (node.opcode, node.ty);
        let is_known = opcode.name().is_some() || self.target.operation(opcode).is_some();
        let is_private = matches!(opcode, Opcode::PHI | Opcode::MACHINE | Opcode::TEMPORARY | Opcode::JUMP);
        ensure(is_known && !is_private, || format!("it cannot add a node of {opcode:?}"))?;
        let is_type = ty.element_bits() != 0 || matches!(ty, Type::VOID | Type::TUPLE);
        ensure(is_type, || format!("there is no type {:#x}", ty.0))?;
        let is_well_typed = match opcode.shape() {
            Shape::Uniform(count) => {
                operands.len() == count.into() && operands.iter().all(|&operand| self.ty(operand) == ty)
            }
            Shape::Convert(count) | Shape::Test(count) => {
                operands.len() == count.into()
                    && operands.iter().all(|&operand| self.ty(operand) == self.ty(operands[0]))
            }
            Shape::Mixed(count) | Shape::Access(count) => operands.len() == count.into(),
            _ if opcode.is_target() => ty != Type::TUPLE,
            _ => opcode != Opcode::BUILD_VECTOR || operands.len() == ty.lanes() as usize,
        };
        ensure(is_well_typed, || format!("it added the ill-typed node {}", self.describe_types(&node)))?;
        Ok(match opcode {
            Opcode::CONSTANT => self.constant(ty, node.immediate),
            Opcode::FLOAT_CONSTANT => self.constant_bits(ty, (node.immediate as u64).into()),
            Opcode::WIDE_CONSTANT => self
                .constant_with(ty, |bit| data.get(bit as usize / 32).is_some_and(|word| word >> (bit % 32) & 1 != 0)),
            Opcode::TUPLE => self.tuple(operands),
            Opcode::RESULT => self.result(operands[0], node.immediate as usize),
            Opcode::SHUFFLE => {
                let lanes = -1..2 * self.ty(operands[0]).lanes() as i32;
                let is_valid = !data.is_empty() && data.iter().all(|lane| lanes.contains(lane));
                ensure(is_valid, || format!("a shuffle cannot take lanes {data:?}"))?;
                self.shuffle(operands[0], operands[1], data)
            }
            Opcode::FRAME_SLOT => {
                self.check_slot(node.slot())?;
                self.editor.insert(Node { ty: self.pointer_type(self.stack_space()), ..node })
            }
            Opcode::ADDRESS | Opcode::THREAD_LOCAL_ADDRESS => {
                self.check_symbol(node.symbol())?;
                self.insert(node)
            }
            Opcode::LIVE_IN => {
                let exists = (node.extra as usize) < self.target.description.registers().len();
                ensure(exists && self.target.is_legal(ty), || {
                    format!("register {} cannot bring a {ty:#}", node.extra)
                })?;
                self.insert(node)
            }
            _ => self.insert(node),
        })
    }
}

impl abi::Graph for Services<'_, '_> {
    #[inline]
    fn node(&mut self, value: Value) -> Answer<Node> {
        // The commonest request by far, and one that cannot panic.
        match self.graph.nodes.get(value.index()) {
            Some(node) if node.operand_count <= 4 => Answer::RSome(*node),
            _ => self.serve_long_node(value),
        }
    }

    fn operand(&mut self, value: Value, position: u32) -> Answer<Value> {
        self.serve(|services| {
            let operands = services.graph.operands(services.graph.node(services.check_value(value)?));
            operands.get(position as usize).copied().ok_or_else(|| format!("there is no operand {position}"))
        })
    }

    fn data(&mut self, value: Value) -> Answer<RVec<i32>> {
        self.serve(|services| {
            let node = services.graph.node(services.check_value(value)?);
            let has_data = matches!(node.opcode, Opcode::SHUFFLE | Opcode::WIDE_CONSTANT);
            ensure(has_data, || format!("{:?} has no data", node.opcode))?;
            Ok(RVec::from_slice(&services.graph.data(node)))
        })
    }

    fn uses(&mut self, value: Value) -> Answer<u32> {
        Answer::RSome(Editor::uses(self, value))
    }

    fn can_fold(&mut self, value: Value) -> Answer<bool> {
        self.serve(|services| Ok(is_foldable(services, services.selection.as_deref(), services.check_value(value)?)))
    }

    fn known_bits(&mut self, value: Value) -> Answer<KnownBits> {
        self.serve(|services| Ok(services.graph.facts(services.check_value(value)?).known()))
    }

    fn registers(&mut self, ty: Type) -> Answer<Tuple2<Type, u32>> {
        self.serve(|services| Ok(services.target.registers(ty).into()))
    }

    fn pointer_type(&mut self, address_space: u32) -> Answer<Type> {
        Answer::RSome(Editor::pointer_type(self, address_space))
    }

    fn function(&mut self) -> Answer<Symbol> {
        Answer::RSome(global_symbol(self.view.body.function()))
    }

    fn symbol_facts(&mut self, symbol: Symbol) -> Answer<SymbolFacts> {
        self.serve(|services| services.check_symbol(symbol))
    }

    fn symbol_name(&mut self, symbol: Symbol) -> Answer<RVec<u8>> {
        Answer::RSome(RVec::from_slice(Editor::symbol_name(self, symbol).unwrap_or_default()))
    }

    fn function_attribute(&mut self, function: Symbol, key: RStr<'_>) -> Answer<ROption<RString>> {
        let found = Editor::function_attribute(self, function, key.as_str());
        Answer::RSome(self.editor.machine.tables.read(&key, found).map(RString::from).into())
    }

    fn parameter_attribute(&mut self, position: u32, key: RStr<'_>) -> Answer<ROption<RString>> {
        let function = self.view.module.global(self.view.body.function()).function();
        let attributes = function.map(|function| function.attributes().parameter(position as usize));
        let value = attributes.and_then(|attributes| self.view.string_attribute(attributes, key.as_str()));
        Answer::RSome(value.map(RString::from).into())
    }

    fn module_flag(&mut self, key: RStr<'_>) -> Answer<ROption<i64>> {
        self.serve(|services| {
            let found = services.view.module.integer_flag(&key).map_err(|error| services.fail(error.message()));
            Ok(services.editor.machine.tables.read(&key, found.unwrap_or_default()).map(u64::cast_signed).into())
        })
    }

    fn constant_string(&mut self, address: Value) -> Answer<ROption<RVec<u8>>> {
        self.serve(|services| {
            Ok(Editor::constant_string(services, services.check_value(address)?).map(RVec::from_slice).into())
        })
    }

    fn external(&mut self, name: RStr<'_>) -> Answer<Symbol> {
        self.serve(|services| Ok(services.editor.external(name.as_str())))
    }

    fn pool(&mut self, bytes: RSlice<'_, u8>, alignment: u64) -> Answer<Symbol> {
        self.serve(|services| {
            ensure(alignment.is_power_of_two(), || format!("{alignment} is no alignment"))?;
            Ok(services.machine.tables.constant(&bytes, alignment))
        })
    }

    fn label(&mut self) -> Answer<Symbol> {
        Answer::RSome(self.machine.tables.label())
    }

    fn text(&mut self, text: RStr<'_>) -> Answer<Text> {
        Answer::RSome(self.machine.tables.add_text(text.as_str()))
    }

    fn slot(&mut self, facts: SlotFacts) -> Answer<Slot> {
        self.serve(|services| {
            let is_valid = facts.alignment.is_power_of_two() && facts.kind.name().is_some();
            ensure(is_valid, || format!("there can be no slot {facts:?}"))?;
            Ok(services.machine.tables.frame.add_slot(facts))
        })
    }

    fn slot_facts(&mut self, slot: Slot) -> Answer<SlotFacts> {
        self.serve(|services| services.check_slot(slot))
    }

    fn reserve_outgoing(&mut self, bytes: u64) -> Answer<()> {
        let frame = &mut self.machine.tables.frame;
        frame.outgoing_bytes = frame.outgoing_bytes.max(bytes);
        Answer::RSome(())
    }

    fn variable(&mut self, key: u32) -> Answer<i64> {
        Answer::RSome(self.machine.tables.variable(key))
    }

    fn set_variable(&mut self, key: u32, value: i64) -> Answer<()> {
        self.machine.tables.set_variable(key, value);
        Answer::RSome(())
    }

    fn add(&mut self, node: Node, list: RSlice<'_, Value>, data: RSlice<'_, i32>) -> Answer<Value> {
        self.serve_building(|services| services.add_for_plugin(node, &list, &data))
    }

    fn machine(
        &mut self,
        instruction: Instruction,
        properties: Properties,
        operands: RSlice<'_, Operand>,
        results: RSlice<'_, Type>,
    ) -> Answer<Value> {
        self.serve_building(|services| {
            instructions::check_row(services, instruction)?;
            let check = |operand| instructions::check_operand(services, (instruction, &operands), operand, false);
            operands.iter().try_for_each(check)?;
            let defined = operands.iter().filter(|operand| operand.is_def()).count();
            ensure(defined == results.len(), || {
                format!("{defined} definitions cannot give {} results", results.len())
            })?;
            Ok(services.machine_node(instruction, properties, &operands, &results))
        })
    }

    fn split(&mut self, value: Value) -> Answer<Value> {
        self.serve_building(|services| {
            let value = services.check_value(value)?;
            let parts = services.split_into_registers(value);
            Ok(services.tuple(&parts))
        })
    }

    fn join(&mut self, ty: Type, parts: RSlice<'_, Value>) -> Answer<Value> {
        self.serve_building(|services| {
            services.check_values(&parts)?;
            let (register, count) = services.target.registers(ty);
            let fits = parts.len() == count as usize && parts.iter().all(|&part| services.ty(part) == register);
            ensure(fits, || format!("a {ty:#} is joined from {count} values of type {register:#}"))?;
            Ok(services.join_registers(ty, &parts))
        })
    }

    fn call_runtime(&mut self, name: RStr<'_>, result: Type, arguments: RSlice<'_, Value>) -> Answer<Value> {
        self.serve_building(|services| {
            services.check_values(&arguments)?;
            Ok(lower::call_runtime(services, name.as_str(), result, &arguments, false))
        })
    }

    fn block(&mut self, parameters: RSlice<'_, Type>) -> Answer<Tuple2<Block, Value>> {
        self.serve_building(|services| {
            let (block, phis) = services.new_block(&parameters);
            Ok(Tuple2(block, services.tuple(&phis)))
        })
    }

    fn jump(&mut self, target: Block, arguments: RSlice<'_, Value>) -> Answer<()> {
        self.serve_building(|services| {
            services.check_edge(target, &arguments)?;
            services.editor.jump(target, &arguments);
            Ok(())
        })
    }

    fn branch_if(&mut self, condition: Value, target: Block, arguments: RSlice<'_, Value>) -> Answer<()> {
        self.serve_building(|services| {
            services.check_edge(target, &arguments)?;
            services.editor.branch_if(services.check_value(condition)?, target, &arguments);
            Ok(())
        })
    }

    fn switch_to(&mut self, block: Block) -> Answer<()> {
        self.serve_building(|services| {
            services.check_edge(block, &[])?;
            let is_fresh = services.current() == Block::NONE && services.graph.nodes_of(block).is_empty();
            ensure(is_fresh, || "it left a block without an end, or filled one twice".into())?;
            services.editor.switch_to(block);
            Ok(())
        })
    }

    fn temporary(&mut self) -> Answer<Value> {
        self.serve_selecting(|services| Ok(services.create(Node::new(Opcode::TEMPORARY, Type::VOID, []), Traits::HOST)))
    }

    fn emit(
        &mut self,
        instruction: Instruction,
        properties: Properties,
        operands: RSlice<'_, Operand>,
        rule: u16,
    ) -> Answer<()> {
        self.serve(|services| services.selector()?.emit_checked(instruction, properties, &operands, rule))
    }

    fn alias(&mut self, value: Value, same: Value, rule: u16) -> Answer<()> {
        self.serve_selecting(|services| {
            services.selector()?.own.trace.iter_mut().for_each(|trace| trace.rules.push(rule));
            services.check_values(&[value, same])?;
            services.selector()?.alias_register(value, same);
            Ok(())
        })
    }

    fn take_over(&mut self, value: Value) -> Answer<bool> {
        self.serve_selecting(|services| {
            services.check_value(value)?;
            Ok(services.selector()?.take_over(value))
        })
    }
}
