//! The trait for the little that debug information needs of a target beyond its registers' numbers.

use abi_stable::std_types::{ROption, RSlice, RStr, RVec, Tuple2};
use tenon_abi::{self as abi, DwarfAddress, EmissionHandle, Outcome};

use crate::{Context, Output, Relocation, RelocationFlags, Result, Symbol, Target, adapter::Adapter, error::guard};

/// How data holds the offset of a thread-local variable in its module's block. It is as wide as a pointer.
#[derive(Clone, Copy, Debug)]
pub struct ThreadOffset {
    /// Its size in bytes.
    pub size: u8,
    /// The ELF type of its relocation.
    pub relocation: u32,
    /// The directive that comes before the variable's name in text, and the modifier that follows it.
    pub text: [&'static str; 2],
    /// What the relocation subtracts, and what must therefore be added.
    pub bias: i64,
}

/// Thread-local variables, and sections in a syntax of the target's own. A target that has either says so in
/// [`Emit::dwarf`](crate::Emit::dwarf).
pub trait Dwarf {
    /// Without this, a thread-local variable has no location.
    fn thread_offset(&self) -> Option<ThreadOffset> {
        None
    }

    /// With [`Style::own`](crate::Style::own): the address space of a function's locals. The target then gets the next two
    /// hooks for a module that has full debug information and is not optimized. Otherwise it gets only lines.
    fn frame_space(&self) -> Option<u32> {
        None
    }

    /// Comes before `start_function`. Gives the name that the function's block of locals will have, which no other has.
    fn frame_symbol(&self, _context: &mut Context<'_>) -> Result<Vec<u8>> {
        Err("the target cannot name a frame".into())
    }

    /// Prints a section, in which the bytes of the `addresses` are zeros. It comes before `start_module`, but its text goes
    /// after the functions.
    fn section(&self, _output: &mut Output<'_>, name: &str, _bytes: &[u8], _addresses: &[DwarfAddress]) -> Result<()> {
        Err(format!("the target cannot print {name}").into())
    }

    /// The address spaces that have a `DW_AT_address_class`, each with that.
    fn address_classes(&self) -> &[(u32, u8)] {
        &[]
    }
}

impl<T: Target> Adapter<T> {
    fn dwarf(&self) -> Result<&dyn Dwarf> {
        self.0.dwarf().ok_or_else(|| "the target has no hooks for debug information".into())
    }
}

impl<T: Target> abi::Dwarf for Adapter<T> {
    fn has_thread_offsets(&self) -> Outcome<bool> {
        guard(|| Ok(self.dwarf()?.thread_offset().is_some()))
    }

    fn thread_offset(&self, host: EmissionHandle<'_>, variable: Symbol) -> Outcome<()> {
        let write = |output: &mut Output<'_>| {
            let ThreadOffset { size, relocation: number, text: [directive, modifier], bias } =
                self.dwarf()?.thread_offset().ok_or("the target has no offsets of thread-local variables")?;
            if output.is_object() {
                let flags = RelocationFlags::NEEDS_SYMBOL | RelocationFlags::THREAD_LOCAL;
                output.relocate(Relocation { number, flags, offset: 0 }, variable, None, bias);
                output.data(&vec![0; size.into()]);
            } else {
                write!(output, "\t{directive} ");
                output.symbol(variable, 0);
                writeln!(output, "{modifier}{bias:+}");
            }
            Ok(())
        };
        guard(|| Output::lend(host, write))
    }

    fn frame_space(&self) -> Outcome<ROption<u32>> {
        guard(|| Ok(self.dwarf()?.frame_space().into()))
    }

    fn address_classes(&self) -> Outcome<RVec<Tuple2<u32, u8>>> {
        guard(|| Ok(self.dwarf()?.address_classes().iter().map(|&class| class.into()).collect()))
    }

    fn frame_symbol(&self, host: EmissionHandle<'_>) -> Outcome<RVec<u8>> {
        guard(|| Ok(self.dwarf()?.frame_symbol(&mut Context(host))?.into()))
    }

    fn section(
        &self,
        host: EmissionHandle<'_>,
        name: RStr<'_>,
        bytes: RSlice<'_, u8>,
        addresses: RSlice<'_, DwarfAddress>,
    ) -> Outcome<()> {
        guard(|| Output::lend(host, |output| self.dwarf()?.section(output, name.as_str(), &bytes, &addresses)))
    }
}
