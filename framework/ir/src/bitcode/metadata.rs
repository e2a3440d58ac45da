//! Metadata in bitcode. A block is first indexed, which finds where each numbered string and record is, and a record
//! is decoded only when it is asked for. A function's block is not even indexed until then.
//!
//! Each function numbers its own metadata from where the module's ends. Its ids add the byte offset of the function, so
//! that they differ from those of all others.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::stream::{Abbreviation, Bits, Entry, Extent, Record};
use super::{Numbering, block, bytes, check_room, missing};
use crate::builder::AttachmentKind;
use crate::error::{bail, ensure};
use crate::{Constant, Location, LocationId, Metadata, MetadataId, Module, Result};

const OLD_STRING: u64 = 1;
pub(super) const VALUE: u64 = 2;
const NODE: u64 = 3;
pub(super) const NAME: u64 = 4;
const DISTINCT_NODE: u64 = 5;
pub(super) const KIND: u64 = 6;
const LOCATION: u64 = 7;
pub(super) const NAMED_NODE: u64 = 10;
const STRINGS: u64 = 35;
pub(super) const GLOBAL_ATTACHMENT: u64 = 36;
const INDEX_OFFSET: u64 = 38;
const INDEX: u64 = 39;

/// The id of a metadata number outside any function. One that is out of range stays out of range.
#[inline]
pub(super) fn id(number: u64) -> MetadataId {
    MetadataId(number.min((LocationId::OWN - 1).into()) as u32)
}

/// What the numbers in one function, or outside all, stand for.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Numbers {
    shared_count: u64,
    /// The byte offset of the function and its size, which it has fewer nodes than.
    offset: u64,
    size: u64,
}

impl Numbers {
    /// Each stands for the id that it is.
    pub const IDS: Self = Self { shared_count: u64::MAX, offset: 0, size: 0 };

    #[inline]
    pub fn id(self, number: u64) -> MetadataId {
        id(match number.checked_sub(self.shared_count) {
            None => number,
            Some(own) if own < self.size => number + self.offset,
            Some(_) => u64::MAX,
        })
    }

    /// The id in an operand that is one more than the number, or 0 for none.
    #[inline]
    pub fn optional(self, operand: u64) -> Option<MetadataId> {
        operand.checked_sub(1).map(|number| self.id(number))
    }
}

/// All blocks of metadata.
#[derive(Default)]
pub(super) struct Tables {
    pub shared: Vec<Table>,
    pub shared_count: u64,
    /// For each body, its first block, and the byte offset of its end.
    own: Vec<OnceLock<Result<Box<Table>>>>,
    ends: Vec<u32>,
}

impl Tables {
    pub fn expect_bodies(&mut self, bodies: &[Extent]) {
        self.own.resize_with(bodies.len(), Default::default);
        self.ends = bodies.iter().map(|body| (body.end / 8) as u32).collect();
    }

    pub fn add_shared(&mut self, table: Table) {
        self.shared_count += (table.string_count() + table.records.len()) as u64;
        self.shared.push(table);
    }

    #[inline]
    pub fn numbers(&self, body: Option<Extent>) -> Numbers {
        let (offset, size) = body.map_or((0, 0), |body| (body.start / 8, (body.end - body.start) / 8));
        Numbers { shared_count: self.shared_count, offset, size }
    }
}

/// Where the numbered metadata of one block is: first its strings, then its records.
pub(super) struct Table {
    extent: Extent,
    abbreviations: Box<[Abbreviation]>,
    /// The byte offsets at which the strings start, and then the end of the last.
    string_bounds: Vec<u32>,
    /// The bit offset of each record, and above [`POSITION_BITS`] one more than its index in `locations`, if it has one.
    records: Vec<u64>,
    /// The operands of the locations that had to be decoded to find their ends. They are most of a function's records.
    locations: Vec<[u32; 4]>,
}

/// Every bit offset in a file has room in so many bits.
const POSITION_BITS: u32 = (8 * crate::limits::FILE_SIZE as u64).ilog2() + 1;

impl Table {
    /// Indexes a block, and hands the records that have no number to `unnumbered`.
    pub fn read(
        numbering: &Numbering,
        source: &[u8],
        extent: Extent,
        mut unnumbered: impl FnMut(&Record) -> Result<()>,
    ) -> Result<Self> {
        let (abbreviations, string_bounds, records, locations) = Default::default();
        let mut table = Self { extent, abbreviations, string_bounds, records, locations };
        let mut cursor = numbering.block_info.enter(source, extent);
        let mut record = Record::default();
        let mut first_indexed = None;
        // Most blocks are a function's, whose records take about this much each.
        table.records.reserve(((extent.end - extent.start) / 96).min(1 << 10) as usize);
        loop {
            let is_numbered =
                |code| !matches!(code, STRINGS | NAME | NAMED_NODE | KIND | GLOBAL_ATTACHMENT | INDEX_OFFSET | INDEX);
            if let Some(position) = cursor.skip_record(is_numbered) {
                table.records.push(position);
                check_room(table.records.len(), "metadata nodes without an index")?;
                continue;
            }
            let handled = match (cursor.next(&mut record)?, record.code, &record.operands[..]) {
                (Entry::End, ..) => {
                    table.locations.shrink_to_fit();
                    return Ok(Self { abbreviations: cursor.abbreviations.into(), ..table });
                }
                (Entry::Block(_), ..) => Ok(()),
                (_, STRINGS, _) => table.read_strings(source, &record),
                (_, NAME | NAMED_NODE | KIND | GLOBAL_ATTACHMENT, _) => unnumbered(&record),
                (_, INDEX_OFFSET, &[low, high]) => {
                    let start = *first_indexed.insert(cursor.bits.position);
                    cursor.seek(start.saturating_add(high << 32 | low))
                }
                (_, INDEX, distances) => {
                    let mut position = first_indexed.take().unwrap_or(u64::MAX);
                    table.records.extend(distances.iter().map(|&distance| {
                        position = position.saturating_add(distance);
                        position.min(extent.end)
                    }));
                    Ok(())
                }
                (_, code, operands) => {
                    let mut index = 0;
                    if let (LOCATION, &[_, line, column, scope, inlined_at, ..]) = (code, operands)
                        && u32::try_from(scope | inlined_at).is_ok()
                    {
                        table.locations.push([line, column, scope, inlined_at].map(|operand| operand as u32));
                        index = table.locations.len() as u64;
                    }
                    table.records.push(index << POSITION_BITS | record.position);
                    check_room(table.records.len(), "metadata nodes without an index")
                }
            };
            handled.map_err(|error| record.blame("metadata", error))?;
        }
    }

    #[inline]
    fn string_count(&self) -> usize {
        self.string_bounds.len().saturating_sub(1)
    }

    /// Indexes the block of a function, which comes before its instructions.
    fn of_body(numbering: &Numbering, source: &[u8], body: Extent) -> Result<Box<Self>> {
        let (mut cursor, mut record) = (numbering.block_info.enter(source, body), Record::default());
        loop {
            match cursor.next(&mut record)? {
                Entry::Block(extent @ Extent { id: block::METADATA, .. }) => {
                    return Self::read(numbering, source, extent, |_| Ok(())).map(Box::new);
                }
                Entry::End => bail!("a function names metadata of its own, but has none"),
                _ => {}
            }
        }
    }

    /// The blob has the length of each string, and then at a stated offset their bytes.
    fn read_strings(&mut self, source: &[u8], record: &Record) -> Result<()> {
        let &[count, offset] = &record.operands[..] else { bail!("malformed strings") };
        let is_first = self.string_bounds.is_empty() && self.records.is_empty();
        ensure!(is_first && offset <= record.blob.len() as u64 && count <= offset * 8 / 6, "malformed strings");
        let mut lengths = Bits::new(source, record.blob.start as u64 * 8);
        let mut bound = record.blob.start as u64 + offset;
        self.string_bounds.reserve_exact(count as usize + 1);
        self.string_bounds.push(bound as u32);
        for _ in 0..count {
            bound = bound.saturating_add(lengths.variable(6));
            ensure!(bound <= record.blob.end as u64, "a string runs past the end of its record");
            self.string_bounds.push(bound as u32);
        }
        Ok(())
    }
}

/// Notes what the kind of attachment that a record names means.
pub(super) fn add_kind(kinds: &mut Vec<(u64, AttachmentKind)>, record: &Record) {
    if let (KIND, [number, name @ ..]) = (record.code, &record.operands[..]) {
        let kind = AttachmentKind::from_name(&bytes(name));
        if kind != AttachmentKind::Ignored && kinds.iter().all(|entry| entry.1 != kind) {
            kinds.push((*number, kind));
        }
    }
}

/// What decoding reuses.
#[derive(Default)]
pub(crate) struct MetadataScratch<'m> {
    pub(super) record: Record,
    /// The function that was last asked about.
    recent: Option<(Numbers, &'m Table)>,
}

impl MetadataScratch<'_> {
    /// Lets the records from now on be cut short after so many operands.
    #[inline]
    pub fn limit(&mut self, operands: usize) {
        self.record.limit = Some(operands);
    }
}

/// Decodes the metadata of a module.
pub(crate) struct Nodes<'a, 'm> {
    pub module: &'m Module<'m>,
    pub numbering: &'m Numbering,
    pub scratch: &'a mut MetadataScratch<'m>,
}

pub(super) enum Item<'m> {
    String(&'m [u8]),
    /// The scratch memory has the record.
    Record(Numbers),
}

impl<'m> Nodes<'_, 'm> {
    /// The table that has `id`, and its position there.
    #[inline]
    fn find(&mut self, id: MetadataId) -> Result<(Numbers, &'m Table, usize)> {
        let (numbering, mut index) = (self.numbering, id.index());
        for table in &numbering.metadata.shared {
            match index.checked_sub(table.string_count() + table.records.len()) {
                None => return Ok((numbering.metadata.numbers(None), table, index)),
                Some(later) => index = later,
            }
        }
        let holds = |(numbers, _): &(Numbers, _)| (index as u64).wrapping_sub(numbers.offset) < numbers.size;
        let (numbers, table) = match self.scratch.recent.filter(holds) {
            Some(recent) => recent,
            None => {
                let position = numbering.metadata.ends.partition_point(|&end| end as usize <= index);
                let body = numbering.bodies.get(position).filter(|body| body.start / 8 <= index as u64);
                let body = *body.ok_or_else(|| missing("metadata", id.0.into()))?;
                let table = &numbering.metadata.own[position];
                let table = table.get_or_init(|| Table::of_body(numbering, self.module.source, body));
                *self
                    .scratch
                    .recent
                    .insert((numbering.metadata.numbers(Some(body)), table.as_ref().map_err(Clone::clone)?))
            }
        };
        Ok((numbers, table, index - numbers.offset as usize))
    }

    pub(super) fn item(&mut self, id: MetadataId) -> Result<Item<'m>> {
        let ((numbers, table, index), source) = (self.find(id)?, self.module.source);
        if let Some(&[start, end]) = table.string_bounds.get(index..index + 2) {
            return Ok(Item::String(&source[start as usize..end as usize]));
        }
        let position = table.records.get(index - table.string_count());
        let position =
            *position.ok_or_else(|| missing("metadata", numbers.shared_count + index as u64))? % (1 << POSITION_BITS);
        let cursor = self.numbering.block_info.enter(source, table.extent);
        cursor.record_at(position, &table.abbreviations, &mut self.scratch.record).map(|()| Item::Record(numbers))
    }

    /// The code and the operands of a record, and what the numbers in it stand for.
    #[inline]
    pub(super) fn record(&mut self, id: MetadataId) -> Option<(u64, &[u64], Numbers)> {
        let Ok(Item::Record(numbers)) = self.item(id) else { return None };
        Some((self.scratch.record.code, &self.scratch.record.operands, numbers))
    }

    #[inline]
    pub fn location(&mut self, id: MetadataId) -> Option<Location> {
        let (numbers, table, index) = self.find(id).ok()?;
        let kept = *table.records.get(index.checked_sub(table.string_count())?)? >> POSITION_BITS;
        let [line, column, scope, inlined_at] = match kept.checked_sub(1) {
            Some(index) => table.locations[index as usize].map(u64::from),
            None => {
                let (LOCATION, &[_, line, column, scope, inlined_at, ..], _) = self.record(id)? else { return None };
                [line, column, scope, inlined_at]
            }
        };
        let inlined_at = numbers.optional(inlined_at).map(|id| LocationId(id.0));
        Some(Location { line: line as u32, column: column as u32, scope: numbers.id(scope), inlined_at })
    }

    pub fn string(&mut self, id: MetadataId) -> Option<Cow<'m, [u8]>> {
        match self.item(id).ok()? {
            Item::String(string) => Some(string.into()),
            Item::Record(_) => {
                (self.scratch.record.code == OLD_STRING).then(|| bytes(&self.scratch.record.operands).into())
            }
        }
    }

    pub fn elements(&mut self, id: MetadataId) -> Option<Vec<Option<MetadataId>>> {
        let (NODE | DISTINCT_NODE, elements, numbers) = self.record(id)? else { return None };
        Some(elements.iter().map(|&element| numbers.optional(element)).collect())
    }

    /// The bits of an integer constant, and their number.
    pub fn integer(&mut self, id: MetadataId) -> Option<(u128, u32)> {
        let (VALUE, &[_, number], _) = self.record(id)? else { return None };
        let (constant, view) = (self.numbering.values.get(number as usize)?.as_constant()?, self.module.view());
        let Constant::Integer(words) = view.constant(constant) else { return None };
        let bits = words.iter().take(2).rev().fold(0, |bits, &word| bits << 64 | u128::from(word));
        Some((bits, view.size_in_bits(view.constant_type(constant)) as u32))
    }

    /// The string of `!"text"` or `!{!"text"}`, or nothing.
    pub(super) fn argument_string(&mut self, id: MetadataId) -> Cow<'m, [u8]> {
        match self.elements(id).as_deref() {
            Some(&[Some(only)]) => self.string(only),
            _ => self.string(id),
        }
        .unwrap_or_default()
    }
}

pub(crate) fn decode_metadata(module: &Module<'_>, numbering: &Numbering, id: MetadataId) -> Result<Metadata> {
    let mut scratch = MetadataScratch::default();
    let numbers = match (Nodes { module, numbering, scratch: &mut scratch }).item(id)? {
        Item::String(string) => return Ok(Metadata::String(string.to_vec())),
        Item::Record(numbers) => numbers,
    };
    Ok(match (scratch.record.code, &scratch.record.operands[..]) {
        (OLD_STRING, string) => Metadata::String(bytes(string)),
        (NODE | DISTINCT_NODE, elements) => {
            Metadata::Tuple(elements.iter().map(|&element| numbers.optional(element)).collect())
        }
        // A constant in metadata is always one of the module's.
        (VALUE, &[_, number]) => {
            let value = super::entry(&numbering.values, number, "value");
            let (value, view) = (*value.map_err(|error| scratch.record.blame("metadata", error))?, module.view());
            match (value.as_global(), view.unsigned(value), view.size_in_bits(view.static_type(value))) {
                (Some(global), ..) => Metadata::Global(global),
                (_, Some(value), bits @ ..=64) => Metadata::Integer { value, bits: bits as u32 },
                _ => Metadata::Other,
            }
        }
        _ => Metadata::Other,
    })
}
