//! Writes a joined object as an ELF file: its groups, each section followed by its relocations, and its symbols.

use object::elf;
use rustc_hash::FxHashMap;
use tenon_abi::SectionFlags;

use super::image::Image;
use super::join::{Base, Object, Relocation};
use super::layout::{Member, Section};
use super::part::Piece;
use super::records::{Class, Entry, File, Header, Strings, short_number};
use super::symbols::Value;
use crate::Spread;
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
struct SymbolTable<'a> {
    entries: Vec<Entry>,
    names: Strings<'a>,
    /// The entry for each of the object's symbols.
    indices: Vec<u32>,
}

impl Object<'_> {
    /// Numbers the sections, and gives the number after the last.
    fn number_sections(&self) -> (Vec<Group<'_>>, Vec<Position>, u32) {
        let room = self.sections.iter().filter(|section| section.contents.section.group.is_some()).count();
        let mut numbers = FxHashMap::with_capacity_and_hasher(room, Default::default());
        let (mut groups, mut owners) = (Vec::with_capacity(room), Vec::with_capacity(self.sections.len()));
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
            next += 1 + u32::from(section.has_relocations());
            owner.into_iter().for_each(|owner| groups[owner].members.extend(index..next));
            Position { index, symbol: 0 }
        };
        let positions = self.sections.iter().zip(owners).map(position).collect();
        (groups, positions, next)
    }

    fn list_symbols<'a>(
        &'a self,
        source: &'a [u8],
        groups: &mut [Group<'a>],
        positions: &mut [Position],
    ) -> SymbolTable<'a> {
        let room = self.symbols.all.len();
        let (mut entries, mut names) = (Vec::with_capacity(room + positions.len() + 1), Strings::with_capacity(room));
        entries.push(Entry::default());
        let mut add = |name: &'a [u8], entry: Entry| {
            entries.push(Entry { name: if name.is_empty() { 0 } else { names.add(b"", name) }, ..entry });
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
    pub(super) fn write(&self, source: &[u8], spread: Spread<'_>) -> Result<Vec<u8>, String> {
        let (class, sections) =
            (Class { is_64_bit: self.format.is_64_bit, is_big_endian: self.format.is_big_endian }, &self.sections);
        let has_zero = |name: &[u8]| memchr::memchr(0, name).is_some();
        if let Some(section) = sections.iter().map(|section| &section.contents).find(|contents| {
            has_zero(&contents.section.name)
                || contents.section.group.as_ref().is_some_and(|group| has_zero(&group.0))
                || (!class.is_64_bit && contents.size().max(contents.alignment) > u32::MAX.into())
        }) {
            return Err(format!(
                "ELF cannot hold the name or the size of the section {}",
                section.section.name.escape_ascii()
            ));
        }
        let (mut groups, mut positions, symbol_table) = self.number_sections();
        let table = self.list_symbols(source, &mut groups, &mut positions);
        let (mut names, word) = (Strings::with_capacity(sections.len() + 5), class.word_size() as u64);
        let mut plan = Plan { image: Image::default(), headers: Vec::with_capacity(symbol_table as usize + 4) };
        plan.headers.push(Header::default());
        plan.image.add(class.header_size(), |_| {});
        let numbers = Header { link: symbol_table, alignment: 4, entry_size: 4, ..Header::default() };
        let name = if groups.is_empty() { 0 } else { names.add(b"", b".group") };
        for group in &groups {
            plan.section(Header { name, kind: elf::SHT_GROUP, info: group.symbol, ..numbers }, |image| {
                image.add(4 * (1 + group.members.len()), |file| {
                    file.number(if group.is_comdat { elf::GRP_COMDAT } else { 0 });
                    group.members.iter().for_each(|&member| file.number(member));
                });
            });
        }
        let write_relocation = |file: &mut File<'_>, Relocation { offset, number, base, addend }| {
            let symbol = match base {
                Base::Symbol(index) => table.indices[index as usize],
                Base::Section(index) => positions[index as usize].symbol,
            };
            file.relocation(offset, symbol, number, addend);
        };
        for (section @ Section { contents, .. }, position) in sections.iter().zip(&positions) {
            let link = match contents.section.link.map(|global| self.symbols.value_of(global)) {
                Some(Value::At(place)) => positions[place.piece as usize].index,
                _ => 0,
            };
            let prefix: &[u8] = if section.has_relocations() { b".rela" } else { b"" };
            let name = names.add(prefix, &contents.section.name);
            let own = Header { name: name + prefix.len() as u32, link, ..header(contents) };
            plan.section(own, |image| section.plan_contents(image));
            if section.has_relocations() {
                let flags = u64::from(elf::SHF_INFO_LINK) | own.flags & u64::from(elf::SHF_GROUP);
                let (kind, info, size) = (elf::SHT_RELA, position.index, class.relocation_size());
                let header = Header { name, kind, flags, info, alignment: word, entry_size: size as u64, ..numbers };
                plan.section(header, |image| section.plan_relocations(image, size, write_relocation));
            }
        }
        let is_far = |entry: &Entry| short_number(entry.section) == elf::SHN_XINDEX;
        let has_far = table.entries.iter().any(is_far);
        let symbols = Header {
            name: names.add(b"", b".symtab"),
            kind: elf::SHT_SYMTAB,
            link: symbol_table + 1 + u32::from(has_far),
            info: table.entries.partition_point(|entry| entry.info >> 4 == elf::STB_LOCAL) as u32,
            alignment: word,
            entry_size: class.symbol_size() as u64,
            ..Header::default()
        };
        plan.section(symbols, |image| {
            image.records(&table.entries, |_| class.symbol_size(), |file, it| file.symbol(it))
        });
        if has_far {
            let header = Header { name: names.add(b"", b".symtab_shndx"), kind: elf::SHT_SYMTAB_SHNDX, ..numbers };
            let write = move |file: &mut File<'_>, it: &Entry| file.number(if is_far(it) { it.section } else { 0 });
            plan.section(header, |image| image.records(&table.entries, |_| 4, write));
        }
        for (name, strings) in [(names.add(b"", b".strtab"), &table.names), (names.add(b"", b".shstrtab"), &names)] {
            let header = Header { name, kind: elf::SHT_STRTAB, alignment: 1, ..Header::default() };
            plan.section(header, |image| image.records(&strings.list, Strings::size_of, |file, it| file.string(it)));
        }
        let Plan { mut headers, mut image } = plan;
        let (start, count) = (image.align(word), headers.len() as u32);
        headers[0] = Header::first(count);
        image.records(&headers, |_| class.section_header_size(), |file, header| file.section_header(header));
        let mut bytes = image.write(class, spread);
        let has_ifuncs = table.entries.iter().any(|entry| entry.info & 0xf == elf::STT_GNU_IFUNC);
        let retains = sections.iter().any(|section| section.contents.flags.contains(SectionFlags::RETAINED));
        let os_abi = if has_ifuncs || retains { elf::ELFOSABI_GNU } else { elf::ELFOSABI_NONE };
        File { class, rest: &mut bytes }.header(&self.format.facts, start, count, os_abi);
        Ok(bytes)
    }
}

/// The sections of a file so far.
struct Plan<'a> {
    image: Image<'a>,
    headers: Vec<Header>,
}

impl<'a> Plan<'a> {
    fn section(&mut self, header: Header, contents: impl FnOnce(&mut Image<'a>)) {
        let offset = self.image.align(header.alignment.min(FILE_ALIGNMENT));
        contents(&mut self.image);
        self.headers.push(Header { offset, size: header.size.max(self.image.size() - offset), ..header });
    }
}

impl Section {
    fn plan_contents<'a>(&'a self, image: &mut Image<'a>) {
        /// So many members are written together.
        const BATCH: usize = 64;
        let (padding, mut done) = (&self.contents.bytes, 0);
        if let [only @ Member { padding: 0, .. }] = &self.members[..] {
            image.bytes(&only.bytes);
            return image.bytes(padding);
        }
        for members in self.members.chunks(BATCH) {
            let start = std::mem::replace(&mut done, members[members.len() - 1].padding);
            image.add(done - start + members.iter().map(|member| member.bytes.len()).sum::<usize>(), move |file| {
                members.iter().fold(start, |done, member| {
                    file.bytes(&padding[done..member.padding]);
                    file.bytes(&member.bytes);
                    member.padding
                });
            });
        }
        image.bytes(&padding[done..]);
    }

    /// Merges its table with its other relocations, in the order of their offsets.
    fn plan_relocations<'a>(
        &'a self,
        image: &mut Image<'a>,
        size: usize,
        write: impl Fn(&mut File<'_>, Relocation) + Copy + Sync + 'a,
    ) {
        let mut others = &self.relocations[..];
        if let Some(table) = &self.table {
            let (mut fields, offset) = (&table.fields[..], |field: &_| table.relocation(field).offset);
            while let Some(first) = fields.first() {
                let (before, after);
                (before, others) = others.split_at(others.partition_point(|other| other.offset <= offset(first)));
                let end = others.first().map_or(u64::MAX, |other| other.offset);
                (after, fields) = fields.split_at(fields.partition_point(|field| offset(field) < end));
                image.records(before, |_| size, move |file, &other| write(file, other));
                image.records(after, |_| size, move |file, field| write(file, table.relocation(field)));
            }
        }
        image.records(others, |_| size, move |file, &other| write(file, other));
    }
}
