//! A value of any type as the registers that hold it, by ordinary operations, so that it serves before legalizing too.

use tenon_abi::{Type, Value};
use tenon_graph::{TypeAction, Values};

use super::Services;

impl Services<'_, '_> {
    pub(super) fn split_into_registers(&mut self, value: Value) -> Values {
        let ty = self.ty(value);
        let parts: Values = match self.target.type_action(ty) {
            TypeAction::Legal => return [value][..].into(),
            TypeAction::Promote(wide) => [self.resize(wide, value)][..].into(),
            TypeAction::Soften(bits) => [self.bitcast(bits, value)][..].into(),
            TypeAction::Mask(wide) => [self.sign_extend(wide, value)][..].into(),
            TypeAction::Split(half) => [0, half.bits()].map(|start| self.field(half, value, start))[..].into(),
            TypeAction::Pair => {
                let (bits, larger) = (self.as_integer(value), self.larger_half() as u32);
                let halves = [larger, 1 - larger].map(|half| self.field(Type::I64, bits, 64 * half));
                halves.map(|half| self.bitcast(Type::F64, half))[..].into()
            }
            TypeAction::Scalarize => self.lanes(value),
            TypeAction::Vectors(register) => (0..ty.lanes())
                .step_by(register.lanes() as usize)
                .map(|start| self.subvector(value, start, register.lanes()))
                .collect(),
        };
        parts.into_iter().flat_map(|part| self.split_into_registers(part)).collect()
    }

    /// The inverse of `split_into_registers`.
    pub(super) fn join_registers(&mut self, ty: Type, registers: &[Value]) -> Value {
        let Some(part) = self.target.part_type(ty) else { return registers[0] };
        let each = self.target.registers(part).1 as usize;
        let parts: Values = registers.chunks(each).map(|chunk| self.join_registers(part, chunk)).collect();
        match self.target.type_action(ty) {
            TypeAction::Soften(_) => self.bitcast(ty, parts[0]),
            TypeAction::Split(_) => self.pair(parts[0], parts[1]),
            TypeAction::Pair => {
                let larger = self.larger_half();
                let [low, high] = [larger, 1 - larger].map(|position| self.as_integer(parts[position]));
                let bits = self.pair(low, high);
                self.bitcast(ty, bits)
            }
            TypeAction::Scalarize => self.vector(ty, &parts),
            TypeAction::Vectors(_) => {
                let whole = self.concatenate_all(&parts);
                self.subvector(whole, 0, ty.lanes())
            }
            _ => self.resize(ty, parts[0]),
        }
    }

    fn concatenate_all(&mut self, vectors: &[Value]) -> Value {
        if let [only] = vectors {
            return *only;
        }
        let (first, second) = vectors.split_at(vectors.len().div_ceil(2));
        let (first, second) = (self.concatenate_all(first), self.concatenate_all(second));
        self.concatenate(first, second)
    }
}
