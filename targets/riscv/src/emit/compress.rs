//! The 16-bit forms of common instructions. The assembler picks them for text, and this does the same for objects.

use tenon_sdk::{Instruction, Operand, OperandKind, ShortForm};

use super::encode::{SHORT_BRANCH, SHORT_JUMP};
use crate::table::instruction::*;
use crate::table::{TABLE, format, immediate};

const SP: i64 = 2;

/// Whether a field of three bits can name the register with this number.
pub(crate) fn is_popular(register: i64) -> bool {
    (8..16).contains(&register)
}

/// Whether `offset` is one of the first `count` multiples of `step`.
fn is_scaled(offset: i64, step: i64, count: i64) -> bool {
    offset % step == 0 && (0..count * step).contains(&offset)
}

fn number(operand: Operand) -> i64 {
    match operand.kind {
        OperandKind::REGISTER => TABLE.registers[operand.as_register().index()].number.into(),
        _ => operand.value,
    }
}

/// The compressed form of a branch to a label, if it has one. Only the host comes to know whether that reaches.
pub(super) fn short_form(row: Instruction, operands: &[Operand]) -> Option<ShortForm> {
    let (bits, relocation, range) = match (row, operands) {
        (J, _) => (format::cjump(0), SHORT_JUMP, immediate::SHORT_FAR),
        (BEQ | BNE, &[tested, other, _]) if is_popular(number(tested)) && number(other) == 0 => {
            (format::cbranch(if row == BEQ { 6 } else { 7 }, number(tested), 0), SHORT_BRANCH, immediate::SHORT_NEAR)
        }
        _ => return None,
    };
    Some(ShortForm { relocation, range: range.greatest as u32 + 1, bytes: bits.to_le_bytes(), size: 2, long_size: 4 })
}

/// The bits of the compressed form of an instruction that names no symbol, if it has one.
pub(crate) fn compress(row: Instruction, operands: &[Operand]) -> Option<u64> {
    let mut numbers = [0; 3];
    numbers.iter_mut().zip(operands).for_each(|(slot, &operand)| *slot = number(operand));
    compress_numbers(row, numbers)
}

/// The same from the numbers of its first operands.
pub(crate) fn compress_numbers(row: Instruction, numbers: [i64; 3]) -> Option<u64> {
    match (row, numbers) {
        (JALR, [link @ 0..2, 0, to @ 1..32]) => Some(format::cr(8 + link, to, 0)),
        (RET, _) => Some(format::cr(8, 1, 0)),
        (JR | TAIL_REGISTER, [to @ 1..32, ..]) => Some(format::cr(8, to, 0)),
        (CALL_REGISTER, [to @ 1..32, ..]) => Some(format::cr(9, to, 0)),
        (EBREAK, _) => Some(format::cr(9, 0, 0)),
        (UNIMP, _) => Some(0),
        (NOP, _) => Some(format::ci(1, 0, 0, 0)),
        (LW | LD | FLD | SW | SD | FSD, [data, offset, base]) => access(row, data, offset, base),
        (_, [0, ..]) => None,
        (_, [d, a, b]) => arithmetic(row, d, a, b),
    }
}

fn access(row: Instruction, data: i64, offset: i64, base: i64) -> Option<u64> {
    let (function, size) = match row {
        FLD => (1, 8),
        LW => (2, 4),
        LD => (3, 8),
        FSD => (5, 8),
        SW => (6, 4),
        _ => (7, 8),
    };
    if base == SP && is_scaled(offset, size, 64) {
        return match row {
            LW | LD if data == 0 => None,
            LW => Some(format::clwsp(data, offset)),
            SW => Some(format::cswsp(data, offset)),
            LD | FLD => Some(format::cldsp(function, data, offset)),
            _ => Some(format::csdsp(function, data, offset)),
        };
    }
    let form = if size == 4 { format::cw } else { format::cd };
    (is_popular(data) && is_popular(base) && is_scaled(offset, size, 32)).then(|| form(function, data, base, offset))
}

/// `d` is not `zero`. Each of `a` and `b` is a register or a number, as the row has it.
fn arithmetic(row: Instruction, d: i64, a: i64, b: i64) -> Option<u64> {
    let commutes = matches!(row, ADD | ADDW | AND | OR | XOR);
    let (a, b) = if commutes && b == d { (b, a) } else { (a, b) };
    let (is_small, in_place) = (immediate::S6.fits(b), a == d);
    Some(match row {
        LI if immediate::S6.fits(a) => format::ci(1, 2, d, a),
        ADDI | ADDIW if a == 0 && is_small => format::ci(1, 2, d, b),
        ADD if (a == 0) != (b == 0) => format::cr(8, d, a + b),
        LUI if d != SP && a != 0 && immediate::S6.fits(a << 44 >> 44) => format::ci(1, 3, d, a),
        ADDI if a == SP && is_popular(d) && b != 0 && is_scaled(b, 4, 256) => format::caddi4spn(d, b),
        ADDI if in_place && is_small && b != 0 => format::ci(1, 0, d, b),
        ADDI if in_place && d == SP && b != 0 && is_scaled(b + 512, 16, 64) => format::caddi16sp(b),
        MV | ADDI if a != 0 && b == 0 => format::cr(8, d, a),
        ADDIW | SEXT_W if in_place && is_small => format::ci(1, 1, d, b),
        SLLI | SLLI_SMALL if in_place && b != 0 => format::ci(2, 0, d, b),
        ADD if in_place && b != 0 => format::cr(9, d, b),
        _ if !in_place || !is_popular(d) => return None,
        SRLI if b != 0 => format::cb(0, d, b),
        SRAI if b != 0 => format::cb(1, d, b),
        ANDI | AND_MASK if is_small => format::cb(2, d, b),
        _ if !is_popular(b) => return None,
        SUB => format::ca(0, 0, d, b),
        XOR => format::ca(0, 1, d, b),
        OR => format::ca(0, 2, d, b),
        AND => format::ca(0, 3, d, b),
        SUBW => format::ca(1, 0, d, b),
        ADDW => format::ca(1, 1, d, b),
        _ => return None,
    })
}
