//! The trait through which a target's objects are linked into the host's own process, for a JIT.

use abi_stable::std_types::{RSlice, RSliceMut, RStr};
use tenon_abi::{self as abi, Outcome};

use crate::{Patch, Placement, Reach, Result, Target, adapter::Adapter, error::guard};

/// A linker's knowledge of the machine. A target that has it says so in [`Emit::relocator`](crate::Emit::relocator).
///
/// The host compiles position-independent code, and puts its sections side by side with a table of addresses and stubs.
/// Any other symbol may be anywhere.
pub trait Relocate {
    /// The name by which code refers to the table.
    fn table_symbol(&self) -> &'static str {
        "_GLOBAL_OFFSET_TABLE_"
    }

    /// How a relocation of this ELF type reaches its symbol. One that cannot be applied is an error.
    fn reach(&self, number: u32) -> Result<Reach>;

    /// The size of a stub, which is a power of two and its alignment too.
    fn stub_size(&self) -> u32;

    /// Writes a stub that jumps to the address in the table's `entry`.
    fn write_stub(&self, bytes: &mut [u8], at: Placement, entry: u64) -> Result<()>;

    /// Applies `patches[index]` to the `bytes` of its section. The others are there for relocations that come in pairs.
    fn patch(&self, bytes: &mut [u8], at: Placement, patches: &[Patch], index: usize) -> Result<()>;
}

impl<T: Target> Adapter<T> {
    fn relocator(&self) -> Result<&dyn Relocate> {
        self.0.relocator().ok_or_else(|| "the target cannot relocate its objects".into())
    }
}

impl<T: Target> abi::Relocate for Adapter<T> {
    fn table_symbol(&self) -> Outcome<RStr<'static>> {
        guard(|| Ok(self.relocator()?.table_symbol().into()))
    }

    fn reach(&self, number: u32) -> Outcome<Reach> {
        guard(|| self.relocator()?.reach(number))
    }

    fn stub_size(&self) -> Outcome<u32> {
        guard(|| Ok(self.relocator()?.stub_size()))
    }

    fn write_stub(&self, bytes: RSliceMut<'_, u8>, at: Placement, entry: u64) -> Outcome<()> {
        guard(|| self.relocator()?.write_stub(bytes.into(), at, entry))
    }

    fn patch(&self, bytes: RSliceMut<'_, u8>, at: Placement, patches: RSlice<'_, Patch>, index: u32) -> Outcome<()> {
        guard(|| self.relocator()?.patch(bytes.into(), at, &patches, index as usize))
    }
}
