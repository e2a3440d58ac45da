//! The conformance kit: checks a target's manifest and tables, compiles every operation on every type and, given a way
//! to run the code, compares its results with the evaluator's. `docs/checking.md` is the manual.
//!
//! ```no_run
//! let mut compiler = tenon_check::tenon::Compiler::new();
//! compiler.load("targets/libriscv.so")?;
//! let command = "riscv64-linux-gnu-gcc -static {file} -lm -latomic -o {program} && qemu-riscv64 {program}";
//! let report = tenon_check::Check::new(&compiler).command(command).run();
//! assert!(report.passed(), "{report}");
//! # Ok::<(), tenon_check::tenon::Error>(())
//! ```

#![deny(missing_docs)]

mod cases;
mod execution;
mod probe;
mod program;
mod report;
mod runner;
mod samples;
mod session;
mod tables;
mod trial;

use std::time::Duration;

pub use cases::Case;
pub use report::Report;
use runner::Runner;
use session::Session;
/// The library that loads the targets to check.
pub use tenon;
use tenon::{Compiler, Manifest, Options};
pub use tenon_abi::Type;

/// What to check, and how.
pub struct Check<'a> {
    compiler: &'a Compiler,
    options: Options,
    cases: Vec<Case>,
    only: String,
    only_own: bool,
    skipped: Vec<String>,
    seed: u64,
    samples: usize,
    time_limit: Duration,
    runner: Option<Runner<'a>>,
}

impl<'a> Check<'a> {
    /// A check of every target that `compiler` holds, which runs no code.
    pub fn new(compiler: &'a Compiler) -> Self {
        let (options, time_limit) = (Options::default(), Duration::from_secs(30));
        Self {
            compiler,
            options,
            cases: Vec::new(),
            only: String::new(),
            only_own: false,
            skipped: Vec::new(),
            seed: 0,
            samples: 32,
            time_limit,
            runner: None,
        }
    }

    /// Compiles with these options. If they name a triple, only that one is checked. Their file type is that of the
    /// programs that are run; the other is only compiled.
    #[must_use]
    pub fn options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// Adds cases of the target's own, such as for its intrinsics. To refuse one is a fault.
    #[must_use]
    pub fn cases(mut self, cases: impl IntoIterator<Item = Case>) -> Self {
        self.cases.extend(cases);
        self
    }

    /// Takes only the cases whose IR contains `text`.
    #[must_use]
    pub fn only(self, text: &str) -> Self {
        Self { only: text.to_owned(), ..self }
    }

    /// Takes only the cases that [`Self::cases`] added.
    #[must_use]
    pub fn only_own(self) -> Self {
        Self { only_own: true, ..self }
    }

    /// Leaves out the cases whose IR contains `text`, such as a type that the platform's libraries lack.
    #[must_use]
    pub fn skip(mut self, text: &str) -> Self {
        self.skipped.push(text.to_owned());
        self
    }

    /// Draws other inputs. The default is 0.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Runs each case on about this many inputs, counting up to 8 lanes of a vector. The default is 32.
    #[must_use]
    pub fn samples(self, samples: usize) -> Self {
        Self { samples: samples.max(1), ..self }
    }

    /// Stops a command that takes longer than this. The default is 30 seconds.
    #[must_use]
    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// Runs the code with a shell command that links and runs one program.
    ///
    /// In it, `{file}` stands for the compiled file, `{program}` for a path that is free to write, `{triple}` for the
    /// triple and `{arch}` for its first part; each comes quoted. The file defines C's `main` and calls `putchar`.
    #[must_use]
    pub fn command(self, command: &str) -> Self {
        Self { runner: Some(Runner::Command(command.to_owned())), ..self }
    }

    /// Runs the code with a function, such as a simulator. Given the triple and the compiled file, it calls `main`,
    /// and gives the bytes that were passed to `putchar`, or else says what went wrong.
    #[must_use]
    pub fn runner(self, runner: impl Fn(&str, &[u8]) -> Result<Vec<u8>, String> + Sync + 'a) -> Self {
        Self { runner: Some(Runner::Function(Box::new(runner))), ..self }
    }

    /// Does the check.
    pub fn run(&self) -> Report {
        let mut report = Report::default();
        let mut triples: Vec<&String> = Vec::new();
        let chosen = self.compiler.target_for(None, &self.options).ok();
        let is_chosen =
            |manifest: &&Manifest| chosen.as_ref().is_none_or(|chosen| chosen.0.triples == manifest.triples);
        for manifest in self.compiler.targets().filter(is_chosen) {
            tables::check_manifest(self.compiler, manifest, &self.options, &mut report);
            triples.extend(&manifest.triples);
        }
        for triple in self.options.triple.as_ref().map_or(triples, |chosen| vec![chosen]) {
            match Session::new(self, triple) {
                Ok(session) => session.run(&mut report),
                Err(error) => report.fault(format!("{triple}: {error}")),
            }
        }
        if self.compiler.targets().next().is_none() {
            report.fault("there is no target to check".into());
        }
        report
    }
}
