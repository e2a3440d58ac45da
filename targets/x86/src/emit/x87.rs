//! The x87's stack as a flat file of registers.
//!
//! Invariants, between the rows of a function:
//! - The top of the stack is where it was on entry, and `fp0` to `fp6` are `st(0)` to `st(6)`.
//! - `st(7)` is empty, so a row may push one value. While that is there, each register is one further down.
//! - Any other register may be in use or empty. A store to a register does not mind which.
//!
//! The ABI wants the stack empty at a call, and only the results on it at a return. Inline assembly finds only its
//! inputs there. [`balance`] sees to that.

use tenon_sdk::{Context, Instruction, Operand, OperandKind, Properties, Result, Revision};
use tenon_x86_code::{Mnemonic, op};

use super::lines::{Line, Sink, put};
use crate::general::General;
use crate::operands::{ABSENT, Address};
use crate::table::register::FP0;
use crate::table::{class, instruction, set};

/// The function's variable that is set once it has a value in one of these registers.
pub(crate) const IS_USED: u32 = 87;

/// Where the two control words lie in the slot of `StackTruncate`.
pub(crate) const OWN_CONTROL: i64 = 8;
pub(crate) const TRUNCATING_CONTROL: i64 = 10;

/// A set of registers, with `fp0` as the lowest bit.
type Registers = u8;

fn st(depth: u32) -> Operand {
    Operand { id: u32::from(FP0.0) + depth, ..Operand::allocated(FP0, class::STACK, false) }
}

fn depth(register: Operand) -> u32 {
    register.id - u32::from(FP0.0)
}

/// An operand as it is named while one value is pushed.
fn pushed_down(operand: Operand) -> Operand {
    if operand.kind == OperandKind::REGISTER { st(depth(operand) + 1) } else { operand }
}

fn access<'o>(sink: &mut impl Sink<'o>, mnemonic: Mnemonic, at: Address, bytes: i64) -> Result<()> {
    let mut line = Line::new(mnemonic);
    if bytes != 0 {
        line.push_memory(sink.output(), at, bytes as u8);
    }
    sink.put(&line)
}

/// Either end may be a slot.
pub(super) fn copy<'o>(sink: &mut impl Sink<'o>, to: Operand, from: Operand) -> Result<()> {
    let [to, from] = [to, from].map(|end| Operand { detail: class::STACK.0, ..end });
    if to.kind == OperandKind::REGISTER && from.kind == OperandKind::REGISTER && depth(from) == 0 {
        return put(sink, op!(fst), &[to]);
    }
    put(sink, op!(fld), &[from])?;
    put(sink, op!(fstp), &[pushed_down(to)])
}

/// The operation with its operands the other way round, and the one that pops.
fn relatives(mnemonic: Mnemonic) -> (Mnemonic, Mnemonic) {
    [
        (op!(fadd), op!(fadd), op!(faddp)),
        (op!(fmul), op!(fmul), op!(fmulp)),
        (op!(fsub), op!(fsubr), op!(fsubp)),
        (op!(fsubr), op!(fsub), op!(fsubrp)),
        (op!(fdiv), op!(fdivr), op!(fdivp)),
        (op!(fdivr), op!(fdiv), op!(fdivrp)),
    ]
    .into_iter()
    .find_map(|row| (row.0 == mnemonic).then_some((row.1, row.2)))
    .expect("the rules name one of these")
}

fn binary<'o>(sink: &mut impl Sink<'o>, mnemonic: Mnemonic, to: Operand, left: Operand, right: Operand) -> Result<()> {
    let is_reversed = to.id == right.id && to.id != left.id;
    let (mnemonic, left, right) =
        if is_reversed { (relatives(mnemonic).0, right, left) } else { (mnemonic, left, right) };
    if to.id != left.id {
        put(sink, op!(fld), &[left])?;
        put(sink, mnemonic, &[st(0), pushed_down(right)])?;
        put(sink, op!(fstp), &[pushed_down(to)])
    } else if depth(to) == 0 || depth(right) == 0 {
        put(sink, mnemonic, &[to, right])
    } else {
        put(sink, op!(fld), &[right])?;
        put(sink, relatives(mnemonic).1, &[pushed_down(to), st(0)])
    }
}

/// Writes one of the rows of `x87.rules`.
pub(super) fn write<'o>(sink: &mut impl Sink<'o>, row: Instruction, operands: &[Operand]) -> Result<()> {
    let named = |how: Operand| Mnemonic(how.value as u16);
    match (row, operands) {
        (instruction::STACK_STORE, &[base, index, offset, from, how, bytes]) => {
            put(sink, op!(fld), &[from])?;
            access(sink, named(how), Address(base, index, offset), bytes.value)
        }
        (_, &[to, base, index, offset, how, bytes]) => {
            access(sink, named(how), Address(base, index, offset), bytes.value)?;
            put(sink, op!(fstp), &[pushed_down(to)])
        }
        (instruction::STACK_TRUNCATE, &[slot, from, bytes]) => {
            let at = |offset| Address(slot, ABSENT, Operand::immediate(offset));
            put(sink, op!(fld), &[from])?;
            access(sink, op!(fldcw), at(TRUNCATING_CONTROL), 2)?;
            access(sink, op!(fistp), at(0), bytes.value)?;
            access(sink, op!(fldcw), at(OWN_CONTROL), 2)
        }
        (instruction::STACK_UNARY, &[to, from, how]) if depth(to) == 0 && depth(from) == 0 => {
            put(sink, named(how), &[])
        }
        (instruction::STACK_UNARY, &[to, from, how]) => {
            put(sink, op!(fld), &[from])?;
            put(sink, named(how), &[])?;
            put(sink, op!(fstp), &[pushed_down(to)])
        }
        (instruction::STACK_COMPARE, &[left, right, how]) => {
            put(sink, op!(fld), &[left])?;
            put(sink, named(how), &[st(0), pushed_down(right)])
        }
        (_, &[to, left, right, how]) => binary(sink, named(how), to, left, right),
        _ => unreachable!("row {} is not the x87's", row.0),
    }
}

/// The registers that these operands write, or else read.
fn named(operands: &[Operand], are_written: bool) -> Registers {
    let own = operands.iter().filter(|operand| operand.kind == OperandKind::REGISTER && operand.id >= FP0.0.into());
    own.filter(|operand| (operand.value == 1) == are_written).fold(0, |all, &operand| all | 1 << depth(operand))
}

fn needs_empty_stack(code: &Revision<'_>, position: usize) -> bool {
    code.properties(position).intersects(Properties::CALL | Properties::RETURN)
        || code.operands(position).iter().any(|it| it.kind == OperandKind::CLOBBER_SET && it.id == set::X87.0.into())
}

/// For each position, the registers that may be in use in front of it.
fn find_used(code: &Revision<'_>) -> Vec<Registers> {
    /// Loops settle in two passes, and their nests in a few more. After that, each label counts on the worst.
    const PASSES: usize = 6;
    let is_label = |position: &usize| code.instruction(*position) == Instruction::LABEL;
    let mut labels: Vec<_> = code.positions().filter(is_label).map(|at| (code.operands(at)[0].id, 0)).collect();
    labels.sort_unstable();
    let find = |labels: &[(u32, Registers)], symbol: &Operand| {
        labels.binary_search_by_key(&symbol.id, |label| label.0).ok().filter(|_| symbol.kind == OperandKind::SYMBOL)
    };
    // An indirect jump may go to any label. An unwinder or `longjmp` arrives with none in use.
    let (mut before, mut at_any_label) = (vec![0; code.positions().len()], 0);
    for pass in 1.. {
        if pass == PASSES {
            at_any_label = code.positions().fold(0, |all, position| all | named(code.operands(position), true));
        }
        let (mut used, mut has_grown): (Registers, _) = (0, false);
        for position in code.positions() {
            let (operands, properties) = (code.operands(position), code.properties(position));
            if is_label(&position) {
                used |= at_any_label | find(&labels, &operands[0]).map_or(0, |label| labels[label].1);
                continue;
            } else if code.instruction(position) == Instruction::UNWIND {
                continue;
            }
            before[position] = used;
            used = named(operands, true) | if needs_empty_stack(code, position) { 0 } else { used };
            let mut is_indirect = properties.contains(Properties::JUMP);
            for operand in operands {
                if let Some(label) = find(&labels, operand) {
                    has_grown |= used & !(labels[label].1 | at_any_label) != 0;
                    labels[label].1 |= used;
                    is_indirect &= code.instruction(position) != instruction::JUMP;
                }
            }
            if is_indirect {
                has_grown |= used & !at_any_label != 0;
                at_any_label |= used;
            }
            if properties.intersects(Properties::JUMP | Properties::RETURN) {
                used = 0;
            }
        }
        if !has_grown {
            break;
        }
    }
    before
}

/// Frees what is left in the registers before control leaves the function, and moves results between the flat file and
/// the stack proper. They lie on top of that, so a caller that pops them finds the top where it left it.
pub(super) fn balance(context: &mut Context<'_>, code: &mut Revision<'_>) {
    let leaves_output = |at| code.instruction(at) == instruction::ASSEMBLY && named(code.operands(at), true) != 0;
    if context.variable(IS_USED) == 0 && !code.positions().any(leaves_output) {
        return;
    }
    let mut made = Vec::new();
    for (position, used) in find_used(code).into_iter().enumerate() {
        if !needs_empty_stack(code, position) {
            continue;
        }
        let (given, taken) = (named(code.operands(position), false), named(code.operands(position), true));
        let each = |registers: Registers| (0..7).filter(move |depth| registers >> depth & 1 != 0);
        made.extend(each(used & !given).map(|depth| (position, op!(ffree), depth)));
        let (inputs, outputs) = (given.count_ones(), taken.count_ones());
        if code.instruction(position) == instruction::ASSEMBLY {
            // It pops some of its inputs, and those that it leaves lie under its outputs.
            made.extend(
                (outputs..(outputs + 8 - given.leading_zeros()).min(8)).map(|depth| (position + 1, op!(ffree), depth)),
            );
            continue;
        }
        made.extend(each(given).map(|_| (position, op!(fld), inputs - 1)));
        made.extend(each(given).map(|depth| (position, op!(ffree), inputs + depth)));
        made.extend(each(taken).map(|_| (position + 1, op!(fstp), outputs)));
    }
    for (position, mnemonic, depth) in made {
        if position < code.positions().end {
            code.insert(position, General::new(mnemonic).operand(st(depth)).made());
        }
    }
}
