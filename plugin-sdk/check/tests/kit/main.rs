//! Tests of the conformance kit, and with it of the targets and of the boundary.

mod faults;
mod interpreter;
mod machines;
mod mistakes;
mod powerpc_scalars;
mod powerpc_vectors;
mod random_vectors;
mod services;
mod targets;
mod x86;
mod x86_vectors;

use std::{env, path::PathBuf};

use tenon::{Compiler, FileType, Options};
use tenon_check::Report;

/// The triples of the test plugins.
const SLIVER: &str = "sliver-unknown-linux-gnu";
const PAIRS: &str = "pairs-unknown-none";
const FAULTY: &str = "faulty-unknown-linux-gnu";
const NATIVELY: &str = "gcc {file} -o {program} && {program}";

/// Cargo builds the plugins, as dependencies, beside the test's executable.
fn plugin(name: &str) -> PathBuf {
    env::current_exe().unwrap().with_file_name(format!("lib{name}.so"))
}

fn load(name: &str) -> Compiler {
    let mut compiler = Compiler::new();
    compiler.load(plugin(name)).unwrap();
    compiler
}

fn options(triple: &str, file_type: FileType) -> Options {
    let mut options = Options::default();
    (options.triple, options.file_type) = (Some(triple.into()), file_type);
    options
}

/// Checks that a report has no fault, and that at least this many cases were run.
#[track_caller]
fn passes(report: &Report, cases_run: usize) {
    println!("{report}");
    assert!(report.passed() && report.cases_run() >= cases_run);
}
