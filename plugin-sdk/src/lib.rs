//! What the author of a Tenon target imports.
//!
//! A target is a type that implements [`Target`], and with it [`Lower`], [`Legalize`] and [`Select`].
//! [`register_target!`] makes it known, and [`export_plugin!`] turns a `cdylib` crate into a plugin that offers every
//! target linked into it.

mod adapter;
mod builder;
mod description;
mod error;
mod graph;
mod options;
mod registry;
mod selector;
pub mod table;
mod target;

pub use builder::Builder;
pub use description::{Actions, Description};
pub use error::{Error, Result};
pub use graph::Graph;
pub use options::Options;
pub use selector::Selector;
pub use target::{Call, Legalize, Lower, Select, Target};
pub use tenon_abi::{
    Access, Action, Block, CallFlags, Condition, Constraint, ConstraintKind, Flags, Instruction, KnownBits, Node,
    Opcode, Operand, OperandKind, Ordering, Parameter, ParameterFlags, Piece, Properties, Register, RegisterClass,
    RegisterSet, Scope, Setting, Signature, Slot, SlotFacts, SlotKind, Symbol, SymbolFacts, SymbolFlags, SymbolKind,
    Text, ThreadLocalModel, Traits, Type, Value,
};

/// What the macros and the host need. It is no part of the SDK's promise.
#[doc(hidden)]
pub mod private {
    pub use inventory;
    pub use tenon_abi::Entry;

    pub use crate::registry::{Registration, manifest_bytes, plugin_targets, registered_targets};
}
