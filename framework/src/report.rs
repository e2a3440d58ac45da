//! Listings of functions between stages, and where the time went.

use std::{
    fmt::Write,
    time::{Duration, Instant},
};

use crate::Options;

/// The stages that each function goes through, in order.
pub const STAGES: &[&str] = &[
    "read", "build", "prepare", "lower", "legalize", "improve", "select", "optimize", "allocate", "frame", "layout",
    "write",
];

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

    #[inline]
    pub fn ended(&mut self, stage: &'static str, listing: impl FnOnce() -> Option<String>) {
        if let Some(since) = &mut self.since {
            self.times.lap(stage, since);
        }
        if self.options.print_after.iter().any(|wanted| wanted == stage)
            && self.options.print_function.as_ref().is_none_or(|wanted| wanted.as_bytes() == self.name)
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
}
