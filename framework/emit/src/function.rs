//! One function on its way out: the target's hooks work on it through this, and it is then written.

use rustc_hash::FxHashMap;
use tenon_abi::{Edit, EmissionHandle, EmitBox, FinalInstruction, Operand, Outcome};
use tenon_debug::FunctionDebug;
use tenon_ir::{GlobalId, MetadataId, View};
use tenon_machine::{Failure, Function, Hooks};

use crate::object::{Buffers, Encodings, Part};
use crate::services::Host;
use crate::{Backend, Emitter};

/// One function's part of the output.
#[derive(Debug, Default)]
pub struct FunctionOutput {
    pub(crate) text: Vec<u8>,
    pub(crate) part: Part,
    pub(crate) debug: Option<Box<FunctionDebug>>,
    pub(crate) referenced: Vec<GlobalId>,
    pub(crate) once: Vec<Vec<u8>>,
    pub(crate) raised: Vec<(u32, i64)>,
    /// The name of its block of locals, if debug information needs one.
    pub(crate) frame_symbol: Vec<u8>,
    /// The places in the text that await the module's number for a file.
    pub(crate) file_numbers: Vec<(usize, MetadataId)>,
    pub(crate) personality: Option<GlobalId>,
    /// Whether it puts code on the stack.
    pub(crate) executes_stack: bool,
}

/// The memory that one worker's writing reuses from function to function.
#[derive(Default)]
pub struct WriterMemory {
    pub(crate) encodings: Encodings,
    pub(crate) buffers: Buffers,
}

/// Serves the target's hooks for one function, and writes it.
pub struct FunctionEmitter<'a> {
    emitter: &'a Emitter<'a>,
    backend: Backend<'a>,
    view: View<'a>,
    /// The numbers that the target has raised for the whole module.
    raised: FxHashMap<u32, i64>,
}

impl<'a> FunctionEmitter<'a> {
    /// For the function whose body `view` shows.
    pub fn new(emitter: &'a Emitter<'a>, backend: Backend<'a>, view: View<'a>) -> Self {
        Self { emitter, backend, view, raised: FxHashMap::default() }
    }

    #[inline]
    fn host<'h>(&'h mut self, function: &'h mut Function) -> Host<'h> {
        Host::new(self.emitter, self.backend, Some(self.view.body.function()), function, &mut self.raised)
    }

    /// Writes the function's final code.
    pub fn write(&mut self, function: &mut Function, memory: &mut WriterMemory) -> Result<FunctionOutput, Failure> {
        let view = self.view;
        self.host(function).write_function(&view, memory)
    }
}

impl Hooks for FunctionEmitter<'_> {
    #[inline]
    fn call<T>(
        &mut self,
        function: &mut Function,
        hook: impl FnOnce(&EmitBox, EmissionHandle<'_>) -> Outcome<T>,
    ) -> Result<T, Failure> {
        self.host(function).call(hook)
    }

    fn instruction_size(&self) -> u32 {
        self.emitter.style.instruction_size
    }

    fn revises(&self) -> bool {
        self.backend.finish.is_some()
    }

    fn revise(
        &mut self,
        function: &mut Function,
        code: &[FinalInstruction],
        operands: &[Operand],
    ) -> Result<Vec<Edit>, Failure> {
        let Some(finish) = self.backend.finish else { return Ok(Vec::new()) };
        self.call(function, |_, host| finish.revise(host, code.into(), operands.into())).map(Vec::from)
    }
}
