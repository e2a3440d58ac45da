//! Everything of a module but its functions: variables, aliases, lists of constructors and declarations.

use tenon_abi::{Declaration, SectionFlags};
use tenon_ir::{Constant, GlobalId, GlobalKind, Linkage, Value, Visibility};

use crate::Emitter;
use crate::contents::{Contents, Sum};
use crate::sink::{Fact, Group, Name, Section, Sink};

/// The priority of a constructor that states none.
const DEFAULT_PRIORITY: u64 = 65535;

impl Emitter<'_> {
    /// Writes the module's data. `referenced` says which globals the functions name.
    pub(crate) fn write_data(&self, sink: &mut dyn Sink, referenced: &mut [bool]) -> Result<(), String> {
        let module = self.module;
        for id in module.global_ids() {
            let global = module.global(id);
            let mut note = |name| {
                if let Some(Name::Global(global)) = name {
                    referenced[global.index()] = true;
                }
            };
            let result = match (&global.kind, &*global.name) {
                (GlobalKind::Variable(list), b"llvm.global_ctors") => {
                    self.write_list(sink, list.initializer, ".init_array")
                }
                (GlobalKind::Variable(list), b"llvm.global_dtors") => {
                    self.write_list(sink, list.initializer, ".fini_array")
                }
                _ if !self.is_emitted(id) => Ok(()),
                (GlobalKind::Variable(variable), _) => variable.initializer.into_iter().try_for_each(|value| {
                    let contents = Contents::of(&module.view(), value)?;
                    contents
                        .addresses
                        .iter()
                        .flat_map(|address| [Some(address.symbol), address.minus])
                        .for_each(&mut note);
                    self.write_variable(sink, id, &contents);
                    Ok(())
                }),
                (&(GlobalKind::Alias(value) | GlobalKind::IFunc(value)), _) => self.write_alias(sink, id, value),
                (GlobalKind::Function(_), _) => Ok(()),
            };
            result.map_err(|fault: String| format!("cannot emit {}: {fault}", global.display_name()))?;
        }
        for id in module.global_ids().filter(|&id| referenced[id.index()] && !self.is_emitted(id)) {
            let global = module.global(id);
            if global.linkage == Linkage::ExternWeak || global.visibility != Visibility::Default {
                self.declare(sink, id);
            }
        }
        Ok(())
    }

    /// States the binding, visibility and type of a global.
    pub(crate) fn declare(&self, sink: &mut dyn Sink, id: GlobalId) {
        let (global, is_defined) = (self.module.global(id), self.is_emitted(id));
        let binding = match global.linkage {
            Linkage::Private | Linkage::Internal | Linkage::AvailableExternally => None,
            Linkage::External | Linkage::Appending | Linkage::Common => is_defined.then_some(Declaration::GLOBAL),
            _ => Some(Declaration::WEAK),
        };
        let visibility = match global.visibility {
            Visibility::Default => None,
            Visibility::Hidden => Some(Declaration::HIDDEN),
            Visibility::Protected => Some(Declaration::PROTECTED),
        };
        let kind = match global.kind {
            _ if !is_defined => None,
            GlobalKind::IFunc(_) => Some(Declaration::INDIRECT),
            _ if self.module.view().function_type(global.value_type).is_some() => Some(Declaration::FUNCTION),
            _ => (global.linkage != Linkage::Private).then_some(Declaration::OBJECT),
        };
        [binding, visibility, kind]
            .into_iter()
            .flatten()
            .for_each(|fact| sink.declare(Name::Global(id), Fact::Is(fact)));
    }

    fn set_size(&self, sink: &mut dyn Sink, id: GlobalId, size: u64) {
        if self.module.global(id).linkage != Linkage::Private {
            sink.declare(Name::Global(id), Fact::Size(size));
        }
    }

    fn write_variable(&self, sink: &mut dyn Sink, id: GlobalId, contents: &Contents) {
        let global = self.module.global(id);
        let alignment = self.facts(id).alignment;
        // Two variables never share an address, even if they are empty.
        let size = contents.size.max(1);
        self.declare(sink, id);
        if global.linkage == Linkage::Common && global.thread_local.is_none() && global.section.is_none() {
            return sink.declare(Name::Global(id), Fact::Common { size, alignment });
        }
        sink.section(&self.variable_section(id, contents, alignment), alignment);
        sink.define(Name::Global(id));
        write_contents(sink, contents);
        sink.zeros(size - contents.size);
        self.set_size(sink, id, contents.size);
    }

    fn write_alias(&self, sink: &mut dyn Sink, id: GlobalId, value: Value) -> Result<(), String> {
        let (view, global) = (self.module.view(), self.module.global(id));
        let Sum { symbol: Some(symbol), minus: None, addend, .. } = Sum::of(&view, value)? else {
            return Err("it is not the address of a global".into());
        };
        self.declare(sink, id);
        sink.declare(Name::Global(id), Fact::Equal(Some(symbol), addend));
        if view.is_sized(global.value_type) {
            self.set_size(sink, id, view.allocation_size(global.value_type));
        }
        Ok(())
    }

    /// Writes a list of `{priority, function, key}`. The entry of a key in a comdat group goes in that group.
    fn write_list(&self, sink: &mut dyn Sink, list: Option<Value>, family: &str) -> Result<(), String> {
        let view = self.module.view();
        let members = |value: Value| match value.as_constant().map(|id| view.constant(id)) {
            Some(Constant::Aggregate(members)) => members,
            _ => &[],
        };
        for &entry in list.map_or(&[][..], members) {
            let [priority, function, key @ ..] = members(entry) else { continue };
            let key = key.first().and_then(|key| key.as_global());
            let contents = Contents::of(&view, *function)?;
            if contents.addresses.is_empty() || key.is_some_and(|key| !self.is_emitted(key)) {
                continue;
            }
            let name = match view.unsigned(*priority).unwrap_or(DEFAULT_PRIORITY) {
                DEFAULT_PRIORITY => family.to_owned(),
                priority => format!("{family}.{priority:05}"),
            };
            let group = key.and_then(|key| self.module.global(key).comdat).map(Group::Comdat);
            sink.section(&Section { group, ..Section::new(&name, SectionFlags::WRITABLE) }, contents.size);
            write_contents(sink, &contents);
        }
        Ok(())
    }
}

pub(crate) fn write_contents(sink: &mut dyn Sink, contents: &Contents) {
    let plain = |sink: &mut dyn Sink, start: u64, end: u64| {
        let stored = |offset: u64| offset.min(contents.bytes.len() as u64);
        sink.bytes(&contents.bytes[stored(start) as usize..stored(end) as usize]);
        sink.zeros(end - start - (stored(end) - stored(start)));
    };
    let mut done = 0;
    for address in &contents.addresses {
        plain(sink, done, address.offset);
        sink.address(address.size, address.expression());
        done = address.offset + u64::from(address.size);
    }
    plain(sink, done, contents.size);
}
