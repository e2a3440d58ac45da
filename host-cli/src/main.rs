//! The `host` command: arguments, files and diagnostics around the `tenon` library. Under other names it is one of the
//! [drivers].

mod arguments;
mod check;
mod compile;
mod configuration;
mod drivers;
mod files;
#[cfg(target_env = "gnu")]
mod heap;
mod memory;
mod messages;
mod new_target;
mod plugins;
mod program;
mod replace;
mod spelling;

use std::{error::Error, process::ExitCode};

use clap::CommandFactory;

use arguments::{Arguments, Command};
use program::Program;

// Loading the shared unwinder would be a twenty-fifth of a small kernel's compile.
#[cfg(target_env = "gnu")]
#[allow(unsafe_code, reason = "it declares nothing")]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    memory::catch_exhaustion();
    #[cfg(target_env = "gnu")]
    heap::start();
    // A panic while compiling reaches the user as an error that names the function.
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|_| {}));
    }
    let outcome = std::panic::catch_unwind(run);
    match outcome.unwrap_or_else(|_| Err("internal error; set RUST_BACKTRACE=1 to see where".into())) {
        Ok(status) => status,
        Err(error) if error.is::<files::ReaderLeft>() => ExitCode::FAILURE,
        Err(error) => {
            messages::error(error);
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<ExitCode> {
    let words = || std::env::args_os().skip(1).collect();
    match Program::current() {
        Program::Host | Program::Tenon => run_host().map(|()| ExitCode::SUCCESS),
        Program::C | Program::Cxx => drivers::clang::run(words()),
        Program::Cargo => drivers::cargo::run(words()),
        Program::Linker => drivers::cargo::linker::run(words()),
    }
}

fn run_host() -> Result<()> {
    #[cfg(target_env = "gnu")]
    heap::anticipate(std::env::args_os());
    let arguments: Arguments = spelling::parse(std::env::args_os())?;
    match &arguments.command {
        None => compile::run(&arguments),
        Some(Command::Check(arguments)) => check::run(arguments),
        Some(Command::NewTarget(arguments)) => new_target::run(arguments),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Arguments::command(), Program::current().name(), &mut script);
            files::print(&script)
        }
    }
}
