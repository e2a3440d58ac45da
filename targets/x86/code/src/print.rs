//! The text of an instruction, in AT&T's syntax.

use crate::form::{Place, flag};
use crate::{Argument, Bank, Base, Error, Instruction, Memory, Prefixes, Register, Segment};
use std::fmt::{self, Write};

fn print_register(out: &mut impl Write, register: Register) -> fmt::Result {
    out.write_char('%')?;
    out.write_str(register.name())
}

impl Memory {
    /// In AT&T's syntax, with the address's registers from `bank`. `symbol` writes a symbolic displacement.
    pub fn print<W: Write>(&self, out: &mut W, bank: Bank, symbol: impl FnOnce(&mut W)) -> fmt::Result {
        if self.segment != Segment::None {
            out.write_char('%')?;
            out.write_str(self.segment.name())?;
        }
        let has_registers = self.base != Base::None || self.index.is_some();
        if self.is_symbolic {
            symbol(out);
        } else if self.displacement != 0 || !has_registers {
            write!(out, "{}", self.displacement)?;
        }
        if !has_registers {
            return Ok(());
        }
        out.write_char('(')?;
        match self.base {
            Base::None => {}
            Base::Register(number) => print_register(out, Register { bank, number })?,
            Base::Rip => out.write_str(if bank == Bank::Quad { "%rip" } else { "%eip" })?,
        }
        if let Some(index) = self.index {
            out.write_char(',')?;
            print_register(out, if index.bank == Bank::Quad { Register { bank, ..index } } else { index })?;
            if self.scale != 1 {
                out.write_char(',')?;
                out.write_char((b'0' + self.scale) as char)?;
            }
        }
        out.write_char(')')
    }
}

impl Instruction<'_> {
    /// Writes what both GNU as and llvm-mc take, with no indent or newline.
    /// `symbol` writes the symbolic part of the argument at a position.
    pub fn print<W: Write>(&self, out: &mut W, mut symbol: impl FnMut(&mut W, usize)) -> Result<(), Error> {
        let form = self.form()?;
        let is_narrow = self.prefixes.contains(Prefixes::ADDR32);
        let mut write = || {
            if self.prefixes != Prefixes::NONE {
                let has_memory = self.arguments.iter().any(|argument| matches!(argument, Argument::Memory(_)));
                if is_narrow && !has_memory {
                    out.write_str("addr32 ")?;
                }
                for (prefix, name) in [
                    (Prefixes::NOTRACK, "notrack "),
                    (Prefixes::DATA16, "data16 "),
                    (Prefixes::REP, "rep "),
                    (Prefixes::REPNE, "repne "),
                    (Prefixes::LOCK, "lock "),
                    (Prefixes::REX64, "rex64 "),
                ] {
                    if self.prefixes.contains(prefix) {
                        out.write_str(name)?;
                    }
                }
            }
            if form.has(flag::MARKED) {
                out.write_str("{vex} ")?;
            }
            out.write_str(form.att.text())?;
            let count = self.arguments.len();
            for written in 0..count {
                out.write_str(if written == 0 { "\t" } else { ", " })?;
                if form.has(flag::INDIRECT) {
                    out.write_char('*')?;
                }
                let at = if form.has(flag::UNREVERSED) { written } else { count - 1 - written };
                match self.arguments[at] {
                    Argument::Register(Register { bank: Bank::Stack, .. })
                        if form.operand(at).place == Place::Implied =>
                    {
                        out.write_str("%st")?;
                    }
                    Argument::Register(register) => print_register(out, register)?,
                    Argument::Memory(memory) => {
                        let bank = if is_narrow { Bank::Double } else { Bank::Quad };
                        memory.print(out, bank, |out| symbol(out, at))?;
                    }
                    Argument::Immediate(value) => write!(out, "${value}")?,
                    Argument::Symbolic => {
                        out.write_char('$')?;
                        symbol(out, at);
                    }
                    Argument::Target | Argument::ShortTarget => symbol(out, at),
                }
            }
            Ok(())
        };
        write().map_err(|fmt::Error| self.error("the text could not be written"))
    }
}
