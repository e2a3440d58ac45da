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

use tenon_sdk::{Anchor, Code, Context, FrameFlags, FrameLayout, FrameNeeds, Register, Result, UnwindRule};

use crate::expand::{add_offset, load_constant, reload, spill};
use crate::table::register::{RA, S0, S1, SP, T1};
use crate::table::{immediate, make};

pub(crate) const STACK_ALIGNMENT: u64 = 16;
pub(crate) const FRAME_POINTER: Register = S0;
const LOCALS_POINTER: Register = S1;
const PAGE: i64 = 4096;

/// Offsets from the frame pointer.
pub(crate) const SAVED_RETURN_ADDRESS: i64 = -8;
pub(crate) const SAVED_FRAME_POINTER: i64 = -16;

/// The keys of two variables that lowering sets: the bytes of argument registers that it stores, and the offset of the
/// first variadic argument from the incoming stack pointer.
pub(crate) const VARIADIC_BYTES: u32 = 0;
pub(crate) const VARIADIC_OFFSET: u32 = 1;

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

/// Refuses to grow the stack by more than a page if the function's `probe-stack` attribute is set.
pub(crate) fn refuse_probes(attribute: Option<String>) -> Result<()> {
    attribute.map_or(Ok(()), |_| Err("stack probes are not supported on RISC-V".into()))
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
}

impl Frame {
    pub fn of(context: &mut Context<'_>) -> Result<Self> {
        let (needs, mut registers) = (context.frame_needs(), context.saved_registers());
        if (needs.flags.contains(FrameFlags::CALLS) || has_frame_pointer(&needs)) && !registers.contains(&RA) {
            registers.insert(0, RA);
        }
        let variadic = (context.variable(VARIADIC_BYTES) as u64).next_multiple_of(STACK_ALIGNMENT);
        let top = variadic + 8 * registers.len() as u64;
        let locals = needs.outgoing_size.next_multiple_of(needs.locals_alignment.max(STACK_ALIGNMENT));
        let size = (locals + needs.locals_size + top).next_multiple_of(STACK_ALIGNMENT) as i64;
        if size > PAGE {
            let function = context.function();
            refuse_probes(context.attribute(function, "probe-stack"))?;
        }
        let first_step = if immediate::S12.fits(size) { size } else { top.next_multiple_of(STACK_ALIGNMENT) as i64 };
        let saves = registers.into_iter().zip((1..).map(|position| -(variadic as i64) - 8 * position)).collect();
        Ok(Self { needs, size, first_step, saves, variadic: variadic as i64, locals: locals as i64 })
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
        FrameLayout { size: self.size as u64, locals, incoming, outgoing, movable: !is_dynamic(&self.needs) }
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
        move_stack_pointer(code, self.first_step, self.size, !has_frame_pointer(&self.needs));
        if is_realigned(&self.needs) {
            load_constant(code, T1, -(self.needs.locals_alignment as i64));
            code.push(make::and(SP, SP, T1));
            if is_dynamic(&self.needs) {
                code.push(make::mv(LOCALS_POINTER, SP));
            }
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
