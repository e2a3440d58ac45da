//! Debug information in a draft. A record is an entry of its block, with operands and a location like an instruction's.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Draft, Notes, Position, Saved};
use crate::debug::{DebugCode, operation};
use crate::ids::Span;
use crate::{
    DebugRecord, Decoder, Instruction, InstructionId, Location, LocationId, MetadataId, Opcode, RecordKind, TypeId,
    Value, ValueKind,
};

/// A body that is inlined keeps its records, and its locations, while it has no more than this many for each of its
/// instructions, and this many more. A chain of calls that leaves no code would otherwise pile them up without end.
const MOST_RECORDS: [usize; 2] = [8, 128];
const MOST_LOCATIONS: [usize; 2] = [16, 256];
/// A longer chain of inlined calls is a cycle.
const LONGEST_CHAIN: usize = 1024;

/// What a debug record has beyond its operands and its location.
#[derive(Clone, Copy, Debug)]
pub struct Record {
    /// What it says.
    pub kind: RecordKind,
    /// Its variable or label.
    pub variable: MetadataId,
    pub(super) expression: Span,
}

/// Restates the debug information of a body that is being inlined.
pub(super) struct Inlining<'a> {
    callee: &'a Saved,
    decoder: Decoder<'a>,
    call: Option<LocationId>,
    /// The location that the callee's are inlined at. Without one, all of its code counts as the call's.
    site: Option<LocationId>,
    /// What the callee's own locations have become, and those that are metadata.
    own: Vec<Option<LocationId>>,
    known: FxHashMap<LocationId, LocationId>,
    pub keeps_records: bool,
}

impl<'a> Inlining<'a> {
    pub fn new<'m: 'a>(draft: &mut Draft<'m>, callee: &'a Saved, call: InstructionId) -> Self {
        let (mut decoder, call, debug) = (draft.module.decoder(), draft[call].location, &callee.code.debug);
        let most = |[each, more]: [usize; 2]| each * (callee.notes.len() - callee.records.len()) + more;
        let is_described = !debug.attachments.is_empty() && debug.locations.len() <= most(MOST_LOCATIONS);
        let site = call.filter(|_| is_described).and_then(|call| decoder.location(&draft.body, call));
        let site = site.map(|site| draft.body.code.debug.add_location(site));
        let keeps_records = site.is_some() && callee.records.len() <= most(MOST_RECORDS);
        let own = vec![None; site.map_or(0, |_| debug.locations.len())];
        Self { callee, decoder, call, site, own, known: FxHashMap::default(), keeps_records }
    }

    #[inline]
    pub fn location(&mut self, draft: &mut Draft<'_>, id: Option<LocationId>) -> Option<LocationId> {
        match self.site {
            Some(site) => self.known(id?).or_else(|| self.inlined_location(draft, id?, site)),
            None => self.call,
        }
    }

    #[inline]
    fn known(&self, id: LocationId) -> Option<LocationId> {
        id.own_index().map_or_else(|| self.known.get(&id).copied(), |index| self.own[index])
    }

    fn inlined_location(&mut self, draft: &mut Draft<'_>, id: LocationId, site: LocationId) -> Option<LocationId> {
        let (mut chain, mut next, mut outer) = (SmallVec::<[_; 4]>::new(), Some(id), site);
        while let Some(id) = next {
            if let Some(known) = self.known(id) {
                outer = known;
                break;
            }
            let location = match id.own_index() {
                Some(index) => self.callee.code.debug.locations[index],
                None => self.decoder.location(&draft.body, id).filter(|_| chain.len() < LONGEST_CHAIN)?,
            };
            chain.push((id, location));
            next = location.inlined_at;
        }
        for (id, location) in chain.into_iter().rev() {
            outer = draft.body.code.debug.add_location(Location { inlined_at: Some(outer), ..location });
            match id.own_index() {
                Some(index) => self.own[index] = Some(outer),
                None => _ = self.known.insert(id, outer),
            }
        }
        Some(outer)
    }

    /// Adds a record that has these operands in the callee, and gives its number.
    pub fn record(&self, draft: &mut Draft<'_>, mut record: Record, operands: &[Value]) -> u32 {
        let (code, words) = (&self.callee.code, &mut draft.body.code.debug.words);
        let (expression, start) = (&code.debug.words[record.expression.range()], words.len());
        let is_lent = |operand: &Value| match (operand.kind(), draft.module.global(code.function).function()) {
            (ValueKind::Argument(index), Some(own)) => own.attributes().parameter(index as usize).by_value().is_none(),
            _ => false,
        };
        // A variable in the caller's memory is there for this call only, and not whenever that memory is written.
        if record.kind == RecordKind::Declare && operands.iter().any(is_lent) {
            let (address, fragment) = operation::without_fragment(expression);
            words.extend(address.iter().chain([&operation::DEREF]));
            words.extend(fragment.into_iter().flat_map(|[offset, size]| [operation::FRAGMENT, offset, size]));
            record.kind = RecordKind::Value;
        } else {
            words.extend_from_slice(expression);
        }
        draft.records.push(Record { expression: Span::since(start, words), ..record });
        draft.records.len() as u32 - 1
    }
}

impl Draft<'_> {
    /// False if it has no debug record.
    #[inline]
    pub fn may_have_records(&self) -> bool {
        !self.records.is_empty()
    }

    /// The debug record that an entry of a block is.
    #[inline]
    pub fn record(&self, id: InstructionId) -> Option<&Record> {
        self.links[id.index()].is_record.then(|| &self.records[self[id].extra as usize])
    }

    /// The debug records that are in a block and that `is_wanted` accepts, in the order that they were made.
    pub fn records_where(&self, is_wanted: impl Fn(InstructionId, &Record) -> bool) -> Vec<(InstructionId, Record)> {
        let ids = (0..if self.may_have_records() { self.links.len() } else { 0 }).map(InstructionId::new);
        let records = ids.filter(|&id| !self.is_removed(id)).filter_map(|id| Some((id, self.record(id)?)));
        records.filter(|&(id, record)| is_wanted(id, record)).map(|(id, &record)| (id, record)).collect()
    }

    /// The debug records that are in a block and name an instruction which is not.
    pub fn stale_records(&self) -> Vec<(InstructionId, Record)> {
        let is_gone = |operand: &Value| operand.as_instruction().is_some_and(|id| self.is_removed(id));
        self.records_where(|id, _| self.operands(id).iter().any(is_gone))
    }

    /// The words of a record's expression.
    #[inline]
    pub fn expression(&self, record: &Record) -> &[u64] {
        &self.body.code.debug.words[record.expression.range()]
    }

    /// A record of the same variable that has this kind and this expression.
    pub fn restate(&mut self, record: Record, kind: RecordKind, words: &[u64]) -> Record {
        Record { kind, expression: Span::push(&mut self.body.code.debug.words, words), ..record }
    }

    /// Adds a debug record.
    pub fn add_record(&mut self, position: Position, record: Record, location: Option<LocationId>, operands: &[Value]) {
        let (operands, extra) = (Span::push(&mut self.body.code.operands, operands), self.records.len() as u32);
        let entry = Instruction { location, operands, extra, ..Instruction::of(Opcode::Freeze, TypeId::VOID) };
        self.records.push(record);
        self.push(position, entry, Notes::NONE, true);
    }

    /// Makes entries of the records that were read.
    pub(super) fn read_records(&mut self) {
        let (debug, count) = (&mut self.body.code.debug, self.links.len());
        let (mut records, mut operands) = (std::mem::take(&mut debug.records), std::mem::take(&mut debug.operands));
        for DebugRecord { before, kind, variable, location, expression, operands: own } in records.drain(..) {
            let own = Some(&operands[own.range()]).filter(|own| own.iter().all(|value| value.as_block().is_none()));
            if before.index() < count {
                let record = Record { kind, variable, expression };
                self.add_record(Position::Before(before), record, location, own.unwrap_or_default());
            }
        }
        operands.clear();
        (self.body.code.debug.records, self.body.code.debug.operands) = (records, operands);
    }
}

impl Saved {
    /// Takes the expressions of its records from those of the draft that it was made from.
    pub(super) fn keep_expressions(&mut self, all: &DebugCode) {
        self.records.shrink_to_fit();
        let words = &mut self.code.debug.words;
        words.reserve_exact(self.records.iter().map(|(_, record)| record.expression.len as usize).sum());
        for (_, record) in &mut self.records {
            record.expression = Span::push(words, &all.words[record.expression.range()]);
        }
    }

    /// Takes the locations that its entries need from those of the draft that it was made from.
    pub(super) fn keep_locations(&mut self, all: &DebugCode) {
        if all.locations.is_empty() {
            return;
        }
        let mut kept: Vec<Option<LocationId>> = vec![None; all.locations.len()];
        let mark = |kept: &mut [Option<LocationId>], id: Option<LocationId>| {
            id.and_then(LocationId::own_index).into_iter().for_each(|index| kept[index] = id);
        };
        self.code.instructions.iter().for_each(|instruction| mark(&mut kept, instruction.location));
        // A location comes after the one that it is inlined at.
        for (index, location) in all.locations.iter().enumerate().rev() {
            let outer = kept[index].and(location.inlined_at);
            mark(&mut kept, outer);
        }
        self.code.debug.locations.reserve_exact(kept.iter().flatten().count());
        let renumbered =
            |kept: &[Option<LocationId>], id: Option<LocationId>| id?.own_index().map_or(id, |at| kept[at]);
        for (index, &location) in all.locations.iter().enumerate() {
            let location = Location { inlined_at: renumbered(&kept, location.inlined_at), ..location };
            kept[index] = kept[index].map(|_| self.code.debug.add_location(location));
        }
        self.code.instructions.iter_mut().for_each(|entry| entry.location = renumbered(&kept, entry.location));
    }

    /// Takes the records from among the instructions, to where a body has them.
    pub(super) fn separate_records(&mut self) {
        if self.records.is_empty() {
            return;
        }
        let (code, mut is_record) = (&mut self.code, vec![false; self.notes.len()]);
        self.records.iter().for_each(|(id, _)| is_record[id.index()] = true);
        // How many instructions are ahead of each entry.
        let mut numbers = vec![0; is_record.len() + 1];
        (0..is_record.len()).for_each(|id| numbers[id + 1] = numbers[id] + u32::from(!is_record[id]));
        for operand in &mut code.operands {
            *operand = operand.as_instruction().map_or(*operand, |id| InstructionId(numbers[id.index()]).into());
        }
        code.block_ends.iter_mut().for_each(|end| *end = numbers[*end as usize]);
        for (id, Record { kind, variable, expression }) in self.records.drain(..) {
            let (Instruction { location, operands, .. }, before) =
                (code.instructions[id.index()], InstructionId(numbers[id.index()]));
            let operands = Span::push(&mut code.debug.operands, &code.operands[operands.range()]);
            code.debug.records.push(DebugRecord { before, kind, variable, location, expression, operands });
        }
        let (mut first, mut second) = (is_record.iter(), is_record.iter());
        code.instructions.retain(|_| first.next() == Some(&false));
        self.notes.retain(|_| second.next() == Some(&false));
    }
}
