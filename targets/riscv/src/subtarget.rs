//! What the features choose, and the facts that the host needs about the machine.

use tenon_sdk::{Description, Options, Register, Result, Setting, Target, Type};

use crate::table::{TABLE, class, instruction, set};

/// A RISC-V subtarget. Code is the same for every CPU, and position-independent whether or not it has to be.
#[derive(Clone, Copy, Debug)]
pub struct RiscV {
    /// Decides only what `la` means in inline assembly.
    pub(crate) is_position_independent: bool,
    /// Whether there is a vector extension, in whose registers LLVM passes vectors.
    pub(crate) has_vector_registers: bool,
    /// A bit for each register that the user keeps from allocation.
    reserved: u32,
}

/// The features that change the convention, what the instructions mean, or what all code must do.
const REFUSED_FEATURES: [&str; 12] = [
    "32bit",
    "e",
    "zfinx",
    "zdinx",
    "zhinx",
    "zhinxmin",
    "zce",
    "zcmp",
    "zcmt",
    "zicfilp",
    "experimental-zicfilp",
    "tagged-globals",
];

/// Each part of RV64GC, and the letter that includes it.
const PARTS: [(&str, &str); 13] = [
    ("64bit", "64bit"),
    ("i", "i"),
    ("m", "m"),
    ("a", "a"),
    ("f", "f"),
    ("d", "d"),
    ("c", "c"),
    ("zmmul", "m"),
    ("zaamo", "a"),
    ("zalrsc", "a"),
    ("zicsr", "f"),
    ("zca", "c"),
    ("zcd", "c"),
];

/// The registers that features reserve. Only those to which the convention gives no job can be.
fn reserved_registers(options: &Options<'_>) -> Result<u32> {
    let mut reserved = 0;
    for (name, _) in options.features().filter(|feature| feature.0.starts_with("reserve-x")) {
        match name["reserve-x".len()..].parse() {
            _ if options.feature(name) == Some(false) => {}
            Ok(number @ (3_u32 | 4 | 18..=27)) => reserved |= 1 << number,
            _ => return Err(format!("the RISC-V target does not support `{name}`").into()),
        }
    }
    Ok(reserved)
}

/// Whether the CPU or a feature brings `zve32x`, the least of the vector extensions.
fn has_vector_registers(options: &Options<'_>) -> bool {
    let brings = |name: &str| matches!(name, "v" | "xtheadvdot") || name.starts_with("zv") && !name.starts_with("zvl");
    let by_cpu = matches!(options.cpu(), Some("sifive-p670" | "sifive-x280" | "spacemit-x60"));
    let by_feature = options.features().any(|(name, _)| brings(name) && options.feature(name) == Some(true));
    by_feature || (by_cpu && options.feature("zve32x") != Some(false))
}

impl Target for RiscV {
    fn new(options: &Options<'_>) -> Result<Self> {
        // Older front ends list as absent the parts that had no name of their own when their letter was defined.
        let is_missing = |(part, letter): &&(&str, &str)| {
            options.feature(part) == Some(false) && options.feature(letter) != Some(true)
        };
        if let Some((name, _)) = PARTS.iter().find(is_missing) {
            return Err(format!("the RISC-V target needs all of RV64GC, and `{name}` is switched off").into());
        }
        if let Some(name) = REFUSED_FEATURES.iter().find(|name| options.feature(name) == Some(true)) {
            return Err(format!("the RISC-V target does not support `{name}`").into());
        }
        let (is_position_independent, reserved) = (options.position_independent(), reserved_registers(options)?);
        let has_vector_registers = has_vector_registers(options);
        match options.abi() {
            None | Some("lp64d") => Ok(Self { is_position_independent, has_vector_registers, reserved }),
            Some(other) => Err(format!("the RISC-V target has only the ABI lp64d, not {other}").into()),
        }
    }

    fn honours(&self) -> Option<Vec<&'static str>> {
        Some(vec![
            "fastcc",
            "coldcc",
            "probe-stack",
            "stack-probe-size",
            "swiftself",
            "swiftasync",
            "stack-protector-guard-reg=tp",
        ])
    }

    fn describe(&self, description: &mut Description<'_>) {
        self.describe_table(description);
        description.data_layout("e-m:e-p:64:64-i64:64-i128:128-n32:64-S128", &[]);
        description.reserve(TABLE.set(set::RESERVED));
        let is_reserved = |register: &Register| self.reserved.unbounded_shr(register.0.into()) & 1 != 0;
        let (reserved, preserved): (Vec<_>, Vec<_>) = TABLE.set(set::PRESERVED).iter().copied().partition(is_reserved);
        description.reserve(&reserved);
        description.callee_saved(&preserved);
        description.register_type(Type::I32, class::GPR);
        description.register_type(Type::I64, class::GPR);
        description.register_type(Type::F32, class::FPR);
        description.register_type(Type::F64, class::FPR);
        description.set(Setting::RUNTIME_LIBRARY, 1);
        description.set(Setting::SINCOS, 1);
        description.set(Setting::ORDINARY_SPACES, 1 << 24);
        description.set(Setting::LONG_DOUBLE, Type::F128.0.into());
        description.set(Setting::EXTEND_RUNTIME_ARGUMENTS, 2);
        description.set(Setting::JUMP_TABLE_CASES, 5);
        description.set(Setting::SPLIT_BRANCHES, 1);
        description.set(Setting::STEP_POINTERS, 1);
        description.set(Setting::INLINE_ASSEMBLY, instruction::INLINE_ASSEMBLY.0.into());
    }
}
