//! The passes, in the order that a function goes through them.

use std::time::{Duration, Instant};

use tenon_ir::{Body, InstructionId};

use crate::aggregates::split_aggregates;
use crate::blocks::clean_blocks;
use crate::function::{Change, Function};
use crate::hints::{mark_tail_calls, weigh_expected};
use crate::inline::inline_calls;
use crate::loads::forward_loads;
use crate::loops::{
    delete_idle_loops, fold_exit_values, form_loops, hoist_invariants, rotate_loops, unroll_loops, widen_counters,
};
use crate::merge::merge_variables;
use crate::selects::form_selects;
use crate::simplify::{settle, simplify, simplify_copies, simplify_edits};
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
/// The same for threading jumps and for making selects, of which a third round finds next to nothing.
const BRANCH_ROUNDS: usize = 2;

/// One function on its way through the passes.
pub(crate) struct Pipeline<'m> {
    pub function: Function<'m>,
    /// Set by each pass that changes it.
    pub has_changed: bool,
    pub listings: String,
    pub times: Vec<(&'static str, Duration)>,
}

impl Pipeline<'_> {
    /// What needs no other function, and makes the calls that are left, and their arguments, plain to see.
    pub fn before_inlining(&mut self) {
        if self.function.is_optimized {
            // These two do not mind what is unused, and they leave far less to sweep.
            if self.run_unswept("aggregates", split_aggregates) {
                self.function.sweep();
            }
            self.run_unswept("split", split_variables);
            self.run("expect", weigh_expected);
            self.clean();
        }
    }

    /// Inlining and what follows from it. Says whether anything was inlined. `has_constants` says that the function names a
    /// variable which has turned out to be constant. Unless it `reduces`, it leaves [`Self::reduce`] to the function's caller.
    pub fn with_callees(&mut self, has_constants: bool, reduces: bool) -> bool {
        let mut open = Vec::new();
        let mut has_inlined = self.run_always("inline", |function| inline_calls(function, &|_| true, &mut open));
        for _ in 0..ROUNDS {
            self.function.sweep();
            let function = &self.function;
            let (mut candidates, mut better_known, mut has_mandatory) = (std::mem::take(&mut open), Vec::new(), false);
            for id in function.search(|own| own.opcode.is_call()) {
                candidates.extend(function.operands(id)[0].as_instruction().map(|_| id));
                better_known.extend((!has_inlined && function.is_better_known(id)).then_some(id));
                has_mandatory |= function.defined_callee(id).is_some_and(|callee| function.is_mandatory(id, callee));
            }
            candidates.sort_unstable();
            if self.function.is_optimized {
                self.absorb(has_inlined, has_constants, &better_known);
                if reduces {
                    self.reduce();
                }
            }
            self.function.sweep();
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

    /// Makes use of what was inlined, or is known of globals and of the callees of some calls.
    fn absorb(&mut self, has_inlined: bool, has_constants: bool, better_known: &[InstructionId]) {
        if has_inlined {
            self.run("aggregates", split_aggregates);
            self.run("split", split_variables);
        }
        if has_inlined || has_constants {
            self.clean();
        } else if !better_known.is_empty() {
            better_known.iter().for_each(|&call| self.function.note_edit(call));
            self.clean_edits();
        }
    }

    /// All that makes a function smaller or shows what it does, for the sake of its own callers.
    fn reduce(&mut self) {
        let mut has_forwarded = self.run("loads", forward_loads);
        for _ in 0..BRANCH_ROUNDS {
            // A variable whose address was in another, or in a phi, is now used directly.
            let has_changed = self.run("split", split_variables) | self.run("thread", thread_jumps);
            if !(has_changed | std::mem::take(&mut has_forwarded)) {
                break;
            }
            self.clean_edits();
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
                self.clean_edits();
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
    pub fn before_code_generation(&mut self, is_reduced: bool) {
        if !self.function.is_optimized {
            return;
        }
        if !is_reduced {
            self.reduce();
        }
        if self.function.search(|own| own.opcode.is_call()).any(|id| self.function.is_unsettled(id)) {
            self.run("simplify", settle);
            self.run("blocks", clean_blocks);
        }
        for _ in 0..BRANCH_ROUNDS {
            if !self.run("selects", form_selects) {
                break;
            }
            self.clean_edits();
        }
        if self.has_loops() {
            self.run("loops", form_loops);
            if self.run("widen", widen_counters) | self.run("rotate", rotate_loops) {
                self.run_unswept("simplify", simplify_copies);
                self.run("loops", form_loops);
            }
            self.run("hoist", hoist_invariants);
            if self.run("loads", forward_loads) {
                self.run_unswept("simplify", simplify_edits);
            }
            self.run("blocks", clean_blocks);
        }
        self.run("tail", mark_tail_calls);
    }

    fn clean(&mut self) {
        self.run("simplify", simplify);
        self.run("blocks", clean_blocks);
    }

    /// Cleans up behind a pass that edits only a few places.
    fn clean_edits(&mut self) {
        self.run_unswept("simplify", simplify_edits);
        self.run("blocks", clean_blocks);
    }

    fn has_loops(&self) -> bool {
        !self.function.flow.loops().is_empty()
    }

    /// Runs a pass, unless a search for a wrong step has come to its limit. Says whether it changed the function.
    fn run<C: Into<Change>>(&mut self, name: &'static str, pass: fn(&mut Function<'_>) -> C) -> bool {
        self.run_unswept(name, |function| {
            function.sweep();
            pass(function)
        })
    }

    /// The same for a pass that does without a sweep.
    fn run_unswept<C: Into<Change>>(&mut self, name: &'static str, pass: impl FnOnce(&mut Function<'_>) -> C) -> bool {
        debug_assert!(PASSES.contains(&name));
        !self.function.program.settings.skips(name)
            && self.function.takes_step(|| format!("the pass `{name}`"))
            && self.run_always(name, pass)
    }

    fn run_always<C: Into<Change>>(&mut self, name: &'static str, pass: impl FnOnce(&mut Function<'_>) -> C) -> bool {
        let (settings, function) = (&self.function.program.settings, &mut self.function);
        let start = settings.times_passes.then(Instant::now);
        let change = pass(function).into();
        function.note(change);
        let has_changed = change != Change::Nothing;
        self.has_changed |= has_changed;
        if let Some(start) = start {
            match self.times.iter_mut().find(|entry| entry.0 == name) {
                Some(entry) => entry.1 += start.elapsed(),
                None => self.times.push((name, start.elapsed())),
            }
        }
        if has_changed && (settings.verifies_passes || settings.lists_changes) {
            function.resolve_all();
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
