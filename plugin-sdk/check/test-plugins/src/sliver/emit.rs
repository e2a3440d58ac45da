//! The sliver's frames, jumps and text.

use tenon_sdk::{
    Anchor, Code, Condition, Context, Emit, Encode, FrameLayout, Instruction, Operand, Output, Result, Style, Symbol,
    UnwindRule,
};

use super::{
    Sliver,
    table::{TABLE, instruction, make, register::*},
};

/// Each condition, with its name and its number in an opcode.
const CONDITIONS: [(Condition, &str, u8); 10] = [
    (Condition::ULT, "b", 2),
    (Condition::UGE, "ae", 3),
    (Condition::EQ, "e", 4),
    (Condition::NE, "ne", 5),
    (Condition::ULE, "be", 6),
    (Condition::UGT, "a", 7),
    (Condition::SLT, "l", 12),
    (Condition::SGE, "ge", 13),
    (Condition::SLE, "le", 14),
    (Condition::SGT, "g", 15),
];
/// The bytes of the return address, and of each saved register.
pub(super) const PUSHED: i64 = 8;

pub(super) fn condition(operand: Operand) -> Result<(&'static str, u8)> {
    let found = CONDITIONS.iter().find(|entry| i64::from(entry.0.0) == operand.value);
    Ok(found.map(|entry| (entry.1, entry.2)).ok_or("the sliver compares only integers")?)
}

/// How far the stack pointer lies below the canonical frame address: after the pushes, and in the end.
fn depths(context: &mut Context<'_>) -> (i64, i64) {
    let pushes = PUSHED * (1 + context.saved_registers().len() as i64);
    let needs = context.frame_needs();
    (pushes, (pushes as u64 + needs.locals_size + needs.outgoing_size.next_multiple_of(16)).next_multiple_of(16) as i64)
}

impl Emit for Sliver {
    fn style(&self) -> Style {
        Style::gnu(10, 16)
    }

    fn encoder(&self) -> Option<&dyn Encode> {
        Some(self)
    }

    fn lay_out_frame(&self, context: &mut Context<'_>) -> Result<FrameLayout> {
        let (needs, size) = (context.frame_needs(), depths(context).1);
        if needs.locals_alignment > 16 {
            return Err("the sliver does not realign its stack".into());
        }
        let at = |offset| Anchor { base: RSP, offset };
        let locals = at(needs.outgoing_size.next_multiple_of(16) as i64);
        Ok(FrameLayout { size: size as u64, locals, incoming: at(size), outgoing: at(0), movable: true })
    }

    fn prologue(&self, code: &mut Code<'_>) -> Result<()> {
        let (pushes, size) = depths(code);
        for (register, depth) in code.saved_registers().into_iter().zip((2..).map(|count| count * PUSHED)) {
            code.push(make::push(register));
            code.unwind(UnwindRule::FRAME_ADDRESS, RSP, depth);
            code.unwind(UnwindRule::SAVED_AT, register, -depth);
        }
        // Unlike `sub`, this leaves the flags alone, so the frame may be set up anywhere.
        code.push(make::lea(RSP, pushes - size, RSP));
        code.unwind(UnwindRule::FRAME_ADDRESS, RSP, size);
        Ok(())
    }

    fn epilogue(&self, code: &mut Code<'_>) -> Result<()> {
        let (mut depth, size) = depths(code);
        code.push(make::lea(RSP, size - depth, RSP));
        code.unwind(UnwindRule::FRAME_ADDRESS, RSP, depth);
        for register in code.saved_registers().into_iter().rev() {
            depth -= PUSHED;
            code.push(make::pop(register));
            code.unwind(UnwindRule::FRAME_ADDRESS, RSP, depth);
        }
        Ok(())
    }

    fn expand(&self, code: &mut Code<'_>, row: Instruction, operands: &[Operand]) -> Result<bool> {
        let register = operands[0].as_register();
        if row == Instruction::COPY {
            code.push(make::r#move(register, operands[1]));
            return Ok(true);
        }
        let Anchor { base, offset } = code.slot_address(operands[1]);
        match (row, register) {
            (Instruction::SPILL, FLAGS) => {
                code.push(make::push_flags());
                code.push(make::pop_memory(offset, base));
            }
            (Instruction::RELOAD, FLAGS) => {
                code.push(make::push_memory(offset, base));
                code.push(make::pop_flags());
            }
            (Instruction::SPILL, _) => code.push(make::store(register, offset, base)),
            (Instruction::RELOAD, _) => code.push(make::load(register, offset, base)),
            _ => code.push(make::lea(register, offset, base)),
        }
        Ok(true)
    }

    fn jump(&self, code: &mut Code<'_>, label: Symbol, far: bool) -> Result<()> {
        code.emit(if far { instruction::JMP_FAR } else { instruction::JMP }, &[Operand::symbol(label, 0)]);
        Ok(())
    }

    fn invert(&self, code: &mut Code<'_>, _: Instruction, operands: &[Operand]) -> Result<bool> {
        code.push(make::jcc(operands[0], i64::from(Condition(operands[1].value as u8).inverted().0), operands[2]));
        Ok(true)
    }

    fn print(&self, output: &mut Output<'_>, row: Instruction, operands: &[Operand]) -> Result<()> {
        TABLE.print(row, operands, output, |output, style, operands| {
            let (operand, size) = (operands[0], ["8", "16", "32"].iter().position(|bits| *bits == style));
            match size.map(|size| (size, &TABLE.registers[operand.as_register().index()])) {
                Some((size, register @ tenon_sdk::table::RegisterRow { number: 8.., .. })) => {
                    write!(output, "{}{}", register.name, ["b", "w", "d"][size]);
                }
                Some((0, register)) => write!(output, "{}l", register.name[1..].trim_end_matches('x')),
                Some((size, register)) => write!(output, "{}{}", if size == 2 { "e" } else { "" }, &register.name[1..]),
                None if style == "condition" => output.write(condition(operand)?.0),
                None => output.symbol(operand.as_symbol(), operand.value),
            }
            Ok(())
        })
    }
}
