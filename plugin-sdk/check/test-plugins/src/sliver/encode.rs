//! The sliver's machine code. An instruction's length depends on its registers and on the size of its numbers.

use tenon_sdk::{Encode, Instruction, ObjectFormat, Operand, Output, Relocation, RelocationFlags, Result};

use super::{
    Sliver,
    emit::{PUSHED, condition},
    table::{
        TABLE,
        attribute::{DIGIT, OPCODE},
        instruction::*,
    },
};

/// The relocations for a distance in 4 bytes, for that of a call, and for one in 1 byte.
const PC32: u32 = 2;
const PLT32: u32 = 4;
const PC8: u32 = 15;
/// The prefix that carries the fourth bit of register numbers, without and with the bit for 64-bit operands.
pub(super) const REX: u8 = 0x40;
pub(super) const REX_WIDE: u8 = 0x48;

fn number(register: Operand) -> u8 {
    TABLE.registers[register.as_register().index()].number as u8
}

/// The prefix, the opcode and the byte that names a register and another operand, in the given mode.
fn head(prefix: u8, opcode: i64, register: u8, mode: u8, other: u8) -> Vec<u8> {
    let mut bytes = vec![prefix | (register >> 3) << 2 | other >> 3];
    bytes.extend((opcode > 0xff).then_some((opcode >> 8) as u8));
    bytes.extend([opcode as u8, mode << 6 | (register & 7) << 3 | other & 7]);
    bytes
}

/// A number in 1 byte if it fits, and else in 4.
fn short(number: i64) -> Vec<u8> {
    number.to_le_bytes()[..if i8::try_from(number).is_ok() { 1 } else { 4 }].to_vec()
}

fn in_memory(prefix: u8, opcode: i64, register: u8, offset: Operand, base: Operand) -> Vec<u8> {
    let (offset, base) = (short(offset.value), number(base));
    let index = if base & 7 == 4 { vec![0x24] } else { Vec::new() };
    [head(prefix, opcode, register, if offset.len() == 1 { 1 } else { 2 }, base), index, offset].concat()
}

pub(super) fn access(prefix: u8, opcode: i64, register: Operand, offset: Operand, base: Operand) -> Vec<u8> {
    in_memory(prefix, opcode, number(register), offset, base)
}

/// `start`, and then the distance from the instruction's end to `to`.
fn reaching(output: &mut Output<'_>, start: &[u8], number: u32, to: Operand) -> Vec<u8> {
    let size = if number == PC8 { 1 } else { 4 };
    let relocation = Relocation { number, flags: RelocationFlags::RELATIVE, offset: start.len() as u8 };
    output.relocate(relocation, to.as_symbol(), None, to.value - size as i64);
    [start, &[0; 4][..size]].concat()
}

impl Encode for Sliver {
    fn format(&self) -> ObjectFormat {
        ObjectFormat {
            machine: 62,
            absolute: [14, 12, 10, 1],
            relative: [PC8, 13, PC32, 24],
            stack_pointer: 7,
            return_address: 16,
            pushed_bytes: PUSHED as u8,
            padding: 0x90,
            padding_size: 1,
            ..ObjectFormat::default()
        }
    }

    fn encode(&self, output: &mut Output<'_>, row: Instruction, operands: &[Operand]) -> Result<()> {
        if self.encode_by_rules(output, row, operands)? {
            return Ok(());
        }
        let opcode = TABLE.attribute(row, OPCODE).unwrap_or(0);
        let digit = TABLE.attribute(row, DIGIT).map(|digit| digit as u8);
        let direct = |opcode, register, other| head(REX_WIDE, opcode, register, 3, number(other));
        let in_opcode =
            |prefix: u8, opcode: u8, register| vec![prefix | number(register) >> 3, opcode | number(register) & 7];
        let bytes = match (row, &operands[..TABLE.row(row).operands.len().min(operands.len())], digit) {
            (RET | PUSH_FLAGS | POP_FLAGS, ..) => vec![opcode as u8],
            (PUSH, &[a], _) => in_opcode(REX, 0x50, a),
            (POP, &[d], _) => in_opcode(REX, 0x58, d),
            (CONSTANT, &[d, k], _) => match i32::try_from(k.value) {
                Ok(small) => [direct(0xc7, 0, d), small.to_le_bytes().into()].concat(),
                Err(_) => [in_opcode(REX_WIDE, 0xb8, d), k.value.to_le_bytes().into()].concat(),
            },
            (SYMBOL, &[d, to], _) => reaching(output, &head(REX_WIDE, 0x8d, number(d), 0, 5), PC32, to),
            (CALL, &[to, ..], _) => reaching(output, &[0xe8], PLT32, to),
            (CALL_REGISTER, &[to, ..], _) => head(REX, 0xff, 2, 3, number(to)),
            (JMP, &[to], _) => reaching(output, &[0xeb], PC8, to),
            (JMP_FAR, &[to], _) => reaching(output, &[0xe9], PC32, to),
            (JCC, &[_, code, to], _) => reaching(output, &[0x70 | condition(code)?.1], PC8, to),
            (CMOV, &[d, _, b, _, code], _) => direct(0x0f40 | i64::from(condition(code)?.1), number(d), b),
            (PUSH_MEMORY | POP_MEMORY, &[k, base], Some(digit)) => in_memory(REX, opcode, digit, k, base),
            (LEA, &[d, k, base], _) => access(REX_WIDE, opcode, d, k, base),
            (CMP, &[_, a, b], _) => direct(opcode, number(a), b),
            (MUL | DIV, &[.., b], Some(digit)) => direct(opcode, digit, b),
            (SHL | SHR | SAR, &[d, ..], Some(digit)) => direct(opcode, digit, d),
            (_, &[d, _, k], Some(digit)) => {
                let number = short(k.value);
                [direct(if opcode == 0x81 && number.len() == 1 { 0x83 } else { opcode }, digit, d), number].concat()
            }
            (_, &[d, .., b], None) => direct(opcode, number(d), b),
            _ => return Err(format!("{} has no encoding", TABLE.row(row).name).into()),
        };
        output.data(&bytes);
        Ok(())
    }

    fn apply(&self, number: u32, value: i64, bytes: &mut [u8]) -> Result<()> {
        let (size, fits) =
            if number == PC8 { (1, i8::try_from(value).is_ok()) } else { (4, i32::try_from(value).is_ok()) };
        bytes[..size].copy_from_slice(&value.to_le_bytes()[..size]);
        if fits { Ok(()) } else { Err(format!("{value} is too far").into()) }
    }
}
