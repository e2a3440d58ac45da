//! `cargo tenon`. It runs cargo with itself as the wrapper of rustc, and rustc with itself as the [linker].
//!
//! `-Clinker-plugin-lto` makes rustc write each codegen unit as bitcode where it would write an object. Each is compiled
//! once, when its crate is: in the archive after rustc has ended, or just before the link. So all that cargo keeps is
//! ordinary machine code, which rustdoc and a crate that is left to rustc can use.

mod archive;
mod invocation;
pub mod linker;
mod rustc;
mod units;

use std::{
    env,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::{Command, ExitCode, Stdio},
};

use serde::Deserialize;

use super::{VERSION, cannot_run, exit_code, hand_over, may_fall_back};
use crate::{Result, files};

/// The wrapper that the user has, such as sccache, which runs between this program and rustc.
const INNER_WRAPPER: &str = "TENON_RUSTC_WRAPPER";
/// What the code depends on besides cargo's own inputs. Each crate's dependency file names it.
const STAMP: &str = "TENON_BUILD_STAMP";

/// What the name of a codegen unit's file ends in.
const UNIT_SUFFIX: &[u8] = b".rcgu.o";

const HELP: &str = "\
Runs a cargo command with Tenon as rustc's code generator, in the folder `tenon` of the target folder.

Usage: cargo tenon <COMMAND> [ARGUMENTS]...

COMMAND is build, run, test, bench, clean or any other of cargo's, with its usual arguments.
What Tenon refuses is left to rustc, with a warning. TENON_FALLBACK=0 makes that an error.
";

/// What `cargo metadata` says of a workspace's folders.
#[derive(Deserialize)]
struct Folders {
    target_directory: PathBuf,
    build_directory: Option<PathBuf>,
}

pub fn run(mut words: Vec<OsString>) -> Result<ExitCode> {
    match words.first().map(|word| word.to_string_lossy()).as_deref() {
        Some("tenon") => run_cargo(words.split_off(1)),
        // As a wrapper, it is given a compiler where a user would name a command.
        Some(first)
            if env::var_os(STAMP).is_some() && (first.contains('/') || first.contains("rustc") && words.len() > 1) =>
        {
            rustc::run(words)
        }
        _ => run_cargo(words),
    }
}

fn run_cargo(mut words: Vec<OsString>) -> Result<ExitCode> {
    match words.first().map(|word| word.to_string_lossy()).as_deref() {
        None | Some("-h" | "--help") => return files::print(HELP.as_bytes()).map(|()| ExitCode::SUCCESS),
        Some("-V" | "--version") => {
            return files::print(format!("cargo-tenon ({VERSION})\n").as_bytes()).map(|()| ExitCode::SUCCESS);
        }
        _ => {}
    }
    super::compiler()?;
    let cargo = || Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    let mut query = cargo();
    query.args(["metadata", "--no-deps", "--format-version=1"]).stderr(Stdio::piped());
    query.envs(take_option(&mut words, "--target-dir").pop().map(|folder| ("CARGO_TARGET_DIR", folder)));
    let settings = take_option(&mut words.clone(), "--config");
    for (option, values) in
        [("--manifest-path", &take_option(&mut words.clone(), "--manifest-path")), ("--config", &settings)]
    {
        query.args(values.iter().flat_map(|value| [option.as_ref(), value.as_os_str()]));
    }
    let answer = query.output().map_err(|error| cannot_run(&query, error))?;
    if !answer.status.success() {
        crate::messages::relay(&answer.stderr);
        return exit_code(&query, answer.status);
    }
    let folders: Folders = serde_json::from_slice(&answer.stdout)?;

    let mut command = cargo();
    // The variables outrank cargo's files, but not `--config`.
    let is_ours = |setting: &&OsString| {
        ["target-dir", "build-dir", "rustc-wrapper"].iter().any(|key| setting.to_string_lossy().contains(key))
    };
    if let Some(setting) = settings.iter().find(is_ours) {
        return Err(format!(
            "`--config {}` would overrule cargo-tenon; set it in a file or a variable",
            setting.display()
        )
        .into());
    }
    command.args(words).env("CARGO_TARGET_DIR", folders.target_directory.join("tenon"));
    let separate = folders.build_directory.filter(|folder| *folder != folders.target_directory);
    command.envs(separate.map(|folder| ("CARGO_BUILD_BUILD_DIR", folder.join("tenon"))));
    let own = env::current_exe()?;
    let stamp = format!(
        "{VERSION} {:?} {}",
        own.metadata()?.modified()?.duration_since(std::time::UNIX_EPOCH)?,
        may_fall_back()?
    );
    let wrapper = own.with_file_name("cargo-tenon");
    // Within another `cargo tenon`, the wrapper is this program already.
    let inner = users_wrapper();
    if inner.file_name() != wrapper.file_name() {
        command.env(INNER_WRAPPER, inner);
    }
    hand_over(command.env("RUSTC_WRAPPER", wrapper).env(STAMP, stamp))
}

/// Takes each `option VALUE` or `option=VALUE` out of cargo's own arguments, and gives the values.
fn take_option(words: &mut Vec<OsString>, option: &str) -> Vec<OsString> {
    let (mut values, mut index) = (Vec::new(), 0);
    while let Some(word) = words.get(index).filter(|word| *word != "--") {
        match word.to_str().and_then(|word| word.strip_prefix(option)) {
            Some("") if index + 1 < words.len() => values.extend(words.drain(index..index + 2).skip(1)),
            Some(rest) if rest.starts_with('=') => {
                values.push(rest[1..].into());
                words.remove(index);
            }
            _ => index += 1,
        }
    }
    values
}

/// The wrapper that cargo would use, or an empty path. Stable cargo cannot be asked for its configuration.
fn users_wrapper() -> PathBuf {
    let in_folder = |folder: PathBuf| {
        let text = ["config", "config.toml"].iter().find_map(|name| fs::read_to_string(folder.join(name)).ok())?;
        let table: toml::Table = text.parse().ok()?;
        let name = table.get("build")?.get("rustc-wrapper")?.as_str()?;
        Some(if name.contains('/') { folder.parent()?.join(name) } else { name.into() })
    };
    let current = env::current_dir().unwrap_or_default();
    let home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")));
    let mut folders = current.ancestors().map(|folder| folder.join(".cargo")).chain(home);
    let variable = env::var_os("RUSTC_WRAPPER").or_else(|| env::var_os("CARGO_BUILD_RUSTC_WRAPPER"));
    // rustc runs in other folders.
    let anchored = |name: OsString| {
        if name.as_encoded_bytes().contains(&b'/') { current.join(name) } else { Path::new(&name).into() }
    };
    variable.map(anchored).or_else(|| folders.find_map(in_folder)).unwrap_or_default()
}
