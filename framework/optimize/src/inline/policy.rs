//! Which calls may be inlined, and which are worth it.

use tenon_ir::{Attribute, Attributes, BlockId, CallingConvention, GlobalId, InstructionId, Linkage, Opcode, TailKind};

use crate::effects::CALL_COST;
use crate::function::{Function, is_constant};
use crate::summary::Summary;

/// How much more than its call a callee may cost: usually, with `inlinehint`, where it seldom runs, and where the caller
/// asks to be small.
const USUAL: u32 = 45;
const HINTED: u32 = 65;
const COLD: u32 = 5;
const FOR_SIZE: u32 = 5;
/// An edge is unlikely if the other is taken this many times as often.
const UNLIKELY_ODDS: u32 = 50;
/// A call costs a GPU far more, since its arguments go through memory and its addresses lose their spaces.
const PARALLEL_FACTOR: u32 = 40;
/// The longest function that is inlined at its only call.
const LONGEST_MOVED: u32 = 6000;
/// How deep inlined calls may nest, which bounds how often one instruction is copied on its way up a chain of calls.
const DEEPEST: u32 = 24;
const DEEPEST_ALWAYS: u32 = 64;
/// The longest `alwaysinline` function that is inlined although it has a definition to call.
const LONGEST_ALWAYS: u32 = 100_000;
/// The most bytes that one callee adds to the frame of a function that may be recursive, and of any other.
const LARGEST_RECURSIVE_FRAME: u64 = 256;
const LARGEST_FRAME: u64 = 4096;
/// A landing pad with more edges than this is given no more.
const MOST_UNWINDING_EDGES: usize = 1024;

/// The attributes that ask for something of all of a function's code. A caller must ask for it too.
const DEMANDS: Attribute = Attribute::STRICT_FP
    .union(Attribute::NULL_IS_VALID)
    .union(Attribute::NO_IMPLICIT_FLOAT)
    .union(Attribute::NO_RED_ZONE)
    .union(Attribute::SAFE_STACK)
    .union(Attribute::SHADOW_CALL_STACK)
    .union(Attribute::SPECULATIVE_LOAD_HARDENING)
    .union(Attribute::SANITIZE_MEMORY_TAGS)
    .union(Attribute::RETURN_THUNK)
    .union(Attribute::HYBRID_PATCHABLE);

/// The quoted attributes that only permit or advise, or that speak of the function's own entry and frame.
#[rustfmt::skip]
const IGNORED_KEYS: &[&str] = &[
    "target-features", "target-cpu", "tune-cpu", "min-legal-vector-width", "prefer-vector-width", "frame-pointer",
    "no-trapping-math", "no-infs-fp-math", "no-nans-fp-math", "no-signed-zeros-fp-math", "unsafe-fp-math",
    "approx-func-fp-math", "less-precise-fpmad", "stack-protector-buffer-size", "uniform-work-group-size", "alloc-family",
    "alloc-variant-zeroed", "no-frame-pointer-elim", "no-frame-pointer-elim-non-leaf", "warn-stack-size",
    "instrument-function-entry-inlined", "instrument-function-exit-inlined", "patchable-function-entry", "fentry-call",
];

/// What is known of the function that calls are inlined into.
pub(super) struct Caller {
    pub may_recurse: bool,
    pub cold_blocks: Vec<bool>,
}

fn protection(attributes: &Attributes) -> usize {
    let levels = [Attribute::STACK_PROTECT, Attribute::STACK_PROTECT_STRONG, Attribute::STACK_PROTECT_REQUIRED];
    levels.iter().rposition(|&level| attributes.has(level)).map_or(0, |level| level + 1)
}

impl Function<'_> {
    pub fn is_for_size(&self) -> bool {
        self.has(Attribute::OPTIMIZE_SIZE | Attribute::MINIMIZE_SIZE)
    }

    /// Whether it will most likely be inlined at its only call, whatever it costs.
    pub fn will_be_moved(&self) -> bool {
        self.program.facts(self.function()).is_called_once
            && !self.has(Attribute::NO_INLINE | Attribute::COLD)
            && self.length() <= LONGEST_MOVED as usize
    }

    /// Whether a block ends the program or throws.
    pub fn is_dead_end(&self, block: BlockId) -> bool {
        let end = self.terminator(block);
        match self[end].opcode {
            Opcode::Invoke => self.call_flags(end).contains(Attribute::NO_RETURN),
            opcode => matches!(opcode, Opcode::Unreachable | Opcode::Resume),
        }
    }

    /// For each block, whether it seldom runs: only unlikely edges lead to it, or it only leads to dead ends.
    pub fn cold_blocks(&self) -> Vec<bool> {
        let mut is_cold = vec![false; self.block_count()];
        let is_unlikely = |from: BlockId, to: BlockId| {
            let end = self.terminator(from);
            match (
                self[end].opcode,
                self.operands(end).last() == Some(&to.into()),
                self.hint(end).map(|hint| &hint.weights[..]),
            ) {
                (Opcode::Invoke, is_pad, _) => is_pad,
                (Opcode::Br, is_second, Some(weights @ [_, _])) => {
                    weights[usize::from(is_second)] < weights[usize::from(!is_second)] / UNLIKELY_ODDS
                }
                _ => false,
            }
        };
        for &block in &self.order[1..] {
            let is_seldom =
                |from: BlockId| is_cold[from.index()] || is_unlikely(from, block) || self.dominates(block, from);
            is_cold[block.index()] = self.predecessors(block).all(is_seldom);
        }
        for &block in self.order.iter().rev() {
            let mut targets = self.successors(block).peekable();
            is_cold[block.index()] |=
                self.is_dead_end(block) || targets.peek().is_some() && targets.all(|to| is_cold[to.index()]);
        }
        is_cold
    }

    /// Whether a call seldom runs.
    pub fn is_cold(&self, id: InstructionId, cold_blocks: &[bool]) -> bool {
        cold_blocks[self.block_of(id).index()] || self.call_flags(id).contains(Attribute::COLD)
    }

    /// Whether a call of `callee` must be inlined if it can be.
    pub fn is_mandatory(&self, id: InstructionId, callee: GlobalId) -> bool {
        self.call_flags(id).contains(Attribute::ALWAYS_INLINE)
            && (self.program.settings.is_full || self.module.is_linked(callee))
    }

    /// Whether the program means the same, and is protected as well, with the callee's body in place of a call.
    pub(super) fn may_inline(&self, id: InstructionId, callee: GlobalId, summary: &Summary) -> bool {
        let (call, global) = (self.call(id), self.module.global(callee));
        let Some(header) = global.function() else { return false };
        let (own, other, is_mandatory) =
            (self.attributes().function(), header.attributes().function(), self.is_mandatory(id, callee));
        let forbids = |attributes: &Attributes| attributes.has(Attribute::NO_INLINE | Attribute::OPTIMIZE_NONE);
        let is_plain = |convention: CallingConvention| {
            matches!(convention.name(), Some("ccc" | "fastcc" | "coldcc" | "ptx_device" | "spir_func"))
        };
        let odd_parameters = Attribute::IN_ALLOCA | Attribute::PREALLOCATED | Attribute::SWIFT_ERROR;
        let copy_fits = |(index, &argument): (usize, &_)| {
            let copied = [call.attributes, header.attributes()].map(|list| list.parameter(index).by_value().is_some());
            let space = self.module.layout().alloca_address_space();
            copied == [false; 2]
                || copied[1] && self.tables().ty(self.type_of(argument)) == tenon_ir::Type::Pointer(space)
        };
        let has_frame = summary.frame != 0 || summary.has_dynamic_frame;
        // There may be no other definition to call.
        let has_no_choice = is_mandatory && global.linkage == Linkage::AvailableExternally;
        !(summary.is_tied
            || self.program.facts(callee).is_interposable
            || self.has(Attribute::NAKED)
            || other.has(Attribute::NAKED | Attribute::RETURNS_TWICE))
            && self[id].opcode != Opcode::CallBr
            && call.tail != TailKind::MustTail
            && call.bundle.is_none_or(|bundle| matches!(bundle, tenon_ir::Bundle::Kcfi(_)))
            && (call.function_type, call.calling_convention) == (global.value_type, header.calling_convention)
            && is_plain(header.calling_convention)
            && !(header.has_garbage_collector
                || header.prologue.is_some()
                || header.attributes().all_flags().intersects(odd_parameters))
            && call.arguments.iter().take(summary.parameters.len()).enumerate().all(copy_fits)
            && !forbids(call.attributes.function())
            && (!forbids(other) || call.attributes.function().has(Attribute::ALWAYS_INLINE))
            && summary.personality.is_none_or(|routine| self.personality.is_none_or(|own| own == routine))
            && (other.vscale_range == own.vscale_range || other.vscale_range == [0; 2])
            && (other.stack_alignment().is_none() || other.stack_alignment() == own.stack_alignment())
            && (has_no_choice
                || own.flags.contains(other.flags & DEMANDS)
                    && (protection(own) >= protection(other) || !has_frame && protection(other) < 3)
                    && (is_mandatory || own.has(Attribute::STRICT_FP) == other.has(Attribute::STRICT_FP))
                    && self.have_same_quoted(own, other, is_mandatory, summary))
    }

    fn have_same_quoted(&self, own: &Attributes, other: &Attributes, is_mandatory: bool, summary: &Summary) -> bool {
        let view = self.module.view();
        let value = |attributes, key: &str| {
            view.string_attribute(attributes, key).filter(|value| !matches!(*value, "false" | "dynamic,dynamic"))
        };
        let is_hook = |key: &str| matches!(key, "instrument-function-entry" | "instrument-function-exit");
        if view.string_attributes(other).any(|(key, _)| is_hook(key) || key.starts_with("dontcall-")) {
            return false;
        }
        if own.has_quoted_like(other) || view.string_attributes(own).eq(view.string_attributes(other)) {
            return true;
        }
        let is_same = |key| value(own, key) == value(other, key);
        let is_waived = |key: &str| {
            IGNORED_KEYS.contains(&key)
                || key == "probe-stack" && summary.frame == 0 && !summary.has_dynamic_frame
                || is_mandatory && (key.starts_with("denormal-") || key.starts_with("no-builtin"))
        };
        let features = |attributes| {
            value(attributes, "target-features").unwrap_or("").split(',').filter(|feature| !feature.is_empty())
        };
        // A feature that only the caller switches off may be one that the CPU gives the callee.
        let has_features = features(other).all(|feature| features(own).any(|has| has == feature))
            && features(own)
                .all(|feature| feature.starts_with('+') || is_mandatory || features(other).any(|has| has == feature));
        view.string_attributes(other).all(|(key, _)| is_waived(key) || is_same(key) || value(other, key).is_none())
            && (is_mandatory || is_same("denormal-fp-math") && is_same("denormal-fp-math-f32"))
            && (is_mandatory || is_same("target-cpu") || value(other, "target-cpu").is_none())
            && (self.program.settings.is_parallel
                || has_features && (is_same("target-features") || !summary.passes_vectors))
    }

    /// If a call is worth inlining, how many instructions that adds to the module.
    pub(super) fn growth(
        &self,
        id: InstructionId,
        callee: GlobalId,
        summary: &Summary,
        caller: &Caller,
    ) -> Option<u32> {
        let (arguments, facts) = (self.call(id).arguments, self.program.facts(callee));
        let is_tiny = summary.cost <= CALL_COST + arguments.len() as u32
            && summary.length <= 4 * (CALL_COST + arguments.len() as u32);
        if self.is_mandatory(id, callee) {
            let is_bounded = is_tiny || summary.inlining_depth < DEEPEST_ALWAYS && summary.length <= LONGEST_ALWAYS;
            return (is_bounded || self.module.global(callee).linkage == Linkage::AvailableExternally).then_some(0);
        }
        let is_parallel = self.program.settings.is_parallel;
        let largest_frame = if caller.may_recurse { LARGEST_RECURSIVE_FRAME } else { LARGEST_FRAME };
        let pad = self.operands(id).last().and_then(|pad| pad.as_block());
        if !self.is_optimized
            || self.program.settings.skips("inline")
            || summary.has_dynamic_frame
            || summary.frame > largest_frame && !is_parallel
            || pad.is_some_and(|pad| self.predecessors(pad).len() > MOST_UNWINDING_EDGES)
        {
            return None;
        }
        if is_tiny {
            return Some(0);
        }
        if summary.inlining_depth >= DEEPEST {
            return None;
        }
        if facts.is_called_once && summary.length <= LONGEST_MOVED && !self.call_flags(id).contains(Attribute::COLD) {
            return Some(0);
        }
        let saved = |(&argument, parameter): (_, &crate::summary::Parameter)| match is_constant(argument) {
            true => parameter.saved_by_constant,
            false if self.made_by(Opcode::Alloca, self.base_and_offset(argument).0).is_some() => {
                parameter.saved_by_variable
            }
            false => 0,
        };
        let saved: u32 = arguments.iter().zip(&summary.parameters).map(saved).sum();
        let limit = match () {
            () if is_parallel => PARALLEL_FACTOR * USUAL,
            () if self.is_cold(id, &caller.cold_blocks) => COLD,
            () if self.is_for_size() => FOR_SIZE,
            () if self.call_flags(id).contains(Attribute::INLINE_HINT) => HINTED,
            () => USUAL,
        };
        let limit = if summary.has_branches { limit } else { limit * 3 / 2 };
        (summary.cost.saturating_sub(saved) <= limit + self.cost(id) && summary.length <= 64 * limit)
            .then_some(summary.length)
    }
}
