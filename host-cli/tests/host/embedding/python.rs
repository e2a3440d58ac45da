//! The Python package, laid out as its wheel has it.

use std::os::unix::fs::symlink;
use std::process::Command;

use super::{ROOT, blocks};
use crate::{Folder, fails_saying, plugin, succeeds};

fn python(folder: &Folder, arguments: &[&str]) -> Command {
    if !folder.path("tenon").exists() {
        succeeds(folder.command("cp", &["-r", &format!("{ROOT}/framework/python/package/tenon"), "."]));
        symlink(plugin("tenon_python"), folder.path("tenon/_native.abi3.so")).unwrap();
    }
    let mut command = folder.command("python3", &[&["-B"], arguments].concat());
    command.env("PYTHONPATH", folder.path("")).env("PLUGIN", plugin("test_plugins"));
    command
}

#[test]
fn its_own_tests_pass() {
    succeeds(python(&Folder::new(), &[&format!("{ROOT}/framework/python/tests/test_tenon.py")]));
}

#[test]
fn the_manuals_examples_run() {
    assert_eq!(succeeds(python(&Folder::new(), &["-c", &blocks("python", "python").concat()])), "42\nbroken.ll 1\n");
}

#[test]
fn the_expression_language_computes() {
    let (folder, script) = (Folder::new(), format!("{ROOT}/examples/embed/formula.py"));
    assert_eq!(succeeds(python(&folder, &[&script, "sqrt(x * x + 9) / 2 - -1 - 1", "4", "0"])), "2.5 1.5\n");
    fails_saying(python(&folder, &[&script, "(x + ", "4"]), &["expected an operand"]);
}
