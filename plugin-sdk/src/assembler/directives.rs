//! The directives for symbols, data and alignment.

use super::Assembler;
use super::statements::{split_name, string, unquote};
use crate::error::answered;
use crate::services::assemble_service;
use crate::{Declaration, Result};

/// The most bytes that one directive may fill, or align to.
const FILL_LIMIT: u64 = 1 << 28;

fn fact(name: &str) -> Option<Declaration> {
    Some(match name {
        ".globl" | ".global" => Declaration::GLOBAL,
        ".weak" => Declaration::WEAK,
        ".local" => Declaration::LOCAL,
        ".hidden" | ".internal" => Declaration::HIDDEN,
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

/// DWARF's LEB128.
pub(super) fn variable_length(mut number: i128, is_signed: bool) -> Vec<u8> {
    let (mut bytes, last) = (Vec::new(), if is_signed { -64..64 } else { 0..128 });
    while !last.contains(&number) {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8 & 0x7f);
    bytes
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
        if count.saturating_mul(size) > FILL_LIMIT || size > 4 && (value != 0 || size > 8) {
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
        self.symbols.locals.extend((fact == Declaration::LOCAL).then_some(symbol));
        self.symbols.found.exported.extend(matches!(fact, Declaration::GLOBAL | Declaration::WEAK).then_some(symbol));
        self.output.declare(symbol, fact, None, number as i64);
        Ok(())
    }

    /// The contents of the file that the string `name` names.
    pub(super) fn read_file(&mut self, name: &str) -> Result<Vec<u8>> {
        let name = String::from_utf8(string(name)?).map_err(|_| "the file's name is not UTF-8")?;
        let contents = answered((assemble_service()?.read_file)(self.output.host(), name.as_str().into()));
        Ok(contents.into_result().map_err(String::from)?.into())
    }

    fn include_bytes(&mut self, name: &str, bounds: &[&str]) -> Result<()> {
        let contents = self.read_file(name)?;
        let mut bound =
            |position: usize| bounds.get(position).filter(|text| !text.is_empty()).map(|text| self.number(text));
        let (skipped, count) = (bound(0).transpose()?.unwrap_or(0), bound(1).transpose()?);
        let rest = contents.get(skipped as usize..);
        let taken = rest
            .and_then(|rest| count.filter(|&count| count != 0).map_or(Some(rest), |count| rest.get(..count as usize)));
        self.output.data(taken.ok_or("the file is not that long")?);
        Ok(())
    }

    fn version(&mut self, symbol: &str, name: &str, removes: bool) -> Result<()> {
        let (symbol, name) = (self.symbol(symbol)?, unquote(name)?);
        let (base, version) = name.split_once('@').ok_or("the name has no version")?;
        if base.is_empty() || version.starts_with("@@@") || version.trim_start_matches('@').contains('@') {
            return Err(format!("`{name}` is no name with a version").into());
        }
        answered((assemble_service()?.version)(self.output.host(), symbol, name.as_str().into(), removes));
        Ok(())
    }

    fn size(&mut self, name: &str, text: &str) -> Result<()> {
        // Only the host knows where a label of another text is.
        match text.strip_prefix('.').and_then(|rest| split_name(rest.trim_start().strip_prefix('-')?.trim_start())) {
            Some((start, "")) if self.expression(text)?.number().is_none() => {
                let (symbol, start) = (self.symbol(name)?, self.expression(start)?.symbol);
                self.output.declare(symbol, Declaration::SIZE, Some(start.ok_or("the size is no number")?), 0);
                Ok(())
            }
            _ => {
                let size = u64::try_from(self.number(text)?).map_err(|_| "the size is negative")?;
                self.declare(name, Declaration::SIZE, size)
            }
        }
    }

    /// Appends a number in seven bits to a byte, least significant first.
    fn variable_length(&mut self, text: &str, is_signed: bool) -> Result<()> {
        let number = self.number(text)?;
        self.output.data(&variable_length(if is_signed { number.into() } else { (number as u64).into() }, is_signed));
        Ok(())
    }

    /// Fills up to an address, or in the module's own assembly, to an offset in the section.
    fn advance_to(&mut self, text: &str, value: &str) -> Result<()> {
        let gap = match self.expression(text)?.number() {
            Some(_) if self.symbols.is_in_function => {
                return Err("a function's place in its section is not known".into());
            }
            Some(offset) => offset.wrapping_sub(self.output.offset() as i64),
            None => self.number(&format!("({text}) - ."))?,
        };
        self.fill(u64::try_from(gap).map_err(|_| "it would move backwards")?, 1, value)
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
            // These are remarks, or serve only listings and the line tables of assembly text.
            (".ident" | ".file" | ".loc" | ".extern" | ".addrsig" | ".addrsig_sym" | ".warning" | ".print", _) => {
                Ok(())
            }
            (".equiv", [symbol, _]) if self.is_defined(symbol)? => Err("the symbol is defined already".into()),
            (".set" | ".equ" | ".equiv", [symbol, value]) => self.set(symbol, value),
            (".type", [both]) if let Some((symbol, kind)) = split_name(both) => {
                self.directive(name, &[symbol, kind.trim()])
            }
            (".type", [symbol, kind]) => match kind.trim_matches(['@', '%', '"']) {
                "function" | "STT_FUNC" => self.declare(symbol, Declaration::FUNCTION, 0),
                "object" | "STT_OBJECT" | "tls_object" | "STT_TLS" => self.declare(symbol, Declaration::OBJECT, 0),
                "gnu_indirect_function" | "STT_GNU_IFUNC" => self.declare(symbol, Declaration::INDIRECT, 0),
                "notype" | "STT_NOTYPE" => Ok(()),
                _ => Err("the type is not known".into()),
            },
            (".size", [symbol, size]) => self.size(symbol, size),
            (".symver", [symbol, name]) => self.version(symbol, name, false),
            (".symver", [symbol, name, "remove"]) => self.version(symbol, name, true),
            (".incbin", [name, bounds @ ..]) if bounds.len() < 3 => self.include_bytes(name, bounds),
            (".uleb128" | ".sleb128", _) => {
                arguments.iter().try_for_each(|text| self.variable_length(text, name == ".sleb128"))
            }
            (".octa", _) => arguments.iter().try_for_each(|text| {
                let literal =
                    text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u128::from_str_radix(digits, 16));
                let literal = literal.ok().filter(|&number| number > i64::MAX as u128);
                let number = literal.map_or_else(|| self.number(text).map(|number| number as u128), Ok)?;
                self.output.data(&if self.dialect.is_big_endian() {
                    number.to_be_bytes()
                } else {
                    number.to_le_bytes()
                });
                Ok(())
            }),
            (".org", [place, rest @ ..]) if rest.len() < 2 => self.advance_to(place, rest.first().unwrap_or(&"0")),
            (".comm", [symbol, size, rest @ ..]) if rest.len() < 2 => {
                if self.symbol(symbol).is_ok_and(|symbol| self.symbols.locals.contains(&symbol)) {
                    self.declare(symbol, Declaration::OBJECT, 0)?;
                    return self.directive(".lcomm", arguments);
                }
                let (size, alignment) = (self.count(size)?, self.alignment(rest.first().unwrap_or(&"16"))?);
                self.note_defined(symbol);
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
                // Strings that stand side by side are one.
                let mut rest = *text;
                while let Some((quoted, more)) = split_name(rest).filter(|split| !split.1.is_empty()) {
                    self.output.data(&string(quoted)?);
                    rest = more.trim_start();
                }
                self.output.data(&[&string(rest)?[..], if name == ".ascii" { b"" } else { b"\0" }].concat());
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
}
