//! Bulk copies, and the barriers in shared memory that count threads and bytes.

use super::Decoder;
use super::access::{ORDERINGS, SCOPES};
use crate::Fallible;
use crate::memory::{BulkCopy, Memory, Space, little_endian};
use crate::program::Address;
use crate::types::{Kind, Type};

/// The limit of each count of a barrier.
const COUNT_LIMIT: i64 = 1 << 20;

/// An `mbarrier`. A phase ends when no arrival and no byte is pending.
#[derive(Clone, Copy)]
struct Barrier {
    phase: u64,
    expected: i64,
    pending: i64,
    /// Below zero if bytes arrive before they are expected.
    bytes: i64,
}

impl Barrier {
    fn unpack(bits: u64) -> Self {
        let count = |shift: u32| (bits >> shift) as i64 % COUNT_LIMIT;
        Self { phase: bits & 1, expected: count(1), pending: count(21), bytes: bits as i64 >> 41 }
    }

    fn pack(self) -> u64 {
        self.phase | (self.expected << 1 | self.pending << 21 | self.bytes << 41) as u64
    }

    /// Changes the barrier at a shared address, and gives its earlier state.
    fn update(memory: &mut Memory, address: u64, change: impl FnOnce(&mut Self)) -> Fallible<Self> {
        let place = memory.span(Space::Shared, address, 8, 8)?;
        let old = Self::unpack(little_endian(place));
        let mut new = old;
        change(&mut new);
        if ![new.expected, new.pending, new.bytes.abs()].iter().all(|count| (0..COUNT_LIMIT).contains(count)) {
            return Err("an `mbarrier` that is not initialized, or one of whose counts is out of range".into());
        }
        if new.pending == 0 && new.bytes == 0 {
            (new.phase, new.pending) = (new.phase ^ 1, new.expected);
        }
        place.copy_from_slice(&new.pack().to_le_bytes());
        Ok(old)
    }

    /// Completes the copies that report to a barrier, and gives its phase.
    fn phase(memory: &mut Memory, address: u64) -> Fallible<u64> {
        for BulkCopy { to, bytes, .. } in
            memory.in_flight.extract_if(.., |copy| copy.barrier == address).collect::<Vec<_>>()
        {
            memory.span(Space::Shared, to, bytes.len(), 16)?.copy_from_slice(&bytes);
            Self::update(memory, address, |barrier| barrier.bytes -= bytes.len() as i64)?;
        }
        Ok(Self::update(memory, address, |_| {})?.phase)
    }
}

/// An address in shared memory, which may be given as a generic one.
fn shared(address: Address, registers: &[u64]) -> u64 {
    let window = if address.space == Space::Generic { Space::Shared.window() } else { 0 };
    address.locate(registers).wrapping_sub(window)
}

impl Decoder<'_, '_> {
    pub fn memory_barrier(&mut self) -> Fallible {
        let (ty, space) = (self.main_type()?, self.take_with(Space::parse).unwrap_or(Space::Generic));
        self.take_any(&ORDERINGS);
        self.take_any(&SCOPES);
        if self.take("pending_count") {
            return self.simple(Type::U32, &[ty], |_, [state, ..]| Barrier::unpack(state).pending as u64);
        }
        if self.take_any(&["test_wait", "try_wait"]).is_some() {
            let (result, address) = (self.result(Type::PREDICATE)?, self.address(space, 8)?);
            let awaited = if self.take("parity") { self.source(Type::U32)? } else { self.source(ty)? };
            self.has_operand().then(|| self.source(Type::U32)).transpose()?;
            return self.routine(move |registers, memory| {
                let phase = Barrier::phase(memory, shared(address, registers))?;
                registers[result as usize] = (phase ^ registers[awaited as usize]) & 1;
                Ok(())
            });
        }
        let arrival = self.take_any(&["arrive", "arrive_drop"]);
        let action = self.take_with(|word| {
            ["init", "inval", "expect_tx", "complete_tx", "noComplete"].into_iter().find(|&known| known == word)
        });
        let result = if arrival.is_some() { self.result(ty)? } else { self.scratch() };
        let address = self.address(space, 8)?;
        let count = if self.has_operand() { self.source(Type::U32)? } else { self.reader.constant_slot(1) };
        self.routine(move |registers, memory| {
            let (address, count) = (shared(address, registers), i64::from(registers[count as usize] as u32));
            if action == Some("inval") {
                memory.span(Space::Shared, address, 8, 8)?.fill(crate::POISON);
                return Ok(());
            }
            let old = Barrier::update(memory, address, |barrier| {
                match action {
                    Some("init") => *barrier = Barrier { phase: 0, expected: count, pending: count, bytes: 0 },
                    Some("expect_tx") => barrier.bytes += count,
                    Some("complete_tx") => barrier.bytes -= count,
                    _ => {}
                }
                if let Some(drops) = arrival {
                    let arrivals = if action == Some("expect_tx") { 1 } else { count };
                    barrier.pending -= arrivals;
                    barrier.expected -= arrivals * drops as i64;
                }
            })?;
            registers[result as usize] = old.pack();
            Ok(())
        })
    }

    pub fn bulk(&mut self) -> Fallible {
        self.take("bulk");
        if self.opcode == "st" {
            return self.clear();
        }
        self.require(&["async"])?;
        // A copy to global memory is done at once, so there is nothing to wait for.
        if self.take_any(&["commit_group", "wait_group", "prefetch"]).is_some() {
            self.skip_rest();
            return Ok(());
        }
        let mut space = || self.take_with(Space::parse).ok_or("missing state space");
        let (to, from) = (space()?, space()?);
        self.require(&[if to == Space::Shared { "mbarrier::complete_tx::bytes" } else { "bulk_group" }])?;
        let (to, from, size) = (self.address(to, 0)?, self.address(from, 0)?, self.source(Type::U32)?);
        let barrier = (to.space == Space::Shared).then(|| self.address(Space::Shared, 8)).transpose()?;
        self.take_hints().then(|| self.source(Type::U64)).transpose()?;
        let mask =
            if self.take("cp_mask") { self.source(Type::new(Kind::Bits, 16))? } else { self.reader.constant_slot(!0) };
        self.routine(move |registers, memory| {
            let size = registers[size as usize] as u32 as usize;
            if !size.is_multiple_of(16) {
                return Err(format!("cannot copy {size} bytes in bulk"));
            }
            let bytes = memory.span(from.space, from.locate(registers), size, 16)?.to_vec();
            let destination = memory.span(to.space, to.locate(registers), size, 16)?;
            if let Some(barrier) = barrier {
                memory.in_flight.push(BulkCopy { barrier: barrier.locate(registers), to: to.locate(registers), bytes });
            } else {
                let chosen = (0..size).filter(|offset| registers[mask as usize] >> (offset % 16) & 1 == 1);
                chosen.for_each(|offset| destination[offset] = bytes[offset]);
            }
            Ok(())
        })
    }

    /// `st.bulk`, which can only store zeros.
    fn clear(&mut self) -> Fallible {
        self.take("weak");
        let space = self.take_with(Space::parse).unwrap_or(Space::Generic);
        let (address, size) = (self.address(space, 0)?, self.source(Type::U64)?);
        if self.immediate()? != 0 {
            return Err("a value other than zero".into());
        }
        self.routine(move |registers, memory| {
            memory.span(Space::Shared, shared(address, registers), registers[size as usize] as usize, 8)?.fill(0);
            Ok(())
        })
    }
}
