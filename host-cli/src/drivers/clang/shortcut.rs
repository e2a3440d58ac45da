//! Planning and translating in one start of clang, for a command line that plainly compiles one source to an object.
//! Starting clang takes longer than its code generator does on most files.
//!
//! clang's driver is told to send bitcode to a pipe, and to log the job that it runs. The words of the line only decide
//! whether that is worth trying. The logged job decides whether it stands for what the user asked; if not, all is done anew.

use std::{
    env,
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::ExitCode,
};

use memchr::memmem;
use tenon::FileType;

use super::{
    Clang, OWN_FLAGS, colour_flag, flags,
    front_end::{BITCODE, RAW, Translation, through_pipe},
    plan::{Job, Plan},
};
use crate::Result;

/// The variable that has the driver log each job on standard error, and the line ahead of each.
const LOGGING: &str = "CC_PRINT_OPTIONS";
const LOGGED: &[u8] = b"[Logging clang options]\n";

const SOURCE_EXTENSIONS: [&str; 5] = ["c", "cc", "cpp", "cxx", "C"];

/// The flags that a plain line may have: those whose value is a word of its own, and the rest.
#[rustfmt::skip]
const PLAIN_WITH_VALUE: &[&str] = &[
    "-I", "-D", "-U", "-isystem", "-iquote", "-idirafter", "-include", "-imacros", "-isysroot", "--sysroot", "-target",
    "-MF", "-MT", "-MQ",
];
#[rustfmt::skip]
const PLAIN: &[&str] = &[
    "-c", "-I*", "-D*", "-U*", "-O*", "-W*", "-f*", "-g*", "-m*", "-w", "-std=*", "--std=*", "-stdlib=*", "-ansi", "-pedantic*",
    "-pthread", "-pipe", "-nostdinc*", "-isystem*", "-iquote*", "--sysroot=*", "--target=*", "-Qunused-arguments", "-MD", "-MMD", "-MP",
];

/// Those among them that ask for other jobs, or for something that is named after the output.
#[rustfmt::skip]
const EXCEPTIONS: &[&str] = &[
    "-flto*", "-fsyntax-only", "-fdriver-only", "-fno-integrated-as", "-fembed-bitcode*", "-fopenmp-targets*", "-fmodule*",
    "-ftest-coverage", "-fprofile-arcs", "-ftime-trace*", "-fstack-usage", "-fsave-optimization-record*", "-foptimization-record*",
    "-fproc-stat-report*", "-frecord-*", "-grecord-*", "-gsplit-dwarf*", "-gcodeview*", "-Wp,-M*",
];

/// The plan of the command line, which has one job, and what that job's front end gives.
pub fn attempt(clang: &Clang) -> Result<Option<(Plan, Translation)>> {
    let is_logging = env::vars_os().any(|(name, _)| name.as_bytes().starts_with(LOGGING.as_bytes()));
    // The flags that matter here are spelled for the driver as they are in a job.
    let line = Job { program: OsString::new(), arguments: clang.words.clone() };
    let Some(object) = plain_object(&line).filter(|_| !is_logging) else { return Ok(None) };
    let choice = clang.words.iter().rfind(|word| OWN_FLAGS.iter().any(|flag| word == flag));
    let is_raw = flags::replaces_optimizer(&line, choice.map(|flag| flag == OWN_FLAGS[0]));
    let added = if is_raw { &[BITCODE, RAW][..] } else { &[BITCODE] };

    let mut command = clang.command(colour_flag());
    command.env(LOGGING, "1").args(added.iter().flat_map(|flag| ["-Xclang", flag]));
    if line.has("-MD") || line.has("-MMD") {
        if !line.has("-MF") {
            command.arg("-MF").arg(object.with_extension("d"));
        }
        if !line.has("-MT") && !line.has("-MQ") {
            command.arg("-MQ").arg(&object);
        }
    }
    let ((output, pipe), bitcode) = through_pipe(|pipe| (command.args(["-o", pipe]).output(), pipe.to_owned()))?;
    // A crash is reported the usual way.
    let Some(output) = output.ok().filter(|output| matches!(output.status.code(), Some(0 | 1))) else {
        return Ok(None);
    };
    let Some((mut plan, diagnostics)) = read_log(&output.stderr) else { return Ok(None) };
    if restore(&mut plan.jobs[0], added, (&pipe, &object)).is_none() {
        return Ok(None);
    }
    plan.jobs[0].arguments.extend(choice.cloned());
    let status = if output.status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    Ok(Some((
        plan,
        Translation { status, bitcode, standard_output: output.stdout, diagnostics: diagnostics.to_vec(), is_raw },
    )))
}

/// The object that the line makes, if it is plain.
fn plain_object(line: &Job) -> Option<PathBuf> {
    let (mut words, mut sources, mut object) = (line.arguments.iter(), Vec::new(), None);
    while let Some(word) = words.next() {
        match word.to_str()? {
            "-o" => object = Some(PathBuf::from(words.next()?)),
            // A value that looks like a flag would be taken for one later.
            flag if PLAIN_WITH_VALUE.contains(&flag) => _ = words.next().filter(|value| !is_flag(value))?,
            flag if flags::matches(flag, PLAIN) && !flags::matches(flag, EXCEPTIONS) => {}
            _ => sources.push(Path::new(word)),
        }
    }
    let &[source] = &sources[..] else { return None };
    let object = object.or_else(|| Some(Path::new(source.file_name()?).with_extension("o")))?;
    let is_plain = line.has("-c")
        && SOURCE_EXTENSIONS.contains(&source.extension()?.to_str()?)
        && object.extension()? == "o"
        && !is_flag(source.as_ref())
        && !is_flag(object.as_ref())
        && source.is_file()
        && flags::check(line).is_ok();
    is_plain.then_some(object)
}

/// Or a response file.
fn is_flag(word: &OsStr) -> bool {
    matches!(word.as_bytes(), [b'-' | b'@', ..])
}

/// If just one job was logged: the plan of it, and what it printed.
fn read_log(printed: &[u8]) -> Option<(Plan, &[u8])> {
    let &[start] = &memmem::find_iter(printed, LOGGED).collect::<Vec<_>>()[..] else { return None };
    let mut rest = &printed[start + LOGGED.len()..];
    rest = rest.strip_prefix(b" (in-process)\n").unwrap_or(rest);
    let jobs = vec![Job::parse(&mut rest)?];
    Some((Plan { jobs, introduction: Vec::new(), diagnostics: printed[..start].to_vec() }, rest))
}

/// Makes a logged job the one that the user's own line stands for, unless the pipe's name has spread or it makes no object.
fn restore(job: &mut Job, added: &[&str], (pipe, object): (&str, &Path)) -> Option<()> {
    for flag in added {
        job.arguments.remove(job.arguments.iter().rposition(|word| word == flag)?);
    }
    let output = job.arguments.windows(2).position(|pair| pair == ["-o", pipe])? + 1;
    job.arguments[output] = object.into();
    let has_spread = job.arguments.iter().any(|word| memmem::find(word.as_bytes(), pipe.as_bytes()).is_some());
    (!has_spread && flags::file_type(job) == Some(FileType::Object)).then_some(())
}
