//! Stack frames. From the stack pointer before the call down:
//!
//! ```text
//! the return address
//! the caller's rbp                            <- rbp, if there is a frame pointer
//! the other saved registers
//! locals and spills
//!                                             <- r15, if the frame is realigned and the stack pointer moves
//! what dynamic allocation takes
//! the arguments of calls
//!                                             <- rsp
//! ```

use tenon_sdk::{Code, Context, Frame, FrameLayout, FramePolicy, Instruction, Operand, Register, Result, UnwindRule};
use tenon_x86_code::op;

use crate::general::General;
use crate::operands::Address;
use crate::table::register::{R15, RAX, RBP, RSP};
use crate::table::{class, instruction, make};

pub(crate) const STACK_ALIGNMENT: u64 = 16;
const BASE_POINTER: Register = R15;
pub(super) const POLICY: FramePolicy = FramePolicy::new(RSP, STACK_ALIGNMENT)
    .with_frame_pointer(RBP, BASE_POINTER)
    .with_red_zone(128)
    .with_pushed_return_address(8);

pub(super) fn lay_out(context: &mut Context<'_>) -> Result<FrameLayout> {
    let saves = context.saved_registers().into_iter().map(|register| (register, 8));
    let frame = POLICY.lay_out(context, saves, false)?;
    if frame.layout.size >= 1 << 30 {
        return Err("the stack frame is too large".into());
    }
    Ok(FrameLayout { movable: !frame.is_dynamic, ..frame.layout })
}

fn copy(code: &mut Code<'_>, to: Register, from: Register) {
    let (to, from) = (Operand::allocated(to, class::GPR64, true), Operand::allocated(from, class::GPR64, false));
    code.push(General::new(op!(mov)).operand(to).operand(from).made());
}

/// The bytes below the saved registers.
fn rest(frame: &Frame) -> i64 {
    (frame.layout.size - frame.saved_bytes) as i64
}

pub(super) fn set_up(code: &mut Code<'_>) {
    let frame = code.frame();
    for &(register, offset) in &frame.saves {
        code.push(make::push(register));
        if !frame.has_frame_pointer || register == RBP {
            code.unwind(UnwindRule::FRAME_ADDRESS, RSP, -offset);
        }
        if frame.has_frame_pointer && register == RBP {
            code.unwind(UnwindRule::SAVED_AT, RBP, offset);
            copy(code, RBP, RSP);
            code.unwind(UnwindRule::FRAME_ADDRESS, RBP, -offset);
        }
    }
    match rest(&frame) {
        0 => {}
        8 => code.push(make::push(RAX)),
        bytes => code.push(make::sub64(RSP, RSP, bytes)),
    }
    if !frame.has_frame_pointer && rest(&frame) != 0 {
        code.unwind(UnwindRule::FRAME_ADDRESS, RSP, frame.layout.size as i64);
    }
    for &(register, offset) in &frame.saves[frame.has_frame_pointer.into()..] {
        code.unwind(UnwindRule::SAVED_AT, register, offset);
    }
    if let Some(alignment) = frame.realignment {
        code.push(make::and64(RSP, RSP, -(alignment as i64)));
    }
    if frame.layout.locals.base == BASE_POINTER {
        copy(code, BASE_POINTER, RSP);
    }
}

pub(super) fn take_down(code: &mut Code<'_>) {
    let frame = code.frame();
    if frame.is_dynamic || frame.realignment.is_some() {
        let saved = Address::from(RBP, 16 - frame.saved_bytes as i64);
        code.push(make::lea64(RSP, saved.0, saved.1, saved.2));
    } else if rest(&frame) != 0 {
        code.push(make::sum64(RSP, RSP, rest(&frame)));
        if !frame.has_frame_pointer {
            code.unwind(UnwindRule::FRAME_ADDRESS, RSP, frame.saved_bytes as i64);
        }
    }
    // What has been popped lies in the red zone, so its records may stand.
    for &(register, offset) in frame.saves.iter().rev() {
        code.push(make::pop(register));
        if !frame.has_frame_pointer || register == RBP {
            code.unwind(UnwindRule::FRAME_ADDRESS, RSP, -offset - 8);
        }
    }
}

/// Expands `StackTop` or `SetStackTop`.
pub(super) fn stack_top(code: &mut Code<'_>, row: Instruction, top: Operand) {
    let bytes = POLICY.outgoing_bytes(code) as i64;
    let (to, from, offset) =
        if row == instruction::STACK_TOP { (top.as_register(), RSP, bytes) } else { (RSP, top.as_register(), -bytes) };
    let at = Address::from(from, offset);
    code.push(make::lea64(to, at.0, at.1, at.2));
}
