//! Makes a function tidy, and keeps what is known of it for as long as it is.

use std::sync::Arc;

use tenon_ir::{BlockId, InstructionId, Opcode, Value};

use super::{ENTRY, Function, block, node};
use crate::alias::Objects;

/// In place of a count of uses, while tidying.
const PRESUMED_DEAD: u32 = 1 << 31;

#[derive(Default)]
pub(super) struct Tidiness {
    /// How many operands name each instruction.
    uses: Vec<u32>,
    objects: Option<Arc<Objects>>,
    /// How many blocks there were when they were last analyzed.
    analyzed: usize,
    /// Whether an edge may have gone since the phis were last looked at.
    has_stale_inputs: bool,
    dead: Vec<InstructionId>,
    revived: Vec<InstructionId>,
    marks: Vec<u32>,
}

impl Function<'_> {
    /// Starts on another body.
    pub fn start(&mut self) {
        self.tidiness.analyzed = 0;
        self.tidy();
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

    /// Makes the function tidy.
    pub fn tidy(&mut self) {
        self.analyze();
        self.tidiness.objects = None;
        if std::mem::take(&mut self.tidiness.has_stale_inputs) {
            self.drop_stale_inputs();
        }
        self.remove_unused();
        self.settle_records();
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
        self.tidiness.uses.clear();
        self.tidiness.uses.resize(self.draft.id_count(), 0);
        for position in (0..self.order.len()).rev() {
            let mut next = Some(self.terminator(self.order[position]));
            while let Some(id) = next {
                next = self.previous(id);
                if self.tidiness.uses[id.index()] != 0 || self.is_needed(id) {
                    self.count_operands(id);
                } else {
                    self.tidiness.uses[id.index()] = PRESUMED_DEAD;
                    self.tidiness.dead.push(id);
                }
            }
        }
        let Self { draft, tidiness: Tidiness { uses, dead, .. }, .. } = self;
        for id in dead.drain(..) {
            if uses[id.index()] == PRESUMED_DEAD {
                uses[id.index()] = 0;
                draft.remove(id);
            }
        }
    }

    #[inline]
    fn count_operands(&mut self, mut id: InstructionId) {
        let Self { draft, tidiness: Tidiness { uses, revived, .. }, .. } = self;
        loop {
            draft.resolve_operands_and(id, |used| {
                let count = &mut uses[used.index()];
                if *count == PRESUMED_DEAD {
                    revived.push(used);
                }
                *count = (*count & !PRESUMED_DEAD) + 1;
            });
            let Some(next) = revived.pop() else { return };
            id = next;
        }
    }

    /// The objects that the addresses of a tidy function point into.
    pub fn objects(&mut self) -> Arc<Objects> {
        let objects = self.tidiness.objects.take().unwrap_or_else(|| Arc::new(Objects::of(self)));
        self.tidiness.objects.insert(objects).clone()
    }

    /// How many operands named a value when the function was last tidy. It serves only to choose among right answers.
    #[inline]
    pub fn use_count(&self, value: Value) -> u32 {
        value.as_instruction().map_or(u32::MAX, |id| self.tidiness.uses.get(id.index()).copied().unwrap_or(1))
    }

    /// Removes an instruction, whose users are to use `value`.
    pub fn replace(&mut self, id: InstructionId, value: Value) {
        let more = self.use_count(id.into()).saturating_sub(u32::from(self.operands(id).contains(&value)));
        if let Some(count) = value.as_instruction().and_then(|other| self.tidiness.uses.get_mut(other.index())) {
            *count = count.saturating_add(more).min(PRESUMED_DEAD - 1);
        }
        self.draft.replace(id, value);
    }
}
