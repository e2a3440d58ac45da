//! The interface through which the host has a target encode its code for an ELF object. A target need not offer it.
//!
//! The SDK's `Encode` trait says what each hook does.

use abi_stable::{
    StableAbi, sabi_trait,
    std_types::{RBox, RSlice, RSliceMut},
};

use crate::{EmissionHandle, Instruction, Interface, Operand, Outcome};

/// The fixed facts about a target's objects. Their class and byte order follow from the data layout, and relocations
/// carry their addends.
///
/// State the facts that apply, and end with `..ObjectFormat::default()`: zero always means "none".
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default)]
pub struct ObjectFormat {
    /// The header's `e_machine`.
    pub machine: u16,
    /// The header's `e_flags`.
    pub flags: u32,
    /// The relocations for an address in 1, 2, 4 and 8 bytes of data; zero where there is none.
    pub absolute: [u32; 4],
    /// The same for the distance from the data to an address.
    pub relative: [u32; 4],
    /// The same for adding an address to what the data holds. With `subtract`, this serves for a difference of
    /// addresses that `relative` cannot express.
    pub add: [u32; 4],
    /// The same for subtracting an address from what the data holds.
    pub subtract: [u32; 4],
    /// DWARF's number for the stack pointer.
    pub stack_pointer: u16,
    /// DWARF's number for the return address.
    pub return_address: u16,
    /// The bytes that a call pushes, which start with the return address; zero if that stays in a register. On entry,
    /// the canonical frame address is the stack pointer plus this.
    pub pushed_bytes: u8,
    /// The bits of an instruction that does nothing, which pads code.
    pub padding: u32,
    /// Its length in bytes.
    pub padding_size: u8,
}

flag_set! {
    /// What the host must know of a type of relocation.
    RelocationFlags(u32) {
        /// Its value is a distance: from the place that it patches, or from the symbol that is subtracted.
        RELATIVE = 0,
        /// Only the linker can apply it, and must see the very symbol, as for an entry of the GOT.
        NEEDS_SYMBOL = 1,
        /// Its symbol is thread-local.
        THREAD_LOCAL = 2,
    }
}

/// A field that awaits an address.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Relocation {
    /// Its ELF type.
    pub number: u32,
    /// What the host must know of that type.
    pub flags: RelocationFlags,
    /// How many bytes past the current place the field starts.
    pub offset: u8,
}

open_set! {
    /// A fact about a symbol of an object. Some have a number, or a second symbol.
    Declaration(u8) {
        /// Other modules see it.
        GLOBAL = 0,
        /// Other modules see it, and may replace it or leave it undefined.
        WEAK = 1,
        /// Other modules do not see it.
        LOCAL = 2,
        /// Other linked images do not see it.
        HIDDEN = 3,
        /// Other linked images cannot replace it.
        PROTECTED = 4,
        /// It names code.
        FUNCTION = 5,
        /// It names data.
        OBJECT = 6,
        /// It names the resolver of a function that is picked at load time.
        INDIRECT = 7,
        /// The number holds the target's own bits of `st_other`. An alias inherits them.
        TARGET_BITS = 8,
        /// Its size is the number, or with a second symbol, the distance from that to here.
        SIZE = 9,
        /// It is the second symbol, if any, plus the number.
        EQUAL = 10,
        /// The linker places its zeroed bytes, at a multiple of the number.
        COMMON = 11,
        /// A fact about the code that follows, with no symbol. As many bytes as the number's low 32 bits say lie between
        /// two neighbouring multiples of its high ones, a power of two up to 64. The host pads to keep it so.
        UNSPLIT = 32,
    }
}

/// Machine code and relocations.
#[sabi_trait]
pub trait Encode: Send + Sync {
    /// The fixed facts about objects.
    fn format(&self) -> Outcome<ObjectFormat>;
    /// Appends the bytes of one instruction, and its relocations.
    fn encode(&self, host: EmissionHandle<'_>, instruction: Instruction, operands: RSlice<'_, Operand>) -> Outcome<()>;
    /// Appends what module-level assembly stands for.
    fn assemble(&self, host: EmissionHandle<'_>, text: RSlice<'_, u8>) -> Outcome<()>;
    /// Does the linker's work for a relocation whose value is known. `bytes` start at its field.
    fn apply(&self, number: u32, value: i64, bytes: RSliceMut<'_, u8>) -> Outcome<()>;
}

/// An owned [`Encode`].
pub type EncodeBox = Encode_TO<'static, RBox<()>>;

impl Interface for EncodeBox {
    const ID: &'static str = "encode.1";
}
