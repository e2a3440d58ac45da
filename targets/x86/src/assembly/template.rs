//! Fills in the operands of inline assembly, under GCC's modifiers.

use std::fmt::Write;

use tenon_sdk::{Context, Emit, Operand, OperandKind, Result, SymbolKind};
use tenon_x86_code::read::is_reserved_word;
use tenon_x86_code::{Argument, Bank, Base, Memory, Register, Segment, op};

use super::{for_gnu_as, mark};
use crate::X86;
use crate::table::register::{FP0, XMM0};

/// How one statement writes its operands.
#[derive(Clone, Copy)]
struct Speller {
    is_intel: bool,
}

fn is_label(operand: &Operand) -> bool {
    operand.kind == OperandKind::SYMBOL && operand.as_symbol().kind() == SymbolKind::LABEL
}

fn general_name(bank: Bank, operand: Operand) -> &'static str {
    Register { bank, number: operand.id as u8 }.name()
}

impl Speller {
    fn symbol(self, context: &mut Context<'_>, operand: Operand, offset: i64) -> Option<String> {
        let name = String::from_utf8(context.symbol_name(operand.as_symbol())).ok()?;
        let name = if self.is_intel && is_reserved_word(&name) { format!("\"{name}\"") } else { name };
        Some(if offset == 0 { name } else { format!("{name}{offset:+}") })
    }

    /// `base` is a register, a slot or a symbol.
    fn memory(self, context: &mut Context<'_>, base: Operand, offset: Operand, modifier: &str) -> Option<String> {
        let (segment, mut offset) = (offset.detail, offset.value);
        match modifier {
            "H" => offset += 8,
            "" | "a" | "P" | "p" | "c" | "A" | "b" | "h" | "w" | "k" | "q" | "x" | "t" | "g" => {}
            _ => return None,
        }
        let segments = [(0, Segment::None), (256, Segment::Gs), (257, Segment::Fs), (258, Segment::Ss)];
        let segment = segments.iter().find(|known| known.0 == segment).map_or(Segment::None, |known| known.1);
        let (mut memory, mut symbol) = (Memory { segment, ..Memory::ABSOLUTE }, String::new());
        match base.kind {
            OperandKind::SYMBOL => {
                (memory.is_symbolic, symbol) = (true, self.symbol(context, base, base.value + offset)?);
                memory.base = if matches!(modifier, "P" | "p" | "c") { Base::None } else { Base::Rip };
            }
            OperandKind::SLOT => {
                let anchor = context.slot_address(base);
                (memory.base, offset) = (Base::Register(anchor.base.0 as u8), anchor.offset + offset);
            }
            _ => memory.base = Base::Register(base.id as u8),
        }
        memory.displacement = offset.try_into().ok()?;
        if self.is_intel {
            return Some(Argument::Memory(memory).to_string().replace("symbol", &symbol));
        }
        let mut text = String::from(if modifier == "A" { "*" } else { "" });
        memory.print(&mut text, Bank::Quad, |text| text.push_str(&symbol)).ok()?;
        Some(text)
    }

    fn register(self, context: &mut Context<'_>, operand: Operand, modifier: &str) -> Option<String> {
        let bytes = if operand.tag >= mark::FLAG { 4 } else { operand.tag };
        let name = match (operand.id.checked_sub(XMM0.0.into()), modifier, bytes) {
            (Some(16), ..) => "st".into(),
            (Some(number @ 17..), ..) => format!("st({})", number - 16),
            (Some(number), "x", _) | (Some(number), "" | "V" | "b" | "h" | "w" | "k" | "q", 16) => {
                format!("xmm{number}")
            }
            (Some(number), "t", _) | (Some(number), "" | "V", 32) => format!("ymm{number}"),
            (Some(number), "g", _) => format!("zmm{number}"),
            (Some(_), ..) => return None,
            (_, "a", _) => return self.memory(context, operand, Operand::immediate(0), ""),
            (_, "z", _) => {
                return Some(if self.is_intel { "" } else { ["b", "w", "l", "q"][bytes.ilog2() as usize] }.into());
            }
            (_, "h", _) if operand.id < 4 => general_name(Bank::HighByte, operand).into(),
            (_, "b", _) | (_, "" | "c" | "P", 1) => general_name(Bank::Byte, operand).into(),
            (_, "w", _) | (_, "" | "c" | "P", 2) => general_name(Bank::Word, operand).into(),
            (_, "k", _) | (_, "" | "c" | "P", 4) => general_name(Bank::Double, operand).into(),
            (_, "" | "c" | "P" | "q" | "V" | "A", _) => general_name(Bank::Quad, operand).into(),
            _ => return None,
        };
        Some(match modifier {
            _ if self.is_intel || modifier == "V" => name,
            "A" => format!("*%{name}"),
            _ => format!("%{name}"),
        })
    }

    fn operand(self, context: &mut Context<'_>, operands: &[Operand], modifier: &str) -> Option<String> {
        let operand = operands[0];
        let value = match operand.kind {
            _ if operand.tag == mark::MEMORY => return self.memory(context, operand, *operands.get(1)?, modifier),
            OperandKind::REGISTER => return self.register(context, operand, modifier),
            OperandKind::SYMBOL if modifier == "a" => return self.memory(context, operand, Operand::immediate(0), ""),
            OperandKind::SYMBOL => self.symbol(context, operand, operand.value)?,
            OperandKind::IMMEDIATE if modifier == "n" => return Some(operand.value.wrapping_neg().to_string()),
            OperandKind::IMMEDIATE if modifier == "a" && self.is_intel => return Some(format!("[{}]", operand.value)),
            _ => operand.value.to_string(),
        };
        let is_symbol = operand.kind == OperandKind::SYMBOL;
        match modifier {
            "a" | "c" | "l" | "p" | "P" => Some(value),
            "" if is_label(&operand) => Some(value),
            "" | "b" | "h" | "w" | "k" | "q" | "x" | "t" | "g" | "V" => match (self.is_intel, is_symbol) {
                (false, _) => Some(format!("${value}")),
                (true, true) => Some(format!("offset {value}")),
                (true, false) => Some(value),
            },
            _ => None,
        }
    }
}

/// The instructions that put the flags in the outputs that ask for them.
fn flag_outputs(operands: &[Operand]) -> String {
    let mut text = String::new();
    for &output in
        operands.iter().filter(|it| it.kind == OperandKind::REGISTER && it.value == 1 && it.tag >= mark::FLAG)
    {
        let (set, byte) = (op!(seto).on(output.tag - mark::FLAG).name(), general_name(Bank::Byte, output));
        _ = write!(text, "\n\t{set}\t%{byte}\n\tmovzbl\t%{byte}, %{}", general_name(Bank::Double, output));
    }
    text
}

impl X86 {
    /// The text of the row `Assembly`. It starts and ends in AT&T's syntax.
    pub(crate) fn assembly_text(&self, context: &mut Context<'_>, operands: &[Operand]) -> Result<Vec<u8>> {
        let (speller, flags) = (Speller { is_intel: operands[0].tag == mark::INTEL }, flag_outputs(operands));
        let is_stack_input = |it: &Operand| it.kind == OperandKind::REGISTER && it.id >= FP0.0.into() && it.value == 0;
        if operands.iter().any(is_label) && operands.iter().any(is_stack_input) {
            return Err("`asm goto` cannot have inputs on the x87's stack".into());
        }
        // With flag outputs, each way out of `asm goto` leads through a copy of the instructions that set them.
        let (detour, mut exits) = (if flags.is_empty() { 0 } else { context.unique() }, Vec::new());
        let text = context.inline_assembly(&self.style(), operands, |context, rest, modifier| {
            let spelled = speller.operand(context, rest, modifier)?;
            if flags.is_empty() || !is_label(&rest[0]) {
                return Some(spelled);
            }
            exits.push(spelled);
            Some(format!(".Lflags{detour}_{}", exits.len()))
        })?;
        let mut text = for_gnu_as(&[if speller.is_intel { &b".intel_syntax\n\t"[..] } else { b"" }, &text].concat());
        text.extend(flags.bytes());
        if !exits.is_empty() {
            text.extend(format!("\n\tjmp\t.Lflags{detour}_0").bytes());
            for (number, label) in (1..).zip(exits) {
                text.extend(format!("\n.Lflags{detour}_{number}:{flags}\n\tjmp\t{label}").bytes());
            }
            text.extend(format!("\n.Lflags{detour}_0:").bytes());
        }
        Ok(text)
    }
}
