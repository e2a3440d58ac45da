//! Takes one case through selection alone, which tells what it needs of the target whatever the other cases do.

use std::{
    collections::BTreeSet,
    panic::{AssertUnwindSafe, catch_unwind},
};

use tenon_abi::panic_message;
use tenon_codegen::{Entry, Workspace};
use tenon_graph::GraphOptions;
use tenon_ir::{Body, LayoutTolerance, Module};
use tenon_machine::{Blame, Function};

use crate::{
    cases::Case,
    probe::Interpreter,
    program,
    samples::{Oracle, Sample},
    session::Session,
};

/// What one thread reuses from case to case.
#[derive(Default)]
pub(crate) struct Scratch {
    workspace: Workspace,
    body: Body,
    machine: Function,
}

/// Why a case was not selected.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Setback {
    /// The legalizer left this, and no rule matches it.
    NoRule(Entry),
    /// The target or the host went wrong, or the target lacks a part of the core.
    Fault(String),
    /// The target does not have what the case needs, and says so.
    Refusal(String),
}

impl Setback {
    fn new(is_refusal: bool, message: &str) -> Self {
        if is_refusal { Self::Refusal(message.into()) } else { Self::Fault(message.into()) }
    }
}

/// What is known of a case before it runs.
pub(crate) struct Trial<'c> {
    pub case: &'c Case,
    pub setback: Option<Setback>,
    pub asked: BTreeSet<Entry>,
    /// The rules in the code that is run.
    pub rules: BTreeSet<u16>,
    /// How many instructions were selected for it.
    pub size: usize,
    pub samples: Vec<Sample>,
}

impl Session<'_> {
    fn read<'t>(&self, text: &'t str) -> Result<Module<'t>, Setback> {
        let tables = self.subtarget.target().0;
        let mut module = Module::read("case", text.as_bytes()).map_err(unreadable)?;
        module.set_target_layout(&tables.layout, LayoutTolerance { address_spaces: &[] }).map_err(unreadable)?;
        Ok(module)
    }

    /// Selects `case`, and if it is to be run, draws its samples.
    pub fn try_case<'c>(&self, scratch: &mut Scratch, case: &'c Case, number: u64) -> Trial<'c> {
        let mut trial =
            Trial { case, setback: None, asked: BTreeSet::new(), rules: BTreeSet::new(), size: 0, samples: Vec::new() };
        let mut random = fastrand::Rng::with_seed(self.check.seed << 20 ^ number);
        let work = AssertUnwindSafe(|| {
            self.select(scratch, &mut trial)?;
            if !case.runs || self.check.runner.is_none() {
                return Ok(Vec::new());
            }
            self.with_oracle(scratch, case, |oracle| oracle.draw(self.check.samples, &mut random))
        });
        let outcome = catch_unwind(work).unwrap_or_else(|panic| {
            *scratch = Scratch::default();
            Err(Setback::Fault(format!("internal error: {}", panic_message(&*panic))))
        });
        match outcome {
            Ok(samples) => trial.samples = samples,
            Err(setback) => trial.setback = Some(setback),
        }
        trial
    }

    fn select(&self, Scratch { workspace, body, machine }: &mut Scratch, trial: &mut Trial<'_>) -> Result<(), Setback> {
        let text = self.globals.clone() + &trial.case.functions("case");
        let module = self.read(&text)?;
        let (optimize, shared_library) = (self.options.optimization != 0, self.options.position_independent);
        for id in module.definitions() {
            module.read_body(id, body).map_err(unreadable)?;
            let options = GraphOptions { optimize, shared_library, verify: true, ..GraphOptions::default() };
            let (trace, outcome) = workspace.trace(body.view(&module), self.subtarget.target(), options, machine);
            trial.asked.extend(&trace.asked);
            trial.rules.extend(trace.rules.iter().filter(|&&rule| rule != 0));
            trial.size += trace.rules.len();
            outcome.map_err(|failure| match trace.asked.last() {
                Some(&entry) if trace.is_stuck => Setback::NoRule(entry),
                _ if trial.case.is_covered_by(self.subtarget.target().0) => Setback::Fault(failure.message),
                _ => Setback::new(failure.blame == Blame::Unsupported, &failure.message),
            })?;
        }
        if trial.case.strains_frame() {
            // The cause follows the names of the file and of the function.
            let cause = |error: tenon::Error| {
                Setback::new(
                    error.kind() == tenon::ErrorKind::Refused,
                    error.to_string().splitn(3, ": ").last().unwrap_or_default(),
                )
            };
            self.compile(&text, self.options.file_type).map_err(cause)?;
        }
        Ok(())
    }

    pub fn with_oracle<T>(
        &self,
        Scratch { workspace, body, machine }: &mut Scratch,
        case: &Case,
        work: impl FnOnce(&mut Oracle<'_, '_, '_>) -> T,
    ) -> Result<T, Setback> {
        let text = self.globals.clone() + &case.reference_function();
        let module = self.read(&text)?;
        module.definitions().try_for_each(|id| module.read_body(id, body)).map_err(unreadable)?;
        let mut stages = workspace.start(body.view(&module), self.subtarget.target(), GraphOptions::default(), machine);
        let outcome = stages.build().map(|()| {
            let interpreter = &mut Interpreter::new(stages.inspect());
            work(&mut Oracle::new(case, interpreter))
        });
        outcome.map_err(|failure| Setback::Fault(failure.message))
    }
}

impl Trial<'_> {
    /// How many bytes of a program's table its samples take.
    pub fn table_bytes(&self) -> usize {
        self.samples.iter().flat_map(|sample| &sample.memory).map(Vec::len).sum()
    }

    /// How many bytes its samples print.
    pub fn printed_bytes(&self) -> usize {
        self.samples.len() * program::printed_bytes(self.case)
    }
}

fn unreadable(error: tenon_ir::Error) -> Setback {
    Setback::Fault(format!("internal error: {error}"))
}
