//! A target's manifest: what the host may know of it before running any of its code.

use std::collections::BTreeMap;

use serde::Deserialize;
use tenon_abi::key;

use super::{architecture, subtarget::INTERFACES};
use crate::{ErrorKind, Result};

/// The latest version of the manifest's own format. Each new key raises it, and a host reads all earlier ones.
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
    /// Other names of its architectures, and the one that each stands for.
    #[serde(default)]
    aliases: BTreeMap<String, String>,
    /// The CPUs that it knows.
    #[serde(default)]
    pub cpus: Vec<String>,
    /// The features that can be switched on or off.
    #[serde(default)]
    pub features: Vec<String>,
    /// The code models that it honours. The host refuses any other.
    #[serde(default)]
    pub code_models: Vec<String>,
    /// The names of its own options.
    #[serde(default)]
    pub options: Vec<String>,
    /// The interfaces that a host must know to run it.
    pub interfaces: Vec<String>,
    /// Whether functions of one module may differ in CPU and features.
    #[serde(default = "yes")]
    pub(crate) per_function_subtargets: bool,
    /// Architectures that users may expect of it, and why it refuses each.
    #[serde(default)]
    pub(crate) refused: BTreeMap<String, String>,
}

/// The one key that every format has.
#[derive(Deserialize)]
struct Version {
    format: u32,
}

fn yes() -> bool {
    true
}

impl Manifest {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let parsed = toml::from_str::<Self>(text);
        // A later format may have keys that this one refuses, so its number is looked for even then.
        let later = || toml::from_str::<Version>(text).map_or(FORMAT, |version| version.format);
        let format = parsed.as_ref().map_or_else(|_| later(), |manifest| manifest.format);
        if format > FORMAT {
            return Err(format!(
                "its manifest has format {format}, and this host reads up to {FORMAT}; use a newer host"
            ));
        }
        let manifest =
            parsed.map_err(|error| format!("its manifest is not valid: {}", error.to_string().trim_end()))?;
        if let Some(unknown) = manifest.interfaces.iter().find(|id| !INTERFACES.contains(&id.as_str())) {
            return Err(format!("it needs the interface {unknown}, which this host lacks; use a newer host"));
        }
        if manifest.triples.is_empty() {
            return Err("its manifest lists no triple".into());
        }
        if let Some(taken) = manifest.options.iter().find(|name| key::RESERVED.contains(&name.as_str())) {
            return Err(format!("its manifest lists the option `{taken}`, which is a name of the host's own"));
        }
        let is_listed = |name: &&String| manifest.triples.iter().any(|triple| architecture(triple) == *name);
        if let Some(unknown) = manifest.aliases.values().find(|name| !is_listed(name)) {
            return Err(format!("its manifest has an alias for {unknown}, which is in none of its triples"));
        }
        Ok(manifest)
    }

    /// The first of its own triples that has the architecture of `triple`, under any name.
    fn own_triple(&self, triple: &str) -> Option<&str> {
        let given = architecture(triple);
        let name = self.aliases.get(given).map_or(given, String::as_str);
        self.triples.iter().map(String::as_str).find(|own| architecture(own) == name)
    }

    pub(crate) fn accepts(&self, triple: &str) -> bool {
        self.own_triple(triple).is_some()
    }

    /// `triple` with its architecture as this target spells it. A bare architecture stands for its first triple.
    pub(crate) fn complete(&self, triple: &str) -> String {
        let own = self.own_triple(triple).unwrap_or(triple);
        triple.split_once('-').map_or_else(|| own.to_owned(), |(_, rest)| format!("{}-{rest}", architecture(own)))
    }

    /// Says that `name` is no `kind` of this target, unless it is among those `known`.
    pub(crate) fn require(&self, kind: &str, name: &str, known: &[String]) -> Result<()> {
        if known.iter().any(|listed| listed == name) {
            return Ok(());
        }
        let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
        Err(ErrorKind::Options.error(format!("target {} has no {kind} `{name}`; it has {known}", self.name)))
    }
}
