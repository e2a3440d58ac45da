//! Which ELF section each thing goes in.

use std::borrow::Cow;

use tenon_abi::SectionFlags;
use tenon_ir::{GlobalId, GlobalKind, Linkage, Type, UnnamedAddress, View};
use tenon_values::Contents;

use crate::Emitter;
use crate::sink::{Group, Section};

/// The sections of embedded bitcode and of coverage maps, which tools read from the file and no program loads.
const FOR_TOOLS: [&[u8]; 6] =
    [b".llvmbc", b".llvmcmd", b"__llvm_covmap", b"__llvm_covfun", b"__llvm_covdata", b"__llvm_covnames"];

/// The type of an ELF section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SectionKind {
    Contents,
    Zeros,
    Note,
    Constructors,
    Destructors,
    EarlyConstructors,
    /// One that the GNU assembler knows only by its number.
    Numbered(u32),
}

impl SectionKind {
    pub fn of(name: &[u8], flags: SectionFlags) -> Self {
        match name {
            _ if flags.contains(SectionFlags::ZEROED) => Self::Zeros,
            _ if is_in(name, ".init_array") => Self::Constructors,
            _ if is_in(name, ".fini_array") => Self::Destructors,
            _ if is_in(name, ".preinit_array") => Self::EarlyConstructors,
            _ if is_in(name, ".note") && name != b".note.GNU-stack" => Self::Note,
            b".gnu.attributes" => Self::Numbered(0x6fff_fff5),
            b".linker-options" => Self::Numbered(0x6fff_4c01),
            b".deplibs" => Self::Numbered(0x6fff_4c04),
            b".llvm.offloading" => Self::Numbered(0x6fff_4c0b),
            b".llvm.lto" => Self::Numbered(0x6fff_4c0c),
            _ => Self::Contents,
        }
    }

    pub fn name(self) -> Cow<'static, str> {
        Cow::Borrowed(match self {
            Self::Numbered(number) => return format!("{number:#x}").into(),
            Self::Contents => "progbits",
            Self::Zeros => "nobits",
            Self::Note => "note",
            Self::Constructors => "init_array",
            Self::Destructors => "fini_array",
            Self::EarlyConstructors => "preinit_array",
        })
    }
}

const LARGE_FAMILIES: [&str; 4] = [".lbss", ".ldata", ".ldata.rel.ro", ".lrodata"];

/// Whether `name` is `family` or one of its subsections.
fn is_in(name: &[u8], family: &str) -> bool {
    name.strip_prefix(family.as_bytes()).is_some_and(|rest| matches!(rest, [] | [b'.', ..]))
}

impl<'a> Section<'a> {
    pub fn new(name: &'a str, flags: SectionFlags) -> Self {
        Self { name: name.as_bytes().into(), flags, entry_size: 0, group: None, link: None }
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

impl<'a> Emitter<'a> {
    /// The section that a global names, itself or through `#pragma clang section`.
    pub(crate) fn named_section(&self, id: GlobalId) -> Option<&'a [u8]> {
        if self.member_flags.is_empty() { None } else { self.find_named_section(id) }
    }

    /// The same, before [`Self::member_flags`] lists all such sections.
    pub(crate) fn find_named_section(&self, id: GlobalId) -> Option<&'a [u8]> {
        let (global, view) = (self.module.global(id), self.module.view());
        let (attributes, key) = match &global.kind {
            _ if global.section.is_some() => return global.section.as_deref(),
            GlobalKind::Function(function) => (function.attributes().function(), "implicit-section-name"),
            GlobalKind::Variable(variable) if global.thread_local.is_none() && global.linkage != Linkage::Common => {
                let value =
                    variable.initializer.filter(|_| view.string_attributes(&variable.attributes).next().is_some())?;
                let contents = Contents::of(&view, value).ok()?;
                let key = match variable.is_constant {
                    true if self.options.position_independent && contents.needs_relocation() => "relro-section",
                    true => "rodata-section",
                    false if contents.is_zero() => "bss-section",
                    false => "data-section",
                };
                (&variable.attributes, key)
            }
            _ => return None,
        };
        view.string_attribute(attributes, key).filter(|name| !name.is_empty()).map(str::as_bytes)
    }

    /// The section `family`, or a subsection of its own if `id` is in a comdat group or `separate` asks for one.
    fn section_for(&self, id: GlobalId, family: &'static str, flags: SectionFlags, separate: bool) -> Section<'_> {
        let group = self.module.global(id).comdat.map(Group::Comdat);
        let name = if separate || group.is_some() {
            Cow::Owned([family.as_bytes(), b".", self.name(id)].concat())
        } else {
            family.as_bytes().into()
        };
        // A section that all share stays collectable.
        let is_apart = separate || group.is_some() || self.named_section(id).is_some();
        let flags = flags | SectionFlags::RETAINED.when(is_apart && self.retained.contains(&id));
        Section { name, flags, entry_size: 0, group, link: None }
    }

    pub(crate) fn function_section(&self, view: &View<'_>) -> Section<'_> {
        let id = view.body.function();
        let mut section = self.section_for(id, ".text", SectionFlags::CODE, self.options.function_sections);
        if let Some(prefix) = view.section_prefix(self.thresholds) {
            // The dot at the end tells `.text.hot.` from the section of a function that is called `hot`.
            let own = section.name.strip_prefix(b".text.").unwrap_or_default();
            section.name = [b".text.", &prefix[..], b".", own].concat().into();
        }
        match self.named_section(id) {
            Some(name) => {
                Section { name: Cow::Borrowed(name), flags: section.flags | self.member_flags[name], ..section }
            }
            None => section,
        }
    }

    /// The section for tables that belong to the function `id`, and go when it goes.
    pub(crate) fn table_section(&self, id: GlobalId, family: &'static str) -> Section<'_> {
        self.section_for(id, family, SectionFlags::NONE, self.options.function_sections)
    }

    /// The section, by default `__patchable_function_entries`, that lists where the function `id` may be patched.
    pub(crate) fn patch_section<'s>(&self, id: GlobalId, name: Option<&'s str>) -> Section<'s> {
        let name = name.filter(|name| !name.is_empty()).unwrap_or("__patchable_function_entries");
        let group = self.module.global(id).comdat.map(Group::Comdat);
        Section { group, link: Some(id), ..Section::new(name, SectionFlags::WRITABLE) }
    }

    pub(crate) fn variable_section(&self, id: GlobalId, contents: &Contents, alignment: u64) -> Section<'_> {
        let (global, view) = (self.module.global(id), self.module.view());
        let is_constant = global.variable().is_some_and(|variable| variable.is_constant);
        let is_zero = contents.is_zero();
        let (writable, zeroed, local) = (SectionFlags::WRITABLE, SectionFlags::ZEROED, SectionFlags::THREAD_LOCAL);
        let (family, flags) = match (global.thread_local.is_some(), is_constant) {
            (true, _) if is_zero => (".tbss", writable | local | zeroed),
            (true, _) => (".tdata", writable | local),
            (false, false) if is_zero => (".bss", writable | zeroed),
            (false, false) => (".data", writable),
            (false, true) if contents.needs_relocation() => (".data.rel.ro", writable),
            (false, true) => (".rodata", SectionFlags::NONE),
        };
        let is_large = self.large_data.is_some_and(|most| contents.size > most) && self.named_section(id).is_none();
        let large = LARGE_FAMILIES.iter().find(|large| is_large && large[2..] == family[1..]);
        let (family, flags) = large.map_or((family, flags), |large| (large, flags | SectionFlags::LARGE));
        let link = global.marks().associated.filter(|&other| self.is_emitted(other));
        let is_excluded = global.marks().is_excluded;
        let is_apart = self.options.data_sections || link.is_some() || is_excluded;
        let section = Section { link, ..self.section_for(id, family, flags, is_apart) };
        let name = self.named_section(id);
        if is_excluded || name.is_some_and(|name| FOR_TOOLS.contains(&name)) {
            let flags = SectionFlags::UNLOADED | SectionFlags::EXCLUDED.when(is_excluded);
            return Section { name: name.map_or(section.name, Cow::Borrowed), flags, ..section };
        }
        if let Some(name) = name {
            // All that share a named section must agree on its flags, so those follow from its name and its members.
            let is_named_bss = [".bss", ".sbss", ".tbss"].iter().any(|family| is_in(name, family));
            let is_bss = is_zero && (is_named_bss || global.section.is_none() && family == ".bss");
            let flags = section.flags.without(zeroed | writable)
                | (zeroed | writable).when(is_bss)
                | self.member_flags[name]
                | SectionFlags::CODE.when(is_in(name, ".text"));
            return Section { name: Cow::Borrowed(name), flags, ..section };
        }
        let is_mergeable =
            family == ".rodata" && global.unnamed_address == UnnamedAddress::Global && global.linkage.is_local();
        if !is_mergeable || !contents.addresses.is_empty() || section.group.is_some() || link.is_some() {
            return section;
        }
        let is_text =
            matches!(view.ty(global.value_type), Type::Array { element, .. } if view.ty(element) == Type::Integer(8));
        if is_text && contents.bytes.len() as u64 + 1 == contents.size && !contents.bytes.contains(&0) {
            let name = format!(".rodata.str1.{alignment}").into_bytes().into();
            return Section { name, flags: SectionFlags::STRINGS, entry_size: 1, group: None, link: None };
        }
        Some(Section::for_constant(contents.size, alignment)).filter(|merged| merged.entry_size != 0).unwrap_or(section)
    }
}
