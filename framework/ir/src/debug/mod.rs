//! Debug information: places in the source, the nodes that describe it, and what a body says of its variables.
//!
//! What cannot be decoded reads as absent, since code is correct without it.

mod assignments;
mod nodes;
mod records;

pub use nodes::{DebugNode, Decoder, Field, NodeKind, Quantity};
pub(crate) use records::{Assignment, DebugCode};
pub use records::{DebugRecord, RecordKind, operation};

use crate::{GlobalId, LocationId, MetadataId, Module, View};

/// A place in a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    /// The line, or 0 for code that has none.
    pub line: u32,
    /// The column, or 0.
    pub column: u32,
    /// The lexical scope.
    pub scope: MetadataId,
    /// The call that this code was inlined into. Bad input may make the chain a cycle, so bound a walk along it.
    pub inlined_at: Option<LocationId>,
}

impl LocationId {
    /// A number that no other location of its body has.
    #[inline]
    pub const fn bits(self) -> u32 {
        self.0
    }
}

/// A source file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SourceFile {
    /// The directory that a relative name starts from.
    pub directory: Vec<u8>,
    /// The name.
    pub name: Vec<u8>,
}

crate::instruction::keywords! {
    /// How much debug information a compile unit asks for.
    EmissionKind {
        NoDebug "NoDebug", FullDebug "FullDebug", LineTablesOnly "LineTablesOnly",
        DebugDirectivesOnly "DebugDirectivesOnly",
    }
}

impl View<'_> {
    /// Decodes a debug location. For many, [`Decoder::location`] is quicker.
    pub fn location(&self, id: LocationId) -> Option<Location> {
        self.module.decoder().location(self.body, id)
    }

    /// Whether the function's compile unit says that it is written in Fortran.
    pub fn is_fortran(&self) -> bool {
        /// DWARF's codes for the standards of 1977 to 2023.
        const STANDARDS: [u64; 7] = [0x07, 0x08, 0x0e, 0x22, 0x23, 0x2d, 0x41];
        let is_fortran =
            |id| self.module.decoder().node(id).is_some_and(|unit| STANDARDS.contains(&unit.number(Field::Language)));
        let unit = || self.module.decoder().node(self.body.subprogram()?)?.reference(Field::Unit);
        *self.module.has_fortran.get_or_init(|| self.module.named_metadata("llvm.dbg.cu").any(is_fortran))
            && unit().is_some_and(is_fortran)
    }

    /// The file of a scope or a compile unit.
    pub fn source_file(&self, scope: MetadataId) -> Option<SourceFile> {
        let mut decoder = self.module.decoder();
        let file = decoder.node(scope)?.reference(Field::File)?;
        decoder.file(file)
    }
}

impl Module<'_> {
    /// The `!dbg` attachments of variables, and of functions without a body. A variable may have several.
    pub fn debug_attachments(&self) -> &[(GlobalId, MetadataId)] {
        &self.debug_attachments
    }
}
