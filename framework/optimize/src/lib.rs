//! Tenon's optimizer of IR. It is internal to the framework.
//!
//! A module goes through three phases, in each of which any number of threads take functions, each with a [`Worker`]:
//!
//! 1. [`Worker::prepare`] reads each function and simplifies it alone. [`Optimizer::plan`] then orders the functions.
//! 2. [`Worker::optimize`] takes them in that order, callees first, and inlines. [`Optimizer::conclude`] then drops the
//!    globals that nothing needs any more.
//! 3. [`Worker::finish`] gives the body of a function that is left, just before code is generated for it.
//!
//! `pipeline.rs` has the passes of each phase. What a function learns of another depends only on their places in the
//! order, so the result is the same for any number of threads.

mod aggregates;
mod alias;
mod blocks;
mod duplicate;
mod effects;
mod fold;
mod function;
mod globals;
mod hints;
mod inline;
mod loads;
mod loops;
mod merge;
mod pieces;
mod pipeline;
mod print;
mod program;
mod promote;
mod records;
mod selects;
mod simplify;
mod split;
mod stores;
mod summary;
mod thread;

use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use tenon_ir::draft::Saved;
use tenon_ir::{Body, GlobalId, Linkage, Module, Result};

use crate::function::{Function, block};
use crate::globals::{Uses, callees_first, find_needed, header_references, is_always_inlined};
pub use crate::pipeline::PASSES;
use crate::pipeline::Pipeline;
use crate::program::{Finished, Program};

/// What to do.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Whether to optimize. Otherwise only the `alwaysinline` functions from libraries are inlined.
    pub is_full: bool,
    /// Whether the target runs threads in lockstep, as a GPU does.
    pub is_parallel: bool,
    /// The functions that the target answers with a constant.
    pub queries: Vec<String>,
    /// Whether to verify a function after each pass that changes it.
    pub verifies_passes: bool,
    /// Whether to time the passes.
    pub times_passes: bool,
    /// Whether to list a function after each pass that changes it.
    pub lists_changes: bool,
    /// The only function to list.
    pub listed_function: Option<String>,
    /// How many steps to take. Steps are counted as they come, so this needs a single thread.
    pub step_limit: Option<u64>,
    /// The [`PASSES`] to leave out.
    pub skipped_passes: Vec<String>,
}

impl Settings {
    fn skips(&self, pass: &str) -> bool {
        self.skipped_passes.iter().any(|skipped| skipped == pass)
    }
}

/// A function after the first phase.
pub struct Prepared {
    id: GlobalId,
    body: Box<Saved>,
    references: Vec<GlobalId>,
    uses: Uses,
}

/// What the threads share.
pub struct Optimizer {
    program: Program,
    /// By rank, until each is taken.
    waiting: Vec<Mutex<Option<Prepared>>>,
}

/// Whether a module needs the optimizer even if none was asked for.
pub fn has_mandatory_inlining(module: &Module<'_>) -> bool {
    module.global_ids().any(|id| module.is_linked(id) && is_always_inlined(module, id))
}

impl Optimizer {
    /// Starts on a module, to which it adds the declarations of some intrinsics.
    pub fn new(module: &mut Module<'_>, settings: Settings) -> Result<Self> {
        Ok(Self { program: Program::new(module, settings)?, waiting: Vec::new() })
    }

    /// Takes all functions that have a body, and says how many there are to optimize.
    pub fn plan(&mut self, module: &Module<'_>, prepared: Vec<Prepared>) -> usize {
        let (count, is_full) = (module.globals().len(), self.program.settings.is_full);
        let mut by_id: Vec<Option<Prepared>> = (0..count).map(|_| None).collect();
        for function in prepared {
            let id = function.id;
            by_id[id.index()] = Some(function);
        }
        let is_needed =
            find_needed(module, is_full, |id| by_id[id.index()].as_ref().map_or(&[], |own| &own.references));
        let needed = || module.global_ids().filter(|id| is_needed[id.index()]);
        let (mut calls, mut is_written, mut escapes) = (vec![0_u32; count], vec![false; count], vec![false; count]);
        for id in needed() {
            header_references(module, id, |other| escapes[other.index()] = true);
            let Some(Prepared { uses, .. }) = &by_id[id.index()] else { continue };
            uses.callees.iter().for_each(|callee| calls[callee.index()] += 1);
            uses.written.iter().for_each(|global| is_written[global.index()] = true);
            uses.escaped.iter().for_each(|global| escapes[global.index()] = true);
        }
        for id in needed().filter(|id| is_full && !escapes[id.index()]) {
            let (global, facts) = (module.global(id), &mut self.program.facts[id.index()]);
            // Assembly text or the linker may get at what is in a section of its own.
            let is_own = global.linkage.is_local() && global.section.is_none();
            facts.is_called_once = calls[id.index()] == 1 && (is_own || self.program.settings.is_parallel);
            facts.is_private =
                is_own && global.address_space == 0 && global.variable().is_some_and(|own| !own.externally_initialized);
            facts.is_constant |= facts.is_private && !is_written[id.index()] && !self.program.settings.is_parallel;
        }
        let roots = needed().filter(|id| by_id[id.index()].is_some());
        let order = callees_first(count, roots, |id| by_id[id.index()].as_ref().map_or(&[], |own| &own.uses.callees));
        order.iter().enumerate().for_each(|(rank, id)| self.program.facts[id.index()].rank = rank as u32);
        self.program.results = order.iter().map(|_| OnceLock::new()).collect();
        self.waiting = order.iter().map(|id| Mutex::new(by_id[id.index()].take())).collect();
        order.len()
    }

    /// Makes the module agree with its optimized bodies.
    pub fn conclude(&mut self, module: &mut Module<'_>) {
        let (program, is_full) = (&self.program, self.program.settings.is_full);
        let references = |id| {
            let finished =
                program.finished(id, u32::MAX).filter(|_| module.global(id).linkage != Linkage::AvailableExternally);
            finished.map_or(&[][..], |finished| &finished.references)
        };
        let is_needed = find_needed(module, is_full, references);
        for id in module.global_ids() {
            if !is_needed[id.index()] {
                module.discard(id);
            } else if let Some(routine) =
                program.finished(id, u32::MAX).and_then(|finished| finished.summary.personality)
            {
                module.set_personality(id, routine);
            }
        }
        // Nothing is inlined from here on, so code generation may have the memory of the bodies that it does not need.
        self.program.early.iter_mut().for_each(|early| _ = early.take());
        for (facts, _) in self.program.facts.iter().zip(is_needed).filter(|(_, is_needed)| !is_needed) {
            if let Some(Some(finished)) = self.program.results.get_mut(facts.rank as usize).and_then(OnceLock::get_mut)
            {
                *finished.body = Saved::default();
            }
        }
    }

    /// How many instructions a function has after the second phase.
    pub fn size_of(&self, id: GlobalId) -> Option<usize> {
        self.program.finished(id, u32::MAX).map(|finished| finished.body.instruction_count())
    }

    /// If there is a limit on steps, how many there were, and what the last that was taken did.
    pub fn steps(&self) -> Option<(u64, String)> {
        self.program.settings.step_limit.and_then(|_| Some(self.program.steps.lock().ok()?.clone()))
    }
}

/// What one thread reuses from function to function.
pub struct Worker<'m> {
    optimizer: &'m Optimizer,
    pipeline: Pipeline<'m>,
}

/// Lets the callers of a function go on if optimizing it ends in a panic.
struct Release<'a>(&'a OnceLock<Option<Finished>>);

impl Drop for Release<'_> {
    fn drop(&mut self) {
        self.0.get_or_init(|| None);
    }
}

impl<'m> Worker<'m> {
    /// A worker for one phase.
    pub fn new(module: &'m Module<'m>, optimizer: &'m Optimizer) -> Self {
        let function = Function::new(module, &optimizer.program);
        Self {
            optimizer,
            pipeline: Pipeline { function, has_changed: false, listings: String::new(), times: Vec::new() },
        }
    }

    /// The listings since this was last asked.
    pub fn take_listings(&mut self) -> String {
        std::mem::take(&mut self.pipeline.listings)
    }

    /// The time that each pass has taken, if the settings ask.
    pub fn times(&self) -> &[(&'static str, Duration)] {
        &self.pipeline.times
    }

    fn start(&mut self, rank: Option<u32>) {
        let function = &mut self.pipeline.function;
        function.has_callees = rank.is_some();
        let header = function.module.global(function.function()).function();
        (function.rank, function.inlining_depth, function.personality) =
            (rank.unwrap_or(0), 0, header.and_then(|header| header.personality));
        function.is_optimized = function.may_be_optimized();
        function.start();
    }

    fn save(&mut self) -> Saved {
        let function = &mut self.pipeline.function;
        function.finish();
        function.save(function.flow.order().iter().map(|&node| block(node)))
    }

    /// The first phase, for a function that has a body. It fails if the body is not valid.
    pub fn prepare(&mut self, id: GlobalId) -> Result<Prepared> {
        let program = &self.optimizer.program;
        self.pipeline.function.read(id)?;
        // A function that stays as it is keeps even what is dead in it.
        let original = (!self.pipeline.function.may_be_optimized()).then(|| self.pipeline.function.references());
        self.pipeline.function.adopt_analyses();
        self.start(None);
        self.pipeline.before_inlining();
        let body = Box::new(self.save());
        let function = &mut self.pipeline.function;
        let (references, uses) = function.uses_of_globals();
        if is_always_inlined(function.module, id) && function.all().any(|call| function.defined_callee(call).is_some())
        {
            let early = Finished {
                body: body.clone(),
                summary: function.summarize(),
                references: Vec::new(),
                is_changed: true,
                is_reduced: false,
            };
            program.early[id.index()].get_or_init(|| Box::new(early));
        }
        Ok(Prepared { id, body, references: original.unwrap_or(references), uses })
    }

    /// The function at a place in the order.
    pub fn function_at(&self, rank: usize) -> Option<GlobalId> {
        Some(self.optimizer.waiting[rank].lock().ok()?.as_ref()?.id)
    }

    /// The second phase, for the function at a place in the order. All earlier ones must have been started.
    pub fn optimize(&mut self, rank: usize) {
        let result = Release(&self.optimizer.program.results[rank]);
        let Some(prepared) = self.optimizer.waiting[rank].lock().ok().and_then(|mut waiting| waiting.take()) else {
            return;
        };
        self.pipeline.function.restore(&prepared.body);
        self.start(Some(rank as u32));
        let (module, program) = (self.pipeline.function.module, &self.optimizer.program);
        let has_turned_constant = |&id: &GlobalId| {
            let facts = program.facts(id);
            facts.is_private && facts.is_constant && module.global(id).variable().is_some_and(|own| !own.is_constant)
        };
        let has_constants = prepared.references.iter().any(has_turned_constant);
        self.pipeline.function.sweep();
        // A call may have turned out to do nothing.
        self.pipeline.has_changed = self.pipeline.function.length() != prepared.body.length();
        let is_reduced = !self.pipeline.function.will_be_moved();
        let is_changed = self.pipeline.with_callees(has_constants, is_reduced) || self.pipeline.function.is_optimized;
        let (body, references) = if self.pipeline.has_changed {
            drop(prepared.body);
            (Box::new(self.save()), if is_changed { self.pipeline.function.references() } else { prepared.references })
        } else {
            (prepared.body, prepared.references)
        };
        let function = &mut self.pipeline.function;
        result
            .0
            .get_or_init(|| Some(Finished { body, summary: function.summarize(), references, is_changed, is_reduced }));
    }

    /// The third phase. It leaves `body` alone, and says so, if the function is as the input has it.
    pub fn finish(&mut self, id: GlobalId, body: &mut Body) -> bool {
        let Some(finished) = self.optimizer.program.finished(id, u32::MAX).filter(|finished| finished.is_changed)
        else {
            return false;
        };
        self.pipeline.function.restore(&finished.body);
        self.start(Some(u32::MAX));
        self.pipeline.before_code_generation(finished.is_reduced);
        let module = self.pipeline.function.module;
        self.save().into_body(module, body).unwrap_or_else(|error| panic!("the optimizer left invalid code: {error}"));
        true
    }
}
