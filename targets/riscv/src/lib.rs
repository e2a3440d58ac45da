//! Tenon's RISC-V target, for Linux: RV64GC with the lp64d calling convention. It is the SDK's worked example.
//!
//! Read it in the order that a function passes through it:
//!
//! | File | Says |
//! |---|---|
//! | `extensions.rs`, `subtarget.rs` | What the features choose, and the register types and settings |
//! | `registers.rules`, `instructions.rules`, `pseudos.rules` | What the machine has |
//! | `lower.rs` | Where arguments and results go |
//! | `legalize.rs` | Which operations the rules will see |
//! | `select.rules`, `select.rs` | Which instructions do each |
//! | `emit/` | What follows register allocation: frames, expansions, text and bytes |
//!
//! An `i32` in a register has unspecified upper bits. Rules sign-extend it where they matter, and the host removes
//! nearly all of those extensions again, since the table says which instructions leave their results extended.

mod emit;
mod extensions;
mod legalize;
mod lower;
mod select;
mod subtarget;

/// The registers, instructions and selector that the `.rules` files generate.
mod table {
    use tenon_sdk::{Flags, Operand};

    use crate::RiscV;
    use crate::select::{near_symbol, ordering_bits};

    include!(concat!(env!("OUT_DIR"), "/rules.rs"));
}

pub use crate::subtarget::RiscV;

tenon_sdk::register_target!(RiscV, include_str!("../manifest.toml"));
