//! Copying another function's saved body into a draft, as inlining does.

use smallvec::SmallVec;

use super::records::Inlining;
use super::{Draft, Notes, Position, Saved};
use crate::body::BundleRecord;
use crate::constants::{Form, Payload};
use crate::ids::Span;
use crate::{Attributes, ConstantId, Instruction, InstructionId, Opcode, Result, Tables, TypeId, Value, ValueKind};

/// What a copied body has become. Its instructions and its blocks have consecutive ids.
pub struct Import {
    /// The instructions, with the debug records among them.
    pub ids: std::ops::Range<usize>,
    /// The new blocks, the entry first.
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
    /// Adds the body of `callee`, as inlined at `call` with these arguments. It gets new blocks, to which nothing leads
    /// yet. One that is straight may go to `position` instead, with its `ret`.
    pub fn import(
        &mut self,
        callee: &Saved,
        call: InstructionId,
        arguments: &[Value],
        position: Option<Position>,
    ) -> Result<Import> {
        debug_assert!(position.is_none() || callee.is_straight());
        let (code, first_id, first_block) = (&callee.code, self.links.len(), self.blocks.len());
        let mut translation = Translation {
            tables: Tables { shared: &self.module.pool, local: &callee.pool },
            constants: vec![None; callee.pool.constants.len()],
            types: vec![None; callee.pool.types.len()],
        };
        let mut inlining = Inlining::new(self, callee, call);
        self.body.code.mentions_vscale |= code.mentions_vscale;
        let header = self.module.global(code.function).function();
        self.body.code.inherits_personality |=
            code.inherits_personality || header.is_some_and(|header| header.personality.is_some());
        self.link_copy(callee, position);
        let first_hint = self.hints.len() as u32;
        self.hints.extend_from_slice(&callee.hints);
        self.notes
            .extend(callee.notes.iter().map(|&notes| Notes { hint: notes.hint.saturating_add(first_hint), ..notes }));
        let first_operand = self.body.code.operands.len();
        self.import_operands(callee, (first_id, first_block), arguments, &mut translation)?;
        let first_call = self.import_calls(callee, &mut translation)?;
        self.body.code.instructions.extend_from_slice(&code.instructions);
        let offset = self[call].offset;
        for (id, original) in (first_id..).map(InstructionId::new).zip(&code.instructions) {
            let (ty, location) = (translation.ty(self, original.ty)?, inlining.location(self, original.location));
            let extra = self.import_extra(callee, original, first_call, &mut translation)?;
            let instruction = &mut self[id];
            (instruction.ty, instruction.location, instruction.extra) = (ty, location, extra);
            instruction.operands.start += first_operand as u32;
            // The body of a library's function is in another file.
            instruction.offset = if original.offset == 0 { offset } else { original.offset };
        }
        for &(original, record) in &callee.records {
            let id = InstructionId::new(first_id + original.index());
            let operands = &code.operands[code.instructions[original.index()].operands.range()];
            (self[id].extra, self.links[id.index()].is_record) = (inlining.record(self, record, operands), true);
            if !inlining.keeps_records {
                self.remove(id);
            }
        }
        Ok(Import { ids: first_id..self.links.len(), blocks: first_block..self.blocks.len() })
    }

    /// Makes the blocks and the links for a copy of the entries of `callee`.
    fn link_copy(&mut self, callee: &Saved, position: Option<Position>) {
        let (first_id, mut first) = (self.links.len() as u32, self.links.len() as u32);
        for end in callee.code.block_ends.iter().map(|end| first_id + end) {
            let position = position.unwrap_or_else(|| Position::End(self.add_block()));
            let (block, previous, next) = self.locate(position);
            self.link_run(first..end, block);
            self.join(block, previous, first);
            self.join(block, end - 1, next);
            first = end;
        }
        self.states.grow(callee.notes.len());
    }

    fn import_operands(
        &mut self,
        callee: &Saved,
        (first_id, first_block): (usize, usize),
        arguments: &[Value],
        translation: &mut Translation<'_>,
    ) -> Result<()> {
        let (first, originals) = (self.body.code.operands.len(), &callee.code.operands);
        self.body.code.operands.extend(originals.iter().map(|&operand| {
            let shift = usize::from(operand.as_instruction().is_some()) * first_id
                + usize::from(operand.as_block().is_some()) * first_block;
            Value(operand.0 + shift as u32)
        }));
        for (position, &operand) in (first..).zip(originals) {
            self.body.code.operands[position] = match operand.kind() {
                ValueKind::Argument(index) => arguments[index as usize],
                ValueKind::Constant(_) => translation.constant(self, operand)?,
                _ => continue,
            };
        }
        Ok(())
    }

    /// Adds the records of all calls, and says where they begin.
    fn import_calls(&mut self, callee: &Saved, translation: &mut Translation<'_>) -> Result<u32> {
        let (first_call, first_attributes) = (self.body.code.calls.len(), self.body.code.attributes.len());
        self.body.code.attributes.extend_from_slice(&callee.code.attributes);
        if !callee.pool.types.is_empty() || !callee.pool.string_attributes.is_empty() {
            for (position, &attributes) in (first_attributes..).zip(&callee.code.attributes) {
                self.body.code.attributes[position] = translation.attributes(self, attributes)?;
            }
        }
        for mut call in callee.code.calls.iter().copied() {
            call.function_type = translation.ty(self, call.function_type)?;
            if let Some(BundleRecord::Other(tag)) = call.bundle {
                call.bundle = translation.constant(self, tag.into())?.as_constant().map(BundleRecord::Other);
            }
            call.attributes.start += first_attributes as u32;
            self.body.code.calls.push(call);
        }
        Ok(first_call as u32)
    }

    #[inline]
    fn import_extra(
        &mut self,
        callee: &Saved,
        original: &Instruction,
        first_call: u32,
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
            Opcode::Call | Opcode::Invoke | Opcode::CallBr => first_call + extra,
            _ => extra,
        })
    }
}
