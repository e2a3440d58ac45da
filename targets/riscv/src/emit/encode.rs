//! Machine code, and the relocations that the psABI defines. None asks the linker to relax, so no code ever moves.

use tenon_sdk::assembler::assemble;
use tenon_sdk::table::Immediate;
use tenon_sdk::{Emit, Encode, Instruction, ObjectFormat, Operand, Output, Relocation, RelocationFlags as Is, Result};

use super::compress::compress;
use super::modifier::Modifier;
use crate::RiscV;
use crate::table::{TABLE, format, immediate, instruction};

/// The two relocations that the host may ask to have applied.
const BRANCH: u32 = 16;
const JAL: u32 = 17;

/// Records the relocation that puts `symbol` in a field of this `range`, and gives the bits that the field starts with.
pub(crate) fn relocate(output: &mut Output<'_>, symbol: Operand, range: &Immediate) -> Result<i64> {
    // The linker finds a high part by way of the low part's label, so it must see both.
    let (linked, thread) = (Is::NEEDS_SYMBOL, Is::NEEDS_SYMBOL | Is::THREAD_LOCAL);
    let modifier = Modifier::on(symbol);
    let (number, flags) = match (modifier, *range) {
        (Modifier::None, immediate::NEAR) => (BRANCH, Is::RELATIVE),
        (Modifier::None, immediate::FAR) => (JAL, Is::RELATIVE),
        (Modifier::None, immediate::ANYWHERE) => (19, linked),
        (Modifier::Got, immediate::U20) => (20, linked),
        (Modifier::InitialExec, immediate::U20) => (21, thread),
        (Modifier::GeneralDynamic, immediate::U20) => (22, thread),
        (Modifier::RelativeHigh, immediate::U20) => (23, linked),
        (Modifier::RelativeLow, immediate::S12) => (24, linked),
        (Modifier::RelativeLow, immediate::STORE_OFFSET) => (25, linked),
        (Modifier::High, immediate::U20) => (26, linked),
        (Modifier::Low, immediate::S12) => (27, linked),
        (Modifier::Low, immediate::STORE_OFFSET) => (28, linked),
        (Modifier::ThreadHigh, immediate::U20) => (29, thread),
        (Modifier::ThreadLow, immediate::S12) => (30, thread),
        (Modifier::ThreadLow, immediate::STORE_OFFSET) => (31, thread),
        _ => return Err(format!("no relocation puts `{}(symbol)` in this operand", modifier.spelling()).into()),
    };
    output.relocate(Relocation { number, flags, offset: 0 }, symbol.as_symbol(), None, symbol.value);
    Ok(0)
}

impl Encode for RiscV {
    fn format(&self) -> ObjectFormat {
        ObjectFormat {
            machine: 243,
            // Compressed instructions, and doubles in registers.
            flags: 1 | 4,
            absolute: [0, 0, 1, 2],
            relative: [0, 0, 57, 0],
            add: [33, 34, 35, 36],
            subtract: [37, 38, 39, 40],
            stack_pointer: 2,
            return_address: 1,
            padding: format::ci(1, 0, 0, 0) as u32,
            padding_size: 2,
            ..ObjectFormat::default()
        }
    }

    fn encode(&self, output: &mut Output<'_>, row: Instruction, operands: &[Operand]) -> Result<()> {
        if row == instruction::INLINE_ASSEMBLY {
            let text = self.assembly_text(output, operands)?;
            return assemble(self, &self.style(), output, &text, operands);
        }
        let (bits, size) = match compress(row, operands) {
            Some(bits) => (bits, 2),
            None => TABLE.encode(row, operands, |symbol, range| relocate(output, symbol, range))?,
        };
        output.data(&bits.to_le_bytes()[..size]);
        Ok(())
    }

    fn apply(&self, number: u32, value: i64, bytes: &mut [u8]) -> Result<()> {
        let field = match number {
            BRANCH if immediate::NEAR.fits(value) => format::b(0, 0, 0, 0, value),
            JAL if immediate::FAR.fits(value) => format::j(0, 0, value),
            _ => return Err(format!("a branch cannot reach {value} bytes").into()),
        };
        bytes.iter_mut().zip((field as u32).to_le_bytes()).for_each(|(byte, bits)| *byte |= bits);
        Ok(())
    }

    fn assemble(&self, output: &mut Output<'_>, text: &[u8]) -> Result<()> {
        assemble(self, &self.style(), output, text, &[])
    }
}
