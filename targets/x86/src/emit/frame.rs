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
//!
//! In a function that probes, the stack pointer is never a whole interval below the lowest byte that has been touched.
//! So the return address of a call is never more than one interval below that.

use tenon_sdk::{
    Anchor, Code, Context, Frame, FrameLayout, FramePolicy, Instruction, Operand, Register, Result, UnwindRule,
};
use tenon_x86_code::op;

use super::lines::{Line, Sink};
use crate::general::General;
use crate::operands::{ABSENT, Address};
use crate::select::BELOW;
use crate::table::register::{R11, R15, RAX, RBP, RSP, XMM0};
use crate::table::{TABLE, class, immediate, instruction, make, set};

pub(crate) const STACK_ALIGNMENT: u64 = 16;
/// With this many bytes, the far end of a frame may be out of a displacement's reach once the spills are added.
pub(crate) const HUGE_FRAME: u64 = 1 << 30;
const BASE_POINTER: Register = R15;
/// It is kept from allocation in a huge frame, and holds no argument of the C convention.
pub(crate) const FAR_POINTER: Register = R11;
const POLICY: FramePolicy = FramePolicy::new(RSP, STACK_ALIGNMENT)
    .with_frame_pointer(RBP, BASE_POINTER)
    .with_red_zone(128)
    .with_pushed_return_address(8);

/// What conventions other than System V's ask of a function's frame.
#[derive(Clone, Default)]
pub(crate) struct Demands {
    /// The registers that it keeps for its caller, with the general ones first.
    pub preserved: Option<Vec<Register>>,
    /// Whether calls overwrite these two, or pass something in them.
    pub needs_base_pointer: bool,
    pub needs_far_pointer: bool,
    /// Whether `FAR_POINTER` is kept from allocation.
    is_huge: bool,
}

pub(super) fn registers(context: &mut Context<'_>) -> Vec<Register> {
    let (mut registers, needs) = (POLICY.registers(context), context.frame_needs());
    if needs.locals_size.saturating_add(needs.outgoing_size).saturating_add(needs.locals_alignment) >= HUGE_FRAME / 2 {
        context.state::<Demands>().is_huge = true;
        registers.push(FAR_POINTER);
    }
    registers
}

fn is_pushed(register: Register) -> bool {
    register < XMM0
}

pub(super) fn lay_out(context: &mut Context<'_>) -> Result<FrameLayout> {
    let demands = context.state::<Demands>().clone();
    let saves = match &demands.preserved {
        Some(preserved) => preserved.iter().copied().filter(|&register| context.mentions(register)).collect(),
        None => context.saved_registers(),
    };
    let is_usual = saves.iter().all(|register| TABLE.set(set::PRESERVED).contains(register));
    let saves = saves.into_iter().map(|register| (register, if is_pushed(register) { 8 } else { 16 }));
    let frame = POLICY.lay_out(context, saves, false)?;
    let is_probed = probe_interval(&frame).is_some();
    if frame.realignment.is_some_and(|bytes| bytes > 1 << 31) {
        return Err("a stack variable cannot be aligned to more than 2 GiB".into());
    } else if frame.layout.size >= HUGE_FRAME && !demands.is_huge {
        return Err("the stack frame is too large".into());
    } else if demands.needs_base_pointer && frame.layout.locals.base == BASE_POINTER
        || demands.needs_far_pointer && (demands.is_huge || is_probed)
    {
        return Err("`preserve_nonecc` takes a register that this function's frame needs".into());
    }
    // An address is a byte shorter from `rbp` than from `rsp`, as long as its displacement takes one.
    let FrameLayout { size, mut locals, .. } = frame.layout;
    let from_frame_pointer = locals.offset + 16 - size as i64;
    if frame.has_frame_pointer && locals.base == RSP && frame.realignment.is_none() && from_frame_pointer >= -128 {
        locals = Anchor { base: RBP, offset: from_frame_pointer };
    }
    Ok(FrameLayout { locals, movable: is_usual && !frame.is_dynamic && !is_probed, ..frame.layout })
}

pub(super) fn read(register: Register) -> Operand {
    Operand::allocated(register, class::GPR64, false)
}

pub(super) fn written(register: Register) -> Operand {
    Operand::allocated(register, class::GPR64, true)
}

fn copy(code: &mut Code<'_>, to: Register, from: Register) {
    code.push(General::new(op!(mov)).operand(written(to)).operand(read(from)).made());
}

/// Puts the sum of a register and any number in another, or the same.
fn add_offset(code: &mut Code<'_>, to: Register, from: Register, offset: i64) {
    if immediate::S32.fits(offset) {
        code.push(make::lea64(to, from, ABSENT, offset));
    } else {
        code.push(make::constant64(FAR_POINTER, offset));
        code.push(make::lea64(to, from, read(FAR_POINTER).tagged(1), ABSENT));
    }
}

/// Puts an address in `FAR_POINTER`, and keeps the flags.
#[cold]
pub(super) fn reach_far<'o>(sink: &mut impl Sink<'o>, Anchor { base, offset }: Anchor) -> Result<()> {
    let [mut distance, mut sum] = [op!(movabs), op!(lea)].map(Line::new);
    distance.push_plain(sink.output(), written(FAR_POINTER));
    distance.push_plain(sink.output(), Operand::immediate(offset));
    sum.push_plain(sink.output(), written(FAR_POINTER));
    sum.push_memory(sink.output(), Address(read(base), read(FAR_POINTER).tagged(1), ABSENT), 0);
    sink.write(&distance).and_then(|()| sink.write(&sum))
}

/// Registers, each with the place where it is saved.
type Saves = [(Register, i64)];

/// The saved registers that are pushed, and the vector registers, which are stored below those.
fn saves(frame: &Frame) -> (&Saves, &Saves) {
    frame.saves.split_at(frame.saves.partition_point(|save| is_pushed(save.0)))
}

/// The bytes that the return address and the pushed registers take.
fn pushed_bytes(frame: &Frame) -> i64 {
    8 + 8 * saves(frame).0.len() as i64
}

/// The bytes below those.
fn rest(frame: &Frame) -> i64 {
    frame.layout.size as i64 - pushed_bytes(frame)
}

/// Saves or restores the vector registers. Only Windows' convention has any, and unwinders restore none.
fn move_vectors(code: &mut Code<'_>, frame: &Frame, are_saved: bool) {
    for &(register, offset) in saves(frame).1 {
        let (Anchor { base, offset: top }, register) =
            (frame.layout.incoming, Operand::allocated(register, class::XMM, !are_saved));
        add_offset(code, FAR_POINTER, base, top + offset);
        let (moved, at) = (General::new(op!(movups)), Address::from(FAR_POINTER, 0));
        code.push(
            if are_saved { moved.memory(at, 16).operand(register) } else { moved.operand(register).memory(at, 16) }
                .made(),
        );
    }
}

/// The interval of the probes that the prologue needs.
fn probe_interval(frame: &Frame) -> Option<i64> {
    let most = rest(frame) as u64 + frame.realignment.unwrap_or(0);
    frame.probe_interval.filter(|&interval| most >= interval).map(|interval| interval as i64)
}

/// Touches the top of the stack, and leaves it as it is.
pub(crate) fn probe() -> General {
    General::new(op!(or)).memory(Address::from(RSP, 0), 8).immediate(0)
}

fn realign(code: &mut Code<'_>, frame: &Frame, register: Register) {
    if let Some(alignment) = frame.realignment {
        code.push(make::and64(register, register, -(alignment as i64)));
    }
}

/// Moves the stack pointer to its place in steps. `FAR_POINTER` is one interval above that.
fn grow_in_steps(code: &mut Code<'_>, frame: &Frame, interval: i64) {
    add_offset(code, FAR_POINTER, RSP, -rest(frame));
    realign(code, frame, FAR_POINTER);
    add_offset(code, FAR_POINTER, FAR_POINTER, interval);
    if !frame.has_frame_pointer {
        code.unwind(UnwindRule::FRAME_ADDRESS, FAR_POINTER, frame.layout.size as i64 - interval);
    }
    let (again, test) = (code.label(), code.label());
    code.push(make::jump(Operand::symbol(test, 0)));
    code.place(again);
    code.push(make::sub64(RSP, RSP, interval));
    code.push(probe().made());
    code.place(test);
    code.push(make::cmp(read(RSP), read(FAR_POINTER)));
    code.push(make::branch(BELOW ^ 1, Operand::symbol(again, 0)));
    add_offset(code, RSP, FAR_POINTER, -interval);
}

pub(super) fn set_up(code: &mut Code<'_>) {
    let frame = code.frame();
    for &(register, offset) in saves(&frame).0 {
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
    if let Some(interval) = probe_interval(&frame) {
        grow_in_steps(code, &frame, interval);
    } else {
        match rest(&frame) {
            0 => {}
            8 => code.push(make::push(RAX)),
            bytes if immediate::S32.fits(bytes) => code.push(make::sub64(RSP, RSP, bytes)),
            bytes => add_offset(code, RSP, RSP, -bytes),
        }
        realign(code, &frame, RSP);
    }
    if !frame.has_frame_pointer && rest(&frame) != 0 {
        code.unwind(UnwindRule::FRAME_ADDRESS, RSP, frame.layout.size as i64);
    }
    for &(register, offset) in &saves(&frame).0[frame.has_frame_pointer.into()..] {
        code.unwind(UnwindRule::SAVED_AT, register, offset);
    }
    if frame.layout.locals.base == BASE_POINTER {
        copy(code, BASE_POINTER, RSP);
    }
    move_vectors(code, &frame, true);
}

/// Gives the base pointer, if there is one, the value that the prologue did.
pub(super) fn recover_base_pointer(code: &mut Code<'_>) {
    let frame = code.frame();
    if frame.layout.locals.base == BASE_POINTER {
        add_offset(code, BASE_POINTER, RBP, 16 - frame.layout.size as i64);
        realign(code, &frame, BASE_POINTER);
    }
}

pub(super) fn take_down(code: &mut Code<'_>) {
    let frame = code.frame();
    move_vectors(code, &frame, false);
    if frame.is_dynamic || frame.realignment.is_some() {
        add_offset(code, RSP, RBP, 16 - pushed_bytes(&frame));
    } else if rest(&frame) != 0 {
        match rest(&frame) {
            bytes if immediate::S32.fits(bytes) => code.push(make::sum64(RSP, RSP, bytes)),
            bytes => add_offset(code, RSP, RSP, bytes),
        }
        if !frame.has_frame_pointer {
            code.unwind(UnwindRule::FRAME_ADDRESS, RSP, pushed_bytes(&frame));
        }
    }
    for &(register, offset) in saves(&frame).0.iter().rev() {
        code.push(make::pop(register));
        if !frame.has_frame_pointer || register == RBP {
            code.unwind(UnwindRule::FRAME_ADDRESS, RSP, -offset - 8);
        }
        // What has been popped lies in the red zone if there is one, so its record may stand.
        if frame.red_zone == 0 {
            code.unwind(UnwindRule::RESTORED, register, 0);
        }
    }
}

/// Expands `StackTop` or `SetStackTop`.
pub(super) fn stack_top(code: &mut Code<'_>, row: Instruction, top: Operand) {
    let alignment = code.frame().realignment.unwrap_or(STACK_ALIGNMENT);
    let bytes = POLICY.outgoing_bytes(code).next_multiple_of(alignment) as i64;
    match row {
        instruction::STACK_TOP => add_offset(code, top.as_register(), RSP, bytes),
        _ => add_offset(code, RSP, top.as_register(), -bytes),
    }
}
