//! Stack frames. From the incoming stack pointer down:
//!
//! ```text
//! the registers that hold variadic arguments
//!                                             <- s0, if there is a frame pointer
//! ra, s0 and the other saved registers
//! locals and spills
//!                                             <- s1, if the frame is realigned and the stack pointer moves
//! what dynamic allocation takes
//! the arguments of calls
//!                                             <- sp
//! ```
//!
//! A function that probes has touched the byte at `sp` whenever it calls another or moves `sp` further down.

use tenon_sdk::{
    Anchor, Code, Context, Frame, FrameFlags, FrameLayout, FramePolicy, Operand, Register, Result, UnwindRule,
};

use super::expand::{add_offset, load_constant, reload, spill};
use crate::table::register::{RA, S0, S1, SP, T0, T1, ZERO};
use crate::table::{immediate, make};

pub(crate) const STACK_ALIGNMENT: u64 = 16;
pub(crate) const FRAME_POINTER: Register = S0;
const BASE_POINTER: Register = S1;
pub(super) const POLICY: FramePolicy =
    FramePolicy::new(SP, STACK_ALIGNMENT).with_frame_pointer(FRAME_POINTER, BASE_POINTER);

/// Offsets from the frame pointer.
pub(crate) const SAVED_RETURN_ADDRESS: i64 = -8;
pub(crate) const SAVED_FRAME_POINTER: i64 = -16;

pub(super) fn lay_out(context: &mut Context<'_>) -> Result<FrameLayout> {
    let (needs, mut registers) = (context.frame_needs(), context.saved_registers());
    if (needs.flags.contains(FrameFlags::CALLS) || POLICY.frame_pointer(&needs).is_some()) && !registers.contains(&RA) {
        registers.insert(0, RA);
    }
    let frame = POLICY.lay_out(context, registers.into_iter().map(|register| (register, 8)), false)?;
    Ok(FrameLayout { movable: !frame.is_dynamic && loop_interval(&frame).is_none(), ..frame.layout })
}

/// How far the stack pointer has moved when registers are saved: all the way, if offsets still reach them then.
fn first_step(frame: &Frame) -> i64 {
    let size = frame.layout.size;
    let is_one_step = immediate::S12.fits(size as i64) && frame.probe_interval.is_none_or(|interval| size <= interval);
    (if is_one_step { size } else { frame.saved_bytes.next_multiple_of(STACK_ALIGNMENT) }) as i64
}

/// The probe interval, if what follows the first step is made in a loop, which takes `t0`.
fn loop_interval(frame: &Frame) -> Option<i64> {
    let interval = frame.probe_interval? as i64;
    (frame.layout.size as i64 - first_step(frame) > interval || frame.realignment.is_some()).then_some(interval)
}

pub(super) fn set_up(code: &mut Code<'_>) {
    let frame = code.frame();
    let (size, first_step, variadic) = (frame.layout.size as i64, first_step(&frame), frame.variadic_bytes as i64);
    move_stack_pointer(code, 0, first_step, true);
    for &(register, offset) in &frame.saves {
        spill(code, register, Anchor { base: SP, offset: first_step + offset });
    }
    for &(register, offset) in &frame.saves {
        code.unwind(UnwindRule::SAVED_AT, register, offset);
    }
    if frame.has_frame_pointer {
        code.push(make::addi(FRAME_POINTER, SP, first_step - variadic));
        code.unwind(UnwindRule::FRAME_ADDRESS, FRAME_POINTER, variadic);
    }
    if frame.probe_interval.is_some() && first_step != 0 {
        probe(code);
    }
    if let Some(interval) = loop_interval(&frame) {
        grow_in_steps(code, &frame, interval);
    } else {
        move_stack_pointer(code, first_step, size, !frame.has_frame_pointer);
        realign(code, &frame, SP);
    }
    if frame.probe_interval.is_some() && (size != first_step || frame.realignment.is_some()) {
        probe(code);
    }
    if frame.layout.locals.base == BASE_POINTER {
        code.push(make::mv(BASE_POINTER, SP));
    }
}

fn realign(code: &mut Code<'_>, frame: &Frame, register: Register) {
    if let Some(alignment) = frame.realignment {
        load_constant(code, T1, -(alignment as i64));
        code.push(make::and(register, register, T1));
    }
}

/// Moves the stack pointer from the first step to its place. `t0` is one interval above that.
fn grow_in_steps(code: &mut Code<'_>, frame: &Frame, interval: i64) {
    let size = frame.layout.size as i64;
    add_offset(code, T0, Anchor { base: SP, offset: first_step(frame) - size });
    realign(code, frame, T0);
    add_offset(code, T0, Anchor { base: T0, offset: interval });
    if !frame.has_frame_pointer {
        code.unwind(UnwindRule::FRAME_ADDRESS, T0, size - interval);
    }
    let (again, test) = (code.label(), code.label());
    code.push(make::j(Operand::symbol(test, 0)));
    code.place(again);
    add_offset(code, SP, Anchor { base: SP, offset: -interval });
    probe(code);
    code.place(test);
    code.push(make::bltu(T0, SP, Operand::symbol(again, 0)));
    add_offset(code, SP, Anchor { base: T0, offset: -interval });
    if !frame.has_frame_pointer {
        code.unwind(UnwindRule::FRAME_ADDRESS, SP, size);
    }
}

pub(super) fn take_down(code: &mut Code<'_>) {
    let frame = code.frame();
    let first_step = first_step(&frame);
    if frame.has_frame_pointer {
        code.push(make::addi(SP, FRAME_POINTER, frame.variadic_bytes as i64 - first_step));
        code.unwind(UnwindRule::FRAME_ADDRESS, SP, first_step);
    } else {
        move_stack_pointer(code, frame.layout.size as i64, first_step, true);
    }
    for &(register, offset) in &frame.saves {
        reload(code, register, Anchor { base: SP, offset: first_step + offset });
    }
    // There is no red zone, so a signal handler may overwrite what the last step frees.
    for &(register, _) in &frame.saves {
        code.unwind(UnwindRule::RESTORED, register, 0);
    }
    move_stack_pointer(code, first_step, 0, true);
}

/// Moves the stack pointer between two depths below the incoming one, and tells unwinders if they go by it.
fn move_stack_pointer(code: &mut Code<'_>, from: i64, to: i64, is_tracked: bool) {
    if from != to {
        add_offset(code, SP, Anchor { base: SP, offset: from - to });
        if is_tracked {
            code.unwind(UnwindRule::FRAME_ADDRESS, SP, to);
        }
    }
}

/// Touches the top of the stack. A store could overwrite what is saved there.
fn probe(code: &mut Code<'_>) {
    code.push(make::lb(ZERO, 0, SP));
}
