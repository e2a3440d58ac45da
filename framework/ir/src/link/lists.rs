//! The entries of a library's `llvm.global_ctors`, `llvm.global_dtors`, `llvm.used` and `llvm.compiler.used`.
//!
//! Nothing refers to them, yet what is taken from the library may count on them. So, as with a member of an archive,
//! a library that supplies anything brings its constructors, its destructors and the members of its linker sets.

use super::Linker;
use crate::{Constant, Global, GlobalId, GlobalKind, Linkage, Module, Result, Type, TypeId, Value, Variable};

const NAMES: [&str; 4] = ["llvm.global_ctors", "llvm.global_dtors", "llvm.used", "llvm.compiler.used"];

struct Entry {
    /// Its list's position in [`NAMES`].
    list: usize,
    library: usize,
    value: Value,
    /// The global that it serves, without which it stays behind.
    key: Option<GlobalId>,
    /// What it has become in the module.
    taken: Option<Value>,
}

/// The entries of all libraries, in the order in which they go into the module's lists.
pub(super) struct Lists(Vec<Entry>);

fn members<'m>(module: &'m Module<'_>, value: Option<Value>) -> &'m [Value] {
    match value.and_then(Value::as_constant).map(|id| module.view().constant(id)) {
        Some(Constant::Aggregate(members)) => members,
        _ => &[],
    }
}

fn entries<'m>(module: &'m Module<'_>, name: &str) -> &'m [Value] {
    members(module, module.find_global(name.as_bytes()).and_then(|id| module.global(id).variable()?.initializer))
}

impl Lists {
    pub fn of(libraries: &[Module<'_>]) -> Self {
        let mut all = Vec::new();
        // A library may use those after it, so theirs are constructed first.
        for (library, module) in libraries.iter().enumerate().rev() {
            for (list, name) in NAMES.into_iter().enumerate() {
                for &value in entries(module, name) {
                    let key = match (members(module, Some(value)), value.as_global()) {
                        ([_, _, key @ ..], _) => key.first().and_then(|key| key.as_global()),
                        (_, Some(used)) if module.global(used).section.is_some() => None,
                        _ => continue,
                    };
                    all.push(Entry { list, library, value, key, taken: None });
                }
            }
        }
        Self(all)
    }

    /// Takes the entries that what has been taken so far calls for, which may queue further definitions.
    pub fn take_due(&mut self, linker: &mut Linker<'_, '_>) -> Result<()> {
        for entry in self.0.iter_mut().filter(|entry| entry.taken.is_none()) {
            let (supplied, from) = (&linker.translations[entry.library].supplied, &linker.libraries[entry.library]);
            if entry.key.map_or(!supplied.is_empty(), |key| supplied.contains(&key)) {
                let value = linker.value(entry.library, &from.view(), entry.value);
                entry.taken = Some(value.map_err(|error| from.locate(error))?);
            }
        }
        Ok(())
    }

    /// Puts what was taken ahead of the module's own entries.
    pub fn store(self, linker: &mut Linker<'_, '_>) -> Result<()> {
        for (list, name) in NAMES.into_iter().enumerate() {
            let taken = self.0.iter().filter(|entry| entry.list == list).filter_map(|entry| entry.taken);
            let mut all: Vec<Value> = taken.collect();
            let Some(&first) = all.first() else { continue };
            all.extend(entries(linker.module, name));
            let element = linker.module.view().type_of(first);
            let value_type = linker.interner().ty(Type::Array { element, length: all.len() as u64 })?;
            let initializer = linker.interner().aggregate(value_type, &all).map_err(|error| error.within(name))?;
            let global = Global {
                kind: GlobalKind::Variable(Variable { initializer: Some(initializer), ..Variable::default() }),
                value_type,
                linkage: Linkage::Appending,
                ..Global::new(name.as_bytes().into(), 0)
            };
            match linker.module.find_global(name.as_bytes()) {
                Some(id) => linker.module.globals.list[id.index()] = global,
                None => {
                    linker.module.pool.global_types.push(TypeId::PTR);
                    linker.module.globals.push(global)?;
                }
            }
        }
        Ok(())
    }
}
