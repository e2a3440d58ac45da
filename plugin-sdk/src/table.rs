//! A target's instruction table as static data, and the printer and encoder that work from it.
//!
//! `tenon-rules` generates the data; `docs/rules.md` is its reference. Only generated code makes these structures,
//! and a later release may add fields to them.

use std::fmt::Write;

use crate::{
    Attribute, Builder, Code, Description, Instruction, Operand, OperandKind, Properties, Register, RegisterClass,
    RegisterSet, Result, Selector, Traits, Type, Value,
};

/// The most operands that an encoding can draw on.
#[doc(hidden)]
pub const ENCODED_OPERANDS: usize = 8;

/// Everything that a target's rule files declare, each list in the order of its numbering.
#[derive(Debug)]
pub struct Table {
    /// The registers.
    pub registers: &'static [RegisterRow],
    /// The register classes.
    pub classes: &'static [Class],
    /// The members of each register set.
    pub sets: &'static [&'static [Register]],
    /// The name and traits of each of the target's own operations.
    pub operations: &'static [(&'static str, Traits)],
    /// The file and line of each rule.
    pub rules: &'static [&'static str],
    /// The instructions.
    pub rows: &'static [Row],
    #[doc(hidden)]
    pub non_exhaustive: (),
}

/// A register.
#[derive(Debug)]
pub struct RegisterRow {
    /// Its name.
    pub name: &'static str,
    /// Its number in an encoding.
    pub number: u16,
    /// Its number in unwind tables.
    pub dwarf: Option<u16>,
    /// It overlaps the registers that share one of these.
    pub units: &'static [u16],
    /// Whether assembly spells it as its number alone.
    pub numeric: bool,
    #[doc(hidden)]
    pub non_exhaustive: (),
}

/// A register class.
#[derive(Debug)]
pub struct Class {
    /// Its name.
    pub name: &'static str,
    /// Its members, in the order that allocation tries them.
    pub members: &'static [Register],
    /// The number of every register of the target, as an operand of this class.
    pub numbers: &'static [u16],
    #[doc(hidden)]
    pub non_exhaustive: (),
}

/// The numbers that an immediate operand may be: the multiples of `step` from `least` to `greatest`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Immediate {
    /// Its name.
    pub name: &'static str,
    /// The least.
    pub least: i64,
    /// The greatest.
    pub greatest: i64,
    /// A power of two.
    pub step: i64,
    #[doc(hidden)]
    pub non_exhaustive: (),
}

impl Immediate {
    /// Whether it may be `number`.
    #[inline]
    pub const fn fits(&self, number: i64) -> bool {
        self.least <= number && number <= self.greatest && number & (self.step - 1) == 0
    }
}

/// An instruction.
#[derive(Debug)]
pub struct Row {
    /// Its name in the table.
    pub name: &'static str,
    /// What the host must know of it.
    pub properties: Properties,
    /// Its operands. Its clobbers follow these.
    pub operands: &'static [OperandRow],
    /// Its assembly text; empty if it has none.
    pub syntax: &'static [Syntax],
    /// Its machine code.
    pub encoding: Option<Encoding>,
    /// Further facts, each a key and a value.
    pub attributes: &'static [(Attribute, i64)],
    #[doc(hidden)]
    pub non_exhaustive: (),
}

/// One operand of an instruction.
#[derive(Debug)]
pub struct OperandRow {
    /// Its name in the table.
    pub name: &'static str,
    /// What it may be.
    pub kind: Kind,
    /// Whether it is an output.
    pub written: bool,
    /// The position of the output that it is tied to.
    pub tied: Option<usize>,
    #[doc(hidden)]
    pub non_exhaustive: (),
}

/// What an operand may be.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Kind {
    /// A register of this class.
    Register(RegisterClass),
    /// One of these numbers, or a symbol, slot or edge that stands for one.
    Immediate(&'static Immediate),
    /// All remaining operands.
    List,
}

impl Kind {
    /// The numbers that an immediate may be.
    pub fn range(self) -> Option<&'static Immediate> {
        if let Self::Immediate(range) = self { Some(range) } else { None }
    }
}

/// A piece of an instruction's assembly text.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Syntax {
    /// Itself.
    Text(&'static str),
    /// The operand at this position, in a style that the target prints, or with no style, in the usual way.
    Operand(usize, &'static str),
}

/// How an instruction becomes machine code.
#[derive(Clone, Copy, Debug)]
pub struct Encoding {
    /// Its length.
    pub bytes: usize,
    /// Its bits, given the number of each operand.
    #[doc(hidden)]
    pub bits: fn(&[i64; ENCODED_OPERANDS]) -> u64,
    #[doc(hidden)]
    pub non_exhaustive: (),
}

impl Table {
    /// Describes all of the table, given the size and alignment of each class's spill slot, and whether it exists.
    #[doc(hidden)]
    pub fn describe(&self, description: &mut Description<'_>, classes: &[(u32, u32, bool)]) {
        for register in self.registers {
            description.register(register.name, register.units, register.dwarf);
        }
        for (class, &(size, alignment, exists)) in self.classes.iter().zip(classes) {
            description.class(class.name, if exists { class.members } else { &[] }, size, alignment);
        }
        for set in self.sets {
            description.register_set(set);
        }
        for &(name, traits) in self.operations {
            description.operation(name, traits);
        }
        for row in self.rows {
            let instruction = description.instruction(row.name, row.properties);
            for &(key, value) in row.attributes.iter().filter(|attribute| attribute.0 < Attribute::FIRST_TARGET) {
                description.attribute(instruction, key, value);
            }
        }
        for rule in self.rules {
            description.rule(rule);
        }
    }

    /// The row of one of the target's instructions.
    #[inline]
    pub fn row(&self, instruction: Instruction) -> &'static Row {
        &self.rows[instruction.index()]
    }

    /// The members of a set.
    pub fn set(&self, set: RegisterSet) -> &'static [Register] {
        self.sets[set.index()]
    }

    /// The register with this name.
    pub fn register(&self, name: &str) -> Option<Register> {
        self.registers.iter().position(|register| register.name == name).map(|index| Register(index as u16))
    }

    /// The value of an instruction's attribute.
    pub fn attribute(&self, instruction: Instruction, key: Attribute) -> Option<i64> {
        self.row(instruction).attributes.iter().find(|attribute| attribute.0 == key).map(|attribute| attribute.1)
    }

    #[inline]
    fn number(&self, operand: Operand, kind: Kind) -> u16 {
        match kind {
            Kind::Register(class) => self.classes[class.index()].numbers[operand.id as usize],
            _ => self.registers[operand.id as usize].number,
        }
    }

    /// Writes an instruction's text, with no indent or newline. The table prints physical registers and untagged numbers.
    /// `escape` prints every other operand, a list, and any that has a style: it gets the style, and the operands from
    /// that one on.
    pub fn print<W: Write>(
        &self,
        instruction: Instruction,
        operands: &[Operand],
        out: &mut W,
        mut escape: impl FnMut(&mut W, &'static str, &[Operand]) -> Result<()>,
    ) -> Result<()> {
        let row = self.row(instruction);
        if row.syntax.is_empty() {
            return Err(format!("the instruction {} has no assembly text", row.name).into());
        }
        for &piece in row.syntax {
            let written = match piece {
                Syntax::Text(text) => out.write_str(text),
                Syntax::Operand(position, style) => {
                    let kind = row.operands[position].kind;
                    match operands.get(position).filter(|_| style.is_empty() && !matches!(kind, Kind::List)) {
                        Some(&operand) if operand.kind == OperandKind::REGISTER => {
                            match &self.registers[operand.id as usize] {
                                register if !register.numeric => out.write_str(register.name),
                                _ => out.write_str(itoa::Buffer::new().format(self.number(operand, kind))),
                            }
                        }
                        Some(operand) if operand.kind == OperandKind::IMMEDIATE && operand.tag == 0 => {
                            out.write_str(itoa::Buffer::new().format(operand.value))
                        }
                        _ => Ok(escape(out, style, &operands[position..])?),
                    }
                }
            };
            written.map_err(|error| error.to_string())?;
        }
        Ok(())
    }

    /// An instruction's bits, and its length in bytes. `resolve` gives the number for a symbol, slot or edge, and
    /// records its relocation. A number out of its operand's range is an error.
    pub fn encode(
        &self,
        instruction: Instruction,
        operands: &[Operand],
        mut resolve: impl FnMut(Operand, &'static Immediate) -> Result<i64>,
    ) -> Result<(u64, usize)> {
        let row = self.row(instruction);
        let encoding = row.encoding.ok_or_else(|| format!("the instruction {} has no encoding", row.name))?;
        let mut numbers = [0; ENCODED_OPERANDS];
        for ((number, operand), declared) in numbers.iter_mut().zip(operands).zip(row.operands) {
            *number = match (declared.kind, operand.kind) {
                (Kind::List, _) => break,
                (kind, OperandKind::REGISTER) => self.number(*operand, kind).into(),
                (Kind::Immediate(range), OperandKind::IMMEDIATE) if !range.fits(operand.value) => {
                    return Err(
                        format!("{} is out of range for `{}` of {}", operand.value, declared.name, row.name).into()
                    );
                }
                (_, OperandKind::IMMEDIATE) => operand.value,
                (Kind::Immediate(range), _) => resolve(*operand, range)?,
                _ => return Err(format!("`{}` of {} must be a register", declared.name, row.name).into()),
            };
        }
        Ok(((encoding.bits)(&numbers), encoding.bytes))
    }
}

/// An instruction with its operands, as a generated constructor makes it.
#[derive(Clone, Copy, Debug)]
pub struct Made<Operands> {
    /// Its row.
    pub instruction: Instruction,
    /// Its operands, then its clobbers.
    pub operands: Operands,
}

/// The operands of a row that has a list, with room for the results that a call adds.
#[doc(hidden)]
#[inline]
pub fn joined(parts: [&[Operand]; 3]) -> Vec<Operand> {
    let mut operands = Vec::with_capacity(parts.iter().map(|part| part.len()).sum::<usize>() + 2);
    parts.into_iter().for_each(|part| operands.extend_from_slice(part));
    operands
}

/// What a constructor takes for an operand: a [`Value`], a [`Register`], a number, an [`Instruction`] or an [`Operand`].
pub trait Argument {
    /// The operand, given the role, class and fixed register that the table declares for a virtual register there.
    fn operand(self, declared: Operand) -> Operand;
}

impl Argument for Value {
    #[inline]
    fn operand(self, declared: Operand) -> Operand {
        Operand { id: self.0, ..declared }
    }
}

impl Argument for Register {
    #[inline]
    fn operand(self, declared: Operand) -> Operand {
        Operand::allocated(self, RegisterClass(declared.detail), declared.is_def())
    }
}

impl Argument for i64 {
    #[inline]
    fn operand(self, _: Operand) -> Operand {
        Operand::immediate(self)
    }
}

impl Argument for Instruction {
    /// Its number, for a pseudo-instruction to be told which row to become.
    #[inline]
    fn operand(self, _: Operand) -> Operand {
        Operand::immediate(self.0.into())
    }
}

impl Argument for Operand {
    /// A plain read in no class takes what the table declares; any other operand stays as it is.
    #[inline]
    fn operand(self, declared: Operand) -> Operand {
        let is_plain = self.kind == OperandKind::USE && self.detail == RegisterClass::NONE.0 && self.value < 0;
        if is_plain { Operand { id: self.id, tag: self.tag, ..declared } } else { self }
    }
}

impl Selector<'_> {
    /// Appends an instruction from a generated constructor.
    #[inline]
    pub fn push(&mut self, made: Made<impl AsRef<[Operand]>>) {
        self.emit(made.instruction, made.operands.as_ref());
    }

    /// The register for output `position` of the instruction that computes `value`, of type `ty`: one of the node's
    /// results, or a temporary if it has too few.
    #[doc(hidden)]
    #[inline]
    pub fn definition(&mut self, value: Value, ty: Type, position: usize) -> Value {
        match (ty, position) {
            (Type::TUPLE, _) => self.result(value, position),
            (Type::VOID, _) | (_, 1..) => self.temporary(),
            _ => value,
        }
    }
}

impl Builder<'_> {
    /// [`Builder::machine`] for an instruction from a generated constructor, whose outputs are [`Value::NONE`].
    pub fn push(&mut self, made: Made<impl AsRef<[Operand]>>, results: &[Type]) -> Value {
        self.machine(made.instruction, Properties::NONE, made.operands.as_ref(), results)
    }
}

impl Code<'_> {
    /// Appends an instruction from a generated constructor.
    #[inline]
    pub fn push(&mut self, made: Made<impl AsRef<[Operand]>>) {
        self.emit(made.instruction, made.operands.as_ref());
    }
}
