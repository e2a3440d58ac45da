//! Takes a module through the first two phases of the optimizer, on all cores. The third is a part of compiling each function.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tenon_abi::Setting;
use tenon_ir::{GlobalId, Module};
use tenon_optimize::{Optimizer, PASSES, Settings, Worker};

use crate::{ErrorKind, Options, Result, error::invalid, plugin::Subtarget, report::Times, workers};

/// Optimizes all bodies and drops the globals that are then unused, if the options or the libraries call for that.
pub(crate) fn optimize(
    module: &mut Module<'_>,
    subtarget: &Subtarget,
    options: &Options,
    (listings, times): (&mut String, &mut Times),
) -> Result<Option<Optimizer>> {
    if let Some(unknown) = options.skipped_passes.iter().find(|pass| !PASSES.contains(&pass.as_str())) {
        let message = format!("the optimizer has no pass `{}`; it has {}", unknown.escape_debug(), PASSES.join(", "));
        return Err(ErrorKind::Options.error(message));
    }
    if !options.optimize && !tenon_optimize::has_mandatory_inlining(module) {
        return Ok(None);
    }
    let settings = Settings {
        is_full: options.optimize,
        is_parallel: subtarget.tables.setting(Setting::KERNEL_CONVENTION).is_some(),
        queries: subtarget.tables.queries.clone(),
        verifies_passes: options.verify_stages,
        times_passes: options.time_stages,
        lists_changes: options.print_changes,
        listed_function: options.print_function.clone(),
        step_limit: options.step_limit,
        skipped_passes: options.skipped_passes.clone(),
    };
    let mut optimizer = Optimizer::new(module, settings).map_err(invalid)?;
    let functions: Vec<_> = module.definitions().collect();
    let phase = Phase { module, optimizer: &optimizer, options };
    let prepared = phase.run(functions.len(), listings, times, |worker, index| {
        let id = functions[index];
        guarded(module, id, || worker.prepare(id))?.map_err(|error| invalid(error).in_function(&module.global(id).name))
    })?;
    let count = optimizer.plan(module, prepared);
    let phase = Phase { module, optimizer: &optimizer, options };
    phase.run(count, listings, times, |worker, rank| {
        worker.function_at(rank).map_or(Ok(()), |id| guarded(module, id, || worker.optimize(rank)))
    })?;
    optimizer.conclude(module);
    Ok(Some(optimizer))
}

struct Phase<'a> {
    module: &'a Module<'a>,
    optimizer: &'a Optimizer,
    options: &'a Options,
}

impl<'a> Phase<'a> {
    fn run<T: Send + Sync>(
        &self,
        count: usize,
        listings: &mut String,
        times: &mut Times,
        job: impl Fn(&mut Worker<'a>, usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let (results, workers) = workers::map(count, self.options.threads(), |worker: &mut Option<_>, index| {
            let worker = worker.get_or_insert_with(|| Worker::new(self.module, self.optimizer));
            job(worker, index).map(|result| (result, worker.take_listings()))
        })?;
        workers.iter().flatten().flat_map(Worker::times).for_each(|&(pass, time)| times.add(pass, time));
        listings.extend(results.iter().map(|result| result.1.as_str()));
        Ok(results.into_iter().map(|result| result.0).collect())
    }
}

/// Blames Tenon, and names the function, for a panic of the optimizer.
pub(crate) fn guarded<T>(module: &Module<'_>, id: GlobalId, work: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let (global, cause) = (module.global(id), tenon_abi::panic_message(&*panic));
        let message = format!("{}: internal error while optimizing {}: {cause}", module.name(), global.display_name());
        ErrorKind::Internal.error(message).in_function(&global.name)
    })
}

/// What a search for a wrong step needs to be told.
pub(crate) fn report_steps(optimizer: &Optimizer, limit: u64) -> String {
    match optimizer.steps() {
        Some((count, last)) if !last.is_empty() => {
            format!("; the optimizer took {limit} of {count} steps; the last was {last}\n")
        }
        Some((count, _)) => format!("; the optimizer took {} of {count} steps\n", limit.min(count)),
        None => String::new(),
    }
}
