//! The things that have an address: symbols, and the slots of a stack frame.

use abi_stable::StableAbi;

open_set! {
    /// What a [`Symbol`] names. All but globals are numbered anew in each function.
    SymbolKind(u8) {
        /// A function, variable, alias or ifunc of the module.
        GLOBAL = 0,
        /// A name that the module does not mention, such as a runtime function.
        EXTERNAL = 1,
        /// Read-only bytes that the code generator made.
        POOL = 2,
        /// The targets of a table branch.
        JUMP_TABLE = 3,
        /// A block whose address the module takes, in this function or another.
        BLOCK_ADDRESS = 4,
        /// A place in this function's code.
        LABEL = 5,
    }
}

/// Something whose address the assembler or linker supplies.
#[repr(transparent)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Symbol(pub u32);

impl Symbol {
    /// Stands for "no symbol".
    pub const NONE: Self = Self(u32::MAX);
    const INDEX_BITS: u32 = 28;

    /// The symbol at `index` among those of its kind.
    #[inline]
    pub const fn new(kind: SymbolKind, index: usize) -> Self {
        Self((kind.0 as u32) << Self::INDEX_BITS | index as u32)
    }

    /// What it names.
    #[inline]
    pub const fn kind(self) -> SymbolKind {
        SymbolKind((self.0 >> Self::INDEX_BITS) as u8)
    }

    /// Its position among the symbols of its kind.
    #[inline]
    pub const fn index(self) -> usize {
        (self.0 & ((1 << Self::INDEX_BITS) - 1)) as usize
    }
}

flag_set! {
    /// What is known of a symbol.
    SymbolFlags(u32) {
        /// It names code.
        FUNCTION = 0,
        /// This module defines it.
        DEFINED = 1,
        /// It resolves within the linked image, so it needs no GOT or PLT.
        LOCAL = 2,
        /// The linker may choose another definition, or none.
        WEAK = 3,
        /// Each thread has its own.
        THREAD_LOCAL = 4,
        /// Its contents never change.
        CONSTANT = 5,
        /// Other modules cannot name it.
        INTERNAL = 6,
        /// `nonlazybind`: a call should take its address from the GOT, and not go through the PLT.
        BOUND_AT_LOAD = 7,
        /// Until selection: it is a function with the same quoted attributes as the current one, and so the same CPU and
        /// features. Without this flag, that may still be so.
        SAME_ATTRIBUTES = 8,
    }
}

open_set! {
    /// How a thread-local symbol is reached: the cheapest model that its linkage and the relocation model allow.
    ThreadLocalModel(u8) {
        /// Not thread-local.
        NONE = 0,
        /// Anywhere, from anywhere.
        GENERAL_DYNAMIC = 1,
        /// In this image, which may be loaded late.
        LOCAL_DYNAMIC = 2,
        /// In an image that is loaded at start-up.
        INITIAL_EXEC = 3,
        /// In the executable, from the executable.
        LOCAL_EXEC = 4,
    }
}

/// The facts about a symbol that decide how code reaches it.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SymbolFacts {
    /// Its kind and binding.
    pub flags: SymbolFlags,
    /// The address space it lives in.
    pub address_space: u32,
    /// Its address is a multiple of this many bytes.
    pub alignment: u64,
    /// Its size in bytes; zero when unknown.
    pub size: u64,
    /// The access model of a thread-local symbol.
    pub thread_local: ThreadLocalModel,
}

index! {
    /// A piece of the current function's stack frame.
    Slot(u32)
}

open_set! {
    /// Where a [`Slot`] lies.
    SlotKind(u8) {
        /// Among the function's own locals; frame layout chooses the offset.
        LOCAL = 0,
        /// At a given offset from the stack pointer as the caller had it at the call.
        INCOMING = 1,
        /// At a given offset from the stack pointer as it is at a call.
        OUTGOING = 2,
    }
}

/// The size and place of a [`Slot`].
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SlotFacts {
    /// Where it lies.
    pub kind: SlotKind,
    /// The offset that its kind speaks of; for a local, zero until the frame is laid out.
    pub offset: i64,
    /// Its size in bytes.
    pub size: u64,
    /// Its address is a multiple of this many bytes.
    pub alignment: u64,
}
