//! What a check found.

use std::{collections::BTreeMap, fmt};

/// How far the code of a rule came.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    #[default]
    Unused,
    Compiled,
    Run,
}

/// What a check found. Its `Display` is for people, and may change in form.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// What was done for each triple, and what is worth knowing but is no fault.
    notes: Vec<String>,
    faults: Vec<String>,
    /// The rules by file, line and name, and how far each came for any triple.
    rules: BTreeMap<(String, u32, String), Reach>,
    pub(crate) refused: usize,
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
        self.rules.iter().filter(|rule| *rule.1 == Reach::Unused).map(|rule| rule.0.2.as_str())
    }

    /// The names of the rules that no case which was run used. They include the unused ones.
    pub fn unrun_rules(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().filter(|rule| *rule.1 != Reach::Run).map(|rule| rule.0.2.as_str())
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

    pub(crate) fn rule(&mut self, name: &str, reach: Reach) {
        let place = name.split(" (").next().and_then(|place| place.rsplit_once(':'));
        let place = place.and_then(|(file, line)| Some((file, line.parse().ok()?)));
        let (file, line) = place.unwrap_or((name, 0));
        let known = self.rules.entry((file.to_owned(), line, name.to_owned())).or_default();
        *known = reach.max(*known);
    }

    /// Counts the rules that came just as far as `reach`, and lists them by file.
    fn write_rules(&self, formatter: &mut fmt::Formatter<'_>, reach: Reach, verdict: &str) -> fmt::Result {
        let rules: Vec<_> = self.rules.iter().filter(|rule| *rule.1 == reach).map(|rule| rule.0).collect();
        writeln!(formatter, "{} of {} rules {verdict}", rules.len(), self.rules.len())?;
        for places in rules.chunk_by(|one, next| one.0 == next.0) {
            let file = &places[0].0;
            let lines: Vec<_> = places.iter().map(|place| place.2[file.len()..].trim_start_matches(':')).collect();
            writeln!(formatter, "  {file}{}{}", if places[0].1 == 0 { "" } else { ":" }, lines.join(", "))?;
        }
        Ok(())
    }
}

/// `text` with each line indented by `depth` steps.
pub(crate) fn indent(depth: usize, text: &str) -> String {
    text.lines().map(|line| format!("{:1$}{line}", "", 2 * depth)).collect::<Vec<_>>().join("\n")
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.notes.iter().try_for_each(|note| writeln!(formatter, "{note}"))?;
        if !self.rules.is_empty() {
            self.write_rules(formatter, Reach::Unused, "never fired")?;
            if self.executed != 0 {
                self.write_rules(formatter, Reach::Compiled, "fired, but only in cases that are not run")?;
            }
        }
        self.faults.iter().try_for_each(|fault| writeln!(formatter, "fault: {fault}"))?;
        let mut counts = format!("{} cases compiled, {} run", self.compiled, self.executed);
        if self.refused != 0 {
            counts += &format!(", {} refused", self.refused);
        }
        match self.faults.len() {
            0 => writeln!(formatter, "passed: {counts}"),
            1 => writeln!(formatter, "failed with 1 fault: {counts}"),
            faults => writeln!(formatter, "failed with {faults} faults: {counts}"),
        }
    }
}
