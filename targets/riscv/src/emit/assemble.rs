//! What is particular to RISC-V in assembly text that goes into an object. The SDK reads the table's own rows.

use std::sync::LazyLock;

use tenon_sdk::assembler::{Assembler, Dialect, Expression, Forms, expand_alias};
use tenon_sdk::table::Immediate;
use tenon_sdk::{Operand, Output, Register, Result};

use super::encode::relocate;
use super::expand::constant_steps;
use super::modifier::{Modifier, split};
use super::{ROUNDING_MODES, accesses};
use crate::RiscV;
use crate::table::register::{FT0, S0, ZERO};
use crate::table::{TABLE, immediate};

/// Other ways to spell the rows of the table; `A` to `C` are their arguments.
#[rustfmt::skip]
const ALIASES: &[(&str, &str)] = &[
    ("nop", "addi zero,zero,0"), ("not", "xori A,B,-1"), ("zext.b", "andi A,B,255"),
    ("neg", "sub A,zero,B"), ("negw", "subw A,zero,B"),
    ("sltz", "slt A,B,zero"), ("sgtz", "slt A,zero,B"), ("sgt", "slt A,C,B"), ("sgtu", "sltu A,C,B"),
    ("beqz", "beq A,zero,B"), ("bnez", "bne A,zero,B"), ("bltz", "blt A,zero,B"), ("bgez", "bge A,zero,B"),
    ("bgtz", "blt zero,A,B"), ("blez", "bge zero,A,B"),
    ("bgt", "blt B,A,C"), ("ble", "bge B,A,C"), ("bgtu", "bltu B,A,C"), ("bleu", "bgeu B,A,C"),
    ("jal", "jal ra,A"), ("jalr", "jalr A,C(B)"), ("fence", "fence iorw,iorw"),
    ("fmv.s", "fsgnj.s A,B,B"), ("fneg.s", "fsgnjn.s A,B,B"), ("fabs.s", "fsgnjx.s A,B,B"),
    ("fmv.d", "fsgnj.d A,B,B"), ("fneg.d", "fsgnjn.d A,B,B"), ("fabs.d", "fsgnjx.d A,B,B"),
    ("fgt.s", "flt.s A,C,B"), ("fge.s", "fle.s A,C,B"), ("fgt.d", "flt.d A,C,B"), ("fge.d", "fle.d A,C,B"),
    ("csrr", "csrrs A,B,zero"), ("csrw", "csrrw zero,A,B"), ("csrs", "csrrs zero,A,B"), ("csrc", "csrrc zero,A,B"),
    ("csrwi", "csrrwi zero,A,B"), ("csrsi", "csrrsi zero,A,B"), ("csrci", "csrrci zero,A,B"),
    ("rdcycle", "csrrs A,cycle,zero"), ("rdtime", "csrrs A,time,zero"), ("rdinstret", "csrrs A,instret,zero"),
    ("frflags", "csrrs A,fflags,zero"), ("fsflags", "csrrw zero,fflags,A"), ("fsflags", "csrrw A,fflags,B"),
    ("frrm", "csrrs A,frm,zero"), ("fsrm", "csrrw zero,frm,A"), ("fsrm", "csrrw A,frm,B"),
    ("frcsr", "csrrs A,fcsr,zero"), ("fscsr", "csrrw zero,fcsr,A"), ("fscsr", "csrrw A,fcsr,B"),
];

/// The control and status registers that a program can read.
const CONTROL_REGISTERS: [(&str, i64); 6] =
    [("fflags", 1), ("frm", 2), ("fcsr", 3), ("cycle", 0xc00), ("time", 0xc01), ("instret", 0xc02)];

/// The register with a name such as `a0` or `x10`.
pub(crate) fn register_named(name: &str) -> Option<Register> {
    let numbered = |prefix, first: Register| {
        let number = name.strip_prefix(prefix)?.parse::<u16>().ok().filter(|&number| number < 32)?;
        Some(Register(first.0 + number))
    };
    let other = || numbered('x', ZERO).or(numbered('f', FT0)).or((name == "fp").then_some(S0));
    TABLE.register(name).or_else(other)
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
        let control = CONTROL_REGISTERS.iter().find(|known| known.0 == name).map(|known| known.1);
        let mode = || ROUNDING_MODES.iter().position(|&mode| mode == name).map(|mode| mode as i64);
        control.or_else(mode).or_else(|| (1..16).find(|&mask| accesses(mask) == name))
    }

    fn operand(&self, output: &mut Output<'_>, value: &Expression, range: &'static Immediate) -> Result<i64> {
        let spelling = if value.modifier == "@plt" { "" } else { &value.modifier };
        match (Modifier::spelled(spelling)?, value.symbol) {
            _ if value.minus.is_some() => Err("no relocation puts a distance in an instruction".into()),
            (modifier, Some(symbol)) => relocate(output, modifier.of(Operand::symbol(symbol, value.addend)), range),
            (Modifier::High, None) if *range == immediate::U20 => Ok(split(value.addend).0),
            (Modifier::Low, None) if range.fits(-2048) => Ok(split(value.addend).1),
            _ => Err(format!("the modifier {spelling} needs a symbol here").into()),
        }
    }

    fn statement(&self, assembler: &mut Assembler<'_, '_>, name: &str, arguments: &[&str]) -> Result<bool> {
        match (name, arguments) {
            (".attribute", _) | (".option", ["push" | "pop" | "rvc" | "norvc" | "relax" | "norelax"]) => {}
            (".align", _) => assembler.directive(".p2align", arguments)?,
            (".half", _) => assembler.directive(".short", arguments)?,
            (".word", _) => assembler.directive(".long", arguments)?,
            (".dword", _) => assembler.directive(".quad", arguments)?,
            ("li", &[to, number]) => {
                let to = register_named(to).filter(|&to| to < FT0).ok_or("`li` needs an integer register")?;
                let mut steps = Vec::new();
                constant_steps(to, assembler.number(number)?, &mut |row, operands| {
                    steps.push((row, operands.to_vec()))
                });
                for (row, operands) in steps {
                    let (bits, size) = TABLE.encode(row, &operands, |_, _| Ok(0))?;
                    assembler.output().data(&bits.to_le_bytes()[..size]);
                }
            }
            ("la" | "lla", &[to, symbol]) => {
                let is_loaded = name == "la" && self.is_position_independent;
                let (high, here) = (if is_loaded { "%got_pcrel_hi" } else { "%pcrel_hi" }, assembler.label_here());
                assembler.instruction("auipc", &[to, &format!("{high}({symbol})")], 0)?;
                match is_loaded {
                    true => assembler.instruction("ld", &[to, &format!("%pcrel_lo({here})({to})")], 0)?,
                    false => assembler.instruction("addi", &[to, to, &format!("%pcrel_lo({here})")], 0)?,
                }
            }
            (_, &[to, from]) if name.starts_with("fcvt.w") || name.starts_with("fcvt.l") => {
                assembler.instruction(name, &[to, from, "dyn"], 0)?;
            }
            _ => {
                let Some((name, arguments)) = expand_alias(ALIASES, name, arguments) else { return Ok(false) };
                assembler.instruction(name, &arguments, 0)?;
            }
        }
        Ok(true)
    }
}
