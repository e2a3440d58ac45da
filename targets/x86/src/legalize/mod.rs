//! Which operations the hardware has. The host expands whatever is not listed here.

mod atomics;
mod formats;
mod system;
pub(crate) mod vectors;

use tenon_sdk::{Action, Actions, Builder, Family, Legalize, Node, Opcode, Result, Type, Value};

use crate::X86;
use crate::subtarget::Feature;
use crate::table::operation;

const INTEGERS: &[Type] = &[Type::I32, Type::I64];
const FLOATS: &[Type] = &[Type::F32, Type::F64];
const ANY: &[Type] = &[Type::VOID];

impl Legalize for X86 {
    fn actions(&self, actions: &mut Actions<'_>) {
        use Opcode as O;
        let narrow = &[Type::I8, Type::I16, Type::I32];
        let mut legal = |opcodes: &[Opcode], types, seconds| actions.set_pairs(Action::LEGAL, opcodes, types, seconds);

        legal(&[O::ADD, O::SUB, O::MUL, O::SDIV_REM, O::UDIV_REM, O::ABS, O::AND, O::OR, O::XOR], INTEGERS, ANY);
        legal(&[O::SHL, O::LSHR, O::ASHR, O::ROTL, O::ROTR, O::FSHL, O::FSHR], INTEGERS, ANY);
        legal(&[O::CTLZ, O::CTTZ, O::BSWAP], INTEGERS, ANY);
        legal(&[O::SMUL_DOUBLE, O::UMUL_DOUBLE, O::TABLE_BRANCH, O::INDIRECT_BRANCH], &[Type::I64], ANY);
        legal(&[O::TRUNC, O::ZEXT, O::SEXT, O::ANYEXT], INTEGERS, INTEGERS);
        legal(&[O::SEXT_IN_REGISTER, O::SEXT_LOAD, O::ZEXT_LOAD, O::TRUNC_STORE], INTEGERS, narrow);
        legal(&[O::LOAD, O::STORE, O::SETCC, O::BRANCH_CC], &[Type::I32, Type::I64, Type::F32, Type::F64], ANY);
        legal(&[O::SELECT_CC], INTEGERS, &[Type::I32, Type::I64, Type::F32, Type::F64]);
        if self.has(Feature::Popcnt) {
            legal(&[O::CTPOP], INTEGERS, ANY);
        }

        legal(&[O::FLOAT_CONSTANT, O::FADD, O::FSUB, O::FMUL, O::FDIV, O::FSQRT], FLOATS, ANY);
        legal(&[O::FNEG, O::FABS, O::FCOPYSIGN, O::SIGNAL_UNORDERED], FLOATS, ANY);
        legal(&[O::FPEXT, O::FPTRUNC], FLOATS, FLOATS);
        legal(&[O::FP_TO_SINT], INTEGERS, FLOATS);
        legal(&[O::SINT_TO_FP], FLOATS, INTEGERS);
        for (integer, float) in INTEGERS.chunks(1).zip(FLOATS.chunks(1)) {
            legal(&[O::BITCAST], integer, float);
            legal(&[O::BITCAST], float, integer);
            legal(&[O::SELECT_CC], float, float);
        }
        if self.has(Feature::Sse41) {
            legal(&[O::FFLOOR, O::FCEIL, O::FTRUNC, O::FRINT, O::FNEARBYINT, O::FROUNDEVEN], FLOATS, ANY);
        }

        let overflows = [
            O::SADD_OVERFLOWS,
            O::UADD_OVERFLOWS,
            O::SSUB_OVERFLOWS,
            O::USUB_OVERFLOWS,
            O::SMUL_OVERFLOWS,
            O::UMUL_OVERFLOWS,
        ];
        actions.set(Action::CUSTOM, &overflows, INTEGERS);
        self.system_actions(actions);
        self.vector_actions(actions);
    }

    fn custom(&self, builder: &mut Builder<'_>, value: Value) -> Result<Option<Value>> {
        let node = builder.node(value);
        match node.opcode {
            opcode
                if node.operand_count != 0
                    && !opcode.is_in(Family::PLAIN_ACCESS | Family::ATOMIC)
                    && builder.type_of(node.operands[0]).is_vector() =>
            {
                Ok(self.custom_vector(builder, node))
            }
            opcode if opcode.is_in(Family::OVERFLOW) => Ok(Some(overflow(builder, node))),
            _ => self.custom_system(builder, node),
        }
    }
}

/// The operation whose overflow `test` asks about.
pub(crate) fn overflowing(test: Opcode) -> Opcode {
    match test {
        Opcode::SADD_OVERFLOWS | Opcode::UADD_OVERFLOWS => Opcode::ADD,
        Opcode::SSUB_OVERFLOWS | Opcode::USUB_OVERFLOWS => Opcode::SUB,
        _ => Opcode::MUL,
    }
}

/// Links a test for overflow to the result, which the host shares with any that the program computes.
fn overflow(builder: &mut Builder<'_>, node: Node) -> Value {
    let [left, right, ..] = node.operands;
    let result = builder.apply(overflowing(node.opcode), [left, right]);
    builder.add(Node::new(operation::OVERFLOWS, node.ty, [result, left, right]).with_immediate(node.opcode.0.into()))
}
