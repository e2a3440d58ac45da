//! The ways in for other programs: the JIT, C, Python and libNVVM's interface.

mod c;
mod jit;
mod nvvm;
mod python;

use std::{env, fs};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// The blocks of a page of the manual that are in one language.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(format!("{ROOT}/docs/{page}.md")).unwrap();
    let blocks: Vec<_> = text
        .split(&format!("```{language}\n"))
        .skip(1)
        .map(|block| block.split_once("```").unwrap().0.to_owned())
        .collect();
    assert!(!blocks.is_empty());
    blocks
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set; `make test` sets it"))
}
