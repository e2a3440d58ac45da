//! Tenon's target for NVIDIA GPUs. It writes PTX, with virtual registers, for `ptxas` or the driver to finish.
//!
//! `docs/nvptx.md` says what it supports.

mod emit;
mod legalize;
mod lower;
mod select;
mod subtarget;

/// What the rule files generate.
mod table {
    use crate::{Nvptx, subtarget::Division};

    include!(concat!(env!("OUT_DIR"), "/rules.rs"));
}

pub use crate::subtarget::Nvptx;

tenon_sdk::register_target!(Nvptx, include_str!("../manifest.toml"));
