//! The passes, in the order that a function goes through them.

use std::time::{Duration, Instant};

use tenon_ir::{Body, InstructionId};

use crate::aggregates::split_aggregates;
use crate::blocks::clean_blocks;
use crate::function::Function;
use crate::hints::{mark_tail_calls, weigh_expected};
use crate::inline::inline_calls;
use crate::loads::forward_loads;
use crate::loops::{
    delete_idle_loops, fold_exit_values, form_loops, hoist_invariants, rotate_loops, unroll_loops, widen_counters,
};
use crate::merge::merge_variables;
use crate::selects::form_selects;
use crate::simplify::{settle, simplify};
use crate::split::split_variables;
use crate::stores::remove_dead_stores;
use crate::thread::thread_jumps;

/// The names of the passes.
#[rustfmt::skip]
pub const PASSES: &[&str] = &[
    "aggregates", "split", "expect", "simplify", "blocks", "inline", "thread", "loads", "loops", "exits", "delete", "unroll",
    "stores", "merge", "selects", "widen", "rotate", "hoist", "tail",
];

/// How often a group of passes runs at most, where each run may leave more for the next.
const ROUNDS: usize = 3;

/// One function on its way through the passes.
pub(crate) struct Pipeline<'m> {
    pub function: Function<'m>,
    pub listings: String,
    pub times: Vec<(&'static str, Duration)>,
}

impl Pipeline<'_> {
    /// What needs no other function, and makes the calls that are left, and their arguments, plain to see.
    pub fn before_inlining(&mut self) {
        if self.function.is_optimized {
            self.run("aggregates", split_aggregates);
            self.run("split", split_variables);
            self.run("expect", weigh_expected);
            self.clean();
        }
    }

    /// Inlining, and all that makes a function smaller or shows what it does, for the sake of its own callers. Says whether
    /// anything was inlined. `has_constants` says that it names a variable which has turned out to be constant.
    pub fn with_callees(&mut self, has_constants: bool) -> bool {
        let mut open = Vec::new();
        let mut has_inlined = self.run_always("inline", |function| inline_calls(function, &|_| true, &mut open));
        for _ in 0..ROUNDS {
            let function = &self.function;
            let (mut candidates, mut has_news, mut has_mandatory) =
                (std::mem::take(&mut open), has_inlined || has_constants, false);
            for id in function.all().filter(|&id| function[id].opcode.is_call()) {
                candidates.extend(function.operands(id)[0].as_instruction().map(|_| id));
                has_news = has_news || function.is_better_known(id);
                has_mandatory |= function.defined_callee(id).is_some_and(|callee| function.is_mandatory(id, callee));
            }
            candidates.sort_unstable();
            if self.function.is_optimized {
                self.reduce(has_inlined, has_news);
            }
            // Some calls now have a known callee, and a cycle of calls may have left some that must be inlined.
            let function = &self.function;
            let is_direct = |&id: &InstructionId| !function.is_removed(id) && function.defined_callee(id).is_some();
            let is_new = |id: InstructionId| candidates.binary_search(&id).is_ok();
            let is_due = has_mandatory || candidates.iter().any(is_direct);
            if !is_due || !self.run_always("inline", |function| inline_calls(function, &is_new, &mut open)) {
                break;
            }
            has_inlined = true;
        }
        has_inlined
    }

    fn reduce(&mut self, has_inlined: bool, has_news: bool) {
        if has_inlined {
            self.run("aggregates", split_aggregates);
        }
        if self.run("split", split_variables) | has_news {
            self.clean();
        }
        for _ in 0..ROUNDS {
            // A variable whose address was in another, or in a phi, is now used directly.
            let has_changed = self.run("split", split_variables) | self.run("thread", thread_jumps);
            if !has_changed {
                break;
            }
            self.clean();
        }
        if self.run("loads", forward_loads) {
            self.clean();
            if self.run("split", split_variables) | self.run("thread", thread_jumps) {
                self.clean();
            }
        }
        for _ in 0..if self.has_loops() { ROUNDS } else { 0 } {
            self.run("loops", form_loops);
            if !(self.run("exits", fold_exit_values)
                | self.run("delete", delete_idle_loops)
                | self.run("unroll", unroll_loops))
            {
                break;
            }
            self.clean();
            if self.run("split", split_variables) | self.run("loads", forward_loads) {
                self.clean();
            }
        }
        self.run("stores", remove_dead_stores);
        for _ in 0..ROUNDS {
            if !self.run("merge", merge_variables) {
                break;
            }
        }
    }

    /// What only makes the function's own code better, and would hide its form from a caller.
    pub fn before_code_generation(&mut self) {
        if !self.function.is_optimized {
            return;
        }
        if self.function.all().any(|id| self.function.is_unsettled(id)) {
            self.run("simplify", settle);
            self.run("blocks", clean_blocks);
        }
        for _ in 0..ROUNDS {
            if !self.run("selects", form_selects) {
                break;
            }
            self.clean();
        }
        if self.has_loops() {
            self.run("loops", form_loops);
            if self.run("widen", widen_counters) | self.run("rotate", rotate_loops) {
                self.clean();
                self.run("loops", form_loops);
            }
            if self.run("hoist", hoist_invariants) | self.run("loads", forward_loads) {
                self.run("simplify", simplify);
            }
            self.run("blocks", clean_blocks);
        }
        self.run("tail", mark_tail_calls);
    }

    fn clean(&mut self) {
        self.run("simplify", simplify);
        self.run("blocks", clean_blocks);
    }

    fn has_loops(&self) -> bool {
        !self.function.flow.loops().is_empty()
    }

    /// Runs a pass, unless a search for a wrong step has come to its limit. Says whether it changed the function.
    fn run(&mut self, name: &'static str, pass: fn(&mut Function<'_>) -> bool) -> bool {
        debug_assert!(PASSES.contains(&name));
        !self.function.program.settings.skips(name)
            && self.function.takes_step(|| format!("the pass `{name}`"))
            && self.run_always(name, pass)
    }

    fn run_always(&mut self, name: &'static str, pass: impl FnOnce(&mut Function<'_>) -> bool) -> bool {
        let (settings, function) = (&self.function.program.settings, &mut self.function);
        let start = settings.times_passes.then(Instant::now);
        let has_changed = pass(function);
        if has_changed {
            function.tidy();
        }
        if let Some(start) = start {
            match self.times.iter_mut().find(|entry| entry.0 == name) {
                Some(entry) => entry.1 += start.elapsed(),
                None => self.times.push((name, start.elapsed())),
            }
        }
        if has_changed && settings.verifies_passes {
            let verified =
                function.save(function.order.iter().copied()).into_body(function.module, &mut Body::default());
            verified.unwrap_or_else(|error| panic!("after the pass `{name}`: {error}\n{}", function.listing()));
        }
        let own_name = &function.module.global(function.function()).name;
        if has_changed
            && settings.lists_changes
            && settings.listed_function.as_ref().is_none_or(|name| *name.as_bytes() == **own_name)
        {
            self.listings += &format!("; @{} after {name}\n{}\n", own_name.escape_ascii(), function.listing());
        }
        has_changed
    }
}

impl Function<'_> {
    /// Counts a step, and says whether it is within the limit.
    #[inline]
    pub fn takes_step(&self, describe: impl FnOnce() -> String) -> bool {
        let Some(limit) = self.program.settings.step_limit else { return true };
        let mut steps = self.program.steps.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        steps.0 += 1;
        if steps.0 == limit {
            steps.1 = format!("{} in {}", describe(), self.module.global(self.function()).display_name());
        }
        steps.0 <= limit
    }
}
