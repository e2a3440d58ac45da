//! The `c.*` mnemonics. Most are the compressed form of a row, and those of Zcb and Zcmop are encoded here.

use tenon_sdk::Result;
use tenon_sdk::assembler::split_base;

use super::pseudos::compressed_form;
use super::{Reader, numbered, register_number};
use crate::emit::compress::is_popular;
use crate::extensions::is_among;
use crate::table::{format, immediate};

/// These leave out their first input, which is their result.
const IN_PLACE: &str = "add addi addiw addw and andi or slli srai srli sub subw xor";
const UNCHANGED: &str = "ebreak fld fsd jalr jr ld li lui lw mv sd sw unimp";
/// The operations of Zcb on one register, in order.
const UNARY: [&str; 6] = ["zext.b", "sext.b", "zext.h", "sext.h", "zext.w", "not"];

/// The number of a register that three bits can name.
pub(super) fn popular(name: &str, kind: char) -> Result<i64> {
    let number = Some(register_number(name, kind)?).filter(|&number| is_popular(number));
    Ok(number.ok_or_else(|| format!("`{name}` is none of the registers 8 to 15"))? - 8)
}

impl Reader<'_, '_, '_> {
    /// `name` is what follows `c.`.
    pub(super) fn compressed(&mut self, name: &str, arguments: &[&str]) -> Result<()> {
        let hints = ["ntl.p1", "ntl.pall", "ntl.s1", "ntl.all"];
        let bits = match (name, arguments) {
            ("j", [to]) => format::cjump(self.immediate(to, &immediate::SHORT_FAR)?),
            ("beqz" | "bnez", [tested, to]) => format::cbranch(
                if name == "beqz" { 6 } else { 7 },
                popular(tested, 'x')?,
                self.immediate(to, &immediate::SHORT_NEAR)?,
            ),
            ("addi16sp", ["sp" | "x2", amount]) => match self.number(amount, -512..512)? {
                amount if amount != 0 && amount % 16 == 0 => format::caddi16sp(amount),
                _ => return Err("the amount is no multiple of 16".into()),
            },
            (_, []) if let Some(position) = hints.iter().position(|&hint| hint == name) => {
                format::cr(9, 0, position as i64 + 2)
            }
            (_, []) if let Some(number) = numbered(name, "mop.").filter(|number| number & 17 == 1) => {
                format::ci(1, 3, number, 0)
            }
            ("mul", [to, by]) => format::ca(1, 2, popular(to, 'x')?, popular(by, 'x')?),
            (_, [to]) if let Some(position) = UNARY.iter().position(|&unary| unary == name) => {
                format::ca(1, 3, popular(to, 'x')?, position as i64)
            }
            ("lbu" | "lhu" | "lh" | "sb" | "sh", [data, address]) => {
                let (offset, base) = split_base(address).ok_or("it has no base register")?;
                let (offset, is_half) = (self.number(offset, 0..4)?, name.contains('h'));
                if is_half && offset % 2 != 0 {
                    return Err("the offset is odd".into());
                }
                let (kind, low) =
                    (2 * i64::from(name.starts_with('s')) + i64::from(is_half), offset & 1 | i64::from(name == "lh"));
                (4 << 13
                    | kind << 10
                    | popular(base, 'x')? << 7
                    | low << 6
                    | offset >> 1 << 5
                    | popular(data, 'x')? << 2) as u64
            }
            _ => {
                let (whole, arguments) = match (name, arguments) {
                    (_, &[to, other]) if is_among(name, IN_PLACE) => (name, vec![to, to, other]),
                    (_, &[_, address])
                        if name.ends_with("sp") && address.ends_with("sp)") | address.ends_with("x2)") =>
                    {
                        (&name[..name.len() - 2], arguments.to_vec())
                    }
                    ("addi4spn", [_, "sp" | "x2", _]) => ("addi", arguments.to_vec()),
                    ("nop", []) => ("addi", vec!["zero", "zero", "0"]),
                    _ if is_among(name, UNCHANGED) => (name, arguments.to_vec()),
                    _ => return Err("the instruction is not known in this form".into()),
                };
                compressed_form(&self.assembler.read_instruction(whole, &arguments)?)
                    .ok_or("its operands do not fit")?
            }
        };
        self.append(bits)
    }
}
