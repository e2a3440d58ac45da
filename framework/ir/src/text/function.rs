//! A function's body in text: its blocks, and the names of its values.

use std::ops::Range;

use super::lexer::Lexer;
use super::token::{Kind, Token};
use super::{Parser, Symbols, metadata};
use crate::builder::{AttachmentKind, Builder};
use crate::ids::Span;
use crate::pool::{Index, Interner};
use crate::{BlockId, Body, Error, InstructionId, LocationId, Module, Result, TypeId, Value};

/// The values and blocks of one function, by name.
#[derive(Default)]
pub(crate) struct Locals {
    numbered: Vec<Value>,
    /// Numbers from this one up are kept as names, so that a huge one costs no memory.
    numbered_limit: usize,
    /// The number that the next unnamed value takes.
    next_number: u32,
    named: Vec<(Span, Value)>,
    names: Vec<u8>,
    index: Index,
}

/// Where [`Locals`] keeps what a name stands for.
#[derive(Clone, Copy)]
enum Slot {
    Numbered(u32),
    Named(u32),
}

impl Locals {
    fn reset(&mut self, body_length: usize) {
        self.numbered.clear();
        self.numbered_limit = body_length;
        self.next_number = 0;
        self.named.clear();
        self.names.clear();
        // A line that defines a name is seldom shorter than this.
        self.index.reset(body_length / 64);
    }

    /// What a name stands for, which is `Value::NONE` if it is new.
    #[inline(always)]
    fn value(&mut self, slot: Slot) -> &mut Value {
        match slot {
            Slot::Numbered(number) if (number as usize) < self.numbered.len() => &mut self.numbered[number as usize],
            Slot::Numbered(number) => self.high_value(number),
            Slot::Named(entry) => &mut self.named[entry as usize].1,
        }
    }

    #[cold]
    fn high_value(&mut self, number: u32) -> &mut Value {
        if number as usize >= self.numbered_limit {
            // No real name holds a zero byte.
            let entry = self.entry(&u64::from(number).to_be_bytes());
            return &mut self.named[entry as usize].1;
        }
        self.numbered.resize((number as usize + 256).min(self.numbered_limit), Value::NONE);
        &mut self.numbered[number as usize]
    }

    #[inline(always)]
    fn slot(&mut self, token: Token<'_>) -> Slot {
        token.number().map_or_else(|| Slot::Named(self.entry(&token.bytes())), Slot::Numbered)
    }

    /// The index of a name in `named`, to which a new one is added.
    #[inline]
    fn entry(&mut self, name: &[u8]) -> u32 {
        let hash = Index::hash(name);
        let found = self.index.find(hash, |entry| self.names[self.named[entry as usize].0.range()] == *name);
        found.unwrap_or_else(|| {
            let entry = self.named.len() as u32;
            self.index.insert(hash, entry);
            self.named.push((Span::push(&mut self.names, name), Value::NONE));
            entry
        })
    }
}

/// Reads the text from a function's parameter list to its closing brace.
pub(crate) fn read_body(
    module: &Module<'_>,
    symbols: &Symbols<'_>,
    range: Range<usize>,
    body: &mut Body,
) -> Result<()> {
    body.text.reset(range.len());
    let interner = Interner { shared: &module.pool, local: &mut body.pool, layout: &module.layout };
    let builder = Builder { interner, code: &mut body.code, globals: &module.globals };
    let lexer = Lexer::new(&module.source[..range.end], range.start);
    let mut parser = Parser::new(lexer, builder, symbols, &mut body.text);
    parser.function(module.source).map_err(|error| parser.here(error))?;
    if body.is_large() {
        body.text = Locals::default();
    }
    Ok(())
}

impl Parser<'_, '_> {
    fn function(&mut self, whole_source: &[u8]) -> Result<()> {
        self.parameter_names()?;
        // The header has been checked. Its last group is the body.
        while !self.lexer.eat(b'{') {
            if self.lexer.is_at(Kind::Metadata) {
                self.global_attachment()?;
            } else if self.lexer.is_at_end() {
                return Err(self.lexer.unexpected("`{`"));
            } else if !self.lexer.skip_group()?
                && matches!(self.lexer.advance().word(), b"prefix" | b"prologue" | b"personality")
            {
                self.typed_constant()?;
            }
        }
        loop {
            self.block(whole_source)?;
            self.skip_use_list_orders()?;
            if self.lexer.is(b'}') {
                return self.builder.finish();
            }
        }
    }

    /// Parses `!kind !node` after a global.
    pub(super) fn global_attachment(&mut self) -> Result<()> {
        let kind = AttachmentKind::from_name(self.lexer.advance().text);
        let node = metadata::reference(&mut self.lexer, self.symbols)?;
        self.builder.attach_to_global(kind, node);
        Ok(())
    }

    fn parameter_names(&mut self) -> Result<()> {
        self.lexer.expect(b'(')?;
        let mut index = 0;
        let parameter = |parser: &mut Self| {
            parser.parameter()?;
            let (start, name) = (parser.lexer.start, parser.eat_local());
            index += 1;
            parser.define(name, start, Value::argument(index - 1))
        };
        self.parameter_list(parameter).map(drop)
    }

    fn skip_use_list_orders(&mut self) -> Result<()> {
        while self.lexer.eat_word("uselistorder") {
            let ty = self.ty()?;
            self.value(ty)?;
            self.lexer.expect(b',')?;
            self.lexer.skip_group()?;
        }
        Ok(())
    }

    fn block(&mut self, whole_source: &[u8]) -> Result<()> {
        let (start, index) = (self.lexer.start, self.builder.code.block_ends.len());
        let label = self.lexer.eat_short_label().map(Slot::Numbered);
        let label = label.or_else(|| self.lexer.eat_kind(Kind::Label).map(|label| self.locals.slot(label)));
        self.define(label, start, BlockId::new(index).into())?;
        while self.builder.code.block_ends.len() == index {
            self.statement(whole_source)?;
        }
        Ok(())
    }

    /// Parses an instruction with its name and its attachments, or a debug record.
    #[inline(never)]
    fn statement(&mut self, whole_source: &[u8]) -> Result<()> {
        let (start, name) = (self.lexer.start, self.eat_local());
        if name.is_some() {
            self.lexer.expect(b'=')?;
        }
        let Some((opcode, tail)) = self.opcode()? else {
            return self.other_than_instruction(name.is_some(), whole_source);
        };
        let id = self.instruction(opcode, tail, start, whole_source).map_err(|error| error.at(start))?;
        self.attachments(id)?;
        match id.filter(|id| self.builder.code.instructions[id.index()].ty != TypeId::VOID) {
            Some(id) => self.define(name, start, id.into()),
            None if name.is_some() => Err(self.misnamed(start, "names an instruction without a result")),
            None => Ok(()),
        }
    }

    /// Parses a debug record, which is all that may stand in the place of an instruction.
    #[inline(never)]
    fn other_than_instruction(&mut self, follows_name: bool, whole_source: &[u8]) -> Result<()> {
        match self.lexer.advance() {
            token if follows_name => Err(token.unexpected("an instruction")),
            token if token.kind == Kind::Hash && token.text.starts_with(b"dbg_") => {
                self.debug_record(token.text, whole_source)
            }
            token if token.kind == Kind::Label || token.is(b'}') => {
                Err(token.error("the block before this does not end in a terminator such as `br` or `ret`"))
            }
            token => Err(token.unexpected("an instruction")),
        }
    }

    /// An error about the name at `start`.
    #[cold]
    fn misnamed(&self, start: usize, complaint: &str) -> Error {
        let name = Lexer::new(self.lexer.source, start).token();
        name.error(format!("{name} {complaint}"))
    }

    /// Parses the metadata after an instruction, whose parser may have taken the first comma.
    #[inline]
    fn attachments(&mut self, id: Option<InstructionId>) -> Result<()> {
        while self.lexer.eat(b',') || self.lexer.is_at(Kind::Metadata) {
            let kind =
                AttachmentKind::from_name(self.lexer.expect_kind(Kind::Metadata, "an attachment such as `!dbg`")?.text);
            let node = metadata::reference(&mut self.lexer, self.symbols)?;
            match (id, self.builder.code.debug.records.last_mut()) {
                (Some(id), _) => self.builder.attach(id, kind, node),
                (None, Some(call)) if kind == AttachmentKind::Location => call.location = Some(LocationId(node.0)),
                _ => {}
            }
        }
        Ok(())
    }

    /// Gives a value the name that is written at `start`, or else the next number.
    #[inline(always)]
    fn define(&mut self, name: Option<Slot>, start: usize, value: Value) -> Result<()> {
        let slot = name.unwrap_or(Slot::Numbered(self.locals.next_number));
        if let Slot::Numbered(number) = slot {
            self.locals.next_number = number.saturating_add(1);
        }
        let before = std::mem::replace(self.locals.value(slot), value);
        match (before.as_forward(), name) {
            _ if before == Value::NONE => Ok(()),
            (Some(forward), _) => self.builder.resolve(forward, value),
            (None, Some(_)) => Err(self.misnamed(start, "is defined twice")),
            (None, None) => Err(self.lexer.token().error("an unnamed value before this takes a number that is in use")),
        }
    }

    /// Takes a token such as `%7` or `%name`, if one is next.
    #[inline(always)]
    fn eat_local(&mut self) -> Option<Slot> {
        match self.lexer.eat_short_number(Some(b'%')) {
            Some(number) => Some(Slot::Numbered(number)),
            None if self.lexer.likely_kind() == Kind::Local => self.eat_any_local(),
            None => None,
        }
    }

    #[inline(never)]
    fn eat_any_local(&mut self) -> Option<Slot> {
        self.lexer.eat_kind(Kind::Local).map(|token| self.locals.slot(token))
    }

    /// Parses a value of the given type.
    #[inline(always)]
    pub(super) fn value(&mut self, ty: TypeId) -> Result<Value> {
        let start = self.lexer.start;
        let Some(slot) = self.eat_local() else { return self.constant(ty) };
        let value = self.locals.value(slot);
        if *value == Value::NONE {
            *value = self.builder.forward(ty, start);
        } else {
            self.builder.expect_type(self.builder.type_of(*value), ty).map_err(|error| error.at(start))?;
        }
        Ok(*value)
    }
}
