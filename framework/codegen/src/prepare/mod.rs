//! Preparing: the passes that need whole arguments, and pointers with their address spaces. The target's settings
//! turn each on.

mod address_spaces;
mod allocas;
mod offsets;
mod variables;
mod vectorize;

use tenon_abi::{Opcode, Setting};

use crate::editor::Editor;

/// Promoting a variable that held another's address frees that one too, so promotion is tried this many times.
const PROMOTION_ROUNDS: usize = 3;

pub(crate) fn prepare(editor: &mut Editor<'_>) {
    if !editor.prepares() {
        return;
    }
    if editor.target.wants(Setting::PROMOTE_ALLOCAS) {
        for _ in 0..PROMOTION_ROUNDS {
            if !allocas::promote(editor) {
                break;
            }
        }
    }
    if let Some(flat) = editor.target.space(Setting::FLAT_SPACE) {
        address_spaces::infer(editor, flat);
    }
    let mut accesses = editor.graph.nodes.iter().filter(|node| matches!(node.opcode, Opcode::LOAD | Opcode::STORE));
    if let Some(bytes) = editor.target.setting(Setting::VECTORIZE_BYTES)
        && accesses.nth(1).is_some()
    {
        vectorize::merge_accesses(editor, bytes as u64);
    }
}

impl Editor<'_> {
    /// Whether any pass of this stage runs.
    pub fn prepares(&self) -> bool {
        let passes = [Setting::PROMOTE_ALLOCAS, Setting::FLAT_SPACE, Setting::VECTORIZE_BYTES];
        self.options.optimize && passes.into_iter().any(|setting| self.target.setting(setting).is_some())
    }
}
