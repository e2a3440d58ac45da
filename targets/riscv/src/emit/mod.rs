//! The hooks that follow register allocation, and assembly text.

pub(crate) mod attributes;
pub(crate) mod compress;
pub(crate) mod encode;
#[cfg(test)]
mod encodings;
pub(crate) mod expand;
pub(crate) mod frame;
pub(crate) mod modifier;

use tenon_sdk::{
    Code, Context, Emit, Encode, FrameLayout, Instruction, Operand, OperandKind, Output, Register, Result, Style,
    Symbol,
};

use self::frame::POLICY;
use self::modifier::Modifier;
use crate::RiscV;
use crate::lower::MEMORY_TAG;
use crate::table::{TABLE, instruction, make};

/// The spellings of the rounding modes, in order.
pub(crate) const ROUNDING_MODES: [&str; 8] = ["rne", "rtz", "rdn", "rup", "rmm", "", "", "dyn"];
/// The bytes of the longest thing that one line of assembly stands for, which is an `li`.
const LONGEST_LINE: u32 = 32;

/// The spelling of the accesses that a fence orders.
pub(crate) fn accesses(mask: i64) -> String {
    "iorw".chars().zip([8, 4, 2, 1]).filter(|&(_, bit)| mask & bit != 0).map(|(letter, _)| letter).collect()
}

impl Emit for RiscV {
    fn style(&self) -> Style {
        Style::gnu(4, 2)
    }

    fn encoder(&self) -> Option<&dyn Encode> {
        Some(self)
    }

    fn frame_registers(&self, context: &mut Context<'_>) -> Vec<Register> {
        POLICY.registers(context)
    }

    fn lay_out_frame(&self, context: &mut Context<'_>) -> Result<FrameLayout> {
        frame::lay_out(context)
    }

    fn prologue(&self, code: &mut Code<'_>) -> Result<()> {
        frame::set_up(code);
        Ok(())
    }

    fn epilogue(&self, code: &mut Code<'_>) -> Result<()> {
        frame::take_down(code);
        Ok(())
    }

    fn expand(&self, code: &mut Code<'_>, row: Instruction, operands: &[Operand]) -> Result<bool> {
        Ok(expand::expand(code, self.has, row, operands))
    }

    fn jump(&self, code: &mut Code<'_>, label: Symbol, far: bool) -> Result<()> {
        let to = Operand::symbol(label, 0);
        code.push(if far { make::jump(to) } else { make::j(to) });
        Ok(())
    }

    fn invert(&self, code: &mut Code<'_>, row: Instruction, operands: &[Operand]) -> Result<bool> {
        let first = instruction::BEQ.0;
        code.emit(Instruction(first + ((row.0 - first) ^ 1)), operands);
        Ok(true)
    }

    fn size(&self, context: &mut Context<'_>, _: Instruction, operands: &[Operand]) -> u32 {
        context.inline_assembly_size(operands, LONGEST_LINE)
    }

    fn start_module(&self, output: &mut Output<'_>) -> Result<()> {
        self.write_attributes(output);
        Ok(())
    }

    fn start_function(&self, output: &mut Output<'_>) -> Result<()> {
        if !output.is_object() {
            output.write(self.function_options.as_deref().unwrap_or(""));
            output.raise(attributes::RELAXES, self.has.relaxation.into());
        }
        let function = output.function();
        output.define(function);
        Ok(())
    }

    fn end_function(&self, output: &mut Output<'_>) -> Result<()> {
        if self.function_options.is_some() && !output.is_object() {
            output.write("\t.option pop\n");
        }
        Ok(())
    }

    fn print(&self, output: &mut Output<'_>, row: Instruction, operands: &[Operand]) -> Result<()> {
        if row == instruction::INLINE_ASSEMBLY {
            let text = self.assembly_text(output, operands)?;
            if !text.is_empty() {
                self.enable_later_extensions(output);
            }
            output.write(text);
            return Ok(());
        }
        if matches!(row, instruction::CZERO_EQZ | instruction::CZERO_NEZ) {
            self.enable_later_extensions(output);
        }
        TABLE.print(row, operands, output, |output, style, operands| {
            match (style, operands[0]) {
                ("rounding", mode) => output.write(ROUNDING_MODES[mode.value as usize]),
                ("accesses", mask) => output.write(accesses(mask.value)),
                (_, symbol) => print_symbol(output, symbol),
            }
            Ok(())
        })
    }
}

fn print_symbol(output: &mut Output<'_>, symbol: Operand) {
    match Modifier::on(symbol) {
        Modifier::None => output.symbol(symbol.as_symbol(), symbol.value),
        modifier => {
            write!(output, "{}(", modifier.spelling());
            output.symbol(symbol.as_symbol(), symbol.value);
            output.write(")");
        }
    }
}

impl RiscV {
    /// The template of inline assembly with its operands filled in, under GCC's modifiers.
    pub(crate) fn assembly_text(&self, output: &mut Output<'_>, operands: &[Operand]) -> Result<Vec<u8>> {
        output.inline_assembly(&self.style(), operands, |_, operands, modifier| {
            let name = || TABLE.registers[operands[0].as_register().index()].name;
            Some(match (operands[0].kind, modifier) {
                (OperandKind::REGISTER, "") if operands[0].tag == MEMORY_TAG => format!("0({})", name()),
                (OperandKind::REGISTER, "" | "z") => name().into(),
                (OperandKind::IMMEDIATE, "z") if operands[0].value == 0 => "zero".into(),
                (OperandKind::IMMEDIATE, "z") => operands[0].value.to_string(),
                (OperandKind::REGISTER, "N") => TABLE.registers[operands[0].as_register().index()].number.to_string(),
                (kind, "i") => if kind == OperandKind::REGISTER { "" } else { "i" }.into(),
                _ => return None,
            })
        })
    }
}
