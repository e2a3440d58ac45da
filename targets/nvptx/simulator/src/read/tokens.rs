//! Splits PTX text into tokens, and walks over them.

use crate::{Error, Fallible};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    Name(&'a str),
    /// A directive or modifier, without its dot.
    Dotted(&'a str),
    Number(&'a str),
    Text,
    Mark(char),
    End,
}

pub struct Tokens<'a> {
    /// Each token with its line. The last is `End`.
    tokens: Vec<(Token<'a>, u32)>,
    position: usize,
}

fn word_length(bytes: &[u8], is_number: bool) -> usize {
    let is_decimal = is_number && !bytes.get(1).is_some_and(|byte| b"xXfFdD".contains(byte));
    let mut length = 1;
    loop {
        length += match bytes[length..] {
            [b'e' | b'E', b'+' | b'-', ..] if is_decimal => 2,
            [b'.', ..] if is_decimal => 1,
            [b':', b':', ..] => 2,
            [b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$', ..] => 1,
            _ => return length,
        };
    }
}

fn string_length(bytes: &[u8]) -> Option<usize> {
    let mut length = 1;
    while *bytes.get(length)? != b'"' {
        length += if bytes[length] == b'\\' { 2 } else { 1 };
    }
    Some(length + 1)
}

impl<'a> Tokens<'a> {
    pub fn new(mut text: &'a str) -> Result<Self, Error> {
        let (mut tokens, mut line) = (Vec::new(), 1);
        while let Some(first) = text.chars().next() {
            let unclosed = |what| Error { line: Some(line), cause: format!("unclosed {what}") };
            let word = |is_number| &text[..word_length(text.as_bytes(), is_number)];
            let (token, length) = match first {
                '/' if text.starts_with("//") => (None, text.find('\n').unwrap_or(text.len())),
                '/' if text.starts_with("/*") => (None, text[2..].find("*/").ok_or_else(|| unclosed("comment"))? + 4),
                '"' => (Some(Token::Text), string_length(text.as_bytes()).ok_or_else(|| unclosed("string"))?),
                '.' => (Some(Token::Dotted(&word(false)[1..])), word(false).len()),
                '0'..='9' => (Some(Token::Number(word(true))), word(true).len()),
                'a'..='z' | 'A'..='Z' | '_' | '$' | '%' => (Some(Token::Name(word(false))), word(false).len()),
                _ => ((!first.is_whitespace()).then_some(Token::Mark(first)), first.len_utf8()),
            };
            tokens.extend(token.map(|token| (token, line)));
            line += text[..length].bytes().filter(|&byte| byte == b'\n').count() as u32;
            text = &text[length..];
        }
        tokens.push((Token::End, line));
        Ok(Self { tokens, position: 0 })
    }

    pub fn ahead(&self, distance: usize) -> Token<'a> {
        self.tokens.get(self.position + distance).map_or(Token::End, |&(token, _)| token)
    }

    pub fn peek(&self) -> Token<'a> {
        self.ahead(0)
    }

    pub fn advance(&mut self) -> Token<'a> {
        let token = self.peek();
        self.position += usize::from(token != Token::End);
        token
    }

    /// The line of the token last taken.
    pub fn line(&self) -> u32 {
        self.tokens[self.position.saturating_sub(1)].1
    }

    pub fn eat(&mut self, mark: char) -> bool {
        self.eat_token(Token::Mark(mark))
    }

    pub fn eat_token(&mut self, token: Token) -> bool {
        let found = self.peek() == token;
        self.position += usize::from(found);
        found
    }

    pub fn expect(&mut self, mark: char) -> Fallible {
        if self.eat(mark) { Ok(()) } else { Err(self.unexpected(&format!("`{mark}`"))) }
    }

    pub fn name(&mut self) -> Fallible<&'a str> {
        let Token::Name(name) = self.peek() else { return Err(self.unexpected("a name")) };
        self.advance();
        Ok(name)
    }

    pub fn dotted(&mut self) -> Option<&'a str> {
        let Token::Dotted(word) = self.peek() else { return None };
        self.advance();
        Some(word)
    }

    /// Takes the next token, and says that it is not what was wanted.
    pub fn unexpected(&mut self, wanted: &str) -> String {
        let found = match self.advance() {
            Token::Name(text) | Token::Number(text) => format!("`{text}`"),
            Token::Dotted(text) => format!("`.{text}`"),
            Token::Mark(mark) => format!("`{mark}`"),
            Token::Text => "a string".into(),
            Token::End => "the end of the file".into(),
        };
        format!("expected {wanted}, found {found}")
    }

    pub fn skip_line(&mut self) {
        let line = self.line();
        while self.peek() != Token::End && self.tokens[self.position].1 == line {
            self.advance();
        }
    }

    pub fn skip_past(&mut self, mark: char) -> Fallible {
        while ![Token::Mark(mark), Token::End].contains(&self.peek()) {
            self.advance();
        }
        self.expect(mark)
    }
}
