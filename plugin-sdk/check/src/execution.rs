//! Compiles the cases as whole programs, runs those, and narrows each failure down to one case and plain inputs.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicUsize, Ordering},
};

use tenon::{FileType, Input};
use tenon_abi::Type;

use crate::{
    Report,
    probe::{ByteOrder, Lanes},
    program::{self, Form, printed_bytes},
    report::indent,
    runner::Outcome,
    samples::{GUARD, Sample},
    session::{SHOWN, Session},
    trial::{Scratch, Trial},
};

/// Into how many parts a program that fails as a whole is cut.
const PARTS: usize = 8;

/// How far the cases came.
#[derive(Default)]
pub(crate) struct Counts {
    pub compiled: usize,
    pub run: usize,
    pub samples: usize,
}

type Batch<'t> = [&'t Trial<'t>];

/// What one program showed.
#[derive(Default)]
struct Findings<'t> {
    counts: Counts,
    /// The cases with a wrong result, and the first sample that gave one.
    wrong: Vec<(&'t Trial<'t>, &'t Sample)>,
    /// Why the program was not built, or did not end well.
    breakdown: Option<String>,
}

impl Findings<'_> {
    fn add(&mut self, other: Self) {
        self.counts.compiled += other.counts.compiled;
        self.counts.run += other.counts.run;
        self.counts.samples += other.counts.samples;
        self.wrong.extend(other.wrong);
        self.breakdown = self.breakdown.take().or(other.breakdown);
    }
}

impl Session<'_> {
    fn order(&self) -> ByteOrder {
        ByteOrder { is_big: self.subtarget.target().0.layout.is_big_endian() }
    }

    /// The most instructions, and bytes of samples, that a program may have.
    fn capacity(&self) -> (usize, usize) {
        if self.word.bits() < 32 { (5_000, 12_000) } else { (40_000, 1 << 20) }
    }

    pub fn build_and_run<'t>(&self, trials: &Batch<'t>, report: &mut Report) -> Counts {
        // The loops that drive the other cases rest on the basic ones, so those go first, and without loops.
        let (basic, others): (Vec<_>, Vec<_>) = trials.iter().partition(|trial| trial.case.is_basic);
        let mut all = Vec::new();
        if !basic.is_empty() {
            all.push(self.examine(&basic, Form::Straight));
        }
        if all.iter().all(|findings| findings.wrong.is_empty() && findings.breakdown.is_none()) {
            let breakdowns = AtomicUsize::new(0);
            all.extend(self.in_parallel(&self.batches(others), |_, batch, _| {
                // Narrowing down is slow where programs hang, and further ones seldom have another cause.
                if breakdowns.load(Ordering::Relaxed) != 0 {
                    return Findings::default();
                }
                let findings = self.examine(batch, Form::Looped);
                breakdowns.fetch_add(findings.breakdown.iter().count(), Ordering::Relaxed);
                findings
            }));
        }
        let mut total = Findings::default();
        all.into_iter().for_each(|findings| total.add(findings));
        self.report_wrong(total.wrong, trials, report);
        total.breakdown.into_iter().for_each(|breakdown| report.fault(format!("{}: {breakdown}", self.triple)));
        total.counts
    }

    /// Groups the cases into programs. Those that are not run go apart, since they may call what no library has.
    fn batches<'t>(&self, trials: Vec<&'t Trial<'t>>) -> Vec<Vec<&'t Trial<'t>>> {
        let (mut batches, capacity) = (Vec::<Vec<&Trial<'_>>>::new(), self.capacity());
        let (run, others): (Vec<_>, Vec<_>) = trials.into_iter().partition(|trial| self.runs(trial));
        for trials in [run, others] {
            let mut used = capacity;
            for trial in trials {
                // The loop that drives a case takes about this many instructions.
                let own = (trial.size + 20, trial.table_bytes());
                used = (used.0 + own.0, used.1 + own.1);
                if used.0 > capacity.0 || used.1 > capacity.1 {
                    batches.push(Vec::new());
                    used = own;
                }
                batches.last_mut().into_iter().for_each(|batch| batch.push(trial));
            }
        }
        batches
    }

    fn runs(&self, trial: &Trial<'_>) -> bool {
        !trial.samples.is_empty() && trial.size <= self.capacity().0
    }

    pub fn compile(&self, text: &str, file_type: FileType) -> tenon::Result<Vec<u8>> {
        let mut options = self.options.clone();
        options.file_type = file_type;
        let output = self.check.compiler.compile(&Input::new("cases.ll", text.as_bytes()), &options);
        output.map(|output| output.bytes)
    }

    /// Compiles a program, and runs it if it is to print anything.
    fn execute(&self, text: &str, expected_bytes: usize) -> Outcome {
        let file = self.compile(text, self.options.file_type).map_err(|error| error.to_string())?;
        let Some(runner) = self.check.runner.as_ref().filter(|_| expected_bytes != 0) else { return Ok(Vec::new()) };
        let printed = runner.run(self.triple, &file, self.options.file_type, self.check.time_limit)?;
        if printed.len() != expected_bytes {
            return Err(format!("the program printed {} bytes, not {expected_bytes}", printed.len()));
        }
        Ok(printed)
    }

    fn attempt<'t>(&self, batch: &Batch<'t>, form: Form) -> Result<Findings<'t>, String> {
        let samples = |trial: &'t Trial<'t>| if self.runs(trial) { &trial.samples[..] } else { &[] };
        let cases: Vec<_> = batch.iter().map(|&trial| (trial.case, samples(trial))).collect();
        let text = program::write(&cases, form, self.word);
        if self.options.file_type == FileType::Object {
            self.compile(&text, FileType::Assembly).map_err(|error| error.to_string())?;
        } else if self.subtarget.has_objects() {
            self.compile(&text, FileType::Object).map_err(|error| error.to_string())?;
        }
        let run: Vec<_> = batch.iter().copied().filter(|trial| self.runs(trial)).collect();
        let printed = self.execute(&text, run.iter().map(|trial| trial.printed_bytes()).sum())?;
        let (mut findings, mut rest) = (Findings::default(), &printed[..]);
        findings.counts = Counts { compiled: batch.len(), run: run.len(), samples: 0 };
        for trial in run {
            let own;
            (own, rest) = rest.split_at(trial.printed_bytes());
            findings.counts.samples += trial.samples.len();
            findings.wrong.extend(self.first_wrong(trial, &trial.samples, own).map(|wrong| (trial, wrong.0)));
        }
        Ok(findings)
    }

    fn first_wrong<'s>(
        &self,
        trial: &Trial<'_>,
        samples: &'s [Sample],
        printed: &[u8],
    ) -> Option<(&'s Sample, Vec<u8>)> {
        let mut runs = samples.iter().zip(printed.chunks(printed_bytes(trial.case)));
        runs.find(|(sample, printed)| !sample.accepts(trial.case, self.order(), printed))
            .map(|run| (run.0, run.1.to_vec()))
    }

    /// Runs a batch. If it fails as a whole, this finds a case that fails alone.
    fn examine<'t>(&self, mut batch: &Batch<'t>, form: Form) -> Findings<'t> {
        let mut cause = match self.attempt(batch, form) {
            Ok(findings) => return findings,
            Err(cause) => cause,
        };
        // A wrong result in a part that does end may well show the cause more plainly.
        let mut findings = Findings::default();
        'narrowing: while batch.len() > 1 {
            for part in batch.chunks(batch.len().div_ceil(PARTS)) {
                match self.attempt(part, form) {
                    Ok(more) => findings.add(more),
                    Err(failure) => {
                        (batch, cause) = (part, failure);
                        continue 'narrowing;
                    }
                }
            }
            break;
        }
        let cause = cause.replace('\n', "\n    ");
        let breakdown = match batch {
            [only] => {
                format!("{cause}\n  in\n{}\n  rules: {}", indent(2, &only.case.listing()), self.rule_names(only, None))
            }
            _ => format!("{cause}\n  in a program of {} cases, of which no part fails alone", batch.len()),
        };
        Findings { breakdown: Some(breakdown), ..findings }
    }

    fn rule_names(&self, trial: &Trial<'_>, suspect: Option<u16>) -> String {
        let name = |&rule: &u16| {
            let name = self.subtarget.target().0.rule_name(rule).unwrap_or("?");
            format!("{name}{}", if suspect == Some(rule) { " (the likeliest)" } else { "" })
        };
        trial.rules.iter().map(name).collect::<Vec<_>>().join(", ")
    }

    /// Reports the smallest wrong case, drops those that share its most suspect rule, and so on.
    fn report_wrong(&self, mut wrong: Vec<(&Trial<'_>, &Sample)>, trials: &Batch<'_>, report: &mut Report) {
        let mut tally = BTreeMap::<u16, (f64, f64)>::new();
        for &rule in trials.iter().filter(|trial| self.runs(trial)).flat_map(|trial| &trial.rules) {
            tally.entry(rule).or_default().1 += 1.0;
        }
        wrong.iter().flat_map(|wrong| &wrong.0.rules).for_each(|&rule| tally.entry(rule).or_default().0 += 1.0);
        let share = |rule: &u16| tally[rule].0 / tally[rule].1;
        wrong.sort_by_key(|wrong| (wrong.0.rules.len(), wrong.0.size));
        for _ in 0..SHOWN {
            let Some(&(trial, sample)) = wrong.first() else { return };
            let suspect = trial.rules.iter().copied().max_by(|one, other| share(one).total_cmp(&share(other)));
            let before = wrong.len();
            wrong.remove(0);
            wrong.retain(|other| suspect.is_none_or(|rule| !other.0.rules.contains(&rule)));
            report.fault(format!(
                "{}: a wrong result\n  cases: {}, of which the smallest is\n{}\n{}\n  rules: {}",
                self.triple,
                before - wrong.len(),
                indent(2, &trial.case.listing()),
                indent(1, &self.shrink(trial, sample)),
                self.rule_names(trial, suspect)
            ));
        }
        if !wrong.is_empty() {
            report.fault(format!("{}: {} further cases have wrong results", self.triple, wrong.len()));
        }
    }

    /// Runs a failed case alone, and describes the plainest inputs that it fails on.
    fn shrink(&self, trial: &Trial<'_>, failed: &Sample) -> String {
        let (case, test) = (trial.case, &trial.case.test);
        let mut samples =
            self.with_oracle(&mut Scratch::default(), case, |oracle| oracle.simplify(failed)).unwrap_or_default();
        // Each byte takes a few instructions to set up; the failed sample itself is the last, and stays.
        let room = self.capacity().0 / 4 / (printed_bytes(case) + failed.memory.iter().map(Vec::len).sum::<usize>());
        samples.drain(room.min(samples.len().saturating_sub(1))..samples.len().saturating_sub(1));
        let text = program::write(&[(case, &samples)], Form::Straight, self.word);
        let outcome = self.execute(&text, samples.len() * printed_bytes(case));
        let (sample, result) = match outcome.map(|printed| self.first_wrong(trial, &samples, &printed)) {
            Ok(Some((sample, printed))) if printed.last() != Some(&GUARD) => {
                (sample, "it writes past its result".into())
            }
            Ok(Some((sample, printed))) => {
                let actual = show(test.output, &self.order().decode(test.output, &printed));
                (sample, format!("%r is {actual}, and should be {}", show(test.output, &sample.expected)))
            }
            Ok(None) => (failed, "%r is right when the case runs alone, and wrong in a loop among others".into()),
            Err(cause) => (failed, format!("%r is wrong, and when the case runs alone, {cause}")),
        };
        let operands = ["a", "b", "c"].iter().zip(&sample.inputs).zip(case.extents()).filter(|operand| operand.1 != 0);
        operands.map(|((name, lanes), _)| format!("%{name} is {}\n", show(test.input, lanes))).collect::<String>()
            + &result
    }
}

/// A value's bits.
fn show(ty: Type, lanes: &Lanes) -> String {
    let lanes: Vec<_> = lanes.iter().map(|lane| lane.map_or("any".into(), |bits| format!("{bits:#x}"))).collect();
    if ty.is_vector() { format!("<{}>", lanes.join(", ")) } else { lanes.concat() }
}
