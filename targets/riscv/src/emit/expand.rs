//! What pseudo-instructions, copies, spills and frame accesses become after allocation. `t1` is free for any of them.

use tenon_sdk::table::Made;
use tenon_sdk::{Anchor, Code, Instruction, Operand, OperandKind, Register};

use super::frame::POLICY;
use super::modifier::{Modifier, split};
use crate::subtarget::Has;
use crate::table::instruction::*;
use crate::table::register::{FT0, SP, T1, TP, ZERO};
use crate::table::{immediate, make};

/// The control register that holds the floating-point exceptions raised so far.
const EXCEPTION_FLAGS: i64 = 1;

/// Appends what replaces an instruction, and says whether anything does.
pub(crate) fn expand(code: &mut Code<'_>, has: Has, row: Instruction, operands: &[Operand]) -> bool {
    let to = operands[0].as_register();
    match (row, operands) {
        (Instruction::COPY, &[_, from]) => copy(code, to, from.as_register()),
        (Instruction::SPILL | Instruction::RELOAD | SLOT_ADDRESS, &[_, slot]) => {
            let at = code.slot_address(slot);
            match row {
                Instruction::SPILL => spill(code, to, at),
                Instruction::RELOAD => reload(code, to, at),
                _ => add_offset(code, to, at),
            }
        }
        (_, &[_, _, slot]) if slot.kind == OperandKind::SLOT => {
            let at = code.slot_address(slot);
            access(code, row, to, at);
        }
        (CONSTANT, &[_, number]) => load_constant(code, to, number.value),
        (RELATIVE | FLOAT_CONSTANT, &[_, symbol, low]) => relative(code, to, symbol, low.as_instruction()),
        (LOCAL_EXEC_ADDRESS, &[_, symbol]) => {
            code.push(make::lui(to, Modifier::ThreadHigh.of(symbol)));
            code.push(make::add_thread(to, to, TP, Modifier::ThreadAdd.of(symbol)));
            code.push(make::addi(to, to, Modifier::ThreadLow.of(symbol)));
        }
        (SEXT_B, &[_, from]) if has.zbb => code.push(make::sext_byte(to, from)),
        (SEXT_H, &[_, from]) if has.zbb => code.push(make::sext_half(to, from)),
        (ZEXT_H, &[_, from]) if has.zbb => code.push(make::zext_half(to, from)),
        (ZEXT_W, &[_, from]) if has.zba => code.push(make::add_uw(to, from, ZERO)),
        (SEXT_B, &[_, from]) => extend(code, SRAI, to, from, 8),
        (SEXT_H, &[_, from]) => extend(code, SRAI, to, from, 16),
        (ZEXT_H, &[_, from]) => extend(code, SRLI, to, from, 16),
        (ZEXT_W, &[_, from]) => extend(code, SRLI, to, from, 32),
        (COMPARE_SWAP, &[old, at, expected, new, load, store]) => {
            let (again, done, zero) = (code.label(), code.label(), Operand::immediate(0));
            code.place(again);
            code.emit(load.as_instruction(), &[old, zero, at]);
            code.push(make::bne(old, expected, Operand::symbol(done, 0)));
            code.emit(store.as_instruction(), &[Operand::register(T1), new, zero, at]);
            code.push(make::bne(T1, ZERO, Operand::symbol(again, 0)));
            code.place(done);
        }
        (QUIET_COMPARE, &[holds, left, right, ordered, equal]) => {
            code.push(make::csrrs(T1, EXCEPTION_FLAGS, ZERO));
            code.emit(ordered.as_instruction(), &[holds, left, right]);
            code.push(make::csrrw(ZERO, EXCEPTION_FLAGS, T1));
            code.emit(equal.as_instruction(), &[Operand::register(ZERO), left, right]);
        }
        (STACK_TOP, _) => {
            let offset = POLICY.outgoing_bytes(code) as i64;
            add_offset(code, to, Anchor { base: SP, offset });
        }
        (SET_STACK_TOP, &[top]) => {
            let offset = -(POLICY.outgoing_bytes(code) as i64);
            add_offset(code, SP, Anchor { base: top.as_register(), offset });
        }
        _ => return false,
    }
    true
}

fn is_float(register: Register) -> bool {
    register >= FT0
}

fn copy(code: &mut Code<'_>, to: Register, from: Register) {
    match (is_float(to), is_float(from)) {
        _ if to == from => {}
        (false, false) => code.push(make::mv(to, from)),
        (false, true) => code.push(make::fmv_to_bits_d(to, from)),
        (true, false) => code.push(make::fmv_from_bits_d(to, from)),
        (true, true) => code.push(make::fsgnj_d(to, from, from)),
    }
}

/// Shifts the low `bits` of a register to the top, and back down with the row `right`.
fn extend(code: &mut Code<'_>, right: Instruction, to: Register, from: Operand, bits: i64) {
    code.push(make::slli(to, from, 64 - bits));
    code.push(Made { instruction: right, ..make::srli(to, to, 64 - bits) });
}

/// Reaches `symbol` from the program counter. The row `low` adds the rest of the distance, or loads from there.
fn relative(code: &mut Code<'_>, to: Register, symbol: Operand, low: Instruction) {
    let (here, base) = (code.label(), if is_float(to) { T1 } else { to });
    let rest = Modifier::RelativeLow.of(Operand::symbol(here, 0));
    code.place(here);
    code.push(make::auipc(base, symbol));
    code.push(if low == ADDI {
        make::addi(to, base, rest)
    } else {
        Made { instruction: low, ..make::ld(to, rest, base) }
    });
}

/// The instructions that put `number` in `to`, of which there are at most eight.
pub(crate) fn constant_steps(to: Register, number: i64, step: &mut impl FnMut(Instruction, &[Operand])) {
    let (to_operand, (high, low)) = (Operand::register(to), split(number));
    let leading = i64::from(number.leading_zeros());
    // The same bits at the top, continued with ones. Masks are quickest made from that.
    let filled = !(!number << leading.min(63));
    let (first, row, amount) = match number {
        _ if immediate::S12.fits(number) => return step(LI, &make::li(to, number).operands),
        _ if low == 0 && i32::try_from(number).is_ok() => return step(LUI, &make::lui(to, high).operands),
        _ if i32::try_from(number).is_ok() => (i64::from(number.wrapping_sub(low) as i32), ADDIW, low),
        _ if i32::try_from(filled).is_ok() => (filled, SRLI, leading),
        _ if low != 0 => (number.wrapping_sub(low), ADDI, low),
        _ => (number >> number.trailing_zeros(), SLLI, number.trailing_zeros().into()),
    };
    constant_steps(to, first, step);
    step(row, &[to_operand, to_operand, Operand::immediate(amount)]);
}

pub(crate) fn load_constant(code: &mut Code<'_>, to: Register, number: i64) {
    constant_steps(to, number, &mut |row, operands| code.emit(row, operands));
}

/// Puts the address `at` in `to`.
pub(crate) fn add_offset(code: &mut Code<'_>, to: Register, at: Anchor) {
    if immediate::S12.fits(at.offset) {
        return code.push(make::addi(to, at.base, at.offset));
    }
    load_constant(code, T1, at.offset);
    code.push(make::add(to, at.base, T1));
}

/// A load or store of `data` at `at`, however far that is.
fn access(code: &mut Code<'_>, row: Instruction, data: Register, mut at: Anchor) {
    let (_, low) = split(at.offset);
    if low != at.offset {
        add_offset(code, T1, Anchor { offset: at.offset.wrapping_sub(low), ..at });
        at.base = T1;
    }
    code.emit(row, &[Operand::register(data), Operand::immediate(low), Operand::register(at.base)]);
}

pub(crate) fn spill(code: &mut Code<'_>, register: Register, at: Anchor) {
    access(code, if is_float(register) { FSD } else { SD }, register, at);
}

pub(crate) fn reload(code: &mut Code<'_>, register: Register, at: Anchor) {
    access(code, if is_float(register) { FLD } else { LD }, register, at);
}
