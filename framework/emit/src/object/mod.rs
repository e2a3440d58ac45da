//! ELF objects.
//!
//! Each worker fills a [`Part`] with its function's bytes, and settles the references that stay within the function.
//! Joining places the parts' pieces in the module's sections in input order, and turns the references that are left into
//! numbers or relocations. The bytes are then copied once, from the pieces to the file.

mod attempt;
mod buffers;
mod encodings;
mod file;
mod image;
mod join;
mod layout;
mod memory;
mod part;
mod records;
mod services;
mod shorten;
mod symbols;
mod tables;
mod unwind;

pub(crate) use buffers::Buffers;
pub(crate) use encodings::Encodings;
pub use memory::Memory;
pub(crate) use part::{Encoder, Part};
pub use services::{ASSEMBLE, RELAX};
pub(crate) use shorten::Savings;
pub(crate) use tables::Table;
use tenon_abi::{EncodeBox, FinishBox, ObjectFormat};

/// The most bytes that a section with contents may have, since it is held in memory.
const SECTION_LIMIT: u64 = 1 << 32;

/// How one module's object is encoded.
#[derive(Clone, Copy)]
pub(crate) struct Format<'a> {
    pub facts: ObjectFormat,
    pub encode: &'a EncodeBox,
    pub finish: Option<&'a FinishBox>,
    pub is_big_endian: bool,
    pub is_64_bit: bool,
}

impl Format<'_> {
    /// Fills `bytes`, which are zeros, with instructions that do nothing.
    fn pad(&self, bytes: &mut [u8]) -> Result<(), String> {
        let filled =
            self.finish.filter(|_| !bytes.is_empty()).map(|finish| finish.pad((&mut *bytes).into()).into_result());
        let step = usize::from(self.facts.padding_size);
        if filled.transpose()? != Some(true) && (1..=4).contains(&step) {
            bytes.rchunks_exact_mut(step).for_each(|at| self.store(at, self.facts.padding.into()));
        }
        Ok(())
    }

    /// Stores as much of `number` as `bytes` hold.
    #[inline]
    fn store(&self, bytes: &mut [u8], number: u64) {
        bytes.copy_from_slice(&number.to_le_bytes()[..bytes.len()]);
        if self.is_big_endian {
            bytes.reverse();
        }
    }
}
