//! Instructions in text. Each parser pushes its operands in the order that `operation` documents.

use smallvec::SmallVec;

use super::attributes::Place;
use super::token::Kind;
use super::types::is_type_keyword;
use super::{Parser, metadata};
use crate::body::CallRecord;
use crate::error::ensure;
use crate::ids::Span;
use crate::{
    AtomicOperation, AttributeList, Attributes, CallingConvention, Flags, Instruction, InstructionId, Opcode, Ordering,
    Result, TailKind, TypeId, Value,
};

impl Parser<'_, '_> {
    /// Parses a value of a known type as the next operand.
    #[inline(never)]
    fn operand(&mut self, ty: TypeId) -> Result<()> {
        let value = self.value(ty)?;
        self.builder.code.operands.push(value);
        Ok(())
    }

    /// Parses a type and a value as the next operand.
    #[inline(never)]
    fn typed_operand(&mut self) -> Result<TypeId> {
        let ty = self.ty()?;
        ensure!(ty != TypeId::LABEL && ty != TypeId::VOID, "a label or `void` is no value");
        let value = self.value(ty)?;
        self.builder.code.operands.push(value);
        Ok(ty)
    }

    fn typed_operands(&mut self, count: usize) -> Result<()> {
        self.typed_operand()?;
        (1..count).try_for_each(|_| self.lexer.expect(b',').and_then(|()| self.typed_operand().map(drop)))
    }

    /// Parses `label %name` as the next operand.
    #[inline]
    fn target(&mut self) -> Result<()> {
        self.lexer.expect_word("label")?;
        self.operand(TypeId::LABEL)
    }

    fn target_list(&mut self) -> Result<()> {
        self.lexer.expect(b'[')?;
        self.list(b']', Self::target)
    }

    /// Takes a comma, and returns whether something other than an attachment follows it.
    #[inline]
    fn more(&mut self) -> bool {
        self.lexer.eat(b',') && !self.lexer.is_at(Kind::Metadata)
    }

    /// Parses an opcode and the marker before a `call`, if a word is next.
    #[inline(always)]
    pub(super) fn opcode(&mut self) -> Result<Option<(Opcode, TailKind)>> {
        // Trying these in turn is quicker than making a token.
        macro_rules! try_first {
            ($($opcode:ident)*) => {$(
                if self.lexer.eat_word(Opcode::$opcode.name()) {
                    return Ok(Some((Opcode::$opcode, TailKind::None)));
                }
            )*};
        }
        try_first!(Call Br Load Store GetElementPtr Phi ICmp Add);
        let Some(token) = self.lexer.eat_kind(Kind::Word) else { return Ok(None) };
        if let Some(opcode) = Opcode::from_name(token.text) {
            return Ok(Some((opcode, TailKind::None)));
        }
        let tail =
            TailKind::from_name(token.text).ok_or_else(|| token.error(format!("unknown instruction {token}")))?;
        self.lexer.expect_word("call").map(|()| Some((Opcode::Call, tail)))
    }

    /// Parses an instruction after its opcode. A call to a debug intrinsic gives `None`.
    #[inline(always)]
    pub(super) fn instruction(
        &mut self,
        opcode: Opcode,
        tail: TailKind,
        offset: usize,
        whole_source: &[u8],
    ) -> Result<Option<InstructionId>> {
        let mut instruction = Instruction::new(opcode, offset);
        instruction.variant = tail as u8;
        self.modifiers(&mut instruction)?;
        match opcode {
            Opcode::Call | Opcode::Invoke | Opcode::CallBr => return self.call(instruction, whole_source),
            Opcode::Load | Opcode::Store | Opcode::CmpXchg | Opcode::AtomicRmw | Opcode::Fence => {
                self.memory_access(&mut instruction)?;
            }
            Opcode::GetElementPtr => {
                instruction.extra = self.ty()?.0;
                self.lexer.expect(b',')?;
                let (base, mut is_scalar) = (self.typed_operand()?, true);
                while self.more() {
                    is_scalar &= self.typed_operand()?.is_usual_scalar();
                }
                if is_scalar {
                    instruction.ty = base;
                }
            }
            Opcode::Phi => self.phi(&mut instruction)?,
            Opcode::Alloca => self.alloca(&mut instruction)?,
            Opcode::FNeg | Opcode::Freeze | Opcode::Resume => self.typed_operands(1)?,
            Opcode::ExtractElement => self.typed_operands(2)?,
            Opcode::Select | Opcode::InsertElement | Opcode::ShuffleVector => self.typed_operands(3)?,
            Opcode::ExtractValue | Opcode::InsertValue => {
                self.typed_operands(if opcode == Opcode::InsertValue { 2 } else { 1 })?;
                let mut indices = SmallVec::<[u32; 4]>::new();
                while self.more() {
                    indices.push(self.lexer.unsigned()?.try_into().unwrap_or(u32::MAX));
                }
                instruction.extra = self.builder.indices(&indices);
            }
            Opcode::VaArg => {
                self.typed_operand()?;
                self.lexer.expect(b',')?;
                instruction.ty = self.ty()?;
            }
            Opcode::LandingPad => {
                instruction.ty = self.ty()?;
                instruction.flags.set(Flags::CLEANUP, self.lexer.eat_word("cleanup"));
                while self.lexer.eat_word("catch") || self.lexer.eat_word("filter") {
                    self.typed_operand()?;
                }
            }
            Opcode::CatchSwitch | Opcode::CatchPad | Opcode::CatchRet | Opcode::CleanupPad | Opcode::CleanupRet => {
                self.funclet(opcode)?;
            }
            _ if opcode.is_terminator() => self.terminator(opcode)?,
            _ if opcode.is_cast() => {
                self.typed_operand()?;
                self.lexer.expect_word("to")?;
                instruction.ty = self.ty()?;
            }
            _ => {
                let ty = self.typed_operand()?;
                self.lexer.expect(b',')?;
                self.operand(ty)?;
                if opcode.is_binary() {
                    instruction.ty = ty;
                } else if ty.is_usual_scalar() {
                    instruction.ty = TypeId::I1;
                }
            }
        }
        self.builder.push(instruction).map(Some)
    }

    fn terminator(&mut self, opcode: Opcode) -> Result<()> {
        match opcode {
            Opcode::Ret => match self.ty()? {
                TypeId::VOID => Ok(()),
                ty => self.operand(ty),
            },
            Opcode::Br if self.lexer.eat_word("label") => self.operand(TypeId::LABEL),
            Opcode::Br => {
                self.typed_operand()?;
                (0..2).try_for_each(|_| self.lexer.expect(b',').and_then(|()| self.target()))
            }
            Opcode::Switch => {
                self.typed_operand()?;
                self.lexer.expect(b',')?;
                self.target()?;
                self.lexer.expect(b'[')?;
                while !self.lexer.eat(b']') {
                    self.typed_operand()?;
                    self.lexer.expect(b',')?;
                    self.target()?;
                }
                Ok(())
            }
            Opcode::IndirectBr => {
                self.typed_operand()?;
                self.lexer.expect(b',')?;
                self.target_list()
            }
            _ => Ok(()),
        }
    }

    fn funclet(&mut self, opcode: Opcode) -> Result<()> {
        self.lexer.expect_word(if matches!(opcode, Opcode::CatchRet | Opcode::CleanupRet) {
            "from"
        } else {
            "within"
        })?;
        self.operand(TypeId::TOKEN)?;
        match opcode {
            Opcode::CatchPad | Opcode::CleanupPad => {
                self.lexer.expect(b'[')?;
                return self.list(b']', |parser| parser.typed_operands(1));
            }
            Opcode::CatchRet => return self.lexer.expect_word("to").and_then(|()| self.target()),
            Opcode::CatchSwitch => self.target_list()?,
            _ => {}
        }
        self.lexer.expect_word("unwind")?;
        if self.lexer.eat_word("to") { self.lexer.expect_word("caller") } else { self.target() }
    }

    fn phi(&mut self, instruction: &mut Instruction) -> Result<()> {
        instruction.ty = self.ty()?;
        ensure!(instruction.ty != TypeId::LABEL, "a label is no value");
        let mut more = self.lexer.is(b'[');
        while more {
            self.lexer.expect(b'[')?;
            self.operand(instruction.ty)?;
            self.lexer.expect(b',')?;
            self.operand(TypeId::LABEL)?;
            self.lexer.expect(b']')?;
            more = self.more();
        }
        Ok(())
    }

    fn alloca(&mut self, instruction: &mut Instruction) -> Result<()> {
        self.lexer.eat_word("inalloca");
        self.lexer.eat_word("swifterror");
        instruction.extra = self.ty()?.0;
        let (mut count, mut space) = (None, 0);
        while self.more() {
            if self.lexer.eat_word("align") {
                instruction.alignment_log2 = self.alignment()?;
            } else if let Some(stated) = self.address_space()? {
                space = stated;
            } else {
                let ty = self.ty()?;
                count = Some(self.value(ty)?);
            }
        }
        instruction.ty = self.builder.interner.pointer_type(space)?;
        let count = count.map_or_else(|| self.builder.interner.integer(TypeId::I32, &[1], false), Ok)?;
        self.builder.code.operands.push(count);
        Ok(())
    }

    fn ordering(&mut self) -> Result<Ordering> {
        let stated = |word| Ordering::from_name(word).filter(|&ordering| ordering != Ordering::NotAtomic);
        self.lexer.expect_keyword("an atomic ordering", stated)
    }

    #[inline]
    fn memory_access(&mut self, instruction: &mut Instruction) -> Result<()> {
        let opcode = instruction.opcode;
        let is_atomic = !matches!(opcode, Opcode::Load | Opcode::Store) || self.lexer.eat_word("atomic");
        instruction.flags.set(Flags::WEAK, opcode == Opcode::CmpXchg && self.lexer.eat_word("weak"));
        instruction.flags.set(Flags::VOLATILE, self.lexer.eat_word("volatile"));
        match opcode {
            Opcode::Load => {
                instruction.ty = self.ty()?;
                self.lexer.expect(b',')?;
                self.typed_operand()?;
            }
            Opcode::Store => self.typed_operands(2)?,
            Opcode::CmpXchg => self.typed_operands(3)?,
            Opcode::AtomicRmw => {
                instruction.variant =
                    self.lexer.expect_keyword("an atomic operation", AtomicOperation::from_name)? as u8;
                self.typed_operands(2)?;
            }
            _ => {}
        }
        if is_atomic {
            if self.lexer.eat_word("syncscope") {
                self.lexer.expect(b'(')?;
                instruction.extra = self.builder.scope(&self.lexer.string()?)?;
                self.lexer.expect(b')')?;
            }
            instruction.ordering = self.ordering()?;
            if opcode == Opcode::CmpXchg {
                instruction.variant = self.ordering()? as u8;
            }
        }
        if self.more() {
            self.lexer.expect_word("align")?;
            instruction.alignment_log2 = self.alignment()?;
        }
        Ok(())
    }

    #[inline]
    fn callee(&mut self) -> Result<(TypeId, Value)> {
        let space = self.address_space()?.unwrap_or(self.builder.interner.layout.program_address_space().into());
        let ty = self.ty()?;
        if !self.lexer.eat_word("asm") {
            let pointer = self.builder.interner.pointer_type(space)?;
            return Ok((ty, self.value(pointer)?));
        }
        let mut options = 0;
        for (bit, keyword) in ["sideeffect", "alignstack", "inteldialect", "unwind"].into_iter().enumerate() {
            options |= u8::from(self.lexer.eat_word(keyword)) << bit;
        }
        let text = self.lexer.string()?;
        self.lexer.expect(b',')?;
        Ok((ty, self.builder.interner.inline_asm(&text, &self.lexer.string()?, options)?))
    }

    /// Parses an argument or the value in an operand bundle, after its type.
    #[inline(always)]
    fn argument(&mut self, ty: TypeId, whole_source: &[u8]) -> Result<Value> {
        ensure!(ty != TypeId::LABEL, "a label is no value");
        if ty == TypeId::METADATA { self.metadata_argument(whole_source) } else { self.value(ty) }
    }

    #[inline(never)]
    fn metadata_argument(&mut self, whole_source: &[u8]) -> Result<Value> {
        if self.lexer.is_at(Kind::Metadata) || self.lexer.is(b'!') {
            let node = metadata::reference(&mut self.lexer, self.symbols)?;
            return self.builder.interner.metadata_string(&metadata::argument_string(whole_source, node));
        }
        let wrapped = self.ty()?;
        self.value(wrapped)?;
        self.builder.interner.metadata_string(b"")
    }

    /// Fills a slot of the list of the call being read. Most are empty, and a list may end early.
    #[inline]
    fn set_attributes(&mut self, slot: usize, attributes: Attributes) {
        if attributes != Attributes::NONE {
            self.builder.code.attributes.resize(slot, Attributes::NONE);
            self.builder.code.attributes.push(attributes);
        }
    }

    #[inline(never)]
    fn call(&mut self, instruction: Instruction, whole_source: &[u8]) -> Result<Option<InstructionId>> {
        let (mut calling_convention, mut result_attributes) = (CallingConvention::default(), Attributes::NONE);
        let has_prefix = self.common_type().is_none() && !is_type_keyword(self.lexer.word());
        if has_prefix {
            calling_convention = self.calling_convention()?;
            self.add_attributes(Place::Result, &mut result_attributes)?;
        }
        let (ty, callee) = self.callee()?;
        if instruction.opcode == Opcode::Call
            && let Some(intrinsic) = self.builder.intrinsic(callee).filter(|intrinsic| intrinsic.is_debug())
        {
            self.debug_arguments(intrinsic, whole_source)?;
            return self.attributes(Place::Call).map(|_| None);
        }
        self.builder.code.operands.push(callee);
        let first_attributes = self.builder.code.attributes.len();
        self.builder.code.attributes.push(Attributes::NONE);
        if has_prefix {
            self.set_attributes(first_attributes + AttributeList::RESULT, result_attributes);
        }
        self.lexer.expect(b'(')?;
        let mut types = SmallVec::<[TypeId; 16]>::new();
        self.parameter_list(|parser| {
            parser.pointee = None;
            let ty = parser.ty()?;
            if ty != TypeId::METADATA && parser.may_be_at_attribute(Place::Parameter) {
                let slot = first_attributes + AttributeList::PARAMETERS + types.len();
                let attributes = parser.attributes(Place::Parameter)?;
                parser.set_attributes(slot, attributes);
            }
            let argument = parser.argument(ty, whole_source)?;
            parser.builder.code.operands.push(argument);
            types.push(ty);
            Ok(())
        })?;
        // Most calls have one group and nothing else, which needs no merging.
        if let Some(group) = self.eat_group() {
            self.builder.code.attributes[first_attributes] = *group;
        }
        if self.may_be_at_attribute(Place::Call) {
            let mut attributes = self.builder.code.attributes[first_attributes];
            self.add_attributes(Place::Call, &mut attributes)?;
            self.builder.code.attributes[first_attributes] = attributes;
        }
        self.builder.code.attributes[first_attributes].upgrade_memory();
        let function_type = match self.builder.interner.tables().function_type(ty) {
            Some(_) => ty,
            None => self.builder.signature(callee, ty, &types)?,
        };
        let argument_count = types.len() as u32;
        let attributes = Span::since(first_attributes, &self.builder.code.attributes);
        let mut record = CallRecord { function_type, calling_convention, argument_count, attributes, bundle: None };
        if self.lexer.eat(b'[') {
            self.list(b']', |parser| {
                let (tag, mut first) = (parser.lexer.string()?, None);
                parser.lexer.expect(b'(')?;
                parser.list(b')', |parser| {
                    let ty = parser.ty()?;
                    first = first.or(Some(parser.argument(ty, whole_source)?));
                    Ok(())
                })?;
                parser.builder.bundle(&mut record, &tag, first)
            })?;
        }
        if instruction.opcode != Opcode::Call {
            self.lexer.expect_word("to")?;
            self.target()?;
            if instruction.opcode == Opcode::Invoke {
                self.lexer.expect_word("unwind")?;
                self.target()?;
            } else {
                self.target_list()?;
            }
        }
        self.builder.push_call(instruction, record).map(Some)
    }
}
