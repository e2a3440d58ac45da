//! `tenon-cc` and `tenon-c++`. clang's driver says which jobs a command line stands for. If none generates code, this
//! process becomes clang; otherwise it runs the jobs itself, and has Tenon finish those that do. A plain
//! compile of one source takes a [`shortcut`].

mod compile;
mod flags;
mod front_end;
mod plan;
mod shortcut;

use std::{
    env,
    ffi::{OsStr, OsString},
    io::{self, IsTerminal},
    path::PathBuf,
    process::{Command, ExitCode},
};

use compile::Backend;
use front_end::Translation;
use plan::{Job, Plan};

use super::{VERSION, cannot_run, exit_code, hand_over, may_fall_back, threads::Supply};
use crate::{Result, files, messages, program::Program};

/// The newest clang whose bitcode is read, and the oldest that is looked for.
const NEWEST: u32 = 22;
const OLDEST: u32 = 15;

const OWN_FLAGS: [&str; 2] = ["-ftenon-optimize", "-fno-tenon-optimize"];

pub fn run(words: Vec<OsString>) -> Result<ExitCode> {
    let supply = Supply::from_environment();
    may_fall_back()?;
    let clang = Clang { path: find_clang()?, words };
    if clang.has("-###") {
        return hand_over(&mut clang.command(&[]));
    }
    let shortcut = shortcut::attempt(&clang)?;
    // clang names its temporary files as it plans. In a folder of our own, nobody else can take those names meanwhile.
    let scratch = shortcut.is_none().then(|| tempfile::Builder::new().prefix("tenon-").tempdir().ok()).flatten();
    let (mut plan, translation) = match shortcut {
        Some((plan, translation)) => (plan, Some(translation)),
        None => (clang.plan(scratch.as_ref().map(|folder| folder.path().as_os_str()))?, None),
    };
    if !plan.jobs.iter().any(|job| flags::file_type(job).is_some()) {
        drop(scratch);
        return clang.run_alone();
    }
    // An interrupt would leave the folder behind, so it goes now unless jobs pass files on.
    let _scratch = scratch.filter(|_| plan.jobs.len() > 1);
    clang.write_database_entry()?;
    let wants_own_optimizer = take_own_flags(&mut plan);
    let backend = Backend { compiler: super::compiler()?, supply, wants_own_optimizer };
    run_jobs(&plan, translation, &backend, clang.has("-v") || clang.has("--verbose"))
}

/// As clang does, it goes on after a failure with the jobs that do not need what has failed. `translation` is
/// what the first job's front end has given, if it has run already.
fn run_jobs(
    plan: &Plan,
    mut translation: Option<Translation>,
    backend: &Backend,
    is_verbose: bool,
) -> Result<ExitCode> {
    if is_verbose {
        messages::relay(&plan.introduction);
    }
    messages::relay(&plan.diagnostics);
    let (mut outcome, mut missing) = (ExitCode::SUCCESS, Vec::new());
    for job in &plan.jobs {
        if !job.arguments.iter().any(|word| missing.contains(&word.as_os_str())) {
            if is_verbose {
                messages::relay(&job.line());
            }
            match run_job(job, translation.take(), backend) {
                Ok(ExitCode::SUCCESS) => continue,
                Ok(status) => outcome = status,
                Err(error) => {
                    messages::error(error);
                    outcome = ExitCode::FAILURE;
                }
            }
        }
        missing.extend(job.values("-o"));
    }
    Ok(outcome)
}

fn run_job(job: &Job, translation: Option<Translation>, backend: &Backend) -> Result<ExitCode> {
    if let Some(file_type) = flags::file_type(job) {
        return backend.run(job, file_type, translation);
    }
    let status = job.run(Command::status)?;
    if status != ExitCode::SUCCESS && !job.is_clang() {
        messages::error(format_args!("{} failed (use -v to see its command)", job.program.display()));
    }
    Ok(status)
}

/// Takes Tenon's own flags out of the jobs, and gives whether the last asks for its optimizer.
fn take_own_flags(plan: &mut Plan) -> Option<bool> {
    let is_own = |word: &mut OsString| OWN_FLAGS.iter().any(|flag| word == flag);
    let taken = plan.jobs.iter_mut().flat_map(|job| job.arguments.extract_if(.., is_own));
    taken.last().map(|flag| flag == OWN_FLAGS[0])
}

/// What tells clang of the terminal, which it cannot see through a pipe. The user's own flags come later, and so win.
fn colour_flag() -> &'static [&'static str] {
    let has_colour =
        io::stderr().is_terminal() && anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never;
    if has_colour { &["-fcolor-diagnostics"] } else { &[] }
}

fn find_clang() -> Result<PathBuf> {
    if let Some(named) = env::var_os("TENON_CLANG").filter(|name| !name.is_empty()) {
        return Ok(named.into());
    }
    let versioned = |version: u32| format!("clang-{version}");
    let names = [versioned(NEWEST), "clang".into()].into_iter().chain((OLDEST..NEWEST).rev().map(versioned));
    let path = env::var_os("PATH").unwrap_or_else(|| "/usr/bin".into());
    let folders: Vec<_> = env::split_paths(&path).collect();
    // A link called `clang` may lead back here.
    let is_other = |file: &PathBuf| {
        let is_driver = |name: &OsStr| name.as_encoded_bytes().starts_with(b"tenon-c");
        file.canonicalize().is_ok_and(|real| real.is_file() && !real.file_name().is_some_and(is_driver))
    };
    let mut files = names.flat_map(|name| folders.iter().map(move |folder| folder.join(&name)));
    let advice = format!("found no clang on the PATH; install clang {OLDEST} to {NEWEST}, or name one in TENON_CLANG");
    Ok(files.find(is_other).ok_or(advice)?)
}

/// clang, and the user's command line.
struct Clang {
    path: PathBuf,
    words: Vec<OsString>,
}

impl Clang {
    fn has(&self, flag: &str) -> bool {
        self.words.iter().any(|word| word == flag)
    }

    fn command(&self, flags: &[&str]) -> Command {
        let mut command = Command::new(&self.path);
        // `-cc1` and its like must come first, and know no mode.
        let is_tool = self.words.first().is_some_and(|first| first.as_encoded_bytes().starts_with(b"-cc1"));
        command.args((Program::current() == Program::Cxx && !is_tool).then_some("--driver-mode=g++"));
        command.args(flags).args(&self.words);
        self.edit_own_flags(&mut command, |flag| format!("x{flag}"));
        command
    }

    /// Has clang's driver change Tenon's flags before it parses them. It does so in response files too.
    fn edit_own_flags(&self, command: &mut Command, edit: fn(&str) -> String) {
        const EDITS: &str = "CCC_OVERRIDE_OPTIONS";
        if OWN_FLAGS.iter().any(|flag| self.has(flag))
            || self.words.iter().any(|word| word.as_encoded_bytes().starts_with(b"@"))
        {
            // `#` keeps it from listing the changes.
            let users = env::var(EDITS).unwrap_or_else(|_| "#".into());
            command.env(EDITS, format!("{users} {}", OWN_FLAGS.map(edit).join(" ")));
        }
    }

    /// Has the driver write the file of `-MJ`, which it does not while it only plans.
    fn write_database_entry(&self) -> Result<()> {
        let named = |(index, word): (usize, &OsString)| match word.to_str()?.strip_prefix("-MJ")? {
            "" => self.words.get(index + 1).cloned(),
            joined => Some(joined.into()),
        };
        let Some(path) = self.words.iter().enumerate().rev().find_map(named) else { return Ok(()) };
        self.command(&["-fdriver-only"]).output()?;
        let entry = String::from_utf8(files::read(path.as_ref())?.bytes)?;
        files::write(path.as_ref(), entry.replace(" \"-fdriver-only\",", "").as_bytes())
    }

    /// The jobs; none if clang finds fault with the command line, which it then says itself.
    fn plan(&self, scratch: Option<&OsStr>) -> Result<Plan> {
        let mut command = self.command(&[&["-###"], colour_flag()].concat());
        self.edit_own_flags(&mut command, |flag| format!("s/^{flag}$/-Xclang={flag}/"));
        let printed = command.envs(scratch.map(|folder| ("TMPDIR", folder))).output();
        let printed = printed.map_err(|error| cannot_run(&command, error))?;
        Ok(if printed.status.success() { Plan::parse(&printed.stderr) } else { Plan::default() })
    }

    fn run_alone(&self) -> Result<ExitCode> {
        let mut command = self.command(&[]);
        if !self.has("--version") {
            return hand_over(&mut command);
        }
        // Build tools know a compiler by the first lines, so those stay clang's.
        let status = command.status().map_err(|error| cannot_run(&command, error))?;
        files::print(format!("Code generator: {VERSION}\n").as_bytes())?;
        exit_code(&command, status)
    }
}
