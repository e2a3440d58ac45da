//! ELF objects.
//!
//! Each worker fills a [`Part`] with its function's bytes, and settles the references that stay within the function.
//! Joining appends the parts' pieces to the module's sections in input order, and turns the references that are left
//! into numbers or relocations.

mod attempt;
mod file;
mod join;
mod memory;
mod part;
mod services;
mod shorten;
mod symbols;
mod unwind;

pub use memory::Memory;
pub(crate) use part::{Encoder, Part};
pub use services::{ASSEMBLE, RELAX};
use tenon_abi::{EncodeBox, ObjectFormat};

/// The most bytes that a section with contents may have, since it is held in memory.
const SECTION_LIMIT: u64 = 1 << 32;

/// How one module's object is encoded.
#[derive(Clone, Copy)]
pub(crate) struct Format<'a> {
    pub facts: ObjectFormat,
    pub encode: &'a EncodeBox,
    pub is_big_endian: bool,
    pub is_64_bit: bool,
}

impl Format<'_> {
    /// Stores as much of `number` as `bytes` hold.
    #[inline]
    fn store(&self, bytes: &mut [u8], number: u64) {
        bytes.copy_from_slice(&number.to_le_bytes()[..bytes.len()]);
        if self.is_big_endian {
            bytes.reverse();
        }
    }
}
