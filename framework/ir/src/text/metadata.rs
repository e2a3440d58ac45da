//! Metadata in text. A piece of metadata's id is the offset where it is written, so decoding starts a lexer there.

use super::lexer::Lexer;
use super::token::{Kind, decimal};
use super::{Symbols, numbers};
use crate::{Metadata, MetadataId, Module, Opcode, Result, limits};

/// Takes most references such as `!7`.
#[inline(always)]
fn eat_node(lexer: &mut Lexer<'_>, symbols: &Symbols<'_>) -> Option<MetadataId> {
    let (number, end) = lexer.short_number(Some(b'!'))?;
    symbols.numbered_node(number).inspect(|_| lexer.seek(end))
}

/// Parses a reference to a node, or passes over a node or string that is written in place.
#[inline]
pub(super) fn reference(lexer: &mut Lexer<'_>, symbols: &Symbols<'_>) -> Result<MetadataId> {
    if let Some(node) = eat_node(lexer, symbols) {
        return Ok(node);
    }
    let token = lexer.advance();
    if token.kind == Kind::Metadata && token.text[0].is_ascii_digit() {
        symbols.node(token)
    } else if token.is(b'!') && lexer.is_at(Kind::String) {
        lexer.advance();
        Ok(MetadataId(token.start as u32))
    } else if (token.is(b'!') || token.kind == Kind::Metadata) && lexer.skip_group()? {
        Ok(MetadataId(token.start as u32))
    } else {
        Err(token.unexpected("metadata"))
    }
}

/// Passes over an element of a tuple or the value of a field, and returns its id unless it is `null`.
pub(super) fn operand(lexer: &mut Lexer<'_>, symbols: &Symbols<'_>) -> Result<Option<MetadataId>> {
    if let Some(node) = eat_node(lexer, symbols) {
        return Ok(Some(node));
    }
    let first = lexer.token();
    if first.kind == Kind::Metadata && first.number().is_some() {
        return symbols.node(lexer.advance()).map(Some);
    }
    // A vector constant has commas but is no group.
    let mut angles = 0;
    while !(lexer.is_at_end() || angles == 0 && (lexer.is(b',') || lexer.is(b'}') || lexer.is(b')'))) {
        angles += i32::from(lexer.is(b'<')) - i32::from(lexer.is(b'>'));
        if !lexer.skip_group()? {
            lexer.seek(if lexer.start == first.start { first.end } else { lexer.token().end });
        }
    }
    Ok((first.word() != b"null").then_some(MetadataId(first.start as u32)))
}

/// Parses `{ ... }`.
pub(super) fn elements(lexer: &mut Lexer<'_>, symbols: &Symbols<'_>) -> Result<Vec<Option<MetadataId>>> {
    let mut elements = Vec::new();
    lexer.expect(b'{')?;
    while !lexer.eat(b'}') {
        if !elements.is_empty() {
            lexer.expect(b',')?;
        }
        elements.push(operand(lexer, symbols)?);
    }
    Ok(elements)
}

/// The string of `!"text"` or `!{!"text"}`, or nothing.
pub(super) fn argument_string(source: &[u8], id: MetadataId) -> Vec<u8> {
    let mut lexer = Lexer::new(source, id.0 as usize);
    let in_tuple = lexer.eat(b'!') && lexer.eat(b'{') && lexer.eat(b'!');
    lexer.string().ok().filter(|_| !in_tuple || lexer.is(b'}')).map_or_else(Vec::new, |string| string.into_owned())
}

pub(crate) fn decode_metadata(module: &Module<'_>, symbols: &Symbols<'_>, id: MetadataId) -> Result<Metadata> {
    let mut lexer = Lexer::new(module.source, id.0 as usize);
    lexer.eat_word("distinct");
    // The fields of debug nodes have strings without a `!`.
    let has_mark = lexer.eat(b'!');
    let first = lexer.token();
    match first.kind {
        Kind::String => return Ok(Metadata::String(first.bytes().into_owned())),
        Kind::Metadata => return Ok(Metadata::Other),
        _ if has_mark => return elements(&mut lexer, symbols).map(Metadata::Tuple),
        _ => {}
    }
    if let Some(bits @ 1..=64) = first.word().strip_prefix(b"i").and_then(decimal) {
        let value = match lexer.after(first).token().text {
            b"true" => Some(1),
            b"false" | b"zeroinitializer" => Some(0),
            text if text.len() <= limits::NUMBER_LENGTH => numbers::integer(text).map(|(words, _)| words[0]),
            _ => None,
        };
        if let Some(value) = value {
            return Ok(Metadata::Integer { value: value & u64::MAX >> (64 - bits), bits: bits as u32 });
        }
    }
    // What is left may be a global, after a typed pointer's type and perhaps inside a bitcast.
    let mut end = lexer.clone();
    operand(&mut end, symbols)?;
    let is_other =
        |word| Opcode::from_name(word).is_some_and(|opcode| opcode != Opcode::Bitcast) || word == b"blockaddress";
    while lexer.start < end.start && !is_other(lexer.word()) {
        let token = lexer.advance();
        if token.kind == Kind::Global {
            return symbols.global(&module.globals, token).map(Metadata::Global);
        }
    }
    Ok(Metadata::Other)
}
