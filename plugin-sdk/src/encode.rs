//! The trait through which a target writes ELF objects.

use abi_stable::std_types::{RSlice, RSliceMut};
use tenon_abi::{self as abi, EmissionHandle, Outcome};

use crate::adapter::Adapter;
use crate::error::{answered, guard};
use crate::{
    Declaration, Instruction, ObjectFormat, Operand, Output, Relocation, Result, SectionFlags, Symbol, Target,
    UnwindRule,
};

/// Machine code and relocations. A target that has them says so in [`Emit::encoder`](crate::Emit::encoder).
///
/// For an object, the host calls [`Encode::encode`] in place of `print`. It calls the hooks for the start and the end
/// of modules and functions as always; they ask [`Output::is_object`], and must then write no text.
pub trait Encode {
    /// The fixed facts about objects.
    fn format(&self) -> ObjectFormat;

    /// Appends one instruction: first its relocations, with [`Output::relocate`], then its bytes.
    fn encode(&self, output: &mut Output<'_>, instruction: Instruction, operands: &[Operand]) -> Result<()>;

    /// Does the linker's work for a relocation of type `number` whose value the host knows, as it does for a branch
    /// to a label. `bytes` start at the field. A value that does not fit is an error.
    fn apply(&self, number: u32, value: i64, bytes: &mut [u8]) -> Result<()>;

    /// Appends what module-level assembly stands for. [`assembler`](crate::assembler) does most of that work.
    fn assemble(&self, _output: &mut Output<'_>, _text: &[u8]) -> Result<()> {
        Err("this target cannot put assembly text in an object; use -filetype=asm".into())
    }
}

impl Output<'_> {
    /// Whether an object is being written, and not text.
    pub fn is_object(&mut self) -> bool {
        answered(self.host().is_object())
    }

    /// In an object: has a field of the bytes that are appended next await `symbol - minus + addend`. The symbol may
    /// be [`Symbol::NONE`]. Only a `RELATIVE` relocation takes a `minus`.
    #[inline]
    pub fn relocate(&mut self, relocation: Relocation, symbol: Symbol, minus: Option<Symbol>, addend: i64) {
        answered(self.host().relocate(relocation, symbol, minus.unwrap_or(Symbol::NONE), addend));
    }

    /// In an object: states a fact about `symbol`, with the second symbol and the number that the fact takes.
    pub fn declare(&mut self, symbol: Symbol, fact: Declaration, second: Option<Symbol>, number: i64) {
        answered(self.host().declare(symbol, fact, second.unwrap_or(Symbol::NONE), number));
    }

    pub(crate) fn object_section(&mut self, name: &str, flags: SectionFlags, entry_size: u64, group: &str) {
        answered(self.host().object_section(name.into(), flags, entry_size, group.into()));
    }

    /// In an object: pads to a multiple of `alignment` bytes, in code with instructions that do nothing.
    pub fn align(&mut self, alignment: u64) {
        answered(self.host().align(alignment));
    }

    /// In an object: keeps the next `size` bytes from crossing a multiple of `boundary`, a power of two up to 64. Call
    /// it before their relocations are recorded, since it may pad.
    pub fn keep_within(&mut self, size: u32, boundary: u32) {
        self.declare(Symbol::NONE, Declaration::UNSPLIT, None, i64::from(boundary) << 32 | i64::from(size));
    }

    pub(crate) fn offset(&mut self) -> u64 {
        answered(self.host().align(1))
    }

    pub(crate) fn start_unwind_record(&mut self) {
        answered(self.host().unwind_record(true));
    }

    pub(crate) fn unwind_rule(&mut self, rule: UnwindRule, register: u16, number: i64) {
        answered(self.host().unwind_rule(rule, register, number));
    }

    pub(crate) fn end_unwind_record(&mut self) {
        answered(self.host().unwind_record(false));
    }
}

impl<T: Target> Adapter<T> {
    #[inline]
    fn encoding<R>(&self, hook: impl FnOnce(&dyn Encode) -> Result<R>) -> Outcome<R> {
        guard(|| hook(self.0.encoder().ok_or("the target has no encoder")?))
    }
}

impl<T: Target> abi::Encode for Adapter<T> {
    fn format(&self) -> Outcome<ObjectFormat> {
        self.encoding(|encoder| Ok(encoder.format()))
    }

    fn encode(&self, host: EmissionHandle<'_>, instruction: Instruction, operands: RSlice<'_, Operand>) -> Outcome<()> {
        self.encoding(|encoder| Output::lend(host, |output| encoder.encode(output, instruction, &operands)))
    }

    fn assemble(&self, host: EmissionHandle<'_>, text: RSlice<'_, u8>) -> Outcome<()> {
        self.encoding(|encoder| Output::lend(host, |output| encoder.assemble(output, &text)))
    }

    fn apply(&self, number: u32, value: i64, mut bytes: RSliceMut<'_, u8>) -> Outcome<()> {
        self.encoding(|encoder| encoder.apply(number, value, &mut bytes))
    }
}
