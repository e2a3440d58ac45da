//! Bitcasts, which mean a store and a load, done in registers wherever the types allow.

use tenon_abi::{Flags, Node, Opcode, Type, Value};
use tenon_graph::{TypeAction, Values};
use tenon_ir::limits::INTEGER_WIDTH;

use super::Legalizer;

impl Legalizer<'_, '_> {
    /// The legal vector that holds the lanes of `ty`, if one does.
    pub(super) fn vector_register(&self, ty: Type) -> Option<Type> {
        match self.target.type_action(ty) {
            TypeAction::Legal if ty.is_vector() => Some(ty),
            TypeAction::Vectors(register) => Some(register),
            _ => None,
        }
    }

    /// The value of type `ty`, legal or not, that these registers hold.
    pub(super) fn in_registers(&mut self, ty: Type, registers: &[Value]) -> Value {
        if self.target.is_legal(ty) { registers[0] } else { self.wrap(ty, registers) }
    }

    /// Legalizes a bitcast from or to an illegal type.
    pub(super) fn legalize_bitcast(&mut self, node: &Node) -> Option<Value> {
        let (ty, value) = (node.ty, node.operands[0]);
        let source = self.ty(value);
        if self.target.is_bit_vector(source) || self.target.is_bit_vector(ty) {
            return Some(self.through_stack(ty, value));
        }
        if let (Some(from), Some(to)) = (self.vector_register(source), self.vector_register(ty))
            && from.bits() == to.bits()
        {
            let registers: Values = self.parts(value).into_iter().map(|register| self.bitcast(to, register)).collect();
            return Some(self.in_registers(ty, &registers));
        }
        if source.is_vector() || ty.is_vector() {
            return self.regroup_lanes(ty, value);
        }
        let larger = self.larger_half();
        Some(match (self.target.type_action(source), self.target.type_action(ty)) {
            (TypeAction::Soften(_), _) => {
                let bits = self.part(value);
                self.bitcast(ty, bits)
            }
            (TypeAction::Pair, _) => {
                let halves = self.parts(value);
                let [low, high] = [larger, 1 - larger].map(|position| self.as_integer(halves[position]));
                let bits = self.pair(low, high);
                self.bitcast(ty, bits)
            }
            (_, TypeAction::Soften(integer)) => {
                let bits = self.bitcast(integer, value);
                self.wrap(ty, &[bits])
            }
            (_, TypeAction::Pair) => {
                let bits = self.as_integer(value);
                let halves = [larger, 1 - larger]
                    .map(|half| self.field(Type::I64, bits, 64 * half as u32))
                    .map(|half| self.bitcast(Type::F64, half));
                self.wrap(ty, &halves)
            }
            _ => self.through_stack(ty, value),
        })
    }

    pub(super) fn through_stack(&mut self, ty: Type, value: Value) -> Value {
        let (slot, access) = self.editor.temporary_slot(self.ty(value));
        self.store(value, slot, access, Flags::NONE);
        self.load(slot, access.part(ty, 0), Flags::NONE)
    }

    /// The view of a vector's registers that has the widest lanes, if those divide it evenly.
    fn widest_view(&self, ty: Type) -> Option<Type> {
        let register = self.vector_register(ty)?;
        let suits = |view: &&Type| {
            view.is_vector()
                && view.is_integer()
                && view.bits() == register.bits()
                && view.element_bits() <= self.target.word().bits()
                && ty.bits().is_multiple_of(view.element_bits())
        };
        self.target.types.iter().filter(suits).max_by_key(|view| view.element_bits()).copied()
    }

    /// The integer that a whole register of this vector is moved to and from, where it is as small as one.
    fn register_integer(&self, ty: Type) -> Option<Type> {
        let register = self.vector_register(ty)?;
        let integer = Type::integer(register.bits());
        let is_direct = self.target.has_pair(Opcode::BITCAST, integer, register) && ty != register;
        (is_direct && ty.bits().is_multiple_of(register.bits())).then_some(integer)
    }

    /// Takes a value apart into integers, in memory order.
    fn fields_of(&mut self, value: Value) -> Values {
        let ty = self.ty(value);
        if let Some(integer) = self.register_integer(ty) {
            return self.parts(value).into_iter().map(|register| self.bitcast(integer, register)).collect();
        }
        let Some(view) = self.widest_view(ty) else {
            let lanes = if ty.is_vector() { self.lanes(value) } else { [value][..].into() };
            return lanes.into_iter().map(|lane| self.as_integer(lane)).collect();
        };
        let registers: Values = self.parts(value).into_iter().map(|register| self.bitcast(view, register)).collect();
        (0..ty.bits() / view.element_bits())
            .map(|field| self.lane(registers[(field / view.lanes()) as usize], field % view.lanes()))
            .collect()
    }

    fn regroup_lanes(&mut self, ty: Type, value: Value) -> Option<Value> {
        let (mut fields, view, whole) = (self.fields_of(value), self.widest_view(ty), self.register_integer(ty));
        let wanted = whole.unwrap_or(view.unwrap_or(ty).element().as_integer());
        let (given, needed) = (self.ty(fields[0]).bits(), wanted.bits());
        let group =
            (1..).map(|count| count * given).find(|bits| bits % needed == 0).filter(|&bits| bits <= INTEGER_WIDTH)?;
        let mut regrouped = Values::new();
        for chunk in fields.chunks_mut((group / given) as usize) {
            if self.is_big_endian() {
                chunk.reverse();
            }
            let (bits, count) = (self.concatenate_bits(Type::integer(group), chunk), group / needed);
            let position = |index| if self.is_big_endian() { count - 1 - index } else { index };
            let positions: Vec<u32> = (0..count).map(position).collect();
            regrouped.extend(positions.into_iter().map(|position| self.field(wanted, bits, position * needed)));
        }
        let registers = match view {
            _ if whole.is_some() => regrouped,
            Some(view) => self.fill_registers(view, &regrouped),
            None => {
                let lanes: Values = regrouped.into_iter().map(|lane| self.bitcast(ty.element(), lane)).collect();
                return Some(if ty.is_vector() { self.vector(ty, &lanes) } else { lanes[0] });
            }
        };
        let register = self.vector_register(ty)?;
        let registers: Values = registers.into_iter().map(|filled| self.bitcast(register, filled)).collect();
        Some(self.in_registers(ty, &registers))
    }

    /// Expands a bitcast between legal types.
    pub(super) fn expand_bitcast(&mut self, node: &Node) -> Option<Value> {
        let (ty, value) = (node.ty, node.operands[0]);
        let source = self.ty(value);
        let bridges = |&bridge: &Type| {
            self.target.has_pair(Opcode::BITCAST, bridge, source) && self.target.has_pair(Opcode::BITCAST, ty, bridge)
        };
        match self
            .target
            .types
            .iter()
            .copied()
            .filter(|bridge| bridge.bits() == ty.bits() && ![ty, source].contains(bridge))
            .find(bridges)
        {
            Some(bridge) => {
                let bridged = self.bitcast(bridge, value);
                Some(self.bitcast(ty, bridged))
            }
            None => Some(self.through_stack(ty, value)),
        }
    }
}
