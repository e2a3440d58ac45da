//! What the join writes to: a section with the addresses in it, the table of strings, and that of abbreviations.

use std::borrow::Cow;
use std::ops::Range;

use gimli::SectionId;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tenon_ir::{Decoder, MetadataId};

use super::{Field, Reference, Referent, Section};
use crate::Format;
use crate::stream::Stream;

#[derive(Default)]
pub(super) struct Buffer {
    pub out: Stream,
    references: Vec<Reference>,
    /// Whether addresses that count from labels become fields.
    has_fields: bool,
    fields: Vec<Field>,
    bases: Vec<(Referent, u8)>,
    /// The last base of each kind, which is likely to serve again.
    recent: [u32; 4],
}

impl Buffer {
    pub fn new(has_fields: bool) -> Self {
        Self { has_fields, ..Self::default() }
    }

    pub fn reserve_fields(&mut self, count: usize) {
        self.fields.reserve(if self.has_fields { count } else { 0 });
    }

    pub fn plain(bytes: Vec<u8>) -> Self {
        Self { out: Stream { bytes, holes: Vec::new() }, ..Self::default() }
    }

    #[inline]
    pub fn len(&self) -> u32 {
        self.out.bytes.len() as u32
    }

    /// Appends a range of `source`. Most are short, and a copy of a fixed length needs no call.
    #[inline]
    pub fn append(&mut self, source: &[u8], range: Range<usize>) {
        let bytes = &mut self.out.bytes;
        match source[range.start..].first_chunk::<32>() {
            Some(chunk) if range.len() <= chunk.len() => {
                let end = bytes.len() + range.len();
                bytes.extend_from_slice(chunk);
                bytes.truncate(end);
            }
            _ => bytes.extend_from_slice(&source[range]),
        }
    }

    #[inline]
    pub fn store(&mut self, format: Format, at: u32, number: u32) {
        let bytes = if format.is_big_endian { number.to_be_bytes() } else { number.to_le_bytes() };
        self.out.bytes[at as usize..][..4].copy_from_slice(&bytes);
    }

    /// Fills in the length that stands at `start`, of all that follows it.
    pub fn close(&mut self, format: Format, start: u32) {
        self.store(format, start, self.len() - start - 4);
    }

    /// Has `size` bytes at `offset` await an address.
    #[inline(always)]
    pub fn refer(&mut self, offset: u32, size: u8, referent: Referent, addend: u32) {
        let kind = match referent {
            Referent::Label(..) => Some(0),
            Referent::Section(SectionId::DebugStr) => Some(1),
            Referent::Section(SectionId::DebugLoc | SectionId::DebugLocLists) => Some(2),
            Referent::Section(_) => Some(3),
            _ => None,
        };
        let Some(recent) = kind.filter(|_| self.has_fields).map(|kind| &mut self.recent[kind]) else {
            return self.references.push(Reference { offset, size, referent, addend });
        };
        if self.bases.get(*recent as usize) != Some(&(referent, size)) {
            *recent = self.bases.len() as u32;
            self.bases.push((referent, size));
        }
        self.fields.push(Field { offset, base: *recent, addend });
    }

    pub fn into_section(self, id: SectionId) -> Section {
        Section { id, bytes: self.out.bytes, references: self.references, fields: self.fields, bases: self.bases }
    }
}

/// The table of strings. One that has a zero byte is read only up to that.
pub(super) struct Strings<'m> {
    offsets: Offsets<'m>,
    list: Vec<Cow<'m, [u8]>>,
    size: usize,
}

enum Offsets<'m> {
    /// Where two ids always name different strings, those need not be compared.
    OfId(FxHashMap<MetadataId, u32>),
    OfText(FxHashMap<Cow<'m, [u8]>, u32>),
}

impl<'m> Strings<'m> {
    /// With room for about `count`.
    pub fn new(are_unique: bool, count: usize) -> Self {
        let offsets = match are_unique {
            true => Offsets::OfId(FxHashMap::with_capacity_and_hasher(count, FxBuildHasher)),
            false => Offsets::OfText(FxHashMap::with_capacity_and_hasher(count, FxBuildHasher)),
        };
        Self { offsets, list: Vec::with_capacity(count), size: 0 }
    }

    #[inline]
    pub fn offset(&mut self, decoder: &mut Decoder<'m>, id: MetadataId) -> u32 {
        let mut add = |text: Cow<'m, [u8]>| {
            let offset = self.size as u32;
            self.size += text.len() + 1;
            self.list.push(text);
            offset
        };
        match &mut self.offsets {
            Offsets::OfId(offsets) => *offsets.entry(id).or_insert_with(|| add(decoder.string(id))),
            Offsets::OfText(offsets) => *offsets.entry(decoder.string(id)).or_insert_with_key(|text| add(text.clone())),
        }
    }

    pub fn into_bytes(self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.size);
        for text in &self.list {
            bytes.extend_from_slice(text);
            bytes.push(0);
        }
        bytes
    }
}

/// The table of abbreviations, whose codes count from 1 in the order of their first uses.
pub(super) struct Abbreviations {
    shapes: Vec<Box<[u8]>>,
    /// For each shape, its code without children and with them, or zero.
    codes: Vec<[u32; 2]>,
    count: u32,
    out: Stream,
}

impl Abbreviations {
    pub fn new(shapes: Vec<Box<[u8]>>) -> Self {
        Self { codes: vec![[0; 2]; shapes.len()], shapes, count: 0, out: Stream::default() }
    }

    #[inline]
    pub fn code(&mut self, shape: u32, has_children: bool) -> u32 {
        match self.codes[shape as usize][usize::from(has_children)] {
            0 => self.add(shape as usize, has_children),
            code => code,
        }
    }

    #[cold]
    fn add(&mut self, number: usize, has_children: bool) -> u32 {
        let (shape, out) = (&self.shapes[number], &mut self.out);
        self.count += 1;
        self.codes[number][usize::from(has_children)] = self.count;
        out.unsigned(self.count.into());
        out.unsigned(u16::from_le_bytes([shape[0], shape[1]]).into());
        out.byte(has_children.into());
        for &[low, high, form] in shape[2..].as_chunks().0 {
            out.unsigned(u16::from_le_bytes([low, high]).into());
            out.byte(form);
        }
        out.bytes.extend([0, 0]);
        self.count
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        self.out.byte(0);
        self.out.bytes
    }
}
