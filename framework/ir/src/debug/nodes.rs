//! The nodes of debug information, in one form for text and bitcode.

use std::borrow::Cow;

use super::{Location, SourceFile};
use crate::module::Format;
use crate::{Body, LocationId, MetadataId, Module, bitcode, text};

crate::instruction::keywords! {
    /// The kind of a debug node.
    NodeKind {
        Location "DILocation", DerivedType "DIDerivedType", LocalVariable "DILocalVariable",
        Subprogram "DISubprogram", LexicalBlock "DILexicalBlock", CompositeType "DICompositeType",
        SubroutineType "DISubroutineType", Enumerator "DIEnumerator", TemplateType "DITemplateTypeParameter",
        TemplateValue "DITemplateValueParameter", Namespace "DINamespace", BasicType "DIBasicType", File "DIFile",
        LexicalBlockFile "DILexicalBlockFile", Subrange "DISubrange", GenericSubrange "DIGenericSubrange",
        GlobalVariable "DIGlobalVariable", GlobalVariableExpression "DIGlobalVariableExpression",
        ImportedEntity "DIImportedEntity", Label "DILabel", Module "DIModule", StringType "DIStringType",
        CommonBlock "DICommonBlock", CompileUnit "DICompileUnit", Expression "DIExpression",
    }
}

macro_rules! fields {
    ($($field:ident $($name:literal)+,)*) => {
        /// A field of a debug node. Fields that play one part in different kinds of node are one.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Field {
            $($(#[doc = concat!("`", $name, "`")])+ $field,)*
        }

        impl Field {
            /// Every field.
            pub const ALL: &[Self] = &[$(Self::$field),*];

            pub(crate) fn from_name(name: &[u8]) -> Option<Self> {
                match std::str::from_utf8(name).ok()? {
                    $($($name)|+ => Some(Self::$field),)*
                    _ => None,
                }
            }
        }
    };
}

fields! {
    Tag "tag", Name "name" "filename" "producer", LinkageName "linkageName", Directory "directory", Scope "scope",
    File "file", Line "line", Column "column", InlinedAt "inlinedAt", Type "type" "baseType", Size "size",
    Align "align", Offset "offset", Flags "flags", SubprogramFlags "spFlags", Encoding "encoding" "cc",
    Value "value" "extraData" "expr", AddressSpace "dwarfAddressSpace", Elements "elements" "types" "retainedNodes",
    ContainingType "containingType" "vtableHolder", TemplateParameters "templateParams",
    Discriminator "discriminator", DataLocation "dataLocation" "stringLocationExpression", Associated "associated",
    Allocated "allocated", Rank "rank", Count "count" "stringLength", LengthExpression "stringLengthExpression",
    LowerBound "lowerBound", UpperBound "upperBound", Stride "stride", Entity "entity" "var",
    Declaration "declaration", Unit "unit", ScopeLine "scopeLine", Index "arg" "virtualIndex", IsLocal "isLocal",
    IsDefinition "isDefinition", IsUnsigned "isUnsigned", IsDefault "defaulted" "exportSymbols" "isDecl",
    IsOptimized "isOptimized", Language "language", EmissionKind "emissionKind", Enums "enums",
    RetainedTypes "retainedTypes", Globals "globals", Imports "imports",
}

/// A debug node: its fields are numbers or references, and one that is `null` is absent.
///
/// An enumerator has the high half of its value as its [`Field::UpperBound`].
#[derive(Clone, Debug)]
pub struct DebugNode {
    /// Its kind.
    pub kind: NodeKind,
    /// Which fields are numbers, and which are references, a bit for each.
    pub(crate) numbers: u64,
    pub(crate) references: u64,
    /// Where in the values each of those is, and how many of the values are taken. So a record of bitcode is copied as it is.
    pub(crate) positions: [u8; Field::ALL.len()],
    pub(crate) count: u8,
    /// A reference is one more than a number that `ids` knows, or zero for none.
    pub(crate) values: [u64; Self::MOST_FIELDS],
    pub(crate) ids: bitcode::Numbers,
}

impl DebugNode {
    /// No kind of node has more. Any further ones read as absent.
    pub(crate) const MOST_FIELDS: usize = 24;

    #[inline]
    pub(crate) fn new(kind: NodeKind) -> Self {
        Self {
            kind,
            numbers: 0,
            references: 0,
            positions: [0; _],
            count: 0,
            values: [0; _],
            ids: bitcode::Numbers::IDS,
        }
    }

    #[inline]
    fn set(&mut self, field: Field, value: u64, is_reference: bool) {
        let Some(place) = self.values.get_mut(usize::from(self.count)) else { return };
        (*place, self.positions[field as usize]) = (value, self.count);
        self.count += 1;
        let (own, other) = match is_reference {
            true => (&mut self.references, &mut self.numbers),
            false => (&mut self.numbers, &mut self.references),
        };
        *own |= 1 << field as u8;
        *other &= !(1 << field as u8);
    }

    #[inline]
    pub(crate) fn set_number(&mut self, field: Field, number: u64) {
        self.set(field, number, false);
    }

    /// For a node that [`Self::new`] has made.
    #[inline]
    pub(crate) fn set_reference(&mut self, field: Field, id: MetadataId) {
        self.set(field, u64::from(id.0) + 1, true);
    }

    #[inline]
    fn value(&self, field: Field, among: u64) -> Option<u64> {
        (among >> field as u8 & 1 != 0).then(|| self.values[usize::from(self.positions[field as usize])])
    }

    /// The number in a field, if it has one.
    #[inline]
    pub fn stated(&self, field: Field) -> Option<u64> {
        self.value(field, self.numbers)
    }

    /// The number in a field, or zero.
    #[inline]
    pub fn number(&self, field: Field) -> u64 {
        self.stated(field).unwrap_or(0)
    }

    /// The node or string that a field names.
    #[inline]
    pub fn reference(&self, field: Field) -> Option<MetadataId> {
        self.ids.optional(self.value(field, self.references)?)
    }
}

/// A size, an offset or a bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// A number.
    Constant(i64),
    /// What gives it at run time: a variable or an expression.
    Node(MetadataId),
}

/// Decodes a module's metadata, with scratch memory that it reuses. It keeps no results.
pub struct Decoder<'m> {
    module: &'m Module<'m>,
    scratch: bitcode::MetadataScratch<'m>,
}

impl Module<'_> {
    /// A decoder of the module's metadata, that of its functions included.
    pub fn decoder(&self) -> Decoder<'_> {
        Decoder { module: self, scratch: Default::default() }
    }

    /// Whether equal strings of metadata have one id. LLVM writes each only once in bitcode.
    pub fn has_unique_strings(&self) -> bool {
        matches!(self.format, Format::Bitcode(_))
    }

    /// All metadata has an [index](MetadataId::index) below this.
    pub fn metadata_limit(&self) -> usize {
        match &self.format {
            Format::Text(_) => self.source.len(),
            Format::Bitcode(numbering) => self.source.len() + numbering.metadata_count(),
        }
    }
}

/// Calls the function of this name for the module's format.
macro_rules! by_format {
    ($decoder:ident.$function:ident($($argument:expr),*)) => {
        match &$decoder.module.format {
            Format::Text(symbols) => text::Nodes { source: $decoder.module.source, symbols }.$function($($argument),*),
            Format::Bitcode(numbering) => {
                let (module, scratch) = ($decoder.module, &mut $decoder.scratch);
                bitcode::Nodes { module, numbering, scratch }.$function($($argument),*)
            }
        }
    };
}

impl<'m> Decoder<'m> {
    /// A debug node. An expression has no fields.
    #[inline]
    pub fn node(&mut self, id: MetadataId) -> Option<DebugNode> {
        by_format!(self.node(id))
    }

    /// As [`Self::node`], and quicker, but a function may lack all fields except its scope, names, file, line and type, and a
    /// type all except those and its flags. Variables, labels and lexical blocks are whole.
    #[inline]
    pub fn head(&mut self, id: MetadataId) -> Option<DebugNode> {
        const OPERANDS: usize = 11;
        self.scratch.limit(OPERANDS);
        let node = self.node(id);
        self.scratch.limit(usize::MAX);
        node
    }

    /// A location that an instruction or a debug record of `body` has.
    #[inline]
    pub fn location(&mut self, body: &Body, id: LocationId) -> Option<Location> {
        match id.own_index() {
            Some(index) => body.code.debug.locations.get(index).copied(),
            None => by_format!(self.location(MetadataId(id.0))),
        }
    }

    /// A string, or nothing.
    #[inline]
    pub fn string(&mut self, id: MetadataId) -> Cow<'m, [u8]> {
        by_format!(self.string(id)).unwrap_or_default()
    }

    /// The elements of a tuple, or none.
    pub fn elements(&mut self, id: MetadataId) -> Vec<Option<MetadataId>> {
        by_format!(self.elements(id)).unwrap_or_default()
    }

    /// The operations of an expression, each followed by its arguments.
    pub fn expression(&mut self, id: MetadataId) -> Option<Vec<u64>> {
        let mut words = Vec::new();
        by_format!(self.expression(id, &mut words)).map(|()| words)
    }

    /// An integer constant of at most 128 bits, sign-extended, and its width.
    pub fn integer(&mut self, id: MetadataId) -> Option<(i128, u32)> {
        let (bits, width) = by_format!(self.integer(id))?;
        let unused = 128u32.checked_sub(width)?;
        Some(((bits as i128).unbounded_shl(unused).unbounded_shr(unused), width))
    }

    /// A field that may be a number, a constant or a node.
    #[inline]
    pub fn quantity(&mut self, node: &DebugNode, field: Field) -> Option<Quantity> {
        let Some(id) = node.reference(field) else {
            return node.stated(field).map(|number| Quantity::Constant(number as i64));
        };
        Some(self.integer(id).map_or(Quantity::Node(id), |(number, _)| Quantity::Constant(number as i64)))
    }

    /// A file.
    pub fn file(&mut self, id: MetadataId) -> Option<SourceFile> {
        let node = self.node(id).filter(|node| node.kind == NodeKind::File)?;
        let [directory, name] = [Field::Directory, Field::Name]
            .map(|field| node.reference(field).map_or_else(Vec::new, |id| self.string(id).into_owned()));
        Some(SourceFile { directory, name })
    }
}
