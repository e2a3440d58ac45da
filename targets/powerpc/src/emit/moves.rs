//! Moving constants and values between physical registers and the frame. `r0` is free for any of it.

use tenon_sdk::table::Kind;
use tenon_sdk::{Anchor, Code, Instruction, Operand, Register, RegisterClass, Result};

use super::constants::make_constant;
use super::modifier::halves;
use super::tuples;
use crate::PowerPc;
use crate::select::indexed;
use crate::table::instruction::*;
use crate::table::register::{ACC0, CR0, F0, LR, R0, R1, R3, V0, VP0, VS0};
use crate::table::{TABLE, class, immediate, make};

pub(super) fn class_of(register: Register) -> RegisterClass {
    match register {
        _ if register < F0 => class::GPR,
        _ if register < V0 => class::FPR,
        _ if register < CR0 => class::VR,
        _ if register < LR => class::CR,
        _ if register < VS0 => class::GPR,
        _ if register < VP0 => class::ROW,
        _ if register < ACC0 => class::PAIR,
        _ => class::ACC,
    }
}

/// The number of the first bit of a condition field.
pub(super) fn first_bit(field: Register) -> i64 {
    4 * i64::from(field.0 - CR0.0)
}

/// Puts `number` in `to`, which may be `r0`, with instructions that every CPU has.
pub(super) fn load_constant(code: &mut Code<'_>, to: Register, number: i64) {
    make_constant(code, to, number, false);
}

/// Puts the address `at` in `to`.
pub(super) fn add_offset(code: &mut Code<'_>, to: Register, at: Anchor) {
    match halves(at.offset) {
        Some((0, low)) => code.push(make::addi(to, at.base, low)),
        Some((high, low)) if to != R0 => {
            code.push(make::addis(to, at.base, high));
            code.push(make::addi(to, to, low));
        }
        _ => {
            load_constant(code, R0, at.offset);
            code.push(make::add(to, at.base, R0));
        }
    }
}

pub(super) fn copy(code: &mut Code<'_>, to: Register, from: Register) -> Result<()> {
    match (class_of(to), class_of(from)) {
        _ if to == from => {}
        (class::GPR, class::GPR) => code.push(make::mr(to, from)),
        (class::FPR, class::FPR) => code.push(make::fmr(to, from)),
        (class::VR, class::VR) => code.push(make::vmr(to, from)),
        (class::VR | class::ROW, class::VR | class::ROW) => code.push(make::xxmr(to, from)),
        (class::PAIR, class::PAIR) => tuples::copy_pair(code, to, from),
        (class::ACC, class::ACC) => tuples::copy_accumulator(code, to, from),
        (class::CR, class::CR) => code.push(make::mcrf(to, from)),
        // A field in a GPR is its low four bits.
        (class::GPR, class::CR) => {
            code.push(make::mfcr(to));
            code.push(make::rlwinm(to, to, (first_bit(from) + 4) & 31, 28, 31));
        }
        (class::CR, class::GPR) => {
            code.push(make::rlwinm(R0, from, 28 - first_bit(to), 0, 31));
            code.push(make::mtcrf(0x80 >> (first_bit(to) / 4), R0));
        }
        _ => {
            return Err(format!(
                "cannot copy {} to {}",
                TABLE.registers[from.index()].name,
                TABLE.registers[to.index()].name
            )
            .into());
        }
    }
    Ok(())
}

impl PowerPc {
    pub(super) fn word_row(&self, narrow: Instruction, wide: Instruction) -> Instruction {
        if self.is_64_bit { wide } else { narrow }
    }

    /// A load or store of `data` at `at`, however far that is.
    pub(super) fn memory(&self, code: &mut Code<'_>, row: Instruction, data: Register, at: Anchor) {
        let [data_operand, base] = [data, at.base].map(Operand::register);
        let row = match TABLE.row(row).operands[1].kind {
            Kind::Immediate(range) if range.fits(at.offset) => {
                return code.emit(row, &[data_operand, Operand::immediate(at.offset), base]);
            }
            Kind::Immediate(_) => match self.prefixed(row).filter(|_| immediate::S34.fits(at.offset)) {
                Some(row) => return code.emit(row, &[data_operand, Operand::immediate(at.offset), base]),
                None => indexed(row),
            },
            _ => row,
        };
        load_constant(code, R0, at.offset);
        code.emit(row, &[data_operand, base, Operand::register(R0)]);
    }

    pub(super) fn store_register(&self, code: &mut Code<'_>, register: Register, at: Anchor) {
        let row = match class_of(register) {
            class::FPR => STFD,
            class::VR | class::ROW if self.has.power9_vector => STXV,
            class::VR => STVX,
            class::PAIR => STXVP,
            class::ACC => return self.store_accumulator(code, register, at),
            _ => self.word_row(STW, STD),
        };
        self.memory(code, row, register, at);
    }

    pub(super) fn load_register(&self, code: &mut Code<'_>, register: Register, at: Anchor) {
        let row = match class_of(register) {
            class::FPR => LFD,
            class::VR | class::ROW if self.has.power9_vector => LXV,
            class::VR => LVX,
            class::PAIR => LXVP,
            class::ACC => return self.load_accumulator(code, register, at),
            _ => self.word_row(LWZ, LD),
        };
        self.memory(code, row, register, at);
    }

    pub(super) fn spill_or_reload(
        &self,
        code: &mut Code<'_>,
        is_spill: bool,
        register: Register,
        at: Anchor,
    ) -> Result<()> {
        if class_of(register) != class::CR {
            if is_spill {
                self.store_register(code, register, at)
            } else {
                self.load_register(code, register, at)
            }
            return Ok(());
        }
        // A field goes through `r0`, which cannot hold a far offset too. Then `r3` is borrowed, and waits where a
        // callee would save its return address.
        let is_far = !immediate::S16.fits(at.offset);
        let (through, spare) =
            (if is_far { R3 } else { R0 }, Anchor { base: R1, offset: self.return_address_offset() });
        if is_far {
            self.store_register(code, R3, spare);
        }
        if is_spill {
            copy(code, through, register)?;
            self.memory(code, STW, through, at);
        } else {
            self.memory(code, LWZ, through, at);
            copy(code, register, through)?;
        }
        if is_far {
            self.load_register(code, R3, spare);
        }
        Ok(())
    }
}
