//! What can go wrong. Each message names the file, the place and the cause.

/// Whose fault an [`Error`] is, and so what may mend it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A plugin cannot be read or run, or breaks the boundary's rules.
    Plugin,
    /// No triple was given, or no loaded plugin compiles for it.
    NoTarget,
    /// The target does not accept the triple, CPU, features or other options that were chosen.
    Options,
    /// The input is not valid LLVM IR.
    Input,
    /// The input is valid, but something in it cannot be compiled for the target.
    Refused,
}

/// Why a plugin was not loaded or a module was not compiled. Its text is for people, and may change.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// What kind of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Names the place of an error in the options, which does not know it.
    pub(crate) fn within(self, place: &str) -> Self {
        if self.kind == ErrorKind::Options { self.kind.error(format!("{place}: {}", self.message)) } else { self }
    }
}

impl ErrorKind {
    pub(crate) fn error(self, message: String) -> Error {
        Error { kind: self, message }
    }
}

/// A reader's error, which is no part of this library's interface.
pub(crate) fn invalid(error: tenon_ir::Error) -> Error {
    ErrorKind::Input.error(error.to_string())
}
