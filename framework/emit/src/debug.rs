//! Writes the sections of debug information.

use tenon_abi::SectionFlags;
use tenon_debug::{Reference, Referent, SectionId};

use crate::sink::{Expression, LocalKind, Name, Section, Sink};
use crate::{Emitter, FunctionOutput};

impl Emitter<'_> {
    /// Writes the debug information of those `functions` that have any.
    pub(crate) fn write_debug_information(
        &self,
        sink: &mut dyn Sink,
        functions: &[FunctionOutput],
    ) -> Result<(), String> {
        let is_object = self.format.is_some();
        let functions = functions.iter().map(|function| (function.debug.as_deref(), &function.files[..]));
        let Some(mut dwarf) = tenon_debug::describe_module(functions, self.module.layout(), is_object)? else {
            return Ok(());
        };
        dwarf.for_each_section(|id, bytes, references| {
            // The linker merges equal strings.
            let (flags, entry_size) =
                if id == SectionId::DebugStr { (SectionFlags::STRINGS, 1) } else { Default::default() };
            sink.section(&Section { entry_size, ..Section::new(id.name(), flags | SectionFlags::UNLOADED) }, 1);
            sink.define(section_label(id, 0));
            match id {
                // The assembler makes the line table itself, and needs labels to keep offsets right as strings are merged.
                SectionId::DebugLine if !is_object => {}
                SectionId::DebugStr if !is_object => write_labelled_strings(sink, bytes),
                _ => write_section(sink, bytes, references, !is_object),
            }
        });
        Ok(())
    }
}

fn section_label(id: SectionId, offset: usize) -> Name<'static> {
    Name::Local(LocalKind::DebugSection, id as u32, offset as u32)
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

fn write_section(
    sink: &mut dyn Sink,
    bytes: &[u8],
    references: &mut dyn Iterator<Item = Reference>,
    has_string_labels: bool,
) {
    let mut done = 0;
    for Reference { offset, size, referent, addend } in references {
        let (symbol, addend) = match referent {
            Referent::Point(function, number) => {
                (Name::Local(LocalKind::Point, function.index() as u32, number), addend)
            }
            Referent::Section(id @ SectionId::DebugStr) if has_string_labels => (section_label(id, addend as usize), 0),
            Referent::Section(id) => (section_label(id, 0), addend),
        };
        sink.bytes(&bytes[done..offset]);
        sink.address(size.into(), Expression { symbol, minus: None, addend });
        done = offset + usize::from(size);
    }
    sink.bytes(&bytes[done..]);
}
