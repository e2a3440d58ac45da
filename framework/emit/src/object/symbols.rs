//! The symbols of an object that is being joined. Two names that are spelled alike are one symbol.

use object::elf;
use rustc_hash::FxHashMap;
use tenon_abi::Declaration;
use tenon_ir::GlobalId;

use super::part::{Key, Place, Version};
use crate::Emitter;
use crate::sink::{Fact, LocalKind};

/// The longest chain of aliases.
const ALIAS_LIMIT: usize = 1024;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Value {
    #[default]
    Undefined,
    At(Place),
    Number(i64),
    /// Another symbol, plus a number.
    Alias(usize, i64),
    /// Its alignment.
    Common(u64),
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Symbol<'a> {
    /// Empty for a label.
    pub name: &'a [u8],
    pub value: Value,
    pub size: u64,
    /// What was stated of its binding, and its type and `st_other`, in ELF's numbers.
    pub binding: Option<u8>,
    pub kind: u8,
    pub other: u8,
    /// Whether the file lists it. A private symbol is listed only if something needs it.
    pub is_listed: bool,
    /// Whether a relocation names it.
    is_used: bool,
}

impl Symbol<'_> {
    pub fn is_local(&self) -> bool {
        match self.value {
            Value::Undefined | Value::Common(_) => false,
            _ => matches!(self.binding, None | Some(elf::STB_LOCAL)),
        }
    }

    fn describe(&self) -> String {
        if self.name.is_empty() { "a label".into() } else { format!("the symbol {}", self.name.escape_ascii()) }
    }
}

pub(super) struct Symbols<'a> {
    emitter: &'a Emitter<'a>,
    pub all: Vec<Symbol<'a>>,
    of_global: Vec<Option<u32>>,
    of_name: FxHashMap<&'a [u8], u32>,
    of_label: FxHashMap<(LocalKind, u32, u32), u32>,
    of_place: FxHashMap<Place, u32>,
    /// Symbols whose size is the distance from a second symbol to a place.
    extents: Vec<(usize, usize, Place)>,
}

fn add<'a>(all: &mut Vec<Symbol<'a>>, symbol: Symbol<'a>) -> u32 {
    all.push(symbol);
    all.len() as u32 - 1
}

impl<'a> Symbols<'a> {
    /// The first symbol stands for [`Key::Nothing`]. There is room for the globals and so many `labels`.
    pub fn new(emitter: &'a Emitter<'a>, labels: usize) -> Self {
        let count = emitter.module.globals().len();
        let (of_place, extents) = Default::default();
        let of_label = FxHashMap::with_capacity_and_hasher(labels, Default::default());
        let of_name = FxHashMap::with_capacity_and_hasher(count, Default::default());
        let mut all = Vec::with_capacity(count + labels + 16);
        all.push(Symbol { value: Value::Number(0), ..Symbol::default() });
        Self { emitter, all, of_global: vec![None; count], of_name, of_label, of_place, extents }
    }

    pub fn named(&mut self, name: &'a [u8]) -> usize {
        let is_listed = || !name.starts_with(self.emitter.style.private_prefix().as_bytes());
        let fresh = || add(&mut self.all, Symbol { name, is_listed: is_listed(), ..Symbol::default() });
        *self.of_name.entry(name).or_insert_with(fresh) as usize
    }

    pub fn find(&self, name: &[u8]) -> Option<usize> {
        self.of_name.get(name).map(|&index| index as usize)
    }

    pub fn value_of(&self, global: GlobalId) -> Value {
        self.of_global[global.index()].map_or(Value::Undefined, |index| self.all[index as usize].value)
    }

    /// The symbol for a key whose place, if it has one, is in a section. `names` are those of its part.
    #[inline]
    pub fn index(&mut self, key: Key, names: &'a [u8]) -> usize {
        let mut label = |value| add(&mut self.all, Symbol { value, ..Symbol::default() });
        (match key {
            Key::Global(id) => self.of_global[id.index()].unwrap_or_else(|| {
                let index = self.named(self.emitter.name(id)) as u32;
                *self.of_global[id.index()].insert(index)
            }),
            Key::Named(start, end) => return self.named(&names[start as usize..end as usize]),
            Key::Shared(kind, function, index) => {
                *self.of_label.entry((kind, function, index)).or_insert_with(|| label(Value::Undefined))
            }
            Key::At(place) => *self.of_place.entry(place).or_insert_with(|| label(Value::At(place))),
            Key::Nothing | Key::Own(..) => 0,
        }) as usize
    }

    pub fn define(&mut self, index: usize, value: Value) -> Result<(), String> {
        let symbol = &mut self.all[index];
        match (std::mem::replace(&mut symbol.value, value), value) {
            (Value::Undefined, _) | (Value::Number(_), Value::Number(_)) => Ok(()),
            _ => Err(format!("{} is defined twice", symbol.describe())),
        }
    }

    /// Records a fact that was stated at `place`.
    pub fn declare(&mut self, index: usize, fact: Fact<usize>, place: Place) -> Result<(), String> {
        let symbol = &mut self.all[index];
        match fact {
            Fact::Is(Declaration::GLOBAL) if symbol.binding == Some(elf::STB_WEAK) => {}
            Fact::Is(Declaration::GLOBAL) => (symbol.binding, symbol.is_listed) = (Some(elf::STB_GLOBAL), true),
            Fact::Is(Declaration::WEAK) => (symbol.binding, symbol.is_listed) = (Some(elf::STB_WEAK), true),
            Fact::Is(Declaration::LOCAL) => symbol.binding = Some(elf::STB_LOCAL),
            Fact::Is(Declaration::HIDDEN) => symbol.other = symbol.other & !3 | elf::STV_HIDDEN,
            Fact::Is(Declaration::PROTECTED) => symbol.other = symbol.other & !3 | elf::STV_PROTECTED,
            Fact::Is(Declaration::FUNCTION) => symbol.kind = elf::STT_FUNC,
            Fact::Is(Declaration::OBJECT) => symbol.kind = elf::STT_OBJECT,
            Fact::Is(Declaration::INDIRECT) => symbol.kind = elf::STT_GNU_IFUNC,
            Fact::Is(other) => return Err(format!("the target declared {other:?}, which this host does not know")),
            Fact::TargetBits(bits) => symbol.other = symbol.other & 3 | bits & !3,
            Fact::Size(size) => symbol.size = size,
            Fact::SizeFrom(start) => self.extents.push((index, start, place)),
            Fact::Equal(None, number) => self.define(index, Value::Number(number))?,
            Fact::Equal(Some(other), addend) => self.define(index, Value::Alias(other, addend))?,
            Fact::Common { size, alignment } => {
                (symbol.size, symbol.kind) = (size.max(symbol.size), elf::STT_OBJECT);
                self.define(index, Value::Common(alignment))?;
            }
        }
        Ok(())
    }

    /// Works out sizes and aliases, once all is declared. Only an alias of an undefined symbol stays one.
    pub fn settle(&mut self) -> Result<(), String> {
        for (index, start, end) in std::mem::take(&mut self.extents) {
            self.all[index].size = match self.all[start].value {
                Value::At(start) if start.piece == end.piece && start.offset <= end.offset => end.offset - start.offset,
                _ => return Err(format!("the size of {} cannot be computed", self.all[index].describe())),
            };
        }
        for index in 0..self.all.len() {
            for step in 0..=ALIAS_LIMIT {
                let Value::Alias(next, addend) = self.all[index].value else { break };
                let (target, symbol) = (self.all[next], &mut self.all[index]);
                symbol.value = match target.value {
                    _ if step == ALIAS_LIMIT => return Err(format!("{} is an alias of itself", symbol.describe())),
                    Value::At(at) => Value::At(Place { offset: at.offset.wrapping_add_signed(addend), ..at }),
                    Value::Number(number) => Value::Number(number.wrapping_add(addend)),
                    Value::Alias(last, more) => Value::Alias(last, addend.wrapping_add(more)),
                    _ if symbol.is_local() => {
                        symbol.is_listed = false;
                        break;
                    }
                    _ => return Err(format!("{} is an alias of one that is not defined", symbol.describe())),
                };
                if symbol.kind == elf::STT_NOTYPE || target.kind == elf::STT_GNU_IFUNC {
                    symbol.kind = target.kind;
                }
                symbol.other |= if addend == 0 { target.other & !3 } else { 0 };
                symbol.size = if symbol.size == 0 { target.size } else { symbol.size };
            }
        }
        Ok(())
    }

    /// Notes that a relocation names a symbol.
    pub fn list(&mut self, index: usize) -> Result<(), String> {
        let symbol = &mut self.all[index];
        if !symbol.is_listed && symbol.value == Value::Undefined {
            return Err(format!("{} is used but never defined", symbol.describe()));
        }
        (symbol.is_listed, symbol.is_used) = (index != 0, true);
        Ok(())
    }

    /// Gives symbols their versions, once all relocations are known. The linker reads a version from the name. Each
    /// comes with the names of its part.
    pub fn add_versions(&mut self, versions: &[(&'a [u8], Version)]) -> Result<(), String> {
        let mut new_names = FxHashMap::default();
        for &(names, version) in versions {
            let index = self.index(version.symbol, names);
            let (symbol, is_defined) = (self.all[index], self.all[index].value != Value::Undefined);
            let Key::Named(start, end) = (if is_defined { version.defined } else { version.undefined }) else {
                continue;
            };
            let name = &names[start as usize..end as usize];
            if !is_defined && !symbol.is_used && symbol.binding.is_none() {
                self.all[index].is_listed = false;
            } else if !is_defined && name.windows(2).any(|pair| pair == b"@@") {
                return Err(format!("{} is not defined, so it cannot have a default version", symbol.describe()));
            } else if is_defined && !version.renames {
                let copy = self.named(name);
                if ![Value::Undefined, symbol.value].contains(&self.all[copy].value) {
                    return Err(format!("{} is defined twice", self.all[copy].describe()));
                }
                self.all[copy] = Symbol { name, is_listed: true, ..symbol };
            } else if new_names.insert(index, name).is_some_and(|earlier| earlier != name) {
                return Err(format!("{} is given two versions in place of its name", symbol.describe()));
            }
        }
        for (index, name) in new_names {
            (self.all[index].name, self.all[index].is_listed) = (name, true);
        }
        Ok(())
    }
}
