//! What a target declares besides its rules. A name is declared before it is used, and once.

use std::collections::HashSet;

use tenon_abi::{Traits, Type};

use crate::{
    cursor::{Cursor, named},
    instruction::{Compound, Format, Instruction},
    source::Result,
};

/// Named things in the order of their declaration, which is also their numbering.
pub(crate) struct Names<T>(pub Vec<(String, T)>);

impl<T> Default for Names<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Names<T> {
    pub fn position(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|entry| entry.0 == name)
    }

    pub fn get(&self, name: &str) -> Option<&T> {
        self.position(name).map(|position| &self.0[position].1)
    }

    fn add(&mut self, name: &str, item: T, cursor: &Cursor<'_>) -> Result<()> {
        if self.position(name).is_some() {
            return Err(cursor.error(format!("`{name}` is declared twice")));
        }
        self.0.push((name.to_owned(), item));
        Ok(())
    }
}

pub(crate) struct Register {
    pub number: i64,
    pub dwarf: Option<i64>,
    pub units: Vec<usize>,
    pub numeric: bool,
}

#[derive(Default)]
pub(crate) struct Class {
    /// Empty if it may hold any.
    pub types: Vec<Type>,
    pub members: Vec<usize>,
    /// If not empty, a register's number in this class is its position here.
    pub numbers: Vec<usize>,
    pub size: String,
    pub alignment: String,
    /// Whether the subtarget has its members, as Rust.
    pub requires: String,
}

/// The multiples of `step` from `least` to `greatest`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Range {
    pub least: i64,
    pub greatest: i64,
    pub step: i64,
}

impl Range {
    pub const ANY: Self = Self { least: i64::MIN, greatest: i64::MAX, step: 1 };

    pub fn only(value: i64) -> Self {
        Self { least: value, greatest: value, step: 1 }
    }

    pub fn within(self, other: Self) -> bool {
        let step = if self.least == self.greatest { self.least } else { self.step };
        other.least <= self.least && self.greatest <= other.greatest && step % other.step == 0
    }

    pub fn meets(self, other: Self) -> bool {
        let step = i128::from(self.step.max(other.step));
        i128::from(self.greatest.min(other.greatest)).div_euclid(step) * step >= self.least.max(other.least).into()
    }
}

#[derive(Default)]
pub(crate) struct Model {
    pub target: Option<String>,
    pub registers: Names<Register>,
    pub classes: Names<Class>,
    pub sets: Names<Vec<usize>>,
    pub types: Names<Vec<Type>>,
    pub immediates: Names<Range>,
    /// A class, and the method that turns a value into the operand.
    pub operands: Names<(usize, String)>,
    pub compounds: Names<Compound>,
    /// The number of operands, and the traits.
    pub operations: Names<(usize, Traits)>,
    pub attributes: Names<()>,
    pub formats: Names<Format>,
    pub instructions: Names<Instruction>,
    /// The capitalized names that may follow a colon, which must not be confused.
    kinds: HashSet<String>,
}

impl Model {
    pub fn declare(&mut self, keyword: &str, cursor: &mut Cursor<'_>) -> Result<()> {
        if keyword == "register" {
            return self.declare_registers(cursor);
        }
        let name = cursor.name()?;
        let is_kind = matches!(keyword, "class" | "types" | "immediate" | "operand");
        if is_kind && (matches!(name, "Any" | "Node" | "Condition") || !self.kinds.insert(name.to_owned())) {
            return Err(cursor.error(format!("`{name}` is declared twice")));
        }
        if matches!(keyword, "set" | "types" | "immediate" | "operand") {
            cursor.expect("=")?;
        }
        match keyword {
            "target" if self.target.is_some() => return Err(cursor.error("`target` is declared twice")),
            "target" => self.target = Some(name.to_owned()),
            "class" => self.classes.add(name, self.read_class(cursor)?, cursor)?,
            "set" => self.sets.add(name, self.read_registers(cursor)?, cursor)?,
            "types" => self.types.add(name, self.read_types(cursor)?, cursor)?,
            "immediate" => self.immediates.add(name, read_range(cursor)?, cursor)?,
            "attribute" => self.attributes.add(name, (), cursor)?,
            "format" => self.formats.add(name, Format::read(cursor)?, cursor)?,
            "inst" => self.instructions.add(name, Instruction::read(self, cursor)?, cursor)?,
            "operand" if cursor.at("(") => self.compounds.add(name, Compound::read(self, cursor)?, cursor)?,
            "operand" => {
                let class = self.classes.position(cursor.name()?).ok_or_else(|| cursor.error("expected a class"))?;
                cursor.expect("via")?;
                self.operands.add(name, (class, cursor.name()?.to_owned()), cursor)?;
            }
            "operation" => {
                let count = cursor.list("(", ")", Cursor::name)?.len();
                let mut traits = Traits::NONE;
                while let Some(found) = cursor.peek_name().and_then(|name| named(Traits::NAMED, name)) {
                    cursor.name()?;
                    traits |= found;
                }
                self.operations.add(name, (count, traits), cursor)?;
            }
            _ => return Err(cursor.error(format!("`{keyword}` does not start a statement"))),
        }
        cursor.finish()
    }

    pub fn range(&self, name: &str) -> Option<Range> {
        if name == "Any" { Some(Range::ANY) } else { self.immediates.get(name).copied() }
    }

    fn declare_registers(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let names = read_names(cursor)?;
        let (mut number, mut dwarf, mut numeric, mut parts) = (0, None, false, Vec::new());
        while !cursor.at_end() {
            match cursor.name()? {
                "number" => number = cursor.number()?,
                "dwarf" => dwarf = Some(cursor.number()?),
                "numeric" => numeric = true,
                "overlaps" => parts = self.read_registers(cursor)?,
                other => return Err(cursor.error(format!("a register has no `{other}`"))),
            }
        }
        if !parts.len().is_multiple_of(names.len()) {
            return Err(cursor.error("each register must overlap the same number of others"));
        }
        let each = parts.len() / names.len();
        for (position, name) in names.iter().enumerate() {
            let parts = &parts[position * each..][..each];
            let mut units: Vec<_> = parts.iter().flat_map(|&part| self.registers.0[part].1.units.clone()).collect();
            if units.is_empty() {
                units.push(self.registers.0.iter().flat_map(|known| &known.1.units).max().map_or(0, |last| last + 1));
            }
            let offset = position as i64;
            let register =
                Register { number: number + offset, dwarf: dwarf.map(|first| first + offset), units, numeric };
            self.registers.add(name, register, cursor)?;
        }
        Ok(())
    }

    fn read_class(&self, cursor: &mut Cursor<'_>) -> Result<Class> {
        let mut class = Class::default();
        if cursor.eat(":") {
            class.types = self.read_types(cursor)?;
        }
        if cursor.eat("=") {
            class.members = self.read_registers(cursor)?;
        }
        cursor.expect("size")?;
        class.size = cursor.rust()?;
        class.alignment = if cursor.eat("align") { cursor.rust()? } else { class.size.clone() };
        if cursor.eat("numbers") {
            class.numbers = self.read_registers(cursor)?;
        }
        class.requires = if cursor.eat("requires") { cursor.rust()? } else { "true".into() };
        Ok(class)
    }

    /// Reads registers, ranges of them, and the members of classes and sets.
    fn read_registers(&self, cursor: &mut Cursor<'_>) -> Result<Vec<usize>> {
        let mut registers = Vec::new();
        for name in read_names(cursor)? {
            match self.sets.get(&name).or(self.classes.get(&name).map(|class| &class.members)) {
                Some(members) => registers.extend(members),
                None => registers.push(self.register(&name, cursor)?),
            }
        }
        Ok(registers)
    }

    pub fn register(&self, name: &str, cursor: &Cursor<'_>) -> Result<usize> {
        self.registers.position(name).ok_or_else(|| cursor.error(format!("`{name}` is not a register")))
    }

    pub fn is_type(&self, name: &str) -> bool {
        self.types.get(name).is_some() || name.parse::<Type>().is_ok()
    }

    /// Reads `i32|Float`.
    pub fn read_types(&self, cursor: &mut Cursor<'_>) -> Result<Vec<Type>> {
        let types = cursor.separated("|", |cursor| {
            let name = cursor.name()?;
            match self.types.get(name) {
                Some(types) => Ok(types.clone()),
                None => Ok(vec![name.parse().map_err(|message: String| cursor.error(message))?]),
            }
        })?;
        Ok(types.concat())
    }
}

/// Reads `a, r3..r12, r31..r14`.
pub(crate) fn read_names(cursor: &mut Cursor<'_>) -> Result<Vec<String>> {
    fn numbered(name: &str) -> Option<(&str, i32)> {
        let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        Some((stem, name[stem.len()..].parse().ok()?))
    }
    let names = cursor.separated(",", |cursor| {
        let first = cursor.name()?;
        if !cursor.eat("..") {
            return Ok(vec![first.to_owned()]);
        }
        match (numbered(first), numbered(cursor.name()?)) {
            (Some((stem, from)), Some((same, to))) if stem == same => Ok((0..=(to - from).abs())
                .map(|step| format!("{stem}{}", from + step * (to - from).signum()))
                .collect()),
            _ => Err(cursor.error("the ends of a range of registers may differ only in their numbers")),
        }
    })?;
    Ok(names.concat())
}

/// Reads `signed 16`, `unsigned 5` or `1..31`, then an optional `step 4`.
fn read_range(cursor: &mut Cursor<'_>) -> Result<Range> {
    let signed = cursor.eat("signed");
    let (least, greatest) = if signed || cursor.eat("unsigned") {
        match cursor.number()? {
            bits @ 1..=63 if signed => (-1 << (bits - 1), !(-1 << (bits - 1))),
            bits @ 1..=63 => (0, !(-1 << bits)),
            _ => return Err(cursor.error("a width is from 1 to 63 bits")),
        }
    } else {
        let least = cursor.number()?;
        cursor.expect("..")?;
        (least, cursor.number()?)
    };
    let step = if cursor.eat("step") { cursor.number()? } else { 1 };
    if least > greatest || step < 1 || step.count_ones() != 1 {
        return Err(cursor.error("a range must not be empty, and its step is a power of two"));
    }
    Ok(Range { least, greatest: greatest - greatest.rem_euclid(step), step })
}
