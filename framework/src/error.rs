//! What can go wrong. Each message names the file, the place and the cause.

/// Why a plugin was not loaded or a module was not compiled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A plugin cannot be read or run, or breaks the boundary's rules.
    #[error("{0}")]
    Plugin(String),
    /// No loaded plugin accepts the triple, CPU, features or options that were chosen.
    #[error("{0}")]
    Target(String),
    /// The input is not valid LLVM IR.
    #[error("{0}")]
    Input(String),
    /// The input is valid, but something in it cannot be compiled for the target.
    #[error("{0}")]
    Refused(String),
}

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A reader's error, which is no part of this library's interface.
pub(crate) fn invalid(error: tenon_ir::Error) -> Error {
    Error::Input(error.to_string())
}
