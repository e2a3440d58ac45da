//! A linker's part, for code that runs in the host's own process (psABI, "Relocation Types").

use tenon_sdk::{Encode, Patch, Placement, Reach, Relocate, Result};

use super::encode::{
    R_8, R_16, R_32, R_32S, R_64, R_GOT64, R_GOTOFF64, R_GOTPC64, R_GOTPCREL, R_GOTPCRELX, R_PC8, R_PC16, R_PC32,
    R_PC64, R_PLT32, R_REX_GOTPCRELX,
};
use crate::X86;

/// `jmp *0(%rip)`, and `ud2` to fill.
const STUB: [u8; 8] = [0xff, 0x25, 0, 0, 0, 0, 0x0f, 0x0b];

/// The type of the plain relocation that has the same field, and what goes in that.
fn field(patch: &Patch, at: Placement) -> Result<(u32, u64)> {
    let (Patch { number, symbol, entry, stub, .. }, place) = (*patch, at.address.wrapping_add(patch.offset));
    let (plain, to, from) = match number {
        R_8 | R_16 | R_32 | R_32S | R_64 => (number, symbol, 0),
        R_PLT32 if stub != 0 => (number, stub, place),
        R_PC8 | R_PC16 | R_PC32 | R_PC64 | R_PLT32 => (number, symbol, place),
        R_GOTPCREL | R_GOTPCRELX | R_REX_GOTPCRELX => (R_PC32, entry, place),
        R_GOT64 => (R_64, entry, at.table),
        R_GOTOFF64 => (R_64, symbol, at.table),
        R_GOTPC64 => (R_64, at.table, place),
        _ => return Err(format!("a relocation of type {number} needs the system's linker").into()),
    };
    Ok((plain, to.wrapping_sub(from).wrapping_add_signed(patch.addend)))
}

impl Relocate for X86 {
    fn reach(&self, number: u32) -> Result<Reach> {
        field(&Patch { number, ..Patch::default() }, Placement { address: 0, table: 0 })?;
        Ok(match number {
            R_PLT32 => Reach::CALL,
            R_GOTPCREL | R_GOTPCRELX | R_REX_GOTPCRELX | R_GOT64 => Reach::TABLE,
            _ => Reach::DIRECT,
        })
    }

    fn stub_size(&self) -> u32 {
        STUB.len() as u32
    }

    fn write_stub(&self, bytes: &mut [u8], at: Placement, entry: u64) -> Result<()> {
        bytes.copy_from_slice(&STUB);
        self.patch(bytes, at, &[Patch { offset: 2, number: R_GOTPCREL, addend: -4, entry, ..Patch::default() }], 0)
    }

    fn patch(&self, bytes: &mut [u8], at: Placement, patches: &[Patch], index: usize) -> Result<()> {
        let (number, value) = field(&patches[index], at)?;
        self.apply(number, value as i64, &mut bytes[patches[index].offset as usize..])
    }
}
