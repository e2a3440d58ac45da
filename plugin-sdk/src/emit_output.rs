//! Printing assembly text and placing data.

use std::fmt;
use std::ops::{Deref, DerefMut};

use crate::{Context, Operand, OperandKind, Result, SectionFlags, Style, Symbol, Text, error::answered};

/// The text of the current function, or of the start or end of the module. `write!` works on it, and cannot fail.
pub struct Output<'a>(pub(crate) Context<'a>);

impl<'a> Deref for Output<'a> {
    type Target = Context<'a>;

    fn deref(&self) -> &Context<'a> {
        &self.0
    }
}

impl DerefMut for Output<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl fmt::Write for Output<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.write(text);
        Ok(())
    }
}

impl Output<'_> {
    /// Appends text.
    #[inline]
    pub fn write(&mut self, text: impl AsRef<[u8]>) {
        answered(self.0.0.write(text.as_ref().into()));
    }

    /// Appends formatted text; this is what `write!` calls.
    pub fn write_fmt(&mut self, arguments: fmt::Arguments<'_>) {
        fmt::write(self, arguments).expect("a value refused to be formatted");
    }

    /// Appends a number in decimal.
    #[inline]
    pub fn integer(&mut self, number: i64) {
        self.write(itoa::Buffer::new().format(number));
    }

    /// Appends the name of `symbol`, and `offset` with its sign unless that is zero.
    #[inline]
    pub fn symbol(&mut self, symbol: Symbol, offset: i64) {
        answered(self.0.0.write_symbol(symbol));
        if offset != 0 {
            self.write(if offset > 0 { "+" } else { "" });
            self.integer(offset);
        }
    }

    /// Puts `text` after the start of the module and ahead of all functions, unless the same text is there already.
    pub fn write_once(&mut self, text: impl AsRef<[u8]>) {
        answered(self.0.0.write_once(text.as_ref().into()));
    }

    /// A number that no other instruction of the module has.
    pub fn unique(&mut self) -> u64 {
        answered(self.0.0.unique())
    }

    /// Goes on in the named section, at a multiple of `alignment` bytes.
    pub fn section(&mut self, name: &str, flags: SectionFlags, alignment: u64) {
        answered(self.0.0.section(name.into(), flags, alignment));
    }

    /// Goes back to the current function's own section.
    pub fn function_section(&mut self) {
        self.section("", SectionFlags::CODE, 1);
    }

    /// Defines `symbol` here.
    pub fn define(&mut self, symbol: Symbol) {
        answered(self.0.0.define(symbol));
    }

    /// Appends data.
    pub fn data(&mut self, bytes: &[u8]) {
        answered(self.0.0.data(bytes.into()));
    }

    /// Appends `symbol - minus + addend` as data of `size` bytes.
    pub fn address(&mut self, size: u32, symbol: Symbol, minus: Option<Symbol>, addend: i64) {
        answered(self.0.0.address(size, symbol, minus.unwrap_or(Symbol::NONE), addend));
    }

    /// Prints an inline-assembly instruction, whose first operand is its template. `operand` prints each operand that
    /// the template names, given its modifier: `w` for `${0:w}`, and empty for `$0`.
    pub fn inline_assembly(
        &mut self,
        style: &Style,
        operands: &[Operand],
        mut operand: impl FnMut(&mut Self, Operand, &str) -> Result<()>,
    ) -> Result<()> {
        let text = self.fill_template(style, operands)?;
        for part in text {
            match part {
                TemplatePart::Text(text) => self.write(text),
                TemplatePart::Operand(position, modifier) => operand(self, operands[position], &modifier)?,
            }
        }
        Ok(())
    }

    /// Splits the template of an inline-assembly instruction at the operands that it names.
    pub fn fill_template(&mut self, style: &Style, operands: &[Operand]) -> Result<Vec<TemplatePart>> {
        let first = operands.first().filter(|first| first.kind == OperandKind::TEXT);
        let template = self.text(Text(first.ok_or("inline assembly has no template")?.id));
        let bad = || format!("the inline assembly {template:?} has a `$` that names no operand");
        let (mut parts, mut rest) = (Vec::new(), template.as_str());
        while let Some((text, after)) = rest.split_once('$') {
            parts.push(TemplatePart::Text(text.into()));
            let digits = after.bytes().take_while(u8::is_ascii_digit).count();
            let name;
            (name, rest) = match after.as_bytes().first() {
                Some(b'$') => after.split_at(1),
                // Of the dialects in `$(first$|second$)`, the first is the assembler's.
                Some(b'(' | b')') => ("(", &after[1..]),
                Some(b'|') => ("(", after.split_once("$)").ok_or_else(bad)?.1),
                Some(b'{') => after[1..].split_once('}').ok_or_else(bad)?,
                _ => after.split_at(digits),
            };
            let (number, modifier) = name.split_once(':').unwrap_or((name, ""));
            parts.push(match (number, modifier) {
                ("(", "") => continue,
                ("$", "") => TemplatePart::Text("$".into()),
                ("", "uid") => TemplatePart::Text(self.unique().to_string()),
                ("", "comment") => TemplatePart::Text(style.comment.into()),
                ("", "private") => TemplatePart::Text(style.private_prefix.into()),
                _ => {
                    let number = number.parse::<usize>().ok().filter(|&number| number < operands.len() - 1);
                    TemplatePart::Operand(number.ok_or_else(bad)? + 1, modifier.into())
                }
            });
        }
        parts.push(TemplatePart::Text(rest.into()));
        Ok(parts)
    }
}

/// A piece of an inline-assembly template.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TemplatePart {
    /// Text that stands as it is.
    Text(String),
    /// The instruction's operand at this position, with its modifier.
    Operand(usize, String),
}
