//! Compiles LLVM IR through target plugins that are loaded at run time.
//!
//! Load plugins into a [`Compiler`] once, then compile bytes to bytes from any number of threads. The library never
//! prints or exits, and starts threads only for the length of a call.
//!
//! ```no_run
//! let mut compiler = tenon::Compiler::new();
//! compiler.load("targets/libnvptx.so")?;
//! let source = b"define ptx_kernel void @idle() { ret void }";
//! let output = compiler.compile(&tenon::Input::new("idle.ll", source), &tenon::Options::default())?;
//! assert!(String::from_utf8_lossy(&output.bytes).contains(".entry idle"));
//! # Ok::<(), tenon::Error>(())
//! ```

#![deny(missing_docs)]

mod compiler;
mod demands;
mod error;
mod frames;
mod input;
mod inspection;
mod jit;
mod job;
mod optimizer;
mod options;
mod pipeline;
mod plugin;
mod report;
mod subtargets;
mod warnings;
mod workers;

pub use compiler::Compiler;
pub use error::{Error, ErrorKind, Place, Result};
pub use input::Input;
pub use jit::{Code, Imports, Resolver};
pub use job::{Output, verify};
pub use options::{CodeModel, Contraction, FileType, FramePointer, Options};
pub use pipeline::STAGES;
pub use plugin::Manifest;
pub use warnings::{Warning, WarningKind};

/// What `host` and the conformance kit need. It is no part of this library's promise.
#[doc(hidden)]
pub mod internal {
    pub use crate::{
        demands::{Row, Subject, Treatment},
        inspection::Inspection,
        plugin::{HOST, architecture},
        report::LISTED_STAGES,
        workers::map,
    };
}
