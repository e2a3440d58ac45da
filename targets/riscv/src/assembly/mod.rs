//! What is particular to RISC-V in assembly text that goes into an object. The SDK reads the table's own rows.
//!
//! Such text is never relaxed, so the distances within it are known. Its branches are compressed only on request.

mod compressed;
mod control_registers;
mod insn;
mod pseudos;
mod vectors;

use std::sync::LazyLock;

use tenon_sdk::assembler::{Assembler, Dialect, Expression, Forms};
use tenon_sdk::table::Immediate;
use tenon_sdk::{Declaration, Operand, Output, Register, Result};

use crate::RiscV;
use crate::emit::encode::relocate;
use crate::emit::modifier::{Modifier, split};
use crate::emit::{ROUNDING_MODES, accesses};
use crate::table::register::{FT0, S0, ZERO};
use crate::table::{TABLE, immediate};

/// What `.option` has chosen is remembered under this key, as words such as `+zbb` and `-c`. `|` marks a push.
const OPTIONS: &str = ".option";

/// The number in a name such as `x10`, if it is below 32.
pub(crate) fn numbered(name: &str, prefix: &str) -> Option<i64> {
    name.strip_prefix(prefix)?.parse::<u8>().ok().filter(|&number| number < 32).map(i64::from)
}

/// The register with a name such as `a0` or `x10`.
pub(crate) fn register_named(name: &str) -> Option<Register> {
    let counted = |prefix, first: Register| Some(Register(first.0 + numbered(name, prefix)? as u16));
    TABLE.register(name).or_else(|| counted("x", ZERO).or(counted("f", FT0)).or((name == "fp").then_some(S0)))
}

/// The number of a register of the kind `x`, `f` or `v`, or with `?`, of any kind.
fn register_number(name: &str, kind: char) -> Result<i64> {
    let scalar = register_named(name.trim())
        .map(|register| (if register < FT0 { 'x' } else { 'f' }, i64::from(register.0 % 32)));
    let found = scalar.or_else(|| Some(('v', numbered(name, "v")?))).filter(|found| kind == '?' || found.0 == kind);
    Ok(found.ok_or_else(|| format!("`{name}` is no register that can stand here"))?.1)
}

/// One statement's way into the object.
struct Reader<'r, 'a, 'o> {
    target: &'r RiscV,
    assembler: &'r mut Assembler<'a, 'o>,
}

impl Reader<'_, '_, '_> {
    /// Whether an extension, or `pic`, is switched on here.
    fn has(&mut self, name: &str) -> bool {
        let words = self.assembler.recall(OPTIONS).unwrap_or_default();
        match words.rsplit(' ').find(|word| word.get(1..) == Some(name)) {
            Some(word) => word.starts_with('+'),
            None if name == "pic" => self.target.is_position_independent,
            None => self.target.of_module().any(|extension| extension == name),
        }
    }

    fn option(&mut self, arguments: &[&str]) -> Result<()> {
        let before = self.assembler.recall(OPTIONS).unwrap_or_default();
        let after = match *arguments {
            ["push"] => format!("{before} |"),
            ["pop"] => before.rsplit_once(" |").ok_or("no options were pushed")?.0.into(),
            ["relax" | "norelax" | "csr-check" | "no-csr-check"] => return Ok(()),
            ["rvc"] => format!("{before} +c"),
            ["norvc"] => format!("{before} -c"),
            ["pic"] => format!("{before} +pic"),
            ["nopic"] => format!("{before} -pic"),
            ["arch", isa] if let Some(extensions) = isa.strip_prefix("rv64") => {
                let has_c = extensions.split(['z', 's', 'x']).next().is_some_and(|letters| letters.contains('c'));
                let sign = |is_on: bool| if is_on { '+' } else { '-' };
                format!("{before} {}c {}zba {}zbb", sign(has_c), sign(isa.contains("zba")), sign(isa.contains("zbb")))
            }
            ["arch", ref changes @ ..] if changes.iter().all(|change| change.starts_with(['+', '-'])) => {
                format!("{before} {} ", changes.join(" "))
                    .replace("+b ", "+zba +zbb ")
                    .replace("-zca ", "-c ")
                    .trim_end()
                    .into()
            }
            _ => return Err("the option is not known".into()),
        };
        self.assembler.remember(OPTIONS, Some(&after[..]).filter(|words| !words.is_empty()));
        Ok(())
    }

    /// The number for an operand in `range`, whose relocation this records if it needs one.
    fn immediate(&mut self, text: &str, range: &'static Immediate) -> Result<i64> {
        let value = self.assembler.expression(text)?;
        match value.number() {
            Some(number) if range.fits(number) => Ok(number),
            Some(_) => Err(format!("the operand `{text}` is out of range").into()),
            None => self.target.operand(self.assembler.output(), &value, range),
        }
    }

    /// The number that `text` stands for, which must be within `range`.
    fn number(&mut self, text: &str, range: std::ops::Range<i64>) -> Result<i64> {
        let number = Some(self.assembler.number(text)?).filter(|number| range.contains(number));
        Ok(number.ok_or_else(|| format!("the operand `{text}` is out of range"))?)
    }

    /// Appends an instruction of two bytes or of four, as its low bits say.
    fn append(&mut self, bits: u64) -> Result<()> {
        self.assembler.append_code(bits, if bits & 3 == 3 { 4 } else { 2 });
        Ok(())
    }
}

impl Dialect for RiscV {
    fn forms(&self) -> &Forms {
        static FORMS: LazyLock<Forms> = LazyLock::new(|| Forms::new(&TABLE));
        &FORMS
    }

    fn is_big_endian(&self) -> bool {
        false
    }

    fn register(&self, name: &str) -> Option<Register> {
        register_named(name)
    }

    fn constant(&self, name: &str) -> Option<i64> {
        let mode = || ROUNDING_MODES.iter().position(|&mode| mode == name).map(|mode| mode as i64);
        control_registers::number(name).or_else(mode).or_else(|| (1..16).find(|&mask| accesses(mask) == name))
    }

    fn operand(&self, output: &mut Output<'_>, value: &Expression, range: &'static Immediate) -> Result<i64> {
        let spelling = if value.modifier == "@plt" { "" } else { &value.modifier };
        match (Modifier::spelled(spelling)?, value.symbol) {
            _ if value.minus.is_some() => Err("no relocation puts a distance in an instruction".into()),
            (modifier, Some(symbol)) => relocate(output, modifier.of(Operand::symbol(symbol, value.addend)), range),
            (Modifier::High, None) if *range == immediate::U20 => Ok(split(value.addend).0),
            (Modifier::Low, None) if range.fits(-2048) && range.fits(2047) => Ok(split(value.addend).1),
            _ => Err(format!("the modifier {spelling} needs a symbol here").into()),
        }
    }

    fn statement(&self, assembler: &mut Assembler<'_, '_>, name: &str, arguments: &[&str]) -> Result<bool> {
        let mut reader = Reader { target: self, assembler };
        match (name, arguments) {
            (".attribute", _) => {}
            (".option", _) => reader.option(arguments)?,
            (".insn", _) => reader.insn(arguments)?,
            (".align", _) => assembler.directive(".p2align", arguments)?,
            (".half", _) => assembler.directive(".short", arguments)?,
            (".word", _) => assembler.directive(".long", arguments)?,
            (".dword", _) => assembler.directive(".quad", arguments)?,
            (".variant_cc", [function]) => {
                let function = assembler.symbol(function)?;
                assembler.output().declare(function, Declaration::TARGET_BITS, None, 0x80);
            }
            _ if name.starts_with('.') => return Ok(false),
            _ if let Some(rest) = name.strip_prefix("c.") => reader.compressed(rest, arguments)?,
            _ if name.starts_with('v') => reader.vector(name, arguments)?,
            _ => reader.scalar(name, arguments)?,
        }
        Ok(true)
    }
}
