//! Making an integer in a register with no other register's help.

use tenon_sdk::{Code, Instruction, Operand, Register};

use crate::table::immediate;
use crate::table::instruction::*;

/// Gives `step` each instruction that makes `number`, with the immediates that follow its registers.
fn plan(number: i64, has_prefixes: bool, step: &mut dyn FnMut(Instruction, &[i64])) {
    let is_short = |number: i64| immediate::S16.fits(number);
    let fits_word = |number: i64| i32::try_from(number).is_ok();
    let is_direct = |number: i64| fits_word(number) || has_prefixes && immediate::S34.fits(number);
    let low = number & 0xffff;
    if is_short(number) {
        return step(LI, &[number]);
    } else if fits_word(number) && low == 0 {
        return step(LIS, &[number >> 16]);
    } else if has_prefixes && is_direct(number) {
        return step(PLI, &[number]);
    } else if fits_word(number) {
        step(LIS, &[number >> 16]);
        return step(ORI, &[low]);
    }
    let (trailing, leading) = (i64::from(number.trailing_zeros()), i64::from(number.leading_zeros()));
    // The same bits at the low end, continued upwards with ones, which a rotation and a mask then put right.
    let filled = number << leading >> (leading + trailing);
    let rotation = |fits: &dyn Fn(i64) -> bool| (1..64).find(|&by| fits(number.rotate_right(by)));
    let short_rotation = rotation(&is_short);
    if is_short(filled) || short_rotation.is_none() && is_direct(filled) {
        plan(filled, has_prefixes, step);
        step(RLDIC, &[trailing, leading]);
    } else if let Some(by) = short_rotation.or_else(|| rotation(&is_direct)) {
        plan(number.rotate_right(by), has_prefixes, step);
        step(RLDICL, &[by.into(), 0]);
    } else if number >> 32 == number << 32 >> 32 {
        plan(number >> 32, has_prefixes, step);
        step(RLDIMI, &[32, 0]);
    } else {
        plan(number >> 32, has_prefixes, step);
        step(RLDICR, &[32, 31]);
        for (row, half) in [(ORIS, number >> 16 & 0xffff), (ORI, low)].into_iter().filter(|step| step.1 != 0) {
            step(row, &[half]);
        }
    }
}

/// Puts `number` in `to`, which may be `r0`, in at most five instructions.
pub(super) fn make_constant(code: &mut Code<'_>, to: Register, number: i64, has_prefixes: bool) {
    plan(number, has_prefixes, &mut |row, immediates| {
        let registers = match row {
            LI | LIS | PLI => 1,
            RLDIMI => 3,
            _ => 2,
        };
        let mut operands = [Operand::register(to); 5];
        operands[registers..].iter_mut().zip(immediates).for_each(|(slot, &number)| *slot = Operand::immediate(number));
        code.emit(row, &operands[..registers + immediates.len()]);
    });
}

/// Whether making `number` takes more time and room than loading it.
pub(crate) fn is_laborious(number: i64, has_prefixes: bool) -> bool {
    let mut count = 0;
    plan(number, has_prefixes, &mut |_, _| count += 1);
    count > if has_prefixes { 2 } else { 3 }
}
