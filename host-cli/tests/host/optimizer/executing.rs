//! Optimized programs print what unoptimized ones do, and are the same bytes however they are made.

use std::fs;
use std::path::{Path, PathBuf};

use tenon_testing::Bench;

use super::{RAW, optimizing, program};
use crate::stress::{generate, seeds};
use crate::{Folder, output_of, succeeds};

fn programs() -> Vec<PathBuf> {
    fs::read_dir(program("")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// The code and the data of an object, with their relocations.
fn code_of(bench: &Bench, object: &Path) -> String {
    bench.tool("llvm-objdump-22 --disassemble --reloc", &[object]).split_once("section").unwrap().1.into()
}

fn check(bench: &Bench, source: &Path, flags: &str, expected: &str) {
    let [plain, described] =
        ["", "-g"].map(|debug| bench.tenon(&bench.ir(source, &format!("{RAW} {flags} {debug}")), &optimizing()));
    assert_eq!(bench.output_of(&[&plain]), expected, "{source:?} on {}", bench.architecture);
    assert!(code_of(bench, &plain) == code_of(bench, &described), "-g changes the code of {source:?}");
}

#[test]
fn the_written_programs_print_what_llc_has_them_print() {
    for bench in ["x86_64", "powerpc"].map(Bench::new) {
        for source in programs() {
            let expected = bench.output_of(&[&bench.llc(&bench.ir(&source, RAW))]);
            assert!(!expected.is_empty());
            check(&bench, &source, "", &expected);
        }
    }
}

#[test]
fn csmith_programs_keep_their_checksums() {
    let (bench, folder, mut checked) = (Bench::new("x86_64"), Folder::new(), 0);
    for seed in seeds() {
        let name = format!("seed{seed}.c");
        succeeds(folder.command("csmith", &["--no-argc", "--max-funcs", "5", "-s", &seed.to_string(), "-o", &name]));
        succeeds(folder.command("clang-22", &["-w", "-I/usr/include/csmith", &name, "-o", "plain"]));
        let plain = output_of(&mut folder.command("timeout", &["2", "./plain"]));
        // Csmith does not promise that a program ends.
        if plain.status.success() {
            check(&bench, &folder.path(&name), "-I/usr/include/csmith", str::from_utf8(&plain.stdout).unwrap());
            checked += 1;
        }
    }
    assert!(2 * checked >= seeds().count());
}

#[test]
fn modules_of_odd_types_stay_valid() {
    let folder = Folder::new();
    for seed in seeds() {
        let name = format!("{seed}.ll");
        folder.write(&name, generate(&folder, seed));
        for triple in ["-mtriple=x86_64-linux-gnu", "-mtriple=powerpc-linux-gnu"] {
            let arguments = ["--optimize", "--verify-machineinstrs", triple, &name, "-o", "out.s"];
            succeeds(folder.host(&["powerpc", "x86"], &arguments));
        }
    }
}

#[test]
fn the_output_is_the_same_on_any_number_of_threads() {
    let bench = Bench::new("x86_64");
    let ir = bench.ir(&program("exceptions.cpp"), &format!("{RAW} -g"));
    let objects = [1, 2, 7].map(|jobs| {
        let mut options = optimizing();
        options.jobs = jobs;
        bench.try_tenon(&ir, &options).unwrap()
    });
    assert!(objects.iter().all(|object| *object == objects[0]));
}

#[test]
fn a_program_is_right_without_any_one_pass_and_after_any_number_of_steps() {
    let bench = Bench::new("x86_64");
    let ir = bench.ir(&program("loops.c"), RAW);
    let expected = bench.output_of(&[&bench.llc(&ir)]);
    let ways = ["split", "simplify", "blocks", "inline", "loops"].into_iter().zip([3, 20, 70, 150, 250]);
    for (pass, limit) in ways {
        let (mut without, mut limited) = (optimizing(), optimizing());
        (without.skipped_passes, limited.step_limit) = (vec![pass.into()], Some(limit));
        for options in [without, limited] {
            assert_eq!(bench.output_of(&[&bench.tenon(&ir, &options)]), expected, "{pass} {limit}");
        }
    }
}

#[test]
fn a_fortified_copy_is_still_checked() {
    let bench = Bench::new("x86_64");
    let source = "#include <stdlib.h>
        #include <string.h>
        static void fill(char *to, int count) { memset(to, 1, count); }
        __attribute__((alloc_size(1, 2), noinline)) void *get(int count, int each) { return calloc(count, each); }
        volatile int count = COUNT;
        int main(void) { char own[8], *heap = get(2, 4); fill(PLACE, count); return *(volatile char *)PLACE - 1; }";
    for (place, count) in [("own", 8), ("own", 9), ("heap", 8), ("heap", 9), ("(own+2)", 7)] {
        let flags = format!("{RAW} -D_FORTIFY_SOURCE=2 -DPLACE={place} -DCOUNT={count}");
        let object = bench.tenon(&bench.ir(&bench.write("c", source), &flags), &optimizing());
        let run = output_of(&mut Folder::new().command(bench.link(&[&object], ""), &[]));
        let is_caught = String::from_utf8_lossy(&run.stderr).contains("buffer overflow detected");
        assert_eq!((is_caught, run.status.success()), (count != 8, count == 8), "{place} {count}");
    }
}
