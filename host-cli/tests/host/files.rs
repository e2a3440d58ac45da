//! File tests: each small module in `tests/files` beside the listings that its `; RUN:` lines give.

use std::{env, fmt::Write, fs, path::Path};

use crate::{Folder, output_of};

const FILES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/files");

/// A listing names the line of each rule, which moves whenever a rule is added.
fn without_line_numbers(listing: &str) -> String {
    let mut parts = listing.split(".rules:");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| text + ".rules" + part.trim_start_matches(|letter: char| letter.is_ascii_digit()))
}

fn listings(path: &Path) -> String {
    let (source, folder, mut all) = (fs::read_to_string(path).unwrap(), Folder::new(), String::new());
    folder.write("in.ll", &source);
    for flags in source.lines().filter_map(|line| line.strip_prefix("; RUN: ")) {
        let words: Vec<_> = flags.split_whitespace().chain(["--verify-machineinstrs", "in.ll", "-o", "-"]).collect();
        let output = output_of(&mut folder.host(&["nvptx", "powerpc", "riscv", "x86"], &words));
        let printed = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
        assert!(output.status.success() && !printed.is_empty(), "{}, {flags}: {printed}", path.display());
        writeln!(all, "=== {flags}\n{}\n", without_line_numbers(printed.trim_end())).unwrap();
    }
    all
}

#[test]
fn each_file_gives_its_listings() {
    let paths = fs::read_dir(FILES).unwrap().map(|entry| entry.unwrap().path());
    let mut all = String::new();
    for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == "ll")) {
        let (found, expected) = (listings(&path), path.with_extension("txt"));
        if env::var_os("TENON_RECORD").is_some() {
            fs::write(&expected, &found).unwrap();
        }
        let is_same = fs::read_to_string(&expected).is_ok_and(|expected| expected == found);
        assert!(
            is_same,
            "{} has changed; if it should have, refresh it with TENON_RECORD=1. It is now:\n{found}",
            expected.display()
        );
        all += &found;
    }
    for stage in tenon::internal::LISTED_STAGES {
        assert!(all.contains(&format!(" after {stage}\n")), "no file lists the stage {stage}");
    }
}
