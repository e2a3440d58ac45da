//! The `host` command: arguments, files and diagnostics around the `tenon` library.

mod arguments;
mod check;
mod compile;
mod configuration;
mod files;
#[cfg(target_env = "gnu")]
mod heap;
mod memory;
mod messages;
mod new_target;
mod plugins;
mod replace;
mod spelling;

use std::{error::Error, process::ExitCode};

use clap::CommandFactory;

use arguments::{Arguments, Command};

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
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<files::ReaderLeft>() => ExitCode::FAILURE,
        Err(error) => {
            messages::error(error);
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<()> {
    let arguments: Arguments = spelling::parse(std::env::args_os())?;
    match &arguments.command {
        None => compile::run(&arguments),
        Some(Command::Check(arguments)) => check::run(arguments),
        Some(Command::NewTarget(arguments)) => new_target::run(arguments),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Arguments::command(), "host", &mut script);
            files::print(&script)
        }
    }
}
