//! A graph node as both sides read it, and the facts packed into it.

use abi_stable::StableAbi;

use crate::{Opcode, Slot, Symbol, Type, Value};

flag_set! {
    /// What a node promises or permits. Nodes that are shared keep only the flags that all of them had.
    Flags(u16) {
        /// The result does not wrap as an unsigned number.
        NO_UNSIGNED_WRAP = 0,
        /// The result does not wrap as a signed number.
        NO_SIGNED_WRAP = 1,
        /// A division or right shift loses nothing.
        EXACT = 2,
        /// The operands of an `OR` have no one bit in common, so it is also their sum.
        DISJOINT = 3,
        /// The operand of a `ZEXT` or `UINT_TO_FP` is not negative.
        NON_NEGATIVE = 4,
        /// No operand or result is a NaN.
        NO_NANS = 5,
        /// No operand or result is infinite.
        NO_INFINITIES = 6,
        /// The sign of a zero does not matter.
        NO_SIGNED_ZEROS = 7,
        /// A division may multiply by the reciprocal.
        RECIPROCAL = 8,
        /// A multiplication and an addition may fuse.
        CONTRACT = 9,
        /// A function may be approximated.
        APPROXIMATE = 10,
        /// Operations may be regrouped.
        REASSOCIATE = 11,
        /// A floating-point operation sees the current rounding mode and raises its exceptions, so it is an effect.
        STRICT = 12,
        /// The access is an effect, and is neither merged nor narrowed.
        VOLATILE = 13,
        /// The memory that is loaded does not change while the function runs.
        INVARIANT = 14,
        /// The memory is not expected to be used again soon.
        NON_TEMPORAL = 15,
    }
}

open_set! {
    /// A relation between two values. Bits 0 to 3 accept equal, greater, less and unordered; bit 4 marks integers,
    /// and bit 5 signed ones.
    Condition(u8) {
        /// Never.
        FALSE = 0,
        /// Ordered and equal.
        OEQ = 1,
        /// Ordered and greater.
        OGT = 2,
        /// Ordered and not less.
        OGE = 3,
        /// Ordered and less.
        OLT = 4,
        /// Ordered and not greater.
        OLE = 5,
        /// Ordered and unequal.
        ONE = 6,
        /// Neither is a NaN.
        ORD = 7,
        /// One is a NaN.
        UNO = 8,
        /// Unordered or equal.
        UEQ = 9,
        /// Unordered or greater.
        FUGT = 10,
        /// Unordered or not less.
        FUGE = 11,
        /// Unordered or less.
        FULT = 12,
        /// Unordered or not greater.
        FULE = 13,
        /// Unordered or unequal.
        UNE = 14,
        /// Always.
        TRUE = 15,
        /// Equal integers.
        EQ = 17,
        /// Unsigned and greater.
        UGT = 18,
        /// Unsigned and not less.
        UGE = 19,
        /// Unsigned and less.
        ULT = 20,
        /// Unsigned and not greater.
        ULE = 21,
        /// Unequal integers.
        NE = 22,
        /// Signed and greater.
        SGT = 50,
        /// Signed and not less.
        SGE = 51,
        /// Signed and less.
        SLT = 52,
        /// Signed and not greater.
        SLE = 53,
    }
}

impl Condition {
    /// Whether it relates integers.
    pub const fn is_integer(self) -> bool {
        self.0 & 16 != 0
    }

    /// Whether it orders integers as signed.
    pub const fn is_signed(self) -> bool {
        self.0 & 32 != 0
    }

    /// Whether it is `EQ` or `NE`.
    pub const fn is_equality(self) -> bool {
        matches!(self, Self::EQ | Self::NE)
    }

    /// Whether it holds of two values that compare as `order`; `None` is unordered.
    pub const fn accepts(self, order: Option<std::cmp::Ordering>) -> bool {
        use std::cmp::Ordering::{Equal, Greater, Less};
        let bit = match order {
            Some(Equal) => 1,
            Some(Greater) => 2,
            Some(Less) => 4,
            None => 8,
        };
        self.0 & bit != 0
    }

    /// The relation that holds exactly when this one does not.
    pub const fn inverted(self) -> Self {
        Self(self.0 ^ if self.is_integer() { 7 } else { 15 })
    }

    /// The same relation with its operands exchanged.
    pub const fn swapped(self) -> Self {
        Self(self.0 & !6 | (self.0 & 2) << 1 | (self.0 & 4) >> 1)
    }

    /// The same order of integers, read as unsigned.
    pub const fn unsigned(self) -> Self {
        Self(self.0 & !32)
    }

    /// The same order of integers, read as signed.
    pub const fn signed(self) -> Self {
        if self.is_equality() { self } else { Self(self.0 | 32) }
    }
}

open_set! {
    /// The ordering of an atomic access, as in C++.
    Ordering(u8) {
        /// Not atomic.
        NONE = 0,
        /// Atomic, and ordered with nothing else.
        RELAXED = 1,
        /// Later accesses stay after it.
        ACQUIRE = 2,
        /// Earlier accesses stay before it.
        RELEASE = 3,
        /// Both.
        ACQUIRE_RELEASE = 4,
        /// Both, and in one order that all threads agree on.
        SEQUENTIAL = 5,
    }
}

impl Ordering {
    /// Whether later accesses stay after it.
    pub const fn acquires(self) -> bool {
        matches!(self, Self::ACQUIRE | Self::ACQUIRE_RELEASE | Self::SEQUENTIAL)
    }

    /// Whether earlier accesses stay before it.
    pub const fn releases(self) -> bool {
        matches!(self, Self::RELEASE | Self::ACQUIRE_RELEASE | Self::SEQUENTIAL)
    }
}

open_set! {
    /// The threads that an atomic access is ordered for. A target's own scopes follow, in the order it described them.
    Scope(u8) {
        /// All threads.
        SYSTEM = 0,
        /// Signal handlers of the same thread.
        SINGLE_THREAD = 1,
        /// The first of the target's own.
        FIRST_TARGET = 2,
    }
}

/// What a memory node does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Access {
    /// The type in memory, which is narrower than the value's for an extending load or a truncating store.
    pub ty: Type,
    /// The address is a multiple of this many bytes, a power of two.
    pub alignment: u64,
    /// The address space.
    pub address_space: u32,
    /// The atomic ordering; for a compare-and-swap, the stronger of its two.
    pub ordering: Ordering,
    /// The threads that the ordering holds for.
    pub scope: Scope,
}

impl Access {
    /// A plain access in address space 0.
    pub const fn new(ty: Type, alignment: u64) -> Self {
        Self { ty, alignment, address_space: 0, ordering: Ordering::NONE, scope: Scope::SYSTEM }
    }

    /// This access in another address space.
    pub const fn in_space(self, address_space: u32) -> Self {
        Self { address_space, ..self }
    }

    /// This access, made atomic.
    pub const fn atomic(self, ordering: Ordering, scope: Scope) -> Self {
        Self { ordering, scope, ..self }
    }

    /// The access to a `ty` that lies `offset` bytes further on.
    pub const fn part(self, ty: Type, offset: u64) -> Self {
        Self { ty, alignment: 1 << (self.alignment | offset).trailing_zeros(), ..self }
    }
}

/// One operation of the graph.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node {
    /// What it does.
    pub opcode: Opcode,
    /// What it promises or permits.
    pub flags: Flags,
    /// The type of its result.
    pub ty: Type,
    /// How many operands it has.
    pub operand_count: u32,
    /// Its first four operands, padded with [`Value::NONE`].
    pub operands: [Value; 4],
    /// A symbol, a slot or another small fact, as the opcode says; else zero.
    pub extra: u32,
    /// A constant, an offset or another fact, as the opcode says; else zero.
    pub immediate: i64,
}

impl Node {
    /// A node of at most four operands.
    #[inline]
    pub fn new<const COUNT: usize>(opcode: Opcode, ty: Type, given: [Value; COUNT]) -> Self {
        const { assert!(COUNT <= 4, "longer operand lists are passed beside the node") };
        let mut operands = [Value::NONE; 4];
        operands[..COUNT].copy_from_slice(&given);
        Self { opcode, flags: Flags::NONE, ty, operand_count: COUNT as u32, operands, extra: 0, immediate: 0 }
    }

    /// This node with `flags`.
    #[inline]
    pub const fn with_flags(self, flags: Flags) -> Self {
        Self { flags, ..self }
    }

    /// This node with `immediate`.
    #[inline]
    pub const fn with_immediate(self, immediate: i64) -> Self {
        Self { immediate, ..self }
    }

    /// This node with `extra`.
    #[inline]
    pub const fn with_extra(self, extra: u32) -> Self {
        Self { extra, ..self }
    }

    /// This comparison with `condition`.
    #[inline]
    pub const fn with_condition(self, condition: Condition) -> Self {
        self.with_immediate(condition.0 as i64)
    }

    /// This memory node with `access`.
    #[inline]
    pub const fn with_access(self, access: Access) -> Self {
        let small = access.alignment.trailing_zeros() | (access.ordering.0 as u32) << 8 | (access.scope.0 as u32) << 16;
        Self { extra: access.ty.0, immediate: (access.address_space as i64) << 32 | small as i64, ..self }
    }

    /// This copy or move with the alignment and address space of its source. Set it after the destination's access.
    pub const fn with_source(self, source: Access) -> Self {
        self.with_extra(source.address_space << 8 | source.alignment.trailing_zeros())
    }

    /// The relation that a `SETCC`, `SELECT_CC` or `BRANCH_CC` tests.
    #[inline]
    pub const fn condition(&self) -> Condition {
        Condition(self.immediate as u8)
    }

    /// What a memory node does to memory. For a copy or move it is the destination, and its type means nothing.
    #[inline]
    pub const fn access(&self) -> Access {
        Access {
            ty: Type(self.extra),
            alignment: 1 << (self.immediate & 63),
            address_space: (self.immediate >> 32) as u32,
            ordering: Ordering((self.immediate >> 8) as u8),
            scope: Scope((self.immediate >> 16) as u8),
        }
    }

    /// The source of a `MEMCPY` or `MEMMOVE`.
    pub const fn source(&self) -> Access {
        Access::new(Type::I8, 1 << (self.extra & 63)).in_space(self.extra >> 8)
    }

    /// The symbol of an address or a table branch.
    #[inline]
    pub const fn symbol(&self) -> Symbol {
        Symbol(self.extra)
    }

    /// The slot of a `FRAME_SLOT`.
    #[inline]
    pub const fn slot(&self) -> Slot {
        Slot(self.extra)
    }

    /// Whether it is the sum of its two operands: an `ADD`, or an `OR` of two that have no one bit in common.
    #[inline]
    pub const fn is_sum(&self) -> bool {
        self.opcode.0 == Opcode::ADD.0 || self.opcode.0 == Opcode::OR.0 && self.flags.contains(Flags::DISJOINT)
    }

    /// The value of a `CONSTANT`, sign-extended.
    #[inline]
    pub const fn constant(&self) -> Option<i64> {
        if self.opcode.0 == Opcode::CONSTANT.0 { Some(self.immediate) } else { None }
    }
}

/// What is known of the bits of an integer of at most 64 bits, or of every lane of a vector of them.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq, Eq)]
pub struct KnownBits {
    /// The bits, within the width, that are zero.
    pub zeros: u64,
    /// The bits, within the width, that are one.
    pub ones: u64,
    /// How many leading bits equal the sign bit, itself included.
    pub sign_bits: u32,
}

impl KnownBits {
    /// Nothing is known.
    pub const UNKNOWN: Self = Self { zeros: 0, ones: 0, sign_bits: 1 };
}
