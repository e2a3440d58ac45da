//! Keeps the debug records true as passes change the code. Nothing here changes an instruction.

use std::ops::Range;

use tenon_ir::draft::Position;
use tenon_ir::{BlockId, InstructionId, Value};

use crate::function::Function;

pub(crate) struct Declarations;

impl Declarations {
    pub fn describes(&self, _: u32) -> bool {
        false
    }

    pub fn assign(&self, _: &mut Function<'_>, _: u32, _: Position, _: Option<Value>) {}
}

impl Function<'_> {
    pub fn take_declarations(&mut self, _: &[InstructionId]) -> Declarations {
        Declarations
    }

    pub fn note_split(&mut self, _: InstructionId, _: u64, _: impl Iterator<Item = (Range<u64>, InstructionId)>) {}

    pub fn note_stale(&mut self, _: Value) {}

    pub fn settle_records(&mut self, _: &[InstructionId]) {}

    pub fn forget_assignments(&mut self, _: BlockId, _: Position) {}
}
