//! Tests of the readers through the public API. They need `clang-22`, LLVM 22's tools, `rustc`, and the path of
//! NVIDIA's `libdevice.10.bc` in `LIBDEVICE`.

mod constants;
mod dialects;
mod dominance;
mod formats;
mod layout;
mod linking;
mod listing;
mod refusals;
mod robustness;

use std::io::Write;
use std::process::{Command, Stdio};

const LANGUAGE: &str = include_str!("samples/language.ll");
const TYPED_POINTERS: &str = include_str!("samples/typed_pointers.ll");

/// Runs a tool on some input. Returns its output, or what it complained of.
fn try_tool(command: &str, input: &[u8]) -> Result<Vec<u8>, String> {
    let mut words = command.split(' ');
    let program = words.next().unwrap();
    let mut command = Command::new(program);
    command.args(words).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    // Each of these tools reads all of its input before it writes.
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    if output.status.success() { Ok(output.stdout) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
}

#[track_caller]
fn tool(command: &str, input: impl AsRef<[u8]>) -> Vec<u8> {
    try_tool(command, input.as_ref()).unwrap_or_else(|complaint| panic!("`{command}` failed: {complaint}"))
}

fn assemble(text: impl AsRef<[u8]>) -> Vec<u8> {
    tool("llvm-as-22 -o -", text)
}

fn libdevice() -> Vec<u8> {
    std::fs::read(std::env::var_os("LIBDEVICE").expect("LIBDEVICE must name libdevice.10.bc")).unwrap()
}

/// The listing of a file that must be valid.
#[track_caller]
fn listed(source: impl AsRef<[u8]>) -> String {
    listing::read("input", source.as_ref()).unwrap_or_else(|error| panic!("{error}"))
}

/// The error for a file that must be invalid.
#[track_caller]
fn refused(source: impl AsRef<[u8]>) -> String {
    match listing::read("input", source.as_ref()) {
        Ok(_) => panic!("this was accepted:\n{}", String::from_utf8_lossy(source.as_ref())),
        Err(error) => error.to_string(),
    }
}

/// Compares two listings, and shows only the first line in which they differ.
#[track_caller]
fn assert_same(first: &str, second: &str) {
    first.lines().zip(second.lines()).for_each(|(first, second)| assert_eq!(first, second));
    assert_eq!(first.len(), second.len());
}

#[track_caller]
fn assert_mentions(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

/// A seeded generator (SplitMix64).
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) as usize % bound
    }
}
