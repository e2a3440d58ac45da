//! What follows register allocation: the stack frame, copies and spills, and assembly text.

use tenon_sdk::{
    Anchor, Code, Context, Emit, FrameLayout, FramePolicy, Instruction, Operand, Output, Register, Result, Style,
    Symbol, UnwindRule,
};

use crate::Machine;
use crate::table::register::{SP, T1};
use crate::table::{TABLE, immediate, instruction, make};

const STACK_ALIGNMENT: u64 = 16;

fn above_stack_pointer(offset: i64) -> Anchor {
    Anchor { base: SP, offset }
}

/// The same address with an offset that fits in an instruction.
fn within_reach(code: &mut Code<'_>, at: Anchor) -> Anchor {
    if immediate::S12.fits(at.offset) {
        return at;
    }
    code.push(make::li(T1, at.offset));
    code.push(make::add(T1, T1, at.base));
    Anchor { base: T1, offset: 0 }
}

fn put_address(code: &mut Code<'_>, to: Register, at: Anchor) {
    let at = within_reach(code, at);
    code.push(make::addi(to, at.base, at.offset));
}

fn store(code: &mut Code<'_>, register: Register, at: Anchor) {
    let at = within_reach(code, at);
    code.push(make::sd(register, at.offset, at.base));
}

fn load(code: &mut Code<'_>, register: Register, at: Anchor) {
    let at = within_reach(code, at);
    code.push(make::ld(register, at.offset, at.base));
}

impl Emit for Machine {
    fn style(&self) -> Style {
        Style::gnu(4, 4)
    }

    fn lay_out_frame(&self, context: &mut Context<'_>) -> Result<FrameLayout> {
        let saves = context.saved_registers().into_iter().map(|register| (register, 8));
        Ok(FramePolicy::new(SP, STACK_ALIGNMENT).lay_out(context, saves, false)?.layout)
    }

    fn prologue(&self, code: &mut Code<'_>) -> Result<()> {
        let frame = code.frame();
        let size = frame.layout.size as i64;
        if size > 0 {
            put_address(code, SP, above_stack_pointer(-size));
            code.unwind(UnwindRule::FRAME_ADDRESS, SP, size);
        }
        for &(register, offset) in &frame.saves {
            store(code, register, above_stack_pointer(size + offset));
            code.unwind(UnwindRule::SAVED_AT, register, offset);
        }
        Ok(())
    }

    fn epilogue(&self, code: &mut Code<'_>) -> Result<()> {
        let frame = code.frame();
        let size = frame.layout.size as i64;
        for &(register, offset) in &frame.saves {
            load(code, register, above_stack_pointer(size + offset));
        }
        if size > 0 {
            put_address(code, SP, above_stack_pointer(size));
            code.unwind(UnwindRule::FRAME_ADDRESS, SP, 0);
        }
        Ok(())
    }

    fn expand(&self, code: &mut Code<'_>, row: Instruction, operands: &[Operand]) -> Result<bool> {
        let with_slot = match row {
            Instruction::COPY => {
                code.push(make::addi(operands[0], operands[1], 0));
                return Ok(true);
            }
            Instruction::SPILL => store,
            Instruction::RELOAD => load,
            instruction::SLOT_ADDRESS => put_address,
            _ => return Ok(false),
        };
        let at = code.slot_address(operands[1]);
        with_slot(code, operands[0].as_register(), at);
        Ok(true)
    }

    fn jump(&self, code: &mut Code<'_>, label: Symbol, _far: bool) -> Result<()> {
        code.push(make::j(Operand::symbol(label, 0)));
        Ok(())
    }

    fn start_module(&self, output: &mut Output<'_>) -> Result<()> {
        // `la` then reaches any symbol, in any kind of program.
        output.write("\t.option pic\n");
        Ok(())
    }

    fn print(&self, output: &mut Output<'_>, row: Instruction, operands: &[Operand]) -> Result<()> {
        // The table prints registers and numbers, and leaves symbols to this.
        TABLE.print(row, operands, output, |output, _style, operands| {
            output.symbol(operands[0].as_symbol(), operands[0].value);
            Ok(())
        })
    }
}
