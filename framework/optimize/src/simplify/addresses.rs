//! Addresses. Each `getelementptr` of scalars gets one index as wide as an offset, and a constant one counts bytes.

use smallvec::SmallVec;
use tenon_ir::{Flags, Instruction, InstructionId, IntPredicate, Opcode, Type, TypeId, Value};

use super::Simplifier;
use super::relations::is_equality;
use crate::function::is_constant;

impl Simplifier<'_, '_> {
    pub(super) fn simplify_address(&mut self, id: InstructionId) -> Option<Value> {
        let (instruction, base) = (self[id], self.operands(id)[0]);
        if !self.is_pointer(instruction.ty) {
            return None;
        }
        let (element, ty) = (instruction.element(), self.index_type(base));
        match *self.operands(id) {
            [_, index] if self.type_of(index) == ty && index.as_constant().is_none() => {
                self.simplify_step(id, base, index)
            }
            [_, index] if self.type_of(index) == ty && element == TypeId::I8 => {
                self.simplify_displacement(id, base, index)
            }
            [_, index] if self.type_of(index) == ty && self.signed(index).is_none() => None,
            _ => self.expand_address(id, ty),
        }
    }

    fn step(&mut self, base: Value, element: TypeId, index: Value, flags: Flags) -> Value {
        let step = Instruction::of(Opcode::GetElementPtr, self.type_of(base)).with_element(element);
        self.make(step.with_flags(flags), &[base, index])
    }

    fn displace(&mut self, base: Value, offset: i64, flags: Flags) -> Value {
        if offset == 0 {
            return base;
        }
        let ty = self.index_type(base);
        let offset = self.integer(ty, offset as u64);
        self.step(base, TypeId::I8, offset, flags)
    }

    fn expand_address(&mut self, id: InstructionId, ty: TypeId) -> Option<Value> {
        let (operands, flags) = (SmallVec::<[_; 4]>::from_slice(self.operands(id)), self[id].flags);
        self.width(ty)?;
        if let Some(offset) = tenon_values::constant_offset(&self.view(), self[id].element(), &operands[1..]) {
            if offset == 0 {
                return Some(operands[0]);
            }
            let offset = self.integer(ty, offset as u64);
            self[id] = self[id].with_element(TypeId::I8);
            self.set_operands(id, &[operands[0], offset]);
            return Some(id.into());
        }
        let (mut address, mut offset, mut current) = (operands[0], 0_i64, self[id].element());
        for (position, &index) in operands[1..].iter().enumerate() {
            let (tables, constant) = (self.tables(), self.signed(index));
            if position != 0 {
                if let Type::Struct { fields, .. } = tables.ty(current) {
                    offset = offset.wrapping_add(tables.field_offsets(current)[constant? as usize] as i64);
                    current = fields[constant? as usize];
                    continue;
                }
                current = tables.element_type(current)?;
            }
            if let Some(constant) = constant {
                offset = offset.wrapping_add(constant.wrapping_mul(tables.allocation_size(current) as i64));
                continue;
            }
            address = self.displace(address, std::mem::take(&mut offset), flags);
            let index = self.resize(Opcode::SExt, ty, index);
            address = self.step(address, current, index, flags);
        }
        Some(self.displace(address, offset, flags))
    }

    fn simplify_displacement(&mut self, id: InstructionId, base: Value, index: Value) -> Option<Value> {
        let (offset, ty, flags) = (self.signed(index)?, self.type_of(index), self[id].flags);
        if offset == 0 {
            return Some(base);
        }
        if is_constant(base) {
            let (origin, first) = self.base_and_offset(base);
            let total = self.integer(ty, first.wrapping_add(offset) as u64);
            origin.as_global().filter(|&origin| self.module.global(origin).thread_local.is_none())?;
            return if self.unsigned(total) == Some(0) {
                Some(origin)
            } else {
                self.constant_offset(origin, total, Flags::empty())
            };
        }
        let inner = self.made_by(Opcode::GetElementPtr, base).filter(|&inner| self[inner].element() == TypeId::I8)?;
        let [origin, first] = self.pair(Opcode::GetElementPtr, base)?;
        let total = self.signed(first)?.wrapping_add(offset);
        let total = self.integer(ty, total as u64);
        self.set_operands(id, &[origin, total]);
        let kept = flags & self[inner].flags;
        self[id].flags = if kept.contains(Flags::IN_BOUNDS) { kept } else { Flags::empty() };
        Some(id.into())
    }

    fn simplify_step(&mut self, id: InstructionId, base: Value, index: Value) -> Option<Value> {
        let element = self[id].element();
        let stride = self.tables().allocation_size(element);
        if stride == 0 {
            return Some(base);
        }
        // Equal strides get equal types, so that their steps are shared.
        let plain = [TypeId::I8, TypeId::I16, TypeId::I32, TypeId::I64].into_iter();
        if let Some(plain) =
            { plain }.find(|&plain| self.tables().allocation_size(plain) == stride).filter(|&plain| plain != element)
        {
            self[id] = self[id].with_element(plain);
            return Some(id.into());
        }
        // A constant term goes last, where an access can absorb it.
        let extension = index.as_instruction().filter(|&cast| matches!(self[cast].opcode, Opcode::SExt | Opcode::ZExt));
        let sum = extension.map_or(index, |cast| self.operands(cast)[0]);
        let [term, constant] =
            self.pair(Opcode::Add, sum).filter(|_| self.has_one_use(sum) && self.has_one_use(index))?;
        let (ty, extension) = (self.type_of(index), extension.map(|cast| self[cast].opcode));
        let (constant, is_exact) = match extension {
            None => (self.signed(constant)?, true),
            Some(Opcode::SExt) => (self.signed(constant)?, self.flags_of(sum).contains(Flags::NO_SIGNED_WRAP)),
            _ => (self.unsigned(constant)? as i64, self.flags_of(sum).contains(Flags::NO_UNSIGNED_WRAP)),
        };
        is_exact.then(|| {
            let term = extension.map_or(term, |extension| self.cast(extension, ty, term));
            let address = self.step(base, element, term, Flags::empty());
            self.displace(address, constant.wrapping_mul(stride as i64), Flags::empty())
        })
    }

    pub(super) fn simplify_load(&mut self, id: InstructionId) -> Option<Value> {
        let (constant, ty) = (self.constant_at(self.operands(id)[0]).filter(|_| self[id].is_plain())?, self[id].ty);
        self.read_constant(constant, ty)
    }

    /// The step from `base` that gives `address`: its index and its stride.
    fn step_from(&self, base: Value, address: Value) -> Option<(Value, u64)> {
        let [_, index] = self.pair(Opcode::GetElementPtr, address).filter(|operands| operands[0] == base)?;
        Some((index, self.tables().allocation_size(self[address.as_instruction()?].element())))
    }

    /// The difference of two addresses as integers, if one is computed from the other.
    pub(super) fn distance(&mut self, left: Value, right: Value) -> Option<Value> {
        let (ty, end, start) =
            (self.type_of(left), self.source(Opcode::PtrToInt, left)?, self.source(Opcode::PtrToInt, right)?);
        if self.index_type(end) != ty || self.tables().size_in_bits(self.type_of(end)) != self.tables().size_in_bits(ty)
        {
            return None;
        }
        let (first, second) = (self.base_and_offset(end), self.base_and_offset(start));
        if first.0 == second.0 {
            return Some(self.integer(ty, first.1.wrapping_sub(second.1) as u64));
        }
        let (index, stride) = self.step_from(start, end).filter(|step| self.type_of(step.0) == ty)?;
        let flags = self.flags_of(end) & (Flags::NO_SIGNED_WRAP | Flags::NO_UNSIGNED_WRAP);
        Some(self.binary_constant(Opcode::Mul, index, stride, flags))
    }

    pub(super) fn compare_addresses(&mut self, id: InstructionId, left: Value, right: Value) -> Option<Value> {
        let predicate = Some(self[id].predicate()).filter(|&predicate| is_equality(predicate))?;
        let ty = self.is_pointer(self.type_of(left)).then(|| self.index_type(left))?;
        let (first, second) = (self.base_and_offset(left), self.base_and_offset(right));
        if first.0 == second.0 {
            let is_equal = self.integer(ty, first.1 as u64) == self.integer(ty, second.1 as u64);
            return Some(self.truth(is_equal == (predicate == IntPredicate::Eq)));
        }
        let number = self.source(Opcode::IntToPtr, left).filter(|&number| self.type_of(number) == ty);
        if let (Some(number), Some(0)) = (number, self.bits_of(right)) {
            return Some(self.compare_constant(predicate, number, 0));
        }
        let (address, base) = if self.step_from(left, right).is_some() { (right, left) } else { (left, right) };
        let (index, _) = self.step_from(base, address).filter(|step| step.1 != 0 && self.type_of(step.0) == ty)?;
        self.flags_of(address).contains(Flags::IN_BOUNDS).then(|| self.compare_constant(predicate, index, 0))
    }
}
