//! One compilation: what a module's functions share, taking them through the [pipeline] on all cores, and joining them in
//! input order.

use std::time::{Duration, Instant};

use tenon_emit::{Emitter, FunctionEmitter, FunctionOutput, OutputOptions};
use tenon_ir::{Attribute, Body, GlobalId, Intrinsic, LayoutTolerance, Module, View};
use tenon_machine::{Failure, Function};
use tenon_optimize::Optimizer;

use crate::{
    Contraction, FileType, Input, Options, Result, Warning,
    demands::{self, Demands},
    error::{Site, catching_panics, invalid},
    optimizer,
    pipeline::{self, Member, StageMemory},
    plugin::{LoadedTarget, Subtarget},
    report::{self, Clock, Stop, Times, Watcher},
    subtargets::Subtargets,
    warnings, workers,
};

/// What a compilation gives.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Output {
    /// The file.
    pub bytes: Vec<u8>,
    /// What the user should hear of, in the order of the functions.
    pub warnings: Vec<Warning>,
    /// The listings that the options asked for. They are for people: their form may change.
    pub listings: String,
    /// If the options asked, the time that each stage took, summed over all threads.
    pub times: Vec<(&'static str, Duration)>,
}

/// What one thread reuses from function to function.
#[derive(Default)]
struct Worker<'a> {
    optimizer: Option<tenon_optimize::Worker<'a>>,
    /// For each function of a batch.
    members: Vec<(Body, Function)>,
    stages: StageMemory,
    /// The size of the largest function that those have held.
    largest: usize,
    clock: Clock,
}

impl Worker<'_> {
    /// Makes room for `count` functions of at most this `size`. Functions come largest first, so the memory that earlier ones
    /// needed is freed from time to time, for the output to take.
    fn prepare(&mut self, count: usize, size: usize) {
        if size < self.largest / 2 && self.largest > KEPT_SIZE {
            let writer = std::mem::take(&mut self.stages.writer);
            (self.members, self.stages, self.largest) = Default::default();
            self.stages.writer = writer;
        }
        self.largest = self.largest.max(size);
        self.members.resize_with(count.max(self.members.len()), Default::default);
    }
}

/// The memory for a function of so many instructions is not worth freeing.
const KEPT_SIZE: usize = 100;

/// A function, and the subtarget that it is compiled for.
#[derive(Clone, Copy)]
struct Task<'a> {
    id: GlobalId,
    subtarget: &'a Subtarget,
}

/// What all functions of a module share.
pub(crate) struct Job<'a> {
    pub emitter: &'a Emitter<'a>,
    pub options: &'a Options,
    pub demands: Demands<'a>,
    pub forbids_calls: bool,
    module: &'a Module<'a>,
    optimizer: Option<&'a Optimizer>,
    target: &'a LoadedTarget,
    shared_library: bool,
    is_native_system: bool,
    lacks_lifetimes: bool,
}

/// What one function gives.
struct Compiled {
    /// Its code, unless only its picture is wanted.
    output: Option<Box<FunctionOutput>>,
    listings: String,
    warnings: Vec<Warning>,
}

/// Reads and verifies a module, which needs no target. Of the options, only `jobs` matters.
pub fn verify(input: &Input<'_>, options: &Options) -> Result<()> {
    catching_panics(|| {
        let mut module = input.read(options)?;
        input.link_into(&mut module, options)?;
        let functions: Vec<_> = module.definitions().collect();
        let read = |body: &mut Body, index: usize| read_body(&module, functions[index], body);
        workers::map(functions.len(), input.settle(options).jobs, read).map(drop)
    })
}

fn read_body(module: &Module<'_>, id: GlobalId, body: &mut Body) -> Result<()> {
    module.read_body(id, body).map_err(|error| invalid(error).in_function(&module.global(id).name))
}

pub(crate) fn compile<'a>(
    input: &Input<'a>,
    mut module: Module<'a>,
    (target, triple): (&LoadedTarget, &str),
    options: &Options,
    mut since: Instant,
) -> Result<Output> {
    let mut times = Times::default();
    times.lap("module", &mut since);
    let mut subtargets = Subtargets::new(target, triple, &module, options)?;
    let tables = &subtargets.default().tables;
    module
        .set_target_layout(&tables.layout, LayoutTolerance { address_spaces: &tables.flexible_spaces })
        .map_err(invalid)?;
    times.lap("plugin", &mut since);
    input.link_into(&mut module, options)?;
    report::check_options(options, &module)?;
    let choices = subtargets.choose_for_functions(&module)?;
    times.lap("module", &mut since);
    let mut listings = String::new();
    let optimizer = optimizer::optimize(&mut module, subtargets.default(), options, (&mut listings, &mut times))?;
    since = Instant::now();
    let demands = Demands::of_module(&module, (&target.manifest, triple), subtargets.default(), options)?;
    let is_executable = module.integer_flag("PIE Level").map_err(invalid)?.is_some_and(|level| level != 0);
    let shared_library = options.position_independent && !is_executable;

    let failed = |failure: Failure| {
        target.error(failure.blame, format!("{}: {failure}", module.name())).at(Site::of_module(&module))
    };
    let output_options = OutputOptions {
        object: options.file_type == FileType::Object,
        position_independent: options.position_independent,
        shared_library,
        function_sections: options.function_sections,
        data_sections: options.data_sections,
        is_optimized: options.optimization != 0,
        checks_encodings: options.verify_stages,
        include_folders: options.include_folders.clone(),
    };
    let emitter = Emitter::new(&module, subtargets.default().backend(), output_options).map_err(failed)?;
    let job = Job {
        module: &module,
        optimizer: optimizer.as_ref(),
        target,
        emitter: &emitter,
        options,
        demands,
        shared_library,
        is_native_system: demands::is_native_system(triple, &target.manifest),
        forbids_calls: warnings::forbids_calls(&module),
        lacks_lifetimes: (0..module.globals().len())
            .all(|id| module.intrinsic(GlobalId::new(id)) != Some(Intrinsic::LifetimeStart)),
    };
    let functions: Vec<_> = choices.into_iter().filter(|&(id, _)| emitter.is_emitted(id)).collect();
    times.lap("module", &mut since);

    if !functions.is_empty() {
        emitter.preview_module_assembly().map_err(failed)?;
    }
    let write_data = |times: &mut Times| {
        let mut since = Instant::now();
        let data = emitter.module_data();
        times.lap("data", &mut since);
        data
    };
    let mut data = None;
    let (mut compiled, workers) =
        job.compile_functions(&functions, &subtargets, || data = Some(write_data(&mut times)))?;
    // Joining takes the memory that the workers give back.
    for worker in workers {
        worker.optimizer.iter().flat_map(|own| own.times()).for_each(|&(pass, time)| times.add(pass, time));
        times.merge(&worker.clock.into_times());
    }

    listings.extend(compiled.iter().map(|function| function.listings.as_str()));
    if let FileType::Graph(_) = options.file_type {
        return Ok(Output { bytes: listings.into_bytes(), ..Output::default() });
    }
    listings.extend(optimizer.as_ref().zip(options.step_limit).map(|(own, limit)| optimizer::report_steps(own, limit)));
    let warnings = compiled.iter_mut().flat_map(|function| std::mem::take(&mut function.warnings)).collect();
    let data = data.unwrap_or_else(|| write_data(&mut times)).map_err(failed)?;
    since = Instant::now();
    let outputs = compiled.into_iter().filter_map(|function| function.output).collect();
    let spread = |count, job: &(dyn Fn(usize) + Sync)| workers::for_each(count, options.threads(), job);
    let bytes = emitter.finish(outputs, data, &spread).map_err(failed)?;
    times.lap("join", &mut since);
    Ok(Output { bytes, warnings, listings, times: if options.time_stages { times.0 } else { Vec::new() } })
}

impl<'a> Job<'a> {
    /// Compiles functions, each given with the number of its subtarget, on all cores. Those whose assembly text depends
    /// on an earlier one's are then compiled again, in order.
    fn compile_functions(
        &self,
        functions: &[(GlobalId, usize)],
        subtargets: &Subtargets<'_>,
        meanwhile: impl FnOnce(),
    ) -> Result<(Vec<Compiled>, Vec<Box<Worker<'a>>>)> {
        let memory = &self.emitter.memory;
        let sizes: Vec<_> = functions.iter().map(|&(id, _)| self.size_of(id)).collect();
        // Each move of a worker that is not boxed would take two fresh pages of the stack.
        let compile = |worker: &mut Box<Worker<'a>>, batch: &[usize]| {
            let task = |&index: &usize| Task { id: functions[index].0, subtarget: subtargets.get(functions[index].1) };
            worker.prepare(batch.len(), batch.iter().map(|&index| sizes[index]).max().unwrap_or(0));
            self.compile_batch(worker, &batch.iter().map(task).collect::<Vec<_>>())
        };
        let is_fatal = |index: usize, outcome: &Result<_>| outcome.is_err() && !memory.is_used_by(functions[index].0);
        let (outcomes, mut workers) =
            workers::map_in_batches(&sizes, self.options.threads(), compile, is_fatal, meanwhile);
        let is_used = memory.is_used();
        let settle = |(index, mut outcome): (usize, Result<Compiled>)| {
            if is_used {
                if memory.discard_if_stale(functions[index].0) {
                    outcome = compile(&mut workers[0], &[index]).remove(0);
                }
                memory.settle(Some(functions[index].0));
            }
            outcome
        };
        Ok((outcomes.into_iter().enumerate().map(settle).collect::<Result<_>>()?, workers))
    }

    /// About how many instructions a function has.
    fn size_of(&self, id: GlobalId) -> usize {
        self.optimizer.and_then(|optimizer| optimizer.size_of(id)).unwrap_or_else(|| self.module.estimated_size(id))
    }

    fn compile_batch(&self, worker: &mut Worker<'a>, tasks: &[Task<'_>]) -> Vec<Result<Compiled>> {
        let Worker { optimizer, members, stages, clock, .. } = worker;
        let mut read = |task: &Task<'_>, body: &mut Body| {
            let (mut is_optimized, mut passes) = (false, String::new());
            if let Some(shared) = self.optimizer {
                let own = optimizer.get_or_insert_with(|| tenon_optimize::Worker::new(self.module, shared));
                is_optimized = optimizer::guarded(self.module, task.id, || own.finish(task.id, body))?;
                passes = own.take_listings();
            }
            clock.start(self.options);
            if !is_optimized {
                read_body(self.module, task.id, body)?;
            }
            let mut watcher = Watcher::new(self.options, &self.module.global(task.id).name, clock, passes);
            watcher.ended("read", || None);
            Ok(watcher)
        };
        let mut batch = Vec::with_capacity(tasks.len());
        let mut reads: Vec<Result<()>> = Vec::with_capacity(tasks.len());
        for (task @ &Task { subtarget, .. }, (body, function)) in tasks.iter().zip(members) {
            let (watcher, view) = (read(task, body), body.view(self.module));
            reads.push(watcher.map(|watcher| {
                let (emitter, outcome) = (FunctionEmitter::new(self.emitter, subtarget.backend(), view), Ok(None));
                batch.push(Member { job: self, subtarget, view, function, emitter, watcher, outcome });
            }));
        }
        pipeline::run(&mut batch, stages);
        let mut compiled = batch.into_iter().map(|member| self.conclude(member));
        reads.into_iter().filter_map(|read| read.err().map(Err).or_else(|| compiled.next())).collect()
    }

    fn conclude(&self, Member { view, watcher, outcome, .. }: Member<'_>) -> Result<Compiled> {
        let Watcher { listings, warnings, .. } = watcher;
        match outcome {
            Ok(output) => Ok(Compiled { output, listings, warnings }),
            Err(Stop::Drawn) => Ok(Compiled { output: None, listings, warnings }),
            Err(Stop::Failed(failure)) => {
                let (site, message) = Site::of_instruction(&view, failure.location, &failure.message);
                let separator = if listings.is_empty() { "" } else { "\n\n" };
                Err(self.target.error(failure.blame, format!("{message}{separator}{listings}")).at(site))
            }
        }
    }

    /// The choices for the graph stages of the function in `view`.
    pub fn graph_options(&self, view: &View<'_>) -> tenon_graph::GraphOptions {
        let function = self.module.global(view.body.function()).function();
        let is_exempt = function.is_some_and(|function| function.attributes().function().has(Attribute::OPTIMIZE_NONE));
        tenon_graph::GraphOptions {
            optimize: self.options.optimization != 0 && !is_exempt,
            shared_library: self.shared_library,
            is_foreign_system: !self.is_native_system,
            lacks_lifetimes: self.lacks_lifetimes,
            verify: self.options.verify_stages,
            contract: match self.options.contraction {
                Contraction::Off => Some(false),
                Contraction::On => None,
                Contraction::Fast => Some(true),
            },
        }
    }

    /// A machine function as text.
    pub fn listing(&self, subtarget: &Subtarget, function: &Function) -> Option<String> {
        let tables = &subtarget.tables;
        let global_name =
            |index: u32| self.module.global(GlobalId::new(index as usize)).name.escape_ascii().to_string();
        let rule_name = |rule: u16| tables.rule_name(rule).map(str::to_owned);
        Some(function.display(&tables.description, &global_name, &rule_name).to_string())
    }
}
