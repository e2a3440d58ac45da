//! Listings, pictures and times of the stages.

use crate::{COLLATZ, Folder, fails_saying, output_of, succeeds};

#[test]
fn stages_can_be_listed_and_timed() {
    let flags = ["--print-after=all", "--function=steps", "--time-passes", COLLATZ, "-o", "-"];
    let folder = Folder::new();
    let report = String::from_utf8(output_of(&mut folder.host(&["powerpc"], &flags)).stderr).unwrap();
    let expected = ["@steps after build", "@steps after legalize", "@steps after allocate", "select.rules:", "\ntotal"];
    assert!(expected.iter().all(|words| report.contains(words)) && !report.contains("@main after"), "{report}");
}

#[test]
fn a_cycle_with_two_entries_is_taken_to_be_hot() {
    let folder = Folder::new();
    folder.write(
        "cycle.ll",
        "define void @f(i1 %c, ptr %p) { br i1 %c, label %a, label %b
         a: %x = load volatile i1, ptr %p br i1 %x, label %b, label %end
         b: %y = load volatile i1, ptr %p br i1 %y, label %a, label %end
         end: ret void }",
    );
    let flags = ["-mtriple=powerpc64le-linux-gnu", "--print-after=select", "cycle.ll"];
    let report = String::from_utf8(output_of(&mut folder.host(&["powerpc"], &flags)).stderr).unwrap();
    let frequencies = report.lines().filter_map(|line| line.split_once("; frequency ")?.1.parse::<f32>().ok());
    assert_eq!(frequencies.filter(|&frequency| frequency > 4.0).count(), 2, "{report}");
}

#[test]
fn graphviz_draws_the_graph_at_each_stage() {
    let folder = Folder::new();
    folder.write("odd.ll", std::fs::read_to_string(COLLATZ).unwrap().replace("@steps", r#"@"st\22ep\5Cs""#));
    for stage in ["build", "prepare", "lower", "legalize", "improve"] {
        succeeds(folder.host(&["powerpc"], &["--dot", stage, "--function", r#"st"ep\s"#, "odd.ll"]));
        let drawn = succeeds(folder.command("dot", &["-Tplain", "odd.dot"]));
        assert_eq!(drawn.matches("\nstop").count(), 1);
        // A box with no label of its own is an arrow's end that was never declared.
        let is_undeclared = |words: Vec<&str>| words[0] == "node" && words[1].starts_with('v') && words[1] == words[6];
        assert!(
            drawn.contains("lshr") && !drawn.lines().any(|line| is_undeclared(line.split(' ').collect())),
            "{drawn}"
        );
    }
}

#[test]
fn a_refusal_names_the_line_of_the_source() {
    let folder = Folder::new();
    folder.write("wide.c", "void twice(long double *x) {\n  *x += *x;\n}\n");
    let flags = ["--target=x86_64-linux-gnu", "-g", "-O1", "-S", "-emit-llvm", "wide.c", "-o", "-"];
    let module = succeeds(folder.command("clang-22", &flags));
    let portable = module.lines().filter(|line| !line.starts_with("target") && !line.starts_with("attributes"));
    folder.write("wide.ll", portable.collect::<Vec<_>>().join("\n").replace(" #0", ""));
    fails_saying(folder.host(&["nvptx"], &["wide.ll"]), &["fadd x86_fp80", "wide.ll:", "from wide.c:2:"]);
}
