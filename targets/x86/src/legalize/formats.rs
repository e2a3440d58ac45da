//! The floating-point formats besides `float` and `double`: the x87's, and conversions of `half`.

use tenon_sdk::{Action, Actions, Builder, Condition, Flags, Node, Opcode, Properties, Type, Value};
use tenon_x86_code::op;

use super::{ANY, FLOATS, INTEGERS};
use crate::X86;
use crate::general::General;
use crate::subtarget::Feature;
use crate::table::class;

const EXTENDED: &[Type] = &[Type::F80];

impl X86 {
    pub(super) fn format_actions(&self, actions: &mut Actions<'_>) {
        use Opcode as O;
        if self.has(Feature::F16c) {
            actions.set_pairs(Action::CUSTOM, &[O::FPEXT], &[Type::F32], &[Type::F16]);
            actions.set_pairs(Action::CUSTOM, &[O::FPTRUNC], &[Type::F16], &[Type::F32]);
        }
        if !self.has(Feature::X87) {
            return;
        }
        let mut legal = |opcodes: &[Opcode], types, seconds| actions.set_pairs(Action::LEGAL, opcodes, types, seconds);
        legal(&[O::UNDEFINED, O::WIDE_CONSTANT, O::LOAD, O::STORE, O::SETCC, O::BRANCH_CC], EXTENDED, ANY);
        legal(&[O::FADD, O::FSUB, O::FMUL, O::FDIV, O::FSQRT, O::FNEG, O::FABS, O::FRINT], EXTENDED, ANY);
        legal(&[O::SIGNAL_UNORDERED], EXTENDED, ANY);
        legal(&[O::FPEXT], EXTENDED, FLOATS);
        legal(&[O::FPTRUNC], FLOATS, EXTENDED);
        legal(&[O::SINT_TO_FP], EXTENDED, INTEGERS);
        legal(&[O::FP_TO_SINT, O::SELECT_CC], INTEGERS, EXTENDED);
        actions.set_pairs(Action::CUSTOM, &[O::UINT_TO_FP], EXTENDED, &[Type::I64]);
    }

    pub(super) fn custom_format(&self, builder: &mut Builder<'_>, node: Node) -> Option<Value> {
        match (node.opcode, node.ty) {
            (Opcode::UINT_TO_FP, Type::F80) => Some(from_unsigned(builder, node)),
            (Opcode::FPEXT, Type::F32) | (Opcode::FPTRUNC, Type::F16) => Some(convert_half(builder, node)),
            _ => None,
        }
    }
}

/// Each step is exact.
fn from_unsigned(builder: &mut Builder<'_>, node: Node) -> Value {
    let (number, zero) = (node.operands[0], builder.constant(Type::I64, 0));
    let [range, nothing] = [2_f32.powi(64), 0.0].map(|bias| builder.constant(Type::I32, bias.to_bits().into()));
    let is_large = builder.compare(Condition::SLT, number, zero);
    let bias = builder.select(is_large, range, nothing);
    let bias = builder.convert(Opcode::BITCAST, Type::F32, bias);
    let terms = [(Opcode::SINT_TO_FP, number), (Opcode::FPEXT, bias)];
    let terms = terms.map(|(opcode, term)| builder.convert(opcode, Type::F80, term));
    builder.apply(Opcode::FADD, terms)
}

/// The instructions convert four lanes. The others are cleared where an exception in them would show.
fn convert_half(builder: &mut Builder<'_>, node: Node) -> Value {
    const CURRENT_MODE: i64 = 4;
    let (is_strict, none) = (node.flags.contains(Flags::STRICT), Value::NONE);
    let in_vector = |builder: &mut Builder<'_>, bits: Value| {
        General::new(op!(vmovd)).write(none, class::SCALAR).read(bits, class::GPR32).build(builder, &[Type::F32])
    };
    let convert = |mnemonic, input| {
        General::new(mnemonic)
            .write(none, class::SCALAR)
            .read(input, class::SCALAR)
            .with(Properties::EFFECT.when(is_strict))
    };
    let mut input = node.operands[0];
    if node.opcode == Opcode::FPEXT {
        let bits = builder.convert(Opcode::BITCAST, Type::I16, input);
        let bits = builder.convert(Opcode::ZEXT, Type::I32, bits);
        return convert(op!(vcvtph2ps), in_vector(builder, bits)).build(builder, &[Type::F32]);
    }
    if is_strict {
        let bits = builder.convert(Opcode::BITCAST, Type::I32, input);
        input = in_vector(builder, bits);
    }
    let halves = convert(op!(vcvtps2ph), input).immediate(CURRENT_MODE).build(builder, &[Type::F32]);
    builder.narrow(halves, Type::F16, tenon_sdk::ParameterFlags::NONE)
}
