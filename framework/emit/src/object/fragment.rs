//! A part of an object, such as one function with its tables, before it has a place in the file.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use tenon_abi::{EmitBox, ObjectFormat, SectionFlags, SymbolField, UnwindRule};
use tenon_ir::GlobalId;

use crate::sink::{Expression, Handler, LocalKind, Name, Section, Sink};

/// An offset in one of a fragment's pieces; or, once fragments are joined, in one of the object's sections.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub piece: u32,
    pub offset: u64,
}

/// What a relocation or a definition names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Key {
    Global(GlobalId),
    External(Box<[u8]>),
    Local(LocalKind, u32, u32),
    /// A label whose place is known. It becomes no symbol.
    Place(Place),
    Nothing,
}

impl From<Name<'_>> for Key {
    fn from(name: Name<'_>) -> Self {
        match name {
            Name::Global(id) => Self::Global(id),
            Name::External(name) => Self::External(name.into()),
            Name::Local(kind, function, index) => Self::Local(kind, function, index),
        }
    }
}

/// A fragment's share of one section.
#[derive(Debug)]
pub(super) struct Piece {
    pub section: Section<'static>,
    pub alignment: u64,
    /// Its contents. The bytes from there up to `size` are zero.
    pub bytes: Vec<u8>,
    pub size: u64,
}

#[derive(Debug)]
pub(super) enum FixupKind {
    /// One of the target's relocation types.
    Relocation(u32),
    /// Data of this many bytes, from which something may be subtracted.
    Data(u32, Option<Key>),
}

#[derive(Debug)]
pub(super) struct Fixup {
    pub at: Place,
    pub kind: FixupKind,
    pub symbol: Key,
    pub addend: i64,
}

/// Something said of a symbol.
#[derive(Debug)]
pub(super) enum Statement {
    Define(Place),
    Equate(Key, i64),
    Common { alignment: u64 },
    Field(SymbolField, u64),
}

/// The unwind records of one function.
#[derive(Debug, Default)]
pub(super) struct Unwind {
    pub start: Place,
    pub size: u64,
    /// The pointer to the personality routine, and the exception table.
    pub handler: Option<(Key, Key)>,
    /// Each record with its offset from the start.
    pub records: Vec<(u64, UnwindRule, u16, i64)>,
}

#[derive(Debug, Default)]
pub(crate) struct Fragment {
    format: ObjectFormat,
    pub(super) pieces: Vec<Piece>,
    current: usize,
    capacity: usize,
    labels: FxHashMap<u32, Place>,
    pub(super) fixups: Vec<Fixup>,
    pub(super) statements: Vec<(Key, Statement)>,
    pub(super) unwind: Option<Unwind>,
    /// The start and size of the function's code.
    pub code: (Place, u64),
}

impl Piece {
    pub fn append(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.bytes.resize(self.size as usize, 0);
            self.bytes.extend_from_slice(bytes);
            self.size += bytes.len() as u64;
        }
    }

    pub fn align(&mut self, alignment: u64, format: &ObjectFormat) {
        self.alignment = self.alignment.max(alignment);
        let (end, padding) =
            (self.size.next_multiple_of(alignment), &format.padding[..usize::from(format.padding_size).min(4)]);
        if self.section.flags.contains(SectionFlags::CODE) && !padding.is_empty() {
            self.size += (end - self.size) % padding.len() as u64;
            while self.size < end {
                self.append(padding);
            }
        }
        self.size = end;
    }
}

impl Fragment {
    /// An empty fragment, whose first piece will take about `capacity` bytes.
    pub fn new(format: ObjectFormat, capacity: usize) -> Self {
        Self { format, capacity, ..Self::default() }
    }

    #[inline]
    fn piece(&mut self) -> &mut Piece {
        if self.pieces.is_empty() {
            self.section(&Section::new(".text", SectionFlags::CODE), 1);
        }
        &mut self.pieces[self.current]
    }

    #[inline]
    pub fn here(&self) -> Place {
        Place { piece: self.current as u32, offset: self.pieces.get(self.current).map_or(0, |piece| piece.size) }
    }

    fn start_here(&mut self) -> Place {
        self.piece();
        self.here()
    }

    pub fn relocate(&mut self, offset: u32, relocation: u32, symbol: Option<Name<'_>>, addend: i64) {
        let here = self.start_here();
        let at = Place { offset: here.offset + u64::from(offset), ..here };
        self.fixups.push(Fixup {
            at,
            kind: FixupKind::Relocation(relocation),
            symbol: symbol.map_or(Key::Nothing, Key::from),
            addend,
        });
    }

    pub fn describe(&mut self, name: Name<'_>, field: SymbolField, value: u64) {
        self.statements.push((name.into(), Statement::Field(field, value)));
    }

    /// Replaces the fragment's own labels by their places, and has the target apply the relocations that it can.
    pub fn resolve_labels(&mut self, emit: &EmitBox) -> Result<(), String> {
        let Self { labels, pieces, fixups, unwind, .. } = self;
        let place = |key: &mut Key| {
            if let Key::Local(LocalKind::Label, _, index) = *key {
                *key = Key::Place(*labels.get(&index).ok_or("the target named a label that it never placed")?);
            }
            Ok::<_, String>(())
        };
        unwind.iter_mut().flat_map(|unwind| &mut unwind.handler).try_for_each(|handler| place(&mut handler.1))?;
        let mut kept = Vec::with_capacity(fixups.len());
        for mut fixup in fixups.drain(..) {
            place(&mut fixup.symbol)?;
            match (&mut fixup.kind, &fixup.symbol) {
                (FixupKind::Data(_, Some(minus)), _) => place(minus)?,
                (&mut FixupKind::Relocation(relocation), Key::Place(label)) if label.piece == fixup.at.piece => {
                    let distance = (label.offset.wrapping_sub(fixup.at.offset) as i64).wrapping_add(fixup.addend);
                    let bytes =
                        pieces[label.piece as usize].bytes.get_mut(fixup.at.offset as usize..).unwrap_or_default();
                    if emit.resolve(relocation, distance, bytes.into()).into_result()? {
                        continue;
                    }
                }
                _ => {}
            }
            kept.push(fixup);
        }
        *fixups = kept;
        *labels = FxHashMap::default();
        Ok(())
    }
}

impl Sink for Fragment {
    fn section(&mut self, section: &Section<'_>, alignment: u64) {
        let is_same = |piece: &Piece| piece.section.name == section.name && piece.section.group == section.group;
        // A function goes back and forth between a few sections. Older ones merely get a second piece.
        let recent = self.pieces.len().saturating_sub(8);
        let known = self.pieces.first().is_some_and(is_same).then_some(0);
        self.current =
            known.or_else(|| Some(recent + self.pieces[recent..].iter().position(is_same)?)).unwrap_or_else(|| {
                let section = Section {
                    name: Cow::Owned(section.name.to_vec()),
                    flags: section.flags,
                    entry_size: section.entry_size,
                    group: section.group,
                };
                self.pieces.push(Piece {
                    section,
                    alignment,
                    bytes: Vec::with_capacity(std::mem::take(&mut self.capacity)),
                    size: 0,
                });
                self.pieces.len() - 1
            });
        self.pieces[self.current].align(alignment, &self.format);
    }

    /// The binding, visibility and type of a global come from the module when the object is written.
    fn declare(&mut self, _: GlobalId) {}

    fn declare_shared(&mut self, name: &[u8]) {
        use object::elf::{STB_WEAK, STT_OBJECT, STV_HIDDEN};
        for (field, value) in
            [(SymbolField::BINDING, STB_WEAK), (SymbolField::TYPE, STT_OBJECT), (SymbolField::OTHER, STV_HIDDEN)]
        {
            self.describe(Name::External(name), field, value.into());
        }
    }

    fn define(&mut self, name: Name<'_>) {
        let here = self.start_here();
        match name {
            Name::Local(LocalKind::Label, _, index) => drop(self.labels.insert(index, here)),
            _ => self.statements.push((name.into(), Statement::Define(here))),
        }
    }

    fn equate(&mut self, global: GlobalId, value: Expression<'_>) {
        self.statements.push((Key::Global(global), Statement::Equate(value.symbol.into(), value.addend)));
    }

    fn common(&mut self, global: GlobalId, size: u64, alignment: u64) {
        self.statements.push((Key::Global(global), Statement::Common { alignment }));
        self.set_size(global, size);
    }

    fn set_size(&mut self, global: GlobalId, size: u64) {
        self.describe(Name::Global(global), SymbolField::SIZE, size);
    }

    fn end_symbol(&mut self, global: GlobalId, start: Name<'_>) {
        if let Name::Local(LocalKind::Label, _, index) = start
            && let Some(&start) = self.labels.get(&index)
        {
            self.code = (start, self.pieces[start.piece as usize].size - start.offset);
            self.set_size(global, self.code.1);
        }
    }

    #[inline]
    fn bytes(&mut self, bytes: &[u8]) {
        self.piece().append(bytes);
    }

    fn zeros(&mut self, count: u64) {
        self.piece().size += count;
    }

    fn address(&mut self, size: u32, value: Expression<'_>) {
        let (at, kind) = (self.start_here(), FixupKind::Data(size, value.minus.map(Key::from)));
        self.fixups.push(Fixup { at, kind, symbol: value.symbol.into(), addend: value.addend });
        self.bytes(&[0; 8][..size as usize]);
    }

    fn start_unwind(&mut self, handler: Option<Handler<'_>>) {
        let handler = handler.map(|handler| (handler.personality.into(), handler.table.into()));
        self.unwind = Some(Unwind { start: self.start_here(), handler, ..Unwind::default() });
    }

    fn unwind(&mut self, rule: UnwindRule, register: u16, number: i64) {
        if let Some(unwind) = &mut self.unwind {
            unwind.records.push((
                self.pieces[unwind.start.piece as usize].size - unwind.start.offset,
                rule,
                register,
                number,
            ));
        }
    }

    fn end_unwind(&mut self) {
        if let Some(unwind) = &mut self.unwind {
            unwind.size = self.pieces[unwind.start.piece as usize].size - unwind.start.offset;
        }
    }
}
