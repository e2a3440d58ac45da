//! Operations on constants. The graph's evaluator says what each means.

use smallvec::SmallVec;
use tenon_abi::{self as abi, Condition, Node};
use tenon_graph::evaluate::evaluate;
use tenon_ir::{Constant, InstructionId, IntPredicate, Intrinsic, Opcode, Type, TypeId, Value};
use tenon_values::{graph_opcode, integer_condition, intrinsic_opcode, value_type};

use crate::effects::is_pure;
use crate::function::Function;

impl Function<'_> {
    /// The bits of a constant that is a number of at most 128 bits, or a null pointer.
    #[inline]
    pub fn bits_of(&self, value: Value) -> Option<u128> {
        match self.tables().constant(value.as_constant()?) {
            Constant::Integer(&[word]) => Some(word.into()),
            Constant::Integer(&[low, high]) => Some(u128::from(high) << 64 | u128::from(low)),
            Constant::Float(bits) => Some(bits),
            Constant::Zero if self.type_of(value) == TypeId::PTR => Some(0),
            _ => None,
        }
    }

    /// The result of one of the graph's operations on numbers.
    pub fn evaluate(&mut self, node: Node, ty: TypeId, operands: &[Value]) -> Option<Value> {
        let bits = operands.iter().map(|&operand| self.bits_of(operand)).collect::<Option<SmallVec<[_; 3]>>>()?;
        let view = self.view();
        let (result, source) = (value_type(&view, ty)?, value_type(&view, self.type_of(*operands.first()?))?);
        let is_float = source.is_float() || result.is_float();
        if result.is_vector() || is_float && self.flushes_subnormals() {
            return None;
        }
        let bits = evaluate(&Node { ty: result, ..node }, source, &bits)?;
        match self.is_pointer(ty) {
            true => (bits == 0 && ty == TypeId::PTR).then(|| self.zero(ty)),
            false => Some(self.number(ty, bits)),
        }
    }

    fn flushes_subnormals(&self) -> bool {
        let is_special = |key| self.quoted(key).is_some_and(|mode| !matches!(mode, "ieee" | "ieee,ieee"));
        ["denormal-fp-math", "denormal-fp-math-f32"].into_iter().any(is_special)
    }

    /// Whether two integer constants stand in a relation.
    pub fn compare_constants(&mut self, predicate: IntPredicate, operands: [Value; 2]) -> Option<bool> {
        let node = operation(abi::Opcode::SETCC).with_condition(integer_condition(predicate));
        self.evaluate(node, TypeId::I1, &operands).map(|truth| self.unsigned(truth) == Some(1))
    }

    /// The result that an instruction would have with these operands, if they are numbers.
    pub fn fold(&mut self, id: InstructionId, operands: &[Value]) -> Option<Value> {
        let instruction = self[id];
        let (node, operands) = match instruction.opcode {
            Opcode::AddrSpaceCast => return None,
            opcode if opcode.is_binary() || opcode.is_cast() => (operation(graph_opcode(opcode)), operands),
            Opcode::FNeg => (operation(abi::Opcode::FNEG), operands),
            Opcode::ICmp => {
                (operation(abi::Opcode::SETCC).with_condition(integer_condition(instruction.predicate())), operands)
            }
            Opcode::FCmp => (operation(abi::Opcode::SETCC).with_condition(Condition(instruction.variant())), operands),
            Opcode::Freeze => return self.bits_of(operands[0]).map(|_| operands[0]),
            Opcode::Select => return Some(operands[if self.unsigned(operands[0])? == 0 { 2 } else { 1 }]),
            Opcode::Call => match self.intrinsic(id)? {
                Intrinsic::IsFpClass => {
                    let classes = self.signed(operands[2])? & 0x3ff;
                    (operation(abi::Opcode::IS_FPCLASS).with_immediate(classes), &operands[1..2])
                }
                intrinsic @ (Intrinsic::Abs | Intrinsic::Ctlz | Intrinsic::Cttz) => {
                    (operation(intrinsic_opcode(intrinsic)?), &operands[1..2])
                }
                intrinsic => (operation(intrinsic_opcode(intrinsic).filter(|_| is_pure(intrinsic))?), &operands[1..]),
            },
            _ => return None,
        };
        self.evaluate(node, instruction.ty, operands)
    }

    /// The initializer that `address` points into, if that never changes, and how far.
    pub fn constant_at(&self, address: Value) -> Option<(Value, u64)> {
        let (base, offset) = self.base_and_offset(address);
        let id = base.as_global().filter(|&id| self.program.facts(id).is_constant)?;
        Some((self.module.global(id).variable()?.initializer?, offset.try_into().ok()?))
    }

    /// What a load of a scalar gives at `offset` in a constant.
    pub fn read_constant(&mut self, (constant, offset): (Value, u64), ty: TypeId) -> Option<Value> {
        let size = self.tables().store_size(ty);
        if offset.checked_add(size)? > self.tables().store_size(self.type_of(constant)) {
            return None;
        }
        let (inner, within) = self.innermost(constant, offset, size);
        if within == 0 && self.type_of(inner) == ty {
            return Some(inner);
        }
        if self.is_undefined(inner) {
            return Some(self.undefined(ty));
        }
        let is_number =
            matches!(self.tables().ty(ty), Type::Integer(_)) || matches!(ty, TypeId::FLOAT | TypeId::DOUBLE);
        if self.tables().is_zero(inner) && (is_number || ty == TypeId::PTR || self.tables().vector_length(ty).is_some())
        {
            return Some(self.zero(ty));
        }
        if !(is_number || ty == TypeId::PTR) || size > 16 || self.tables().size_in_bits(ty) != 8 * size {
            return None;
        }
        let mut bytes =
            (within..within + size).map(|offset| self.byte_at(inner, offset)).collect::<Option<SmallVec<[_; 16]>>>()?;
        if !self.module.layout().is_big_endian() {
            bytes.reverse();
        }
        let bits = bytes.iter().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
        if is_number { Some(self.number(ty, bits)) } else { (bits == 0).then(|| self.zero(ty)) }
    }

    /// The smallest member of a constant that holds `size` bytes from `offset` on, and where they begin in it.
    fn innermost(&self, mut constant: Value, mut offset: u64, size: u64) -> (Value, u64) {
        let tables = self.tables();
        while let Some(Constant::Aggregate(members)) = constant.as_constant().map(|id| tables.constant(id)) {
            let ty = self.type_of(constant);
            let (index, start) = match tables.ty(ty) {
                Type::Struct { .. } => {
                    let offsets = tables.field_offsets(ty);
                    let index = offsets.partition_point(|&start| start <= offset) - 1;
                    (index, offsets[index])
                }
                Type::Array { element, .. } if let stride @ 1.. = tables.allocation_size(element) => {
                    ((offset / stride) as usize, offset - offset % stride)
                }
                _ => break,
            };
            match members.get(index) {
                Some(&member) if offset - start + size <= tables.store_size(self.type_of(member)) => {
                    (constant, offset) = (member, offset - start);
                }
                _ => break,
            }
        }
        (constant, offset)
    }

    /// One byte of a constant, unless it is a part of an address.
    pub fn byte_at(&self, constant: Value, offset: u64) -> Option<u8> {
        let ((inner, offset), tables) = (self.innermost(constant, offset, 1), self.tables());
        let (ty, is_big_endian) = (self.type_of(inner), self.module.layout().is_big_endian());
        let ordered = |offset: u64, size: u64| if is_big_endian { size - 1 - offset } else { offset };
        let size = Some(tables.store_size(ty)).filter(|&size| offset < size)?;
        match tables.constant(inner.as_constant()?) {
            Constant::Zero | Constant::Undef | Constant::Poison => Some(0),
            Constant::Data(bytes) => {
                let size = tables.store_size(tables.element_type(ty)?);
                bytes.get((offset - offset % size + ordered(offset % size, size)) as usize).copied()
            }
            // The byte is padding.
            Constant::Aggregate(_) if tables.vector_length(ty).is_none() => Some(0),
            _ if ty == TypeId::PPC_FP128 => None,
            _ => Some((self.bits_of(inner)? >> (8 * ordered(offset, size))) as u8),
        }
    }
}

pub(crate) fn operation(opcode: abi::Opcode) -> Node {
    Node::new(opcode, abi::Type::VOID, [])
}
