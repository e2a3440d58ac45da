//! Compiles a target's registers, instruction table and selection rules to Rust. `docs/rules.md` is the reference.
//!
//! A target's `build.rs` calls [`build`], and one of its modules includes the result with
//! `include!(concat!(env!("OUT_DIR"), "/rules.rs"))`.

#![deny(missing_docs)]

/// Appends a formatted line to a string.
macro_rules! put {
    ($out:expr, $($format:tt)*) => {{
        $out.push_str(&format!($($format)*));
        $out.push('\n');
    }};
}

mod action;
mod cursor;
mod instruction;
mod model;
mod order;
mod pattern;
mod source;
mod tables;
mod tree;

use std::{env, fs, path::PathBuf, process};

use order::Rank;
pub use source::Error;
use source::Result;

/// Compiles `files`, in order, to `rules.rs` in Cargo's output folder. An error is printed and ends the build script.
pub fn build(files: &[&str]) {
    let run = || -> Result<(), Box<dyn std::error::Error>> {
        let mut sources = Vec::new();
        for &file in files {
            println!("cargo::rerun-if-changed={file}");
            sources.push((file, fs::read_to_string(file).map_err(|error| format!("{file}: {error}"))?));
        }
        let sources: Vec<_> = sources.iter().map(|(file, text)| (*file, text.as_str())).collect();
        Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("rules.rs"), compile(&sources)?)?)
    };
    if let Err(error) = run() {
        eprintln!("error: {error}");
        process::exit(1);
    }
}

/// Compiles pairs of a file name and its text to Rust source.
pub fn compile(sources: &[(&str, &str)]) -> Result<String> {
    let mut statements = Vec::new();
    for (file, text) in sources {
        source::read(file, text, &mut statements)?;
    }
    let mut model = model::Model::default();
    let mut rules = Vec::new();
    for statement in &statements {
        let mut cursor = cursor::Cursor::new(statement);
        match cursor.name()? {
            "rule" => rules.push((statement.name(), cursor, Rank::Plain)),
            "fallback" => rules.push((statement.name(), cursor, Rank::Fallback)),
            "prefer" => rules.push((statement.name(), cursor, Rank::Preferred)),
            keyword => model.declare(keyword, &mut cursor)?,
        }
    }
    let Some(target) = &model.target else {
        return Err(Error::new(sources.first().map_or("", |source| source.0), "no `target` names the target's type"));
    };
    let mut names = Vec::new();
    let mut variants = Vec::new();
    for (name, mut cursor, rank) in rules {
        names.push(name);
        variants.extend(order::variants(&model, &mut cursor, rank, names.len())?);
    }
    let mut out = String::new();
    let spaces = variants.iter().flat_map(|variant| &variant.flat.tests).flat_map(|(_, test)| test.spaces());
    tables::write(&model, target, &names, &spaces.copied().collect(), &mut out);
    tree::write(target, &order::by_root(variants)?, &mut out);
    Ok(out)
}
