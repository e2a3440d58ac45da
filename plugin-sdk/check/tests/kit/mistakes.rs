//! The kit finds mistakes that are planted.

use std::time::Duration;

use tenon::FileType;
use tenon_check::{Check, Report};

use crate::{FAULTY, NATIVELY, SLIVER, load, options};

fn check(triple: &str, option: (&str, &str), only: &str, command: Option<&str>) -> Report {
    let (compiler, mut options) = (load("test_plugins"), options(triple, FileType::Assembly));
    options.target_options.push((option.0.into(), option.1.into()));
    let check = Check::new(&compiler).options(options).only(only).time_limit(Duration::from_secs(60));
    command.into_iter().fold(check, Check::command).run()
}

#[track_caller]
fn finds(report: &Report, words: &[&str]) {
    let is_first = report.faults().next().is_some_and(|fault| words.iter().all(|word| fault.contains(word)));
    assert!(!report.passed() && is_first, "{report}");
}

/// The name of the sliver's rule whose line contains `text`.
fn rule(text: &str) -> String {
    let line = include_str!("../../test-plugins/src/sliver/sliver.rules").lines().position(|line| line.contains(text));
    format!("src/sliver/sliver.rules:{}", line.unwrap() + 1)
}

#[test]
fn a_wrong_rule_is_caught_with_a_minimal_case() {
    let wrong = rule("has_wrong_rule");
    let report = check(SLIVER, ("mistake", "wrong-rule"), "xor i64", Some(NATIVELY));
    let suspect = format!("{wrong} (the likeliest)");
    finds(&report, &["%r = xor i64 %a, %b", "%a is 0x1\n  %b is 0x1\n  %r is 0x1, and should be 0x0", &suspect]);
    assert!(report.unused_rules().all(|name| name != wrong));

    let report = check(SLIVER, ("mistake", "none"), "xor i64", Some(NATIVELY));
    assert!(report.passed() && report.cases_run() > 50 && report.unused_rules().any(|name| name == wrong), "{report}");
}

#[test]
fn a_legal_operation_without_a_rule_is_listed() {
    finds(&check(SLIVER, ("mistake", "missing-rule"), "ctpop", None), &["ctpop.i64 is legal, but no rule selects it"]);
}

#[test]
fn a_table_that_loads_but_is_wrong_is_caught() {
    finds(&check(FAULTY, ("fault", "small-slot"), "mul i64 %a, %b", None), &["f64 does not fit", "Small"]);
}

#[test]
fn a_panic_after_selection_is_narrowed_to_one_case() {
    let report = check(FAULTY, ("fault", "jump"), "switch i8", None);
    finds(&report, &["tripped in jump", "switch i8 %a"]);
}

#[test]
fn a_command_that_fails_is_shown() {
    let report =
        check(SLIVER, ("mistake", "none"), "%r = mul i64 %a, %b", Some("echo no linker for {arch} >&2; exit 3"));
    finds(&report, &["exit status: 3", "no linker for sliver", "%r = mul i64"]);
    finds(&check(SLIVER, ("mistake", "none"), "%r = mul i64 %a, %b", Some("true")), &["printed 0 bytes"]);
}
