//! Instruction records. Each decoder pushes its operands in the order that `operation` documents.

use smallvec::SmallVec;

use super::constants::{binary_opcode, cast_opcode, comparison, flags};
use super::function::Reader;
use super::stream::Fields;
use super::{alignment_log2, entry, signed};
use crate::body::CallRecord;
use crate::error::{bail, ensure};
use crate::ids::Span;
use crate::{
    AtomicOperation, CallingConvention, Flags, Instruction, InstructionId, Opcode, Ordering, Result, TailKind, TypeId,
    Value,
};

const BINARY: u64 = 2;
const CAST: u64 = 3;
const EXTRACT_ELEMENT: u64 = 6;
const INSERT_ELEMENT: u64 = 7;
const SHUFFLE: u64 = 8;
const RETURN: u64 = 10;
const BRANCH: u64 = 11;
const SWITCH: u64 = 12;
const INVOKE: u64 = 13;
const UNREACHABLE: u64 = 15;
const PHI: u64 = 16;
const ALLOCA: u64 = 19;
const LOAD: u64 = 20;
const VA_ARG: u64 = 23;
const EXTRACT_VALUE: u64 = 26;
const INSERT_VALUE: u64 = 27;
const COMPARE: u64 = 28;
const SELECT: u64 = 29;
const INDIRECT_BRANCH: u64 = 31;
const CALL: u64 = 34;
const FENCE: u64 = 36;
const OLD_ATOMIC_RMW: u64 = 38;
const RESUME: u64 = 39;
const ATOMIC_LOAD: u64 = 41;
const GEP: u64 = 43;
const STORE: u64 = 44;
const ATOMIC_STORE: u64 = 45;
const COMPARE_EXCHANGE: u64 = 46;
const LANDING_PAD: u64 = 47;
const CLEANUP_RETURN: u64 = 48;
const CATCH_RETURN: u64 = 49;
const CATCH_PAD: u64 = 50;
const CLEANUP_PAD: u64 = 51;
const CATCH_SWITCH: u64 = 52;
const UNARY: u64 = 56;
const CALL_BRANCH: u64 = 57;
const FREEZE: u64 = 58;
const ATOMIC_RMW: u64 = 59;

fn ordering(fields: &mut Fields<'_>) -> Result<Ordering> {
    entry(Ordering::ALL, fields.required()?, "ordering").copied()
}

#[inline]
fn alignment(operand: u64, instruction: &mut Instruction) -> Result<()> {
    instruction.alignment_log2 = alignment_log2(operand)?.unwrap_or(Instruction::UNSTATED_ALIGNMENT);
    Ok(())
}

impl Reader<'_> {
    #[inline]
    fn push(&mut self, value: Value) {
        self.builder.code.operands.push(value);
    }

    #[inline]
    fn operand(&mut self, fields: &mut Fields<'_>, ty: TypeId) -> Result<()> {
        self.value(fields, ty).map(|value| self.push(value))
    }

    #[inline(always)]
    fn typed_operand(&mut self, fields: &mut Fields<'_>) -> Result<TypeId> {
        let value = self.typed_value(fields)?;
        self.push(value);
        Ok(self.builder.type_of(value))
    }

    /// As [`Self::typed_operand`], where the type is of no use.
    #[inline(always)]
    fn untyped_operand(&mut self, fields: &mut Fields<'_>) -> Result<()> {
        self.typed_value(fields).map(|value| self.push(value))
    }

    #[inline]
    fn targets(&mut self, numbers: &[u64]) -> Result<()> {
        numbers.iter().try_for_each(|&number| self.block(number).map(|block| self.push(block)))
    }

    #[inline]
    fn ty(&self, fields: &mut Fields<'_>) -> Result<TypeId> {
        self.numbering.ty(fields.required()?)
    }

    /// Reads an instruction. A call to a debug intrinsic gives `None`.
    ///
    /// Each of the commonest ends in code of its own, which keeps it in registers and need not ask again what it is.
    #[inline(always)]
    pub(super) fn instruction(&mut self, code: u64, mut fields: Fields<'_>) -> Result<Option<InstructionId>> {
        let (fields, offset) = (&mut fields, self.offset);
        let new = |opcode, ty| Instruction { ty, ..Instruction::new(opcode, offset) };
        match code {
            CALL | INVOKE | CALL_BRANCH => return self.call(code, *fields),
            LOAD => self.load_or_store(Opcode::Load, false, fields),
            STORE => self.load_or_store(Opcode::Store, false, fields),
            BRANCH => self.branch(fields.0).and_then(|()| self.builder.push(new(Opcode::Br, TypeId::VOID))),
            ALLOCA => self.alloca(fields),
            BINARY => {
                let ty = self.typed_operand(fields)?;
                self.operand(fields, ty)?;
                let opcode = binary_opcode(&self.builder.interner.tables(), fields.required()?, ty)?;
                self.push_with_flags(new(opcode, ty), fields)
            }
            COMPARE => {
                let compared = self.typed_operand(fields)?;
                self.operand(fields, compared)?;
                let (opcode, variant) = comparison(fields.required()?)?;
                // The builder derives the other types, which takes longer.
                let ty = if compared.is_usual_scalar() { TypeId::I1 } else { TypeId::VOID };
                self.push_with_flags(Instruction { variant, ..new(opcode, ty) }, fields)
            }
            CAST => {
                self.untyped_operand(fields)?;
                let ty = self.ty(fields)?;
                self.push_with_flags(new(cast_opcode(fields.required()?)?, ty), fields)
            }
            GEP => {
                let (flags, extra) = (flags(Opcode::GetElementPtr, fields.required()?), self.ty(fields)?.0);
                let (base, mut is_scalar) = (self.typed_operand(fields)?, true);
                while !fields.is_empty() {
                    is_scalar &= self.typed_operand(fields)?.is_usual_scalar();
                }
                let ty = if is_scalar { base } else { TypeId::VOID };
                self.builder.push(Instruction { flags, extra, ..new(Opcode::GetElementPtr, ty) })
            }
            PHI => {
                let ty = self.ty(fields)?;
                while let Some(&[distance, block]) = fields.0.split_off(..2) {
                    let value = self.numbered(self.number(signed(distance) as u64), |_| Ok(ty))?;
                    self.push(value);
                    self.targets(&[block])?;
                }
                self.push_with_flags(new(Opcode::Phi, ty), fields)
            }
            _ => self.rarer_instruction(code, *fields),
        }
        .map(Some)
    }

    /// Appends an instruction whose record may end with its flags.
    #[inline(always)]
    fn push_with_flags(&mut self, mut instruction: Instruction, fields: &mut Fields<'_>) -> Result<InstructionId> {
        instruction.flags |= flags(instruction.opcode, fields.optional());
        self.builder.push(instruction)
    }

    #[inline(never)]
    fn rarer_instruction(&mut self, code: u64, mut fields: Fields<'_>) -> Result<InstructionId> {
        let (fields, mut instruction) = (&mut fields, Instruction::new(Opcode::Unreachable, self.offset));
        instruction.opcode = match code {
            ATOMIC_LOAD => return self.load_or_store(Opcode::Load, true, fields),
            ATOMIC_STORE => return self.load_or_store(Opcode::Store, true, fields),
            FENCE | COMPARE_EXCHANGE | OLD_ATOMIC_RMW | ATOMIC_RMW => self.atomic(code, fields, &mut instruction)?,
            RETURN | SWITCH | INDIRECT_BRANCH | RESUME | UNREACHABLE => self.terminator(code, fields)?,
            CLEANUP_RETURN..=CATCH_SWITCH => self.funclet(code, fields)?,
            _ => {
                instruction.opcode = self.computation(code, fields, &mut instruction)?;
                return self.push_with_flags(instruction, fields);
            }
        };
        self.builder.push(instruction)
    }

    /// Reads an instruction that computes a value, up to the flags that it may end with.
    #[inline]
    fn computation(&mut self, code: u64, fields: &mut Fields<'_>, instruction: &mut Instruction) -> Result<Opcode> {
        Ok(match code {
            SELECT => {
                let if_true = self.typed_value(fields)?;
                let if_false = self.value(fields, self.builder.type_of(if_true))?;
                self.typed_operand(fields)?;
                self.builder.code.operands.extend([if_true, if_false]);
                Opcode::Select
            }
            UNARY => {
                self.typed_operand(fields)?;
                *entry(&[Opcode::FNeg], fields.required()?, "operation")?
            }
            FREEZE => self.typed_operand(fields).map(|_| Opcode::Freeze)?,
            EXTRACT_ELEMENT => {
                self.typed_operand(fields)?;
                self.typed_operand(fields).map(|_| Opcode::ExtractElement)?
            }
            INSERT_ELEMENT | SHUFFLE => {
                let vector = self.typed_operand(fields)?;
                self.operand(
                    fields,
                    if code == SHUFFLE { vector } else { self.builder.interner.tables().scalar_type(vector) },
                )?;
                self.typed_operand(fields)?;
                if code == SHUFFLE { Opcode::ShuffleVector } else { Opcode::InsertElement }
            }
            EXTRACT_VALUE | INSERT_VALUE => {
                self.typed_operand(fields)?;
                if code == INSERT_VALUE {
                    self.typed_operand(fields)?;
                }
                let indices = std::mem::take(&mut fields.0).iter().map(|&index| index.try_into().unwrap_or(u32::MAX));
                instruction.extra = self.builder.indices(&indices.collect::<SmallVec<[u32; 4]>>());
                if code == INSERT_VALUE { Opcode::InsertValue } else { Opcode::ExtractValue }
            }
            VA_ARG => {
                let list = self.ty(fields)?;
                self.operand(fields, list)?;
                instruction.ty = self.ty(fields)?;
                Opcode::VaArg
            }
            LANDING_PAD => {
                instruction.ty = self.ty(fields)?;
                instruction.flags.set(Flags::CLEANUP, fields.required()? != 0);
                for _ in 0..fields.required()? {
                    fields.required()?;
                    self.typed_operand(fields)?;
                }
                Opcode::LandingPad
            }
            _ => bail!("unknown instruction"),
        })
    }

    #[inline(always)]
    fn alloca(&mut self, fields: &mut Fields<'_>) -> Result<InstructionId> {
        let mut instruction = Instruction::new(Opcode::Alloca, self.offset);
        instruction.extra = self.ty(fields)?.0;
        let count_type = self.ty(fields)?;
        let count = self.numbered(fields.required()? as u32, |_| Ok(count_type))?;
        self.push(count);
        // Three flags lie between the low five and the high three bits of the alignment.
        let packed = fields.required()?;
        ensure!(packed & 1 << 6 != 0, "allocas from before LLVM 3.7 are not supported");
        alignment(packed & 31 | (packed >> 8 & 7) << 5, &mut instruction)?;
        let space = fields.0.split_off_first().map_or(self.module.layout.alloca_address_space().into(), |&space| space);
        instruction.ty = self.builder.interner.pointer_type(space)?;
        self.builder.push(instruction)
    }

    #[inline(always)]
    fn branch(&mut self, fields: &[u64]) -> Result<()> {
        match *fields {
            [target] => self.targets(&[target]),
            [if_true, if_false, condition] => {
                self.operand(&mut Fields(&[condition]), TypeId::I1)?;
                self.targets(&[if_true, if_false])
            }
            _ => bail!("malformed terminator"),
        }
    }

    #[inline]
    fn terminator(&mut self, code: u64, fields: &mut Fields<'_>) -> Result<Opcode> {
        Ok(match (code, fields.0) {
            (RETURN, []) => Opcode::Ret,
            (RETURN, _) => self.typed_operand(fields).map(|_| Opcode::Ret)?,
            (RESUME, _) => self.typed_operand(fields).map(|_| Opcode::Resume)?,
            (UNREACHABLE, _) => Opcode::Unreachable,
            (SWITCH, &[ty, value, default, ref cases @ ..]) if cases.len() % 2 == 0 => {
                let ty = self.numbering.ty(ty)?;
                self.operand(&mut Fields(&[value]), ty)?;
                self.targets(&[default])?;
                for &[case, target] in cases.as_chunks().0 {
                    let case = self.numbered(case as u32, |_| Ok(ty))?;
                    self.push(case);
                    self.targets(&[target])?;
                }
                Opcode::Switch
            }
            (INDIRECT_BRANCH, _) => {
                let ty = self.ty(fields)?;
                self.operand(fields, ty)?;
                self.targets(fields.0).map(|()| Opcode::IndirectBr)?
            }
            _ => bail!("malformed terminator"),
        })
    }

    fn funclet(&mut self, code: u64, fields: &mut Fields<'_>) -> Result<Opcode> {
        self.operand(fields, TypeId::TOKEN)?;
        let opcode = match code {
            CLEANUP_RETURN => Opcode::CleanupRet,
            CATCH_RETURN => Opcode::CatchRet,
            CATCH_SWITCH => fields.required().map(|_| Opcode::CatchSwitch)?,
            CATCH_PAD | CLEANUP_PAD => {
                (0..fields.required()?).try_for_each(|_| self.typed_operand(fields).map(drop))?;
                return Ok(if code == CATCH_PAD { Opcode::CatchPad } else { Opcode::CleanupPad });
            }
            _ => bail!("unknown instruction"),
        };
        self.targets(fields.0).map(|()| opcode)
    }

    fn ordering_and_scope(&mut self, fields: &mut Fields<'_>, instruction: &mut Instruction) -> Result<()> {
        instruction.ordering = ordering(fields)?;
        instruction.extra = self.builder.scope(entry(&self.numbering.sync_scopes, fields.required()?, "scope")?)?;
        Ok(())
    }

    #[inline(always)]
    fn load_or_store(&mut self, opcode: Opcode, is_atomic: bool, fields: &mut Fields<'_>) -> Result<InstructionId> {
        let (address, mut instruction) = (self.typed_value(fields)?, Instruction::new(opcode, self.offset));
        if opcode == Opcode::Load {
            instruction.ty = self.ty(fields)?;
        } else {
            self.untyped_operand(fields)?;
        }
        self.push(address);
        alignment(fields.required()?, &mut instruction)?;
        instruction.flags.set(Flags::VOLATILE, fields.required()? != 0);
        if is_atomic {
            self.ordering_and_scope(fields, &mut instruction)?;
        }
        self.builder.push(instruction)
    }

    fn atomic(&mut self, code: u64, fields: &mut Fields<'_>, instruction: &mut Instruction) -> Result<Opcode> {
        if code == FENCE {
            return self.ordering_and_scope(fields, instruction).map(|()| Opcode::Fence);
        }
        self.typed_operand(fields)?;
        if code == OLD_ATOMIC_RMW {
            // Its type was that of the typed pointer's target.
            let value = self.numbered(self.number(fields.required()?), |_| bail!("the operand is defined later"))?;
            self.push(value);
        } else {
            let ty = self.typed_operand(fields)?;
            if code == COMPARE_EXCHANGE {
                self.operand(fields, ty)?;
            }
        }
        if code != COMPARE_EXCHANGE {
            instruction.variant = *entry(AtomicOperation::ALL, fields.required()?, "atomic operation")? as u8;
        }
        instruction.flags.set(Flags::VOLATILE, fields.required()? != 0);
        self.ordering_and_scope(fields, instruction)?;
        if code == COMPARE_EXCHANGE {
            instruction.variant = ordering(fields)? as u8;
            instruction.flags.set(Flags::WEAK, fields.required()? != 0);
        }
        alignment(fields.optional(), instruction)?;
        Ok(if code == COMPARE_EXCHANGE { Opcode::CmpXchg } else { Opcode::AtomicRmw })
    }

    /// Reads what precedes the function type of a call, and returns its convention and its successors, in two runs.
    #[inline(always)]
    fn call_header<'f>(
        code: u64,
        fields: &mut Fields<'f>,
        instruction: &mut Instruction,
    ) -> Result<(u64, [&'f [u64]; 2])> {
        let packed = fields.required()?;
        let bit = |index: u32| packed >> index & 1 != 0;
        ensure!(bit(if code == INVOKE { 13 } else { 15 }), "calls from before LLVM 3.7 are not supported");
        let mut successors: [&[u64]; 2] = [&[]; 2];
        if code == INVOKE {
            instruction.opcode = Opcode::Invoke;
            return Ok((packed & 0x3ff, [fields.take(2)?, &[]]));
        } else if code == CALL_BRANCH {
            instruction.opcode = Opcode::CallBr;
            successors = [fields.take(1)?, fields.counted()?];
        } else {
            let markers = [(14, TailKind::MustTail), (16, TailKind::NoTail), (0, TailKind::Tail)];
            instruction.variant =
                markers.into_iter().find(|marker| bit(marker.0)).map_or(TailKind::None, |marker| marker.1) as u8;
            if bit(17) {
                instruction.flags = flags(Opcode::Call, fields.required()?);
            }
        }
        Ok((packed >> 1 & 0x3ff, successors))
    }

    #[inline(never)]
    fn call(&mut self, code: u64, mut fields: Fields<'_>) -> Result<Option<InstructionId>> {
        let (fields, mut instruction) = (&mut fields, Instruction::new(Opcode::Call, self.offset));
        let attribute_list = self.numbering.attribute_lists.get(fields.required()?)?;
        let (convention, successors) = Self::call_header(code, fields, &mut instruction)?;
        let function_type = self.ty(fields)?;
        // The types of bitcode are all the module's.
        let Some(signature) = self.module.view().function_type(function_type) else {
            bail!("the type is no function's")
        };
        let callee = self.typed_value(fields)?;
        if code == CALL
            && signature.result == TypeId::VOID
            && let Some(intrinsic) = self.builder.intrinsic(callee).filter(|intrinsic| intrinsic.is_debug())
        {
            self.debug_call(intrinsic, fields.0);
            self.bundles.clear();
            return Ok(None);
        }
        self.push(callee);
        let first = self.builder.code.operands.len();
        for &parameter in signature.parameters {
            if parameter == TypeId::METADATA {
                let node = self.numbers.id(self.number(fields.required()?).into());
                let string = self.nodes().argument_string(node);
                let argument = self.builder.interner.metadata_string(&string)?;
                self.push(argument);
            } else {
                self.operand(fields, parameter)?;
            }
        }
        while !fields.is_empty() {
            self.untyped_operand(fields)?;
        }
        let body = &mut *self.builder.code;
        let (count, first_attributes) = (body.operands.len() - first, body.attributes.len());
        attribute_list.expand(count, &mut body.attributes);
        let mut record = CallRecord {
            function_type,
            calling_convention: CallingConvention(convention as u32),
            argument_count: count as u32,
            attributes: Span::since(first_attributes, &body.attributes),
            bundle: None,
        };
        for &(tag, first) in &self.bundles {
            self.builder.bundle(&mut record, entry(&self.numbering.bundle_tags, tag, "bundle tag")?, first)?;
        }
        self.bundles.clear();
        successors.into_iter().try_for_each(|run| self.targets(run))?;
        self.builder.push_call(instruction, record).map(Some)
    }
}
