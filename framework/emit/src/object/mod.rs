//! ELF objects: joins the fragments into sections, symbols and relocations.

mod debug;
mod dwarf;
mod elf;
mod fragment;

use object::elf as constants;
use rustc_hash::FxHashMap;
use tenon_abi::{ObjectFormat, SymbolField};
use tenon_ir::{GlobalId, GlobalKind, Linkage, Visibility};

pub(crate) use debug::DebugFunction;
pub(crate) use fragment::Fragment;
use fragment::{Fixup, FixupKind, Key, Piece, Place, Statement, Unwind};

use crate::assembly::Assembly;
use crate::sink::{Group, Name, Section};
use crate::{Emitter, FunctionOutput};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Definition {
    Undefined,
    At(Place),
    /// Another symbol plus an offset, until all are known.
    Equal(usize, i64),
    Common {
        alignment: u64,
    },
}

struct Symbol {
    key: Key,
    definition: Definition,
    /// `None` lets the definition decide: local if there is one.
    binding: Option<u8>,
    kind: u8,
    other: u8,
    size: u64,
}

/// What a relocation is relative to.
#[derive(Clone, Copy)]
enum Base {
    Symbol(usize),
    Section(u32),
    Nothing,
}

struct Relocation {
    offset: u64,
    kind: u32,
    base: Base,
    addend: i64,
}

/// The whole object, whose pieces are its sections.
struct Object<'a> {
    emitter: &'a Emitter<'a>,
    format: ObjectFormat,
    sections: Vec<Piece>,
    relocations: Vec<Vec<Relocation>>,
    section_numbers: FxHashMap<(Vec<u8>, Option<Group>), u32>,
    symbols: Vec<Symbol>,
    global_symbols: Vec<Option<usize>>,
    other_symbols: FxHashMap<Key, usize>,
    fixups: Vec<Fixup>,
    unwinds: Vec<Unwind>,
}

/// Writes the object: what the target adds for the module, the functions, and the data.
pub(crate) fn write(
    emitter: &Emitter<'_>,
    format: ObjectFormat,
    own: Fragment,
    functions: Vec<FunctionOutput>,
    data: Fragment,
) -> Result<Vec<u8>, String> {
    let (sections, relocations, section_numbers, symbols, other_symbols, fixups, unwinds) = Default::default();
    let global_symbols = vec![None; emitter.module.globals().len()];
    let mut object = Object {
        emitter,
        format,
        sections,
        relocations,
        section_numbers,
        symbols,
        global_symbols,
        other_symbols,
        fixups,
        unwinds,
    };
    object.add(own)?;
    let mut described = Vec::new();
    for FunctionOutput { fragment, debug, .. } in functions {
        let start = fragment.code.0;
        let places = object.add(fragment)?;
        described.extend(debug.map(|debug| (moved(&places, start), debug)));
    }
    object.add(data)?;
    object
        .write_unwind_table()
        .and_then(|()| object.write_debug_information(&described))
        .map_err(|fault| format!("cannot write DWARF: {fault}"))?;
    object.resolve_aliases()?;
    std::mem::take(&mut object.fixups).into_iter().try_for_each(|fixup| object.apply(fixup))?;
    object.write_elf().map_err(|fault| format!("cannot write the object: {fault}"))
}

/// Where a place of a fragment is, given where its pieces went.
fn moved(pieces: &[Place], place: Place) -> Place {
    let start = pieces[place.piece as usize];
    Place { offset: start.offset + place.offset, ..start }
}

impl Object<'_> {
    fn section(&mut self, section: &Section<'_>) -> u32 {
        *self.section_numbers.entry((section.name.to_vec(), section.group)).or_insert_with(|| {
            let section = Section {
                name: section.name.to_vec().into(),
                flags: section.flags,
                entry_size: section.entry_size,
                group: section.group,
            };
            self.sections.push(Piece { section, alignment: 1, bytes: Vec::new(), size: 0 });
            self.relocations.push(Vec::new());
            self.sections.len() as u32 - 1
        })
    }

    /// Appends a fragment, and says where its pieces went.
    fn add(&mut self, fragment: Fragment) -> Result<Vec<Place>, String> {
        let mut places = Vec::with_capacity(fragment.pieces.len());
        for piece in fragment.pieces {
            let number = self.section(&piece.section);
            let section = &mut self.sections[number as usize];
            section.align(piece.alignment, &self.format);
            places.push(Place { piece: number, offset: section.size });
            let end =
                section.size.checked_add(piece.size).filter(|&end| end < 1 << 62).ok_or("a section is too large")?;
            section.append(&piece.bytes);
            section.size = end;
        }
        let shift = |key: &mut Key| {
            if let Key::Place(place) = key {
                *place = moved(&places, *place);
            }
        };
        for mut fixup in fragment.fixups {
            fixup.at = moved(&places, fixup.at);
            shift(&mut fixup.symbol);
            if let FixupKind::Data(_, Some(minus)) = &mut fixup.kind {
                shift(minus);
            }
            self.fixups.push(fixup);
        }
        if let Some(mut unwind) = fragment.unwind {
            unwind.start = moved(&places, unwind.start);
            unwind.handler.iter_mut().for_each(|handler| shift(&mut handler.1));
            self.unwinds.push(unwind);
        }
        for (key, statement) in fragment.statements {
            let symbol = self.symbol(key);
            let definition = match statement {
                Statement::Define(place) => Definition::At(moved(&places, place)),
                Statement::Equate(other, offset) => Definition::Equal(self.symbol(other), offset),
                Statement::Common { alignment } => Definition::Common { alignment },
                Statement::Field(field, value) => {
                    let symbol = &mut self.symbols[symbol];
                    match field {
                        SymbolField::BINDING => symbol.binding = Some(value as u8),
                        SymbolField::TYPE => symbol.kind = value as u8,
                        SymbolField::OTHER => symbol.other |= value as u8,
                        _ => symbol.size = value,
                    }
                    continue;
                }
            };
            if std::mem::replace(&mut self.symbols[symbol].definition, definition) != Definition::Undefined {
                return Err(format!("the symbol {} is defined twice", self.name(symbol).escape_ascii()));
            }
        }
        Ok(places)
    }

    /// The symbol for `key`, made now if there is none.
    fn symbol(&mut self, key: Key) -> usize {
        let next = self.symbols.len();
        let number = match key {
            Key::Global(id) => *self.global_symbols[id.index()].get_or_insert(next),
            _ => *self.other_symbols.entry(key.clone()).or_insert(next),
        };
        if number == next {
            let (binding, kind, other) =
                if let Key::Global(id) = key { self.declaration(id) } else { (None, constants::STT_NOTYPE, 0) };
            self.symbols.push(Symbol { key, definition: Definition::Undefined, binding, kind, other, size: 0 });
        }
        number
    }

    /// The binding, type and visibility of a global.
    fn declaration(&self, id: GlobalId) -> (Option<u8>, u8, u8) {
        let (module, is_emitted) = (self.emitter.module, self.emitter.is_emitted(id));
        let global = module.global(id);
        let binding = match global.linkage {
            Linkage::Private | Linkage::Internal => Some(constants::STB_LOCAL),
            // Assembly in the module may define it, and keep it to itself.
            Linkage::External | Linkage::AvailableExternally if !is_emitted => None,
            Linkage::External | Linkage::AvailableExternally | Linkage::Appending | Linkage::Common => {
                Some(constants::STB_GLOBAL)
            }
            _ => Some(constants::STB_WEAK),
        };
        let kind = match global.kind {
            _ if global.thread_local.is_some() => constants::STT_TLS,
            _ if !is_emitted => constants::STT_NOTYPE,
            GlobalKind::IFunc(_) => constants::STT_GNU_IFUNC,
            _ if module.view().function_type(global.value_type).is_some() => constants::STT_FUNC,
            _ => constants::STT_OBJECT,
        };
        let visibility = match global.visibility {
            Visibility::Default => constants::STV_DEFAULT,
            Visibility::Hidden => constants::STV_HIDDEN,
            Visibility::Protected => constants::STV_PROTECTED,
        };
        (binding, kind, visibility)
    }

    fn name(&self, symbol: usize) -> std::borrow::Cow<'_, [u8]> {
        match self.symbols[symbol].key {
            Key::Global(id) => self.emitter.name(id).into(),
            Key::External(ref name) => name[..].into(),
            Key::Local(kind, function, index) => {
                let mut assembly = Assembly::new(self.emitter, Vec::new());
                assembly.name(Name::Local(kind, function, index));
                assembly.text.into()
            }
            Key::Place(_) | Key::Nothing => [][..].into(),
        }
    }

    fn resolve_aliases(&mut self) -> Result<(), String> {
        const VISIBILITY: u8 = 3;
        for alias in 0..self.symbols.len() {
            let (mut target, mut offset, mut chain) = (alias, 0i64, Vec::new());
            while let Definition::Equal(next, more) = self.symbols[target].definition {
                chain.push((target, offset));
                (target, offset) = (next, offset.wrapping_add(more));
                if chain.len() > self.symbols.len() {
                    break;
                }
            }
            for (link, before) in chain {
                let Definition::At(place) = self.symbols[target].definition else {
                    return Err(format!(
                        "the alias {} names nothing that this module defines",
                        self.name(alias).escape_ascii()
                    ));
                };
                let offset = offset.wrapping_sub(before);
                self.symbols[link].definition =
                    Definition::At(Place { offset: place.offset.wrapping_add_signed(offset), ..place });
                if offset == 0 {
                    self.symbols[link].other |= self.symbols[target].other & !VISIBILITY;
                }
            }
        }
        Ok(())
    }

    fn place_of(&mut self, key: &Key) -> Option<Place> {
        match key {
            Key::Place(place) => Some(*place),
            Key::Nothing => None,
            _ => {
                let symbol = self.symbol(key.clone());
                if let Definition::At(place) = self.symbols[symbol].definition { Some(place) } else { None }
            }
        }
    }

    /// Makes a fixup a relocation, or if it is a distance within one section, its value.
    fn apply(&mut self, Fixup { at, kind, symbol, mut addend }: Fixup) -> Result<(), String> {
        let kind = match kind {
            FixupKind::Relocation(kind) => kind,
            FixupKind::Data(size, minus) => {
                let mut kinds = self.format.absolute;
                if let Some(minus) = minus {
                    let minus =
                        self.place_of(&minus).ok_or("an address that this module does not define is subtracted")?;
                    addend = addend.wrapping_sub(minus.offset as i64);
                    if let Some(place) = self.place_of(&symbol).filter(|place| place.piece == minus.piece) {
                        let bytes = &mut self.sections[at.piece as usize].bytes[at.offset as usize..][..size as usize];
                        bytes.copy_from_slice(&addend.wrapping_add(place.offset as i64).to_le_bytes()[..size as usize]);
                        if self.emitter.module.layout().is_big_endian() {
                            bytes.reverse();
                        }
                        return Ok(());
                    } else if minus.piece != at.piece {
                        return Err("data holds the distance between addresses in two other sections".into());
                    }
                    (kinds, addend) = (self.format.relative, addend.wrapping_add(at.offset as i64));
                }
                let kind = Some(kinds[size.ilog2() as usize]).filter(|&kind| kind != 0);
                kind.ok_or_else(|| format!("the target has no relocation for an address of {size} bytes"))?
            }
        };
        let base = match symbol {
            Key::Nothing => Base::Nothing,
            Key::Place(place) => {
                addend = addend.wrapping_add(place.offset as i64);
                Base::Section(place.piece)
            }
            key => Base::Symbol(self.symbol(key)),
        };
        self.relocations[at.piece as usize].push(Relocation { offset: at.offset, kind, base, addend });
        Ok(())
    }
}
