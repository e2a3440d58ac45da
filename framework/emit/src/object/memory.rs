//! What an assembler remembers from one piece of text to the next, such as macros, although functions are compiled in
//! any order.
//!
//! Each function first reads what the module's own assembly left, and all its reads and writes are logged. The logs are
//! then taken in input order. A function that read something which an earlier one has changed is compiled again; either
//! way its writes then take effect. So the output is that of one pass in order.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use tenon_ir::GlobalId;

type Entries = FxHashMap<String, Option<String>>;

#[derive(Default)]
struct Log {
    read: Entries,
    written: Entries,
}

#[derive(Default)]
struct State {
    settled: Entries,
    /// The module's own assembly has the log `None`.
    logs: FxHashMap<Option<GlobalId>, Log>,
}

/// One module's memory.
#[derive(Default)]
pub struct Memory(Mutex<State>);

impl Memory {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn recall(&self, function: Option<GlobalId>, key: &str) -> Option<String> {
        let State { settled, logs } = &mut *self.state();
        let log = logs.entry(function).or_default();
        if let Some(value) = log.written.get(key).or(log.read.get(key)) {
            return value.clone();
        }
        // Nothing comes before the module's own assembly.
        let value = function.and_then(|_| settled.get(key).cloned().flatten());
        log.read.insert(key.into(), value.clone());
        value
    }

    pub(crate) fn remember(&self, function: Option<GlobalId>, key: &str, value: Option<String>) {
        self.state().logs.entry(function).or_default().written.insert(key.into(), value);
    }

    /// The functions that have used it. The outcome of each, even a failure, stands only once it is settled.
    pub fn is_used_by(&self, function: GlobalId) -> bool {
        self.state().logs.contains_key(&Some(function))
    }

    /// Whether any function has used it.
    pub fn is_used(&self) -> bool {
        !self.state().logs.is_empty()
    }

    /// Whether a function must be compiled again, given that all before it are settled. Its log then starts anew.
    pub fn discard_if_stale(&self, function: GlobalId) -> bool {
        let State { settled, logs } = &mut *self.state();
        let has_changed = |(key, value): (_, &Option<_>)| settled.get(key).unwrap_or(&None) != value;
        let is_stale = logs.get(&Some(function)).is_some_and(|log| log.read.iter().any(has_changed));
        is_stale && logs.remove(&Some(function)).is_some()
    }

    /// Lets the writes of a function, or of the module's own assembly, take effect.
    pub fn settle(&self, function: Option<GlobalId>) {
        let State { settled, logs } = &mut *self.state();
        settled.extend(logs.remove(&function).into_iter().flat_map(|log| log.written));
    }
}
