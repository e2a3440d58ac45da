//! Register allocation, on SSA form and in near-linear time.
//!
//! [`local`] allocates unoptimized code, and a single block that needs no move. All else is allocated globally:
//!
//! 1. [`liveness`] numbers the code with its loops contiguous, and finds each value's live ranges.
//! 2. [`webs`] joins the values that phis, copies and ties relate, where their ranges are disjoint.
//! 3. [`plan`] gives the most valuable webs a *home* register, weighing calls by their frequency.
//! 4. [`walk`] assigns registers in dominance order. Homes are only its preferences: it evicts by next-use distance
//!    and moves values wherever an instruction demands it, so it never fails on a satisfiable instruction.
//!    [`joins`] and [`loops`] choose what is in registers where control flow meets, and [`tuples`] where
//!    sub-registers are joined or split. [`two_address`] has the choices that ties and memory operands bring.
//! 5. [`edges`] reconciles the two ends of each edge, and [`finish`] places the stores and shares the slots.
//!
//! Afterwards no virtual register or block parameter is left, and new blocks on edges follow the old ones.

mod constrained;
mod edges;
mod finish;
mod indirect;
mod joins;
mod liveness;
mod local;
mod loops;
mod moves;
mod occupancy;
mod phis;
mod plan;
mod registers;
mod renumber;
mod tuples;
mod two_address;
mod walk;
mod webs;

use tenon_abi::Block;

use crate::{ControlFlow, Description, Function};

const NONE: u32 = u32::MAX;

/// Which allocator has done a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// The one that goes block by block.
    Local,
    /// The one that plans for the whole function.
    Global,
}

/// The register allocator, with the scratch memory that it reuses between functions.
#[derive(Default)]
pub struct Allocator {
    local: local::Scratch,
    liveness: liveness::Liveness,
    webs: webs::Webs,
    plan: plan::Plan,
    scratch: walk::Scratch,
    virtual_counts: Vec<u32>,
}

impl Allocator {
    /// Replaces virtual registers by physical ones. With `check`, an independent pass then proves that each use reads
    /// the right value. `flow` must be that of `function`, if that is optimized.
    ///
    /// If the target keeps virtual registers, they are instead numbered densely within each class, and phis become
    /// copies.
    pub fn run(
        &mut self,
        function: &mut Function,
        description: &Description,
        flow: &mut ControlFlow,
        check: bool,
    ) -> Result<Effort, crate::Failure> {
        let shared_targets = indirect::isolate_shared_targets(function, description);
        let before = check.then(|| function.clone());
        function.note_names(description);
        let may_move = !function.is_optimized;
        let is_local = description.allocates()
            && shared_targets.is_empty()
            && (may_move || function.blocks.len() == 1)
            && local::run(function, description, may_move, &mut self.local);
        if !is_local {
            if !shared_targets.is_empty() || !function.is_optimized {
                function.analyze_flow(flow);
            }
            self.run_globally(function, description, flow, &shared_targets)?;
        }
        if let Some(before) = before {
            crate::check::check(&before, function, description)
                .map_err(|fault| crate::Failure::internal(format_args!("register allocation is wrong: {fault}")))?;
        }
        // Debug information follows values through the phis once the frame is laid out.
        if function.debug.is_none() {
            function.forget_parameters();
        }
        Ok(if is_local { Effort::Local } else { Effort::Global })
    }

    fn run_globally(
        &mut self,
        function: &mut Function,
        description: &Description,
        flow: &ControlFlow,
        shared_targets: &[Block],
    ) -> Result<(), crate::Failure> {
        self.liveness.compute(function, description, flow).map_err(crate::Failure::plugin)?;
        self.webs.coalesce(function, description, &mut self.liveness);
        if description.allocates() {
            self.plan.choose_homes(function, description, &self.liveness, &mut self.webs);
            let (liveness, webs, plan) = (&self.liveness, &mut self.webs, &mut self.plan);
            walk::Walk::new(function, description, liveness, webs, plan, &mut self.scratch).run(shared_targets)?;
        } else {
            renumber::run(function, description, &self.liveness, &self.webs, &mut self.virtual_counts);
        }
        Ok(())
    }

    /// For a target that keeps virtual registers: how many of each class the last function has.
    pub fn virtual_counts(&self) -> &[u32] {
        &self.virtual_counts
    }
}
