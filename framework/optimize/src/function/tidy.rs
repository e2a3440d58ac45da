//! Makes a function tidy, and keeps what is known of it for as long as it is.

use std::sync::Arc;

use tenon_ir::draft::ByValue;
use tenon_ir::{BlockId, InstructionId, Opcode, Value};

use super::{ENTRY, Function, block, node};
use crate::alias::Objects;
use crate::effects::is_always_needed;

/// In a count of uses, while tidying: the instruction was replaced, or nothing has been seen to need it.
const PRESUMED_DEAD: u32 = 1 << 31;

/// What a pass did, which says how much there is to tidy.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Change {
    Nothing,
    /// It moved instructions, and did nothing else.
    Places,
    /// It changed blocks and edges too, but left all phis right, nothing replaced and nothing unused. A debug record may
    /// name a phi that is gone, and is withdrawn later.
    Edges,
    Any,
}

impl From<bool> for Change {
    fn from(has_changed: bool) -> Self {
        if has_changed { Self::Any } else { Self::Nothing }
    }
}

#[derive(Default)]
pub(super) struct Tidiness {
    /// How many operands name each instruction.
    uses: ByValue<u32>,
    /// How many ids there were when those were counted, and how many instructions were left.
    counted: usize,
    length: usize,
    objects: Option<Arc<Objects>>,
    /// How many blocks there were when they were last analyzed.
    analyzed: usize,
    /// Whether an edge may have gone since the phis were last looked at.
    has_stale_inputs: bool,
    /// Whether operands may be unresolved, and instructions unused.
    needs_sweep: bool,
    dead: Vec<InstructionId>,
    revived: Vec<InstructionId>,
    marks: Vec<u32>,
}

impl Function<'_> {
    /// Takes over what the verifier found of a body that was just read, which spares [`Self::start`] computing it.
    pub fn adopt_analyses(&mut self) {
        self.flow.copy_from(self.draft.view().body.flow());
    }

    /// Starts on another body, in which no operand is unresolved.
    pub fn start(&mut self) {
        (self.tidiness.analyzed, self.tidiness.counted) = (0, 0);
        self.note(Change::Any);
        if self.order.len() != self.block_count() {
            self.salvage_records();
        }
    }

    /// Brings the analyses of control flow up to date, and deletes the blocks that cannot be reached.
    pub fn analyze(&mut self) {
        let Self { draft, flow, order, tidiness, .. } = self;
        let is_same =
            |&from: &BlockId| draft.successors(from).map(node).eq(flow.successors(node(from)).iter().copied());
        if tidiness.analyzed == draft.block_count() && order.iter().all(is_same) {
            return;
        }
        (tidiness.analyzed, tidiness.has_stale_inputs) = (draft.block_count(), true);
        flow.compute(draft.block_count(), |from| draft.successors(block(from)).map(node));
        order.clear();
        order.resize(flow.order().len(), ENTRY);
        for id in (0..draft.block_count()).map(BlockId::new) {
            if flow.is_reachable(node(id)) {
                order[flow.tree_position(node(id)) as usize] = id;
            } else {
                draft.clear_block(id);
            }
        }
    }

    /// Does the part of tidying that every pass relies on: the analyses and the phis come to agree with the edges.
    pub fn note(&mut self, change: Change) {
        if change < Change::Edges {
            return;
        }
        self.analyze();
        self.tidiness.objects = None;
        let has_stale_inputs = std::mem::take(&mut self.tidiness.has_stale_inputs);
        if has_stale_inputs && change == Change::Any {
            self.drop_stale_inputs();
        }
        self.tidiness.needs_sweep |= change == Change::Any;
    }

    /// Does the rest, if that is due.
    pub fn sweep(&mut self) {
        if std::mem::take(&mut self.tidiness.needs_sweep) {
            self.remove_unused();
            self.salvage_records();
        }
    }

    /// Makes the function fit to be saved.
    pub fn finish(&mut self) {
        if std::mem::take(&mut self.tidiness.needs_sweep) {
            self.remove_unused();
        }
        self.settle_records();
    }

    /// Makes the function fit to be shown or verified. Unlike a sweep, that makes no difference to the next pass.
    pub fn resolve_all(&mut self) {
        self.walk(|_, _| ());
        self.salvage_records();
    }

    fn drop_stale_inputs(&mut self) {
        let Self { draft, flow, order, tidiness: Tidiness { marks, .. }, .. } = self;
        marks.clear();
        marks.resize(draft.block_count(), u32::MAX);
        for &own in order.iter() {
            let (mut cursor, mut is_marked) = (draft.cursor(own), false);
            while let Some(phi) = cursor.next(draft).filter(|&id| draft[id].opcode == Opcode::Phi) {
                if !std::mem::replace(&mut is_marked, true) {
                    flow.predecessors(node(own)).iter().for_each(|from| marks[from.index()] = own.index() as u32);
                }
                draft.retain_inputs(phi, |from| marks[from.index()] == own.index() as u32);
            }
        }
    }

    /// Going backwards meets a use before its definition, except around a cycle. There the count of uses becomes one too
    /// late, and the instruction is taken off the list of the dead.
    fn remove_unused(&mut self) {
        self.draft.mark_replaced(&mut self.tidiness.uses, PRESUMED_DEAD);
        let mut length = 0;
        for position in (0..self.order.len()).rev() {
            let mut next = Some(self.terminator(self.order[position]));
            while let Some(id) = next {
                (next, length) = (self.previous(id), length + 1);
                // One test that is nearly always true, in place of two that are hard to predict.
                let reasons = self.tidiness.uses.get(id) | u32::from(is_always_needed(self[id].opcode));
                if reasons != 0 || self.is_needed(id) {
                    self.count_operands(id);
                } else {
                    *self.tidiness.uses.entry(id) = PRESUMED_DEAD;
                    self.tidiness.dead.push(id);
                }
            }
        }
        let Self { draft, tidiness: Tidiness { uses, dead, .. }, .. } = self;
        for id in dead.drain(..) {
            if uses.get(id) == PRESUMED_DEAD {
                (*uses.entry(id), length) = (0, length - 1);
                draft.remove(id);
            }
        }
        (self.tidiness.counted, self.tidiness.length) = (self.id_count(), length);
    }

    #[inline]
    fn count_operands(&mut self, mut id: InstructionId) {
        loop {
            let mut all = 0;
            for &operand in self.draft.operands(id) {
                let count = self.tidiness.uses.entry(operand);
                *count += 1;
                all |= *count;
            }
            if all & PRESUMED_DEAD != 0 {
                self.correct_counts(id);
            }
            let Some(next) = self.tidiness.revived.pop() else { return };
            id = next;
        }
    }

    /// Resolves the operands of an instruction that were just counted, and revives those that were presumed dead.
    fn correct_counts(&mut self, id: InstructionId) {
        let Self { draft, tidiness: Tidiness { uses, revived, .. }, .. } = self;
        for index in 0..draft.operands(id).len() {
            let counted = draft.operands(id)[index];
            let used = draft.resolve(counted);
            let count = uses.entry(used);
            *count += u32::from(used != counted);
            if *count & PRESUMED_DEAD != 0 {
                *count &= !PRESUMED_DEAD;
                revived.extend(used.as_instruction());
            }
        }
        draft.resolve_operands(id);
    }

    /// About how many instructions there are.
    pub fn length(&self) -> usize {
        self.tidiness.length
    }

    /// The objects that the addresses of a tidy function point into.
    pub fn objects(&mut self) -> Arc<Objects> {
        let objects = self.tidiness.objects.take().unwrap_or_else(|| Arc::new(Objects::of(self)));
        self.tidiness.objects.insert(objects).clone()
    }

    /// How many operands named a value when the function was last tidy. It serves only to choose among right answers.
    #[inline]
    pub fn use_count(&self, value: Value) -> u32 {
        value
            .as_instruction()
            .map_or(u32::MAX, |id| if id.index() < self.tidiness.counted { self.tidiness.uses.get(id) } else { 1 })
    }

    /// Removes an instruction, whose users are to use `value`.
    pub fn replace(&mut self, id: InstructionId, value: Value) {
        let more = self.use_count(id.into()).saturating_sub(u32::from(self.operands(id).contains(&value)));
        if let Some(count) = self.tidiness.uses.own_entry(value) {
            *count = count.saturating_add(more).min(PRESUMED_DEAD - 1);
        }
        self.draft.replace(id, value);
    }
}
