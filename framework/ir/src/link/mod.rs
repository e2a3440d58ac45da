//! Takes the definitions that a module needs from libraries.
//!
//! A body has to be read to learn what it needs in turn, so it is read once, here, and kept in terms of the module's
//! own types, constants and globals. Its hints are decoded and kept, and its debug locations stay behind.

mod lists;

use std::borrow::Cow;
use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::body::{BundleRecord, Code};
use crate::constants::{Form, Payload};
use crate::error::ensure;
use crate::global::BodySource;
use crate::pool::{Interner, Pool};
use crate::{
    Attributes, Body, ConstantId, Global, GlobalId, GlobalKind, Instruction, Linkage, Module, Opcode, Result, Tables,
    TypeId, Value, ValueKind, Variable, Visibility, verify,
};

/// What a library's ids have become in the module.
#[derive(Default)]
struct Translation {
    globals: FxHashMap<GlobalId, GlobalId>,
    types: Vec<Option<TypeId>>,
    constants: Vec<Option<Value>>,
    /// The globals that it has supplied.
    supplied: FxHashSet<GlobalId>,
}

struct Linker<'a, 'source> {
    module: &'a mut Module<'source>,
    libraries: &'a [Module<'source>],
    /// So many of the first libraries are joined whole, and their symbols keep their linkage.
    joined: usize,
    translations: Vec<Translation>,
    /// The global that each external name means, also after it has been made internal.
    external: FxHashMap<Cow<'source, [u8]>, GlobalId>,
    /// A declaration, and the library and the global that are to define it.
    queue: VecDeque<(GlobalId, usize, GlobalId)>,
    renamed: usize,
    empty: Pool,
}

pub(crate) fn link<'source>(module: &mut Module<'source>, libraries: &[Module<'source>], joined: usize) -> Result<()> {
    for library in libraries {
        check_layout(module, library).map_err(|error| library.locate(error))?;
    }
    let translations = libraries.iter().map(|_| Translation::default()).collect();
    let (external, queue, empty) = Default::default();
    let mut linker = Linker { module, libraries, joined, translations, external, queue, renamed: 0, empty };
    for id in linker.module.global_ids() {
        let global = linker.module.global(id);
        if !global.linkage.is_local() && !global.name.is_empty() {
            linker.external.insert(global.name.clone(), id);
            if !defines(global) {
                linker.seek_definition(id);
            }
        }
    }
    for (index, library) in libraries[..joined].iter().enumerate() {
        linker.join(index).map_err(|error| library.locate(error))?;
    }
    let (mut body, mut lists) = (Body::default(), lists::Lists::of(libraries));
    while !linker.queue.is_empty() {
        while let Some((id, library, source)) = linker.queue.pop_front() {
            let offset = libraries[library].global(source).offset as usize;
            let defined = linker.define(id, library, source, &mut body);
            defined.map_err(|error| libraries[library].locate(error.at(offset)))?;
        }
        lists.take_due(&mut linker)?;
    }
    lists.store(&mut linker).map_err(|error| linker.module.locate(error))?;
    for (library, _) in libraries.iter().zip(&linker.translations).filter(|pair| !pair.1.supplied.is_empty()) {
        linker.module.add_assembly(&library.assembly);
        linker.module.linked_dependencies.extend(library.dependent_libraries()?);
    }
    verify::module(module).map_err(|error| module.locate(error))
}

fn check_layout(module: &Module<'_>, library: &Module<'_>) -> Result<()> {
    let (own, other) = (module.layout(), library.stated_layout().unwrap_or(module.layout()));
    ensure!(
        (own.is_big_endian(), own.pointer_bits(0)) == (other.is_big_endian(), other.pointer_bits(0)),
        "the library's byte order or pointer width is not the module's\n  library: \"{other}\"\n  module: \"{own}\""
    );
    Ok(())
}

/// Whether a global is a definition that is emitted.
fn defines(global: &Global<'_>) -> bool {
    !global.is_declaration() && global.linkage != Linkage::AvailableExternally
}

impl<'source> Linker<'_, 'source> {
    fn interner(&mut self) -> Interner<'_> {
        self.module.interner(&self.empty)
    }

    /// Asks for all that a library exports.
    fn join(&mut self, index: usize) -> Result<()> {
        let (library, earlier) = (&self.libraries[index], &self.libraries[..index]);
        for source in library.global_ids() {
            let global = library.global(source);
            let is_discardable = matches!(global.linkage, Linkage::LinkOnce | Linkage::LinkOnceOdr);
            if !defines(global) || global.linkage.is_local() || global.is_reserved() || is_discardable {
                continue;
            }
            let is_exported = |other: &Module<'_>| {
                other
                    .find_global(&global.name)
                    .map(|id| other.global(id))
                    .is_some_and(|it| defines(it) && !it.linkage.is_local())
            };
            let is_repeated =
                global.linkage == Linkage::External && (is_exported(self.module) || earlier.iter().any(is_exported));
            ensure!(!is_repeated, "{} is defined in an earlier module too", global.display_name());
            self.global(index, source)?;
        }
        Ok(())
    }

    fn seek_definition(&mut self, id: GlobalId) {
        let wanted = self.module.global(id);
        let found = self.libraries.iter().enumerate().find_map(|(index, library)| {
            let source = library.find_global(&wanted.name)?;
            let candidate = library.global(source);
            (defines(candidate) && !candidate.linkage.is_local() && !wanted.is_reserved())
                .then_some((id, index, source))
        });
        self.queue.extend(found);
    }

    /// A name like `name` that no global has.
    fn fresh_name(&mut self, name: &[u8]) -> Cow<'source, [u8]> {
        loop {
            self.renamed += 1;
            let fresh = [name, format!(".linked{}", self.renamed).as_bytes()].concat();
            if self.module.find_global(&fresh).is_none() {
                return fresh.into();
            }
        }
    }

    /// The module's global for a library's. One that is new is declared, and queued if a library defines it.
    fn global(&mut self, library: usize, source: GlobalId) -> Result<GlobalId> {
        if let Some(&id) = self.translations[library].globals.get(&source) {
            return Ok(id);
        }
        let original = self.libraries[library].global(source);
        let is_external = !original.linkage.is_local() && !original.name.is_empty();
        let id = match self.external.get(&original.name).filter(|_| is_external) {
            Some(&id) => id,
            None => self.declare(library, source, is_external)?,
        };
        let same_space = self.module.global(id).address_space == original.address_space;
        ensure!(same_space, "{} is in another address space than in the module", original.display_name());
        self.translations[library].globals.insert(source, id);
        Ok(id)
    }

    fn declare(&mut self, library: usize, source: GlobalId, is_external: bool) -> Result<GlobalId> {
        let mut global = self.declaration(library, source)?;
        // Of two globals with one name, one is local, and that one gives way.
        if let Some(other) = self.module.find_global(&global.name) {
            let fresh = self.fresh_name(&global.name);
            if is_external {
                self.module.globals.list[other.index()].name = fresh;
                self.module.globals.register(other)?;
            } else {
                global.name = fresh;
            }
        }
        let pointer = self.interner().pointer_type(global.address_space.into())?;
        self.module.pool.global_types.push(pointer);
        let id = self.module.globals.push(global)?;
        if is_external {
            self.external.insert(self.module.global(id).name.clone(), id);
            self.seek_definition(id);
        } else {
            ensure!(!self.libraries[library].global(source).is_declaration(), "an unnamed global has no definition");
            self.queue.push_back((id, library, source));
        }
        Ok(id)
    }

    /// A library's global without what defines it.
    fn declaration(&mut self, library: usize, source: GlobalId) -> Result<Global<'source>> {
        let view = self.libraries[library].view();
        let mut global = self.libraries[library].global(source).clone();
        global.value_type = self.ty(library, &view, global.value_type)?;
        global.linkage = if global.linkage == Linkage::ExternWeak { global.linkage } else { Linkage::External };
        (global.comdat, global.offset) = (None, 0);
        global.marks.iter_mut().for_each(|marks| marks.associated = None);
        match &mut global.kind {
            GlobalKind::Variable(variable) => {
                variable.initializer = None;
                self.attributes(library, &view, &mut variable.attributes)?;
            }
            GlobalKind::Function(function) => {
                (function.body, function.personality, function.prefix, function.prologue) = (None, None, None, None);
                std::sync::Arc::make_mut(&mut function.attributes)
                    .iter_mut()
                    .try_for_each(|attributes| self.attributes(library, &view, attributes))?;
            }
            other => *other = GlobalKind::Variable(Variable::default()),
        }
        Ok(global)
    }

    fn define(&mut self, id: GlobalId, library: usize, source: GlobalId, body: &mut Body) -> Result<()> {
        let from = &self.libraries[library];
        let original = from.global(source);
        let is_function = |view: &Tables<'_>, global: &Global<'_>| view.function_type(global.value_type).is_some();
        ensure!(
            is_function(&from.view(), original) == is_function(&self.module.view(), self.module.global(id)),
            "{} is a function on one side and a variable on the other",
            original.display_name()
        );
        self.global(library, source)?;
        self.translations[library].supplied.insert(source);
        let mut global = self.declaration(library, source)?;
        if let Some(other) = original.marks().associated {
            global.marks_mut().associated = Some(self.global(library, other)?);
        }
        let mut constant = |value| self.value(library, &from.view(), value);
        match (&mut global.kind, &original.kind) {
            (kind, &GlobalKind::Alias(target)) => *kind = GlobalKind::Alias(constant(target)?),
            (kind, &GlobalKind::IFunc(resolver)) => *kind = GlobalKind::IFunc(constant(resolver)?),
            (GlobalKind::Function(function), GlobalKind::Function(header)) => {
                function.personality = header.personality.map(&mut constant).transpose()?;
                function.prefix = header.prefix.map(&mut constant).transpose()?;
                function.prologue = header.prologue.map(&mut constant).transpose()?;
                from.read_body(source, body)?;
                let code = self.code(library, body, id)?;
                function.body = Some(BodySource::Linked(self.module.linked_bodies.len() as u32));
                self.module.linked_bodies.push(code);
            }
            (GlobalKind::Variable(variable), GlobalKind::Variable(original)) => {
                variable.initializer = original.initializer.map(constant).transpose()?;
            }
            _ => {}
        }
        global.name = self.module.global(id).name.clone();
        global.linkage = original.linkage;
        if library >= self.joined && !original.linkage.is_local() {
            (global.linkage, global.visibility, global.dso_local) = (Linkage::Internal, Visibility::Default, true);
        }
        self.module.globals.list[id.index()] = global;
        Ok(())
    }

    fn code(&mut self, library: usize, body: &Body, function: GlobalId) -> Result<Code> {
        let from = &self.libraries[library];
        let view = &body.view(from);
        let (attachments, forwards) = Default::default();
        let mut code = Code {
            function,
            hints: view.decode_hints(),
            attachments,
            forwards,
            debug: Default::default(),
            ..body.code.clone()
        };
        for ty in &mut code.parameters {
            *ty = self.ty(library, view, *ty)?;
        }
        for operand in &mut code.operands {
            *operand = self.value(library, view, *operand)?;
        }
        for instruction in &mut code.instructions {
            (instruction.ty, instruction.location, instruction.offset) =
                (self.ty(library, view, instruction.ty)?, None, 0);
            let extra = instruction.extra;
            instruction.extra = match instruction.opcode {
                Opcode::Alloca | Opcode::GetElementPtr => self.ty(library, view, TypeId(extra))?.0,
                Opcode::Load | Opcode::Store | Opcode::Fence | Opcode::CmpXchg | Opcode::AtomicRmw
                    if extra != Instruction::SYSTEM_SCOPE =>
                {
                    self.value(library, view, ConstantId(extra).into())?.payload()
                }
                _ => extra,
            };
        }
        for call in &mut code.calls {
            call.function_type = self.ty(library, view, call.function_type)?;
            if let Some(BundleRecord::Other(tag)) = call.bundle {
                call.bundle = self.value(library, view, tag.into())?.as_constant().map(BundleRecord::Other);
            }
        }
        code.marks.associated = code.marks.associated.map(|other| self.global(library, other)).transpose()?;
        code.attributes.iter_mut().try_for_each(|attributes| self.attributes(library, view, attributes))?;
        // The next body gives the ids after the library's own to other types and constants.
        self.translations[library].types.truncate(from.view().type_count());
        self.translations[library].constants.truncate(from.view().constant_count());
        Ok(code)
    }

    fn attributes(&mut self, library: usize, tables: &Tables<'_>, attributes: &mut Attributes) -> Result<()> {
        attributes.ty = attributes.ty.map(|ty| self.ty(library, tables, ty)).transpose()?;
        let strings = tables.string_list(attributes).to_vec();
        attributes.strings = 0;
        self.interner().add_string_attributes(attributes, strings)
    }

    fn ty(&mut self, library: usize, tables: &Tables<'_>, ty: TypeId) -> Result<TypeId> {
        if let Some(&Some(known)) = self.translations[library].types.get(ty.index()) {
            return Ok(known);
        }
        let mut members = Default::default();
        let translated = tables.ty(ty).translated(&mut members, |part| self.ty(library, tables, part))?;
        let translated = self.interner().ty(translated)?;
        Ok(remember(&mut self.translations[library].types, ty.index(), translated))
    }

    fn value(&mut self, library: usize, tables: &Tables<'_>, value: Value) -> Result<Value> {
        let constant = match value.kind() {
            ValueKind::Global(global) => return self.global(library, global).map(Value::from),
            ValueKind::Constant(constant) => constant,
            _ => return Ok(value),
        };
        if let Some(&Some(known)) = self.translations[library].constants.get(constant.index()) {
            return Ok(known);
        }
        let (record, pool) = tables.constant_record(constant);
        let ty = self.ty(library, tables, record.ty)?;
        let mut form = record.form;
        if let Form::Expression { indexed, .. } = &mut form {
            *indexed = self.ty(library, tables, *indexed)?;
        }
        let translated = match record.payload(pool) {
            Payload::Values(members) => {
                let members =
                    members.iter().map(|&member| self.value(library, tables, member)).collect::<Result<Vec<_>>>()?;
                self.interner().constant(ty, form, Payload::Values(&members))?
            }
            payload => self.interner().constant(ty, form, payload)?,
        };
        Ok(remember(&mut self.translations[library].constants, constant.index(), translated))
    }
}

fn remember<T: Copy>(table: &mut Vec<Option<T>>, index: usize, value: T) -> T {
    table.resize(table.len().max(index + 1), None);
    *table[index].insert(value)
}
