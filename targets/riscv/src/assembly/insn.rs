//! `.insn`, which gives an instruction by its format and fields, or by its bits.

use tenon_sdk::Result;
use tenon_sdk::assembler::split_base;

use super::compressed::popular;
use super::{Reader, register_number};
use crate::table::{format, immediate};

/// The major opcodes, in order. Those that start a longer instruction, and a reserved one, have no name.
const OPCODES: &str = "LOAD LOAD_FP CUSTOM_0 MISC_MEM OP_IMM AUIPC OP_IMM_32 - STORE STORE_FP CUSTOM_1 AMO OP LUI OP_32 - \
    MADD MSUB NMSUB NMADD OP_FP OP_V CUSTOM_2 - BRANCH JALR - JAL SYSTEM OP_VE CUSTOM_3";

impl Reader<'_, '_, '_> {
    fn opcode(&mut self, text: &str, is_compressed: bool) -> Result<i64> {
        let major = OPCODES.split(' ').position(|name| name == text && name != "-").map(|major| 4 * major + 3);
        let named = major.or_else(|| ["C0", "C1", "C2"].iter().position(|&name| name == text));
        let opcode = named.map_or_else(|| self.number(text, 0..128), |opcode| Ok(opcode as i64))?;
        let fits = if is_compressed { opcode < 3 } else { opcode & 3 == 3 };
        Ok(fits.then_some(opcode).ok_or("the opcode is that of an instruction of another length")?)
    }

    fn raw(&mut self, length: Option<&str>, value: &str) -> Result<()> {
        let bits = self.assembler.number(value)? as u64;
        let bytes = match bits.trailing_ones() {
            0..2 => 2,
            2..5 => 4,
            5 => 6,
            _ => 8,
        };
        let stated = length.map_or(Ok(bytes), |text| self.assembler.number(text))?;
        if stated != bytes || bits.unbounded_shr(8 * bytes as u32) != 0 || bits.trailing_ones() > 6 {
            return Err("its low bits give it another length".into());
        }
        self.assembler.append_code(bits, bytes as usize);
        Ok(())
    }

    pub(super) fn insn(&mut self, arguments: &[&str]) -> Result<()> {
        let first = arguments.first().and_then(|first| first.split_once(char::is_whitespace));
        let (kind, opcode) = match (first.filter(|_| arguments.len() > 2), arguments) {
            (Some(first), _) => first,
            (_, &[value]) => return self.raw(None, value),
            (_, &[length, value]) => return self.raw(Some(length), value),
            _ => return Err("the format is missing".into()),
        };
        let op = self.opcode(opcode.trim(), kind.starts_with('c'))?;
        let (any, three) = (|name| register_number(name, '?'), |name| popular(name, '?'));
        let address = |text| split_base(text).ok_or("it has no base register");
        let mut field = |text, bits: u32| self.number(text, 0..1 << bits);
        let short = |top: i64, rest: i64| (top | rest | op) as u64;
        let bits = match (kind, &arguments[1..]) {
            ("r", &[f3, f7, d, a, b]) => format::r(op, field(f3, 3)?, field(f7, 7)?, any(d)?, any(a)?, any(b)?),
            ("r" | "r4", &[f3, f2, d, a, b, c]) => {
                format::r4(op, field(f3, 3)?, field(f2, 2)?, any(d)?, any(a)?, any(b)?, any(c)?)
            }
            ("i", &[f3, d, a, k]) => {
                format::i(op, field(f3, 3)?, any(d)?, any(a)?, self.immediate(k, &immediate::S12)?)
            }
            ("i", &[f3, d, at]) => format::i(
                op,
                field(f3, 3)?,
                any(d)?,
                any(address(at)?.1)?,
                self.immediate(address(at)?.0, &immediate::S12)?,
            ),
            ("s", &[f3, s, at]) => format::s(
                op,
                field(f3, 3)?,
                any(address(at)?.1)?,
                any(s)?,
                self.immediate(address(at)?.0, &immediate::STORE_OFFSET)?,
            ),
            ("b" | "sb", &[f3, a, b, to]) => {
                format::b(op, field(f3, 3)?, any(a)?, any(b)?, self.immediate(to, &immediate::NEAR)?)
            }
            ("u", &[d, k]) => format::u(op, any(d)?, self.immediate(k, &immediate::U20)?),
            ("j" | "uj", &[d, to]) => format::j(op, any(d)?, self.immediate(to, &immediate::FAR)?),
            ("cr", &[f4, d, b]) => short(field(f4, 4)? << 12, any(d)? << 7 | any(b)? << 2),
            ("ci", &[f3, d, k]) => format::ci(op, field(f3, 3)?, any(d)?, self.number(k, -32..32)?),
            ("ciw", &[f3, d, k]) => short(field(f3, 3)? << 13, field(k, 8)? << 5 | three(d)? << 2),
            ("css", &[f3, s, k]) => short(field(f3, 3)? << 13, field(k, 6)? << 7 | any(s)? << 2),
            ("cl" | "cs", &[f3, data, at]) => {
                let (offset, base) = (field(address(at)?.0, 5)?, three(address(at)?.1)?);
                short(field(f3, 3)? << 13, offset >> 2 << 10 | base << 7 | (offset & 3) << 5 | three(data)? << 2)
            }
            ("ca", &[f6, f2, d, b]) => short(field(f6, 6)? << 10, three(d)? << 7 | field(f2, 2)? << 5 | three(b)? << 2),
            ("cb", &[f3, a, to]) => {
                format::cbranch(field(f3, 3)?, three(a)?, self.immediate(to, &immediate::SHORT_NEAR)?) & !3 | op as u64
            }
            ("cj", &[f3, to]) => {
                short(field(f3, 3)? << 13, format::cjump(self.immediate(to, &immediate::SHORT_FAR)?) as i64 & 0x1ffc)
            }
            _ => return Err("the format is not known with these operands".into()),
        };
        self.append(bits)
    }
}
