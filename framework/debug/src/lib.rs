//! Debug information: line tables, and functions with the calls that were inlined into them. Variables and types are
//! left out.
//!
//! Each worker decodes its own function's metadata, and joining writes one compile unit for the whole module. Places
//! in a function are *points*. In an object, a point is an offset from the function's start. In assembly text, where
//! only the assembler knows offsets and makes the line table itself, it is the number of a label.

mod dwarf;
mod function;

pub use dwarf::{Dwarf, Reference, Referent, describe_module};
pub use function::{DebugFunction, Files, is_rigid};
pub use gimli::SectionId;
