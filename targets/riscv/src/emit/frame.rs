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

use tenon_sdk::{Anchor, Code, Context, FrameFlags, FrameLayout, FrameNeeds, Operand, Register, UnwindRule};

use super::expand::{add_offset, load_constant, reload, spill};
use crate::table::register::{RA, S0, S1, SP, T0, T1, ZERO};
use crate::table::{immediate, make};

pub(crate) const STACK_ALIGNMENT: u64 = 16;
pub(crate) const FRAME_POINTER: Register = S0;
const LOCALS_POINTER: Register = S1;

/// Offsets from the frame pointer.
pub(crate) const SAVED_RETURN_ADDRESS: i64 = -8;
pub(crate) const SAVED_FRAME_POINTER: i64 = -16;

/// The keys of two variables that lowering sets: the bytes of argument registers that it stores, and the offset of the
/// first variadic argument from the incoming stack pointer.
pub(crate) const VARIADIC_BYTES: u32 = 0;
pub(crate) const VARIADIC_OFFSET: u32 = 1;
/// The key of the most bytes by which the stack may grow untouched, or of zero if the function does not probe.
pub(crate) const PROBE_INTERVAL: u32 = 2;

fn is_realigned(needs: &FrameNeeds) -> bool {
    needs.locals_alignment > STACK_ALIGNMENT
}

fn is_dynamic(needs: &FrameNeeds) -> bool {
    needs.flags.contains(FrameFlags::DYNAMIC_ALLOCA)
}

fn has_frame_pointer(needs: &FrameNeeds) -> bool {
    let asking = FrameFlags::FRAME_POINTER | FrameFlags::FRAME_ADDRESS | FrameFlags::RETURN_ADDRESS;
    needs.flags.intersects(asking) || is_dynamic(needs) || is_realigned(needs)
}

/// The registers that a frame with these needs keeps from allocation.
pub(crate) fn registers(needs: &FrameNeeds) -> Vec<Register> {
    let frame = has_frame_pointer(needs).then_some(FRAME_POINTER);
    frame.into_iter().chain((is_dynamic(needs) && is_realigned(needs)).then_some(LOCALS_POINTER)).collect()
}

/// The bytes at the bottom of the stack, which calls use.
pub(crate) fn outgoing_bytes(needs: &FrameNeeds) -> i64 {
    needs.outgoing_size.next_multiple_of(STACK_ALIGNMENT) as i64
}

/// A frame, which follows from the function's needs alone.
pub(crate) struct Frame {
    needs: FrameNeeds,
    size: i64,
    /// How far the stack pointer has moved when registers are saved: all the way, if offsets still reach them then.
    first_step: i64,
    /// Each saved register, and its offset from the incoming stack pointer.
    saves: Vec<(Register, i64)>,
    /// The offset of the incoming stack pointer from the frame pointer.
    variadic: i64,
    /// The offset of the locals from the stack pointer as the prologue leaves it.
    locals: i64,
    probe_interval: i64,
}

impl Frame {
    pub fn of(context: &mut Context<'_>) -> Self {
        let (needs, mut registers) = (context.frame_needs(), context.saved_registers());
        if (needs.flags.contains(FrameFlags::CALLS) || has_frame_pointer(&needs)) && !registers.contains(&RA) {
            registers.insert(0, RA);
        }
        let variadic = (context.variable(VARIADIC_BYTES) as u64).next_multiple_of(STACK_ALIGNMENT);
        let top = variadic + 8 * registers.len() as u64;
        let locals = needs.outgoing_size.next_multiple_of(needs.locals_alignment.max(STACK_ALIGNMENT));
        let size = (locals + needs.locals_size + top).next_multiple_of(STACK_ALIGNMENT) as i64;
        let probe_interval = context.variable(PROBE_INTERVAL);
        let is_one_step = immediate::S12.fits(size) && (probe_interval == 0 || size <= probe_interval);
        let first_step = if is_one_step { size } else { top.next_multiple_of(STACK_ALIGNMENT) as i64 };
        let saves = registers.into_iter().zip((1..).map(|position| -(variadic as i64) - 8 * position)).collect();
        Self { needs, size, first_step, saves, variadic: variadic as i64, locals: locals as i64, probe_interval }
    }

    /// Whether what follows the first step is made in a loop, which takes `t0`.
    fn probes_in_loop(&self) -> bool {
        self.probe_interval != 0 && (self.size - self.first_step > self.probe_interval || is_realigned(&self.needs))
    }

    pub fn layout(&self) -> FrameLayout {
        let incoming = match has_frame_pointer(&self.needs) {
            true => Anchor { base: FRAME_POINTER, offset: self.variadic },
            false => Anchor { base: SP, offset: self.size },
        };
        let locals = match (is_dynamic(&self.needs), is_realigned(&self.needs)) {
            (false, _) => Anchor { base: SP, offset: self.locals },
            (true, false) => Anchor { base: FRAME_POINTER, offset: self.variadic - self.size + self.locals },
            (true, true) => Anchor { base: LOCALS_POINTER, offset: self.locals },
        };
        let outgoing = Anchor { base: SP, offset: 0 };
        let movable = !is_dynamic(&self.needs) && !self.probes_in_loop();
        FrameLayout { size: self.size as u64, locals, incoming, outgoing, movable }
    }

    pub fn set_up(&self, code: &mut Code<'_>) {
        move_stack_pointer(code, 0, self.first_step, true);
        for &(register, offset) in &self.saves {
            spill(code, register, Anchor { base: SP, offset: self.first_step + offset });
        }
        for &(register, offset) in &self.saves {
            code.unwind(UnwindRule::SAVED_AT, register, offset);
        }
        if has_frame_pointer(&self.needs) {
            code.push(make::addi(FRAME_POINTER, SP, self.first_step - self.variadic));
            code.unwind(UnwindRule::FRAME_ADDRESS, FRAME_POINTER, self.variadic);
        }
        if self.probe_interval != 0 && self.first_step != 0 {
            probe(code);
        }
        if self.probes_in_loop() {
            self.grow_in_steps(code);
        } else {
            move_stack_pointer(code, self.first_step, self.size, !has_frame_pointer(&self.needs));
            self.realign(code, SP);
        }
        if self.probe_interval != 0 && (self.size != self.first_step || is_realigned(&self.needs)) {
            probe(code);
        }
        if is_realigned(&self.needs) && is_dynamic(&self.needs) {
            code.push(make::mv(LOCALS_POINTER, SP));
        }
    }

    fn realign(&self, code: &mut Code<'_>, register: Register) {
        if is_realigned(&self.needs) {
            load_constant(code, T1, -(self.needs.locals_alignment as i64));
            code.push(make::and(register, register, T1));
        }
    }

    /// Moves the stack pointer from the first step to its place. `t0` is one interval above that.
    fn grow_in_steps(&self, code: &mut Code<'_>) {
        let (interval, is_tracked) = (self.probe_interval, !has_frame_pointer(&self.needs));
        add_offset(code, T0, Anchor { base: SP, offset: self.first_step - self.size });
        self.realign(code, T0);
        add_offset(code, T0, Anchor { base: T0, offset: interval });
        if is_tracked {
            code.unwind(UnwindRule::FRAME_ADDRESS, T0, self.size - interval);
        }
        let (again, test) = (code.label(), code.label());
        code.push(make::j(Operand::symbol(test, 0)));
        code.place(again);
        add_offset(code, SP, Anchor { base: SP, offset: -interval });
        probe(code);
        code.place(test);
        code.push(make::bltu(T0, SP, Operand::symbol(again, 0)));
        add_offset(code, SP, Anchor { base: T0, offset: -interval });
        if is_tracked {
            code.unwind(UnwindRule::FRAME_ADDRESS, SP, self.size);
        }
    }

    pub fn take_down(&self, code: &mut Code<'_>) {
        if has_frame_pointer(&self.needs) {
            code.push(make::addi(SP, FRAME_POINTER, self.variadic - self.first_step));
            code.unwind(UnwindRule::FRAME_ADDRESS, SP, self.first_step);
        } else {
            move_stack_pointer(code, self.size, self.first_step, true);
        }
        for &(register, offset) in &self.saves {
            reload(code, register, Anchor { base: SP, offset: self.first_step + offset });
        }
        // There is no red zone, so a signal handler may overwrite what the last step frees.
        for &(register, _) in &self.saves {
            code.unwind(UnwindRule::RESTORED, register, 0);
        }
        move_stack_pointer(code, self.first_step, 0, true);
    }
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
