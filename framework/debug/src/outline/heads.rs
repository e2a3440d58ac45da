//! What an outline needs of the nodes of scopes, variables and labels. Inlining makes many functions ask for the same ones.

use tenon_ir::{Decoder, Field, MetadataId, NodeKind};

use crate::entries::rank;

/// At most so many are kept, and about one for so many bytes of the module.
const MOST_HEADS: usize = 4096;
const BYTES_FOR_EACH: usize = 512;

#[derive(Clone, Copy)]
pub(super) struct Head {
    pub kind: NodeKind,
    pub rank: u16,
    pub scope: Option<MetadataId>,
    pub file: Option<MetadataId>,
    pub ty: Option<MetadataId>,
}

/// The heads that a thread has decoded last, each in the slot that the low bits of its id name.
pub(super) struct Heads(Vec<Option<(MetadataId, Option<Head>)>>);

impl Heads {
    pub fn new(metadata_limit: usize) -> Self {
        Self(vec![None; (metadata_limit / BYTES_FOR_EACH).clamp(16, MOST_HEADS).next_power_of_two()])
    }

    #[inline]
    pub fn get(&mut self, decoder: &mut Decoder<'_>, id: MetadataId) -> Option<Head> {
        let index = id.index() & (self.0.len() - 1);
        match &mut self.0[index] {
            Some((known, head)) if *known == id => *head,
            slot => slot.insert((id, decode(decoder, id))).1,
        }
    }
}

fn decode(decoder: &mut Decoder<'_>, id: MetadataId) -> Option<Head> {
    let node = decoder.head(id);
    let node = node.as_ref()?;
    let [scope, file, ty] = [Field::Scope, Field::File, Field::Type].map(|field| node.reference(field));
    Some(Head { kind: node.kind, rank: rank(node), scope, file, ty })
}
