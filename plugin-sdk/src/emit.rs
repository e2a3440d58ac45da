//! The trait through which a target finishes and prints its code.

use abi_stable::std_types::{RSlice, RVec};
use tenon_abi::{self as abi, EmissionHandle, Outcome};

use crate::{
    Code, Context, Dwarf, Encode, Finish, FrameLayout, Instruction, Linkage, Operand, Output, Register, Relocate,
    Result, Style, Symbol, Target, adapter::Adapter, error::guard,
};

/// Frames, branches, expansions after allocation, and assembly text.
///
/// By now a register operand has the kind `REGISTER`. If the target keeps virtual registers it is still a use or a
/// definition, whose `detail` is its class and whose `id` counts from zero within that class. An `EDGE` operand has
/// become the `SYMBOL` of a label. What these hooks append is final: it is printed as it is.
pub trait Emit {
    /// The fixed facts about the output.
    fn style(&self) -> Style;

    /// `Some(self)` if the target can write objects.
    fn encoder(&self) -> Option<&dyn Encode> {
        None
    }

    /// `Some(self)` if the target revises its final code, or pads it with instructions of several lengths.
    fn finisher(&self) -> Option<&dyn Finish> {
        None
    }

    /// `Some(self)` if the target helps to describe thread-local variables, or prints debug sections itself.
    fn dwarf(&self) -> Option<&dyn Dwarf> {
        None
    }

    /// `Some(self)` if the target's objects can be linked into the host's own process.
    fn relocator(&self) -> Option<&dyn Relocate> {
        None
    }

    /// With [`Style::own`]: spells a name from the input. Different names must stay different.
    fn mangle(&self, name: &[u8], _linkage: Linkage) -> Result<Vec<u8>> {
        Ok(name.to_vec())
    }

    /// The registers that this function's frame keeps from allocation, such as a frame pointer. It is asked before
    /// allocation, when [`Context::frame_needs`] does not count spill slots yet.
    fn frame_registers(&self, _context: &mut Context<'_>) -> Vec<Register> {
        Vec::new()
    }

    /// Places the parts that [`Context::frame_needs`] and [`Context::saved_registers`] list. By default the offset of a
    /// local slot is its offset in the block of locals.
    fn lay_out_frame(&self, _context: &mut Context<'_>) -> Result<FrameLayout> {
        Ok(FrameLayout::default())
    }

    /// Appends the code that sets the frame up and saves registers, with its unwind records.
    fn prologue(&self, _code: &mut Code<'_>) -> Result<()> {
        Ok(())
    }

    /// Appends the code that restores registers and takes the frame down, but does not return. If the prologue
    /// changed the canonical frame address, this must record the old one, and a register as `RESTORED` before a signal
    /// handler could overwrite the place where it was saved.
    fn epilogue(&self, _code: &mut Code<'_>) -> Result<()> {
        Ok(())
    }

    /// Appends what replaces a `PSEUDO` instruction, a `COPY`, a `SPILL`, a `RELOAD`, or any instruction with a
    /// `SLOT` operand. It may make labels and loops. Gives false, having appended nothing, to keep the instruction.
    fn expand(&self, code: &mut Code<'_>, instruction: Instruction, operands: &[Operand]) -> Result<bool>;

    /// Appends a jump to `label`. It is `far` if the usual jump has turned out not to reach.
    fn jump(&self, code: &mut Code<'_>, label: Symbol, far: bool) -> Result<()>;

    /// Appends a branch like this conditional one, to the same label, on the opposite condition. Gives false, having
    /// appended nothing, if there is none.
    fn invert(&self, _code: &mut Code<'_>, _instruction: Instruction, _operands: &[Operand]) -> Result<bool> {
        Ok(false)
    }

    /// The most bytes that an instruction takes whose [`Attribute::SIZE`](crate::Attribute::SIZE) is -1.
    fn size(&self, _context: &mut Context<'_>, _instruction: Instruction, _operands: &[Operand]) -> u32 {
        self.style().instruction_size
    }

    /// Prints what comes first in the file. It is called once all functions are done, so it knows what they use.
    fn start_module(&self, _output: &mut Output<'_>) -> Result<()> {
        Ok(())
    }

    /// Defines the function's symbol, and prints what comes before its first instruction.
    fn start_function(&self, output: &mut Output<'_>) -> Result<()> {
        let function = output.function();
        output.define(function);
        Ok(())
    }

    /// Prints one instruction. The host indents it and ends the line.
    fn print(&self, output: &mut Output<'_>, instruction: Instruction, operands: &[Operand]) -> Result<()>;

    /// Prints what follows the function's last instruction.
    fn end_function(&self, _output: &mut Output<'_>) -> Result<()> {
        Ok(())
    }

    /// Prints what comes last in the file.
    fn end_module(&self, _output: &mut Output<'_>) -> Result<()> {
        Ok(())
    }
}

impl<T: Target> abi::Emit for Adapter<T> {
    fn style(&self) -> Outcome<Style> {
        guard(|| Ok(self.0.style()))
    }

    fn mangle(&self, name: RSlice<'_, u8>, linkage: Linkage) -> Outcome<RVec<u8>> {
        guard(|| self.0.mangle(&name, linkage).map(RVec::from))
    }

    fn frame_registers(&self, host: EmissionHandle<'_>) -> Outcome<RVec<Register>> {
        guard(|| Ok(self.0.frame_registers(&mut Context(host)).into()))
    }

    fn lay_out_frame(&self, host: EmissionHandle<'_>) -> Outcome<FrameLayout> {
        guard(|| self.0.lay_out_frame(&mut Context(host)))
    }

    fn prologue(&self, host: EmissionHandle<'_>) -> Outcome<()> {
        guard(|| self.0.prologue(&mut Code(Context(host))))
    }

    fn epilogue(&self, host: EmissionHandle<'_>) -> Outcome<()> {
        guard(|| self.0.epilogue(&mut Code(Context(host))))
    }

    fn expand(
        &self,
        host: EmissionHandle<'_>,
        instruction: Instruction,
        operands: RSlice<'_, Operand>,
    ) -> Outcome<bool> {
        guard(|| self.0.expand(&mut Code(Context(host)), instruction, &operands))
    }

    fn jump(&self, host: EmissionHandle<'_>, label: Symbol, far: bool) -> Outcome<()> {
        guard(|| self.0.jump(&mut Code(Context(host)), label, far))
    }

    fn invert(
        &self,
        host: EmissionHandle<'_>,
        instruction: Instruction,
        operands: RSlice<'_, Operand>,
    ) -> Outcome<bool> {
        guard(|| self.0.invert(&mut Code(Context(host)), instruction, &operands))
    }

    fn size(&self, host: EmissionHandle<'_>, instruction: Instruction, operands: RSlice<'_, Operand>) -> Outcome<u32> {
        guard(|| Ok(self.0.size(&mut Context(host), instruction, &operands)))
    }

    fn start_module(&self, host: EmissionHandle<'_>) -> Outcome<()> {
        guard(|| Output::lend(host, |output| self.0.start_module(output)))
    }

    fn start_function(&self, host: EmissionHandle<'_>) -> Outcome<()> {
        guard(|| Output::lend(host, |output| self.0.start_function(output)))
    }

    fn print(&self, host: EmissionHandle<'_>, instruction: Instruction, operands: RSlice<'_, Operand>) -> Outcome<()> {
        guard(|| Output::lend(host, |output| self.0.print(output, instruction, &operands)))
    }

    fn end_function(&self, host: EmissionHandle<'_>) -> Outcome<()> {
        guard(|| Output::lend(host, |output| self.0.end_function(output)))
    }

    fn end_module(&self, host: EmissionHandle<'_>) -> Outcome<()> {
        guard(|| Output::lend(host, |output| self.0.end_module(output)))
    }
}
