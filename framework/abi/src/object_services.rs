//! The services with which a plugin writes more of an object than [`Emission`](crate::Emission) can. Each function
//! takes the handle that the current hook was given.

use abi_stable::{
    StableAbi,
    std_types::{ROption, RSlice, RStr, RString, RVec, Tuple2},
};

use crate::{Answer, EmissionHandle, Outcome, SectionFlags, Service, Symbol};

/// The relocations with which an object lets the linker delete bytes of code.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relaxation {
    /// It follows the relocation of an instruction that may be shortened.
    pub marker: u32,
    /// It lies on padding, whose length is its addend, and has the linker keep what aligns the code after it.
    pub alignment: u32,
}

/// A shorter instruction that can stand for a branch, if its label is near enough.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShortForm {
    /// The type of the relocation at its start.
    pub relocation: u32,
    /// It reaches labels less than this many bytes from its start.
    pub range: u32,
    /// Its bytes, of which `size` count.
    pub bytes: [u8; 8],
    /// Its length.
    pub size: u8,
    /// The length of the branch that it stands for.
    pub long_size: u8,
}

/// Lets a function's instructions get shorter after they are encoded. Each function speaks of the instruction that is
/// appended next, whose one relocation has just been recorded. Code is right without either.
#[repr(C)]
#[derive(StableAbi)]
pub struct RelaxService {
    /// Lets the linker shorten it. The host then leaves every distance across it to the linker.
    pub let_linker_relax: extern "C" fn(&mut EmissionHandle<'_>, Relaxation) -> Answer<()>,
    /// Lets the host replace it.
    pub offer_short_form: extern "C" fn(&mut EmissionHandle<'_>, ShortForm) -> Answer<()>,
}

impl Service for RelaxService {
    const ID: &'static str = "relax.1";
}

/// A section, with all that assembly text can say of it.
#[repr(C)]
#[derive(StableAbi, Clone, Copy, Debug)]
pub struct SectionRequest<'a> {
    /// Its name. If that is empty, it is the function's own section, and only `subsection` counts.
    pub name: RStr<'a>,
    /// What it holds.
    pub flags: SectionFlags,
    /// Its `sh_type`, or zero for the one that follows from its name and flags.
    pub kind: u32,
    /// The size of the entries that the linker may merge, or zero.
    pub entry_size: u64,
    /// The signature of its group, or empty.
    pub group: RStr<'a>,
    /// Whether the linker keeps only one group with that signature.
    pub is_comdat: bool,
    /// Whether it is in the group of the function's own section instead, if there is one.
    pub joins_function_group: bool,
    /// The global whose section it goes with, or `NONE`.
    pub link: Symbol,
    /// Tells it from other sections of the same name.
    pub unique: u32,
    /// What is written to a subsection follows all that is written to those with lower numbers.
    pub subsection: u32,
}

open_set! {
    /// A fact about a whole unwind record. Some have a number, and a symbol.
    UnwindFact(u8) {
        /// It starts with no rules at all.
        SIMPLE = 0,
        /// Its code is a signal handler's return path.
        SIGNAL_FRAME = 1,
        /// The number is DWARF's for the return address.
        RETURN_COLUMN = 2,
        /// The symbol is the personality routine, and the number its `DW_EH_PE` encoding.
        PERSONALITY = 3,
        /// The same for the exception table.
        EXCEPTION_TABLE = 4,
    }
}

/// What an assembler needs to put text in an object.
#[repr(C)]
#[derive(StableAbi)]
pub struct AssembleService {
    /// Goes on in a section.
    pub section: extern "C" fn(&mut EmissionHandle<'_>, SectionRequest<'_>) -> Answer<()>,
    /// Gives a symbol a name with a version: `name@VERSION`, with one to three `@` as in `.symver`. The last argument
    /// removes its old name.
    pub version: extern "C" fn(&mut EmissionHandle<'_>, Symbol, RStr<'_>, bool) -> Answer<()>,
    /// The contents of a file in one of the folders that the user named, or why it cannot be read.
    pub read_file: extern "C" fn(&mut EmissionHandle<'_>, RStr<'_>) -> Answer<Outcome<RVec<u8>>>,

    /// What was last remembered under a key, as if the module's own assembly were assembled first and then each function
    /// in turn. To make that so, the host may assemble the former or compile a function twice.
    pub recall: extern "C" fn(&mut EmissionHandle<'_>, RStr<'_>) -> Answer<ROption<RString>>,
    /// Remembers a value under a key, or forgets the key.
    pub remember: extern "C" fn(&mut EmissionHandle<'_>, RStr<'_>, ROption<RStr<'_>>) -> Answer<()>,

    /// Starts output that may be taken back.
    pub start_attempt: extern "C" fn(&mut EmissionHandle<'_>) -> Answer<()>,
    /// Ends it, and keeps it or not. What was remembered stays.
    pub end_attempt: extern "C" fn(&mut EmissionHandle<'_>, bool) -> Answer<()>,

    /// DWARF's register and the offset of the canonical frame address, if the current section has an open unwind record.
    pub frame_address: extern "C" fn(&mut EmissionHandle<'_>) -> Answer<ROption<Tuple2<u16, i64>>>,
    /// Adds call frame instructions to that record, whose factors are 1 for code and -1 for data.
    pub unwind_bytes: extern "C" fn(&mut EmissionHandle<'_>, RSlice<'_, u8>) -> Answer<()>,
    /// States a fact about that record.
    pub unwind_fact: extern "C" fn(&mut EmissionHandle<'_>, UnwindFact, u8, Symbol) -> Answer<()>,
}

impl Service for AssembleService {
    const ID: &'static str = "assemble.1";
}
