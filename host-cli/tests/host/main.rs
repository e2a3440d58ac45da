//! Tests of the `host` command, as a user runs it.

mod check;
mod command_line;
mod demands;
mod drivers;
mod embedding;
mod faults;
mod files;
mod finding;
mod forms;
mod library;
mod linker_facts;
mod llc_flags;
mod manual;
mod new_target;
mod odd_functions;
mod optimizer;
mod plugins;
mod protections;
mod scaling;
mod seeing;
mod shapes;
mod stress;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Output},
};

const SAXPY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/saxpy.ll");
const COLLATZ: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/collatz.ll");

/// Cargo builds the plugins, as dependencies, beside the test's executable.
fn plugin(name: &str) -> PathBuf {
    env::current_exe().unwrap().with_file_name(format!("lib{name}.so"))
}

fn ptxas() -> String {
    env::var("PTXAS").expect("PTXAS names ptxas; `make test` sets it")
}

/// A folder to run commands in.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn command(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(arguments).current_dir(self.0.path()).env_remove("RUST_BACKTRACE").env_remove("TENON_PLUGIN_PATH");
        command
    }

    /// `host` with these of the shipped plugins loaded.
    fn host(&self, plugins: &[&str], arguments: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_host"), arguments);
        command.args(plugins.iter().flat_map(|name| ["--load".into(), plugin(name)]));
        command
    }
}

fn output_of(command: &mut Command) -> Output {
    command.output().unwrap_or_else(|error| panic!("{command:?} cannot be run: {error}"))
}

/// The standard output of a command that must succeed.
#[track_caller]
fn succeeds(mut command: Command) -> String {
    let output = output_of(&mut command);
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// Checks that a command fails in good order, with a message that has each of `words`.
#[track_caller]
fn fails_saying(mut command: Command, words: &[&str]) {
    let output = output_of(&mut command);
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(matches!(output.status.code(), Some(1 | 2)) && output.stdout.is_empty(), "{}: {message}", output.status);
    assert!(words.iter().all(|word| message.contains(word)) && !message.contains("panicked"), "{words:?} in {message}");
}
