//! `llvm.x86.addcarry` and `subborrow`.
//!
//! Each is the row `Carrying`, which takes the carry from a register and leaves the new one there. Where the next such
//! row finds the flags as they were, and nothing has looked at that register, the carry stays in the flags.

use tenon_sdk::table::Made;
use tenon_sdk::{Builder, Condition, Instruction, Opcode, Operand, OperandKind, Properties, Revision, Type, Value};

use crate::operands::{ABSENT, class_of};
use crate::select::BELOW;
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

/// Whether the instruction at `position` leaves the flags and the register `carry` alone.
fn passes(code: &Revision<'_>, position: usize, carry: Operand) -> bool {
    use instruction::{CONSTANT32, CONSTANT64, LEA32, LEA64, LOAD32, LOAD64, PLACE, STORE32, STORE64};
    let row = code.instruction(position);
    (matches!(row, Instruction::COPY | Instruction::SPILL | Instruction::RELOAD)
        || matches!(row, LOAD32 | LOAD64 | STORE32 | STORE64 | LEA32 | LEA64 | PLACE | CONSTANT32 | CONSTANT64))
        && !code.operands(position).iter().any(|&operand| is_same(operand, carry))
}

fn is_same(first: Operand, second: Operand) -> bool {
    (first.kind, second.kind, first.id) == (OperandKind::REGISTER, OperandKind::REGISTER, second.id)
}

/// For a `Carrying` at `position`: the instruction that took its carry from the flags, if those are still the same.
fn link_before(code: &Revision<'_>, position: usize) -> Option<usize> {
    let &[_, _, _, right, carried, _] = code.operands(position) else { return None };
    let before = (0..position).rev().take(REACH).find(|&before| !passes(code, before, carried))?;
    let carry = match (code.instruction(before), code.operands(before)) {
        (instruction::CARRYING, &[_, carry, ..]) => carry,
        // LLVM makes a plain addition of the first link.
        (instruction::BOOLEAN, &[carry, condition]) if condition.value == BELOW => {
            use instruction::{ADD32, ADD64, SUB32, SUB64};
            matches!(code.instruction(before.checked_sub(1)?), ADD32 | ADD64 | SUB32 | SUB64).then_some(carry)?
        }
        _ => return None,
    };
    (is_same(carry, carried) && !is_same(carry, right)).then_some(before)
}

/// Has the `Carrying` at `position` use the flags in place of a register, at either end where it can.
pub(crate) fn link(code: &mut Revision<'_>, position: usize) {
    let (mut own, before) = (code.operands(position).to_vec(), link_before(code, position));
    let next = (position + 1..).take(REACH).find(|&next| !passes(code, next, own[1]));
    let is_followed = next.is_some_and(|next| {
        code.instruction(next) == instruction::CARRYING && link_before(code, next) == Some(position)
    });
    own[5].value |= before.map_or(0, |_| FROM_FLAGS) | if is_followed { TO_FLAGS } else { 0 };
    if let Some(before) = before.filter(|&before| code.instruction(before) == instruction::BOOLEAN) {
        code.remove(before);
    }
    code.replace(position, Made { instruction: instruction::CARRYING, operands: own });
}
