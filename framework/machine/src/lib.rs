//! Machine functions, and the passes that take them from selection to their final order.
//!
//! Nothing here knows a target or calls one: all it knows of a machine is a [`Description`].

mod allocate;
mod check;
mod description;
mod frame;
mod function;
mod layout;
mod mask;
mod optimize;
mod print;
mod tables;
mod verify;

pub use allocate::Allocator;
pub use description::{ClassFacts, Description, InstructionFacts, RegisterFacts};
pub use frame::FrameUse;
pub use function::{BlockData, BlockFlags, Edge, Function, InstructionData, Origin};
pub use layout::Layout;
pub use mask::Mask;
pub use optimize::{FREEZES, Optimizer};
pub use tables::{BlockAddress, Exposure, Frame, JumpTable, PoolEntry, Tables};
pub use tenon_flow::{ControlFlow, LoopId, Span};
