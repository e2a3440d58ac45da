//! The types that the vector unit holds.

use tenon_sdk::{Description, Type};

use crate::PowerPc;
use crate::table::class;

/// The types of LLVM's `__vector_pair` and `__vector_quad`.
pub(crate) const PAIR: Type = Type::I1.vector(256);
pub(crate) const ACCUMULATOR: Type = Type::I1.vector(512);

impl PowerPc {
    /// Whether binary128 is a register type.
    pub(crate) fn has_quads(&self) -> bool {
        self.has.power9_vector && self.has.direct_move
    }

    pub(crate) fn has_prefixed_vectors(&self) -> bool {
        self.has.power10_vector && self.has.prefixed
    }

    pub(crate) fn has_pairs(&self) -> bool {
        self.has.paired_vector_memops && self.has.power9_vector
    }

    pub(crate) fn has_accumulators(&self) -> bool {
        self.has.mma && self.has_pairs()
    }

    pub(crate) fn has_masked_products(&self) -> bool {
        self.has_accumulators() && self.has.prefixed
    }

    /// Describes the register types that the vector unit has besides [`Self::vectors`].
    pub(super) fn describe_wide_types(&self, description: &mut Description<'_>) {
        let types = [
            (self.has_quads(), Type::F128, class::VR),
            (self.has_pairs(), PAIR, class::PAIR),
            (self.has_accumulators(), ACCUMULATOR, class::ACC),
        ];
        for (_, ty, class) in types.into_iter().filter(|row| row.0) {
            description.register_type(ty, class);
            description.access_alignment(ty, 1);
        }
    }
}
