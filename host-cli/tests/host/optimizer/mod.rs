//! `--optimize`. The random IR programs go through it in `executed.rs`.

mod debugging;
mod executing;
mod gpu;
mod inlining;
mod passes;
mod scaling;

use std::path::{Path, PathBuf};

use tenon::{FileType, Options};

use crate::{Folder, succeeds};

/// Has clang stop ahead of its own optimizer.
const RAW: &str = "-Xclang -disable-llvm-passes";

fn program(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/unoptimized").join(name)
}

/// It verifies each function after each pass.
fn optimizing() -> Options {
    let mut options = tenon_testing::options(2, FileType::Object);
    options.optimize = true;
    options
}

/// The optimized x86-64 assembly of a module.
fn assembly(module: &str) -> String {
    let folder = Folder::new();
    folder.write("in.ll", module);
    let arguments = ["-mtriple=x86_64-linux-gnu", "--optimize", "--verify-machineinstrs", "in.ll", "-o", "-"];
    succeeds(folder.host(&["x86"], &arguments))
}

/// The lines of one function in assembly text.
fn body<'a>(assembly: &'a str, name: &str) -> &'a str {
    let rest = assembly.split_once(&format!("\n{name}:\n")).unwrap_or_else(|| panic!("no {name} in\n{assembly}")).1;
    rest.split_once("\t.size").unwrap().0
}
