// All of a program that starts the `host` beside it under the program's own name, which chooses what `host` does. Links
// would do as well, but `cargo install` makes none, and a further link to one of them would lose the name.

use std::{
    env, io,
    os::unix::process::CommandExt,
    process::{Command, ExitCode},
};

// As in `host`, this spares loading the shared unwinder.
#[cfg(target_env = "gnu")]
#[allow(unsafe_code, reason = "it declares nothing")]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

const NAME: &str = env!("CARGO_BIN_NAME");

fn launch() -> io::Result<()> {
    let own = env::current_exe()?;
    let mut host = Command::new(own.with_file_name("host"));
    Err(host.arg0(own.with_file_name(NAME)).args(env::args_os().skip(1)).exec())
}

fn main() -> ExitCode {
    if let Err(error) = launch() {
        // The version also tells one release from the next for a build cache, which hashes this file.
        let version = env!("CARGO_PKG_VERSION");
        eprintln!("{NAME}: error: cannot run the `host` of Tenon {version}, which belongs in the same folder: {error}");
    }
    ExitCode::FAILURE
}
