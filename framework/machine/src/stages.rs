//! Takes a function from selected instructions to final ones.

use tenon_abi::{Edit, EmissionHandle, EmitBox, FinalInstruction, Operand, Outcome};

use crate::frame::FrameBuilder;
use crate::layout::Linearizer;
use crate::{Allocator, ControlFlow, Description, Failure, FrameRequests, Function, Layout, Optimizer};

/// The way to the target's hooks. They call back for services that need the whole module, which this crate does not know.
pub trait Hooks {
    /// Calls a hook that works on `function`. If a service failed, that is the error, whatever the hook made of it.
    fn call<T>(
        &mut self,
        function: &mut Function,
        hook: impl FnOnce(&EmitBox, EmissionHandle<'_>) -> Outcome<T>,
    ) -> Result<T, Failure>;

    /// The most bytes that an instruction takes, unless its table says otherwise.
    fn instruction_size(&self) -> u32;

    /// Whether the target has a pass over the final code.
    fn revises(&self) -> bool;

    /// Runs that pass.
    fn revise(
        &mut self,
        function: &mut Function,
        code: &[FinalInstruction],
        operands: &[Operand],
    ) -> Result<Vec<Edit>, Failure>;
}

/// The memory that one worker reuses from function to function.
#[derive(Default)]
pub struct MachineMemory {
    optimizer: Optimizer,
    allocator: Allocator,
    flow: ControlFlow,
    layout: Layout,
}

/// The machine stages of one function. Call each once, in the order that they stand here.
pub struct MachineStages<'a, H> {
    /// The function, which can be printed after any stage.
    pub function: &'a mut Function,
    /// Its target's registers and instructions.
    pub description: &'a Description,
    /// Its target's hooks.
    pub hooks: &'a mut H,
    /// What its attributes ask of its frame.
    pub requests: FrameRequests,
    /// Whether an independent pass proves the register allocation right.
    pub checks_allocation: bool,
    /// Whether each stage frees its memory for the next to use, rather than keep it for the next function.
    pub is_large: bool,
    /// That memory.
    pub memory: &'a mut MachineMemory,
}

impl<H: Hooks> MachineStages<'_, H> {
    fn frame_builder(&mut self) -> (FrameBuilder<'_, H>, &mut ControlFlow) {
        let Self { function, description, hooks, requests, memory, .. } = self;
        (FrameBuilder { function, description, hooks: &mut **hooks, requests: *requests }, &mut memory.flow)
    }

    /// Checks what was selected, and improves it.
    pub fn optimize(&mut self) -> Result<(), Failure> {
        self.function.verify(self.description).map_err(Failure::plugin)?;
        if self.function.is_optimized {
            std::mem::swap(&mut self.memory.flow, &mut self.function.selected_flow);
        }
        self.memory.optimizer.run(self.function, self.description, &self.memory.flow);
        if self.is_large {
            self.memory.optimizer = Optimizer::default();
        }
        Ok(())
    }

    /// Allocates the registers that the frame leaves free.
    pub fn allocate(&mut self) -> Result<(), Failure> {
        let reserved = self.frame_builder().0.reserve_registers()?;
        let reduced = (!reserved.is_empty()).then(|| self.description.reserving(&reserved));
        let reduced = reduced.transpose().map_err(Failure::plugin)?;
        let MachineMemory { allocator, flow, .. } = self.memory;
        allocator.run(self.function, reduced.as_deref().unwrap_or(self.description), flow, self.checks_allocation)?;
        self.function.frame_plan.virtual_counts.extend_from_slice(allocator.virtual_counts());
        if self.is_large {
            *allocator = Allocator::default();
        }
        Ok(())
    }

    /// Lays the frame out, and decides where the prologue and the epilogues go.
    pub fn frame(&mut self) -> Result<(), Failure> {
        let (mut builder, flow) = self.frame_builder();
        builder.lay_out(flow).map(|()| self.function.track_values(self.description))
    }

    /// Orders the blocks, expands what is not final yet and relaxes branches. That leaves [`Function::code`].
    pub fn layout(&mut self) -> Result<(), Failure> {
        self.memory.layout.run(self.function, &mut self.memory.flow);
        let linearizer = Linearizer { function: self.function, description: self.description, hooks: self.hooks };
        linearizer.run(self.memory.layout.order())
    }
}
