//! Stack frames. From the incoming stack pointer down: saved registers, locals, what dynamic allocation takes, the
//! parameters of calls, and the linkage area, whose first word points to the caller's frame.

use tenon_sdk::{
    Anchor, Code, Context, Frame, FrameFlags, FrameLayout, FramePolicy, Operand, Register, Result, UnwindRule,
};

use super::moves::{add_offset, class_of, load_constant};
use crate::PowerPc;
use crate::subtarget::FunctionState;
use crate::table::register::{CR2, LR, R0, R1, R2, R11, R12, R29, R31};
use crate::table::{TABLE, class, instruction, make, set};

/// A 64-bit function that calls nothing may use this much below the stack pointer.
const RED_ZONE: u64 = 288;
const STACK_ALIGNMENT: u64 = 16;
/// The largest frame whose every byte, and the caller's linkage area, a displacement reaches.
const NEAR_FRAME: u64 = 32_000;
/// The condition fields that a function must preserve, as the mask of `mtcrf`, and those of a `coldcc` one.
const PRESERVED_FIELDS: i64 = 0x38;
const ALL_FIELDS: i64 = 0xff;

/// Whether one `stdu` makes the frame, and the stack pointer then reaches all that is saved.
fn is_simple(frame: &Frame) -> bool {
    frame.layout.size <= NEAR_FRAME.min(frame.probe_interval.unwrap_or(u64::MAX)) && frame.realignment.is_none()
}

/// Where the hash of the return address is, if there is one, and the registers that are saved.
fn split_hash(frame: &Frame) -> (Option<i64>, &[(Register, i64)]) {
    match &frame.saves[..] {
        [(R0, offset), rest @ ..] => (Some(*offset), rest),
        all => (None, all),
    }
}

impl PowerPc {
    pub(super) fn frame_policy(&self) -> FramePolicy {
        let policy = FramePolicy::new(R1, STACK_ALIGNMENT).with_back_chain(self.linkage_bytes(), R31, R29);
        policy.with_red_zone(if self.is_64_bit { RED_ZONE } else { 0 })
    }

    pub(super) fn plan_frame(&self, context: &mut Context<'_>) -> Result<FrameLayout> {
        let (needs, mut registers) = (context.frame_needs(), context.saved_registers());
        let state = context.state::<FunctionState>();
        let (is_cold, saves_link) = (
            state.is_cold,
            needs.flags.intersects(FrameFlags::CALLS | FrameFlags::RETURN_ADDRESS)
                || state.uses_got
                || registers.contains(&LR),
        );
        state.saves_link = saves_link;
        // Where the stack pointer moves, so does the place for the TOC pointer.
        state.saves_toc_once = state.restores_toc && !needs.flags.contains(FrameFlags::DYNAMIC_ALLOCA);
        if is_cold {
            let exists = |&&register: &&Register| self.has.altivec || class_of(register) != class::VR;
            registers.extend(
                TABLE.set(set::COLD_PRESERVED).iter().filter(exists).filter(|&&register| context.mentions(register)),
            );
            registers.sort_by_key(|&register| class_of(register) == class::CR);
        }
        // `lr` is saved in the caller's frame, and the condition fields share one word.
        let mut previous = class::GPR;
        let with_size = |register| match (std::mem::replace(&mut previous, class_of(register)), class_of(register)) {
            (class::CR, class::CR) => (register, 0),
            (_, class::VR) => (register, 16),
            (_, class::FPR) => (register, 8),
            _ => (register, self.word_bytes().into()),
        };
        let saves = registers.into_iter().filter(|&register| register != LR).map(with_size);
        // The hash of the return address comes first, and is listed as `r0`.
        let hash = (saves_link && self.has.return_protection).then_some((R0, 8));
        let frame = self.frame_policy().lay_out(context, hash.into_iter().chain(saves), saves_link)?;
        if (!self.is_64_bit && frame.layout.size >= 1 << 31) || needs.locals_alignment >= 1 << 31 {
            return Err("the stack frame is too large".into());
        }
        Ok(FrameLayout { movable: is_simple(&frame) && !is_cold, ..frame.layout })
    }

    /// The register under which unwinders know a saved one. Only ELFv2's tell the condition fields apart.
    fn as_unwound(&self, register: Register) -> Register {
        if class_of(register) == class::CR && self.abi != crate::subtarget::Abi::ElfV2 { CR2 } else { register }
    }

    pub(super) fn set_up_frame(&self, code: &mut Code<'_>) {
        let (frame, FunctionState { saves_link, uses_got, saves_toc_once, .. }) = (code.frame(), *code.state());
        let (hash, saves) = split_hash(&frame);
        let (size, link) = (frame.layout.size as i64, self.return_address_offset());
        if saves_link {
            code.push(make::mflr(R0));
            self.store_register(code, R0, Anchor { base: R1, offset: link });
        }
        if let Some(offset) = hash {
            code.push(make::hashst(R0, offset, R1));
        }
        let mut top = Anchor { base: R1, offset: size };
        if !is_simple(&frame) {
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
        for (position, &(register, offset)) in saves.iter().enumerate() {
            let at = Anchor { offset: top.offset + offset, ..top };
            if class_of(register) != class::CR {
                self.store_register(code, register, at);
            } else if position == 0 || saves[position - 1].1 != offset {
                code.push(make::mfcr(R0));
                self.memory(code, instruction::STW, R0, at);
            }
        }
        for (register, offset) in saves_link.then_some((LR, link)).into_iter().chain(saves.iter().copied()) {
            code.unwind(UnwindRule::SAVED_AT, self.as_unwound(register), offset);
        }
        if frame.realignment.is_some() {
            code.push(make::mr(R29, R12));
        }
        if frame.has_frame_pointer {
            code.push(make::mr(R31, R1));
        }
        let incoming = frame.layout.incoming;
        if incoming != top {
            code.unwind(UnwindRule::FRAME_ADDRESS, incoming.base, incoming.offset);
        }
        if saves_toc_once {
            code.push(make::std(R2, self.toc_offset(), R1));
        }
        if uses_got {
            self.find_table(code);
        }
    }

    /// Makes a large, realigned or probed frame. `r12` holds the incoming stack pointer. Each step stores that at the new
    /// stack pointer, which probes there; so no step is zero, which would overwrite the caller's back chain.
    fn grow_far(&self, code: &mut Code<'_>, frame: &Frame) {
        let update = crate::select::indexed(self.word_row(instruction::STWU, instruction::STDU));
        let grow = |code: &mut Code<'_>| code.emit(update, &[R12, R1, R0].map(Operand::register));
        let step = frame.probe_interval.unwrap_or(u64::MAX);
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
        if let Some(alignment) = frame.realignment {
            // Down to the next multiple of the alignment or of the step, whichever is less, and on by whole steps.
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
        if !frame.layout.size.is_multiple_of(step) {
            load_constant(code, R0, -((frame.layout.size % step) as i64));
            grow(code);
        }
        if frame.layout.size >= step {
            load_constant(code, R0, (frame.layout.size / step + 1) as i64);
            repeat(code);
        }
    }

    pub(super) fn take_down_frame(&self, code: &mut Code<'_>) {
        let (frame, FunctionState { saves_link, is_cold, .. }) = (code.frame(), *code.state());
        let (hash, saves) = split_hash(&frame);
        let mut top = Anchor { base: R1, offset: frame.layout.size as i64 };
        if !is_simple(&frame) || frame.is_dynamic {
            top = Anchor { base: R11, offset: 0 };
            self.load_register(code, R11, Anchor { base: R1, offset: 0 });
        }
        if frame.layout.incoming.base != R1 || top.base != R1 {
            code.unwind(UnwindRule::FRAME_ADDRESS, top.base, top.offset);
        }
        if saves_link {
            self.load_register(code, R0, Anchor { offset: top.offset + self.return_address_offset(), ..top });
            code.push(make::mtlr(R0));
        }
        for (position, &(register, offset)) in saves.iter().enumerate() {
            let at = Anchor { offset: top.offset + offset, ..top };
            if class_of(register) != class::CR {
                self.load_register(code, register, at);
            } else if position == 0 || saves[position - 1].1 != offset {
                self.memory(code, instruction::LWZ, R0, at);
                code.push(make::mtcrf(if is_cold { ALL_FIELDS } else { PRESERVED_FIELDS }, R0));
            }
        }
        if frame.layout.size > 0 {
            // Once the frame is gone, only the red zone keeps what was saved.
            for &(register, _) in saves.iter().filter(|save| save.1.unsigned_abs() > frame.red_zone) {
                code.unwind(UnwindRule::RESTORED, self.as_unwound(register), 0);
            }
            add_offset(code, R1, top);
            code.unwind(UnwindRule::FRAME_ADDRESS, R1, 0);
        }
        if let Some(offset) = hash {
            code.push(make::mflr(R0));
            code.push(make::hashchk(R0, offset, R1));
        }
    }
}
