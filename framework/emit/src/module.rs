//! One module's output: the names and facts that all functions share, and joining their parts.

use std::borrow::Cow;
use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};
use tenon_abi::{
    self as abi, EmitBox, EncodeBox, GlobalFacts, SectionFlags, Style, StyleFlags, Symbol, SymbolFacts, SymbolKind,
};
use tenon_debug::{DebugInfo, Files};
use tenon_ir::{ComdatSelection, GlobalId, GlobalKind, Linkage, Module, Visibility};
use tenon_machine::{Description, Failure, Function};
use tenon_values::{Base, Contents, Sum, symbol_facts, value_type};

use crate::FunctionOutput;
use crate::object::{Encoder, Format, Memory, Part, Table};
use crate::services::Host;
use crate::sink::{Group, Section, Sink};
use crate::writer::Writer;

/// What the user chose for the output.
#[derive(Clone, Debug, Default)]
pub struct OutputOptions {
    /// The output is an ELF object, and not text.
    pub object: bool,
    /// The code may be loaded at any address.
    pub position_independent: bool,
    /// It may end up in a shared library.
    pub shared_library: bool,
    /// Each function gets a section of its own.
    pub function_sections: bool,
    /// Each variable gets a section of its own.
    pub data_sections: bool,
    /// The level of optimization is above zero.
    pub is_optimized: bool,
    /// Each instruction is encoded anew, and compared with what it gave before.
    pub checks_encodings: bool,
    /// The only folders whose files assembly text may include.
    pub include_folders: Vec<PathBuf>,
}

/// Calls a function with each number below a count, on as many threads as the user allows, and waits for all.
pub type Spread<'a> = &'a dyn Fn(usize, &(dyn Fn(usize) + Sync));

/// The parts of a subtarget that emission needs.
#[derive(Clone, Copy)]
pub struct Backend<'a> {
    /// Its registers and instructions.
    pub description: &'a Description,
    /// Its hooks.
    pub emit: &'a EmitBox,
    /// Its hooks for objects, if it has them.
    pub encode: Option<&'a EncodeBox>,
    /// Its pass over the final code and its padding, if it has them.
    pub finish: Option<&'a tenon_abi::FinishBox>,
    /// Its hooks for debug information, if it has them.
    pub dwarf: Option<&'a tenon_abi::DwarfBox>,
}

/// Writes one module. All workers share it.
pub struct Emitter<'a> {
    pub(crate) module: &'a Module<'a>,
    pub(crate) options: OutputOptions,
    pub(crate) style: Style,
    /// Present if the output is an object.
    pub(crate) format: Option<Format<'a>>,
    /// For each section that the module names, whether any of its members is code, or is written at run time or load time.
    pub(crate) member_flags: FxHashMap<&'a [u8], SectionFlags>,
    /// The members of `llvm.used`, which the linker must keep.
    pub(crate) retained: FxHashSet<GlobalId>,
    /// What the target's assembler remembers.
    pub memory: Memory,
    pub(crate) thresholds: Option<tenon_ir::Thresholds>,
    /// The size above which a variable goes in a large section, if there are such.
    pub(crate) large_data: Option<u64>,
    pub(crate) debug: Option<DebugInfo<'a>>,
    pub(crate) target: Backend<'a>,
    names: Vec<Cow<'a, [u8]>>,
    /// The numbers of the `llvm.*` globals, in order.
    reserved: Vec<u32>,
}

/// What is written of a module apart from its functions.
pub struct ModuleData<'a> {
    writer: Writer<'a>,
    /// Whether it names each global.
    referenced: Vec<bool>,
}

fn linkage(linkage: Linkage) -> abi::Linkage {
    match linkage {
        Linkage::Private | Linkage::Internal => abi::Linkage::INTERNAL,
        Linkage::External | Linkage::AvailableExternally | Linkage::Appending => abi::Linkage::EXTERNAL,
        Linkage::Common => abi::Linkage::COMMON,
        _ => abi::Linkage::WEAK,
    }
}

impl<'a> Emitter<'a> {
    /// Starts on `module`, whose default subtarget is `target`.
    pub fn new(module: &'a Module<'a>, target: Backend<'a>, options: OutputOptions) -> Result<Self, Failure> {
        let style = target.emit.style().into_result().map_err(Failure::from_hook)?;
        let format = match target.encode.filter(|_| !style.flags.contains(StyleFlags::OWN_SYNTAX)) {
            _ if !options.object => None,
            None => return Err("this target writes no object files; use -filetype=asm".into()),
            Some(encode) => {
                let (is_big_endian, is_64_bit) =
                    (module.layout().is_big_endian(), module.layout().pointer_bits(0) > 32);
                Some(Format {
                    facts: encode.format().into_result().map_err(Failure::from_hook)?,
                    encode,
                    finish: target.finish,
                    is_big_endian,
                    is_64_bit,
                })
            }
        };
        let (names, member_flags, retained, memory) = Default::default();
        let reserved =
            module.global_ids().filter(|&id| module.global(id).is_reserved()).map(|id| id.index() as u32).collect();
        let thresholds = module.thresholds();
        let stated = || module.integer_flag("Large Data Threshold").ok().flatten().unwrap_or(1 << 16);
        let large_data = style.flags.contains(StyleFlags::LARGE_DATA).then(stated);
        let mut emitter = Self {
            module,
            options,
            style,
            format,
            member_flags,
            retained,
            memory,
            thresholds,
            large_data,
            debug: None,
            target,
            names,
            reserved,
        };
        emitter.names = module.global_ids().map(|id| emitter.spell(id)).collect::<Result<_, _>>()?;
        for (id, global) in module.global_ids().zip(module.globals()) {
            let Some(section) = emitter.find_named_section(id) else { continue };
            let has_addresses =
                |value| Contents::of(&module.view(), value).is_ok_and(|contents| !contents.addresses.is_empty());
            let flags = match global.variable() {
                Some(variable) => SectionFlags::WRITABLE
                    .when(!variable.is_constant || variable.initializer.is_some_and(has_addresses)),
                None => SectionFlags::CODE.when(!global.is_declaration()),
            };
            let known = emitter.member_flags.entry(section).or_insert(flags);
            *known |= flags;
        }
        let used = module.find_global(b"llvm.used").and_then(|id| module.global(id).variable()?.initializer);
        emitter.retained = emitter.members(used).iter().filter_map(|member| member.as_global()).collect();
        emitter.debug = emitter.debug_info(target.dwarf)?;
        Ok(emitter)
    }

    /// The number that stands for a global in the names of labels. It skips intrinsics, since LLVM adds, drops and
    /// reorders their declarations when it turns old bitcode into text.
    pub(crate) fn ordinal(&self, global: u32) -> u32 {
        global - self.reserved.partition_point(|&earlier| earlier < global) as u32
    }

    fn spell(&self, id: GlobalId) -> Result<Cow<'a, [u8]>, Failure> {
        let global = self.module.global(id);
        // A leading byte 1 asks for the rest to be taken as it is.
        let mut name = Cow::Borrowed(global.name.strip_prefix(b"\x01").unwrap_or(&global.name));
        if name.is_empty() {
            let mut fresh = format!("__unnamed_{}", id.index()).into_bytes();
            while self.module.find_global(&fresh).is_some() {
                fresh.push(b'_');
            }
            name = fresh.into();
        }
        if global.is_reserved() {
            Ok(name)
        } else if self.has_own_syntax() {
            let mangled = self.target.emit.mangle(name[..].into(), linkage(global.linkage)).into_result();
            mangled.map(|name| name.into_vec().into()).map_err(|fault| {
                Failure::from_hook(fault).within(format_args!("cannot emit {}", global.display_name()))
            })
        } else if memchr::memchr2(b'\n', 0, &name).is_some() {
            Err(format!(
                "cannot emit {}: a symbol's name cannot hold a line break or a zero byte",
                global.display_name()
            )
            .into())
        } else if global.linkage == Linkage::Private {
            // No label of the host's own has an underscore there.
            Ok([self.style.private_prefix().as_bytes(), b"_", &name].concat().into())
        } else {
            Ok(name)
        }
    }

    #[inline]
    pub(crate) fn has_own_syntax(&self) -> bool {
        self.style.flags.contains(StyleFlags::OWN_SYNTAX)
    }

    /// The symbol of a global, without quotes.
    #[inline]
    pub(crate) fn name(&self, id: GlobalId) -> &[u8] {
        &self.names[id.index()]
    }

    /// Whether code must reach a global through a local alias: it counts on this definition, and the dynamic linker would
    /// let another image's take the place of the global's own name.
    #[inline]
    pub(crate) fn has_local_alias(&self, id: GlobalId) -> bool {
        let global = self.module.global(id);
        let is_only_copy = |group| self.module.comdat(group).selection == ComdatSelection::NoDeduplicate;
        global.dso_local
            && (global.linkage, global.visibility) == (Linkage::External, Visibility::Default)
            && self.options.shared_library
            && !self.has_own_syntax()
            && self.is_emitted(id)
            && global.comdat.is_none_or(is_only_copy)
            && !matches!(global.kind, GlobalKind::IFunc(_))
    }

    /// A private name has an underscore after the prefix, and a label of the host's own a capital.
    pub(crate) fn local_alias(&self, id: GlobalId) -> Vec<u8> {
        [self.style.private_prefix().as_bytes(), b"local.", self.name(id)].concat()
    }

    pub(crate) fn facts(&self, id: GlobalId) -> SymbolFacts {
        symbol_facts(self.module, id, self.options.shared_library)
    }

    pub(crate) fn pointer_size(&self) -> u32 {
        self.module.layout().pointer_bits(0) / 8
    }

    /// Whether the output defines the global `id`.
    pub fn is_emitted(&self, id: GlobalId) -> bool {
        let global = self.module.global(id);
        !global.is_declaration()
            && !global.is_reserved()
            && global.linkage != Linkage::AvailableExternally
            && global.section.as_deref() != Some(b"llvm.metadata")
    }

    /// The signature of a group, and whether the linker keeps only one of that name.
    pub(crate) fn group(&self, group: Group) -> (Cow<'_, [u8]>, bool) {
        match group {
            Group::Personality(routine) => (self.personality_pointer(routine).into(), true),
            Group::Comdat(id) => {
                let comdat = self.module.comdat(id);
                (Cow::Borrowed(&comdat.name), comdat.selection != ComdatSelection::NoDeduplicate)
            }
        }
    }

    pub(crate) fn global_facts(&self, id: GlobalId, referenced: bool) -> GlobalFacts {
        let (global, view) = (self.module.global(id), self.module.view());
        let (kind, target) = match global.kind {
            _ if global.is_reserved() || global.section.as_deref() == Some(b"llvm.metadata") => {
                (abi::GlobalKind::RESERVED, None)
            }
            GlobalKind::Variable(_) => (abi::GlobalKind::VARIABLE, None),
            GlobalKind::Function(_) => (abi::GlobalKind::FUNCTION, None),
            GlobalKind::Alias(value) => (abi::GlobalKind::ALIAS, Some(value)),
            GlobalKind::IFunc(value) => (abi::GlobalKind::IFUNC, Some(value)),
        };
        let target = match target.and_then(|value| Sum::of(&view, value).ok()) {
            Some(Sum { symbol: Some(Base::Global(id)), minus: None, addend: 0, .. }) => {
                Symbol::new(SymbolKind::GLOBAL, id.index())
            }
            _ => Symbol::NONE,
        };
        let ty = value_type(&view, global.value_type).unwrap_or(abi::Type::VOID);
        GlobalFacts { kind, linkage: linkage(global.linkage), symbol: self.facts(id), ty, target, referenced }
    }

    /// For an object: assembles the module's own assembly ahead of the functions, only to learn what it leaves in the
    /// [`Memory`] for theirs.
    pub fn preview_module_assembly(&self) -> Result<(), Failure> {
        let Some(format) = self.format.filter(|_| !self.module.assembly.is_empty()) else { return Ok(()) };
        let (mut nothing, mut raised) = (Function::default(), FxHashMap::default());
        let mut host = Host::new(self, self.target, None, &mut nothing, &mut raised);
        host.writer = Some(Writer::new(self, None, 0));
        self.assemble_module(format, &mut host)?;
        self.memory.settle(None);
        Ok(())
    }

    fn assemble_module(&self, format: Format<'_>, host: &mut Host<'_>) -> Result<(), Failure> {
        let assembled = host.call(|_, host| format.encode.assemble(host, self.module.assembly[..].into()));
        assembled.map_err(|failure| failure.within("in module-level assembly"))
    }

    /// Writes the variables, and encodes the debug information of the compile units. Functions may be compiled meanwhile.
    pub fn module_data(&self) -> Result<ModuleData<'_>, Failure> {
        let (mut writer, mut referenced) = (Writer::new(self, None, 0), vec![false; self.names.len()]);
        if !self.has_own_syntax() {
            self.write_data(writer.sink(), &mut referenced)?;
        }
        self.debug_sections().into_iter().for_each(DebugInfo::encode_units);
        Ok(ModuleData { writer, referenced })
    }

    /// Joins the functions, in the order given, with the rest of the module.
    pub fn finish(
        &self,
        mut functions: Vec<Box<FunctionOutput>>,
        data: ModuleData<'_>,
        spread: Spread<'_>,
    ) -> Result<Vec<u8>, Failure> {
        let (mut nothing, mut raised) = (Function::default(), FxHashMap::<u32, i64>::default());
        let ModuleData { writer: mut data, mut referenced } = data;
        for function in &functions {
            function.referenced.iter().for_each(|id| referenced[id.index()] = true);
            for &(key, value) in &function.raised {
                raised.entry(key).and_modify(|known| *known = value.max(*known)).or_insert(value);
            }
        }
        let mut routines: Vec<_> = functions.iter().filter_map(|function| function.personality).collect();
        routines.sort_unstable();
        routines.dedup();
        if !self.has_own_syntax() {
            self.write_declarations(data.sink(), &referenced);
            routines.iter().for_each(|&routine| self.write_personality_pointer(data.sink(), routine));
        }
        let (mut files, mut decoder) = (Files::default(), self.module.decoder());
        functions
            .iter()
            .flat_map(|function| &function.file_numbers)
            .for_each(|place| _ = files.number(&mut decoder, place.1));
        let mut host = Host::new(self, self.target, None, &mut nothing, &mut raised);
        host.referenced = &referenced;
        host.writer = Some(data);
        let tables = host.write_debug_sections(&mut functions, &mut files)?;
        let mut data = host.writer.take().expect("it was set above");
        if !self.has_own_syntax() {
            self.write_linker_notes(data.sink(), functions.iter().any(|function| function.executes_stack))?;
        }
        if let Some(format) = self.format {
            data.sink().section(&Section::new(".text", SectionFlags::CODE), 1);
            data.named_by_code = &referenced;
            host.writer = Some(data);
            let parts = functions.iter_mut().map(|function| &mut function.part);
            return self.finish_object(format, host, parts, &routines, tables, spread);
        }

        let size =
            functions.iter().map(|function| function.text.len() + 4 * function.file_numbers.len()).sum::<usize>();
        let mut writer = Writer::new(self, None, 0);
        writer.assembly.text.reserve(size + data.assembly.text.len() + 4096);
        if !self.has_own_syntax() && !self.module.source_filename.is_empty() {
            writer.assembly.write("\t.file ").string(&self.module.source_filename).write("\n");
        }
        writer.named_by_code = &referenced;
        host.writer = Some(writer);
        host.call(|emit, host| emit.start_module(host))?;
        if let Some(writer) = &mut host.writer {
            self.join(writer, &functions, files);
            writer.assembly.write(data.assembly.text);
        }
        host.call(|emit, host| emit.end_module(host))?;
        Ok(host.writer.map_or_else(Vec::new, |writer| writer.assembly.text))
    }

    /// The part that `host` is writing goes ahead of the functions, whose personality `routines` these are.
    fn finish_object<'p>(
        &self,
        format: Format<'_>,
        mut host: Host<'_>,
        functions: impl ExactSizeIterator<Item = &'p mut Part>,
        routines: &[GlobalId],
        tables: Vec<Table>,
        spread: Spread<'_>,
    ) -> Result<Vec<u8>, Failure> {
        host.call(|emit, host| emit.start_module(host))?;
        if !self.module.assembly.is_empty() {
            self.assemble_module(format, &mut host)?;
        }
        host.call(|emit, host| emit.end_module(host))?;
        let mut rest = host.writer.and_then(|writer| writer.encoder).map(|encoder| encoder.finish()).transpose()?;
        let mut first = Part::default();
        let mut parts = Vec::with_capacity(2 + functions.len());
        parts.extend([&mut first].into_iter().chain(&mut rest));
        functions.for_each(|part| parts.push(part));
        // Unwind records point back to their headers.
        let mut headers = Encoder::new(self, format, &Section::new(".text", SectionFlags::CODE));
        let plain = parts.iter().any(|part| part.has_plain_records).then_some(None);
        plain
            .into_iter()
            .chain(routines.iter().copied().map(Some))
            .for_each(|routine| headers.write_unwind_header(routine));
        *parts[0] = headers.finish()?;
        self.join_object(format, parts, tables, spread)
    }

    fn join(&self, writer: &mut Writer<'_>, functions: &[Box<FunctionOutput>], mut files: Files) {
        let assembly = &mut writer.assembly;
        let mut seen = FxHashSet::default();
        for text in writer.once.iter().chain(functions.iter().flat_map(|function| &function.once)) {
            if seen.insert(text) {
                assembly.write(text);
            }
        }
        let is_printed = self.has_own_syntax() || self.style.flags.contains(abi::StyleFlags::OWN_MODULE_ASSEMBLY);
        if !is_printed && !self.module.assembly.is_empty() {
            assembly.section(&Section::new(".text", SectionFlags::CODE), 1);
            assembly.write(&self.module.assembly);
        }
        for (number, file) in (1u32..).zip(&files.list) {
            let is_whole = file.name.starts_with(b"/") || file.directory.is_empty();
            let path = if is_whole { file.name.clone() } else { [&file.directory[..], b"/", &file.name].concat() };
            assembly.write("\t.file ").number(number).write(" ").string(&path).write("\n");
        }
        let mut decoder = self.module.decoder();
        for function in functions {
            let mut done = 0;
            for &(offset, file) in &function.file_numbers {
                assembly.write(&function.text[done..offset]).number(files.number(&mut decoder, file));
                done = offset;
            }
            assembly.write(&function.text[done..]);
        }
    }
}
