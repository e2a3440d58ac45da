//! Errors. Inside the crate a fault knows only a message and a byte offset; [`Error::locate`] adds the file, and the
//! line for text, once on the way out.

use std::fmt;

/// The result of reading, verifying or linking.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Where in its file an error or an instruction is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Position {
    /// The file as a whole.
    File,
    /// A place in text.
    Text {
        /// The line, counted from 1.
        line: usize,
        /// The character in the line, counted from 1.
        column: usize,
    },
    /// The offset of a byte in bitcode.
    Byte(usize),
}

/// Why a file was refused. It prints as `file:line:column: message`, followed by the source line and a caret.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    message: String,
    offset: Option<usize>,
    file: Option<String>,
    position: Position,
    excerpt: Option<String>,
}

impl Error {
    #[cold]
    pub(crate) fn new(message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details { message, offset: None, file: None, position: Position::File, excerpt: None }))
    }

    /// Gives the error a byte offset, unless it has a more exact one already.
    #[cold]
    pub(crate) fn at(mut self, offset: usize) -> Self {
        self.0.offset.get_or_insert(offset);
        self
    }

    /// Puts `context` in front of the message.
    #[cold]
    pub(crate) fn within(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// Names the file, unless that is done already. `text` is its content, or `None` for bitcode.
    #[cold]
    pub(crate) fn locate(mut self, file: &str, text: Option<&[u8]>) -> Self {
        if self.0.file.is_none() {
            self.0.file = Some(file.to_owned());
            if let Some(offset) = self.0.offset {
                self.0.position = Position::of(text, offset);
                self.0.excerpt = text.map(|text| excerpt(text, offset));
            }
        }
        self
    }

    /// The cause, without the file and the place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The name of the file.
    pub fn file(&self) -> Option<&str> {
        self.0.file.as_deref()
    }

    /// The place in the file.
    pub fn position(&self) -> &Position {
        &self.0.position
    }
}

impl Position {
    pub(crate) fn of(text: Option<&[u8]>, offset: usize) -> Self {
        let Some(text) = text else { return Self::Byte(offset) };
        let before = &text[..offset.min(text.len())];
        let line = memchr::memchr_iter(b'\n', before).count() + 1;
        Self::Text { line, column: String::from_utf8_lossy(last_line(before)).chars().count() + 1 }
    }
}

/// Prints what follows a file name: `:3:7`, `: byte 120`, or nothing.
impl fmt::Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File => Ok(()),
            Self::Text { line, column } => write!(formatter, ":{line}:{column}"),
            Self::Byte(offset) => write!(formatter, ": byte {offset}"),
        }
    }
}

fn last_line(text: &[u8]) -> &[u8] {
    &text[memchr::memrchr(b'\n', text).map_or(0, |newline| newline + 1)..]
}

/// The line around `offset`, cut to fit a terminal, over a line with a caret.
fn excerpt(text: &[u8], offset: usize) -> String {
    const REACH: usize = 100;
    let (before, after) = text.split_at(offset.min(text.len()));
    let before = last_line(&before[before.len().saturating_sub(REACH)..]);
    let after = &after[..after.len().min(REACH)];
    let after = &after[..memchr::memchr(b'\n', after).unwrap_or(after.len())];
    let printable = |bytes| String::from_utf8_lossy(bytes).replace(char::is_control, " ");
    let before = printable(before);
    let line = format!("{before}{}", printable(after));
    format!("{}\n{}^", line.trim_end(), " ".repeat(before.chars().count()))
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { message, file, position, excerpt, .. } = &*self.0;
        if let Some(file) = file {
            write!(formatter, "{file}{position}: ")?;
        }
        formatter.write_str(message)?;
        excerpt.iter().try_for_each(|excerpt| write!(formatter, "\n{excerpt}"))
    }
}

impl std::error::Error for Error {}

/// Returns an [`Error`] with a formatted message.
macro_rules! bail {
    ($($message:tt)*) => {
        return Err($crate::Error::new(format!($($message)*)))
    };
}

/// Returns an [`Error`] with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            $crate::error::bail!($($message)*);
        }
    };
}

pub(crate) use {bail, ensure};
