//! Attributes and calling conventions in text. One that is dropped is skipped with its parenthesized argument.

use super::token::{Kind, Token, decimal};
use super::types::is_type_keyword;
use super::{Parser, constants};
use crate::attributes::{StringAttribute, check_is_ignored};
use crate::{
    Attribute, Attributes, CallingConvention, Linkage, MemoryEffects, Opcode, Range, Result, TailKind, UnnamedAddress,
    Visibility,
};

/// Where a list of attributes stands, which decides the words that end it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// Before a type.
    Result,
    /// Before a value, a name or a comma.
    Parameter,
    /// After a function's parameters, after a variable, or in a group.
    Header,
    /// After a call's arguments, where the next instruction follows with nothing between.
    Call,
}

/// Whether a word has a meaning elsewhere, so that it cannot be an unknown attribute.
fn is_other_keyword(word: &[u8]) -> bool {
    is_type_keyword(word)
        || matches!(word, b"dso_local" | b"addrspace" | b"cc" | b"thread_local")
        || Linkage::from_name(word).is_some()
        || Visibility::from_name(word).is_some()
        || UnnamedAddress::from_name(word).is_some()
        || word.ends_with(b"cc")
        || (word.contains(&b'_') && CallingConvention::from_name(word).is_some())
}

impl<'a, 'source> Parser<'a, 'source> {
    /// Takes most references to a group that is defined, such as `#7`.
    #[inline]
    pub(super) fn eat_group(&mut self) -> Option<&'a Attributes> {
        let (number, end) = self.lexer.short_number(Some(b'#'))?;
        self.symbols.attribute_groups.get(&number).inspect(|_| self.lexer.seek(end))
    }

    #[inline]
    pub(super) fn calling_convention(&mut self) -> Result<CallingConvention> {
        let token = self.lexer.token();
        let number = match token.word() {
            b"cc" => {
                self.lexer.advance();
                self.lexer.unsigned()?
            }
            [b'c', b'c', digits @ ..] if decimal(digits).is_some() => {
                decimal(&self.lexer.advance().text[2..]).unwrap_or(0)
            }
            word => match self.lexer.eat_keyword(CallingConvention::from_name) {
                Some(convention) => convention.0.into(),
                // Skipping it like an unknown attribute would change how the function is called.
                None if word.ends_with(b"cc") => return Err(token.error(format!("unknown calling convention {token}"))),
                None => 0,
            },
        };
        number
            .try_into()
            .map(CallingConvention)
            .map_err(|_| token.error("the calling convention's number is too large"))
    }

    /// False if the first byte shows that no attribute is next.
    #[inline(always)]
    pub(super) fn may_be_at_attribute(&self, place: Place) -> bool {
        match self.lexer.likely_kind() {
            Kind::String => true,
            Kind::Hash => matches!(place, Place::Header | Place::Call),
            Kind::Word => place != Place::Call || !self.lexer.starts_line(),
            _ => false,
        }
    }

    /// Takes the first token of an attribute, if one is next.
    #[inline(always)]
    fn eat_attribute(&mut self, place: Place) -> Option<Token<'source>> {
        let token = self.may_be_at_attribute(place).then(|| self.lexer.token())?;
        let is_attribute = match (token.kind, place) {
            (Kind::String, _) => true,
            (Kind::Hash, _) => token.number().is_some(),
            (Kind::Word, Place::Result) => !is_type_keyword(token.text) && token.text != b"addrspace",
            (Kind::Word, Place::Parameter) => !constants::is_constant_keyword(token.text),
            (Kind::Word, Place::Header) => !matches!(
                token.text,
                b"section" | b"partition" | b"comdat" | b"gc" | b"prefix" | b"prologue" | b"personality"
            ),
            (Kind::Word, Place::Call) => {
                token.text != b"to"
                    && Opcode::from_name(token.text).is_none()
                    && TailKind::from_name(token.text).is_none()
            }
            _ => false,
        };
        is_attribute.then_some(token).inspect(|token| self.lexer.seek(token.end))
    }

    #[inline(always)]
    pub(super) fn attributes(&mut self, place: Place) -> Result<Attributes> {
        let mut attributes = Attributes::NONE;
        if self.may_be_at_attribute(place) {
            self.add_attributes(place, &mut attributes)?;
        }
        Ok(attributes)
    }

    #[inline(never)]
    pub(super) fn add_attributes(&mut self, place: Place, attributes: &mut Attributes) -> Result<()> {
        let mut strings = Vec::new();
        while let Some(token) = self.eat_attribute(place) {
            match token.kind {
                Kind::String => {
                    let value = if self.lexer.eat(b'=') { self.lexer.string()? } else { Default::default() };
                    strings
                        .push((String::from_utf8_lossy(&token.bytes()).into(), String::from_utf8_lossy(&value).into()));
                }
                // LLVM reads a group that is never defined as empty.
                Kind::Hash => {
                    if let Some(group) = token.number().and_then(|number| self.symbols.attribute_groups.get(&number)) {
                        self.builder.interner.merge_attributes(attributes, group)?;
                    }
                }
                _ if token.text == b"denormal_fpenv" => self.denormal_modes(&mut strings)?,
                _ => self.keyword_attribute(token, attributes)?,
            }
        }
        self.builder.interner.add_string_attributes(attributes, strings)
    }

    fn keyword_attribute(&mut self, keyword: Token<'_>, attributes: &mut Attributes) -> Result<()> {
        match keyword.text {
            b"noundef" => {}
            b"align" => attributes.alignment_log2 = Some(self.alignment_argument()?),
            b"alignstack" => attributes.stack_alignment_log2 = Some(self.alignment_argument()?),
            b"dereferenceable" => {
                self.lexer.expect(b'(')?;
                attributes.set_dereferenceable(self.lexer.unsigned()?);
                self.lexer.expect(b')')?;
            }
            b"allocsize" => {
                self.lexer.expect(b'(')?;
                let size = self.lexer.unsigned()?;
                attributes.set_allocation_size(size, self.lexer.eat(b',').then(|| self.lexer.unsigned()).transpose()?);
                self.lexer.expect(b')')?;
            }
            b"memory" => attributes.memory = self.memory_effects()?,
            b"argmemonly" => attributes.memory.only_arguments = true,
            b"range" => attributes.range = self.range()?,
            b"vscale_range" => {
                self.lexer.expect(b'(')?;
                let least = self.lexer.unsigned()?;
                attributes.set_vscale_range(least, if self.lexer.eat(b',') { self.lexer.unsigned()? } else { least });
                self.lexer.expect(b')')?;
            }
            b"captures" => {
                if self.lexer.source[self.lexer.start..].starts_with(b"(none)") {
                    attributes.flags |= Attribute::NO_CAPTURE;
                }
                self.lexer.skip_parentheses()?;
            }
            _ => {
                let flag = Attribute::from_keyword(keyword.text).map_or_else(|| self.unknown_attribute(keyword), Ok)?;
                attributes.flags |= flag;
                if !flag.intersects(Attribute::TYPED) {
                    self.lexer.skip_parentheses()?;
                } else if self.lexer.eat(b'(') {
                    attributes.ty = Some(self.ty()?);
                    self.lexer.expect(b')')?;
                } else {
                    attributes.ty = self.pointee;
                }
            }
        }
        Ok(())
    }

    #[cold]
    pub(super) fn unknown_attribute(&self, keyword: Token<'_>) -> Result<Attribute> {
        if is_other_keyword(keyword.text) {
            return Err(keyword.error(format!("{keyword} is out of place")));
        }
        let checked = check_is_ignored(&String::from_utf8_lossy(keyword.text), &self.symbols.ignored_attributes);
        checked.map(|()| Attribute::empty()).map_err(|error| error.at(keyword.start))
    }

    /// Parses `(output|input, float: output|input)` into the quoted attributes that say the same in LLVM 22.
    #[cold]
    fn denormal_modes(&mut self, strings: &mut Vec<StringAttribute>) -> Result<()> {
        let mode = |parser: &mut Self| {
            parser.lexer.expect_keyword("a denormal mode", |word| match word {
                b"ieee" => Some("ieee"),
                b"preservesign" => Some("preserve-sign"),
                b"positivezero" => Some("positive-zero"),
                b"dynamic" => Some("dynamic"),
                _ => None,
            })
        };
        self.lexer.expect(b'(')?;
        self.list(b')', |parser| {
            let mut key = "denormal-fp-math";
            if (parser.lexer.token().kind, parser.lexer.token().text) == (Kind::Label, b"float") {
                parser.lexer.advance();
                key = "denormal-fp-math-f32";
            }
            let output = mode(parser)?;
            let input = if parser.lexer.eat(b'|') { mode(parser)? } else { output };
            strings.push((key.into(), format!("{output},{input}").into()));
            Ok(())
        })
    }

    /// Parses ` 8`, `(8)` or `=8`.
    fn alignment_argument(&mut self) -> Result<u8> {
        let parenthesized = !self.lexer.eat(b'=') && self.lexer.eat(b'(');
        let log2 = self.alignment()?;
        if parenthesized {
            self.lexer.expect(b')')?;
        }
        Ok(log2)
    }

    fn memory_effects(&mut self) -> Result<MemoryEffects> {
        let mut effects = MemoryEffects { never_reads: true, never_writes: true, only_arguments: true };
        self.lexer.expect(b'(')?;
        self.list(b')', |parser| {
            let is_arguments = parser.lexer.is_at(Kind::Label) && parser.lexer.advance().text == b"argmem";
            let access = parser.lexer.expect_kind(Kind::Word, "a kind of access")?.text;
            effects.never_reads &= matches!(access, b"none" | b"write");
            effects.never_writes &= matches!(access, b"none" | b"read");
            effects.only_arguments &= is_arguments || access == b"none";
            Ok(())
        })?;
        Ok(effects)
    }

    fn range(&mut self) -> Result<Option<Range>> {
        self.lexer.expect(b'(')?;
        let ty = self.ty()?;
        let mut bounds = [0; 2];
        for (bound, after) in bounds.iter_mut().zip(*b",)") {
            *bound = constants::integer_words(self.lexer.advance())?.0[0];
            self.lexer.expect(after)?;
        }
        Ok(Range::new(self.builder.interner.tables().size_in_bits(ty), bounds[0], bounds[1]))
    }
}
