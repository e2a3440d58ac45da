//! Metadata, decoded on demand. Nothing is cached here: a caller that asks twice about one id pays twice.
//!
//! A hint that cannot be decoded reads as absent, since code is correct without it.

use smallvec::SmallVec;

use crate::body::Attachment;
use crate::{GlobalId, InstructionId, MetadataId, Range, Result, View};

/// One level of a piece of metadata.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Metadata {
    /// `!{...}`. A `null` element is `None`.
    Tuple(Vec<Option<MetadataId>>),
    /// `!"..."`
    String(Vec<u8>),
    /// An integer constant of at most 64 bits, zero-extended.
    Integer {
        /// Its value.
        value: u64,
        /// The width of its type.
        bits: u32,
    },
    /// The address of a global.
    Global(GlobalId),
    /// Debug information, or any other constant.
    Other,
}

/// The decoded attachments of an instruction whose metadata is out of reach.
#[derive(Clone)]
pub(crate) struct Hints {
    pub instruction: InstructionId,
    pub weights: Option<SmallVec<[u32; 2]>>,
    pub range: Option<Range>,
    pub unrolling_disabled: bool,
}

impl View<'_> {
    /// Decodes all of the body's attachments.
    pub(crate) fn decode_hints(&self) -> Vec<Hints> {
        let decode = |id| Hints {
            instruction: id,
            weights: self.branch_weights(id),
            range: self.range(id),
            unrolling_disabled: self.is_unrolling_disabled(id),
        };
        self.body.code.attachments.iter().map(|entry| decode(entry.0)).collect()
    }

    fn hints(&self, id: InstructionId) -> Option<&Hints> {
        let hints = &self.body.code.hints;
        hints.binary_search_by_key(&id, |hints| hints.instruction).ok().map(|index| &hints[index])
    }

    /// Decodes one level of a piece of metadata.
    pub fn metadata(&self, id: MetadataId) -> Result<Metadata> {
        self.module.decode_metadata(id)
    }

    /// Decodes the elements of a tuple, as `!nvvm.annotations` needs. `null` reads as [`Metadata::Other`], and
    /// metadata that is no tuple has no elements.
    pub fn tuple(&self, id: MetadataId) -> Result<Vec<Metadata>> {
        let Metadata::Tuple(elements) = self.metadata(id)? else { return Ok(Vec::new()) };
        elements.into_iter().map(|element| element.map_or(Ok(Metadata::Other), |id| self.metadata(id))).collect()
    }

    fn string(&self, id: Option<MetadataId>) -> Vec<u8> {
        match id.map(|id| self.metadata(id)) {
            Some(Ok(Metadata::String(bytes))) => bytes,
            _ => Vec::new(),
        }
    }

    fn attached(&self, id: InstructionId, kind: Attachment) -> Option<Vec<Metadata>> {
        let attachments = &self.body.code.attachments;
        let from = &attachments[attachments.partition_point(|entry| entry.0 < id)..];
        let entry = from.iter().take_while(|entry| entry.0 == id).find(|entry| entry.1 == kind)?;
        self.tuple(entry.2).ok()
    }

    /// The `!prof` weights of a terminator, one for each of its successors in their order, or the two of a `select`.
    pub fn branch_weights(&self, id: InstructionId) -> Option<SmallVec<[u32; 2]>> {
        if let Some(hints) = self.hints(id) {
            return hints.weights.clone();
        }
        let elements = self.attached(id, Attachment::Profile)?;
        let weights: SmallVec<_> = (elements.iter())
            .filter_map(|element| match *element {
                Metadata::Integer { value, .. } => Some(value.try_into().unwrap_or(u32::MAX)),
                _ => None,
            })
            .collect();
        let successors = self.body.operands(id).iter().filter(|operand| operand.as_block().is_some()).count();
        let expected = if self.body.instruction(id).opcode.is_terminator() { successors } else { 2 };
        let named = matches!(elements.first(), Some(Metadata::String(name)) if name == b"branch_weights");
        (named && weights.len() == expected).then_some(weights)
    }

    /// The range of a load's or a call's result, from its `range` attribute or a `!range` of one interval.
    pub fn range(&self, id: InstructionId) -> Option<Range> {
        if let Some(hints) = self.hints(id) {
            return hints.range;
        }
        let is_call = self.body.instruction(id).opcode.is_call();
        is_call.then(|| self.call(id).attributes.result().range).flatten().or_else(|| {
            match self.attached(id, Attachment::Range)?[..] {
                [Metadata::Integer { value: low, bits }, Metadata::Integer { value: high, .. }] => {
                    Range::new(bits.into(), low, high)
                }
                _ => None,
            }
        })
    }

    /// Whether the `!llvm.loop` of a loop's back edge forbids unrolling, or asks for a count of 1.
    pub fn is_unrolling_disabled(&self, terminator: InstructionId) -> bool {
        if let Some(hints) = self.hints(terminator) {
            return hints.unrolling_disabled;
        }
        let disables = |property: &Metadata| match property {
            Metadata::Tuple(elements) => match (&self.string(elements.first().copied().flatten())[..], &elements[..]) {
                (b"llvm.loop.unroll.disable", _) => true,
                (b"llvm.loop.unroll.count", &[_, Some(count)]) => {
                    matches!(self.metadata(count), Ok(Metadata::Integer { value: 1, .. }))
                }
                _ => false,
            },
            _ => false,
        };
        self.attached(terminator, Attachment::Loop).is_some_and(|properties| properties.iter().any(disables))
    }
}
