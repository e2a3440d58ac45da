//! The loops around a load that reserves and a store that may fail. Nothing may be spilled between the two.

use tenon_sdk::{Code, Instruction, Operand, Symbol};

use crate::select::{CLEAR, EQUAL};
use crate::table::instruction::*;
use crate::table::register::{CR0, R0, R8, R10};
use crate::table::{TABLE, make};

fn unless_equal(code: &mut Code<'_>, label: Symbol) {
    code.push(make::branch_if(EQUAL + CLEAR, CR0, Operand::symbol(label, 0)));
}

pub(super) fn expand_atomic(code: &mut Code<'_>, row: Instruction, operands: &[Operand]) {
    let (&[old, at, operand, last, bytes, ..], zero) = (operands, Operand::register(R0)) else { return };
    let size = bytes.value.ilog2() as usize;
    let (again, done) = (code.label(), code.label());
    code.place(again);
    code.emit([LBARX, LHARX, LWARX, LDARX][size], &[old, zero, at]);
    let new = if row == ATOMIC_COMPARE_SWAP {
        code.emit(if bytes.value == 8 { CMPD } else { CMPW }, &[Operand::register(CR0), old, operand]);
        unless_equal(code, done);
        last
    } else if last.as_instruction() == MR {
        operand
    } else {
        code.emit(last.as_instruction(), &[zero, operand, old]);
        zero
    };
    code.emit([STBCX, STHCX, STWCX, STDCX][size], &[new, zero, at]);
    unless_equal(code, again);
    code.place(done);
}

pub(super) fn expand_quadword(code: &mut Code<'_>, row: Instruction, operands: &[Operand]) {
    let [old, new] = [R8, R10].map(|first| i64::from(TABLE.registers[first.index()].number));
    let at = operands[if row == QUAD_UPDATE { 4 } else { 2 }].as_register();
    match row {
        QUAD_LOAD => return code.push(make::lq(old, 0, at)),
        QUAD_STORE => return code.push(make::stq(old, 0, at)),
        _ => {}
    }
    let (again, done) = (code.label(), code.label());
    code.place(again);
    code.push(make::lqarx(old, R0, at));
    for half in 0..2 {
        if row == QUAD_COMPARE_SWAP {
            code.emit(CMPD, &[Operand::register(CR0), operands[half], operands[3 + half]]);
            unless_equal(code, done);
            continue;
        }
        let step = match operands[7].as_instruction() {
            ADD => [ADDC, ADDE][half],
            SUBF => [SUBFC, SUBFE][half],
            logic => logic,
        };
        let inputs = [operands[2 + half], operands[5 + half], operands[half]];
        code.emit(step, &inputs[..if step == MR { 2 } else { 3 }]);
    }
    code.push(make::stqcx(new, R0, at));
    unless_equal(code, again);
    code.place(done);
}
