//! Inlining. A callee is optimized before its callers, so the calls in a body that is copied have been considered already.

mod policy;
mod unwinding;

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tenon_ir::draft::{Import, Position};
use tenon_ir::{BlockId, GlobalId, InstructionId, Intrinsic, Opcode, TailKind, TypeId, Value};

use self::policy::Caller;
use self::unwinding::Pad;
use crate::function::{ENTRY, Function, borrows_function};
use crate::program::Finished;

/// A function may grow to this many times its length, and by this many instructions more.
const GROWTH_FACTOR: u32 = 10;
const GROWTH_ALLOWANCE: u32 = 2000;
const PARALLEL_ALLOWANCE: u32 = 100_000;

struct Inliner<'f, 'm> {
    function: &'f mut Function<'m>,
    /// For each block that was split, the block that now has its terminator.
    ends: Vec<Option<BlockId>>,
    pads: FxHashMap<BlockId, Pad>,
}

borrows_function!(Inliner);

/// Inlines the calls that are worth it, of those that `is_new` accepts. The calls that this brings, and that may be inlined
/// here although they could not be where they were, are added to `open`.
pub(crate) fn inline_calls(
    function: &mut Function<'_>,
    is_new: &dyn Fn(InstructionId) -> bool,
    open: &mut Vec<InstructionId>,
) -> bool {
    let mut length = 0;
    let all = function.all().inspect(|_| length += 1);
    let calls: Vec<_> = all.filter_map(|id| Some((id, function.defined_callee(id)?))).collect();
    if calls.is_empty() {
        return false;
    }
    let may_recurse = calls.iter().any(|call| function.summary(call.1).is_none_or(|summary| summary.may_recurse));
    let caller = Caller { may_recurse, cold_blocks: function.cold_blocks() };
    let allowance = if function.program.settings.is_parallel { PARALLEL_ALLOWANCE } else { GROWTH_ALLOWANCE };
    let (mut budget, mut chosen) = (GROWTH_FACTOR * length + allowance, Vec::new());
    for (id, callee) in calls {
        let is_mandatory = function.is_mandatory(id, callee);
        let early = || function.program.early(callee).filter(|_| is_mandatory && callee != function.function());
        let Some(finished) = function.program.finished(callee, function.rank).or_else(early) else { continue };
        if (is_new(id) || is_mandatory)
            && let Some(growth) =
                function.growth(id, callee, &finished.summary, &caller).filter(|&growth| growth <= budget)
            && function.may_inline(id, callee, &finished.summary)
            && (is_mandatory
                || function.takes_step(|| format!("inlining {}", function.module.global(callee).display_name())))
        {
            budget -= growth;
            function.personality = function.personality.or(finished.summary.personality);
            function.inlining_depth = function.inlining_depth.max(finished.summary.inlining_depth + 1);
            chosen.push((id, callee, finished));
        }
    }
    if chosen.is_empty() {
        return false;
    }
    let mut inliner = Inliner { function, ends: Vec::new(), pads: FxHashMap::default() };
    inliner.split_pads(&chosen.iter().map(|call| call.0).collect::<Vec<_>>());
    inliner.ends = vec![None; inliner.block_count()];
    // Going backwards, each instruction is moved to another block once.
    for (id, callee, finished) in chosen.into_iter().rev() {
        let import = inliner.inline(id, callee, finished);
        if inliner.may_have_more_features(callee) {
            open.extend(ids(&import.ids).filter(|&id| inliner.defined_callee(id).is_some()));
        }
    }
    let Inliner { function, ends, .. } = inliner;
    let count = function.block_count();
    if ends.iter().any(Option::is_some) {
        function.rename_inputs(0..count, |from| *ends.get(from.index())?);
    }
    true
}

impl Function<'_> {
    fn may_have_more_features(&self, callee: GlobalId) -> bool {
        let theirs = self.module.global(callee).function().map(|callee| callee.attributes().function());
        theirs.is_none_or(|theirs| !theirs.has_quoted_like(self.attributes().function()))
            && self.quoted("target-features")
                != theirs.and_then(|theirs| self.module.view().string_attribute(theirs, "target-features"))
    }

    /// The function with a body that an instruction calls.
    pub fn defined_callee(&self, id: InstructionId) -> Option<GlobalId> {
        let callee = self[id].opcode.is_call().then(|| self.operands(id)[0])?.as_global()?;
        self.program.facts(callee).has_body.then_some(callee)
    }
}

fn ids(range: &Range<usize>) -> impl DoubleEndedIterator<Item = InstructionId> + use<> {
    range.clone().map(InstructionId::new)
}

impl Inliner<'_, '_> {
    fn inline(&mut self, call: InstructionId, callee: GlobalId, Finished { body, summary, .. }: &Finished) -> Import {
        // A straight body takes the place of its call. Any other splits the block, and returns to its tail.
        let (head, is_straight) = (self.block_of(call), self[call].opcode == Opcode::Call && body.is_straight());
        let tail = (!is_straight).then(|| self.add_block());
        let unwinds_to = tail.and_then(|tail| self.split_at(call, tail));
        let behind = tail.map_or(Position::After(call), Position::Start);
        let mut arguments = SmallVec::<[_; 8]>::from_slice(self.call(call).arguments);
        self.copy_arguments(call, callee, &mut arguments, behind);
        if summary.has_dynamic_frame {
            let space = self.module.layout().alloca_address_space();
            let ty = self.intern_type(tenon_ir::Type::Pointer(space));
            let saved = self.add_intrinsic((call, Position::Before(call)), (Intrinsic::StackSave, ty), &[], &[]);
            self.add_intrinsic((call, behind), (Intrinsic::StackRestore, TypeId::VOID), &[saved.into()], &[]);
        }
        let import = self.import(body, call, &arguments, is_straight.then_some(behind));
        let import = import.unwrap_or_else(|error| panic!("{error}"));
        let last = InstructionId::new(import.ids.end - 1);
        self.adopt_variables(call, &import, tail.map_or(Position::After(last), Position::Start));
        let mut results = SmallVec::<[Value; 8]>::new();
        for id in ids(&import.ids) {
            match self[id].opcode {
                // It may be given the address of one of the caller's variables.
                Opcode::Call if self[id].tail() == TailKind::Tail => self[id].set_tail(TailKind::None),
                Opcode::Ret => {
                    results
                        .extend(self.operands(id).first().iter().flat_map(|&&value| [value, self.block_of(id).into()]));
                    match tail {
                        Some(tail) => self.make_jump(id, tail),
                        None => self.remove(id),
                    }
                }
                _ => {}
            }
        }
        let ty = self[call].ty;
        let result = match (&results[..], tail) {
            _ if ty == TypeId::VOID => None,
            (&[only, _], _) => Some(only),
            ([_, ..], Some(tail)) => Some(self.add_phi(tail, ty, &results).into()),
            _ => Some(self.undefined(ty)),
        };
        if let Some(pad) = unwinds_to {
            self.unwind_to(pad, head, &import);
        }
        result.into_iter().for_each(|result| self.forward(call, result));
        if !is_straight {
            self.append_jump(call, head, BlockId::new(import.blocks.start));
        }
        self.remove(call);
        import
    }

    /// Makes `tail` do what follows a call that returns. Gives the landing pad of an `invoke`.
    fn split_at(&mut self, call: InstructionId, tail: BlockId) -> Option<BlockId> {
        let head = self.block_of(call);
        self.ends[head.index()].get_or_insert(tail);
        let (Opcode::Invoke, &[.., normal, pad]) = (self[call].opcode, self.operands(call)) else {
            self.move_rest(call, tail);
            return None;
        };
        self.append_jump(call, tail, normal.as_block().expect("an invoke has two successors"));
        pad.as_block()
    }

    /// Keeps a variable alive from just ahead of the call to `end`.
    fn mark_lifetime(&mut self, call: InstructionId, variable: InstructionId, end: Position) {
        for (marker, position) in [(Intrinsic::LifetimeStart, Position::Before(call)), (Intrinsic::LifetimeEnd, end)] {
            self.add_intrinsic((call, position), (marker, TypeId::VOID), &[variable.into()], &[]);
        }
    }

    /// Makes the copies of the arguments that are passed by value.
    fn copy_arguments(&mut self, call: InstructionId, callee: GlobalId, arguments: &mut [Value], end: Position) {
        let Some(header) = self.module.global(callee).function() else { return };
        for (index, argument) in arguments.iter_mut().enumerate() {
            let attributes = header.attributes().parameter(index);
            let Some(ty) = attributes.by_value() else { continue };
            let (size, alignment) = (self.tables().allocation_size(ty), self.tables().preferred_alignment(ty));
            let alignment = alignment.max(attributes.alignment().unwrap_or(1));
            let (copy, size_type) = (self.add_variable(ty, alignment), self.index_type(*argument));
            let size = self.integer(size_type, size);
            self.mark_lifetime(call, copy, end);
            self.add_fill(call, Intrinsic::Memcpy, [copy.into(), *argument, size], &[alignment, 1]);
            *argument = copy.into();
        }
    }

    /// Moves the callee's variables to the entry block, and bounds the lifetimes of those that state none.
    fn adopt_variables(&mut self, call: InstructionId, import: &Import, end: Position) {
        let is_static =
            |&id: &InstructionId| self[id].opcode == Opcode::Alloca && self.unsigned(self.operands(id)[0]).is_some();
        let variables: SmallVec<[_; 8]> =
            ids(&import.ids).take_while(|&id| !self[id].opcode.is_terminator()).filter(is_static).collect();
        if variables.is_empty() {
            return;
        }
        let markers = ids(&import.ids).filter(|&id| self.is_lifetime_marker(id));
        let mut marked: Vec<_> =
            markers.filter_map(|id| self.base_and_offset(self.operands(id)[1]).0.as_instruction()).collect();
        marked.sort_unstable();
        for variable in variables {
            self.move_to(variable, Position::Start(ENTRY));
            if marked.binary_search(&variable).is_err() {
                self.mark_lifetime(call, variable, end);
            }
        }
    }
}
