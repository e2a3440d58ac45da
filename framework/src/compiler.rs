//! The set of loaded targets, and the choice among them.

use std::path::Path;

use tenon_ir::{Body, Module};

use crate::{
    Error, Manifest, Options, Result,
    error::invalid,
    pipeline,
    plugin::{Target, architecture},
    workers,
};

/// A module to compile, as text or bitcode, and the libraries that may supply what it lacks.
#[derive(Clone, Debug)]
pub struct Input<'a> {
    name: &'a str,
    bytes: &'a [u8],
    libraries: Vec<(&'a str, &'a [u8])>,
}

impl<'a> Input<'a> {
    /// The module in `bytes`. Messages call it `name`.
    pub fn new(name: &'a str, bytes: &'a [u8]) -> Self {
        Self { name, bytes, libraries: Vec::new() }
    }

    /// Adds a library. Only the definitions that the module needs are taken from it, as internal symbols.
    pub fn link(mut self, name: &'a str, bytes: &'a [u8]) -> Self {
        self.libraries.push((name, bytes));
        self
    }

    pub(crate) fn read(&self) -> Result<Module<'a>> {
        Module::read(self.name, self.bytes).map_err(invalid)
    }

    pub(crate) fn link_into(&self, module: &mut Module<'a>) -> Result<()> {
        if self.libraries.is_empty() {
            return Ok(());
        }
        let libraries = self.libraries.iter().map(|&(name, bytes)| Module::read(name, bytes));
        module.link(&libraries.collect::<Result<Vec<_>, _>>().map_err(invalid)?).map_err(invalid)
    }
}

/// What a compilation gives.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Output {
    /// The file.
    pub bytes: Vec<u8>,
    /// The listings that the options asked for. They are for people: their form may change.
    pub listings: String,
    /// If the options asked, the time that each stage took, summed over all threads.
    pub times: Vec<(&'static str, std::time::Duration)>,
}

/// The targets that can be compiled for. It holds none until plugins are loaded.
#[derive(Default)]
pub struct Compiler {
    targets: Vec<Target>,
}

impl Compiler {
    /// A compiler with no targets.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the targets of the plugin at `path`.
    ///
    /// This reads only the plugin's manifest. Its code runs once a module needs it, and then stays loaded for as long
    /// as the process lives. A plugin is native code with all the rights of the process: load only those you trust.
    pub fn load(&mut self, path: impl AsRef<Path>) -> Result<()> {
        for target in Target::read_all(path.as_ref())? {
            let shared = |other: &Target| target.manifest.triples.iter().find(|triple| other.accepts(triple));
            match self.targets.iter().find_map(|other| Some((other, shared(other)?))) {
                Some((other, _)) if other.is_same(&target) => {}
                Some((other, triple)) => {
                    return Err(target.fault(format_args!("{triple} is already provided by {}", other.origin())));
                }
                None => self.targets.push(target),
            }
        }
        Ok(())
    }

    /// The manifests of the targets, in the order that they were loaded.
    pub fn targets(&self) -> impl Iterator<Item = &Manifest> {
        self.targets.iter().map(|target| &target.manifest)
    }

    /// Compiles one module.
    pub fn compile(&self, input: Input<'_>, options: &Options) -> Result<Output> {
        let started = std::time::Instant::now();
        let module = input.read()?;
        let (target, triple) = self.choose(options.triple.as_deref().or(module.triple.as_deref()), input.name)?;
        pipeline::compile(&input, module, (target, &triple), options, started)
    }

    fn choose(&self, triple: Option<&str>, name: &str) -> Result<(&Target, String)> {
        let complaint = match (triple.filter(|triple| !triple.is_empty()), &self.targets[..]) {
            (None, [only]) => return Ok((only, only.manifest.triples[0].clone())),
            (None, _) => "the module states no target triple, and none was chosen".to_owned(),
            (Some(triple), targets) => {
                if let Some(target) = targets.iter().find(|target| target.accepts(triple)) {
                    return Ok((target, triple.to_owned()));
                }
                if let Some(reason) = self.targets().find_map(|manifest| manifest.refused.get(architecture(triple))) {
                    return Err(Error::Target(format!("{name}: cannot compile for {triple}: {reason}")));
                }
                format!("no loaded plugin compiles for {triple}")
            }
        };
        let loaded: Vec<_> =
            self.targets().map(|manifest| format!("{} ({})", manifest.name, manifest.triples.join(", "))).collect();
        let loaded = if loaded.is_empty() { "none".to_owned() } else { loaded.join("; ") };
        Err(Error::Target(format!("{name}: {complaint}\nloaded targets: {loaded}")))
    }
}

/// Reads and verifies a module, which needs no target. Of the options, only `jobs` matters.
pub fn verify(input: Input<'_>, options: &Options) -> Result<()> {
    let mut module = input.read()?;
    input.link_into(&mut module)?;
    let functions: Vec<_> = module.definitions().collect();
    let read = |body: &mut Body, index: usize| module.read_body(functions[index], body).map_err(invalid);
    workers::map(functions.len(), options.jobs, read).map(drop)
}
