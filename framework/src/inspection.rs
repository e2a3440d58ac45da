//! A subtarget's tables and interfaces, for the conformance kit.

use std::sync::Arc;

use tenon_graph::Interfaces;
use tenon_ir::Module;

use crate::{Compiler, Options, Result, error::invalid, plugin::Subtarget, subtargets::Subtargets};

/// The subtarget that a set of options chooses.
pub struct Inspection(Arc<Subtarget>);

impl Inspection {
    /// Configures the subtarget as compiling an empty module would.
    pub fn new(compiler: &Compiler, options: &Options) -> Result<Self> {
        let module = Module::read("the check", b"source_filename = \"\"").map_err(invalid)?;
        let (target, triple) = compiler.choose(None, options)?;
        let subtargets = Subtargets::new(target, &triple, &module, options)?;
        Ok(Self(subtargets.into_default()))
    }

    /// What code generation knows of it.
    pub fn target(&self) -> (&tenon_graph::TargetTables, Interfaces<'_>) {
        (&self.0.tables, self.0.interfaces())
    }

    /// Whether it lists `name` among those that it honours, with this value or any.
    pub fn honours(&self, name: &str, value: &str) -> bool {
        self.0.honours(name, value)
    }

    /// Whether it can write objects.
    pub fn has_objects(&self) -> bool {
        self.0.backend().encode.is_some()
    }
}
