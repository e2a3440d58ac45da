//! The 32-bit indices that name everything in a module, and [`Value`], which is one of them with a tag.

use std::fmt;

macro_rules! indices {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub(crate) u32);

        impl $name {
            /// The id at a position of its dense table.
            #[inline]
            pub const fn new(index: usize) -> Self {
                Self(index as u32)
            }

            /// The position in its dense table.
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

indices! {
    /// A type. Types are interned by structure, so equal ids mean equal types and the reverse.
    TypeId,
    /// An interned constant other than the address of a global.
    ConstantId,
    /// A variable, function, alias or ifunc.
    GlobalId,
    /// A comdat group.
    ComdatId,
    /// A basic block of one body. The entry block is number 0.
    BlockId,
    /// An instruction of one body.
    InstructionId,
}

/// A piece of metadata that has not been decoded. It means the same in all functions of its module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MetadataId(pub(crate) u32);

impl MetadataId {
    /// A number that no other has. The numbers are sparse.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// A debug location that has not been decoded, with a meaning only in its body. Equal ids are equal locations, but
/// different ids may be too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LocationId(pub(crate) u32);

impl LocationId {
    /// The bit that tells a location which its body holds from a metadata node.
    pub(crate) const OWN: u32 = 1 << 31;

    #[inline]
    pub(crate) const fn own(index: usize) -> Self {
        Self(Self::OWN | index as u32)
    }

    /// Its position among the body's own locations, unless it is a metadata node.
    #[inline]
    pub(crate) fn own_index(self) -> Option<usize> {
        self.0.checked_sub(Self::OWN).map(|index| index as usize)
    }
}

/// A run of entries in one of the shared arrays.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Span {
    pub start: u32,
    pub len: u32,
}

impl Span {
    /// The entries of `items` from `start` to its end.
    #[inline]
    pub fn since<T>(start: usize, items: &[T]) -> Self {
        Self { start: start as u32, len: (items.len() - start) as u32 }
    }

    /// Appends `new` to `items` and returns where it went.
    #[inline]
    pub fn push<T: Copy>(items: &mut Vec<T>, new: &[T]) -> Self {
        let start = items.len();
        items.extend_from_slice(new);
        Self::since(start, items)
    }

    #[inline]
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

/// An operand. [`Value::kind`] says what it refers to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value(pub(crate) u32);

/// What a [`Value`] refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    /// The result of an instruction.
    Instruction(InstructionId),
    /// A parameter of the function, counted from 0.
    Argument(u32),
    /// A constant.
    Constant(ConstantId),
    /// The address of a global.
    Global(GlobalId),
    /// A block. Only terminators and phis have such operands, and [`Operation`](crate::Operation) unwraps them.
    Block(BlockId),
}

impl Value {
    const SHIFT: u32 = 29;
    /// One more than the largest index that a value can hold.
    pub(crate) const INDEX_LIMIT: u32 = 1 << Self::SHIFT;
    const INSTRUCTION: u32 = 0;
    const ARGUMENT: u32 = 1;
    const CONSTANT: u32 = 2;
    const GLOBAL: u32 = 3;
    const BLOCK: u32 = 4;
    const FORWARD: u32 = 5;
    /// No value. Like a forward reference, it exists only while a reader is at work.
    pub(crate) const NONE: Self = Self(u32::MAX);

    /// A reference to a value that has not been read yet, by its index among the body's forward references.
    pub(crate) const fn forward(index: usize) -> Self {
        Self::tagged(Self::FORWARD, index as u32)
    }

    #[inline]
    pub(crate) fn as_forward(self) -> Option<usize> {
        (self.0 >> Self::SHIFT == Self::FORWARD).then_some(self.payload() as usize)
    }

    #[inline]
    const fn tagged(tag: u32, index: u32) -> Self {
        Self(tag << Self::SHIFT | index)
    }

    #[inline]
    pub(crate) const fn payload(self) -> u32 {
        self.0 & (Self::INDEX_LIMIT - 1)
    }

    /// The function's parameter at `index`.
    #[inline]
    pub const fn argument(index: u32) -> Self {
        Self::tagged(Self::ARGUMENT, index)
    }

    /// What the value refers to.
    #[inline]
    pub const fn kind(self) -> ValueKind {
        let index = self.payload();
        match self.0 >> Self::SHIFT {
            Self::INSTRUCTION => ValueKind::Instruction(InstructionId(index)),
            Self::ARGUMENT => ValueKind::Argument(index),
            Self::CONSTANT => ValueKind::Constant(ConstantId(index)),
            Self::GLOBAL => ValueKind::Global(GlobalId(index)),
            _ => ValueKind::Block(BlockId(index)),
        }
    }

    /// The instruction, if this is the result of one.
    #[inline]
    pub fn as_instruction(self) -> Option<InstructionId> {
        (self.0 >> Self::SHIFT == Self::INSTRUCTION).then_some(InstructionId(self.0))
    }

    /// The entry of a table of instructions, if this is the result of one that it has. Every other kind of value is too
    /// large an index, so one test does for both.
    #[inline]
    pub(crate) fn instruction_in<T>(self, table: &[T]) -> Option<&T> {
        table.get(self.0 as usize)
    }

    /// The constant, if this is one. A global's address is not.
    #[inline]
    pub fn as_constant(self) -> Option<ConstantId> {
        (self.0 >> Self::SHIFT == Self::CONSTANT).then_some(ConstantId(self.payload()))
    }

    /// The global, if this is the address of one.
    #[inline]
    pub fn as_global(self) -> Option<GlobalId> {
        (self.0 >> Self::SHIFT == Self::GLOBAL).then_some(GlobalId(self.payload()))
    }

    /// The block, if this is one.
    #[inline]
    pub fn as_block(self) -> Option<BlockId> {
        (self.0 >> Self::SHIFT == Self::BLOCK).then_some(BlockId(self.payload()))
    }
}

macro_rules! value_from {
    ($($id:ident => $tag:ident,)*) => {$(
        impl From<$id> for Value {
            #[inline]
            fn from(id: $id) -> Self {
                Self::tagged(Self::$tag, id.0)
            }
        }
    )*};
}

value_from! { InstructionId => INSTRUCTION, ConstantId => CONSTANT, GlobalId => GLOBAL, BlockId => BLOCK, }

impl fmt::Debug for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind().fmt(formatter)
    }
}
