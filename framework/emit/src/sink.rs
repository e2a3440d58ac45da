//! What it takes to write a module, whether as assembly text or as an object: sections, symbols and data.

use std::borrow::Cow;

use tenon_abi::{SectionFlags, UnwindRule};
use tenon_ir::{ComdatId, GlobalId};

/// A symbol, named so that it means the same in every function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Name<'a> {
    Global(GlobalId),
    /// A name that the module does not mention, as the output spells it.
    External(&'a [u8]),
    /// One of a function's own symbols, which never leaves the file: the function's number, and its own.
    Local(LocalKind, u32, u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum LocalKind {
    Label,
    Pool,
    JumpTable,
    BlockAddress,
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

/// One section. Two with the same name and group are the same.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Section<'a> {
    pub name: Cow<'a, [u8]>,
    pub flags: SectionFlags,
    /// The size of the entries that the linker may merge, or zero.
    pub entry_size: u64,
    pub group: Option<Group>,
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
pub(crate) struct Handler<'a> {
    /// A pointer-sized variable that holds the routine's address.
    pub personality: Name<'a>,
    pub table: Name<'a>,
}

/// Receives a part of the output in order.
pub(crate) trait Sink {
    /// Goes on in `section`, at a multiple of `alignment` bytes.
    fn section(&mut self, section: &Section<'_>, alignment: u64);
    /// States the binding, visibility and type of a global.
    fn declare(&mut self, global: GlobalId);
    /// Declares a hidden, weak variable that is no global of the module.
    fn declare_shared(&mut self, name: &[u8]);
    fn define(&mut self, name: Name<'_>);
    /// Defines `global` as another name for an address.
    fn equate(&mut self, global: GlobalId, value: Expression<'_>);
    /// Defines `global` as zeroed bytes that the linker places.
    fn common(&mut self, global: GlobalId, size: u64, alignment: u64);
    fn set_size(&mut self, global: GlobalId, size: u64);
    /// Sets the size of `global` to the distance from `start` to here.
    fn end_symbol(&mut self, global: GlobalId, start: Name<'_>);
    fn bytes(&mut self, bytes: &[u8]);
    fn zeros(&mut self, count: u64);
    /// Appends the value of an expression as `size` bytes.
    fn address(&mut self, size: u32, value: Expression<'_>);
    fn start_unwind(&mut self, handler: Option<Handler<'_>>);
    /// An unwind record, with DWARF's register numbers.
    fn unwind(&mut self, rule: UnwindRule, register: u16, number: i64);
    fn end_unwind(&mut self);
}
