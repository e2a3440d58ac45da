//! The second pass over text: every top-level entity but the bodies and the metadata nodes.

use std::borrow::Cow;

use memchr::memmem;
use rustc_hash::FxHashMap;

use super::attributes::Place;
use super::lexer::Lexer;
use super::outline::{Entity, EntityKind, Outline};
use super::token::Kind;
use super::{Name, Parser, Symbols, metadata};
use crate::builder::Builder;
use crate::dependencies::define_in_order;
use crate::error::{bail, ensure};
use crate::global::BodySource;
use crate::pool::Interner;
use crate::{
    AttributeList, Attributes, BlockId, Body, Comdat, ComdatId, ComdatSelection, Function, FunctionType, Global,
    GlobalId, GlobalKind, Linkage, Module, Opcode, Result, ThreadLocalModel, Type, TypeId, UnnamedAddress, Variable,
    Visibility,
};

type ComdatNames<'source> = FxHashMap<Cow<'source, [u8]>, ComdatId>;

struct Reader<'a, 'source> {
    module: &'a mut Module<'source>,
    symbols: Symbols<'source>,
    /// What a parser needs of a body. It stays empty.
    no_body: Body,
}

pub(crate) fn read_module<'source>(
    module: &mut Module<'source>,
    ignored_attributes: &[String],
) -> Result<Symbols<'source>> {
    let Outline { entities, metadata } = Outline::of(module.source)?;
    let of_kinds = |first: EntityKind, last: EntityKind| {
        &entities[entities.partition_point(|entity| entity.kind < first)
            ..entities.partition_point(|entity| entity.kind <= last)]
    };
    let of_kind = |kind| of_kinds(kind, kind);
    let symbols = Symbols { metadata, ignored_attributes: ignored_attributes.to_vec(), ..Symbols::default() };
    let mut reader = Reader { module, symbols, no_body: Body::default() };
    of_kind(EntityKind::Property).iter().try_for_each(|entity| reader.property(entity))?;
    reader.types(of_kind(EntityKind::Type))?;
    let comdats = reader.comdats(of_kind(EntityKind::Comdat))?;
    for entity in of_kind(EntityKind::Attributes) {
        let (number, attributes) = reader.parse(entity, |parser| parser.attribute_group())?;
        reader.symbols.attribute_groups.insert(number, attributes);
    }
    let globals = of_kinds(EntityKind::Variable, EntityKind::IFunc);
    reader.module.globals.reserve(globals.len());
    globals.iter().try_for_each(|entity| reader.declare(entity).map_err(|error| error.at(entity.name.start)))?;
    reader.find_block_addresses(globals);
    for (index, entity) in globals.iter().enumerate() {
        let mut global = Global::new(reader.module.globals.list[index].name.clone(), entity.name.start);
        reader.parse(entity, |parser| parser.global_entity(entity, GlobalId::new(index), &mut global, &comdats))?;
        global.complete();
        // Those of a function that has a body are read with it, since bitcode has them there.
        let has_body = global.function().is_some_and(Function::has_body);
        let marks = reader.no_body.code.undecoded_marks.drain(..).filter(|_| !has_body);
        reader.module.undecoded_marks.extend(marks.map(|(kind, node)| (GlobalId::new(index), kind, node)));
        let attachments = reader.no_body.code.debug.attachments.drain(..).filter(|_| !has_body);
        reader.module.debug_attachments.extend(attachments.map(|node| (GlobalId::new(index), node)));
        reader.module.globals.list[index] = global;
    }
    reader.declare_intrinsics()?;
    for entity in of_kind(EntityKind::NamedMetadata) {
        let nodes = reader.parse(entity, |parser| parser.named_metadata())?;
        reader.module.named_metadata.push((entity.name.bytes(), nodes));
    }
    Ok(reader.symbols)
}

impl<'source> Reader<'_, 'source> {
    /// Parses one entity, which must be used up.
    fn parse<T>(
        &mut self,
        entity: &Entity<'_>,
        parse: impl FnOnce(&mut Parser<'_, 'source>) -> Result<T>,
    ) -> Result<T> {
        let module = &mut *self.module;
        let interner = Interner { shared: &self.no_body.pool, local: &mut module.pool, layout: &module.layout };
        let builder = Builder { interner, code: &mut self.no_body.code, globals: &module.globals };
        let lexer = Lexer::new(&module.source[..entity.end], entity.start);
        let mut parser = Parser::new(lexer, builder, &self.symbols, &mut self.no_body.text);
        let result = parse(&mut parser).map_err(|error| error.at(entity.start))?;
        parser.lexer.expect_kind(Kind::End, "a definition or a declaration").map(|_| result)
    }

    fn property(&mut self, entity: &Entity<'_>) -> Result<()> {
        let (key, value) = self.parse(entity, |Parser { lexer, .. }| {
            let mut key = lexer.advance();
            if key.text != b"source_filename" {
                key = lexer.advance();
            }
            if key.word() != b"asm" {
                lexer.expect(b'=')?;
            }
            Ok((key, lexer.string()?))
        })?;
        match key.word() {
            b"source_filename" => self.module.source_filename = value,
            b"triple" => self.module.state_triple(&value),
            b"datalayout" => self.module.state_layout(&value).map_err(|error| error.at(key.start))?,
            b"asm" => self.module.add_assembly(&value),
            _ => return Err(key.unexpected("`triple`, `datalayout` or `asm`")),
        }
        Ok(())
    }

    /// Defines the named types. One that holds a type defined further down is parsed again after that one.
    fn types(&mut self, entities: &[Entity<'source>]) -> Result<()> {
        for (index, entity) in entities.iter().enumerate() {
            if self.symbols.type_names.insert(entity.name.name(), index).is_some() {
                return Err(entity.name.error(format!("the type {} is defined twice", entity.name)));
            }
        }
        self.symbols.types.resize(entities.len(), None);
        let define = |index: usize| {
            let (ty, awaited) = self.parse(&entities[index], |parser| {
                parser.skip_name()?;
                parser.lexer.expect_word("type")?;
                Ok((parser.ty()?, std::mem::take(&mut parser.awaited_types)))
            })?;
            self.symbols.types[index] = awaited.is_empty().then_some(ty);
            Ok(awaited)
        };
        define_in_order(entities.len(), define, |index| {
            let name = entities[index].name;
            name.error(format!("the type {name} contains itself"))
        })
    }

    fn comdats(&mut self, entities: &[Entity<'source>]) -> Result<ComdatNames<'source>> {
        let mut names = ComdatNames::default();
        for entity in entities {
            let selection = self.parse(entity, |parser| {
                parser.skip_name()?;
                parser.lexer.expect_word("comdat")?;
                parser.lexer.expect_keyword("a selection kind", |word| match word {
                    b"noduplicates" => Some(ComdatSelection::NoDeduplicate),
                    _ => ComdatSelection::from_name(word),
                })
            })?;
            if names.insert(entity.name.bytes(), ComdatId::new(self.module.comdats.len())).is_some() {
                return Err(entity.name.error(format!("the comdat {} is defined twice", entity.name)));
            }
            self.module.comdats.push(Comdat { name: entity.name.bytes(), selection });
        }
        Ok(names)
    }

    /// Gives a global its id. Its type is `void` until its definition or its first use.
    fn declare(&mut self, entity: &Entity<'source>) -> Result<()> {
        ensure!(entity.name.kind == Kind::Global, "expected a function's name after {}", entity.name);
        let id = GlobalId::new(self.module.globals.list.len());
        let name = match entity.name.name() {
            Name::Text(name) => name,
            Name::Number(number) => {
                ensure!(self.symbols.numbered_globals.insert(number, id).is_none(), "@{number} is defined twice");
                Cow::default()
            }
        };
        self.module.pool.global_types.push(TypeId::VOID);
        self.module.globals.push(Global::new(name, entity.name.start)).map(drop)
    }

    /// Finds every `blockaddress`, wherever it is, since a body must know of those in other bodies. A search for the word
    /// only picks the globals that are worth lexing.
    fn find_block_addresses(&mut self, globals: &[Entity<'source>]) {
        const KEYWORD: &[u8] = b"blockaddress";
        let source = self.module.source;
        let mentions: Vec<usize> = memmem::find_iter(source, KEYWORD).collect();
        let has_mention = |entity: &&Entity<'_>| {
            mentions.get(mentions.partition_point(|&at| at < entity.start)).is_some_and(|&at| at < entity.end)
        };
        for entity in globals.iter().filter(has_mention) {
            let mut lexer = Lexer::new(&source[..entity.end], entity.start);
            while !lexer.is_at_end() {
                if lexer.advance().word() != KEYWORD || !lexer.eat(b'(') {
                    continue;
                }
                let [function, _, label] = [(); 3].map(|()| lexer.advance());
                if function.kind == Kind::Global
                    && let Ok(function) = self.symbols.global(&self.module.globals, function)
                {
                    let labels = self.symbols.labels.entry(function);
                    let labels = labels.or_insert_with(|| labels_of(source, &globals[function.index()]));
                    self.module.address_taken.extend(labels.get(&label.name()).map(|&block| (function, block)));
                }
            }
        }
    }

    /// Declares the intrinsics that are called without a declaration, as LLVM 19 and later allow. A call has its own
    /// function type, so the declaration's is never used.
    fn declare_intrinsics(&mut self) -> Result<()> {
        const LONGEST_CALLEE: usize = 4096;
        let module = &mut *self.module;
        // A few names make up most calls, and comparing with those is quicker than reading each anew.
        let (mut scanned, mut recent) = (0, [&b"\0"[..]; 4]);
        for start in memchr::memchr_iter(b'@', module.source) {
            let rest = &module.source[start..];
            let is_at = |call: &&[u8]| rest.get(call.len() - 1) == Some(&b'(') && rest.starts_with(call);
            let is_reserved = rest.starts_with(b"@llvm.") || rest.starts_with(b"@\"llvm.");
            if !is_reserved || start < scanned || recent.iter().any(is_at) {
                continue;
            }
            // This may be within a comment or a string, where a declaration does no harm, but a long token would.
            let lexer = Lexer::new(&module.source[..start + rest.len().min(LONGEST_CALLEE)], start);
            let name = lexer.token();
            scanned = start + 1 + name.text.len();
            if let Some(call @ [.., b'(']) = module.source.get(start..=scanned) {
                recent.rotate_right(1);
                recent[0] = call;
            }
            let is_called = name.kind == Kind::Global && lexer.after(name).is(b'(');
            if is_called && !name.bytes().contains(&0) && module.globals.find(&name.bytes()).is_none() {
                let signature = FunctionType { result: TypeId::VOID, parameters: &[], variadic: true };
                let mut global = Global::new(name.bytes(), start);
                global.value_type = module.interner(&self.no_body.pool).ty(Type::Function(signature))?;
                global.kind = GlobalKind::Function(Function::default());
                global.complete();
                module.globals.push(global)?;
                module.pool.global_types.push(TypeId::PTR);
            }
        }
        Ok(())
    }
}

/// The block of each label in a function: its number is the count of terminators before it.
fn labels_of<'source>(source: &'source [u8], function: &Entity<'_>) -> FxHashMap<Name<'source>, BlockId> {
    let mut labels = FxHashMap::default();
    let brace = function.last_brace.filter(|_| function.kind == EntityKind::Function);
    let mut lexer = Lexer::new(&source[..function.end], brace.map_or(function.end, |brace| brace + 1));
    let mut block = BlockId(0);
    while !lexer.is_at_end() {
        // The fields of metadata look like labels, but they are in parentheses.
        match lexer.skip_parentheses() {
            Ok(true) => continue,
            Ok(false) => {}
            Err(_) => break,
        }
        let token = lexer.advance();
        if token.kind == Kind::Label {
            labels.insert(token.name(), block);
        }
        block.0 += u32::from(Opcode::from_name(token.word()).is_some_and(Opcode::is_terminator));
    }
    labels
}

impl<'source> Parser<'_, 'source> {
    /// Moves past `name =`.
    fn skip_name(&mut self) -> Result<()> {
        self.lexer.advance();
        self.lexer.expect(b'=')
    }

    fn attribute_group(&mut self) -> Result<(u32, Attributes)> {
        self.lexer.advance();
        let name = self.lexer.expect_kind(Kind::Hash, "a group such as `#0`")?;
        self.lexer.expect(b'=')?;
        self.lexer.expect(b'{')?;
        let attributes = self.attributes(Place::Header)?;
        self.lexer.expect(b'}')?;
        Ok((name.number().ok_or_else(|| name.unexpected("a group such as `#0`"))?, attributes))
    }

    fn named_metadata(&mut self) -> Result<Vec<crate::MetadataId>> {
        self.skip_name()?;
        self.lexer.expect(b'!')?;
        Ok(metadata::elements(&mut self.lexer, self.symbols)?.into_iter().flatten().collect())
    }

    fn global_entity(
        &mut self,
        entity: &Entity<'_>,
        id: GlobalId,
        global: &mut Global<'source>,
        comdats: &ComdatNames<'source>,
    ) -> Result<()> {
        let pointer = match entity.kind {
            EntityKind::Function => self.function_header(entity, global, comdats)?,
            kind => {
                self.skip_name()?;
                let pointer = self.variable_or_alias(kind, global)?;
                while self.lexer.eat(b',') {
                    if !self.global_property(global, comdats)? {
                        self.variable_property(global)?;
                    }
                }
                if let GlobalKind::Variable(variable) = &mut global.kind
                    && matches!(self.lexer.token().kind, Kind::Hash | Kind::String)
                {
                    variable.attributes = self.attributes(Place::Header)?;
                }
                pointer
            }
        };
        let Type::Pointer(address_space) = self.builder.interner.tables().ty(pointer) else {
            bail!("an alias or an ifunc must stand for a pointer");
        };
        global.address_space = address_space;
        match std::mem::replace(&mut self.builder.interner.local.global_types[id.index()], pointer) {
            TypeId::VOID => Ok(()),
            used_as => self.builder.expect_type(pointer, used_as),
        }
    }

    /// Parses the linkage and the words that may follow it, and returns whether a linkage was written.
    fn symbol_keywords(&mut self, global: &mut Global<'_>) -> Result<bool> {
        let lexer = &mut self.lexer;
        let linkage = lexer.eat_keyword(Linkage::from_name);
        global.linkage = linkage.unwrap_or(Linkage::External);
        global.dso_local = !lexer.eat_word("dso_preemptable") && lexer.eat_word("dso_local");
        global.visibility = lexer.eat_keyword(Visibility::from_name).unwrap_or(Visibility::Default);
        lexer.eat_keyword(|word| matches!(word, b"dllimport" | b"dllexport").then_some(()));
        if lexer.eat_word("thread_local") {
            global.thread_local = Some(ThreadLocalModel::GeneralDynamic);
            if lexer.eat(b'(') {
                global.thread_local = Some(lexer.expect_keyword("a thread-local model", ThreadLocalModel::from_name)?);
                lexer.expect(b')')?;
            }
        }
        self.unnamed_address(global);
        Ok(linkage.is_some())
    }

    fn unnamed_address(&mut self, global: &mut Global<'_>) {
        global.unnamed_address = self.lexer.eat_keyword(UnnamedAddress::from_name).unwrap_or(global.unnamed_address);
    }

    /// Parses up to the first comma after the initializer or the aliasee, and returns the global's own type.
    fn variable_or_alias(&mut self, kind: EntityKind, global: &mut Global<'_>) -> Result<TypeId> {
        let is_external =
            self.symbol_keywords(global)? && matches!(global.linkage, Linkage::External | Linkage::ExternWeak);
        if kind != EntityKind::Variable {
            self.lexer.expect_word(if kind == EntityKind::Alias { "alias" } else { "ifunc" })?;
            global.value_type = self.ty()?;
            self.lexer.expect(b',')?;
            let target = match self.lexer.eat_keyword(Opcode::from_name) {
                Some(opcode) => self.expression(opcode)?,
                None => self.typed_constant()?,
            };
            global.kind = if kind == EntityKind::Alias { GlobalKind::Alias(target) } else { GlobalKind::IFunc(target) };
            return Ok(self.builder.type_of(target));
        }
        let space = self.address_space()?.unwrap_or(0);
        let externally_initialized = self.lexer.eat_word("externally_initialized");
        let is_constant = self.lexer.expect_keyword("`global` or `constant`", |word| match word {
            b"global" => Some(false),
            b"constant" => Some(true),
            _ => None,
        })?;
        global.value_type = self.ty()?;
        let initializer = if is_external { None } else { Some(self.constant(global.value_type)?) };
        global.kind =
            GlobalKind::Variable(Variable { initializer, is_constant, externally_initialized, ..Variable::default() });
        self.builder.interner.pointer_type(space)
    }

    /// Parses a property that any global may have, if one is next.
    fn global_property(&mut self, global: &mut Global<'source>, comdats: &ComdatNames<'source>) -> Result<bool> {
        let token = self.lexer.token();
        if self.lexer.eat_word("section") {
            global.section = Some(self.lexer.string()?).filter(|section| !section.is_empty());
        } else if self.lexer.eat_word("partition") {
            global.marks_mut().has_partition = !self.lexer.string()?.is_empty();
        } else if self.lexer.eat_word("code_model") {
            self.lexer.string()?;
        } else if self.lexer.eat_word("comdat") {
            let mut name = global.name.clone();
            if self.lexer.eat(b'(') {
                name = self.lexer.expect_kind(Kind::Comdat, "a comdat")?.bytes();
                self.lexer.expect(b')')?;
            }
            global.comdat = Some(*comdats.get(&name).ok_or_else(|| token.error("this comdat is never defined"))?);
        } else if token.kind == Kind::Metadata {
            self.global_attachment()?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Parses a property that only a variable may have.
    fn variable_property(&mut self, global: &mut Global<'_>) -> Result<()> {
        let token = self.lexer.expect_kind(Kind::Word, "a property of a global")?;
        match token.text {
            b"align" => global.alignment = Some(1 << self.alignment()?),
            b"sanitize_memtag" => global.marks_mut().is_tagged = true,
            b"no_sanitize_address" | b"no_sanitize_hwaddress" | b"sanitize_address_dyninit" => {}
            _ => self.unknown_attribute(token).and_then(|_| self.lexer.skip_parentheses()).map(drop)?,
        }
        Ok(())
    }

    /// Parses a parameter's type and attributes.
    pub(super) fn parameter(&mut self) -> Result<(TypeId, Attributes)> {
        self.pointee = None;
        Ok((self.ty()?, self.attributes(Place::Parameter)?))
    }

    /// Parses a function up to its body, and returns the function's own type.
    fn function_header(
        &mut self,
        entity: &Entity<'_>,
        global: &mut Global<'source>,
        comdats: &ComdatNames<'source>,
    ) -> Result<TypeId> {
        let is_definition = self.lexer.advance().text == b"define";
        while self.lexer.is_at(Kind::Metadata) && self.global_property(global, comdats)? {}
        self.symbol_keywords(global)?;
        let mut function = Function { calling_convention: self.calling_convention()?, ..Function::default() };
        let mut slots = vec![Attributes::NONE, self.attributes(Place::Result)?];
        let result = self.ty()?;
        self.lexer.expect_kind(Kind::Global, "the function's name")?;
        let parameters_start = self.lexer.start;
        self.lexer.expect(b'(')?;
        let mut parameters = smallvec::SmallVec::<[TypeId; 16]>::new();
        let variadic = self.parameter_list(|parser| {
            let (ty, attributes) = parser.parameter()?;
            parameters.push(ty);
            slots.push(attributes);
            parser.lexer.eat_kind(Kind::Local);
            Ok(())
        })?;
        global.value_type =
            self.builder.interner.ty(Type::Function(FunctionType { result, parameters: &parameters, variadic }))?;
        self.unnamed_address(global);
        let space = self.address_space()?.unwrap_or(self.builder.interner.layout.program_address_space().into());
        let mut attributes = Attributes::NONE;
        loop {
            self.add_attributes(Place::Header, &mut attributes)?;
            if self.lexer.eat_word("gc") {
                function.has_garbage_collector = !self.lexer.string()?.is_empty();
            } else if self.lexer.eat_word("prefix") {
                function.prefix = Some(self.typed_constant()?);
            } else if self.lexer.eat_word("prologue") {
                function.prologue = Some(self.typed_constant()?);
            } else if self.lexer.eat_word("personality") {
                function.personality = Some(self.typed_constant()?);
            } else if !self.global_property(global, comdats)? {
                break;
            }
        }
        global.alignment = attributes.alignment_log2.take().map(|log2| 1 << log2);
        attributes.upgrade_memory();
        slots[AttributeList::FUNCTION] = attributes;
        function.attributes = slots.into();
        if is_definition {
            if entity.last_brace == Some(self.lexer.start) {
                self.lexer.seek(entity.end);
            } else if !(self.lexer.is(b'{') && self.lexer.skip_group()?) {
                return Err(self.lexer.unexpected("`{`"));
            }
            function.body = Some(BodySource::Text { parameters: parameters_start as u32, end: entity.end as u32 });
        }
        global.kind = GlobalKind::Function(function);
        self.builder.interner.pointer_type(space)
    }
}
