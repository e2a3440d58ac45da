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
use crate::{Body, Error, InstructionId, Module, Result, Value, View};

/// Gives an error the opcode and the place of an instruction.
#[cold]
fn blame(body: &Body, id: InstructionId, error: Error) -> Error {
    let instruction = body.instruction(id);
    error.within(format_args!("invalid `{}`", instruction.opcode.name())).at(instruction.offset as usize)
}

pub(crate) fn body(module: &Module<'_>, body: &mut Body) -> Result<()> {
    let mut flow = std::mem::take(&mut body.flow);
    let result = walk(&body.view(module), &mut flow);
    body.flow = flow;
    result
}

/// A wrong type is reported before any fault of the control flow, wherever the two are.
fn walk(view: &View<'_>, flow: &mut Flow) -> Result<()> {
    let body = view.body;
    let (instructions, all_operands) = (body.instructions(), body.all_operands());
    let type_of = |value: Value| value.instruction_in(instructions).map_or_else(|| view.type_of(value), |own| own.ty);
    let mut fault = flow.analyze(body).err();
    for block in body.blocks() {
        let place = flow.place(block);
        for id in body.block(block) {
            let instruction = &instructions[id.index()];
            let operands = &all_operands[instruction.operands.range()];
            types::instruction(view, type_of, id, instruction, operands).map_err(|error| blame(body, id, error))?;
            if fault.is_none()
                && let Err(error) = flow.check(body, place, id, instruction.opcode, operands)
            {
                fault = Some(blame(body, id, error));
            }
        }
    }
    fault.map_or(Ok(()), Err)
}
