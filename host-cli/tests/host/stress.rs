//! Random modules of odd types from `llvm-stress`, which every target must compile into something that assembles.

use std::{env, ops::RangeInclusive};

use crate::{Folder, fails_saying, ptxas, succeeds};

/// `make test-stress` raises the count.
pub(crate) fn seeds() -> RangeInclusive<u32> {
    let seeds = env::var("STRESS_SEEDS").unwrap_or("12".into());
    let (first, last) = seeds.split_once('-').unwrap_or(("1", &seeds));
    first.parse().unwrap()..=last.parse().unwrap()
}

pub(crate) fn generate(folder: &Folder, seed: u32) -> String {
    succeeds(folder.command("llvm-stress-22", &["-size=300", &format!("-seed={seed}")]))
}

#[test]
fn gnu_as_accepts_them() {
    let folder = Folder::new();
    for seed in seeds() {
        let (name, triple) = (format!("{seed}.ll"), ["powerpc64le", "powerpc64", "powerpc"][seed as usize % 3]);
        folder.write(&name, generate(&folder, seed));
        for triple in std::collections::BTreeSet::from(["powerpc64le", triple, "riscv64", "x86_64"]) {
            let choice = format!("-mtriple={triple}-linux-gnu");
            succeeds(
                folder.host(&["powerpc", "riscv", "x86"], &["--verify-machineinstrs", &choice, &name, "-o", "out.s"]),
            );
            succeeds(folder.command(format!("{triple}-linux-gnu-as"), &["out.s", "-o", "out.o"]));
        }
    }
}

#[test]
fn ptxas_accepts_them_and_nothing_is_undefined() {
    let folder = Folder::new();
    for seed in seeds() {
        let name = format!("{seed}.ll");
        folder.write(&name, generate(&folder, seed));
        succeeds(folder.host(&["nvptx"], &["--verify-machineinstrs", "-mcpu=sm_80", &name, "-o", "out.ptx"]));
        assert!(!folder.read("out.ptx").contains(".extern"), "seed {seed}");
        succeeds(folder.command(ptxas(), &["-arch=sm_80", "-O0", "-c", "out.ptx", "-o", "out.cubin"]));
    }
}

#[test]
fn the_output_is_the_same_on_any_number_of_threads() {
    let folder = Folder::new();
    let functions: Vec<String> = (1..=24).map(|seed| generate(&folder, seed)).collect();
    folder
        .write("all.ll", functions.iter().map(|module| &module[module.find("define").unwrap()..]).collect::<String>());
    for plugin in ["nvptx", "powerpc"] {
        let outputs =
            ["1", "2", "7"].map(|jobs| succeeds(folder.host(&[plugin], &["--jobs", jobs, "all.ll", "-o", "-"])));
        assert!(outputs.iter().all(|output| *output == outputs[0]));
    }
}

#[test]
fn the_first_bad_function_is_reported_whichever_stage_stops_it() {
    // The verifier, the graph's stages and the frame each refuse one. The larger functions are compiled first.
    let faults = [
        ("", "%bad = add i32 %bad, 1", "does not dominate"),
        ("", "call void @f0(i32 0) [ \"deopt\"() ]", "deopt"),
        ("naked", "%slot = alloca i32\nstore volatile i32 0, ptr %slot", "naked"),
    ];
    let folder = Folder::new();
    for first in 0..faults.len() {
        let function = |number: usize| {
            let is_bad = number >= 100 && number.is_multiple_of(5);
            let (attribute, body, _) = if is_bad { faults[(first + number / 5 + 1) % 3] } else { ("", "", "") };
            let filling = "store volatile i32 %x, ptr @g\n".repeat(number);
            format!("define void @f{number}(i32 %x) {attribute} {{\n{body}\n{filling}ret void\n}}\n")
        };
        folder.write("many.ll", format!("@g = global i32 0\n{}", (0..200).map(function).collect::<String>()));
        for jobs in ["1", "3"] {
            let arguments = ["-mtriple=x86_64-linux-gnu", "--jobs", jobs, "many.ll", "-o", "out.s"];
            fails_saying(folder.host(&["x86"], &arguments), &["@f100", faults[first].2]);
        }
    }
}
