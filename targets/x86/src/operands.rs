//! How operands stand for addresses and for parts of registers, and the marks that they carry.

use tenon_sdk::{Operand, Register, RegisterClass, Slot, Symbol, Type, Value};

use crate::table::class;

tenon_sdk::modifiers! {
    /// Which address of a symbol an operand takes.
    pub(crate) enum Modifier {
        /// The address itself.
        None = "",
        /// The same, as a distance from the next instruction.
        Relative = "",
        Plt = "@PLT",
        /// The entry of the global offset table that holds the address, as a distance from the next instruction.
        Got = "@GOTPCREL",
        /// The distances from that table to the symbol, and to its entry.
        FromGot = "@GOTOFF",
        InGot = "@GOT",
        /// The distance from the instruction to that table, which is the symbol.
        Table = "",
        /// For the four models of thread-local storage: entries of that table, or the distance from the thread pointer.
        GeneralDynamic = "@TLSGD",
        LocalDynamic = "@TLSLD",
        InitialExec = "@GOTTPOFF",
        LocalExec = "@TPOFF",
        /// The distance from the start of its image's thread-local variables.
        InImage = "@DTPOFF",
    }
}

impl Modifier {
    pub(crate) fn is_relative(self) -> bool {
        matches!(self, Self::Relative | Self::Got | Self::GeneralDynamic | Self::LocalDynamic | Self::InitialExec)
    }
}

/// The marks on operands.
pub(crate) mod tag {
    /// In a general instruction: the machine's instruction does not name it.
    pub const HIDDEN: u8 = 0xff;
    /// In a general instruction: its value is the mnemonic, with `LOCKED` added for a `lock` prefix.
    pub const MNEMONIC: u8 = 0xfe;
    pub const LOCKED: i64 = 1 << 16;
    /// In a general instruction: the base of an address. The bytes that are accessed are added to it, or zero.
    pub const ADDRESS: u8 = 0x40;
    /// On the offset of an address: its segment. The mark on an index is its scale.
    pub const FS: u8 = 1;
    pub const GS: u8 = 2;
}

/// In place of a register of an address.
pub(crate) const ABSENT: Operand = Operand::immediate(0);

/// A base, which may be a frame slot; an index; and an offset, which may be a symbol.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Address(pub Operand, pub Operand, pub Operand);

impl Address {
    pub fn at(base: Value, offset: i64) -> Self {
        Self(Operand::read(base, class::GPR64), ABSENT, Operand::immediate(offset))
    }

    pub fn indexed(base: Value, index: Value, scale: u8) -> Self {
        Self(Operand::read(base, class::GPR64), Operand::read(index, class::GPR64).tagged(scale), ABSENT)
    }

    /// With a physical register as its base.
    pub fn from(base: Register, offset: i64) -> Self {
        Self(Operand::allocated(base, class::GPR64, false), ABSENT, Operand::immediate(offset))
    }

    pub fn relative(symbol: Symbol, offset: i64) -> Self {
        Self::of(Modifier::Relative.of(Operand::symbol(symbol, offset)))
    }

    /// The start of a frame slot, plus `offset`.
    pub fn in_slot(slot: Slot, offset: i64) -> Self {
        Self(Operand::slot(slot, offset), ABSENT, ABSENT)
    }

    /// With no register.
    pub fn of(offset: Operand) -> Self {
        Self(ABSENT, ABSENT, offset)
    }
}

/// The class in which an instruction reads or writes a general register as so many bytes.
pub(crate) fn gpr(bytes: u32) -> RegisterClass {
    match bytes {
        1 => class::GPR8,
        2 => class::GPR16,
        4 => class::GPR32,
        _ => class::GPR64,
    }
}

/// The class of a register type.
pub(crate) fn class_of(ty: Type) -> RegisterClass {
    match ty {
        Type::I32 => class::GPR32,
        Type::I64 => class::GPR64,
        Type::F32 | Type::F64 => class::SCALAR,
        Type::F80 => class::STACK,
        _ if ty.bits() == 256 => class::YMM,
        _ => class::XMM,
    }
}
