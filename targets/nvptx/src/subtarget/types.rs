//! The types that PTX's registers hold.

use tenon_sdk::{RegisterClass, Type};

use crate::{Nvptx, table::class};

pub(crate) const V2F16: Type = Type::F16.vector(2);
pub(crate) const V2BF16: Type = Type::BF16.vector(2);
pub(crate) const V2I16: Type = Type::I16.vector(2);
pub(crate) const V4I8: Type = Type::I8.vector(4);
pub(crate) const V2F32: Type = Type::F32.vector(2);

/// The vectors that fill a 32-bit register.
pub(crate) const PACKED: [Type; 4] = [V2F16, V2BF16, V2I16, V4I8];
pub(crate) const SCALARS: [Type; 7] = [Type::I16, Type::I32, Type::I64, Type::F16, Type::BF16, Type::F32, Type::F64];

/// The class that holds a legal type.
pub(crate) fn class_of(ty: Type) -> RegisterClass {
    match ty.bits() {
        1 => class::PRED,
        16 => class::B16,
        32 => class::B32,
        _ => class::B64,
    }
}

impl Nvptx {
    /// Whether a pair of `float`s has arithmetic, and so lives in one register.
    pub(crate) fn has_float_pairs(&self) -> bool {
        self.sm >= 100
    }

    pub(crate) fn is_legal(&self, ty: Type) -> bool {
        ty == Type::I1 || SCALARS.contains(&ty) || PACKED.contains(&ty) || ty == V2F32 && self.has_float_pairs()
    }

    /// Whether an access of global memory may be 256 bits wide. That is not worth raising the version for.
    pub(crate) fn has_wide_accesses(&self) -> bool {
        self.sm >= 100 && self.version.0 >= 88
    }

    pub(crate) fn has_wide_atomics(&self) -> bool {
        self.sm >= 90 && self.allows(83)
    }
}
