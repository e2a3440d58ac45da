//! Products, and the comparisons and other operations that lanes of some widths lack.

use tenon_sdk::{Builder, Condition, Node, Opcode, Type, Value};
use tenon_x86_code::op;

use super::filled;
use crate::X86;
use crate::packed::{Packed, Shape};
use crate::subtarget::Feature;

/// `vector` with lanes of another type.
pub(super) fn viewed(builder: &mut Builder<'_>, vector: Value, element: Type) -> Value {
    let bits = builder.type_of(vector).bits();
    builder.convert(Opcode::BITCAST, filled(element, bits), vector)
}

/// The shuffle whose lane `n` is `pick(n)`.
pub(super) fn shuffled(builder: &mut Builder<'_>, first: Value, second: Value, pick: impl Fn(i32) -> i32) -> Value {
    let count = builder.type_of(first).lanes() as i32;
    builder.shuffle(first, second, &(0..count).map(pick).collect::<Vec<_>>())
}

/// The 64-bit products of the even 32-bit lanes, as unsigned numbers.
fn even_products(builder: &mut Builder<'_>, left: Value, right: Value) -> Value {
    let ty = filled(Type::I64, builder.type_of(left).bits());
    Packed::new(op!(pmuludq)).shaped(Shape::Commutative).build(builder, ty, &[left, right])
}

/// The low or the high halves of the products of 32-bit lanes.
fn word_products(builder: &mut Builder<'_>, node: Node, half: i32) -> Value {
    let ([left, right, ..], count) = (node.operands, node.ty.lanes() as i32);
    let [odd_left, odd_right] = [left, right].map(|factor| shuffled(builder, factor, factor, |lane| lane | 1));
    let [even, odd] = [(left, right), (odd_left, odd_right)].map(|(left, right)| {
        let products = even_products(builder, left, right);
        viewed(builder, products, Type::I32)
    });
    shuffled(builder, even, odd, |lane| (lane & !1) + half + count * (lane & 1))
}

/// Bytes are multiplied in place within pairs: the even ones as they are, and the odd ones by a factor shifted down.
fn byte_products(builder: &mut Builder<'_>, node: Node) -> Value {
    let [left, right] = [0, 1].map(|position| viewed(builder, node.operands[position], Type::I16));
    let whole = builder.apply(Opcode::MUL, [left, right]);
    let (high, lowered) =
        (builder.apply_constant(Opcode::AND, left, -256), builder.apply_constant(Opcode::LSHR, right, 8));
    let (even, odd) = (builder.apply_constant(Opcode::AND, whole, 255), builder.apply(Opcode::MUL, [high, lowered]));
    let both = builder.apply(Opcode::OR, [even, odd]);
    viewed(builder, both, Type::I8)
}

/// A comparison of 64-bit lanes from those of their halves.
fn compare_by_words(builder: &mut Builder<'_>, node: Node) -> Value {
    let compare = |builder: &mut Builder<'_>, condition, [left, right]: [Value; 2]| {
        builder.add(Node::new(Opcode::SETCC, Type::I32.vector(4), [left, right]).with_condition(condition))
    };
    // The low halves are ordered as unsigned.
    let bias = if node.condition() == Condition::EQ { 0 } else { 1 << 31 };
    let words = [0, 1].map(|position| {
        let biased = builder.apply_constant(Opcode::XOR, node.operands[position], bias);
        viewed(builder, biased, Type::I32)
    });
    let equal = compare(builder, Condition::EQ, words);
    let holds = if node.condition() == Condition::EQ {
        let other = shuffled(builder, equal, equal, |lane| lane ^ 1);
        builder.apply(Opcode::AND, [equal, other])
    } else {
        let greater = compare(builder, Condition::SGT, words);
        let by_low = shuffled(builder, greater, greater, |lane| lane & !1);
        let tied = builder.apply(Opcode::AND, [equal, by_low]);
        let in_high = builder.apply(Opcode::OR, [greater, tied]);
        shuffled(builder, in_high, in_high, |lane| lane | 1)
    };
    viewed(builder, holds, Type::I64)
}

impl X86 {
    /// Long multiplication by 32-bit digits, without those that are known to be zero.
    fn long_products(&self, builder: &mut Builder<'_>, node: Node) -> Value {
        let ([left, right, ..], known) =
            (node.operands, [0, 1].map(|position| builder.known_bits(node.operands[position])));
        let is_short = known.map(|known| known.zeros >> 32 == 0xffff_ffff);
        if is_short != [true; 2] && self.has(Feature::Sse41) && known.iter().all(|known| known.sign_bits > 32) {
            return Packed::new(op!(pmuldq)).shaped(Shape::Commutative).build(builder, node.ty, &[left, right]);
        }
        let mut crossed = builder.constant(node.ty, 0);
        for (long, other, _) in
            [(left, right, is_short[0]), (right, left, is_short[1])].into_iter().filter(|term| !term.2)
        {
            let high = builder.apply_constant(Opcode::LSHR, long, 32);
            let product = even_products(builder, high, other);
            crossed = builder.apply(Opcode::ADD, [crossed, product]);
        }
        let (low, high) = (even_products(builder, left, right), builder.apply_constant(Opcode::SHL, crossed, 32));
        builder.apply(Opcode::ADD, [low, high])
    }

    pub(super) fn compute_lanes(&self, builder: &mut Builder<'_>, node: Node) -> Option<Value> {
        let [left, right, ..] = node.operands;
        Some(match (node.opcode, node.ty.element()) {
            (Opcode::MUL, Type::I8) => byte_products(builder, node),
            // The low half of a lane is then all of it, and one high half that is zero drops the other.
            (Opcode::MUL, Type::I32)
                if [left, right].iter().all(|&factor| builder.known_bits(factor).sign_bits > 16) =>
            {
                let low = builder.apply_constant(Opcode::AND, left, 0xffff);
                Packed::new(op!(pmaddwd)).shaped(Shape::Commutative).build(builder, node.ty, &[low, right])
            }
            (Opcode::MUL, Type::I32) => word_products(builder, node, 0),
            (Opcode::MUL, Type::I64) => self.long_products(builder, node),
            (Opcode::UMUL_HIGH, Type::I32) => word_products(builder, node, 1),
            (Opcode::UMIN | Opcode::UMAX, _) => {
                let excess = builder.apply(Opcode::USUB_SAT, [left, right]);
                if node.opcode == Opcode::UMIN {
                    builder.apply(Opcode::SUB, [left, excess])
                } else {
                    builder.apply(Opcode::ADD, [right, excess])
                }
            }
            (Opcode::SETCC, _) => compare_by_words(builder, node),
            (Opcode::BSWAP, element) if self.has(Feature::Ssse3) => {
                let bytes = viewed(builder, left, Type::I8);
                let reversed = shuffled(builder, bytes, bytes, |lane| lane ^ (element.bytes() as i32 - 1));
                viewed(builder, reversed, element)
            }
            _ => return None,
        })
    }
}
