//! Which program this is. One file holds them all, and the name that it is started under chooses.

use std::{env, path::Path, sync::LazyLock};

use crate::drivers::cargo::linker;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Program {
    Host,
    /// The same, under a name that BIND does not have.
    Tenon,
    C,
    Cxx,
    Cargo,
    /// What `cargo tenon` gives rustc as its linker.
    Linker,
}

impl Program {
    pub fn current() -> Self {
        static CURRENT: LazyLock<Program> = LazyLock::new(|| {
            let path = env::args_os().next().unwrap_or_default();
            match Path::new(&path).file_name().and_then(|name| name.to_str()) {
                _ if env::var_os(linker::STAND_IN).is_some_and(|stand_in| stand_in == path) => Program::Linker,
                Some("tenon") => Program::Tenon,
                Some("tenon-cc") => Program::C,
                Some("tenon-c++" | "tenon-cxx") => Program::Cxx,
                Some("cargo-tenon") => Program::Cargo,
                _ => Program::Host,
            }
        });
        *CURRENT
    }

    /// What its messages start with.
    pub fn name(self) -> &'static str {
        match self {
            Self::Host => "host",
            Self::Tenon => "tenon",
            Self::C => "tenon-cc",
            Self::Cxx => "tenon-c++",
            Self::Cargo | Self::Linker => "cargo-tenon",
        }
    }
}
