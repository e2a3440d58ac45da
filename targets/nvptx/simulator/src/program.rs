//! A decoded module: the few operations into which every instruction is broken.
//!
//! Every operand is a slot of the call's register file; constants, addresses of variables and special registers have
//! slots too. A thread is suspended only at a taken branch or a wait, so one instruction's operations are atomic.

use rustc_hash::FxHashMap;

use crate::memory::{FUNCTION_BASE, Memory, Space};
use crate::types::{Mode, Type};
use crate::{Fallible, POISON};

pub type Slot = u32;
/// The slot that holds the local address of the call's frame.
pub const FRAME: Slot = 0;
pub const POISON_WORD: u64 = u64::from_le_bytes([POISON; 8]);
pub const WARP_SIZE: usize = 32;

/// The meaning of an instruction that only computes a value from up to four others.
pub type Formula = fn(&Mode, [u64; 4]) -> u64;

#[derive(Clone, Copy)]
pub struct Address {
    pub space: Space,
    pub base: Slot,
    pub offset: i32,
    /// The base is a 32-bit register, so the sum wraps at 32 bits.
    pub is_short: bool,
}

impl Address {
    #[inline(always)]
    pub fn locate(&self, registers: &[u64]) -> u64 {
        let sum = registers[self.base as usize].wrapping_add(self.offset as u64);
        if self.is_short { u64::from(sum as u32) } else { sum }
    }
}

/// The meaning of an instruction that needs a thread's registers and the memory that threads share.
pub type Routine = dyn Fn(&mut [u64], &mut Memory) -> Fallible + Send + Sync;
/// The meaning of one that needs the registers of every lane of a warp.
pub type WarpRoutine = dyn Fn(&mut [&mut [u64]], &mut Memory) -> Fallible + Send + Sync;

pub enum Operation {
    Compute {
        formula: Formula,
        mode: Mode,
        result: Slot,
        sources: [Slot; 4],
    },
    Load {
        ty: Type,
        align: u8,
        address: Address,
        result: Slot,
    },
    Store {
        ty: Type,
        align: u8,
        address: Address,
        value: Slot,
    },
    /// Goes to the position that `Function::labels` gives for `label`, when `condition` equals `when`.
    Branch {
        condition: Slot,
        when: bool,
        label: u32,
    },
    BranchIndexed {
        index: Slot,
        labels: Box<[u32]>,
    },
    Call(Box<Call>),
    Return,
    Exit,
    /// Stops the run with this cause.
    Fail(Box<str>),
    /// Stops the run unless the generic address is one of global or shared memory, as an atomic access needs.
    CheckAtomic(Address),
    Allocate {
        result: Slot,
        size: Slot,
        align: u64,
    },
    SaveStack(Slot),
    RestoreStack(Slot),
    Clock(Slot),
    CopyAsync(Box<AsyncCopy>),
    CommitCopies,
    /// Completes all groups of copies but the newest `pending`.
    AwaitCopies {
        pending: u64,
    },
    Collective(Box<Collective>),
    Barrier(Box<Barrier>),
    Routine(Box<Routine>),
    /// Runs when all 32 lanes have reached it.
    WarpRoutine(Box<WarpRoutine>),
}

pub struct AsyncCopy {
    pub to: Address,
    pub from: Address,
    pub size: usize,
    pub source_size: Slot,
}

/// Where an argument or result is.
#[derive(Clone, Copy)]
pub enum Place {
    Frame { offset: usize, size: usize },
    Register { slot: Slot, size: usize },
    Kernel { size: usize, align: u64 },
}

impl Place {
    pub fn size(self) -> usize {
        let (Self::Frame { size, .. } | Self::Register { size, .. } | Self::Kernel { size, .. }) = self;
        size
    }
}

pub struct Call {
    /// Holds the function's address.
    pub callee: Slot,
    pub arguments: Vec<Place>,
    pub results: Vec<Place>,
}

/// What one lane sees of an instruction that its warp executes together.
pub struct Lanes<'a> {
    pub lane: u32,
    /// The lanes that take part.
    pub members: u32,
    /// Every lane's first source.
    pub values: &'a [u64; WARP_SIZE],
    /// This lane's sources.
    pub sources: [u64; 3],
    pub reduction: Formula,
}

/// The value and the predicate that a lane gets from an instruction of its warp.
pub type WarpFormula = fn(&Mode, &Lanes) -> (u64, bool);

pub struct Collective {
    /// Lanes meet at instructions of the same spelling, wherever those are.
    pub spelling: String,
    pub formula: WarpFormula,
    /// How `redux` combines two values.
    pub reduction: Formula,
    pub mode: Mode,
    pub results: [Slot; 2],
    pub sources: [Slot; 3],
    /// Without a mask, the lanes that happen to be at this instruction take part.
    pub mask: Option<Slot>,
}

pub struct Barrier {
    pub id: Slot,
    pub thread_count: Option<Slot>,
    /// False for `arrive`.
    pub waits: bool,
    pub predicate: Slot,
    /// Gets the number of threads whose predicate was true, and above bit 32 the number for which it was false.
    pub tally: Slot,
}

/// A special register that is constant for a thread. A number is an axis.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Special {
    Thread(usize),
    Threads(usize),
    Block(usize),
    Blocks(usize),
    Lane,
    Warp,
    /// The lanes below, at and above this one, as bits 0, 1 and 2 select them.
    LaneMask(u8),
    DynamicSharedSize,
}

#[derive(Default)]
pub struct Function {
    pub name: String,
    pub is_kernel: bool,
    /// The index of the function for which this is another name.
    pub alias_of: Option<usize>,
    pub parameters: Vec<Place>,
    pub results: Vec<Place>,
    /// Empty for a function that is only declared. Otherwise it ends with `Return`.
    pub code: Vec<Operation>,
    /// The source line of each operation.
    pub lines: Vec<u32>,
    pub labels: Vec<u32>,
    /// The register file on entry.
    pub registers: Vec<u64>,
    /// Slots to which the frame's address is added on entry.
    pub frame_slots: Vec<Slot>,
    pub special_slots: Vec<(Special, Slot)>,
    pub frame_size: u64,
    pub frame_align: u64,
    pub max_threads: Option<[u32; 3]>,
    pub required_threads: Option<[u32; 3]>,
}

#[derive(Default)]
pub struct Program {
    pub functions: Vec<Function>,
    pub function_indices: FxHashMap<String, usize>,
    /// The generic addresses of the variables that the host can reach.
    pub variables: FxHashMap<String, u64>,
}

impl Program {
    pub fn defined(&self, name: &str) -> Fallible<&Function> {
        let function = self.function_indices.get(name).map(|&index| &self.functions[index]);
        function.filter(|function| !function.code.is_empty()).ok_or_else(|| format!("`{name}` is not defined"))
    }

    pub fn function_address(index: usize) -> u64 {
        FUNCTION_BASE + 16 * index as u64
    }

    pub fn function_at(&self, address: u64) -> Fallible<&Function> {
        let function = self.functions.get((address.wrapping_sub(FUNCTION_BASE) / 16) as usize);
        function
            .map(|function| function.alias_of.map_or(function, |index| &self.functions[index]))
            .filter(|function| address.is_multiple_of(16) && !function.is_kernel)
            .ok_or_else(|| format!("call of {address:#x}, which is not a device function"))
    }
}
