//! Refusals, and the guard that keeps a panic from crossing the boundary.

use std::{
    fmt,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
};

use tenon_abi::{Answer, FAULT, Outcome, panic_message};

/// Why a target refuses something. The host adds the file, the function and the instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

/// A result whose error is a refusal.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self(message)
    }
}

impl From<&str> for Error {
    fn from(message: &str) -> Self {
        Self(message.to_owned())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// Unwraps a host service's answer. The host has already recorded a failure, so this unwinds to [`guard`] without a
/// word, which spares authors a `?` on every call.
#[inline]
pub(crate) fn answered<T>(answer: Answer<T>) -> T {
    answer.into_option().unwrap_or_else(|| resume_unwind(Box::new("a host service failed")))
}

/// Runs an author's code for the host. A panic that left a boundary method would end the process.
#[inline]
pub(crate) fn guard<T>(work: impl FnOnce() -> Result<T>) -> Outcome<T> {
    // A refusal goes its own way, since moving it with the value would stall each call on the value's narrow store.
    let mut refusal = String::new();
    match catch_unwind(AssertUnwindSafe(|| work().map_err(|Error(message)| refusal = message).ok())) {
        Ok(Some(value)) => Outcome::ROk(value),
        Ok(None) => Outcome::RErr(refusal.into()),
        Err(payload) => Outcome::RErr(format!("{FAULT}it panicked: {}", panic_message(&*payload)).into()),
    }
}
