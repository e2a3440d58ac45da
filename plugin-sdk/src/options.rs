//! What the user and the module chose for a subtarget.

use tenon_abi::key;

/// The triple, CPU, features and other choices that a subtarget is made from.
#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    pub(crate) pairs: &'a [(&'a str, &'a str)],
}

impl<'a> Options<'a> {
    /// The value of an option, if it was chosen. Besides those with a method here, the host passes the module's own
    /// `data-layout`, and the options that the manifest lists. One that `host` is given with no value is `true`.
    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.pairs.iter().find(|pair| pair.0 == key).map(|pair| pair.1)
    }

    /// The whole target triple. Its architecture is one that the manifest lists.
    pub fn triple(&self) -> &'a str {
        self.get(key::TRIPLE).unwrap_or_default()
    }

    /// The CPU, if one was chosen. It is one that the manifest lists.
    pub fn cpu(&self) -> Option<&'a str> {
        self.get(key::CPU)
    }

    /// Each feature that was switched on (`true`) or off, in order; the last mention wins.
    pub fn features(&self) -> impl Iterator<Item = (&'a str, bool)> + use<'a> {
        let features = self.get(key::FEATURES).unwrap_or_default().split(',').filter(|feature| !feature.is_empty());
        features.map(|feature| (feature.strip_prefix(['+', '-']).unwrap_or(feature), !feature.starts_with('-')))
    }

    /// Whether a feature was last switched on or off, if it was mentioned at all.
    pub fn feature(&self, name: &str) -> Option<bool> {
        self.features().filter(|feature| feature.0 == name).last().map(|feature| feature.1)
    }

    /// The variant of the calling convention that the user or the module's `target-abi` flag names.
    pub fn abi(&self) -> Option<&'a str> {
        self.get(key::TARGET_ABI)
    }

    /// The format of floating-point numbers, such as of `long double`, that the module's `float-abi` flag names.
    pub fn float_abi(&self) -> Option<&'a str> {
        self.get(key::FLOAT_ABI)
    }

    /// The value of a module flag that the host leaves to targets; or of one that it does not know, if that is a string or
    /// a list of them, which commas then separate. [`Graph::module_flag`](crate::Graph::module_flag) reads any number.
    pub fn module_flag(&self, name: &str) -> Option<&'a str> {
        self.pairs.iter().find(|pair| pair.0.strip_prefix(key::MODULE_FLAG) == Some(name)).map(|pair| pair.1)
    }

    /// Whether the module was made for `-fpic`, which unlike `-fPIC` accepts a limit on the size of the GOT.
    pub fn allows_small_got(&self) -> bool {
        self.get(key::PIC_LEVEL) == Some("1")
    }

    /// At most how many thread-local variables the module names.
    pub fn thread_locals(&self) -> usize {
        self.get(key::THREAD_LOCALS).and_then(|count| count.parse().ok()).unwrap_or(0)
    }

    /// The code model, if one was chosen. It is one that the manifest lists.
    pub fn code_model(&self) -> Option<&'a str> {
        self.get(key::CODE_MODEL)
    }

    /// The optimization level, 0 to 3.
    pub fn optimization(&self) -> u8 {
        self.get(key::OPTIMIZATION).and_then(|level| level.parse().ok()).unwrap_or(2)
    }

    /// Whether the code must be position-independent.
    pub fn position_independent(&self) -> bool {
        self.get(key::RELOCATION_MODEL) == Some("pic")
    }
}
