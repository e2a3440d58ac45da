//! Turns `#dbg_assign` into plain records.
//!
//! An assignment names both a value and an address. Memory holds the value only from the store that is linked to it, and
//! the optimizer may have moved or deleted that. So the variable is in memory after each linked store, and has the
//! stated value after an assignment whose store does not come before it in its block. A variable that never leaves memory
//! is simply declared.

use rustc_hash::FxHashSet;

use super::{Assignment, DebugRecord, RecordKind, operation};
use crate::ids::Span;
use crate::{Body, InstructionId, Opcode};

/// An assignment that a loop's unrolling has repeated more often than this is not looked for in other blocks.
const MOST_STORES: usize = 8;

impl Body {
    pub(crate) fn resolve_assignments(&mut self) {
        let mut debug = std::mem::take(&mut self.code.debug);
        debug.links.sort_unstable_by_key(|link| (link.0.0, link.1));
        let block_of = |id: InstructionId| self.code.block_ends.partition_point(|&end| end <= id.0);
        let stores = |assignment: &Assignment| {
            let has_address =
                matches!(debug.operands[assignment.address.range()], [address] if address.as_constant().is_none());
            let [start, end] =
                [0, 1].map(|past| debug.links.partition_point(|link| link.0.0 < assignment.link.0 + past));
            if has_address { &debug.links[start..end] } else { &[] }
        };
        let store_before = |assignment: &Assignment| {
            let (stores, before) = (stores(assignment), debug.records[assignment.record].before);
            let last = stores[..stores.partition_point(|store| store.1 < before)].last()?.1;
            let is_alloca = self.instruction(last).opcode == Opcode::Alloca;
            (is_alloca || block_of(last) == block_of(before)).then_some(is_alloca)
        };
        // For each record: whether it is an assignment whose store has been made, and then whether that is the `alloca`.
        let mut made = vec![None; debug.records.len()];
        debug.assignments.iter().for_each(|assignment| made[assignment.record] = store_before(assignment));
        let variables = |wanted: Option<bool>| -> FxHashSet<_> {
            debug.records.iter().zip(&made).filter(|pair| *pair.1 == wanted).map(|pair| pair.0.variable).collect()
        };
        let (wandering, allocated) = (variables(None), variables(Some(true)));

        let (mut records, mut later) = (debug.records.iter().copied().map(Some).collect::<Vec<_>>(), Vec::new());
        for assignment in &debug.assignments {
            let (record, made) = (debug.records[assignment.record], made[assignment.record]);
            let stays = allocated.contains(&record.variable) && !wandering.contains(&record.variable);
            if stays && made == Some(false) {
                records[assignment.record] = None;
                continue;
            }
            let (start, fragment) =
                (debug.words.len(), operation::without_fragment(&debug.words[record.expression.range()]).1);
            debug.words.extend_from_within(assignment.expression.range());
            debug.words.extend((!stays).then_some(operation::DEREF));
            debug.words.extend(fragment.into_iter().flat_map(|[offset, size]| [operation::FRAGMENT, offset, size]));
            let kind = if stays { RecordKind::Declare } else { RecordKind::Value };
            let expression = Span::since(start, &debug.words);
            let in_memory = DebugRecord { kind, expression, operands: assignment.address, ..record };
            if made.is_some() {
                records[assignment.record] = Some(in_memory);
            } else if let stores @ [_, ..] = stores(assignment)
                && stores.len() <= MOST_STORES
            {
                let stores = stores.iter().filter(|store| !self.instruction(store.1).opcode.is_terminator());
                later.extend(stores.map(|store| DebugRecord { before: InstructionId(store.1.0 + 1), ..in_memory }));
            }
        }
        debug.records = later.into_iter().chain(records.into_iter().flatten()).collect();
        debug.records.sort_by_key(|record| record.before);
        debug.assignments.clear();
        debug.links.clear();
        self.code.debug = debug;
    }
}
