//! Making types and constants for a draft.

use super::Draft;
use crate::constants::Form;
use crate::pool::Interner;
use crate::{Flags, Instruction, Opcode, Result, Type, TypeId, Value};

/// What a pass asks for is well formed, and far smaller than the limits on input.
fn made<T>(result: Result<T>) -> T {
    result.unwrap_or_else(|error| panic!("the optimizer made a bad type or constant: {error}"))
}

impl Draft<'_> {
    #[inline]
    pub(super) fn interner(&mut self) -> Interner<'_> {
        Interner { shared: &self.module.pool, local: &mut self.body.pool, layout: &self.module.layout }
    }

    /// The id of a type.
    pub fn intern_type(&mut self, ty: Type<'_>) -> TypeId {
        made(self.interner().ty(ty))
    }

    /// The integer type of a width.
    #[inline]
    pub fn integer_type(&mut self, bits: u32) -> TypeId {
        match bits {
            8 => TypeId::I8,
            32 => TypeId::I32,
            64 => TypeId::I64,
            _ => self.intern_type(Type::Integer(bits)),
        }
    }

    /// An integer, cut to its type.
    #[inline]
    pub fn integer(&mut self, ty: TypeId, value: u64) -> Value {
        made(self.interner().integer(ty, &[value], false))
    }

    /// The integer or floating-point number that has these bits.
    pub fn number(&mut self, ty: TypeId, bits: u128) -> Value {
        match self.tables().ty(ty) {
            Type::Float(_) => made(self.interner().float(ty, bits)),
            _ => made(self.interner().integer(ty, &[bits as u64, (bits >> 64) as u64], false)),
        }
    }

    /// `zeroinitializer`
    pub fn zero(&mut self, ty: TypeId) -> Value {
        made(self.interner().filler(ty, Form::Zero))
    }

    /// `undef`
    pub fn undefined(&mut self, ty: TypeId) -> Value {
        made(self.interner().filler(ty, Form::Undef))
    }

    /// `poison`
    pub fn poison(&mut self, ty: TypeId) -> Value {
        made(self.interner().filler(ty, Form::Poison))
    }

    /// The constant address that lies `offset` bytes from another.
    pub fn constant_offset(&mut self, base: Value, offset: Value, flags: Flags) -> Option<Value> {
        let shape = Instruction::of(Opcode::GetElementPtr, TypeId::VOID).with_element(TypeId::I8).with_flags(flags);
        self.interner().expression(shape, &[base, offset]).ok()
    }
}
