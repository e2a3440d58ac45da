//! What the triple, the CPU and the features choose.

use tenon_sdk::{Access, Operand, Options, Register, Result, Type};

use crate::table::{register, set};

/// A 32-bit module leaves up to this many thread-local variables to the GOT. Only there can a linker make their
/// accesses cheaper, and lld knows no other way.
const THREAD_LOCALS_IN_GOT: usize = 256;

/// A calling convention and its object format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Abi {
    /// 32-bit, with the secure PLT.
    Svr4,
    /// 64-bit, with function descriptors.
    ElfV1,
    /// 64-bit, with global and local entry points.
    ElfV2,
}

/// The optional instructions that the CPU has.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Features {
    pub altivec: bool,
    pub square_root: bool,
    pub float_rounding: bool,
    pub copy_sign: bool,
    pub isel: bool,
    pub fsel: bool,
    pub stfiwx: bool,
    pub population_count: bool,
    /// Conversions to and from unsigned integers, and straight to `f32`.
    pub conversions: bool,
    pub reversed_doubleword: bool,
    pub vsx: bool,
    pub direct_move: bool,
    pub partword_atomics: bool,
    pub power8_altivec: bool,
    pub power8_vector: bool,
    pub crypto: bool,
    /// `lwsync`, which some embedded cores trap on.
    pub light_sync: bool,
    pub long_calls: bool,
}

/// A PowerPC subtarget.
#[derive(Clone, Debug)]
pub struct PowerPc {
    pub(crate) abi: Abi,
    pub(crate) is_64_bit: bool,
    pub(crate) is_big_endian: bool,
    pub(crate) is_position_independent: bool,
    /// Whether data may lie beyond 2 GiB from the TOC, so that every address comes from the GOT.
    pub(crate) is_large: bool,
    /// Whether 32-bit code keeps addresses in a table of the module's own, since the GOT is small.
    pub(crate) has_own_table: bool,
    /// Whether that table also says where thread-local variables are.
    pub(crate) tabulates_thread_locals: bool,
    /// The value of `Tag_GNU_Power_ABI_FP`, if the module states its format of `long double`.
    pub(crate) float_abi: Option<u8>,
    pub(crate) has: Features,
}

impl Features {
    fn of(cpu: &str) -> Self {
        let generation = match cpu {
            "ppc64" | "970" | "g5" | "pwr4" => 4,
            "pwr5" => 5,
            "pwr5x" | "pwr6" | "pwr6x" => 6,
            "pwr7" => 7,
            "ppc64le" | "pwr8" | "pwr9" | "pwr10" | "pwr11" | "future" => 8,
            _ => 0,
        };
        let has_altivec = matches!(cpu, "7400" | "g4" | "7450" | "g4+" | "ppc64" | "970" | "g5" | "pwr6" | "pwr6x");
        let (power7, power8) = (generation >= 7, generation >= 8);
        Self {
            altivec: has_altivec || power7,
            square_root: generation >= 4,
            float_rounding: generation >= 6,
            copy_sign: generation >= 6 && cpu != "pwr5x",
            isel: power7 || matches!(cpu, "440" | "450" | "a2" | "e500mc" | "e5500"),
            fsel: cpu != "601",
            stfiwx: generation >= 4 || matches!(cpu, "pwr3" | "a2" | "e500mc" | "e5500"),
            population_count: power7,
            conversions: power7,
            reversed_doubleword: power7,
            vsx: power7,
            direct_move: power8,
            partword_atomics: power8,
            power8_altivec: power8,
            power8_vector: power8,
            crypto: power8,
            light_sync: !matches!(cpu, "440" | "450"),
            long_calls: false,
        }
    }

    fn switch(&mut self, name: &str, on: bool) -> Result<()> {
        let feature = match name {
            "altivec" => &mut self.altivec,
            "crypto" => &mut self.crypto,
            "direct-move" => &mut self.direct_move,
            "fcpsgn" => &mut self.copy_sign,
            "fpcvt" => &mut self.conversions,
            "fprnd" => &mut self.float_rounding,
            "fsqrt" => &mut self.square_root,
            "isel" => &mut self.isel,
            "ldbrx" => &mut self.reversed_doubleword,
            "longcall" => &mut self.long_calls,
            "partword-atomics" => &mut self.partword_atomics,
            "popcntd" => &mut self.population_count,
            "power8-altivec" => &mut self.power8_altivec,
            "power8-vector" => &mut self.power8_vector,
            "stfiwx" => &mut self.stfiwx,
            "vsx" => &mut self.vsx,
            // These add nothing that is used, but bring features that are, and that decide how vectors are passed.
            "float128" if on => return self.switch("vsx", true),
            "power9-altivec" if on => return self.switch("power8-altivec", true),
            "power9-vector" | "power10-vector" | "paired-vector-memops" | "mma" if on => {
                return self.switch("power8-vector", true);
            }
            "msync" | "e500" => {
                self.light_sync &= !on;
                return Ok(());
            }
            "hard-float" | "fpu" | "spe" | "efpu2" if on == matches!(name, "spe" | "efpu2") => {
                let sign = if on { '+' } else { '-' };
                return Err(format!("PowerPC without its FPU is not supported, which `{sign}{name}` asks for").into());
            }
            "rop-protect" | "aix" if on => return Err(format!("the feature {name} is not supported").into()),
            _ => return Ok(()),
        };
        *feature = on;
        // A feature brings what it builds on, and goes with it.
        if on {
            self.power8_altivec |= name == "power8-vector" || name == "crypto";
            self.vsx |= name == "power8-vector" || name == "direct-move";
            self.altivec |= self.vsx || self.power8_altivec;
        }
        self.vsx &= self.altivec;
        self.power8_altivec &= self.altivec;
        self.crypto &= self.power8_altivec;
        self.direct_move &= self.vsx;
        self.power8_vector &= self.vsx && self.power8_altivec;
        Ok(())
    }
}

impl PowerPc {
    pub(crate) fn configure(options: &Options<'_>) -> Result<Self> {
        let triple = options.triple();
        let (architecture, system) = triple.split_once('-').unwrap_or((triple, ""));
        if ["aix", "darwin", "apple"].iter().any(|other| system.contains(other)) {
            return Err(format!("{triple} does not use ELF, which is all that the PowerPC target writes").into());
        }
        let asks_for_v2 = ["musl", "elfv2", "freebsd", "openbsd"].iter().any(|name| system.contains(name))
            || options.abi() == Some("elfv2")
            || options.get("data-layout").is_some_and(|layout| layout.contains("-Fn32"));
        let (abi, default_cpu) = match architecture {
            "powerpc64le" => (Abi::ElfV2, "ppc64le"),
            "powerpc64" => (if asks_for_v2 { Abi::ElfV2 } else { Abi::ElfV1 }, "ppc64"),
            _ => (Abi::Svr4, "ppc"),
        };
        match (options.abi(), abi) {
            (None, _) | (Some("elfv1"), Abi::ElfV1) | (Some("elfv2"), Abi::ElfV2) => {}
            (Some(other), _) => return Err(format!("the ABI {other} is not supported for {triple}").into()),
        }
        // The low two bits say that floats are in registers.
        let float_abi = match options.float_abi() {
            None => None,
            Some("doubledouble") => Some(1 << 2 | 1),
            Some("ieeedouble") => Some(2 << 2 | 1),
            Some("ieeequad") => Some(3 << 2 | 1),
            Some(other) => return Err(format!("the `float-abi` {other} is not supported on PowerPC").into()),
        };
        // The code of the medium model serves for the small one too.
        let is_large = options.get("code-model") == Some("large");
        let mut has = Features::of(options.cpu().filter(|&cpu| cpu != "generic").unwrap_or(default_cpu));
        options.features().try_for_each(|(name, on)| has.switch(name, on))?;
        let is_64_bit = abi != Abi::Svr4;
        has.direct_move &= is_64_bit;
        let is_position_independent = options.position_independent();
        let is_big_endian = !architecture.ends_with("le");
        let has_own_table = !is_64_bit && is_position_independent && !options.allows_small_got();
        let tabulates_thread_locals = has_own_table && options.thread_locals() > THREAD_LOCALS_IN_GOT;
        Ok(Self {
            abi,
            is_64_bit,
            is_big_endian,
            is_position_independent,
            is_large,
            has_own_table,
            tabulates_thread_locals,
            float_abi,
            has,
        })
    }

    pub(crate) fn data_layout(&self) -> &'static str {
        match (self.abi, self.is_big_endian) {
            (Abi::Svr4, _) => "E-m:e-p:32:32-Fn32-i64:64-n32",
            (Abi::ElfV1, _) => "E-m:e-Fi64-i64:64-i128:128-n32:64-S128-v256:256:256-v512:512:512",
            (Abi::ElfV2, true) => "E-m:e-Fn32-i64:64-i128:128-n32:64-S128-v256:256:256-v512:512:512",
            (Abi::ElfV2, false) => "e-m:e-Fn32-i64:64-i128:128-n32:64-S128-v256:256:256-v512:512:512",
        }
    }

    /// The integers that a register holds.
    pub(crate) fn integers(&self) -> &'static [Type] {
        if self.is_64_bit { &[Type::I32, Type::I64] } else { &[Type::I32] }
    }

    /// The type of a pointer.
    pub(crate) fn word(&self) -> Type {
        if self.is_64_bit { Type::I64 } else { Type::I32 }
    }

    pub(crate) fn word_bytes(&self) -> u32 {
        self.word().bytes()
    }

    pub(crate) fn word_access(&self) -> Access {
        Access::new(self.word(), self.word_bytes().into())
    }

    /// The bytes at the bottom of every frame, which hold the back chain and what a callee saves there.
    pub(crate) fn linkage_bytes(&self) -> u64 {
        match self.abi {
            Abi::Svr4 => 8,
            Abi::ElfV1 => 48,
            Abi::ElfV2 => 32,
        }
    }

    /// Where a function saves its return address, in its caller's frame.
    pub(crate) fn return_address_offset(&self) -> i64 {
        if self.is_64_bit { 16 } else { 4 }
    }

    /// Clobbers every register that a function must preserve, and that this CPU has.
    pub(crate) fn preserved_clobber(&self) -> Operand {
        Operand::clobber_set(if self.has.altivec { set::PRESERVED } else { set::PRESERVED_SCALARS })
    }

    pub(crate) fn thread_pointer(&self) -> Register {
        if self.is_64_bit { register::R13 } else { register::R2 }
    }
}
