//! Loads a plugin once, and compiles a function for each of several constants at the same time, as a JIT might.
//!
//! `cargo run --example embed -- PLUGIN`

use std::{error::Error, thread};

use tenon::{Compiler, Input, Options};

/// The assembly of a function that multiplies by `factor`.
fn specialize(compiler: &Compiler, factor: u32) -> tenon::Result<Vec<u8>> {
    let source = format!("define i32 @times{factor}(i32 %x) {{\n  %y = mul i32 %x, {factor}\n  ret i32 %y\n}}\n");
    let mut options = Options::default();
    // The caller has threads of its own.
    options.jobs = 1;
    Ok(compiler.compile(&Input::new("generated.ll", source.as_bytes()), &options)?.bytes)
}

/// The listings of all the functions.
pub fn run(plugin: &str) -> Result<String, Box<dyn Error>> {
    let mut compiler = Compiler::new();
    compiler.load(plugin)?;
    let compiler = &compiler;
    let listings = thread::scope(|scope| {
        let threads = [3, 10, 1000].map(|factor| scope.spawn(move || specialize(compiler, factor)));
        threads
            .into_iter()
            .map(|thread| thread.join().expect("compiling does not panic"))
            .collect::<Result<Vec<_>, _>>()
    })?;
    Ok(String::from_utf8(listings.concat())?)
}

#[cfg(not(test))]
fn main() -> Result<(), Box<dyn Error>> {
    print!("{}", run(&std::env::args().nth(1).ok_or("name a plugin")?)?);
    Ok(())
}
