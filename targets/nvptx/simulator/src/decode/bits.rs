//! Logic, shifts, bit fields and byte permutation.

use super::Decoder;
use crate::Fallible;
use crate::program::Formula;
use crate::types::{Mode, Type};

pub const AND: Formula = |_, [a, b, ..]| a & b;
pub const OR: Formula = |_, [a, b, ..]| a | b;
pub const XOR: Formula = |_, [a, b, ..]| a ^ b;

/// The `count` lowest bits.
fn ones(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

/// A count of bits that `.clamp` limits to 32 and `.wrap` takes modulo 32.
fn limited(mode: &Mode, count: u64) -> u32 {
    if mode.saturate { (count as u32).min(32) } else { count as u32 % 32 }
}

fn join(low: u64, high: u64) -> u64 {
    high << 32 | low & ones(32)
}

fn shift_right(mode: &Mode, [a, count, ..]: [u64; 4]) -> u64 {
    (mode.ty.number(a) >> (count as u32).min(64)) as u64
}

fn extract(mode: &Mode, [a, position, length, _]: [u64; 4]) -> u64 {
    let (field, length) = (shift_right(mode, [a, position & 0xFF, 0, 0]), u32::from(length as u8));
    if length == 0 { 0 } else { Type { bits: length.min(64) as u8, ..mode.ty }.extend(field) }
}

fn insert(_: &Mode, [field, base, position, length]: [u64; 4]) -> u64 {
    let position = u32::from(position as u8);
    let mask = ones(u32::from(length as u8)).unbounded_shl(position);
    base & !mask | field.unbounded_shl(position) & mask
}

/// The choice asks for the shift that would make the bit the highest.
fn find_highest(mode: &Mode, [a, ..]: [u64; 4]) -> u64 {
    let number = mode.ty.number(a);
    match (if number < 0 { !number } else { number }).checked_ilog2() {
        Some(position) if mode.choice == 1 => (u32::from(mode.ty.bits) - 1 - position).into(),
        position => position.unwrap_or(u32::MAX).into(),
    }
}

fn find_nth(_: &Mode, [mask, base, offset, _]: [u64; 4]) -> u64 {
    let (base, offset, is_set) = (base % 32, offset as i32, |bit: &u64| mask >> bit & 1 == 1);
    let found = match offset {
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(offset as usize - 1),
        _ => (0..=base).rev().filter(is_set).nth(offset.unsigned_abs() as usize - 1),
    };
    found.unwrap_or(u64::MAX)
}

fn look_up(_: &Mode, [a, b, c, table]: [u64; 4]) -> u64 {
    let literal = |value: u64, row: u32, bit: u32| if row & bit == 0 { !value } else { value };
    let rows = (0..8).filter(|row| table >> row & 1 == 1);
    rows.fold(0, |result, row| result | literal(a, row, 4) & literal(b, row, 2) & literal(c, row, 1))
}

const PERMUTE_MODES: [&str; 6] = ["f4e", "b4e", "rc8", "ecl", "ecr", "rc16"];

/// The choice indexes `PERMUTE_MODES`; past their end it means the default mode.
fn permute(mode: &Mode, [a, b, c, _]: [u64; 4]) -> u64 {
    let (bytes, start) = (join(a, b).to_le_bytes(), c as usize & 3);
    let result = std::array::from_fn(|index| {
        let selector = match mode.choice {
            0 => start + index,
            1 => (start + 8 - index) % 8,
            2 => start,
            3 => start.max(index),
            4 => start.min(index),
            5 => 2 * (start & 1) + (index & 1),
            _ => c as usize >> (4 * index) & 15,
        };
        let byte = bytes[selector & 7];
        if selector < 8 { byte } else { (byte as i8 >> 7) as u8 }
    });
    u32::from_le_bytes(result).into()
}

impl Decoder<'_, '_> {
    pub fn bitwise(&mut self) -> Fallible {
        const U32: Type = Type::U32;
        let ty = self.main_type()?;
        if matches!(self.opcode, "shf" | "bmsk" | "szext") {
            self.mode.saturate = self.require(&["wrap", "clamp"])? == 1;
        }
        match self.opcode {
            "and" => self.simple(ty, &[ty, ty], AND),
            "or" => self.simple(ty, &[ty, ty], OR),
            "xor" => self.simple(ty, &[ty, ty], XOR),
            "not" => self.simple(ty, &[ty], |_, [a, ..]| !a),
            "cnot" => self.simple(ty, &[ty], |m, [a, ..]| (m.ty.truncate(a) == 0).into()),
            "shl" => self.simple(ty, &[ty, U32], |_, [a, count, ..]| a.unbounded_shl(count as u32)),
            "shr" => self.simple(ty, &[ty, U32], shift_right),
            "bfe" => self.simple(ty, &[ty, U32, U32], extract),
            "bfi" => self.simple(ty, &[ty, ty, U32, U32], insert),
            "popc" => self.simple(U32, &[ty], |m, [a, ..]| m.ty.truncate(a).count_ones().into()),
            "clz" => self.simple(U32, &[ty], |m, [a, ..]| {
                (m.ty.truncate(a).leading_zeros() - (64 - u32::from(m.ty.bits))).into()
            }),
            "brev" => self.simple(ty, &[ty], |m, [a, ..]| a.reverse_bits() >> (64 - m.ty.bits)),
            "bfind" => {
                self.mode.choice = self.take("shiftamt").into();
                self.simple(U32, &[ty], find_highest)
            }
            _ if ty.width() != 32 => Err("wrong type".into()),
            "shf" => match self.require(&["l", "r"])? {
                0 => self.simple(ty, &[ty; 3], |m, [a, b, c, _]| join(a, b) << limited(m, c) >> 32),
                _ => self.simple(ty, &[ty; 3], |m, [a, b, c, _]| join(a, b) >> limited(m, c)),
            },
            "bmsk" => self.simple(ty, &[ty; 2], |m, [a, b, ..]| ones(limited(m, b)) << limited(m, a)),
            "szext" => self.simple(ty, &[ty; 2], |m, [a, b, ..]| extract(m, [a, 0, limited(m, b).into(), 0])),
            "fns" => self.simple(ty, &[ty; 3], find_nth),
            "lop3" => self.simple(ty, &[ty; 4], look_up),
            _ => {
                self.mode.choice = self.take_any(&PERMUTE_MODES).unwrap_or(PERMUTE_MODES.len()) as u8;
                self.simple(ty, &[ty; 3], permute)
            }
        }
    }
}
