//! Metadata, decoded on demand. Nothing is cached here: a caller that asks twice about one id pays twice.
//!
//! Hints and debug information that cannot be decoded read as absent, since code is correct without them.

use smallvec::SmallVec;

use crate::body::Attachment;
use crate::{GlobalId, InstructionId, LocationId, MetadataId, Range, Result, View};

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

/// A place in a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    /// The line, or 0 for code that has none.
    pub line: u32,
    /// The column, or 0.
    pub column: u32,
    /// The lexical scope, for [`View::source_file`] and [`View::subprogram`].
    pub scope: MetadataId,
    /// The call that this code was inlined into. Bad input may make the chain a cycle, so bound a walk along it.
    pub inlined_at: Option<LocationId>,
}

/// A source file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SourceFile {
    /// The directory that a relative name starts from.
    pub directory: Vec<u8>,
    /// The name.
    pub name: Vec<u8>,
}

/// A function in the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subprogram {
    /// The node itself, which is the same for all scopes of one function.
    pub id: MetadataId,
    /// The name in the source.
    pub name: Vec<u8>,
    /// The mangled name, or empty.
    pub linkage_name: Vec<u8>,
    /// Its file, for [`View::file`].
    pub file: Option<MetadataId>,
    /// The line of its declarator.
    pub line: u32,
    /// The line where its body starts.
    pub scope_line: u32,
    /// Its compile unit, for [`View::compile_unit`].
    pub unit: Option<MetadataId>,
}

crate::instruction::keywords! {
    /// How much debug information a compile unit asks for.
    EmissionKind {
        NoDebug "NoDebug", FullDebug "FullDebug", LineTablesOnly "LineTablesOnly",
        DebugDirectivesOnly "DebugDirectivesOnly",
    }
}

/// A compile unit. The named metadata `llvm.dbg.cu` lists them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompileUnit {
    /// The main source file.
    pub file: SourceFile,
    /// The front end's name.
    pub producer: Vec<u8>,
    /// The `DW_LANG_*` number, or 0 if it is not known.
    pub language: u32,
    /// Whether the front end optimized.
    pub optimized: bool,
    /// How much debug information it asks for.
    pub emission_kind: EmissionKind,
}

/// The kinds of debug node that the readers decode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NodeKind {
    Location,
    File,
    Subprogram,
    LexicalBlock,
    CompileUnit,
}

/// The fields that are used of any debug node. Each kind fills those that it has.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct DebugNode {
    pub line: u32,
    pub column: u32,
    pub scope_line: u32,
    pub language: u32,
    pub emission_kind: u32,
    pub optimized: bool,
    pub scope: Option<MetadataId>,
    pub inlined_at: Option<MetadataId>,
    pub file: Option<MetadataId>,
    pub unit: Option<MetadataId>,
    /// A subprogram's name, a file's name or a unit's producer.
    pub name: Option<MetadataId>,
    /// A subprogram's linkage name or a file's directory.
    pub second_name: Option<MetadataId>,
}

/// The decoded attachments of an instruction whose metadata is out of reach.
#[derive(Clone)]
pub(crate) struct Hints {
    instruction: InstructionId,
    weights: Option<SmallVec<[u32; 2]>>,
    range: Option<Range>,
    unrolling_disabled: bool,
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
        self.module.decode_metadata(self.body, id)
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

    fn node(&self, id: MetadataId, kind: NodeKind) -> Option<DebugNode> {
        self.module.decode_node(self.body, id).filter(|found| found.0 == kind).map(|found| found.1)
    }

    /// Decodes a debug location.
    pub fn location(&self, id: LocationId) -> Option<Location> {
        let node = self.node(MetadataId(id.0), NodeKind::Location)?;
        let inlined_at = node.inlined_at.map(|id| LocationId(id.0));
        Some(Location { line: node.line, column: node.column, scope: node.scope?, inlined_at })
    }

    /// The file of a scope, a subprogram or a compile unit.
    pub fn source_file(&self, scope: MetadataId) -> Option<SourceFile> {
        self.file(self.file_node(scope)?)
    }

    /// The node that [`View::source_file`] decodes, which many scopes share.
    pub fn file_node(&self, scope: MetadataId) -> Option<MetadataId> {
        self.module.decode_node(self.body, scope)?.1.file
    }

    /// Decodes a file.
    pub fn file(&self, id: MetadataId) -> Option<SourceFile> {
        let file = self.node(id, NodeKind::File)?;
        Some(SourceFile { directory: self.string(file.second_name), name: self.string(file.name) })
    }

    /// The scope around a lexical block; none for a function.
    pub fn enclosing_scope(&self, scope: MetadataId) -> Option<MetadataId> {
        self.module.decode_node(self.body, scope).filter(|(kind, _)| *kind != NodeKind::Subprogram)?.1.scope
    }

    /// The function that a scope is or lies in.
    pub fn subprogram(&self, scope: MetadataId) -> Option<Subprogram> {
        const DEEPEST_SCOPE: usize = 4096;
        let mut id = scope;
        for _ in 0..DEEPEST_SCOPE {
            let (kind, node) = self.module.decode_node(self.body, id)?;
            if kind == NodeKind::Subprogram {
                let DebugNode { file, line, scope_line, unit, .. } = node;
                let (name, linkage_name) = (self.string(node.name), self.string(node.second_name));
                return Some(Subprogram { id, name, linkage_name, file, line, scope_line, unit });
            }
            id = node.scope?;
        }
        None
    }

    /// Decodes a compile unit.
    pub fn compile_unit(&self, id: MetadataId) -> Option<CompileUnit> {
        let node = self.node(id, NodeKind::CompileUnit)?;
        Some(CompileUnit {
            file: self.source_file(id)?,
            producer: self.string(node.name),
            language: node.language,
            optimized: node.optimized,
            emission_kind: *EmissionKind::ALL.get(node.emission_kind as usize)?,
        })
    }
}
