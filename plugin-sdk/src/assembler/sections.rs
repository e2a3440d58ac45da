//! The directives that choose a section.

use super::Assembler;
use super::statements::{string, unquote};
use crate::{Result, SectionFlags as Flags};

/// The flags that a section has by its name, or by the name that it is a subsection of.
const FAMILIES: [(&str, Flags); 15] = [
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
    (".eh_frame", Flags::NONE),
];

#[derive(Default)]
struct Section {
    name: String,
    group: String,
    flags: Flags,
    entry_size: u64,
}

/// The sections that the text has named, numbered from one. Zero is the one that it started in.
#[derive(Default)]
pub(super) struct Sections {
    named: Vec<Section>,
    /// The current section and the one before it.
    latest: (usize, usize),
    stack: Vec<(usize, usize)>,
}

impl Sections {
    pub fn current(&self) -> usize {
        self.latest.0
    }
}

impl Assembler<'_, '_> {
    fn enter(&mut self, latest: (usize, usize)) {
        self.sections.latest = latest;
        match latest.0.checked_sub(1).map(|index| &self.sections.named[index]) {
            Some(Section { name, group, flags, entry_size }) => {
                self.output.object_section(name, *flags, *entry_size, group)
            }
            None => self.output.function_section(),
        }
    }

    /// The code that follows the text belongs where the text started.
    pub(super) fn return_home(&mut self) {
        if self.sections.current() != 0 {
            self.enter((0, 0));
        }
    }

    fn read_section(&mut self, name: &str, details: &[&str]) -> Result<Section> {
        let name = unquote(name)?;
        let is_in =
            |family: &str| name.strip_prefix(family).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        let by_name = FAMILIES.into_iter().find(|family| is_in(family.0)).map_or(Flags::UNLOADED, |family| family.1);
        let (mut section, mut details) =
            (Section { name, flags: by_name, ..Section::default() }, details.iter().copied());
        let letters = details.next().map_or(Ok(Vec::new()), string)?;
        for letter in &letters {
            section.flags = match letter {
                b'a' => section.flags.without(Flags::UNLOADED),
                b'w' => section.flags | Flags::WRITABLE,
                b'x' => section.flags | Flags::CODE,
                b'S' => section.flags | Flags::STRINGS,
                b'T' => section.flags | Flags::THREAD_LOCAL,
                b'R' => section.flags | Flags::RETAINED,
                b'M' | b'G' => section.flags,
                _ => return Err(format!("the flag `{}` is not known", letter.escape_ascii()).into()),
            };
        }
        // Any other type follows from the name.
        match details.next().map(|kind| kind.trim_matches(['@', '%', '"'])) {
            Some("nobits") => section.flags |= Flags::ZEROED,
            Some(kind) if kind != "progbits" && !section.name.starts_with(&format!(".{kind}")) => {
                return Err(format!("a section of this name cannot have the type {kind}").into());
            }
            _ => {}
        }
        if letters.contains(&b'M') {
            section.entry_size = self.count(details.next().ok_or("the size of an entry is missing")?)?;
        }
        if letters.contains(&b'G') {
            let group = details.next().filter(|_| details.next() == Some("comdat"));
            section.group = unquote(group.ok_or("a group needs a name, and then `comdat`")?)?;
        }
        details.next().map_or(Ok(section), |rest| Err(format!("`{rest}` is not expected").into()))
    }

    /// Obeys a directive if it chooses a section.
    pub(super) fn section_directive(&mut self, directive: &str, arguments: &[&str]) -> Result<bool> {
        let (current, previous) = self.sections.latest;
        let section = match (directive, arguments) {
            (".text" | ".data" | ".bss" | ".rodata", []) => self.read_section(directive, &[])?,
            (".section" | ".pushsection", [name, details @ ..]) => self.read_section(name, details)?,
            (".previous" | ".popsection", []) => {
                let latest =
                    if directive == ".previous" { Some((previous, current)) } else { self.sections.stack.pop() };
                self.enter(latest.ok_or("no section was pushed")?);
                return Ok(true);
            }
            _ => return Ok(false),
        };
        let Sections { named, latest, stack } = &mut self.sections;
        stack.extend((directive == ".pushsection").then_some(*latest));
        let known = named.iter().position(|known| (&known.name, &known.group) == (&section.name, &section.group));
        let index = known.unwrap_or_else(|| {
            named.push(section);
            named.len() - 1
        });
        self.enter((index + 1, current));
        Ok(true)
    }
}
