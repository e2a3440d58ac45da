//! Counting the registers and the stack that arguments take, and finding the variadic ones.

use crate::{Access, Builder, Opcode, Part, Register, SlotKind, Type, Value, frame::FrameState};

/// The argument registers of one kind, which are handed out in order.
#[derive(Clone, Copy, Debug)]
pub struct ArgumentRegisters<'a> {
    registers: &'a [Register],
    taken: usize,
}

impl<'a> ArgumentRegisters<'a> {
    /// These registers, with none taken.
    pub const fn new(registers: &'a [Register]) -> Self {
        Self { registers, taken: 0 }
    }

    /// Takes the next register for a value of type `ty`, if one is left.
    pub fn take(&mut self, ty: Type) -> Option<Part> {
        self.take_register().map(|register| Part::Register(ty, register))
    }

    /// Takes the next register, if one is left.
    pub fn take_register(&mut self) -> Option<Register> {
        let register = *self.left().first()?;
        self.taken += 1;
        Some(register)
    }

    /// Takes `count` registers, or all that are left.
    pub fn skip(&mut self, count: usize) {
        self.taken += count.min(self.left().len());
    }

    /// Skips registers until a multiple of `count` are taken, or all are.
    pub fn align(&mut self, count: usize) {
        self.taken = self.taken.next_multiple_of(count).min(self.registers.len());
    }

    /// How many are taken.
    pub fn taken(&self) -> usize {
        self.taken
    }

    /// Those that are not taken.
    pub fn left(&self) -> &'a [Register] {
        &self.registers[self.taken..]
    }
}

/// The bytes of stack that arguments have taken.
#[derive(Clone, Copy, Debug, Default)]
pub struct ArgumentStack(u64);

impl ArgumentStack {
    /// Takes the next place for a value of type `ty`, which is aligned to its size.
    pub fn take(&mut self, ty: Type) -> Part {
        Part::Stack(ty, self.take_bytes(ty.bytes().into(), ty.bytes().into()))
    }

    /// Takes `size` bytes at the next multiple of `alignment`, and gives their offset.
    pub fn take_bytes(&mut self, size: u64, alignment: u64) -> u64 {
        let offset = self.0.next_multiple_of(alignment);
        self.0 = offset + size;
        offset
    }

    /// The end of what is taken.
    pub fn size(&self) -> u64 {
        self.0
    }
}

impl Builder<'_> {
    /// At the entry of a variadic function whose `va_list` is a pointer to words: stores the `registers` that no
    /// parameter took just below the variadic arguments in memory, so that all form one array. Those in memory start
    /// `in_memory` bytes above the incoming stack pointer. [`FramePolicy`](crate::FramePolicy) makes room for
    /// the part of the array that lies below that pointer, and [`Builder::start_variadic`] points to it.
    pub fn save_variadic_words(&mut self, registers: &[Register], in_memory: u64) {
        let word = self.pointer_type(0);
        let size = u64::from(word.bytes());
        let start = in_memory as i64 - (size * registers.len() as u64) as i64;
        self.state::<FrameState>().variadic_start = Some(start);
        for (&register, offset) in registers.iter().zip((start..).step_by(size as usize)) {
            let (value, slot) = (self.live_in(register, word), self.slot(SlotKind::INCOMING, offset, size, size));
            let address = self.slot_address(slot);
            self.store(value, address, Access::new(word, size));
        }
    }

    /// The replacement for `value`, if it is a `VA_START` in a function that called [`Builder::save_variadic_words`].
    pub fn start_variadic(&mut self, value: Value) -> Option<Value> {
        let node = Some(self.node(value)).filter(|node| node.opcode == Opcode::VA_START)?;
        let (start, word) = (self.state::<FrameState>().variadic_start?, self.pointer_type(0));
        let size = word.bytes().into();
        let slot = self.slot(SlotKind::INCOMING, start, size, size);
        let first = self.slot_address(slot);
        Some(self.store(first, node.operands[0], Access::new(word, size)))
    }
}
