//! Tenon's output: sections, symbols and data, as assembly text or ELF.

mod assembly;
mod data;
mod debug;
mod exceptions;
mod function;
mod module;
mod object;
mod patching;
mod sections;
mod services;
mod sink;
mod writer;

pub use function::{FunctionEmitter, FunctionOutput, WriterMemory};
pub use module::{Backend, Emitter, ModuleData, OutputOptions, Spread};
pub use object::{ASSEMBLE, Memory, RELAX};
