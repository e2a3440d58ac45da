//! Which operations the vector registers have, and how the others are made of those.

mod arithmetic;
mod conversions;
mod masks;
mod shifts;

use tenon_sdk::{Action, Actions, Builder, Condition, Family, Flags, Node, Opcode, Type, Value};

use crate::X86;
use crate::packed::LANEWISE;
use crate::subtarget::{Feature, vectors};

/// The vector of `bits` whose lanes are `element`.
fn filled(element: Type, bits: u32) -> Type {
    element.element().vector(bits / element.element_bits())
}

/// `count` lanes of `vector` from `start` on. Any beyond its end are unspecified.
pub(crate) fn lanes_from(builder: &mut Builder<'_>, vector: Value, start: u32, count: u32) -> Value {
    let end = builder.type_of(vector).lanes();
    let lanes: Vec<i32> = (start..start + count).map(|lane| if lane < end { lane as i32 } else { -1 }).collect();
    builder.shuffle(vector, vector, &lanes)
}

/// The lanes of all `parts` in a row. There is a power of two of them, all of one type.
pub(crate) fn concatenate(builder: &mut Builder<'_>, parts: &[Value]) -> Value {
    if let [only] = parts {
        return *only;
    }
    let (first, second) = parts.split_at(parts.len() / 2);
    let (first, second) = (concatenate(builder, first), concatenate(builder, second));
    let count = 2 * builder.type_of(first).lanes() as i32;
    builder.shuffle(first, second, &(0..count).collect::<Vec<_>>())
}

/// `node`, on the two halves of its vectors in turn.
fn by_halves(builder: &mut Builder<'_>, node: Node) -> Value {
    let count = node.ty.lanes() / 2;
    let halves = [0, count].map(|start| {
        let mut half = Node { ty: node.ty.vector(count), ..node };
        for operand in &mut half.operands[..node.operand_count as usize] {
            *operand = lanes_from(builder, *operand, start, count);
        }
        builder.add(half)
    });
    concatenate(builder, &halves)
}

impl X86 {
    pub(super) fn vector_actions(&self, actions: &mut Actions<'_>) {
        use {Condition as C, Opcode as O};
        let types = self.vector_types();
        actions.set(
            Action::LEGAL,
            &[O::LOAD, O::STORE, O::SHUFFLE, O::SPLAT, O::BUILD_VECTOR, O::INSERT_ELEMENT, O::EXTRACT_ELEMENT],
            &types,
        );
        for same_size in types.chunks(6) {
            actions.set_pairs(Action::LEGAL, &[O::BITCAST], same_size, same_size);
        }
        for (short, long) in vectors(128).into_iter().zip(vectors(256)).filter(|_| self.has(Feature::Avx)) {
            actions.set_pairs(Action::LEGAL, &[O::SHUFFLE], &[short], &[long]);
            actions.set_pairs(Action::LEGAL, &[O::SHUFFLE], &[long], &[short]);
        }
        for &ty in &types {
            let mut set = |action, opcodes: &[Opcode]| actions.set(action, opcodes, &[ty]);
            let native = if self.works_by_halves(ty) { Action::CUSTOM } else { Action::LEGAL };
            if ty.is_integer() {
                set(Action::CUSTOM, &[O::MUL, O::SHL, O::LSHR, O::ASHR, O::BSWAP]);
                set(Action::CUSTOM, if ty.element() == Type::I32 { &[O::UMUL_HIGH] } else { &[] });
                set(Action::CUSTOM, if ty.element() == Type::I16 { &[O::UMIN, O::UMAX] } else { &[] });
            }
            for (opcode, _) in
                LANEWISE.iter().filter(|row| !row.0.is_in(Family::CONVERSION) && self.mnemonic_in(&row.1, ty).is_some())
            {
                set(if matches!(*opcode, O::AND | O::OR | O::XOR) { Action::LEGAL } else { native }, &[*opcode]);
            }
            set(
                if ty.element() == Type::I64 && !self.has(Feature::Sse42) { Action::CUSTOM } else { native },
                &[O::SETCC],
            );
            if ty.is_float() && self.has(Feature::Fma) {
                set(Action::LEGAL, &[O::FMA]);
            }
            if self.has(Feature::Avx) && (ty.element_bits() >= 32 || native == Action::LEGAL) {
                actions.set_pairs(Action::LEGAL, &[O::SELECT], &[ty], &[ty.as_integer()]);
            }
            let conditions: &[_] = match ty.is_float() {
                true => &[C::OEQ, C::OLT, C::OLE, C::UNO, C::UNE, C::FUGE, C::FUGT, C::ORD],
                false => &[C::EQ, C::SGT],
            };
            actions.conditions(&[O::SETCC], &[ty], conditions);
        }
        if self.has(Feature::Fma) {
            actions.set(Action::LEGAL, &[O::FMA], &[Type::F32, Type::F64]);
        }
        self.conversion_actions(actions);
        masks::actions(actions);
    }

    /// Replaces a node whose first operand is a vector.
    pub(super) fn custom_vector(&self, builder: &mut Builder<'_>, node: Node) -> Option<Value> {
        match node.opcode {
            Opcode::BITCAST | Opcode::REDUCE => masks::replace(self, builder, node),
            _ if node.flags.contains(Flags::STRICT) => None,
            opcode if opcode.is_in(Family::CONVERSION) => self.convert_lanes(builder, node),
            _ if self.works_by_halves(builder.type_of(node.operands[0])) => Some(by_halves(builder, node)),
            Opcode::SHL | Opcode::LSHR | Opcode::ASHR => self.shift_lanes(builder, node),
            _ => self.compute_lanes(builder, node),
        }
    }
}
