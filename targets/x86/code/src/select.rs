//! Finds the form of a mnemonic that takes the arguments.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::form::{Form, Operand, class::*, flag};
use crate::table::{FORMS, OPERANDS};
use crate::{Argument, Bank, Base, Error, Instruction, Memory, Register};

/// Forms that have been found, by a hash of what they were found for: that key, above the form's position.
static FOUND: [AtomicU64; 1024] = [const { AtomicU64::new(0) }; _];

/// No class at all for a register that does not exist.
#[inline]
fn register_class(register: Register) -> u64 {
    match (register.bank, register.number) {
        (_, 16..) => 0,
        (Bank::Quad, 0) => RAX,
        (Bank::Quad, _) => QUAD,
        (Bank::Double, 0) => EAX,
        (Bank::Double, _) => DOUBLE,
        (Bank::Word, 0) => AX,
        (Bank::Word, 2) => DX,
        (Bank::Word, _) => WORD,
        (Bank::Byte, 0) => AL,
        (Bank::Byte, 1) => CL,
        (Bank::Byte, _) => BYTE,
        (Bank::Xmm, _) => XMM,
        (Bank::Ymm, _) => YMM,
        (Bank::Control, _) => CONTROL,
        (_, 8..) | (Bank::Segment, 6..) => 0,
        (Bank::HighByte, _) => BYTE,
        (Bank::Stack, 0) => ST0,
        (Bank::Stack, _) => STACK,
        (Bank::Mmx, _) => MMX,
        (Bank::Segment, 4) => FS,
        (Bank::Segment, 5) => GS,
        (Bank::Segment, _) => SEGMENT,
        (Bank::Debug, _) => DEBUG,
    }
}

/// No class at all for an address that the machine cannot compute.
#[inline]
fn memory_class(memory: &Memory) -> u64 {
    if let Base::Register(16..) = memory.base {
        return 0;
    }
    if let Some(index) = memory.index {
        if memory.base == Base::Rip || index.number >= 16 || !matches!(memory.scale, 1 | 2 | 4 | 8) {
            return 0;
        }
        match index.bank {
            Bank::Quad if index.number != 4 => {}
            Bank::Xmm => return XMM_INDEXED,
            Bank::Ymm => return YMM_INDEXED,
            _ => return 0,
        }
    }
    match memory.bytes {
        0 => UNSIZED,
        1 => M1,
        2 => M2,
        4 => M4,
        8 => M8,
        10 => M10,
        16 => M16,
        32 => M32,
        _ => OTHER_SIZE,
    }
}

#[inline]
#[allow(clippy::match_overlapping_arm)]
pub(crate) fn class(argument: &Argument) -> u64 {
    match argument {
        Argument::Register(register) => register_class(*register),
        Argument::Memory(memory) => memory_class(memory),
        Argument::Immediate(value) => match value {
            1 => ONE,
            -0x80..=0x7f => I8,
            0x80..=0xff => U8,
            0xff80..=0xffff => TOP16,
            -0x8000..=0xffff => I16_OR_U16,
            -0x8000_0000..=0x7fff_ffff => I32,
            0xffff_ff80..=0xffff_ffff => TOP32,
            0..=0xffff_ffff => U32,
            _ => I64,
        },
        Argument::Symbolic => SYMBOLIC,
        Argument::Target => TARGET,
        Argument::ShortTarget => SHORT_TARGET,
    }
}

impl Form {
    #[inline]
    pub(crate) fn operand(&self, at: usize) -> &'static Operand {
        &OPERANDS[self.operands[at] as usize]
    }

    #[inline]
    pub(crate) fn has(&self, flag: u16) -> bool {
        self.flags & flag != 0
    }
}

impl Instruction<'_> {
    /// The forms that take the arguments, the shortest first.
    #[inline]
    pub(crate) fn forms(&self) -> impl Iterator<Item = &'static Form> {
        let mut classes = [if self.arguments.len() > 4 { 0 } else { ABSENT }; 4];
        for (slot, argument) in classes.iter_mut().zip(self.arguments.iter().take(4)) {
            *slot = if *slot == 0 { 0 } else { class(argument) };
        }
        self.mnemonic.forms().iter().filter(move |form| {
            (0..4).all(|at| form.operand(at).classes & classes[at] != 0)
                && !(form.has(flag::TURN) && self.is_shorter_turned())
        })
    }

    /// The shortest form that takes the arguments.
    #[inline]
    pub(crate) fn form(&self) -> Result<&'static Form, Error> {
        if self.arguments.len() > 4 {
            return self.search(None);
        }
        // Each class takes seven bits, which are not all zero.
        let digit = |argument| u64::from(class(argument).trailing_zeros()) + 1;
        let classes = self.arguments.iter().fold(0, |classes, argument| classes << 7 | digit(argument));
        let key = (u64::from(self.mnemonic.0) + 1) << 28 | classes;
        let entry = &FOUND[(key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - FOUND.len().ilog2())) as usize];
        match entry.load(Ordering::Relaxed) {
            found if found >> 16 == key => Ok(&FORMS[usize::from(found as u16)]),
            _ => self.search(Some((entry, key))),
        }
    }

    /// Finds the form, and keeps it in `entry` under a key if the classes of the arguments alone decide it.
    #[inline(never)]
    fn search(&self, entry: Option<(&AtomicU64, u64)>) -> Result<&'static Form, Error> {
        let form = self.forms().next().ok_or_else(|| self.error("the instruction does not take these operands"))?;
        if let (Some((entry, key)), Some(position)) = (entry, FORMS.element_offset(form))
            && !self.mnemonic.forms().iter().any(|form| form.has(flag::TURN))
        {
            entry.store(key << 16 | position as u64, Ordering::Relaxed);
        }
        Ok(form)
    }

    /// The short VEX prefix extends `reg` but not `r/m`.
    fn is_shorter_turned(&self) -> bool {
        matches!(self.arguments, [Argument::Register(to), .., Argument::Register(from)] if to.number < 8 && from.number >= 8)
    }
}
