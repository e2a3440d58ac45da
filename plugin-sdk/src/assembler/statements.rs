//! Cuts assembly text into statements, names and arguments.

use crate::Result;

/// The length of the string that `text` starts with, both quotes included.
fn string_length(text: &str) -> usize {
    let mut is_escaped = false;
    let is_end = |&(_, byte): &(usize, u8)| {
        let ends = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        ends
    };
    text.bytes().enumerate().skip(1).find(is_end).map_or(text.len(), |end| end.0 + 1)
}

/// The length of the string, the character constant or the lone character that `text` starts with.
pub(super) fn unit_length(text: &str) -> usize {
    match text.as_bytes() {
        [b'"', ..] => string_length(text),
        [b'\'', b'\\', b' '..=b'~', b'\'', ..] => 4,
        [b'\'', b' '..=b'~', b'\'', ..] => 3,
        _ => text.chars().next().map_or(0, char::len_utf8),
    }
}

/// `text` without comments, and with one statement to a line.
pub(super) fn separate(mut text: &str, comment: &str) -> String {
    let mut lines = String::with_capacity(text.len());
    while !text.is_empty() {
        let (length, replacement) = match text.as_bytes() {
            [b'/', b'*', ..] => (text[2..].find("*/").map_or(text.len(), |end| end + 4), " "),
            [b';', ..] => (1, "\n"),
            _ if text.starts_with(comment) || text.starts_with("//") => (text.find('\n').unwrap_or(text.len()), ""),
            _ => (unit_length(text), &text[..unit_length(text)]),
        };
        lines.push_str(replacement);
        text = &text[length..];
    }
    lines
}

pub(super) fn is_in_name(letter: char) -> bool {
    !letter.is_ascii() || letter.is_ascii_alphanumeric() || matches!(letter, '_' | '.' | '$')
}

/// The directive or the mnemonic that a statement starts with, and the rest.
pub(super) fn split_word(text: &str) -> (&str, &str) {
    let directive = split_name(text).filter(|_| text.starts_with('.'));
    let (word, rest) = directive.or_else(|| text.split_once(char::is_whitespace)).unwrap_or((text, ""));
    (word, rest.trim())
}

/// A statement without its labels.
pub(super) fn unlabelled(mut text: &str) -> &str {
    while let Some(rest) = split_name(text).and_then(|(_, rest)| rest.trim_start().strip_prefix(':')) {
        text = rest.trim_start();
    }
    text
}

/// The name or number that `text` starts with, and the rest.
pub(super) fn split_name(text: &str) -> Option<(&str, &str)> {
    let is_end = |next: char| !is_in_name(next);
    let length = if text.starts_with('"') { string_length(text) } else { text.find(is_end).unwrap_or(text.len()) };
    (length > 0).then(|| text.split_at(length))
}

/// What lies between the commas that are outside strings and parentheses.
pub(super) fn split_arguments(text: &str) -> Vec<&str> {
    let (mut arguments, mut start, mut position, mut depth) = (Vec::new(), 0, 0, 0);
    while let Some(&byte) = text.as_bytes().get(position) {
        depth += i64::from(byte == b'(') - i64::from(byte == b')');
        if byte == b',' && depth == 0 {
            arguments.push(text[start..position].trim());
            start = position + 1;
        }
        position += unit_length(&text[position..]);
    }
    arguments.extend(Some(text[start..].trim()).filter(|last| start > 0 || !last.is_empty()));
    arguments
}

/// The bytes of a string between double quotes.
pub(super) fn string(text: &str) -> Result<Vec<u8>> {
    let inner =
        text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).filter(|_| string_length(text) == text.len());
    let (mut rest, mut bytes) = (inner.ok_or_else(|| format!("{text} is no string"))?.as_bytes(), Vec::new());
    let number = |rest: &[u8], radix: u32, most: usize| {
        let digits = rest.iter().take(most).map_while(|&digit| char::from(digit).to_digit(radix));
        digits.fold((0u8, 0), |(value, count), digit| {
            (value.wrapping_mul(radix as u8).wrapping_add(digit as u8), count + 1)
        })
    };
    while let Some(&first) = rest.split_off_first() {
        let (byte, length) = match (first, rest.first()) {
            (b'\\', Some(b'0'..=b'7')) => number(rest, 8, 3),
            (b'\\', Some(b'x')) => {
                rest = &rest[1..];
                number(rest, 16, usize::MAX)
            }
            (b'\\', Some(letter)) => {
                let position = b"bfnrtv\\\"'".iter().position(|known| known == letter);
                (b"\x08\x0c\n\r\t\x0b\\\"'"[position.ok_or_else(|| format!("{text} has an unknown escape"))?], 1)
            }
            _ => (first, 0),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    Ok(bytes)
}

/// A name that may be between double quotes.
pub(super) fn unquote(name: &str) -> Result<String> {
    let bytes = if name.starts_with('"') { string(name)? } else { name.into() };
    let text = String::from_utf8(bytes).ok().filter(|text| !text.is_empty() && !text.contains('\0'));
    Ok(text.ok_or_else(|| format!("{name} cannot be a name"))?)
}
