//! The ELF file itself.

use std::borrow::Cow;

use object::write::elf::{FileHeader, Rel, SectionHeader, SectionIndex, Sym, Writer};
use object::{Endianness, elf};
use rustc_hash::FxHashMap;
use tenon_abi::SectionFlags;

use super::fragment::{Key, Piece};
use super::{Base, Definition, Object};
use crate::sections::SectionKind;
use crate::sink::Group;

/// No section with contents is larger than this, so that a huge zeroed constant is an error and not a full disk.
const LARGEST_SECTION: u64 = 1 << 32;

fn header(piece: &Piece) -> (u32, u64) {
    let kind = match piece.section.kind() {
        SectionKind::Contents => elf::SHT_PROGBITS,
        SectionKind::Zeros => elf::SHT_NOBITS,
        SectionKind::Note => elf::SHT_NOTE,
        SectionKind::Constructors => elf::SHT_INIT_ARRAY,
        SectionKind::Destructors => elf::SHT_FINI_ARRAY,
        SectionKind::EarlyConstructors => elf::SHT_PREINIT_ARRAY,
    };
    let has = |flag| piece.section.flags.contains(flag);
    let flags = [
        (!has(SectionFlags::UNLOADED), elf::SHF_ALLOC),
        (has(SectionFlags::WRITABLE), elf::SHF_WRITE),
        (has(SectionFlags::CODE), elf::SHF_EXECINSTR),
        (piece.section.entry_size != 0, elf::SHF_MERGE),
        (has(SectionFlags::STRINGS), elf::SHF_STRINGS),
        (has(SectionFlags::THREAD_LOCAL), elf::SHF_TLS),
        (piece.section.group.is_some(), elf::SHF_GROUP),
    ];
    (kind, flags.iter().filter(|flag| flag.0).map(|flag| u64::from(flag.1)).sum())
}

/// A group of sections: its signature's symbol, whether it is a comdat, and its members.
struct SectionGroup {
    symbol: usize,
    is_comdat: bool,
    members: Vec<usize>,
}

impl Object<'_> {
    fn groups(&mut self) -> Vec<SectionGroup> {
        let (mut groups, mut numbers) = (Vec::<SectionGroup>::new(), FxHashMap::<Group, usize>::default());
        for section in 0..self.sections.len() {
            let Some(group) = self.sections[section].section.group else { continue };
            let number = *numbers.entry(group).or_insert_with(|| {
                let (name, is_comdat) = self.emitter.group(group);
                let global = self
                    .emitter
                    .module
                    .find_global(&name)
                    .filter(|&id| self.emitter.is_emitted(id) && *self.emitter.name(id) == *name);
                let symbol = self.symbol(global.map_or_else(|| Key::External(name[..].into()), Key::Global));
                if self.symbols[symbol].definition == Definition::Undefined {
                    self.symbols[symbol].definition = Definition::At(super::Place { piece: section as u32, offset: 0 });
                }
                groups.push(SectionGroup { symbol, is_comdat, members: Vec::new() });
                groups.len() - 1
            });
            groups[number].members.push(section);
        }
        groups
    }

    pub(super) fn write_elf(mut self) -> Result<Vec<u8>, String> {
        let groups = self.groups();
        let (module, is_64_bit) = (self.emitter.module, self.emitter.pointer_size() == 8);
        let endianness = if module.layout().is_big_endian() { Endianness::Big } else { Endianness::Little };
        let stored = |piece: &Piece| if piece.section.kind() == SectionKind::Zeros { 0 } else { piece.size };
        let limit = |piece: &Piece| if is_64_bit { stored(piece) } else { piece.size };
        if let Some(piece) = self.sections.iter().find(|piece| limit(piece) >= LARGEST_SECTION) {
            return Err(format!("the section {} is larger than 4 GiB", piece.section.name.escape_ascii()));
        }
        let binding = |symbol: &super::Symbol| {
            symbol.binding.unwrap_or(if symbol.definition == Definition::Undefined {
                elf::STB_GLOBAL
            } else {
                elf::STB_LOCAL
            })
        };
        let names: Vec<Cow<'_, [u8]>> = (0..self.symbols.len()).map(|symbol| self.name(symbol)).collect();
        let relocation_names: Vec<Vec<u8>> =
            self.sections.iter().map(|piece| [b".rela", &*piece.section.name].concat()).collect();
        if names
            .iter()
            .map(|name| &name[..])
            .chain(relocation_names.iter().map(|name| &name[..]))
            .any(|name| name.contains(&0))
        {
            return Err("the name of a symbol or a section holds a zero byte".into());
        }
        let mut file = Vec::new();
        let mut writer = Writer::new(endianness, is_64_bit, &mut file);

        // First everything is given its number and its place.
        writer.reserve_file_header();
        writer.reserve_null_section_index();
        let group_name = (!groups.is_empty()).then(|| writer.add_section_name(b".group"));
        groups.iter().for_each(|_| _ = writer.reserve_section_index());
        let mut headers = Vec::with_capacity(self.sections.len());
        for ((piece, relocations), relocation_name) in
            self.sections.iter().zip(&self.relocations).zip(&relocation_names)
        {
            let own = (writer.reserve_section_index(), writer.add_section_name(&piece.section.name));
            let related = (!relocations.is_empty())
                .then(|| (writer.reserve_section_index(), writer.add_section_name(relocation_name)));
            headers.push((own, related));
        }
        let index = |section: u32| headers[section as usize].0.0;
        let members = |group: &SectionGroup| -> Vec<SectionIndex> {
            group
                .members
                .iter()
                .flat_map(|&member| [Some(headers[member].0), headers[member].1])
                .flatten()
                .map(|header| header.0)
                .collect()
        };
        let group_offsets: Vec<usize> =
            groups.iter().map(|group| writer.reserve_comdat(members(group).len())).collect();
        // A section's place in the file need not be as aligned as its place in memory.
        let in_file = |piece: &Piece| piece.alignment.min(64) as usize;
        let offsets: Vec<usize> =
            self.sections.iter().map(|piece| writer.reserve(stored(piece) as usize, in_file(piece))).collect();

        writer.reserve_null_symbol_index();
        let blank = Sym { name: None, section: None, st_info: 0, st_other: 0, st_shndx: 0, st_value: 0, st_size: 0 };
        let mut table = Vec::with_capacity(1 + self.sections.len() + self.symbols.len());
        if !module.source_filename.is_empty() && !module.source_filename.contains(&0) {
            table.push(Sym {
                name: Some(writer.add_string(&module.source_filename)),
                st_info: elf::STT_FILE,
                st_shndx: elf::SHN_ABS,
                ..blank.clone()
            });
        }
        let first_section_symbol = table.len() as u32 + 1;
        table.extend(headers.iter().map(|header| Sym {
            section: Some(header.0.0),
            st_info: elf::STT_SECTION,
            ..blank.clone()
        }));
        let (mut numbers, mut locals) = (vec![0; self.symbols.len()], 0);
        for wants_local in [true, false] {
            locals = table.len() as u32 + 1;
            for (number, symbol) in
                self.symbols.iter().enumerate().filter(|(_, symbol)| (binding(symbol) == elf::STB_LOCAL) == wants_local)
            {
                let (section, st_shndx, st_value) = match symbol.definition {
                    Definition::At(place) => (Some(index(place.piece)), 0, place.offset),
                    Definition::Common { alignment } => (None, elf::SHN_COMMON, alignment),
                    _ => (None, elf::SHN_UNDEF, 0),
                };
                let (name, st_info) = (Some(writer.add_string(&names[number])), binding(symbol) << 4 | symbol.kind);
                table.push(Sym {
                    name,
                    section,
                    st_info,
                    st_other: symbol.other,
                    st_shndx,
                    st_value,
                    st_size: symbol.size,
                });
                numbers[number] = table.len() as u32;
            }
        }
        table.iter().for_each(|symbol| _ = writer.reserve_symbol_index(symbol.section));
        let symbol_table = writer.reserve_symtab_section_index();
        writer.reserve_symtab();
        if writer.symtab_shndx_needed() {
            writer.reserve_symtab_shndx_section_index();
        }
        writer.reserve_symtab_shndx();
        writer.reserve_strtab_section_index();
        writer.reserve_strtab();
        let relocation_offsets: Vec<usize> = self
            .relocations
            .iter()
            .map(|list| if list.is_empty() { 0 } else { writer.reserve_relocations(list.len(), true) })
            .collect();
        writer.reserve_shstrtab_section_index();
        writer.reserve_shstrtab();
        writer.reserve_section_headers();

        // Then it is written in the same order.
        let os_abi = if self.symbols.iter().any(|symbol| symbol.kind == elf::STT_GNU_IFUNC) {
            elf::ELFOSABI_GNU
        } else {
            elf::ELFOSABI_NONE
        };
        let (e_machine, e_flags) = (self.format.machine, self.format.flags);
        let file_header = FileHeader { os_abi, abi_version: 0, e_type: elf::ET_REL, e_machine, e_entry: 0, e_flags };
        writer.write_file_header(&file_header).map_err(|fault| fault.to_string())?;
        for group in &groups {
            writer.write_align(4);
            writer
                .write(&object::Endian::write_u32_bytes(endianness, if group.is_comdat { elf::GRP_COMDAT } else { 0 }));
            members(group).into_iter().for_each(|member| writer.write_comdat_entry(member));
        }
        for (piece, &offset) in self.sections.iter().zip(&offsets) {
            writer.pad_until(offset);
            writer.write(&piece.bytes[..piece.bytes.len().min(stored(piece) as usize)]);
            writer.pad_until(offset + stored(piece) as usize);
        }
        writer.write_null_symbol();
        table.iter().for_each(|symbol| writer.write_symbol(symbol));
        writer.write_symtab_shndx();
        writer.write_strtab();
        for list in self.relocations.iter().filter(|list| !list.is_empty()) {
            writer.write_align_relocation();
            for relocation in list {
                let r_sym = match relocation.base {
                    Base::Symbol(symbol) => numbers[symbol],
                    Base::Section(section) => first_section_symbol + section,
                    Base::Nothing => 0,
                };
                writer.write_relocation(
                    true,
                    &Rel { r_offset: relocation.offset, r_sym, r_type: relocation.kind, r_addend: relocation.addend },
                );
            }
        }
        writer.write_shstrtab();
        writer.write_null_section_header();
        for ((group, &offset), name) in groups.iter().zip(&group_offsets).zip(group_name.iter().cycle()) {
            let signature = object::write::elf::SymbolIndex(numbers[group.symbol]);
            writer.write_comdat_section_header(*name, symbol_table, signature, offset, members(group).len());
        }
        for (number, (piece, &(own, related))) in self.sections.iter().zip(&headers).enumerate() {
            let (sh_type, sh_flags) = header(piece);
            let plain = SectionHeader {
                name: Some(own.1),
                sh_type,
                sh_flags,
                sh_addr: 0,
                sh_offset: offsets[number] as u64,
                sh_size: piece.size,
                sh_link: 0,
                sh_info: 0,
                sh_addralign: piece.alignment,
                sh_entsize: piece.section.entry_size,
            };
            writer.write_section_header(&plain);
            if let Some((_, name)) = related {
                let word = if is_64_bit { 8 } else { 4 };
                writer.write_section_header(&SectionHeader {
                    name: Some(name),
                    sh_type: elf::SHT_RELA,
                    sh_flags: u64::from(elf::SHF_INFO_LINK) | sh_flags & u64::from(elf::SHF_GROUP),
                    sh_offset: relocation_offsets[number] as u64,
                    sh_size: 3 * word * self.relocations[number].len() as u64,
                    sh_link: symbol_table.0,
                    sh_info: own.0.0,
                    sh_addralign: word,
                    sh_entsize: 3 * word,
                    ..plain
                });
            }
        }
        writer.write_symtab_section_header(locals);
        writer.write_symtab_shndx_section_header();
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
        Ok(file)
    }
}
