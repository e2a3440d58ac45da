//! Writes a joined object as an ELF file: its groups, each section followed by its relocations, and its symbols.

use object::write::elf::{FileHeader, Rel, SectionHeader, SectionIndex, Sym, SymbolIndex, Writer};
use object::{Endianness, elf};
use rustc_hash::FxHashMap;
use tenon_abi::SectionFlags;

use super::join::{Base, Object, Section};
use super::part::Piece;
use super::symbols::Value;
use crate::sections::SectionKind;

/// The first of the flags that a processor's ABI defines. Those that have large sections mark them by it.
const SHF_LARGE: u32 = 0x1000_0000;

/// A linker copies a section to where it belongs, so the file need not align one further than this.
const FILE_ALIGNMENT: u64 = 16;

/// Sections that the linker keeps or drops together.
struct Group<'a> {
    signature: &'a [u8],
    is_comdat: bool,
    index: SectionIndex,
    members: Vec<SectionIndex>,
    symbol: SymbolIndex,
    offset: usize,
}

/// Where the file has a section, and its relocations.
#[derive(Clone, Copy, Default)]
struct Position {
    index: SectionIndex,
    symbol: SymbolIndex,
    offset: usize,
    relocations: usize,
}

fn header(contents: &Piece) -> SectionHeader {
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
    SectionHeader {
        sh_type: match SectionKind::of(&contents.section.name, contents.flags) {
            _ if contents.kind != 0 && !has(SectionFlags::ZEROED) => contents.kind,
            SectionKind::Contents => elf::SHT_PROGBITS,
            SectionKind::Zeros => elf::SHT_NOBITS,
            SectionKind::Note => elf::SHT_NOTE,
            SectionKind::Constructors => elf::SHT_INIT_ARRAY,
            SectionKind::Destructors => elf::SHT_FINI_ARRAY,
            SectionKind::EarlyConstructors => elf::SHT_PREINIT_ARRAY,
            SectionKind::Numbered(number) => number,
        },
        sh_flags: flags.iter().filter(|flag| flag.0).map(|flag| u64::from(flag.1)).sum(),
        sh_size: contents.size(),
        sh_addralign: contents.alignment,
        sh_entsize: contents.entry_size,
        ..BLANK_HEADER
    }
}

const BLANK_HEADER: SectionHeader = SectionHeader {
    name: None,
    sh_type: 0,
    sh_flags: 0,
    sh_addr: 0,
    sh_offset: 0,
    sh_size: 0,
    sh_link: 0,
    sh_info: 0,
    sh_addralign: 0,
    sh_entsize: 0,
};

const BLANK_SYMBOL: Sym =
    Sym { name: None, section: None, st_info: 0, st_other: 0, st_shndx: 0, st_value: 0, st_size: 0 };

/// The symbol table, in which local symbols come first.
struct SymbolTable {
    entries: Vec<Sym>,
    local_count: u32,
    /// The entry for each of the object's symbols.
    indices: Vec<SymbolIndex>,
}

impl<'a> Object<'a> {
    /// Numbers the sections. ELF wants a group ahead of its members.
    fn number_sections(&'a self, writer: &mut Writer<'a>) -> (Vec<Group<'a>>, Vec<Position>) {
        let (mut groups, mut numbers) = (Vec::new(), FxHashMap::default());
        for (signature, is_comdat) in self.sections.iter().filter_map(|section| section.contents.section.group.as_ref())
        {
            numbers.entry(signature).or_insert_with(|| {
                let (index, (members, symbol, offset)) = (writer.reserve_section_index(), Default::default());
                groups.push(Group { signature, is_comdat: *is_comdat, index, members, symbol, offset });
                groups.len() - 1
            });
        }
        let position = |section: &Section| {
            let index = writer.reserve_section_index();
            let relocations = (!section.relocations.is_empty()).then(|| writer.reserve_section_index());
            if let Some((signature, _)) = &section.contents.section.group {
                groups[numbers[signature]].members.extend([index].into_iter().chain(relocations));
            }
            Position { index, ..Position::default() }
        };
        let positions = self.sections.iter().map(position).collect();
        (groups, positions)
    }

    fn list_symbols(
        &'a self,
        writer: &mut Writer<'a>,
        source: &'a [u8],
        groups: &mut [Group<'a>],
        positions: &mut [Position],
    ) -> SymbolTable {
        let mut entries = Vec::new();
        writer.reserve_null_symbol_index();
        let mut add = |name: &'a [u8], entry: Sym| {
            entries.push(Sym { name: (!name.is_empty()).then(|| writer.add_string(name)), ..entry });
            writer.reserve_symbol_index(entry.section)
        };
        if !source.is_empty() && !source.contains(&0) {
            add(source, Sym { st_info: elf::STT_FILE, st_shndx: elf::SHN_ABS, ..BLANK_SYMBOL });
        }
        for (_, position) in self.sections.iter().zip(&mut *positions).filter(|pair| pair.0.is_base) {
            position.symbol =
                add(b"", Sym { st_info: elf::STT_SECTION, section: Some(position.index), ..BLANK_SYMBOL });
        }
        let all = &self.symbols.all;
        let signature = |group: &Group<'_>| self.symbols.find(group.signature).filter(|&index| all[index].is_listed);
        for group in groups.iter_mut().filter(|group| signature(group).is_none()) {
            group.symbol = add(group.signature, Sym { section: Some(group.index), ..BLANK_SYMBOL });
        }
        let mut indices = vec![SymbolIndex(0); all.len()];
        for wants_local in [true, false] {
            for (symbol, index) in all.iter().zip(&mut indices) {
                if !symbol.is_listed || symbol.is_local() != wants_local {
                    continue;
                }
                let (mut entry, mut kind) =
                    (Sym { st_other: symbol.other, st_size: symbol.size, ..BLANK_SYMBOL }, symbol.kind);
                match symbol.value {
                    Value::At(place) => {
                        (entry.section, entry.st_value) = (Some(positions[place.piece as usize].index), place.offset);
                        if self.sections[place.piece as usize].contents.flags.contains(SectionFlags::THREAD_LOCAL) {
                            kind = elf::STT_TLS;
                        }
                    }
                    Value::Number(number) => (entry.st_shndx, entry.st_value) = (elf::SHN_ABS, number as u64),
                    Value::Common(alignment) => (entry.st_shndx, entry.st_value) = (elf::SHN_COMMON, alignment),
                    Value::Undefined | Value::Alias(..) => {}
                }
                let binding = match symbol.binding {
                    _ if wants_local => elf::STB_LOCAL,
                    Some(elf::STB_WEAK) => elf::STB_WEAK,
                    _ => elf::STB_GLOBAL,
                };
                *index = add(
                    if symbol.name.is_empty() { b".L" } else { symbol.name },
                    Sym { st_info: binding << 4 | kind, ..entry },
                );
            }
        }
        for group in groups {
            group.symbol = signature(group).map_or(group.symbol, |index| indices[index]);
        }
        let local_count = 1 + entries.partition_point(|entry| entry.st_info >> 4 == elf::STB_LOCAL) as u32;
        SymbolTable { entries, local_count, indices }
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
        let rela_names: Vec<_> =
            sections.iter().map(|section| [b".rela", &section.contents.section.name[..]].concat()).collect();
        let mut bytes = Vec::new();
        let endianness = if format.is_big_endian { Endianness::Big } else { Endianness::Little };
        let mut writer = Writer::new(endianness, format.is_64_bit, &mut bytes);

        writer.reserve_file_header();
        let (mut groups, mut positions) = self.number_sections(&mut writer);
        let table = self.list_symbols(&mut writer, source, &mut groups, &mut positions);
        let symbol_table = writer.reserve_symtab_section_index();
        if writer.symtab_shndx_needed() {
            writer.reserve_symtab_shndx_section_index();
        }
        writer.reserve_strtab_section_index();
        writer.reserve_shstrtab_section_index();
        let group_name = writer.add_section_name(b".group");
        let mut names = Vec::with_capacity(sections.len());
        groups.iter_mut().for_each(|group| group.offset = writer.reserve_comdat(group.members.len()));
        for ((Section { contents, relocations, .. }, position), name) in
            sections.iter().zip(&mut positions).zip(&rela_names)
        {
            position.offset = writer.reserve(contents.bytes.len(), contents.alignment.min(FILE_ALIGNMENT) as usize);
            let relocation_name = (!relocations.is_empty()).then(|| {
                position.relocations = writer.reserve_relocations(relocations.len(), true);
                writer.add_section_name(name)
            });
            names.push((writer.add_section_name(&contents.section.name), relocation_name));
        }
        writer.reserve_symtab();
        writer.reserve_symtab_shndx();
        writer.reserve_strtab();
        writer.reserve_shstrtab();
        writer.reserve_section_headers();

        let has_ifuncs = table.entries.iter().any(|entry| entry.st_info & 0xf == elf::STT_GNU_IFUNC);
        let retains = sections.iter().any(|section| section.contents.flags.contains(SectionFlags::RETAINED));
        let os_abi = if has_ifuncs || retains { elf::ELFOSABI_GNU } else { elf::ELFOSABI_NONE };
        let (e_machine, e_flags) = (format.facts.machine, format.facts.flags);
        let file_header = FileHeader { os_abi, abi_version: 0, e_type: elf::ET_REL, e_machine, e_entry: 0, e_flags };
        writer.write_file_header(&file_header).map_err(|error| error.to_string())?;
        for group in &groups {
            writer.pad_until(group.offset);
            // The first word holds the group's flags.
            writer.write_comdat_entry(SectionIndex(if group.is_comdat { elf::GRP_COMDAT } else { 0 }));
            group.members.iter().for_each(|&member| writer.write_comdat_entry(member));
        }
        for (section, position) in sections.iter().zip(&positions) {
            writer.pad_until(position.offset);
            writer.write(&section.contents.bytes);
            if !section.relocations.is_empty() {
                writer.pad_until(position.relocations);
            }
            for relocation in &section.relocations {
                let SymbolIndex(r_sym) = match relocation.base {
                    Base::Symbol(index) => table.indices[index],
                    Base::Section(index) => positions[index].symbol,
                };
                let (r_offset, r_type, r_addend) = (relocation.offset, relocation.number, relocation.addend);
                writer.write_relocation(true, &Rel { r_offset, r_sym, r_type, r_addend });
            }
        }
        writer.write_null_symbol();
        table.entries.iter().for_each(|entry| writer.write_symbol(entry));
        writer.write_symtab_shndx();
        writer.write_strtab();
        writer.write_shstrtab();

        writer.write_null_section_header();
        for Group { symbol, offset, members, .. } in groups {
            writer.write_comdat_section_header(group_name, symbol_table, symbol, offset, members.len());
        }
        let word = if format.is_64_bit { 8 } else { 4 };
        for ((section, position), (name, relocation_name)) in sections.iter().zip(&positions).zip(names) {
            let sh_link = match section.contents.section.link.map(|global| self.symbols.value_of(global)) {
                Some(Value::At(place)) => positions[place.piece as usize].index.0,
                _ => 0,
            };
            let header = SectionHeader {
                name: Some(name),
                sh_offset: position.offset as u64,
                sh_link,
                ..header(&section.contents)
            };
            writer.write_section_header(&header);
            if relocation_name.is_some() {
                writer.write_section_header(&SectionHeader {
                    name: relocation_name,
                    sh_type: elf::SHT_RELA,
                    sh_flags: u64::from(elf::SHF_INFO_LINK) | header.sh_flags & u64::from(elf::SHF_GROUP),
                    sh_offset: position.relocations as u64,
                    sh_size: 3 * word * section.relocations.len() as u64,
                    sh_link: symbol_table.0,
                    sh_info: position.index.0,
                    sh_addralign: word,
                    sh_entsize: 3 * word,
                    ..BLANK_HEADER
                });
            }
        }
        writer.write_symtab_section_header(table.local_count);
        writer.write_symtab_shndx_section_header();
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
        Ok(bytes)
    }
}
