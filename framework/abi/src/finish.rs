//! The interface through which a target has the last word on a function's code. A target need not offer it.
//!
//! The SDK's `Finish` trait says what each hook does.

use abi_stable::{
    StableAbi, sabi_trait,
    std_types::{RBox, RSlice, RSliceMut, RVec},
};

use crate::{EmissionHandle, Instruction, Interface, Operand, Outcome, Properties};

/// One instruction of a function's final code.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug)]
pub struct FinalInstruction {
    /// Its row, or `LABEL`, `UNWIND` or `ALIGN`.
    pub instruction: Instruction,
    /// Its row's properties together with its own.
    pub properties: Properties,
    /// Where its operands start among those of the function.
    pub start: u32,
    /// Where they end.
    pub end: u32,
}

/// One change to a function's final code.
#[repr(C)]
#[derive(StableAbi, Clone, Debug)]
pub struct Edit {
    /// A position in the code as it was given.
    pub position: u32,
    /// What goes in front of the instruction there, or `NONE` to remove that.
    pub instruction: Instruction,
    /// The operands of the new instruction.
    pub operands: RVec<Operand>,
}

/// A pass over the final code, and padding.
#[sabi_trait]
pub trait Finish: Send + Sync {
    /// The changes to make, in any order of positions.
    fn revise(
        &self,
        host: EmissionHandle<'_>,
        code: RSlice<'_, FinalInstruction>,
        operands: RSlice<'_, Operand>,
    ) -> Outcome<RVec<Edit>>;

    /// Fills `bytes` with instructions that do nothing. Gives false to leave that to the host.
    fn pad(&self, bytes: RSliceMut<'_, u8>) -> Outcome<bool>;
}

/// An owned [`Finish`].
pub type FinishBox = Finish_TO<'static, RBox<()>>;

impl Interface for FinishBox {
    const ID: &'static str = "finish.1";
}
