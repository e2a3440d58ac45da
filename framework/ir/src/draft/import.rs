//! Copying another function's saved body into a draft, as inlining does.

use smallvec::SmallVec;

use super::records::Inlining;
use super::{Draft, NONE, Notes, Position, Saved};
use crate::body::BundleRecord;
use crate::constants::{Form, Payload};
use crate::ids::Span;
use crate::{
    Attributes, BlockId, ConstantId, Instruction, InstructionId, Opcode, Result, Tables, TypeId, Value, ValueKind,
};

/// What a copied body has become. Its instructions and its blocks have consecutive ids.
pub struct Import {
    /// The instructions, with the debug records among them.
    pub ids: std::ops::Range<usize>,
    /// The blocks, the entry first.
    pub blocks: std::ops::Range<usize>,
}

/// The types and constants that only the other body has, and what they have become.
struct Translation<'a> {
    tables: Tables<'a>,
    constants: Vec<Option<Value>>,
    types: Vec<Option<TypeId>>,
}

impl Translation<'_> {
    #[inline]
    fn ty(&mut self, draft: &mut Draft<'_>, ty: TypeId) -> Result<TypeId> {
        match ty.index().checked_sub(self.tables.shared.types.len()) {
            None => Ok(ty),
            Some(index) => self.types[index].map_or_else(|| self.own_type(draft, ty, index), Ok),
        }
    }

    fn own_type(&mut self, draft: &mut Draft<'_>, ty: TypeId, index: usize) -> Result<TypeId> {
        let mut members = SmallVec::new();
        let translated = self.tables.ty(ty).translated(&mut members, |part| self.ty(draft, part))?;
        Ok(*self.types[index].insert(draft.interner().ty(translated)?))
    }

    #[inline]
    fn constant(&mut self, draft: &mut Draft<'_>, value: Value) -> Result<Value> {
        match value.as_constant().and_then(|id| Some((id, id.index().checked_sub(self.tables.shared.constants.len())?)))
        {
            None => Ok(value),
            Some((id, index)) => self.constants[index].map_or_else(|| self.own_constant(draft, id, index), Ok),
        }
    }

    fn own_constant(&mut self, draft: &mut Draft<'_>, id: ConstantId, index: usize) -> Result<Value> {
        let (record, pool) = self.tables.constant_record(id);
        let (ty, mut form) = (self.ty(draft, record.ty)?, record.form);
        if let Form::Expression { indexed, .. } = &mut form {
            *indexed = self.ty(draft, *indexed)?;
        }
        let translated = match record.payload(pool) {
            Payload::Values(members) => {
                let members = members.iter().map(|&member| self.constant(draft, member));
                let members = members.collect::<Result<SmallVec<[_; 8]>>>()?;
                draft.interner().constant(ty, form, Payload::Values(&members))?
            }
            payload => draft.interner().constant(ty, form, payload)?,
        };
        Ok(*self.constants[index].insert(translated))
    }

    fn attributes(&mut self, draft: &mut Draft<'_>, mut attributes: Attributes) -> Result<Attributes> {
        attributes.ty = attributes.ty.map(|ty| self.ty(draft, ty)).transpose()?;
        if attributes.strings as usize > self.tables.shared.string_attributes.len() {
            let strings = self.tables.string_list(&attributes).to_vec();
            attributes.strings = 0;
            draft.interner().add_string_attributes(&mut attributes, strings)?;
        }
        Ok(attributes)
    }
}

impl Draft<'_> {
    /// Adds the blocks of `callee`, as inlined at `call` with these arguments. Nothing leads to them yet.
    pub fn import(&mut self, callee: &Saved, call: InstructionId, arguments: &[Value]) -> Result<Import> {
        let (code, first_id, first_block) = (&callee.code, self.links.len(), self.blocks.len());
        let mut translation = Translation {
            tables: Tables { shared: &self.module.pool, local: &callee.pool },
            constants: vec![None; callee.pool.constants.len()],
            types: vec![None; callee.pool.types.len()],
        };
        let mut inlining = Inlining::new(self, callee, call);
        let mut records = callee.records.iter().peekable();
        self.body.code.mentions_vscale |= code.mentions_vscale;
        let header = self.module.global(code.function).function();
        self.body.code.inherits_personality |=
            code.inherits_personality || header.is_some_and(|header| header.personality.is_some());
        let mut block = self.add_block();
        for (position, (&original, &notes)) in code.instructions.iter().zip(&callee.notes).enumerate() {
            let mut instruction = Instruction { ty: translation.ty(self, original.ty)?, ..original };
            let start = self.body.code.operands.len();
            for &operand in &code.operands[original.operands.range()] {
                let operand = match operand.kind() {
                    ValueKind::Instruction(id) => InstructionId::new(first_id + id.index()).into(),
                    ValueKind::Block(id) => BlockId::new(first_block + id.index()).into(),
                    ValueKind::Argument(index) => arguments[index as usize],
                    _ => translation.constant(self, operand)?,
                };
                self.body.code.operands.push(operand);
            }
            instruction.operands = Span::since(start, &self.body.code.operands);
            instruction.location = inlining.location(self, original.location);
            // The body of a library's function is in another file.
            instruction.offset = if original.offset == 0 { self[call].offset } else { original.offset };
            let record = records.next_if(|record| record.0.index() == position);
            instruction.extra = match record {
                Some(&(_, record)) => inlining.record(self, record, &code.operands[original.operands.range()]),
                None => self.import_extra(callee, &original, &mut translation)?,
            };
            let hint = callee.hints.get(notes.hint as usize).map_or(NONE, |hint| {
                self.hints.push(hint.clone());
                self.hints.len() as u32 - 1
            });
            let id = self.push(Position::End(block), instruction, Notes { hint, ..notes }, record.is_some());
            if record.is_some() && !inlining.keeps_records {
                self.remove(id);
            }
            if original.opcode.is_terminator() && position + 1 < code.instructions.len() {
                block = self.add_block();
            }
        }
        Ok(Import { ids: first_id..self.links.len(), blocks: first_block..self.blocks.len() })
    }

    fn import_extra(
        &mut self,
        callee: &Saved,
        original: &Instruction,
        translation: &mut Translation<'_>,
    ) -> Result<u32> {
        let (code, extra) = (&callee.code, original.extra);
        Ok(match original.opcode {
            Opcode::Alloca | Opcode::GetElementPtr => translation.ty(self, TypeId(extra))?.0,
            Opcode::Load | Opcode::Store | Opcode::Fence | Opcode::CmpXchg | Opcode::AtomicRmw
                if extra != Instruction::SYSTEM_SCOPE =>
            {
                translation.constant(self, ConstantId(extra).into())?.payload()
            }
            Opcode::ExtractValue | Opcode::InsertValue => {
                let list = &code.indices[extra as usize..][..=code.indices[extra as usize] as usize];
                Span::push(&mut self.body.code.indices, list).start
            }
            Opcode::Call | Opcode::Invoke | Opcode::CallBr => {
                let (mut call, start) = (code.calls[extra as usize], self.body.code.attributes.len());
                call.function_type = translation.ty(self, call.function_type)?;
                if let Some(BundleRecord::Other(tag)) = call.bundle {
                    call.bundle = translation.constant(self, tag.into())?.as_constant().map(BundleRecord::Other);
                }
                for &attributes in &code.attributes[call.attributes.range()] {
                    let attributes = translation.attributes(self, attributes)?;
                    self.body.code.attributes.push(attributes);
                }
                call.attributes = Span::since(start, &self.body.code.attributes);
                self.body.code.calls.push(call);
                self.body.code.calls.len() as u32 - 1
            }
            _ => extra,
        })
    }
}
