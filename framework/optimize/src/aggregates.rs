//! Takes the loads, stores and phis of small structures and arrays apart, so that the other passes see scalars.

use smallvec::SmallVec;
use tenon_ir::draft::Position;
use tenon_ir::{Instruction, InstructionId, Opcode, Type, TypeId, Value};

use crate::function::Function;
use crate::pieces::alignment_at;

/// An aggregate with more scalars than this stays whole.
const MOST_SCALARS: u64 = 32;

impl Function<'_> {
    /// The type and the offset of each member of a small aggregate.
    #[inline]
    fn members(&self, ty: TypeId) -> Option<SmallVec<[(TypeId, u64); 4]>> {
        let tables = Some(self.tables()).filter(|_| ty > TypeId::PTR)?;
        let is_small =
            || tenon_values::piece_count(&self.view(), ty) <= MOST_SCALARS && tables.allocation_size(ty) != 0;
        match tables.ty(ty) {
            Type::Struct { fields, .. } if is_small() => {
                Some(fields.iter().copied().zip(tables.field_offsets(ty).iter().copied()).collect())
            }
            Type::Array { element, length } if is_small() => {
                Some((0..length).map(|index| (element, index * tables.allocation_size(element))).collect())
            }
            _ => None,
        }
    }

    fn member(&mut self, anchor: InstructionId, aggregate: Value, index: usize, ty: TypeId) -> Value {
        let extraction = self.member_access(Opcode::ExtractValue, ty, &[index as u32]);
        self.add(anchor, extraction, &[aggregate])
    }

    /// Replaces an instruction with the aggregate of these members.
    fn assemble(&mut self, id: InstructionId, mut position: Position, members: &[InstructionId]) {
        let ty = self[id].ty;
        let mut aggregate = self.undefined(ty);
        for (index, &member) in members.iter().enumerate() {
            let insertion = self.member_access(Opcode::InsertValue, ty, &[index as u32]);
            let next = self.insert_for(id, position, insertion, &[aggregate, member.into()]);
            (aggregate, position) = (next.into(), Position::After(next));
        }
        self.replace(id, aggregate);
    }

    /// It recurses on the depth of the type, which the reader limits.
    fn take_apart(&mut self, id: InstructionId) -> bool {
        let instruction = self[id];
        let ty = match instruction.opcode {
            Opcode::Load | Opcode::Phi if instruction.is_plain() => instruction.ty,
            Opcode::Store if instruction.is_plain() => self.type_of(self.operands(id)[0]),
            _ => return false,
        };
        let Some(members) = self.members(ty) else { return false };
        let operands = SmallVec::<[_; 8]>::from_slice(self.operands(id));
        let is_on_edge = |(value, from)| value == self.terminator(from).into();
        if instruction.opcode == Opcode::Phi && self.inputs(id).any(is_on_edge) {
            return false;
        }
        let mut parts = SmallVec::<[_; 4]>::new();
        for (index, (ty, offset)) in members.into_iter().enumerate() {
            let mut part = match instruction.opcode {
                Opcode::Phi => Instruction::of(Opcode::Phi, ty),
                _ => instruction.with_alignment(alignment_at(instruction.alignment(), offset)),
            };
            let mut own = operands.clone();
            match instruction.opcode {
                Opcode::Load => (part.ty, own[0]) = (ty, self.add_offset(id, own[0], offset)),
                Opcode::Store => {
                    (own[0], own[1]) = (self.member(id, own[0], index, ty), self.add_offset(id, own[1], offset))
                }
                _ => {
                    for [value, from] in own.as_chunks_mut().0 {
                        *value = from
                            .as_block()
                            .map_or(*value, |from| self.member(self.terminator(from), *value, index, ty));
                    }
                }
            }
            parts.push(self.insert(Position::Before(id), part, &own));
        }
        match instruction.opcode {
            Opcode::Load => self.assemble(id, Position::Before(id), &parts),
            Opcode::Store => self.remove(id),
            _ => {
                let position = self.after_phis(self.block_of(id));
                self.assemble(id, position, &parts);
            }
        }
        parts.into_iter().for_each(|part| _ = self.take_apart(part));
        true
    }
}

pub(crate) fn split_aggregates(function: &mut Function<'_>) -> bool {
    // The types that all modules have come first, and none of them is an aggregate.
    let may_have_members =
        |instruction: &Instruction| instruction.ty > TypeId::PTR || instruction.opcode == Opcode::Store;
    let is_candidate = |&id: &InstructionId| match function[id].opcode {
        Opcode::Store => function.type_of(function.operands(id)[0]) > TypeId::PTR,
        opcode => matches!(opcode, Opcode::Load | Opcode::Phi),
    };
    let mut has_changed = false;
    for id in function.search(may_have_members).filter(is_candidate).collect::<Vec<_>>() {
        function.resolve_operands(id);
        has_changed |= function.take_apart(id);
    }
    has_changed
}
