//! Writes one finished function, with its tables.

use tenon_abi::{Instruction, Operand, SectionFlags, StyleFlags, Symbol, SymbolKind, UnwindRule};
use tenon_ir::{self as ir, GlobalId, MetadataId, View};
use tenon_machine::Failure;
use tenon_values::Contents;

use crate::assembly::Assembly;
use crate::data::write_contents;
use crate::debug::Marker;
use crate::exceptions::TableLabels;
use crate::object::{Encoder, Encodings};
use crate::services::{Host, name_of};
use crate::sink::{Expression, Fact, Handler, LocalKind, Name, Section, Sink};
use crate::{Emitter, FunctionOutput, WriterMemory};

/// A part of the output, and what the rest of the module must know of it.
pub(crate) struct Writer<'a> {
    pub assembly: Assembly<'a>,
    /// Present if the output is an object. It then gets all, and `assembly` nothing.
    pub encoder: Option<Encoder<'a>>,
    pub referenced: Vec<GlobalId>,
    pub once: Vec<Vec<u8>>,
    /// Whether the target has chosen a section.
    pub has_changed_section: bool,
    /// Outside any function: which globals the module refers to.
    pub named_by_code: &'a [bool],
    function: Option<GlobalId>,
    pub function_section: Option<Section<'a>>,
    /// Whether instructions are being written, and not what defines the function.
    is_in_code: bool,
    /// The places in the text that await the module's number for a file.
    pub file_numbers: Vec<(usize, MetadataId)>,
    pub marker: Option<Box<Marker<'a>>>,
    debug: Option<Box<tenon_debug::FunctionDebug>>,
}

impl<'a> Writer<'a> {
    /// Starts a part of about `size` instructions. In an object it starts in the section of `function`, or in `.text`.
    pub fn new(emitter: &'a Emitter<'a>, function: Option<&View<'_>>, size: usize) -> Self {
        let function_section = function.map(|view| emitter.function_section(view));
        let text = Section::new(".text", SectionFlags::CODE);
        let section = function_section.as_ref().unwrap_or(&text);
        let encoder = emitter.format.map(|format| Encoder::new(emitter, format, section));
        Self {
            assembly: Assembly::new(emitter, Vec::with_capacity(if encoder.is_some() { 0 } else { 256 + 40 * size })),
            encoder,
            referenced: Vec::with_capacity(size / 8),
            once: Vec::new(),
            has_changed_section: false,
            named_by_code: &[],
            function: function.map(|view| view.body.function()),
            function_section,
            is_in_code: false,
            file_numbers: Vec::new(),
            marker: None,
            debug: None,
        }
    }

    pub fn sink(&mut self) -> &mut dyn Sink {
        match &mut self.encoder {
            Some(encoder) => encoder,
            None => &mut self.assembly,
        }
    }

    #[inline]
    pub fn text(&mut self) -> Result<&mut Assembly<'a>, Failure> {
        if self.encoder.is_some() {
            Err(Failure::plugin("it printed text into an object"))
        } else {
            Ok(&mut self.assembly)
        }
    }

    #[inline]
    pub fn object(&mut self) -> Result<&mut Encoder<'a>, Failure> {
        self.encoder.as_mut().ok_or_else(|| Failure::plugin("it took assembly text for an object"))
    }

    /// Notes that the output refers to `name`, and gives the name to do that by.
    #[inline]
    pub fn refer<'n>(&mut self, name: Name<'n>) -> Name<'n> {
        let Name::Global(id) = name else { return name };
        self.referenced.push(id);
        let is_use = match self.function {
            Some(own) => own != id || self.is_in_code,
            // The target's own tables serve the code.
            None => self.named_by_code.get(id.index()) == Some(&true),
        };
        if is_use && self.assembly.emitter.has_local_alias(id) { Name::LocalAlias(id) } else { name }
    }

    fn align_loop(&mut self, alignment: u64) {
        match &mut self.encoder {
            Some(encoder) => encoder.align_loop(alignment),
            None => _ = self.assembly.write("\t.p2align ").number(alignment.ilog2()).write("\n"),
        }
    }

    /// Follows the function's `count` instructions. In an object, this gives its branches their final sizes.
    fn end_code(&mut self, count: usize) {
        self.mark(count);
        let savings = self.encoder.as_mut().map(Encoder::settle_code).unwrap_or_default();
        self.debug = self.encode_debug_information(&savings);
    }
}

impl<'a> Host<'a> {
    pub(crate) fn out(&mut self) -> &mut Writer<'a> {
        self.writer.as_mut().expect("the function is being written")
    }

    fn define(&mut self, symbol: Symbol) -> Result<(), Failure> {
        let name = name_of(self.emitter, self.id, self.function, symbol)?;
        self.writer.iter_mut().for_each(|writer| writer.sink().define(name));
        Ok(())
    }

    fn local_name(&self, id: GlobalId, kind: LocalKind, symbol: Symbol) -> Name<'static> {
        Name::Local(kind, id.index() as u32, symbol.index() as u32)
    }

    /// Writes the function whose body `view` shows.
    pub fn write_function(&mut self, view: &View<'_>, memory: &mut WriterMemory) -> Result<FunctionOutput, Failure> {
        let (emitter, id, count) = (self.emitter, view.body.function(), self.function.code.instructions.len());
        let WriterMemory { encodings, buffers } = memory;
        if let Some(encoder) = &mut self.writer.insert(Writer::new(emitter, Some(view), count)).encoder {
            encoder.start_function(buffers, count * emitter.style.instruction_size as usize);
        }
        let (mut personality, frame_symbol) = (None, self.start_debug_information(view)?);
        if view.body.marks().associated.is_some() {
            return Err("the metadata `associated` is not supported on a function".into());
        }
        if emitter.has_own_syntax() {
            self.refuse_type_words(view, "this target's output has no place in front of a function")?;
            self.call(|emit, host| emit.start_function(host))?;
            self.out().mark_entry();
            self.write_code(view, false, encodings)?;
            self.out().end_code(count);
            self.call(|emit, host| emit.end_function(host))?;
        } else {
            personality = self.write_elf_function(view, id, encodings)?;
        }
        let Writer { mut assembly, encoder, mut referenced, once, file_numbers, debug, .. } =
            self.writer.take().expect("it was set above");
        referenced.extend(personality);
        assembly.text.shrink_to_fit();
        let raised = self.raised.drain().collect();
        let part = encoder.map(|encoder| encoder.finish_function(buffers)).transpose()?.unwrap_or_default();
        Ok(FunctionOutput {
            text: assembly.text,
            part,
            referenced,
            once,
            raised,
            debug,
            frame_symbol,
            file_numbers,
            personality,
            executes_stack: self.function.tables.frame.has_stack_trampoline,
        })
    }

    /// Refuses a function whose type its callers would look for in vain, for this reason.
    fn refuse_type_words(&self, view: &View<'_>, reason: &str) -> Result<(), Failure> {
        let marks = view.body.marks();
        let name = marks.kcfi_type.map(|_| "kcfi_type").or(marks.sanitizer_words.map(|_| "func_sanitize"));
        name.map_or(Ok(()), |name| Err(format!("the metadata `{name}` is not supported: {reason}").into()))
    }

    /// Returns the personality routine, if the function needs one.
    fn write_elf_function(
        &mut self,
        view: &View<'_>,
        id: GlobalId,
        encodings: &mut Encodings,
    ) -> Result<Option<GlobalId>, Failure> {
        let (emitter, global) = (self.emitter, view.module.global(id));
        let header = global.function().ok_or("it is no function")?;
        let attributes = header.attributes().function();
        let has_pads = !self.function.code.call_sites.is_empty();
        let personality =
            emitter.personality(id).filter(|&routine| has_pads || !emitter.is_idle_without_table(routine));
        let unwinds = !emitter.style.flags.contains(StyleFlags::NO_UNWIND_RECORDS)
            && (!attributes.has(ir::Attribute::NO_UNWIND)
                || attributes.has(ir::Attribute::UNWIND_TABLE)
                || view.body.subprogram().is_some()
                || has_pads
                || personality.is_some());
        let personality = personality.filter(|_| unwinds);
        let [start, end, table] = [(); 3].map(|()| self.function.tables.label());
        let [start_name, table_name] = [start, table].map(|label| self.local_name(id, LocalKind::Label, label));

        let type_words = type_words(view);
        let least = if type_words.is_empty() { 1 } else { 4 };
        let alignment = global.alignment.unwrap_or(1).max(emitter.style.function_alignment.into()).max(least);
        let (room, section) = (self.patch_room(view)?, self.out().function_section.clone().ok_or("it is no function")?);
        let sink = self.out().sink();
        sink.section(&section, alignment);
        emitter.declare(sink, id);
        self.out().mark_start();
        let sink = self.out().sink();
        match header.prefix {
            Some(prefix) => write_contents(sink, &Contents::of(view, prefix)?),
            // The entry stays aligned.
            None if !type_words.is_empty() => sink.zeros((type_words.len() as u64).wrapping_neg() & (alignment - 1)),
            None => {}
        }
        if !type_words.is_empty() {
            sink.bytes(&type_words);
        }
        if room.before != 0 {
            self.refuse_type_words(view, "the room to patch the function takes their place")?;
            self.write_patch_room(&room, true)?;
        }
        let sink = self.out().sink();
        sink.define(start_name);
        if unwinds {
            sink.start_unwind(personality.map(|routine| Handler { routine, table: table_name }));
        }
        self.out().mark_entry();
        self.call(|emit, host| emit.start_function(host))?;
        // The target has put the function's symbol elsewhere, so that names a descriptor. A trampoline is then one too.
        if self.out().has_changed_section {
            self.refuse_type_words(view, "in this ABI a function's address is that of a descriptor")?;
            self.function.tables.frame.has_stack_trampoline = false;
        }
        self.write_patch_room(&room, false)?;
        if let Some(prologue) = header.prologue {
            write_contents(self.out().sink(), &Contents::of(view, prologue)?);
        }
        self.write_code(view, unwinds, encodings)?;
        self.call(|emit, host| emit.end_function(host))?;
        let count = self.function.code.instructions.len();
        self.out().end_code(count);
        if personality.is_some() {
            self.define(end)?;
        }
        let sink = self.out().sink();
        sink.declare(Name::Global(id), Fact::SizeFrom(start_name));
        if unwinds {
            sink.end_unwind();
        }

        self.write_tables(id);
        self.write_patch_record(view, &room);
        if let (Some(writer), Some(_)) = (&mut self.writer, personality) {
            let tables = &mut self.function.tables;
            let fresh = &mut || Name::Local(LocalKind::Label, id.index() as u32, tables.label().index() as u32);
            let labels = TableLabels { table: table_name, code_start: start, code_end: end, fresh };
            let infos = emitter.write_exception_table(writer.sink(), view, &self.function.code.call_sites, labels);
            writer.referenced.extend(infos);
        }
        Ok(personality)
    }

    fn write_tables(&mut self, id: GlobalId) {
        let Some(writer) = &mut self.writer else { return };
        let is_with_code = self.emitter.style.flags.contains(StyleFlags::TABLES_WITH_CODE);
        let (own, sink) = (writer.function_section.as_ref().filter(|_| is_with_code).cloned(), writer.sink());
        let name = |kind, index: usize| Name::Local(kind, id.index() as u32, index as u32);
        for (index, entry) in self.function.tables.pool.iter().enumerate() {
            let usual = Section::for_constant(entry.bytes.len() as u64, entry.alignment);
            sink.section(own.as_ref().unwrap_or(&usual), entry.alignment);
            sink.define(name(LocalKind::Pool, index));
            sink.bytes(&entry.bytes);
        }
        for (index, labels) in self.function.code.jump_tables.iter().enumerate() {
            let table = name(LocalKind::JumpTable, index);
            sink.section(own.as_ref().unwrap_or(&self.emitter.table_section(id, ".rodata")), 4);
            sink.define(table);
            labels.iter().for_each(|label| {
                sink.address(4, Expression::difference(name(LocalKind::Label, label.index()), table))
            });
        }
    }

    fn write_code(&mut self, view: &View<'_>, unwinds: bool, encodings: &mut Encodings) -> Result<(), Failure> {
        self.define_lost_blocks(view);
        let is_marked = self.out().marker.is_some();
        let repeats = self.emitter.format.is_some()
            && self.emitter.style.flags.contains(StyleFlags::REPEATABLE_CODE)
            && !self.function.is_optimized;
        if repeats {
            encodings.expect(self.function.code.instructions.len());
        }
        // The target's hooks borrow the whole host, and no service that they may call here reads an operand.
        let all_operands = std::mem::take(&mut self.function.operands);
        self.out().is_in_code = true;
        for position in 0..self.function.code.instructions.len() {
            let instruction = self.function.code.instructions[position];
            self.position = position;
            let operands = &all_operands[instruction.operands.range()];
            if is_marked {
                self.out().mark(position);
            }
            match instruction.opcode {
                Instruction::LABEL => self.define(Symbol(operands[0].id))?,
                Instruction::UNWIND if unwinds => self.write_unwind(operands)?,
                Instruction::UNWIND => {}
                Instruction::ALIGN => self.out().align_loop(operands[0].value as u64),
                opcode => match repeats {
                    true => self.write_repeatable(encodings, &instruction, operands),
                    false => self.write_instruction(opcode, operands),
                }
                .map_err(|failure| failure.at(self.function.input_location(instruction.origin.location)))?,
            }
        }
        self.function.operands = all_operands;
        self.out().is_in_code = false;
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn write_instruction(&mut self, opcode: Instruction, operands: &[Operand]) -> Result<(), Failure> {
        if let Some(encode) = self.encode.filter(|_| self.emitter.format.is_some()) {
            return self.call(|_, host| encode.encode(host, opcode, operands.into()));
        }
        self.out().assembly.write("\t");
        self.call(|emit, host| emit.print(host, opcode, operands.into()))?;
        self.out().assembly.write("\n");
        Ok(())
    }

    /// A block whose address is taken needs a label even if it was found unreachable.
    fn define_lost_blocks(&mut self, view: &View<'_>) {
        let function = view.body.function().index() as u32;
        let addresses = &self.function.tables.block_addresses;
        if addresses.is_empty() && view.body.address_taken_blocks().is_empty() {
            return;
        }
        let own = addresses.iter().filter(|address| address.function == function).map(|address| address.block);
        let mut lost: std::collections::BTreeSet<u32> =
            view.body.address_taken_blocks().iter().map(|block| block.index() as u32).chain(own).collect();
        for label in
            self.function.code.instructions.iter().filter(|instruction| instruction.opcode == Instruction::LABEL)
        {
            let symbol = Symbol(self.function.operands_of(label)[0].id);
            if let (SymbolKind::BLOCK_ADDRESS, Some(address)) = (symbol.kind(), addresses.get(symbol.index())) {
                lost.remove(&address.block);
            }
        }
        lost.into_iter()
            .for_each(|block| self.out().sink().define(Name::Local(LocalKind::BlockAddress, function, block)));
    }

    fn write_unwind(&mut self, operands: &[Operand]) -> Result<(), Failure> {
        let dwarf = |register: usize| {
            let number = self.description.registers().get(register).and_then(|facts| facts.dwarf);
            number.ok_or_else(|| {
                Failure::plugin(format!("an unwind record names register {register}, which has no DWARF number"))
            })
        };
        let (rule, register) = (UnwindRule(operands[0].value as u8), dwarf(operands[1].id as usize)?);
        let number =
            if rule == UnwindRule::SAVED_IN { dwarf(operands[2].value as usize)?.into() } else { operands[2].value };
        self.out().sink().unwind(rule, register, number);
        Ok(())
    }
}

/// The words in front of a function by which a checked call knows its type.
fn type_words(view: &View<'_>) -> Vec<u8> {
    let (marks, is_big_endian) = (view.body.marks(), view.module.layout().is_big_endian());
    let words = marks.kcfi_type.into_iter().chain(marks.sanitizer_words.into_iter().flatten());
    words.flat_map(|word| if is_big_endian { word.to_be_bytes() } else { word.to_le_bytes() }).collect()
}
