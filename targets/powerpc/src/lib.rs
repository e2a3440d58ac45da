//! Tenon's PowerPC target, for Linux: 64-bit ELFv2 and ELFv1, and 32-bit SVR4.
//!
//! An `i32` in a 64-bit register has unspecified upper bits. An `f32` in a register is in double format, as the
//! hardware has it. `r0` is never allocated: it is the scratch register of frames and expansions, and stands for zero
//! where an instruction reads it so.

mod emit;
mod legalize;
mod lower;
mod modifier;
mod select;
mod subtarget;
mod table;
mod vector;

use tenon_sdk::{Description, Options, Result, Setting, Target, Type};

pub use subtarget::PowerPc;
use table::{TABLE, class, instruction, register, set};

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

impl Target for PowerPc {
    fn new(options: &Options<'_>) -> Result<Self> {
        Self::configure(options)
    }

    fn honours(&self) -> Option<Vec<&'static str>> {
        let guard = if self.is_64_bit { "stack-protector-guard-reg=r13" } else { "stack-protector-guard-reg=r2" };
        Some(vec!["fastcc", "coldcc", "probe-stack", "stack-probe-size", "swiftself", "swiftasync", guard])
    }

    fn describe(&self, description: &mut Description<'_>) {
        self.describe_table(description);
        description.data_layout(self.data_layout(), &[]);
        description.reserve(&[register::R0, register::R1, register::R2, register::R13]);
        description.callee_saved(TABLE.set(set::PRESERVED));
        for &ty in self.integers() {
            description.register_type(ty, class::GPR);
            description.access_alignment(ty, 1);
        }
        for ty in [Type::F32, Type::F64] {
            description.register_type(ty, class::FPR);
            description.access_alignment(ty, if self.has.vsx { 1 } else { 4 });
        }
        description.access_alignment(Type::I16, 1);
        self.describe_vectors(description);
        for (setting, value) in [
            (Setting::RUNTIME_LIBRARY, 1),
            (Setting::SINCOS, 1),
            (Setting::ORDINARY_SPACES, 1 << 24),
            (Setting::LONG_DOUBLE, Type::DOUBLE_DOUBLE.0.into()),
            (Setting::EXTEND_RUNTIME_ARGUMENTS, 1),
            (Setting::INLINE_COPY_ACCESSES, 16),
            (Setting::JUMP_TABLE_CASES, 6),
            (Setting::SPLIT_BRANCHES, 1),
            (Setting::STEP_POINTERS, 1),
            (Setting::INLINE_ASSEMBLY, instruction::INLINE_ASSEMBLY.0.into()),
        ] {
            description.set(setting, value);
        }
        legalize::name_runtime(description);
    }
}
