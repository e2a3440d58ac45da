//! Any instruction of the opcode table, made from its mnemonic and its operands.
//!
//! Add the operands in Intel's order, with a result first. They describe themselves by their classes and marks, so a few
//! rows serve for all such instructions, and differ only in what they let the allocator do.

use tenon_sdk::table::Made;
use tenon_sdk::{Builder, Instruction, Operand, Properties, RegisterClass, Selector, Type, Value};
use tenon_x86_code::Mnemonic;

use crate::operands::{ABSENT, Address, tag};
use crate::table::instruction;

const CAPACITY: usize = 14;

/// What an instruction reads where the machine takes a register, memory or a constant alike.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Source {
    /// A register, which the allocator may replace by its spill slot, or an immediate.
    Operand(Operand),
    /// So many bytes of memory; zero if the other operands decide.
    Memory(Address, u32),
    /// The same for memory that never changes.
    Constant(Address),
}

#[derive(Clone, Copy, Debug)]
#[must_use]
pub(crate) struct General {
    row: Instruction,
    properties: Properties,
    /// The mnemonic comes last.
    operands: [Operand; CAPACITY],
    count: usize,
}

impl AsRef<[Operand]> for General {
    fn as_ref(&self) -> &[Operand] {
        &self.operands[..self.count]
    }
}

impl General {
    #[inline]
    pub fn new(mnemonic: Mnemonic) -> Self {
        let mut operands = [ABSENT; CAPACITY];
        operands[0] = Operand::immediate(mnemonic.0.into()).tagged(tag::MNEMONIC);
        Self { row: instruction::GENERAL, properties: Properties::NONE, operands, count: 1 }
    }

    #[inline]
    pub fn operand(mut self, operand: Operand) -> Self {
        self.operands[self.count] = std::mem::replace(&mut self.operands[self.count - 1], operand);
        self.count += 1;
        self
    }

    #[inline]
    pub fn write(self, value: Value, class: RegisterClass) -> Self {
        self.operand(Operand::write(value, class))
    }

    #[inline]
    pub fn read(self, value: Value, class: RegisterClass) -> Self {
        self.operand(Operand::read(value, class))
    }

    #[inline]
    pub fn immediate(self, number: i64) -> Self {
        self.operand(Operand::immediate(number))
    }

    /// An operand or a clobber that the machine's instruction does not name.
    #[inline]
    pub fn hidden(self, operand: Operand) -> Self {
        self.operand(operand.tagged(tag::HIDDEN))
    }

    /// The old value of the first operand's register.
    #[inline]
    pub fn tied(self, value: Value, class: RegisterClass) -> Self {
        self.hidden(Operand::tied(value, class, 0))
    }

    /// An address. It does not say whether the instruction loads or stores.
    #[inline]
    pub fn memory(mut self, at: Address, bytes: u32) -> Self {
        let last = self.count - 1;
        let added = [at.0.tagged(tag::ADDRESS + bytes as u8), at.1, at.2, self.operands[last]];
        self.operands[last..last + 4].copy_from_slice(&added);
        self.count += 3;
        self
    }

    /// The one input that the machine can take from memory.
    #[inline]
    pub fn source(self, source: Source) -> Self {
        use instruction::{GENERAL_FOLDING0, GENERAL_FOLDING1, GENERAL_FOLDING2, GENERAL_FOLDING3};
        match source {
            Source::Memory(at, bytes) => self.memory(at, bytes).with(Properties::LOADS),
            Source::Constant(at) => self.memory(at, 0),
            Source::Operand(operand) => {
                let rows = [GENERAL_FOLDING0, GENERAL_FOLDING1, GENERAL_FOLDING2, GENERAL_FOLDING3];
                self.as_row(rows.get(self.count - 1).copied().unwrap_or(self.row)).operand(operand)
            }
        }
    }

    #[inline]
    pub fn with(self, properties: Properties) -> Self {
        Self { properties: self.properties | properties, ..self }
    }

    /// Chooses another of the general rows. Do that last.
    #[inline]
    pub fn as_row(self, row: Instruction) -> Self {
        Self { row, ..self }
    }

    pub fn locked(mut self) -> Self {
        self.operands[self.count - 1].value |= tag::LOCKED;
        self
    }

    /// Appends it to the instructions of the node being selected.
    #[inline]
    pub fn select(self, selector: &mut Selector<'_>) {
        selector.emit_with(self.row, self.properties, self.as_ref());
    }

    /// Adds it to the graph. Its definitions name [`Value::NONE`], and give `results`.
    pub fn build(self, builder: &mut Builder<'_>, results: &[Type]) -> Value {
        builder.machine(self.row, self.properties, self.as_ref(), results)
    }

    /// As final code, of physical registers.
    pub fn made(self) -> Made<Self> {
        Made { instruction: self.row, operands: self }
    }
}
