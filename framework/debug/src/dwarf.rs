//! The DWARF sections that describe a module's functions.

use gimli::write::{
    self, Address, AttributeValue, DwarfUnit, EndianVec, FileId, LineProgram, LineString, Range, RangeList,
    RelocateWriter, RelocationTarget, Sections, UnitEntryId,
};
use gimli::{Encoding, Format, LineEncoding, RunTimeEndian, SectionId, constants as dw};
use rustc_hash::FxHashMap;
use tenon_ir::{DataLayout, GlobalId, SourceFile, Subprogram};

use crate::{DebugFunction, is_rigid};

/// How many attributes the entry of a function or an inlined call can have.
const MOST_ATTRIBUTES: usize = 6;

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
    let bytes =
        if bytes.contains(&0) { bytes.iter().copied().filter(|&byte| byte != 0).collect() } else { bytes.to_vec() };
    if bytes.is_empty() { b".".to_vec() } else { bytes }
}

/// What tells functions apart: their two names, their file and their line.
type Callee<'a> = (&'a [u8], &'a [u8], FileId, u32);

/// The module's one compile unit.
struct Unit<'a> {
    dwarf: DwarfUnit,
    is_object: bool,
    /// What the symbols of addresses stand for.
    labels: Vec<(GlobalId, u32)>,
    files: FxHashMap<&'a SourceFile, FileId>,
    /// The entry for each function that is inlined somewhere.
    callees: FxHashMap<Callee<'a>, UnitEntryId>,
    ranges: Vec<Range>,
}

/// What an address in a section is counted from.
#[derive(Clone, Copy, Debug)]
pub enum Referent {
    /// A point of a function, by its number; in an object, always the function's start.
    Point(GlobalId, u32),
    /// The start of a section.
    Section(SectionId),
}

/// `size` bytes at `offset` in a section, which await an address.
#[derive(Clone, Copy, Debug)]
pub struct Reference {
    pub offset: usize,
    pub size: u8,
    pub referent: Referent,
    pub addend: i64,
}

/// The sections of a module.
pub struct Dwarf {
    sections: Sections<Buffer>,
    labels: Vec<(GlobalId, u32)>,
}

/// Describes those of a module's functions that have debug information, each given with its files. `None` if none has.
pub fn describe_module<'a>(
    functions: impl Iterator<Item = (Option<&'a DebugFunction>, &'a [SourceFile])> + Clone,
    layout: &DataLayout,
    is_object: bool,
) -> Result<Option<Dwarf>, String> {
    let Some(facts) = functions.clone().find_map(|function| function.0).map(|first| &first.unit) else {
        return Ok(None);
    };
    let encoding = Encoding { address_size: (layout.pointer_bits(0) / 8) as u8, format: Format::Dwarf32, version: 4 };
    let mut dwarf = DwarfUnit::new(encoding);
    let [directory, name] = [&facts.file.directory, &facts.file.name].map(|text| LineString::String(string(text)));
    dwarf.unit.line_program = LineProgram::new(encoding, LineEncoding::default(), directory, None, name, None);
    let (labels, files, callees, ranges) = Default::default();
    let mut unit = Unit { dwarf, is_object, labels, files, callees, ranges };
    for (function, files) in functions {
        let files: Vec<_> = files.iter().map(|file| unit.file(file)).collect();
        function.iter().for_each(|debug| unit.add_function(debug, &files));
    }

    let Unit { mut dwarf, labels, ranges, .. } = unit;
    let ranges = dwarf.unit.ranges.add(RangeList(ranges));
    let root = dwarf.unit.get_mut(dwarf.unit.root());
    let SourceFile { directory, name } = &facts.file;
    for (attribute, text) in
        [(dw::DW_AT_producer, &facts.producer), (dw::DW_AT_name, name), (dw::DW_AT_comp_dir, directory)]
    {
        root.set(attribute, AttributeValue::StringRef(dwarf.strings.add(string(text))));
    }
    root.set(dw::DW_AT_language, AttributeValue::Data2(facts.language as u16));
    root.set(dw::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
    root.set(dw::DW_AT_ranges, AttributeValue::RangeListRef(ranges));

    let endian = if layout.is_big_endian() { RunTimeEndian::Big } else { RunTimeEndian::Little };
    let mut sections = Sections::new(Buffer { bytes: EndianVec::new(endian), relocations: Vec::new() });
    dwarf.write(&mut sections).map_err(|error| format!("cannot write debug information: {error}"))?;
    Ok(Some(Dwarf { sections, labels }))
}

impl Dwarf {
    /// Shows `visit` each section that is not empty: its bytes, and the addresses in them in ascending order.
    pub fn for_each_section(&mut self, mut visit: impl FnMut(SectionId, &[u8], &mut dyn Iterator<Item = Reference>)) {
        let Ok(()) = self.sections.for_each_mut(|id, buffer| {
            buffer.relocations.sort_by_key(|relocation| relocation.offset);
            let reference = |&write::Relocation { offset, size, target, addend, .. }: &write::Relocation| {
                let referent = match target {
                    RelocationTarget::Symbol(symbol) => Referent::Point(self.labels[symbol].0, self.labels[symbol].1),
                    RelocationTarget::Section(id) => Referent::Section(id),
                };
                Reference { offset, size, referent, addend }
            };
            if !buffer.bytes.slice().is_empty() {
                visit(id, buffer.bytes.slice(), &mut buffer.relocations.iter().map(reference));
            }
            Ok::<_, std::convert::Infallible>(())
        });
    }
}

impl<'a> Unit<'a> {
    fn file(&mut self, file: &'a SourceFile) -> FileId {
        let (program, count) = (&mut self.dwarf.unit.line_program, self.files.len());
        *self.files.entry(file).or_insert_with(|| {
            // The assembler makes its own table, so there only the numbers count: they must rise as `.file`'s do.
            let name = if self.is_object { string(&file.name) } else { count.to_string().into() };
            let directory = match &file.directory[..] {
                [] => program.default_directory(),
                directory => program.add_directory(LineString::String(string(directory))),
            };
            program.add_file(LineString::String(name), directory, None)
        })
    }

    fn address(&mut self, function: &DebugFunction, point: u64) -> Address {
        let (label, addend) = if self.is_object { (0, point as i64) } else { (point as u32, 0) };
        let label = (function.id, label);
        if self.labels.last() != Some(&label) {
            self.labels.push(label);
        }
        Address::Symbol { symbol: self.labels.len() - 1, addend }
    }

    /// Says that the code of `entry` lies between these points.
    fn set_extent(&mut self, entry: UnitEntryId, function: &DebugFunction, spans: &[(u64, u64)]) {
        if let &[(from, to)] = spans {
            let low = AttributeValue::Address(self.address(function, from));
            let high = if self.is_object && is_rigid(&function.relaxable, from, to) {
                AttributeValue::Udata(to - from)
            } else {
                AttributeValue::Address(self.address(function, to))
            };
            self.dwarf.unit.get_mut(entry).set(dw::DW_AT_low_pc, low);
            return self.dwarf.unit.get_mut(entry).set(dw::DW_AT_high_pc, high);
        }
        // GNU addr2line does not recognize a 32-bit base address.
        let ranges = if self.is_object && self.dwarf.unit.address_size() == 8 && function.relaxable.is_empty() {
            let base = Range::BaseAddress { address: self.address(function, 0) };
            [base].into_iter().chain(spans.iter().map(|&(begin, end)| Range::OffsetPair { begin, end })).collect()
        } else {
            spans.iter().map(|&span| self.range(function, span)).collect()
        };
        let ranges = self.dwarf.unit.ranges.add(RangeList(ranges));
        self.dwarf.unit.get_mut(entry).set(dw::DW_AT_ranges, AttributeValue::RangeListRef(ranges));
    }

    fn range(&mut self, function: &DebugFunction, (from, to): (u64, u64)) -> Range {
        Range::StartEnd { begin: self.address(function, from), end: self.address(function, to) }
    }

    fn add_subprogram(&mut self, subprogram: &Subprogram, file: FileId) -> UnitEntryId {
        let DwarfUnit { unit, strings, .. } = &mut self.dwarf;
        let id = unit.add(unit.root(), dw::DW_TAG_subprogram);
        let entry = unit.get_mut(id);
        entry.reserve(MOST_ATTRIBUTES);
        for (attribute, name) in
            [(dw::DW_AT_name, &subprogram.name), (dw::DW_AT_linkage_name, &subprogram.linkage_name)]
        {
            if !name.is_empty() {
                entry.set(attribute, AttributeValue::StringRef(strings.add(string(name))));
            }
        }
        entry.set(dw::DW_AT_decl_file, AttributeValue::FileIndex(Some(file)));
        entry.set(dw::DW_AT_decl_line, AttributeValue::Udata(subprogram.line.into()));
        id
    }

    /// Gives the distance to `offset` from `base`, the last address that the line table states. If the linker may change
    /// that distance, the table states a new address.
    fn advance(&mut self, function: &DebugFunction, base: &mut u64, offset: u64) -> u64 {
        if !is_rigid(&function.relaxable, *base, offset) {
            let address = self.address(function, offset);
            self.dwarf.unit.line_program.set_address(address);
            *base = offset;
        }
        offset - *base
    }

    fn add_lines(&mut self, function: &DebugFunction, files: &[FileId]) {
        let (start, mut base) = (self.address(function, 0), 0);
        self.dwarf.unit.line_program.begin_sequence(Some(start));
        for (index, &(offset, position)) in function.rows.iter().enumerate() {
            let offset = self.advance(function, &mut base, offset);
            let program = &mut self.dwarf.unit.line_program;
            let row = program.row();
            (row.address_offset, row.file, row.prologue_end) = (offset, files[position.file], index == 1);
            (row.line, row.column) = (position.line.into(), position.column.into());
            program.generate_row();
        }
        let end = self.advance(function, &mut base, function.end);
        self.dwarf.unit.line_program.end_sequence(end);
    }

    fn add_function(&mut self, function: &'a DebugFunction, files: &[FileId]) {
        if self.is_object {
            self.add_lines(function, files);
        }
        let own = self.add_subprogram(&function.subprogram, files[function.file]);
        self.set_extent(own, function, &[(0, function.end)]);
        let whole = self.range(function, (0, function.end));
        self.ranges.push(whole);
        let mut ids = Vec::with_capacity(function.inlined.len());
        for inlined in &function.inlined {
            let (callee, file) = &function.callees[inlined.callee];
            let key = (&callee.name[..], &callee.linkage_name[..], files[*file], callee.line);
            let origin = self.callees.get(&key).copied().unwrap_or_else(|| {
                let id = self.add_subprogram(callee, files[*file]);
                self.dwarf.unit.get_mut(id).set(dw::DW_AT_inline, AttributeValue::Inline(dw::DW_INL_inlined));
                self.callees.insert(key, id);
                id
            });
            let id =
                self.dwarf.unit.add(inlined.parent.map_or(own, |parent| ids[parent]), dw::DW_TAG_inlined_subroutine);
            ids.push(id);
            self.dwarf.unit.get_mut(id).reserve(MOST_ATTRIBUTES);
            self.set_extent(id, function, &inlined.spans);
            let entry = self.dwarf.unit.get_mut(id);
            entry.set(dw::DW_AT_abstract_origin, AttributeValue::UnitRef(origin));
            entry.set(dw::DW_AT_call_file, AttributeValue::FileIndex(Some(files[inlined.call.file])));
            entry.set(dw::DW_AT_call_line, AttributeValue::Udata(inlined.call.line.into()));
            entry.set(dw::DW_AT_call_column, AttributeValue::Udata(inlined.call.column.into()));
        }
    }
}
