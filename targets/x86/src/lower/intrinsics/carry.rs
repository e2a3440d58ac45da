//! `llvm.x86.addcarry` and `subborrow`.
//!
//! Each is the row `Carrying`, which takes the carry from a register and leaves the new one there. Where the next such
//! row finds the flags as they were, and nothing has looked at that register, the carry stays in the flags.

use tenon_sdk::{Builder, Condition, Instruction, Opcode, Operand, OperandKind, Properties, Revision, Type, Value};

use crate::operands::{ABSENT, class_of};
use crate::table::{class, instruction};

/// The bits of the row's last operand.
pub(crate) const SUBTRACTS: i64 = 1;
pub(crate) const FROM_FLAGS: i64 = 2;
pub(crate) const TO_FLAGS: i64 = 4;

/// How many instructions may lie between two links of a chain.
const REACH: usize = 16;

/// Gives the carry and the result, or `None` if the types are not those of the intrinsic.
pub(super) fn lower(
    builder: &mut Builder<'_>,
    subtracts: bool,
    arguments: &[Value],
    results: &[Type],
) -> Option<Vec<Value>> {
    let (&[carry, left, right], &[Type::I8, ty @ (Type::I32 | Type::I64)]) = (arguments, results) else { return None };
    if [carry, left, right].map(|value| builder.type_of(value)) != [Type::I8, ty, ty] {
        return None;
    }
    let carried = match builder.node(carry) {
        node if node.constant() == Some(0) => ABSENT,
        node if node.opcode == Opcode::TRUNC && builder.state::<Carries>().0.contains(&node.operands[0]) => {
            Operand::tied(node.operands[0], class::GPR32, 1)
        }
        _ => {
            let zero = builder.constant(Type::I8, 0);
            let is_set = builder.compare(Condition::NE, carry, zero);
            Operand::tied(builder.convert(Opcode::ZEXT, Type::I32, is_set), class::GPR32, 1)
        }
    };
    let operands = [
        Operand::write(Value::NONE, class_of(ty)),
        Operand::write(Value::NONE, class::GPR32),
        Operand::tied(left, class_of(ty), 0),
        Operand::read(right, class_of(ty)),
        carried,
        Operand::immediate(if subtracts { SUBTRACTS } else { 0 }),
    ];
    let node = builder.machine(instruction::CARRYING, Properties::NONE, &operands, &[ty, Type::I32]);
    let [sum, carry] = [0, 1].map(|position| builder.result(node, position));
    builder.state::<Carries>().0.insert(carry);
    Some(vec![builder.convert(Opcode::TRUNC, Type::I8, carry), sum])
}

/// The values that are 0 or 1 because they are a row's carry.
#[derive(Default)]
struct Carries(std::collections::HashSet<Value>);

/// Has the `Carrying` at `position` leave its carry in the flags, if the next one can take it from there. `how` is its
/// last operand so far. Gives the position of that next one.
fn link(code: &mut Revision<'_>, position: usize, how: i64) -> Option<usize> {
    use instruction::{CARRYING, CONSTANT32, CONSTANT64, LEA32, LEA64, LOAD32, LOAD64, PLACE, STORE32, STORE64};
    let keeps_flags = [
        Instruction::COPY,
        Instruction::SPILL,
        Instruction::RELOAD,
        LOAD32,
        LOAD64,
        STORE32,
        STORE64,
        LEA32,
        LEA64,
        PLACE,
        CONSTANT32,
        CONSTANT64,
    ];
    let mut own = code.operands(position).to_vec();
    let names_carry = |operand: &Operand| operand.kind == OperandKind::REGISTER && operand.id == own[1].id;
    let is_passed =
        |&next: &usize| keeps_flags.contains(&code.instruction(next)) && !code.operands(next).iter().any(names_carry);
    let next = (position + 1..code.positions().end).take(REACH).find(|next| !is_passed(next));
    let next = next.filter(|&next| {
        code.instruction(next) == CARRYING
            && names_carry(&code.operands(next)[4])
            && !names_carry(&code.operands(next)[3])
    });
    own[5].value = how | if next.is_some() { TO_FLAGS } else { 0 };
    code.replace(position, tenon_sdk::table::Made { instruction: CARRYING, operands: own });
    next
}

/// Links the chain that starts at `position`. Gives the position of its last row.
pub(crate) fn link_chain(code: &mut Revision<'_>, mut position: usize) -> usize {
    let mut how = code.operands(position)[5].value;
    while let Some(next) = link(code, position, how) {
        (position, how) = (next, code.operands(next)[5].value | FROM_FLAGS);
    }
    position
}
