//! Metadata in text. A piece of metadata's id is the offset where it is written, so decoding starts a lexer there.

use super::lexer::{Kind, Lexer, decimal};
use super::{Symbols, numbers};
use crate::metadata::{DebugNode, NodeKind};
use crate::{EmissionKind, Metadata, MetadataId, Module, Opcode, Result, limits};

/// Parses a reference to a node, or passes over a node or string that is written in place.
#[inline]
pub(super) fn reference(lexer: &mut Lexer<'_>, symbols: &Symbols<'_>) -> Result<MetadataId> {
    let token = lexer.advance();
    if token.kind == Kind::Metadata && token.text[0].is_ascii_digit() {
        symbols.node(token)
    } else if token.is(b'!') && lexer.token.kind == Kind::String {
        lexer.advance();
        Ok(MetadataId(token.start as u32))
    } else if (token.is(b'!') || token.kind == Kind::Metadata) && lexer.skip_group()? {
        Ok(MetadataId(token.start as u32))
    } else {
        Err(token.unexpected("metadata"))
    }
}

/// Passes over an element of a tuple or the value of a field, and returns its id unless it is `null`.
fn operand(lexer: &mut Lexer<'_>, symbols: &Symbols<'_>) -> Result<Option<MetadataId>> {
    let first = lexer.token;
    if first.kind == Kind::Metadata && first.number().is_some() {
        return symbols.node(lexer.advance()).map(Some);
    }
    // A vector constant has commas but is no group.
    let mut angles = 0;
    while !(lexer.token.kind == Kind::End || angles == 0 && b",})".iter().any(|&end| lexer.token.is(end))) {
        angles += i32::from(lexer.token.is(b'<')) - i32::from(lexer.token.is(b'>'));
        if !lexer.skip_group()? {
            lexer.advance();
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
    lexer
        .string()
        .ok()
        .filter(|_| !in_tuple || lexer.token.is(b'}'))
        .map_or_else(Vec::new, |string| string.into_owned())
}

pub(crate) fn decode_metadata(module: &Module<'_>, symbols: &Symbols<'_>, id: MetadataId) -> Result<Metadata> {
    let mut lexer = Lexer::new(module.source, id.0 as usize);
    lexer.eat_word("distinct");
    // The fields of debug nodes have strings without a `!`.
    let has_mark = lexer.eat(b'!');
    let first = lexer.token;
    match first.kind {
        Kind::String => return Ok(Metadata::String(first.bytes().into_owned())),
        Kind::Metadata => return Ok(Metadata::Other),
        _ if has_mark => return elements(&mut lexer, symbols).map(Metadata::Tuple),
        _ => {}
    }
    if let Some(bits @ 1..=64) = first.word().strip_prefix(b"i").and_then(decimal) {
        let value = match lexer.peek().text {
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
    while lexer.token.start < end.token.start && !is_other(lexer.token.word()) {
        let token = lexer.advance();
        if token.kind == Kind::Global {
            return symbols.global(&module.globals, token).map(Metadata::Global);
        }
    }
    Ok(Metadata::Other)
}

/// The DWARF numbers of the languages whose front ends write LLVM IR.
#[rustfmt::skip]
const LANGUAGES: &[(&str, u32)] = &[
    ("C89", 0x01), ("C", 0x02), ("C_plus_plus", 0x04), ("Fortran77", 0x07), ("Fortran90", 0x08), ("C99", 0x0c),
    ("Ada95", 0x0d), ("Fortran95", 0x0e), ("ObjC", 0x10), ("ObjC_plus_plus", 0x11), ("D", 0x13), ("Python", 0x14),
    ("OpenCL", 0x15), ("Go", 0x16), ("Haskell", 0x18), ("C_plus_plus_03", 0x19), ("C_plus_plus_11", 0x1a),
    ("OCaml", 0x1b), ("Rust", 0x1c), ("C11", 0x1d), ("Swift", 0x1e), ("Julia", 0x1f), ("C_plus_plus_14", 0x21),
    ("Fortran03", 0x22), ("Fortran08", 0x23), ("Zig", 0x27), ("C_plus_plus_17", 0x2a), ("C_plus_plus_20", 0x2b),
    ("C17", 0x2c), ("Fortran18", 0x2d), ("HIP", 0x30), ("Mojo", 0x33), ("Mips_Assembler", 0x8001),
];

pub(crate) fn decode_node(module: &Module<'_>, symbols: &Symbols<'_>, id: MetadataId) -> Option<(NodeKind, DebugNode)> {
    let mut lexer = Lexer::new(module.source, id.0 as usize);
    lexer.eat_word("distinct");
    let kind = match lexer.advance().text {
        b"DILocation" => NodeKind::Location,
        b"DIFile" => NodeKind::File,
        b"DISubprogram" => NodeKind::Subprogram,
        b"DILexicalBlock" | b"DILexicalBlockFile" => NodeKind::LexicalBlock,
        b"DICompileUnit" => NodeKind::CompileUnit,
        _ => return None,
    };
    lexer.expect(b'(').ok()?;
    let mut node = DebugNode::default();
    while lexer.token.kind == Kind::Label {
        let field = lexer.advance().text;
        let value = lexer.token;
        let number = || value.number().unwrap_or(0);
        let id = operand(&mut lexer, symbols).ok()?;
        match field {
            b"line" => node.line = number(),
            b"column" => node.column = number(),
            b"scopeLine" => node.scope_line = number(),
            b"scope" => node.scope = id,
            b"inlinedAt" => node.inlined_at = id,
            b"file" => node.file = id,
            b"unit" => node.unit = id,
            b"name" | b"filename" | b"producer" => node.name = id,
            b"linkageName" | b"directory" => node.second_name = id,
            b"isOptimized" => node.optimized = value.text == b"true",
            b"emissionKind" => {
                node.emission_kind = EmissionKind::from_name(value.text).map_or_else(number, |kind| kind as u32)
            }
            b"language" => {
                let name = value.text.strip_prefix(b"DW_LANG_");
                let known = LANGUAGES.iter().find(|entry| Some(entry.0.as_bytes()) == name);
                node.language = known.map_or_else(number, |entry| entry.1);
            }
            _ => {}
        }
        lexer.eat(b',');
    }
    Some((kind, node))
}
