//! Exceptions in a body that was inlined at an `invoke`: whatever would have left the callee goes to the caller's landing pad.

use smallvec::SmallVec;
use tenon_ir::draft::{Import, Position};
use tenon_ir::{BlockId, Callee, Flags, InstructionId, Opcode, Value};

use super::{Inliner, ids};
use crate::effects::Effects;

/// A landing pad that was split just behind its `landingpad`, so that jumps can lead to the rest.
#[derive(Clone)]
pub(super) struct Pad {
    rest: BlockId,
    /// The phi of the rest that stands for the `landingpad`.
    exception: InstructionId,
    /// Each phi of the pad, and that of the rest.
    phis: Vec<[InstructionId; 2]>,
}

impl Inliner<'_, '_> {
    fn split_pad(&mut self, pad: BlockId) -> Pad {
        let (rest, old_phis) = (self.add_block(), self.phis(pad).collect::<Vec<_>>());
        let exception = self.instructions(pad).nth(old_phis.len()).expect("a pad has a `landingpad`");
        // The instructions that have the users become the phis of the rest, and copies take their place.
        self.move_block(pad, Position::End(rest));
        let mut take_place = |old: InstructionId| {
            let (copy, ty) = (self.copy(old, Position::End(pad)), self[old].ty);
            self.change(old, tenon_ir::Instruction::of(Opcode::Phi, ty), &[copy.into(), pad.into()]);
            copy
        };
        let phis = old_phis.into_iter().map(|old| [take_place(old), old]).collect();
        let landing = take_place(exception);
        self.append_jump(landing, pad, rest);
        Pad { rest, exception, phis }
    }

    /// `head` had the `invoke` that unwound to `pad`.
    pub(super) fn unwind_to(&mut self, pad: BlockId, head: BlockId, import: &Import) {
        let may_unwind = |&id: &InstructionId| {
            self[id].opcode == Opcode::Call
                && self.effects(id).contains(Effects::UNWINDS)
                && !matches!(self.call(id).callee, Callee::Intrinsic(_))
        };
        let calls: Vec<_> = ids(&import.ids).filter(may_unwind).collect();
        let sources = self.make_invokes(&calls, pad, import);
        let phis: SmallVec<[_; 4]> = self.phis(pad).map(|phi| (phi, self.input(phi, head))).collect();
        for (&(phi, value), &source) in phis.iter().flat_map(|phi| sources.iter().map(move |source| (phi, source))) {
            self.add_input(phi, value, source);
        }
        let landing = self.instructions(pad).nth(phis.len()).expect("a pad has a `landingpad`");
        let clauses = SmallVec::<[Value; 4]>::from_slice(self.operands(landing));
        for id in ids(&import.ids) {
            match self[id].opcode {
                Opcode::LandingPad => {
                    let cleanup = self[landing].flags & Flags::CLEANUP;
                    self[id].flags |= cleanup;
                    for &clause in &clauses {
                        if !self.operands(id).contains(&clause) {
                            self.push_operand(id, clause);
                        }
                    }
                }
                Opcode::Resume => {
                    let Pad { rest, exception, phis: pairs } = self.pads[&pad].clone();
                    let (source, thrown) = (self.block_of(id), self.operands(id)[0]);
                    pairs.iter().zip(&phis).for_each(|(pair, &(_, value))| self.add_input(pair[1], value, source));
                    self.add_input(exception, thrown, source);
                    self.make_jump(id, rest);
                }
                _ => {}
            }
        }
    }

    /// Makes calls in the copied body unwind to `pad`, and gives their blocks.
    fn make_invokes(&mut self, calls: &[InstructionId], pad: BlockId, import: &Import) -> Vec<BlockId> {
        let mut ends = vec![None; import.blocks.len()];
        for &id in calls.iter().rev() {
            let (own, rest) = (self.block_of(id), self.add_block());
            self.move_rest(id, rest);
            ends[own.index() - import.blocks.start].get_or_insert(rest);
            self[id].opcode = Opcode::Invoke;
            self[id].set_tail(tenon_ir::TailKind::None);
            [rest, pad].into_iter().for_each(|target| self.push_operand(id, target.into()));
        }
        // The block just ahead of the copy is where it returns to.
        let renamed = |from: BlockId| *ends.get(from.index().checked_sub(import.blocks.start)?)?;
        self.rename_inputs(import.blocks.start - 1..import.blocks.end, renamed);
        calls.iter().map(|&id| self.block_of(id)).collect()
    }

    /// Splits the pads that these calls unwind to.
    pub(super) fn split_pads(&mut self, calls: &[InstructionId]) {
        for &id in calls {
            let pad = self.operands(id).last().and_then(|pad| pad.as_block());
            if let Some(pad) = pad.filter(|pad| !self.pads.contains_key(pad)) {
                let split = self.split_pad(pad);
                self.pads.insert(pad, split);
            }
        }
        if self.pads.is_empty() {
            return;
        }
        // The edges that left a pad now leave its rest.
        let Self { function, pads, .. } = self;
        function.rename_inputs(0..function.order.iter().max().map_or(0, |last| last.index() + 1), |from| {
            Some(pads.get(&from)?.rest)
        });
    }
}
