//! The verifier. It is always on, so it is nearly linear in the size of a body and allocates nothing once warm.
//!
//! It proves what code generation relies on: the types of operands, the shape of the control flow, dominance, and
//! the signatures of intrinsics. The readers have made sure that each opcode has the right number of operands and
//! that only a phi or a terminator refers to a block.

mod flow;
mod globals;
mod intrinsics;
mod types;

pub(crate) use self::flow::Flow;
pub(crate) use self::globals::module;
pub(crate) use self::types::{indexed_member, pure};
use crate::{Body, Error, InstructionId, Module, Opcode, Result};

/// Gives an error the opcode and the place of an instruction.
#[cold]
fn blame(body: &Body, id: InstructionId, error: Error) -> Error {
    let instruction = body.instruction(id);
    error.within(format_args!("invalid `{}`", instruction.opcode.name())).at(instruction.offset as usize)
}

pub(crate) fn body(module: &Module<'_>, body: &mut Body) -> Result<()> {
    let mut flow = std::mem::take(&mut body.flow);
    let view = body.view(module);
    // A jump has no operand with a type.
    let is_jump = |id: &InstructionId| body.instruction(*id).opcode == Opcode::Br && body.operands(*id).len() == 1;
    let mut ids = (0..body.instructions().len()).map(InstructionId::new).filter(|id| !is_jump(id));
    let result = ids
        .try_for_each(|id| types::instruction(&view, id).map_err(|error| blame(body, id, error)))
        .and_then(|()| flow.check(&view));
    body.flow = flow;
    result
}
