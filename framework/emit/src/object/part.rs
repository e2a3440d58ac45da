//! A part of an object: pieces of sections, with the symbols in them and the fields that await addresses.

use rustc_hash::FxHashMap;
use tenon_abi::{Relaxation, RelocationFlags, SectionFlags, ShortForm, UnwindRule};
use tenon_ir::GlobalId;
use tenon_machine::Failure;

use super::attempt::Attempt;
use super::shorten::Gap;
use super::unwind::OpenRecord;
use super::{Format, SECTION_LIMIT};
use crate::Emitter;
use crate::sink::{Expression, Fact, Handler, LocalKind, Name, Section, Sink};

/// Up to this many pieces, a search is quicker than a hash table.
const FEW_PIECES: usize = 16;

/// The greatest boundary that an instruction can be kept from crossing.
pub(super) const PERIOD: u64 = 64;

/// What tells one section from another.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct SectionName {
    pub name: Vec<u8>,
    /// Its group's signature, and whether the linker keeps only one group of that name.
    pub group: Option<(Vec<u8>, bool)>,
    pub link: Option<GlobalId>,
    pub unique: u32,
}

/// Consecutive bytes of a section.
#[derive(Debug, Default)]
pub(super) struct Piece {
    pub section: SectionName,
    pub subsection: u32,
    /// Its `sh_type`, unless that follows from its name and flags.
    pub kind: u32,
    pub flags: SectionFlags,
    pub entry_size: u64,
    pub alignment: u64,
    /// Bit `n` is set if the piece may not start `n` bytes past a multiple of [`PERIOD`], since an instruction would then
    /// cross a boundary. Bit 0 never is, so any alignment can still be met.
    pub bad_starts: u64,
    pub bytes: Vec<u8>,
    /// How many bytes it has besides those: all, if it takes no room in the file.
    pub zeros: u64,
    /// The offsets at which the linker may delete bytes, in order.
    pub relaxable: Vec<u64>,
    /// No instruction before this offset may get shorter.
    pub frozen: u64,
}

impl Piece {
    pub fn without_contents(&self) -> Self {
        Self { section: self.section.clone(), bytes: Vec::new(), relaxable: Vec::new(), ..*self }
    }

    /// Whether the linker keeps the distance between two offsets.
    #[inline]
    pub fn is_rigid(&self, first: u64, second: u64) -> bool {
        tenon_debug::is_rigid(&self.relaxable, first, second)
    }

    #[inline]
    pub fn size(&self) -> u64 {
        self.bytes.len() as u64 + self.zeros
    }

    /// Comes to suit one more member as well, which asks for these flags and entries of this size.
    pub fn admit(&mut self, flags: SectionFlags, entry_size: u64) {
        let needs_all = SectionFlags::UNLOADED | SectionFlags::STRINGS;
        self.flags = self.flags.without(needs_all.without(flags)) | flags.without(needs_all | SectionFlags::ZEROED);
        if self.entry_size != entry_size {
            (self.entry_size, self.flags) = (0, self.flags.without(SectionFlags::STRINGS));
        }
    }

    pub fn grow(&mut self, count: u64) -> Result<(), String> {
        let is_zeroed = self.flags.contains(SectionFlags::ZEROED);
        match self.size().checked_add(count).filter(|&size| size < if is_zeroed { 1 << 62 } else { SECTION_LIMIT }) {
            Some(size) if is_zeroed => self.zeros = size,
            Some(size) => self.bytes.resize((size - self.zeros) as usize, 0),
            None => return Err(format!("the section {} is too large", self.section.name.escape_ascii())),
        }
        Ok(())
    }

    /// Pads to a multiple of `alignment` bytes, in code with instructions that do nothing.
    pub fn align(&mut self, format: &Format<'_>, alignment: u64) -> Result<(), String> {
        self.alignment = self.alignment.max(alignment);
        self.pad(format, self.size().wrapping_neg() & (alignment - 1))
    }

    /// Pads to the next place where `piece` may start.
    pub fn make_room_for(&mut self, format: &Format<'_>, piece: &Self) -> Result<(), String> {
        self.align(format, piece.alignment)?;
        if piece.bad_starts == 0 {
            return Ok(());
        }
        self.alignment = self.alignment.max(PERIOD);
        let mut start = self.size();
        while piece.bad_starts >> (start % PERIOD) & 1 != 0 {
            start = (start + 1).next_multiple_of(piece.alignment.max(format.facts.padding_size.into()));
        }
        self.pad(format, start - self.size())
    }

    pub fn pad(&mut self, format: &Format<'_>, count: u64) -> Result<(), String> {
        let start = self.bytes.len();
        self.grow(count)?;
        if self.flags.contains(SectionFlags::CODE) { format.pad(&mut self.bytes[start..]) } else { Ok(()) }
    }
}

/// An offset in a piece, or after joining, in a section.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C, packed(4))]
pub(super) struct Place {
    pub piece: u32,
    pub offset: u64,
}

/// A [`Name`] that borrows nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Key {
    /// The address zero.
    Nothing,
    Global(GlobalId),
    /// A range of [`Part::names`].
    Named(u32, u32),
    /// A label that other parts may name.
    Shared(LocalKind, u32, u32),
    /// A label that only this part names. None is left once the part is finished.
    Own(LocalKind, u32),
    At(Place),
}

/// A field that awaits `symbol - minus + addend`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fixup {
    pub at: Place,
    pub number: u32,
    pub flags: RelocationFlags,
    /// Its size if it is plain data, and zero if only the target knows its form.
    pub data_size: u8,
    /// Whether the linker may shorten its instruction.
    pub is_relaxable: bool,
    pub symbol: Key,
    pub minus: Key,
    pub addend: i64,
}

impl Fixup {
    /// Fills the field at the start of `bytes`.
    #[inline]
    pub fn apply(&self, format: &Format<'_>, value: i64, bytes: &mut [u8]) -> Result<(), Failure> {
        let size = usize::from(self.data_size);
        if size == 0 {
            return format.encode.apply(self.number, value, bytes.into()).into_result().map_err(Failure::from_hook);
        }
        if size < 8 && !matches!(value >> (8 * size), 0 | -1) {
            return Err(format!("{value} does not fit in {} bits of data", 8 * size).into());
        }
        format.store(bytes.get_mut(..size).ok_or("a section of zeros holds an address")?, value as u64);
        Ok(())
    }
}

/// A name with a version for a symbol.
#[derive(Clone, Copy, Debug)]
pub(super) struct Version {
    pub symbol: Key,
    /// The name if the object defines the symbol, and if it does not.
    pub defined: Key,
    pub undefined: Key,
    /// Whether a defined symbol loses its old name.
    pub renames: bool,
}

/// One function's part of an object, or all the rest.
#[derive(Debug, Default)]
pub(crate) struct Part {
    pub(super) pieces: Vec<Piece>,
    pub(super) definitions: Vec<(Key, Place)>,
    /// Each with the place where it was stated.
    pub(super) facts: Vec<(Key, Fact<Key>, Place)>,
    pub(super) fixups: Vec<Fixup>,
    pub(super) names: Vec<u8>,
    pub(super) versions: Vec<Version>,
    pub(super) relaxation: Option<Relaxation>,
    /// Whether it has an unwind record without a personality routine.
    pub has_plain_records: bool,
}

/// Fills a [`Part`].
pub(crate) struct Encoder<'a> {
    pub(super) emitter: &'a Emitter<'a>,
    pub(super) format: Format<'a>,
    pub(super) part: Part,
    pub(super) current: usize,
    /// At most one for each piece.
    pub(super) records: Vec<OpenRecord>,
    /// The places of the part's own labels, pool entries and jump tables.
    pub(super) own: [Vec<Option<Place>>; 3],
    pub(super) later_pieces: FxHashMap<(SectionName, u32), usize>,
    pub(super) failure: Option<String>,
    pub(super) attempt: Option<Box<Attempt>>,
    /// The fixups of the branches that have short forms, and of the instructions that the linker may relax.
    pub(super) short_forms: Vec<(usize, ShortForm)>,
    pub(super) relaxable: Vec<usize>,
    /// The padding in front of loops, which is at its longest until the branches are settled.
    pub(super) gaps: Vec<Gap>,
}

impl<'a> Encoder<'a> {
    /// Starts in `section`.
    pub fn new(emitter: &'a Emitter<'a>, format: Format<'a>, section: &Section<'_>) -> Self {
        let (part, current, records, own, later_pieces, failure, attempt, short_forms, relaxable) = Default::default();
        let mut encoder = Self {
            emitter,
            format,
            part,
            current,
            records,
            own,
            later_pieces,
            failure,
            attempt,
            short_forms,
            relaxable,
            gaps: Vec::new(),
        };
        encoder.section(section, 1);
        encoder
    }

    #[inline]
    pub(super) fn piece(&mut self) -> &mut Piece {
        &mut self.part.pieces[self.current]
    }

    #[inline]
    pub(super) fn here(&self) -> Place {
        Place { piece: self.current as u32, offset: self.offset() }
    }

    /// How far the current piece has got.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.part.pieces[self.current].size()
    }

    /// Keeps the first failure, for [`Encoder::finish`] to report.
    pub(super) fn check(&mut self, result: Result<(), String>) {
        if self.failure.is_none() {
            self.failure = result.err();
        }
    }

    #[inline(always)]
    pub(super) fn key(&mut self, name: Name<'_>) -> Key {
        match name {
            Name::Global(global) => Key::Global(global),
            Name::Local(kind @ (LocalKind::Label | LocalKind::Pool | LocalKind::JumpTable), _, index) => {
                Key::Own(kind, index)
            }
            Name::Local(kind, function, index) => Key::Shared(kind, function, index),
            Name::LocalAlias(global) => self.named(&self.emitter.local_alias(global)),
            Name::External(name) => self.named(name),
        }
    }

    fn named(&mut self, name: &[u8]) -> Key {
        let start = self.part.names.len() as u32;
        self.part.names.extend_from_slice(name);
        Key::Named(start, self.part.names.len() as u32)
    }

    /// Goes on in `section`, which is in the group with this signature in place of its own.
    pub fn enter(&mut self, section: &Section<'_>, group: Option<(Vec<u8>, bool)>) {
        self.enter_piece(SectionName { name: section.name.to_vec(), group, link: section.link, unique: 0 }, 0, section);
    }

    /// Goes on in a subsection of the section `name`, which takes the flags and the entry size of `section`.
    pub(super) fn enter_piece(&mut self, name: SectionName, subsection: u32, section: &Section<'_>) {
        let (pieces, Section { flags, entry_size, .. }) = (&self.part.pieces, section);
        let is_same = |piece: &Piece| piece.section == name && piece.subsection == subsection;
        self.current = pieces.iter().take(FEW_PIECES).position(is_same).unwrap_or_else(|| match pieces.len() {
            count @ ..FEW_PIECES => count,
            count => *self.later_pieces.entry((name.clone(), subsection)).or_insert(count),
        });
        self.note_piece(self.current);
        let (pieces, flags, entry_size) = (&mut self.part.pieces, *flags, *entry_size);
        match pieces.get_mut(self.current) {
            Some(piece) => piece.admit(flags, entry_size),
            None => {
                pieces.push(Piece { section: name, subsection, flags, entry_size, alignment: 1, ..Piece::default() })
            }
        }
    }

    /// Keeps all instructions of the current piece so far from getting shorter.
    pub fn freeze(&mut self) {
        self.piece().frozen = self.offset();
    }

    /// Pads to a multiple of `alignment` bytes, which is a power of two.
    pub fn align(&mut self, alignment: u64) {
        let aligned = self.part.pieces[self.current].align(&self.format, alignment);
        self.check(aligned);
        if alignment > self.format.facts.padding_size.max(1).into() {
            self.freeze();
        }
    }

    /// Keeps the next `size` bytes from crossing a multiple of `boundary`. Aligning the whole piece to that would waste
    /// half a boundary on each function, so it only loses the few starts that would split these bytes.
    pub fn keep_within(&mut self, size: u64, boundary: u64) {
        let piece = &mut self.part.pieces[self.current];
        let room = boundary - piece.size() % boundary;
        let padded = piece.pad(&self.format, if size > room { room } else { 0 });
        for before in 1..size {
            let start = (piece.size() + before).wrapping_neg() % boundary;
            piece.bad_starts |= (u64::MAX / (u64::MAX >> (PERIOD - boundary))) << start;
        }
        self.check(padded);
    }

    /// Appends `symbol - minus + addend` as `size` bytes.
    pub(super) fn data(&mut self, size: u32, symbol: Key, minus: Key, addend: i64) {
        self.await_data(self.here(), size as u8, [symbol, minus], addend);
        self.zeros(size.into());
    }

    #[inline]
    fn await_data(&mut self, at: Place, data_size: u8, [symbol, minus]: [Key; 2], addend: i64) {
        let (facts, is_relative) = (&self.format.facts, minus != Key::Nothing);
        let number = if is_relative { &facts.relative } else { &facts.absolute }[data_size.ilog2() as usize];
        let flags = RelocationFlags::RELATIVE.when(is_relative);
        self.part.fixups.push(Fixup { at, number, flags, data_size, is_relaxable: false, symbol, minus, addend });
    }

    /// Appends `bytes`, in which each of the `fields` at an offset and of a size awaits an address. An empty piece takes them
    /// without a copy.
    pub fn adopt<'n>(&mut self, bytes: Vec<u8>, fields: impl ExactSizeIterator<Item = (u64, u8, Expression<'n>)>) {
        let start = self.here();
        self.part.fixups.reserve_exact(fields.len());
        for (offset, size, Expression { symbol, addend, .. }) in fields {
            let symbol = self.key(symbol);
            self.await_data(Place { offset: start.offset + offset, ..start }, size, [symbol, Key::Nothing], addend);
        }
        if start.offset == 0 { self.piece().bytes = bytes } else { self.bytes(&bytes) }
    }

    /// The bytes of the current piece.
    #[inline]
    pub(super) fn contents(&self) -> &[u8] {
        &self.part.pieces[self.current].bytes
    }

    /// Appends the first `count` of `bytes`. A copy of a fixed length needs no call.
    #[inline(always)]
    pub(super) fn short_bytes(&mut self, bytes: &[u8; 16], count: usize) {
        let piece = self.piece();
        if piece.flags.contains(SectionFlags::ZEROED) {
            return self.count_as_zeros(&bytes[..count]);
        }
        let end = piece.bytes.len() + count;
        piece.bytes.extend_from_slice(bytes);
        piece.bytes.truncate(end);
    }

    /// Appends `bytes` to a piece that keeps none.
    #[cold]
    fn count_as_zeros(&mut self, bytes: &[u8]) {
        let piece = self.piece();
        if piece.size() >= SECTION_LIMIT || bytes.iter().all(|&byte| byte == 0) {
            self.zeros(bytes.len() as u64);
        } else {
            let fault = format!("the section {} can hold only zeros", piece.section.name.escape_ascii());
            self.check(Err(fault));
        }
    }

    pub fn finish(mut self) -> Result<Part, Failure> {
        self.settle().map(|()| self.part)
    }

    /// Settles what can be settled without the other parts.
    pub(super) fn settle(&mut self) -> Result<(), Failure> {
        let Self { format, part, own, failure, records, .. } = self;
        failure.take().map_or(Ok(()), Err)?;
        if !records.is_empty() {
            return Err("an unwind record is never ended".into());
        }
        let settle = |key: Key| match key {
            Key::Own(kind, index) => match own[kind as usize].get(index as usize) {
                Some(&Some(place)) => Ok(Key::At(place)),
                _ => Err("a label is used but never defined"),
            },
            key => Ok(key),
        };
        let mut kept = 0;
        for index in 0..part.fixups.len() {
            let fixup = part.fixups[index];
            let is_inside = fixup.at.offset < part.pieces[fixup.at.piece as usize].bytes.len() as u64;
            if is_inside && fixup.minus == Key::Nothing && !matches!(fixup.symbol, Key::Own(..) | Key::At(_)) {
                part.fixups[kept] = fixup;
                kept += 1;
                continue;
            }
            let (symbol, minus) = (settle(fixup.symbol)?, settle(fixup.minus)?);
            let base = if minus == Key::Nothing { Key::At(fixup.at) } else { minus };
            let is_known = |to: Place, from: Place| {
                to.piece == from.piece && part.pieces[to.piece as usize].is_rigid(to.offset, from.offset)
            };
            let is_known = matches!((symbol, base), (Key::At(to), Key::At(from)) if is_known(to, from));
            let bytes = part.pieces[fixup.at.piece as usize].bytes.get_mut(fixup.at.offset as usize..);
            match (symbol, base, bytes.filter(|bytes| !bytes.is_empty())) {
                (.., None) => return Err("a relocation lies outside the contents of its section".into()),
                (Key::At(to), Key::At(from), Some(bytes))
                    if is_known && !fixup.is_relaxable && fixup.flags == RelocationFlags::RELATIVE =>
                {
                    let distance = to.offset.wrapping_sub(from.offset) as i64;
                    fixup.apply(format, distance.wrapping_add(fixup.addend), bytes)?;
                }
                _ => {
                    part.fixups[kept] = Fixup { symbol, minus, ..fixup };
                    kept += 1;
                }
            }
        }
        part.fixups.truncate(kept);
        for (key, fact, _) in &mut part.facts {
            *key = settle(*key)?;
            *fact = fact.try_map(settle)?;
        }
        Ok(())
    }
}

impl Sink for Encoder<'_> {
    fn section(&mut self, section: &Section<'_>, alignment: u64) {
        let group = section.group.map(|group| self.emitter.group(group));
        let group = group.map(|(signature, is_comdat)| (signature.into_owned(), is_comdat));
        self.enter(section, group);
        self.align(alignment);
    }

    fn declare(&mut self, name: Name<'_>, fact: Fact<Name<'_>>) {
        let Ok(fact) = fact.try_map(|name| Ok::<_, std::convert::Infallible>(self.key(name)));
        let entry = (self.key(name), fact, self.here());
        self.part.facts.push(entry);
    }

    #[inline]
    fn define(&mut self, name: Name<'_>) {
        let here = self.here();
        match self.key(name) {
            Key::Own(kind, index) => {
                let (places, index) = (&mut self.own[kind as usize], index as usize);
                if places.len() <= index {
                    places.resize((index + 1).next_power_of_two().max(16), None);
                }
                places[index] = Some(here);
                self.attempt.iter_mut().for_each(|attempt| attempt.labels.push((kind, index)));
            }
            key => self.part.definitions.push((key, here)),
        }
    }

    #[inline(always)]
    fn bytes(&mut self, bytes: &[u8]) {
        let piece = self.piece();
        if !piece.flags.contains(SectionFlags::ZEROED) && piece.size() < SECTION_LIMIT {
            piece.bytes.extend_from_slice(bytes);
        } else {
            self.count_as_zeros(bytes);
        }
    }

    fn zeros(&mut self, count: u64) {
        let grown = self.piece().grow(count);
        self.check(grown);
    }

    fn address(&mut self, size: u32, value: Expression<'_>) {
        let (symbol, minus) = (self.key(value.symbol), value.minus.map_or(Key::Nothing, |name| self.key(name)));
        self.data(size, symbol, minus, value.addend);
    }

    fn start_unwind(&mut self, handler: Option<Handler>) {
        self.open_record(handler);
    }

    fn unwind(&mut self, rule: UnwindRule, register: u16, number: i64) {
        self.add_rule(rule, register, number);
    }

    fn end_unwind(&mut self) {
        self.close_record();
    }
}
