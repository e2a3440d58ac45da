//! The instructions of the row `Carrying`.

use tenon_sdk::{Operand, OperandKind, Result};
use tenon_x86_code::op;

use super::lines::{Sink, put};
use crate::lower::carry::{FROM_FLAGS, SUBTRACTS, TO_FLAGS};
use crate::table::class;

pub(super) fn write<'o>(sink: &mut impl Sink<'o>, operands: &[Operand]) -> Result<()> {
    let &[result, carry, _, right, carried, how] = operands else { unreachable!("the row has six operands") };
    let (is_carried, has) = (carried.kind == OperandKind::REGISTER, |bit| how.value & bit != 0);
    if is_carried && !has(FROM_FLAGS) {
        put(sink, op!(bt), &[carry, Operand::immediate(0)])?;
    }
    let mnemonics = if has(SUBTRACTS) { [op!(sub), op!(sbb)] } else { [op!(add), op!(adc)] };
    put(sink, mnemonics[usize::from(is_carried)], &[result, right])?;
    if has(TO_FLAGS) {
        return Ok(());
    }
    let byte = Operand { detail: class::GPR8.0, ..carry };
    put(sink, op!(setb), &[byte])?;
    put(sink, op!(movzx), &[carry, byte])
}
