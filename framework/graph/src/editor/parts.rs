//! Values of illegal types as their parts, and as the registers that hold them in the end.

use tenon_abi::{Node, Opcode, Traits, Type, Value};
use tenon_machine::Failure;

use crate::{
    editor::Editor,
    graph::{Values, internal},
    target::TypeAction,
};

/// An integer of no more words than this is halved, which gives straight code that keeps to registers.
const MOST_HALVED_WORDS: u32 = 8;

impl Editor<'_> {
    /// The value of the illegal type `ty` that has these parts.
    pub fn wrap(&mut self, ty: Type, parts: &[Value]) -> Value {
        let node = self.graph.with_operands(Node::new(internal::PARTS, ty, []), parts);
        self.create(node, Traits::HOST)
    }

    /// The parts of a value, as its type's action describes them. A legal value is its own.
    pub fn parts(&mut self, value: Value) -> Values {
        let node = self.node(value);
        if node.opcode == internal::PARTS {
            return self.operands(&node);
        }
        if node.opcode == internal::PATCHED {
            let mut parts = Values::new();
            self.append_members(value, &mut parts);
            return parts;
        }
        let action = self.target.type_action(node.ty);
        let is_set = self.bit_reader(value);
        let field = |editor: &mut Self, ty: Type, start: u32| match &is_set {
            Some(is_set) => editor.constant_with(ty, |bit| start + bit < node.ty.bits() && is_set(start + bit)),
            // A promoted boolean must be 0 or 1 even if it is undefined.
            None if node.ty == Type::I1 => editor.constant(ty, 0),
            None => editor.undefined(ty),
        };
        match action {
            TypeAction::Legal => [value][..].into(),
            _ if !self.is_literal(&node) => {
                self.fail(Failure::internal(format!("{} was not legalized", self.describe(&node))));
                let undefined = self.undefined(node.ty);
                self.parts(undefined)
            }
            TypeAction::Split(half) if node.opcode == Opcode::CONSTANT && half.bits() >= 64 => {
                [node.immediate, node.immediate >> 63].map(|bits| self.constant(half, bits))[..].into()
            }
            TypeAction::Promote(part) | TypeAction::Soften(part) => [field(self, part, 0)][..].into(),
            TypeAction::Split(half) => [field(self, half, 0), field(self, half, half.bits())][..].into(),
            TypeAction::Pair => [field(self, Type::F64, 0), field(self, Type::F64, 64)][..].into(),
            TypeAction::Scalarize => self.lanes(value),
            TypeAction::Vectors(register) => {
                let lanes = self.lanes(value);
                self.fill_registers(register, &lanes)
            }
            TypeAction::Mask(wide) => {
                let lanes: Values =
                    self.lanes(value).into_iter().map(|lane| self.sign_extend(wide.element(), lane)).collect();
                [self.vector(wide, &lanes)][..].into()
            }
        }
    }

    /// The one part of a promoted, softened or mask value.
    pub fn part(&mut self, value: Value) -> Value {
        let node = self.graph.node(value);
        if node.opcode == internal::PARTS { self.graph.operands(node)[0] } else { self.parts(value)[0] }
    }

    /// Vectors of type `register` that hold `lanes` in order.
    pub fn fill_registers(&mut self, register: Type, lanes: &[Value]) -> Values {
        let fill = |chunk: &[Value]| {
            let mut chunk = Values::from_slice(chunk);
            chunk.resize(register.lanes() as usize, self.undefined(self.ty(chunk[0])));
            self.vector(register, &chunk)
        };
        lanes.chunks(register.lanes() as usize).map(fill).collect()
    }

    /// Appends the legal values that hold `value`.
    pub fn unwrap_registers(&mut self, value: Value, registers: &mut Values) {
        match self.target.type_action(self.ty(value)) {
            TypeAction::Legal => registers.push(value),
            TypeAction::Mask(wide) => {
                let mask = self.sign_extend(wide, value);
                self.unwrap_registers(mask, registers);
            }
            _ => self.parts(value).into_iter().for_each(|part| self.unwrap_registers(part, registers)),
        }
    }

    /// The inverse of `unwrap_registers`.
    pub fn wrap_registers(&mut self, ty: Type, registers: &[Value]) -> Value {
        let Some(part) = self.target.part_type(ty) else { return registers[0] };
        let each = self.target.registers(part).1 as usize;
        let parts: Values = registers.chunks(each).map(|chunk| self.wrap_registers(part, chunk)).collect();
        self.wrap(ty, &parts)
    }

    /// Which half of a double-double's bits is its larger double, which comes first in memory.
    pub fn larger_half(&self) -> usize {
        self.is_big_endian().into()
    }

    /// The integer of type `ty` that is made of these integers of one width, least significant first.
    pub fn concatenate_bits(&mut self, ty: Type, fields: &[Value]) -> Value {
        if let [only] = fields {
            return self.resize(ty, *only);
        }
        let count = fields.len().next_power_of_two() / 2;
        let half = Type::integer(self.ty(fields[0]).bits() * count as u32);
        let (low, high) =
            (self.concatenate_bits(half, &fields[..count]), self.concatenate_bits(half, &fields[count..]));
        let (low, high) = (self.zero_extend(ty, low), self.resize(ty, high));
        let high = self.shl_constant(high, half.bits());
        self.apply(Opcode::OR, [high, low])
    }

    /// The type that `ty` is promoted to, or `ty` itself.
    pub fn promoted(&self, ty: Type) -> Type {
        if let TypeAction::Promote(wide) = self.target.type_action(ty) { wide } else { ty }
    }

    pub fn is_long(&self, ty: Type) -> bool {
        ty.is_integer() && !ty.is_vector() && ty.bits() > MOST_HALVED_WORDS * self.target.word().bits()
    }

    /// The smallest part of a long integer that holds `bits` bits from `position` on, and their position in it.
    pub fn narrow_to_field(&mut self, mut value: Value, mut position: u32, bits: u32) -> (Value, u32) {
        let is_long = self.is_long(self.ty(value));
        while is_long && !self.target.is_legal(self.ty(value)) && position + bits <= self.ty(value).bits() {
            let parts = self.parts(value);
            let width = self.ty(parts[0]).bits();
            if position % width + bits > width {
                break;
            }
            (value, position) = (parts[(position / width) as usize], position % width);
        }
        (value, position)
    }

    /// Makes the edge at this position pass one value for each legal phi.
    pub(super) fn legalize_edge(&mut self, position: usize) {
        let edge = self.graph.edges[position];
        if self.graph.arguments_of(&edge).iter().all(|&argument| self.target.is_legal(self.ty(argument))) {
            return;
        }
        let mut registers = Values::new();
        for argument in Values::from_slice(self.graph.arguments_of(&edge)) {
            self.unwrap_registers(argument, &mut registers);
        }
        self.graph.edges[position].arguments = self.graph.list(&registers);
    }
}
