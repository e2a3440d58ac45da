//! Calls: those that cannot unwind or return, the intrinsics that ask questions, and a few functions of the C library.

use smallvec::SmallVec;
use tenon_ir::draft::Position;
use tenon_ir::{
    Attribute, Flags, Instruction, InstructionId, IntPredicate, Intrinsic, Opcode, TailKind, TypeId, Value,
};

use super::relations::order_of_extremum;
use super::{Simplifier, mask};
use crate::effects::{Effects, is_pure};
use crate::function::Function;

/// How deep `llvm.objectsize` looks for its object.
const DEEPEST: u32 = 6;
/// The longest string whose length is counted.
const LONGEST_STRING: u64 = 4096;

impl Function<'_> {
    /// Whether there is more to simplify of a call than there was in the first phase.
    pub fn is_better_known(&self, id: InstructionId) -> bool {
        let Some(callee) = self.operands(id)[0].as_global() else { return false };
        let Some(summary) = self.exact_summary(callee) else { return self.fill(id).is_some() };
        !summary.effects.contains(Effects::RETURNS)
            || summary.effects == Effects::RETURNS
            || self[id].opcode == Opcode::Invoke && !summary.effects.contains(Effects::UNWINDS)
    }

    /// Whether an instruction is one that only the last simplification removes.
    pub fn is_unsettled(&self, id: InstructionId) -> bool {
        matches!(self.intrinsic(id), Some(Intrinsic::Assume | Intrinsic::IsConstant | Intrinsic::ObjectSize))
    }

    /// The name of the function of the C library that a call may be taken to call.
    pub fn library_name(&self, id: InstructionId) -> Option<&[u8]> {
        let callee =
            self.module.global(self.operands(id).first().filter(|_| self[id].opcode == Opcode::Call)?.as_global()?);
        (callee.is_declaration() && self[id].tail() != TailKind::MustTail).then_some(&callee.name)
    }

    /// Whether neither a call nor its function has asked for the library to be left alone.
    pub fn is_builtin(&self, id: InstructionId, name: &[u8]) -> bool {
        !self.call_flags(id).contains(Attribute::NO_BUILTIN) && self.may_assume_library(&String::from_utf8_lossy(name))
    }

    pub fn may_assume_library(&self, name: &str) -> bool {
        self.quoted("no-builtins").is_none() && self.quoted(&format!("no-builtin-{name}")).is_none()
    }
}

impl Simplifier<'_, '_> {
    pub(super) fn simplify_call(&mut self, id: InstructionId) -> Option<Value> {
        let effects = self.effects(id);
        if self[id].opcode == Opcode::Invoke {
            let (&[.., normal, pad], block) = (self.operands(id), self.block_of(id)) else { return None };
            if effects.contains(Effects::UNWINDS) && !self.only_resumes(pad.as_block()?) {
                return None;
            }
            let count = self.operands(id).len() - 2;
            self.truncate_operands(id, count);
            self[id].opcode = Opcode::Call;
            self.append_jump(id, block, normal.as_block()?);
            return Some(id.into());
        }
        if !effects.contains(Effects::RETURNS) && self[id].tail() != TailKind::MustTail {
            let next = self.cursor_after(id).next(self)?;
            return (self[next].opcode != Opcode::Unreachable).then(|| self.end_after(id));
        }
        match self.intrinsic(id) {
            Some(intrinsic) => self.simplify_intrinsic(id, intrinsic),
            None => self.simplify_library_call(id),
        }
    }

    /// Ends the block of an instruction that nothing can follow.
    fn end_after(&mut self, id: InstructionId) -> Value {
        // The blocks that only this one led to may still be visited, and may use what is removed.
        let mut cursor = self.cursor_after(id);
        while let Some(rest) = cursor.next(self) {
            let ty = self[rest].ty;
            if ty != TypeId::VOID {
                let nothing = self.undefined(ty);
                self.forward(rest, nothing);
            }
        }
        self.remove_rest(id);
        self.insert_for(id, Position::After(id), Instruction::of(Opcode::Unreachable, TypeId::VOID), &[]);
        id.into()
    }

    fn simplify_intrinsic(&mut self, id: InstructionId, intrinsic: Intrinsic) -> Option<Value> {
        use Intrinsic as Is;
        let (operands, ty) = (SmallVec::<[_; 5]>::from_slice(self.operands(id)), self[id].ty);
        match (intrinsic, &operands[1..]) {
            (Is::Expect | Is::ExpectWithProbability | Is::SsaCopy, &[value, ..]) => Some(value),
            (Is::DoNothing | Is::NoAliasScopeDecl, _) => self.delete(id),
            (Is::Assume, &[condition]) => {
                self.assume(condition, true, 0);
                (self.is_last || condition.as_instruction().is_none()).then(|| self.delete(id))?
            }
            (Is::LifetimeStart | Is::LifetimeEnd, &[pointer]) => pointer.as_constant().and_then(|_| self.delete(id)),
            (Is::IsConstant, &[value]) if self.bits_of(value).is_some() => Some(self.truth(true)),
            (Is::IsConstant, &[value]) => (self.is_last && value.as_constant().is_none()).then(|| self.truth(false)),
            (Is::ObjectSize, &[pointer, wants_least, _, is_dynamic]) => {
                let question = Question {
                    ty,
                    wants_least: self.unsigned(wants_least)? == 1,
                    is_dynamic: self.unsigned(is_dynamic)? == 1,
                };
                let unknown = if question.wants_least { 0 } else { u64::MAX };
                let is_final = self.is_last && pointer.as_constant().is_none();
                self.bytes_left(question, pointer).or_else(|| is_final.then(|| self.integer(ty, unknown)))
            }
            (Is::Memcpy | Is::Memmove | Is::Memset, &[to, from, size, _]) if self.fill(id).is_some() => {
                self.simplify_fill(id, intrinsic, to, from, size)
            }
            (Is::UMin | Is::UMax | Is::SMin | Is::SMax, &[left, right]) if self.width(ty).is_some() => {
                let keeps_left = order_of_extremum(intrinsic)?;
                if left.as_constant().is_some() && right.as_constant().is_none() {
                    self.operands_mut(id).swap(1, 2);
                    return Some(id.into());
                }
                let is_kept = |kept, other| self.decide(keeps_left, kept, other) == Some(true);
                if is_kept(left, right) { Some(left) } else { is_kept(right, left).then_some(right) }
            }
            (Is::Fshl | Is::Fshr, &[high, low, amount]) if self.unsigned(amount) == Some(0) => {
                Some(if intrinsic == Is::Fshl { high } else { low })
            }
            (Is::Fshl, &[high, low, amount])
                if high == low && ty == TypeId::I16 && self.unsigned(amount) == Some(8) =>
            {
                Some(self.apply(Is::Bswap, &[high]))
            }
            (_, [first, ..]) if is_pure(intrinsic) && first.as_constant().is_some() => self.fold(id, &operands),
            _ => None,
        }
    }

    fn simplify_fill(
        &mut self,
        id: InstructionId,
        kind: Intrinsic,
        to: Value,
        from: Value,
        size: Value,
    ) -> Option<Value> {
        if self.unsigned(size) == Some(0) || to == from || self.is_undefined(from) {
            return self.delete(id);
        }
        // A copy of one register's worth is a load and a store. Variables get their types from other accesses first.
        let size = self.unsigned(size).filter(|size| matches!(size, 1 | 2 | 4 | 8) && self.has_callees)?;
        let [to_alignment, from_alignment] =
            [0, 1].map(|index| self.call(id).attributes.parameter(index).alignment().unwrap_or(1));
        let ty = self.integer_type(8 * size as u32);
        let value = match kind {
            Intrinsic::Memset => {
                let byte = self.unsigned(from)?;
                self.integer(ty, byte * (u64::MAX / 0xff))
            }
            _ => self.make(Instruction::of(Opcode::Load, ty).with_alignment(from_alignment), &[from]),
        };
        self.change(id, Instruction::of(Opcode::Store, TypeId::VOID).with_alignment(to_alignment), &[value, to]);
        Some(id.into())
    }

    fn simplify_library_call(&mut self, id: InstructionId) -> Option<Value> {
        let (name, ty) = (self.library_name(id)?, self[id].ty);
        let kind = match name {
            b"__memcpy_chk" => Intrinsic::Memcpy,
            b"__memmove_chk" => Intrinsic::Memmove,
            b"__memset_chk" => Intrinsic::Memset,
            b"strlen" if self.operands(id).len() == 2 && self.width(ty).is_some() => {
                let (string, start) = self.constant_at(self.operands(id)[1]).filter(|_| self.is_builtin(id, name))?;
                let bytes = (0..LONGEST_STRING).map_while(|index| self.byte_at(string, start + index));
                let length = { bytes }.position(|byte| byte == 0)?;
                return Some(self.integer(ty, length as u64));
            }
            _ => return None,
        };
        // A check that cannot fail is left out. All others stay.
        let &[_, to, from, size, room] = self.operands(id) else { return None };
        let width = self.width(self.type_of(size)).filter(|_| self.type_of(size) == self.type_of(room))?;
        let is_safe =
            self.unsigned(room) == Some(mask(width)) || self.decide(IntPredicate::Ule, size, room) == Some(true);
        let expected = if kind == Intrinsic::Memset { TypeId::I32 } else { TypeId::PTR };
        if !is_safe
            || [ty, self.type_of(to), self.type_of(from)] != [TypeId::PTR, TypeId::PTR, expected]
            || !self.is_builtin(id, name)
        {
            return None;
        }
        let from = if kind == Intrinsic::Memset { self.cast(Opcode::Trunc, TypeId::I8, from) } else { from };
        self.add_fill(id, kind, [to, from, size], &[]);
        Some(to)
    }

    fn bytes_left(&mut self, question: Question, pointer: Value) -> Option<Value> {
        self.width(question.ty)?;
        let nothing = self.integer(question.ty, 0);
        let left = self.bytes_beyond(question, pointer, nothing, 0)?;
        (question.is_dynamic || left.as_constant().is_some()).then_some(left)
    }

    /// The bytes from `offset` behind `pointer` to the end of the object. What this makes and does not use is dead.
    fn bytes_beyond(&mut self, question: Question, pointer: Value, offset: Value, depth: u32) -> Option<Value> {
        let (ty, (base, constant)) = (question.ty, self.base_and_offset(pointer));
        if depth >= DEEPEST {
            return None;
        }
        let Some(size) = self.allocated_size(ty, base) else {
            let id = base.as_instruction()?;
            let operands = SmallVec::<[_; 4]>::from_slice(self.operands(id));
            let offset = self.binary_constant(Opcode::Add, offset, constant as u64, Flags::empty());
            return match (self[id].opcode, &operands[..]) {
                (Opcode::GetElementPtr, &[inner, index]) if question.is_dynamic => {
                    let (stride, index) =
                        (self.tables().allocation_size(self[id].element()), self.resize(Opcode::SExt, ty, index));
                    let step = self.binary_constant(Opcode::Mul, index, stride, Flags::empty());
                    let offset = self.binary(Opcode::Add, offset, step);
                    self.bytes_beyond(question, inner, offset, depth + 1)
                }
                (Opcode::Select, &[_, first, second]) | (Opcode::Phi, &[first, _, second, _]) => {
                    // Only a constant means the same here as where the choice was made.
                    let question = Question { is_dynamic: false, ..question };
                    let [first, second] = [first, second].map(|pointer| {
                        let pointer = self.resolve(pointer);
                        self.bytes_beyond(question, pointer, offset, depth + 2).and_then(|left| self.unsigned(left))
                    });
                    Some(self.integer(ty, if question.wants_least { first?.min(second?) } else { first?.max(second?) }))
                }
                _ => None,
            };
        };
        if !question.is_dynamic && size.iter().any(|factor| factor.as_constant().is_none()) {
            return None;
        }
        let [count, each] = size.map(|factor| self.resize(Opcode::ZExt, ty, factor));
        let size = self.binary(Opcode::Mul, count, each);
        let offset = self.binary_constant(Opcode::Add, offset, constant as u64, Flags::empty());
        let (is_outside, left, nothing) = (
            self.compare(IntPredicate::Ugt, offset, size),
            self.binary(Opcode::Sub, size, offset),
            self.integer(ty, 0),
        );
        Some(self.make(Instruction::of(Opcode::Select, ty), &[is_outside, nothing, left]))
    }

    /// Two factors of the size of the object that starts at `base`.
    fn allocated_size(&mut self, ty: TypeId, base: Value) -> Option<[Value; 2]> {
        let one = self.integer(ty, 1);
        if let Some(size) = tenon_values::object_size(&self.view(), base) {
            return Some([one, self.integer(ty, size)]);
        }
        let id = base.as_instruction()?;
        if self[id].opcode == Opcode::Alloca {
            let each = self.tables().allocation_size(self[id].element());
            return Some([self.operands(id)[0], self.integer(ty, each)]);
        }
        let call = self[id].opcode.is_call().then(|| self.call(id))?;
        let callee = call.target.as_global().and_then(|callee| self.module.global(callee).function());
        let stated = callee.map(|callee| callee.attributes().function().allocation_size).unwrap_or_default();
        let [size, count] = call.attributes.function().allocation_size.max(stated).map(usize::from);
        let argument = |number: usize| call.arguments.get(number.checked_sub(1)?).copied();
        let factors = [if count == 0 { one } else { argument(count)? }, argument(size)?];
        factors.iter().all(|&factor| self.width(self.type_of(factor)).is_some()).then_some(factors)
    }
}

/// What a call of `llvm.objectsize` asks.
#[derive(Clone, Copy)]
struct Question {
    ty: TypeId,
    /// Whether the answer must be no more than the truth, rather than no less.
    wants_least: bool,
    /// Whether the answer may be computed while running.
    is_dynamic: bool,
}
