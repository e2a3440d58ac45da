//! Machine code, and the relocations that the psABI defines.

use tenon_sdk::{
    Encode, Instruction, ObjectFormat, Operand, Output, Relocation, RelocationFlags as Is, Result, ShortForm, Symbol,
    SymbolKind,
};
use tenon_x86_code::{Argument, Encoded, Field, op};

use super::lines::{Line, Sink};
use crate::X86;
use crate::operands::Modifier;
use crate::table::instruction;

pub(super) const R_64: u32 = 1;
pub(super) const R_PC32: u32 = 2;
pub(crate) const R_PLT32: u32 = 4;
pub(super) const R_GOTPCREL: u32 = 9;
pub(super) const R_32: u32 = 10;
pub(crate) const R_32S: u32 = 11;
pub(super) const R_16: u32 = 12;
pub(super) const R_PC16: u32 = 13;
pub(super) const R_8: u32 = 14;
pub(super) const R_PC8: u32 = 15;
const R_TLSGD: u32 = 19;
const R_TLSLD: u32 = 20;
const R_DTPOFF32: u32 = 21;
const R_GOTTPOFF: u32 = 22;
const R_TPOFF32: u32 = 23;
pub(super) const R_PC64: u32 = 24;
pub(super) const R_GOTOFF64: u32 = 25;
pub(super) const R_GOT64: u32 = 27;
pub(super) const R_GOTPC64: u32 = 29;
pub(crate) const R_GOTPCRELX: u32 = 41;
pub(crate) const R_REX_GOTPCRELX: u32 = 42;
/// Plus its length: a whole branch to a label of the same function. The host always resolves it, so no linker sees this.
const LOCAL_BRANCH: u32 = 0x100;

const THREAD_LOCAL: Is = Is::NEEDS_SYMBOL.with(Is::THREAD_LOCAL);

pub(super) struct Encoder<'e, 'o>(pub &'e mut Output<'o>);

impl Encoder<'_, '_> {
    fn relocate(&mut self, line: &Line, encoded: &Encoded, field: Field, symbol: Operand) {
        let (modifier, is_target) = (Modifier::on(symbol), line.instruction().arguments == [Argument::Target]);
        let (number, flags) = match modifier {
            Modifier::None if is_target => (R_PLT32, Is::RELATIVE),
            Modifier::None if field.size == 8 => (R_64, Is::NONE),
            Modifier::None => (if field.is_signed { R_32S } else { R_32 }, Is::NONE),
            Modifier::Relative => (R_PC32, Is::RELATIVE),
            Modifier::Plt => (R_PLT32, Is::NEEDS_SYMBOL),
            Modifier::Got if ![op!(mov), op!(call), op!(jmp)].contains(&line.mnemonic) => {
                (R_GOTPCREL, Is::NEEDS_SYMBOL)
            }
            Modifier::Got => (if encoded.has_rex { R_REX_GOTPCRELX } else { R_GOTPCRELX }, Is::NEEDS_SYMBOL),
            Modifier::FromGot => (R_GOTOFF64, Is::NEEDS_SYMBOL),
            Modifier::InGot => (R_GOT64, Is::NEEDS_SYMBOL),
            Modifier::Table => (R_GOTPC64, Is::NEEDS_SYMBOL),
            Modifier::GeneralDynamic => (R_TLSGD, THREAD_LOCAL),
            Modifier::LocalDynamic => (R_TLSLD, THREAD_LOCAL),
            Modifier::InitialExec => (R_GOTTPOFF, THREAD_LOCAL),
            Modifier::LocalExec => (R_TPOFF32, THREAD_LOCAL),
            Modifier::InImage => (R_DTPOFF32, THREAD_LOCAL),
        };
        // A distance counts from the end of the instruction.
        let rest = if is_target || modifier.is_relative() { encoded.length - field.offset } else { 0 };
        // As assemblers have it, that to the table counts from its start.
        let before = if modifier == Modifier::Table { field.offset } else { 0 };
        self.0.relocate(
            Relocation { number, flags, offset: field.offset },
            symbol.as_symbol(),
            None,
            symbol.value + i64::from(before) - i64::from(rest),
        );
    }

    fn branch_locally(&mut self, encoded: &Encoded, label: Symbol) {
        let whole = Relocation { number: LOCAL_BRANCH + u32::from(encoded.length), flags: Is::RELATIVE, offset: 0 };
        self.0.relocate(whole, label, None, 0);
        let opcode = if encoded.length == 5 { 0xeb } else { encoded.bytes[1] - 0x10 };
        let bytes = u64::from(opcode).to_le_bytes();
        self.0.offer_short_form(ShortForm {
            relocation: LOCAL_BRANCH + 2,
            range: 127,
            bytes,
            size: 2,
            long_size: encoded.length,
        });
    }
}

impl<'o> Sink<'o> for Encoder<'_, 'o> {
    #[inline]
    fn output(&mut self) -> &mut Output<'o> {
        self.0
    }

    fn write(&mut self, line: &Line) -> Result<()> {
        let encoded = &mut { Encoded::EMPTY };
        line.instruction().encode_into(encoded).map_err(|error| error.to_string())?;
        if let Some(field) = encoded.displacement {
            let symbol = line.displacement.as_symbol();
            if symbol.kind() == SymbolKind::LABEL
                && line.instruction().arguments == [Argument::Target]
                && line.mnemonic != op!(call)
            {
                self.branch_locally(encoded, symbol);
            } else {
                self.relocate(line, encoded, field, line.displacement);
            }
        }
        if let Some(field) = encoded.immediate {
            self.relocate(line, encoded, field, line.immediate);
        }
        self.0.data(&encoded.bytes[..encoded.length.into()]);
        Ok(())
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.0.data(bytes);
    }

    fn define(&mut self, label: Symbol) {
        self.0.define(label);
    }
}

impl Encode for X86 {
    fn format(&self) -> ObjectFormat {
        ObjectFormat {
            machine: 62,
            absolute: [R_8, R_16, R_32, R_64],
            relative: [R_PC8, R_PC16, R_PC32, R_PC64],
            stack_pointer: 7,
            return_address: 16,
            pushed_bytes: 8,
            padding: 0x90,
            padding_size: 1,
            ..ObjectFormat::default()
        }
    }

    fn encode(&self, output: &mut Output<'_>, row: Instruction, operands: &[Operand]) -> Result<()> {
        if row == instruction::ASSEMBLY {
            let text = self.assembly_text(output, operands)?;
            return self.assemble_text(output, &text, operands);
        }
        self.write_lines(&mut Encoder(output), row, operands)
    }

    fn assemble(&self, output: &mut Output<'_>, text: &[u8]) -> Result<()> {
        self.assemble_text(output, text, &[])
    }

    fn apply(&self, number: u32, value: i64, bytes: &mut [u8]) -> Result<()> {
        let (start, size, value) = match number {
            R_PC8 => (0, 1, value),
            R_PC16 => (0, 2, value),
            R_PC32 | R_PLT32 | R_32S => (0, 4, value),
            R_PC64 | R_64 => (0, 8, value),
            // These take a number with or without a sign.
            R_8 => (0, 1, u8::try_from(value).map_or(value, |value| (value as i8).into())),
            R_16 => (0, 2, u16::try_from(value).map_or(value, |value| (value as i16).into())),
            R_32 => (0, 4, u32::try_from(value).map_or(value, |value| (value as i32).into())),
            LOCAL_BRANCH.. => {
                let length = (number - LOCAL_BRANCH) as usize;
                let size = if length == 2 { 1 } else { 4 };
                (length - size, size, value - length as i64)
            }
            _ => return Err(format!("relocation {number} cannot be applied before linking").into()),
        };
        if !matches!(value >> (8 * size - 1), 0 | -1) {
            return Err(format!("a distance of {value} bytes does not fit in {} bits", 8 * size).into());
        }
        bytes[start..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
        Ok(())
    }
}
