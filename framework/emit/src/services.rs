//! The services that a target calls from allocation on. Each checks what it is given.

use std::panic::{AssertUnwindSafe, catch_unwind};

use abi_stable::sabi_trait::TD_Opaque;
use abi_stable::std_types::{ROption, RSlice, RStr, RString, RVec, Tuple2};
use rustc_hash::FxHashMap;
use tenon_abi::{
    self as abi, Anchor, Answer, DataAddress, Declaration, EmissionHandle, FrameLayout, FrameNeeds, GlobalFacts,
    Instruction, Operand, OperandKind, Outcome, RawSignature, Register, RegisterClass, Relocation, SectionFlags,
    Symbol, SymbolFacts, SymbolFlags, SymbolKind, Text, UnwindRule, panic_message,
};
use tenon_ir::{GlobalId, GlobalKind};
use tenon_machine::{BlockAddress, Description, Failure, Function};
use tenon_values::{Base, Contents, OwnedSignature};

use crate::Emitter;
use crate::object::Encoder;
use crate::sink::{Expression, Fact, LocalKind, Name, Section, Sink};
use crate::writer::Writer;

/// What a target's hook works on. Outside any function, `function` is an empty one.
pub(crate) struct Host<'a> {
    pub emitter: &'a Emitter<'a>,
    pub description: &'a Description,
    pub emit: &'a abi::EmitBox,
    pub encode: Option<&'a abi::EncodeBox>,
    pub id: Option<GlobalId>,
    pub function: &'a mut Function,
    pub raised: &'a mut FxHashMap<u32, i64>,
    /// Present while printing.
    pub writer: Option<Writer<'a>>,
    /// The position of the instruction being written.
    pub position: usize,
    /// Which globals the functions name; empty until they are all done.
    pub referenced: &'a [bool],
    /// How many services have been called, other than for bytes, a slot's address and what cannot fail.
    pub requests: u32,
    signature: OwnedSignature,
    failure: Option<Failure>,
}

/// What `symbol` of the function `id` is called throughout the module.
#[inline(always)]
pub(crate) fn name_of<'a>(
    emitter: &Emitter<'_>,
    id: Option<GlobalId>,
    function: &'a Function,
    symbol: Symbol,
) -> Result<Name<'a>, Failure> {
    let (tables, index) = (&function.tables, symbol.index());
    let number = id.map_or(u32::MAX, |id| id.index() as u32);
    let local = |kind, count: usize| (index < count).then_some(Name::Local(kind, number, index as u32));
    let name = match symbol.kind() {
        SymbolKind::GLOBAL => (index < emitter.module.globals().len()).then(|| Name::Global(GlobalId::new(index))),
        SymbolKind::EXTERNAL => tables.externals.get(index).map(|name| {
            emitter.module.find_global(name.as_bytes()).map_or(Name::External(name.as_bytes()), Name::Global)
        }),
        SymbolKind::POOL => local(LocalKind::Pool, tables.pool.len()),
        SymbolKind::JUMP_TABLE => local(LocalKind::JumpTable, tables.jump_tables.len()),
        SymbolKind::LABEL => local(LocalKind::Label, tables.label_count as usize),
        SymbolKind::BLOCK_ADDRESS => {
            tables.block_addresses.get(index).map(|at| Name::Local(LocalKind::BlockAddress, at.function, at.block))
        }
        _ => None,
    };
    name.ok_or_else(|| missing(symbol))
}

#[cold]
fn missing(symbol: Symbol) -> Failure {
    Failure::plugin(format!("there is no symbol {:?} {}", symbol.kind(), symbol.index()))
}

fn check_alignment(alignment: u64) -> Result<(), Failure> {
    alignment
        .is_power_of_two()
        .then_some(())
        .ok_or_else(|| Failure::plugin(format!("it asked for an alignment of {alignment}")))
}

impl<'a> Host<'a> {
    #[inline]
    pub fn new(
        emitter: &'a Emitter<'a>,
        target: crate::Backend<'a>,
        id: Option<GlobalId>,
        function: &'a mut Function,
        raised: &'a mut FxHashMap<u32, i64>,
    ) -> Self {
        let crate::Backend { description, emit, encode, .. } = target;
        Self {
            emitter,
            description,
            emit,
            encode,
            id,
            function,
            raised,
            writer: None,
            position: 0,
            requests: 0,
            referenced: &[],
            signature: OwnedSignature::default(),
            failure: None,
        }
    }

    /// Calls a hook of the target. If a service failed, that is the error, whatever the hook made of it.
    #[inline]
    pub fn call<T>(
        &mut self,
        hook: impl FnOnce(&abi::EmitBox, EmissionHandle<'_>) -> Outcome<T>,
    ) -> Result<T, Failure> {
        match hook(self.emit, EmissionHandle::from_ptr(&mut *self, TD_Opaque)) {
            Outcome::ROk(value) => self.failure.take().map_or(Ok(value), Err),
            Outcome::RErr(message) => Err(self.failure.take().unwrap_or_else(|| Failure::from_hook(message))),
        }
    }

    #[inline]
    pub fn answer<T>(&mut self, service: impl FnOnce(&mut Self) -> Result<T, Failure>) -> Answer<T> {
        self.requests = self.requests.wrapping_add(1);
        let result = catch_unwind(AssertUnwindSafe(|| service(self)));
        let result = result.unwrap_or_else(|payload| Err(Failure::internal(panic_message(&*payload))));
        result.map_err(|failure| self.failure = Some(failure)).ok().into()
    }

    pub fn global_id(&self, symbol: Symbol) -> Result<GlobalId, Failure> {
        match name_of(self.emitter, self.id, self.function, symbol)? {
            Name::Global(id) => Ok(id),
            _ => Err(Failure::plugin("it took a symbol for a global that is none")),
        }
    }

    fn symbol_of(&mut self, base: Base) -> Symbol {
        match base {
            Base::Global(id) => Symbol::new(SymbolKind::GLOBAL, id.index()),
            Base::Block(function, block) => self
                .function
                .tables
                .block_address(BlockAddress { function: function.index() as u32, block: block.index() as u32 }),
        }
    }

    /// Runs `work` on the writer, with a way to name symbols.
    #[inline]
    pub fn writing(
        &mut self,
        work: impl for<'n> FnOnce(
            &mut Writer<'a>,
            &dyn Fn(Symbol) -> Result<Name<'n>, Failure>,
            &'n (),
        ) -> Result<(), Failure>,
    ) -> Answer<()> {
        self.answer(|host| {
            let writer =
                host.writer.as_mut().ok_or_else(|| Failure::plugin("it printed while no text was being written"))?;
            work(writer, &|symbol| name_of(host.emitter, host.id, host.function, symbol), &())
        })
    }

    #[cold]
    #[inline(never)]
    fn refuse_text(&mut self) -> Answer<()> {
        self.writing(|writer, _, _| writer.text().map(drop))
    }

    #[inline]
    pub fn encoder(&mut self) -> Result<&mut Encoder<'a>, Failure> {
        self.writer.as_mut().ok_or_else(|| Failure::plugin("no object is being written"))?.object()
    }

    pub fn encoding<T>(&mut self, work: impl FnOnce(&mut Encoder<'a>) -> T) -> Answer<T> {
        self.answer(|host| host.encoder().map(work))
    }

    fn append_checked(&mut self, opcode: Instruction, operands: &[Operand]) -> Result<(), Failure> {
        if self.function.code.origin.is_none() {
            return Err(Failure::plugin("it appended an instruction where it may not"));
        }
        let is_label = matches!(operands, [label] if label.kind == OperandKind::SYMBOL);
        let is_known = match opcode {
            Instruction::LABEL => is_label,
            Instruction::UNWIND => operands.len() == 3,
            _ => opcode.index() < self.description.instruction_count(),
        };
        if !is_known {
            return Err(Failure::plugin(format!("it appended instruction {}, which is not in its table", opcode.0)));
        }
        self.function.push_final(self.description, opcode, operands);
        Ok(())
    }
}

impl abi::Emission for Host<'_> {
    fn function(&mut self) -> Answer<Symbol> {
        self.answer(|host| {
            Ok(Symbol::new(
                SymbolKind::GLOBAL,
                host.id.ok_or_else(|| Failure::plugin("no function is being emitted"))?.index(),
            ))
        })
    }

    fn symbol_count(&mut self, kind: SymbolKind) -> Answer<u32> {
        let tables = &self.function.tables;
        let count = match kind {
            SymbolKind::GLOBAL => self.emitter.module.globals().len(),
            SymbolKind::EXTERNAL => tables.externals.len(),
            SymbolKind::POOL => tables.pool.len(),
            SymbolKind::JUMP_TABLE => tables.jump_tables.len(),
            SymbolKind::BLOCK_ADDRESS => tables.block_addresses.len(),
            SymbolKind::LABEL => tables.label_count as usize,
            _ => 0,
        };
        Answer::RSome(count as u32)
    }

    fn symbol_facts(&mut self, symbol: Symbol) -> Answer<SymbolFacts> {
        self.answer(|host| {
            let own = SymbolFlags::DEFINED | SymbolFlags::LOCAL | SymbolFlags::INTERNAL | SymbolFlags::CONSTANT;
            let plain = SymbolFacts { flags: own, alignment: 1, ..SymbolFacts::default() };
            Ok(match name_of(host.emitter, host.id, host.function, symbol)? {
                Name::Global(id) | Name::LocalAlias(id) => host.emitter.facts(id),
                Name::External(_) => SymbolFacts { flags: SymbolFlags::FUNCTION, ..plain },
                Name::Local(LocalKind::Pool, _, index) => {
                    let entry = &host.function.tables.pool[index as usize];
                    SymbolFacts { alignment: entry.alignment, size: entry.bytes.len() as u64, ..plain }
                }
                Name::Local(..) => plain,
            })
        })
    }

    fn symbol_name(&mut self, symbol: Symbol) -> Answer<RVec<u8>> {
        self.answer(|host| {
            let mut text = crate::assembly::Assembly::new(host.emitter, Vec::new());
            let name = name_of(host.emitter, host.id, host.function, symbol)?;
            // A function that writes its own header does not thereby need a declaration.
            let is_own = matches!(name, Name::Global(id) if Some(id) == host.id);
            text.name(host.writer.as_mut().filter(|_| !is_own).map_or(name, |writer| writer.refer(name)));
            Ok(text.text.into())
        })
    }

    fn global(&mut self, symbol: Symbol) -> Answer<GlobalFacts> {
        self.answer(|host| {
            let id = host.global_id(symbol)?;
            Ok(host.emitter.global_facts(id, host.referenced.get(id.index()) == Some(&true)))
        })
    }

    fn signature(&mut self, symbol: Symbol) -> Answer<RawSignature<'_>> {
        let found = self.answer(|host| {
            let id = host.global_id(symbol)?;
            Ok(host.signature.set_function(&host.emitter.module.view(), id)?)
        });
        found.map(|()| self.signature.borrow().into())
    }

    fn attribute(&mut self, symbol: Symbol, parameter: ROption<u32>, key: RStr<'_>) -> Answer<ROption<RString>> {
        self.answer(|host| {
            let module = host.emitter.module;
            let attributes = match (&module.global(host.global_id(symbol)?).kind, parameter.into_option()) {
                (GlobalKind::Function(function), None) => function.attributes().function(),
                (GlobalKind::Function(function), Some(position)) => function.attributes().parameter(position as usize),
                (GlobalKind::Variable(variable), None) => &variable.attributes,
                _ => return Ok(ROption::RNone),
            };
            let found = module.view().string_attribute(attributes, &key);
            Ok(host.function.tables.read(&key, found).map(RString::from).into())
        })
    }

    fn contents(&mut self, symbol: Symbol) -> Answer<Tuple2<RVec<u8>, RVec<DataAddress>>> {
        self.answer(|host| {
            if let (SymbolKind::POOL, Some(entry)) = (symbol.kind(), host.function.tables.pool.get(symbol.index())) {
                return Ok(Tuple2(entry.bytes.to_vec().into(), RVec::new()));
            }
            let module = host.emitter.module;
            let global = module.global(host.global_id(symbol)?);
            let value = global.variable().and_then(|variable| variable.initializer);
            let contents = value.map_or_else(|| Ok(Contents::default()), |value| Contents::of(&module.view(), value));
            let contents = contents.map_err(|fault| format!("cannot emit {}: {fault}", global.display_name()))?;
            let addresses = contents.addresses.iter().map(|address| DataAddress {
                offset: address.offset,
                size: address.size,
                address_space: address.space,
                symbol: host.symbol_of(address.symbol),
                minus: address.minus.map_or(Symbol::NONE, |minus| host.symbol_of(minus)),
                addend: address.addend,
            });
            Ok(Tuple2(contents.bytes.into(), addresses.collect()))
        })
    }

    fn jump_table(&mut self, symbol: Symbol) -> Answer<RVec<Symbol>> {
        self.answer(|host| {
            let labels =
                host.function.code.jump_tables.get(symbol.index()).filter(|_| symbol.kind() == SymbolKind::JUMP_TABLE);
            Ok(labels.ok_or_else(|| Failure::plugin("it asked for a jump table that is not there"))?.clone().into())
        })
    }

    fn module_flag(&mut self, key: RStr<'_>) -> Answer<ROption<i64>> {
        self.answer(|host| {
            let found = host.emitter.module.integer_flag(&key).map_err(|error| error.to_string())?;
            Ok(host.function.tables.read(&key, found).map(u64::cast_signed).into())
        })
    }

    fn module_assembly(&mut self) -> Answer<RVec<u8>> {
        Answer::RSome(self.emitter.module.assembly.clone().into())
    }

    fn text(&mut self, text: Text) -> Answer<RStr<'_>> {
        let found = self.function.tables.text(text);
        if found.is_none() {
            self.failure = Some(Failure::plugin(format!("there is no text {}", text.0)));
        }
        found.map(RStr::from).into()
    }

    fn variable(&mut self, key: u32) -> Answer<i64> {
        Answer::RSome(self.function.tables.variable(key))
    }

    fn set_variable(&mut self, key: u32, value: i64) -> Answer<()> {
        self.function.tables.set_variable(key, value);
        Answer::RSome(())
    }

    fn raise(&mut self, key: u32, value: i64) -> Answer<i64> {
        let number = self.raised.entry(key).or_insert(0);
        *number = value.max(*number);
        Answer::RSome(*number)
    }

    fn external(&mut self, name: RStr<'_>) -> Answer<Symbol> {
        Answer::RSome(match self.emitter.module.find_global(name.as_bytes()) {
            Some(id) => Symbol::new(SymbolKind::GLOBAL, id.index()),
            None => self.function.tables.external(&name),
        })
    }

    fn label(&mut self) -> Answer<Symbol> {
        Answer::RSome(self.function.tables.label())
    }

    fn virtual_count(&mut self, class: RegisterClass) -> Answer<u32> {
        Answer::RSome(self.function.frame_plan.virtual_counts.get(class.index()).copied().unwrap_or(0))
    }

    fn mentions(&mut self, register: Register) -> Answer<bool> {
        Answer::RSome(self.function.frame_plan.mentioned.contains(register.index()))
    }

    fn frame(&mut self) -> Answer<Tuple2<FrameNeeds, FrameLayout>> {
        Answer::RSome(Tuple2(self.function.frame_plan.needs, self.function.frame_plan.layout))
    }

    fn saved_registers(&mut self) -> Answer<RVec<Register>> {
        Answer::RSome(self.function.frame_plan.saved_registers(self.description).collect())
    }

    fn slot_address(&mut self, operand: Operand) -> Answer<Anchor> {
        match self.function.anchor_of(operand) {
            Some(anchor) => Answer::RSome(anchor),
            None => self.answer(|_| Err(Failure::plugin("it asked for the address of a slot that is not there"))),
        }
    }

    fn append(&mut self, instruction: Instruction, operands: RSlice<'_, Operand>) -> Answer<()> {
        self.answer(|host| host.append_checked(instruction, &operands))
    }

    fn unwind(&mut self, rule: UnwindRule, register: Register, number: i64) -> Answer<()> {
        let operands = [Operand::immediate(rule.0.into()), Operand::register(register), Operand::immediate(number)];
        self.answer(|host| host.append_checked(Instruction::UNWIND, &operands))
    }

    #[inline]
    fn write(&mut self, text: RSlice<'_, u8>) -> Answer<()> {
        // The commonest request by far, and one that cannot panic.
        let Some(Ok(assembly)) = self.writer.as_mut().map(Writer::text) else { return self.refuse_text() };
        assembly.write(text.as_slice());
        Answer::RSome(())
    }

    fn write_symbol(&mut self, symbol: Symbol) -> Answer<()> {
        self.writing(|writer, name, _| {
            let name = writer.refer(name(symbol)?);
            writer.text()?.name(name);
            Ok(())
        })
    }

    fn write_once(&mut self, text: RSlice<'_, u8>) -> Answer<()> {
        self.writing(|writer, _, _| {
            writer.text()?;
            writer.once.push(text.to_vec());
            Ok(())
        })
    }

    fn unique(&mut self) -> Answer<u64> {
        let function = self.id.map_or(0, |id| id.index() as u64 + 1);
        Answer::RSome(function * (1 << 32) + self.position as u64)
    }

    fn section(&mut self, name: RStr<'_>, flags: SectionFlags, alignment: u64) -> Answer<()> {
        self.writing(|writer, _, _| {
            check_alignment(alignment)?;
            writer.has_changed_section = true;
            let own = writer.function_section.clone().filter(|_| name.is_empty());
            writer.sink().section(
                &own.unwrap_or_else(|| Section::new(if name.is_empty() { ".text" } else { &name }, flags)),
                alignment,
            );
            Ok(())
        })
    }

    fn define(&mut self, symbol: Symbol) -> Answer<()> {
        self.writing(|writer, name, _| name(symbol).map(|name| writer.sink().define(name)))
    }

    #[inline]
    fn data(&mut self, bytes: RSlice<'_, u8>) -> Answer<()> {
        // Each instruction of an object comes this way, and nothing here can panic.
        let Some(encoder) = self.writer.as_mut().and_then(|writer| writer.encoder.as_mut()) else {
            return self.writing(|writer, _, _| {
                writer.assembly.bytes(&bytes);
                Ok(())
            });
        };
        encoder.bytes(&bytes);
        Answer::RSome(())
    }

    fn address(&mut self, size: u32, symbol: Symbol, minus: Symbol, addend: i64) -> Answer<()> {
        self.writing(|writer, name, _| {
            if !matches!(size, 1 | 2 | 4 | 8) {
                return Err(Failure::plugin(format!("it asked for an address of {size} bytes")));
            }
            let minus = (minus != Symbol::NONE).then(|| name(minus)).transpose()?;
            let symbol = writer.refer(name(symbol)?);
            writer.sink().address(size, Expression { symbol, minus, addend });
            Ok(())
        })
    }

    fn is_object(&mut self) -> Answer<bool> {
        Answer::RSome(self.emitter.format.is_some())
    }

    fn relocate(&mut self, relocation: Relocation, symbol: Symbol, minus: Symbol, addend: i64) -> Answer<()> {
        self.answer(|host| host.add_relocation(relocation, [symbol, minus], addend))
    }

    fn declare(&mut self, symbol: Symbol, fact: Declaration, second: Symbol, number: i64) -> Answer<()> {
        self.writing(|writer, name, _| {
            if fact == Declaration::UNSPLIT {
                let (size, boundary) = (u64::from(number as u32), number as u64 >> 32);
                if !boundary.is_power_of_two() || !(size..=64).contains(&boundary) {
                    return Err(Failure::plugin(format!("it asked to keep {size} bytes within {boundary}")));
                }
                writer.object()?.keep_within(size, boundary);
                return Ok(());
            }
            let fact = match (fact, (second != Symbol::NONE).then(|| name(second)).transpose()?) {
                (Declaration::TARGET_BITS, _) => Fact::TargetBits(number as u8),
                (Declaration::SIZE, None) => Fact::Size(number as u64),
                (Declaration::SIZE, Some(start)) => Fact::SizeFrom(start),
                (Declaration::EQUAL, second) => Fact::Equal(second, number),
                (Declaration::COMMON, _) => Fact::Common { size: 0, alignment: number as u64 },
                _ => Fact::Is(fact),
            };
            writer.object()?.declare(name(symbol)?, fact);
            Ok(())
        })
    }

    fn object_section(&mut self, name: RStr<'_>, flags: SectionFlags, entry_size: u64, group: RStr<'_>) -> Answer<()> {
        let group = (!group.is_empty()).then(|| (group.as_bytes().to_vec(), true));
        self.encoding(|encoder| encoder.enter(&Section { entry_size, ..Section::new(&name, flags) }, group))
    }

    fn align(&mut self, alignment: u64) -> Answer<u64> {
        self.answer(|_| check_alignment(alignment)).and_then(|()| {
            self.encoding(|encoder| {
                encoder.align(alignment);
                encoder.offset()
            })
        })
    }

    fn unwind_record(&mut self, starts: bool) -> Answer<u16> {
        let stack_pointer = self.emitter.format.map_or(0, |format| format.facts.stack_pointer);
        self.encoding(|encoder| if starts { encoder.start_unwind(None) } else { encoder.end_unwind() })
            .map(|()| stack_pointer)
    }

    fn unwind_rule(&mut self, rule: UnwindRule, register: u16, number: i64) -> Answer<()> {
        self.encoding(|encoder| encoder.unwind(rule, register, number))
    }
}
