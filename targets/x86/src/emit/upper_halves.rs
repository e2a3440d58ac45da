//! `vzeroupper`. While the upper halves of the vector registers are in use, SSE code runs slowly on many CPUs, so they are
//! cleared before any call or return that passes nothing in them. Only speed depends on where they are thought in use.

use std::collections::HashSet;

use tenon_sdk::{Instruction, Operand, OperandKind, Properties, Revision, SymbolKind};
use tenon_x86_code::op;

use crate::general::General;
use crate::table::class;
use crate::table::instruction::{
    CALL, CALL_MEMORY, CALL_REGISTER, CALL_UNTRACKED, RET, TAIL, TAIL_MEMORY, TAIL_REGISTER,
};

/// Each sweep follows the branches that go back once more.
const SWEEPS: usize = 4;

fn is_long(operand: &Operand) -> bool {
    operand.kind == OperandKind::REGISTER && operand.detail == class::YMM.0
}

pub(super) fn clear(code: &mut Revision<'_>) {
    if !code.positions().any(|position| code.operands(position).iter().any(is_long)) {
        return;
    }
    // The labels that are reached with the halves in use, and whether any table or indirect jump is.
    let (mut reached, mut jumps_anywhere, mut places) = (HashSet::new(), false, Vec::new());
    for _ in 0..SWEEPS {
        let (before, mut is_in_use) = ((reached.len(), jumps_anywhere), false);
        places.clear();
        for position in code.positions() {
            let (operands, properties) = (code.operands(position), code.properties(position));
            match code.instruction(position) {
                Instruction::LABEL => is_in_use |= jumps_anywhere || reached.contains(&operands[0].id),
                CALL | CALL_REGISTER | CALL_MEMORY | CALL_UNTRACKED | TAIL | TAIL_MEMORY | TAIL_REGISTER | RET => {
                    let passes = operands.iter().any(|operand| is_long(operand) && operand.value == 0);
                    places.extend((is_in_use && !passes).then_some(position));
                    is_in_use = operands.iter().any(is_long) && !properties.contains(Properties::RETURN);
                }
                _ if is_in_use && properties.intersects(Properties::CONDITIONAL_BRANCH | Properties::JUMP) => {
                    match operands.iter().find(|operand| {
                        operand.kind == OperandKind::SYMBOL && operand.as_symbol().kind() == SymbolKind::LABEL
                    }) {
                        Some(label) => _ = reached.insert(label.id),
                        None => jumps_anywhere = true,
                    }
                    is_in_use = !properties.contains(Properties::JUMP);
                }
                _ => is_in_use |= operands.iter().any(is_long),
            }
        }
        if before == (reached.len(), jumps_anywhere) {
            break;
        }
    }
    places.into_iter().for_each(|position| code.insert(position, General::new(op!(vzeroupper)).made()));
}
