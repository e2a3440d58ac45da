//! Vectors of booleans as integers, which `pmovmskb` and its relatives make.

use tenon_sdk::{Action, Actions, Builder, Condition, Node, Opcode, Type, Value};
use tenon_x86_code::op;

use super::lanes_from;
use crate::X86;
use crate::packed::{Packed, Shape, size_index};
use crate::subtarget::Feature;

pub(super) fn actions(actions: &mut Actions<'_>) {
    for lanes in [2, 4, 8, 16, 32, 64] {
        let mask = &[Type::I1.vector(lanes)];
        actions.set_pairs(Action::CUSTOM, &[Opcode::BITCAST], &[Type::integer(lanes)], mask);
        actions.set_pairs(Action::CUSTOM, &[Opcode::REDUCE], &[Type::I1], mask);
    }
}

/// The booleans of `mask`, one to a bit.
fn gather_bits(target: &X86, builder: &mut Builder<'_>, mask: Value) -> Value {
    let (count, source) = (builder.type_of(mask).lanes(), builder.node(mask).operands[0]);
    // Any width of lanes will do. The cheapest is the one that the mask was made in, which its operand shows.
    let made_in = Some(source).filter(|&source| source != Value::NONE).map(|source| builder.type_of(source));
    let element = match made_in.filter(|ty| ty.is_vector()).map(Type::element_bits) {
        Some(bits @ (32 | 64)) => Type::integer(bits),
        _ => Type::I8,
    };
    let lanes = builder.convert(Opcode::SEXT, element.vector(count), mask);
    let is_wide =
        element.bits() * count > 128 && target.has(if element == Type::I8 { Feature::Avx2 } else { Feature::Avx });
    let (each, whole) = (if is_wide { 256 } else { 128 } / element.bits(), Type::integer(count));
    let packed = Packed::new([op!(pmovmskb), op!(pmovmskb), op!(movmskps), op!(movmskpd)][size_index(element)]);
    let packed = Packed { zeros: 32 - each as u8, ..packed.shaped(Shape::InRegister) };
    (0..count).step_by(each as usize).fold(builder.constant(whole, 0), |bits, start| {
        let register = lanes_from(builder, lanes, start, each);
        let own = packed.build(builder, Type::I32, &[register]);
        let own = builder.convert(Opcode::ZEXT, whole, own);
        let placed = builder.apply_constant(Opcode::SHL, own, start.into());
        builder.apply(Opcode::OR, [bits, placed])
    })
}

pub(super) fn replace(target: &X86, builder: &mut Builder<'_>, node: Node) -> Option<Value> {
    let (condition, bound) = match Opcode(node.immediate as u16) {
        _ if node.opcode == Opcode::BITCAST => return Some(gather_bits(target, builder, node.operands[0])),
        Opcode::OR => (Condition::NE, 0),
        Opcode::AND => (Condition::EQ, -1),
        _ => return None,
    };
    let bits = gather_bits(target, builder, node.operands[0]);
    let ty = builder.type_of(bits);
    let bound = builder.constant(ty, bound);
    Some(builder.compare(condition, bits, bound))
}
