//! Preparing: the passes that need whole arguments, and pointers with their address spaces. The target's settings
//! turn each on.

mod address_spaces;
mod allocas;
mod launch_data;
mod pointer_uses;
mod subnormals;
mod variables;
mod vectorize;

use tenon_abi::{Opcode, Setting, Value};
use tenon_graph::Editor;

pub(crate) use self::allocas::LARGEST_SLOT;

/// Promoting a variable that held another's address frees that one too, so promotion is tried this many times.
const PROMOTION_ROUNDS: usize = 3;

/// The editor, with what the passes share. Each pass has its own state besides.
struct Preparer<'e, 'a> {
    editor: &'e mut Editor<'a>,
}

tenon_graph::borrows_editor!(Preparer);

impl Preparer<'_, '_> {
    /// Walks the graph with one pass's rules.
    #[inline]
    fn walk(&mut self, mut rules: impl FnMut(&mut Preparer<'_, '_>, Value) -> Option<Value>) {
        self.rewrite(|editor, value| rules(&mut Preparer { editor }, value));
    }
}

pub(crate) fn prepare(editor: &mut Editor<'_>) {
    let preparer = &mut Preparer { editor };
    subnormals::zero_operands(preparer);
    if !preparer.follows_pointers() {
        return;
    }
    if !preparer.options.optimize {
        // What an atomic operation becomes depends on its space, which is slow to test for while running.
        if let Some(flat) = preparer.target.space(Setting::FLAT_SPACE).filter(|_| preparer.graph.has_atomics) {
            address_spaces::infer(preparer, flat);
        }
        return;
    }
    if preparer.target.wants(Setting::PROMOTE_ALLOCAS) {
        for _ in 0..PROMOTION_ROUNDS {
            if !allocas::promote(preparer) {
                break;
            }
        }
    }
    if let Some(flat) = preparer.target.space(Setting::FLAT_SPACE) {
        address_spaces::infer(preparer, flat);
    }
    let mut accesses = preparer.graph.nodes.iter().filter(|node| matches!(node.opcode, Opcode::LOAD | Opcode::STORE));
    if let Some(bytes) = preparer.target.setting(Setting::VECTORIZE_BYTES)
        && accesses.nth(1).is_some()
    {
        vectorize::merge_accesses(preparer, bytes as u64);
    }
}
