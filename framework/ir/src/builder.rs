//! What both readers do with an instruction once they have its operands: derive its type, give it a default
//! alignment, upgrade a call to an old intrinsic, and patch references to values that were defined later.
//!
//! The builder checks only what it must in order to derive a type. The verifier does the rest.

use smallvec::SmallVec;

use crate::body::{Attachment, BundleRecord, CallRecord, Code};
use crate::constants::{Form, Payload};
use crate::error::{bail, ensure};
use crate::global::Globals;
use crate::ids::Span;
use crate::marks::MarkKind;
use crate::pool::Interner;
use crate::{
    AttributeList, Attributes, Error, Flags, FunctionType, Instruction, InstructionId, Intrinsic, MetadataId, Opcode,
    Operation, Result, Type, TypeId, Value, ValueKind, limits, verify,
};

/// A use of a value before its definition.
#[derive(Clone, Copy)]
pub(crate) struct Forward {
    /// The type that the use expects.
    pub ty: TypeId,
    /// The definition, or `Value::NONE` until it is met.
    pub value: Value,
    pub offset: u32,
}

/// What a kind of metadata attachment means to a back end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AttachmentKind {
    Location,
    Assignment,
    Flag(Flags),
    Kept(Attachment),
    /// It is kept only for an optimizer.
    Promise(Attachment),
    Mark(MarkKind),
    Ignored,
}

impl AttachmentKind {
    pub fn from_name(name: &[u8]) -> Self {
        match name {
            b"dbg" => Self::Location,
            b"DIAssignID" => Self::Assignment,
            b"prof" => Self::Kept(Attachment::Profile),
            b"range" => Self::Kept(Attachment::Range),
            b"llvm.loop" => Self::Kept(Attachment::Loop),
            b"callalign" => Self::Kept(Attachment::CallAlignment),
            b"tbaa" => Self::Promise(Attachment::AliasTag),
            b"nonnull" => Self::Promise(Attachment::NonNull),
            b"invariant.load" => Self::Flag(Flags::INVARIANT_LOAD),
            b"nontemporal" => Self::Flag(Flags::NON_TEMPORAL),
            b"unpredictable" => Self::Flag(Flags::UNPREDICTABLE),
            b"associated" => Self::Mark(MarkKind::Associated),
            b"kcfi_type" => Self::Mark(MarkKind::KcfiType),
            b"func_sanitize" => Self::Mark(MarkKind::FunctionSanitizer),
            b"exclude" => Self::Mark(MarkKind::Exclude),
            b"absolute_symbol" => Self::Mark(MarkKind::AbsoluteSymbol),
            b"section_prefix" => Self::Mark(MarkKind::SectionPrefix),
            b"pcsections" => Self::Mark(MarkKind::PcSections),
            _ => Self::Ignored,
        }
    }
}

/// The base-2 logarithm of an alignment in bytes.
pub(crate) fn alignment_log2(bytes: u64) -> Result<u8> {
    ensure!(bytes.is_power_of_two(), "the alignment {bytes} is not a power of two");
    ensure!(bytes <= limits::ALIGNMENT, "the alignment {bytes} is above the limit of {}", limits::ALIGNMENT);
    Ok(bytes.trailing_zeros() as u8)
}

/// Appends instructions to a body. A reader pushes an instruction's operands to `code.operands`, then the instruction.
pub(crate) struct Builder<'a> {
    pub interner: Interner<'a>,
    pub code: &'a mut Code,
    pub globals: &'a Globals<'a>,
}

impl Builder<'_> {
    #[inline(always)]
    pub fn type_of(&self, value: Value) -> TypeId {
        if let Some(instruction) = value.instruction_in(&self.code.instructions) {
            return instruction.ty;
        }
        match (value.kind(), value.as_forward()) {
            (ValueKind::Argument(index), _) => self.code.parameters[index as usize],
            (_, Some(index)) => self.code.forwards[index].ty,
            _ => self.interner.tables().static_type(value),
        }
    }

    /// Checks that a value has the type that its use states.
    #[inline]
    pub fn expect_type(&self, found: TypeId, expected: TypeId) -> Result<()> {
        if found == expected { Ok(()) } else { Err(self.mismatch(found, expected)) }
    }

    #[cold]
    fn mismatch(&self, found: TypeId, expected: TypeId) -> Error {
        let [found, expected] = [found, expected].map(|ty| self.interner.tables().display_type(ty));
        Error::new(format!("a value of type {found} is used as {expected}"))
    }

    /// A stand-in for a value that is defined later.
    pub fn forward(&mut self, ty: TypeId, offset: usize) -> Value {
        self.code.forwards.push(Forward { ty, value: Value::NONE, offset: offset as u32 });
        Value::forward(self.code.forwards.len() - 1)
    }

    /// Gives a forward reference its definition.
    pub fn resolve(&mut self, forward: usize, value: Value) -> Result<()> {
        let Forward { ty, offset, .. } = self.code.forwards[forward];
        self.code.forwards[forward].value = value;
        self.expect_type(self.type_of(value), ty).map_err(|error| error.at(offset as usize))
    }

    /// Replaces every forward reference with its definition.
    pub fn finish(&mut self) -> Result<()> {
        let code = &mut *self.code;
        if let Some(forward) = code.forwards.iter().find(|forward| forward.value == Value::NONE) {
            let what = if forward.ty == TypeId::LABEL { "label" } else { "value" };
            return Err(Error::new(format!("this {what} is never defined")).at(forward.offset as usize));
        }
        if code.forwards.is_empty() {
            return Ok(());
        }
        let resolve = |operand: &mut Value| {
            if let Some(index) = operand.as_forward() {
                *operand = code.forwards[index].value;
            }
        };
        code.operands.iter_mut().for_each(resolve);
        code.debug.operands.iter_mut().for_each(resolve);
        Ok(())
    }

    /// Where the operands of the instruction being read start.
    #[inline]
    fn first_operand(&self) -> usize {
        self.code.instructions.last().map_or(0, |last| last.operands.range().end)
    }

    /// Stores the indices of an `extractvalue` or `insertvalue`, and returns the instruction's `extra`.
    pub fn indices(&mut self, indices: &[u32]) -> u32 {
        let start = self.code.indices.len() as u32;
        self.code.indices.push(indices.len() as u32);
        self.code.indices.extend_from_slice(indices);
        start
    }

    /// The `extra` of an access in the named synchronization scope.
    pub fn scope(&mut self, name: &[u8]) -> Result<u32> {
        Ok(if name.is_empty() { Instruction::SYSTEM_SCOPE } else { self.interner.metadata_string(name)?.payload() })
    }

    /// Notes an operand bundle of a call. Of all that are compiled, only `kcfi` has a value that matters.
    pub fn bundle(&mut self, record: &mut CallRecord, tag: &[u8], first: Option<Value>) -> Result<()> {
        let number = first.and_then(|value| self.interner.tables().unsigned(value)?.try_into().ok());
        record.bundle = match (record.bundle, tag, number) {
            (kept @ Some(BundleRecord::Other(_)), ..) | (kept, b"convergencectrl", _) => kept,
            (_, b"kcfi", Some(ty)) => Some(BundleRecord::Kcfi(ty)),
            (_, b"kcfi", None) => bail!("a `kcfi` bundle must hold a constant i32"),
            _ => self.interner.metadata_string(tag)?.as_constant().map(BundleRecord::Other),
        };
        Ok(())
    }

    pub fn attach(&mut self, id: InstructionId, kind: AttachmentKind, node: MetadataId) {
        let instruction = &mut self.code.instructions[id.index()];
        match kind {
            AttachmentKind::Location => instruction.location = Some(crate::LocationId(node.0)),
            AttachmentKind::Assignment => self.code.debug.links.push((node, id)),
            AttachmentKind::Flag(flag) => instruction.flags |= flag,
            AttachmentKind::Kept(attachment) => self.code.attachments.push((id, attachment, node)),
            AttachmentKind::Promise(attachment) if self.code.keeps_promises => {
                self.code.attachments.push((id, attachment, node));
            }
            AttachmentKind::Mark(MarkKind::PcSections) => self.code.marks.has_pc_sections = true,
            AttachmentKind::Mark(_) | AttachmentKind::Promise(_) | AttachmentKind::Ignored => {}
        }
    }

    /// Notes an attachment of the function or variable being read.
    pub fn attach_to_global(&mut self, kind: AttachmentKind, node: MetadataId) {
        match kind {
            AttachmentKind::Location => self.code.debug.attachments.push(node),
            AttachmentKind::Mark(kind) => self.code.undecoded_marks.push((kind, node)),
            AttachmentKind::Kept(Attachment::Profile) => self.code.undecoded_marks.push((MarkKind::Profile, node)),
            _ => {}
        }
    }

    /// Appends an instruction. The reader has set its type if the input states it.
    #[inline(always)]
    pub fn push(&mut self, instruction: Instruction) -> Result<InstructionId> {
        let id = InstructionId::new(self.code.instructions.len());
        let operands = Span::since(self.first_operand(), &self.code.operands);
        self.code.instructions.push(Instruction { operands, ..instruction });
        if instruction.opcode.is_terminator() {
            self.code.block_ends.push(id.0 + 1);
        }
        if !is_complete(&instruction) {
            self.complete(id)?;
        }
        Ok(id)
    }

    /// Gives an instruction the type and the alignment that the input leaves unsaid.
    #[inline(never)]
    fn complete(&mut self, id: InstructionId) -> Result<()> {
        let mut instruction = self.code.instructions[id.index()];
        let operands = instruction.operands.start as usize;
        let operand_type = |index: usize| self.type_of(self.code.operands[operands + index]);
        let mut accessed = instruction.ty;
        instruction.ty = match instruction.opcode {
            Opcode::Store => {
                accessed = operand_type(0);
                TypeId::VOID
            }
            Opcode::AtomicRmw => {
                accessed = operand_type(1);
                accessed
            }
            Opcode::CmpXchg => {
                accessed = operand_type(1);
                self.interner.ty(Type::Struct { fields: &[accessed, TypeId::I1], packed: false })?
            }
            Opcode::ExtractValue => {
                let start = instruction.extra as usize + 1;
                verify::indexed_member(&self.interner.tables(), operand_type(0), &self.code.indices[start..])?
            }
            Opcode::CatchSwitch | Opcode::CatchPad | Opcode::CleanupPad => TypeId::TOKEN,
            opcode if instruction.ty == TypeId::VOID && derives_type(opcode) => {
                let mut types = SmallVec::<[_; 8]>::new();
                (0..instruction.operands.len as usize).for_each(|index| types.push(operand_type(index)));
                self.interner.derive_type(opcode, &types)?
            }
            _ => instruction.ty,
        };
        if instruction.alignment_log2 == Instruction::UNSTATED_ALIGNMENT {
            let tables = self.interner.tables();
            let bytes = match instruction.opcode {
                Opcode::Load | Opcode::Store => tables.alignment(accessed),
                Opcode::AtomicRmw | Opcode::CmpXchg => tables.store_size(accessed).next_power_of_two(),
                Opcode::Alloca => tables.preferred_alignment(TypeId(instruction.extra)),
                _ => 1,
            };
            instruction.alignment_log2 = bytes.trailing_zeros() as u8;
        }
        let stored = &mut self.code.instructions[id.index()];
        (stored.ty, stored.alignment_log2) = (instruction.ty, instruction.alignment_log2);
        Ok(())
    }

    /// The intrinsic that a callee is.
    #[inline]
    pub fn intrinsic(&self, callee: Value) -> Option<Intrinsic> {
        self.globals.list[callee.as_global()?.index()].function()?.intrinsic
    }

    /// Appends a call. Its attributes are the last ones in `code.attributes`.
    #[inline(always)]
    pub fn push_call(&mut self, mut instruction: Instruction, mut record: CallRecord) -> Result<InstructionId> {
        if let Some(intrinsic) = self.intrinsic(self.code.operands[self.first_operand()]) {
            self.upgrade_call(intrinsic, &mut record)?;
        }
        if let Type::Function(signature) = self.interner.tables().shape(record.function_type) {
            instruction.ty = signature.result;
        }
        instruction.extra = self.code.calls.len() as u32;
        self.code.calls.push(record);
        self.push(instruction)
    }

    /// Gives a call to an intrinsic the arguments that LLVM 22 has for it.
    #[inline(never)]
    fn upgrade_call(&mut self, intrinsic: Intrinsic, record: &mut CallRecord) -> Result<()> {
        use Intrinsic::*;
        let first = self.first_operand() + 1;
        let count = record.argument_count as usize;
        // The argument to remove, the pointers whose alignment it gives, and the number of `false`s to add.
        let (removed, aligned, added): (_, &[usize], _) = match (intrinsic, count) {
            (LifetimeStart | LifetimeEnd, 2) => (Some(0), &[], 0),
            (Memcpy | Memmove, 5) => (Some(3), &[0, 1], 0),
            (Memset, 5) => (Some(3), &[0], 0),
            (MaskedLoad | MaskedGather, 4) => (Some(1), &[0], 0),
            (MaskedStore | MaskedScatter, 4) => (Some(2), &[1], 0),
            (Ctlz | Cttz, 1) => (None, &[], 1),
            (ObjectSize, 2 | 3) => (None, &[], 4 - count),
            (Assume, _) => {
                record.bundle = None;
                return Ok(());
            }
            _ => return Ok(()),
        };
        let attributes = record.attributes.start as usize + AttributeList::PARAMETERS;
        if matches!(intrinsic, LifetimeStart | LifetimeEnd) {
            // LLVM's own upgrade drops them, and its text must read like the bitcode that it came from.
            self.code.attributes.truncate(attributes);
        }
        self.code.attributes.resize(attributes + count, Attributes::NONE);
        if let Some(index) = removed {
            let argument = self.code.operands.remove(first + index);
            self.code.attributes.remove(attributes + index);
            for pointer in aligned {
                let Some(bytes) = self.interner.tables().unsigned(argument) else {
                    bail!("the alignment argument of llvm.{} must be a constant", intrinsic.name());
                };
                self.code.attributes[attributes + pointer].alignment_log2 = Some(alignment_log2(bytes.max(1))?);
            }
        }
        for _ in 0..added {
            self.code.operands.insert(first + count, self.interner.integer(TypeId::I1, &[0], false)?);
        }
        let count = count + added - usize::from(removed.is_some());
        record.argument_count = count as u32;
        record.attributes = Span::since(record.attributes.start as usize, &self.code.attributes);
        let result = self.interner.tables().function_type(record.function_type).map_or(TypeId::VOID, |old| old.result);
        let arguments = self.code.operands[first..][..count].iter();
        let parameters: SmallVec<[_; 16]> = arguments.map(|&argument| self.type_of(argument)).collect();
        record.function_type = self.signature(self.code.operands[first - 1], result, &parameters)?;
        Ok(())
    }

    /// The type of a function that takes just these parameters, which is mostly the callee's own.
    #[inline]
    pub fn signature(&mut self, callee: Value, result: TypeId, parameters: &[TypeId]) -> Result<TypeId> {
        if let Some(ty) = callee.as_global().map(|id| self.globals.list[id.index()].value_type)
            && let Some(own) = self.interner.tables().function_type(ty)
            && (own.result, own.variadic, own.parameters.len()) == (result, false, parameters.len())
            && own.parameters.iter().zip(parameters).all(|(own, given)| own == given)
        {
            return Ok(ty);
        }
        self.interner.ty(Type::Function(FunctionType { result, parameters, variadic: false }))
    }
}

/// Whether a reader has said all there is to say of one of the commonest instructions.
#[inline(always)]
fn is_complete(instruction: &Instruction) -> bool {
    match instruction.opcode {
        Opcode::Br | Opcode::Ret | Opcode::Phi | Opcode::Call | Opcode::Invoke => true,
        Opcode::Load | Opcode::Alloca => instruction.alignment_log2 != Instruction::UNSTATED_ALIGNMENT,
        Opcode::Store => {
            instruction.alignment_log2 != Instruction::UNSTATED_ALIGNMENT && instruction.ty == TypeId::VOID
        }
        Opcode::ICmp | Opcode::FCmp | Opcode::GetElementPtr => instruction.ty != TypeId::VOID,
        opcode => (opcode.is_binary() || opcode.is_cast()) && instruction.ty != TypeId::VOID,
    }
}

/// Whether the type of the result follows from the types of the operands alone.
#[inline]
fn derives_type(opcode: Opcode) -> bool {
    use Opcode::*;
    opcode.is_binary()
        || matches!(opcode, FNeg | Freeze | ICmp | FCmp | Select | GetElementPtr | InsertValue)
        || matches!(opcode, ExtractElement | InsertElement | ShuffleVector)
}

impl Interner<'_> {
    #[inline]
    fn derive_type(&mut self, opcode: Opcode, operands: &[TypeId]) -> Result<TypeId> {
        let tables = self.tables();
        match (opcode, operands) {
            (Opcode::ICmp | Opcode::FCmp, &[left, _]) => self.shaped_like(left, TypeId::I1),
            (Opcode::Select, &[_, if_true, _]) => Ok(if_true),
            (Opcode::ExtractElement, &[vector, _]) => Ok(tables.scalar_type(vector)),
            (Opcode::ShuffleVector, &[left, _, mask]) => self.shaped_like(mask, tables.scalar_type(left)),
            (Opcode::GetElementPtr, &[base, ..]) => {
                let shape = operands.iter().copied().find(|&ty| tables.vector_length(ty).is_some());
                shape.map_or(Ok(base), |shape| self.shaped_like(shape, self.tables().scalar_type(base)))
            }
            (_, &[first, ..]) => Ok(first),
            (_, []) => bail!("`{}` has no operands", opcode.name()),
        }
    }

    /// A verified constant expression, described like an instruction. A cast's type is set in `shape`.
    pub fn expression(&mut self, shape: Instruction, operands: &[Value]) -> Result<Value> {
        let Instruction { opcode, variant, flags, mut ty, .. } = shape;
        let types: SmallVec<[_; 8]> = operands.iter().map(|&operand| self.tables().static_type(operand)).collect();
        if !opcode.is_cast() {
            ty = self.derive_type(opcode, &types)?;
        }
        let indexed = if opcode == Opcode::GetElementPtr { TypeId(shape.extra) } else { TypeId::VOID };
        let tables = self.tables();
        let operation = Operation::pure(opcode, variant, indexed, operands);
        verify::pure(&tables, |value| tables.static_type(value), &operation, ty)
            .map_err(|error| error.within(format_args!("in a constant `{}`", opcode.name())))?;
        // What is left of a cast or a step between typed pointers is the pointer itself, as LLVM's readers have it.
        let is_identity = match operation {
            Operation::Cast { opcode, .. } => opcode == Opcode::Bitcast,
            Operation::GetElementPtr { indices, .. } => indices.iter().all(|&index| tables.unsigned(index) == Some(0)),
            _ => false,
        };
        if is_identity && types[0] == ty {
            return Ok(operands[0]);
        }
        self.constant(ty, Form::Expression { opcode, variant, flags, indexed }, Payload::Values(operands))
    }
}
