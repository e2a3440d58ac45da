//! Where a block was copied, a variable has one value after the original and another after the copy. If a phi joins just
//! those, it is the variable's value from there on.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tenon_ir::draft::Record;
use tenon_ir::{BlockId, InstructionId, MetadataId, RecordKind, Value};

use super::Fragment;
use crate::function::Function;

/// How many predecessors a join may have, and how many blocks back and how many records are searched from each.
const MOST_PREDECESSORS: usize = 8;
const FARTHEST: usize = 4;
const MOST_RECORDS: usize = 256;

/// For each variable, the last records on the way out of a block, the latest first.
type Latest = FxHashMap<MetadataId, SmallVec<[(InstructionId, Record); 1]>>;

fn overlap(first: Fragment, second: Fragment) -> bool {
    first.zip(second).is_none_or(|(first, second)| {
        first[0] < second[0].saturating_add(second[1]) && second[0] < first[0].saturating_add(first[1])
    })
}

impl Function<'_> {
    /// Adds the records that the phis of a block allow. The analyses are up to date.
    pub fn describe_join(&mut self, join: BlockId) {
        let (sources, phis) = (self.distinct_predecessors(join), self.phis(join).collect::<Vec<_>>());
        if phis.is_empty() || !(2..=MOST_PREDECESSORS).contains(&sources.len()) {
            return;
        }
        let mut by_inputs = FxHashMap::<SmallVec<[Value; 2]>, InstructionId>::default();
        for phi in phis {
            self.resolve_operands(phi);
            by_inputs.insert(sources.iter().map(|&from| self.input(phi, from)).collect(), phi);
        }
        let latest: Vec<Latest> = sources.iter().map(|&from| self.latest_records(from)).collect();
        let mut candidates: Vec<_> = latest[0].values().flatten().copied().collect();
        candidates.sort_unstable_by_key(|candidate| candidate.0);
        let position = self.after_phis(join);
        for (id, record) in candidates {
            let value_after = |latest: &Latest| {
                let covers = |other: &&(_, Record)| overlap(self.fragment(&other.1), self.fragment(&record));
                let (last, other) = latest.get(&record.variable)?.iter().find(covers)?;
                let is_alike = (other.kind, self[*last].location, self.expression(other))
                    == (RecordKind::Value, self[id].location, self.expression(&record));
                if let &[value] = self.operands(*last) { is_alike.then_some(value) } else { None }
            };
            let values: Option<SmallVec<[_; 2]>> = latest.iter().map(value_after).collect();
            if let Some(&phi) =
                values.and_then(|values| by_inputs.get(&values)).filter(|_| record.kind == RecordKind::Value)
            {
                let location = self[id].location;
                self.add_record(position, record, location, &[phi.into()]);
            }
        }
    }

    fn latest_records(&mut self, from: BlockId) -> Latest {
        let blocks = std::iter::successors(Some(from), |&block| self.only_predecessor(block)).take(FARTHEST);
        let records = blocks.flat_map(|block| self.records_of(block).into_iter().rev()).take(MOST_RECORDS);
        let mut latest = Latest::default();
        for (id, record) in records.collect::<Vec<_>>() {
            self.resolve_operands(id);
            latest.entry(record.variable).or_default().push((id, record));
        }
        latest
    }
}
