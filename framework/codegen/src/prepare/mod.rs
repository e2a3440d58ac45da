//! Preparing: the passes that need whole arguments, and pointers with their address spaces. The target's settings
//! turn each on.

use tenon_abi::{Opcode, Setting, Value};

use crate::{editor::Editor, graph::internal};

pub(crate) fn prepare(_editor: &mut Editor<'_>) {}

impl Editor<'_> {
    /// Whether any pass of this stage runs.
    pub fn prepares(&self) -> bool {
        self.options.optimize
            && (self.target.wants(Setting::PROMOTE_ALLOCAS) || self.target.setting(Setting::FLAT_SPACE).is_some())
    }

    /// The base and the offset of an address that adds a constant.
    pub fn constant_offset(&self, address: Value) -> Option<(Value, i64)> {
        self.with_constant(internal::POINTER_ADD, address).or_else(|| self.with_constant(Opcode::ADD, address))
    }

    pub fn separate_constant(&mut self, index: Value) -> (Value, i64) {
        (index, 0)
    }
}
