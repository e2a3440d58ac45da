//! The check of one triple: its tables, then each case through selection, then whole programs.

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
};

use tenon::{Options, internal::Inspection};
use tenon_abi::{Opcode, Type};
use tenon_codegen::Entry;

use crate::{
    Check, Report,
    cases::{self, Case},
    probe::CORE,
    program,
    report::{Reach, indent},
    tables,
    trial::{Scratch, Setback, Trial},
};

/// How many faults of one kind are shown.
pub(crate) const SHOWN: usize = 6;

pub(crate) struct Session<'a> {
    pub check: &'a Check<'a>,
    pub triple: &'a str,
    pub options: Options,
    pub subtarget: Inspection,
    /// The integer that is as wide as a pointer.
    pub word: Type,
    pub globals: String,
}

impl<'a> Session<'a> {
    pub fn new(check: &'a Check<'a>, triple: &'a str) -> tenon::Result<Self> {
        let mut options = check.options.clone();
        (options.triple, options.verify_stages, options.jobs) = (Some(triple.to_owned()), true, 1);
        let subtarget = Inspection::new(check.compiler, &options)?;
        let word = Type::integer(subtarget.target().0.layout.pointer_bits(0));
        Ok(Self { check, triple, options, subtarget, word, globals: program::globals() })
    }

    /// Does `job` for each item, on as many threads as the options ask for.
    pub fn in_parallel<'i, I: Sync, T: Send + Sync>(
        &self,
        items: &'i [I],
        job: impl Fn(&mut Scratch, &'i I, u64) -> T + Sync,
    ) -> Vec<T> {
        let job = |scratch: &mut Scratch, index: usize| Ok::<_, Infallible>(job(scratch, &items[index], index as u64));
        let Ok((results, _)) = tenon::internal::map(items.len(), self.check.options.jobs, job);
        results
    }

    pub fn run(&self, report: &mut Report) {
        let (target, triple) = (self.subtarget.target().0, self.triple);
        tables::faults_of(target).into_iter().for_each(|fault| report.fault(format!("{triple}: {fault}")));
        let cases = cases::all(target, self.word, &self.check.cases);
        // A case's number seeds its samples, which are then the same when it is chosen alone.
        let is_chosen =
            |body: &str| body.contains(&self.check.only) && !self.check.skipped.iter().any(|text| body.contains(text));
        let first = if self.check.only_own { cases.len() - self.check.cases.len() } else { 0 };
        let chosen: Vec<(u64, &Case)> =
            (0..).zip(&cases).skip(first).filter(|(_, case)| is_chosen(&case.test.body)).collect();
        if chosen.is_empty() {
            return report.fault(format!("{triple}: no case is left to check"));
        }
        let trials = self.in_parallel(&chosen, |scratch, &(number, case), _| self.try_case(scratch, case, number));
        let selected: Vec<&Trial<'_>> = trials.iter().filter(|trial| trial.setback.is_none()).collect();
        let mut reached = vec![Reach::Unused; target.rules().count() + 1];
        for trial in &selected {
            let reach = if trial.samples.is_empty() { Reach::Compiled } else { Reach::Run };
            trial.rules.iter().for_each(|&rule| reached[usize::from(rule)] = reached[usize::from(rule)].max(reach));
        }
        target.rules().zip(&reached[1..]).for_each(|(name, &reach)| report.rule(name, reach));

        let (refusals, refused) = self.report_setbacks(&trials, report);
        let counts = self.build_and_run(&selected, report);
        let ran = match self.check.runner {
            Some(_) => format!(", {} run on {} inputs", counts.run, counts.samples),
            None => String::new(),
        };
        report.note(format!("{triple}: {} cases, {refused} refused, {} compiled{ran}", trials.len(), counts.compiled));
        refusals.into_iter().for_each(|refusal| report.note(refusal));
        if self.check.only.is_empty() && !self.check.only_own {
            self.report_unreached(&trials, report);
        }
        report.refused += refused;
        report.compiled += counts.compiled;
        report.executed += counts.run;
    }

    fn entry_name(&self, (opcode, ty, second): Entry) -> String {
        let types = [ty, second].into_iter().filter(|&ty| ty != Type::VOID).map(|ty| format!(".{ty}"));
        self.subtarget.target().0.name_of(opcode) + &types.collect::<String>()
    }

    /// Reports each fault once, with its shortest case. Gives the notes on refusals, and how many cases were refused.
    fn report_setbacks(&self, trials: &[Trial<'_>], report: &mut Report) -> (Vec<String>, usize) {
        let mut groups = BTreeMap::<&Setback, Vec<&Case>>::new();
        for trial in trials {
            trial.setback.iter().for_each(|setback| groups.entry(setback).or_default().push(trial.case));
        }
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.1.len()));
        let (mut refusals, mut faults) = (BTreeMap::new(), 0);
        for (setback, cases) in groups {
            let fault = match setback {
                Setback::NoRule(entry) => format!("{} is legal, but no rule selects it", self.entry_name(*entry)),
                Setback::Fault(message) => {
                    faults += 1;
                    if faults > SHOWN {
                        continue;
                    }
                    message.clone()
                }
                Setback::Refusal(message) => {
                    // Refusals that end alike differ only in their operations and types.
                    let message = message.lines().next().unwrap_or_default();
                    let ending = message.rmatch_indices(' ').nth(3);
                    refusals.entry(&message[ending.map_or(0, |ending| ending.0)..]).or_insert((0, message)).0 +=
                        cases.len();
                    continue;
                }
            };
            let shortest = cases.iter().min_by_key(|case| case.test.body.len()).map(|case| case.listing());
            let (count, listing) = (cases.len(), indent(2, &shortest.unwrap_or_default()));
            report.fault(format!("{}: {fault}\n  cases: {count}, of which the shortest is\n{listing}", self.triple));
        }
        if faults > SHOWN {
            report.fault(format!("{}: {} further faults in compiling are not shown", self.triple, faults - SHOWN));
        }
        let notes = refusals.values().map(|(count, example)| format!("  refused {count}, such as: {example}"));
        (notes.collect(), refusals.values().map(|refusal| refusal.0).sum())
    }

    /// Notes the legal operations about which the cases prove nothing, and the gaps in the core that they let pass.
    fn report_unreached(&self, trials: &[Trial<'_>], report: &mut Report) {
        let asked: BTreeSet<Opcode> = trials.iter().flat_map(|trial| &trial.asked).map(|entry| entry.0).collect();
        let target = self.subtarget.target().0;
        let legal: BTreeSet<Opcode> = target.legal_entries().iter().map(|entry| entry.0).collect();
        let names: Vec<_> = legal
            .difference(&asked)
            .filter(|opcode| !CORE.contains(opcode))
            .map(|&opcode| target.name_of(opcode))
            .collect();
        if !names.is_empty() {
            report.note(format!("  legal, but reached by no case: {}", names.join(", ")));
        }
    }
}
