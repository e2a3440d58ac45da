//! Assembly text.

use tenon_sdk::{Emit, Instruction, Operand, OperandKind, Output, Result, Symbol};

use super::modifier::Modifier;
use super::prefixes;
use crate::PowerPc;
use crate::lower::{BIT_TAG, MEMORY_TAG};
use crate::table::{TABLE, class, instruction};

/// The branch mnemonics for a bit of a condition field that is set, and for one that is clear.
pub(super) const TESTS: [&str; 8] = ["lt", "gt", "eq", "un", "ge", "le", "ne", "nu"];

fn symbol(output: &mut Output<'_>, operand: Operand) {
    let operand = super::got::entry_for(output, operand);
    output.symbol(Symbol(operand.id), operand.value);
    if operand.detail != 0 {
        output.write(Modifier::on(operand).spelling());
    }
}

impl PowerPc {
    pub(super) fn print_one(&self, output: &mut Output<'_>, row: Instruction, operands: &[Operand]) -> Result<()> {
        if row == instruction::INLINE_ASSEMBLY {
            let text = self.assembly_text(output, operands)?;
            output.write(text);
            return Ok(());
        }
        TABLE.print(row, operands, output, |output, style, operands| {
            match (style, operands) {
                ("test", [test, ..]) => output.write(TESTS[test.value as usize]),
                ("tls", &[helper, marker, ..]) => {
                    output.symbol(Symbol(helper.id), helper.value);
                    let (modifier, is_ahead) = (Modifier::on(helper).spelling(), self.is_64_bit);
                    output.write(if is_ahead { modifier } else { "" });
                    output.write("(");
                    symbol(output, marker);
                    output.write(")");
                    output.write(if is_ahead { "" } else { modifier });
                }
                (_, &[operand, ..]) if operand.kind == OperandKind::SYMBOL => symbol(output, operand),
                _ => return Err(format!("cannot print an operand of {}", TABLE.row(row).name).into()),
            }
            Ok(())
        })?;
        if self.has.pc_relative && prefixes::is_relative(operands) {
            output.write(", 1");
        }
        Ok(())
    }

    /// The template of inline assembly with its operands filled in, under GCC's modifiers.
    pub(super) fn assembly_text(&self, output: &mut Output<'_>, operands: &[Operand]) -> Result<Vec<u8>> {
        output.inline_assembly(&self.style(), operands, |_, operands, modifier| {
            // `L` names the second register of a pair, or the second word in memory.
            let is_memory = operands[0].tag == MEMORY_TAG;
            let operand = *operands.get(usize::from(modifier == "L" && !is_memory))?;
            let number = || TABLE.registers[operand.id as usize].number;
            Some(match (operand.kind, modifier) {
                (kind, "I") => if kind == OperandKind::IMMEDIATE { "i" } else { "" }.into(),
                (_, "U" | "X") => String::new(),
                (OperandKind::REGISTER, "") if operand.tag == BIT_TAG => (4 * number() + 3).to_string(),
                (OperandKind::REGISTER, "y") if is_memory => format!("0, {}", number()),
                (OperandKind::REGISTER, "L") if is_memory => format!("{}({})", self.word_bytes(), number()),
                (OperandKind::REGISTER, "" | "a") if is_memory || modifier == "a" => format!("0({})", number()),
                (OperandKind::REGISTER, "x") => {
                    TABLE.classes[class::VSR.index()].numbers[operand.id as usize].to_string()
                }
                (OperandKind::REGISTER, "" | "L" | "A") => number().to_string(),
                _ => return None,
            })
        })
    }
}
