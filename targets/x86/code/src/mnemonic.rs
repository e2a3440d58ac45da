//! The names of instructions.

use crate::form::{Form, Name};
use crate::table::{BY_NAME, ENTRIES, FORMS, NAMES};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mnemonic(pub u16);

/// The mnemonic of this name, found at compile time.
#[macro_export]
macro_rules! op {
    ($name:tt) => {
        const { $crate::Mnemonic::named(stringify!($name)) }
    };
}

impl Name {
    #[inline]
    pub(crate) fn text(self) -> &'static str {
        &NAMES[self.0 as usize..][..self.1 as usize]
    }

    /// Less than, equal to or greater than 0 as this name is to `other`.
    const fn compare(self, other: &[u8]) -> isize {
        let mut at = 0;
        while at < self.1 as usize && at < other.len() {
            let difference = NAMES.as_bytes()[self.0 as usize + at] as isize - other[at] as isize;
            if difference != 0 {
                return difference;
            }
            at += 1;
        }
        self.1 as isize - other.len() as isize
    }
}

impl Mnemonic {
    /// By Intel's name. Panics if there is none.
    pub const fn named(name: &str) -> Self {
        Self::find(name).expect("no x86 instruction has this name")
    }

    pub const fn find(name: &str) -> Option<Self> {
        let (mut low, mut high) = (0, BY_NAME.len());
        while low < high {
            let middle = (low + high) / 2;
            match BY_NAME[middle].0.compare(name.as_bytes()) {
                0 => return Some(Self(BY_NAME[middle].1)),
                ..0 => low = middle + 1,
                _ => high = middle,
            }
        }
        None
    }

    /// `vaddps` for `addps`. A mnemonic without such a twin stays itself.
    #[inline]
    pub const fn vex(self) -> Self {
        Self(self.0 + ENTRIES[self.0 as usize].has_twin as u16)
    }

    /// From `jo`, `seto` or `cmovo`, the mnemonic for a condition code.
    #[inline]
    pub const fn on(self, condition: u8) -> Self {
        Self(self.0 + condition as u16)
    }

    pub fn name(self) -> &'static str {
        ENTRIES[self.0 as usize].name.text()
    }

    #[inline]
    pub(crate) fn forms(self) -> &'static [Form] {
        let at = self.0 as usize;
        &FORMS[ENTRIES[at].first_form as usize..ENTRIES[at + 1].first_form as usize]
    }
}
