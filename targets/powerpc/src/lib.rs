//! Tenon's PowerPC target, for Linux: 64-bit ELFv2 and ELFv1, and 32-bit SVR4.
//!
//! An `i32` in a 64-bit register has unspecified upper bits. An `f32` in a register is in double format, as the
//! hardware has it. `r0` is never allocated: it is the scratch register of frames and expansions, and stands for zero
//! where an instruction reads it so.

mod emit;
mod legalize;
mod lower;
mod select;
mod subtarget;

/// The registers, instructions and selector that the `.rules` files generate.
mod table {
    use tenon_sdk::{Flags, Operand};

    use crate::PowerPc;
    use crate::select::is_short;

    include!(concat!(env!("OUT_DIR"), "/rules.rs"));
}

pub use crate::subtarget::PowerPc;

tenon_sdk::register_target!(PowerPc, include_str!("../manifest.toml"));
