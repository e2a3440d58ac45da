//! Runs numbered jobs on several threads, each with scratch memory of its own, with a result that does not depend on
//! how many there are.

use std::{
    num::NonZero,
    panic::resume_unwind,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

/// Expansions of very wide types nest deeply.
const STACK_BYTES: usize = 8 << 20;

/// The results of jobs `0..count` in order, and each worker's scratch; or the error of the lowest job that failed.
pub fn map<Scratch: Default + Send, T: Send + Sync, E: Send + Sync>(
    count: usize,
    threads: usize,
    job: impl Fn(&mut Scratch, usize) -> Result<T, E> + Sync,
) -> Result<(Vec<T>, Vec<Scratch>), E> {
    let next = AtomicUsize::new(0);
    let results: Vec<_> = (0..count).map(|_| OnceLock::new()).collect();
    let work = || {
        let mut scratch = Scratch::default();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            if index >= count {
                return scratch;
            }
            let result = job(&mut scratch, index);
            // Every lower job has been taken already, so stopping here cannot hide an earlier failure.
            if result.is_err() {
                next.store(count, Ordering::Relaxed);
            }
            results[index].get_or_init(|| result);
        }
    };
    let threads =
        if threads == 0 && count > 1 { thread::available_parallelism().map_or(1, NonZero::get) } else { threads };
    let scratches = thread::scope(|scope| {
        // A thread that cannot be started leaves its share to the others.
        let start = |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).ok();
        let helpers: Vec<_> = (1..threads.min(count)).filter_map(start).collect();
        let own = work();
        helpers
            .into_iter()
            .map(|helper| helper.join().unwrap_or_else(|panic| resume_unwind(panic)))
            .chain([own])
            .collect()
    });
    Ok((results.into_iter().map_while(OnceLock::into_inner).collect::<Result<_, _>>()?, scratches))
}
