//! The commands that stand in for a whole compiler. A front end stops at bitcode, Tenon makes the code, and what Tenon
//! refuses goes back to the front end's own code generator.

pub mod cargo;
pub mod clang;
mod threads;

use std::{
    env, io,
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Command, ExitCode, ExitStatus},
};

use tenon::{Compiler, ErrorKind};

use crate::{Result, plugins};

const VERSION: &str = concat!("Tenon ", env!("CARGO_PKG_VERSION"));

/// The installed targets. With none, every file would be refused, which is no way to learn of a broken installation.
fn compiler() -> Result<Compiler> {
    let compiler = plugins::find(&[], &[])?;
    if compiler.targets().next().is_none() {
        return Err(
            "found no plugins; install Tenon with `make install`, or name their folder in TENON_PLUGIN_PATH".into()
        );
    }
    Ok(compiler)
}

/// Why Tenon does not compile something that another code generator may.
#[derive(Clone)]
struct Refusal(String);

impl Refusal {
    /// Tells a refusal from a fault of Tenon's own, which stays an error. A front end's bitcode is valid, so any that
    /// cannot be read is newer than Tenon or beyond its limits.
    fn of(error: tenon::Error) -> Result<Self> {
        match error.kind() {
            ErrorKind::Refused | ErrorKind::Options | ErrorKind::NoTarget | ErrorKind::Input => {
                Ok(Self(error.to_string()))
            }
            _ => Err(error.into()),
        }
    }

    /// The warning for handing the work to `other`, or the error if the user has forbidden that.
    fn hand_to(&self, other: &str) -> Result<String> {
        let (cause, place) = self.0.split_at(self.0.find('\n').unwrap_or(self.0.len()));
        // That advice is for users of `host`.
        let cause = cause.split("; -filetype=asm").next().unwrap_or(cause);
        match may_fall_back()? {
            true => Ok(format!("{cause}; {other} generates this code{place}")),
            false => Err(format!("{cause}; TENON_FALLBACK=0 forbids leaving it to {other}{place}").into()),
        }
    }
}

fn may_fall_back() -> Result<bool> {
    let value = env::var_os("TENON_FALLBACK").unwrap_or_default();
    match value.to_str() {
        Some("" | "1") => Ok(true),
        Some("0") => Ok(false),
        _ => Err(format!("TENON_FALLBACK is `{}`, and must be 0 or 1", value.display()).into()),
    }
}

fn cannot_run(command: &Command, error: io::Error) -> String {
    format!("cannot run {}: {error}", command.get_program().display())
}

/// Becomes the other program, and so returns only an error.
fn hand_over(command: &mut Command) -> Result<ExitCode> {
    let error = command.exec();
    Err(cannot_run(command, error).into())
}

/// The status to end with after another program's. One that a signal has ended could not say so itself.
fn exit_code(command: &Command, status: ExitStatus) -> Result<ExitCode> {
    match status.code() {
        Some(code) => Ok(ExitCode::from(code as u8)),
        None => {
            let (program, signal) = (command.get_program().display(), status.signal().unwrap_or_default());
            Err(format!("{program} was ended by signal {signal}").into())
        }
    }
}
