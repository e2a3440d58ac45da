//! The optional instructions of each CPU, and the features that switch them.

use tenon_sdk::Result;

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

impl Features {
    pub(super) fn of(cpu: &str) -> Self {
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

    pub(super) fn switch(&mut self, name: &str, on: bool) -> Result<()> {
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
