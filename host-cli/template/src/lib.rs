//! A target for Tenon: a small, integer-only part of 64-bit RISC-V. Change it into your own machine.

mod emit;
mod legalize;
mod lower;
mod select;
mod subtarget;

/// What `build.rs` generates from `machine.rules`. Rust in the rules sees what this module imports.
mod table {
    use tenon_sdk::Operand;

    use crate::Machine;

    include!(concat!(env!("OUT_DIR"), "/rules.rs"));
}

use crate::subtarget::Machine;

tenon_sdk::register_target!(Machine, include_str!("../manifest.toml"));
tenon_sdk::export_plugin!();
