//! Everything that crosses the boundary between Tenon and its target plugins.
//!
//! Whatever is released here is frozen, names and constants' values included. Open sets are therefore integer
//! newtypes with constants, never enums, and the boundary grows only by new interfaces under new ids. Plugin authors
//! use `tenon-sdk`, which keeps `abi_stable` out of their sight.

#![deny(missing_docs)]
#![allow(unsafe_code, non_local_definitions, reason = "abi_stable's macros expand to both")]

#[macro_use]
mod macros;

mod call;
mod description;
mod dwarf;
mod emit;
mod encode;
mod finish;
mod host;
mod interfaces;
pub mod key;
mod machine;
mod node;
mod object_services;
mod opcode;
mod plugin;
mod relocate;
mod services;
mod symbol;
mod types;

pub use call::*;
pub use description::*;
pub use dwarf::*;
pub use emit::*;
pub use encode::*;
pub use finish::*;
pub use host::*;
pub use interfaces::*;
pub use machine::*;
pub use node::*;
pub use object_services::*;
pub use opcode::{Family, Opcode, Shape, Traits};
pub use plugin::*;
pub use relocate::*;
pub use services::*;
pub use symbol::*;
pub use types::Type;
