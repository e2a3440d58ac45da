//! What it takes to write a module, whether as assembly text or as an object: sections, symbols and data.

use std::borrow::Cow;

use tenon_abi::{Declaration, SectionFlags, UnwindRule};
use tenon_ir::{ComdatId, GlobalId};
use tenon_values::{Address, Base};

/// A symbol, named so that it means the same in every function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Name<'a> {
    Global(GlobalId),
    /// Another name for a global, which stays within the file, so that no other image can take its place.
    LocalAlias(GlobalId),
    /// A name that the module does not mention, as the output spells it.
    External(&'a [u8]),
    /// One of a function's own symbols, which never leaves the file: the function's number, and its own.
    Local(LocalKind, u32, u32),
}

impl From<Base> for Name<'_> {
    fn from(base: Base) -> Self {
        match base {
            Base::Global(id) => Self::Global(id),
            Base::Block(function, block) => {
                Self::Local(LocalKind::BlockAddress, function.index() as u32, block.index() as u32)
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum LocalKind {
    Label,
    Pool,
    JumpTable,
    /// This kind and those below can be named outside their function.
    BlockAddress,
    /// What the unwind records with one personality routine share; it is numbered by that routine.
    UnwindHeader,
    /// A place in a function that debug information names.
    Point,
    /// An offset in a section of debug information; it is numbered by that section.
    DebugSection,
}

/// `symbol - minus + addend`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Expression<'a> {
    pub symbol: Name<'a>,
    pub minus: Option<Name<'a>>,
    pub addend: i64,
}

impl<'a> Expression<'a> {
    pub fn of(symbol: Name<'a>) -> Self {
        Self { symbol, minus: None, addend: 0 }
    }

    pub fn difference(symbol: Name<'a>, minus: Name<'a>) -> Self {
        Self { symbol, minus: Some(minus), addend: 0 }
    }
}

impl From<&Address> for Expression<'_> {
    fn from(address: &Address) -> Self {
        Self { symbol: address.symbol.into(), minus: address.minus.map(Name::from), addend: address.addend }
    }
}

/// One section. Two with the same name, group and link are the same.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Section<'a> {
    pub name: Cow<'a, [u8]>,
    pub flags: SectionFlags,
    /// The size of the entries that the linker may merge, or zero.
    pub entry_size: u64,
    pub group: Option<Group>,
    /// The global whose section it goes with: the linker keeps both or neither, and in the same order.
    pub link: Option<GlobalId>,
}

/// What a group of sections that the linker keeps or drops together is named after.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Group {
    Comdat(ComdatId),
    /// The pointer through which unwind records reach this personality routine.
    Personality(GlobalId),
}

/// The personality routine and the exception table of a function.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Handler {
    pub routine: GlobalId,
    pub table: Name<'static>,
}

/// A fact about a symbol, which may name another.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Fact<N> {
    /// Its binding, visibility or type.
    Is(Declaration),
    /// The target's own bits of `st_other`. Only an object has them.
    TargetBits(u8),
    Size(u64),
    /// Its size is the distance from there to here.
    SizeFrom(N),
    /// It is another symbol, if any, plus a number.
    Equal(Option<N>, i64),
    /// It is zeroed bytes that the linker places.
    Common {
        size: u64,
        alignment: u64,
    },
}

impl<N> Fact<N> {
    pub fn try_map<M, E>(self, rename: impl FnOnce(N) -> Result<M, E>) -> Result<Fact<M>, E> {
        Ok(match self {
            Self::Is(declaration) => Fact::Is(declaration),
            Self::TargetBits(bits) => Fact::TargetBits(bits),
            Self::Size(size) => Fact::Size(size),
            Self::SizeFrom(name) => Fact::SizeFrom(rename(name)?),
            Self::Equal(name, addend) => Fact::Equal(name.map(rename).transpose()?, addend),
            Self::Common { size, alignment } => Fact::Common { size, alignment },
        })
    }
}

/// Receives a part of the output in order.
pub(crate) trait Sink {
    /// Goes on in `section`, at a multiple of `alignment` bytes.
    fn section(&mut self, section: &Section<'_>, alignment: u64);
    fn declare(&mut self, name: Name<'_>, fact: Fact<Name<'_>>);
    fn define(&mut self, name: Name<'_>);
    fn bytes(&mut self, bytes: &[u8]);
    fn zeros(&mut self, count: u64);
    /// Adds the name of one of the file's makers to `.comment`, and may stay in that section.
    fn identify(&mut self, maker: &[u8]) {
        let flags = SectionFlags::UNLOADED | SectionFlags::STRINGS;
        self.section(&Section { entry_size: 1, ..Section::new(".comment", flags) }, 1);
        self.bytes(&[maker, &[0]].concat());
    }
    /// Appends the value of an expression as `size` bytes.
    fn address(&mut self, size: u32, value: Expression<'_>);
    fn start_unwind(&mut self, handler: Option<Handler>);
    /// An unwind record, with DWARF's register numbers.
    fn unwind(&mut self, rule: UnwindRule, register: u16, number: i64);
    fn end_unwind(&mut self);
}
