//! Listings of functions between stages, and where the time went.

use std::{
    fmt::Write,
    time::{Duration, Instant},
};

use tenon_ir::{InstructionId, Module, View};

use crate::{ErrorKind, FileType, Options, Result};

/// The stages that each function goes through, in order. A later release may have others.
pub const STAGES: &[&str] = &[
    "read", "build", "prepare", "lower", "legalize", "improve", "select", "optimize", "allocate", "frame", "layout",
    "write",
];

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

/// The lines of a message that show an instruction, and the source line that it came from.
pub(crate) fn place(view: View<'_>, id: InstructionId) -> String {
    let source = view.body.instruction(id).location.and_then(|location| {
        let location = view.location(location).filter(|location| location.line != 0)?;
        let file = view.source_file(location.scope)?;
        Some(format!("\n  from {}:{}:{}", String::from_utf8_lossy(&file.name), location.line, location.column))
    });
    format!("\n  at {}{}", view.describe(id), source.unwrap_or_default())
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

/// Watches one function go through the stages.
pub(crate) struct Watcher<'a> {
    options: &'a Options,
    name: &'a [u8],
    times: &'a mut Times,
    since: Option<Instant>,
    pub listings: String,
}

impl<'a> Watcher<'a> {
    pub fn new(options: &'a Options, name: &'a [u8], times: &'a mut Times) -> Self {
        Self { options, name, times, since: options.time_stages.then(Instant::now), listings: String::new() }
    }

    fn is_wanted(&self) -> bool {
        self.options.print_function.as_ref().is_none_or(|wanted| wanted.as_bytes() == self.name)
    }

    #[inline]
    pub fn ended(&mut self, stage: &'static str, listing: impl FnOnce() -> Option<String>) {
        if let Some(since) = &mut self.since {
            self.times.lap(stage, since);
        }
        if self.options.print_after.iter().any(|wanted| wanted == stage)
            && self.is_wanted()
            && let Some(listing) = listing()
        {
            let _ = writeln!(self.listings, "; @{} after {stage}\n{listing}", self.name.escape_ascii());
        }
    }
}

impl tenon_codegen::Observer for Watcher<'_> {
    fn stage_ended(&mut self, stage: &'static str, listing: &mut dyn FnMut() -> String) {
        self.ended(stage, || Some(listing()));
    }

    fn drawn(&mut self, picture: &mut dyn FnMut() -> String) {
        self.listings = if self.is_wanted() { picture() } else { String::new() };
    }
}
