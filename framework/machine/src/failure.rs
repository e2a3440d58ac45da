//! Why a stage stopped, from building the graph to writing the code.

use std::fmt::Display;

use tenon_abi::FAULT;

/// Whose fault a [`Failure`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blame {
    /// Nobody's: the input is valid, and asks for something that the host or the target lacks.
    Unsupported,
    /// The plugin has panicked, or has broken the boundary's rules.
    Plugin,
    /// The host has gone wrong.
    Host,
}

/// Why a function or a module was not compiled. A bare message converts to a refusal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// Whose fault it is.
    pub blame: Blame,
    /// The cause.
    pub message: String,
    /// One more than the index of the input's instruction that was being compiled; zero for none.
    pub location: u32,
}

impl Failure {
    /// A fault of the plugin's.
    #[cold]
    pub fn plugin(complaint: impl Display) -> Self {
        Self { blame: Blame::Plugin, message: format!("{FAULT}{complaint}"), location: 0 }
    }

    /// A fault of the host's own.
    #[cold]
    pub fn internal(complaint: impl Display) -> Self {
        Self { blame: Blame::Host, message: format!("internal error: {complaint}"), location: 0 }
    }

    /// The error that a hook gave. Across the boundary, only its first words tell a fault from a refusal.
    #[cold]
    pub fn from_hook(message: impl Into<String>) -> Self {
        let message: String = message.into();
        message.strip_prefix(FAULT).map(Self::plugin).unwrap_or_else(|| message.into())
    }

    /// This failure at an instruction, unless it has a place already.
    #[must_use]
    pub fn at(self, location: u32) -> Self {
        if self.location == 0 { Self { location, ..self } } else { self }
    }

    /// This failure with `context` in front of its message.
    #[must_use]
    pub fn within(self, context: impl Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self { blame: Blame::Unsupported, message, location: 0 }
    }
}

impl From<&str> for Failure {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

impl Display for Failure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.message)
    }
}
