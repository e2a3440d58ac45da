//! The entries for the nodes that belong to no function's code: types, declarations, globals and abstract functions.

mod declarations;
mod types;

use gimli::constants as dw;
use tenon_ir::{DebugNode, Decoder, Field, MetadataId, NodeKind, Quantity};

pub(crate) use self::declarations::local_tag;
use crate::heads::Head;
use crate::stream::{Entry, Role, Writer};

/// A chain of typedefs and qualifiers is followed so far.
const LONGEST_CHAIN: usize = 64;

/// The bits of [`Field::Flags`].
pub(crate) mod flag {
    pub const ACCESS: u64 = 3;
    pub const DECLARATION: u64 = 1 << 2;
    pub const VIRTUAL: u64 = 1 << 5;
    pub const ARTIFICIAL: u64 = 1 << 6;
    pub const EXPLICIT: u64 = 1 << 7;
    pub const PROTOTYPED: u64 = 1 << 8;
    pub const VECTOR: u64 = 1 << 11;
    pub const STATIC_MEMBER: u64 = 1 << 12;
    pub const REFERENCE: u64 = 1 << 13;
    pub const RVALUE_REFERENCE: u64 = 1 << 14;
    pub const EXPORTS_SYMBOLS: u64 = 1 << 15;
    pub const BIT_FIELD: u64 = 1 << 19;
    pub const NO_RETURN: u64 = 1 << 20;
    pub const PASS_BY_VALUE: u64 = 1 << 22;
    pub const PASS_BY_REFERENCE: u64 = 1 << 23;
    pub const ENUM_CLASS: u64 = 1 << 24;
    pub const BIG_ENDIAN: u64 = 1 << 27;
    pub const LITTLE_ENDIAN: u64 = 1 << 28;
}

#[inline]
pub(crate) fn has(node: &DebugNode, flag: u64) -> bool {
    node.number(Field::Flags) & flag != 0
}

/// The tag of a node, which text leaves out if it is the `usual` one.
fn tag(node: &DebugNode, usual: dw::DwTag) -> dw::DwTag {
    u16::try_from(node.number(Field::Tag)).ok().filter(|&tag| tag != 0).map_or(usual, dw::DwTag)
}

/// What a type is another name for, or a qualified form of.
fn underlying(node: &DebugNode) -> Option<MetadataId> {
    let is_address = matches!(
        tag(node, dw::DW_TAG_null),
        dw::DW_TAG_pointer_type | dw::DW_TAG_reference_type | dw::DW_TAG_rvalue_reference_type | dw::DW_TAG_array_type
    );
    node.reference(Field::Type).filter(|_| !is_address)
}

/// The size of a type in bits, if it has a fixed one.
pub(crate) fn size_of(decoder: &mut Decoder<'_>, mut ty: Option<MetadataId>) -> Option<u64> {
    for _ in 0..LONGEST_CHAIN {
        let node = decoder.node(ty?)?;
        if let Some(Quantity::Constant(size @ 1..)) = decoder.quantity(&node, Field::Size) {
            return Some(size as u64);
        }
        ty = underlying(&node);
    }
    None
}

impl Writer<'_, '_> {
    /// Encodes all nodes that it has claimed, and those that they name in turn, and hands them over.
    pub fn encode_claimed(mut self) {
        while let Some(id) = self.pending.pop() {
            let start = self.batch.stream.mark();
            let begun = self.heads.recall(id).and_then(|head| self.local_entry(&head));
            let begun = begun.or_else(|| self.decoder.node(id).as_ref().and_then(|node| self.entry(id, node)));
            let (role, parent) = begun.unwrap_or_else(|| {
                self.begin(dw::DW_TAG_unspecified_type);
                (Role::Ordinary, None)
            });
            self.end();
            parent.into_iter().for_each(|parent| self.claim(parent));
            self.batch.entries.push(Entry { id, parent, role, excerpt: self.batch.stream.since(start) });
        }
        self.finish();
    }

    /// Begins the entry of a node, unless it has none. Gives its role and its parent.
    fn entry(&mut self, id: MetadataId, node: &DebugNode) -> Option<(Role, Option<MetadataId>)> {
        let (mut role, mut parent) = (Role::Ordinary, node.reference(Field::Scope));
        match node.kind {
            NodeKind::BasicType | NodeKind::StringType => self.basic_type(node),
            NodeKind::DerivedType => self.derived_type(node),
            NodeKind::CompositeType => self.composite_type(node),
            NodeKind::SubroutineType => self.subroutine_type(node),
            NodeKind::Subprogram => parent = self.abstract_function(node),
            NodeKind::GlobalVariable => {
                self.global_variable(id, node);
                role = Role::Static;
            }
            NodeKind::Namespace | NodeKind::Module | NodeKind::CommonBlock => self.namespace(node),
            NodeKind::ImportedEntity => self.import(node, true),
            NodeKind::CompileUnit => {
                self.unit(id, node);
                role = Role::Transparent;
            }
            NodeKind::File | NodeKind::LexicalBlockFile => role = Role::Transparent,
            _ => return self.local_entry(&Head::of(node)),
        }
        Some((role, parent))
    }

    /// The same, for the nodes in a function whose heads say all.
    fn local_entry(&mut self, head: &Head) -> Option<(Role, Option<MetadataId>)> {
        let role = match head.kind {
            NodeKind::LocalVariable | NodeKind::Label => {
                self.local(head);
                Role::Local(head.rank)
            }
            NodeKind::LexicalBlock => {
                self.begin(dw::DW_TAG_lexical_block);
                Role::Block
            }
            _ => return None,
        };
        Some((role, head.scope))
    }

    fn access(&mut self, node: &DebugNode) {
        let access = [dw::DwAccess(0), dw::DW_ACCESS_private, dw::DW_ACCESS_protected, dw::DW_ACCESS_public];
        self.number_unless_zero(
            dw::DW_AT_accessibility,
            access[(node.number(Field::Flags) & flag::ACCESS) as usize].0.into(),
        );
    }

    fn alignment(&mut self, node: &DebugNode) {
        self.aligned_to(node.number(Field::Align) / 8);
    }

    fn aligned_to(&mut self, bytes: u64) {
        if self.info.format.version >= 4 {
            self.number_unless_zero(dw::DW_AT_alignment, bytes);
        }
    }

    fn ty(&mut self, node: &DebugNode) {
        self.reference(dw::DW_AT_type, node.reference(Field::Type));
    }

    /// The constant `value`, if it is one, as the type `ty` has it.
    fn typed_constant(&mut self, name: dw::DwAt, value: Option<MetadataId>, ty: Option<MetadataId>) {
        let Some((number, bits)) = value.and_then(|value| self.decoder.integer(value)) else { return };
        let first = ty.and_then(|ty| self.decoder.node(ty));
        let chain = std::iter::successors(first, |node| self.decoder.node(underlying(node)?));
        let encoding = chain.take(LONGEST_CHAIN).last().map_or(0, |basic| basic.number(Field::Encoding));
        let is_signed = matches!(dw::DwAte(encoding as u8), dw::DW_ATE_signed | dw::DW_ATE_signed_char);
        self.constant(name, number, bits, !is_signed);
    }
}
