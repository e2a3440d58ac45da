//! One `clang -cc1` job that would generate code: clang stops at bitcode, and Tenon goes on from there.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, Write},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::fs::FileTypeExt,
    },
    process::{Command, ExitCode, Stdio},
    thread,
};

use tenon::{Compiler, FileType, Input, Options, Output};

use super::{
    flags::{self, Severity},
    plan::Job,
};
use crate::{
    Result,
    drivers::{Refusal, threads::Supply},
    files, memory, messages,
};

/// What all the jobs of a command line share.
pub struct Backend {
    pub compiler: Compiler,
    pub supply: Supply,
    /// Whether the user has asked for Tenon's optimizer, or for clang's.
    pub wants_own_optimizer: Option<bool>,
}

/// clang's front end, on one source. It may run several times.
struct FrontEnd {
    job: Job,
    /// What messages call the source.
    name: String,
    /// A copy of a source that can be read only once.
    copy: Option<File>,
}

/// What one run of the front end gives. Its diagnostics are held back, so that only those of the last run are shown.
struct Translation {
    status: ExitCode,
    bitcode: Vec<u8>,
    diagnostics: Vec<u8>,
}

impl Backend {
    pub fn run(&self, job: &Job, file_type: FileType) -> Result<ExitCode> {
        let front_end = FrontEnd::new(job)?;
        let refusal = match self.options(job, file_type) {
            Ok(options) => match self.attempt(&front_end, options)? {
                Ok(status) => return Ok(status),
                Err(refusal) => refusal,
            },
            Err(Refusal(cause)) => Refusal(format!("{}: {cause}", front_end.name)),
        };
        let warning = refusal.hand_to("clang")?;
        let status = front_end.job.run(|command| front_end.feed(command)?.status())?;
        // If clang fails too, the fault is in the source, and clang has said what it is.
        if status == ExitCode::SUCCESS {
            messages::warning(warning);
        }
        Ok(status)
    }

    fn options(&self, job: &Job, file_type: FileType) -> std::result::Result<Options, Refusal> {
        let options = flags::options(job, file_type);
        let lacks_target = |error: tenon::Error| Refusal(error.to_string().lines().take(1).collect());
        self.compiler.target_for(None, &options).map_err(lacks_target)?;
        flags::check(job).map(|()| options)
    }

    fn attempt(&self, front_end: &FrontEnd, mut options: Options) -> Result<std::result::Result<ExitCode, Refusal>> {
        let job = &front_end.job;
        options.optimize = flags::replaces_optimizer(job, self.wants_own_optimizer);
        loop {
            let Translation { status, bitcode, diagnostics } = front_end.translate(options.optimize)?;
            if status != ExitCode::SUCCESS {
                messages::relay(&diagnostics);
                return Ok(Ok(status));
            }
            match self.compile(front_end, &bitcode, &mut options)? {
                Ok(output) => {
                    messages::relay(&diagnostics);
                    let is_shown =
                        |warning: &&tenon::Warning| flags::severity(job, warning.kind()) == Severity::Warning;
                    output.warnings.iter().filter(is_shown).for_each(messages::warning);
                    files::write(job.values("-o").next_back().unwrap_or("-".as_ref()).as_ref(), &output.bytes)?;
                    return Ok(Ok(status));
                }
                // Some things never reach a back end after LLVM's optimizer, such as a coroutine that is not split.
                Err(_) if options.optimize => options.optimize = false,
                Err(refusal) => return Ok(Err(refusal)),
            }
        }
    }

    fn compile(
        &self,
        front_end: &FrontEnd,
        bitcode: &[u8],
        options: &mut Options,
    ) -> Result<std::result::Result<Output, Refusal>> {
        memory::blame(&front_end.name);
        #[cfg(target_env = "gnu")]
        crate::heap::prepare(bitcode.len() as u64);
        let threads = self.supply.take(bitcode.len());
        options.jobs = threads.count;
        let output = match self.compiler.compile(&Input::new(&front_end.name, bitcode), options) {
            Ok(output) => output,
            Err(error) => return Refusal::of(error).map(Err),
        };
        // clang is the judge of these: it knows the pragmas, and its frames may be smaller.
        let error = output.warnings.iter().find(|each| flags::severity(&front_end.job, each.kind()) == Severity::Error);
        Ok(error.map(|error| Refusal(error.to_string())).map_or(Ok(output), Err))
    }
}

impl FrontEnd {
    fn new(job: &Job) -> Result<Self> {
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

    fn feed<'a>(&self, command: &'a mut Command) -> io::Result<&'a mut Command> {
        if let Some(mut copy) = self.copy.as_ref() {
            copy.rewind()?;
            command.stdin(copy.try_clone()?);
        }
        Ok(command)
    }

    fn translate(&self, is_raw: bool) -> Result<Translation> {
        let translation = self.emit("-emit-llvm-bc", is_raw)?;
        // To write bitcode, LLVM assembles the module's own assembly, and does so without the job's `-I` folders.
        let blames_assembly = || String::from_utf8_lossy(&translation.diagnostics).contains("<inline asm>:");
        if translation.status != ExitCode::SUCCESS && blames_assembly() {
            self.emit("-emit-llvm", is_raw)
        } else {
            Ok(translation)
        }
    }

    /// The module comes through a pipe of its own: standard output may carry dependencies, and a file would outlive an
    /// interrupt.
    fn emit(&self, action: &str, is_raw: bool) -> Result<Translation> {
        let (mut reader, writer) = io::pipe()?;
        let writer = inheritable(writer.into())?;
        let mut job = self.job.clone();
        // Of two outputs the last wins, but two actions are an error.
        job.arguments.retain(|word| word != "-emit-obj" && word != "-S");
        job.arguments.extend([action, "-o", &format!("/dev/fd/{}", writer.as_raw_fd())].map(Into::into));
        job.arguments.extend(is_raw.then(|| "-disable-llvm-passes".into()));

        let (mut bitcode, mut diagnostics) = (Vec::new(), Vec::new());
        let status = thread::scope(|scope| -> Result<ExitCode> {
            let reading = scope.spawn(|| reader.read_to_end(&mut bitcode));
            let status = job.run(|command| {
                let output = self.feed(command)?.stdout(Stdio::inherit()).output()?;
                diagnostics = output.stderr;
                Ok(output.status)
            });
            drop(writer);
            reading.join().map_err(|_| "cannot read clang's bitcode")??;
            status
        });
        Ok(Translation { status: status.inspect_err(|_| messages::relay(&diagnostics))?, bitcode, diagnostics })
    }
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
