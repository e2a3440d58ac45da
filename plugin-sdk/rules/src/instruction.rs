//! Reads the rows of the instruction table, and the bit-field formats that encode them.

use tenon_abi::{Attribute, Properties};

use crate::{
    cursor::{Cursor, named},
    model::{Model, Range, read_names},
    source::Result,
};

/// A layout of bit fields.
pub(crate) struct Format {
    pub parameters: Vec<String>,
    /// Most significant first: the parameter or number, the lowest bit taken from it, and how many.
    pub fields: Vec<(String, i64, i64)>,
}

impl Format {
    pub fn read(cursor: &mut Cursor<'_>) -> Result<Self> {
        let parameters = cursor.list("(", ")", |cursor| cursor.name().map(str::to_owned))?;
        cursor.expect("=")?;
        let mut fields = Vec::new();
        while !cursor.at_end() {
            let source = match cursor.at_number() {
                true => format!("{}_i64", cursor.number()?),
                false => {
                    let name = cursor.name()?.to_owned();
                    if !parameters.contains(&name) {
                        return Err(cursor.error(format!("`{name}` is not a parameter of the format")));
                    }
                    name
                }
            };
            let (high, low) = if cursor.eat("[") {
                let high = cursor.number()?;
                let low = if cursor.eat(":") { cursor.number()? } else { high };
                cursor.expect("]")?;
                (high, low)
            } else {
                cursor.expect(":")?;
                (cursor.number()? - 1, 0)
            };
            if !(0..=high).contains(&low) || high > 62 {
                return Err(cursor.error("a field is `name:WIDTH` or `name[HIGH:LOW]`, within 63 bits"));
            }
            fields.push((source, low, high - low + 1));
        }
        let format = Self { parameters, fields };
        match format.bits() {
            bits @ 8..=64 if bits % 8 == 0 => Ok(format),
            bits => Err(cursor.error(format!("the fields take {bits} bits, which is not 1 to 8 whole bytes"))),
        }
    }

    pub fn bits(&self) -> i64 {
        self.fields.iter().map(|field| field.2).sum()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Input,
    Tied(usize),
    Output,
    Early,
    /// An early output that is never a rule's result.
    Scratch,
}

pub(crate) enum Kind {
    /// A class, and the method that turns a rule's value into the operand.
    Register(usize, Option<String>),
    Immediate(String, Range),
    /// All remaining operands.
    List,
}

pub(crate) struct Operand {
    pub name: String,
    pub role: Role,
    pub kind: Kind,
    pub fixed: Option<usize>,
}

impl Operand {
    pub fn is_input(&self) -> bool {
        matches!(self.role, Role::Input | Role::Tied(_))
    }

    fn read(model: &Model, earlier: &[Operand], cursor: &mut Cursor<'_>) -> Result<Self> {
        let roles = [("out", Role::Output), ("early", Role::Early), ("scratch", Role::Scratch)];
        let mut role = roles.iter().find(|role| cursor.eat(role.0)).map_or(Role::Input, |role| role.1);
        let name = cursor.name()?.to_owned();
        cursor.expect(":")?;
        let kind = if cursor.eat("...") {
            Kind::List
        } else {
            let kind = cursor.name()?;
            let class = model.classes.position(kind).map(|class| Kind::Register(class, None));
            let through = model.operands.get(kind).map(|(class, method)| Kind::Register(*class, Some(method.clone())));
            let immediate = model.range(kind).map(|range| Kind::Immediate(kind.to_owned(), range));
            let unknown = || cursor.error(format!("`{kind}` is not a class, an immediate or an operand"));
            class.or(through).or(immediate).ok_or_else(unknown)?
        };
        let mut fixed = None;
        if cursor.eat("=") {
            let other = cursor.name()?;
            match earlier.iter().position(|operand| operand.name == other && !operand.is_input()) {
                Some(position) if role == Role::Input => role = Role::Tied(position),
                _ => fixed = Some(model.register(other, cursor)?),
            }
        }
        if (role != Role::Input || fixed.is_some()) && !matches!(kind, Kind::Register(..)) {
            return Err(cursor.error(format!("`{name}` must be a register")));
        }
        if earlier.iter().any(|operand| operand.name == name || matches!(operand.kind, Kind::List)) {
            return Err(cursor.error(format!("`{name}` is declared twice, or follows a list")));
        }
        Ok(Self { name, role, kind, fixed })
    }
}

pub(crate) enum Syntax {
    Text(String),
    /// An operand's position, and the style that it is printed in.
    Operand(usize, String),
}

#[derive(Default)]
pub(crate) struct Instruction {
    pub operands: Vec<Operand>,
    pub syntax: Vec<Syntax>,
    /// A format, and its arguments as Rust.
    pub encoding: Option<(String, Vec<String>)>,
    pub properties: Properties,
    /// Rust expressions of operands.
    pub clobbers: Vec<String>,
    /// Each with the Rust expression of its value.
    pub attributes: Vec<(Attribute, String)>,
    pub requires: Option<String>,
}

impl Instruction {
    pub fn read(model: &Model, cursor: &mut Cursor<'_>) -> Result<Self> {
        let mut row = Self::default();
        cursor
            .list("(", ")", |cursor| Operand::read(model, &row.operands, cursor).map(|new| row.operands.push(new)))?;
        if let Some(text) = cursor.string() {
            row.read_syntax(text, cursor)?;
        }
        if cursor.eat("=") {
            row.read_encoding(model, cursor)?;
        }
        while !cursor.at_end() {
            let word = cursor.name()?;
            let own = model.attributes.position(word).map(|index| Attribute(Attribute::FIRST_TARGET.0 + index as u32));
            // What the target declares comes first, so that a later release can name more without changing its meaning.
            if let Some(property) = named(Properties::NAMED, word).filter(|_| own.is_none()) {
                row.properties |= property;
            } else if let Some(key) = own.or(named(Attribute::NAMED, word)) {
                let value = if cursor.at_number() || cursor.at("{") { cursor.rust()? } else { "1".to_owned() };
                row.attributes.push((key, value));
            } else if word == "requires" {
                if row.requires.is_some() {
                    return Err(cursor.error("`requires` is given twice; join the conditions with `&&`"));
                }
                row.requires = Some(cursor.rust()?).filter(|condition| condition != "{true}");
            } else if word == "clobbers" {
                for name in read_names(cursor)? {
                    row.clobbers.push(match model.sets.position(&name) {
                        Some(set) => format!("sdk::Operand::clobber_set(sdk::RegisterSet({set}))"),
                        None => format!("sdk::Operand::clobber(sdk::Register({}))", model.register(&name, cursor)?),
                    });
                }
            } else {
                return Err(cursor.error(format!("`{word}` is not a property or an attribute")));
            }
        }
        Ok(row)
    }

    fn position(&self, name: &str, cursor: &Cursor<'_>) -> Result<usize> {
        let position = self.operands.iter().position(|operand| operand.name == name);
        position.ok_or_else(|| cursor.error(format!("`{name}` is not an operand of the instruction")))
    }

    fn read_syntax(&mut self, mut text: &str, cursor: &Cursor<'_>) -> Result<()> {
        let mut plain = String::new();
        while let Some(at) = text.find(['{', '}']) {
            plain.push_str(&text[..at]);
            text = &text[at..];
            if text.starts_with("{{") || text.starts_with("}}") {
                plain.push_str(&text[..1]);
                text = &text[2..];
                continue;
            }
            let hole = text.strip_prefix('{').and_then(|text| text.split_once('}'));
            let (hole, rest) = hole.ok_or_else(|| cursor.error("a brace that is printed is written twice"))?;
            let (name, style) = hole.split_once(':').unwrap_or((hole, ""));
            let operand = Syntax::Operand(self.position(name, cursor)?, style.to_owned());
            self.syntax.extend([Syntax::Text(std::mem::take(&mut plain)), operand]);
            text = rest;
        }
        self.syntax.push(Syntax::Text(plain + text));
        self.syntax.retain(|piece| !matches!(piece, Syntax::Text(text) if text.is_empty()));
        Ok(())
    }

    fn read_encoding(&mut self, model: &Model, cursor: &mut Cursor<'_>) -> Result<()> {
        let name = cursor.name()?;
        let format = model.formats.get(name).ok_or_else(|| cursor.error(format!("`{name}` is not a format")))?;
        let arguments = cursor.list("(", ")", |cursor| match cursor.peek_name() {
            Some(name) => self.position(name, cursor).and_then(|_| cursor.name()).map(str::to_owned),
            None => cursor.rust(),
        })?;
        if arguments.len() != format.parameters.len() {
            return Err(cursor.error(format!("the format `{name}` takes {} arguments", format.parameters.len())));
        }
        for (argument, parameter) in arguments.iter().zip(&format.parameters) {
            let fields = format.fields.iter().filter(|field| field.0 == *parameter);
            let bits = fields.map(|field| field.1 + field.2).max().unwrap_or(0);
            if argument.parse().is_ok_and(|number: i64| !(-1..=0).contains(&(number >> bits))) {
                return Err(cursor.error(format!("{argument} does not fit in the field `{parameter}`")));
            }
        }
        self.encoding = Some((name.to_owned(), arguments));
        Ok(())
    }
}
