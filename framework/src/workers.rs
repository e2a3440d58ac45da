//! Runs numbered jobs on several threads, each with scratch memory of its own, with a result that does not depend on
//! how many there are.

use std::{
    cmp::Reverse,
    convert::Infallible,
    num::NonZero,
    panic::resume_unwind,
    sync::{
        Mutex, OnceLock, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

/// Expansions of very wide types nest deeply.
const STACK_BYTES: usize = 8 << 20;

/// The sizes of a batch's jobs add up to at most this, unless it has only one. Each counts as at least the second.
const BATCH_SIZE: usize = 4096;
const LEAST_SIZE: usize = 64;

/// The results of jobs `0..count` in order, and each worker's scratch; or the error of the lowest job that failed.
/// The jobs start in that order too.
pub fn map<Scratch: Default + Send, T: Send + Sync, E: Send + Sync>(
    count: usize,
    threads: usize,
    job: impl Fn(&mut Scratch, usize) -> Result<T, E> + Sync,
) -> Result<(Vec<T>, Vec<Scratch>), E> {
    run(count, threads, job, || {})
}

/// Runs jobs `0..count`, which give nothing.
pub(crate) fn for_each(count: usize, threads: usize, job: impl Fn(usize) + Sync) {
    let Ok(_) = map(count, threads, |(), index| {
        job(index);
        Ok::<_, Infallible>(())
    });
}

/// As [`map`], but `job` takes several numbers and gives a result for each. The results end at the lowest that `is_fatal`.
/// Large jobs start first, so that none is left to run alone at the end. If there are other threads, the caller's runs
/// `meanwhile` before it joins in.
pub(crate) fn map_in_batches<Scratch: Default + Send, T: Send + Sync>(
    sizes: &[usize],
    threads: usize,
    job: impl Fn(&mut Scratch, &[usize]) -> Vec<T> + Sync,
    is_fatal: impl Fn(usize, &T) -> bool + Sync,
    meanwhile: impl FnOnce(),
) -> (Vec<T>, Vec<Scratch>) {
    let mut order: Vec<_> = (0..sizes.len()).collect();
    order.sort_by_key(|&index| Reverse(sizes[index].max(LEAST_SIZE)));
    let threads = settle(threads, sizes.len());
    let batches = divide(&order, |index| sizes[index].max(LEAST_SIZE), threads);
    let (results, lowest_fatal): (Vec<_>, _) =
        (sizes.iter().map(|_| OnceLock::new()).collect(), AtomicUsize::new(usize::MAX));
    let work = |scratch: &mut Scratch, turn: usize| {
        let batch: Vec<_> = batches[turn].iter().copied().filter(|&index| index < lowest_fatal.load(Relaxed)).collect();
        for (&index, result) in batch.iter().zip(job(scratch, &batch)) {
            if is_fatal(index, results[index].get_or_init(|| result)) {
                lowest_fatal.fetch_min(index, Relaxed);
            }
        }
        Ok::<_, Infallible>(())
    };
    let Ok((_, scratches)) = run(batches.len(), threads, work, meanwhile);
    let results = results.into_iter().take(lowest_fatal.into_inner().saturating_add(1));
    (results.map_while(OnceLock::into_inner).collect(), scratches)
}

/// Cuts `order` into batches. For several threads they get smaller towards the end, so that all finish together.
fn divide(mut order: &[usize], size: impl Fn(usize) -> usize, threads: usize) -> Vec<&[usize]> {
    let (mut left, mut batches): (usize, _) = (order.iter().map(|&index| size(index)).sum(), Vec::new());
    while let [first, others @ ..] = order {
        let limit = if threads == 1 { BATCH_SIZE } else { BATCH_SIZE.min(left / threads.saturating_mul(2)) };
        let (mut total, mut count) = (size(*first), 1);
        while let Some(&next) = others.get(count - 1).filter(|&&next| total + size(next) <= limit) {
            (total, count) = (total + size(next), count + 1);
        }
        batches.extend(order.split_off(..count));
        left -= total;
    }
    batches
}

/// How many threads to use, where zero asks for one on each core.
fn settle(threads: usize, jobs: usize) -> usize {
    match threads {
        _ if jobs <= 1 => 1,
        0 => thread::available_parallelism().map_or(1, NonZero::get),
        _ => threads,
    }
}

fn run<Scratch: Default + Send, T: Send + Sync, E: Send + Sync>(
    count: usize,
    threads: usize,
    job: impl Fn(&mut Scratch, usize) -> Result<T, E> + Sync,
    meanwhile: impl FnOnce(),
) -> Result<(Vec<T>, Vec<Scratch>), E> {
    // Only the jobs above one that has failed are left out, so no earlier failure is hidden. One lock covers both, since a
    // job may wait for those of earlier turns.
    let queue = Mutex::new((0..count, count));
    let lock = || queue.lock().unwrap_or_else(PoisonError::into_inner);
    let take = || {
        let (turns, lowest_failed) = &mut *lock();
        turns.next().filter(|index| index < lowest_failed)
    };
    let results: Vec<_> = (0..count).map(|_| OnceLock::new()).collect();
    let work = || {
        let mut scratch = Scratch::default();
        while let Some(index) = take() {
            if results[index].get_or_init(|| job(&mut scratch, index)).is_err() {
                let (_, lowest_failed) = &mut *lock();
                *lowest_failed = index.min(*lowest_failed);
            }
        }
        scratch
    };
    let scratches = thread::scope(|scope| {
        // A thread that cannot be started leaves its share to the others.
        let start = |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).ok();
        let helpers: Vec<_> = (1..settle(threads, count).min(count)).filter_map(start).collect();
        if !helpers.is_empty() {
            meanwhile();
        }
        let own = work();
        helpers
            .into_iter()
            .map(|helper| helper.join().unwrap_or_else(|panic| resume_unwind(panic)))
            .chain([own])
            .collect()
    });
    Ok((results.into_iter().map_while(OnceLock::into_inner).collect::<Result<_, _>>()?, scratches))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_failure_is_reported_whichever_job_starts_first() {
        let sizes: Vec<usize> = (0..200).map(|index| index * 37 % 101 * (index % 7)).collect();
        let job = |_: &mut (), batch: &[usize]| batch.to_vec();
        for threads in [1, 2, 5] {
            for period in [1, 13, 199, 200, 201] {
                let mut overlaps = false;
                let is_fatal = |index: usize, _: &usize| index % period == period - 1;
                let (results, _) = map_in_batches(&sizes, threads, job, is_fatal, || overlaps = true);
                assert!(results.into_iter().eq(0..period.min(200)));
                assert_eq!(overlaps, threads > 1);
            }
        }
    }

    #[test]
    fn batches_are_bounded_and_leave_work_for_every_thread() {
        let (order, size): (Vec<_>, _) = ((0..500).collect(), |index: usize| 10_000 / (index + 1) + LEAST_SIZE);
        for threads in [1, 2, 16] {
            let batches = divide(&order, size, threads);
            assert_eq!(batches.concat(), order);
            let fits = |batch: &&[usize]| batch.iter().map(|&index| size(index)).sum::<usize>() <= BATCH_SIZE;
            assert!(batches.iter().all(|batch| batch.len() == 1 || fits(batch)));
            assert!(batches.iter().any(|batch| batch.len() > 4));
            assert!(threads == 1 || batches.iter().rev().take(threads).all(|batch| batch.len() == 1));
        }
    }
}
