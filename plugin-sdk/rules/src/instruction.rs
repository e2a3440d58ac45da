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

#[derive(Clone)]
pub(crate) enum Kind {
    /// A class, and the method that turns a rule's value into the operand.
    Register(usize, Option<String>),
    Immediate(String, Range),
    /// All remaining operands.
    List,
}

#[derive(Clone)]
pub(crate) struct Operand {
    pub name: String,
    pub role: Role,
    pub kind: Kind,
    pub fixed: Option<usize>,
    /// If it is a part of a compound operand: which kind of those, and which part.
    pub part: Option<(usize, usize)>,
}

/// Several inputs that a rule gives as one, such as the base, index, scale and displacement of an address.
pub(crate) struct Compound {
    parts: Vec<Operand>,
    syntax: Vec<Syntax>,
    /// The method that turns a rule's value into a tuple of the parts.
    pub method: String,
}

impl Compound {
    pub fn read(model: &Model, cursor: &mut Cursor<'_>) -> Result<Self> {
        let Instruction { operands: parts, syntax, .. } = Instruction::read_form(model, cursor)?;
        let is_plain =
            |part: &Operand| part.role == Role::Input && part.part.is_none() && !matches!(part.kind, Kind::List);
        if parts.len() < 2 || !parts.iter().all(is_plain) {
            return Err(
                cursor.error("a compound operand has two or more parts, each a register that is read or an immediate")
            );
        }
        cursor.expect("via")?;
        Ok(Self { parts, syntax, method: cursor.name()?.to_owned() })
    }
}

impl Operand {
    pub fn is_input(&self) -> bool {
        matches!(self.role, Role::Input | Role::Tied(_))
    }

    /// Reads an operand, which is several if it is compound.
    fn read(model: &Model, earlier: &[Operand], cursor: &mut Cursor<'_>) -> Result<Vec<Self>> {
        let roles = [("out", Role::Output), ("early", Role::Early), ("scratch", Role::Scratch)];
        let mut role = roles.iter().find(|role| cursor.eat(role.0)).map_or(Role::Input, |role| role.1);
        let name = cursor.name()?.to_owned();
        cursor.expect(":")?;
        if let Some(index) = cursor.peek_name().and_then(|kind| model.compounds.position(kind)) {
            cursor.name()?;
            if role != Role::Input {
                return Err(cursor.error(format!("`{name}` must be a register")));
            }
            let own = |(position, part): (usize, &Self)| Self {
                name: format!("{name}_{}", part.name),
                part: Some((index, position)),
                ..part.clone()
            };
            return Ok(model.compounds.0[index].1.parts.iter().enumerate().map(own).collect());
        }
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
        Ok(vec![Self { name, role, kind, fixed, part: None }])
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
    /// In place of that, Rust that gives its bytes.
    pub encoder: Option<String>,
    pub properties: Properties,
    /// Rust expressions of operands.
    pub clobbers: Vec<String>,
    /// Each with the Rust expression of its value.
    pub attributes: Vec<(Attribute, String)>,
    pub requires: Option<String>,
}

impl Instruction {
    /// Reads the operands, and the text if there is any.
    fn read_form(model: &Model, cursor: &mut Cursor<'_>) -> Result<Self> {
        let mut row = Self::default();
        cursor.list("(", ")", |cursor| {
            for new in Operand::read(model, &row.operands, cursor)? {
                if row.operands.iter().any(|operand| operand.name == new.name || matches!(operand.kind, Kind::List)) {
                    return Err(cursor.error(format!("`{}` is declared twice, or follows a list", new.name)));
                }
                row.operands.push(new);
            }
            Ok(())
        })?;
        if let Some(text) = cursor.string() {
            row.read_syntax(model, text, cursor)?;
        }
        Ok(row)
    }

    pub fn read(model: &Model, cursor: &mut Cursor<'_>) -> Result<Self> {
        let mut row = Self::read_form(model, cursor)?;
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

    /// The compound operand with this name, and the position of its first part.
    fn compound<'m>(&self, model: &'m Model, name: &str) -> Option<(usize, &'m Compound)> {
        self.operands.iter().enumerate().find_map(|(position, operand)| {
            let compound = &model.compounds.0[operand.part?.0].1;
            (operand.name == format!("{name}_{}", compound.parts[0].name)).then_some((position, compound))
        })
    }

    fn position(&self, name: &str, cursor: &Cursor<'_>) -> Result<usize> {
        let position = self.operands.iter().position(|operand| operand.name == name);
        position.ok_or_else(|| cursor.error(format!("`{name}` is not an operand of the instruction")))
    }

    fn read_syntax(&mut self, model: &Model, mut text: &str, cursor: &Cursor<'_>) -> Result<()> {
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
            self.syntax.push(Syntax::Text(std::mem::take(&mut plain)));
            match self.compound(model, name) {
                Some((first, compound)) if style.is_empty() && !compound.syntax.is_empty() => {
                    self.syntax.extend(compound.syntax.iter().map(|piece| match piece {
                        Syntax::Text(text) => Syntax::Text(text.clone()),
                        Syntax::Operand(position, style) => Syntax::Operand(first + position, style.clone()),
                    }));
                }
                Some(_) if style.is_empty() => {
                    return Err(cursor.error(format!("`{name}` has no text of its own; give it a style")));
                }
                Some((first, _)) => self.syntax.push(Syntax::Operand(first, style.to_owned())),
                None => self.syntax.push(Syntax::Operand(self.position(name, cursor)?, style.to_owned())),
            }
            text = rest;
        }
        self.syntax.push(Syntax::Text(plain + text));
        self.syntax.retain(|piece| !matches!(piece, Syntax::Text(text) if text.is_empty()));
        Ok(())
    }

    fn read_encoding(&mut self, model: &Model, cursor: &mut Cursor<'_>) -> Result<()> {
        if cursor.at("{") {
            if self.operands.iter().any(|operand| operand.name == "output") {
                return Err(cursor.error("`output` is taken: it is how Rust in an encoding sees the object"));
            }
            self.encoder = Some(cursor.rust()?);
            return Ok(());
        }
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
