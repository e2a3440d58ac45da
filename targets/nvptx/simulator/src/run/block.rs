//! Schedules the threads of one block, and completes what they wait for together.
//!
//! A thread that has exited is never waited for. Warps take turns, as do the lanes of each.

use super::thread::{State, Thread};
use super::{Device, points};
use crate::program::{Function, Lanes, POISON_WORD, WARP_SIZE};
use crate::{Error, Fallible};

const BARRIER_COUNT: usize = 16;

#[derive(Clone, Copy, Default)]
struct Arrivals {
    warps: usize,
    /// How many warps complete the barrier, if not all of them.
    expected: Option<usize>,
    tally: u64,
}

/// The lanes whose thread passes a test.
fn lanes_where(warp: &[Thread], test: impl Fn(&Thread) -> bool) -> u32 {
    (0..).zip(warp).fold(0, |lanes, (lane, thread)| lanes | u32::from(test(thread)) << lane)
}

fn live_lanes(warp: &[Thread]) -> u32 {
    lanes_where(warp, |thread| !matches!(thread.state, State::Exited))
}

/// Gives the result of the first thread.
pub fn run<'a>(device: &mut Device<'a>, function: &'a Function, arguments: &[&[u8]]) -> Result<Vec<u8>, Error> {
    let threads = points(device.grid.threads).enumerate();
    let threads = threads.map(|(index, coordinates)| Thread::new(device, function, arguments, index, coordinates));
    let mut threads = threads.collect::<Fallible<Vec<_>>>()?;
    let mut barriers = [Arrivals::default(); BARRIER_COUNT];
    let mut start = 0;
    let mut idle_warps = 0;
    let warp_count = threads.len().div_ceil(WARP_SIZE);
    while idle_warps < warp_count {
        let end = threads.len().min(start + WARP_SIZE);
        let warp = &mut threads[start..end];
        let has_run = run_warp(device, warp)?;
        let has_arrived = arrive(device, warp, &mut barriers)?;
        release_barriers(&mut threads, &mut barriers);
        idle_warps = if has_run || has_arrived { 0 } else { idle_warps + 1 };
        start = end % threads.len();
    }
    match threads.iter().find(|thread| !matches!(thread.state, State::Exited)) {
        Some(stuck) => Err(stuck.error(device, "deadlock: waiting for threads that never arrive")),
        None => Ok(std::mem::take(&mut threads[0].result)),
    }
}

/// Gives each ready lane a turn, then completes the warp's own instructions. Says whether any lane was ready.
fn run_warp<'a>(device: &mut Device<'a>, warp: &mut [Thread<'a>]) -> Result<bool, Error> {
    let mut has_run = false;
    for thread in warp.iter_mut().filter(|thread| matches!(thread.state, State::Ready)) {
        has_run = true;
        thread.run(device).map_err(|cause| thread.error(device, &cause))?;
    }
    for lane in 0..warp.len() {
        let State::AtCollective(wanted) = warp[lane].state else { continue };
        let Some(mask) = wanted.mask.map(|slot| warp[lane].get(slot) as u32) else { continue };
        if mask >> lane & 1 == 0 {
            return Err(warp[lane].error(device, &format!("the member mask {mask:#x} omits the executing lane")));
        }
        let present = lanes_where(warp, |thread| {
            matches!(thread.state, State::AtCollective(other)
                if other.spelling == wanted.spelling && other.mask.is_some_and(|slot| thread.get(slot) as u32 == mask))
        });
        if present == mask & live_lanes(warp) {
            complete(warp, present);
        }
    }
    if let State::AtRoutine(routine) = warp[0].state
        && lanes_where(
            warp,
            |thread| matches!(thread.state, State::AtRoutine(other) if std::ptr::addr_eq(other, routine)),
        ) == u32::MAX
    {
        let mut lanes: Vec<_> = warp.iter_mut().map(Thread::registers).collect();
        routine(&mut lanes, device.memory).map_err(|cause| warp[0].error(device, &cause))?;
        warp.iter_mut().for_each(|thread| thread.state = State::Ready);
    }
    converge(warp);
    Ok(has_run)
}

/// Completes an instruction without a mask once no lane can still reach it, starting with the lanes furthest behind.
fn converge(warp: &mut [Thread]) {
    if warp.iter().any(|thread| matches!(thread.state, State::Ready)) {
        return;
    }
    let waiting = warp.iter().filter_map(|thread| match thread.state {
        State::AtCollective(collective) if collective.mask.is_none() => Some((thread.progress(), collective)),
        _ => None,
    });
    if let Some((_, first)) = waiting.min_by_key(|&(progress, _)| progress) {
        let present = lanes_where(
            warp,
            |thread| matches!(thread.state, State::AtCollective(other) if std::ptr::eq(other, first)),
        );
        complete(warp, present);
    }
}

fn complete(warp: &mut [Thread], members: u32) {
    let mut values = [POISON_WORD; WARP_SIZE];
    for (lane, thread) in warp.iter().enumerate() {
        if let (1, State::AtCollective(collective)) = (members >> lane & 1, thread.state) {
            values[lane] = thread.get(collective.sources[0]);
        }
    }
    for (lane, thread) in (0..).zip(warp) {
        if let (1, State::AtCollective(collective)) = (members >> lane & 1, thread.state) {
            let sources = collective.sources.map(|slot| thread.get(slot));
            let lanes = Lanes { lane, members, values: &values, sources, reduction: collective.reduction };
            let (value, predicate) = (collective.formula)(&collective.mode, &lanes);
            thread.set(collective.results[0], value);
            thread.set(collective.results[1], predicate.into());
            thread.state = State::Ready;
        }
    }
}

/// Barriers count whole warps: this one arrives when all its live lanes are at the same barrier.
fn arrive(device: &Device, warp: &mut [Thread], barriers: &mut [Arrivals]) -> Result<bool, Error> {
    let id_of = |thread: &Thread| match thread.state {
        State::AtBarrier(barrier) => Some(thread.get(barrier.id) as u32),
        _ => None,
    };
    let Some(id) = warp.iter().find_map(id_of) else { return Ok(false) };
    if lanes_where(warp, |thread| id_of(thread) == Some(id)) != live_lanes(warp) {
        return Ok(false);
    }
    for thread in warp {
        let State::AtBarrier(barrier) = thread.state else { continue };
        let arrivals =
            barriers.get_mut(id as usize).ok_or_else(|| thread.error(device, &format!("no barrier {id}")))?;
        let count = barrier.thread_count.map(|slot| thread.get(slot) as u32 as usize);
        if count.is_some_and(|count| count == 0 || !count.is_multiple_of(WARP_SIZE)) {
            return Err(thread.error(device, "a barrier's thread count must be a positive multiple of 32"));
        }
        arrivals.expected = count.map(|count| count / WARP_SIZE);
        arrivals.tally += if thread.get(barrier.predicate) & 1 == 1 { 1 } else { 1 << 32 };
        thread.state = if barrier.waits { State::InBarrier(barrier) } else { State::Ready };
    }
    barriers[id as usize].warps += 1;
    Ok(true)
}

fn release_barriers(threads: &mut [Thread], barriers: &mut [Arrivals]) {
    for (id, arrivals) in (0..).zip(barriers).filter(|(_, arrivals)| arrivals.warps > 0) {
        let is_live = |warp: &&[Thread]| warp.iter().any(|thread| !matches!(thread.state, State::Exited));
        if arrivals.warps < arrivals.expected.unwrap_or_else(|| threads.chunks(WARP_SIZE).filter(is_live).count()) {
            continue;
        }
        for thread in threads.iter_mut() {
            if let State::InBarrier(barrier) = thread.state
                && thread.get(barrier.id) as u32 == id
            {
                thread.set(barrier.tally, arrivals.tally);
                thread.state = State::Ready;
            }
        }
        *arrivals = Arrivals::default();
    }
}
