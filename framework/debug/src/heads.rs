//! The few fields of a node that are asked for again and again. Inlining makes many functions name the same scopes and
//! variables, and a variable is first looked for in the code and then written.

use tenon_ir::{DebugNode, Decoder, Field, MetadataId, NodeKind};

use crate::entries::{flag, has};

/// At most so many are kept, and about one for so many bytes of the module.
const MOST_HEADS: usize = 2048;
const BYTES_FOR_EACH: usize = 512;

/// All of a variable or a label, and a part of any other node.
#[derive(Clone, Copy)]
pub(crate) struct Head {
    pub kind: NodeKind,
    pub is_artificial: bool,
    /// Parameters come first, in their order, and all else has the greatest rank.
    pub rank: u16,
    pub line: u32,
    /// In bytes.
    pub alignment: u32,
    pub scope: Option<MetadataId>,
    pub name: Option<MetadataId>,
    pub file: Option<MetadataId>,
    pub ty: Option<MetadataId>,
}

impl Head {
    pub fn of(node: &DebugNode) -> Self {
        Self {
            kind: node.kind,
            is_artificial: has(node, flag::ARTIFICIAL),
            rank: u16::try_from(node.number(Field::Index)).ok().filter(|&number| number != 0).unwrap_or(u16::MAX),
            line: node.number(Field::Line) as u32,
            alignment: (node.number(Field::Align) / 8) as u32,
            scope: node.reference(Field::Scope),
            name: node.reference(Field::Name),
            file: node.reference(Field::File),
            ty: node.reference(Field::Type),
        }
    }
}

/// The heads that a thread has decoded last, each in the slot that the low bits of its id name.
pub(crate) struct Heads(Vec<Option<(MetadataId, Option<Head>)>>);

impl Heads {
    pub fn new(metadata_limit: usize) -> Self {
        Self(vec![None; (metadata_limit / BYTES_FOR_EACH).clamp(16, MOST_HEADS).next_power_of_two()])
    }

    /// The head of a node, if that is kept.
    #[inline]
    pub fn recall(&self, id: MetadataId) -> Option<Head> {
        self.0[id.index() & (self.0.len() - 1)].filter(|slot| slot.0 == id)?.1
    }

    #[inline]
    pub fn get(&mut self, decoder: &mut Decoder<'_>, id: MetadataId) -> Option<Head> {
        let index = id.index() & (self.0.len() - 1);
        match &mut self.0[index] {
            Some((known, head)) if *known == id => *head,
            slot => slot.insert((id, decoder.head(id).as_ref().map(Head::of))).1,
        }
    }
}
