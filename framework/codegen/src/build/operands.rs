//! The values of IR operands: earlier results, constants and the addresses of globals.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use tenon_abi::{Node, Opcode, Type, Value};
use tenon_graph::{Values, global_symbol};
use tenon_ir::{self as ir, Constant, ConstantId, GlobalId, TypeId, ValueKind};
use tenon_machine::BlockAddress;

use super::{Builder, graph_flags};

/// The size of the table of constant operands.
pub(super) const REMEMBERED: usize = 64;

impl Builder<'_, '_> {
    #[inline]
    pub(super) fn operand(&mut self, operand: ir::Value) -> Value {
        match operand.kind() {
            ValueKind::Instruction(id) => self.own.values[id.index()],
            ValueKind::Argument(index) => self.own.values[self.view.body.instructions().len() + index as usize],
            ValueKind::Constant(constant) => self.remembered(operand, |builder| builder.constant_value(constant)),
            ValueKind::Global(global) => self.remembered(operand, |builder| builder.global_address(global)),
            ValueKind::Block(_) => self.refuse(Type::VOID, "a block is no value"),
        }
    }

    /// The value of a constant operand, which `make` gives unless it was asked lately. An unpinned one serves everywhere.
    #[inline]
    fn remembered(&mut self, operand: ir::Value, make: impl FnOnce(&mut Self) -> Value) -> Value {
        let slot = FxBuildHasher.hash_one(operand) as usize % REMEMBERED;
        if let Some((known, value)) = self.own.constants[slot]
            && known == operand
        {
            return value;
        }
        let value = make(self);
        if self.graph.is_unpinned(value) {
            self.own.constants[slot] = Some((operand, value));
        }
        value
    }

    #[inline]
    pub(super) fn values<const COUNT: usize>(&mut self, operands: [ir::Value; COUNT]) -> [Value; COUNT] {
        operands.map(|operand| self.operand(operand))
    }

    /// The address space of a pointer type or a vector of them.
    #[inline]
    pub(super) fn space_of(&self, ty: TypeId) -> u32 {
        if ty == TypeId::PTR {
            return 0;
        }
        match self.view.ty(self.view.scalar_type(ty)) {
            ir::Type::Pointer(space) => space,
            _ => 0,
        }
    }

    /// The address space of a pointer that is about to be read or written through, which the target must know.
    #[inline]
    pub(super) fn accessed_space(&mut self, address: ir::Value) -> u32 {
        let space = self.space_of(self.view.type_of(address));
        if space != 0 && !self.target.can_access(space) {
            self.fail(format!(
                "the target cannot access memory in addrspace({space}): it declares no such address space"
            ));
        }
        space
    }

    fn global_address(&mut self, id: GlobalId) -> Value {
        let (global, symbol) = (self.view.module.global(id), global_symbol(id));
        if global.thread_local.is_some() {
            let ty = self.pointer_type(global.address_space);
            return self.insert(Node::new(Opcode::THREAD_LOCAL_ADDRESS, ty, []).with_extra(symbol.0));
        }
        let home = self.symbol_facts(symbol).map_or(0, |facts| facts.address_space);
        let address = Node::new(Opcode::ADDRESS, self.pointer_type(home), []).with_extra(symbol.0);
        let address = self.insert(address);
        self.cast_address(address, home, global.address_space)
    }

    fn constant_value(&mut self, constant: ConstantId) -> Value {
        let ir_type = self.view.constant_type(constant);
        let ty = self.graph_type(ir_type);
        match self.view.constant(constant) {
            Constant::Integer(&[word]) if ty.element_bits() <= 64 => self.constant(ty, word as i64),
            Constant::Integer(words) => self
                .constant_with(ty, |bit| words.get(bit as usize / 64).is_some_and(|word| word >> (bit % 64) & 1 != 0)),
            Constant::Float(bits) => self.constant_bits(ty, bits),
            filler @ (Constant::Zero | Constant::Undef | Constant::Poison) => {
                let fill = |builder: &mut Self, ty| match filler {
                    Constant::Zero => builder.constant_bits(ty, 0),
                    _ => builder.undefined(ty),
                };
                if !matches!(ty, Type::TUPLE | Type::VOID) {
                    return fill(self, ty);
                }
                let pieces: Values = self.pieces(ir_type).into_iter().map(|piece| fill(self, piece.ty)).collect();
                self.tuple(&pieces)
            }
            Constant::Data(bytes) => {
                let element = self.graph_type(self.view.member_type(ir_type, 0).unwrap_or(ir_type)).element();
                let lane = |bytes: &[u8]| {
                    self.constant_bits(element, bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte)))
                };
                let members: Values = bytes.chunks(element.bytes().max(1) as usize).map(lane).collect();
                self.compose(ty, &members)
            }
            Constant::Splat(lane) => {
                let lane = self.operand(lane);
                self.splat(ty, lane)
            }
            Constant::Aggregate(members) => {
                let mut pieces = Values::new();
                // This refuses an aggregate of too many members before they are visited.
                if ty != Type::TUPLE || !self.pieces(ir_type).is_empty() {
                    members.iter().for_each(|&member| self.unpack(member, &mut pieces));
                }
                self.compose(ty, &pieces)
            }
            Constant::Expression { operation, flags } => self.expression(operation, ir_type, graph_flags(flags)),
            Constant::BlockAddress { function, block } => {
                let address = BlockAddress { function: function.index() as u32, block: block.index() as u32 };
                let symbol = self.machine.tables.block_address(address);
                self.address(symbol)
            }
            Constant::DsoLocalEquivalent(function) => self.global_address(function),
            Constant::InlineAsm(_) | Constant::Metadata(_) => self.tuple(&[]),
        }
    }

    fn compose(&mut self, ty: Type, members: &[Value]) -> Value {
        if ty == Type::TUPLE { self.tuple(members) } else { self.vector(ty, members) }
    }
}
