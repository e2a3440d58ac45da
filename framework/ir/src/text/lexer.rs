//! The lexer. It never fails: a byte that starts no token is punctuation that no rule of the grammar accepts.
//!
//! It only keeps its place at the start of a token. A parser mostly knows what should come, and testing the bytes there
//! for that is far quicker than making a token of them. [`Lexer::token`] defines the tokens, and all other tests agree with it.

use std::borrow::Cow;
use std::ops::Range;

use super::token::{ENDING_BYTES, FIRST_BYTES, Kind, NAME_BYTES, Token, decimal};
use crate::{Error, Result};

/// A position in text, where a token starts or the text ends.
#[derive(Clone)]
pub(super) struct Lexer<'source> {
    pub source: &'source [u8],
    pub start: usize,
    /// The byte at `start`, or zero at the end.
    first: u8,
    /// The end of the token before.
    pub previous_end: usize,
}

impl<'source> Lexer<'source> {
    pub fn new(source: &'source [u8], position: usize) -> Self {
        let mut lexer = Self { source, start: position, first: 0, previous_end: position };
        lexer.seek(position);
        lexer
    }

    /// Moves to the first token from `position` on.
    #[inline(always)]
    pub fn seek(&mut self, position: usize) {
        self.previous_end = position;
        if let Some(&[first, second]) = window(self.source, position) {
            let (start, first) = if first == b' ' { (position + 1, second) } else { (position, first) };
            if FIRST_BYTES[usize::from(first)] != Kind::End {
                (self.start, self.first) = (start, first);
                return;
            }
        }
        self.skip_blanks(position);
    }

    #[inline(never)]
    fn skip_blanks(&mut self, position: usize) {
        match window(self.source, position) {
            Some(&[b'\n', b' ', b' ', first]) if FIRST_BYTES[usize::from(first)] != Kind::End => {
                (self.start, self.first) = (position + 3, first);
            }
            Some(&[b'\n', b'\n', first, _]) if FIRST_BYTES[usize::from(first)] != Kind::End => {
                (self.start, self.first) = (position + 2, first);
            }
            _ => self.skip_blanks_and_comments(position),
        }
    }

    #[inline(never)]
    fn skip_blanks_and_comments(&mut self, mut position: usize) {
        let source = self.source;
        self.first = loop {
            position = spaces_end(source, position);
            match source.get(position) {
                Some(b';') => position = (line_end(source, position) + 1).min(source.len()),
                Some(b' ' | b'\n' | b'\t' | b'\r') => position += 1,
                Some(b'/') if source.get(position + 1) == Some(&b'*') => match comment_end(source, position) {
                    Some(end) => position = end,
                    None => break b'/',
                },
                first => break first.copied().unwrap_or(0),
            }
        };
        self.start = position;
    }

    /// The current token.
    #[inline(never)]
    pub fn token(&self) -> Token<'source> {
        let (source, start) = (self.source, self.start);
        let kind = match (FIRST_BYTES[usize::from(self.first)], &source[start..]) {
            (_, []) => return self.bare(Kind::End, start..start, start),
            (Kind::String, _) => return self.quoted(Kind::String, start + 1),
            // This comment is never closed.
            (_, [b'/', b'*', ..]) => return self.bare(Kind::Punctuation, start..start + 1, source.len()),
            (Kind::Punctuation | Kind::End, _) => return self.bare(Kind::Punctuation, start..start + 1, start + 1),
            (kind, _) => kind,
        };
        let mut end = name_end(source, start + 1);
        let next = source.get(end).copied();
        match (kind, next) {
            (Kind::Word | Kind::Number | Kind::Comdat, Some(b':')) => self.bare(Kind::Label, start..end, end + 1),
            (Kind::Word | Kind::Number, _) => {
                if next == Some(b'+') && matches!(source[end - 1], b'e' | b'E' | b'p' | b'P') {
                    end = name_end(source, end + 1);
                }
                self.bare(kind, start..end, end)
            }
            (Kind::Metadata, Some(b'\\')) => {
                while source.get(end) == Some(&b'\\') {
                    end = name_end(source, end + 1);
                }
                self.bare(kind, start + 1..end, end)
            }
            _ if end > start + 1 => self.bare(kind, start + 1..end, end),
            (Kind::Local | Kind::Global | Kind::Comdat, Some(b'"')) => self.quoted(kind, start + 2),
            _ => self.bare(Kind::Punctuation, start..end, end),
        }
    }

    #[inline(always)]
    fn bare(&self, kind: Kind, text: Range<usize>, end: usize) -> Token<'source> {
        Token { kind, quoted: false, text: &self.source[text], start: self.start, end }
    }

    #[inline(never)]
    fn quoted(&self, kind: Kind, content: usize) -> Token<'source> {
        let Some(length) = memchr::memchr(b'"', &self.source[content..]) else {
            return self.bare(Kind::OpenString, 0..0, self.source.len());
        };
        let end = content + length;
        let is_label = kind == Kind::String && self.source.get(end + 1) == Some(&b':');
        let kind = if is_label { Kind::Label } else { kind };
        Token { quoted: true, ..self.bare(kind, content..end, end + 1 + usize::from(is_label)) }
    }

    /// The kind that the first byte suggests. The token may yet be a label, or lack its name or its closing quote.
    #[inline(always)]
    pub fn likely_kind(&self) -> Kind {
        FIRST_BYTES[usize::from(self.first)]
    }

    /// Whether a bare token that reaches `position` is sure to end there, and is no label.
    #[inline(always)]
    fn ends_at(&self, position: usize) -> bool {
        self.source.get(position).is_none_or(|&byte| ENDING_BYTES[usize::from(byte)])
    }

    /// The current token, if it is of this kind.
    #[inline(always)]
    pub fn token_of(&self, kind: Kind) -> Option<Token<'source>> {
        match kind {
            Kind::End | Kind::Label | Kind::Punctuation | Kind::OpenString => {}
            _ if self.likely_kind() != kind => return None,
            Kind::String => {}
            Kind::Word | Kind::Number => {
                let mut end = name_end(self.source, self.start + 1);
                if !self.ends_at(end) {
                    end = Some(self.token()).filter(|token| token.kind == kind)?.end;
                }
                return Some(self.bare(kind, self.start..end, end));
            }
            _ => {
                let end = name_end(self.source, self.start + 1);
                if end > self.start + 1 && self.ends_at(end) {
                    return Some(self.bare(kind, self.start + 1..end, end));
                }
            }
        }
        Some(self.token()).filter(|token| token.kind == kind)
    }

    /// The next eight bytes, unless the end is nearer.
    #[inline(always)]
    pub fn ahead(&self) -> Option<&'source [u8; 8]> {
        window(self.source, self.start)
    }

    /// The value of the digits that follow so many `skipped` bytes, and the byte after them with its offset, if those are
    /// at most eight bytes.
    #[inline(always)]
    fn digits(&self, skipped: usize) -> Option<(u32, u8, usize)> {
        let (bytes, mut value) = (self.ahead()?, 0);
        for (at, &byte) in bytes.iter().enumerate().skip(skipped) {
            let digit = u32::from(byte).wrapping_sub(b'0'.into());
            if digit > 9 {
                return (at > skipped).then_some((value, byte, self.start + at));
            }
            value = value * 10 + digit;
        }
        None
    }

    /// The value and the end of a token such as `7`, or with a `sigil` such as `%7`. It may miss a long one, and one near
    /// the end, so the caller must be ready to find that as a token.
    #[inline(always)]
    pub fn short_number(&self, sigil: Option<u8>) -> Option<(u32, usize)> {
        sigil.is_none_or(|sigil| self.first == sigil).then_some(())?;
        let (value, next, end) = self.digits(sigil.is_some().into())?;
        ENDING_BYTES[usize::from(next)].then_some((value, end))
    }

    /// Takes what [`Self::short_number`] finds.
    #[inline(always)]
    pub fn eat_short_number(&mut self, sigil: Option<u8>) -> Option<u32> {
        let (value, end) = self.short_number(sigil)?;
        self.seek(end);
        Some(value)
    }

    /// Takes most labels such as `7:`.
    #[inline]
    pub fn eat_short_label(&mut self) -> Option<u32> {
        let (value, b':', end) = self.digits(0)? else { return None };
        self.seek(end + 1);
        Some(value)
    }

    /// Moves to the next token and returns the one passed.
    #[inline]
    pub fn advance(&mut self) -> Token<'source> {
        let token = self.token();
        self.seek(token.end);
        token
    }

    /// The lexer after `token`.
    #[inline]
    pub fn after(&self, token: Token<'_>) -> Self {
        Self::new(self.source, token.end)
    }

    /// Whether a line ends between the last token and this one.
    #[inline]
    pub fn starts_line(&self) -> bool {
        self.source[self.previous_end..self.start].iter().any(|byte| matches!(byte, b'\n' | b'\r'))
    }

    #[inline(always)]
    pub fn is_at_end(&self) -> bool {
        self.start == self.source.len()
    }

    #[inline(always)]
    pub fn is_at(&self, kind: Kind) -> bool {
        let has_name = || self.source.get(self.start + 1).is_some_and(|&byte| NAME_BYTES[usize::from(byte)]);
        match kind {
            Kind::Local | Kind::Global | Kind::Metadata | Kind::Hash => {
                self.likely_kind() == kind && (has_name() || self.token().kind == kind)
            }
            _ => self.token_of(kind).is_some(),
        }
    }

    #[inline(always)]
    pub fn is(&self, punctuation: u8) -> bool {
        self.first == punctuation
            && (FIRST_BYTES[usize::from(punctuation)] == Kind::Punctuation || self.token().is(punctuation))
    }

    #[inline(always)]
    pub fn is_word(&self, word: &str) -> bool {
        let word = word.as_bytes();
        self.first == word[0]
            && self.source[self.start..].starts_with(word)
            && (self.ends_at(self.start + word.len()) || self.token().word() == word)
    }

    /// The current keyword, or nothing if this is no word.
    #[inline]
    pub fn word(&self) -> &'source [u8] {
        self.token_of(Kind::Word).map_or(b"", |token| token.text)
    }

    #[inline(always)]
    pub fn eat(&mut self, punctuation: u8) -> bool {
        let found = self.is(punctuation);
        if found {
            self.seek(self.start + 1);
        }
        found
    }

    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.is_word(word);
        if found {
            self.seek(self.start + word.len());
        }
        found
    }

    #[inline(always)]
    pub fn eat_kind(&mut self, kind: Kind) -> Option<Token<'source>> {
        let token = self.token_of(kind)?;
        self.seek(token.end);
        Some(token)
    }

    /// Takes the current word if `lookup` knows it.
    #[inline]
    pub fn eat_keyword<T>(&mut self, lookup: impl FnOnce(&'source [u8]) -> Option<T>) -> Option<T> {
        let token = self.token_of(Kind::Word)?;
        let found = lookup(token.text)?;
        self.seek(token.end);
        Some(found)
    }

    #[inline]
    pub fn expect_keyword<T>(&mut self, what: &str, lookup: impl FnOnce(&'source [u8]) -> Option<T>) -> Result<T> {
        self.eat_keyword(lookup).ok_or_else(|| self.unexpected(what))
    }

    #[inline(always)]
    pub fn expect(&mut self, punctuation: u8) -> Result<()> {
        if self.eat(punctuation) { Ok(()) } else { Err(self.missing(&[punctuation])) }
    }

    #[inline(always)]
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.missing(word.as_bytes())) }
    }

    #[cold]
    fn missing(&self, text: &[u8]) -> Error {
        self.unexpected(&format!("`{}`", text.escape_ascii()))
    }

    #[cold]
    pub fn unexpected(&self, expected: &str) -> Error {
        self.token().unexpected(expected)
    }

    #[inline(always)]
    pub fn expect_kind(&mut self, kind: Kind, what: &str) -> Result<Token<'source>> {
        self.eat_kind(kind).ok_or_else(|| self.unexpected(what))
    }

    pub fn string(&mut self) -> Result<Cow<'source, [u8]>> {
        self.expect_kind(Kind::String, "a string").map(Token::bytes)
    }

    #[inline]
    pub fn unsigned(&mut self) -> Result<u64> {
        if let Some(value) = self.eat_short_number(None) {
            return Ok(value.into());
        }
        let token = self.expect_kind(Kind::Number, "a number")?;
        decimal(token.text).ok_or_else(|| token.unexpected("a number from 0 to 2^64 - 1"))
    }

    /// Moves past a parenthesized argument, if one is next.
    #[inline]
    pub fn skip_parentheses(&mut self) -> Result<bool> {
        if self.is(b'(') { self.skip_group() } else { Ok(false) }
    }

    /// If the current token is an opening bracket, moves past its partner without making tokens of what is between.
    #[inline]
    pub fn skip_group(&mut self) -> Result<bool> {
        let close = match self.first {
            b'(' => b')',
            b'[' => b']',
            b'{' => b'}',
            _ => return Ok(false),
        };
        let end = group_end(self.source, self.start + 1, self.first, close);
        self.seek(end.ok_or_else(|| self.token().error(format!("this {} is never closed", self.token())))?);
        Ok(true)
    }
}

/// The bytes at `position`, if there are so many.
#[inline(always)]
fn window<const LENGTH: usize>(source: &[u8], position: usize) -> Option<&[u8; LENGTH]> {
    // The limit on a file's size makes this exact, and it spares a test for overflow.
    let position = position as u32 as usize;
    source.get(position..position + LENGTH)?.first_chunk()
}

#[inline(always)]
fn name_end(source: &[u8], mut position: usize) -> usize {
    let is_end = |byte: &u8| !NAME_BYTES[usize::from(*byte)];
    while let Some(bytes) = window::<8>(source, position) {
        match bytes.iter().position(is_end) {
            Some(length) => return position + length,
            None => position += 8,
        }
    }
    (position..source.len()).find(|&at| is_end(&source[at])).unwrap_or(source.len())
}

/// The offset after the spaces at `position`, but for those near the end. The comment after a label is far to the right,
/// so this takes eight bytes at a time.
#[inline]
fn spaces_end(source: &[u8], mut position: usize) -> usize {
    while let Some(&bytes) = window(source, position) {
        match u64::from_le_bytes(bytes) ^ u64::from_le_bytes([b' '; 8]) {
            0 => position += 8,
            others => return position + others.trailing_zeros() as usize / 8,
        }
    }
    position
}

/// The offset after the comment that `/*` starts at `start`.
#[cold]
fn comment_end(source: &[u8], start: usize) -> Option<usize> {
    memchr::memmem::find(&source[start + 2..], b"*/").map(|length| start + length + 4)
}

/// The offset of the next line feed or carriage return, or the end.
#[inline]
fn line_end(source: &[u8], mut position: usize) -> usize {
    // Most comments are too short for `memchr` to pay.
    while let Some(&bytes) = window(source, position) {
        let word = u64::from_le_bytes(bytes);
        // This marks the bytes up to a carriage return. A borrow goes only upwards, so the lowest mark is a true one.
        let marks = word.wrapping_sub(u64::from_le_bytes([b'\r' + 1; 8])) & !word & u64::from_le_bytes([0x80; 8]);
        match marks.trailing_zeros() as usize / 8 {
            8 => position += 8,
            length if matches!(bytes[length], b'\n' | b'\r') => return position + length,
            _ => break,
        }
    }
    memchr::memchr2(b'\n', b'\r', &source[position..]).map_or(source.len(), |length| position + length)
}

/// The offset after the bracket that closes a group whose content starts at `position`. It follows the lexer through
/// strings and both kinds of comment, and searches for the few bytes that can start one or end the group.
fn group_end(source: &[u8], mut position: usize, open: u8, close: u8) -> Option<usize> {
    let (mut depth, mut bracket_or_quote) = (1u32, 0);
    loop {
        if bracket_or_quote <= position {
            bracket_or_quote = position + memchr::memchr3(open, close, b'"', &source[position..])?;
        }
        let found =
            memchr::memchr(b'/', &source[position..bracket_or_quote]).map_or(bracket_or_quote, |at| position + at);
        let gap = &source[position..found];
        position = found + 1;
        match source[found] {
            _ if memchr::memrchr3(b'\n', b'\r', b';', gap).is_some_and(|last| gap[last] == b';') => {
                position = line_end(source, found);
            }
            b'"' => position += memchr::memchr(b'"', &source[position..])? + 1,
            b'/' if source[position] == b'*' => position = comment_end(source, found)?,
            b'/' => {}
            byte if byte == open => depth += 1,
            _ if depth == 1 => return Some(position),
            _ => depth -= 1,
        }
    }
}
