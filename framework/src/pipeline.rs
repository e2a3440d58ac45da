//! The pipeline: a module's functions through every stage on all cores, and joined in input order.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::Instant,
};

use tenon_codegen::{Failure, Workspace};
use tenon_emit::{Emitter, FunctionOutput, Stages};
use tenon_ir::{Attribute, Body, GlobalId, InstructionId, LayoutTolerance, Module, View};
use tenon_machine::Function;

use crate::{
    Error, FileType, FramePointer, Input, Options, Output, Result,
    error::invalid,
    plugin::{Subtarget, Target},
    report::{Times, Watcher},
    subtargets::Subtargets,
    workers,
};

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
    shared_library: bool,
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
    input.link_into(&mut module)?;
    let choices = subtargets.choose_for_functions(&module)?;

    let refused = |message: String| Error::Refused(format!("{}: {message}", module.name()));
    let output_options = tenon_emit::Options {
        object: options.file_type == FileType::Object,
        position_independent: options.position_independent,
        function_sections: options.function_sections,
        data_sections: options.data_sections,
        frame_pointer: options.frame_pointer.map(|choice| match choice {
            FramePointer::None => "none".into(),
            FramePointer::NonLeaf => "non-leaf".into(),
            FramePointer::All => "all".into(),
        }),
    };
    let emitter = Emitter::new(&module, subtargets.default().for_emitter(), output_options).map_err(refused)?;
    let is_executable = module.flags().map_err(invalid)?.iter().any(|flag| flag.0 == "PIE Level");
    let job = Job {
        module: &module,
        emitter: &emitter,
        options,
        shared_library: options.position_independent && !is_executable,
    };
    let functions: Vec<_> = choices.into_iter().filter(|&(id, _)| emitter.is_emitted(id)).collect();
    times.lap("module", &mut since);

    let compile = |worker: &mut Worker, index: usize| {
        job.compile_function(worker, functions[index].0, subtargets.get(functions[index].1))
    };
    let (compiled, workers) = workers::map(functions.len(), options.jobs, compile)?;
    workers.iter().for_each(|worker| times.merge(&worker.times));

    since = Instant::now();
    let (outputs, listings): (Vec<FunctionOutput>, String) = compiled.into_iter().unzip();
    let bytes = emitter.finish(outputs).map_err(refused)?;
    times.lap("join", &mut since);
    Ok(Output { bytes, listings, times: if options.time_stages { times.0 } else { Vec::new() } })
}

impl Job<'_> {
    fn compile_function(
        &self,
        worker: &mut Worker,
        id: GlobalId,
        subtarget: &Subtarget,
    ) -> Result<(FunctionOutput, String)> {
        let global = self.module.global(id);
        let mut watcher = Watcher::new(self.options, &global.name, &mut worker.times);
        self.module.read_body(id, &mut worker.body).map_err(invalid)?;
        watcher.ended("read", || None);
        let view = worker.body.view(self.module);
        let outcome =
            catch_unwind(AssertUnwindSafe(|| self.run_stages(view, subtarget, &mut worker.stages, &mut watcher)));
        let internal = |panic: Box<_>| Failure {
            message: format!("internal error: {}", tenon_abi::panic_message(&*panic)),
            location: 0,
        };
        match outcome.map_err(internal).flatten() {
            Ok(output) => Ok((output, watcher.listings)),
            Err(Failure { message, location }) => {
                let at = location
                    .checked_sub(1)
                    .map(|index| format!("\n  at {}", view.describe(InstructionId::new(index as usize))));
                let (file, function, listings) = (self.module.name(), global.display_name(), watcher.listings);
                let listings = if listings.is_empty() { listings } else { format!("\n\n{listings}") };
                Err(Error::Refused(format!(
                    "{file}: in function {function}: {message}{}{listings}",
                    at.unwrap_or_default()
                )))
            }
        }
    }

    fn run_stages(
        &self,
        view: View<'_>,
        subtarget: &Subtarget,
        memory: &mut StageMemory,
        watcher: &mut Watcher<'_>,
    ) -> Result<FunctionOutput, Failure> {
        let (tables, verify) = (&subtarget.tables, self.options.verify_stages);
        let function = self.module.global(view.body.function()).function();
        let is_exempt = function.is_some_and(|function| function.attributes().function().has(Attribute::OPTIMIZE_NONE));
        let optimize = self.options.optimization != 0 && !is_exempt;
        let options = tenon_codegen::Options { optimize, shared_library: self.shared_library, verify };
        memory.graph.compile(view, (tables, subtarget.interfaces()), options, &mut memory.machine, watcher)?;

        let global_name =
            |index: u32| self.module.global(GlobalId::new(index as usize)).name.escape_ascii().to_string();
        let rule_name = |rule: u16| tables.rules.get(usize::from(rule).checked_sub(1)?).cloned();
        let failure = |message| Failure { message, location: 0 };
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
        let output = stages.write(None).map_err(failure)?;
        watcher.ended("write", || None);
        Ok(output)
    }
}
