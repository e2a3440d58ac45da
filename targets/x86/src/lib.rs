//! Tenon's x86-64 target, for Linux with the System V ABI.
//!
//! | File | Says |
//! |---|---|
//! | `subtarget/` | What the CPU and the features choose, and the register types and settings |
//! | `registers.rules`, `instructions.rules` | What the allocator must know of each instruction |
//! | `general.rs`, `operands.rs` | How any other instruction of the opcode table is made, and how operands are marked |
//! | `packed.rs` | The operations on vectors that take one instruction |
//! | `lower/` | Where arguments and results go |
//! | `legalize/` | Which operations the rules will see |
//! | `select.rules`, `floats.rules`, `vectors.rules`, `select/` | Which instructions do each |
//! | `system.rules`, `x87.rules` | The same for atomics and thread-local variables, and for `long double` |
//! | `assembly/`, `lower/intrinsics/` | Inline assembly, and the intrinsics `llvm.x86.*` |
//! | `emit/` | What follows register allocation: frames, the last pass over the code, text and bytes |
//!
//! The opcode table, with the text and the bytes of each instruction, is the crate `tenon-x86-code`.
//!
//! There is one register for `rax` and all its parts. The class that an operand asks for gives its width. An `i32` has
//! unspecified upper bits, and narrower integers are promoted to it, so only `setcc` ever writes a part of a register.

mod assembly;
mod emit;
mod general;
mod legalize;
mod lower;
mod operands;
mod packed;
mod select;
mod subtarget;

/// The registers, instructions and selector that the `.rules` files generate.
mod table {
    use tenon_sdk::{Flags, Operand};
    use tenon_x86_code::op;

    use crate::X86;
    use crate::operands::Address;
    use crate::subtarget::Feature;

    include!(concat!(env!("OUT_DIR"), "/rules.rs"));
}

pub use crate::subtarget::X86;

tenon_sdk::register_target!(X86, include_str!("../manifest.toml"));
