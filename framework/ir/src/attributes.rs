//! Attributes of functions, results and parameters. Those that a back end uses are kept, and the others that LLVM has are
//! dropped. Any other keyword is an error, since it may change the ABI or ask for a protection.

use crate::error::ensure;
use crate::pool::Interner;
use crate::{Error, Result, Tables, TypeId, limits};

macro_rules! attributes {
    ($($name:ident = $bit:literal $keyword:literal $($code:literal)?,)* ; $($other:literal $($other_code:literal)?,)*) => {
        bitflags::bitflags! {
            /// The attributes that are either present or absent.
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
            pub struct Attribute: u64 {
                $(
                    #[doc = concat!("`", $keyword, "`")]
                    const $name = 1 << $bit;
                )*
            }
        }

        impl Attribute {
            /// Every keyword that the readers know, with its flag. One that is dropped or is more than a flag has none.
            pub const KEYWORDS: &[(&str, Self)] = &[$(($keyword, Self::$name),)* $(($other, Self::empty()),)*];

            /// The flag, if any, of the attribute that text spells so; `None` if it is unknown.
            pub(crate) fn from_keyword(keyword: &[u8]) -> Option<Self> {
                $(if keyword == $keyword.as_bytes() {
                    return Some(Self::$name);
                })*
                ($(keyword == $other.as_bytes())||*).then_some(Self::empty())
            }

            /// The flag, if any, of the attribute that bitcode numbers so; `None` if it is unknown.
            pub(crate) fn from_code(code: u64) -> Option<Self> {
                match code {
                    $($($code => Some(Self::$name),)?)*
                    $($($other_code => Some(Self::empty()),)?)*
                    _ => None,
                }
            }
        }
    };
}

attributes! {
    SIGN_EXTEND = 0 "signext" 24,
    ZERO_EXTEND = 1 "zeroext" 34,
    IN_REGISTER = 2 "inreg" 5,
    BY_VALUE = 3 "byval" 3,
    STRUCT_RETURN = 4 "sret" 29,
    NEST = 5 "nest" 8,
    NO_ALIAS = 6 "noalias" 9,
    READ_ONLY = 7 "readonly" 21,
    READ_NONE = 8 "readnone" 20,
    WRITE_ONLY = 9 "writeonly" 52,
    NO_CAPTURE = 10 "nocapture" 11,
    RETURNED = 11 "returned" 22,
    NO_RETURN = 12 "noreturn" 17,
    NO_UNWIND = 13 "nounwind" 18,
    RETURNS_TWICE = 14 "returns_twice" 23,
    CONVERGENT = 15 "convergent" 43,
    COLD = 16 "cold" 36,
    HOT = 17 "hot" 72,
    NO_INLINE = 18 "noinline" 14,
    ALWAYS_INLINE = 19 "alwaysinline" 2,
    OPTIMIZE_NONE = 20 "optnone" 37,
    OPTIMIZE_SIZE = 21 "optsize" 19,
    MINIMIZE_SIZE = 22 "minsize" 6,
    NAKED = 23 "naked" 7,
    NO_BUILTIN = 24 "nobuiltin" 10,
    STRICT_FP = 25 "strictfp" 54,
    UNWIND_TABLE = 26 "uwtable" 33,
    STACK_PROTECT = 27 "ssp" 26,
    STACK_PROTECT_STRONG = 28 "sspstrong" 28,
    STACK_PROTECT_REQUIRED = 29 "sspreq" 27,
    NO_RED_ZONE = 30 "noredzone" 16,
    NO_IMPLICIT_FLOAT = 31 "noimplicitfloat" 13,
    NO_DUPLICATE = 32 "noduplicate" 12,
    NO_MERGE = 33 "nomerge" 66,
    NO_RECURSE = 34 "norecurse" 48,
    WILL_RETURN = 35 "willreturn" 61,
    SPECULATABLE = 36 "speculatable" 53,
    NON_LAZY_BIND = 37 "nonlazybind" 15,
    NON_NULL = 38 "nonnull" 39,
    IMMEDIATE = 39 "immarg" 60,
    BY_REFERENCE = 40 "byref" 69,
    IN_ALLOCA = 41 "inalloca" 38,
    PREALLOCATED = 42 "preallocated" 65,
    ELEMENT_TYPE = 43 "elementtype" 77,
    SWIFT_SELF = 44 "swiftself" 46,
    SWIFT_ERROR = 45 "swifterror" 47,
    SWIFT_ASYNC = 46 "swiftasync" 75,
    SAFE_STACK = 47 "safestack" 44,
    SHADOW_CALL_STACK = 48 "shadowcallstack" 58,
    SPECULATIVE_LOAD_HARDENING = 49 "speculative_load_hardening" 59,
    SANITIZE_MEMORY_TAGS = 50 "sanitize_memtag" 64,
    RETURN_THUNK = 51 "fn_ret_thunk_extern" 84,
    HYBRID_PATCHABLE = 52 "hybrid_patchable" 95,
    NO_BRANCH_CHECK = 53 "nocf_check" 56,
    INLINE_HINT = 54 "inlinehint" 4,
    NULL_IS_VALID = 55 "null_pointer_is_valid" 67,
    MUST_PROGRESS = 56 "mustprogress" 70,
    DEREFERENCEABLE = 57 "dereferenceable" 41,
    NO_INTERPROCEDURAL_ANALYSIS = 58 "noipa",
    ;
    "align" 1, "alignstack" 25, "sanitize_address" 30, "sanitize_thread" 31, "sanitize_memory" 32,
    "builtin" 35, "jumptable" 40, "dereferenceable_or_null" 42, "argmemonly" 45,
    "inaccessiblememonly" 49, "inaccessiblemem_or_argmemonly" 50, "allocsize" 51, "sanitize_hwaddress" 55,
    "optforfuzzing" 57, "nofree" 62, "nosync" 63, "noundef" 68,
    "nocallback" 71, "noprofile" 73, "vscale_range" 74, "nosanitize_coverage" 76,
    "disable_sanitizer_instrumentation" 78, "nosanitize_bounds" 79, "allocalign" 80, "allocptr" 81, "allockind" 82,
    "presplitcoroutine" 83, "skipprofile" 85, "memory" 86, "nofpclass" 87, "optdebug" 88, "writable" 89,
    "coro_only_destroy_when_complete" 90, "dead_on_unwind" 91, "range" 92, "sanitize_numerical_stability" 93,
    "initializes" 94, "sanitize_realtime" 96, "sanitize_realtime_blocking" 97, "coro_elide_safe" 98, "noext" 99,
    "nodivergencesource" 100, "sanitize_type" 101, "captures" 102, "dead_on_return" 103, "sanitize_alloc_token" 104,
    "nocreateundeforpoison" 105,
    // Those of front ends that follow LLVM's main branch, which are read only as text.
    "denormal_fpenv", "nooutline", "flatten",
}

/// Lets an unknown attribute pass if the user has named it.
#[cold]
pub(crate) fn check_is_ignored(name: &str, ignored: &[String]) -> Result<()> {
    if ignored.iter().any(|known| known == name) {
        return Ok(());
    }
    let name = name.escape_debug();
    Err(Error::new(format!("unknown attribute `{name}`; if code is right without it, use --ignore-attribute={name}")))
}

impl Attribute {
    /// The attributes that come with a type.
    pub(crate) const TYPED: Self = Self::BY_VALUE
        .union(Self::STRUCT_RETURN)
        .union(Self::BY_REFERENCE)
        .union(Self::IN_ALLOCA)
        .union(Self::PREALLOCATED)
        .union(Self::ELEMENT_TYPE);
}

/// What a function may do to memory, from `memory(...)` or the older attributes that it replaced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MemoryEffects {
    /// It reads no memory.
    pub never_reads: bool,
    /// It writes no memory.
    pub never_writes: bool,
    /// It touches only what its pointer arguments point to.
    pub only_arguments: bool,
}

/// The integers from `low` up to but not including `high`, wrapping around. Both are zero-extended from the type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Range {
    /// The first value.
    pub low: u64,
    /// The value after the last.
    pub high: u64,
}

impl Range {
    /// A range of integers of `bits` bits. Those wider than 64 bits are dropped.
    pub(crate) fn new(bits: u64, low: u64, high: u64) -> Option<Self> {
        let mask = (1..=64).contains(&bits).then(|| u64::MAX >> (64 - bits))?;
        Some(Self { low: low & mask, high: high & mask }).filter(|range| range.low != range.high)
    }
}

pub(crate) type StringAttribute = (Box<str>, Box<str>);

/// The attributes of one function, result or parameter. [`Tables::string_attribute`] reads the quoted ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attributes {
    /// The plain attributes. `captures(none)` counts as `nocapture`.
    pub flags: Attribute,
    /// The type of `byval`, `sret`, `byref`, `inalloca`, `preallocated` or `elementtype`.
    pub ty: Option<TypeId>,
    /// A function's effects.
    pub memory: MemoryEffects,
    /// `range`, for integers of at most 64 bits.
    pub range: Option<Range>,
    /// The least and the greatest `vscale` that a function allows. Zero sets no bound.
    pub vscale_range: [u16; 2],
    /// The bytes of `dereferenceable`, or fewer.
    pub dereferenceable: u16,
    /// The parameters of `allocsize`, counted from one: a size and a count. Zero stands for none.
    pub allocation_size: [u8; 2],
    pub(crate) alignment_log2: Option<u8>,
    pub(crate) stack_alignment_log2: Option<u8>,
    /// One more than the index of the quoted attributes in the pool, or 0.
    pub(crate) strings: u32,
}

impl Default for Attributes {
    fn default() -> Self {
        Self::NONE
    }
}

impl Attributes {
    /// Whether its quoted attributes are the very list that `other` has.
    #[inline]
    pub fn shares_strings_with(&self, other: &Self) -> bool {
        self.strings == other.strings
    }

    /// No attribute at all.
    pub const NONE: Self = Self {
        flags: Attribute::empty(),
        ty: None,
        memory: MemoryEffects { never_reads: false, never_writes: false, only_arguments: false },
        range: None,
        vscale_range: [0; 2],
        dereferenceable: 0,
        allocation_size: [0; 2],
        alignment_log2: None,
        stack_alignment_log2: None,
        strings: 0,
    };

    /// Whether both have the very same list of quoted attributes. Equal lists may not be that.
    #[inline]
    pub fn has_quoted_like(&self, other: &Self) -> bool {
        self.strings == other.strings
    }

    /// Whether any of `attribute` is present.
    #[inline]
    pub fn has(&self, attribute: Attribute) -> bool {
        self.flags.intersects(attribute)
    }

    /// `align`, in bytes.
    pub fn alignment(&self) -> Option<u64> {
        self.alignment_log2.map(|log2| 1 << log2)
    }

    /// `alignstack`, in bytes.
    pub fn stack_alignment(&self) -> Option<u64> {
        self.stack_alignment_log2.map(|log2| 1 << log2)
    }

    /// The type of what is copied, if this parameter is `byval`.
    pub fn by_value(&self) -> Option<TypeId> {
        self.ty.filter(|_| self.has(Attribute::BY_VALUE))
    }

    pub(crate) fn set_vscale_range(&mut self, least: u64, most: u64) {
        self.vscale_range = [least, most].map(|bound| bound.try_into().unwrap_or(u16::MAX));
    }

    pub(crate) fn set_allocation_size(&mut self, size: u64, count: Option<u64>) {
        let number = |index: u64| u8::try_from(index).ok()?.checked_add(1);
        self.allocation_size = number(size).zip(count.map_or(Some(0), number)).map_or([0; 2], Into::into);
    }

    pub(crate) fn set_dereferenceable(&mut self, bytes: u64) {
        self.flags |= Attribute::DEREFERENCEABLE;
        self.dereferenceable = bytes.try_into().unwrap_or(u16::MAX);
    }

    /// Restates a function's `readnone`, `readonly` and `writeonly` as memory effects.
    pub(crate) fn upgrade_memory(&mut self) {
        self.memory.never_reads |= self.has(Attribute::READ_NONE | Attribute::WRITE_ONLY);
        self.memory.never_writes |= self.has(Attribute::READ_NONE | Attribute::READ_ONLY);
        self.memory.only_arguments |= self.memory.never_reads && self.memory.never_writes;
        self.flags -= Attribute::READ_NONE | Attribute::READ_ONLY | Attribute::WRITE_ONLY;
    }
}

/// The attributes of a function or of a call: its own, its result's and its parameters'.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AttributeList<'a>(pub(crate) &'a [Attributes]);

impl<'a> AttributeList<'a> {
    pub(crate) const FUNCTION: usize = 0;
    pub(crate) const RESULT: usize = 1;
    pub(crate) const PARAMETERS: usize = 2;

    #[inline]
    fn slot(self, slot: usize) -> &'a Attributes {
        self.0.get(slot).unwrap_or(&Attributes::NONE)
    }

    /// The attributes of the function as a whole.
    #[inline]
    pub fn function(self) -> &'a Attributes {
        self.slot(Self::FUNCTION)
    }

    /// The plain attributes that the function, its result or any parameter has.
    #[inline]
    pub fn all_flags(self) -> Attribute {
        self.0.iter().fold(Attribute::empty(), |all, attributes| all | attributes.flags)
    }

    /// The attributes of the result.
    #[inline]
    pub fn result(self) -> &'a Attributes {
        self.slot(Self::RESULT)
    }

    /// The attributes of the parameter or argument at `index`.
    #[inline]
    pub fn parameter(self, index: usize) -> &'a Attributes {
        self.slot(Self::PARAMETERS + index)
    }
}

impl<'a> Tables<'a> {
    pub(crate) fn string_list(&self, attributes: &Attributes) -> &'a [StringAttribute] {
        match attributes.strings {
            0 => &[],
            number => self.entry(number as usize - 1, |pool| &pool.string_attributes).0,
        }
    }

    /// The quoted attributes as keys and values, sorted by key.
    pub fn string_attributes(&self, attributes: &Attributes) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        self.string_list(attributes).iter().map(|(key, value)| (&**key, &**value))
    }

    /// The value of a quoted attribute, which is empty if the attribute is only a key.
    pub fn string_attribute(&self, attributes: &Attributes, key: &str) -> Option<&'a str> {
        let list = self.string_list(attributes);
        // Lengths alone tell most keys apart, which is quicker than ordering them.
        if list.len() <= 16 {
            return list.iter().find(|entry| *entry.0 == *key).map(|entry| &*entry.1);
        }
        list.binary_search_by(|entry| (*entry.0).cmp(key)).ok().map(|index| &*list[index].1)
    }
}

impl Interner<'_> {
    /// Adds quoted attributes to a set. The last of several with one key wins.
    pub fn add_string_attributes(&mut self, attributes: &mut Attributes, mut list: Vec<StringAttribute>) -> Result<()> {
        if list.is_empty() {
            return Ok(());
        }
        list.reverse();
        list.extend_from_slice(self.tables().string_list(attributes));
        list.sort_by(|left, right| left.0.cmp(&right.0));
        list.dedup_by(|later, earlier| later.0 == earlier.0);
        // Each string costs its bytes, and about this many more.
        const OVERHEAD: usize = 96;
        self.local.string_bytes += list.iter().map(|(key, value)| key.len() + value.len() + OVERHEAD).sum::<usize>();
        let limit = limits::CONSTANT_BYTES;
        ensure!(self.local.string_bytes <= limit, "the quoted attributes take more than the limit of {limit} bytes");
        self.local.string_attributes.push(list);
        attributes.strings = (self.shared.string_attributes.len() + self.local.string_attributes.len()) as u32;
        Ok(())
    }

    /// Adds the attributes of `other` to a set.
    pub fn merge_attributes(&mut self, attributes: &mut Attributes, other: &Attributes) -> Result<()> {
        attributes.flags |= other.flags;
        attributes.ty = other.ty.or(attributes.ty);
        attributes.range = other.range.or(attributes.range);
        attributes.vscale_range = other.vscale_range.max(attributes.vscale_range);
        attributes.allocation_size = other.allocation_size.max(attributes.allocation_size);
        attributes.dereferenceable = other.dereferenceable.max(attributes.dereferenceable);
        attributes.alignment_log2 = other.alignment_log2.or(attributes.alignment_log2);
        attributes.stack_alignment_log2 = other.stack_alignment_log2.or(attributes.stack_alignment_log2);
        attributes.memory.never_reads |= other.memory.never_reads;
        attributes.memory.never_writes |= other.memory.never_writes;
        attributes.memory.only_arguments |= other.memory.only_arguments;
        if attributes.strings == 0 {
            attributes.strings = other.strings;
        } else if attributes.strings != other.strings {
            self.add_string_attributes(attributes, self.tables().string_list(other).to_vec())?;
        }
        Ok(())
    }
}
