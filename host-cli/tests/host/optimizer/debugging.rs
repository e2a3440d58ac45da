//! What gdb shows of an optimized program is what it shows of an unoptimized one, or nothing.

use std::collections::BTreeMap;
use std::path::Path;

use tenon_testing::Bench;

use super::{RAW, optimizing, program};

const SCRIPT: &str = "set print frame-arguments none\nset print address off\nbreak mark\nrun
    while $_isvoid($_exitcode)\nbacktrace\nup-silently\ninfo locals\ninfo args\necho stop\\n\ncontinue\nend\n";

/// At each call of `mark`: the frames, and the variables of the innermost.
fn stops(bench: &Bench, object: &Path) -> Vec<(Vec<String>, BTreeMap<String, String>)> {
    let files = [bench.write("gdb", SCRIPT), bench.link(&[object], "")];
    let printed = bench.tool("gdb-multiarch -nx -batch -x", &[&files[0], &files[1]]);
    let stop = |text: &str| {
        let frames = text.lines().filter(|line| line.starts_with('#')).skip(1);
        let frames =
            frames.map(|line| format!("{} {}", &line[4..line.find(" (").unwrap()], line.rsplit(':').next().unwrap()));
        let variables =
            text.lines().filter_map(|line| line.split_once(" = ")).filter(|pair| !pair.0.contains(char::is_whitespace));
        (frames.collect(), variables.map(|(name, value)| (name.into(), value.into())).collect())
    };
    printed.split_inclusive("stop\n").filter(|text| text.ends_with("stop\n")).map(stop).collect()
}

#[test]
fn frames_and_variables_are_right_after_inlining() {
    let (bench, source) = (Bench::new("x86_64"), program("variables.c"));
    let truth = stops(&bench, &bench.gcc(&source, "-O0 -g"));
    let object = bench.tenon(&bench.ir(&source, &format!("{RAW} -g")), &optimizing());
    assert!(bench.tool("llvm-dwarfdump-22 --debug-info", &[&object]).contains("DW_TAG_inlined_subroutine"));
    bench.tool("llvm-dwarfdump-22 --verify", &[&object]);
    let (seen, mut counts) = (stops(&bench, &object), [0, 0]);
    assert!(seen.len() == truth.len() && truth.len() > 10, "{seen:?}");
    for ((frames, variables), (true_frames, true_variables)) in seen.iter().zip(&truth) {
        assert_eq!(frames, true_frames);
        for (name, value) in true_variables {
            let shown = variables.get(name).filter(|shown| *shown != "<optimized out>");
            let is_right = |(shown, part): (&str, &str)| shown == part || shown.contains("<optimized out>");
            assert!(
                shown.is_none_or(|shown| shown.split(", ").zip(value.split(", ")).all(is_right)),
                "{name} is {value}, not {shown:?}, in {frames:?}"
            );
            counts[usize::from(shown.is_some())] += 1;
        }
    }
    assert!(counts[1] > 2 * counts[0], "missing and shown: {counts:?}");
}
