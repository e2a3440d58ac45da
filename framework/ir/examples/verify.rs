//! Reads and verifies each file named on the command line, and prints its size and the time taken.

use std::process::ExitCode;
use std::time::Instant;

use tenon_ir::{Body, Module};

fn verify(path: &str) -> Result<(), Box<dyn std::error::Error>> {
    let source = std::fs::read(path)?;
    let start = Instant::now();
    let module = Module::read(path, &source)?;
    let serial = start.elapsed();
    let mut body = Body::default();
    let mut instructions = 0;
    for function in module.definitions() {
        module.read_body(function, &mut body)?;
        instructions += body.instructions().len();
    }
    println!("{path}: {instructions} instructions in {:.1?}, of which {serial:.1?} before the bodies", start.elapsed());
    Ok(())
}

fn main() -> ExitCode {
    let failures = std::env::args().skip(1).filter_map(|path| verify(&path).err());
    if failures.inspect(|error| eprintln!("{error}")).count() == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
