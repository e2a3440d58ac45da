//! `extractvalue` and `insertvalue`. A short aggregate is copied, and a long one patched, a level of its type at a time.

use std::ops::Range;

use tenon_abi::{Opcode, Type, Value};
use tenon_graph::{Values, internal};
use tenon_ir::{self as ir, TypeId};

use super::Builder;

/// An aggregate of no more pieces than this is short.
const SHORT_LIST: usize = 32;

impl Builder<'_, '_> {
    pub(super) fn extract_value(&mut self, aggregate: ir::Value, indices: &[u32], result: TypeId) -> Value {
        let (ty, value) = (self.view.type_of(aggregate), self.operand(aggregate));
        if self.is_long_aggregate(value) {
            return indices.iter().fold((value, ty), |(value, ty), &index| self.direct_member(value, ty, index)).0;
        }
        let pieces: Values = self.member(ty, indices).map(|position| self.result(value, position)).collect();
        self.pack(result, &pieces)
    }

    pub(super) fn insert_value(&mut self, aggregate: ir::Value, element: ir::Value, indices: &[u32]) -> Value {
        let (ty, value) = (self.view.type_of(aggregate), self.operand(aggregate));
        if self.is_long_aggregate(value) {
            let element = self.operand(element);
            return if self.has_failed() { value } else { self.patch(value, ty, indices, element) };
        }
        let (range, mut pieces, element) = (self.member(ty, indices), self.unpacked(aggregate), self.unpacked(element));
        pieces.iter_mut().skip(range.start).zip(element).for_each(|(piece, new)| *piece = new);
        self.tuple(&pieces)
    }

    fn is_long_aggregate(&self, value: Value) -> bool {
        let node = self.graph.node(value);
        node.opcode == internal::PATCHED || node.opcode == Opcode::TUPLE && node.operand_count as usize > SHORT_LIST
    }

    /// The positions, among a short aggregate's pieces, of those of one member.
    fn member(&self, mut ty: TypeId, indices: &[u32]) -> Range<usize> {
        let count = |ty| tenon_values::piece_count(&self.view, ty).min(u32::MAX.into()) as usize;
        let mut start = 0_usize;
        for &index in indices {
            let member = self.view.member_type(ty, index.into()).unwrap_or(ty);
            start = start.saturating_add(match self.view.ty(ty) {
                ir::Type::Struct { fields, .. } => fields[..index as usize].iter().map(|&field| count(field)).sum(),
                _ => count(member) * index as usize,
            });
            ty = member;
        }
        if self.has_failed() { 0..1 } else { start..start.saturating_add(count(ty).min(1 << 17)) }
    }

    /// The type of a long aggregate's member number `index`, and the positions of its pieces.
    fn locate(&mut self, ty: TypeId, index: u32) -> (TypeId, Range<usize>) {
        let (view, index) = (self.view, index as usize);
        let member = view.member_type(ty, index as u64).unwrap_or(ty);
        // An array lists only its first element.
        let ends = self.member_ends.entry(ty).or_insert_with(|| {
            let members = if let ir::Type::Struct { fields, .. } = view.ty(ty) { fields } else { &[member] };
            let ends = members.iter().scan(0, |end, &member| {
                *end += tenon_values::piece_count(&view, member) as usize;
                Some(*end)
            });
            [0].into_iter().chain(ends).collect()
        });
        match ends[..] {
            [_, each] => (member, each * index..each * (index + 1)),
            _ => (member, ends[index]..ends[index + 1]),
        }
    }

    fn direct_member(&mut self, aggregate: Value, ty: TypeId, index: u32) -> (Value, TypeId) {
        let (ty, range) = self.locate(ty, index);
        let pieces = (self.graph_type(ty) == Type::TUPLE).then_some(range.len());
        (if range.is_empty() { self.tuple(&[]) } else { self.member_at(aggregate, range.start, pieces) }, ty)
    }

    fn patch(&mut self, aggregate: Value, ty: TypeId, indices: &[u32], mut element: Value) -> Value {
        let range = self.locate(ty, indices[0]).1;
        if range.is_empty() {
            return aggregate;
        }
        if indices.len() > 1 {
            let (member, ty) = self.direct_member(aggregate, ty, indices[0]);
            element = self.patch(member, ty, &indices[1..], element);
        }
        self.with_member(aggregate, range.start, element)
    }
}
