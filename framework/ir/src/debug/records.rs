//! What a body says of its variables and labels. The records are no instructions, so they cannot change the code.

use crate::ids::Span;
use crate::{Body, InstructionId, Location, LocationId, MetadataId, Value};

/// The operations of an expression. Those that DWARF has keep their numbers, and LLVM's own are named here.
pub mod operation {
    use gimli::constants as dw;

    /// `DW_OP_deref`
    pub const DEREF: u64 = dw::DW_OP_deref.0 as u64;
    /// It describes only the bits of its variable from its first argument on, as many as its second says.
    pub const FRAGMENT: u64 = 0x1000;
    /// Converts to a width and an encoding.
    pub const CONVERT: u64 = 0x1001;
    /// Says how the pointer is tagged, and changes nothing.
    pub const TAG_OFFSET: u64 = 0x1002;
    /// Pushes the operand with this number. An expression without it starts with its one operand.
    pub const ARGUMENT: u64 = 0x1005;
    /// Takes the bits from an offset on, as many as its second argument says, and extends their sign.
    pub const SIGNED_BITS: u64 = 0x1006;
    /// The same, but extends them with zeros.
    pub const UNSIGNED_BITS: u64 = 0x1007;
    /// Stands for what a reader could not decode.
    pub const UNKNOWN: u64 = u64::MAX;

    /// Each operation of an expression, with its arguments. One that is cut short is [`UNKNOWN`].
    pub fn split(mut words: &[u64]) -> impl Iterator<Item = (u64, &[u64])> + Clone {
        std::iter::from_fn(move || {
            let operation = *words.split_off_first()?;
            let count = match u8::try_from(operation).map(dw::DwOp) {
                Ok(dw::DW_OP_constu | dw::DW_OP_consts | dw::DW_OP_plus_uconst | dw::DW_OP_deref_size) => 1,
                Ok(dw::DW_OP_xderef_size | dw::DW_OP_pick) => 1,
                Ok(_) => 0,
                Err(_) if matches!(operation, FRAGMENT | CONVERT | SIGNED_BITS | UNSIGNED_BITS) => 2,
                Err(_) => 1,
            };
            Some(words.split_off(..count).map_or((UNKNOWN, &[][..]), |arguments| (operation, arguments)))
        })
    }

    /// An expression without its fragment, and the offset and size of that.
    pub fn without_fragment(words: &[u64]) -> (&[u64], Option<[u64; 2]>) {
        match split(words).last() {
            Some((FRAGMENT, &[offset, size])) => (&words[..words.len() - 3], Some([offset, size])),
            _ => (words, None),
        }
    }
}

/// What a [`DebugRecord`] says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordKind {
    /// From here on the variable has this value.
    Value,
    /// The variable is at this address, wherever it is in scope.
    Declare,
    /// The label is here.
    Label,
}

/// One `#dbg_` record, or a call of the intrinsic that did its job.
#[derive(Clone, Copy, Debug)]
pub struct DebugRecord {
    /// The instruction that it stands before.
    pub before: InstructionId,
    /// What it says.
    pub kind: RecordKind,
    /// Its variable or label.
    pub variable: MetadataId,
    /// Its location, which tells the inlined call that the variable belongs to.
    pub location: Option<LocationId>,
    pub(crate) expression: Span,
    pub(crate) operands: Span,
}

/// What a `#dbg_assign` has beyond a value.
#[derive(Clone, Copy)]
pub(crate) struct Assignment {
    /// Its position among the records.
    pub record: usize,
    /// The `!DIAssignID` of the instructions that make the assignment in memory.
    pub link: MetadataId,
    pub address: Span,
    pub expression: Span,
}

/// A body's debug information.
#[derive(Clone, Default)]
pub(crate) struct DebugCode {
    /// The `!dbg` attachments of the global that is read: for a function, its subprogram.
    pub attachments: Vec<MetadataId>,
    /// Sorted by instruction.
    pub records: Vec<DebugRecord>,
    pub operands: Vec<Value>,
    /// The words of the records' expressions.
    pub words: Vec<u64>,
    /// The locations that are no metadata nodes.
    pub locations: Vec<Location>,
    /// These two are kept only until the body is read to its end.
    pub assignments: Vec<Assignment>,
    pub links: Vec<(MetadataId, InstructionId)>,
}

impl DebugCode {
    pub fn clear(&mut self) {
        self.attachments.clear();
        self.records.clear();
        self.operands.clear();
        self.words.clear();
        self.locations.clear();
        self.assignments.clear();
        self.links.clear();
    }

    /// Adds a location. As the call that others are inlined at, it differs from every other.
    #[inline]
    pub fn add_location(&mut self, location: Location) -> LocationId {
        self.locations.push(location);
        LocationId::own(self.locations.len() - 1)
    }
}

impl Body {
    /// The function's `!dbg` attachment.
    pub fn subprogram(&self) -> Option<MetadataId> {
        self.code.debug.attachments.first().copied()
    }

    /// Its debug records, in the order of the code. Assignments have become values and declarations.
    #[inline]
    pub fn debug_records(&self) -> &[DebugRecord] {
        &self.code.debug.records
    }

    /// The operands of a record. If it has none, or one is undefined, its variable has no value. Nothing verifies that
    /// an operand's definition comes first.
    #[inline]
    pub fn debug_operands(&self, record: &DebugRecord) -> &[Value] {
        &self.code.debug.operands[record.operands.range()]
    }

    /// The expression of a record, for [`operation::split`].
    #[inline]
    pub fn debug_expression(&self, record: &DebugRecord) -> &[u64] {
        &self.code.debug.words[record.expression.range()]
    }
}
