//! The extensions of the instruction set, and which of them each CPU has.

use tenon_sdk::Options;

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
}

impl Feature {
    pub fn named(name: &str) -> Option<Self> {
        FEATURES.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    pub fn name(self) -> &'static str {
        FEATURES[self as usize].1
    }
}

/// The levels of the psABI, each with what it adds to the one before.
const LEVELS: [(&str, &str); 4] = [
    ("x86-64", "x87 sse2"),
    ("x86-64-v2", "sse4.2 popcnt crc32 cx16"),
    ("x86-64-v3", "avx2 fma f16c bmi bmi2 lzcnt movbe xsave"),
    ("x86-64-v4", "avx512f"),
];

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Features(u128);

impl Features {
    /// Those of the CPU, as the list of features changes them.
    pub fn chosen(options: &Options<'_>) -> Self {
        let level = LEVELS.iter().position(|level| Some(level.0) == options.cpu()).unwrap_or(0);
        let of_cpu = LEVELS[..=level].iter().flat_map(|level| level.1.split(' ')).map(|name| (name, true));
        let mut features = Self::default();
        for (name, is_on) in of_cpu.chain(options.features()) {
            FEATURES.iter().filter(|row| row.1 == name).for_each(|row| features.set(row.0, is_on));
        }
        features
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
