//! The stages that take one function from selected instructions to its part of the output.

use abi_stable::std_types::RVec;
use rustc_hash::FxHashMap;
use tenon_abi::{FAULT, FrameFlags, FrameLayout, FrameNeeds, OperandKind, Register, Symbol};
use tenon_ir::{self as ir, GlobalId, SourceFile, View};
use tenon_machine::{Allocator, ControlFlow, Description, Function, InstructionData, Layout, Mask, Optimizer, Span};

use crate::debug::DebugFunction;
use crate::exceptions::CallSite;
use crate::host::Host;
use crate::object::Part;
use crate::writer::describe;
use crate::{Emitter, Target};

/// The alignment of the stack where the data layout states none.
const USUAL_STACK_ALIGNMENT: u64 = 16;

/// What the stages know of the current function.
#[derive(Default)]
pub(crate) struct State {
    pub needs: FrameNeeds,
    pub layout: FrameLayout,
    /// The registers that the code or the frame uses.
    pub mentioned: Mask,
    pub virtual_counts: Vec<u32>,
    /// The final instructions, and the position of the one being written.
    pub code: Vec<InstructionData>,
    pub position: usize,
    pub jump_tables: Vec<Vec<Symbol>>,
    pub call_sites: Vec<CallSite>,
    pub raised: FxHashMap<u32, i64>,
}

impl State {
    pub fn saved_registers(&self, description: &Description) -> impl Iterator<Item = Register> {
        description.callee_saved().iter().copied().filter(|register| self.mentioned.contains(register.index()))
    }
}

/// The memory that one worker reuses from function to function.
#[derive(Default)]
pub struct Scratch {
    optimizer: Optimizer,
    allocator: Allocator,
    flow: ControlFlow,
    layout: Layout,
    state: State,
}

/// One function's part of the output.
#[derive(Debug, Default)]
pub struct FunctionOutput {
    pub(crate) text: Vec<u8>,
    pub(crate) part: Part,
    pub(crate) debug: Option<Box<DebugFunction>>,
    pub(crate) referenced: Vec<GlobalId>,
    pub(crate) once: Vec<Vec<u8>>,
    pub(crate) raised: Vec<(u32, i64)>,
    pub(crate) files: Vec<SourceFile>,
    /// The places in the text that await the module's number for one of `files`.
    pub(crate) file_numbers: Vec<(usize, usize)>,
    pub(crate) personality: Option<GlobalId>,
    /// Whether it puts code on the stack.
    pub(crate) executes_stack: bool,
}

/// One function on its way out. Call each stage once, in the order that they stand here; after any of them
/// [`Stages::function`] can be printed.
pub struct Stages<'a> {
    emitter: &'a Emitter<'a>,
    target: Target<'a>,
    view: View<'a>,
    function: &'a mut Function,
    scratch: &'a mut Scratch,
}

#[cold]
fn blame_plugin(complaint: String) -> String {
    format!("{FAULT}{complaint}")
}

impl<'a> Stages<'a> {
    /// Starts on the freshly selected `function`, whose body `view` shows.
    pub fn new(
        emitter: &'a Emitter<'a>,
        target: Target<'a>,
        view: View<'a>,
        function: &'a mut Function,
        scratch: &'a mut Scratch,
    ) -> Self {
        let State { mentioned, layout, code, jump_tables, call_sites, raised, .. } = &mut scratch.state;
        (*mentioned, *layout) = Default::default();
        code.clear();
        jump_tables.clear();
        call_sites.clear();
        raised.clear();
        Self { emitter, target, view, function, scratch }
    }

    /// The function as it is now.
    pub fn function(&self) -> &Function {
        self.function
    }

    fn host(&mut self) -> Host<'_> {
        Host::new(self.emitter, self.target, Some(self.view.body.function()), self.function, &mut self.scratch.state)
    }

    /// Checks what was selected, and improves it.
    pub fn optimize(&mut self) -> Result<(), String> {
        self.function.verify(self.target.description).map_err(blame_plugin)?;
        self.scratch.optimizer.run(self.function, self.target.description, &mut self.scratch.flow);
        if self.view.body.is_huge() {
            self.scratch.optimizer = Optimizer::default();
        }
        Ok(())
    }

    /// Allocates registers. With `check`, an independent pass proves the result right.
    pub fn allocate(&mut self, check: bool) -> Result<(), String> {
        let description = self.target.description;
        self.measure_frame()?;
        let registers = self.host().call(|emit, host| emit.frame_registers(host))?;
        let reserved = self.unused_frame_pointer()?.unwrap_or_else(|| registers.clone());
        let reduced =
            (!reserved.is_empty()).then(|| description.reserving(&reserved)).transpose().map_err(blame_plugin)?;
        registers.iter().try_for_each(|&register| self.check_assembly_keeps(register))?;
        let Scratch { allocator, flow, state, .. } = &mut *self.scratch;
        allocator.run(self.function, reduced.as_deref().unwrap_or(description), flow, check)?;
        state.virtual_counts.clear();
        state.virtual_counts.extend_from_slice(allocator.virtual_counts());
        state.mentioned |= description.aliases_of(registers.iter().map(|register| register.index()).collect());
        if self.view.body.is_huge() {
            *allocator = Allocator::default();
        }
        Ok(())
    }

    /// The registers that the frame would keep with a frame pointer, if the function has none but must leave its caller's in
    /// place for a profiler to find.
    fn unused_frame_pointer(&mut self) -> Result<Option<RVec<Register>>, String> {
        let flags = self.scratch.state.needs.flags;
        if flags.contains(FrameFlags::FRAME_POINTER) || !matches!(self.frame_pointer(), "non-leaf" | "reserved") {
            return Ok(None);
        }
        self.scratch.state.needs.flags |= FrameFlags::FRAME_POINTER;
        let registers = self.host().call(|emit, host| emit.frame_registers(host));
        self.scratch.state.needs.flags = flags;
        registers.map(Some)
    }

    fn attributes(&self) -> &'a ir::Attributes {
        let header = self.view.module.global(self.view.body.function()).function();
        header.map_or(&ir::Attributes::NONE, |header| header.attributes().function())
    }

    fn frame_pointer(&self) -> &'a str {
        let stated = self.view.string_attribute(self.attributes(), "frame-pointer");
        stated.or(self.emitter.options.frame_pointer.as_deref()).unwrap_or("none")
    }

    /// The alignment that the prologue must give the stack pointer, whatever the caller has left it at.
    fn forced_alignment(&self) -> Option<u64> {
        let attributes = self.attributes();
        let stated =
            attributes.stack_alignment().or(self.view.string_attribute(attributes, "stackrealign").map(|_| 1))?;
        // A target aligns only a frame that needs more than its ABI promises.
        Some(stated.max(2 * self.view.module.layout().stack_alignment().unwrap_or(USUAL_STACK_ALIGNMENT)))
    }

    /// Refuses inline assembly that clobbers one of the frame's registers, or that takes an input in it.
    fn check_assembly_keeps(&self, register: Register) -> Result<(), String> {
        let (function, facts) = (&*self.function, self.target.description.register(register));
        let overwrites = |operand: &tenon_abi::Operand| match operand.kind {
            OperandKind::EARLY_CLOBBER => facts.aliases.contains(operand.id as usize),
            OperandKind::USE => operand.fixed_register().is_some_and(|fixed| facts.aliases.contains(fixed.index())),
            _ => false,
        };
        for instruction in function.block_ids().flat_map(|block| function.instructions_of(block)) {
            if let [template, operands @ ..] = function.operands_of(instruction)
                && template.kind == OperandKind::TEXT
                && operands.iter().any(overwrites)
            {
                let fault = format!("inline assembly clobbers {}, which this function's frame needs", facts.name);
                return Err(describe(&self.view, instruction.origin.location, fault));
            }
        }
        Ok(())
    }

    fn measure_frame(&mut self) -> Result<(), String> {
        let used = self.function.pack_frame(self.target.description)?;
        let (attributes, forced_alignment) = (self.attributes(), self.forced_alignment());
        let has_frame_pointer = match self.frame_pointer() {
            _ if attributes.has(ir::Attribute::NAKED) => false,
            "all" => true,
            "non-leaf" | "non-leaf-no-reserve" => used.calls,
            "reserved" | "none" => false,
            other => {
                return Err(format!("the attribute `frame-pointer` has the unknown value `{}`", other.escape_debug()));
            }
        };
        let (frame, state) = (&self.function.tables.frame, &mut self.scratch.state);
        let flags = FrameFlags::CALLS.when(used.calls)
            | FrameFlags::DYNAMIC_ALLOCA.when(frame.has_dynamic_alloca)
            | FrameFlags::RETURNS_TWICE.when(frame.calls_returns_twice)
            | FrameFlags::FRAME_ADDRESS.when(frame.frame_address_taken)
            | FrameFlags::RETURN_ADDRESS.when(frame.return_address_taken)
            | FrameFlags::VARIADIC.when(frame.is_variadic)
            | FrameFlags::FRAME_POINTER.when(has_frame_pointer)
            | FrameFlags::NO_RED_ZONE.when(attributes.has(ir::Attribute::NO_RED_ZONE));
        let (locals_size, locals_alignment) =
            (used.locals_size, used.locals_alignment.max(forced_alignment.unwrap_or(1)));
        state.needs = FrameNeeds { flags, locals_size, locals_alignment, outgoing_size: frame.outgoing_bytes };
        state.mentioned |= used.registers;
        Ok(())
    }

    /// Lays the frame out, and decides where it is set up and taken down.
    pub fn lay_out_frame(&mut self) -> Result<(), String> {
        let description = self.target.description;
        // Allocation has added slots and registers, unless it kept the virtual ones.
        if description.allocates() {
            self.measure_frame()?;
        }
        let layout = self.host().call(|emit, host| emit.lay_out_frame(host))?;
        let (is_naked, is_realigned) = (self.attributes().has(ir::Attribute::NAKED), self.forced_alignment().is_some());
        let Scratch { flow, state, .. } = &mut *self.scratch;
        state.layout = layout;
        // Where registers stay virtual, a later tool makes the frame.
        if is_naked && description.allocates() {
            let has_slots = state.needs.locals_size != 0 || state.needs.flags.contains(FrameFlags::DYNAMIC_ALLOCA);
            return if has_slots { Err("a `naked` function has no frame to keep anything in".into()) } else { Ok(()) };
        }
        let pinned = FrameFlags::DYNAMIC_ALLOCA
            | FrameFlags::RETURNS_TWICE
            | FrameFlags::FRAME_ADDRESS
            | FrameFlags::RETURN_ADDRESS;
        // A leaf may have no path that needs the frame, and would then lose the frame pointer that it asks for.
        let is_framed_leaf =
            state.needs.flags.contains(FrameFlags::FRAME_POINTER) && !state.needs.flags.contains(FrameFlags::CALLS);
        let registers = (layout.movable && !state.needs.flags.intersects(pinned) && !is_framed_leaf && !is_realigned)
            .then(|| {
                let bases = [layout.locals, layout.incoming, layout.outgoing].map(|anchor| anchor.base);
                let registers = state.saved_registers(description).chain(bases).map(Register::index);
                description.aliases_of(registers.filter(|&register| register < description.registers().len()).collect())
            });
        self.function.place_frame(description, flow, registers);
        Ok(())
    }

    /// The most bytes that the frame takes of the stack, once it is laid out.
    pub fn frame_size(&self) -> u64 {
        let State { needs, layout, .. } = &self.scratch.state;
        let realignment = needs.locals_alignment.saturating_sub(USUAL_STACK_ALIGNMENT);
        layout.size.max(needs.locals_size).saturating_add(realignment)
    }

    /// Orders the blocks, expands what is not final yet and lengthens branches. One block is left, which holds all.
    pub fn lay_out_code(&mut self) -> Result<(), String> {
        let Scratch { layout, flow, state, .. } = &mut *self.scratch;
        layout.run(self.function, flow);
        let mut host = Host::new(self.emitter, self.target, Some(self.view.body.function()), self.function, state);
        host.expand(layout.order()).map_err(|fault| describe(&self.view, host.origin.location, fault))?;
        self.function.instructions.clone_from(&state.code);
        self.function.blocks.clear();
        let block = self.function.add_block(1.0);
        self.function.blocks[block.index()].instructions = Span::new(0, state.code.len());
        Ok(())
    }

    /// Writes the function.
    pub fn write(&mut self) -> Result<FunctionOutput, String> {
        let view = self.view;
        self.host().write_function(&view)
    }
}
