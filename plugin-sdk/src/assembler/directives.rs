//! The directives for symbols, data, alignment and unwind records.

use super::Assembler;
use super::statements::string;
use crate::{Declaration, Result, UnwindRule};

/// The most bytes that one directive may fill, or align to.
const FILL_LIMIT: u64 = 1 << 28;

fn fact(name: &str) -> Option<Declaration> {
    Some(match name {
        ".globl" | ".global" => Declaration::GLOBAL,
        ".weak" => Declaration::WEAK,
        ".local" => Declaration::LOCAL,
        ".hidden" => Declaration::HIDDEN,
        ".protected" => Declaration::PROTECTED,
        _ => return None,
    })
}

fn data_size(name: &str) -> Option<u32> {
    Some(match name {
        ".byte" => 1,
        ".2byte" | ".short" | ".hword" => 2,
        ".4byte" | ".long" | ".int" => 4,
        ".8byte" | ".quad" => 8,
        _ => return None,
    })
}

impl Assembler<'_, '_> {
    pub(super) fn count(&mut self, text: &str) -> Result<u64> {
        let count = u64::try_from(self.number(text)?).ok().filter(|&count| count <= FILL_LIMIT);
        Ok(count.ok_or_else(|| format!("`{text}` is not between 0 and {FILL_LIMIT}"))?)
    }

    fn alignment(&mut self, text: &str) -> Result<u64> {
        let bytes = Some(self.count(text)?.max(1)).filter(|bytes| bytes.is_power_of_two());
        Ok(bytes.ok_or_else(|| format!("`{text}` is no power of two"))?)
    }

    fn datum(&mut self, text: &str, size: u32) -> Result<()> {
        let value = self.expression(text)?;
        match value.symbol {
            _ if !value.modifier.is_empty() => {
                self.dialect.data(self.output, &value, size)?;
                self.integer(0, size as usize);
            }
            Some(symbol) => self.output.address(size, symbol, value.minus, value.addend),
            None if matches!(value.addend.unbounded_shr(8 * size), 0 | -1) => {
                self.integer(value.addend as u64, size as usize)
            }
            None => return Err(format!("`{text}` does not fit").into()),
        }
        Ok(())
    }

    fn fill(&mut self, count: u64, size: u64, value: &str) -> Result<()> {
        let value = self.number(value)? as u64;
        if count * size > FILL_LIMIT || size > 4 && (value != 0 || size > 8) {
            return Err("it is too large".into());
        }
        self.integers(value, size as usize, count as usize);
        Ok(())
    }

    fn align(&mut self, bytes: u64, details: &[&str]) -> Result<()> {
        let gap = self.output.offset().wrapping_neg() & (bytes - 1);
        match *details {
            [_, most] if gap > self.count(most)? => return Ok(()),
            [] | [""] | ["", _] => {}
            [value] | [value, _] => self.fill(gap, 1, value)?,
            _ => return Err("it has too many operands".into()),
        }
        self.output.align(bytes);
        Ok(())
    }

    fn declare(&mut self, name: &str, fact: Declaration, number: u64) -> Result<()> {
        let symbol = self.symbol(name)?;
        self.locals.extend((fact == Declaration::LOCAL).then_some(symbol));
        self.output.declare(symbol, fact, None, number as i64);
        Ok(())
    }

    /// Obeys one of the directives that all targets share. `.align` is none, since its meaning differs among them.
    pub fn directive(&mut self, name: &str, arguments: &[&str]) -> Result<()> {
        if let Some(fact) = fact(name) {
            return arguments.iter().try_for_each(|symbol| self.declare(symbol, fact, 0));
        } else if let Some(size) = data_size(name) {
            return arguments.iter().try_for_each(|text| self.datum(text, size));
        } else if let Some(rule) = name.strip_prefix(".cfi_") {
            return self.unwind_directive(rule, arguments);
        } else if self.section_directive(name, arguments)? {
            return Ok(());
        }
        match (name, arguments) {
            (".ident" | ".file", [text]) => string(text).map(drop),
            (".extern", _) => Ok(()),
            (".set" | ".equ" | ".equiv", [symbol, value]) => self.set(symbol, value),
            (".type", [symbol, kind]) => match kind.trim_matches(['@', '%', '"']) {
                "function" | "STT_FUNC" => self.declare(symbol, Declaration::FUNCTION, 0),
                "object" | "STT_OBJECT" | "tls_object" => self.declare(symbol, Declaration::OBJECT, 0),
                "gnu_indirect_function" => self.declare(symbol, Declaration::INDIRECT, 0),
                _ => Err("the type is not known".into()),
            },
            (".size", [symbol, size]) => {
                self.count(size).and_then(|size| self.declare(symbol, Declaration::SIZE, size))
            }
            (".comm", [symbol, size, rest @ ..]) if rest.len() < 2 => {
                if self.symbol(symbol).is_ok_and(|symbol| self.locals.contains(&symbol)) {
                    self.declare(symbol, Declaration::OBJECT, 0)?;
                    return self.directive(".lcomm", arguments);
                }
                let (size, alignment) = (self.count(size)?, self.alignment(rest.first().unwrap_or(&"16"))?);
                self.declare(symbol, Declaration::SIZE, size)?;
                self.declare(symbol, Declaration::COMMON, alignment)
            }
            (".lcomm", [symbol, size, rest @ ..]) if rest.len() < 2 => {
                self.directive(".pushsection", &[".bss"])?;
                self.directive(".balign", &[rest.first().unwrap_or(&"16")])?;
                self.label(symbol)?;
                self.directive(".zero", &[size])?;
                self.directive(".size", &[symbol, size])?;
                self.directive(".popsection", &[])
            }
            (".ascii" | ".asciz" | ".string", _) => arguments.iter().try_for_each(|text| {
                self.output.data(&[&string(text)?[..], if name == ".ascii" { b"" } else { b"\0" }].concat());
                Ok(())
            }),
            (".float" | ".single" | ".double", _) => arguments.iter().try_for_each(|text| {
                let (bits, size) = match name {
                    ".double" => (text.parse().map(f64::to_bits), 8),
                    _ => (text.parse().map(|number: f32| number.to_bits().into()), 4),
                };
                self.integer(bits.map_err(|_| format!("`{text}` is no number"))?, size);
                Ok(())
            }),
            (".zero" | ".space" | ".skip", [count, rest @ ..]) if rest.len() < 2 => {
                self.count(count).and_then(|count| self.fill(count, 1, rest.first().unwrap_or(&"0")))
            }
            (".fill", [count, rest @ ..]) if rest.len() < 3 => {
                let (count, size) = (self.count(count)?, self.count(rest.first().unwrap_or(&"1"))?);
                self.fill(count, size, rest.get(1).unwrap_or(&"0"))
            }
            (".balign", [bytes, details @ ..]) => self.alignment(bytes).and_then(|bytes| self.align(bytes, details)),
            (".p2align", [power, details @ ..]) => {
                let power = self.count(power)?;
                if power > FILL_LIMIT.ilog2().into() {
                    Err("it is too large".into())
                } else {
                    self.align(1 << power, details)
                }
            }
            _ => Err("the directive is not known in this form".into()),
        }
    }

    /// A register's number in unwind tables, from that number or from its name.
    fn unwind_register(&mut self, text: &str) -> Result<u16> {
        let named = self.dialect.register(text.trim_start_matches('%'));
        let named = named.and_then(|register| self.dialect.forms().table().registers[register.index()].dwarf);
        Ok(named.or_else(|| text.parse().ok()).ok_or_else(|| format!("`{text}` is no register"))?)
    }

    fn unwind_directive(&mut self, name: &str, arguments: &[&str]) -> Result<()> {
        let Some((base, offset)) = self.frame else {
            if name != "startproc" || !arguments.is_empty() {
                return Err("it needs a plain `.cfi_startproc` in the same text".into());
            }
            self.frame = Some((self.output.start_unwind_record(), 0));
            return Ok(());
        };
        let (rule, register, number) = match (name, arguments) {
            ("endproc", []) => {
                self.frame = None;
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
            _ => return Err("the directive is not known in this form".into()),
        };
        if rule == UnwindRule::FRAME_ADDRESS {
            self.frame = Some((register, number));
        }
        self.output.unwind_rule(rule, register, number);
        Ok(())
    }
}
