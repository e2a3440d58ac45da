//! Bytes of DWARF with holes for what only the whole module decides, and the writer of entries.

use gimli::constants::{self as dw, DwAt, DwForm, DwTag};
use tenon_ir::{DebugNode, Decoder, Field, GlobalId, MetadataId};
use tenon_machine::Span;

use crate::heads::Heads;
use crate::shapes::KnownShapes;
use crate::{DebugInfo, Format};

/// A shorter string stands in its entry, where it takes less room than an offset and its relocation.
const SHARED_STRING: usize = 8;

/// What joining puts at some place of a [`Stream`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hole {
    // These have no bytes yet.
    /// The code of the abbreviation for the [shape](crate::shapes) with this number, and whether the entry has children.
    Abbreviation(u32, bool),
    /// The number of a file.
    File(MetadataId),
    /// Nothing, but the unit must have the entry of this node.
    Needs(MetadataId),
    /// Nothing, but the entry that starts here is what [`Hole::InstanceOf`] names.
    Instance(MetadataId),

    // These are four bytes.
    /// The offset of a node's entry.
    Entry(MetadataId),
    /// The offset of a variable's entry in a function or of a member's in its type, or else as [`Hole::Entry`].
    InstanceOf(MetadataId),
    /// The offset of an entry that declares a function.
    Callee(GlobalId),
    /// The offset of the base type for floating-point numbers of so many bytes, as a padded LEB128.
    Float(u8),
    /// The offset of a string in the table.
    String(MetadataId),
    /// An offset in the function's location lists, or in its range lists.
    Locations(u32),
    Ranges(u32),
    /// The offset of the unit's line table, or of its range list.
    UnitLines,
    UnitRanges,

    // These are addresses.
    /// The function's label 0, plus a number.
    Code(u32),
    /// Another of its labels, or the byte after that.
    Label(u32, bool),
    /// The function's block of locals.
    Frame,
    Global(GlobalId),
    ThreadOffset(GlobalId),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Stream {
    pub bytes: Vec<u8>,
    /// Each with its offset, in order.
    pub holes: Vec<(u32, Hole)>,
}

/// How far a [`Stream`] has got.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Mark {
    pub bytes: u32,
    pub holes: u32,
}

/// A part of a [`Stream`].
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Excerpt {
    pub bytes: Span,
    pub holes: Span,
}

impl Stream {
    #[inline]
    pub fn byte(&mut self, byte: u8) {
        self.bytes.push(byte);
    }

    #[inline]
    pub fn unsigned(&mut self, number: u64) {
        if number >= 1 << 14 {
            _ = leb128::write::unsigned(&mut self.bytes, number);
            return;
        }
        // No branch could tell one byte from two.
        let is_long = number >= 1 << 7;
        let end = self.bytes.len() + 1 + usize::from(is_long);
        self.bytes.extend_from_slice(&[number as u8 | u8::from(is_long) << 7, (number >> 7) as u8]);
        self.bytes.truncate(end);
    }

    #[inline]
    pub fn signed(&mut self, number: i64) {
        _ = leb128::write::signed(&mut self.bytes, number);
    }

    /// Appends the low `size` bytes of a number.
    #[inline]
    pub fn fixed(&mut self, format: Format, number: u128, size: usize) {
        match format.is_big_endian {
            true => self.bytes.extend_from_slice(&number.to_be_bytes()[16 - size..]),
            false => self.bytes.extend_from_slice(&number.to_le_bytes()[..size]),
        }
    }

    /// Appends a string as DWARF can hold it, without zero bytes, and the zero that ends it.
    #[inline]
    pub fn text(&mut self, text: &[u8]) {
        self.bytes.extend_from_slice(&text[..memchr::memchr(0, text).unwrap_or(text.len())]);
        self.byte(0);
    }

    /// Appends a hole that has `size` bytes already.
    #[inline]
    pub fn hole(&mut self, hole: Hole, size: u8) {
        self.holes.push((self.bytes.len() as u32, hole));
        // A copy of a fixed length needs no call.
        let end = self.bytes.len() + usize::from(size);
        self.bytes.extend_from_slice(&[0; 8]);
        self.bytes.truncate(end);
    }

    #[inline]
    pub fn mark(&self) -> Mark {
        Mark { bytes: self.bytes.len() as u32, holes: self.holes.len() as u32 }
    }

    #[inline]
    pub fn since(&self, start: Mark) -> Excerpt {
        let end = self.mark();
        Excerpt {
            bytes: Span { start: start.bytes, end: end.bytes },
            holes: Span { start: start.holes, end: end.holes },
        }
    }

    /// Gives what `write` appends.
    #[inline]
    pub fn excerpt(&mut self, write: impl FnOnce(&mut Self)) -> Excerpt {
        let start = self.mark();
        write(self);
        self.since(start)
    }

    #[inline]
    pub fn truncate(&mut self, mark: Mark) {
        self.bytes.truncate(mark.bytes as usize);
        self.holes.truncate(mark.holes as usize);
    }

    /// Takes its contents, without spare room, since they live until the whole module is compiled.
    pub fn take(&mut self) -> Self {
        Self { bytes: take_exactly(&mut self.bytes), holes: take_exactly(&mut self.holes) }
    }

    fn holes_of(&self, excerpt: Excerpt) -> impl Iterator<Item = (u32, Hole)> {
        self.holes[excerpt.holes.range()].iter().map(move |&(at, hole)| (at - excerpt.bytes.start, hole))
    }

    pub fn are_equal(&self, first: Excerpt, second: Excerpt) -> bool {
        self.bytes[first.bytes.range()] == self.bytes[second.bytes.range()]
            && self.holes_of(first).eq(self.holes_of(second))
    }

    #[inline]
    pub fn append(&mut self, other: &Self, excerpt: Excerpt) {
        let start = self.bytes.len() as u32;
        self.holes.extend(other.holes_of(excerpt).map(|(at, hole)| (start + at, hole)));
        self.bytes.extend_from_slice(&other.bytes[excerpt.bytes.range()]);
    }
}

/// Empties a list. It keeps its room for reuse, unless that is large.
fn take_exactly<T: Copy>(list: &mut Vec<T>) -> Vec<T> {
    const KEPT_BYTES: usize = 32 << 10;
    let mut taken = if size_of_val(&list[..]) > KEPT_BYTES { std::mem::take(list) } else { list.clone() };
    taken.shrink_to_fit();
    list.clear();
    taken
}

/// Where an [`Entry`] goes in its unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// In its parent. If that is a function or lies in one, then in the function's code if the unit has that.
    Ordinary,
    /// A static variable. It goes in the abstract function too, for the inlined calls to see.
    Static,
    /// A parameter with this number, or with the greatest number a variable or a label, of an abstract function.
    Local(u16),
    /// A lexical block of an abstract function.
    Block,
    /// Nowhere: what lies in it lies in its parent.
    Transparent,
}

/// The entry for a node, with the children that only it can name. It lacks the zero that ends those.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub id: MetadataId,
    pub parent: Option<MetadataId>,
    pub role: Role,
    pub excerpt: Excerpt,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Batch {
    pub stream: Stream,
    pub entries: Vec<Entry>,
}

/// What a [`Writer`] leaves for the next. All but its shapes are empty.
#[derive(Default)]
pub(crate) struct WriterMemory {
    batch: Batch,
    location_lists: Stream,
    range_lists: Stream,
    pending: Vec<MetadataId>,
    shape: Vec<u8>,
    known_shapes: KnownShapes,
}

/// Writes entries. An entry's attributes come right after its start, and its children after those.
pub(crate) struct Writer<'a, 'm> {
    pub info: &'a DebugInfo<'m>,
    pub decoder: Decoder<'m>,
    pub batch: Batch,
    /// The lists of the function being written.
    pub location_lists: Stream,
    pub range_lists: Stream,
    /// The nodes that it has claimed and not yet encoded.
    pub pending: Vec<MetadataId>,
    pub heads: Heads,
    /// How many entries have not ended.
    depth: u32,
    /// The shape of the latest entry, and the position of its first hole while attributes may follow.
    shape: Vec<u8>,
    unshaped: Option<usize>,
    known_shapes: KnownShapes,
}

impl<'a, 'm> Writer<'a, 'm> {
    pub fn new(info: &'a DebugInfo<'m>, decoder: Decoder<'m>) -> Self {
        let WriterMemory { batch, location_lists, range_lists, pending, shape, known_shapes } =
            info.writer_memory.lock().pop().unwrap_or_default();
        Self {
            info,
            decoder,
            batch,
            location_lists,
            range_lists,
            pending,
            heads: info.take_heads(),
            depth: 0,
            shape,
            unshaped: None,
            known_shapes,
        }
    }

    /// Hands its entries over.
    pub fn finish(self) {
        let Self { info, mut batch, location_lists, range_lists, pending, shape, known_shapes, heads, .. } = self;
        info.heads.lock().push(heads);
        if !batch.entries.is_empty() {
            let taken = Batch { stream: batch.stream.take(), entries: take_exactly(&mut batch.entries) };
            info.batches.lock().push(taken);
        }
        info.writer_memory.lock().push(WriterMemory {
            batch,
            location_lists,
            range_lists,
            pending,
            shape,
            known_shapes,
        });
    }

    /// Ends the attributes of the latest entry, and says whether they had not ended yet.
    #[inline]
    fn end_attributes(&mut self, has_children: bool) -> bool {
        let Some(hole) = self.unshaped.take() else { return false };
        let number = self.known_shapes.number(&self.info.shapes, &self.shape);
        self.batch.stream.holes[hole].1 = Hole::Abbreviation(number, has_children);
        true
    }

    #[inline]
    pub fn begin(&mut self, tag: DwTag) {
        self.end_attributes(true);
        self.depth += 1;
        self.shape.clear();
        self.shape.extend_from_slice(&tag.0.to_le_bytes());
        self.unshaped = Some(self.batch.stream.holes.len());
        self.batch.stream.hole(Hole::Abbreviation(0, false), 0);
    }

    #[inline]
    pub fn end(&mut self) {
        self.depth = self.depth.saturating_sub(1);
        if !self.end_attributes(false) && self.depth != 0 {
            self.batch.stream.byte(0);
        }
    }

    /// Starts an attribute, whose value goes in the stream.
    #[inline]
    pub fn attribute(&mut self, name: DwAt, form: DwForm) -> &mut Stream {
        let [low, high] = name.0.to_le_bytes();
        self.shape.extend_from_slice(&[low, high, form.0 as u8]);
        &mut self.batch.stream
    }

    #[inline]
    pub fn number(&mut self, name: DwAt, number: u64) {
        self.attribute(name, dw::DW_FORM_udata).unsigned(number);
    }

    #[inline]
    pub fn number_unless_zero(&mut self, name: DwAt, number: u64) {
        if number != 0 {
            self.number(name, number);
        }
    }

    /// A constant of a type with so many bits.
    pub fn constant(&mut self, name: DwAt, number: i128, bits: u32, is_unsigned: bool) {
        let unsigned = number as u128 & u128::MAX.unbounded_shr(128 - bits);
        match (u64::try_from(unsigned), i64::try_from(number)) {
            (Ok(number), _) if is_unsigned => self.number(name, number),
            (_, Ok(number)) if !is_unsigned => self.attribute(name, dw::DW_FORM_sdata).signed(number),
            _ => {
                let format = self.info.format;
                self.attribute(name, dw::DW_FORM_block1).byte(16);
                self.batch.stream.fixed(format, if is_unsigned { unsigned } else { number as u128 }, 16);
            }
        }
    }

    #[inline]
    pub fn flag(&mut self, name: DwAt, is_set: bool) {
        match (is_set, self.info.format.version) {
            (false, _) => {}
            (true, 4..) => _ = self.attribute(name, dw::DW_FORM_flag_present),
            (true, _) => self.attribute(name, dw::DW_FORM_flag).byte(1),
        }
    }

    /// The offset of something in another section.
    pub fn offset(&mut self, name: DwAt, hole: Hole) {
        let form = if self.info.format.version >= 4 { dw::DW_FORM_sec_offset } else { dw::DW_FORM_data4 };
        self.attribute(name, form).hole(hole, 4);
    }

    pub fn address(&mut self, name: DwAt, hole: Hole) {
        let size = self.info.format.address_size;
        self.attribute(name, dw::DW_FORM_addr).hole(hole, size);
    }

    pub fn expression(&mut self, name: DwAt, source: &Stream, excerpt: Excerpt) {
        let form = if self.info.format.version >= 4 { dw::DW_FORM_exprloc } else { dw::DW_FORM_block };
        let stream = self.attribute(name, form);
        stream.unsigned(excerpt.bytes.len() as u64);
        stream.append(source, excerpt);
    }

    pub fn string(&mut self, name: DwAt, id: Option<MetadataId>) {
        let Some(id) = id else { return };
        match &self.decoder.string(id)[..] {
            [] => {}
            text if text.len() < SHARED_STRING || self.info.output.frame_space.is_some() => {
                self.attribute(name, dw::DW_FORM_string).text(text);
            }
            _ => self.attribute(name, dw::DW_FORM_strp).hole(Hole::String(id), 4),
        }
    }

    pub fn file(&mut self, name: DwAt, file: Option<MetadataId>) {
        file.into_iter().for_each(|file| self.attribute(name, dw::DW_FORM_udata).hole(Hole::File(file), 0));
    }

    /// The name of a node, and where it is declared.
    pub fn name_and_line(&mut self, node: &DebugNode) {
        self.string(dw::DW_AT_name, node.reference(Field::Name));
        self.line(node);
    }

    pub fn line(&mut self, node: &DebugNode) {
        self.declared_at(node.reference(Field::File), node.number(Field::Line));
    }

    pub fn declared_at(&mut self, file: Option<MetadataId>, line: u64) {
        if line != 0 {
            self.file(dw::DW_AT_decl_file, file);
            self.number(dw::DW_AT_decl_line, line);
        }
    }

    /// Sees to it that someone encodes a node.
    #[inline]
    pub fn claim(&mut self, id: MetadataId) {
        if self.info.claim(id) {
            self.pending.push(id);
        }
    }

    #[inline]
    pub fn reference(&mut self, name: DwAt, id: Option<MetadataId>) {
        if let Some(id) = id {
            self.claim(id);
            self.attribute(name, dw::DW_FORM_ref4).hole(Hole::Entry(id), 4);
        }
    }

    #[inline]
    pub fn needs(&mut self, id: MetadataId) {
        self.claim(id);
        self.batch.stream.hole(Hole::Needs(id), 0);
    }

    /// The elements of the tuple in a field.
    pub fn list(&mut self, node: &DebugNode, field: Field) -> Vec<Option<MetadataId>> {
        node.reference(field).map_or_else(Vec::new, |list| self.decoder.elements(list))
    }

    /// Those of them that are debug nodes, one at a time.
    pub fn for_each(
        &mut self,
        node: &DebugNode,
        field: Field,
        mut visit: impl FnMut(&mut Self, MetadataId, &DebugNode),
    ) {
        for id in self.list(node, field).into_iter().flatten() {
            if let Some(element) = &self.decoder.node(id) {
                visit(self, id, element);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_of_any_length_reads_back() {
        let numbers = || (0..64).flat_map(|bit| [(1 << bit) - 1, 1 << bit]);
        let mut stream = Stream::default();
        numbers().for_each(|number| stream.unsigned(number));
        let mut rest = &stream.bytes[..];
        assert!(numbers().all(|number| leb128::read::unsigned(&mut rest).ok() == Some(number)) && rest.is_empty());
    }
}
