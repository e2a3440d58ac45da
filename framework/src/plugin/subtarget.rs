//! A configured target: its interfaces, checked once, and its tables.

#![allow(unsafe_code, reason = "this is the host's side of the boundary")]

use std::{ptr::NonNull, sync::OnceLock};

use tenon_abi::{
    DwarfBox, EmitBox, EncodeBox, FinishBox, HonourBox, Interface, LegalizeBox, LowerBox, RelocateBox, SelectBox,
    SubtargetBox,
};
use tenon_graph::Interfaces;
use tenon_ir::CallingConvention;

use super::layout::Layouts;

/// The ids of the interfaces that this host knows.
pub(super) const INTERFACES: [&str; 9] = [
    LowerBox::ID,
    LegalizeBox::ID,
    SelectBox::ID,
    EmitBox::ID,
    EncodeBox::ID,
    HonourBox::ID,
    FinishBox::ID,
    DwarfBox::ID,
    RelocateBox::ID,
];

/// An interface that a subtarget owns.
struct Borrowed<I>(NonNull<I>);

// SAFETY: it is a shared reference in all but its lifetime, and an interface is `Sync`.
unsafe impl<I: Interface> Send for Borrowed<I> {}
// SAFETY: as above.
unsafe impl<I: Interface> Sync for Borrowed<I> {}

impl<I: Interface> Borrowed<I> {
    fn query((owner, layouts): (&SubtargetBox, Layouts)) -> Result<Self, String> {
        let missing = || format!("it does not offer the interface {}", I::ID);
        let extension = owner.query(I::ID.into()).into_option().ok_or_else(missing)?;
        layouts.check::<I>(format_args!("interface {}", I::ID), extension.layout)?;
        NonNull::new(extension.pointer.cast_mut().cast()).map(Self).ok_or_else(missing)
    }

    fn query_optional((owner, layouts): (&SubtargetBox, Layouts)) -> Result<Option<Self>, String> {
        owner.query(I::ID.into()).is_some().then(|| Self::query((owner, layouts))).transpose()
    }

    fn get(&self) -> &I {
        // SAFETY: its layout was checked, and it is kept only beside the box that owns it.
        unsafe { self.0.as_ref() }
    }
}

pub(crate) struct Subtarget {
    pub tables: tenon_graph::TargetTables,
    /// The names that it honours, if it lists them, and the calling conventions among those.
    honoured: Option<Vec<&'static str>>,
    pub conventions: Vec<CallingConvention>,
    lower: Borrowed<LowerBox>,
    legalize: Borrowed<LegalizeBox>,
    select: Borrowed<SelectBox>,
    emit: Borrowed<EmitBox>,
    encode: Option<Borrowed<EncodeBox>>,
    finish: Option<Borrowed<FinishBox>>,
    dwarf: Option<Borrowed<DwarfBox>>,
    /// Its layout is checked only if a JIT asks for it.
    relocate: OnceLock<Result<Option<Borrowed<RelocateBox>>, String>>,
    layouts: Layouts,
    owner: SubtargetBox,
}

impl Subtarget {
    pub(super) fn new(owner: SubtargetBox, layouts: Layouts) -> Result<Self, String> {
        let plugin = (&owner, layouts);
        let (lower, legalize, select) = (Borrowed::query(plugin)?, Borrowed::query(plugin)?, Borrowed::query(plugin)?);
        let tables = tenon_graph::TargetTables::new(&owner, legalize.get())?;
        let (emit, encode) = (Borrowed::query(plugin)?, Borrowed::query_optional(plugin)?);
        let (finish, dwarf) = (Borrowed::query_optional(plugin)?, Borrowed::query_optional(plugin)?);
        let list = Borrowed::<HonourBox>::query_optional(plugin)?.map(|list| list.get().names().into_result());
        let honoured = list.transpose()?.map(|names| names.iter().map(|name| name.as_str()).collect::<Vec<_>>());
        let numbered = |name: &str| Some(CallingConvention(name.strip_prefix("cc ")?.parse().ok()?));
        let names = honoured.iter().flatten();
        let conventions =
            names.filter_map(|name| CallingConvention::from_name(name).or_else(|| numbered(name))).collect();
        Ok(Self {
            tables,
            honoured,
            conventions,
            lower,
            legalize,
            select,
            emit,
            encode,
            finish,
            dwarf,
            relocate: OnceLock::new(),
            layouts,
            owner,
        })
    }

    /// Whether it says what it honours.
    pub fn has_list(&self) -> bool {
        self.honoured.is_some()
    }

    /// Whether it lists `name`, alone or with this value.
    pub fn honours(&self, name: &str, value: &str) -> bool {
        if matches!(name, "patchable-function-entry" | "patchable-function-prefix")
            && self.tables.description.no_operation().is_some()
        {
            return true;
        }
        self.honoured.iter().flatten().any(|&entry| entry == name || entry.split_once('=') == Some((name, value)))
    }

    pub fn interfaces(&self) -> Interfaces<'_> {
        Interfaces { lower: self.lower.get(), legalize: self.legalize.get(), select: self.select.get() }
    }

    pub fn relocator(&self) -> Result<Option<&RelocateBox>, String> {
        let found = self.relocate.get_or_init(|| Borrowed::query_optional((&self.owner, self.layouts))).as_ref()?;
        Ok(found.as_ref().map(Borrowed::get))
    }

    pub fn backend(&self) -> tenon_emit::Backend<'_> {
        let (encode, finish) = (self.encode.as_ref().map(Borrowed::get), self.finish.as_ref().map(Borrowed::get));
        let dwarf = self.dwarf.as_ref().map(Borrowed::get);
        tenon_emit::Backend { description: &self.tables.description, emit: self.emit.get(), encode, finish, dwarf }
    }
}
