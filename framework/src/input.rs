//! What a compilation is given.

use tenon_ir::Module;

use crate::{Options, Result, error::invalid};

/// Below so many bytes, starting threads takes longer than they save.
const SMALL: usize = 16 << 10;

/// A module to compile, as text or bitcode, and the libraries that may supply what it lacks.
#[derive(Clone, Debug)]
pub struct Input<'a> {
    name: &'a str,
    bytes: &'a [u8],
    /// So many of the first are joined whole.
    libraries: Vec<(&'a str, &'a [u8])>,
    joined: usize,
    flags: &'a [(&'a str, u32)],
    attributes: &'a [(&'a str, String)],
}

impl<'a> Input<'a> {
    /// The module in `bytes`. Messages call it `name`.
    pub fn new(name: &'a str, bytes: &'a [u8]) -> Self {
        Self { name, bytes, libraries: Vec::new(), joined: 0, flags: &[], attributes: &[] }
    }

    /// Adds a library. Only the definitions that the module needs are taken from it, as internal symbols.
    #[must_use]
    pub fn link(mut self, name: &'a str, bytes: &'a [u8]) -> Self {
        self.libraries.push((name, bytes));
        self
    }

    /// Adds a module whole: all that it exports is in the output. In other respects it is linked as a library is.
    #[must_use]
    pub fn join(mut self, name: &'a str, bytes: &'a [u8]) -> Self {
        self.libraries.insert(self.joined, (name, bytes));
        self.joined += 1;
        self
    }

    /// Sets module flags, and attributes for the functions that lack them. It is no part of the promise.
    #[doc(hidden)]
    #[must_use]
    pub fn amend(self, flags: &'a [(&'a str, u32)], attributes: &'a [(&'a str, String)]) -> Self {
        Self { flags, attributes, ..self }
    }

    /// The `options`, with the default number of threads settled for a small module.
    pub(crate) fn settle(&self, options: &Options) -> Options {
        Options { jobs: options.jobs.max((self.bytes.len() < SMALL && self.joined == 0).into()), ..options.clone() }
    }

    pub(crate) fn read(&self, options: &Options) -> Result<Module<'a>> {
        Module::read_ignoring(self.name, self.bytes, &options.ignored_attributes).map_err(invalid)
    }

    pub(crate) fn link_into(&self, module: &mut Module<'a>, options: &Options) -> Result<()> {
        if !self.libraries.is_empty() {
            let read = |&(name, bytes)| Module::read_ignoring(name, bytes, &options.ignored_attributes);
            let libraries = self.libraries.iter().map(read).collect::<Result<Vec<_>, _>>().map_err(invalid)?;
            module.join(&libraries, self.joined).map_err(invalid)?;
        }
        self.flags.iter().try_for_each(|&(key, value)| module.set_flag(key, value)).map_err(invalid)?;
        self.attributes.iter().try_for_each(|(key, value)| module.set_default_attribute(key, value)).map_err(invalid)
    }
}
