//! Assembly text.

use tenon_sdk::{
    Context, Emit, Instruction, Operand, OperandKind, Output, Register, Result, Symbol, TemplatePart, Text,
};

use crate::PowerPc;
use crate::lower::MEMORY_TAG;
use crate::modifier::Modifier;
use crate::table::{TABLE, instruction, register};

/// The branch mnemonics for a bit of a condition field that is set, and for one that is clear.
pub(super) const TESTS: [&str; 8] = ["lt", "gt", "eq", "un", "ge", "le", "ne", "nu"];

fn suffix(operand: Operand) -> &'static str {
    Modifier::ALL.get(usize::from(operand.detail)).map_or("", |modifier| modifier.1)
}

fn symbol(output: &mut Output<'_>, operand: Operand) {
    output.symbol(Symbol(operand.id), operand.value);
    if operand.detail != 0 {
        output.write(suffix(operand));
    }
}

/// At most how many bytes inline assembly takes.
pub(super) fn assembly_size(context: &mut Context<'_>, template: Operand) -> u32 {
    let (mut size, mut repeats) = (0u32, vec![1u32]);
    for statement in context.text(Text(template.id)).split(['\n', ';']) {
        let mut words =
            statement.rsplit(':').next().unwrap_or("").split([' ', '\t', ',']).filter(|word| !word.is_empty());
        let (Some(first), times) = (words.next(), repeats.last().copied().unwrap_or(1)) else { continue };
        // A count that is not a plain number could be anything.
        let count = words.clone().next().and_then(|count| count.parse::<u32>().ok()).unwrap_or(1 << 16);
        let bytes = match first {
            ".rept" => {
                repeats.push(times.saturating_mul(count));
                0
            }
            ".endr" => repeats.pop().map_or(0, |_| 0),
            ".space" | ".skip" | ".zero" | ".balign" => count,
            ".fill" => count.saturating_mul(8),
            ".align" | ".p2align" => 1 << count.min(16),
            _ if first.starts_with('.') => 8 * statement.len() as u32,
            _ => 4,
        };
        size = size.saturating_add(bytes.saturating_mul(times));
    }
    size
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
                    output.symbol(Symbol(helper.id), 0);
                    output.write("(");
                    symbol(output, marker);
                    output.write(")");
                    output.write(suffix(helper));
                }
                (_, &[operand, ..]) if operand.kind == OperandKind::SYMBOL => symbol(output, operand),
                _ => return Err(format!("cannot print an operand of {}", TABLE.row(row).name).into()),
            }
            Ok(())
        })
    }

    /// The template of inline assembly with its operands filled in, under GCC's modifiers.
    pub(super) fn assembly_text(&self, output: &mut Output<'_>, operands: &[Operand]) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        for part in output.fill_template(&self.style(), operands)? {
            let (position, modifier) = match part {
                TemplatePart::Text(part) => {
                    text.extend(part.bytes());
                    continue;
                }
                TemplatePart::Operand(position, modifier) => (position, modifier),
            };
            // `L` names the second register of a pair, or the second word in memory.
            let is_memory = operands[position].tag == MEMORY_TAG;
            let operand = operands.get(position + usize::from(modifier == "L" && !is_memory));
            let operand = *operand.ok_or("an operand of inline assembly has no second register")?;
            let number = || TABLE.registers[operand.id as usize].number;
            let shown = match (operand.kind, modifier.as_str()) {
                (kind, "I") => if kind == OperandKind::IMMEDIATE { "i" } else { "" }.into(),
                (_, "U" | "X") => String::new(),
                (OperandKind::REGISTER, "y") if is_memory => format!("0, {}", number()),
                (OperandKind::REGISTER, "L") if is_memory => format!("{}({})", self.word_bytes(), number()),
                (OperandKind::REGISTER, "" | "a") if is_memory || modifier == "a" => format!("0({})", number()),
                (OperandKind::REGISTER, "x") => {
                    (number() + if Register(operand.id as u16) >= register::V0 { 32 } else { 0 }).to_string()
                }
                (OperandKind::REGISTER, "" | "L") => number().to_string(),
                (OperandKind::IMMEDIATE, "" | "c" | "a") => operand.value.to_string(),
                (OperandKind::IMMEDIATE, "n") => operand.value.wrapping_neg().to_string(),
                (OperandKind::SYMBOL, "" | "c" | "l" | "a") => {
                    text.extend(output.symbol_name(Symbol(operand.id)));
                    if operand.value == 0 { String::new() } else { format!("{:+}", operand.value) }
                }
                _ => {
                    return Err(format!(
                        "the modifier `{modifier}` does not apply to operand {} of inline assembly",
                        position - 1
                    )
                    .into());
                }
            };
            text.extend(shown.bytes());
        }
        Ok(text)
    }
}
