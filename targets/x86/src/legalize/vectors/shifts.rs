//! Shifts of lanes. The machine has none of bytes and no arithmetic one of 64 bits, and before AVX2 all lanes shift alike.

use tenon_sdk::{Builder, Condition, Node, Opcode, Type, Value};
use tenon_x86_code::{Mnemonic, op};

use super::arithmetic::{shuffled, viewed};
use crate::X86;
use crate::packed::{Packed, Shape, size_index};
use crate::subtarget::Feature;

/// The shift of all lanes by one count.
fn uniform(opcode: Opcode, ty: Type) -> Packed {
    let row: &[Mnemonic] = match opcode {
        Opcode::SHL => &[op!(psllw), op!(pslld), op!(psllq)],
        Opcode::LSHR => &[op!(psrlw), op!(psrld), op!(psrlq)],
        _ => &[op!(psraw), op!(psrad)],
    };
    Packed::new(row[size_index(ty) - 1])
}

/// An arithmetic shift from a logical one: flipping the shifted sign and subtracting it extends it.
fn with_sign(builder: &mut Builder<'_>, value: Value, amount: Value) -> Value {
    let ty = builder.type_of(value);
    let top = builder.constant(ty, -1 << (ty.element_bits() - 1));
    let (shifted, sign) = (builder.apply(Opcode::LSHR, [value, amount]), builder.apply(Opcode::LSHR, [top, amount]));
    let flipped = builder.apply(Opcode::XOR, [shifted, sign]);
    builder.apply(Opcode::SUB, [flipped, sign])
}

fn by_constant(builder: &mut Builder<'_>, node: Node, count: u8) -> Value {
    let (ty, [value, amount, ..], bits) = (node.ty, node.operands, node.ty.element_bits() as u8);
    match (node.opcode, bits, count) {
        (Opcode::SHL, _, 1) => Packed::new([op!(paddb), op!(paddw), op!(paddd), op!(paddq)][size_index(ty)]).build(
            builder,
            ty,
            &[value, value],
        ),
        (Opcode::ASHR, 8, 7) => {
            let zero = builder.constant(ty, 0);
            builder.add(Node::new(Opcode::SETCC, ty, [zero, value]).with_condition(Condition::SGT))
        }
        (Opcode::ASHR, 64, 63) => {
            let words = viewed(builder, value, Type::I32);
            let signs = builder.apply_constant(Opcode::ASHR, words, 31);
            let spread = shuffled(builder, signs, signs, |lane| lane | 1);
            viewed(builder, spread, Type::I64)
        }
        (Opcode::ASHR, 8 | 64, _) => with_sign(builder, value, amount),
        (opcode, 8, _) => {
            let pairs = viewed(builder, value, Type::I16);
            let shifted = builder.apply_constant(opcode, pairs, count.into());
            let (bytes, kept) = (
                viewed(builder, shifted, Type::I8),
                if opcode == Opcode::SHL { 0xff_u8 << count } else { 0xff >> count },
            );
            builder.apply_constant(Opcode::AND, bytes, (kept as i8).into())
        }
        (opcode, ..) => {
            let known = builder.known_bits(value);
            let zeros = ((known.zeros << (64 - bits)).leading_ones() as u8 + count).min(bits);
            let shift = Packed { immediate: Some(count), ..uniform(opcode, ty).shaped(Shape::Shift) };
            let shift = match opcode {
                Opcode::LSHR => Packed { zeros, ..shift },
                Opcode::ASHR => Packed { sign_bits: (known.sign_bits as u8 + count).min(bits), ..shift },
                _ => shift,
            };
            shift.build(builder, ty, &[value])
        }
    }
}

/// All lanes of `node`'s first operand, shifted by lane `lane` of its second.
fn by_lane(builder: &mut Builder<'_>, node: Node, lane: i32) -> Value {
    let (ty, [value, amount, ..]) = (node.ty, node.operands);
    let (zero, count) = (builder.constant(ty, 0), ty.lanes() as i32);
    let within_count = 64 / ty.element_bits() as i32;
    let alone = shuffled(builder, amount, zero, |place| {
        if place == 0 {
            lane
        } else if place < within_count {
            count
        } else {
            -1
        }
    });
    uniform(node.opcode, ty).build(builder, ty, &[value, alone])
}

impl X86 {
    pub(super) fn shift_lanes(&self, builder: &mut Builder<'_>, node: Node) -> Option<Value> {
        let (ty, [value, amount, ..], bits) = (node.ty, node.operands, node.ty.element_bits());
        let (amounts, lanes) = (builder.node(amount), builder.operands(amount));
        let scalar = (amounts.opcode == Opcode::SPLAT).then_some(amounts.operands[0]);
        if let Some(count) = scalar.and_then(|scalar| builder.constant_of(scalar)) {
            return Some(by_constant(builder, node, count as u8 % bits as u8));
        }
        let power = |builder: &mut Builder<'_>, lane: &Value| {
            let count = builder.constant_of(*lane)?;
            Some(builder.constant(ty.element(), 1 << (count & i64::from(bits - 1))))
        };
        let has_own = self.has(Feature::Avx2) && bits >= 32;
        if (node.opcode, amounts.opcode) == (Opcode::SHL, Opcode::BUILD_VECTOR)
            && !has_own
            && bits < 64
            && let Some(powers) = lanes.iter().map(|lane| power(builder, lane)).collect::<Option<Vec<_>>>()
        {
            let factor = builder.vector(ty, &powers);
            return Some(builder.apply(Opcode::MUL, [value, factor]));
        }
        Some(match (node.opcode, bits, scalar) {
            (Opcode::ASHR, 64, _) => with_sign(builder, value, amount),
            (_, 16.., Some(scalar)) => {
                let count = builder.convert(Opcode::ZEXT, Type::I64, scalar);
                let (count, any) =
                    (builder.apply_constant(Opcode::AND, count, i64::from(bits) - 1), builder.undefined(Type::I64));
                let count = builder.vector(Type::I64.vector(2), &[count, any]);
                uniform(node.opcode, ty).build(builder, ty, &[value, count])
            }
            (opcode, ..) if has_own => {
                let row =
                    if opcode == Opcode::SHL { [op!(vpsllvd), op!(vpsllvq)] } else { [op!(vpsrlvd), op!(vpsrlvq)] };
                Packed::new(if opcode == Opcode::ASHR { op!(vpsravd) } else { row[size_index(ty) - 2] }).build(
                    builder,
                    ty,
                    &[value, amount],
                )
            }
            (opcode, ..) if self.has(Feature::Avx2) || (bits, scalar.is_some()) == (8, true) => {
                let wide = ty.with_element(Type::integer(2 * bits));
                let value =
                    builder.convert(if opcode == Opcode::ASHR { Opcode::SEXT } else { Opcode::ZEXT }, wide, value);
                let amount = match scalar {
                    Some(scalar) => builder.add(Node::new(Opcode::SPLAT, wide, [scalar])),
                    None => builder.convert(Opcode::ZEXT, wide, amount),
                };
                let shifted = builder.apply(opcode, [value, amount]);
                builder.convert(Opcode::TRUNC, ty, shifted)
            }
            // A power of two is a `float` with the count as its exponent. The conversion of 2^31 is exact only as a negative.
            (Opcode::SHL, 32, _) => {
                let count = builder.apply_constant(Opcode::AND, amount, 31);
                let exponent = builder.apply_constant(Opcode::SHL, count, 23);
                let bits = builder.apply_constant(Opcode::ADD, exponent, ((-1.0_f32).to_bits() as i32).into());
                let (negative, zero) =
                    (Packed::new(op!(cvttps2dq)).build(builder, ty, &[bits]), builder.constant(ty, 0));
                let factor = builder.apply(Opcode::SUB, [zero, negative]);
                builder.apply(Opcode::MUL, [value, factor])
            }
            (_, 32, _) => {
                let [a, b, c, d] = [0, 1, 2, 3].map(|lane| by_lane(builder, node, lane));
                let (low, high) = (builder.shuffle(a, b, &[0, 1, 4, 5]), builder.shuffle(c, d, &[2, 3, 6, 7]));
                builder.shuffle(low, high, &[0, 3, 4, 7])
            }
            (_, 64, _) => {
                let [low, high] = [0, 1].map(|lane| by_lane(builder, node, lane));
                builder.shuffle(low, high, &[0, 3])
            }
            _ => return None,
        })
    }
}
