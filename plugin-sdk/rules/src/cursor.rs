//! Reads the words, numbers, strings and Rust expressions of one statement.

use std::fmt::Display;

use crate::source::{Error, Result, Statement};

#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    place: &'a str,
    /// What is left; it never starts with a space.
    rest: &'a str,
}

impl<'a> Cursor<'a> {
    pub fn new(statement: &'a Statement) -> Self {
        Self { place: &statement.place, rest: statement.text.trim() }
    }

    pub fn place(&self) -> &'a str {
        self.place
    }

    pub fn error(&self, message: impl Display) -> Error {
        Error::new(self.place, message)
    }

    pub fn expected(&self, what: &str) -> Error {
        match self.rest {
            "" => self.error(format!("expected {what} at the end")),
            rest => self.error(format!("expected {what} at `{rest}`")),
        }
    }

    pub fn at_end(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn finish(&self) -> Result<()> {
        if self.at_end() { Ok(()) } else { Err(self.expected("the end of the statement")) }
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        taken
    }

    fn word_length(text: &str) -> usize {
        text.find(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').unwrap_or(text.len())
    }

    pub fn peek_name(&self) -> Option<&'a str> {
        let name = &self.rest[..Self::word_length(self.rest)];
        name.starts_with(|letter: char| !letter.is_ascii_digit()).then_some(name)
    }

    pub fn name(&mut self) -> Result<&'a str> {
        let name = self.peek_name().ok_or_else(|| self.expected("a name"))?;
        Ok(self.take(name.len()))
    }

    pub fn at(&self, token: &str) -> bool {
        self.peek_name().map_or(self.rest.starts_with(token), |name| name == token)
    }

    /// Takes a keyword or punctuation if it comes next.
    pub fn eat(&mut self, token: &str) -> bool {
        self.at(token) && !self.take(token.len()).is_empty()
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    pub fn at_number(&self) -> bool {
        self.rest.trim_start_matches('-').starts_with(|letter: char| letter.is_ascii_digit())
    }

    pub fn number(&mut self) -> Result<i64> {
        let unsigned = self.rest.strip_prefix('-').unwrap_or(self.rest);
        let word = &unsigned[..Self::word_length(unsigned)];
        let digits = word.replace('_', "");
        let magnitude = match digits.split_at_checked(2) {
            Some(("0x", digits)) => u64::from_str_radix(digits, 16),
            Some(("0b", digits)) => u64::from_str_radix(digits, 2),
            _ => digits.parse(),
        };
        let magnitude = magnitude.map_err(|_| self.expected("a number"))? as i64;
        let negative = self.eat("-");
        self.take(word.len());
        Ok(if negative { magnitude.wrapping_neg() } else { magnitude })
    }

    /// The text between quotes, if a string comes next.
    pub fn string(&mut self) -> Option<&'a str> {
        let length = self.rest.strip_prefix('"')?.find('"')?;
        Some(&self.take(length + 2)[1..=length])
    }

    /// Rust between balanced braces, or a number.
    pub fn rust(&mut self) -> Result<String> {
        if self.at_number() {
            return Ok(self.number()?.to_string());
        }
        let mut depth = 0;
        let end = self.rest.find(|letter| {
            depth += i32::from(letter == '{') - i32::from(letter == '}');
            depth == 0
        });
        match end {
            Some(end) if self.at("{") => Ok(self.take(end + 1).to_owned()),
            _ => Err(self.expected("a number, or Rust in braces")),
        }
    }

    /// Everything before `token`.
    pub fn until(&mut self, token: &str) -> Result<&'a str> {
        let length = self.rest.find(token).ok_or_else(|| self.expected(&format!("`{token}`")))?;
        Ok(self.take(length).trim())
    }

    /// Items separated by `separator`; at least one.
    pub fn separated<T>(&mut self, separator: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(separator) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Items separated by commas between `open` and `close`; none if `open` does not come next.
    pub fn list<T>(&mut self, open: &str, close: &str, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if !self.eat(open) || self.eat(close) {
            return Ok(Vec::new());
        }
        let items = self.separated(",", item)?;
        self.expect(close)?;
        Ok(items)
    }
}

/// The constant of an open set or flag set that `name` spells in lower case.
pub(crate) fn named<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|entry| entry.0.to_lowercase() == name).map(|entry| entry.1)
}
