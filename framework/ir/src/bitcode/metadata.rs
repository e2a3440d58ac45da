//! Metadata in bitcode. A block is first indexed, which finds where each numbered string and record is, and a record
//! is decoded only when it is asked for. A function's block is not even indexed until then.

use std::sync::OnceLock;

use super::stream::{Abbreviation, Bits, Entry, Extent, Record};
use super::{Numbering, bytes, check_room, missing};
use crate::builder::AttachmentKind;
use crate::error::{bail, ensure};
use crate::metadata::{DebugNode, NodeKind};
use crate::{Body, LocationId, Metadata, MetadataId, Module, Result};

const OLD_STRING: u64 = 1;
const VALUE: u64 = 2;
const NODE: u64 = 3;
pub(super) const NAME: u64 = 4;
const DISTINCT_NODE: u64 = 5;
pub(super) const KIND: u64 = 6;
const LOCATION: u64 = 7;
pub(super) const NAMED_NODE: u64 = 10;
const FILE: u64 = 16;
const COMPILE_UNIT: u64 = 20;
const SUBPROGRAM: u64 = 21;
const LEXICAL_BLOCK: u64 = 22;
const LEXICAL_BLOCK_FILE: u64 = 23;
const STRINGS: u64 = 35;
pub(super) const GLOBAL_ATTACHMENT: u64 = 36;
const INDEX_OFFSET: u64 = 38;
const INDEX: u64 = 39;

/// The bit of an id that marks a location written beside an instruction, which has no number of its own.
const INSTRUCTION_LOCATION: u32 = 1 << 31;

/// The id of a metadata number. One that is out of range stays out of range.
pub(super) fn id(number: u64) -> MetadataId {
    MetadataId(number.min((INSTRUCTION_LOCATION - 1).into()) as u32)
}

/// The id in an operand that is one more than the number, or 0 for none.
fn optional_id(operand: u64) -> Option<MetadataId> {
    operand.checked_sub(1).map(id)
}

/// Where the numbered metadata of one block is: first its strings, then its records.
pub(super) struct Table {
    extent: Extent,
    abbreviations: Vec<Abbreviation>,
    /// The byte offsets at which the strings start, and then the end of the last.
    string_bounds: Vec<u32>,
    /// The bit offset of each record.
    records: Vec<u64>,
}

impl Table {
    /// Indexes a block, and hands the records that have no number to `unnumbered`.
    pub fn read(
        numbering: &Numbering,
        source: &[u8],
        extent: Extent,
        mut unnumbered: impl FnMut(&Record) -> Result<()>,
    ) -> Result<Self> {
        let mut table = Self { extent, abbreviations: Vec::new(), string_bounds: Vec::new(), records: Vec::new() };
        let mut cursor = numbering.block_info.enter(source, extent);
        let mut record = Record::default();
        let mut first_indexed = None;
        loop {
            let handled = match (cursor.next(&mut record)?, record.code, &record.operands[..]) {
                (Entry::End, ..) => return Ok(Self { abbreviations: cursor.abbreviations, ..table }),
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
                        position
                    }));
                    Ok(())
                }
                _ => {
                    table.records.push(record.position);
                    check_room(table.records.len(), "metadata nodes without an index")
                }
            };
            handled.map_err(|error| record.blame("metadata", error))?;
        }
    }

    /// The blob has the length of each string, and then at a stated offset their bytes.
    fn read_strings(&mut self, source: &[u8], record: &Record) -> Result<()> {
        let &[count, offset] = &record.operands[..] else { bail!("malformed strings") };
        let is_first = self.string_bounds.is_empty() && self.records.is_empty();
        ensure!(is_first && offset <= record.blob.len() as u64 && count <= offset * 8 / 6, "malformed strings");
        let mut lengths = Bits::new(source, record.blob.start as u64 * 8);
        let mut bound = record.blob.start as u64 + offset;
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

/// The metadata of one function.
#[derive(Default)]
pub(super) struct Local {
    /// The function's first block of metadata. A second holds only what debug intrinsics use.
    pub extent: Option<Extent>,
    table: OnceLock<Result<Table>>,
    /// The line, column, scope and inlining of each location that is written beside an instruction.
    locations: Vec<[u32; 4]>,
}

impl Local {
    pub fn clear(&mut self) {
        self.extent = None;
        self.table.take();
        self.locations.clear();
    }

    pub fn add_location(&mut self, operands: &[u64; 4]) -> LocationId {
        self.locations.push(operands.map(|operand| operand as u32));
        LocationId(INSTRUCTION_LOCATION | (self.locations.len() - 1) as u32)
    }
}

enum Item<'a> {
    String(&'a [u8]),
    Record(Record),
}

fn item<'a>(numbering: &Numbering, source: &'a [u8], local: &Local, id: MetadataId) -> Result<Item<'a>> {
    let local_table = local.extent.into_iter().map(|extent| {
        local.table.get_or_init(|| Table::read(numbering, source, extent, |_| Ok(()))).as_ref().map_err(Clone::clone)
    });
    let mut index = id.0 as usize;
    for table in numbering.metadata.iter().map(Ok).chain(local_table) {
        let table = table?;
        if let Some(&[start, end]) = table.string_bounds.get(index..index + 2) {
            return Ok(Item::String(&source[start as usize..end as usize]));
        }
        index -= table.string_bounds.len().saturating_sub(1);
        if let Some(&position) = table.records.get(index) {
            let cursor = numbering.block_info.enter(source, table.extent);
            return cursor.record_at(position, &table.abbreviations).map(Item::Record);
        }
        index -= table.records.len();
    }
    Err(missing("metadata", id.0.into()))
}

/// The string of `!"text"` or `!{!"text"}`, or nothing.
pub(super) fn argument_string(numbering: &Numbering, source: &[u8], local: &Local, id: MetadataId) -> Vec<u8> {
    let mut next = Some(id);
    for _ in 0..2 {
        match next.take().map(|id| item(numbering, source, local, id)) {
            Some(Ok(Item::String(string))) => return string.to_vec(),
            Some(Ok(Item::Record(record))) => match (record.code, &record.operands[..]) {
                (OLD_STRING, string) => return bytes(string),
                (NODE, &[only]) => next = optional_id(only),
                _ => {}
            },
            _ => {}
        }
    }
    Vec::new()
}

pub(crate) fn decode_metadata(
    module: &Module<'_>,
    numbering: &Numbering,
    body: &Body,
    id: MetadataId,
) -> Result<Metadata> {
    let record = match item(numbering, module.source, &body.bitcode.metadata, id)? {
        Item::String(string) => return Ok(Metadata::String(string.to_vec())),
        Item::Record(record) => record,
    };
    Ok(match (record.code, &record.operands[..]) {
        (OLD_STRING, string) => Metadata::String(bytes(string)),
        (NODE | DISTINCT_NODE, elements) => Metadata::Tuple(elements.iter().copied().map(optional_id).collect()),
        (VALUE, &[_, number]) => {
            let value = body
                .bitcode
                .value(numbering, number)
                .ok_or_else(|| record.blame("metadata", missing("value", number)))?;
            let view = body.view(module);
            match (value.as_global(), view.unsigned(value), view.size_in_bits(view.static_type(value))) {
                (Some(global), ..) => Metadata::Global(global),
                (_, Some(value), bits @ ..=64) => Metadata::Integer { value, bits: bits as u32 },
                _ => Metadata::Other,
            }
        }
        _ => Metadata::Other,
    })
}

pub(crate) fn decode_node(
    module: &Module<'_>,
    numbering: &Numbering,
    body: &Body,
    id: MetadataId,
) -> Option<(NodeKind, DebugNode)> {
    let local = &body.bitcode.metadata;
    let mut node = DebugNode::default();
    if let Some(index) = id.0.checked_sub(INSTRUCTION_LOCATION) {
        let &[line, column, scope, inlined_at] = local.locations.get(index as usize)?;
        let (scope, inlined_at) = (optional_id(scope.into()), optional_id(inlined_at.into()));
        return Some((NodeKind::Location, DebugNode { line, column, scope, inlined_at, ..node }));
    }
    let Item::Record(record) = item(numbering, module.source, local, id).ok()? else { return None };
    let operand = |index: usize| record.operands.get(index).copied().unwrap_or(0);
    let number = |index| u32::try_from(operand(index)).unwrap_or(0);
    let reference = |index| optional_id(operand(index));
    let kind = match record.code {
        LOCATION => {
            (node.line, node.column) = (number(1), number(2));
            (node.scope, node.inlined_at) = (Some(self::id(operand(3))), reference(4));
            NodeKind::Location
        }
        FILE => {
            (node.name, node.second_name) = (reference(1), reference(2));
            NodeKind::File
        }
        COMPILE_UNIT => {
            (node.language, node.file, node.name) = (number(1), reference(2), reference(3));
            (node.optimized, node.emission_kind) = (operand(4) != 0, number(8));
            NodeKind::CompileUnit
        }
        SUBPROGRAM => {
            (node.name, node.second_name, node.file, node.line) = (reference(2), reference(3), reference(4), number(5));
            // Bit 2 of the first operand says that several flags have become one operand; bit 1, that there is a unit.
            (node.scope_line, node.unit) = match operand(0) {
                version if version & 4 != 0 => (number(7), reference(12)),
                version => (number(9), reference(15).filter(|_| version & 2 != 0)),
            };
            NodeKind::Subprogram
        }
        LEXICAL_BLOCK | LEXICAL_BLOCK_FILE => {
            (node.scope, node.file) = (reference(1), reference(2));
            NodeKind::LexicalBlock
        }
        _ => return None,
    };
    Some((kind, node))
}
