//! The extensions of the instruction set.

use tenon_sdk::{Options, Result};

use super::cpus;

macro_rules! features {
    ($($feature:ident $name:literal $(: $($implied:ident)+)?,)*) => {
        /// An extension that decides which instructions are made.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Feature {
            $($feature,)*
        }

        /// Each feature's name, and those that it implies, which come before it.
        const FEATURES: &[(Feature, &str, &[Feature])] = &[$((Feature::$feature, $name, &[$($(Feature::$implied),+)?]),)*];
    };
}

features! {
    X87 "x87",
    Sse "sse",
    Sse2 "sse2": Sse,
    Sse3 "sse3": Sse2,
    Ssse3 "ssse3": Sse3,
    Sse41 "sse4.1": Ssse3,
    Sse42 "sse4.2": Sse41,
    Avx "avx": Sse42,
    Avx2 "avx2": Avx,
    Fma "fma": Avx,
    F16c "f16c": Avx,
    Avx512 "avx512f": Avx2 Fma F16c,
    Popcnt "popcnt",
    Crc32 "crc32",
    Cx16 "cx16",
    Bmi "bmi",
    Bmi2 "bmi2",
    Lzcnt "lzcnt",
    Movbe "movbe",
    Aes "aes": Sse2,
    Pclmul "pclmul": Sse2,
    Sha "sha": Sse2,
    Xsave "xsave",
    Xsaveopt "xsaveopt": Xsave,
    Xsavec "xsavec": Xsave,
    Xsaves "xsaves": Xsave,
    Sse4a "sse4a": Sse3,
    Gfni "gfni": Sse2,
    Vaes "vaes": Aes Avx2,
    Vpclmulqdq "vpclmulqdq": Pclmul Avx,
    AvxVnni "avxvnni": Avx2,
    Rdrand "rdrnd",
    Rdseed "rdseed",
    Rdpid "rdpid",
    Rdpru "rdpru",
    Fsgsbase "fsgsbase",
    Clflushopt "clflushopt",
    Clwb "clwb",
    Cldemote "cldemote",
    Clzero "clzero",
    Movdiri "movdiri",
    Movdir64b "movdir64b",
    Mwaitx "mwaitx",
    Waitpkg "waitpkg",
    Serialize "serialize",
    Wbnoinvd "wbnoinvd",
    Invpcid "invpcid",
    Pku "pku",
    Ptwrite "ptwrite",
    Rtm "rtm",
    Tsxldtrk "tsxldtrk",
    Shstk "shstk",
    Prfchw "prfchw",
}

impl Feature {
    pub fn named(name: &str) -> Option<Self> {
        FEATURES.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    pub fn name(self) -> &'static str {
        FEATURES[self as usize].1
    }
}

/// What the features that decide nothing themselves imply. Each stands for all whose names start so.
const IMPLYING: [(&str, &[Feature]); 11] = {
    use Feature::*;
    [
        ("avx512", &[Avx512]),
        ("avx10", &[Avx512]),
        ("amx-avx512", &[Avx512]),
        ("avxifma", &[Avx2]),
        ("avxneconvert", &[Avx2]),
        ("avxvnniint", &[Avx2]),
        ("sha512", &[Avx2]),
        ("sm3", &[Avx]),
        ("sm4", &[Avx2]),
        ("fma4", &[Avx, Sse4a]),
        ("xop", &[Avx, Sse4a]),
    ]
};

/// The features that ask for what this target does not do, likewise.
const REFUSED: [(&str, &str); 9] = [
    ("retpoline", "hardening against speculative execution"),
    ("lvi-", "hardening against speculative execution"),
    ("seses", "hardening against speculative execution"),
    ("harden-sls-", "hardening against speculative execution"),
    ("soft-float", "code without floating-point registers"),
    ("16bit-mode", "a mode other than the 64-bit one"),
    ("32bit-mode", "a mode other than the 64-bit one"),
    ("x32", "the x32 ABI"),
    ("tagged-globals", "tags in the addresses of variables"),
];

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Features(u128);

impl Features {
    /// Those of the CPU, as the list of features changes them.
    pub fn chosen(options: &Options<'_>) -> Result<Self> {
        let cpu = options.cpu().unwrap_or("generic");
        let of_cpu = cpus::features_of(cpu)
            .or_else(|| cpus::features_of("generic").filter(|_| options.feature("64bit") == Some(true)));
        let mut features = Self::default();
        let of_cpu = of_cpu.ok_or_else(|| format!("the CPU {cpu} has no 64-bit mode"))?;
        of_cpu.for_each(|feature| features.set(feature, true));
        for (name, is_on) in options.features() {
            if let Some(feature) = Feature::named(name) {
                features.set(feature, is_on);
            } else if let Some((_, implied)) = IMPLYING.iter().find(|row| is_on && name.starts_with(row.0)) {
                implied.iter().for_each(|&feature| features.set(feature, true));
            } else if let Some((_, what)) = REFUSED.iter().find(|row| is_on && name.starts_with(row.0))
                && options.feature(name) == Some(true)
            {
                return Err(format!("the feature `{name}` is not supported: it asks for {what}").into());
            }
        }
        if !features.has(Feature::Sse2) {
            return Err("the x86 target needs SSE2, which is switched off".into());
        }
        Ok(features)
    }

    #[inline]
    pub fn has(self, feature: Feature) -> bool {
        self.0 >> feature as u32 & 1 != 0
    }

    /// Switches a feature on with all that it implies, or off with all that imply it.
    fn set(&mut self, feature: Feature, is_on: bool) {
        if self.has(feature) == is_on {
            return;
        }
        self.0 ^= 1 << feature as u32;
        if is_on {
            FEATURES[feature as usize].2.iter().for_each(|&implied| self.set(implied, true));
        } else {
            FEATURES.iter().filter(|row| row.2.contains(&feature)).for_each(|row| self.set(row.0, false));
        }
    }
}
