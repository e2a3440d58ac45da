//! Binary128 in POWER9's hardware, and its conversions of binary16.

use tenon_sdk::{Action, Actions, Builder, Flags, Node, Opcode, Operand, Properties, Type, Value};

use crate::PowerPc;
use crate::subtarget::DOUBLEWORDS;
use crate::table::instruction::*;
use crate::table::{class, operation};

impl PowerPc {
    pub(super) fn quad_actions(&self, actions: &mut Actions<'_>) {
        use Opcode as O;
        let (quad, half, wide) = (&[Type::F128][..], &[Type::F16][..], &[Type::I128][..]);
        for opcodes in [
            &[
                O::WIDE_CONSTANT,
                O::LOAD,
                O::STORE,
                O::SETCC,
                O::SELECT,
                O::SELECT_CC,
                O::BRANCH_CC,
                O::SIGNAL_UNORDERED,
            ],
            &[O::FADD, O::FSUB, O::FMUL, O::FDIV, O::FMA, O::FSQRT, O::FNEG, O::FABS],
            &[O::FCOPYSIGN, O::FFLOOR, O::FCEIL, O::FTRUNC, O::FRINT, O::FNEARBYINT, O::FROUND, O::FROUNDEVEN],
        ] {
            actions.set(Action::LEGAL, opcodes, quad);
        }
        let (floats, to_float, to_integer) =
            (&[Type::F32, Type::F64][..], &[O::SINT_TO_FP, O::UINT_TO_FP][..], &[O::FP_TO_SINT, O::FP_TO_UINT][..]);
        // Each row has the operations that take the first types to the second, and those that take them back.
        for (action, there, back, from, to) in [
            (Action::LEGAL, &[O::BITCAST][..], &[O::BITCAST][..], self.vectors(), quad),
            (Action::CUSTOM, &[O::BITCAST], &[O::BITCAST], wide, quad),
            (Action::LEGAL, &[O::FPEXT], &[O::FPTRUNC], floats, quad),
            (Action::CUSTOM, &[O::FPEXT], &[O::FPTRUNC], half, floats),
            (Action::LEGAL, to_float, to_integer, self.integers(), quad),
            (Action::CUSTOM, to_float, to_integer, if self.has.power10_vector { wide } else { &[] }, quad),
        ] {
            actions.set_pairs(action, there, to, from);
            actions.set_pairs(action, back, from, to);
        }
    }

    /// A conversion from or to binary16, or between binary128 and `i128`.
    pub(super) fn convert_format(&self, builder: &mut Builder<'_>, node: &Node, source: Type) -> Value {
        let value = node.operands[0];
        let row = match node.opcode {
            Opcode::FPEXT => {
                let bits = builder.convert(Opcode::BITCAST, Type::I16, value);
                let bits = builder.convert(Opcode::ANYEXT, Type::I32, bits);
                return builder.add(Node::new(operation::FROM_HALF, node.ty, [bits]).with_flags(node.flags));
            }
            Opcode::FPTRUNC => {
                let bits = builder.add(Node::new(operation::TO_HALF, Type::I32, [value]).with_flags(node.flags));
                let bits = builder.convert(Opcode::TRUNC, Type::I16, bits);
                return builder.convert(Opcode::BITCAST, Type::F16, bits);
            }
            Opcode::SINT_TO_FP => Some(XSCVSQQP),
            Opcode::UINT_TO_FP => Some(XSCVUQQP),
            Opcode::FP_TO_SINT => Some(XSCVQPSQZ),
            Opcode::FP_TO_UINT => Some(XSCVQPUQZ),
            _ => None,
        };
        let mut bits = builder.convert(Opcode::BITCAST, DOUBLEWORDS, value);
        if let Some(row) = row {
            let operands = [Operand::write(Value::NONE, class::VR), Operand::read(bits, class::VR)];
            let properties = Properties::EFFECT.when(node.flags.contains(Flags::STRICT));
            bits = builder.machine(row, properties, &operands, &[DOUBLEWORDS]);
        }
        if source == Type::I128 {
            return builder.convert(Opcode::BITCAST, Type::F128, bits);
        }
        let halves = if self.is_big_endian { [1, 0] } else { [0, 1] }.map(|lane| builder.lane(bits, lane));
        builder.join(Type::I128, &halves)
    }
}
