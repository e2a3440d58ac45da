//! Tenon's output: sections, symbols and data, as assembly text or ELF.

mod assembly;
mod contents;
mod data;
mod debug;
mod exceptions;
mod expand;
mod facts;
mod function;
mod host;
mod module;
mod object;
mod relax;
mod sections;
mod signature;
mod sink;
mod writer;

pub use exceptions::CaughtTypes;
pub use facts::symbol_facts;
pub use function::{FunctionOutput, Scratch, Stages};
pub use module::{Emitter, Options, Target};
pub use signature::{OwnedSignature, flatten, piece_count, value_type};
