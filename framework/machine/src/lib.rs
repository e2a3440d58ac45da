//! Machine functions, and the passes that take them from selection to their final order.
//!
//! Nothing here knows a target or calls one: all it knows of a machine is a [`Description`].

mod allocate;
mod check;
mod description;
mod flow;
mod function;
mod mask;
mod print;
mod tables;

pub use allocate::Allocator;
pub use description::{ClassFacts, Description, InstructionFacts, RegisterFacts};
pub use flow::{ControlFlow, Loop, LoopId};
pub use function::{BlockData, BlockFlags, Edge, Function, InstructionData, Origin, Span};
pub use mask::Mask;
pub use tables::{BlockAddress, Frame, JumpTable, PoolEntry, Tables};
