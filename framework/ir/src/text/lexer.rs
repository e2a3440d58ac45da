//! Tokens. The lexer never fails: a byte that starts no token is punctuation that no rule of the grammar accepts.

use std::borrow::Cow;
use std::fmt;

use super::Name;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    End,
    /// A keyword, a type such as `i32`, or `...`.
    Word,
    /// Anything that starts with a digit or a sign.
    Number,
    /// A word, number or string with a colon after it.
    Label,
    String,
    /// `%name`
    Local,
    /// `@name`
    Global,
    /// `$name`
    Comdat,
    /// `!name` or `!7`. A `!` before a brace or a quote is punctuation.
    Metadata,
    /// `#7` or `#dbg_value`
    Hash,
    /// `^7`
    Summary,
    /// One byte.
    Punctuation,
    /// A quote that is never closed.
    OpenString,
}

#[derive(Clone, Copy)]
pub(super) struct Token<'source> {
    pub kind: Kind,
    pub quoted: bool,
    /// The token without its sigil, quotes or colon, and with its escapes.
    pub text: &'source [u8],
    pub start: usize,
}

/// The bytes of a bare name.
const NAME_BYTES: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 128 {
        table[byte] = matches!(byte as u8, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'$' | b'.' | b'_');
        byte += 1;
    }
    table
};

/// The kind of token that each byte starts, or `End` for white space, comments and strings.
const FIRST_BYTES: [Kind; 256] = {
    let mut table = [Kind::Punctuation; 256];
    let mut byte = 0;
    while byte < 128 {
        table[byte] = match byte as u8 {
            b'%' => Kind::Local,
            b'@' => Kind::Global,
            b'!' => Kind::Metadata,
            b'#' => Kind::Hash,
            b'$' => Kind::Comdat,
            b'^' => Kind::Summary,
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'.' => Kind::Word,
            b'0'..=b'9' | b'-' | b'+' => Kind::Number,
            b' ' | b'\n' | b'\t' | b'\r' | b';' | b'/' | b'"' => Kind::End,
            _ => Kind::Punctuation,
        };
        byte += 1;
    }
    table
};

/// The value of a run of decimal digits.
#[inline]
pub(super) fn decimal(digits: &[u8]) -> Option<u64> {
    let digit = |byte: u8| Some(u64::from(byte.wrapping_sub(b'0'))).filter(|&digit| digit < 10);
    match digits.len() {
        0 => None,
        // These cannot overflow.
        1..20 => digits.iter().try_fold(0, |value: u64, &byte| Some(value * 10 + digit(byte)?)),
        _ => digits.iter().try_fold(0, |value: u64, &byte| value.checked_mul(10)?.checked_add(digit(byte)?)),
    }
}

impl<'source> Token<'source> {
    #[inline(always)]
    pub fn is(self, punctuation: u8) -> bool {
        self.kind == Kind::Punctuation && self.text.first() == Some(&punctuation)
    }

    /// The keyword, or nothing if this is no word.
    #[inline]
    pub fn word(self) -> &'source [u8] {
        if self.kind == Kind::Word { self.text } else { b"" }
    }

    /// The number of `%7`, `!7` and the like.
    #[inline]
    pub fn number(self) -> Option<u32> {
        if self.quoted { None } else { decimal(self.text)?.try_into().ok() }
    }

    #[inline]
    pub fn name(self) -> Name<'source> {
        self.number().map_or_else(|| Name::Text(self.bytes()), Name::Number)
    }

    /// The text with `\\` and `\41` replaced by the bytes that they stand for.
    #[inline(always)]
    pub fn bytes(self) -> Cow<'source, [u8]> {
        if self.quoted { unescape(self.text) } else { self.text.into() }
    }

    #[cold]
    pub fn error(self, message: impl Into<String>) -> Error {
        Error::new(message).at(self.start)
    }

    #[cold]
    pub fn unexpected(self, expected: &str) -> Error {
        self.error(format!("expected {expected}, found {self}"))
    }
}

fn unescape(mut text: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr(b'\\', text).is_none() {
        return text.into();
    }
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let mut bytes = Vec::with_capacity(text.len());
    while let [first, rest @ ..] = text {
        let (byte, length) = match (first, rest) {
            (b'\\', [b'\\', ..]) => (b'\\', 2),
            (b'\\', &[high, low, ..]) => {
                digit(high).zip(digit(low)).map_or((b'\\', 1), |(h, l)| ((h * 16 + l) as u8, 3))
            }
            _ => (*first, 1),
        };
        bytes.push(byte);
        text = &text[length..];
    }
    bytes.into()
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LONGEST: usize = 200;
        let (sigil, colon) = match self.kind {
            Kind::End => return formatter.write_str("nothing more"),
            Kind::OpenString => return formatter.write_str("a string that is never closed"),
            Kind::Local => ("%", ""),
            Kind::Global => ("@", ""),
            Kind::Comdat => ("$", ""),
            Kind::Metadata => ("!", ""),
            Kind::Hash => ("#", ""),
            Kind::Summary => ("^", ""),
            Kind::Label => ("", ":"),
            _ => ("", ""),
        };
        let quote = if self.quoted { "\"" } else { "" };
        let text = String::from_utf8_lossy(&self.text[..self.text.len().min(LONGEST)]).replace(char::is_control, "?");
        write!(formatter, "`{sigil}{quote}{text}{quote}{colon}`")
    }
}

/// A position in text, with the token that starts there.
#[derive(Clone)]
pub(super) struct Lexer<'source> {
    pub source: &'source [u8],
    pub token: Token<'source>,
    /// The end of `token`.
    position: usize,
    /// The end of the token before it.
    pub previous_end: usize,
}

impl<'source> Lexer<'source> {
    pub fn new(source: &'source [u8], position: usize) -> Self {
        let token = Token { kind: Kind::End, quoted: false, text: b"", start: position };
        let mut lexer = Self { source, token, position, previous_end: position };
        lexer.scan();
        lexer
    }

    pub fn seek(&mut self, position: usize) {
        self.position = position;
        self.scan();
    }

    /// Moves to the next token and returns the one passed.
    #[inline]
    pub fn advance(&mut self) -> Token<'source> {
        let token = self.token;
        self.scan();
        token
    }

    /// The token after the current one.
    pub fn peek(&self) -> Token<'source> {
        Self::new(self.source, self.position).token
    }

    #[inline]
    fn name_end(&self, mut position: usize) -> usize {
        while self.source.get(position).is_some_and(|&byte| NAME_BYTES[usize::from(byte)]) {
            position += 1;
        }
        position
    }

    /// Makes the commonest tokens by itself, with no call and so no registers to save.
    #[inline(never)]
    fn scan(&mut self) {
        const LONGEST: usize = 40;
        let position = self.position;
        self.previous_end = position;
        let Some(ahead) = self.source.get(position..).and_then(<[u8]>::first_chunk::<{ LONGEST + 3 }>) else {
            return self.scan_any(position);
        };
        let blanks = match ahead {
            [b'\n', b' ', b' ', ..] => 3,
            [b'\n', b'\n', ..] => 2,
            _ => usize::from(ahead[0] == b' '),
        };
        let (start, window) = (position + blanks, &ahead[blanks..][..LONGEST]);
        let kind = FIRST_BYTES[usize::from(window[0])];
        match kind {
            Kind::Punctuation => {
                self.token = Token { kind, quoted: false, text: &window[..1], start };
                self.position = start + 1;
                return;
            }
            Kind::End => return self.scan_any(start),
            _ => {}
        }
        let sigil = usize::from(!matches!(kind, Kind::Word | Kind::Number));
        match (1..LONGEST).find(|&at| !NAME_BYTES[usize::from(window[at])]) {
            Some(length) if length > sigil && !matches!(window[length], b':' | b'+' | b'\\') => {
                self.token = Token { kind, quoted: false, text: &window[sigil..length], start };
                self.position = start + length;
            }
            Some(length) if sigil == 0 && window[length] == b':' => {
                self.token = Token { kind: Kind::Label, quoted: false, text: &window[..length], start };
                self.position = start + length + 1;
            }
            _ => self.scan_any(start),
        }
    }

    #[inline(never)]
    fn scan_any(&mut self, mut start: usize) {
        let source = self.source;
        let kind = loop {
            start = blanks_end(source, start);
            let Some(&byte) = source.get(start) else { return self.set(Kind::End, source.len(), 0..0, source.len()) };
            match (FIRST_BYTES[usize::from(byte)], byte) {
                (Kind::End, b';') => start = line_end(source, start),
                (Kind::End, b'"') => return self.scan_string(Kind::String, start, start + 1),
                (Kind::End, b'/') if source.get(start + 1) == Some(&b'*') => match comment_end(source, start) {
                    Some(end) => start = end,
                    None => return self.set(Kind::Punctuation, start, start..start + 1, source.len()),
                },
                (Kind::Punctuation, _) | (_, b'/') => {
                    return self.set(Kind::Punctuation, start, start..start + 1, start + 1);
                }
                (Kind::End, _) => start += 1,
                (kind, _) => break kind,
            }
        };
        let mut end = self.name_end(start + 1);
        let next = source.get(end).copied();
        match (kind, next) {
            (Kind::Word | Kind::Number | Kind::Comdat, Some(b':')) => self.set(Kind::Label, start, start..end, end + 1),
            (Kind::Word | Kind::Number, _) => {
                if next == Some(b'+') && matches!(source[end - 1], b'e' | b'E' | b'p' | b'P') {
                    end = self.name_end(end + 1);
                }
                self.set(kind, start, start..end, end);
            }
            (Kind::Metadata, Some(b'\\')) => {
                while source.get(end) == Some(&b'\\') {
                    end = self.name_end(end + 1);
                }
                self.set(kind, start, start + 1..end, end);
            }
            _ if end > start + 1 => self.set(kind, start, start + 1..end, end),
            (Kind::Local | Kind::Global | Kind::Comdat, Some(b'"')) => self.scan_string(kind, start, start + 2),
            _ => self.set(Kind::Punctuation, start, start..end, end),
        }
    }

    fn scan_string(&mut self, kind: Kind, start: usize, content: usize) {
        let Some(length) = memchr::memchr(b'"', &self.source[content..]) else {
            return self.set(Kind::OpenString, start, 0..0, self.source.len());
        };
        let end = content + length;
        let is_label = kind == Kind::String && self.source.get(end + 1) == Some(&b':');
        self.set(if is_label { Kind::Label } else { kind }, start, content..end, end + 1 + usize::from(is_label));
        self.token.quoted = true;
    }

    #[inline]
    fn set(&mut self, kind: Kind, start: usize, text: std::ops::Range<usize>, end: usize) {
        self.token = Token { kind, quoted: false, text: &self.source[text], start };
        self.position = end;
    }

    /// Whether a line ends between the last token and this one.
    pub fn starts_line(&self) -> bool {
        self.source[self.previous_end..self.token.start].iter().any(|byte| matches!(byte, b'\n' | b'\r'))
    }

    #[inline]
    pub fn eat(&mut self, punctuation: u8) -> bool {
        let found = self.token.is(punctuation);
        if found {
            self.scan();
        }
        found
    }

    #[inline]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.token.word() == word.as_bytes();
        if found {
            self.scan();
        }
        found
    }

    /// Takes the current word if `lookup` knows it.
    #[inline]
    pub fn eat_keyword<T>(&mut self, lookup: impl FnOnce(&'source [u8]) -> Option<T>) -> Option<T> {
        let found = (self.token.kind == Kind::Word).then(|| lookup(self.token.text))??;
        self.scan();
        Some(found)
    }

    #[inline]
    pub fn expect_keyword<T>(&mut self, what: &str, lookup: impl FnOnce(&'source [u8]) -> Option<T>) -> Result<T> {
        self.eat_keyword(lookup).ok_or_else(|| self.token.unexpected(what))
    }

    #[inline]
    pub fn expect(&mut self, punctuation: u8) -> Result<()> {
        if self.eat(punctuation) { Ok(()) } else { Err(self.missing(&[punctuation])) }
    }

    #[inline]
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.missing(word.as_bytes())) }
    }

    #[cold]
    fn missing(&self, text: &[u8]) -> Error {
        self.token.unexpected(&format!("`{}`", text.escape_ascii()))
    }

    #[inline]
    pub fn expect_kind(&mut self, kind: Kind, what: &str) -> Result<Token<'source>> {
        if self.token.kind == kind { Ok(self.advance()) } else { Err(self.token.unexpected(what)) }
    }

    pub fn string(&mut self) -> Result<Cow<'source, [u8]>> {
        self.expect_kind(Kind::String, "a string").map(Token::bytes)
    }

    #[inline]
    pub fn unsigned(&mut self) -> Result<u64> {
        let token = self.expect_kind(Kind::Number, "a number")?;
        decimal(token.text).ok_or_else(|| token.unexpected("a number from 0 to 2^64 - 1"))
    }

    /// Moves past a parenthesized argument, if one is next.
    #[inline]
    pub fn skip_parentheses(&mut self) -> Result<bool> {
        if self.token.is(b'(') { self.skip_group() } else { Ok(false) }
    }

    /// If the current token is an opening bracket, moves past its partner without making tokens of what is between.
    #[inline]
    pub fn skip_group(&mut self) -> Result<bool> {
        let (open, close) = match self.token.text {
            _ if self.token.kind != Kind::Punctuation => return Ok(false),
            b"(" => (b'(', b')'),
            b"[" => (b'[', b']'),
            b"{" => (b'{', b'}'),
            _ => return Ok(false),
        };
        let end = group_end(self.source, self.position, open, close);
        self.seek(end.ok_or_else(|| self.token.error(format!("this {} is never closed", self.token)))?);
        Ok(true)
    }
}

/// The offset after the spaces and line feeds at `position`, but for those near the end. The comment after a label is
/// far to the right, so this takes eight bytes at a time.
#[inline]
fn blanks_end(source: &[u8], mut position: usize) -> usize {
    while let Some(&bytes) = source.get(position..).and_then(<[u8]>::first_chunk::<8>) {
        let others = u64::from_le_bytes(bytes) ^ u64::from_le_bytes([b' '; 8]);
        let spaces = others.trailing_zeros() as usize / 8;
        position += spaces;
        match bytes.get(spaces) {
            Some(b'\n') => position += 1,
            Some(_) => break,
            None => {}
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
fn line_end(source: &[u8], from: usize) -> usize {
    memchr::memchr2(b'\n', b'\r', &source[from..]).map_or(source.len(), |length| from + length)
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
