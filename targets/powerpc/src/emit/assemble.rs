//! What is particular to PowerPC in assembly text that goes into an object.

use std::sync::LazyLock;

use tenon_sdk::assembler::{Assembler, Dialect, Expression, Forms};
use tenon_sdk::table::Immediate;
use tenon_sdk::{Declaration, Operand, Output, Result, Symbol};

use super::encode::{TOC_BASE, local_entry_bits};
use super::mnemonics::respell;
use super::modifier::Modifier;
use super::prefixes;
use crate::PowerPc;
use crate::subtarget::Abi;
use crate::table::{TABLE, immediate};

/// The bounds of the mask that `rlwinm` and its kin may take in place of them. It may wrap around.
fn mask_bounds(mask: i64) -> Option<(u32, u32)> {
    let mask = i32::try_from(mask).map(|mask| mask as u32).or(u32::try_from(mask)).ok()?;
    let first = if mask == u32::MAX { 0 } else { (mask & !mask.rotate_right(1)).leading_zeros() };
    let length = mask.rotate_left(first).leading_ones();
    (mask != 0 && length == mask.count_ones()).then(|| (first, (first + length - 1) % 32))
}

impl Dialect for PowerPc {
    fn forms(&self) -> &Forms {
        static FORMS: LazyLock<Forms> = LazyLock::new(|| Forms::new(&TABLE));
        &FORMS
    }

    fn is_big_endian(&self) -> bool {
        self.is_big_endian
    }

    fn code_unit(&self) -> usize {
        4
    }

    fn start_instruction(&self, output: &mut Output<'_>, bytes: usize) {
        if bytes == 8 {
            prefixes::make_room(output);
        }
    }

    fn constant(&self, name: &str) -> Option<i64> {
        match name {
            "lt" => Some(0),
            "gt" | "sp" => Some(1),
            "eq" | "rtoc" => Some(2),
            "so" | "un" => Some(3),
            _ if let [b'a', number @ b'0'..=b'7'] = name.as_bytes() => Some((number - b'0').into()),
            _ => match name.strip_prefix("vs") {
                Some(number) => number.parse().ok().filter(|number| (0..64).contains(number)),
                None => TABLE.registers.iter().find(|row| row.numeric && row.name == name).map(|row| row.number.into()),
            },
        }
    }

    fn operand(&self, output: &mut Output<'_>, value: &Expression, range: &'static Immediate) -> Result<i64> {
        let modifier = Modifier::spelled(&value.modifier)?;
        if let Some(symbol) = value.symbol {
            return self.relocate(output, modifier.of(Operand::symbol(symbol, value.addend)), value.minus, range);
        }
        let (shift, is_adjusted) = match modifier {
            Modifier::Low => (0, false),
            Modifier::PlainHigh | Modifier::High => (16, modifier == Modifier::High),
            Modifier::Higher | Modifier::HigherAdjusted => (32, modifier == Modifier::HigherAdjusted),
            Modifier::Highest | Modifier::HighestAdjusted => (48, modifier == Modifier::HighestAdjusted),
            _ => return Err(format!("the modifier {} needs a symbol", value.modifier).into()),
        };
        let half = (value.addend.wrapping_add(if is_adjusted { 0x8000 } else { 0 }) >> shift) as u16;
        let fitting = [half.into(), (half as i16).into()].into_iter().find(|&number| range.fits(number));
        Ok(fitting.ok_or_else(|| format!("{half} is out of range"))?)
    }

    fn data(&self, output: &mut Output<'_>, value: &Expression, size: u32) -> Result<()> {
        if (value.modifier.as_str(), size, self.is_64_bit) != ("@tocbase", 8, true) {
            return Err(format!("the modifier {} is not known in data", value.modifier).into());
        }
        output.relocate(TOC_BASE, Symbol::NONE, None, value.addend);
        Ok(())
    }

    fn statement(&self, assembler: &mut Assembler<'_, '_>, name: &str, arguments: &[&str]) -> Result<bool> {
        let is_rotation = matches!(name.trim_end_matches('.'), "rlwinm" | "rlwnm" | "rlwimi");
        match (name, arguments) {
            (".machine", _) => {}
            (".abiversion", [version]) => {
                if assembler.number(version)? != if self.abi == Abi::ElfV2 { 2 } else { 1 } {
                    return Err("the module is compiled for another ABI".into());
                }
            }
            (".align", _) => assembler.directive(".p2align", arguments)?,
            (".word", _) => assembler.directive(".short", arguments)?,
            (".llong", _) | (".tc", [_, ..]) => {
                let directive = if self.is_64_bit || name == ".llong" { ".quad" } else { ".long" };
                assembler.directive(directive, &arguments[usize::from(name == ".tc")..])?;
            }
            (".localentry", [function, offset]) => {
                let (function, bits) = (assembler.symbol(function)?, local_entry_bits(assembler.number(offset)?)?);
                assembler.output().declare(function, Declaration::TARGET_BITS, None, bits);
            }
            ("bl", [target]) if target.starts_with("__tls_get_addr") && target.contains('(') => {
                let (helper, rest) = target.split_once('(').unwrap_or_default();
                let (marker, suffix) = rest.rsplit_once(')').ok_or("a `)` is missing")?;
                let marker = assembler.expression(marker)?;
                self.operand(assembler.output(), &marker, &immediate::FAR)?;
                assembler.instruction(name, &[&format!("{helper}{suffix}")], 0)?;
            }
            (_, &[to, from, amount, mask]) if is_rotation => {
                let (first, last) = mask_bounds(assembler.number(mask)?).ok_or("the mask is not one run of bits")?;
                return self.statement(assembler, name, &[to, from, amount, &first.to_string(), &last.to_string()]);
            }
            _ if name.starts_with('.') => return Ok(false),
            _ if prefixes::assemble(assembler, name, arguments)? => {}
            _ => {
                // Older processors read the bits of a hint differently, and none needs them.
                let spelling = respell(name, arguments, self.is_64_bit, |name| self.forms().contains(name));
                let Some(spelling) = spelling else { return Ok(false) };
                assembler.instruction(&spelling.mnemonic, &spelling.arguments, spelling.extra_bits)?;
            }
        }
        Ok(true)
    }
}
