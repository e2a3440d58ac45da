//! Machine code, and the relocations that the psABI defines.

use tenon_sdk::assembler::assemble;
use tenon_sdk::table::Immediate;
use tenon_sdk::{
    Emit, Encode, Instruction, ObjectFormat, Operand, OperandKind, Output, Relaxation, Relocation,
    RelocationFlags as Is, Result,
};

use super::compress::{compress, short_form};
use super::modifier::Modifier;
use crate::RiscV;
use crate::table::{TABLE, format, immediate, instruction};

/// The relocations that the host may ask to have applied.
const BRANCH: u32 = 16;
const JAL: u32 = 17;
pub(super) const SHORT_BRANCH: u32 = 44;
pub(super) const SHORT_JUMP: u32 = 45;

const RELAXATION: Relaxation = Relaxation { marker: 51, alignment: 43 };

/// Records the relocation that puts `symbol` in a field of this `range`, and gives the bits that the field starts with.
pub(crate) fn relocate(output: &mut Output<'_>, symbol: Operand, range: &Immediate) -> Result<i64> {
    // The linker finds a high part by way of the low part's label, so it must see both.
    let (linked, thread) = (Is::NEEDS_SYMBOL, Is::NEEDS_SYMBOL | Is::THREAD_LOCAL);
    let modifier = Modifier::on(symbol);
    let (number, flags) = match (modifier, *range) {
        (Modifier::None, immediate::NEAR) => (BRANCH, Is::RELATIVE),
        (Modifier::None, immediate::FAR) => (JAL, Is::RELATIVE),
        (Modifier::None, immediate::SHORT_NEAR) => (SHORT_BRANCH, Is::RELATIVE),
        (Modifier::None, immediate::SHORT_FAR) => (SHORT_JUMP, Is::RELATIVE),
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
        (Modifier::ThreadAdd, immediate::MARKER) => (32, thread),
        _ => return Err(format!("no relocation puts `{}(symbol)` in this operand", modifier.spelling()).into()),
    };
    output.relocate(Relocation { number, flags, offset: 0 }, symbol.as_symbol(), None, symbol.value);
    Ok(0)
}

/// Whether a linker can ever shorten or delete an instruction that names `symbol`.
fn is_relaxable(row: Instruction, symbol: Operand) -> bool {
    match Modifier::on(symbol) {
        Modifier::None => matches!(row, instruction::CALL | instruction::TAIL | instruction::JUMP),
        modifier => !matches!(modifier, Modifier::Got | Modifier::InitialExec | Modifier::GeneralDynamic),
    }
}

impl Encode for RiscV {
    fn format(&self) -> ObjectFormat {
        ObjectFormat {
            machine: 243,
            // Compressed instructions, doubles in registers, and perhaps the total store order.
            flags: 1 | 4 | if self.of_module().any(|name| name == "ztso") { 16 } else { 0 },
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
        let symbol = operands.iter().copied().find(|operand| operand.kind == OperandKind::SYMBOL);
        let (bits, size) = match symbol.map_or_else(|| compress(row, operands), |_| None) {
            Some(bits) => (bits, 2),
            None => TABLE.encode(row, operands, |symbol, range| relocate(output, symbol, range))?,
        };
        match symbol {
            Some(_) if let Some(form) = short_form(row, operands) => output.offer_short_form(form),
            Some(symbol) if self.has.relaxation && is_relaxable(row, symbol) => output.let_linker_relax(RELAXATION),
            _ => {}
        }
        output.data(&bits.to_le_bytes()[..size]);
        Ok(())
    }

    fn apply(&self, number: u32, value: i64, bytes: &mut [u8]) -> Result<()> {
        let field = match number {
            BRANCH if immediate::NEAR.fits(value) => format::b(0, 0, 0, 0, value),
            JAL if immediate::FAR.fits(value) => format::j(0, 0, value),
            SHORT_BRANCH if immediate::SHORT_NEAR.fits(value) => format::cbranch(0, 0, value) & 0x1ffc,
            SHORT_JUMP if immediate::SHORT_FAR.fits(value) => format::cjump(value) & 0x1ffc,
            _ => return Err(format!("a branch cannot reach {value} bytes").into()),
        };
        bytes.iter_mut().zip((field as u32).to_le_bytes()).for_each(|(byte, bits)| *byte |= bits);
        Ok(())
    }

    fn assemble(&self, output: &mut Output<'_>, text: &[u8]) -> Result<()> {
        assemble(self, &self.style(), output, text, &[])
    }
}
