//! GPU architectures, PTX versions, and the error for a feature that the chosen ones lack.

use std::fmt::{self, Display};

use tenon_sdk::{Graph, Result};

use crate::{Nvptx, subtarget::variable};

/// A PTX version: 78 is 7.8.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version(pub u32);

impl Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.0 / 10, self.0 % 10)
    }
}

/// The number of an architecture, and the first PTX version that has it.
pub(crate) fn architecture(cpu: &str) -> Result<(u32, Version)> {
    let unknown = || format!("`{cpu}` is not a GPU architecture");
    let number = cpu.strip_prefix("sm_").and_then(|rest| rest.trim_end_matches(['a', 'f']).parse().ok());
    let number = number.ok_or_else(unknown)?;
    let version = match number {
        88 | 110 => 90,
        _ if cpu.ends_with('f') => 88,
        50 => 40,
        52 => 41,
        53 => 42,
        60..=62 => 50,
        70 => 60,
        72 => 61,
        75 => 63,
        80 => 70,
        86 => 71,
        87 => 74,
        90 if cpu.ends_with('a') => 80,
        89 | 90 => 78,
        100 | 101 => 86,
        120 => 87,
        103 | 121 => 88,
        _ => return Err(unknown().into()),
    };
    Ok((number, Version(version)))
}

/// The architectures that have an instruction which later ones need not have.
#[derive(Clone, Copy)]
pub(crate) struct Variants {
    /// Their numbers. Each has it in its `a` variant.
    numbers: &'static [u32],
    /// Whether their `f` variants have it too.
    is_familial: bool,
}

impl Variants {
    pub const FROM_HOPPER: Self = Self::families(&[90, 100, 101, 103, 110, 120, 121]);
    pub const BLACKWELL: Self = Self::families(&[100, 101, 103, 110, 120, 121]);
    pub const TENSOR_MEMORY: Self = Self::families(&[100, 101, 103, 110]);

    pub const fn families(numbers: &'static [u32]) -> Self {
        Self { numbers, is_familial: true }
    }

    pub const fn only(numbers: &'static [u32]) -> Self {
        Self { numbers, is_familial: false }
    }
}

impl Nvptx {
    /// Checks that the architecture is one of `variants`, which have `feature`.
    pub(crate) fn check_variant(&self, variants: Variants, feature: impl Display) -> Result<()> {
        let is_specific = self.cpu.ends_with('a') || variants.is_familial && self.cpu.ends_with('f');
        if is_specific && variants.numbers.contains(&self.sm) {
            return Ok(());
        }
        let names: Vec<_> = variants.numbers.iter().map(|number| format!("sm_{number}a")).collect();
        let families = if variants.is_familial { " or an `f` variant" } else { "" };
        Err(format!("{feature} needs {}{families}, and the target is {}", names.join(", "), self.cpu).into())
    }

    /// Checks that `feature`, which came with this architecture and PTX version, may be used. The caller must raise the
    /// module's version.
    pub(crate) fn check(&self, sm: u32, version: u32, feature: impl Display) -> Result<()> {
        if self.sm < sm {
            return Err(format!("{feature} needs sm_{sm} or later, and the target is {}", self.cpu).into());
        }
        if !self.allows(version) {
            let (needed, chosen) = (Version(version), self.version);
            return Err(format!("{feature} needs PTX {needed} (+ptx{version}), and PTX {chosen} was chosen").into());
        }
        Ok(())
    }

    pub(crate) fn allows(&self, version: u32) -> bool {
        !self.is_pinned || version <= self.version.0
    }

    /// Checks that the current function may use `feature`, and notes the version that it then needs.
    pub(crate) fn require(&self, graph: &mut Graph<'_>, sm: u32, version: u32, feature: impl Display) -> Result<()> {
        self.check(sm, version, feature)?;
        if version > self.version.0 && i64::from(version) > graph.variable(variable::VERSION) {
            graph.set_variable(variable::VERSION, version.into());
        }
        Ok(())
    }
}
