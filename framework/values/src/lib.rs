//! What the IR's types, constants and globals are to a machine: pieces and signatures, bytes and addresses, and the facts
//! that decide how code reaches a symbol. Code generation and output both count on the same answers.

mod caught;
mod contents;
mod facts;
mod objects;
mod operations;
mod signature;

pub use caught::{CaughtTypes, filter, landing_pad, type_info};
pub use contents::{Address, Base, Contents, Sum};
pub use facts::symbol_facts;
pub use objects::{base_and_offset, bytes_left, constant_offset, is_interposable, object_size};
pub use operations::{graph_opcode, integer_condition, intrinsic_opcode};
pub use signature::{OwnedSignature, flatten, piece_count, value_type};
