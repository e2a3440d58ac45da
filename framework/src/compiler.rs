//! The set of loaded targets, and the choice among them.

use std::{path::Path, time::Instant};

use tenon_ir::Module;

use crate::{
    ErrorKind, Input, Manifest, Options, Output, Result,
    error::catching_panics,
    job,
    plugin::{LoadedTarget, architecture},
};

/// The machine that Tenon runs on, as Cargo spells it. Where LLVM's spelling differs, a manifest has an alias.
pub(crate) const OWN_TRIPLE: &str = env!("OWN_TRIPLE");

/// The targets that can be compiled for. It holds none until plugins are loaded.
///
/// Compiling takes `&self`, so any number of threads can share one.
#[derive(Default)]
pub struct Compiler {
    own: Vec<LoadedTarget>,
    /// Those that count only for an architecture that no earlier one has.
    fallbacks: Vec<LoadedTarget>,
}

impl Compiler {
    /// A compiler with no targets.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the targets of the plugin at `path`, or none of them if another plugin has one of their architectures.
    ///
    /// This reads only the plugin's manifest. Its code runs once a module needs it, and then stays loaded for as long
    /// as the process lives. A plugin is native code with all the rights of the process: load only those you trust.
    pub fn load(&mut self, path: impl AsRef<Path>) -> Result<()> {
        self.add(LoadedTarget::read_all(path.as_ref())?)
    }

    /// Adds targets that are linked into this program. It serves the `host` command, and is no part of the promise.
    #[doc(hidden)]
    pub fn add_bundled(&mut self, providers: Vec<tenon_abi::ProviderBox>) -> Result<()> {
        self.add(providers.into_iter().map(LoadedTarget::bundled).collect::<Result<_>>()?)
    }

    fn add(&mut self, targets: Vec<LoadedTarget>) -> Result<()> {
        let count = self.own.len();
        for target in targets {
            let shared =
                |other: &LoadedTarget| target.manifest.triples.iter().find(|triple| other.manifest.accepts(triple));
            match self.own.iter().find_map(|other| Some((other, shared(other)?))) {
                Some((other, _)) if other.is_same(&target) => {}
                Some((other, triple)) => {
                    let error = target.fault(format_args!("{triple} is already provided by {}", other.origin()));
                    self.own.truncate(count);
                    return Err(error);
                }
                None => self.own.push(target),
            }
        }
        Ok(())
    }

    /// Uses the targets of `other` for the architectures that this compiler has no target for.
    pub fn fall_back_on(&mut self, other: Self) {
        if self.own.is_empty() && self.fallbacks.is_empty() {
            *self = other;
            return;
        }
        for target in other.own.into_iter().chain(other.fallbacks) {
            if target.manifest.triples.iter().any(|triple| self.find(triple).is_none()) {
                self.fallbacks.push(target);
            }
        }
    }

    /// The manifests of the targets, in the order that they were loaded, with those to fall back on last.
    pub fn targets(&self) -> impl Iterator<Item = &Manifest> {
        self.own.iter().chain(&self.fallbacks).map(|target| &target.manifest)
    }

    /// The target and the triple that [`Self::compile`] would choose; with no input, by the options alone.
    pub fn target_for(&self, input: Option<&Input<'_>>, options: &Options) -> Result<(&Manifest, String)> {
        let module = input.map(|input| input.read(options)).transpose()?;
        self.choose(module.as_ref(), options).map(|(target, triple)| (&target.manifest, triple))
    }

    /// Compiles one module. The result depends only on the input, the options and the plugin.
    pub fn compile(&self, input: &Input<'_>, options: &Options) -> Result<Output> {
        let started = Instant::now();
        catching_panics(|| {
            let module = input.read(options)?;
            let (target, triple) = self.choose(Some(&module), options)?;
            job::compile(input, module, (target, &triple), &input.settle(options), started)
        })
    }

    fn find(&self, triple: &str) -> Option<&LoadedTarget> {
        self.own.iter().chain(&self.fallbacks).find(|target| target.manifest.accepts(triple))
    }

    /// The only target that has the chosen CPU, unless this machine's has it.
    fn only_with_cpu(&self, options: &Options) -> Option<&LoadedTarget> {
        let cpu = options.cpu.as_ref()?;
        let mut having = self.own.iter().chain(&self.fallbacks).filter(|target| target.manifest.cpus.contains(cpu));
        having.next().filter(|first| having.next().is_none() && !first.manifest.accepts(OWN_TRIPLE))
    }

    pub(crate) fn choose(&self, module: Option<&Module<'_>>, options: &Options) -> Result<(&LoadedTarget, String)> {
        // As with llc, an empty name is the same as none.
        let is_named = |name: &&str| !name.is_empty();
        let own = module.and_then(|module| module.triple.as_deref());
        let stated = options.triple.as_deref().filter(is_named).or(own.filter(is_named));
        let place = || module.map_or(String::new(), |module| format!("{}: ", module.name()));
        let triple = match (options.architecture.as_deref().filter(is_named), stated) {
            (Some(chosen), Some(triple)) => Some(format!("{chosen}{}", &triple[architecture(triple).len()..])),
            (chosen, _) => chosen.or(stated).map(str::to_owned),
        };
        let complaint = match (triple, &self.own[..]) {
            (None, [only]) => return Ok((only, only.manifest.triples[0].clone())),
            (None, _) if let Some(target) = self.only_with_cpu(options) => {
                return Ok((target, target.manifest.triples[0].clone()));
            }
            (None, _) => match self.find(OWN_TRIPLE) {
                Some(target) => return Ok((target, target.manifest.complete(architecture(OWN_TRIPLE)))),
                None => "the module states no target triple, and none was chosen".to_owned(),
            },
            (Some(triple), _) => {
                if let Some(target) = self.find(&triple) {
                    return Ok((target, target.manifest.complete(&triple)));
                }
                if let Some(reason) = self.targets().find_map(|manifest| manifest.refused.get(architecture(&triple))) {
                    let message = format!("{}cannot compile for {triple}: {reason}", place());
                    return Err(ErrorKind::Options.error(message));
                }
                format!("no loaded plugin compiles for {triple}")
            }
        };
        let loaded: Vec<_> =
            self.targets().map(|manifest| format!("{} ({})", manifest.name, manifest.triples.join(", "))).collect();
        let loaded = if loaded.is_empty() { "none".to_owned() } else { loaded.join("; ") };
        Err(ErrorKind::NoTarget.error(format!("{}{complaint}\nloaded targets: {loaded}", place())))
    }
}
