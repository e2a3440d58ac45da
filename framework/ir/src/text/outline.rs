//! The first pass over text: where each top-level entity is. This is the serial part of a compile, so whatever is in
//! brackets, a body above all, is passed over at the speed of a byte search.

use super::lexer::Lexer;
use super::token::{Kind, Token, decimal};
use crate::{Error, MetadataId, Result, sniff};

/// The kinds of entity, in the order in which they are parsed. The globals among them are numbered in it, too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum EntityKind {
    /// `source_filename`, `target` or `module asm`.
    Property,
    Type,
    Comdat,
    Attributes,
    Variable,
    Function,
    Alias,
    IFunc,
    NamedMetadata,
    /// A metadata node, a summary or a use-list order.
    Unparsed,
}

#[derive(Clone, Copy)]
pub(super) struct Entity<'source> {
    pub kind: EntityKind,
    /// The token that names it, or else its first.
    pub name: Token<'source>,
    pub start: usize,
    /// The end of its last token.
    pub end: usize,
    /// The opening brace of the group that it ends with, if it ends with one.
    pub last_brace: Option<usize>,
}

#[derive(Default)]
pub(super) struct Outline<'source> {
    /// Sorted by kind, and then in input order.
    pub entities: Vec<Entity<'source>>,
    /// The number of each metadata node and where its content starts, sorted by number.
    pub metadata: Vec<(u32, MetadataId)>,
}

/// The kind of entity that starts at `token`, if one does.
fn entity_kind(lexer: &Lexer<'_>, token: Token<'_>) -> Option<EntityKind> {
    let kind = match (token.kind, token.text) {
        (Kind::Word, b"define" | b"declare") => return Some(EntityKind::Function),
        (Kind::Word, b"attributes") => return Some(EntityKind::Attributes),
        (Kind::Word, b"source_filename" | b"module") => return Some(EntityKind::Property),
        (Kind::Word, b"target") => return lexer.after(token).is_at(Kind::Word).then_some(EntityKind::Property),
        (Kind::Word, b"uselistorder" | b"uselistorder_bb" | b"deplibs") => return Some(EntityKind::Unparsed),
        (Kind::Global, _) => EntityKind::Variable,
        (Kind::Local, _) => EntityKind::Type,
        (Kind::Comdat, _) => EntityKind::Comdat,
        (Kind::Metadata, _) if token.number().is_none() => EntityKind::NamedMetadata,
        (Kind::Metadata | Kind::Summary, _) => EntityKind::Unparsed,
        _ => return None,
    };
    lexer.after(token).is(b'=').then_some(kind)
}

/// The number of the node and the offset of its content, if a line such as `!7 = ...` starts at `start`.
#[inline]
fn node_line(source: &[u8], start: usize) -> Option<(u32, MetadataId)> {
    let rest = source.get(start..)?.strip_prefix(b"!")?;
    let digits = rest.iter().position(|byte| !byte.is_ascii_digit())?;
    let number = decimal(&rest[..digits])?.try_into().ok()?;
    rest[digits..].starts_with(b" = ").then_some((number, MetadataId((start + digits + 4) as u32)))
}

impl<'source> Outline<'source> {
    pub fn of(source: &'source [u8]) -> Result<Self> {
        const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
        let mut lexer = Lexer::new(source, if source.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 });
        let mut outline = Self::default();
        while !lexer.is_at_end() {
            outline.skip_node_lines(&mut lexer);
            let Some(kind) = entity_kind(&lexer, lexer.token()) else {
                return Err(lexer.token().error(sniff::describe_text(&source[lexer.start..])));
            };
            outline.skip_entity(kind, &mut lexer)?;
        }
        outline.entities.sort_by_key(|entity| entity.kind);
        outline.metadata.sort_by_key(|entry| entry.0);
        match outline.metadata.array_windows().find(|[first, second]| first.0 == second.0) {
            Some(&[_, (number, node)]) => Err(Error::new(format!("!{number} is defined twice")).at(node.0 as usize)),
            None => Ok(outline),
        }
    }

    /// Passes over all but the last of a run of lines that each define a metadata node. One with a `*` ends the run,
    /// since it may start a comment that hides the next.
    fn skip_node_lines(&mut self, lexer: &mut Lexer<'source>) {
        let mut start = lexer.start;
        let Some(mut node) = node_line(lexer.source, start) else { return };
        loop {
            let length = memchr::memchr3(b'\n', b'\r', b'*', &lexer.source[start..]);
            let Some(end) = length.map(|length| start + length).filter(|&end| lexer.source[end] != b'*') else {
                return lexer.seek(start);
            };
            let next_start = end + if lexer.source[end..].starts_with(b"\r\n") { 2 } else { 1 };
            let Some(next) = node_line(lexer.source, next_start) else { return lexer.seek(start) };
            self.metadata.push(node);
            (start, node) = (next_start, next);
        }
    }

    fn skip_entity(&mut self, kind: EntityKind, lexer: &mut Lexer<'source>) -> Result<()> {
        let first = lexer.advance();
        let mut entity = Entity { kind, name: first, start: first.start, end: 0, last_brace: None };
        if let (Kind::Metadata, Some(number)) = (first.kind, first.number()) {
            lexer.advance();
            self.metadata.push((number, MetadataId(lexer.start as u32)));
        }
        while let token = lexer.token()
            && token.kind != Kind::End
            && entity_kind(lexer, token).is_none()
        {
            entity.last_brace = token.is(b'{').then_some(token.start);
            match (token.kind, token.text, entity.kind) {
                (Kind::Global, _, EntityKind::Function) if entity.name.kind != Kind::Global => entity.name = token,
                (Kind::Word, b"alias", EntityKind::Variable) => entity.kind = EntityKind::Alias,
                (Kind::Word, b"ifunc", EntityKind::Variable) => entity.kind = EntityKind::IFunc,
                (Kind::OpenString, ..) => return Err(token.error("this string is never closed")),
                _ => {}
            }
            if !lexer.skip_group()? {
                lexer.seek(token.end);
            }
        }
        entity.end = lexer.previous_end;
        if first.kind == Kind::Metadata && !matches!(lexer.source[entity.end - 1], b')' | b'}') {
            return Err(Error::new(format!("the definition of {first} does not end in a bracket")).at(entity.end));
        }
        if kind != EntityKind::Unparsed {
            self.entities.push(entity);
        }
        Ok(())
    }
}
