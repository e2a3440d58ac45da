//! Preparing: the passes that need whole arguments, and pointers with their address spaces. The target's settings
//! turn each on.

mod address_spaces;
mod allocas;
mod offsets;
mod subnormals;
mod variables;
mod vectorize;

use tenon_abi::{Opcode, Setting};

use crate::editor::Editor;

/// Promoting a variable that held another's address frees that one too, so promotion is tried this many times.
const PROMOTION_ROUNDS: usize = 3;

pub(crate) fn prepare(editor: &mut Editor<'_>) {
    subnormals::zero_operands(editor);
    if !editor.prepares() {
        return;
    }
    if !editor.options.optimize {
        // What an atomic operation becomes depends on its space, which is slow to test for while running.
        if let Some(flat) = editor.target.space(Setting::FLAT_SPACE).filter(|_| editor.has_atomics) {
            address_spaces::infer(editor, flat);
        }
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
    /// Whether any pass that follows pointers may run.
    pub fn prepares(&self) -> bool {
        let is_set = |setting| self.target.setting(setting).is_some();
        is_set(Setting::FLAT_SPACE)
            || self.options.optimize && (is_set(Setting::PROMOTE_ALLOCAS) || is_set(Setting::VECTORIZE_BYTES))
    }
}
