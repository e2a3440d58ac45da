//! Machine code and ELF relocations. The 32-bit and 64-bit ABIs number most relocations alike.

use tenon_sdk::{Instruction, ObjectFormat, Operand, OperandKind, Output, Result, Symbol};

use crate::PowerPc;
use crate::modifier::Modifier;
use crate::subtarget::Abi;
use crate::table::{TABLE, immediate, instruction};

const NOP: u32 = 0x6000_0000;
const R_REL24: u32 = 10;
const R_REL14: u32 = 11;
const R_TLS: u32 = 67;
const R_PPC_PLTREL24: u32 = 18;
const R_REL16_LO: u32 = 250;
const R_REL16_HA: u32 = 252;
/// The doubleword that holds this object's TOC pointer.
pub(super) const R_PPC64_TOC: u32 = 51;

impl PowerPc {
    pub(super) fn format(&self) -> ObjectFormat {
        let (machine, flags) = match self.abi {
            Abi::Svr4 => (20, 0),
            Abi::ElfV1 => (21, 1),
            Abi::ElfV2 => (21, 2),
        };
        let (absolute, relative) = if self.is_64_bit { (38, 44) } else { (0, 0) };
        ObjectFormat {
            machine,
            flags,
            absolute: [0, 3, 1, absolute],
            relative: [0, 249, 26, relative],
            padding: self.in_memory(NOP),
            padding_size: 4,
            return_address: 65,
            stack_pointer: 1,
            pushed_by_call: 0,
        }
    }

    pub(super) fn in_memory(&self, word: u32) -> [u8; 4] {
        if self.is_big_endian { word.to_be_bytes() } else { word.to_le_bytes() }
    }

    /// The relocation for a 16-bit field under `modifier`. A field `is_scaled` if its low two bits are the opcode's.
    fn half_relocation(&self, modifier: Modifier, is_scaled: bool) -> Option<u32> {
        use Modifier as M;
        Some(match (modifier, is_scaled, self.is_64_bit) {
            (M::None, false, _) => 3,
            (M::Low, false, _) => 4,
            (M::Upper, false, _) => 5,
            (M::High, false, _) => 6,
            (M::Low, true, true) => 57,
            (M::RelativeLow, false, _) => R_REL16_LO,
            (M::RelativeHigh, false, _) => R_REL16_HA,
            (M::Toc, false, true) => 47,
            (M::Toc, true, true) => 63,
            (M::TocLow, false, true) => 48,
            (M::TocLow, true, true) => 64,
            (M::TocHigh, false, true) => 50,
            (M::Got, false, _) => 14,
            (M::Got, true, true) => 58,
            (M::GotLow, false, _) => 15,
            (M::GotLow, true, true) => 59,
            (M::GotHigh, false, _) => 17,
            (M::ThreadLow, false, _) => 70,
            (M::ThreadLow, true, true) => 96,
            (M::ThreadHigh, false, _) => 72,
            (M::GotDynamic, false, _) => 79,
            (M::GotDynamicLow, false, _) => 80,
            (M::GotDynamicHigh, false, _) => 82,
            (M::GotThread, ..) if is_scaled == self.is_64_bit => 87,
            (M::GotThreadLow, ..) if is_scaled == self.is_64_bit => 88,
            (M::GotThreadHigh, false, _) => 90,
            _ => return None,
        })
    }

    pub(super) fn encode_one(&self, output: &mut Output<'_>, row: Instruction, operands: &[Operand]) -> Result<()> {
        if row == instruction::INLINE_ASSEMBLY {
            let text = self.assembly_text(output, operands)?;
            return self.assemble_text(output, &text);
        }
        // The linker must see the marker of a call before the call's own relocation.
        if let (instruction::BL_TLS, &[_, marker, ..]) = (row, operands) {
            output.relocate(0, if self.is_64_bit { 107 } else { 95 }, Symbol(marker.id), marker.value);
        }
        let (bits, _) = TABLE.encode(row, operands, |operand, range| {
            let modifier =
                Modifier::ALL.get(usize::from(operand.detail)).filter(|_| operand.kind == OperandKind::SYMBOL);
            let half = if self.is_big_endian { 2 } else { 0 };
            let (offset, relocation, number) = match modifier.map(|modifier| modifier.0) {
                Some(Modifier::DynamicMarker) => return Ok(0),
                Some(Modifier::ThreadMarker) => (0, Some(R_TLS), self.thread_pointer().0.into()),
                Some(Modifier::Plt) if !self.is_64_bit && *range == immediate::FAR => (0, Some(R_PPC_PLTREL24), 0),
                Some(Modifier::None) if *range == immediate::FAR => (0, Some(R_REL24), 0),
                Some(Modifier::None) if *range == immediate::NEAR => (0, Some(R_REL14), 0),
                Some(modifier) if range.greatest - range.least >= 0xfffc => {
                    (half, self.half_relocation(modifier, range.step > 1), 0)
                }
                _ => (0, None, 0),
            };
            let relocation =
                relocation.ok_or_else(|| format!("no relocation fits an operand of {}", TABLE.row(row).name))?;
            // These count from the field, and the operand from the instruction.
            let skew = if matches!(relocation, R_REL16_LO | R_REL16_HA) { offset } else { 0 };
            output.relocate(offset, relocation, Symbol(operand.id), operand.value + i64::from(skew));
            Ok(number)
        })?;
        output.data(&self.in_memory(bits as u32));
        Ok(())
    }

    pub(super) fn resolve_branch(&self, relocation: u32, distance: i64, bytes: &mut [u8]) -> Result<bool> {
        let (range, mask) = match relocation {
            R_REL24 => (immediate::FAR, 0x03ff_fffc),
            R_REL14 => (immediate::NEAR, 0xfffc),
            _ => return Ok(false),
        };
        if !range.fits(distance) {
            return Err(format!("a branch cannot reach a label {distance} bytes away").into());
        }
        bytes.iter_mut().zip(self.in_memory(distance as u32 & mask)).for_each(|(byte, bits)| *byte |= bits);
        Ok(true)
    }
}
