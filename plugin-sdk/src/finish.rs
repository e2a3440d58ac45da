//! The trait through which a target has the last word on a function's code.

use abi_stable::std_types::{RSlice, RSliceMut, RVec};
use tenon_abi::{self as abi, Edit, EmissionHandle, FinalInstruction, Outcome};

use crate::table::Made;
use crate::{Context, Instruction, Operand, Properties, Result, Target, adapter::Adapter, error::guard};

/// A pass over the final code, and padding. A target that has them says so in [`Emit::finisher`](crate::Emit::finisher).
/// If its code is wrong without the pass, its manifest must list the interface `finish.1`.
pub trait Finish {
    /// Looks at a whole function once its blocks are in order and all is expanded, and before branches are relaxed.
    fn revise(&self, _context: &mut Context<'_>, _code: &mut Revision<'_>) -> Result<()> {
        Ok(())
    }

    /// In an object: fills `bytes` with instructions that do nothing. Gives false to have the host repeat the one that
    /// the [`ObjectFormat`](crate::ObjectFormat) names.
    fn pad(&self, _bytes: &mut [u8]) -> bool {
        false
    }
}

/// A function's final code, and the changes to make to it. Those take effect when the hook returns, so positions and
/// what they show stay the same until then.
///
/// Besides the target's instructions, and any that `expand` kept, it holds `LABEL`, `UNWIND` and `ALIGN`, which cannot be removed. A block has a
/// label only if something names it.
pub struct Revision<'a> {
    code: &'a [FinalInstruction],
    operands: &'a [Operand],
    edits: Vec<Edit>,
}

impl<'a> Revision<'a> {
    /// All positions, in order.
    #[inline]
    pub fn positions(&self) -> std::ops::Range<usize> {
        0..self.code.len()
    }

    /// The instruction at `position`, or `NONE` if that is out of range.
    #[inline]
    pub fn instruction(&self, position: usize) -> Instruction {
        self.code.get(position).map_or(Instruction::NONE, |found| found.instruction)
    }

    /// Its properties. One that a hook appended has only those of its row.
    #[inline]
    pub fn properties(&self, position: usize) -> Properties {
        self.code.get(position).map_or(Properties::NONE, |found| found.properties)
    }

    /// Its operands.
    #[inline]
    pub fn operands(&self, position: usize) -> &'a [Operand] {
        self.code.get(position).map_or(&[], |found| &self.operands[found.start as usize..found.end as usize])
    }

    /// Puts an instruction in front of the one at `position`, and behind any that were put there before.
    pub fn insert(&mut self, position: usize, made: Made<impl AsRef<[Operand]>>) {
        let (instruction, operands) = (made.instruction, made.operands.as_ref().into());
        self.edits.push(Edit { position: position as u32, instruction, operands });
    }

    /// Removes the instruction at `position`. That can be done once.
    pub fn remove(&mut self, position: usize) {
        self.edits.push(Edit { position: position as u32, instruction: Instruction::NONE, operands: RVec::new() });
    }

    /// Does both.
    pub fn replace(&mut self, position: usize, made: Made<impl AsRef<[Operand]>>) {
        self.insert(position, made);
        self.remove(position);
    }
}

impl<T: Target> abi::Finish for Adapter<T> {
    fn revise(
        &self,
        host: EmissionHandle<'_>,
        code: RSlice<'_, FinalInstruction>,
        operands: RSlice<'_, Operand>,
    ) -> Outcome<RVec<Edit>> {
        guard(|| {
            let mut revision = Revision { code: &code, operands: &operands, edits: Vec::new() };
            self.0.finisher().ok_or("the target has no finisher")?.revise(&mut Context(host), &mut revision)?;
            Ok(revision.edits.into())
        })
    }

    fn pad(&self, mut bytes: RSliceMut<'_, u8>) -> Outcome<bool> {
        guard(|| Ok(self.0.finisher().is_some_and(|finisher| finisher.pad(&mut bytes))))
    }
}
