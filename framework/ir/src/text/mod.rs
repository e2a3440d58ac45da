//! The reader for LLVM's text form.
//!
//! A module is read in two passes. `outline` finds where each top-level entity starts and ends, leaping over bodies
//! and metadata. `module` then parses each entity with every name known, so a global needs no forward reference.

mod attributes;
mod constants;
mod debug_nodes;
mod debug_records;
mod function;
mod instructions;
mod lexer;
mod metadata;
mod module;
mod numbers;
mod outline;
mod token;
mod types;

use std::borrow::Cow;

use rustc_hash::FxHashMap;

pub(crate) use self::debug_nodes::Nodes;
pub(crate) use self::function::{Locals, read_body};
use self::lexer::Lexer;
pub(crate) use self::metadata::decode_metadata;
pub(crate) use self::module::read_module;
use self::token::{Kind, Token};
use crate::builder::Builder;
use crate::error::ensure;
use crate::global::Globals;
use crate::{Attributes, BlockId, Error, GlobalId, MetadataId, Result, TypeId, limits};

/// A name after its sigil. `%0` and `%"0"` differ.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Name<'source> {
    Number(u32),
    Text(Cow<'source, [u8]>),
}

/// The module-level names that a body may use, other than the names of globals.
#[derive(Default)]
pub(crate) struct Symbols<'source> {
    /// Each named type's index in `types`.
    type_names: FxHashMap<Name<'source>, usize>,
    /// `None` until its definition is parsed.
    types: Vec<Option<TypeId>>,
    numbered_globals: FxHashMap<u32, GlobalId>,
    attribute_groups: FxHashMap<u32, Attributes>,
    /// The number of each metadata node and the offset of its definition, which is its id, sorted by number.
    metadata: Vec<(u32, MetadataId)>,
    /// The labels of each function that a `blockaddress` mentions.
    labels: FxHashMap<GlobalId, FxHashMap<Name<'source>, BlockId>>,
    /// The unknown attributes that are no error.
    ignored_attributes: Vec<String>,
}

impl Symbols<'_> {
    fn global(&self, globals: &Globals<'_>, token: Token<'_>) -> Result<GlobalId> {
        let found = match token.number() {
            Some(number) => self.numbered_globals.get(&number).copied(),
            None => globals.find(&token.bytes()),
        };
        found.ok_or_else(|| token.error(format!("{token} is never declared")))
    }

    /// The node that a token such as `!7` refers to.
    #[inline]
    fn node(&self, token: Token<'_>) -> Result<MetadataId> {
        let found = token.number().and_then(|number| self.numbered_node(number));
        found.ok_or_else(|| token.error(format!("the metadata {token} is never defined")))
    }

    #[inline]
    fn numbered_node(&self, number: u32) -> Option<MetadataId> {
        match self.metadata.get(number as usize) {
            Some(entry) if entry.0 == number => Some(entry.1),
            _ => Some(self.metadata[self.metadata.binary_search_by_key(&number, |entry| entry.0).ok()?].1),
        }
    }
}

/// Parses one top-level entity or one body.
struct Parser<'a, 'source> {
    lexer: Lexer<'source>,
    builder: Builder<'a>,
    symbols: &'a Symbols<'a>,
    locals: &'a mut Locals,
    /// How many types and constants enclose the one being parsed.
    depth: u32,
    /// The named types that the type being parsed holds by value and that have no definition yet.
    awaited_types: Vec<usize>,
    /// What the last typed pointer pointed to, for a `byval` that names no type.
    pointee: Option<TypeId>,
}

impl<'a, 'source> Parser<'a, 'source> {
    fn new(lexer: Lexer<'source>, builder: Builder<'a>, symbols: &'a Symbols<'a>, locals: &'a mut Locals) -> Self {
        Self { lexer, builder, symbols, locals, depth: 0, awaited_types: Vec::new(), pointee: None }
    }

    /// Runs a parser of something that may nest.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let limit = limits::NESTING_DEPTH;
        ensure!(self.depth <= limit, "a type or constant nests deeper than the limit of {limit}");
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    /// Parses items separated by commas, and then the closing bracket.
    #[inline]
    fn list(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.lexer.eat(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.lexer.eat(b',') {
                return self.lexer.expect(close);
            }
        }
    }

    /// Gives an error that has no place the place of the current token.
    #[cold]
    fn here(&self, error: Error) -> Error {
        error.at(self.lexer.start)
    }

    /// Parses the number after `align`.
    fn alignment(&mut self) -> Result<u8> {
        let start = self.lexer.start;
        crate::builder::alignment_log2(self.lexer.unsigned()?).map_err(|error| error.at(start))
    }

    /// Parses `addrspace(N)` if it is there.
    #[inline(always)]
    fn address_space(&mut self) -> Result<Option<u64>> {
        if self.lexer.eat_word("addrspace") { self.address_space_argument().map(Some) } else { Ok(None) }
    }

    fn address_space_argument(&mut self) -> Result<u64> {
        self.lexer.expect(b'(')?;
        let layout = self.builder.interner.layout;
        let space = match self.lexer.eat_kind(Kind::String) {
            Some(name) => match name.text {
                b"A" => layout.alloca_address_space().into(),
                b"P" => layout.program_address_space().into(),
                _ => 0,
            },
            None => self.lexer.unsigned()?,
        };
        self.lexer.expect(b')')?;
        Ok(space)
    }
}
