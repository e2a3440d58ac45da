//! The directives that choose a section.

use std::collections::HashMap;

use tenon_abi::SectionRequest;

use super::Assembler;
use super::statements::{string, unquote};
use crate::error::answered;
use crate::services::assemble_service;
use crate::{Operand, Output, Result, SectionFlags as Flags, Symbol, SymbolKind};

/// The flags that a section has by its name, or by the name that it is a subsection of.
const FAMILIES: [(&str, Flags); 17] = [
    (".text", Flags::CODE),
    (".init", Flags::CODE),
    (".fini", Flags::CODE),
    (".rodata", Flags::NONE),
    (".data", Flags::WRITABLE),
    (".sdata", Flags::WRITABLE),
    (".init_array", Flags::WRITABLE),
    (".fini_array", Flags::WRITABLE),
    (".preinit_array", Flags::WRITABLE),
    (".bss", Flags::WRITABLE.with(Flags::ZEROED)),
    (".sbss", Flags::WRITABLE.with(Flags::ZEROED)),
    (".tdata", Flags::WRITABLE.with(Flags::THREAD_LOCAL)),
    (".tbss", Flags::WRITABLE.with(Flags::THREAD_LOCAL).with(Flags::ZEROED)),
    (".got", Flags::WRITABLE),
    (".ctors", Flags::WRITABLE),
    (".dtors", Flags::WRITABLE),
    (".eh_frame", Flags::NONE),
];

/// ELF's numbers for the types that have names.
const KINDS: [(&str, u32); 6] =
    [("progbits", 1), ("note", 7), ("nobits", 8), ("init_array", 14), ("fini_array", 15), ("preinit_array", 16)];

#[derive(Clone, Default, PartialEq, Eq, Hash)]
enum Group {
    #[default]
    None,
    /// A signature, and whether the linker keeps only one group that has it.
    Named(String, bool),
    /// That of the function's own section, if it has one.
    OfFunction,
}

/// What tells one section from another. The function's own has no name.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Identity {
    name: String,
    group: Group,
    link: Option<Symbol>,
    unique: u32,
}

#[derive(Default)]
struct Section {
    identity: Identity,
    flags: Flags,
    kind: u32,
    entry_size: u64,
}

/// A section's number within the text, and a subsection.
pub(super) type Part = (usize, u32);

/// The sections that the text has named. The first is the one that it started in.
#[derive(Default)]
pub(super) struct Sections {
    named: Vec<Section>,
    numbers: HashMap<Identity, usize>,
    /// The current part and the one before it.
    latest: (Part, Part),
    stack: Vec<(Part, Part)>,
    has_switched: bool,
}

impl Sections {
    /// With no `operands` the text is the module's own, which starts in `.text`.
    pub fn new(operands: &[Operand]) -> Self {
        let mut sections = Self::default();
        let identity = match operands {
            [] => Identity { name: ".text".into(), ..Identity::default() },
            _ => Identity { group: Group::OfFunction, ..Identity::default() },
        };
        sections.number(Section { identity, flags: Flags::CODE, ..Section::default() });
        sections
    }

    pub fn current(&self) -> Part {
        self.latest.0
    }

    fn number(&mut self, section: Section) -> usize {
        *self.numbers.entry(section.identity.clone()).or_insert_with(|| {
            self.named.push(section);
            self.named.len() - 1
        })
    }
}

impl Section {
    fn enter(&self, output: &mut Output<'_>, subsection: u32) -> Result<()> {
        let Self { identity: Identity { name, group, link, unique }, flags, kind, entry_size } = self;
        let (signature, is_comdat) =
            if let Group::Named(name, is_comdat) = group { (&name[..], *is_comdat) } else { ("", true) };
        let joins_function_group = *group == Group::OfFunction;
        let request = SectionRequest {
            name: name.as_str().into(),
            flags: *flags,
            kind: *kind,
            entry_size: *entry_size,
            group: signature.into(),
            is_comdat,
            joins_function_group,
            link: link.unwrap_or(Symbol::NONE),
            unique: *unique,
            subsection,
        };
        let is_plain = *kind <= 1 && is_comdat && !joins_function_group && link.is_none() && *unique == 0;
        match assemble_service() {
            Ok(service) => answered((service.section)(output.host(), request)),
            Err(_) if subsection == 0 && name.is_empty() => output.function_section(),
            Err(_) if subsection == 0 && is_plain => output.object_section(name, *flags, *entry_size, signature),
            Err(fault) => return Err(fault),
        }
        Ok(())
    }
}

impl Output<'_> {
    /// In an object: goes on in a section whose `sh_type` is `kind`. An earlier host cannot, which is an error.
    pub fn typed_section(&mut self, name: &str, flags: Flags, kind: u32) -> Result<()> {
        Section { identity: Identity { name: name.into(), ..Identity::default() }, flags, kind, entry_size: 0 }
            .enter(self, 0)
    }
}

impl Assembler<'_, '_> {
    fn enter(&mut self, latest: (Part, Part)) -> Result<()> {
        let (number, subsection) = latest.0;
        (self.sections.latest, self.sections.has_switched) = (latest, true);
        self.sections.named[number].enter(self.output, subsection)
    }

    /// The code that follows the text belongs where the text started.
    pub(super) fn return_home(&mut self) -> Result<()> {
        if self.sections.current() == (0, 0) { Ok(()) } else { self.enter(Default::default()) }
    }

    fn word(&mut self, text: &str) -> Result<u32> {
        Ok(self.number(text)?.try_into().map_err(|_| format!("`{text}` is out of range"))?)
    }

    fn read_section(&mut self, name: &str, details: &[&str]) -> Result<Section> {
        let mut identity = Identity { name: unquote(name)?, ..Identity::default() };
        let is_in =
            |family| identity.name.strip_prefix(family).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        let mut flags = FAMILIES.into_iter().find(|family| is_in(family.0)).map_or(Flags::UNLOADED, |family| family.1);
        let mut details = details.iter().copied().peekable();
        let letters = details.next().map_or(Ok(Vec::new()), string)?;
        for letter in &letters {
            flags = match letter {
                b'a' => flags.without(Flags::UNLOADED),
                b'w' => flags | Flags::WRITABLE,
                b'x' => flags | Flags::CODE,
                b'e' => flags | Flags::EXCLUDED,
                b'S' => flags | Flags::STRINGS,
                b'T' => flags | Flags::THREAD_LOCAL,
                b'R' => flags | Flags::RETAINED,
                b'M' | b'G' | b'o' | b'?' => flags,
                _ => return Err(format!("the flag `{}` is not known", letter.escape_ascii()).into()),
            };
        }
        let kind = match details.next_if(|&next| next != "unique").map(|kind| kind.trim_matches(['@', '%', '"'])) {
            Some(kind) if let Some(known) = KINDS.iter().find(|known| known.0 == kind) => known.1,
            Some(number) => self.word(number).map_err(|_| format!("the type {number} is not known"))?,
            None => 0,
        };
        // Compilers of old gave `progbits` to sections whose names ask for another type.
        let (flags, kind) = (
            flags | Flags::ZEROED.when(kind == 8),
            if kind == 1 && identity.name.contains("_array") { 0 } else { kind },
        );
        let mut operand = |letter, what| letters.contains(&letter).then(|| details.next().ok_or(what)).transpose();
        let entry_size = operand(b'M', "the size of an entry is missing")?.map_or(Ok(0), |size| self.count(size))?;
        identity.link = operand(b'o', "the linked symbol is missing")?.map(|name| self.symbol(name)).transpose()?;
        if identity.link.is_some_and(|link| link.kind() != SymbolKind::GLOBAL) {
            return Err("a section can be linked only to a function or a variable of the module".into());
        }
        identity.group = match operand(b'G', "the name of the group is missing")? {
            Some(signature) => Group::Named(unquote(signature)?, details.next_if_eq(&"comdat").is_some()),
            None if letters.contains(&b'?') => self.sections.named[self.sections.current().0].identity.group.clone(),
            None => Group::None,
        };
        if details.next_if_eq(&"unique").is_some() {
            identity.unique = self.word(details.next().unwrap_or(""))?.checked_add(1).ok_or("the id is too high")?;
        }
        let section = Section { identity, flags, kind, entry_size };
        details.next().map_or(Ok(section), |rest| Err(format!("`{rest}` is not expected").into()))
    }

    /// Obeys a directive if it chooses a section.
    pub(super) fn section_directive(&mut self, directive: &str, arguments: &[&str]) -> Result<bool> {
        let (current, previous) = self.sections.latest;
        let (name, subsection, details) = match (directive, arguments) {
            (".text" | ".data" | ".bss" | ".rodata", [] | [_]) => (directive, arguments.first(), &[][..]),
            (".pushsection", [name, subsection, details @ ..]) if !subsection.starts_with('"') => {
                (*name, Some(subsection), details)
            }
            (".section" | ".pushsection", [name, details @ ..]) => (*name, None, details),
            (".subsection", [subsection]) => {
                let part = (current.0, self.word(subsection)?);
                return self.enter((part, current)).map(|()| true);
            }
            // An earlier text's section has ended with that text, so what lay between has gone astray.
            (".previous", []) if self.symbols.is_in_function && !self.sections.has_switched => {
                return Err("no section was chosen in the same text".into());
            }
            (".previous", []) => return self.enter((previous, current)).map(|()| true),
            (".popsection", []) => {
                let latest = self.sections.stack.pop().ok_or("no section was pushed in the same text")?;
                return self.enter(latest).map(|()| true);
            }
            _ => return Ok(false),
        };
        let (section, subsection) =
            (self.read_section(name, details)?, subsection.map_or(Ok(0), |text| self.word(text))?);
        let number = self.sections.number(section);
        self.sections.stack.extend((directive == ".pushsection").then_some((current, previous)));
        self.enter(((number, subsection), current)).map(|()| true)
    }
}
