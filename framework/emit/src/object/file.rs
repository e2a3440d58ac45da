//! Writes a joined object as an ELF file: its groups, each section followed by its relocations, and its symbols.

use object::elf;
use rustc_hash::FxHashMap;
use tenon_abi::SectionFlags;

use super::join::{Base, Object, Section};
use super::part::Piece;
use super::records::{Entry, File, Header, Strings, short_number};
use super::symbols::Value;
use crate::sections::SectionKind;

/// The first of the flags that a processor's ABI defines. Those that have large sections mark them by it.
const SHF_LARGE: u32 = 0x1000_0000;

/// A linker copies a section to where it belongs, so the file need not align one further than this.
const FILE_ALIGNMENT: u64 = 16;

/// Sections that the linker keeps or drops together. The groups are the first sections, since ELF wants each ahead of its
/// members.
struct Group<'a> {
    signature: &'a [u8],
    is_comdat: bool,
    members: Vec<u32>,
    symbol: u32,
}

/// The numbers of a section and of its symbol. Its relocations, if it has any, are the next section.
#[derive(Clone, Copy)]
struct Position {
    index: u32,
    symbol: u32,
}

fn header(contents: &Piece) -> Header {
    let has = |flag| contents.flags.contains(flag);
    let flags = [
        (!has(SectionFlags::UNLOADED), elf::SHF_ALLOC),
        (has(SectionFlags::WRITABLE), elf::SHF_WRITE),
        (has(SectionFlags::CODE), elf::SHF_EXECINSTR),
        (contents.entry_size != 0, elf::SHF_MERGE),
        (has(SectionFlags::STRINGS), elf::SHF_STRINGS),
        (has(SectionFlags::THREAD_LOCAL), elf::SHF_TLS),
        (contents.section.group.is_some(), elf::SHF_GROUP),
        (contents.section.link.is_some(), elf::SHF_LINK_ORDER),
        (has(SectionFlags::RETAINED), elf::SHF_GNU_RETAIN),
        (has(SectionFlags::EXCLUDED), elf::SHF_EXCLUDE),
        (has(SectionFlags::LARGE), SHF_LARGE),
    ];
    Header {
        kind: match SectionKind::of(&contents.section.name, contents.flags) {
            _ if contents.kind != 0 && !has(SectionFlags::ZEROED) => contents.kind,
            SectionKind::Contents => elf::SHT_PROGBITS,
            SectionKind::Zeros => elf::SHT_NOBITS,
            SectionKind::Note => elf::SHT_NOTE,
            SectionKind::Constructors => elf::SHT_INIT_ARRAY,
            SectionKind::Destructors => elf::SHT_FINI_ARRAY,
            SectionKind::EarlyConstructors => elf::SHT_PREINIT_ARRAY,
            SectionKind::Numbered(number) => number,
        },
        flags: flags.iter().filter(|flag| flag.0).map(|flag| u64::from(flag.1)).sum(),
        size: contents.size(),
        alignment: contents.alignment,
        entry_size: contents.entry_size,
        ..Header::default()
    }
}

/// The symbol table, in which local symbols come first.
struct SymbolTable {
    entries: Vec<Entry>,
    names: Strings,
    /// The entry for each of the object's symbols.
    indices: Vec<u32>,
}

impl Object<'_> {
    /// Numbers the sections, and gives the number after the last.
    fn number_sections(&self) -> (Vec<Group<'_>>, Vec<Position>, u32) {
        let (mut groups, mut numbers, mut owners) = (Vec::new(), FxHashMap::default(), Vec::new());
        for group in self.sections.iter().map(|section| section.contents.section.group.as_ref()) {
            owners.push(group.map(|(signature, is_comdat)| {
                *numbers.entry(signature).or_insert_with(|| {
                    groups.push(Group { signature, is_comdat: *is_comdat, members: Vec::new(), symbol: 0 });
                    groups.len() - 1
                })
            }));
        }
        let mut next = 1 + groups.len() as u32;
        let position = |(section, owner): (&Section, Option<usize>)| {
            let index = next;
            next += 1 + u32::from(!section.relocations.is_empty());
            owner.into_iter().for_each(|owner| groups[owner].members.extend(index..next));
            Position { index, symbol: 0 }
        };
        let positions = self.sections.iter().zip(owners).map(position).collect();
        (groups, positions, next)
    }

    fn list_symbols(&self, source: &[u8], groups: &mut [Group<'_>], positions: &mut [Position]) -> SymbolTable {
        let (mut entries, mut names) = (vec![Entry::default()], Strings::new());
        let mut add = |name: &[u8], entry: Entry| {
            entries.push(Entry { name: if name.is_empty() { 0 } else { names.add(&[name]) }, ..entry });
            entries.len() as u32 - 1
        };
        if !source.is_empty() && !source.contains(&0) {
            add(source, Entry { info: elf::STT_FILE, special: elf::SHN_ABS, ..Entry::default() });
        }
        for (_, position) in self.sections.iter().zip(&mut *positions).filter(|pair| pair.0.is_base) {
            position.symbol = add(b"", Entry { info: elf::STT_SECTION, section: position.index, ..Entry::default() });
        }
        let all = &self.symbols.all;
        let signature = |group: &Group<'_>| self.symbols.find(group.signature).filter(|&index| all[index].is_listed);
        let signatures: Vec<_> = groups.iter().map(signature).collect();
        for ((section, group), _) in (1..).zip(&mut *groups).zip(&signatures).filter(|pair| pair.1.is_none()) {
            group.symbol = add(group.signature, Entry { section, ..Entry::default() });
        }
        let mut indices = vec![0; all.len()];
        for wants_local in [true, false] {
            for (symbol, index) in all.iter().zip(&mut indices) {
                if !symbol.is_listed || symbol.is_local() != wants_local {
                    continue;
                }
                let (mut entry, mut kind) =
                    (Entry { other: symbol.other, size: symbol.size, ..Entry::default() }, symbol.kind);
                match symbol.value {
                    Value::At(place) => {
                        (entry.section, entry.value) = (positions[place.piece as usize].index, place.offset);
                        if self.sections[place.piece as usize].contents.flags.contains(SectionFlags::THREAD_LOCAL) {
                            kind = elf::STT_TLS;
                        }
                    }
                    Value::Number(number) => (entry.special, entry.value) = (elf::SHN_ABS, number as u64),
                    Value::Common(alignment) => (entry.special, entry.value) = (elf::SHN_COMMON, alignment),
                    Value::Undefined | Value::Alias(..) => {}
                }
                let binding = match symbol.binding {
                    _ if wants_local => elf::STB_LOCAL,
                    Some(elf::STB_WEAK) => elf::STB_WEAK,
                    _ => elf::STB_GLOBAL,
                };
                let name = if symbol.name.is_empty() { b".L" } else { symbol.name };
                *index = add(name, Entry { info: binding << 4 | kind, ..entry });
            }
        }
        for (group, signature) in groups.iter_mut().zip(signatures) {
            group.symbol = signature.map_or(group.symbol, |index| indices[index]);
        }
        SymbolTable { entries, names, indices }
    }

    /// The file for the source file named `source`.
    pub(super) fn write(&self, source: &[u8]) -> Result<Vec<u8>, String> {
        let (format, sections) = (&self.format, &self.sections);
        if let Some(section) = sections.iter().map(|section| &section.contents).find(|contents| {
            contents.section.name.contains(&0)
                || contents.section.group.as_ref().is_some_and(|group| group.0.contains(&0))
                || (!format.is_64_bit && contents.size().max(contents.alignment) > u32::MAX.into())
        }) {
            return Err(format!(
                "ELF cannot hold the name or the size of the section {}",
                section.section.name.escape_ascii()
            ));
        }
        let (mut groups, mut positions, symbol_table) = self.number_sections();
        let table = self.list_symbols(source, &mut groups, &mut positions);
        let (mut file, mut names) = (File { format: *format, bytes: Vec::new() }, Strings::new());
        let (word, mut headers) = (file.word_size(), vec![Header::default()]);
        let room = |Section { contents, relocations, .. }: &Section| {
            contents.bytes.len() + contents.section.name.len() + 24 * relocations.len() + 256
        };
        file.bytes
            .reserve(sections.iter().map(room).sum::<usize>() + 28 * table.entries.len() + table.names.0.len() + 1024);
        file.bytes.resize(file.header_size() as usize, 0);
        let mut add = |header: Header, contents: &mut dyn FnMut(&mut File<'_>)| {
            let offset = file.align(header.alignment.min(FILE_ALIGNMENT));
            contents(&mut file);
            headers.push(Header { offset, size: header.size.max(file.bytes.len() as u64 - offset), ..header });
        };
        let numbers = Header { link: symbol_table, alignment: 4, entry_size: 4, ..Header::default() };
        let name = if groups.is_empty() { 0 } else { names.add(&[b".group"]) };
        for group in &groups {
            add(Header { name, kind: elf::SHT_GROUP, info: group.symbol, ..numbers }, &mut |file| {
                file.number(if group.is_comdat { elf::GRP_COMDAT } else { 0 });
                group.members.iter().for_each(|&member| file.number(member));
            });
        }
        for (Section { contents, relocations, .. }, position) in sections.iter().zip(&positions) {
            let link = match contents.section.link.map(|global| self.symbols.value_of(global)) {
                Some(Value::At(place)) => positions[place.piece as usize].index,
                _ => 0,
            };
            let prefix: &[u8] = if relocations.is_empty() { b"" } else { b".rela" };
            let name = names.add(&[prefix, &contents.section.name]);
            let own = Header { name: name + prefix.len() as u32, link, ..header(contents) };
            add(own, &mut |file| file.bytes.extend_from_slice(&contents.bytes));
            if relocations.is_empty() {
                continue;
            }
            let flags = u64::from(elf::SHF_INFO_LINK) | own.flags & u64::from(elf::SHF_GROUP);
            let (kind, info) = (elf::SHT_RELA, position.index);
            add(Header { name, kind, flags, info, alignment: word, entry_size: 3 * word, ..numbers }, &mut |file| {
                for relocation in relocations {
                    let symbol = match relocation.base {
                        Base::Symbol(index) => table.indices[index as usize],
                        Base::Section(index) => positions[index as usize].symbol,
                    };
                    file.relocation(relocation.offset, symbol, relocation.number, relocation.addend);
                }
            });
        }
        let is_far = |entry: &Entry| short_number(entry.section) == elf::SHN_XINDEX;
        let has_far = table.entries.iter().any(is_far);
        let symbols = Header {
            name: names.add(&[b".symtab"]),
            kind: elf::SHT_SYMTAB,
            link: symbol_table + 1 + u32::from(has_far),
            info: table.entries.partition_point(|entry| entry.info >> 4 == elf::STB_LOCAL) as u32,
            alignment: word,
            entry_size: 8 + 2 * word,
            ..Header::default()
        };
        add(symbols, &mut |file| table.entries.iter().for_each(|entry| file.symbol(entry)));
        if has_far {
            add(Header { name: names.add(&[b".symtab_shndx"]), kind: elf::SHT_SYMTAB_SHNDX, ..numbers }, &mut |file| {
                table.entries.iter().for_each(|entry| file.number(if is_far(entry) { entry.section } else { 0 }));
            });
        }
        for (name, strings) in [(names.add(&[b".strtab"]), &table.names), (names.add(&[b".shstrtab"]), &names)] {
            let header = Header { name, kind: elf::SHT_STRTAB, alignment: 1, ..Header::default() };
            add(header, &mut |file| file.bytes.extend_from_slice(&strings.0));
        }
        let has_ifuncs = table.entries.iter().any(|entry| entry.info & 0xf == elf::STT_GNU_IFUNC);
        let retains = sections.iter().any(|section| section.contents.flags.contains(SectionFlags::RETAINED));
        Ok(file.finish(&mut headers, if has_ifuncs || retains { elf::ELFOSABI_GNU } else { elf::ELFOSABI_NONE }))
    }
}
