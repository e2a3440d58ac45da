//! The last steps of allocation: choosing where each value is stored, sharing slots, and putting the code together.
//!
//! Invariants:
//! - Each reload is preceded, on every path, by a store of its value: either the one at the definition, or all those at
//!   the evictions.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use tenon_abi::{Instruction, Operand, OperandKind, Slot};

use super::NONE;
use super::walk::Walk;
use crate::{InstructionData, Origin, Span};

impl Walk<'_> {
    pub fn finish(&mut self) {
        let early_stores = self.place_stores();
        let (liveness, mut early_stores) = (self.liveness, early_stores.into_iter().peekable());
        self.function.instructions.clear();
        self.function.blocks.iter_mut().for_each(|block| block.instructions = Span::default());
        let is_kept = |instruction: &&InstructionData| instruction.opcode != Instruction::NONE;
        for (position, block) in liveness.blocks.iter().enumerate() {
            let (code, kept, state) =
                (&self.scratch.code, &mut self.function.instructions, self.scratch.blocks[position]);
            let (start, mut next) = (kept.len(), state.code.start as usize);
            while let Some((_, site, store)) = early_stores.next_if(|store| store.0 < block.points.end) {
                kept.extend(code[next..site as usize].iter().filter(is_kept));
                kept.push(store);
                next = site as usize;
            }
            code[next..state.code.end as usize].iter().filter(is_kept).for_each(|&instruction| kept.push(instruction));
            match self.function.blocks[block.block.index()].edges.len() {
                _ if state.tail.is_empty() => {}
                2.. => self.insert_before_branch(state.tail),
                _ => kept.extend(code[state.tail.range()].iter().filter(is_kept)),
            }
            self.function.blocks[block.block.index()].instructions = Span::new(start, self.function.instructions.len());
        }
        let Self { function, scratch, .. } = self;
        for &(block, code) in &scratch.edge_blocks {
            let code = scratch.code[code.range()].iter().filter(is_kept).copied();
            function.blocks[block.index()].instructions = Span::append(&mut function.instructions, code);
        }
        self.assign_slots();
    }

    /// Stores a value once at its definition where that runs less often than the stores at its evictions. Returns the
    /// new stores in order, each with a point in its block and its place in the code.
    fn place_stores(&mut self) -> Vec<(u32, u32, InstructionData)> {
        let mut early = Vec::new();
        self.scratch.stores.sort_unstable_by_key(|store| (store.value, store.site));
        for stores in self.scratch.stores.chunk_by(|a, b| a.value == b.value) {
            let value = stores[0].value;
            let state = self.scratch.values[value.index()];
            let block = &self.liveness.blocks[self.liveness.value(value).position as usize];
            let total: f32 = stores.iter().map(|store| store.frequency).sum();
            // A near tie goes to the single store, which is less code; one late store leaves more paths without a frame.
            if state.def_site == NONE || total < block.frequency * if stores.len() > 1 { 0.5 } else { 1.1 } {
                continue;
            }
            stores.iter().for_each(|store| self.scratch.code[store.site as usize].opcode = Instruction::NONE);
            let register = Operand::allocated(state.def_register, self.function.classes[value.index()], false);
            let operands = [register, Operand::slot(Slot(self.webs.id(value)), 0)];
            early.push((
                block.points.start,
                state.def_site,
                self.function.make(Instruction::SPILL, &operands, Origin::default()),
            ));
        }
        early.sort_by_key(|store| (store.0, store.1));
        early
    }

    /// Replaces webs by slots in the spill code. Webs share a slot if one ends before the other begins.
    fn assign_slots(&mut self) {
        if self.function.operands.len() == self.first_new_operand && self.scratch.folded.is_empty() {
            return;
        }
        let mut sites: Vec<_> = self.scratch.folded.iter().map(|&at| (self.function.operands[at].id, at)).collect();
        for instruction in &self.function.instructions {
            let last = (instruction.operands.end as usize).wrapping_sub(1);
            if matches!(instruction.opcode, Instruction::SPILL | Instruction::RELOAD | Instruction::UNDEFINED)
                && last >= self.first_new_operand
                && self.function.operands[last].kind == OperandKind::SLOT
            {
                sites.push((self.function.operands[last].id, last));
            }
        }
        sites.sort_unstable();
        let mut webs: Vec<_> = (sites.chunk_by(|a, b| a.0 == b.0))
            .map(|sites| {
                let web = &self.webs.webs[sites[0].0 as usize];
                let hull =
                    web.ranges.iter().fold((NONE, 0), |hull, range| (hull.0.min(range.start), hull.1.max(range.end)));
                (hull, web.slot_class, sites)
            })
            .collect();
        webs.sort_by_key(|web| web.0);
        // After a second return from a call, any slot may be read again.
        let may_share = self.liveness.returns_twice.is_empty();
        let mut pools = FxHashMap::<_, BinaryHeap<Reverse<(u32, Slot)>>>::default();
        for ((start, end), class, sites) in webs {
            let class = self.description.class(class);
            let pool = pools.entry((class.spill_size, class.spill_alignment)).or_default();
            let reused = pool.peek().filter(|first| may_share && first.0.0 < start).map(|first| first.0.1);
            let slot = reused.inspect(|_| _ = pool.pop()).unwrap_or_else(|| {
                self.function.tables.frame.add_local(class.spill_size.into(), class.spill_alignment.into())
            });
            pool.push(Reverse((end, slot)));
            sites.iter().for_each(|&(_, operand)| self.function.operands[operand].id = slot.0);
        }
    }
}
