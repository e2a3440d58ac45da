//! Tokens, and the bytes that they are made of.

use std::borrow::Cow;
use std::fmt;

use super::Name;
use crate::Error;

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
    pub end: usize,
}

/// The bytes of a bare name.
pub(super) const NAME_BYTES: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 128 {
        table[byte] = matches!(byte as u8, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'$' | b'.' | b'_');
        byte += 1;
    }
    table
};

/// The bytes that end any bare token before them, and leave it the kind that its first byte says.
pub(super) const ENDING_BYTES: [bool; 256] = {
    let mut table = [true; 256];
    let mut byte = 0;
    while byte < 128 {
        table[byte] = !NAME_BYTES[byte] && !matches!(byte as u8, b':' | b'+' | b'\\');
        byte += 1;
    }
    table
};

/// The kind of token that each byte starts, or `End` for white space and what may start a comment.
pub(super) const FIRST_BYTES: [Kind; 256] = {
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
            b'"' => Kind::String,
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'.' => Kind::Word,
            b'0'..=b'9' | b'-' | b'+' => Kind::Number,
            b' ' | b'\n' | b'\t' | b'\r' | b';' | b'/' => Kind::End,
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
