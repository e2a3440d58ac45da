//! An argument that arrives in memory can be loaded again from there, and so needs no slot of its own.

use tenon_abi::{Operand, OperandKind, Properties, SlotKind};

use crate::{Function, InstructionData};

/// Marks the loads of arguments as rematerializable, if the function does nothing else with its caller's memory.
pub(super) fn mark_loads(function: &mut Function) {
    let slots = &function.tables.frame.slots;
    if slots.iter().all(|slot| slot.kind != SlotKind::INCOMING) {
        return;
    }
    let is_incoming =
        |operand: &Operand| operand.kind == OperandKind::SLOT && slots[operand.id as usize].kind == SlotKind::INCOMING;
    let mut loads = Vec::new();
    for index in function.block_ids().flat_map(|block| function.block(block).instructions.range()) {
        let instruction = function.instructions[index];
        if function.operands_of(&instruction).iter().any(is_incoming) {
            if instruction.properties.without(Properties::FLAGS_ARE_READ) != Properties::LOADS {
                return;
            }
            let marked = InstructionData { properties: Properties::REMATERIALIZABLE, ..instruction };
            if instruction.properties == Properties::LOADS && function.rematerializes(&marked).is_some() {
                loads.push((index, marked));
            }
        }
    }
    loads.into_iter().for_each(|(index, marked)| function.instructions[index] = marked);
}
