//! One thread: its calls, registers and local memory, and the loop that executes operations.
//!
//! Registers and local memory are stacks that grow upward; the running call owns the top of each.

use std::collections::VecDeque;

use super::{Device, system};
use crate::memory::{Access, LOCAL_BASE, LOCAL_LIMIT, Space, little_endian};
use crate::program::{
    AsyncCopy, Barrier, Call, Collective, Function, Operation, Place, Slot, Special, WARP_SIZE, WarpRoutine,
};
use crate::{Error, Fallible, POISON};

/// How many branches a thread takes before the next has its turn.
const TURN: u64 = 1024;
const CALL_DEPTH_LIMIT: usize = 1 << 18;
const REGISTER_LIMIT: usize = 1 << 25;

#[derive(Clone, Copy)]
pub enum State<'a> {
    Ready,
    AtCollective(&'a Collective),
    AtRoutine(&'a WarpRoutine),
    /// Waiting for the rest of its warp to reach the barrier.
    AtBarrier(&'a Barrier),
    /// Counted by the barrier, and waiting for other warps.
    InBarrier(&'a Barrier),
    Exited,
}

#[derive(Clone, Copy)]
struct Frame<'a> {
    function: &'a Function,
    /// The next operation.
    position: usize,
    first_register: usize,
    /// The offset of the frame in local memory.
    start: usize,
    /// The size of local memory before the call.
    caller_top: usize,
}

/// Shared addresses, and the bytes that `cp.async` has yet to put there.
type CopyGroup = Vec<(u64, Vec<u8>)>;

pub struct Thread<'a> {
    pub state: State<'a>,
    /// What the outermost function returned.
    pub result: Vec<u8>,
    index: usize,
    coordinates: [u32; 3],
    frame: Frame<'a>,
    callers: Vec<(Frame<'a>, &'a Call)>,
    registers: Vec<u64>,
    stack: Vec<u8>,
    /// Arguments or results on their way between two frames.
    in_transit: Vec<u8>,
    open_copies: CopyGroup,
    committed_copies: VecDeque<CopyGroup>,
}

fn check_sizes(function: &Function, what: &str, wanted: &[Place], given: &[Place]) -> Fallible {
    let sizes = |places: &[Place]| places.iter().map(|place| place.size()).collect::<Vec<_>>();
    if wanted.len() == given.len() && wanted.iter().zip(given).all(|(a, b)| a.size() == b.size()) {
        return Ok(());
    }
    Err(format!("`{}` has {what} of {:?} bytes, and the call {:?}", function.name, sizes(wanted), sizes(given)))
}

impl<'a> Thread<'a> {
    pub fn new(
        device: &Device,
        function: &'a Function,
        arguments: &[&[u8]],
        index: usize,
        coordinates: [u32; 3],
    ) -> Fallible<Self> {
        let mut thread = Self {
            state: State::Ready,
            result: Vec::new(),
            index,
            coordinates,
            frame: Frame { function, position: 0, first_register: 0, start: 0, caller_top: 0 },
            callers: Vec::new(),
            registers: Vec::new(),
            stack: Vec::new(),
            in_transit: arguments.concat(),
            open_copies: Vec::new(),
            committed_copies: VecDeque::new(),
        };
        thread.enter(device, function)?;
        Ok(thread)
    }

    /// The registers of the running call.
    pub fn registers(&mut self) -> &mut [u64] {
        &mut self.registers[self.frame.first_register..]
    }

    pub fn get(&self, slot: Slot) -> u64 {
        self.registers[self.frame.first_register + slot as usize]
    }

    pub fn set(&mut self, slot: Slot, value: u64) {
        self.registers[self.frame.first_register + slot as usize] = value;
    }

    /// Orders threads by which should go first if they are to meet again: deeper calls, then earlier code.
    pub fn progress(&self) -> (isize, usize) {
        (-(self.callers.len() as isize), self.frame.position)
    }

    /// An error at the operation last begun.
    pub fn error(&self, device: &Device, cause: &str) -> Error {
        let Frame { function, position, .. } = self.frame;
        let cause =
            format!("{cause} (in `{}`, block {:?}, thread {:?})", function.name, device.block, self.coordinates);
        Error { line: Some(function.lines[position.saturating_sub(1)]), cause }
    }

    /// Runs until the thread waits, exits or has had its turn.
    pub fn run(&mut self, device: &mut Device<'a>) -> Fallible {
        let end_of_turn = device.branches + TURN;
        while matches!(self.state, State::Ready) && device.branches < end_of_turn {
            if let Some(operation) = self.run_simple_operations(device, end_of_turn)? {
                self.execute(device, operation)?;
            }
        }
        if device.branches > device.branch_limit {
            // The thread has just branched, so blame the operation that it would begin next.
            self.frame.position += usize::from(matches!(self.state, State::Ready));
            return Err(format!("still running after {} branches", device.branch_limit));
        }
        Ok(())
    }

    /// The hot loop. It ends with the turn, or hands back an operation that needs more than registers and memory.
    fn run_simple_operations(&mut self, device: &mut Device, end_of_turn: u64) -> Fallible<Option<&'a Operation>> {
        let Frame { function, mut position, first_register, .. } = self.frame;
        let (registers, stack) = (&mut self.registers[first_register..], &mut self.stack[..]);
        let outcome = loop {
            let operation = &function.code[position];
            position += 1;
            match operation {
                Operation::Compute { formula, mode, result, sources: [a, b, c, d] } => {
                    let get = |slot: &Slot| registers[*slot as usize];
                    registers[*result as usize] = formula(mode, [get(a), get(b), get(c), get(d)]);
                }
                Operation::Load { ty, align, address, result } => {
                    let access = Access::read(address.space, address.locate(registers), ty.bytes() as usize);
                    match device.memory.access(stack, Access { align: (*align).into(), ..access }) {
                        Ok(bytes) => registers[*result as usize] = ty.extend(little_endian(bytes)),
                        Err(cause) => break Err(cause),
                    }
                }
                Operation::Store { ty, align, address, value } => {
                    let access = Access::read(address.space, address.locate(registers), ty.bytes() as usize);
                    match device.memory.access(stack, Access { align: (*align).into(), is_write: true, ..access }) {
                        Ok(bytes) => bytes.copy_from_slice(&registers[*value as usize].to_le_bytes()[..bytes.len()]),
                        Err(cause) => break Err(cause),
                    }
                }
                Operation::Branch { condition, when, label } => {
                    if (registers[*condition as usize] & 1 == 1) == *when {
                        position = function.labels[*label as usize] as usize;
                        device.branches += 1;
                        if device.branches >= end_of_turn {
                            break Ok(None);
                        }
                    }
                }
                _ => break Ok(Some(operation)),
            }
        };
        self.frame.position = position;
        outcome
    }

    fn execute(&mut self, device: &mut Device<'a>, operation: &'a Operation) -> Fallible {
        match operation {
            Operation::BranchIndexed { index, labels } => {
                let index = self.get(*index) as u32;
                let label = labels.get(index as usize).ok_or_else(|| format!("out-of-range branch index {index}"))?;
                self.frame.position = self.frame.function.labels[*label as usize] as usize;
                device.branches += 1;
            }
            Operation::Call(call) => self.call(device, call)?,
            Operation::Return => self.leave(),
            Operation::Exit => self.state = State::Exited,
            Operation::Fail(cause) => return Err(cause.to_string()),
            Operation::CheckAtomic(address) => {
                let (space, _) = Space::of_generic(address.locate(self.registers()));
                if !matches!(space, Space::Global | Space::Shared) {
                    return Err(format!("an atomic access to {} memory", format!("{space:?}").to_lowercase()));
                }
            }
            Operation::Allocate { result, size, align } => {
                let start = self.grow_stack(self.get(*size), *align)?;
                self.set(*result, LOCAL_BASE + start as u64);
            }
            Operation::SaveStack(result) => self.set(*result, LOCAL_BASE + self.stack.len() as u64),
            Operation::RestoreStack(saved) => {
                let top = u64::from(self.get(*saved) as u32).wrapping_sub(LOCAL_BASE) as usize;
                if !(self.frame.start + self.frame.function.frame_size as usize..=self.stack.len()).contains(&top) {
                    return Err("`stackrestore` of a value that `stacksave` did not give in this call".into());
                }
                self.stack.truncate(top);
            }
            Operation::Clock(result) => {
                device.branches += 1;
                self.set(*result, device.branches);
            }
            Operation::CopyAsync(copy) => self.start_copy(device, copy)?,
            Operation::CommitCopies => self.committed_copies.push_back(std::mem::take(&mut self.open_copies)),
            Operation::AwaitCopies { pending } => {
                let due = self.committed_copies.len().saturating_sub(*pending as usize);
                for (address, bytes) in self.committed_copies.drain(..due).flatten() {
                    let access = Access::read(Space::Shared, address, bytes.len());
                    device.memory.access(&mut [], access)?.copy_from_slice(&bytes);
                }
            }
            Operation::Collective(collective) => self.state = State::AtCollective(collective),
            Operation::Barrier(barrier) => self.state = State::AtBarrier(barrier),
            Operation::Routine(routine) => routine(self.registers(), device.memory)?,
            Operation::WarpRoutine(routine) => self.state = State::AtRoutine(&**routine),
            Operation::Compute { .. } | Operation::Load { .. } | Operation::Store { .. } | Operation::Branch { .. } => {
                unreachable!("the hot loop executes these")
            }
        }
        Ok(())
    }

    /// The bytes arrive only when they are waited for, so that a missing wait shows.
    fn start_copy(&mut self, device: &mut Device, copy: &AsyncCopy) -> Fallible {
        let registers = &self.registers[self.frame.first_register..];
        let (to, from) = (copy.to.locate(registers), copy.from.locate(registers));
        let (size, mut bytes) = (self.get(copy.source_size) as u32 as usize, vec![0; copy.size]);
        device.memory.access(&mut [], Access { is_write: true, ..Access::read(Space::Shared, to, copy.size) })?;
        if size > 0 {
            let part = bytes.get_mut(..size).ok_or("the source of `cp.async` is larger than the copy")?;
            let access = Access { size, ..Access::read(Space::Global, from, copy.size) };
            part.copy_from_slice(device.memory.access(&mut [], access)?);
        }
        self.open_copies.push((to, bytes));
        Ok(())
    }

    /// Adds poisoned bytes to local memory and gives their offset.
    fn grow_stack(&mut self, size: u64, align: u64) -> Fallible<usize> {
        let start = (self.stack.len() as u64).next_multiple_of(align);
        if start.saturating_add(size) > LOCAL_LIMIT {
            return Err("stack overflow".into());
        }
        self.stack.resize((start + size) as usize, POISON);
        Ok(start as usize)
    }

    fn send(&mut self, places: &[Place]) {
        self.in_transit.clear();
        for &place in places {
            match place {
                Place::Frame { offset, size } => {
                    self.in_transit.extend(&self.stack[self.frame.start + offset..][..size])
                }
                Place::Register { slot, size } => self.in_transit.extend(&self.get(slot).to_le_bytes()[..size]),
                Place::Kernel { .. } => {}
            }
        }
    }

    fn receive(&mut self, places: &[Place]) {
        let mut start = 0;
        for &place in places {
            let bytes = &self.in_transit[start..][..place.size()];
            start += bytes.len();
            match place {
                Place::Frame { offset, size } => self.stack[self.frame.start + offset..][..size].copy_from_slice(bytes),
                Place::Register { slot, .. } => self.set(slot, little_endian(bytes)),
                Place::Kernel { .. } => {}
            }
        }
    }

    fn call(&mut self, device: &mut Device<'a>, call: &'a Call) -> Fallible {
        let function = device.program.function_at(self.get(call.callee))?;
        device.branches += 1;
        self.send(&call.arguments);
        if function.code.is_empty() {
            let value = system::call(device, &mut self.stack, &function.name, &self.in_transit)?;
            self.in_transit = value.to_le_bytes().into();
            self.in_transit.resize(call.results.iter().map(|place| place.size()).sum(), POISON);
            self.receive(&call.results);
            return Ok(());
        }
        check_sizes(function, "parameters", &function.parameters, &call.arguments)?;
        if !call.results.is_empty() {
            check_sizes(function, "results", &function.results, &call.results)?;
        }
        self.callers.push((self.frame, call));
        self.enter(device, function)
    }

    /// Starts a call whose arguments are in transit.
    fn enter(&mut self, device: &Device, function: &'a Function) -> Fallible {
        let (caller_top, first_register) = (self.stack.len(), self.registers.len());
        if self.callers.len() > CALL_DEPTH_LIMIT || first_register > REGISTER_LIMIT {
            return Err("stack overflow".into());
        }
        let start = self.grow_stack(function.frame_size, function.frame_align)?;
        self.frame = Frame { function, position: 0, first_register, start, caller_top };
        self.registers.extend_from_slice(&function.registers);
        for &slot in &function.frame_slots {
            self.set(slot, self.get(slot).wrapping_add(LOCAL_BASE + start as u64));
        }
        for &(special, slot) in &function.special_slots {
            self.set(slot, self.special(device, special).into());
        }
        self.receive(&function.parameters);
        Ok(())
    }

    fn leave(&mut self) {
        self.send(&self.frame.function.results);
        self.registers.truncate(self.frame.first_register);
        self.stack.truncate(self.frame.caller_top);
        if let Some((frame, call)) = self.callers.pop() {
            self.frame = frame;
            self.receive(&call.results);
        } else {
            self.result = std::mem::take(&mut self.in_transit);
            self.state = State::Exited;
        }
    }

    fn special(&self, device: &Device, special: Special) -> u32 {
        let lane = (self.index % WARP_SIZE) as u32;
        match special {
            Special::Thread(axis) => self.coordinates[axis],
            Special::Threads(axis) => device.grid.threads[axis],
            Special::Block(axis) => device.block[axis],
            Special::Blocks(axis) => device.grid.blocks[axis],
            Special::Lane => lane,
            Special::Warp => (self.index / WARP_SIZE) as u32,
            Special::LaneMask(parts) => {
                let masks = [(1 << lane) - 1, 1 << lane, !1 << lane];
                (0..3).filter(|part| parts >> part & 1 == 1).map(|part| masks[part]).sum()
            }
            Special::DynamicSharedSize => device.grid.shared_bytes,
        }
    }
}
