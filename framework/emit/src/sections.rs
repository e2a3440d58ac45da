//! Which ELF section each thing goes in.

use std::borrow::Cow;

use tenon_abi::SectionFlags;
use tenon_ir::{GlobalId, Type, UnnamedAddress};

use crate::Emitter;
use crate::contents::Contents;
use crate::sink::{Group, Section};

/// The type of an ELF section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SectionKind {
    Contents,
    Zeros,
    Note,
    Constructors,
    Destructors,
    EarlyConstructors,
    Attributes,
}

impl SectionKind {
    pub fn of(name: &[u8], flags: SectionFlags) -> Self {
        match name {
            _ if flags.contains(SectionFlags::ZEROED) => Self::Zeros,
            _ if is_in(name, ".init_array") => Self::Constructors,
            _ if is_in(name, ".fini_array") => Self::Destructors,
            _ if is_in(name, ".preinit_array") => Self::EarlyConstructors,
            _ if is_in(name, ".note") && name != b".note.GNU-stack" => Self::Note,
            b".gnu.attributes" => Self::Attributes,
            _ => Self::Contents,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Contents => "progbits",
            Self::Zeros => "nobits",
            Self::Note => "note",
            Self::Constructors => "init_array",
            Self::Destructors => "fini_array",
            Self::EarlyConstructors => "preinit_array",
            Self::Attributes => "0x6ffffff5",
        }
    }
}

/// Whether `name` is `family` or one of its subsections.
fn is_in(name: &[u8], family: &str) -> bool {
    name.strip_prefix(family.as_bytes()).is_some_and(|rest| matches!(rest, [] | [b'.', ..]))
}

impl<'a> Section<'a> {
    pub fn new(name: &'a str, flags: SectionFlags) -> Self {
        Self { name: name.as_bytes().into(), flags, entry_size: 0, group: None }
    }

    /// The section for read-only bytes whose address does not matter.
    pub fn for_constant(size: u64, alignment: u64) -> Self {
        let name = match size {
            _ if alignment > size => return Self::new(".rodata", SectionFlags::NONE),
            4 => ".rodata.cst4",
            8 => ".rodata.cst8",
            16 => ".rodata.cst16",
            _ => return Self::new(".rodata", SectionFlags::NONE),
        };
        Self { entry_size: size, ..Self::new(name, SectionFlags::NONE) }
    }
}

impl Emitter<'_> {
    /// The section `family`, or a subsection of its own if `id` is in a comdat group or `separate` asks for one.
    fn section_for(&self, id: GlobalId, family: &'static str, flags: SectionFlags, separate: bool) -> Section<'_> {
        let group = self.module.global(id).comdat.map(Group::Comdat);
        let name = if separate || group.is_some() {
            Cow::Owned([family.as_bytes(), b".", self.name(id)].concat())
        } else {
            family.as_bytes().into()
        };
        // A section that all share stays collectable.
        let is_apart = separate || group.is_some() || self.module.global(id).section.is_some();
        let flags = flags | SectionFlags::RETAINED.when(is_apart && self.retained.contains(&id));
        Section { name, flags, entry_size: 0, group }
    }

    pub(crate) fn function_section(&self, id: GlobalId) -> Section<'_> {
        let section = self.section_for(id, ".text", SectionFlags::CODE, self.options.function_sections);
        match &self.module.global(id).section {
            Some(name) => {
                Section { name: Cow::Borrowed(name), flags: section.flags | self.member_flags[&**name], ..section }
            }
            None => section,
        }
    }

    /// The section for tables that belong to the function `id`, and go when it goes.
    pub(crate) fn table_section(&self, id: GlobalId, family: &'static str) -> Section<'_> {
        self.section_for(id, family, SectionFlags::NONE, self.options.function_sections)
    }

    pub(crate) fn variable_section(&self, id: GlobalId, contents: &Contents, alignment: u64) -> Section<'_> {
        let (global, view) = (self.module.global(id), self.module.view());
        let is_constant = global.variable().is_some_and(|variable| variable.is_constant);
        let is_zero = contents.bytes.is_empty() && contents.addresses.is_empty();
        let (writable, zeroed, local) = (SectionFlags::WRITABLE, SectionFlags::ZEROED, SectionFlags::THREAD_LOCAL);
        let (family, flags) = match (global.thread_local.is_some(), is_constant) {
            (true, _) if is_zero => (".tbss", writable | local | zeroed),
            (true, _) => (".tdata", writable | local),
            (false, false) if is_zero => (".bss", writable | zeroed),
            (false, false) => (".data", writable),
            (false, true) if contents.addresses.iter().any(|address| address.minus.is_none()) => {
                (".data.rel.ro", writable)
            }
            (false, true) => (".rodata", SectionFlags::NONE),
        };
        let section = self.section_for(id, family, flags, self.options.data_sections);
        if let Some(name) = &global.section {
            // All that share a named section must agree on its flags, so those follow from its name and its members.
            let is_bss = is_zero && [".bss", ".sbss", ".tbss"].iter().any(|family| is_in(name, family));
            let flags = section.flags.without(zeroed | writable)
                | (zeroed | writable).when(is_bss)
                | self.member_flags[&**name]
                | SectionFlags::CODE.when(is_in(name, ".text"));
            return Section { name: Cow::Borrowed(name), flags, ..section };
        }
        let is_mergeable =
            family == ".rodata" && global.unnamed_address == UnnamedAddress::Global && global.linkage.is_local();
        if !is_mergeable || !contents.addresses.is_empty() || section.group.is_some() {
            return section;
        }
        let is_text =
            matches!(view.ty(global.value_type), Type::Array { element, .. } if view.ty(element) == Type::Integer(8));
        if is_text && contents.bytes.len() as u64 + 1 == contents.size && !contents.bytes.contains(&0) {
            let name = format!(".rodata.str1.{alignment}").into_bytes().into();
            return Section { name, flags: SectionFlags::STRINGS, entry_size: 1, group: None };
        }
        Some(Section::for_constant(contents.size, alignment)).filter(|merged| merged.entry_size != 0).unwrap_or(section)
    }
}
