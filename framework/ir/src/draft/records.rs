//! Debug information in a draft.

use super::{Draft, Saved};
use crate::{InstructionId, LocationId};

/// What a debug record has beyond its operands and its location.
#[derive(Clone, Debug)]
pub struct Record;

/// The locations of a body that is being inlined.
pub(super) struct InlinedLocations {
    call: Option<LocationId>,
}

impl InlinedLocations {
    pub fn translate(&mut self, _: &mut Draft<'_>, _: Option<LocationId>) -> Option<LocationId> {
        self.call
    }
}

impl Draft<'_> {
    /// The debug record that an entry of a block is.
    #[inline]
    pub fn record(&self, id: InstructionId) -> Option<&Record> {
        self.links[id.index()].is_record.then(|| &self.records[self[id].extra as usize])
    }

    pub(super) fn read_records(&mut self) {}

    pub(super) fn inlined_locations(&mut self, _: &Saved, call: InstructionId) -> InlinedLocations {
        InlinedLocations { call: self[call].location }
    }
}

impl Saved {
    pub(super) fn separate_records(&mut self) {}
}
