//! Tenon's output: sections, symbols and data, as assembly text or ELF.

mod facts;
mod signature;

pub use facts::symbol_facts;
pub use signature::{OwnedSignature, flatten, piece_count, value_type};
