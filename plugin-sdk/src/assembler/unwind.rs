//! The `.cfi_*` directives. In a function they add to its own unwind record.

use tenon_abi::UnwindFact;

use super::Assembler;
use super::directives::variable_length;
use crate::error::answered;
use crate::services::assemble_service;
use crate::{Result, Symbol, UnwindRule};

/// DWARF's call frame instructions.
const UNDEFINED: u8 = 0x07;
const SAME_VALUE: u8 = 0x08;
const REMEMBER_STATE: u8 = 0x0a;
const RESTORE_STATE: u8 = 0x0b;
const SIGNED_VALUE_OFFSET: u8 = 0x15;

#[derive(Default)]
pub(super) struct State {
    /// How many more records this text has started than it has ended.
    pub open_records: i64,
    /// Whether the last directive was `.cfi_escape`, which the next may continue.
    is_escaping: bool,
}

/// Whether the operand of a call frame instruction is scaled by the factors of the record's header.
fn is_factored(operation: u8) -> bool {
    matches!(operation, 0x02..=0x05 | 0x11..=0x15 | 0x2f | 0x40..=0xbf)
}

impl Assembler<'_, '_> {
    /// A register's number in unwind tables, from that number or from its name.
    fn unwind_register(&mut self, text: &str) -> Result<u16> {
        let named = self.dialect.register(text.trim_start_matches('%'));
        let named = named.and_then(|register| self.dialect.forms().table().registers[register.index()].dwarf);
        let numbered = || self.expression(text).ok()?.number()?.try_into().ok();
        Ok(named.or_else(numbered).ok_or_else(|| format!("`{text}` is no register"))?)
    }

    fn byte(&mut self, text: &str) -> Result<u8> {
        let number = self.number(text)?;
        Ok((-128..256).contains(&number).then_some(number as u8).ok_or_else(|| format!("`{text}` is no byte"))?)
    }

    fn unwind_fact(&mut self, fact: UnwindFact, number: u8, symbol: Symbol) -> Result<()> {
        answered((assemble_service()?.unwind_fact)(self.output.host(), fact, number, symbol));
        Ok(())
    }

    /// Obeys the directive `.cfi_` and `name`.
    pub(super) fn unwind_directive(&mut self, name: &str, arguments: &[&str]) -> Result<()> {
        let service = assemble_service()?;
        let is_continued = std::mem::replace(&mut self.unwind.is_escaping, name == "escape");
        let (base, offset) =
            match (name, arguments, answered((service.frame_address)(self.output.host())).into_option()) {
                ("sections", ..) => return Ok(()),
                ("startproc", [] | ["simple"], None) => {
                    self.unwind.open_records += 1;
                    self.output.start_unwind_record();
                    return if arguments.is_empty() {
                        Ok(())
                    } else {
                        self.unwind_fact(UnwindFact::SIMPLE, 0, Symbol::NONE)
                    };
                }
                ("startproc", _, Some(_)) => return Err("the unwind record before it has not ended".into()),
                (.., Some(address)) => address.into_tuple(),
                _ => return Err("it needs a `.cfi_startproc`, or a function that has an unwind record".into()),
            };
        let with_register =
            |operation: u8, register: u16| [vec![operation], variable_length(register.into(), false)].concat();
        let (rule, register, number) = match (name, arguments) {
            ("endproc", []) => {
                self.unwind.open_records -= 1;
                self.output.end_unwind_record();
                return Ok(());
            }
            ("def_cfa", [base, offset]) => {
                (UnwindRule::FRAME_ADDRESS, self.unwind_register(base)?, self.number(offset)?)
            }
            ("def_cfa_register", [base]) => (UnwindRule::FRAME_ADDRESS, self.unwind_register(base)?, offset),
            ("def_cfa_offset", [offset]) => (UnwindRule::FRAME_ADDRESS, base, self.number(offset)?),
            ("adjust_cfa_offset", [change]) => {
                (UnwindRule::FRAME_ADDRESS, base, offset.wrapping_add(self.number(change)?))
            }
            ("offset", [saved, at]) => (UnwindRule::SAVED_AT, self.unwind_register(saved)?, self.number(at)?),
            ("rel_offset", [saved, at]) => {
                (UnwindRule::SAVED_AT, self.unwind_register(saved)?, self.number(at)?.wrapping_sub(offset))
            }
            ("register", [saved, holder]) => {
                (UnwindRule::SAVED_IN, self.unwind_register(saved)?, self.unwind_register(holder)?.into())
            }
            ("restore", [register]) => (UnwindRule::RESTORED, self.unwind_register(register)?, 0),
            ("restore" | "undefined", [_, _, ..]) => {
                return arguments.iter().try_for_each(|register| self.unwind_directive(name, &[register]));
            }
            ("signal_frame", []) => return self.unwind_fact(UnwindFact::SIGNAL_FRAME, 0, Symbol::NONE),
            ("return_column", [register]) => {
                let column = self.unwind_register(register)?.try_into().map_err(|_| "the column is too high")?;
                return self.unwind_fact(UnwindFact::RETURN_COLUMN, column, Symbol::NONE);
            }
            ("personality" | "lsda", [encoding, rest @ ..]) if rest.len() < 2 => {
                let fact = if name == "lsda" { UnwindFact::EXCEPTION_TABLE } else { UnwindFact::PERSONALITY };
                let (encoding, value) =
                    (self.byte(encoding)?, rest.first().map(|text| self.expression(text)).transpose()?);
                let symbol =
                    value.filter(|value| value.minus.is_none() && value.addend == 0).and_then(|value| value.symbol);
                return self.unwind_fact(
                    fact,
                    encoding,
                    symbol.or((encoding == 0xff).then_some(Symbol::NONE)).ok_or("it needs a symbol")?,
                );
            }
            _ => {
                let bytes = match (name, arguments) {
                    ("remember_state", []) => vec![REMEMBER_STATE],
                    ("restore_state", []) => vec![RESTORE_STATE],
                    ("undefined", [register]) => with_register(UNDEFINED, self.unwind_register(register)?),
                    ("same_value", [register]) => with_register(SAME_VALUE, self.unwind_register(register)?),
                    ("val_offset", [register, at]) => {
                        let factored = variable_length(-i128::from(self.number(at)?), true);
                        [with_register(SIGNED_VALUE_OFFSET, self.unwind_register(register)?), factored].concat()
                    }
                    ("escape", [first, ..]) if !is_continued && is_factored(self.byte(first)?) => {
                        return Err("its offset would be scaled by other factors than the GNU assembler's".into());
                    }
                    ("escape", _) => arguments.iter().map(|text| self.byte(text)).collect::<Result<_>>()?,
                    _ => return Err("the directive is not known in this form".into()),
                };
                answered((service.unwind_bytes)(self.output.host(), bytes[..].into()));
                return Ok(());
            }
        };
        self.output.unwind_rule(rule, register, number);
        Ok(())
    }
}
