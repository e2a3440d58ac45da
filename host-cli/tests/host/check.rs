//! `host check`, and a plugin's faults as the command reports them. The kit's own tests are in its crate.

use crate::{Folder, output_of, plugin, succeeds};

#[test]
fn a_plugin_that_ships_passes() {
    let path = plugin("nvptx");
    let report = succeeds(Folder::new().host(&[], &["check", path.to_str().unwrap(), "--mtriple=nvptx64-nvidia-nvcl"]));
    assert!(report.contains("rules never fired") && report.lines().last().unwrap().starts_with("passed: "), "{report}");
}

#[test]
fn a_wrong_rule_fails_the_check() {
    let path = plugin("test_plugins");
    let choices = ["--mtriple=sliver", "--target-option=mistake=wrong-rule", "--only", "%r = xor i64 %a, %b"];
    let check = ["check", path.to_str().unwrap(), "--filetype=obj", "--run", "gcc {file} -o {program} && {program}"];
    let output = output_of(&mut Folder::new().host(&[], &[&check[..], &choices].concat()));
    let [report, error] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.code() == Some(1) && error.contains("libtest_plugins.so fails the check"), "{error}");
    assert!(report.contains("%r is 0x1, and should be 0x0"), "{report}");
}

#[test]
fn a_panic_in_a_plugin_is_one_short_error() {
    let folder = Folder::new();
    folder.write("in.ll", "define void @f() {\n  ret void\n}");
    let arguments = ["-mtriple=faulty", "--target-option=fault=prologue", "in.ll"];
    let output = output_of(&mut folder.host(&["test_plugins"], &arguments));
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && error.lines().count() == 1 && !folder.path("in.s").exists(), "{error}");
    assert!(error.contains("libtest_plugins.so") && error.contains("tripped in prologue"), "{error}");
}
