//! Memory copies, moves and fills: inline when short, and otherwise calls, or loops where there is no C library.

use smallvec::SmallVec;
use tenon_abi::{Access, Condition, Flags, Node, Opcode, Setting, Type, Value};
use tenon_graph::{Editor, Values};

use super::Legalizer;
use crate::lower;

impl Legalizer<'_, '_> {
    pub(super) fn expand_copy(&mut self, node: &Node) -> Value {
        let [destination, source, length, _] = node.operands;
        let is_fill = node.opcode == Opcode::MEMSET;
        let alignment =
            if is_fill { node.access().alignment } else { node.access().alignment.min(node.source().alignment) };
        if let Some(plan) = self.unsigned_of(length).and_then(|bytes| self.plan_copy(node, bytes, alignment)) {
            self.copy_inline(node, &plan);
        } else if self.has_runtime()
            && !node.flags.contains(Flags::VOLATILE)
            && self.is_library_memory(node.access())
            && (is_fill || self.is_library_memory(node.source()))
        {
            let (name, source) = match node.opcode {
                Opcode::MEMSET => ("memset", self.zero_extend(Type::I32, source)),
                Opcode::MEMMOVE => ("memmove", source),
                _ => ("memcpy", source),
            };
            lower::call_runtime(self, name, Type::VOID, &[destination, source, length], false);
        } else {
            self.copy_in_loop(node, alignment);
        }
        self.nothing()
    }

    /// The types that can carry a piece of this copy, widest first.
    fn carriers(&self, node: &Node) -> impl Iterator<Item = Type> + use<> {
        let target = self.target;
        let allows_vectors = node.opcode != Opcode::MEMSET || self.constant_of(node.operands[1]).is_some();
        let is_carrier = |ty: &&Type| {
            ty.is_vector()
                && ty.is_integer()
                && ty.element() != Type::I1
                && ty.bits() > target.word().bits()
                && target.has_pair(Opcode::LOAD, **ty, **ty)
        };
        let vector = target.types.iter().rfind(is_carrier).copied().filter(|_| allows_vectors);
        let word = target.word().bits();
        vector.into_iter().chain([64, 32, 16, 8].into_iter().filter(move |&bits| bits <= word).map(Type::integer))
    }

    /// The type and offset of each access, if there are few enough.
    fn plan_copy(&self, node: &Node, bytes: u64, alignment: u64) -> Option<SmallVec<[(Type, u64); 8]>> {
        let limit = self.target.setting(Setting::INLINE_COPY_ACCESSES).unwrap_or(8) as usize;
        let (mut plan, mut done) = (SmallVec::new(), 0);
        let size = |ty: Type| u64::from(ty.bytes());
        let fits =
            |ty, offset: u64| Access::new(ty, alignment).part(ty, offset).alignment >= self.target.access_alignment(ty);
        while done < bytes {
            let left = bytes - done;
            let exact = self.carriers(node).find(|&ty| size(ty) <= left && fits(ty, done))?;
            // One access that overlaps the last may finish what would take several.
            let overlaps =
                |&ty: &Type| size(exact) < left && (left..=bytes).contains(&size(ty)) && fits(ty, bytes - size(ty));
            let last = self.carriers(node).filter(overlaps).last().filter(|_| !node.flags.contains(Flags::VOLATILE));
            let (ty, offset) = last.map_or((exact, done), |ty| (ty, bytes - size(ty)));
            plan.push((ty, offset));
            done = offset + size(ty);
            if plan.len() > limit {
                return None;
            }
        }
        Some(plan)
    }

    fn copy_inline(&mut self, node: &Node, plan: &[(Type, u64)]) {
        let (destination, source) = ((node.operands[0], node.access(), node.flags), node.operands[1]);
        // A move loads everything first. A copy takes a few pieces at a time, which needs fewer registers.
        for group in plan.chunks(if node.opcode == Opcode::MEMMOVE { plan.len().max(1) } else { 4 }) {
            let fetch = |&(ty, offset): &(Type, u64)| match node.opcode {
                Opcode::MEMSET if ty.is_vector() || self.constant_of(source).is_some() => self.repeat_byte(source, ty),
                Opcode::MEMSET => {
                    let widest = self.repeat_byte(source, plan[0].0);
                    self.resize(ty, widest)
                }
                _ => self.load_part((source, node.source(), node.flags), ty, offset),
            };
            let values: Values = group.iter().map(fetch).collect();
            for (&value, &(_, offset)) in values.iter().zip(group) {
                self.store_part(destination, value, offset);
            }
        }
    }

    fn copy_in_loop(&mut self, node: &Node, alignment: u64) {
        let [destination, source, length, _] = node.operands;
        let multiple = self.graph.bits(length).map_or(1, |known| 1 << known.zeros.trailing_ones().min(3));
        let size = alignment.min(multiple).min(self.target.word().bytes().into());
        let (unit, zero) = (Type::integer(size as u32 * 8), self.editor.constant(self.ty(length), 0));
        let (mut start, mut step, mut end) = (zero, self.editor.constant(self.ty(length), size as i64), length);
        if node.opcode == Opcode::MEMMOVE {
            // A destination above the source is filled from its end.
            let flat = self.target.space(Setting::FLAT_SPACE).unwrap_or(0);
            let above = self.cast_address(destination, node.access().address_space, flat);
            let below = self.cast_address(source, node.source().address_space, flat);
            let (is_backwards, back) = (self.compare(Condition::UGT, above, below), self.negate(step));
            let last = self.add(length, back);
            (start, step, end) = (
                self.select(is_backwards, last, zero),
                self.select(is_backwards, back, step),
                self.select(is_backwards, back, length),
            );
        }
        let filler = (node.opcode == Opcode::MEMSET).then(|| self.repeat_byte(source, unit));
        let any = self.compare(Condition::NE, length, zero);
        self.when(any, [], |editor| {
            editor.repeat([start], |editor, [offset]| {
                let at = |editor: &mut Editor<'_>, base| {
                    let offset = editor.zero_extend(editor.ty(base), offset);
                    editor.add(base, offset)
                };
                let value = filler.unwrap_or_else(|| {
                    let address = at(editor, source);
                    editor.load(address, node.source().part(unit, size), node.flags)
                });
                let (address, next) = (at(editor, destination), editor.add(offset, step));
                editor.store(value, address, node.access().part(unit, size), node.flags);
                (editor.compare(Condition::NE, next, end), [next])
            });
            []
        });
    }
}
