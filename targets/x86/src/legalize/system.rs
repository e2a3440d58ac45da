//! The operations on the stack, on frames and on the state of the machine.

use tenon_sdk::{Action, Actions, Builder, Node, Opcode, Result, Type, Value};

use super::ANY;
use crate::X86;
use crate::emit::frame::STACK_ALIGNMENT;
use crate::table::make;
use crate::table::register::{RAX, RDX};

impl X86 {
    pub(super) fn system_actions(&self, actions: &mut Actions<'_>) {
        use Opcode as O;
        actions.set(Action::LEGAL, &[O::TRAP, O::DEBUG_TRAP, O::STACK_SAVE, O::STACK_RESTORE], ANY);
        actions.set(Action::CUSTOM, &[O::LANDING_PAD, O::DYNAMIC_ALLOCA], ANY);
    }

    pub(super) fn custom_system(&self, builder: &mut Builder<'_>, node: Node) -> Result<Option<Value>> {
        Ok(Some(match node.opcode {
            Opcode::LANDING_PAD => {
                let values = [builder.live_in(RAX, Type::I64), builder.live_in(RDX, Type::I32)];
                builder.tuple(&values)
            }
            Opcode::DYNAMIC_ALLOCA => {
                let top = builder.push(make::stack_top(Value::NONE), &[Type::I64]);
                let below = builder.apply(Opcode::SUB, [top, node.operands[0]]);
                let aligned = builder.apply_constant(Opcode::AND, below, -node.immediate.max(STACK_ALIGNMENT as i64));
                builder.push(make::set_stack_top(aligned), &[]);
                aligned
            }
            _ => return Ok(None),
        }))
    }
}
