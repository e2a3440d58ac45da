//! What a compilation is given.

use tenon_ir::Module;

use crate::{Options, Result, error::invalid};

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
    #[must_use]
    pub fn link(mut self, name: &'a str, bytes: &'a [u8]) -> Self {
        self.libraries.push((name, bytes));
        self
    }

    pub(crate) fn read(&self, options: &Options) -> Result<Module<'a>> {
        Module::read_ignoring(self.name, self.bytes, &options.ignored_attributes).map_err(invalid)
    }

    pub(crate) fn link_into(&self, module: &mut Module<'a>, options: &Options) -> Result<()> {
        if self.libraries.is_empty() {
            return Ok(());
        }
        let libraries =
            self.libraries.iter().map(|&(name, bytes)| Module::read_ignoring(name, bytes, &options.ignored_attributes));
        module.link(&libraries.collect::<Result<Vec<_>, _>>().map_err(invalid)?).map_err(invalid)
    }
}
