//! Scalars as runs of bytes in memory: taking one out of another, and putting one into another.

use tenon_ir::{Instruction, InstructionId, Opcode, Type, TypeId, Value};

use crate::function::Function;

/// The most bytes that are handled as one integer.
pub(crate) const WIDEST: u64 = 16;

impl Function<'_> {
    /// Whether the bytes of a value of this type can be taken as an integer.
    pub fn is_divisible(&self, ty: TypeId) -> bool {
        let tables = self.tables();
        tables.store_size(ty) <= WIDEST
            && match tables.ty(ty) {
                Type::Integer(_) | Type::Pointer(_) => true,
                Type::Float(_) => !matches!(ty, TypeId::X86_FP80 | TypeId::PPC_FP128),
                Type::Vector { element, vscale: 0, .. } => {
                    !self.is_pointer(element)
                        && self.is_divisible(element)
                        && tables.size_in_bits(element).is_multiple_of(8)
                }
                _ => false,
            }
    }

    fn integer_of_bytes(&mut self, bytes: u64) -> TypeId {
        self.integer_type(8 * bytes as u32)
    }

    fn add_cast(&mut self, anchor: InstructionId, opcode: Opcode, ty: TypeId, value: Value) -> Value {
        if self.type_of(value) == ty { value } else { self.add(anchor, Instruction::of(opcode, ty), &[value]) }
    }

    fn add_binary(&mut self, anchor: InstructionId, opcode: Opcode, left: Value, right: u128) -> Value {
        let ty = self.type_of(left);
        let right = self.number(ty, right);
        self.add(anchor, Instruction::of(opcode, ty), &[left, right])
    }

    /// The value of type `ty` that has the same bytes, made ahead of `anchor`.
    pub fn reinterpret(&mut self, anchor: InstructionId, value: Value, ty: TypeId) -> Value {
        let from = self.type_of(value);
        let is_odd = |ty| self.is_pointer(ty) || !self.tables().size_in_bits(ty).is_multiple_of(8);
        if !is_odd(from) && !is_odd(ty) || from == ty {
            return self.add_cast(anchor, Opcode::Bitcast, ty, value);
        }
        let whole = self.integer_of_bytes(self.tables().store_size(ty));
        let [there, back] = [(from, Opcode::PtrToInt, Opcode::ZExt), (ty, Opcode::IntToPtr, Opcode::Trunc)].map(
            |(ty, for_pointer, for_integer)| match self.tables().ty(ty) {
                Type::Pointer(_) => for_pointer,
                Type::Integer(_) => for_integer,
                _ => Opcode::Bitcast,
            },
        );
        let bytes = self.add_cast(anchor, there, whole, value);
        self.add_cast(anchor, back, ty, bytes)
    }

    /// How many bits lie below `size` bytes from `offset` on, in an integer of `whole` bytes.
    fn bits_below(&self, whole: u64, offset: u64, size: u64) -> u32 {
        8 * if self.module.layout().is_big_endian() { whole - offset - size } else { offset } as u32
    }

    /// The element type and the index, if `size` bytes from `offset` on are one lane of a vector.
    fn lane(&mut self, vector: TypeId, offset: u64, size: u64) -> Option<(TypeId, Value)> {
        let element = self.tables().element_type(vector)?;
        (self.tables().store_size(element) == size && offset.is_multiple_of(size))
            .then(|| (element, self.integer(TypeId::I32, offset / size)))
    }

    /// The value of type `ty` that starts `offset` bytes into `whole`.
    pub fn extract(&mut self, anchor: InstructionId, whole: Value, offset: u64, ty: TypeId) -> Value {
        let [all, size] = [self.type_of(whole), ty].map(|ty| self.tables().store_size(ty));
        let piece = if size == all {
            whole
        } else if let Some((element, index)) = self.lane(self.type_of(whole), offset, size) {
            self.add(anchor, Instruction::of(Opcode::ExtractElement, element), &[whole, index])
        } else {
            let [wide, narrow] = [all, size].map(|bytes| self.integer_of_bytes(bytes));
            let bits = self.reinterpret(anchor, whole, wide);
            let shifted = self.add_binary(anchor, Opcode::LShr, bits, self.bits_below(all, offset, size).into());
            self.add_cast(anchor, Opcode::Trunc, narrow, shifted)
        };
        self.reinterpret(anchor, piece, ty)
    }

    /// `whole`, with `piece` in place of its bytes from `offset` on.
    pub fn combine(&mut self, anchor: InstructionId, whole: Value, offset: u64, piece: Value) -> Value {
        let ty = self.type_of(whole);
        let [all, size] = [ty, self.type_of(piece)].map(|ty| self.tables().store_size(ty));
        if size == all {
            return self.reinterpret(anchor, piece, ty);
        }
        if let Some((element, index)) = self.lane(ty, offset, size) {
            let piece = self.reinterpret(anchor, piece, element);
            return self.add(anchor, Instruction::of(Opcode::InsertElement, ty), &[whole, piece, index]);
        }
        let ([wide, narrow], below) =
            ([all, size].map(|bytes| self.integer_of_bytes(bytes)), self.bits_below(all, offset, size));
        let (old, new) = (self.reinterpret(anchor, whole, wide), self.reinterpret(anchor, piece, narrow));
        let kept = self.add_binary(anchor, Opcode::And, old, !(((1 << (8 * size)) - 1) << below));
        let extended = self.add_cast(anchor, Opcode::ZExt, wide, new);
        let shifted = self.add_binary(anchor, Opcode::Shl, extended, below.into());
        let both = self.add(anchor, Instruction::of(Opcode::Or, wide), &[kept, shifted]);
        self.reinterpret(anchor, both, ty)
    }

    /// The value of type `ty` whose bytes are all `byte`.
    pub fn repeat_byte(&mut self, anchor: InstructionId, byte: Value, ty: TypeId) -> Value {
        if self.unsigned(byte) == Some(0) {
            return self.zero(ty);
        }
        let wide = self.integer_of_bytes(self.tables().store_size(ty));
        let extended = self.add_cast(anchor, Opcode::ZExt, wide, byte);
        let repeated = self.add_binary(anchor, Opcode::Mul, extended, u128::MAX / 0xff);
        self.reinterpret(anchor, repeated, ty)
    }
}

/// The alignment of what lies `offset` bytes from an address that has `alignment`.
pub(crate) fn alignment_at(alignment: u64, offset: u64) -> u64 {
    1 << (alignment | offset).trailing_zeros()
}
