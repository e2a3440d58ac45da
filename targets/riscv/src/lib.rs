//! Tenon's RISC-V target, for Linux: RV64GC with the lp64d calling convention. It is the SDK's worked example.
//!
//! Read it in the order that a function passes through it:
//!
//! | File | Says |
//! |---|---|
//! | `registers.rules`, `instructions.rules`, `pseudos.rules` | What the machine has |
//! | `lower.rs` | Where arguments and results go |
//! | `legalize.rs` | Which operations the rules will see |
//! | `select.rules`, `select.rs` | Which instructions do each |
//! | `frame.rs`, `expand.rs` | What follows register allocation |
//! | `emit.rs`, `encode.rs`, `compress.rs`, `assemble.rs` | Text and bytes |
//!
//! An `i32` in a register has unspecified upper bits. Rules sign-extend it where they matter, and the host removes
//! nearly all of those extensions again, since the table says which instructions leave their results extended.

mod assemble;
mod compress;
mod emit;
mod encode;
#[cfg(test)]
mod encodings;
mod expand;
mod frame;
mod legalize;
mod lower;
mod modifier;
mod select;

/// The registers, instructions and selector that the `.rules` files generate.
mod table {
    use tenon_sdk::Operand;

    use crate::RiscV;
    use crate::select::{near_symbol, ordering_bits};

    include!(concat!(env!("OUT_DIR"), "/rules.rs"));
}

use tenon_sdk::{Description, Options, Result, Setting, Target, Type};

use table::{TABLE, class, instruction, set};

tenon_sdk::register_target!(RiscV, include_str!("../manifest.toml"));

/// A RISC-V subtarget. Code is the same for every CPU, and position-independent whether or not it has to be.
#[derive(Clone, Copy, Debug)]
pub struct RiscV {
    /// Decides only what `la` means in inline assembly.
    is_position_independent: bool,
}

impl Target for RiscV {
    fn new(options: &Options<'_>) -> Result<Self> {
        if let Some(name) = ["64bit", "m", "a", "f", "d", "c"].iter().find(|name| options.feature(name) == Some(false))
        {
            return Err(format!("the RISC-V target needs all of RV64GC, and `{name}` is switched off").into());
        }
        if let Some((name, _)) = options.features().find(|&(name, is_on)| is_on && name.starts_with("reserve-x")) {
            return Err(format!("the RISC-V target does not support `{name}`").into());
        }
        match options.abi() {
            None | Some("lp64d") => Ok(Self { is_position_independent: options.position_independent() }),
            Some(other) => Err(format!("the RISC-V target has only the ABI lp64d, not {other}").into()),
        }
    }

    fn describe(&self, description: &mut Description<'_>) {
        self.describe_table(description);
        description.data_layout("e-m:e-p:64:64-i64:64-i128:128-n32:64-S128", &[]);
        description.reserve(TABLE.set(set::RESERVED));
        description.callee_saved(TABLE.set(set::PRESERVED));
        description.register_type(Type::I32, class::GPR);
        description.register_type(Type::I64, class::GPR);
        description.register_type(Type::F32, class::FPR);
        description.register_type(Type::F64, class::FPR);
        description.set(Setting::RUNTIME_LIBRARY, 1);
        description.set(Setting::SINCOS, 1);
        description.set(Setting::LONG_DOUBLE, Type::F128.0.into());
        description.set(Setting::EXTEND_RUNTIME_ARGUMENTS, 2);
        description.set(Setting::JUMP_TABLE_CASES, 5);
        description.set(Setting::SPLIT_BRANCHES, 1);
        description.set(Setting::STEP_POINTERS, 1);
        description.set(Setting::INLINE_ASSEMBLY, instruction::INLINE_ASSEMBLY.0.into());
    }
}
