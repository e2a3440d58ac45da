//! Machine instructions: an opcode from the target's table, and a list of self-describing operands.

use abi_stable::StableAbi;

use crate::{Slot, Symbol};

index! {
    /// The result of a graph node. From selection on, the same number is its virtual register.
    Value(u32)
}

index! {
    /// A basic block of the current function.
    Block(u32)
}

index! {
    /// A physical register, numbered in the order that the target described them.
    Register(u16)
}

index! {
    /// A set of registers that can stand in for each other, numbered in the order that the target described them.
    RegisterClass(u16)
}

index! {
    /// A list of registers that the target described once, such as those that a call overwrites.
    RegisterSet(u16)
}

index! {
    /// A string that the host keeps for the current function, such as an inline-assembly template.
    Text(u32)
}

index! {
    /// A row of the target's instruction table, or one of the few instructions that the host owns.
    Instruction(u16)
}

impl Instruction {
    /// The target's rows are numbered from zero up to this; the host's lie above.
    pub const FIRST_HOST: Self = Self(0xff00);
    /// `def, use`: a move between any two classes that the target can copy between. Either side may be a `REGISTER`.
    pub const COPY: Self = Self(0xff00);
    /// `def`: gives a register no value in particular, and costs nothing.
    pub const UNDEFINED: Self = Self(0xff01);
    /// `symbol`: defines a label here. In final code, the operand's `value` is 1 at a landing pad.
    pub const LABEL: Self = Self(0xff02);
    /// `def...`, each fixed: the values that arrive in registers. It is first in the entry block or a landing pad.
    pub const LIVE_IN: Self = Self(0xff03);
    /// `register, slot`: allocation stores a register in a spill slot.
    pub const SPILL: Self = Self(0xff04);
    /// `register, slot`: allocation loads a register from a spill slot.
    pub const RELOAD: Self = Self(0xff05);
    /// Where the host has the target set the frame up.
    pub const PROLOGUE: Self = Self(0xff06);
    /// Where the host has the target take the frame down.
    pub const EPILOGUE: Self = Self(0xff07);
    /// `rule, register, number`: an unwind record.
    pub const UNWIND: Self = Self(0xff08);
    /// `bytes`: pads the code to a multiple of that, in front of a loop.
    pub const ALIGN: Self = Self(0xff09);
}

flag_set! {
    /// What the host must know of an instruction to move, share or delete it.
    Properties(u32) {
        /// Reads memory that may change.
        LOADS = 0,
        /// Writes memory.
        STORES = 1,
        /// Has an effect that its operands do not show, or may trap. It is never moved or deleted.
        EFFECT = 2,
        /// Calls a function, so the caller needs a frame.
        CALL = 3,
        /// Ends its block, going to the edge that it names, or else on to the block's last edge.
        CONDITIONAL_BRANCH = 4,
        /// Ends its block, and control never falls past it: a jump, a table branch or a trap.
        JUMP = 5,
        /// Leaves the function, after the epilogue: a return or a tail call.
        RETURN = 6,
        /// Defines one register, as its first operand, reads no virtual register, and may be repeated anywhere
        /// instead of being spilled.
        REMATERIALIZABLE = 7,
        /// The target expands it after allocation; it has no text or encoding of its own.
        PSEUDO = 8,
        /// As cheap as a copy, so not worth a register across a call.
        CHEAP = 9,
        /// A call that may return a second time, with only the frame intact (`setjmp`).
        RETURNS_TWICE = 10,
        /// A call or inline assembly that ends its block, because it may also leave by an abnormal edge.
        HAS_EDGES = 11,
        /// Its ties are between a register tuple and its sub-registers, in the order of their numbers. It either joins
        /// them, as `def, tied use...`, or splits the tuple, as `def..., tied use`, and has no other operand.
        SUB_REGISTERS = 16,
        /// It reads the condition flags that the instruction selected just before it, for the same node, sets or passes
        /// on. The two stay together: only copies, spills, reloads and constants come between, and must keep the flags.
        /// Any other instruction may overwrite them without saying so.
        READS_FLAGS = 17,
        /// The host gives this to the instruction in front of one that has `READS_FLAGS`.
        FLAGS_ARE_READ = 18,
    }
}

open_set! {
    /// What an [`Operand`] is.
    OperandKind(u8) {
        /// A virtual register that is read.
        USE = 0,
        /// A virtual register that is written, after all uses are read.
        DEF = 1,
        /// A virtual register that is written while uses are still needed, so it shares a register with none.
        EARLY_DEF = 2,
        /// A use that must be in the same register as the definition at operand position `value`.
        TIED_USE = 3,
        /// A physical register that allocation leaves alone: a reserved one, or any one after allocation. In place
        /// of a virtual register, `detail` is that register's class and `value` is 1 if it is written.
        REGISTER = 4,
        /// A physical register that is overwritten, after all uses are read.
        CLOBBER = 5,
        /// Like `CLOBBER`, for a whole [`RegisterSet`].
        CLOBBER_SET = 6,
        /// A number.
        IMMEDIATE = 7,
        /// The address of a symbol plus `value`, under the target's relocation modifier `detail`.
        SYMBOL = 8,
        /// The address of a frame slot plus `value`.
        SLOT = 9,
        /// One of the current block's outgoing edges, by position. Block layout turns it into a label.
        EDGE = 10,
        /// A string.
        TEXT = 11,
        /// Like `CLOBBER`, but overwritten while uses are still needed, so no other operand may be in it.
        EARLY_CLOBBER = 12,
    }
}

/// One operand of a machine instruction.
///
/// For a virtual register, `id` is its [`Value`], `detail` is the [`RegisterClass`] that this instruction needs it in
/// (`NONE` for its own), and `value` is the [`Register`] that it must be in, or -1.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    /// What the other fields mean.
    pub kind: OperandKind,
    /// The target's own mark, which the host carries along unread.
    pub tag: u8,
    /// A register class or a relocation modifier.
    pub detail: u16,
    /// The value, register, register set, symbol, slot, edge or text.
    pub id: u32,
    /// An immediate, an offset, a fixed register or a tied operand's position.
    pub value: i64,
}

impl Operand {
    #[inline]
    const fn new(kind: OperandKind, detail: u16, id: u32, value: i64) -> Self {
        Self { kind, tag: 0, detail, id, value }
    }

    /// Reads `value` in a register of `class`.
    #[inline]
    pub const fn read(value: Value, class: RegisterClass) -> Self {
        Self::new(OperandKind::USE, class.0, value.0, -1)
    }

    /// Writes `value` in a register of `class`.
    #[inline]
    pub const fn write(value: Value, class: RegisterClass) -> Self {
        Self::new(OperandKind::DEF, class.0, value.0, -1)
    }

    /// Reads `value` in the register that the definition at operand `position` gets.
    #[inline]
    pub const fn tied(value: Value, class: RegisterClass, position: usize) -> Self {
        Self::new(OperandKind::TIED_USE, class.0, value.0, position as i64)
    }

    /// This use or definition, which must be in `register`.
    #[inline]
    pub const fn fixed(self, register: Register) -> Self {
        Self { value: register.0 as i64, ..self }
    }

    /// This definition or clobber, happening before the uses are done with.
    #[inline]
    pub const fn early(self) -> Self {
        let clobber = self.kind.0 == OperandKind::CLOBBER.0;
        Self { kind: if clobber { OperandKind::EARLY_CLOBBER } else { OperandKind::EARLY_DEF }, ..self }
    }

    /// This operand with the target's own mark.
    #[inline]
    pub const fn tagged(self, tag: u8) -> Self {
        Self { tag, ..self }
    }

    /// A physical register.
    #[inline]
    pub const fn register(register: Register) -> Self {
        Self::new(OperandKind::REGISTER, 0, register.0 as u32, 0)
    }

    /// The physical register that allocation chose for a value of `class`.
    #[inline]
    pub const fn allocated(register: Register, class: RegisterClass, written: bool) -> Self {
        Self::new(OperandKind::REGISTER, class.0, register.0 as u32, written as i64)
    }

    /// Overwrites `register`.
    #[inline]
    pub const fn clobber(register: Register) -> Self {
        Self::new(OperandKind::CLOBBER, 0, register.0 as u32, 0)
    }

    /// Overwrites every register of `set`.
    #[inline]
    pub const fn clobber_set(set: RegisterSet) -> Self {
        Self::new(OperandKind::CLOBBER_SET, 0, set.0 as u32, 0)
    }

    /// A number.
    #[inline]
    pub const fn immediate(value: i64) -> Self {
        Self::new(OperandKind::IMMEDIATE, 0, 0, value)
    }

    /// The address of `symbol` plus `offset`.
    #[inline]
    pub const fn symbol(symbol: Symbol, offset: i64) -> Self {
        Self::new(OperandKind::SYMBOL, 0, symbol.0, offset)
    }

    /// This symbol operand under one of the target's relocation modifiers; zero is none.
    #[inline]
    pub const fn modified(self, modifier: u16) -> Self {
        Self { detail: modifier, ..self }
    }

    /// The address of `slot` plus `offset`.
    #[inline]
    pub const fn slot(slot: Slot, offset: i64) -> Self {
        Self::new(OperandKind::SLOT, 0, slot.0, offset)
    }

    /// The current block's outgoing edge at `position`.
    #[inline]
    pub const fn edge(position: u32) -> Self {
        Self::new(OperandKind::EDGE, 0, position, 0)
    }

    /// A string.
    #[inline]
    pub const fn text(text: Text) -> Self {
        Self::new(OperandKind::TEXT, 0, text.0, 0)
    }

    /// The physical register that a `REGISTER` or a clobber names.
    #[inline]
    pub const fn as_register(self) -> Register {
        Register(self.id as u16)
    }

    /// The instruction whose number an `IMMEDIATE` is.
    #[inline]
    pub const fn as_instruction(self) -> Instruction {
        Instruction(self.value as u16)
    }

    /// The symbol that a `SYMBOL` names.
    #[inline]
    pub const fn as_symbol(self) -> Symbol {
        Symbol(self.id)
    }

    /// Whether it reads a virtual register.
    #[inline]
    pub fn is_use(self) -> bool {
        matches!(self.kind, OperandKind::USE | OperandKind::TIED_USE)
    }

    /// Whether it writes a virtual register.
    #[inline]
    pub fn is_def(self) -> bool {
        matches!(self.kind, OperandKind::DEF | OperandKind::EARLY_DEF)
    }

    /// The register that a use or definition must be in.
    #[inline]
    pub fn fixed_register(self) -> Option<Register> {
        ((self.kind == OperandKind::USE || self.is_def()) && self.value >= 0).then_some(Register(self.value as u16))
    }
}
