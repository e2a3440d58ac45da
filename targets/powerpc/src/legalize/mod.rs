//! Which operations the hardware has, and how the rest that are particular to it are made.

mod conversions;
mod matrices;
mod pairs;
mod quads;
mod quadwords;
mod system;
mod vector_conversions;
mod vector_int128;
mod vectors;

use tenon_sdk::{Action, Actions, Builder, Description, Family, Legalize, Node, Opcode, Result, Traits, Type, Value};

pub(crate) use quadwords::quadword_access;
pub(crate) use system::{float_status, set_rounding};

use self::vectors::altivec_is_exact_enough;
use crate::PowerPc;

const FLOATS: &[Type] = &[Type::F32, Type::F64];

/// On PowerPC the `tf` of libgcc is the pair of doubles, and binary128 is `kf`.
pub(crate) fn name_runtime(description: &mut Description<'_>) {
    let names = "addtf3 subtf3 multf3 divtf3 eqtf2 netf2 lttf2 letf2 gttf2 getf2 unordtf2 extendsftf2 extenddftf2 \
        trunctfsf2 trunctfdf2 fixtfsi fixtfdi fixtfti fixunstfsi fixunstfdi fixunstfti floatsitf floatditf floattitf \
        floatunsitf floatunditf floatuntitf powitf2";
    for name in names.split_whitespace() {
        let at = name.rfind("tf").unwrap_or(0);
        description.rename_runtime(&format!("__{name}"), &format!("__{}k{}", &name[..at], &name[at + 1..]));
    }
}

/// A three-way comparison with a narrow result, as one that `setb` makes.
fn compare_in_words(builder: &mut Builder<'_>, node: &Node) -> Value {
    let extension = if node.opcode == Opcode::SCMP { Opcode::SEXT } else { Opcode::ZEXT };
    let ty = if builder.type_of(node.operands[0]) == Type::I64 { Type::I64 } else { Type::I32 };
    let operands = [0, 1].map(|position| builder.convert(extension, ty, node.operands[position]));
    let order = builder.add(Node::new(node.opcode, Type::I32, operands));
    builder.convert(Opcode::TRUNC, node.ty, order)
}

impl Legalize for PowerPc {
    fn actions(&self, actions: &mut Actions<'_>) {
        use Opcode as O;
        let (integers, any, has) = (self.integers(), &[Type::VOID], self.has);
        let mut legal = |condition: bool, opcodes: &[Opcode], types: &[Type], seconds: &[Type]| {
            if condition {
                actions.set_pairs(Action::LEGAL, opcodes, types, seconds);
            }
        };
        legal(
            true,
            &[O::CONSTANT, O::ADDRESS, O::FRAME_SLOT, O::TABLE_BRANCH, O::INDIRECT_BRANCH, O::BRANCH],
            integers,
            any,
        );
        legal(true, &[O::ADD, O::SUB, O::MUL, O::SDIV, O::UDIV, O::SMUL_HIGH, O::UMUL_HIGH], integers, any);
        legal(true, &[O::AND, O::OR, O::XOR, O::SHL, O::LSHR, O::ASHR, O::ROTL, O::CTLZ, O::BSWAP], integers, any);
        legal(has.population_count, &[O::CTPOP], integers, any);
        legal(has.isa_3_0, &[O::SREM, O::UREM, O::CTTZ], integers, any);
        legal(has.isa_3_0, &[O::SCMP, O::UCMP], integers, integers);
        legal(true, &[O::TRUNC, O::ZEXT, O::SEXT, O::ANYEXT], integers, integers);
        legal(true, &[O::SEXT_IN_REGISTER], integers, &[Type::I8, Type::I16, Type::I32]);
        legal(true, &[O::ZEXT_LOAD, O::TRUNC_STORE], integers, &[Type::I8, Type::I16, Type::I32]);
        legal(true, &[O::SEXT_LOAD], integers, &[Type::I16, Type::I32]);
        for types in [integers, FLOATS] {
            legal(
                true,
                &[O::LOAD, O::STORE, O::UPDATE_LOAD, O::UPDATE_STORE, O::SETCC, O::SELECT, O::SELECT_CC, O::BRANCH_CC],
                types,
                any,
            );
        }
        legal(
            true,
            &[O::TRAP, O::DEBUG_TRAP, O::FENCE, O::PREFETCH, O::STACK_SAVE, O::STACK_RESTORE, O::SETJMP, O::LONGJMP],
            any,
            any,
        );

        let updates = [
            O::COMPARE_SWAP,
            O::ATOMIC_SWAP,
            O::ATOMIC_ADD,
            O::ATOMIC_SUB,
            O::ATOMIC_AND,
            O::ATOMIC_NAND,
            O::ATOMIC_OR,
            O::ATOMIC_XOR,
        ];
        legal(true, &[O::SET_LOOP_COUNT, O::LOOP_BRANCH], any, any);
        legal(true, &[O::ATOMIC_LOAD, O::ATOMIC_STORE], integers, any);
        legal(true, &updates, integers, integers);
        legal(has.partword_atomics, &updates, integers, &[Type::I8, Type::I16]);

        legal(true, &[O::FLOAT_CONSTANT, O::FADD, O::FSUB, O::FMUL, O::FDIV, O::FMA, O::FNEG, O::FABS], FLOATS, any);
        legal(true, &[O::FPEXT, O::FPTRUNC], FLOATS, FLOATS);
        legal(true, &[O::SIGNAL_UNORDERED], FLOATS, any);
        legal(has.square_root, &[O::FSQRT], FLOATS, any);
        legal(has.float_rounding, &[O::FFLOOR, O::FCEIL, O::FTRUNC, O::FROUND], FLOATS, any);
        legal(has.copy_sign, &[O::FCOPYSIGN], FLOATS, any);
        legal(has.vsx, &[O::FRINT, O::FMINNUM, O::FMAXNUM], FLOATS, any);
        for (integer, float) in [(Type::I64, Type::F64), (Type::I32, Type::F32)] {
            legal(has.direct_move, &[O::BITCAST], &[integer], &[float]);
            legal(has.direct_move, &[O::BITCAST], &[float], &[integer]);
        }

        self.vector_actions(actions);
        actions.set_pairs(Action::CUSTOM, &[O::FP_TO_SINT, O::FP_TO_UINT], integers, FLOATS);
        actions.set_pairs(Action::CUSTOM, &[O::SINT_TO_FP, O::UINT_TO_FP], FLOATS, integers);
        actions.set(
            Action::CUSTOM,
            &[O::ADD, O::SUB, O::USUB_OVERFLOWS, O::SHL, O::LSHR],
            &[Type::integer(2 * self.word().bits())],
        );
        actions.set(
            Action::CUSTOM,
            &[O::GET_ROUNDING, O::SET_ROUNDING, O::LANDING_PAD, O::THREAD_POINTER, O::STACK_GUARD],
            any,
        );
        actions.set(
            Action::CUSTOM,
            &[O::DYNAMIC_ALLOCA, O::DYNAMIC_AREA_OFFSET, O::FRAME_ADDRESS, O::RETURN_ADDRESS],
            any,
        );
        actions.set(
            Action::CUSTOM,
            &[O::CALL_FRAME_ADDRESS, O::CLEAR_CACHE, O::INIT_TRAMPOLINE, O::ADJUST_TRAMPOLINE],
            any,
        );
        actions.set(Action::CUSTOM, &[O::CYCLE_COUNTER, O::STEADY_COUNTER], &[Type::I64]);
        if has.isa_3_0 {
            actions.set_pairs(Action::CUSTOM, &[O::SCMP, O::UCMP], &[Type::I8], &[Type::I8, Type::I16]);
            actions.set_pairs(Action::CUSTOM, &[O::SCMP, O::UCMP], &[Type::I8], integers);
        }
        if has.quadword_atomics {
            actions.set_pairs(Action::CUSTOM, quadwords::ATOMICS, &[Type::I128], &[Type::I128]);
        }
    }

    fn custom(&self, builder: &mut Builder<'_>, value: Value) -> Result<Option<Value>> {
        let node = builder.node(value);
        if let Some(answer) = self.custom_in_vector_unit(builder, value, &node) {
            return Ok(answer);
        }
        let is_lanewise = node.ty.is_vector() && !node.opcode.is_in(Family::VECTOR | Family::SYSTEM);
        Ok(match node.opcode {
            _ if is_lanewise && !node.opcode.traits().contains(Traits::MEMORY) && !self.has.vsx => {
                altivec_is_exact_enough(builder, &node).then_some(value)
            }
            _ if is_lanewise => self.change_lane_width(builder, &node),
            Opcode::FP_TO_SINT | Opcode::FP_TO_UINT => self.float_to_integer(builder, &node),
            Opcode::SINT_TO_FP | Opcode::UINT_TO_FP => self.integer_to_float(builder, &node),
            Opcode::SPLAT | Opcode::BUILD_VECTOR | Opcode::STORE => self.custom_vector(builder, value, &node),
            Opcode::SHL | Opcode::LSHR => self.shift_pair(builder, &node),
            Opcode::ADD | Opcode::SUB => Some(self.add_pair(builder, &node)),
            opcode if opcode.is_in(Family::ATOMIC) => Some(self.quadword_atomic(builder, &node)),
            Opcode::SCMP | Opcode::UCMP => Some(compare_in_words(builder, &node)),
            Opcode::USUB_OVERFLOWS => Some(pairs::borrows(builder, &node)),
            Opcode::DYNAMIC_ALLOCA => Some(self.dynamic_alloca(builder, node.operands[0], node.immediate)?),
            _ => self.system_operation(builder, &node),
        })
    }
}
