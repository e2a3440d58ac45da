//! Where scalable vectors may have a length of our choosing.
//!
//! The reader gives them the least length that the module allows, and from then on they are ordinary vectors. The machine's
//! own may be longer. That cannot be seen while they stay within a function, as those of a vectorized loop do: it asks
//! for their length, and is right for any answer.

use tenon_ir::{Callee, InstructionId, Intrinsic, Operation};

use super::Builder;

impl Builder<'_, '_> {
    /// Refuses a function that would show the length to other code.
    #[inline]
    pub(super) fn check_scalable(&mut self) {
        if self.view.body.may_use_vscale()
            && let Some((instruction, message)) = self.scalable_fault()
        {
            self.set_location(instruction.map_or(0, |id| id.index() as u32 + 1));
            self.fail(message);
        }
    }

    fn scalable_fault(&self) -> Option<(Option<InstructionId>, &'static str)> {
        const PASSED: &str = "a scalable vector is not supported as an argument or a result";
        let (view, global) = (self.view, self.view.module.global(self.view.body.function()));
        if view.is_scalable(global.value_type) {
            return Some((None, PASSED));
        }
        // The first instruction with a scalable value, that asks for the length, and that has one in memory.
        let (mut valued, mut asking, mut stored, mut allocated) = (None, None, None, None);
        for id in (0..view.body.instructions().len()).map(InstructionId::new) {
            let mut ty = view.body.instruction(id).ty;
            let first = match view.operation(id) {
                Operation::Call(call) | Operation::Invoke { call, .. } | Operation::CallBranch { call, .. } => {
                    let mut types = call.arguments.iter().map(|&argument| view.type_of(argument));
                    ty = types.find(|&ty| view.is_scalable(ty)).unwrap_or(ty);
                    match call.callee {
                        Callee::Intrinsic(Intrinsic::Vscale | Intrinsic::GetVectorLength) => {
                            asking = asking.or(Some(id))
                        }
                        Callee::Intrinsic(_) => {}
                        _ if view.is_scalable(ty) => return Some((Some(id), PASSED)),
                        _ => {}
                    }
                    None
                }
                Operation::Load { .. } => Some((&mut stored, ty)),
                Operation::Store { value, .. } => Some((&mut stored, view.type_of(value))),
                Operation::GetElementPtr { indexed, .. } => Some((&mut stored, indexed)),
                Operation::Alloca { allocated: ty, .. } => Some((&mut allocated, ty)),
                _ => None,
            };
            if let Some((first, _)) = first.filter(|&(_, ty)| view.is_scalable(ty)) {
                first.get_or_insert(id);
            }
            valued = valued.or(view.is_scalable(ty).then_some(id));
        }
        let uses = valued.or(stored).or(allocated);
        let (most, vscale) = (global.function()?.attributes().function().vscale_range[1], view.body.vscale());
        if most == vscale {
            None
        } else if most != 0 && most < vscale {
            uses.or(asking).map(|id| (Some(id), "its `vscale_range` contradicts that of another function"))
        } else if let Some(id) = allocated.or(stored.filter(|_| asking.is_none())) {
            Some((Some(id), "a scalable vector in memory is not supported outside a vectorized loop"))
        } else {
            let is_vscale = |&id: &InstructionId| matches!(view.operation(id), Operation::Call(call) if matches!(call.callee, Callee::Intrinsic(Intrinsic::Vscale)));
            let alone = asking.filter(|id| uses.is_none() && is_vscale(id));
            alone.map(|id| (Some(id), "llvm.vscale is not supported outside a vectorized loop"))
        }
    }
}
