//! What rustc runs as its linker. It turns the crate's own units into objects, and then becomes the real linker.

use std::{
    env,
    ffi::OsString,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use super::units::Units;
use crate::{
    Result,
    drivers::{self, hand_over, threads::Supply},
    files,
};

/// The path under which this program is the linker.
pub const STAND_IN: &str = "TENON_LINKER";
/// The real linker and the [`Units`], as JSON.
const TASK: &str = "TENON_LINKER_TASK";

/// Has `rustc` run this program in place of `linker`.
pub(super) fn stand_in(rustc: &mut Command, linker: &Path, units: &Units, scratch: &Path) -> Result<()> {
    // rustc tells from a linker's name which arguments it takes.
    let folder = scratch.join("linker");
    let link = folder.join(linker.file_name().unwrap_or("cc".as_ref()));
    fs::create_dir(folder)?;
    symlink(env::current_exe()?, &link)?;
    rustc.arg("-C").arg(["linker".as_ref(), link.as_os_str()].join("=".as_ref()));
    rustc.env(STAND_IN, link).env(TASK, serde_json::to_string(&(linker, units))?);
    Ok(())
}

/// Whether rustc has added the argument for the linker's LLVM, which a linker without one refuses.
fn is_for_plugin(word: &str) -> bool {
    word.strip_prefix("-Wl,").unwrap_or(word).starts_with("-plugin-opt=")
}

pub fn run(mut words: Vec<OsString>) -> Result<ExitCode> {
    let supply = Supply::from_environment();
    let (linker, units): (PathBuf, Units) = serde_json::from_str(&env::var(TASK)?)?;
    words.retain(|word| !word.to_str().is_some_and(is_for_plugin));
    let mut inputs: Vec<PathBuf> = words.iter().map(Into::into).collect();
    // For a long command, rustc writes a file with an argument on each line.
    if let Some(file) = words.last().and_then(|word| word.to_str()?.strip_prefix('@')) {
        let text = fs::read_to_string(file)?;
        let lines: Vec<_> = text.lines().filter(|line| !is_for_plugin(line)).collect();
        fs::write(file, lines.join("\n"))?;
        inputs.extend(lines.iter().map(|line| line.replace("\\ ", " ").replace("\\\\", "\\").into()));
    }
    inputs.retain(|path| path.as_os_str().as_encoded_bytes().ends_with(super::UNIT_SUFFIX));
    let sources = files::read_all(&inputs)?;
    let contents: Vec<_> = sources.iter().map(|source| source.bytes.as_slice()).collect();
    for (path, object) in inputs.iter().zip(units.compile(&contents, &drivers::compiler()?, &supply)?) {
        // The file is replaced and not written to, since it is also a link into rustc's incremental cache.
        object.map_or(Ok(()), |object| files::write(path, &object))?;
    }
    hand_over(Command::new(linker).args(words))
}
