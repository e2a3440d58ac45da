//! Which operations the vector registers have.

use tenon_sdk::{Action, Actions, Opcode};

use crate::X86;
use crate::subtarget::vectors;

impl X86 {
    pub(super) fn vector_actions(&self, actions: &mut Actions<'_>) {
        actions.set(Action::LEGAL, &[Opcode::LOAD, Opcode::STORE], &self.vector_types());
        for types in [vectors(128), vectors(256)].into_iter().take(self.vector_types().len() / 6) {
            actions.set_pairs(Action::LEGAL, &[Opcode::BITCAST], &types, &types);
        }
    }
}
