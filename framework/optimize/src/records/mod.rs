//! Keeps the debug records true as passes change the code. Nothing here changes an instruction, and nothing that a pass
//! decides depends on a record.
//!
//! A record says what its variable is from there on, and a debugger is shown that only where all paths agree. So a missing
//! phi is harmless, but an assignment must never just vanish: it leaves a record without operands, which *ends* the value.

mod joins;
mod salvage;
mod variables;

use smallvec::SmallVec;
use tenon_ir::debug_operation::{FRAGMENT, without_fragment};
use tenon_ir::draft::{Position, Record};
use tenon_ir::{BlockId, InstructionId, RecordKind};

pub(crate) use self::variables::StaleMemory;
use crate::function::Function;

/// How many records back one is looked for that the next overrules.
const WINDOW: usize = 8;

/// The first bit of its variable that a record describes, and how many; or none, for all.
type Fragment = Option<[u64; 2]>;
type Entry = (InstructionId, Record);
type Words = SmallVec<[u64; 8]>;

fn with_fragment(words: &[u64], fragment: Fragment) -> Words {
    words.iter().copied().chain(fragment.into_iter().flat_map(|[offset, size]| [FRAGMENT, offset, size])).collect()
}

impl Function<'_> {
    fn fragment(&self, record: &Record) -> Fragment {
        without_fragment(self.expression(record)).1
    }

    fn records_of(&self, block: BlockId) -> Vec<Entry> {
        let entries = self.may_have_records().then(|| self.entries(block)).into_iter().flatten();
        entries.filter_map(|id| Some((id, *self.record(id)?))).collect()
    }

    /// Says that what a record describes has no known value from `position` on.
    fn end_value(&mut self, (id, record): Entry, position: Position) {
        let (words, location) = (with_fragment(&[], self.fragment(&record)), self[id].location);
        let end = self.restate(record, RecordKind::Value, &words);
        self.add_record(position, end, location, &[]);
    }

    /// Takes back what a record says.
    fn withdraw(&mut self, id: InstructionId) {
        match self.record(id).map(|record| record.kind) {
            Some(RecordKind::Value) => self.truncate_operands(id, 0),
            _ => self.remove(id),
        }
    }

    /// For a block that is about to go: from `position` on, it may or may not have run.
    pub fn forget_assignments(&mut self, block: BlockId, position: Position) {
        for (id, record) in self.records_of(block) {
            let is_everywhere = |operand: InstructionId| self.is_static_variable(operand);
            match record.kind {
                RecordKind::Value => self.end_value((id, record), position),
                RecordKind::Declare
                    if self.operands(id).iter().all(|at| at.as_instruction().is_none_or(is_everywhere)) =>
                {
                    self.copy(id, position);
                }
                _ => {}
            }
        }
    }

    /// For a block that is about to go, and that ran whenever `position` is reached.
    pub fn move_records(&mut self, block: BlockId, mut position: Position) {
        for (id, _) in self.records_of(block) {
            self.move_to(id, position);
            position = Position::After(id);
        }
    }

    /// The records' part of a sweep: their operands are resolved and exist.
    pub fn salvage_records(&mut self) {
        for (id, record) in self.stale_records() {
            self.salvage(id, record);
        }
    }

    /// The same, and those that say nothing new are gone.
    pub fn settle_records(&mut self) {
        // The latest records of values since the last instruction, each with its variable and its location.
        let (mut run, mut count) = ([None; WINDOW], 0);
        let mut entries = Vec::new();
        for position in 0..if self.may_have_records() { self.order.len() } else { 0 } {
            entries.extend(self.entries(self.order[position]));
            for id in entries.drain(..) {
                let Some(&record) = self.record(id) else {
                    count = 0;
                    continue;
                };
                let (key, id) = ((record.variable, self[id].location), self.salvage(id, record));
                if record.kind != RecordKind::Value {
                    continue;
                }
                let is_overruled = |&mut (other, earlier): &mut (_, InstructionId)| {
                    other == key && self.record(earlier).is_some_and(|own| self.fragment(own) == self.fragment(&record))
                };
                if let Some((_, earlier)) = run.iter_mut().take(count).find_map(|entry| entry.take_if(is_overruled)) {
                    self.remove(earlier);
                }
                (run[count % WINDOW], count) = (Some((key, id)), count + 1);
            }
        }
    }
}
