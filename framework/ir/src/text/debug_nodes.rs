//! Debug nodes in text, and the numbers that their keywords stand for.

use std::borrow::Cow;
use std::sync::LazyLock;

use gimli::constants as dw;
use rustc_hash::FxHashMap;

use super::lexer::Lexer;
use super::token::{Kind, Token, decimal};
use super::{Symbols, metadata, numbers};
use crate::debug::operation;
use crate::{DebugNode, EmissionKind, Field, Location, LocationId, MetadataId, NodeKind, limits};

/// LLVM's own keywords. A flag that changes nothing in DWARF is left out, and so reads as zero.
#[rustfmt::skip]
const OWN_KEYWORDS: &[(&str, u64)] = &[
    ("true", 1), ("DIFlagPrivate", 1), ("DIFlagProtected", 2), ("DIFlagPublic", 3), ("DIFlagFwdDecl", 1 << 2),
    ("DIFlagVirtual", 1 << 5), ("DIFlagArtificial", 1 << 6), ("DIFlagExplicit", 1 << 7), ("DIFlagPrototyped", 1 << 8),
    ("DIFlagObjectPointer", 1 << 10), ("DIFlagVector", 1 << 11), ("DIFlagStaticMember", 1 << 12),
    ("DIFlagLValueReference", 1 << 13), ("DIFlagRValueReference", 1 << 14), ("DIFlagExportSymbols", 1 << 15),
    ("DIFlagBitField", 1 << 19), ("DIFlagNoReturn", 1 << 20), ("DIFlagTypePassByValue", 1 << 22),
    ("DIFlagTypePassByReference", 1 << 23), ("DIFlagEnumClass", 1 << 24), ("DIFlagBigEndian", 1 << 27),
    ("DIFlagLittleEndian", 1 << 28), ("DIFlagAllCallsDescribed", 1 << 29), ("DISPFlagVirtual", 1),
    ("DISPFlagPureVirtual", 2), ("DISPFlagLocalToUnit", 1 << 2), ("DISPFlagDefinition", 1 << 3),
    ("DISPFlagOptimized", 1 << 4), ("DISPFlagPure", 1 << 5), ("DISPFlagElemental", 1 << 6),
    ("DISPFlagRecursive", 1 << 7), ("DISPFlagMainSubprogram", 1 << 8), ("DISPFlagDeleted", 1 << 9),
    ("DW_OP_LLVM_fragment", operation::FRAGMENT), ("DW_OP_LLVM_convert", operation::CONVERT),
    ("DW_OP_LLVM_tag_offset", operation::TAG_OFFSET), ("DW_OP_LLVM_arg", operation::ARGUMENT),
    ("DW_OP_LLVM_extract_bits_sext", operation::SIGNED_BITS), ("DW_OP_LLVM_extract_bits_zext", operation::UNSIGNED_BITS),
];

static KEYWORDS: LazyLock<FxHashMap<&[u8], u64>> = LazyLock::new(|| {
    let mut all = Vec::from(OWN_KEYWORDS);
    for number in (0..0x100).chain(0x4101..0x4110).chain([0x8001]) {
        let mut names = vec![dw::DwTag(number).static_string(), dw::DwLang(number).static_string()];
        if let Ok(byte) = u8::try_from(number) {
            names.extend([
                dw::DwOp(byte).static_string(),
                dw::DwAte(byte).static_string(),
                dw::DwCc(byte).static_string(),
            ]);
        }
        all.extend(names.into_iter().flatten().map(|name| (name, number.into())));
    }
    all.extend(EmissionKind::ALL.iter().map(|&kind| (kind.name(), kind as u64)));
    all.into_iter().map(|(name, number)| (name.as_bytes(), number)).collect()
});

/// The bits of a number or a keyword, sign-extended.
fn number(token: Token<'_>) -> Option<u128> {
    if token.kind == Kind::Word {
        return KEYWORDS.get(token.text).map(|&number| number.into());
    }
    let (words, is_negative) = numbers::integer(Some(token.text).filter(|text| text.len() <= limits::NUMBER_LENGTH)?)?;
    let word = |index: usize| words.get(index).copied().unwrap_or(if is_negative { u64::MAX } else { 0 });
    Some(u128::from(word(1)) << 64 | u128::from(word(0)))
}

/// Decodes the metadata of a module.
#[derive(Clone, Copy)]
pub(crate) struct Nodes<'a, 'm> {
    pub source: &'m [u8],
    pub symbols: &'a Symbols<'a>,
}

impl<'m> Nodes<'_, 'm> {
    fn lexer(self, id: MetadataId) -> Lexer<'m> {
        let mut lexer = Lexer::new(self.source, id.index());
        lexer.eat_word("distinct");
        lexer
    }

    pub fn node(self, id: MetadataId) -> Option<DebugNode> {
        let mut lexer = self.lexer(id);
        let mut node = DebugNode::new(NodeKind::from_name(lexer.advance().text)?);
        lexer.expect(b'(').ok()?;
        while let Some(label) = lexer.eat_kind(Kind::Label) {
            let (field, first) = (Field::from_name(label.text), lexer.token());
            let is_typed = || matches!(first.word(), [b'i', b'0'..=b'9', ..] | b"ptr" | b"float" | b"double");
            match field {
                Some(field)
                    if matches!(first.kind, Kind::Word | Kind::Number) && first.text != b"null" && !is_typed() =>
                {
                    let mut bits = number(first).unwrap_or(0);
                    lexer.seek(first.end);
                    while lexer.eat(b'|') {
                        bits |= number(lexer.advance()).unwrap_or(0);
                    }
                    node.set_number(field, bits as u64);
                    if (node.kind, field) == (NodeKind::Enumerator, Field::Value) {
                        node.set_number(Field::UpperBound, (bits >> 64) as u64);
                    }
                    metadata::operand(&mut lexer, self.symbols).ok()?;
                }
                _ => {
                    let id = metadata::operand(&mut lexer, self.symbols).ok()?;
                    // Bitcode has no empty strings.
                    if let (Some(field), Some(id), false) = (field, id, first.quoted && first.text.is_empty()) {
                        node.set_reference(field, id);
                    }
                }
            }
            lexer.eat(b',');
        }
        Some(node)
    }

    pub fn location(self, id: MetadataId) -> Option<Location> {
        let node = self.node(id).filter(|node| node.kind == NodeKind::Location)?;
        let [line, column] = [Field::Line, Field::Column].map(|field| node.number(field) as u32);
        let inlined_at = node.reference(Field::InlinedAt).map(|id| LocationId(id.0));
        Some(Location { line, column, scope: node.reference(Field::Scope)?, inlined_at })
    }

    pub fn string(self, id: MetadataId) -> Option<Cow<'m, [u8]>> {
        let mut lexer = self.lexer(id);
        // The fields of debug nodes have strings without a `!`.
        lexer.eat(b'!');
        lexer.token_of(Kind::String).map(Token::bytes)
    }

    pub fn elements(self, id: MetadataId) -> Option<Vec<Option<MetadataId>>> {
        let mut lexer = self.lexer(id);
        (lexer.eat(b'!') && lexer.is(b'{')).then(|| metadata::elements(&mut lexer, self.symbols).ok())?
    }

    pub fn integer(self, id: MetadataId) -> Option<(u128, u32)> {
        let mut lexer = self.lexer(id);
        let width = decimal(lexer.advance().word().strip_prefix(b"i")?)?.try_into().ok()?;
        Some((if lexer.is_word("false") { 0 } else { number(lexer.token())? }, width))
    }

    pub fn expression(self, id: MetadataId, words: &mut Vec<u64>) -> Option<()> {
        let mut lexer = self.lexer(id);
        if NodeKind::from_name(lexer.advance().text) != Some(NodeKind::Expression) || !lexer.eat(b'(') {
            return None;
        }
        while matches!(lexer.token().kind, Kind::Word | Kind::Number) {
            words.push(number(lexer.advance()).map_or(operation::UNKNOWN, |bits| bits as u64));
            lexer.eat(b',');
        }
        Some(())
    }
}
