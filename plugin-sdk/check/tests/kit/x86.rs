//! The x86 target passes the kit, natively.

use tenon::FileType;
use tenon_check::{Case, Check, Type};

use crate::targets::{counter, each_rule_has_run, long_jump, passed, thread_locals};
use crate::{load, options};

fn cases() -> Vec<Case> {
    let cases = vec![counter("readcyclecounter"), thread_locals(), long_jump()];
    let _ = Type::I8;
    cases
}

#[test]
fn x86_passes() {
    let compiler = load("x86");
    let reports = [("x86-64", FileType::Assembly), ("x86-64-v3", FileType::Object)].map(|(cpu, file_type)| {
        let mut options = options("x86_64-unknown-linux-gnu", file_type);
        options.cpu = Some(cpu.into());
        let check = Check::new(&compiler).options(options).cases(cases());
        passed(check.command("gcc {file} -lm -latomic -o {program} && {program}"), 7000)
    });
    each_rule_has_run("x86", &reports);
}
