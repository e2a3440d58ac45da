//! Plugins: reading their manifests without running them, and opening them once they are needed.

mod layout;
mod library;
mod manifest;
mod services;
mod subtarget;

use std::{
    fmt::Display,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use tenon_abi::ProviderBox;
use tenon_machine::{Blame, Failure};

use self::layout::Layouts;
use crate::{Error, ErrorKind, Result};

pub use manifest::Manifest;
pub use services::HOST;
pub(crate) use services::TargetState;
pub(crate) use subtarget::Subtarget;

/// The first part of a triple, by which a target is chosen.
pub fn architecture(triple: &str) -> &str {
    triple.split('-').next().unwrap_or(triple)
}

/// The options that a subtarget is made from, by name.
pub(crate) type Choices = Vec<(String, String)>;

/// Making a subtarget costs more than compiling a small function, so the latest few are kept.
const SUBTARGETS_KEPT: usize = 16;

/// One target of a plugin.
pub(crate) struct LoadedTarget {
    pub manifest: Manifest,
    manifest_text: String,
    /// The plugin as the user named it, and as the dynamic loader must be told.
    path: PathBuf,
    absolute: PathBuf,
    provider: OnceLock<Result<(ProviderBox, Layouts)>>,
    subtargets: Mutex<Vec<(Choices, Arc<Subtarget>)>>,
}

fn fault(path: &Path, cause: impl Display) -> Error {
    ErrorKind::Plugin.error(format!("plugin {}: {cause}", path.display()))
}

impl LoadedTarget {
    fn new(manifest_text: String, path: &Path, absolute: &Path) -> Result<Self> {
        Ok(Self {
            manifest: Manifest::parse(&manifest_text).map_err(|cause| fault(path, cause))?,
            manifest_text,
            path: path.to_owned(),
            absolute: absolute.to_owned(),
            provider: OnceLock::new(),
            subtargets: Mutex::default(),
        })
    }

    /// The targets that the plugin's manifests describe.
    pub fn read_all(path: &Path) -> Result<Vec<Self>> {
        let absolute = path.canonicalize().map_err(|error| fault(path, error))?;
        let manifests = library::read_manifests(&absolute).map_err(|cause| fault(path, cause))?;
        manifests.into_iter().map(|manifest| Self::new(manifest, path, &absolute)).collect()
    }

    /// A target that is linked into this program.
    pub fn bundled(provider: ProviderBox) -> Result<Self> {
        let target = Self::new(provider.manifest().into(), "<bundled>".as_ref(), "".as_ref())?;
        Ok(Self { provider: Ok((provider, Layouts::Unknown)).into(), ..target })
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

    /// The error for a stage's failure, whose `message` has its place. One that is the plugin's fault names the plugin.
    pub fn error(&self, blame: Blame, message: String) -> Error {
        if blame == Blame::Plugin { self.fault(message) } else { ErrorKind::of(blame).error(message) }
    }

    /// The target as `choices` configure it.
    pub fn subtarget(&self, choices: Choices) -> Result<Arc<Subtarget>> {
        let mut kept = self.subtargets.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, subtarget)) = kept.iter().find(|entry| entry.0 == choices) {
            return Ok(subtarget.clone());
        }
        let subtarget = Arc::new(self.configure(&choices)?);
        kept.truncate(SUBTARGETS_KEPT - 1);
        kept.insert(0, (choices, subtarget.clone()));
        Ok(subtarget)
    }

    /// Opens the plugin if it is not yet open, and configures the target.
    fn configure(&self, choices: &Choices) -> Result<Subtarget> {
        let open = || {
            let (providers, layouts) = library::open(&self.absolute).map_err(|cause| self.fault(cause))?;
            let own = providers.into_iter().find(|provider| provider.manifest().as_str() == self.manifest_text);
            own.map(|own| (own, layouts)).ok_or_else(|| {
                self.fault(format_args!(
                    "it does not register the target {} that its manifest describes",
                    self.manifest.name
                ))
            })
        };
        let (provider, layouts) = self.provider.get_or_init(open).as_ref().map_err(Error::clone)?;
        let pairs: Vec<_> =
            choices.iter().map(|(key, value)| (key.as_str().into(), value.as_str().into()).into()).collect();
        let configured = provider.subtarget(pairs[..].into()).into_result();
        let configured = configured.map_err(Failure::from_hook).map_err(|Failure { blame, message, .. }| {
            let message = format!("target {}: {message}", self.manifest.name);
            if blame == Blame::Plugin { self.fault(message) } else { ErrorKind::Options.error(message) }
        })?;
        Subtarget::new(configured, *layouts).map_err(|cause| self.fault(cause))
    }
}
