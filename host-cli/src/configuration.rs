//! The TOML file that `--config` names: plugins, and defaults for each architecture.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use tenon::internal::architecture;
use toml::Spanned;

use crate::{
    Result,
    arguments::{CodeModel, RelocationModel},
};

/// The version of the file's format.
const FORMAT: u32 = 1;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Configuration {
    format: Option<Spanned<u32>>,
    /// Files or folders.
    pub plugins: Vec<PathBuf>,
    target: BTreeMap<Spanned<String>, Defaults>,
    /// The file's name and text, for messages.
    #[serde(skip)]
    source: (PathBuf, String),
}

/// What stands for the flags of the same names where the command line is silent.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Defaults {
    pub mcpu: Option<String>,
    pub mattr: Option<String>,
    pub relocation_model: Option<RelocationModel>,
    pub code_model: Option<CodeModel>,
    pub link: Vec<PathBuf>,
    pub target_option: Vec<String>,
}

impl Configuration {
    /// Reads the file. The paths in it start from its own folder.
    pub fn read(path: &Path) -> Result<Self> {
        let text = fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))?;
        let parsed = toml::from_str(&text);
        let empty = Self { source: (path.to_owned(), text), ..Self::default() };
        let parsed: Self =
            parsed.map_err(|error| empty.fault(error.span().unwrap_or_default().start, error.message()))?;
        let mut own = Self { source: empty.source, ..parsed };
        if let Some(format) = own.format.as_ref().filter(|format| *format.get_ref() != FORMAT) {
            let cause = format!("it has format {}, and this host reads format {FORMAT}", format.get_ref());
            return Err(own.fault(format.span().start, &cause).into());
        }
        let folder = path.parent().filter(|folder| *folder != "").unwrap_or(".".as_ref());
        let libraries = own.target.values_mut().flat_map(|defaults| &mut defaults.link);
        own.plugins.iter_mut().chain(libraries).for_each(|path| *path = folder.join(&path));
        Ok(own)
    }

    fn fault(&self, offset: usize, cause: &str) -> String {
        let line = 1 + self.source.1.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        format!("{}:{line}: {cause}", self.source.0.display())
    }

    /// Refuses a table for an architecture that no target has, since it would never apply.
    pub fn check_architectures(&self, compiler: &tenon::Compiler) -> Result<()> {
        let mut known: Vec<_> =
            compiler.targets().flat_map(|target| &target.triples).map(|triple| architecture(triple)).collect();
        known.dedup();
        let Some(unknown) = self.target.keys().find(|key| !known.contains(&key.get_ref().as_str())) else {
            return Ok(());
        };
        let known = if known.is_empty() { "none".into() } else { known.join(", ") };
        let cause = format!("no loaded plugin has the architecture `{}`; they have {known}", unknown.get_ref());
        Err(self.fault(unknown.span().start, &cause).into())
    }

    /// The defaults for the triple that `triple` gives, which is asked only if there are any.
    pub fn defaults(&self, triple: impl FnOnce() -> Result<String>) -> Result<Defaults> {
        if self.target.is_empty() {
            return Ok(Defaults::default());
        }
        Ok(self.target.get(architecture(&triple()?)).cloned().unwrap_or_default())
    }
}
