//! The wrapper around each run of rustc.

use std::{
    env,
    ffi::OsString,
    fs::{self, OpenOptions},
    io::Write,
    path::PathBuf,
    process::{Command, ExitCode},
};

use super::{
    INNER_WRAPPER, STAMP, archive,
    invocation::{Invocation, Route},
    linker,
    units::{Cache, Units},
};
use crate::{
    Result,
    drivers::{self, Refusal, cannot_run, exit_code, hand_over, may_fall_back, threads::Supply},
    files, messages,
};

/// `words` are the compiler and its arguments.
pub fn run(words: Vec<OsString>) -> Result<ExitCode> {
    let supply = Supply::from_environment();
    let wrapper = env::var_os(INNER_WRAPPER).filter(|wrapper| !wrapper.is_empty());
    let mut command = Command::new(wrapper.as_ref().unwrap_or(&words[0]));
    command.args(&words[usize::from(wrapper.is_none())..]);
    let invocation = Invocation::new(&words[1..])?;
    if !invocation.makes_code() {
        return hand_over(&mut command);
    }

    let (compiler, name) = (drivers::compiler()?, invocation.crate_name());
    // A cause that holds for a whole crate mostly holds for its dependencies too, and once is enough to hear it.
    let is_primary = env::var_os("CARGO_PRIMARY_PACKAGE").is_some();
    let leave = |refusal: Refusal, say: fn(String)| refusal.hand_to("rustc").map(|text| is_primary.then(|| say(text)));
    let flags = match invocation.route(&compiler, !may_fall_back()?) {
        Route::Tenon(flags) => Some(flags),
        Route::NoCode => None,
        Route::Rustc(reason) => leave(Refusal(format!("{name}: {reason}")), messages::note).map(|_| None)?,
        Route::Refused(refusal) => leave(refusal, messages::warning).map(|_| None)?,
    };
    let Some(flags) = flags else { return finish(&mut command, &invocation, || Ok(())) };

    let scratch = tempfile::Builder::new().prefix("tenon-").tempdir()?;
    let lasting =
        invocation.codegen("incremental").map(|folder| PathBuf::from(folder).join("tenon").join(invocation.stem()));
    let is_compiled_twice = invocation.archives().count() + usize::from(invocation.links()) > 1;
    let units = Units {
        name: name.into(),
        is_optimized: invocation.level() != "0",
        is_position_independent: invocation.codegen("relocation-model") != Some("static"),
        cache: lasting.or(is_compiled_twice.then(|| scratch.path().join("cache"))).map(Cache),
        rustc: words
            .iter()
            .take_while(|word| !word.as_encoded_bytes().starts_with(b"-") && !word.as_encoded_bytes().starts_with(b"@"))
            .map(Into::into)
            .collect(),
        warnings: scratch.path().join("warnings"),
    };
    command.args(flags);
    if invocation.links() {
        linker::stand_in(&mut command, invocation.codegen("linker").unwrap_or("cc").as_ref(), &units, scratch.path())?;
    }
    finish(&mut command, &invocation, || {
        for path in invocation.archives() {
            let old = files::read(&path)?;
            let new = archive::replace_members(&old.bytes, |members| units.compile(members, &compiler, &supply));
            files::write(&path, &new?)?;
        }
        units.conclude()
    })
}

/// Runs rustc, and then `complete` if it has succeeded.
fn finish(command: &mut Command, invocation: &Invocation, complete: impl FnOnce() -> Result<()>) -> Result<ExitCode> {
    let status = command.status().map_err(|error| cannot_run(command, error))?;
    if status.success() {
        // Nothing may take what is left for a finished library.
        complete().inspect_err(|_| invocation.archives().for_each(|path| _ = fs::remove_file(path)))?;
        // cargo then builds the crate again for another Tenon.
        let mut dependencies = OpenOptions::new().append(true).open(invocation.output(invocation.stem() + ".d"))?;
        writeln!(dependencies, "# env-dep:{STAMP}={}", env::var(STAMP)?)?;
    }
    exit_code(command, status)
}
