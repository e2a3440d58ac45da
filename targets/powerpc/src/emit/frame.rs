//! Stack frames. From the incoming stack pointer down: saved registers, locals, what dynamic allocation takes, the
//! parameters of calls, and the linkage area, whose first word points to the caller's frame.

use tenon_sdk::{Anchor, Code, Context, FrameFlags, FrameLayout, FrameNeeds, Register, UnwindRule};

use super::moves::{add_offset, class_of, load_constant};
use crate::legalize::PAGE;
use crate::modifier::Modifier;
use crate::table::register::{CR2, LR, R0, R1, R11, R12, R29, R30, R31};
use crate::table::{class, instruction, make};
use crate::{PowerPc, variable};

/// A 64-bit function that calls nothing may use this much below the stack pointer.
const RED_ZONE: u64 = 288;
const STACK_ALIGNMENT: u64 = 16;
/// The largest frame whose every byte, and the caller's linkage area, a displacement reaches.
const NEAR_FRAME: u64 = 32_000;
/// The condition fields that a function must preserve, as the mask of `mtcrf`.
const PRESERVED_FIELDS: i64 = 0x38;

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
    probes: bool,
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
        self.size <= NEAR_FRAME && !is_realigned(&self.needs) && !self.probes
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
            movable: self.is_simple(),
        }
    }
}

impl PowerPc {
    /// The bytes below the locals, and so below each dynamic allocation.
    pub(super) fn bottom_bytes(&self, needs: &FrameNeeds) -> u64 {
        needs.outgoing_size.max(self.linkage_bytes()).next_multiple_of(STACK_ALIGNMENT)
    }

    pub(super) fn frame(&self, context: &mut Context<'_>) -> Frame {
        let (needs, registers) = (context.frame_needs(), context.saved_registers());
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
        let (size, locals) = if needs_frame || below > red_zone {
            let bottom = self.bottom_bytes(&needs).next_multiple_of(alignment);
            (bottom + below, bottom as i64)
        } else {
            (0, -(below as i64))
        };
        let function = context.function();
        let probes = size > PAGE as u64 && context.attribute(function, "probe-stack").is_some();
        Frame { needs, size, saves, saves_link, locals, uses_got, probes }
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
            // Only ELFv2's unwinder tells the condition fields apart.
            let is_whole = class_of(register) == class::CR && self.abi != crate::subtarget::Abi::ElfV2;
            code.unwind(UnwindRule::SAVED_AT, if is_whole { CR2 } else { register }, offset);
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
            code.push(make::link_to_next());
            code.push(make::mflr(R30));
            let table = code.external("_GLOBAL_OFFSET_TABLE_");
            code.push(make::addis(R30, R30, Modifier::RelativeHigh.of(tenon_sdk::Operand::symbol(table, 4))));
            code.push(make::addi(R30, R30, Modifier::RelativeLow.of(tenon_sdk::Operand::symbol(table, 8))));
        }
    }

    /// Makes a large, realigned or probed frame. `r12` holds the incoming stack pointer.
    fn grow_far(&self, code: &mut Code<'_>, frame: &Frame) {
        let update = crate::select::indexed(self.word_row(instruction::STWU, instruction::STDU));
        let grow = |code: &mut Code<'_>| code.emit(update, &[R12, R1, R0].map(tenon_sdk::Operand::register));
        if is_realigned(&frame.needs) {
            // The step is never zero, which would overwrite the caller's back chain.
            let alignment = frame.needs.locals_alignment as i64;
            code.push(make::rlwinm(R0, R1, 0, 32 - i64::from(alignment.ilog2()), 31));
            code.push(if alignment > 0xffff {
                make::oris(R0, R0, alignment >> 16)
            } else {
                make::ori(R0, R0, alignment)
            });
            code.push(make::neg(R0, R0));
            grow(code);
        }
        let pages = if frame.probes { frame.size as i64 / PAGE } else { 0 };
        if pages * PAGE != frame.size as i64 {
            load_constant(code, R0, pages * PAGE - frame.size as i64);
            grow(code);
        }
        if pages > 0 {
            let again = code.label();
            load_constant(code, R0, pages);
            code.push(make::mtctr(R0));
            load_constant(code, R0, -PAGE);
            code.place(again);
            grow(code);
            code.push(make::bdnz(tenon_sdk::Operand::symbol(again, 0)));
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
                code.push(make::mtcrf(PRESERVED_FIELDS, R0));
            }
        }
        if frame.size > 0 {
            add_offset(code, R1, top);
            code.unwind(UnwindRule::FRAME_ADDRESS, R1, 0);
        }
    }
}
