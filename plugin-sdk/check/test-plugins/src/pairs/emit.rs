//! The frames and the text of the machine with register pairs. It writes no objects.

use tenon_sdk::{
    Anchor, Code, Context, Emit, FrameLayout, Instruction, Operand, Output, Register, Result, Style, StyleFlags, Symbol,
};

use super::{
    Pairs,
    table::{TABLE, instruction, make, register::*},
};

/// The bytes of a frame below its saved registers.
fn body_size(context: &mut Context<'_>) -> i64 {
    let needs = context.frame_needs();
    (needs.outgoing_size + needs.locals_size).next_multiple_of(2) as i64
}

impl Emit for Pairs {
    fn style(&self) -> Style {
        Style::gnu(4, 2).with_flags(StyleFlags::NO_UNWIND_RECORDS)
    }

    fn lay_out_frame(&self, context: &mut Context<'_>) -> Result<FrameLayout> {
        let needs = context.frame_needs();
        if needs.locals_alignment > 2 {
            return Err("the stack is aligned to 2 bytes, and no more".into());
        }
        // Above the saved registers lies the return address, which the call pushed.
        let size = body_size(context) + 2 * context.saved_registers().len() as i64;
        let at = |offset| Anchor { base: SP, offset };
        let locals = at(needs.outgoing_size as i64);
        Ok(FrameLayout { size: size as u64, locals, incoming: at(size + 2), outgoing: at(0), movable: true })
    }

    fn prologue(&self, code: &mut Code<'_>) -> Result<()> {
        code.saved_registers().into_iter().for_each(|register| code.push(make::push(register)));
        let size = body_size(code);
        code.push(make::offset(SP, -size, SP));
        Ok(())
    }

    fn epilogue(&self, code: &mut Code<'_>) -> Result<()> {
        let size = body_size(code);
        code.push(make::offset(SP, size, SP));
        code.saved_registers().into_iter().rev().for_each(|register| code.push(make::pop(register)));
        Ok(())
    }

    fn expand(&self, code: &mut Code<'_>, row: Instruction, operands: &[Operand]) -> Result<bool> {
        let register = operands[0].as_register();
        assert_ne!(register, FLAGS, "the flags cannot be saved");
        if row == Instruction::COPY {
            code.push(make::r#move(register, operands[1]));
        } else if row == instruction::HALF {
            let half = R0.0 + 2 * (operands[1].as_register().0 - P0.0) + operands[2].value as u16;
            code.push(make::r#move(register, Register(half)));
        } else {
            let Anchor { base, offset } = code.slot_address(operands[1]);
            match row {
                Instruction::SPILL => code.push(make::store_word(register, offset, base)),
                Instruction::RELOAD => code.push(make::load_word(register, offset, base)),
                _ => code.push(make::offset(register, offset, base)),
            }
        }
        Ok(true)
    }

    fn jump(&self, code: &mut Code<'_>, label: Symbol, _far: bool) -> Result<()> {
        code.push(make::jump(Operand::symbol(label, 0)));
        Ok(())
    }

    fn print(&self, output: &mut Output<'_>, row: Instruction, operands: &[Operand]) -> Result<()> {
        TABLE.print(row, operands, output, |output, _, operands| {
            output.write("#");
            output.symbol(operands[0].as_symbol(), operands[0].value);
            Ok(())
        })
    }
}
