//! Tenon's RISC-V target, for Linux: RV64GC and its scalar extensions, with the lp64d calling convention. It is the SDK's worked example.
//!
//! Read it in the order that a function passes through it:
//!
//! | File | Says |
//! |---|---|
//! | `extensions.rs`, `subtarget.rs` | What the features choose, and the register types and settings |
//! | `registers.rules`, `instructions.rules`, `pseudos.rules` | What the machine has |
//! | `lower.rs`, `intrinsics.rs` | Where arguments and results go, and what `llvm.riscv.*` becomes |
//! | `legalize.rs` | Which operations the rules will see |
//! | `select.rules`, `select.rs` | Which instructions do each |
//! | `extensions.rules` | The same for the optional extensions |
//! | `emit/` | What follows register allocation: frames, expansions, text and bytes |
//! | `assembly/`, `assembly.rules` | How inline assembly gets into an object |
//!
//! An `i32` in a register has unspecified upper bits. Rules sign-extend it where they matter, and the host removes
//! nearly all of those extensions again, since the table says which instructions leave their results extended.

mod assembly;
mod emit;
mod extensions;
mod intrinsics;
mod legalize;
mod lower;
mod select;
mod subtarget;

/// The registers, instructions and selector that the `.rules` files generate.
mod table {
    use tenon_sdk::{Flags, Operand};

    use crate::RiscV;
    use crate::select::{is_high_bit, near_symbol, odd_part, ordering_bits};

    include!(concat!(env!("OUT_DIR"), "/rules.rs"));
}

pub use crate::subtarget::RiscV;

tenon_sdk::register_target!(RiscV, include_str!("../manifest.toml"));
