//! A module: its globals and their shared tables, and the entry points for reading.

use std::borrow::Cow;

use crate::metadata::{DebugNode, NodeKind};
use crate::pool::{Index, Pool};
use crate::{
    Body, Comdat, ComdatId, DataLayout, Error, Global, GlobalId, Intrinsic, LayoutTolerance, Metadata, MetadataId,
    Result, View,
};

/// A module whose function bodies have been located but not read. Threads share it.
pub struct Module<'source> {
    /// The name of the file that the front end compiled.
    pub source_filename: Cow<'source, [u8]>,
    /// The target triple, if the module states one.
    pub triple: Option<String>,
    /// The module-level assembly, each line with its newline.
    pub assembly: Vec<u8>,
    pub(crate) name: String,
    pub(crate) source: &'source [u8],
    pub(crate) stated_layout: Option<DataLayout>,
    pub(crate) layout: DataLayout,
    pub(crate) pool: Pool,
    pub(crate) globals: Vec<Global<'source>>,
    pub(crate) global_index: Index,
    pub(crate) comdats: Vec<Comdat<'source>>,
    pub(crate) named_metadata: Vec<(Cow<'source, [u8]>, Vec<MetadataId>)>,
    no_body: Box<Body>,
}

impl<'source> Module<'source> {
    /// Reads text or bitcode, whichever `source` holds, and verifies all but the bodies. `name` is for messages.
    pub fn read(name: &str, source: &'source [u8]) -> Result<Self> {
        Err(Error::new("this build has no reader").locate(name, Some(source)))
    }

    /// Reads and verifies a function's body into `body`, replacing what it held.
    pub fn read_body(&self, function: GlobalId, body: &mut Body) -> Result<()> {
        body.code.clear();
        Err(Error::new(format!("{} has no body", self.global(function).display_name())))
    }

    /// Takes from `libraries` the definitions that this module needs, directly or through each other, as internal
    /// symbols. The first library that defines a name supplies it. Existing ids stay valid, and new globals follow.
    pub fn link(&mut self, libraries: &[Module<'source>]) -> Result<()> {
        Err(Error::new(format!("this build cannot link {} libraries", libraries.len())))
    }

    pub(crate) fn decode_metadata(&self, _: &Body, _: MetadataId) -> Result<Metadata> {
        Ok(Metadata::Other)
    }

    pub(crate) fn decode_node(&self, _: &Body, _: MetadataId) -> Option<(NodeKind, DebugNode)> {
        None
    }

    /// The source, if it is text.
    pub(crate) fn text(&self) -> Option<&'source [u8]> {
        Some(self.source)
    }

    /// The name that the module was read under.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The view of the module alone, for its types, constants and metadata.
    #[inline]
    pub fn view(&self) -> View<'_> {
        View::new(self, &self.no_body)
    }

    /// The layout that sizes follow: the module's own or the default, until [`Module::set_target_layout`].
    #[inline]
    pub fn layout(&self) -> &DataLayout {
        &self.layout
    }

    /// The layout that the module states, if any.
    pub fn stated_layout(&self) -> Option<&DataLayout> {
        self.stated_layout.as_ref()
    }

    /// Checks the module's layout against its target's, as [`DataLayout::reconcile`] does, and sizes every type anew.
    /// A module that states no layout takes the target's. Call it before linking and before reading a body.
    pub fn set_target_layout(&mut self, target: &DataLayout, tolerance: LayoutTolerance<'_>) -> Result<()> {
        self.layout = match &self.stated_layout {
            Some(stated) => stated.reconcile(target, tolerance).map_err(|error| error.locate(&self.name, None))?,
            None => target.clone(),
        };
        self.pool.apply_layout(&self.layout);
        Ok(())
    }

    /// All globals, indexed by [`GlobalId`]: variables, then functions, aliases and ifuncs, each kind in input order.
    /// That is the one order that both text and bitcode record. Globals taken from libraries come last.
    #[inline]
    pub fn globals(&self) -> &[Global<'source>] {
        &self.globals
    }

    /// The ids of all globals.
    pub fn global_ids(&self) -> impl ExactSizeIterator<Item = GlobalId> + use<> {
        (0..self.globals.len() as u32).map(GlobalId)
    }

    /// One global.
    #[inline]
    pub fn global(&self, id: GlobalId) -> &Global<'source> {
        &self.globals[id.index()]
    }

    /// The global with this name.
    #[inline]
    pub fn find_global(&self, name: &[u8]) -> Option<GlobalId> {
        self.global_index.find(Index::hash(name), |id| *self.globals[id as usize].name == *name).map(GlobalId)
    }

    /// The functions that have a body, `available_externally` ones included.
    pub fn definitions(&self) -> impl Iterator<Item = GlobalId> {
        self.global_ids().filter(|&id| self.global(id).function().is_some_and(|function| function.has_body()))
    }

    /// The target-independent intrinsic that a global declares.
    #[inline]
    pub fn intrinsic(&self, id: GlobalId) -> Option<Intrinsic> {
        self.global(id).function()?.intrinsic
    }

    /// The comdat groups, indexed by [`ComdatId`]. Their order differs between text and bitcode.
    pub fn comdats(&self) -> &[Comdat<'source>] {
        &self.comdats
    }

    /// One comdat group.
    pub fn comdat(&self, id: ComdatId) -> &Comdat<'source> {
        &self.comdats[id.index()]
    }

    /// The nodes listed under a name such as `nvvm.annotations`, without its `!`.
    pub fn named_metadata(&self, name: &str) -> impl Iterator<Item = MetadataId> {
        let lists = self.named_metadata.iter().filter(move |entry| *entry.0 == *name.as_bytes());
        lists.flat_map(|entry| entry.1.iter().copied())
    }

    /// The keys and values of `!llvm.module.flags`.
    pub fn flags(&self) -> Result<Vec<(String, Metadata)>> {
        let mut flags = Vec::new();
        for node in self.named_metadata("llvm.module.flags") {
            if let [_, Metadata::String(key), value] = &self.view().tuple(node)?[..] {
                flags.push((String::from_utf8_lossy(key).into_owned(), value.clone()));
            }
        }
        Ok(flags)
    }
}
