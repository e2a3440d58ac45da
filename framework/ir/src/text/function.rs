//! A function's body in text: its blocks, and the names of its values.

use std::ops::Range;

use super::lexer::{Kind, Lexer, Token};
use super::{Parser, Symbols, metadata};
use crate::builder::{AttachmentKind, Builder};
use crate::ids::Span;
use crate::pool::{Index, Interner};
use crate::{BlockId, Body, InstructionId, LocationId, Module, Result, TypeId, Value};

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

    /// What a numbered name stands for, which is `Value::NONE` if it is new.
    #[inline(always)]
    fn numbered_slot(&mut self, number: u32) -> &mut Value {
        if (number as usize) < self.numbered.len() {
            &mut self.numbered[number as usize]
        } else {
            self.high_slot(number)
        }
    }

    #[cold]
    fn high_slot(&mut self, number: u32) -> &mut Value {
        if number as usize >= self.numbered_limit {
            // No real name holds a zero byte.
            return self.named_slot(&u64::from(number).to_be_bytes());
        }
        self.numbered.resize((number as usize + 256).min(self.numbered_limit), Value::NONE);
        &mut self.numbered[number as usize]
    }

    #[inline(never)]
    fn text_slot(&mut self, token: &Token<'_>) -> &mut Value {
        self.named_slot(&token.bytes())
    }

    #[inline]
    fn named_slot(&mut self, name: &[u8]) -> &mut Value {
        let hash = Index::hash(name);
        let found = self.index.find(hash, |entry| self.names[self.named[entry as usize].0.range()] == *name);
        let entry = found.map_or(self.named.len(), |entry| entry as usize);
        if found.is_none() {
            self.index.insert(hash, entry as u32);
            self.named.push((Span::push(&mut self.names, name), Value::NONE));
        }
        &mut self.named[entry].1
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

impl<'source> Parser<'_, 'source> {
    fn function(&mut self, whole_source: &[u8]) -> Result<()> {
        self.parameter_names()?;
        // The header has been checked. Its last group is the body.
        while !self.lexer.eat(b'{') {
            if self.lexer.token.kind == Kind::Metadata {
                self.global_attachment()?;
            } else if self.lexer.token.kind == Kind::End {
                return Err(self.lexer.token.unexpected("`{`"));
            } else if !self.lexer.skip_group()?
                && matches!(self.lexer.advance().word(), b"prefix" | b"prologue" | b"personality")
            {
                self.typed_constant()?;
            }
        }
        loop {
            self.block(whole_source)?;
            self.skip_use_list_orders()?;
            if self.lexer.token.is(b'}') {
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
            let name = (parser.lexer.token.kind == Kind::Local).then(|| parser.lexer.advance());
            index += 1;
            parser.define(name, Value::argument(index - 1))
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
        let label = (self.lexer.token.kind == Kind::Label).then(|| self.lexer.advance());
        let index = self.builder.code.block_ends.len();
        self.define(label, BlockId::new(index).into())?;
        while self.builder.code.block_ends.len() == index {
            let start = self.lexer.token;
            let name = match start.kind {
                Kind::Local => {
                    self.lexer.advance();
                    self.lexer.expect(b'=')?;
                    Some(start)
                }
                Kind::Hash if start.text.starts_with(b"dbg_") => {
                    self.debug_record(whole_source)?;
                    continue;
                }
                _ if start.kind == Kind::Label || start.is(b'}') => {
                    return Err(start.error("the block before this does not end in a terminator such as `br` or `ret`"));
                }
                _ => None,
            };
            let id = self.instruction(start.start, whole_source).map_err(|error| error.at(start.start))?;
            self.attachments(id)?;
            match id.filter(|id| self.builder.code.instructions[id.index()].ty != TypeId::VOID) {
                Some(id) => self.define(name, id.into())?,
                None if name.is_some() => {
                    return Err(start.error(format!("{start} names an instruction without a result")));
                }
                None => {}
            }
        }
        Ok(())
    }

    /// Parses the metadata after an instruction, whose parser may have taken the first comma.
    #[inline]
    fn attachments(&mut self, id: Option<InstructionId>) -> Result<()> {
        while self.lexer.eat(b',') || self.lexer.token.kind == Kind::Metadata {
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

    #[inline]
    fn define(&mut self, token: Option<Token<'source>>, value: Value) -> Result<()> {
        let slot = match token.map_or(Ok(self.locals.next_number), |token| token.number().ok_or(token)) {
            Ok(number) => {
                self.locals.next_number = number.saturating_add(1);
                self.locals.numbered_slot(number)
            }
            Err(token) => self.locals.text_slot(&token),
        };
        let before = std::mem::replace(slot, value);
        match (before.as_forward(), token) {
            _ if before == Value::NONE => Ok(()),
            (Some(forward), _) => self.builder.resolve(forward, value),
            (None, Some(token)) => Err(token.error(format!("{token} is defined twice"))),
            (None, None) => Err(self.lexer.token.error("an unnamed value before this takes a number that is in use")),
        }
    }

    /// Parses a value of the given type.
    #[inline(always)]
    pub(super) fn value(&mut self, ty: TypeId) -> Result<Value> {
        if self.lexer.token.kind == Kind::Local { self.local(ty) } else { self.constant(ty) }
    }

    fn local(&mut self, ty: TypeId) -> Result<Value> {
        let token = &self.lexer.token;
        let slot = match token.number() {
            Some(number) => self.locals.numbered_slot(number),
            None => self.locals.text_slot(token),
        };
        if *slot == Value::NONE {
            *slot = self.builder.forward(ty, token.start);
        } else {
            self.builder.expect_type(self.builder.type_of(*slot), ty).map_err(|error| error.at(token.start))?;
        }
        let value = *slot;
        self.lexer.advance();
        Ok(value)
    }
}
