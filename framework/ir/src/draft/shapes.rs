//! Making and changing the fixed part of an instruction.

use crate::{Flags, Instruction, IntPredicate, Opcode, Ordering, TailKind, TypeId};

impl Instruction {
    /// An instruction that has no more than an opcode and a type.
    #[inline]
    pub fn of(opcode: Opcode, ty: TypeId) -> Self {
        Self { ty, alignment_log2: 0, ..Self::new(opcode, 0) }
    }

    /// An `icmp` of scalars.
    #[inline]
    pub fn comparison(predicate: IntPredicate) -> Self {
        Self { variant: predicate as u8, ..Self::of(Opcode::ICmp, TypeId::I1) }
    }

    /// The same with these flags.
    #[inline]
    pub fn with_flags(self, flags: Flags) -> Self {
        Self { flags, ..self }
    }

    /// The same access or `alloca`, aligned to a power of two.
    #[inline]
    pub fn with_alignment(self, bytes: u64) -> Self {
        Self { alignment_log2: bytes.trailing_zeros() as u8, ..self }
    }

    /// The same `alloca` or `getelementptr`, of this type.
    #[inline]
    pub fn with_element(self, ty: TypeId) -> Self {
        Self { extra: ty.0, ..self }
    }

    /// The type that an `alloca` allocates, or a `getelementptr` indexes.
    #[inline]
    pub fn element(&self) -> TypeId {
        TypeId(self.extra)
    }

    /// The alignment of an access or an `alloca`, in bytes.
    #[inline]
    pub fn alignment(&self) -> u64 {
        1 << self.alignment_log2
    }

    /// The predicate of an `icmp`.
    #[inline]
    pub fn predicate(&self) -> IntPredicate {
        IntPredicate::ALL[usize::from(self.variant)]
    }

    /// Changes the predicate of an `icmp`.
    #[inline]
    pub fn set_predicate(&mut self, predicate: IntPredicate) {
        self.variant = predicate as u8;
        self.flags -= Flags::SAME_SIGN;
    }

    /// The number of the predicate of a comparison, or of the like.
    #[inline]
    pub fn variant(&self) -> u8 {
        self.variant
    }

    /// Makes an `fcmp` give the opposite answer.
    pub fn invert_float_predicate(&mut self) {
        self.variant ^= 15;
    }

    /// The marker of a call.
    #[inline]
    pub fn tail(&self) -> TailKind {
        TailKind::ALL[usize::from(self.variant)]
    }

    /// Changes the marker of a call.
    #[inline]
    pub fn set_tail(&mut self, kind: TailKind) {
        self.variant = kind as u8;
    }

    /// Whether an access is neither volatile nor atomic.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.ordering == Ordering::NotAtomic && !self.flags.contains(Flags::VOLATILE)
    }
}
