//! Machine code, and the relocations that the ELF supplements for PowerPC define.

use tenon_sdk::assembler::assemble;
use tenon_sdk::table::Immediate;
use tenon_sdk::{
    Emit, Encode, Instruction, ObjectFormat, Operand, OperandKind, Output, Relocation, RelocationFlags as Is, Result,
    Symbol,
};

use super::modifier::Modifier;
use super::{got, prefixes};
use crate::PowerPc;
use crate::subtarget::Abi;
use crate::table::{TABLE, format, immediate, instruction};

/// The relocations that the host may ask to have applied. Each `16` is followed by its `LO`, `HI` and `HA`.
const ADDR16: u32 = 3;
const REL24: u32 = 10;
const REL14: u32 = 11;
const ADDR16_DS: u32 = 56;
const ADDR16_LO_DS: u32 = 57;
const D34: u32 = 128;
const PCREL34: u32 = 132;
const REL16: u32 = 249;
/// The TOC pointer of this object, as a doubleword.
pub(super) const TOC_BASE: Relocation = Relocation { number: 51, flags: Is::NEEDS_SYMBOL, offset: 0 };

/// The bits of `st_other` for a function whose local entry point is `offset` bytes in.
pub(super) fn local_entry_bits(offset: i64) -> Result<i64> {
    match offset {
        0 | 1 => Ok(offset << 5),
        4 | 8 | 16 | 32 | 64 => Ok(i64::from(offset.ilog2()) << 5),
        _ => Err(format!("a local entry point cannot be {offset} bytes in").into()),
    }
}

fn out_of_range(value: i64) -> String {
    format!("{value} is out of range for its instruction")
}

/// The field of an instruction that a symbol goes in.
#[derive(Clone, Copy, PartialEq)]
enum Field {
    Half,
    /// A halfword whose two low bits belong to the opcode.
    Displacement,
    /// The 34 bits that a prefix and its suffix share.
    Long,
    NearBranch,
    FarBranch,
    Other,
}

impl Field {
    fn of(range: &Immediate) -> Self {
        match *range {
            immediate::S16 | immediate::U16 | immediate::EITHER16 => Self::Half,
            immediate::DS | immediate::DQ => Self::Displacement,
            immediate::S34 => Self::Long,
            immediate::NEAR => Self::NearBranch,
            immediate::FAR => Self::FarBranch,
            _ => Self::Other,
        }
    }
}

impl PowerPc {
    /// The relocation for a symbol under `modifier`, or for its distance from another.
    fn relocation(&self, modifier: Modifier, field: Field, is_distance: bool) -> Option<Relocation> {
        use Modifier as M;
        let (is_wide, got, thread) = (self.is_64_bit, Is::NEEDS_SYMBOL, Is::NEEDS_SYMBOL | Is::THREAD_LOCAL);
        let whole = |number, flags| (!is_distance).then_some(Relocation { number, flags, offset: 0 });
        match (modifier, field) {
            (M::None, Field::FarBranch) => return whole(REL24, Is::RELATIVE),
            (M::None, Field::NearBranch) => return whole(REL14, Is::RELATIVE),
            (M::Plt, Field::FarBranch) => return whole(if is_wide { REL24 } else { 18 }, Is::RELATIVE | got),
            (M::Local, Field::FarBranch) => return whole(if is_wide { REL24 } else { 23 }, Is::RELATIVE | got),
            (M::ThreadMarker, _) => return whole(67, thread),
            (M::NoToc | M::RelativeThreadMarker, _) | (_, Field::Long) if !is_wide => return None,
            (M::NoToc, Field::FarBranch) => return whole(116, Is::RELATIVE | got),
            // The linker tells it from the other marker by its odd address.
            (M::RelativeThreadMarker, _) => return whole(67, thread).map(|marker| Relocation { offset: 1, ..marker }),
            (M::None, Field::Long) => return whole(D34, Is::NONE),
            (M::Relative, Field::Long) => return whole(PCREL34, Is::RELATIVE),
            (M::GotRelative, Field::Long) => return whole(133, Is::RELATIVE | got),
            (M::Thread, Field::Long) => return whole(146, thread),
            (M::Module, Field::Long) => return whole(147, thread),
            (M::GotDynamicRelative, Field::Long) => return whole(148, Is::RELATIVE | thread),
            (M::GotModuleRelative, Field::Long) => return whole(149, Is::RELATIVE | thread),
            (M::GotThreadRelative, Field::Long) => return whole(150, Is::RELATIVE | thread),
            (M::DynamicMarker, _) => return whole(if is_wide { 107 } else { 95 }, thread),
            (M::ModuleMarker, _) => return whole(if is_wide { 108 } else { 96 }, thread),
            (_, Field::Half | Field::Displacement) => {}
            _ => return None,
        }
        // Most relocations for a halfword come in fours, and in pairs for a displacement: whole, low, high, adjusted.
        let families = [
            ([M::None, M::Low, M::PlainHigh, M::High], ADDR16, ADDR16_DS, Is::NONE),
            ([M::Toc, M::TocLow, M::TocPlainHigh, M::TocHigh], 47, 63, Is::NONE),
            ([M::Got, M::GotLow, M::GotPlainHigh, M::GotHigh], 14, 58, got),
            ([M::Thread, M::ThreadLow, M::ThreadPlainHigh, M::ThreadHigh], 69, 95, thread),
            ([M::Module, M::ModuleLow, M::ModulePlainHigh, M::ModuleHigh], 74, 101, thread),
            ([M::GotDynamic, M::GotDynamicLow, M::GotDynamicHigh, M::GotDynamicHigh], 79, 0, thread),
            ([M::GotModule, M::GotModuleLow, M::GotModuleHigh, M::GotModuleHigh], 83, 0, thread),
            ([M::GotThread, M::GotThreadLow, M::GotThreadHigh, M::GotThreadHigh], 87, 87, thread),
            ([M::Higher, M::HigherAdjusted, M::Highest, M::HighestAdjusted], 39, 0, Is::NONE),
        ];
        let (number, flags) = match modifier {
            M::RelativeLow if field == Field::Half => (REL16 + 1, Is::RELATIVE),
            M::RelativeHigh if field == Field::Half => (REL16 + 3, Is::RELATIVE),
            _ => {
                let (members, half, displacement, flags) =
                    families.into_iter().find(|row| row.0.contains(&modifier))?;
                let member = members.iter().rposition(|&member| member == modifier)? as u32;
                match field {
                    _ if !is_wide && matches!(half, 39 | 47) => return None,
                    Field::Half if is_distance && half == ADDR16 => (REL16 + member, Is::RELATIVE),
                    _ if is_distance => return None,
                    Field::Half => (half + member, flags),
                    _ if is_wide && member < 2 && displacement != 0 => (displacement + member, flags),
                    _ => return None,
                }
            }
        };
        Some(Relocation { number, flags, offset: if self.is_big_endian { 2 } else { 0 } })
    }

    /// Records the relocation for a symbol that an instruction takes in `range`, and gives the field's bits.
    pub(super) fn relocate(
        &self,
        output: &mut Output<'_>,
        operand: Operand,
        minus: Option<Symbol>,
        range: &Immediate,
    ) -> Result<i64> {
        let modifier = (operand.kind == OperandKind::SYMBOL).then(|| Modifier::on(operand));
        let modifier = modifier.ok_or("an operand is neither a number nor a symbol")?;
        let suffix = modifier.spelling();
        let operand = got::entry_for(output, operand);
        let (modifier, minus) = match modifier {
            Modifier::Table => (Modifier::None, Some(output.external(got::START))),
            Modifier::TableHigh => (Modifier::High, Some(output.external(got::START))),
            Modifier::TableLow => (Modifier::Low, Some(output.external(got::START))),
            _ => (modifier, minus),
        };
        let relocation = self.relocation(modifier, Field::of(range), minus.is_some());
        let relocation = relocation.ok_or_else(|| format!("no relocation puts `symbol{suffix}` in this operand"))?;
        // The linker counts from the field, and these from the instruction.
        let is_from_here = matches!(modifier, Modifier::RelativeHigh | Modifier::RelativeLow);
        let addend = operand.value.wrapping_add(if is_from_here { relocation.offset.into() } else { 0 });
        output.relocate(relocation, Symbol(operand.id), minus, addend);
        let is_marker = matches!(modifier, Modifier::ThreadMarker | Modifier::RelativeThreadMarker);
        Ok(if is_marker { TABLE.registers[self.thread_pointer().index()].number.into() } else { 0 })
    }

    /// Sets `bits` in a halfword or a word of code.
    #[inline]
    fn fill(&self, field: &mut [u8], bits: i64) {
        let last = field.len() - 1;
        for (position, byte) in field.iter_mut().enumerate() {
            *byte |= (bits >> (8 * if self.is_big_endian { last - position } else { position })) as u8;
        }
    }

    #[inline]
    fn word_of_code(&self, output: &mut Output<'_>, bits: u64) {
        let word = bits as u32;
        output.data(&if self.is_big_endian { word.to_be_bytes() } else { word.to_le_bytes() });
    }
}

impl Encode for PowerPc {
    fn format(&self) -> ObjectFormat {
        ObjectFormat {
            machine: if self.is_64_bit { 21 } else { 20 },
            flags: if self.abi == Abi::ElfV2 { 2 } else { 0 },
            absolute: [0, ADDR16, 1, if self.is_64_bit { 38 } else { 0 }],
            relative: [0, REL16, 26, if self.is_64_bit { 44 } else { 0 }],
            stack_pointer: 1,
            return_address: 65,
            padding: format::d(24, 0, 0, 0) as u32,
            padding_size: 4,
            ..ObjectFormat::default()
        }
    }

    #[inline]
    fn encode(&self, output: &mut Output<'_>, row: Instruction, mut operands: &[Operand]) -> Result<()> {
        if row == instruction::INLINE_ASSEMBLY {
            let text = self.assembly_text(output, operands)?;
            return assemble(self, &self.style(), output, &text, operands);
        }
        if row == instruction::BL_TLS {
            // The linker wants the marker ahead of the call.
            self.relocate(output, operands[1], None, &immediate::FAR)?;
            operands = &operands[..1];
        }
        let is_prefixed = prefixes::is_prefixed(TABLE.row(row));
        if is_prefixed {
            prefixes::make_room(output);
        }
        let (bits, _) = TABLE.encode(row, operands, |operand, range| self.relocate(output, operand, None, range))?;
        if is_prefixed {
            let relative = if prefixes::is_relative(operands) { prefixes::RELATIVE } else { 0 };
            self.word_of_code(output, (bits | relative) >> 32);
        }
        self.word_of_code(output, bits);
        Ok(())
    }

    fn assemble(&self, output: &mut Output<'_>, text: &[u8]) -> Result<()> {
        assemble(self, &self.style(), output, text, &[])
    }

    fn apply(&self, number: u32, value: i64, bytes: &mut [u8]) -> Result<()> {
        if matches!(number, D34 | PCREL34) {
            let words = bytes.get_mut(..8).filter(|_| immediate::S34.fits(value));
            let (prefix, suffix) = words.ok_or_else(|| out_of_range(value))?.split_at_mut(4);
            self.fill(prefix, value >> 16 & 0x3_ffff);
            self.fill(suffix, value & 0xffff);
            return Ok(());
        }
        let (size, bits, fits) = match if number >= REL16 { number - REL16 + ADDR16 } else { number } {
            REL24 => (4, value & 0x3ff_fffc, immediate::FAR.fits(value)),
            REL14 => (4, value & 0xfffc, immediate::NEAR.fits(value)),
            ADDR16_DS => (2, value, immediate::DS.fits(value)),
            ADDR16_LO_DS => (2, value, value % 4 == 0),
            ADDR16 => (2, value, immediate::S16.fits(value)),
            4 => (2, value, true),
            5 => (2, value >> 16, true),
            6 => (2, value.wrapping_add(0x8000) >> 16, true),
            _ => return Err(format!("the relocation of type {number} needs an address").into()),
        };
        self.fill(bytes.get_mut(..size).filter(|_| fits).ok_or_else(|| out_of_range(value))?, bits);
        Ok(())
    }
}
