//! The interface for the little that debug information needs of a target beyond its registers' numbers. A target need not
//! offer it.
//!
//! The SDK's `Dwarf` trait says what each hook does.

use abi_stable::{
    StableAbi, sabi_trait,
    std_types::{RBox, ROption, RSlice, RStr, RVec, Tuple2},
};

use crate::{EmissionHandle, Interface, Outcome, Symbol};

/// An address in a section of debug information.
#[repr(C)]
#[derive(StableAbi, Clone, Debug)]
pub struct DwarfAddress {
    /// Where it lies in the section, in bytes.
    pub offset: u32,
    /// How many bytes it takes.
    pub size: u32,
    /// The label, symbol or section that it is counted from, as the output spells it.
    pub name: RVec<u8>,
    /// What is added.
    pub addend: u32,
}

/// Thread-local variables, and the sections in a syntax of the target's own.
#[sabi_trait]
pub trait Dwarf: Send + Sync {
    /// Whether it has the hook `thread_offset`.
    fn has_thread_offsets(&self) -> Outcome<bool>;
    /// Appends the offset of a thread-local variable in its module's block, as data of a pointer's size.
    fn thread_offset(&self, host: EmissionHandle<'_>, variable: Symbol) -> Outcome<()>;
    /// The address space of a function's locals, if it has the hooks `frame_symbol` and `section`.
    fn frame_space(&self) -> Outcome<ROption<u32>>;
    /// The address spaces that have an address class, each with that.
    fn address_classes(&self) -> Outcome<RVec<Tuple2<u32, u8>>>;
    /// Gives the name that the function's block of locals will have.
    fn frame_symbol(&self, host: EmissionHandle<'_>) -> Outcome<RVec<u8>>;
    /// Prints a section.
    fn section(
        &self,
        host: EmissionHandle<'_>,
        name: RStr<'_>,
        bytes: RSlice<'_, u8>,
        addresses: RSlice<'_, DwarfAddress>,
    ) -> Outcome<()>;
}

/// An owned [`Dwarf`].
pub type DwarfBox = Dwarf_TO<'static, RBox<()>>;

impl Interface for DwarfBox {
    const ID: &'static str = "dwarf.1";
}
