//! `cmpxchg` sets the zero flag if it succeeds, so the comparison that asks the same of its result can go.

use tenon_sdk::{Instruction, Operand, OperandKind, Properties, Revision};
use tenon_x86_code::op;

use super::finish::names;
use crate::general::General;
use crate::select::EQUAL;
use crate::table::register::RAX;
use crate::table::{class, instruction};

/// Whether `rax` holds `expected`, a register or a constant, where the instruction at `position` starts.
fn is_in_rax(code: &Revision<'_>, position: usize, expected: Operand) -> bool {
    let is_move = |&earlier: &usize| {
        matches!(code.instruction(earlier), Instruction::COPY | instruction::ZERO | instruction::CONSTANT32)
    };
    let is_register = expected.kind == OperandKind::REGISTER;
    let mut moves = (0..position).rev().take_while(is_move).map(|at| (code.instruction(at), code.operands(at)));
    let writes = |to: Operand| to.as_register() == RAX || is_register && to.id == expected.id;
    match moves.find(|(_, operands)| writes(operands[0])) {
        Some((Instruction::COPY, pair)) => {
            is_register
                && names(pair, expected)
                && pair.iter().any(|operand| operand.as_register() == RAX)
                && pair.iter().all(|operand| [expected.detail, class::GPR64.0].contains(&operand.detail))
        }
        Some((_, &[_, constant])) => {
            expected.kind == OperandKind::IMMEDIATE
                && constant.kind == OperandKind::IMMEDIATE
                && constant.value == expected.value
                && (0..=i32::MAX.into()).contains(&constant.value)
        }
        _ => false,
    }
}

/// Whether the instruction at `position` only finds out whether a `cmpxchg` just before it has succeeded.
pub(super) fn is_compared_already(code: &Revision<'_>, position: usize) -> bool {
    let is_rax = |operand: Operand| operand.kind == OperandKind::REGISTER && operand.as_register() == RAX;
    let (old, expected) = match (code.instruction(position), code.operands(position)) {
        (instruction::TEST_ITSELF, &[old]) if is_rax(old) => (old, Operand::immediate(0)),
        (instruction::CMP, &[old, expected] | &[expected, old]) if is_rax(old) && !is_rax(expected) => (old, expected),
        _ => return false,
    };
    let Some(before) = position.checked_sub(1) else { return false };
    let exchange = code.operands(before);
    if code.instruction(before) != instruction::GENERAL
        || exchange.last() != General::new(op!(cmpxchg)).locked().as_ref().last()
    {
        return false;
    }
    let condition = match code.instruction(position + 1) {
        instruction::BRANCH => code.operands(position + 1)[0],
        instruction::BOOLEAN => code.operands(position + 1)[1],
        _ => return false,
    };
    condition.value & !1 == EQUAL
        && !code.properties(position + 2).contains(Properties::READS_FLAGS)
        && exchange[0].detail == old.detail
        && is_in_rax(code, before, expected)
}
