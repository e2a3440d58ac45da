//! What can go wrong. Each message names the file, the place and the cause.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tenon_ir::{InstructionId, Module, Position, View};
use tenon_machine::{Blame, Failure};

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
    /// Tenon itself has gone wrong, which is a bug to report.
    Internal,
}

/// A place in a file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The name of an [`Input`](crate::Input) or of one of its libraries, or that of a source file.
    pub file: String,
    /// In text: the line, counted from 1.
    pub line: Option<usize>,
    /// In text: the character in the line, counted from 1.
    pub column: Option<usize>,
    /// In bitcode: the offset of a byte.
    pub offset: Option<usize>,
}

impl Place {
    pub(crate) fn new(file: &str, position: &Position) -> Self {
        let whole = Self { file: file.into(), ..Self::default() };
        match *position {
            Position::File => whole,
            Position::Text { line, column } => Self { line: Some(line), column: Some(column), ..whole },
            Position::Byte(offset) => Self { offset: Some(offset), ..whole },
        }
    }
}

/// What an error or a warning is about, as far as that is known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Site {
    pub function: Option<String>,
    pub place: Option<Place>,
    pub source: Option<Place>,
}

impl Site {
    pub fn of_module(module: &Module<'_>) -> Self {
        Self { place: Some(Place::new(module.name(), &Position::File)), ..Self::default() }
    }

    /// The function in `view` and, unless `location` is zero, its instruction with the index before that. Also gives a
    /// message that shows them around `cause`.
    pub fn of_instruction(view: &View<'_>, location: u32, cause: &str) -> (Self, String) {
        let (module, global) = (view.module, view.module.global(view.body.function()));
        let mut site =
            Self { function: Some(String::from_utf8_lossy(&global.name).into_owned()), ..Self::of_module(module) };
        let mut message = format!("{}: in function {}: {cause}", module.name(), global.display_name());
        let index = location.checked_sub(1).filter(|&index| (index as usize) < view.body.instructions().len());
        let Some(id) = index.map(|index| InstructionId::new(index as usize)) else { return (site, message) };
        site.place = Some(Place::new(module.name(), &view.position(id)));
        message += &format!("\n  at {}", view.describe(id));
        if let Some(location) = view.body.instruction(id).location.and_then(|location| view.location(location))
            && let Some(file) = view.source_file(location.scope).filter(|_| location.line != 0)
        {
            let (file, line, column) =
                (String::from_utf8_lossy(&file.name), location.line as usize, location.column as usize);
            message += &format!("\n  from {file}:{line}:{column}");
            site.source = Some(Place {
                file: file.into(),
                line: Some(line),
                column: (column != 0).then_some(column),
                offset: None,
            });
        }
        (site, message)
    }
}

/// Why a plugin was not loaded or a module was not compiled. Its text is for people, and may change.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    site: Box<Site>,
}

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// What kind of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The name of the function that it is in, if it is in one.
    pub fn function(&self) -> Option<&str> {
        self.site.function.as_deref()
    }

    /// Where it is in the input, if it is about the input.
    pub fn place(&self) -> Option<&Place> {
        self.site.place.as_ref()
    }

    /// Where it is in the program's source, if the input's debug information says.
    pub fn source_place(&self) -> Option<&Place> {
        self.site.source.as_ref()
    }

    pub(crate) fn at(self, site: Site) -> Self {
        Self { site: site.into(), ..self }
    }

    pub(crate) fn in_function(mut self, name: &[u8]) -> Self {
        self.site.function = Some(String::from_utf8_lossy(name).into_owned());
        self
    }

    /// Names the place of an error in the options, which does not know it.
    pub(crate) fn within(self, place: &str) -> Self {
        if self.kind == ErrorKind::Options {
            Self { message: format!("{place}: {}", self.message), ..self }
        } else {
            self
        }
    }
}

impl ErrorKind {
    pub(crate) fn error(self, message: String) -> Error {
        Error { kind: self, message, site: Box::default() }
    }

    pub(crate) fn of(blame: Blame) -> Self {
        match blame {
            Blame::Unsupported => Self::Refused,
            Blame::Plugin => Self::Plugin,
            Blame::Host => Self::Internal,
        }
    }
}

/// A reader's error, which is no part of this library's interface.
pub(crate) fn invalid(error: tenon_ir::Error) -> Error {
    let place = error.file().map(|file| Place::new(file, error.position()));
    ErrorKind::Input.error(error.to_string()).at(Site { place, ..Site::default() })
}

/// Turns a panic of the library's own into an error.
pub(crate) fn catching_panics<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let internal =
        |panic: Box<_>| ErrorKind::Internal.error(Failure::internal(tenon_abi::panic_message(&*panic)).message);
    catch_unwind(AssertUnwindSafe(work)).map_err(internal).flatten()
}
