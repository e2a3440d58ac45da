//! The optional instructions of each CPU, and the features that switch them.

use tenon_sdk::Result;

/// Declares each feature that changes the code: its field, llc's name for it, and the features that it builds on.
macro_rules! features {
    ($($(#[$meta:meta])* $field:ident $name:literal $(needs $($base:ident)+)?,)*) => {
        /// The optional instructions that the CPU has. A feature is never on without those that it builds on.
        #[derive(Clone, Copy, Debug, Default)]
        pub(crate) struct Features {
            $($(#[$meta])* pub $field: bool,)*
        }

        impl Features {
            /// Switches a feature on with all that it builds on, or off with all that builds on it. Any other name of
            /// llc's only tunes, or permits what is never used.
            pub(super) fn switch(&mut self, name: &str, on: bool) {
                match name {
                    $($name if self.$field != on => self.$field = on,)*
                    _ => return,
                }
                // Each comes after those that it builds on, so one pass takes a loss upwards.
                if !on {
                    $($(self.$field &= $(self.$base)&&+;)?)*
                }
                while $($(self.$field && !($(self.$base)&&+) ||)?)* false {
                    $($($(self.$base |= self.$field;)+)?)*
                }
            }
        }
    };
}

features! {
    hard_float "hard-float",
    fpu "fpu" needs hard_float,
    spe "spe" needs hard_float,
    embedded_singles "efpu2" needs spe,
    square_root "fsqrt" needs fpu,
    float_rounding "fprnd" needs fpu,
    copy_sign "fcpsgn" needs fpu,
    stfiwx "stfiwx" needs fpu,
    lfiwax "lfiwax" needs fpu,
    /// Conversions to and from unsigned integers, and straight to `f32`.
    conversions "fpcvt" needs fpu,
    unaligned_floats "allow-unaligned-fp-access",
    isel "isel",
    population_count "popcntd",
    reversed_doubleword "ldbrx",
    compare_bytes "cmpb",
    permute_bits "bpermd",
    extended_division "extdiv",
    partword_atomics "partword-atomics",
    quadword_atomics "quadword-atomics",
    /// Transactional memory.
    htm "htm",
    isa_2_07 "isa-v207-instructions",
    isa_3_0 "isa-v30-instructions" needs isa_2_07,
    isa_3_1 "isa-v31-instructions" needs isa_3_0,
    isa_future "isa-future-instructions" needs isa_3_1,
    /// Instructions of eight bytes.
    prefixed "prefix-instrs" needs isa_3_1,
    pc_relative "pcrelative-memops" needs prefixed,
    altivec "altivec" needs fpu,
    vsx "vsx" needs altivec,
    direct_move "direct-move" needs vsx,
    float128 "float128" needs vsx,
    power8_altivec "power8-altivec" needs altivec,
    crypto "crypto" needs power8_altivec,
    power8_vector "power8-vector" needs vsx power8_altivec,
    power9_altivec "power9-altivec" needs isa_3_0 power8_altivec,
    power9_vector "power9-vector" needs power8_vector power9_altivec,
    power10_vector "power10-vector" needs isa_3_1 power9_vector,
    paired_vector_memops "paired-vector-memops" needs isa_3_0,
    mma "mma" needs power8_vector power9_altivec paired_vector_memops,
    /// Some embedded cores trap on `lwsync`.
    only_full_sync "msync",
    e500 "e500",
    long_calls "longcall",
    /// A function checks its return address against a hash before it returns.
    return_protection "rop-protect",
    aix "aix",
}

impl Features {
    pub(super) fn of(cpu: &str) -> Self {
        let generation = match cpu {
            "ppc64" | "970" | "g5" | "pwr4" => 4,
            "pwr5" => 5,
            "pwr5x" | "pwr6" | "pwr6x" => 6,
            "pwr7" => 7,
            "ppc64le" | "pwr8" => 8,
            "pwr9" => 9,
            _ if is_power10(cpu) => 10,
            _ => 0,
        };
        let has_altivec = matches!(cpu, "7400" | "g4" | "7450" | "g4+" | "ppc64" | "970" | "g5" | "pwr6" | "pwr6x");
        let [power6, power7, power8, power9, power10] = [6, 7, 8, 9, 10].map(|first| generation >= first);
        Self {
            hard_float: true,
            fpu: true,
            spe: cpu == "e500",
            square_root: generation >= 4,
            float_rounding: power6,
            copy_sign: power6 && cpu != "pwr5x",
            stfiwx: generation >= 4 || matches!(cpu, "pwr3" | "a2" | "e500mc" | "e5500"),
            lfiwax: power6 && cpu != "pwr5x",
            conversions: power7,
            unaligned_floats: power7,
            isel: power7 || matches!(cpu, "440" | "450" | "a2" | "e500" | "e500mc" | "e5500"),
            population_count: power7,
            reversed_doubleword: power7,
            compare_bytes: power6 && cpu != "pwr5x" || cpu == "a2",
            permute_bits: power7,
            extended_division: power7,
            partword_atomics: power8,
            quadword_atomics: power8,
            htm: power8,
            isa_2_07: power8,
            isa_3_0: power9,
            isa_3_1: power10,
            isa_future: cpu == "future",
            prefixed: power10,
            pc_relative: power10,
            altivec: has_altivec || power7,
            vsx: power7,
            direct_move: power8,
            power8_altivec: power8,
            crypto: power8,
            power8_vector: power8,
            power9_altivec: power9,
            power9_vector: power9,
            power10_vector: power10,
            paired_vector_memops: power10,
            mma: power10,
            only_full_sync: matches!(cpu, "440" | "450" | "e500"),
            ..Self::default()
        }
    }

    /// Refuses a choice that cannot be honoured.
    pub(super) fn check(&self) -> Result<()> {
        let without_fpu = [
            (!self.hard_float, "-hard-float"),
            (self.embedded_singles, "+efpu2"),
            (self.spe, "+spe"),
            (!self.fpu, "-fpu"),
        ];
        if let Some((_, choice)) = without_fpu.into_iter().find(|choice| choice.0) {
            return Err(format!("PowerPC without its FPU is not supported, which `{choice}` asks for").into());
        }
        if self.aix { Err("the feature aix is not supported".into()) } else { Ok(()) }
    }
}

/// Whether a CPU is POWER10 or a later one.
pub(crate) fn is_power10(cpu: &str) -> bool {
    matches!(cpu, "pwr10" | "pwr11" | "future")
}
