//! Random programs in IR, which have no undefined behaviour and compute the same checksums on every target.
//!
//! Nothing in one depends on byte order or on the width of a pointer, no value is poison once it is looked at, and
//! floating-point results are fully specified. The right checksums come from LLVM, on the machine that runs the test.

mod control;
mod memory;
mod operations;
mod values;

use std::fmt::Write;
use std::process::Command;

use fastrand::Rng;

use values::Writer;

/// How many functions with a checksum of their own a program has.
const FUNCTIONS: usize = 6;

/// The functions `@check1`, `@check2` and so on, which each give an `i64`, and all that they need.
pub struct Program(String);

impl Program {
    pub fn new(seed: u64) -> Self {
        let mut writer = Writer::new(Rng::with_seed(seed));
        (1..=FUNCTIONS).for_each(|number| writer.function(&format!("check{number}")));
        Self(format!("; seed {seed}\n{}{}", memory::GLOBALS, writer.finish()))
    }

    /// The whole module. Its `main` gives zero, or the number of the first function whose checksum is wrong.
    pub fn self_checking(&self) -> String {
        let mut text = format!("{}define i32 @main() {{\n", self.0);
        for (number, checksum) in (1..).zip(self.checksums()) {
            writeln!(
                text,
                "  %sum{number} = call i64 @check{number}()
  %is_right{number} = icmp eq i64 %sum{number}, {checksum}
  br i1 %is_right{number}, label %right{number}, label %wrong{number}
wrong{number}:
  ret i32 {number}
right{number}:"
            )
            .unwrap();
        }
        text + "  ret i32 0\n}\n"
    }

    fn checksums(&self) -> Vec<i64> {
        let mut text = format!("{}@format = constant [6 x i8] c\"%lld\\0A\\00\"\n", self.0);
        text += "declare i32 @printf(ptr, ...)\ndefine i32 @main() {\n";
        for number in 1..=FUNCTIONS {
            writeln!(text, "  %sum{number} = call i64 @check{number}()").unwrap();
            writeln!(text, "  call i32 (ptr, ...) @printf(ptr @format, i64 %sum{number})").unwrap();
        }
        let file = tempfile::NamedTempFile::with_suffix(".ll").unwrap();
        std::fs::write(&file, text + "  ret i32 0\n}\n").unwrap();
        // LLVM's own code for odd vectors is less to be trusted than its code for their lanes.
        let mut scalarize = Command::new("opt-22");
        scalarize.args(["-passes=scalarizer", "-S", "-o"]).args([file.path(); 2]);
        assert!(scalarize.status().expect("opt-22 runs").success());
        let output = Command::new("lli-22").args(["-jit-kind=mcjit", "-O0"]).arg(file.path()).output();
        let output = output.expect("lli-22 runs");
        let checksums: Vec<i64> = String::from_utf8_lossy(&output.stdout).lines().flat_map(str::parse).collect();
        if !output.status.success() || checksums.len() != FUNCTIONS {
            panic!("lli-22 fails on {:?}: {}", file.keep().unwrap().1, String::from_utf8_lossy(&output.stderr));
        }
        checksums
    }
}
