//! A target's manifest: what the host may know of it before running any of its code.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::subtarget::INTERFACES;

/// The version of the manifest's own format.
const FORMAT: u32 = 1;

/// What a target says of itself.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Manifest {
    format: u32,
    /// Its short name.
    pub name: String,
    /// Its own version.
    pub version: String,
    /// One line about it.
    #[serde(default)]
    pub description: String,
    /// The triples that it compiles for, of which the first is the default. Only their architectures are matched.
    pub triples: Vec<String>,
    /// The CPUs that it knows.
    #[serde(default)]
    pub cpus: Vec<String>,
    /// The features that can be switched on or off.
    #[serde(default)]
    pub features: Vec<String>,
    /// The names of its own options.
    #[serde(default)]
    pub options: Vec<String>,
    /// The interfaces that a host must know to run it.
    interfaces: Vec<String>,
    /// Whether functions of one module may differ in CPU and features.
    #[serde(default = "yes")]
    pub(crate) per_function_subtargets: bool,
    /// Architectures that users may expect of it, and why it refuses each.
    #[serde(default)]
    pub(crate) refused: BTreeMap<String, String>,
}

fn yes() -> bool {
    true
}

impl Manifest {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let manifest: Self = toml::from_str(text)
            .map_err(|error| format!("its manifest is not valid: {}", error.to_string().trim_end()))?;
        if manifest.format != FORMAT {
            return Err(format!("its manifest has format {}, and this host reads format {FORMAT}", manifest.format));
        }
        if let Some(unknown) = manifest.interfaces.iter().find(|id| !INTERFACES.contains(&id.as_str())) {
            return Err(format!("it needs the interface {unknown}, which this host lacks; use a newer host"));
        }
        if manifest.triples.is_empty() {
            return Err("its manifest lists no triple".into());
        }
        Ok(manifest)
    }

    /// Says that `name` is no `kind` of this target, unless it is among those `known`.
    pub(crate) fn require(&self, kind: &str, name: &str, known: &[String]) -> Result<(), String> {
        if known.iter().any(|listed| listed == name) {
            return Ok(());
        }
        let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
        Err(format!("target {} has no {kind} `{name}`; it has {known}", self.name))
    }
}
