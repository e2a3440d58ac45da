//! Compiles each machine's rules to a file of its own.

use std::{env, fs, path::Path};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for machine in ["pairs", "sliver"] {
        let file = format!("src/{machine}/{machine}.rules");
        println!("cargo::rerun-if-changed={file}");
        let code = tenon_rules::compile(&[(&file, &fs::read_to_string(&file)?)])?;
        fs::write(Path::new(&env::var("OUT_DIR")?).join(format!("{machine}.rs")), code)?;
    }
    Ok(())
}
