//! The pipeline: every stage that a function goes through, in order.
//!
//! The stages' code is far larger than the processor's caches for code and branches, and most functions are small. So
//! they go in batches, and a few stages at a time are run on all functions of a batch.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tenon_codegen::{GraphStages, Workspace};
use tenon_emit::{FunctionEmitter, FunctionOutput, WriterMemory};
use tenon_ir::View;
use tenon_machine::{Failure, Function, MachineMemory, MachineStages};

use crate::{
    frames,
    job::Job,
    plugin::{Subtarget, TargetState},
    report::{Stop, Watcher},
    warnings,
};

/// The stages that each function goes through, in order. A later release may have others.
pub const STAGES: &[&str] = &[
    "read", "build", "prepare", "lower", "legalize", "improve", "select", "optimize", "allocate", "frame", "layout",
    "write",
];

/// What one thread's stages reuse from function to function.
#[derive(Default)]
pub(crate) struct StageMemory {
    graph: Workspace,
    machine: MachineMemory,
    pub writer: WriterMemory,
}

/// One function of a batch, whose body has been read.
pub(crate) struct Member<'a> {
    pub job: &'a Job<'a>,
    pub subtarget: &'a Subtarget,
    pub view: View<'a>,
    pub function: &'a mut Function,
    pub emitter: FunctionEmitter<'a>,
    pub watcher: Watcher<'a>,
    /// Its part of the output, once it is written; or why it goes no further.
    pub outcome: Result<Option<Box<FunctionOutput>>, Stop>,
}

/// Gives each member its outcome.
pub(crate) fn run(batch: &mut [Member<'_>], memory: &mut StageMemory) {
    let mut states: Vec<_> = batch.iter().map(|_| TargetState::default()).collect();
    for stages in [Member::graph_stages, Member::machine_stages, Member::write] {
        for (member, state) in batch.iter_mut().zip(&mut states).filter(|pair| pair.0.outcome.is_ok()) {
            match catch_unwind(AssertUnwindSafe(|| state.lend(|| stages(member, memory)))) {
                Ok(Ok(())) => {}
                Ok(Err(stop)) => member.outcome = Err(stop),
                Err(panic) => member.outcome = Err(Failure::internal(tenon_abi::panic_message(&*panic)).into()),
            }
            // What stopped halfway may have left its records in any state.
            if member.outcome.is_err() {
                *memory = StageMemory::default();
            }
        }
    }
}

impl Member<'_> {
    fn graph_stages(&mut self, memory: &mut StageMemory) -> Result<(), Stop> {
        let &mut Self { job, subtarget, view, ref mut function, ref mut watcher, .. } = self;
        job.demands.check_body(&view, subtarget)?;
        watcher.ended("read", || None);

        let target = (&subtarget.tables, subtarget.interfaces());
        let mut graph = memory.graph.start(view, target, job.graph_options(&view), function);
        watcher.run("build", &mut graph, GraphStages::build)?;
        watcher.run("prepare", &mut graph, GraphStages::prepare)?;
        watcher.run("lower", &mut graph, GraphStages::lower)?;
        watcher.run("legalize", &mut graph, GraphStages::legalize)?;
        watcher.run("improve", &mut graph, GraphStages::improve)?;
        graph.select()?;
        if view.body.is_large() {
            memory.graph = Workspace::default();
        }
        if job.forbids_calls {
            warnings::check_calls(&view, function, &mut watcher.warnings)?;
        }
        watcher.ended("select", || job.listing(subtarget, function));
        Ok(())
    }

    fn machine_stages(&mut self, memory: &mut StageMemory) -> Result<(), Stop> {
        let &mut Self { job, subtarget, view, ref mut function, ref mut emitter, ref mut watcher, .. } = self;
        let mut machine = MachineStages {
            function,
            description: &subtarget.tables.description,
            hooks: emitter,
            requests: frames::requests(&view, job.options.frame_pointer)?,
            checks_allocation: job.options.verify_stages,
            is_large: view.body.is_large(),
            memory: &mut memory.machine,
        };
        let mut run = |name, stage: fn(&mut _) -> Result<(), Failure>| {
            stage(&mut machine).map(|()| watcher.ended(name, || job.listing(subtarget, machine.function)))
        };
        run("optimize", MachineStages::optimize)?;
        run("allocate", MachineStages::allocate)?;
        run("frame", MachineStages::frame)?;
        run("layout", MachineStages::layout)?;
        Ok(())
    }

    fn write(&mut self, memory: &mut StageMemory) -> Result<(), Stop> {
        self.outcome = Ok(Some(self.emitter.write(self.function, &mut memory.writer)?.into()));
        let frame_size = self.function.frame_plan.size();
        self.job.demands.check_code(&self.view, self.subtarget, &self.function.tables, frame_size)?;
        self.watcher.warnings.extend(warnings::check_frame(&self.view, frame_size));
        self.watcher.ended("write", || None);
        Ok(())
    }
}
