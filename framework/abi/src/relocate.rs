//! The interface through which a host links a target's object into its own process. A target need not offer it.
//!
//! The SDK's `Relocate` trait says what each hook does.

use abi_stable::{
    StableAbi, sabi_trait,
    std_types::{RBox, RSlice, RSliceMut, RStr},
};

use crate::{Interface, Outcome};

/// How a relocation reaches its symbol.
#[repr(transparent)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reach(pub u32);

impl Reach {
    /// By its address.
    pub const DIRECT: Self = Self(0);
    /// Through an entry of the table of addresses.
    pub const TABLE: Self = Self(1);
    /// By a call or a jump, which goes through a stub if the symbol is not the object's own.
    pub const CALL: Self = Self(2);
}

/// A relocation whose symbol has its address.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default)]
pub struct Patch {
    /// Where it lies in its section.
    pub offset: u64,
    /// Its ELF type.
    pub number: u32,
    /// The symbol's `st_other`.
    pub other: u32,
    /// Its addend.
    pub addend: i64,
    /// The address of the symbol.
    pub symbol: u64,
    /// The address of the symbol's entry in the table, or zero if it has none.
    pub entry: u64,
    /// The address of the symbol's stub, or zero if it has none.
    pub stub: u64,
}

/// Where some bytes will be when they run.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug)]
pub struct Placement {
    /// The address of the first.
    pub address: u64,
    /// The address of their object's table of addresses.
    pub table: u64,
}

/// A linker's knowledge of the machine.
#[sabi_trait]
pub trait Relocate: Send + Sync {
    /// The name by which code refers to the table.
    fn table_symbol(&self) -> Outcome<RStr<'static>>;
    /// How a relocation of this type reaches its symbol.
    fn reach(&self, number: u32) -> Outcome<Reach>;
    /// The size of a stub, and its alignment.
    fn stub_size(&self) -> Outcome<u32>;
    /// Writes a stub that jumps to the address in the table's `entry`.
    fn write_stub(&self, bytes: RSliceMut<'_, u8>, at: Placement, entry: u64) -> Outcome<()>;
    /// Applies the one of a section's `patches` that has this index.
    fn patch(&self, bytes: RSliceMut<'_, u8>, at: Placement, patches: RSlice<'_, Patch>, index: u32) -> Outcome<()>;
}

/// An owned [`Relocate`].
pub type RelocateBox = Relocate_TO<'static, RBox<()>>;

impl Interface for RelocateBox {
    const ID: &'static str = "relocate.1";
}
