//! LLVM IR for a back end: the text and bitcode readers, the data layout, the verifier and a library linker.
//!
//! [`Module::read`] reads everything but the function bodies, which it only locates. Any number of threads then
//! call [`Module::read_body`], each with a [`Body`] of its own that it reuses. A [`View`] answers questions about
//! types, constants, instructions and metadata, wherever they are stored.
//!
//! ```
//! use tenon_ir::{Body, Module, Opcode};
//!
//! let module = Module::read("one.ll", b"define i32 @one() { ret i32 1 }")?;
//! let mut body = Body::default();
//! for function in module.definitions() {
//!     module.read_body(function, &mut body)?;
//!     assert_eq!(body.instructions()[0].opcode, Opcode::Ret);
//! }
//! # Ok::<(), tenon_ir::Error>(())
//! ```
//!
//! The same module as text and as bitcode has the same globals, blocks and instructions in the same order. The
//! numbers of types, constants and metadata differ, so they may serve as keys but never as a sort order.

mod annotations;
mod attributes;
mod bitcode;
mod body;
mod builder;
mod constants;
mod debug;
mod dependencies;
pub mod draft;
mod error;
mod global;
mod ids;
mod instruction;
mod intrinsic;
mod layout;
pub mod limits;
mod link;
mod marks;
mod metadata;
mod module;
mod operation;
mod pool;
mod predicated;
mod profile;
mod sniff;
mod text;
mod types;
mod verify;
mod view;

pub use attributes::{Attribute, AttributeList, Attributes, MemoryEffects, Range};
pub use body::Body;
pub use constants::{Constant, InlineAsm};
pub use debug::{
    DebugNode, DebugRecord, Decoder, EmissionKind, Field, Location, NodeKind, Quantity, RecordKind, SourceFile,
    operation as debug_operation,
};
pub use error::{Error, Position, Result};
pub use global::{
    CallingConvention, Comdat, ComdatSelection, Function, Global, GlobalKind, Linkage, ThreadLocalModel,
    UnnamedAddress, Variable, Visibility,
};
pub use ids::{
    BlockId, ComdatId, ConstantId, GlobalId, InstructionId, LocationId, MetadataId, TypeId, Value, ValueKind,
};
pub use instruction::{AtomicOperation, Flags, FloatPredicate, Instruction, IntPredicate, Opcode, Ordering, TailKind};
pub use intrinsic::Intrinsic;
pub use layout::{DataLayout, LayoutTolerance};
pub use marks::Marks;
pub use metadata::Metadata;
pub use module::Module;
pub use operation::{Access, Blocks, Bundle, Call, Callee, Operation, Pairs};
pub use pool::Tables;
pub use predicated::Unpredicated;
pub use profile::Thresholds;
pub use types::{FloatKind, FunctionType, Type};
pub use view::View;
