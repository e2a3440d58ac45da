//! Machine functions, and the passes that take them from selection to their final order.
//!
//! Nothing here knows a target or calls one: all it knows of a machine is a [`Description`].

mod allocate;
mod check;
pub mod debug;
mod description;
mod failure;
mod frame;
mod function;
mod kinds;
mod layout;
mod mask;
mod optimize;
mod print;
mod stages;
mod tables;
mod verify;

pub use allocate::{Allocator, Effort};
pub use description::{ClassFacts, Description, RegisterFacts};
pub use failure::{Blame, Failure};
pub use frame::{FramePlan, FramePointerPolicy, FrameRequests, USUAL_STACK_ALIGNMENT};
pub use function::{BlockData, BlockFlags, Edge, Function, InstructionData, Origin};
pub use kinds::Kinds;
pub use layout::{CallSite, FinalCode, Layout};
pub use mask::Mask;
pub use optimize::{FREEZES, Optimizer};
pub use stages::{Hooks, MachineMemory, MachineStages};
pub use tables::{BlockAddress, Exposure, Frame, JumpTable, PoolEntry, Tables};
pub use tenon_flow::{ControlFlow, LoopId, Span, renew};
