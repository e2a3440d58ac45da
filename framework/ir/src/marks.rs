//! The rare properties and metadata attachments of a global that change what is emitted for it.

use crate::error::bail;
use crate::{GlobalId, Metadata, MetadataId, Result, View};

/// What they say of one global. A function that has a body has some in [`Body::marks`](crate::Body::marks).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    /// `!associated`: the linker keeps it only while it keeps this other global.
    pub associated: Option<GlobalId>,
    /// `!kcfi_type`: the word that a checked call finds in front of the function.
    pub kcfi_type: Option<u32>,
    /// `!func_sanitize`: the signature and the hash of its type, which lie in front of the function.
    pub sanitizer_words: Option<[u32; 2]>,
    /// `!section_prefix`, such as `hot`.
    pub(crate) section_prefix: Option<Box<[u8]>>,
    /// `!prof`: how often the function was called in a profiled run.
    pub(crate) entry_count: Option<u64>,
    /// `!exclude`: its section stays out of the linked program.
    pub is_excluded: bool,
    /// `!absolute_symbol`: its address is a number, and no place in an image.
    pub is_absolute: bool,
    /// `!pcsections`, on the function or on any instruction.
    pub has_pc_sections: bool,
    /// `partition`
    pub has_partition: bool,
    /// `sanitize_memtag`, on a variable.
    pub is_tagged: bool,
}

/// The kinds of attachment that [`Marks`] come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MarkKind {
    Associated,
    KcfiType,
    FunctionSanitizer,
    Exclude,
    AbsoluteSymbol,
    PcSections,
    SectionPrefix,
    Profile,
}

impl Marks {
    /// Those of most globals.
    pub const NONE: Self = Self {
        associated: None,
        kcfi_type: None,
        sanitizer_words: None,
        section_prefix: None,
        entry_count: None,
        is_excluded: false,
        is_absolute: false,
        has_pc_sections: false,
        has_partition: false,
        is_tagged: false,
    };

    /// These marks with one more attachment. One that cannot be decoded is an error, unless it is a hint.
    pub(crate) fn with(&self, view: &View<'_>, kind: MarkKind, node: MetadataId) -> Result<Self> {
        use Metadata::{Global, Integer, Other, String};
        let mut marks = self.clone();
        match (kind, &view.tuple(node)?[..]) {
            (MarkKind::Associated, &[Global(other)]) => marks.associated = Some(other),
            // The optimizer has deleted the other global.
            (MarkKind::Associated, [Other]) => {}
            (MarkKind::Associated, _) => bail!("`!associated` must name one global"),
            (MarkKind::KcfiType, &[Integer { value, bits: 32 }]) => marks.kcfi_type = Some(value as u32),
            (MarkKind::KcfiType, _) => bail!("`!kcfi_type` must hold one i32"),
            (
                MarkKind::FunctionSanitizer,
                &[Integer { value: signature, bits: 32 }, Integer { value: hash, bits: 32 }],
            ) => {
                marks.sanitizer_words = Some([signature as u32, hash as u32]);
            }
            (MarkKind::FunctionSanitizer, _) => bail!("`!func_sanitize` must hold two i32, as it does from LLVM 17 on"),
            (MarkKind::Exclude, _) => marks.is_excluded = true,
            (MarkKind::AbsoluteSymbol, _) => marks.is_absolute = true,
            (MarkKind::PcSections, _) => marks.has_pc_sections = true,
            (MarkKind::SectionPrefix, [_, String(prefix)]) if !prefix.contains(&0) => {
                marks.section_prefix = Some(prefix[..].into());
            }
            // A count of all ones is unknown.
            (MarkKind::Profile, &[String(ref key), Integer { value, .. }, ..]) if key == b"function_entry_count" => {
                marks.entry_count = (value != u64::MAX).then_some(value);
            }
            (MarkKind::SectionPrefix | MarkKind::Profile, _) => {}
        }
        Ok(marks)
    }
}
