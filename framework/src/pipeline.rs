//! The pipeline: a module's functions through every stage on all cores, and joined in input order.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::{Duration, Instant},
};

use tenon_codegen::{Failure, Workspace};
use tenon_emit::{Emitter, FunctionOutput, Stages};
use tenon_ir::{Attribute, Body, GlobalId, InstructionId, LayoutTolerance, Module, View};
use tenon_machine::Function;

use crate::{
    Contraction, ErrorKind, FileType, FramePointer, Input, Options, Result, Warning,
    demands::{self, Demands},
    error::invalid,
    plugin::{Subtarget, Target},
    report::{self, Times, Watcher},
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
struct Worker {
    body: Body,
    stages: StageMemory,
    times: Times,
}

#[derive(Default)]
struct StageMemory {
    graph: Workspace,
    machine: Function,
    emit: tenon_emit::Scratch,
}

/// What all functions of a module share.
struct Job<'a> {
    module: &'a Module<'a>,
    emitter: &'a Emitter<'a>,
    options: &'a Options,
    demands: Demands<'a>,
    shared_library: bool,
    is_native_system: bool,
    forbids_calls: bool,
}

/// What one function gives.
struct Compiled {
    /// Its code, unless only its picture is wanted.
    output: Option<FunctionOutput>,
    listings: String,
    warnings: Vec<Warning>,
}

/// Reads and verifies a module, which needs no target. Of the options, only `jobs` matters.
pub fn verify(input: &Input<'_>, options: &Options) -> Result<()> {
    let mut module = input.read(options)?;
    input.link_into(&mut module, options)?;
    let functions: Vec<_> = module.definitions().collect();
    let read = |body: &mut Body, index: usize| module.read_body(functions[index], body).map_err(invalid);
    workers::map(functions.len(), options.jobs, read).map(drop)
}

pub(crate) fn compile<'a>(
    input: &Input<'a>,
    mut module: Module<'a>,
    (target, triple): (&Target, &str),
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
    let demands = Demands::of_module(&module, (&target.manifest, triple), subtargets.default(), options)?;
    let is_executable = module.integer_flag("PIE Level").map_err(invalid)?.is_some_and(|level| level != 0);
    let shared_library = options.position_independent && !is_executable;

    let refused = |message: String| ErrorKind::Refused.error(format!("{}: {message}", module.name()));
    let output_options = tenon_emit::Options {
        object: options.file_type == FileType::Object,
        position_independent: options.position_independent,
        shared_library,
        function_sections: options.function_sections,
        data_sections: options.data_sections,
        frame_pointer: options.frame_pointer.map(|choice| match choice {
            FramePointer::None => "none".into(),
            FramePointer::NonLeaf => "non-leaf".into(),
            FramePointer::All => "all".into(),
            FramePointer::NonLeafNoReserve => "non-leaf-no-reserve".into(),
            FramePointer::Reserved => "reserved".into(),
        }),
    };
    let emitter = Emitter::new(&module, subtargets.default().for_emitter(), output_options).map_err(refused)?;
    let job = Job {
        module: &module,
        emitter: &emitter,
        options,
        demands,
        shared_library,
        is_native_system: demands::is_native_system(triple, &target.manifest),
        forbids_calls: warnings::forbids_calls(&module),
    };
    let functions: Vec<_> = choices.into_iter().filter(|&(id, _)| emitter.is_emitted(id)).collect();
    times.lap("module", &mut since);

    let compile = |worker: &mut Worker, index: usize| {
        job.compile_function(worker, functions[index].0, subtargets.get(functions[index].1))
    };
    let (mut compiled, workers) = workers::map(functions.len(), options.jobs, compile)?;
    workers.iter().for_each(|worker| times.merge(&worker.times));

    since = Instant::now();
    let listings: String = compiled.iter().map(|function| function.listings.as_str()).collect();
    if let FileType::Graph(_) = options.file_type {
        return Ok(Output { bytes: listings.into_bytes(), ..Output::default() });
    }
    let warnings = compiled.iter_mut().flat_map(|function| std::mem::take(&mut function.warnings)).collect();
    let bytes =
        emitter.finish(compiled.into_iter().filter_map(|function| function.output).collect()).map_err(refused)?;
    times.lap("join", &mut since);
    Ok(Output { bytes, warnings, listings, times: if options.time_stages { times.0 } else { Vec::new() } })
}

impl Job<'_> {
    fn compile_function(&self, worker: &mut Worker, id: GlobalId, subtarget: &Subtarget) -> Result<Compiled> {
        let global = self.module.global(id);
        let mut watcher = Watcher::new(self.options, &global.name, &mut worker.times);
        self.module.read_body(id, &mut worker.body).map_err(invalid)?;
        watcher.ended("read", || None);
        let (view, mut warnings) = (worker.body.view(self.module), Vec::new());
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            self.run_stages(view, subtarget, &mut worker.stages, &mut watcher, &mut warnings)
        }));
        let internal = |panic: Box<_>| Failure {
            message: format!("internal error: {}", tenon_abi::panic_message(&*panic)),
            location: 0,
        };
        match outcome.map_err(internal).flatten() {
            Ok(output) => Ok(Compiled { output, listings: watcher.listings, warnings }),
            Err(Failure { message, location }) => {
                let at = location.checked_sub(1).map(|index| report::place(view, InstructionId::new(index as usize)));
                let (file, function, listings) = (self.module.name(), global.display_name(), watcher.listings);
                let listings = if listings.is_empty() { listings } else { format!("\n\n{listings}") };
                Err(ErrorKind::Refused
                    .error(format!("{file}: in function {function}: {message}{}{listings}", at.unwrap_or_default())))
            }
        }
    }

    fn run_stages(
        &self,
        view: View<'_>,
        subtarget: &Subtarget,
        memory: &mut StageMemory,
        watcher: &mut Watcher<'_>,
        warnings: &mut Vec<Warning>,
    ) -> Result<Option<FunctionOutput>, Failure> {
        let failure = |message| Failure { message, location: 0 };
        self.demands.check_body(&view, subtarget).map_err(failure)?;
        let (tables, verify) = (&subtarget.tables, self.options.verify_stages);
        let function = self.module.global(view.body.function()).function();
        let is_exempt = function.is_some_and(|function| function.attributes().function().has(Attribute::OPTIMIZE_NONE));
        let optimize = self.options.optimization != 0 && !is_exempt;
        let options = tenon_codegen::Options {
            optimize,
            shared_library: self.shared_library,
            is_foreign_system: !self.is_native_system,
            verify,
            contract: match self.options.contraction {
                Contraction::Off => Some(false),
                Contraction::On => None,
                Contraction::Fast => Some(true),
            },
            draw_after: if let FileType::Graph(stage) = self.options.file_type { Some(stage) } else { None },
        };
        memory.graph.compile(view, (tables, subtarget.interfaces()), options, &mut memory.machine, watcher)?;
        if options.draw_after.is_some() {
            return Ok(None);
        }
        if view.body.is_huge() {
            memory.graph = Workspace::default();
        }
        if self.forbids_calls {
            warnings::check_calls(&view, &memory.machine, warnings)?;
        }

        let global_name =
            |index: u32| self.module.global(GlobalId::new(index as usize)).name.escape_ascii().to_string();
        let rule_name = |rule: u16| tables.rules.get(usize::from(rule).checked_sub(1)?).cloned();
        let mut stages =
            Stages::new(self.emitter, subtarget.for_emitter(), view, &mut memory.machine, &mut memory.emit);
        let mut run = |name, stage: &dyn Fn(&mut Stages<'_>) -> Result<(), String>| {
            stage(&mut stages).map_err(failure)?;
            watcher.ended(name, || {
                Some(stages.function().display(&tables.description, &global_name, &rule_name).to_string())
            });
            Ok(())
        };
        run("select", &|_| Ok(()))?;
        run("optimize", &|stages| stages.optimize())?;
        run("allocate", &|stages| stages.allocate(verify))?;
        run("frame", &|stages| stages.lay_out_frame())?;
        run("layout", &|stages| stages.lay_out_code())?;
        let output = stages.write().map_err(failure)?;
        let frame_size = stages.frame_size();
        self.demands.check_code(&view, subtarget, &memory.machine.tables, frame_size).map_err(failure)?;
        warnings.extend(warnings::check_frame(&view, frame_size));
        watcher.ended("write", || None);
        Ok(Some(output))
    }
}
