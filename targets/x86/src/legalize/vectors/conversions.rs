//! Conversions between vectors whose lanes differ in width. One side is mostly a type that no register holds, so these
//! work on shuffles of the whole value, which the host takes apart.

use tenon_sdk::{Action, Actions, Builder, Condition, Node, Opcode, Type, Value};
use tenon_x86_code::{Mnemonic, op};

use super::arithmetic::{shuffled, viewed};
use super::{concatenate, filled, lanes_from};
use crate::X86;
use crate::packed::{Packed, size_index};
use crate::subtarget::Feature;

/// `pmovzx` and `pmovsx`, by the widths of the lanes before and after.
fn extension(is_signed: bool, from: Type, to: Type) -> Mnemonic {
    let pair = match (size_index(from), size_index(to)) {
        (0, 1) => [op!(pmovzxbw), op!(pmovsxbw)],
        (0, 2) => [op!(pmovzxbd), op!(pmovsxbd)],
        (0, _) => [op!(pmovzxbq), op!(pmovsxbq)],
        (1, 2) => [op!(pmovzxwd), op!(pmovsxwd)],
        (1, _) => [op!(pmovzxwq), op!(pmovsxwq)],
        _ => [op!(pmovzxdq), op!(pmovsxdq)],
    };
    pair[usize::from(is_signed)]
}

/// Makes a `ty` in registers of `bits`. `each` gives one from the number of its first lane.
fn by_registers(
    builder: &mut Builder<'_>,
    ty: Type,
    bits: u32,
    mut each: impl FnMut(&mut Builder<'_>, Type, u32) -> Value,
) -> Value {
    let register = filled(ty, bits.min(ty.bits().max(128)));
    let parts: Vec<_> =
        (0..ty.lanes()).step_by(register.lanes() as usize).map(|start| each(builder, register, start)).collect();
    let whole = concatenate(builder, &parts);
    lanes_from(builder, whole, 0, ty.lanes())
}

/// A 128-bit register that starts with `count` lanes of `vector` from `start` on.
fn at_bottom(builder: &mut Builder<'_>, vector: Value, start: u32, count: u32) -> Value {
    let (wanted, ty) = (lanes_from(builder, vector, start, count), builder.type_of(vector));
    lanes_from(builder, wanted, 0, 128 / ty.element_bits())
}

/// Widens the lanes of `value` by an instruction that reads as many as its result has.
fn widen(builder: &mut Builder<'_>, packed: Packed, ty: Type, value: Value, bits: u32) -> Value {
    let narrow = builder.type_of(value).element().bytes();
    by_registers(builder, ty, bits, |builder, register, start| {
        let input = at_bottom(builder, value, start, register.lanes());
        Packed { bytes: Some((narrow * register.lanes()) as u8), ..packed }.build(builder, register, &[input])
    })
}

impl X86 {
    pub(super) fn conversion_actions(&self, actions: &mut Actions<'_>) {
        use {Opcode as O, Type as T};
        const INTEGERS: [Type; 4] = [T::I8, T::I16, T::I32, T::I64];
        for lanes in [2, 4, 8, 16, 32] {
            let mut custom = |opcodes: &[Opcode], to: &[Type], from: &[Type]| {
                let [to, from] = [to, from].map(|types| types.iter().map(|ty| ty.vector(lanes)).collect::<Vec<_>>());
                actions.set_pairs(Action::CUSTOM, opcodes, &to, &from);
            };
            for wide in 1..4 {
                custom(&[O::ZEXT, O::SEXT, O::ANYEXT], &INTEGERS[wide..=wide], &INTEGERS[..wide]);
                custom(&[O::TRUNC], &INTEGERS[..wide], &INTEGERS[wide..=wide]);
            }
            if lanes <= 16 {
                custom(&[O::SINT_TO_FP, O::UINT_TO_FP], &[T::F32, T::F64], &INTEGERS[..3]);
                custom(&[O::FP_TO_SINT], &INTEGERS[..3], &[T::F32, T::F64]);
                custom(&[O::FP_TO_UINT], &INTEGERS[..2], &[T::F32, T::F64]);
                custom(&[O::FPEXT], &[T::F64], &[T::F32]);
                custom(&[O::FPTRUNC], &[T::F32], &[T::F64]);
            }
        }
        for float in self.vector_types().into_iter().filter(|ty| ty.element() == T::F32) {
            actions.set_pairs(Action::LEGAL, &[O::SINT_TO_FP], &[float], &[float.as_integer()]);
            actions.set_pairs(Action::LEGAL, &[O::FP_TO_SINT], &[float.as_integer()], &[float]);
        }
    }

    pub(super) fn convert_lanes(&self, builder: &mut Builder<'_>, node: Node) -> Option<Value> {
        let (ty, value) = (node.ty, node.operands[0]);
        let (source, words, float_bits) =
            (builder.type_of(value), ty.with_element(Type::I32), if self.has(Feature::Avx) { 256 } else { 128 });
        Some(match (node.opcode, ty.element(), source.element()) {
            (Opcode::ZEXT | Opcode::SEXT | Opcode::ANYEXT, ..) => self.extend_lanes(builder, node.opcode, ty, value),
            (Opcode::TRUNC, ..) => self.truncate_lanes(builder, ty, value),
            (Opcode::FPEXT, ..) => widen(builder, Packed::new(op!(cvtps2pd)), ty, value, float_bits),
            (Opcode::SINT_TO_FP, Type::F64, Type::I32) => {
                widen(builder, Packed::new(op!(cvtdq2pd)), ty, value, float_bits)
            }
            (Opcode::SINT_TO_FP | Opcode::UINT_TO_FP, _, Type::I8 | Type::I16) => {
                let extended = builder.convert(
                    if node.opcode == Opcode::SINT_TO_FP { Opcode::SEXT } else { Opcode::ZEXT },
                    words,
                    value,
                );
                builder.convert(Opcode::SINT_TO_FP, ty, extended)
            }
            (Opcode::UINT_TO_FP, ..) if builder.known_bits(value).zeros >> 31 != 0 => {
                builder.convert(Opcode::SINT_TO_FP, ty, value)
            }
            // Both halves convert exactly, so only their sum is rounded.
            (Opcode::UINT_TO_FP, element, _) => {
                let halves = [
                    builder.apply_constant(Opcode::LSHR, value, 16),
                    builder.apply_constant(Opcode::AND, value, 0xffff),
                ];
                let [high, low] = halves.map(|half| builder.convert(Opcode::SINT_TO_FP, ty, half));
                let scale = builder.float_bits(
                    ty,
                    if element == Type::F32 { 65536_f32.to_bits().into() } else { 65536_f64.to_bits() },
                );
                let scaled = builder.apply(Opcode::FMUL, [high, scale]);
                builder.apply(Opcode::FADD, [scaled, low])
            }
            (Opcode::FP_TO_SINT | Opcode::FP_TO_UINT, Type::I8 | Type::I16, _) => {
                let whole = builder.convert(Opcode::FP_TO_SINT, words, value);
                builder.convert(Opcode::TRUNC, ty, whole)
            }
            (Opcode::FPTRUNC | Opcode::FP_TO_SINT, _, Type::F64) => {
                let (packed, count) = (
                    Packed::new(if ty.is_float() { op!(cvtpd2ps) } else { op!(cvttpd2dq) }),
                    ty.lanes().min(float_bits / 64),
                );
                let each = |start| {
                    let input = lanes_from(builder, value, start, count);
                    let converted = packed.build(builder, ty.vector(4), &[input]);
                    lanes_from(builder, converted, 0, count)
                };
                let parts: Vec<_> = (0..ty.lanes()).step_by(count as usize).map(each).collect();
                concatenate(builder, &parts)
            }
            _ => return None,
        })
    }

    fn extend_lanes(&self, builder: &mut Builder<'_>, opcode: Opcode, ty: Type, value: Value) -> Value {
        let (source, known) = (builder.type_of(value), builder.known_bits(value));
        let (bits, added) = (source.element_bits(), (ty.element_bits() - source.element_bits()) as u8);
        let is_mask = opcode == Opcode::SEXT && known.sign_bits == bits;
        let with_facts = |mnemonic| match opcode {
            Opcode::SEXT => Packed { sign_bits: added + known.sign_bits as u8, ..Packed::new(mnemonic) },
            Opcode::ZEXT => {
                Packed { zeros: added + (known.zeros << (64 - bits)).leading_ones() as u8, ..Packed::new(mnemonic) }
            }
            _ => Packed::new(mnemonic),
        };
        if self.has(Feature::Sse41) {
            let packed = with_facts(extension(opcode == Opcode::SEXT, source, ty));
            return widen(builder, packed, ty, value, if self.has(Feature::Avx2) { 256 } else { 128 });
        }
        // Each step interleaves the lanes with what goes above them. A sign is shifted in at the end, up to 32 bits.
        let half = ty.with_element(Type::integer(ty.element_bits() / 2));
        let shifts_sign = opcode == Opcode::SEXT && !is_mask && ty.element() != Type::I64;
        if half != source && !shifts_sign {
            let halfway = builder.convert(opcode, half, value);
            return builder.convert(opcode, ty, halfway);
        }
        let value = if half == source { value } else { builder.convert(Opcode::ANYEXT, half, value) };
        let rows =
            [[op!(punpcklbw), op!(punpckhbw)], [op!(punpcklwd), op!(punpckhwd)], [op!(punpckldq), op!(punpckhdq)]];
        by_registers(builder, ty, 128, |builder, register, start| {
            let count = 2 * register.lanes();
            let (input, mnemonic) = (
                lanes_from(builder, value, start / count * count, count),
                rows[size_index(half)][usize::from(start % count != 0)],
            );
            let zero = builder.constant(filled(half, 128), 0);
            let above = match opcode {
                Opcode::ZEXT => zero,
                Opcode::SEXT if !is_mask && !shifts_sign => builder
                    .add(Node::new(Opcode::SETCC, filled(half, 128), [zero, input]).with_condition(Condition::SGT)),
                _ => input,
            };
            if !shifts_sign {
                return with_facts(mnemonic).build(builder, register, &[input, above]);
            }
            let repeated = Packed::new(mnemonic).build(builder, register, &[input, above]);
            builder.apply_constant(Opcode::ASHR, repeated, added.into())
        })
    }

    fn truncate_lanes(&self, builder: &mut Builder<'_>, ty: Type, value: Value) -> Value {
        let (source, known) = (builder.type_of(value), builder.known_bits(value));
        let (bits, half) = (source.element_bits(), source.with_element(Type::integer(source.element_bits() / 2)));
        let fits_signed = known.sign_bits > bits / 2;
        if (source.bits() <= 128 && self.has(Feature::Ssse3)) || bits == 64 {
            let step = if bits == 64 && (source.bits() > 128 || !self.has(Feature::Ssse3)) { half } else { ty };
            let (view, ratio) = (viewed(builder, value, step), (bits / step.element_bits()) as i32);
            let picked = shuffled(builder, view, view, |lane| if lane < ty.lanes() as i32 { lane * ratio } else { -1 });
            let low = lanes_from(builder, picked, 0, ty.lanes());
            return builder.convert(Opcode::TRUNC, ty, low);
        }
        // Packing saturates, so each lane must first be brought into the range of the result.
        let (kept, is_to_bytes) = (ty.element_bits(), ty.element() == Type::I8);
        let (packed, ready) = if fits_signed {
            let sign_bits = (known.sign_bits - bits / 2) as u8;
            (Packed { sign_bits, ..Packed::new(if bits == 16 { op!(packsswb) } else { op!(packssdw) }) }, value)
        } else if is_to_bytes || self.has(Feature::Sse41) {
            let mnemonic = if bits == 16 {
                op!(packuswb)
            } else if is_to_bytes {
                op!(packssdw)
            } else {
                op!(packusdw)
            };
            (
                Packed { zeros: (bits / 2 - kept) as u8, ..Packed::new(mnemonic) },
                builder.apply_constant(Opcode::AND, value, (1 << kept) - 1),
            )
        } else {
            let raised = builder.apply_constant(Opcode::SHL, value, 16);
            (Packed::new(op!(packssdw)), builder.apply_constant(Opcode::ASHR, raised, 16))
        };
        let halved = by_registers(builder, half, 128, |builder, register, start| {
            let count = register.lanes() / 2;
            let inputs = [start, if start + count < ty.lanes() { start + count } else { start }]
                .map(|start| lanes_from(builder, ready, start, count));
            packed.build(builder, register, &inputs)
        });
        builder.convert(Opcode::TRUNC, ty, halved)
    }
}
