//! The rows that the table expands to. The build script reads this file too.

/// The classes of arguments. An argument is of exactly one, and an operand takes a set of them.
pub mod class {
    macro_rules! bits {
        ($at:expr;) => {};
        ($at:expr; $first:ident $($rest:ident)*) => {
            pub const $first: u64 = 1 << $at;
            bits!($at + 1; $($rest)*);
        };
    }
    // Registers that some form singles out are classes of their own.
    bits!(0; ABSENT AL CL BYTE AX DX WORD EAX DOUBLE RAX QUAD XMM YMM ST0 STACK MMX FS GS SEGMENT CONTROL DEBUG);
    // Memory, by the size of the access, or by the register that a gather indexes with.
    bits!(21; UNSIZED M1 M2 M4 M8 M10 M16 M32 OTHER_SIZE XMM_INDEXED YMM_INDEXED);
    // Numbers, by the first of these that holds them. TOP16 and TOP32 are the last 128 unsigned numbers of their size.
    bits!(32; ONE I8 U8 TOP16 I16_OR_U16 I32 TOP32 U32 I64 SYMBOLIC TARGET SHORT_TARGET);
}

/// Where an operand is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Implied,
    /// The `reg` field of the ModR/M byte.
    Reg,
    /// The `r/m` field of the ModR/M byte.
    Rm,
    /// The `vvvv` field of the VEX prefix.
    Vvvv,
    /// The low bits of the opcode.
    Opcode,
    /// The high bits of an immediate byte.
    Trailing,
    Immediate,
    /// An immediate that the machine extends to 64 bits.
    SignedImmediate,
    Relative,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub classes: u64,
    pub place: Place,
    /// The size of an immediate's or a branch's field.
    pub bytes: u8,
}

pub mod flag {
    /// `W` of the REX or VEX prefix.
    pub const WIDE: u16 = 1 << 0;
    /// `L` of the VEX prefix.
    pub const LONG: u16 = 1 << 1;
    pub const VEX: u16 = 1 << 2;
    pub const PREFIX_66: u16 = 1 << 3;
    pub const PREFIX_F3: u16 = 1 << 4;
    pub const PREFIX_F2: u16 = 1 << 5;
    pub const PREFIX_67: u16 = 1 << 6;
    /// `fwait` comes first.
    pub const WAIT: u16 = 1 << 7;
    /// `extension` is a second byte of the opcode.
    pub const SECOND_BYTE: u16 = 1 << 8;
    /// A later form has the registers the other way round, which may allow the short VEX prefix.
    pub const TURN: u16 = 1 << 9;
    /// AT&T's syntax writes `*` before the operand.
    pub const INDIRECT: u16 = 1 << 10;
    /// AT&T's syntax has the operands in Intel's order.
    pub const UNREVERSED: u16 = 1 << 11;
    /// Assemblers choose the EVEX form unless the text says `{vex}`.
    pub const MARKED: u16 = 1 << 12;
}

/// A piece of the string of all names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name(pub u16, pub u8);

/// One encoding of a mnemonic.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    /// Indices into the list of operands, where 0 stands for none.
    pub operands: [u8; 4],
    pub flags: u16,
    /// 0, or 1 to 3 for `0F`, `0F 38` and `0F 3A`.
    pub map: u8,
    pub opcode: u8,
    /// What the `reg` field holds if no operand does.
    pub extension: u8,
    /// The mnemonic in AT&T's syntax, with its suffix.
    pub att: Name,
}

#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub name: Name,
    /// The mnemonic's forms are those from here to the next entry's first.
    pub first_form: u16,
    /// Whether the next mnemonic is this one with a `v` in front.
    pub has_twin: bool,
}
