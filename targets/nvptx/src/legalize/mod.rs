//! What PTX has for each operation and type, and the few expansions that are its own.

pub(crate) mod atomics;
mod carries;

use tenon_sdk::{
    Action, Actions, Builder, Condition, Family, Flags, Legalize, Node, Opcode as Op, Result, Type, Value,
};

use crate::{
    Nvptx,
    subtarget::{
        space,
        types::{PACKED, SCALARS, V2BF16, V2F16, V2F32, V2I16, V4I8},
    },
    table::operation,
};

/// The C library's functions that libdevice has, each with the prefix `__nv_`.
pub(crate) const LIBDEVICE: [&str; 17] = [
    "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "exp", "exp2", "exp10", "log",
    "log2", "log10", "pow",
];

const INTEGERS: &[Type] = &[Type::I16, Type::I32, Type::I64];
const WORDS: &[Type] = &[Type::I32, Type::I64];
const FLOATS: &[Type] = &[Type::F32, Type::F64];
const HALVES: &[Type] = &[Type::F16, Type::BF16];

#[rustfmt::skip]
const ARITHMETIC: &[Op] = &[
    Op::ADD, Op::SUB, Op::MUL, Op::SDIV, Op::UDIV, Op::SREM, Op::UREM, Op::SMUL_HIGH, Op::UMUL_HIGH, Op::SHL, Op::LSHR,
    Op::ASHR, Op::ABS, Op::SMIN, Op::SMAX, Op::UMIN, Op::UMAX, Op::SETCC,
];
const BITWISE: &[Op] = &[Op::AND, Op::OR, Op::XOR];
const BIT_COUNTS: &[Op] = &[Op::CTPOP, Op::CTLZ, Op::CTTZ, Op::BITREVERSE, Op::BSWAP];
const FLOAT_ARITHMETIC: &[Op] = &[Op::FADD, Op::FSUB, Op::FMUL, Op::FMA];
const SIGNS: &[Op] = &[Op::FNEG, Op::FABS];
const NUMBER_EXTREMES: &[Op] = &[Op::FMINNUM, Op::FMAXNUM, Op::FMINIMUMNUM, Op::FMAXIMUMNUM];
const NAN_EXTREMES: &[Op] = &[Op::FMINIMUM, Op::FMAXIMUM];
const ROUNDINGS: &[Op] = &[Op::FFLOOR, Op::FCEIL, Op::FTRUNC, Op::FRINT, Op::FNEARBYINT, Op::FROUNDEVEN];
const APPROXIMATED: &[Op] = &[Op::FSIN, Op::FCOS, Op::FTANH, Op::FEXP, Op::FEXP10, Op::FLOG, Op::FLOG2, Op::FLOG10];
#[rustfmt::skip]
const INTEGER_ATOMICS: &[Op] = &[
    Op::COMPARE_SWAP, Op::ATOMIC_SWAP, Op::ATOMIC_ADD, Op::ATOMIC_SUB, Op::ATOMIC_AND, Op::ATOMIC_OR, Op::ATOMIC_XOR,
    Op::ATOMIC_SMIN, Op::ATOMIC_SMAX, Op::ATOMIC_UMIN, Op::ATOMIC_UMAX,
];
const WRAPPING_ATOMICS: &[Op] = &[Op::ATOMIC_INCREMENT_WRAP, Op::ATOMIC_DECREMENT_WRAP];

impl Nvptx {
    fn integer_actions(&self, actions: &mut Actions<'_>) {
        actions.set(Action::LEGAL, ARITHMETIC, INTEGERS);
        actions.set(Action::PROMOTE, ARITHMETIC, &[Type::I1]);
        for types in [INTEGERS, &[Type::I1]] {
            actions.set(Action::LEGAL, &[Op::CONSTANT, Op::TRUNC, Op::ZEXT, Op::SEXT, Op::ANYEXT], types);
            actions.set(Action::LEGAL, BITWISE, types);
        }
        actions.set_pairs(Action::EXPAND, &[Op::ANYEXT], WORDS, &[Type::I1]);
        actions.set(Action::CUSTOM, &[Op::ADD, Op::SUB, Op::MUL], &carries::CHAINED);
        actions.set(Action::LEGAL, BIT_COUNTS, WORDS);
        actions.set(Action::PROMOTE, BIT_COUNTS, &[Type::I16]);
        actions.set(Action::LEGAL, &[Op::ROTL, Op::ROTR, Op::FSHL, Op::FSHR], &[Type::I32]);
        actions.set_pairs(Action::LEGAL, &[Op::SEXT_IN_REGISTER], INTEGERS, &[Type::I8, Type::I16, Type::I32]);
    }

    fn float_actions(&self, actions: &mut Actions<'_>) {
        let conversions = |actions: &mut Actions<'_>, action, types: &[Type]| {
            actions.set_pairs(action, &[Op::FP_TO_SINT, Op::FP_TO_UINT], INTEGERS, types);
            actions.set_pairs(action, &[Op::SINT_TO_FP, Op::UINT_TO_FP], types, INTEGERS);
        };
        for opcodes in [FLOAT_ARITHMETIC, NUMBER_EXTREMES, ROUNDINGS, &[Op::FDIV, Op::FSQRT, Op::SETCC]] {
            actions.set(Action::LEGAL, opcodes, FLOATS);
            actions.set(Action::PROMOTE, opcodes, HALVES);
        }
        actions.set(Action::LEGAL, &[Op::FNEG, Op::FABS, Op::FCOPYSIGN], FLOATS);
        // A fused multiply-add in a wider format would round twice.
        actions.set(Action::EXPAND, &[Op::FMA], HALVES);
        actions.set(Action::LEGAL, &[Op::FEXP2], &[Type::F32]);
        actions.set(Action::CUSTOM, APPROXIMATED, &[Type::F32]);
        for opcodes in [APPROXIMATED, &[Op::FEXP2]] {
            actions.set(Action::PROMOTE, opcodes, HALVES);
        }
        actions.set(Action::LEGAL, ROUNDINGS, &[Type::F16]);
        conversions(actions, Action::LEGAL, &[Type::F16, Type::F32, Type::F64]);
        // `cvt` clamps, but turns a NaN into zero only between these types.
        let clamping = [Op::FP_TO_SINT_SAT, Op::FP_TO_UINT_SAT];
        actions.set_pairs(Action::LEGAL, &clamping, &[Type::I16, Type::I32], &[Type::F16, Type::F32]);
        actions.set_pairs(Action::LEGAL, &[Op::FPEXT], FLOATS, &[Type::F16, Type::BF16, Type::F32]);
        actions.set_pairs(Action::LEGAL, &[Op::FPTRUNC], &[Type::F16, Type::F32], FLOATS);
        let conditions: Vec<_> = (Condition::OEQ.0..=Condition::UNE.0).map(Condition).collect();
        actions.conditions(&[Op::SETCC], &[Type::F16, Type::BF16, Type::F32, Type::F64], &conditions);

        if self.sm >= 53 {
            actions.set(Action::LEGAL, FLOAT_ARITHMETIC, &[Type::F16, V2F16]);
            actions.set(Action::LEGAL, &[Op::SETCC], &[Type::F16]);
        }
        if self.sm >= 80 {
            actions.set(Action::LEGAL, FLOAT_ARITHMETIC, &[Type::BF16, V2BF16]);
            for opcodes in [SIGNS, NUMBER_EXTREMES, NAN_EXTREMES] {
                actions.set(Action::LEGAL, opcodes, &[Type::F16, Type::BF16, V2F16, V2BF16]);
            }
            actions.set(Action::LEGAL, NAN_EXTREMES, &[Type::F32]);
            actions.set_pairs(Action::LEGAL, &[Op::FPTRUNC], &[Type::BF16], &[Type::F32]);
        }
        if self.sm >= 90 {
            actions.set(Action::LEGAL, ROUNDINGS, &[Type::BF16]);
            actions.set(Action::LEGAL, &[Op::SETCC], &[Type::BF16]);
            actions.set_pairs(Action::LEGAL, &[Op::FPTRUNC], &[Type::BF16], &[Type::F64]);
            conversions(actions, Action::LEGAL, &[Type::BF16]);
        }
    }

    fn memory_actions(&self, actions: &mut Actions<'_>) {
        for types in [&SCALARS[..], &PACKED] {
            actions.set(Action::LEGAL, &[Op::LOAD, Op::STORE, Op::ATOMIC_LOAD, Op::ATOMIC_STORE], types);
            let moves = [Op::ATOMIC_LOAD, Op::ATOMIC_STORE];
            actions.set_in_space(space::GENERIC, Action::CUSTOM, &moves, types, &[Type::VOID]);
        }
        let narrowing = [Op::ZEXT_LOAD, Op::TRUNC_STORE];
        actions.set_pairs(Action::LEGAL, &narrowing, INTEGERS, &[Type::I8, Type::I16, Type::I32]);
        let widest = if self.has_wide_accesses() { 256 } else { 128 };
        for element in [Type::I8].into_iter().chain(SCALARS) {
            for bits in [64, 128, 256].into_iter().filter(|&bits| bits > element.bits() && bits <= widest) {
                actions.set(Action::CUSTOM, &[Op::LOAD, Op::STORE], &[element.vector(bits / element.bits())]);
            }
        }
        actions.set(Action::CUSTOM, &[Op::LOAD, Op::STORE], &[Type::I128]);
        if self.has_wide_accesses() {
            actions.set(Action::CUSTOM, &[Op::LOAD, Op::STORE], &[Type::integer(256)]);
        }
        if self.has_wide_atomics() {
            let opcodes = [Op::ATOMIC_LOAD, Op::ATOMIC_STORE, Op::ATOMIC_SWAP, Op::COMPARE_SWAP];
            actions.set(Action::CUSTOM, &opcodes, &[Type::I128]);
        }
        let addresses = [Op::ADDRESS, Op::FRAME_SLOT, Op::ADDRESS_SPACE_CAST, Op::DYNAMIC_ALLOCA, Op::STACK_SAVE];
        actions.set(Action::LEGAL, &addresses, WORDS);

        let mut atomic = |opcodes: &[Op], ty: Type, sm: u32| {
            if self.sm >= sm {
                actions.set_pairs(Action::LEGAL, opcodes, &[ty], &[ty]);
                actions.set_in_space(space::GENERIC, Action::CUSTOM, opcodes, &[ty], &[ty]);
                actions.set_in_space(space::LOCAL, Action::EXPAND, opcodes, &[ty], &[ty]);
            }
        };
        atomic(INTEGER_ATOMICS, Type::I32, 0);
        atomic(INTEGER_ATOMICS, Type::I64, 0);
        atomic(WRAPPING_ATOMICS, Type::I32, 0);
        for (ty, sm) in [(Type::F32, 0), (Type::F64, 60), (Type::F16, 75), (V2F16, 75), (Type::BF16, 90), (V2BF16, 90)]
        {
            atomic(&[Op::ATOMIC_FADD], ty, sm);
        }
        actions.set_in_space(space::GLOBAL, Action::CUSTOM, &[Op::ATOMIC_FADD], &[Type::F32], &[Type::F32]);
    }

    /// An elementary function through the special-function unit, if the flags allow that.
    fn approximate(&self, builder: &mut Builder<'_>, value: Value, node: Node) -> Option<Value> {
        use std::f32::consts::{LN_2, LOG2_10, LOG2_E, LOG10_2};
        if !node.flags.contains(Flags::APPROXIMATE) {
            return None;
        }
        let apply =
            |builder: &mut Builder<'_>, opcode, a| builder.add(Node::new(opcode, node.ty, [a]).with_flags(node.flags));
        let scale = |builder: &mut Builder<'_>, a, factor: f32| {
            let factor = builder.float_bits(node.ty, factor.to_bits().into());
            builder.add(Node::new(Op::FMUL, node.ty, [a, factor]).with_flags(node.flags))
        };
        match node.opcode {
            Op::FEXP | Op::FEXP10 => {
                let power = scale(builder, node.operands[0], if node.opcode == Op::FEXP { LOG2_E } else { LOG2_10 });
                Some(apply(builder, Op::FEXP2, power))
            }
            Op::FLOG | Op::FLOG10 => {
                let binary = apply(builder, Op::FLOG2, node.operands[0]);
                Some(scale(builder, binary, if node.opcode == Op::FLOG { LN_2 } else { LOG10_2 }))
            }
            Op::FTANH if self.sm < 75 || !self.allows(70) => None,
            _ => Some(value),
        }
    }

    /// Gathers integer lanes, whose registers may be wider than they are, with `prmt`.
    fn pack_lanes(&self, builder: &mut Builder<'_>, value: Value, node: Node) -> Value {
        let lanes = crate::select::lanes(builder, value);
        if self.packed_constant(builder, value).is_some() || node.ty == V2I16 && builder.type_of(lanes[0]) == Type::I16
        {
            return value;
        }
        let mut parts: Vec<_> = lanes.into_iter().map(|lane| builder.convert(Op::ANYEXT, Type::I32, lane)).collect();
        while parts.len() > 1 {
            let bytes = if parts.len() == 4 { 0x0040 } else { 0x5410 };
            let join = |&pair| builder.add(Node::new(operation::PERMUTE, Type::I32, pair).with_immediate(bytes));
            parts = parts.as_chunks::<2>().0.iter().map(join).collect();
        }
        builder.convert(Op::BITCAST, node.ty, parts[0])
    }
}

/// One lane of a packed vector, at any index, by shifting.
fn extract_lane(builder: &mut Builder<'_>, value: Value, node: Node) -> Value {
    let [vector, index, ..] = node.operands;
    let bits = builder.type_of(vector).element_bits();
    if bits == 16 && node.ty.bits() == 16 && matches!(builder.constant_of(index), Some(0 | 1)) {
        return value;
    }
    let word = builder.convert(Op::BITCAST, Type::I32, vector);
    let index = builder.convert(Op::ZEXT, Type::I32, index);
    let distance = builder.apply_constant(Op::MUL, index, bits.into());
    let shifted = builder.apply(Op::LSHR, [word, distance]);
    let lane = builder.apply_constant(Op::AND, shifted, (1 << bits) - 1);
    let lane = builder.convert(Op::ZEXT, node.ty.as_integer(), lane);
    builder.convert(Op::BITCAST, node.ty, lane)
}

impl Legalize for Nvptx {
    fn actions(&self, actions: &mut Actions<'_>) {
        self.integer_actions(actions);
        self.float_actions(actions);
        self.memory_actions(actions);
        for types in [&SCALARS[..], &PACKED, &[Type::I1]] {
            actions.set_pairs(Action::LEGAL, &[Op::SELECT], types, &[Type::I1]);
            actions.set(Action::LEGAL, &[Op::BITCAST, Op::FLOAT_CONSTANT], types);
        }
        actions.set(Action::LEGAL, BITWISE, &[V2I16, V4I8]);
        actions.set(Action::LEGAL, &[Op::BUILD_VECTOR, Op::SPLAT, Op::SHUFFLE], &PACKED);
        actions.set(Action::CUSTOM, &[Op::BUILD_VECTOR, Op::SPLAT], &[V2I16, V4I8]);
        actions.set(Action::CUSTOM, &[Op::EXTRACT_ELEMENT], &PACKED);
        if self.has_float_pairs() {
            let moves = [Op::LOAD, Op::STORE, Op::BITCAST, Op::BUILD_VECTOR, Op::SPLAT, Op::EXTRACT_ELEMENT];
            actions.set(Action::LEGAL, &[FLOAT_ARITHMETIC, &moves].concat(), &[V2F32]);
            actions.set_pairs(Action::LEGAL, &[Op::SELECT], &[V2F32], &[Type::I1]);
        }
        let control = [Op::BRANCH, Op::UNREACHABLE, Op::TRAP, Op::DEBUG_TRAP, Op::FENCE, Op::STACK_RESTORE];
        actions.set(Action::LEGAL, &control, &[Type::VOID]);
        actions.set(Action::LEGAL, &[Op::CYCLE_COUNTER, Op::STEADY_COUNTER], &[Type::I64]);
        actions.set(Action::CUSTOM, &[Op::STACK_GUARD], &[Type::I64]);
        if self.version.0 >= 60 {
            actions.set(Action::LEGAL, &[Op::TABLE_BRANCH], &[Type::I64]);
        }
    }

    fn custom(&self, builder: &mut Builder<'_>, value: Value) -> Result<Option<Value>> {
        let node = builder.node(value);
        Ok(match node.opcode {
            Op::LOAD | Op::STORE => self.access_vector(builder, node)?,
            Op::ADD | Op::SUB | Op::MUL => self.chain_carries(builder, &node)?,
            Op::STACK_GUARD => return Err("PTX has no stack protector".into()),
            opcode if opcode.is_in(Family::ATOMIC) => match node.access().ty {
                Type::I128 => self.access_wide(builder, node)?,
                _ => Some(atomics::legalize(builder, value, node)),
            },
            Op::BUILD_VECTOR | Op::SPLAT => Some(self.pack_lanes(builder, value, node)),
            Op::EXTRACT_ELEMENT => Some(extract_lane(builder, value, node)),
            _ => self.approximate(builder, value, node),
        })
    }
}
