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

    include!(concat!(env!("OUT_DIR"), "/rules.rs"));
}

pub use crate::subtarget::PowerPc;

tenon_sdk::register_target!(PowerPc, include_str!("../manifest.toml"));

/// The keys of what one hook tells another about a function.
mod variable {
    /// 1 if 32-bit code needs `r30` to point to the global offset table, or to the module's own table.
    pub const USES_GOT: u32 = 0;
    /// The offset from the incoming stack pointer of the first variadic argument in memory.
    pub const VARIADIC_OFFSET: u32 = 1;
    /// In 32-bit code: the slot that holds the argument registers, and how many of each kind were named.
    pub const VARIADIC_SLOT: u32 = 2;
    pub const NAMED_GPRS: u32 = 3;
    pub const NAMED_FPRS: u32 = 4;
    /// One more than the slot through which an integer leaves a float register.
    pub const TRANSFER_SLOT: u32 = 5;
    /// One more than the symbol that stands for all the local-dynamic ones.
    pub const MODULE_TLS_SYMBOL: u32 = 6;
    /// The most bytes by which the stack may grow untouched, or zero if the function does not probe.
    pub const PROBE_INTERVAL: u32 = 7;
    /// 1 if the function preserves the registers of `coldcc`.
    pub const IS_COLD: u32 = 8;
    /// 1 if its caller need not have made the parameter area that ELFv1 otherwise always has.
    pub const LACKS_PARAMETER_AREA: u32 = 9;
    /// Plus the number of a vector load: 1 if its user wants its doublewords exchanged.
    pub const FIRST_EXCHANGED_LOAD: u32 = 16;
    /// Plus a symbol of the function's own: the label of its entry in the module's table of addresses, or zero.
    pub const FIRST_TABLE_ENTRY: u32 = 1 << 31;
}
