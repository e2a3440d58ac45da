//! Debug information on its way out: the lines and labels in a function's code, and the module's sections.

use tenon_abi::{DwarfAddress, DwarfBox, SectionFlags, StyleFlags, Symbol, SymbolKind};
use tenon_debug::{Addresses, DebugInfo, Files, FunctionDebug, Outline, Output, Reference, Referent, Row, SectionId};
use tenon_ir::{GlobalId, View};
use tenon_machine::Failure;

use crate::assembly::Assembly;
use crate::object::{Encoder, Savings, Table};
use crate::services::Host;
use crate::sink::{Expression, LocalKind, Name, Section, Sink};
use crate::writer::Writer;
use crate::{Emitter, FunctionOutput};

/// The debug information of the function that is being written.
pub(crate) struct Marker<'a> {
    outline: Outline<'a, 'a>,
    function: GlobalId,
    /// In text: which instructions get a label, and how many rows are written.
    labelled: Vec<bool>,
    rows: usize,
    /// In an object: the offsets of the entry, and of the instructions so far.
    entry: u64,
    offsets: Vec<u64>,
}

fn label(function: GlobalId, number: usize) -> Name<'static> {
    Name::Local(LocalKind::Point, function.index() as u32, number as u32)
}

fn section_label(id: SectionId, offset: usize) -> Name<'static> {
    Name::Local(LocalKind::DebugSection, id as u32, offset as u32)
}

fn name_of(referent: Referent) -> Name<'static> {
    match referent {
        Referent::Label(function, number) => label(function, number as usize),
        Referent::Section(id) => section_label(id, 0),
        Referent::Global(id) | Referent::ThreadOffset(id) | Referent::Frame(id) => Name::Global(id),
    }
}

impl<'a> Emitter<'a> {
    /// What all functions share of the module's debug information, if it has any.
    pub(crate) fn debug_info(&self, target: Option<&DwarfBox>) -> Result<Option<DebugInfo<'a>>, Failure> {
        let has_unwind_records = !self.style.flags.contains(StyleFlags::NO_UNWIND_RECORDS);
        let (is_object, has_own_syntax) = (self.format.is_some(), self.has_own_syntax());
        let mut output = Output { is_object, has_own_syntax, has_unwind_records, ..Output::default() };
        if let Some(target) = target.filter(|_| self.module.named_metadata("llvm.dbg.cu").next().is_some()) {
            output.has_thread_offsets = target.has_thread_offsets().into_result().map_err(Failure::from_hook)?;
            let classes = target.address_classes().into_result().map_err(Failure::from_hook)?;
            output.address_classes = classes.into_iter().map(Into::into).collect();
            // Sections in such an output switch its reader's optimizer off.
            if has_own_syntax && !self.options.is_optimized {
                output.frame_space = target.frame_space().into_result().map_err(Failure::from_hook)?.into();
            }
        }
        Ok(DebugInfo::new(self.module, output, |id| self.is_emitted(id)))
    }

    /// The debug information, if the output has its sections and not only lines.
    pub(crate) fn debug_sections(&self) -> Option<&DebugInfo<'a>> {
        self.debug.as_ref().filter(|info| !self.has_own_syntax() || info.is_for_another_compiler())
    }
}

impl Writer<'_> {
    fn write_row(&mut self, row: Row) {
        if self.assembly.emitter.debug.as_ref().is_some_and(DebugInfo::has_line_tables) {
            return;
        }
        self.assembly.write("\t.loc ");
        self.file_numbers.push((self.assembly.text.len(), row.file));
        let ends_prologue = row.ends_prologue && !self.assembly.emitter.has_own_syntax();
        self.assembly.write(" ").number(row.line).write(" ").number(row.column);
        self.assembly.write(if ends_prologue { " prologue_end\n" } else { "\n" });
    }

    /// Comes first in the function's section. In an object, its addresses count from here.
    pub(crate) fn mark_start(&mut self) {
        if let (Some(marker), Some(encoder)) = (&self.marker, &mut self.encoder) {
            encoder.define(label(marker.function, 0));
        }
    }

    /// Comes at the function's entry.
    pub(crate) fn mark_entry(&mut self) {
        let Some(marker) = &mut self.marker else { return };
        let Some(encoder) = &self.encoder else {
            let row = marker.outline.entry;
            if !marker.labelled.is_empty() {
                self.assembly.define(label(marker.function, 0));
            }
            return self.write_row(row);
        };
        marker.entry = encoder.offset();
    }

    /// Comes before the final instruction at `position`, or at the end of the code.
    #[inline]
    pub(crate) fn mark(&mut self, position: usize) {
        let Some(marker) = &mut self.marker else { return };
        if let Some(encoder) = &self.encoder {
            return marker.offsets.push(encoder.code_size());
        }
        if marker.labelled.get(position) == Some(&true) {
            self.assembly.define(label(marker.function, position + 1));
        }
        if let Some(&row) = marker.outline.rows.get(marker.rows).filter(|row| row.instruction as usize == position) {
            marker.rows += 1;
            self.write_row(row);
        }
    }

    /// Follows the last mark, once branches have made these `savings`.
    pub(crate) fn encode_debug_information(&mut self, savings: &Savings) -> Option<Box<FunctionDebug>> {
        let Marker { outline, function, entry, mut offsets, .. } = *self.marker.take()?;
        let emitter = self.assembly.emitter;
        let symbol = emitter.debug_sections()?.is_for_another_compiler().then(|| {
            let mut symbol = Assembly::new(emitter, Vec::new());
            symbol.name(Name::Global(function));
            symbol.text
        });
        savings.move_all(&mut offsets);
        let addresses = match self.encoder.as_ref().map(Encoder::relaxable_offsets) {
            Some(relaxable) => Addresses::Offsets { entry, instructions: &offsets, relaxable },
            None => Addresses::Labels { symbol: symbol.as_deref() },
        };
        outline.encode(function, addresses).map(Box::new)
    }
}

impl Host<'_> {
    /// Starts on the debug information of the function in `view`, if it has any. Gives the name of its block of locals, if
    /// that is a symbol.
    pub(crate) fn start_debug_information(&mut self, view: &View<'_>) -> Result<Vec<u8>, Failure> {
        let (emitter, function) = (self.emitter, view.body.function());
        let Some(outline) =
            emitter.debug.as_ref().and_then(|info| Outline::new(info, view, self.function, self.description))
        else {
            return Ok(Vec::new());
        };
        let (has_sections, is_object) = (emitter.debug_sections().is_some(), emitter.format.is_some());
        let labelled = if has_sections && !is_object { outline.labelled() } else { Vec::new() };
        let offsets = Vec::with_capacity(if is_object { self.function.code.instructions.len() + 1 } else { 0 });
        self.out().marker = Some(Box::new(Marker { outline, function, labelled, rows: 0, entry: 0, offsets }));
        match emitter.target.dwarf.filter(|_| has_sections && emitter.has_own_syntax()) {
            Some(target) => self.call(|_, host| target.frame_symbol(host)).map(Vec::from),
            None => Ok(Vec::new()),
        }
    }

    /// Writes the sections that describe `functions` and the module's globals. Gives the tables that an object needs for them.
    pub(crate) fn write_debug_sections(
        &mut self,
        functions: &mut [Box<FunctionOutput>],
        files: &mut Files,
    ) -> Result<Vec<Table>, Failure> {
        let emitter = self.emitter;
        let Some(info) = emitter.debug_sections() else { return Ok(Vec::new()) };
        let sections = info.join(functions.iter().filter_map(|function| function.debug.as_deref()), files)?;
        if !emitter.has_own_syntax() {
            functions.iter_mut().for_each(|function| function.debug = None);
        }
        let mut tables = Vec::new();
        for mut section in sections {
            if let Some(encoder) = &mut self.out().encoder {
                let bases = section.bases.iter().map(|&(referent, size)| (name_of(referent), size));
                tables.push(encoder.table(section_label(section.id, 0), bases, std::mem::take(&mut section.fields)));
            }
            match emitter.target.dwarf.filter(|_| emitter.has_own_syntax()) {
                // The target's assembler makes the line table.
                Some(_) if section.id == SectionId::DebugLine => {}
                Some(target) => {
                    let addresses = spell_addresses(emitter, &section.references, functions);
                    let (name, bytes) = (section.id.name().into(), section.bytes[..].into());
                    self.call(|_, host| target.section(host, name, bytes, addresses[..].into()))?;
                }
                None => self.write_debug_section(section)?,
            }
        }
        Ok(tables)
    }

    fn write_debug_section(
        &mut self,
        tenon_debug::Section { id, bytes, references, .. }: tenon_debug::Section,
    ) -> Result<(), Failure> {
        let (emitter, sink) = (self.emitter, self.out().sink());
        // The linker merges equal strings. In text, only a label keeps an offset right as it does.
        let is_strings = id == SectionId::DebugStr;
        let (flags, entry_size) = if is_strings { (SectionFlags::STRINGS, 1) } else { Default::default() };
        sink.section(&Section { entry_size, ..Section::new(id.name(), flags | SectionFlags::UNLOADED) }, 1);
        sink.define(section_label(id, 0));
        if is_strings && emitter.format.is_none() {
            write_labelled_strings(sink, &bytes);
            return Ok(());
        }
        // Only the target can write the offset of a thread-local variable.
        if !references.iter().any(|reference| matches!(reference.referent, Referent::ThreadOffset(_)))
            && let Some(encoder) = &mut self.out().encoder
        {
            let field = |&Reference { offset, size, referent, addend }: &Reference| {
                (offset.into(), size, Expression { symbol: name_of(referent), minus: None, addend: addend.into() })
            };
            encoder.adopt(bytes, references.iter().map(field));
            return Ok(());
        }
        let mut done = 0;
        for Reference { offset, size, referent, addend } in references {
            let sink = self.out().sink();
            sink.bytes(&bytes[done..offset as usize]);
            done = offset as usize + usize::from(size);
            let (symbol, addend) = match (referent, emitter.target.dwarf) {
                (Referent::Section(id @ SectionId::DebugStr), _) if emitter.format.is_none() => {
                    (section_label(id, addend as usize), 0)
                }
                (Referent::ThreadOffset(id), Some(target)) => {
                    self.call(|_, host| target.thread_offset(host, Symbol::new(SymbolKind::GLOBAL, id.index())))?;
                    continue;
                }
                _ => (name_of(referent), addend),
            };
            sink.address(size.into(), Expression { symbol, minus: None, addend: addend.into() });
        }
        self.out().sink().bytes(&bytes[done..]);
        Ok(())
    }
}

fn write_labelled_strings(sink: &mut dyn Sink, bytes: &[u8]) {
    let mut done = 0;
    for string in bytes.split_inclusive(|&byte| byte == 0) {
        if done > 0 {
            sink.define(section_label(SectionId::DebugStr, done));
        }
        sink.bytes(string);
        done += string.len();
    }
}

fn spell_addresses(
    emitter: &Emitter<'_>,
    references: &[Reference],
    functions: &[Box<FunctionOutput>],
) -> Vec<DwarfAddress> {
    let frames =
        functions.iter().filter_map(|function| Some((function.debug.as_ref()?.function(), &function.frame_symbol)));
    let frames: rustc_hash::FxHashMap<_, _> = frames.collect();
    let spell = |&Reference { offset, size, referent, addend }: &Reference| {
        let mut name = Assembly::new(emitter, Vec::new());
        match referent {
            Referent::Label(function, number) => name.name(label(function, number as usize)),
            Referent::Frame(function) => name.write(frames[&function]),
            Referent::Global(id) | Referent::ThreadOffset(id) => name.name(Name::Global(id)),
            Referent::Section(id) => name.write(id.name()),
        };
        DwarfAddress { offset, size: size.into(), name: name.text.into(), addend }
    };
    references.iter().map(spell).collect()
}
