//! The DWARF sections of an object: unwind tables, line tables, and functions with their inlined calls.

use gimli::write::{
    self, Address, AttributeValue, CallFrameInstruction, CommonInformationEntry, DwarfUnit, EhFrame, EndianVec,
    FrameDescriptionEntry, FrameTable, LineProgram, LineString, Range, RangeList, RelocateWriter, RelocationTarget,
    Sections, UnitEntryId,
};
use gimli::{DwEhPe, Encoding, Format, LineEncoding, Register, RunTimeEndian, constants as dw};
use rustc_hash::FxHashMap;
use tenon_abi::{SectionFlags, UnwindRule};
use tenon_ir::{SourceFile, Subprogram};

use super::fragment::{Fixup, FixupKind, Key, Place};
use super::{DebugFunction, Object};
use crate::assembly::{INDIRECT, RELATIVE};
use crate::sink::Section;

/// A section being written, with the addresses in it.
#[derive(Clone)]
struct Buffer {
    bytes: EndianVec<RunTimeEndian>,
    relocations: Vec<write::Relocation>,
}

impl RelocateWriter for Buffer {
    type Writer = EndianVec<RunTimeEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: write::Relocation) {
        self.relocations.push(relocation);
    }
}

/// A string as DWARF can hold it: not empty, and without zero bytes.
fn string(bytes: &[u8]) -> Vec<u8> {
    let bytes: Vec<u8> = bytes.iter().copied().filter(|&byte| byte != 0).collect();
    if bytes.is_empty() { b".".to_vec() } else { bytes }
}

impl Object<'_> {
    fn buffer(&self) -> Buffer {
        let endian =
            if self.emitter.module.layout().is_big_endian() { RunTimeEndian::Big } else { RunTimeEndian::Little };
        Buffer { bytes: EndianVec::new(endian), relocations: Vec::new() }
    }

    fn encoding(&self, version: u16) -> Encoding {
        Encoding { address_size: self.emitter.pointer_size() as u8, format: Format::Dwarf32, version }
    }

    /// Appends `buffer` to a section. The symbols of its addresses count in `keys`.
    fn add_buffer(&mut self, section: &Section<'_>, alignment: u64, buffer: &Buffer, keys: &[Key]) {
        let number = self.section(section);
        let piece = &mut self.sections[number as usize];
        piece.align(alignment, &self.format);
        let start = piece.size;
        piece.append(buffer.bytes.slice());
        for relocation in &buffer.relocations {
            let at = Place { piece: number, offset: start + relocation.offset as u64 };
            let symbol = match relocation.target {
                RelocationTarget::Symbol(symbol) => keys[symbol].clone(),
                RelocationTarget::Section(id) => Key::Place(Place {
                    piece: self.section(&Section::new(id.name(), SectionFlags::UNLOADED)),
                    offset: 0,
                }),
            };
            let is_relative = relocation.eh_pe.is_some_and(|encoding| encoding.application() == dw::DW_EH_PE_pcrel);
            let kind = FixupKind::Data(relocation.size.into(), is_relative.then_some(Key::Place(at)));
            self.fixups.push(Fixup { at, kind, symbol, addend: relocation.addend });
        }
    }

    pub(super) fn write_unwind_table(&mut self) -> write::Result<()> {
        let (format, mut table, mut keys) = (self.format, FrameTable::default(), Vec::new());
        let mut address = |key: Key| {
            keys.push(key);
            Address::Symbol { symbol: keys.len() - 1, addend: 0 }
        };
        let mut common_entries = FxHashMap::default();
        let unwinds = std::mem::take(&mut self.unwinds);
        // A factor that divides every offset at which a register is saved.
        let saves = unwinds.iter().flat_map(|unwind| &unwind.records).filter(|record| record.1 == UnwindRule::SAVED_AT);
        let data_factor =
            -(1 << saves.fold(4 | i64::from(format.pushed_by_call), |bits, record| bits | record.3).trailing_zeros());
        for unwind in unwinds {
            let (personality, exception_table) = unwind.handler.unzip();
            let common = *common_entries.entry(personality).or_insert_with_key(|personality: &Option<Key>| {
                let (return_address, pushed) = (Register(format.return_address), i32::from(format.pushed_by_call));
                let mut entry = CommonInformationEntry::new(
                    self.encoding(1),
                    format.padding_size.max(1),
                    data_factor,
                    return_address,
                );
                entry.fde_address_encoding = DwEhPe(RELATIVE);
                entry.lsda_encoding = personality.is_some().then_some(DwEhPe(RELATIVE));
                entry.personality = personality.clone().map(|key| (DwEhPe(INDIRECT), address(key)));
                entry.add_instruction(CallFrameInstruction::Cfa(Register(format.stack_pointer), pushed));
                if pushed > 0 {
                    entry.add_instruction(CallFrameInstruction::Offset(return_address, -pushed));
                }
                table.add_cie(entry)
            });
            let size = u32::try_from(unwind.size).map_err(|_| write::Error::ValueTooLarge)?;
            let mut entry = FrameDescriptionEntry::new(address(Key::Place(unwind.start)), size);
            entry.lsda = exception_table.map(&mut address);
            for (offset, rule, register, number) in unwind.records {
                let (register, number) =
                    (Register(register), i32::try_from(number).map_err(|_| write::Error::ValueTooLarge)?);
                let instruction = match rule {
                    UnwindRule::FRAME_ADDRESS => CallFrameInstruction::Cfa(register, number),
                    UnwindRule::SAVED_AT => CallFrameInstruction::Offset(register, number),
                    UnwindRule::SAVED_IN => CallFrameInstruction::Register(register, Register(number as u16)),
                    _ => CallFrameInstruction::Restore(register),
                };
                entry.add_instruction(offset as u32, instruction);
            }
            table.add_fde(common, entry);
        }
        if table.fde_count() > 0 {
            let mut section = EhFrame(self.buffer());
            table.write_eh_frame(&mut section)?;
            self.add_buffer(
                &Section::new(".eh_frame", SectionFlags::NONE),
                self.emitter.pointer_size().into(),
                &section.0,
                &keys,
            );
        }
        Ok(())
    }

    /// Describes all `functions` as one compile unit.
    pub(super) fn write_debug_information(&mut self, functions: &[(Place, DebugFunction)]) -> write::Result<()> {
        let Some((_, first)) = functions.first() else { return Ok(()) };
        let source = first.unit.as_ref().map_or(&first.files[0], |unit| &unit.file);
        let mut dwarf = DwarfUnit::new(self.encoding(4));
        let (directory, name) =
            (LineString::String(string(&source.directory)), LineString::String(string(&source.name)));
        dwarf.unit.line_program =
            LineProgram::new(self.encoding(4), LineEncoding::default(), directory, None, name, None);
        let mut unit = Unit { dwarf, files: FxHashMap::default(), callees: FxHashMap::default() };
        functions.iter().enumerate().for_each(|(symbol, (_, function))| unit.add_function(symbol, function));

        let DwarfUnit { unit: entries, strings, .. } = &mut unit.dwarf;
        let whole = |(symbol, (_, function)): (usize, &(Place, DebugFunction))| Range::StartLength {
            begin: Address::Symbol { symbol, addend: 0 },
            length: function.size,
        };
        let ranges = entries.ranges.add(RangeList(functions.iter().enumerate().map(whole).collect()));
        let root = entries.get_mut(entries.root());
        root.set(dw::DW_AT_name, AttributeValue::StringRef(strings.add(string(&source.name))));
        root.set(dw::DW_AT_comp_dir, AttributeValue::StringRef(strings.add(string(&source.directory))));
        if let Some(facts) = &first.unit {
            root.set(dw::DW_AT_producer, AttributeValue::StringRef(strings.add(string(&facts.producer))));
            root.set(dw::DW_AT_language, AttributeValue::Data2(facts.language as u16));
        }
        root.set(dw::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
        root.set(dw::DW_AT_ranges, AttributeValue::RangeListRef(ranges));

        let mut sections = Sections::new(self.buffer());
        unit.dwarf.write(&mut sections)?;
        let keys: Vec<Key> = functions.iter().map(|function| Key::Place(function.0)).collect();
        sections.for_each(|id, buffer| {
            if !buffer.bytes.slice().is_empty() {
                self.add_buffer(&Section::new(id.name(), SectionFlags::UNLOADED), 1, buffer, &keys);
            }
            Ok(())
        })
    }
}

struct Unit<'a> {
    dwarf: DwarfUnit,
    files: FxHashMap<&'a SourceFile, write::FileId>,
    /// The entry for each function that is inlined somewhere, by its names.
    callees: FxHashMap<(&'a [u8], &'a [u8]), UnitEntryId>,
}

impl<'a> Unit<'a> {
    fn add_subprogram(&mut self, subprogram: &Subprogram) -> UnitEntryId {
        let DwarfUnit { unit, strings, .. } = &mut self.dwarf;
        let id = unit.add(unit.root(), dw::DW_TAG_subprogram);
        for (attribute, name) in
            [(dw::DW_AT_name, &subprogram.name), (dw::DW_AT_linkage_name, &subprogram.linkage_name)]
        {
            if !name.is_empty() {
                unit.get_mut(id).set(attribute, AttributeValue::StringRef(strings.add(string(name))));
            }
        }
        unit.get_mut(id).set(dw::DW_AT_decl_line, AttributeValue::Udata(subprogram.line.into()));
        id
    }

    fn add_function(&mut self, symbol: usize, function: &'a DebugFunction) {
        let at = |offset: u64| Address::Symbol { symbol, addend: offset as i64 };
        let program = &mut self.dwarf.unit.line_program;
        let mut add_file = |file: &'a SourceFile| {
            *self.files.entry(file).or_insert_with(|| {
                let directory = if file.directory.is_empty() {
                    program.default_directory()
                } else {
                    program.add_directory(LineString::String(string(&file.directory)))
                };
                program.add_file(LineString::String(string(&file.name)), directory, None)
            })
        };
        let files: Vec<_> = function.files.iter().map(&mut add_file).collect();
        program.begin_sequence(Some(at(0)));
        for (index, &(offset, position)) in function.rows.iter().enumerate() {
            let row = program.row();
            (row.address_offset, row.file, row.prologue_end) = (offset, files[position.file], index == 1);
            (row.line, row.column) = (position.line.into(), position.column.into());
            program.generate_row();
        }
        program.end_sequence(function.size);

        let own = self.add_subprogram(&function.subprogram);
        let entry = self.dwarf.unit.get_mut(own);
        entry.set(dw::DW_AT_decl_file, AttributeValue::FileIndex(Some(files[0])));
        entry.set(dw::DW_AT_low_pc, AttributeValue::Address(at(0)));
        entry.set(dw::DW_AT_high_pc, AttributeValue::Udata(function.size));
        let mut ids = Vec::with_capacity(function.inlined.len());
        for inlined in &function.inlined {
            let names = (&inlined.callee.name[..], &inlined.callee.linkage_name[..]);
            let origin = self.callees.get(&names).copied().unwrap_or_else(|| {
                let id = self.add_subprogram(&inlined.callee);
                self.dwarf.unit.get_mut(id).set(dw::DW_AT_inline, AttributeValue::Inline(dw::DW_INL_inlined));
                self.callees.insert(names, id);
                id
            });
            let unit = &mut self.dwarf.unit;
            let ranges =
                inlined.ranges.iter().map(|&(from, to)| Range::StartLength { begin: at(from), length: to - from });
            let ranges = unit.ranges.add(RangeList(ranges.collect()));
            let id = unit.add(inlined.parent.map_or(own, |parent| ids[parent]), dw::DW_TAG_inlined_subroutine);
            ids.push(id);
            let entry = unit.get_mut(id);
            entry.set(dw::DW_AT_abstract_origin, AttributeValue::UnitRef(origin));
            entry.set(dw::DW_AT_ranges, AttributeValue::RangeListRef(ranges));
            entry.set(dw::DW_AT_call_file, AttributeValue::FileIndex(Some(files[inlined.call.file])));
            entry.set(dw::DW_AT_call_line, AttributeValue::Udata(inlined.call.line.into()));
            entry.set(dw::DW_AT_call_column, AttributeValue::Udata(inlined.call.column.into()));
        }
    }
}
