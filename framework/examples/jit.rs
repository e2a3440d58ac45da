//! Compiles a function into this process, and calls it.
//!
//! `cargo run --example jit -- PLUGIN`

#![allow(unsafe_code, reason = "it calls code that it has made")]

use std::{error::Error, mem::transmute};

use tenon::{Compiler, Imports, Input, Options};

/// The length of the vector (3, 4).
pub fn run(plugin: &str) -> Result<f64, Box<dyn Error>> {
    let mut compiler = Compiler::new();
    compiler.load(plugin)?;
    let ir = b"
        declare double @hypot(double, double)
        define double @length(double %x) {
          %length = call double @hypot(double %x, double 4.0)
          ret double %length
        }";
    // SAFETY: the module has no constructors.
    let code = unsafe { compiler.jit(&Input::new("length.ll", ir), &Options::default(), Imports::default())? };
    // SAFETY: that is the function's type, and `code` outlives the call.
    let length: extern "C" fn(f64) -> f64 = unsafe { transmute(code.address("length").ok_or("no function")?) };
    Ok(length(3.0))
}

#[cfg_attr(test, allow(dead_code, reason = "a test includes this file, and calls `run`"))]
fn main() -> Result<(), Box<dyn Error>> {
    println!("{}", run(&std::env::args().nth(1).ok_or("usage: jit PLUGIN")?)?);
    Ok(())
}
