//! What goes to standard error, in colour only on a terminal.

use std::{fmt::Display, io::Write, time::Duration};

use anstyle::AnsiColor;

use crate::program::Program;

pub fn error(message: impl Display) {
    labelled("error", AnsiColor::Red, message);
}

pub fn warning(message: impl Display) {
    labelled("warning", AnsiColor::Yellow, message);
}

pub fn note(message: impl Display) {
    labelled("note", AnsiColor::Cyan, message);
}

/// Passes on what another program has written there.
pub fn relay(bytes: &[u8]) {
    let _ = std::io::stderr().write_all(bytes);
}

fn labelled(label: &str, colour: AnsiColor, message: impl Display) {
    let style = colour.on_default().bold();
    // If standard error is closed, there is nowhere left to say so.
    let _ = writeln!(anstream::stderr(), "{}: {style}{label}:{style:#} {message}", Program::current().name());
}

/// The warnings, and the listings and the table of times that were asked for.
pub fn report(output: &tenon::Output) {
    output.warnings.iter().for_each(warning);
    let total: Duration = output.times.iter().map(|entry| entry.1).sum();
    let row = |&(stage, time): &(&str, Duration)| {
        format!("{stage:<10}{:>10.3} ms {:>5.1}%\n", time.as_secs_f64() * 1e3, 100.0 * time.div_duration_f64(total))
    };
    let last = (!output.times.is_empty()).then_some(("total", total));
    let table: String = output.times.iter().chain(&last).map(row).collect();
    let _ = write!(std::io::stderr(), "{}{table}", output.listings);
}
