//! Where each part of an object goes in its mapping.

use std::ops::Range;

use object::read::elf::{SectionHeader, Sym};
use object::{NativeEndian, elf};

use crate::link::{Definition, Linker};
use crate::memory::page_size;
use crate::{Result, malformed};

pub(crate) const WORD: usize = size_of::<usize>();

#[derive(Clone, Copy, PartialEq, Eq)]
enum Segment {
    Code,
    Constants,
    Variables,
}

/// All but `start` are offsets from it.
#[derive(Default)]
pub(crate) struct Layout {
    pub start: usize,
    pub size: usize,
    pub alignment: usize,
    pub code: Range<usize>,
    pub constants: Range<usize>,
    /// Of each section that is loaded.
    pub sections: Vec<Option<usize>>,
    /// The index of each common symbol, in order, and its offset.
    pub commons: Vec<(usize, usize)>,
    pub stubs: usize,
    pub table: usize,
    pub unwind_records: Option<usize>,
    /// The arrays of constructors and of destructors, each by rising priority.
    pub arrays: [Vec<Range<usize>>; 2],
}

/// The number at the end of a section's name. One without comes last.
fn priority(name: &[u8]) -> u32 {
    let last = name.rsplit(|&byte| byte == b'.').next().and_then(|last| str::from_utf8(last).ok());
    last.and_then(|last| last.parse().ok()).unwrap_or(u32::MAX)
}

impl Layout {
    pub fn new(linker: &Linker<'_>) -> Result<Self> {
        let (page, mut arrays) = (page_size(), Vec::new());
        let mut layout = Self { alignment: page, sections: vec![None; linker.sections.len()], ..Self::default() };
        for segment in [Segment::Code, Segment::Constants, Segment::Variables] {
            let start = layout.size.next_multiple_of(page);
            layout.size = start;
            for (index, section) in linker.sections.enumerate() {
                let (flags, kind) = (section.sh_flags(NativeEndian) as u32, section.sh_type(NativeEndian));
                let name = linker.sections.section_name(NativeEndian, section).map_err(malformed)?;
                let array = [elf::SHT_INIT_ARRAY, elf::SHT_FINI_ARRAY].iter().position(|&array| array == kind);
                let own = match (flags & elf::SHF_EXECINSTR != 0, flags & elf::SHF_WRITE != 0) {
                    _ if flags & elf::SHF_ALLOC == 0 || kind == elf::SHT_NOTE => continue,
                    (true, true) => {
                        return Err(
                            format!("the section {} would be writable and executable", name.escape_ascii()).into()
                        );
                    }
                    (true, false) => Segment::Code,
                    (false, true) if array.is_none() && !name.starts_with(b".data.rel.ro") => Segment::Variables,
                    (false, _) => Segment::Constants,
                };
                if own != segment {
                    continue;
                }
                let size = section.sh_size(NativeEndian) as usize;
                let offset = layout.allocate(size, section.sh_addralign(NativeEndian) as usize)?;
                layout.sections[index.0] = Some(offset);
                arrays.extend(array.map(|array| (array, priority(name), offset..offset + size)));
                if name == b".eh_frame" {
                    // A length of zero ends the records.
                    layout.allocate(4, 1)?;
                    layout.unwind_records = Some(offset);
                }
            }
            match segment {
                Segment::Code => {
                    layout.stubs = layout.allocate(linker.stub_count * linker.stub_size, linker.stub_size)?;
                    layout.code = start..layout.size;
                }
                Segment::Constants => {
                    layout.table = layout.allocate(linker.entry_count * WORD, WORD)?;
                    layout.constants = start..layout.size;
                }
                Segment::Variables => layout.allocate_commons(linker)?,
            }
        }
        arrays.sort_by_key(|array| array.1);
        arrays.into_iter().for_each(|(array, _, range)| layout.arrays[array].push(range));
        Ok(layout)
    }

    fn allocate_commons(&mut self, linker: &Linker<'_>) -> Result<()> {
        for ((index, symbol), binding) in linker.symbols.enumerate().zip(&linker.bindings) {
            if let Definition::Common = binding.definition {
                let offset =
                    self.allocate(symbol.st_size(NativeEndian) as usize, symbol.st_value(NativeEndian) as usize)?;
                self.commons.push((index.0, offset));
            }
        }
        Ok(())
    }

    fn allocate(&mut self, size: usize, alignment: usize) -> Result<usize> {
        let start = self.size.next_multiple_of(alignment.max(1));
        let end = start.checked_add(size).filter(|&end| end < isize::MAX as usize / 2);
        (self.size, self.alignment) = (end.ok_or("the module is too large for memory")?, self.alignment.max(alignment));
        Ok(start)
    }
}
