//! Running a `clang -cc1` job only as far as bitcode.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, Write},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::fs::FileTypeExt,
    },
    process::{Command, ExitCode},
    thread,
};

use super::plan::Job;
use crate::{Result, files, messages};

/// The flags that stop a job at bitcode, and ahead of clang's optimizer.
pub const BITCODE: &str = "-emit-llvm-bc";
pub const RAW: &str = "-disable-llvm-passes";

/// clang's front end, on one source. It may run several times.
pub struct FrontEnd {
    pub job: Job,
    /// What messages call the source.
    pub name: String,
    /// A copy of a source that can be read only once.
    copy: Option<File>,
}

/// What one run of the front end gives. What it prints is held back, so that only the last run is heard.
pub struct Translation {
    pub status: ExitCode,
    pub bitcode: Vec<u8>,
    pub standard_output: Vec<u8>,
    pub diagnostics: Vec<u8>,
    /// Whether clang's optimizer was left out.
    pub is_raw: bool,
}

impl Translation {
    pub fn show(&self) -> Result<()> {
        messages::relay(&self.diagnostics);
        files::print(&self.standard_output)
    }
}

impl FrontEnd {
    pub fn new(job: &Job) -> Result<Self> {
        let mut job = job.clone();
        // The source follows its language.
        let place = job.arguments.iter().rposition(|word| word == "-x").map(|place| place + 2);
        let source = place.and_then(|place| job.arguments.get_mut(place)).ok_or("clang's job names no source")?;
        let (name, mut copy) = (files::name(source.as_ref()), None);
        let is_pipe = fs::metadata(&source).is_ok_and(|file| file.file_type().is_fifo());
        if source == "-" || source == "/dev/stdin" || is_pipe {
            copy.insert(tempfile::tempfile()?).write_all(&files::read(source.as_ref())?.bytes)?;
            *source = "-".into();
        }
        Ok(Self { job, name, copy })
    }

    pub fn feed<'a>(&self, command: &'a mut Command) -> io::Result<&'a mut Command> {
        if let Some(mut copy) = self.copy.as_ref() {
            copy.rewind()?;
            command.stdin(copy.try_clone()?);
        }
        Ok(command)
    }

    /// Runs it, unless an `earlier` run has given the same.
    pub fn translate(&self, is_raw: bool, earlier: Option<Translation>) -> Result<Translation> {
        let translation =
            earlier.filter(|earlier| earlier.is_raw == is_raw).map_or_else(|| self.emit(BITCODE, is_raw), Ok)?;
        // To write bitcode, LLVM assembles the module's own assembly, and does so without the job's `-I` folders.
        let blames_assembly = || String::from_utf8_lossy(&translation.diagnostics).contains("<inline asm>:");
        if translation.status != ExitCode::SUCCESS && blames_assembly() {
            self.emit("-emit-llvm", is_raw)
        } else {
            Ok(translation)
        }
    }

    fn emit(&self, action: &str, is_raw: bool) -> Result<Translation> {
        let (mut standard_output, mut diagnostics) = (Vec::new(), Vec::new());
        let (status, bitcode) = through_pipe(|pipe| {
            let mut job = self.job.clone();
            // Of two outputs the last wins, but two actions are an error.
            job.arguments.retain(|word| word != "-emit-obj" && word != "-S");
            job.arguments.extend([action, "-o", pipe].into_iter().chain(is_raw.then_some(RAW)).map(Into::into));
            job.run(|command| {
                let output = self.feed(command)?.output()?;
                (standard_output, diagnostics) = (output.stdout, output.stderr);
                Ok(output.status)
            })
        })?;
        Ok(Translation {
            status: status.inspect_err(|_| messages::relay(&diagnostics))?,
            bitcode,
            standard_output,
            diagnostics,
            is_raw,
        })
    }
}

/// Gives `run` the name of a pipe for clang to write the module to, and collects that. Standard output may carry
/// dependencies, and a file would outlive an interrupt.
pub fn through_pipe<T>(run: impl FnOnce(&str) -> T) -> Result<(T, Vec<u8>)> {
    let (mut reader, writer) = io::pipe()?;
    let (writer, mut module) = (inheritable(writer.into())?, Vec::new());
    let outcome = thread::scope(|scope| -> Result<T> {
        let reading = scope.spawn(|| reader.read_to_end(&mut module));
        let outcome = run(&format!("/dev/fd/{}", writer.as_raw_fd()));
        drop(writer);
        reading.join().map_err(|_| "cannot read clang's bitcode")??;
        Ok(outcome)
    });
    Ok((outcome?, module))
}

/// Has programs that are started from now on inherit the descriptor.
fn inheritable(descriptor: OwnedFd) -> io::Result<OwnedFd> {
    #[allow(unsafe_code, reason = "this is a call into the C library")]
    // SAFETY: it only clears a flag of a descriptor that is open.
    match unsafe { libc::fcntl(descriptor.as_raw_fd(), libc::F_SETFD, 0) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(descriptor),
    }
}
