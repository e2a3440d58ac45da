//! Finds the address of each symbol, and has the target apply the relocations.

use object::read::elf::{FileHeader, Rela, SectionHeader, SectionTable, Sym, SymbolTable};
use object::{NativeEndian, SectionIndex, SymbolIndex, elf};
use rustc_hash::FxHashMap;
use tenon_abi::{Patch, Placement, Reach, RelocateBox};
use tenon_machine::Failure;

use crate::layout::{Layout, WORD};
use crate::{Header, Result, malformed};

/// Why the linker asks for a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// The object does not define it.
    Undefined,
    /// The object defines it, but would share an earlier object's.
    Weak,
}

#[derive(Clone, Copy)]
pub(crate) enum Definition {
    /// At an offset in a section.
    Own(SectionIndex, usize),
    Common,
    Elsewhere(usize),
    /// The table of addresses.
    Table,
    /// The start of the image, under which C++ registers its destructors.
    Handle,
}

#[derive(Clone, Copy)]
pub(crate) struct Binding {
    pub definition: Definition,
    /// The numbers of its entry in the table and of its stub.
    entry: Option<usize>,
    stub: Option<usize>,
}

type Relocations<'a> = &'a [<Header as FileHeader>::Rela];

pub(crate) struct Linker<'a> {
    object: &'a [u8],
    target: &'a RelocateBox,
    pub sections: SectionTable<'a, Header>,
    pub symbols: SymbolTable<'a, Header>,
    /// One for each symbol.
    pub bindings: Vec<Binding>,
    /// Those of each section that is loaded.
    relocations: Vec<(SectionIndex, Relocations<'a>)>,
    pub entry_count: usize,
    pub stub_count: usize,
    pub stub_size: usize,
}

fn answer<T>(outcome: tenon_abi::Outcome<T>) -> Result<T> {
    outcome.into_result().map_err(Failure::from_hook)
}

impl<'a> Linker<'a> {
    pub fn new(
        object: &'a [u8],
        target: &'a RelocateBox,
        resolve: &mut dyn FnMut(&[u8], Need) -> Option<usize>,
    ) -> Result<Self> {
        let sections =
            Header::parse(object).and_then(|header| header.sections(NativeEndian, object)).map_err(malformed)?;
        let symbols = sections.symbols(NativeEndian, object, elf::SHT_SYMTAB).map_err(malformed)?;
        let (bindings, relocations, entry_count, stub_count) = Default::default();
        let stub_size = answer(target.stub_size())? as usize;
        let mut linker =
            Self { object, target, sections, symbols, bindings, relocations, entry_count, stub_count, stub_size };
        linker.bind(resolve)?;
        for section in sections.iter() {
            let Some((relocations, _)) = section.rela(NativeEndian, object).map_err(malformed)? else { continue };
            let index = section.info_link(NativeEndian);
            if sections.section(index).map_err(malformed)?.sh_flags(NativeEndian) as u32 & elf::SHF_ALLOC != 0 {
                linker.relocations.push((index, relocations));
                relocations.iter().try_for_each(|relocation| linker.provide_for(relocation))?;
            }
        }
        Ok(linker)
    }

    fn name(&self, index: usize) -> &'a [u8] {
        let symbol = self.symbols.symbol(SymbolIndex(index));
        symbol.and_then(|symbol| self.symbols.symbol_name(NativeEndian, symbol)).unwrap_or_default()
    }

    fn bind(&mut self, resolve: &mut dyn FnMut(&[u8], Need) -> Option<usize>) -> Result<()> {
        let (table, symbols, mut missing) = (answer(self.target.table_symbol())?, self.symbols, Vec::new());
        for (index, symbol) in symbols.enumerate() {
            let (name, value) = (self.name(index.0), symbol.st_value(NativeEndian) as usize);
            let refuse =
                |what: &str| Err(format!("`{}` is {what}, which a JIT cannot have", name.escape_ascii()).into());
            match symbol.st_type() {
                elf::STT_TLS => return refuse("a thread-local variable"),
                elf::STT_GNU_IFUNC => return refuse("an ifunc"),
                _ => {}
            }
            let is_common = symbol.is_common(NativeEndian);
            let is_shared = (symbol.is_weak() || is_common) && symbol.st_visibility() == elf::STV_DEFAULT;
            let definition = match symbols.symbol_section(NativeEndian, symbol, index).map_err(malformed)? {
                _ if index.0 == 0 || symbol.is_absolute(NativeEndian) => Definition::Elsewhere(value),
                None if name == table.as_bytes() => Definition::Table,
                None if name == b"__dso_handle" => Definition::Handle,
                None if !is_common => Definition::Elsewhere(resolve(name, Need::Undefined).unwrap_or_else(|| {
                    missing.extend((!symbol.is_weak()).then(|| format!("`{}`", name.escape_ascii())));
                    0
                })),
                _ if is_shared && let Some(address) = resolve(name, Need::Weak) => Definition::Elsewhere(address),
                None => Definition::Common,
                Some(section) => Definition::Own(section, value),
            };
            self.bindings.push(Binding { definition, entry: None, stub: None });
        }
        if missing.is_empty() { Ok(()) } else { Err(format!("nothing defines {}", missing.join(", ")).into()) }
    }

    /// Gives a relocation's symbol the entry and the stub that it needs.
    fn provide_for(&mut self, relocation: &<Header as FileHeader>::Rela) -> Result<()> {
        let reach = answer(self.target.reach(Rela::r_type(relocation, NativeEndian, false)))?;
        let binding = self.bindings.get_mut(Rela::r_sym(relocation, NativeEndian, false) as usize);
        let binding = binding.ok_or_else(|| malformed("a relocation has no symbol"))?;
        let needs_stub = reach == Reach::CALL && matches!(binding.definition, Definition::Elsewhere(_));
        let next = |count: &mut usize| std::mem::replace(count, *count + 1);
        if needs_stub {
            binding.stub.get_or_insert_with(|| next(&mut self.stub_count));
        }
        if needs_stub || reach == Reach::TABLE {
            binding.entry.get_or_insert_with(|| next(&mut self.entry_count));
        }
        Ok(())
    }

    /// `None` for a symbol in a section that is not loaded.
    fn address(&self, layout: &Layout, index: usize) -> Option<usize> {
        let offset = match self.bindings[index].definition {
            Definition::Elsewhere(address) => return Some(address),
            Definition::Own(section, offset) => (*layout.sections.get(section.0)?)?.wrapping_add(offset),
            Definition::Common => layout.commons[layout.commons.partition_point(|common| common.0 < index)].1,
            Definition::Table => layout.table,
            Definition::Handle => 0,
        };
        Some(layout.start.wrapping_add(offset))
    }

    /// Fills the `image` with the sections, the table and the stubs.
    pub fn write(&self, layout: &Layout, image: &mut [u8]) -> Result<()> {
        let placement = |offset: usize| Placement {
            address: (layout.start + offset) as u64,
            table: (layout.start + layout.table) as u64,
        };
        let entry = |binding: &Binding| binding.entry.map(|number| layout.table + number * WORD);
        let stub = |binding: &Binding| binding.stub.map(|number| layout.stubs + number * self.stub_size);
        let address = |offset: Option<usize>| offset.map_or(0, |offset| placement(offset).address);
        for (section, offset) in self.sections.iter().zip(&layout.sections) {
            if let Some(offset) = *offset {
                let bytes = section.data(NativeEndian, self.object).map_err(malformed)?;
                image[offset..][..bytes.len()].copy_from_slice(bytes);
            }
        }
        for (index, binding) in self.bindings.iter().enumerate() {
            if let Some(offset) = entry(binding) {
                image[offset..][..WORD].copy_from_slice(&self.address(layout, index).unwrap_or(0).to_ne_bytes());
            }
            if let Some(offset) = stub(binding) {
                let bytes = &mut image[offset..][..self.stub_size];
                answer(self.target.write_stub(bytes.into(), placement(offset), address(entry(binding))))?;
            }
        }
        let mut patches = Vec::new();
        for &(section, relocations) in &self.relocations {
            let Some(start) = layout.sections[section.0] else { continue };
            let size = self.sections.section(section).map_err(malformed)?.sh_size(NativeEndian) as usize;
            let symbol_of = |relocation| Rela::r_sym(relocation, NativeEndian, false) as usize;
            patches.clear();
            for relocation in relocations {
                let index = symbol_of(relocation);
                let symbol = self.address(layout, index).ok_or("code refers to a section that is not loaded")?;
                patches.push(Patch {
                    offset: Rela::r_offset(relocation, NativeEndian) as _,
                    number: Rela::r_type(relocation, NativeEndian, false),
                    other: self.symbols.symbol(SymbolIndex(index)).map_or(0, |symbol| symbol.st_other().into()),
                    addend: Rela::r_addend(relocation, NativeEndian) as _,
                    symbol: symbol as u64,
                    entry: address(entry(&self.bindings[index])),
                    stub: address(stub(&self.bindings[index])),
                });
            }
            for (index, relocation) in (0..).zip(relocations) {
                let bytes = &mut image[start..][..size];
                answer(self.target.patch(bytes.into(), placement(start), patches[..].into(), index)).map_err(
                    |failure| {
                        let name = self.name(symbol_of(relocation)).escape_ascii();
                        Failure { message: format!("cannot reach `{name}`: {}", failure.message), ..failure }
                    },
                )?;
            }
        }
        Ok(())
    }

    /// The symbols that it defines for others. A weak one may have an earlier object's address.
    pub fn exported(&self, layout: &Layout) -> FxHashMap<Box<[u8]>, usize> {
        let symbols = self.symbols.enumerate();
        let symbols = symbols.filter(|(_, symbol)| !symbol.is_local() && !symbol.is_undefined(NativeEndian));
        symbols.filter_map(|(index, _)| Some((self.name(index.0).into(), self.address(layout, index.0)?))).collect()
    }

    /// The address, the size and the name of each function.
    pub fn functions(&self, layout: &Layout) -> impl Iterator<Item = (usize, usize, &'a [u8])> {
        self.symbols.enumerate().filter_map(|(index, symbol)| {
            let is_own = matches!(self.bindings[index.0].definition, Definition::Own(..));
            let address = self.address(layout, index.0).filter(|_| is_own && symbol.st_type() == elf::STT_FUNC)?;
            Some((address, symbol.st_size(NativeEndian) as usize, self.name(index.0)))
        })
    }

    pub fn handle(&self, layout: &Layout) -> Option<usize> {
        self.bindings.iter().any(|binding| matches!(binding.definition, Definition::Handle)).then_some(layout.start)
    }
}
