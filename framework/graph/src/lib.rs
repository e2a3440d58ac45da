//! The graph of one function, and the [`Editor`] through which every stage adds to it. It is internal to the framework.
//!
//! This crate knows no stage. What inserting a node needs of one is handed to the editor as [`Hooks`].

mod combine;
mod editor;
pub mod evaluate;
mod graph;
mod target;

pub use combine::subnormals;
pub use editor::{Editor, EditorMemory, Form, Hooks, symbols::global_symbol};
pub use graph::{
    Bits, CallSite, Edge, FunctionGraph, Incoming, Printer, Values, internal, low_mask, sign_extend, tracked_width,
};
pub use target::{Interfaces, Key, TargetTables, TypeAction};

/// The choices that are not the target's.
#[derive(Clone, Copy, Debug, Default)]
pub struct GraphOptions {
    /// Whether to run the stages that only make the code better.
    pub optimize: bool,
    /// Whether the code may end up in a shared library.
    pub shared_library: bool,
    /// Whether the operating system is another than the target was written for.
    pub is_foreign_system: bool,
    /// Whether the module is known to have no `llvm.lifetime.start`.
    pub lacks_lifetimes: bool,
    /// Whether to check the graph after legalizing and after improving it.
    pub verify: bool,
    /// Overrules the `contract` flag of every floating-point operation.
    pub contract: Option<bool>,
}
