//! Plugins: reading their manifests without running them, and opening them once they are needed.

mod layout;
mod library;
mod manifest;
mod subtarget;

use std::{
    fmt::Display,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use tenon_abi::ProviderBox;

use crate::{Error, Result};

pub use manifest::Manifest;
pub(crate) use subtarget::Subtarget;

/// The first part of a triple, by which a target is chosen.
pub(crate) fn architecture(triple: &str) -> &str {
    triple.split('-').next().unwrap_or(triple)
}

/// One target of a plugin.
pub(crate) struct Target {
    pub manifest: Manifest,
    manifest_text: String,
    /// The plugin as the user named it, and as the dynamic loader must be told.
    path: PathBuf,
    absolute: PathBuf,
    provider: OnceLock<Result<ProviderBox>>,
}

fn fault(path: &Path, cause: impl Display) -> Error {
    Error::Plugin(format!("plugin {}: {cause}", path.display()))
}

impl Target {
    /// The targets that the plugin's manifests describe.
    pub fn read_all(path: &Path) -> Result<Vec<Self>> {
        let absolute = path.canonicalize().map_err(|error| fault(path, error))?;
        let target = |manifest_text: String| {
            let manifest = Manifest::parse(&manifest_text).map_err(|cause| fault(path, cause))?;
            Ok(Self {
                manifest,
                manifest_text,
                path: path.to_owned(),
                absolute: absolute.clone(),
                provider: OnceLock::new(),
            })
        };
        library::read_manifests(&absolute).map_err(|cause| fault(path, cause))?.into_iter().map(target).collect()
    }

    pub fn accepts(&self, triple: &str) -> bool {
        self.manifest.triples.iter().any(|own| architecture(own) == architecture(triple))
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.absolute == other.absolute && self.manifest_text == other.manifest_text
    }

    pub fn origin(&self) -> impl Display {
        self.path.display()
    }

    pub fn fault(&self, cause: impl Display) -> Error {
        fault(&self.path, cause)
    }

    /// Opens the plugin if it is not yet open, and configures the target.
    pub fn subtarget(&self, options: &[(String, String)]) -> Result<Subtarget> {
        let open = || {
            let providers = library::open(&self.absolute).map_err(|cause| self.fault(cause))?;
            let own = providers.into_iter().find(|provider| provider.manifest().as_str() == self.manifest_text);
            own.ok_or_else(|| {
                self.fault(format_args!(
                    "it does not register the target {} that its manifest describes",
                    self.manifest.name
                ))
            })
        };
        let provider = self.provider.get_or_init(open).as_ref().map_err(Error::clone)?;
        let pairs: Vec<_> =
            options.iter().map(|(key, value)| (key.as_str().into(), value.as_str().into()).into()).collect();
        let configured = provider.subtarget(pairs[..].into()).into_result();
        let configured =
            configured.map_err(|cause| Error::Target(format!("target {}: {cause}", self.manifest.name)))?;
        Subtarget::new(configured).map_err(|cause| self.fault(cause))
    }
}
