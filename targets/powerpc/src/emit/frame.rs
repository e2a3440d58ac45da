//! Stack frames. From the incoming stack pointer down: saved registers, locals, what dynamic allocation takes, the
//! parameters of calls, and the linkage area, whose first word points to the caller's frame.

use tenon_sdk::{Anchor, Code, Context, FrameFlags, FrameLayout, FrameNeeds, Operand, Register, UnwindRule};

use super::moves::{add_offset, class_of, load_constant};
use crate::table::register::{CR2, LR, R0, R1, R11, R12, R29, R30, R31};
use crate::table::{TABLE, class, instruction, make, set};
use crate::{PowerPc, variable};

/// A 64-bit function that calls nothing may use this much below the stack pointer.
const RED_ZONE: u64 = 288;
const STACK_ALIGNMENT: u64 = 16;
/// The largest frame whose every byte, and the caller's linkage area, a displacement reaches.
const NEAR_FRAME: u64 = 32_000;
/// The condition fields that a function must preserve, as the mask of `mtcrf`, and those of a `coldcc` one.
const PRESERVED_FIELDS: i64 = 0x38;
const ALL_FIELDS: i64 = 0xff;

/// A frame, which follows from the function's needs alone.
pub(super) struct Frame {
    needs: FrameNeeds,
    size: u64,
    /// The registers other than `lr`, with their offsets from the incoming stack pointer. The condition fields share
    /// one word.
    saves: Vec<(Register, i64)>,
    saves_link: bool,
    /// The offset of the locals from the stack pointer as the prologue leaves it.
    locals: i64,
    uses_got: bool,
    is_cold: bool,
    /// The bytes below the stack pointer that nothing else overwrites.
    red_zone: u64,
    /// The longest step that the stack pointer may take.
    longest_step: u64,
}

fn has_frame_pointer(needs: &FrameNeeds) -> bool {
    needs.flags.intersects(FrameFlags::DYNAMIC_ALLOCA | FrameFlags::FRAME_POINTER)
}

/// A frame that is aligned more than the stack is reaches its arguments through `r29`.
fn is_realigned(needs: &FrameNeeds) -> bool {
    needs.locals_alignment > STACK_ALIGNMENT
}

pub(super) fn frame_registers(context: &mut Context<'_>) -> Vec<Register> {
    let needs = context.frame_needs();
    let wanted = [
        (has_frame_pointer(&needs), R31),
        (context.variable(variable::USES_GOT) != 0, R30),
        (is_realigned(&needs), R29),
    ];
    wanted.into_iter().filter_map(|(is_wanted, register)| is_wanted.then_some(register)).collect()
}

impl Frame {
    /// Whether one `stdu` makes it, and the stack pointer then reaches all that is saved.
    fn is_simple(&self) -> bool {
        self.size <= NEAR_FRAME && !is_realigned(&self.needs) && self.size <= self.longest_step
    }

    pub fn layout(&self) -> FrameLayout {
        let base = if has_frame_pointer(&self.needs) { R31 } else { R1 };
        FrameLayout {
            size: self.size,
            locals: Anchor { base, offset: self.locals },
            incoming: if is_realigned(&self.needs) {
                Anchor { base: R29, offset: 0 }
            } else {
                Anchor { base, offset: self.size as i64 }
            },
            outgoing: Anchor { base: R1, offset: 0 },
            movable: self.is_simple() && !self.is_cold,
        }
    }
}

impl PowerPc {
    /// The bytes below the locals, and so below each dynamic allocation.
    pub(super) fn bottom_bytes(&self, needs: &FrameNeeds) -> u64 {
        needs.outgoing_size.max(self.linkage_bytes()).next_multiple_of(STACK_ALIGNMENT)
    }

    pub(super) fn frame(&self, context: &mut Context<'_>) -> Frame {
        let (needs, mut registers) = (context.frame_needs(), context.saved_registers());
        let is_cold = context.variable(variable::IS_COLD) != 0;
        if is_cold {
            let exists = |&&register: &&Register| self.has.altivec || class_of(register) != class::VR;
            registers.extend(
                TABLE.set(set::COLD_PRESERVED).iter().filter(exists).filter(|&&register| context.mentions(register)),
            );
            registers.sort_by_key(|&register| class_of(register) == class::CR);
        }
        let (mut saved_bytes, mut saves) = (0u64, Vec::<(Register, i64)>::with_capacity(registers.len()));
        for &register in registers.iter().filter(|&&register| register != LR) {
            let size = match class_of(register) {
                class::CR if saves.last().is_some_and(|last| class_of(last.0) == class::CR) => 0,
                class::VR => 16,
                class::FPR => 8,
                _ => self.word_bytes().into(),
            };
            saved_bytes = (saved_bytes + size).next_multiple_of(size.max(1));
            saves.push((register, -(saved_bytes as i64)));
        }
        let uses_got = context.variable(variable::USES_GOT) != 0;
        let saves_link = needs.flags.intersects(FrameFlags::CALLS | FrameFlags::RETURN_ADDRESS)
            || uses_got
            || registers.contains(&LR);
        let alignment = needs.locals_alignment.max(STACK_ALIGNMENT);
        let below = (saved_bytes + needs.locals_size).next_multiple_of(alignment);
        let red_zone = if self.is_64_bit && !needs.flags.contains(FrameFlags::NO_RED_ZONE) { RED_ZONE } else { 0 };
        let needs_frame = saves_link
            || has_frame_pointer(&needs)
            || is_realigned(&needs)
            || needs.flags.contains(FrameFlags::FRAME_ADDRESS);
        let longest_step = match context.variable(variable::PROBE_INTERVAL) {
            0 => u64::MAX,
            interval => interval as u64,
        };
        let (size, locals) = if needs_frame || below > red_zone.min(longest_step) {
            let bottom = self.bottom_bytes(&needs).next_multiple_of(alignment);
            (bottom + below, bottom as i64)
        } else {
            (0, -(below as i64))
        };
        Frame { needs, size, saves, saves_link, locals, uses_got, is_cold, red_zone, longest_step }
    }

    /// The register under which unwinders know a saved one. Only ELFv2's tell the condition fields apart.
    fn as_unwound(&self, register: Register) -> Register {
        if class_of(register) == class::CR && self.abi != crate::subtarget::Abi::ElfV2 { CR2 } else { register }
    }

    pub(super) fn set_up_frame(&self, code: &mut Code<'_>) {
        let frame = self.frame(code);
        let (size, link) = (frame.size as i64, self.return_address_offset());
        if frame.saves_link {
            code.push(make::mflr(R0));
            self.store_register(code, R0, Anchor { base: R1, offset: link });
        }
        let mut top = Anchor { base: R1, offset: size };
        if !frame.is_simple() {
            top = Anchor { base: R12, offset: 0 };
            code.push(make::mr(R12, R1));
            code.unwind(UnwindRule::FRAME_ADDRESS, R12, 0);
            self.grow_far(code, &frame);
        } else if size > 0 {
            self.memory(
                code,
                self.word_row(instruction::STWU, instruction::STDU),
                R1,
                Anchor { base: R1, offset: -size },
            );
            code.unwind(UnwindRule::FRAME_ADDRESS, R1, size);
        }
        for (position, &(register, offset)) in frame.saves.iter().enumerate() {
            let at = Anchor { offset: top.offset + offset, ..top };
            if class_of(register) != class::CR {
                self.store_register(code, register, at);
            } else if position == 0 || frame.saves[position - 1].1 != offset {
                code.push(make::mfcr(R0));
                self.memory(code, instruction::STW, R0, at);
            }
        }
        for (register, offset) in frame.saves_link.then_some((LR, link)).into_iter().chain(frame.saves.iter().copied())
        {
            code.unwind(UnwindRule::SAVED_AT, self.as_unwound(register), offset);
        }
        if is_realigned(&frame.needs) {
            code.push(make::mr(R29, R12));
        }
        if has_frame_pointer(&frame.needs) {
            code.push(make::mr(R31, R1));
        }
        let incoming = frame.layout().incoming;
        if incoming != top {
            code.unwind(UnwindRule::FRAME_ADDRESS, incoming.base, incoming.offset);
        }
        if frame.uses_got {
            self.find_table(code);
        }
    }

    /// Makes a large, realigned or probed frame. `r12` holds the incoming stack pointer. Each step stores that at the new
    /// stack pointer, which probes there; so no step is zero, which would overwrite the caller's back chain.
    fn grow_far(&self, code: &mut Code<'_>, frame: &Frame) {
        let update = crate::select::indexed(self.word_row(instruction::STWU, instruction::STDU));
        let grow = |code: &mut Code<'_>| code.emit(update, &[R12, R1, R0].map(Operand::register));
        let step = frame.longest_step;
        // Takes one step fewer than `r0` says. The condition register is left alone, since it is not saved yet.
        let repeat = |code: &mut Code<'_>| {
            let (again, test) = (code.label(), code.label());
            code.push(make::mtctr(R0));
            load_constant(code, R0, -(step as i64));
            code.push(make::b(Operand::symbol(test, 0)));
            code.place(again);
            grow(code);
            code.place(test);
            code.push(make::bdnz(Operand::symbol(again, 0)));
        };
        if is_realigned(&frame.needs) {
            // Down to the next multiple of the alignment or of the step, whichever is less, and on by whole steps.
            let alignment = frame.needs.locals_alignment;
            let [low, high] = [alignment.min(step), alignment].map(|bytes| i64::from(bytes.ilog2()));
            code.push(make::addi(R0, R1, -1));
            code.push(make::rlwinm(R0, R0, 0, 32 - low, 31));
            code.push(make::nor(R0, R0, R0));
            grow(code);
            if low < high {
                code.push(make::rlwinm(R0, R1, 32 - low, 32 - (high - low), 31));
                code.push(make::addic(R0, R0, 1));
                repeat(code);
            }
        }
        if !frame.size.is_multiple_of(step) {
            load_constant(code, R0, -((frame.size % step) as i64));
            grow(code);
        }
        if frame.size >= step {
            load_constant(code, R0, (frame.size / step + 1) as i64);
            repeat(code);
        }
    }

    pub(super) fn take_down_frame(&self, code: &mut Code<'_>) {
        let frame = self.frame(code);
        let mut top = Anchor { base: R1, offset: frame.size as i64 };
        if !frame.is_simple() || frame.needs.flags.contains(FrameFlags::DYNAMIC_ALLOCA) {
            top = Anchor { base: R11, offset: 0 };
            self.load_register(code, R11, Anchor { base: R1, offset: 0 });
        }
        if frame.layout().incoming.base != R1 || top.base != R1 {
            code.unwind(UnwindRule::FRAME_ADDRESS, top.base, top.offset);
        }
        if frame.saves_link {
            self.load_register(code, R0, Anchor { offset: top.offset + self.return_address_offset(), ..top });
            code.push(make::mtlr(R0));
        }
        for (position, &(register, offset)) in frame.saves.iter().enumerate() {
            let at = Anchor { offset: top.offset + offset, ..top };
            if class_of(register) != class::CR {
                self.load_register(code, register, at);
            } else if position == 0 || frame.saves[position - 1].1 != offset {
                self.memory(code, instruction::LWZ, R0, at);
                code.push(make::mtcrf(if frame.is_cold { ALL_FIELDS } else { PRESERVED_FIELDS }, R0));
            }
        }
        if frame.size > 0 {
            // Once the frame is gone, only the red zone keeps what was saved.
            for &(register, _) in frame.saves.iter().filter(|save| save.1.unsigned_abs() > frame.red_zone) {
                code.unwind(UnwindRule::RESTORED, self.as_unwound(register), 0);
            }
            add_offset(code, R1, top);
            code.unwind(UnwindRule::FRAME_ADDRESS, R1, 0);
        }
    }
}
