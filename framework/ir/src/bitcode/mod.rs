//! The reader for LLVM's bitcode, from version 3.8 on.
//!
//! Every block states its length, so the module pass leaps over function bodies, and a body leaps over its metadata.
//! Nothing is allocated for a size that a record claims before the file is known to be long enough to hold it.

mod attributes;
mod constants;
mod debug_nodes;
mod debug_records;
mod function;
mod instructions;
mod metadata;
mod module;
mod stream;
mod types;

pub(crate) use self::function::{Locals, read_body};
pub(crate) use self::metadata::{MetadataScratch, Nodes, Numbers, decode_metadata};
pub(crate) use self::module::read_module;
use self::stream::{BlockInfo, Extent};
use crate::builder::AttachmentKind;
use crate::error::ensure;
use crate::{Error, Result, TypeId, Value, limits};

const MAGIC: &[u8] = b"BC\xc0\xde";
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";

pub(crate) fn is_bitcode(source: &[u8]) -> bool {
    source.starts_with(MAGIC) || source.starts_with(WRAPPER_MAGIC)
}

/// The ids of blocks.
mod block {
    pub const BLOCK_INFO: u64 = 0;
    pub const MODULE: u64 = 8;
    pub const ATTRIBUTE_LISTS: u64 = 9;
    pub const ATTRIBUTE_GROUPS: u64 = 10;
    pub const CONSTANTS: u64 = 11;
    pub const FUNCTION: u64 = 12;
    pub const VALUE_NAMES: u64 = 14;
    pub const METADATA: u64 = 15;
    pub const ATTACHMENTS: u64 = 16;
    pub const TYPES: u64 = 17;
    pub const BUNDLE_TAGS: u64 = 21;
    pub const METADATA_KINDS: u64 = 22;
    pub const STRING_TABLE: u64 = 23;
    pub const SYNC_SCOPES: u64 = 26;
}

/// The module-level tables that the records of a body refer to by number.
#[derive(Default)]
pub(crate) struct Numbering {
    block_info: BlockInfo,
    types: Vec<TypeId>,
    /// The globals, and then the module's constants.
    values: Vec<Value>,
    attribute_lists: attributes::Lists,
    bodies: Vec<Extent>,
    metadata: metadata::Tables,
    /// The kinds of attachment that are not ignored.
    attachment_kinds: Vec<(u64, AttachmentKind)>,
    /// Their numbers modulo 64, as bits, which rules most others out without a search.
    attachment_bits: u64,
    bundle_tags: Vec<Vec<u8>>,
    sync_scopes: Vec<Vec<u8>>,
}

impl Numbering {
    /// The bytes of one function's block.
    pub fn body_size(&self, index: u32) -> usize {
        self.bodies.get(index as usize).map_or(0, |body| (body.end - body.start) as usize / 8)
    }

    /// How many strings and nodes the module has outside its functions.
    pub fn metadata_count(&self) -> usize {
        self.metadata.shared_count as usize
    }

    #[inline]
    fn ty(&self, number: u64) -> Result<TypeId> {
        entry(&self.types, number, "type").copied()
    }
}

/// The entry of a table that a record names.
#[inline]
fn entry<'a, T>(table: &'a [T], number: u64, what: &str) -> Result<&'a T> {
    usize::try_from(number).ok().and_then(|index| table.get(index)).ok_or_else(|| missing(what, number))
}

#[cold]
fn missing(what: &str, number: u64) -> Error {
    Error::new(format!("there is no {what} {number}"))
}

/// Checks that a table of this length may grow.
#[inline]
fn check_room(length: usize, what: &str) -> Result<()> {
    ensure!(length < limits::TABLE_ENTRIES, "there are more {what} than the limit of {}", limits::TABLE_ENTRIES);
    Ok(())
}

/// A signed number, which has its sign in the lowest bit.
#[inline]
fn signed(operand: u64) -> i64 {
    match operand {
        1 => i64::MIN,
        _ if operand & 1 == 0 => (operand >> 1) as i64,
        _ => -((operand >> 1) as i64),
    }
}

/// An alignment that is written as one more than its logarithm, or as 0 if there is none.
#[inline]
fn alignment_log2(operand: u64) -> Result<Option<u8>> {
    let log2 = operand.checked_sub(1).map(|log2| match log2 <= limits::ALIGNMENT.ilog2().into() {
        true => Ok(log2 as u8),
        false => crate::builder::alignment_log2(1 << log2.min(63)),
    });
    log2.transpose()
}

fn bytes(operands: &[u64]) -> Vec<u8> {
    operands.iter().map(|&operand| operand as u8).collect()
}
