//! Joins parts into sections, and turns each field that awaits an address into a number or a relocation.

use std::mem::take;

use object::elf;
use tenon_abi::{Relaxation, RelocationFlags, SectionFlags};
use tenon_machine::Failure;

use super::layout::{Moved, Section, lay_out};
use super::part::{Fixup, Key, Part, Piece, Place, Version};
use super::symbols::{Symbols, Value};
use super::{Format, Table};
use crate::{Emitter, Spread};

/// What a relocation is counted from.
#[derive(Clone, Copy)]
pub(super) enum Base {
    Symbol(u32),
    Section(u32),
}

#[derive(Clone, Copy)]
pub(super) struct Relocation {
    pub offset: u64,
    pub number: u32,
    pub base: Base,
    pub addend: i64,
}

impl Relocation {
    /// One that names no symbol.
    pub fn marker(offset: u64, number: u32) -> Self {
        Self { offset, number, base: Base::Symbol(0), addend: 0 }
    }
}

/// A whole object.
pub(super) struct Object<'a> {
    pub format: Format<'a>,
    pub sections: Vec<Section>,
    pub symbols: Symbols<'a>,
    pub relaxation: Option<Relaxation>,
    /// Each with the names of its part.
    versions: Vec<(&'a [u8], Version)>,
}

impl Emitter<'_> {
    /// The object that `parts` and their `tables` make.
    pub(crate) fn join_object(
        &self,
        format: Format<'_>,
        parts: Vec<&mut Part>,
        tables: Vec<Table>,
        spread: Spread<'_>,
    ) -> Result<Vec<u8>, Failure> {
        let symbols = Symbols::new(self, if tables.is_empty() { 0 } else { parts.len() });
        let mut object = Object { format, sections: Vec::new(), symbols, relaxation: None, versions: Vec::new() };
        object.add(parts)?;
        tables.into_iter().try_for_each(|table| object.add_table(table))?;
        object.symbols.add_versions(&object.versions)?;
        // Padding and subsections leave them out of order. Those at one offset belong together as they are.
        object.sections.iter_mut().for_each(|section| section.relocations.sort_by_key(|relocation| relocation.offset));
        Ok(object.write(&self.module.source_filename, spread)?)
    }
}

impl<'a> Object<'a> {
    /// Takes all of `parts` but their names. Each list is freed as it is read, while the cache has it.
    fn add(&mut self, mut parts: Vec<&'a mut Part>) -> Result<(), Failure> {
        self.relaxation = self.relaxation.or_else(|| parts.iter().find_map(|part| part.relaxation));
        let starts = lay_out(&mut self.sections, &mut parts, &self.format, self.relaxation)?;
        let (mut rest, mut waiting) = (&starts[..], Vec::with_capacity(parts.len()));
        let (symbols, mut counts) = (&mut self.symbols, vec![0; self.sections.len()]);
        for Part { pieces, definitions, facts, fixups, names, versions, .. } in parts {
            let (moved, names) = (Moved(rest.split_off(..take(pieces).len()).unwrap_or_default()), &names[..]);
            for (key, place) in take(definitions) {
                let index = symbols.index(key, names);
                symbols.define(index, Value::At(moved.place(place)))?;
            }
            for (key, fact, place) in take(facts) {
                let fact = fact.try_map(|key| Ok::<_, String>(symbols.index(moved.key(key), names)))?;
                let index = symbols.index(moved.key(key), names);
                symbols.declare(index, fact, moved.place(place))?;
            }
            self.versions.extend(versions.iter().map(|&version| (names, version)));
            waiting.push((moved, names, take(fixups)));
        }
        symbols.settle()?;
        for (moved, _, fixups) in &waiting {
            fixups.iter().for_each(|fixup| counts[moved.place(fixup.at).piece as usize] += 1);
        }
        self.sections.iter_mut().zip(counts).for_each(|(section, count)| section.relocations.reserve_exact(count));
        for (moved, names, fixups) in waiting {
            for fixup in &fixups {
                let (at, symbol, minus) = (moved.place(fixup.at), moved.key(fixup.symbol), moved.key(fixup.minus));
                if let Some(known) = self.resolve_in_section(Fixup { at, symbol, minus, ..*fixup }, names)? {
                    let member = moved.0[fixup.at.piece as usize].member as usize;
                    let bytes = &mut self.sections[at.piece as usize].members[member].bytes[fixup.at.offset as usize..];
                    fixup.apply(&self.format, known, bytes).map_err(|fault| self.blame(at, fault))?;
                }
            }
        }
        Ok(())
    }

    #[cold]
    fn blame(&self, at: Place, fault: Failure) -> Failure {
        let section = &self.sections[at.piece as usize].contents.section.name;
        fault.within(format_args!("at offset {} of {}", { at.offset }, section.escape_ascii()))
    }

    /// As [`Self::resolve`], but a failure says where the field is.
    #[inline]
    pub fn resolve_in_section(&mut self, fixup: Fixup, names: &'a [u8]) -> Result<Option<i64>, Failure> {
        self.resolve(fixup, names).map_err(|fault| self.blame(fixup.at, fault))
    }

    /// The value of a key, and its symbol unless it is a mere place.
    #[inline]
    pub fn look_up(&mut self, key: Key, names: &'a [u8]) -> (Value, Option<usize>) {
        if let Key::At(place) = key {
            return (Value::At(place), None);
        }
        let index = self.symbols.index(key, names);
        (self.symbols.all[index].value, Some(index))
    }

    /// The relocations that add and subtract an address, if `fixup` is a difference in data and the target has them.
    fn pair(&self, fixup: &Fixup) -> Option<[u32; 2]> {
        let (facts, size) = (&self.format.facts, fixup.data_size.checked_ilog2()? as usize);
        Some([facts.add[size], facts.subtract[size]]).filter(|pair| fixup.minus != Key::Nothing && !pair.contains(&0))
    }

    /// Whether the distance between two places is known.
    fn is_rigid(&self, first: Place, second: Place) -> bool {
        first.piece == second.piece
            && self.sections[first.piece as usize].contents.is_rigid(first.offset, second.offset)
    }

    /// Gives the value of a field if that is known, and otherwise adds its relocations.
    fn resolve(&mut self, fixup: Fixup, names: &'a [u8]) -> Result<Option<i64>, Failure> {
        let Fixup { at, flags, mut addend, .. } = fixup;
        let (value, mut index) = self.look_up(fixup.symbol, names);
        if let Value::Alias(target, more) = value {
            (index, addend) = (Some(target), addend.wrapping_add(more));
        }
        let symbol = index.map(|index| self.symbols.all[index]).unwrap_or_default();
        let is_relative = flags.contains(RelocationFlags::RELATIVE);
        let from = match fixup.minus {
            Key::Nothing if is_relative => Value::At(at),
            minus => self.look_up(minus, names).0,
        };
        // The linker may send a branch to a function elsewhere: to another definition, a stub or a second entry point.
        let is_plain = !flags.contains(RelocationFlags::NEEDS_SYMBOL) && symbol.kind != elf::STT_GNU_IFUNC;
        let is_label = is_plain && symbol.binding.is_none() && symbol.kind != elf::STT_FUNC && symbol.other == 0;
        let is_fixed = is_label || (is_plain && fixup.minus != Key::Nothing && symbol.binding != Some(elf::STB_WEAK));
        let known = match (value, from) {
            (Value::At(to), Value::At(from)) if is_fixed && !fixup.is_relaxable && self.is_rigid(to, from) => {
                Some(to.offset.wrapping_sub(from.offset) as i64)
            }
            (Value::Number(to), Value::Number(from)) if is_plain => Some(to.wrapping_sub(from)),
            _ => None,
        };
        if let Some(known) = known {
            return Ok(Some(known.wrapping_add(addend)));
        }
        match (from, self.pair(&fixup)) {
            (Value::At(from), pair)
                if is_relative && self.is_rigid(from, at) && (fixup.number != 0 || pair.is_none()) =>
            {
                addend = addend.wrapping_add(at.offset.wrapping_sub(from.offset) as i64);
            }
            (_, Some([add, subtract])) => {
                // Each half is a field of its own that only the linker may fill.
                let half = Fixup { flags: RelocationFlags::NEEDS_SYMBOL, minus: Key::Nothing, ..fixup };
                self.resolve(Fixup { number: add, ..half }, names)?;
                return self.resolve(Fixup { number: subtract, symbol: fixup.minus, addend: 0, ..half }, names);
            }
            (Value::Number(0), None) => {}
            _ => return Err("the target's linker cannot subtract an address that lies in another section".into()),
        }
        if fixup.number == 0 {
            return Err(format!("the target has no relocation for an address in {} bytes", fixup.data_size).into());
        }
        // In a section whose entries are merged, only an offset that is itself an entry's address keeps its meaning.
        // Debug information has no others.
        let is_debug = self.sections[at.piece as usize].contents.section.name.starts_with(b".debug_");
        let is_entry = (addend == 0 && !is_relative) || is_debug;
        let is_movable = |section: &Piece| {
            !section.flags.contains(SectionFlags::THREAD_LOCAL) && (section.entry_size == 0 || is_entry)
        };
        let base = match value {
            // A linker that deletes bytes moves symbols, and leaves addends as they are. Debug information counts from
            // the start of a function.
            Value::At(to) if is_label && !self.sections[to.piece as usize].contents.relaxable.is_empty() => {
                // A symbol inside an instruction would mislead a disassembler.
                let step = i64::from(self.format.facts.padding_size.max(1));
                let whole = if is_debug { addend - addend % step } else { 0 };
                let offset = to.offset.wrapping_add_signed(whole);
                addend -= whole;
                let index = index.filter(|_| !is_debug);
                let index = index.unwrap_or_else(|| self.symbols.index(Key::At(Place { offset, ..to }), names));
                self.symbols.list(index)?;
                Base::Symbol(index as u32)
            }
            Value::At(to) if is_label && is_movable(&self.sections[to.piece as usize].contents) => {
                addend = addend.wrapping_add_unsigned(to.offset);
                self.sections[to.piece as usize].is_base = true;
                Base::Section(to.piece)
            }
            _ => {
                let index = index.unwrap_or_else(|| self.symbols.index(fixup.symbol, names));
                self.symbols.list(index)?;
                if flags.contains(RelocationFlags::THREAD_LOCAL) {
                    self.symbols.all[index].kind = elf::STT_TLS;
                }
                Base::Symbol(index as u32)
            }
        };
        let relocation = Relocation { offset: at.offset, number: fixup.number, base, addend };
        let marker = self.relaxation.filter(|_| fixup.is_relaxable).map(|it| Relocation::marker(at.offset, it.marker));
        let relocations = &mut self.sections[at.piece as usize].relocations;
        relocations.push(relocation);
        relocations.extend(marker);
        Ok(None)
    }
}
