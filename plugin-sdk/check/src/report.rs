//! What a check found.

use std::{collections::BTreeMap, fmt};

/// What a check found. Its `Display` is for people, and may change in form.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// What was done for each triple, and what is worth knowing but is no fault.
    notes: Vec<String>,
    faults: Vec<String>,
    /// The rules by file and line, and whether each fired for some triple.
    rules: BTreeMap<(String, u32), (String, bool)>,
    pub(crate) compiled: usize,
    pub(crate) executed: usize,
}

impl Report {
    /// Whether no fault was found.
    pub fn passed(&self) -> bool {
        self.faults.is_empty()
    }

    /// A description of each fault.
    pub fn faults(&self) -> impl Iterator<Item = &str> {
        self.faults.iter().map(String::as_str)
    }

    /// The names of the rules that no case used.
    pub fn unused_rules(&self) -> impl Iterator<Item = &str> {
        self.rules.values().filter(|rule| !rule.1).map(|rule| rule.0.as_str())
    }

    /// How many cases were compiled, over all triples.
    pub fn cases_compiled(&self) -> usize {
        self.compiled
    }

    /// How many cases were run, over all triples.
    pub fn cases_run(&self) -> usize {
        self.executed
    }

    pub(crate) fn note(&mut self, note: String) {
        self.notes.push(note);
    }

    pub(crate) fn fault(&mut self, fault: String) {
        self.faults.push(fault);
    }

    pub(crate) fn rule(&mut self, name: &str, has_fired: bool) {
        let place = name.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?)));
        let (file, line) = place.unwrap_or((name, 0));
        self.rules.entry((file.to_owned(), line)).or_insert((name.to_owned(), false)).1 |= has_fired;
    }
}

/// `text` with each line indented by `depth` steps.
pub(crate) fn indent(depth: usize, text: &str) -> String {
    text.lines().map(|line| format!("{:1$}{line}", "", 2 * depth)).collect::<Vec<_>>().join("\n")
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.notes.iter().try_for_each(|note| writeln!(formatter, "{note}"))?;
        let unused: Vec<_> = self.rules.iter().filter(|rule| !rule.1.1).map(|rule| rule.0).collect();
        if !self.rules.is_empty() {
            writeln!(formatter, "{} of {} rules never fired", unused.len(), self.rules.len())?;
        }
        for places in unused.chunk_by(|one, next| one.0 == next.0) {
            let lines: Vec<_> = places.iter().filter(|place| place.1 != 0).map(|place| place.1.to_string()).collect();
            writeln!(formatter, "  {}{}{}", places[0].0, if lines.is_empty() { "" } else { ":" }, lines.join(", "))?;
        }
        self.faults.iter().try_for_each(|fault| writeln!(formatter, "fault: {fault}"))?;
        let counts = format!("{} cases compiled, {} run", self.compiled, self.executed);
        match self.faults.len() {
            0 => writeln!(formatter, "passed: {counts}"),
            1 => writeln!(formatter, "failed with 1 fault: {counts}"),
            faults => writeln!(formatter, "failed with {faults} faults: {counts}"),
        }
    }
}
