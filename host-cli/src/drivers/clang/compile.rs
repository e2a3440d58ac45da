//! One `clang -cc1` job that would generate code: clang stops at bitcode, and Tenon goes on from there.

use std::process::ExitCode;

use tenon::{Compiler, FileType, Input, Options, Output};

use super::{
    flags::{self, Severity},
    front_end::{FrontEnd, Translation},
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

impl Backend {
    /// `earlier` is what the job's front end has given, if it has run already.
    pub fn run(&self, job: &Job, file_type: FileType, earlier: Option<Translation>) -> Result<ExitCode> {
        let front_end = FrontEnd::new(job)?;
        let refusal = match self.options(job, file_type) {
            Ok(options) => match self.attempt(&front_end, options, earlier)? {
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

    fn attempt(
        &self,
        front_end: &FrontEnd,
        mut options: Options,
        mut earlier: Option<Translation>,
    ) -> Result<std::result::Result<ExitCode, Refusal>> {
        let job = &front_end.job;
        options.optimize = flags::replaces_optimizer(job, self.wants_own_optimizer);
        loop {
            let translation = front_end.translate(options.optimize, earlier.take())?;
            if translation.status != ExitCode::SUCCESS {
                translation.show()?;
                return Ok(Ok(translation.status));
            }
            match self.compile(front_end, &translation.bitcode, &mut options)? {
                Ok(output) => {
                    translation.show()?;
                    let is_shown =
                        |warning: &&tenon::Warning| flags::severity(job, warning.kind()) == Severity::Warning;
                    output.warnings.iter().filter(is_shown).for_each(messages::warning);
                    files::write(job.values("-o").next_back().unwrap_or("-".as_ref()).as_ref(), &output.bytes)?;
                    return Ok(Ok(ExitCode::SUCCESS));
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
