//! Listings of functions between stages, and where the time went.

use std::{
    cell::RefCell,
    fmt::Write,
    time::{Duration, Instant},
};

use tenon_codegen::GraphStages;
use tenon_ir::Module;
use tenon_machine::Failure;

use crate::{ErrorKind, FileType, Options, Result, STAGES, Warning};

/// The stages that leave something to list, and those that leave a graph.
pub const LISTED_STAGES: &[&str] = STAGES.split_at(STAGES.len() - 1).0.split_at(1).1;
const GRAPH_STAGES: &[&str] = LISTED_STAGES.split_at(5).0;

/// Refuses to list or draw what is not there.
pub(crate) fn check_options(options: &Options, module: &Module<'_>) -> Result<()> {
    let refuse = |message: String| Err(ErrorKind::Options.error(message));
    if let Some(stage) = options.print_after.iter().find(|stage| !LISTED_STAGES.contains(&stage.as_str())) {
        return refuse(format!("there is no listing after `{stage}`, only after {}", LISTED_STAGES.join(", ")));
    }
    if let FileType::Graph(stage) = options.file_type
        && !GRAPH_STAGES.contains(&stage)
    {
        return refuse(format!("there is no graph after `{stage}`, only after {}", GRAPH_STAGES.join(", ")));
    }
    match &options.print_function {
        Some(name) if !module.definitions().any(|id| *module.global(id).name == *name.as_bytes()) => {
            refuse(format!("{}: no function named `{name}` is defined", module.name()))
        }
        _ => Ok(()),
    }
}

/// The time spent in each stage, in order of first mention.
#[derive(Default)]
pub(crate) struct Times(pub Vec<(&'static str, Duration)>);

impl Times {
    pub fn add(&mut self, stage: &'static str, time: Duration) {
        match self.0.iter_mut().find(|entry| entry.0 == stage) {
            Some(entry) => entry.1 += time,
            None => self.0.push((stage, time)),
        }
    }

    /// Adds the time since `since`, and starts it anew.
    pub fn lap(&mut self, stage: &'static str, since: &mut Instant) {
        let start = std::mem::replace(since, Instant::now());
        self.add(stage, *since - start);
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|&(stage, time)| self.add(stage, time));
    }
}

/// Divides one thread's time among the stages, if the options ask.
#[derive(Default)]
pub(crate) struct Clock(RefCell<(Times, Option<Instant>)>);

impl Clock {
    pub fn start(&self, options: &Options) {
        self.0.borrow_mut().1 = options.time_stages.then(Instant::now);
    }

    /// Gives `stage` the time since the last lap.
    #[cold]
    fn lap(&self, stage: &'static str) {
        if let (times, Some(since)) = &mut *self.0.borrow_mut() {
            times.lap(stage, since);
        }
    }

    pub fn into_times(self) -> Times {
        self.0.into_inner().0
    }
}

/// Watches one function go through the stages.
pub(crate) struct Watcher<'a> {
    options: &'a Options,
    name: &'a [u8],
    clock: &'a Clock,
    pub listings: String,
    pub warnings: Vec<Warning>,
}

impl<'a> Watcher<'a> {
    /// `listings` are those of the optimizer.
    pub fn new(options: &'a Options, name: &'a [u8], clock: &'a Clock, listings: String) -> Self {
        Self { options, name, clock, listings, warnings: Vec::new() }
    }

    fn is_wanted(&self) -> bool {
        self.options.print_function.as_ref().is_none_or(|wanted| wanted.as_bytes() == self.name)
    }

    #[inline]
    pub fn ended(&mut self, stage: &'static str, listing: impl FnOnce() -> Option<String>) {
        if self.options.time_stages {
            self.clock.lap(stage);
        }
        if self.options.print_after.iter().any(|wanted| wanted == stage)
            && self.is_wanted()
            && let Some(listing) = listing()
        {
            let _ = writeln!(self.listings, "; @{} after {stage}\n{listing}", self.name.escape_ascii());
        }
    }

    /// Runs a stage that leaves a graph.
    #[inline]
    pub fn run<'g>(
        &mut self,
        name: &'static str,
        graph: &mut GraphStages<'g>,
        stage: fn(&mut GraphStages<'g>) -> Result<(), Failure>,
    ) -> Result<(), Stop> {
        stage(graph)?;
        self.ended(name, || Some(graph.listing()));
        if self.options.file_type != FileType::Graph(name) {
            return Ok(());
        }
        self.listings = if self.is_wanted() { graph.picture() } else { String::new() };
        Err(Stop::Drawn)
    }
}

/// Why a function has not gone through all stages.
pub(crate) enum Stop {
    /// Only a picture of its graph was wanted.
    Drawn,
    Failed(Failure),
}

impl<F: Into<Failure>> From<F> for Stop {
    fn from(failure: F) -> Self {
        Self::Failed(failure.into())
    }
}
