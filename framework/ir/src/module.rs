//! A module: its globals and their shared tables, and the entry points for reading.

use std::borrow::Cow;
use std::sync::OnceLock;

use crate::body::Code;
use crate::error::bail;
use crate::global::{BodySource, Globals};
use crate::marks::MarkKind;
use crate::pool::{Interner, Pool};
use crate::{
    BlockId, Body, Comdat, ComdatId, DataLayout, Error, Global, GlobalId, Intrinsic, LayoutTolerance, Metadata,
    MetadataId, Result, View, bitcode, link, sniff, text, verify,
};

/// What a reader keeps of a module in order to read its bodies and metadata later.
pub(crate) enum Format<'source> {
    Text(text::Symbols<'source>),
    Bitcode(Box<bitcode::Numbering>),
}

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
    pub(crate) format: Format<'source>,
    pub(crate) globals: Globals<'source>,
    /// The blocks that a `blockaddress` outside their own body may name, sorted.
    pub(crate) address_taken: Vec<(GlobalId, BlockId)>,
    pub(crate) comdats: Vec<Comdat<'source>>,
    pub(crate) named_metadata: Vec<(Cow<'source, [u8]>, Vec<MetadataId>)>,
    /// The attachments that the globals' marks come from, until the module is read to its end.
    pub(crate) undecoded_marks: Vec<(GlobalId, MarkKind, MetadataId)>,
    pub(crate) debug_attachments: Vec<(GlobalId, MetadataId)>,
    /// What [`Module::dependent_libraries`] has from libraries of IR.
    pub(crate) linked_dependencies: Vec<Vec<u8>>,
    flags: OnceLock<Result<Vec<(String, Metadata)>>>,
    pub(crate) has_fortran: OnceLock<bool>,
    /// The bodies that were taken from libraries.
    pub(crate) linked_bodies: Vec<Code>,
    no_body: Box<Body>,
}

impl<'source> Module<'source> {
    /// Reads text or bitcode, whichever `source` holds, and verifies all but the bodies. `name` is for messages.
    pub fn read(name: &str, source: &'source [u8]) -> Result<Self> {
        Self::read_ignoring(name, source, &[])
    }

    /// As [`Module::read`], but the unknown `attributes` are skipped. Those of bitcode are named by their numbers.
    pub fn read_ignoring(name: &str, source: &'source [u8], attributes: &[String]) -> Result<Self> {
        let mut module = Self::read_with_vscale(name, source, attributes, 1)?;
        // The attributes that decide `vscale` come after the types that depend on it.
        let (mut vscale, mut declares_vscale) = (1, false);
        for function in module.globals().iter().filter_map(Global::function) {
            vscale = vscale.max(function.attributes().function().vscale_range[0]);
            declares_vscale |= function.intrinsic == Some(Intrinsic::Vscale);
        }
        if vscale != 1 && module.pool.mentions_vscale {
            module = Self::read_with_vscale(name, source, attributes, vscale)?;
        }
        module.pool.vscale = vscale;
        module.pool.mentions_vscale |= declares_vscale;
        Ok(module)
    }

    fn read_with_vscale(name: &str, source: &'source [u8], attributes: &[String], vscale: u16) -> Result<Self> {
        let layout = DataLayout::default();
        let mut module = Self {
            source_filename: Cow::default(),
            triple: None,
            assembly: Vec::new(),
            name: name.to_owned(),
            source,
            format: Format::Text(text::Symbols::default()),
            stated_layout: None,
            pool: Pool::for_module(&layout, vscale),
            layout,
            globals: Globals::default(),
            comdats: Vec::new(),
            named_metadata: Vec::new(),
            undecoded_marks: Vec::new(),
            debug_attachments: Vec::new(),
            linked_dependencies: Vec::new(),
            flags: OnceLock::new(),
            has_fortran: OnceLock::new(),
            address_taken: Vec::new(),
            linked_bodies: Vec::new(),
            no_body: Box::default(),
        };
        sniff::check(source).map_err(|error| error.locate(name, None))?;
        let format = match module.text() {
            Some(_) => text::read_module(&mut module, attributes).map(Format::Text),
            None => bitcode::read_module(&mut module, attributes).map(|numbering| Format::Bitcode(numbering.into())),
        };
        module.format = format.map_err(|error| module.locate(error))?;
        module.address_taken.sort_unstable();
        module.address_taken.dedup();
        verify::module(&module).map_err(|error| module.locate(error))?;
        crate::annotations::upgrade(&mut module).map_err(|error| module.locate(error))?;
        module.decode_marks().map_err(|error| module.locate(error))?;
        Ok(module)
    }

    fn decode_marks(&mut self) -> Result<()> {
        for (id, kind, node) in std::mem::take(&mut self.undecoded_marks) {
            let global = self.global(id);
            let marks = global.marks().with(&self.view(), kind, node);
            let marks = marks.map_err(|error| error.within(global.display_name()).at(global.offset as usize))?;
            *self.globals.list[id.index()].marks_mut() = marks;
        }
        Ok(())
    }

    /// Reads and verifies a function's body into `body`, replacing what it held.
    pub fn read_body(&self, function: GlobalId, body: &mut Body) -> Result<()> {
        self.fill_body(function, body).map_err(|error| {
            body.code.clear();
            let global = self.global(function);
            self.locate(error.at(global.offset as usize).within(format_args!("in {}", global.display_name())))
        })
    }

    /// A guess at how many instructions a function has, from the bytes that it takes in the input. A library's has none.
    pub fn estimated_size(&self, function: GlobalId) -> usize {
        match (self.global(function).function().and_then(|function| function.body), &self.format) {
            (Some(BodySource::Text { parameters, end }), _) => (end - parameters) as usize / 48,
            (Some(BodySource::Bitcode(index)), Format::Bitcode(numbering)) => numbering.body_size(index) / 8,
            _ => 0,
        }
    }

    fn fill_body(&self, function: GlobalId, body: &mut Body) -> Result<()> {
        let global = self.global(function);
        body.pool.clear();
        body.bitcode.clear();
        body.code.clear();
        (body.code.function, body.code.vscale) = (function, self.pool.vscale);
        let signature = self.view().function_type(global.value_type);
        body.code.parameters.extend(signature.iter().flat_map(|signature| signature.parameters));
        let taken = &self.address_taken[self.address_taken.partition_point(|entry| entry.0 < function)..];
        body.code.address_taken.extend(taken.iter().take_while(|entry| entry.0 == function).map(|entry| entry.1));
        match (global.function().and_then(|function| function.body), &self.format) {
            (Some(BodySource::Text { parameters, end }), Format::Text(symbols)) => {
                text::read_body(self, symbols, parameters as usize..end as usize, body)?;
            }
            (Some(BodySource::Bitcode(index)), Format::Bitcode(numbering)) => {
                bitcode::read_body(self, numbering, index, body)?
            }
            (Some(BodySource::Linked(index)), _) => body.code.clone_from(&self.linked_bodies[index as usize]),
            _ => bail!("there is no body"),
        }
        body.code.mentions_vscale |= self.pool.mentions_vscale || body.pool.mentions_vscale;
        while let Some((kind, node)) = body.code.undecoded_marks.pop() {
            body.code.marks = body.code.marks.with(&body.view(self), kind, node)?;
        }
        if !body.code.debug.assignments.is_empty() {
            body.resolve_assignments();
        }
        verify::body(self, body)?;
        crate::annotations::upgrade_calls(self, body)
    }

    /// Takes from `libraries` the definitions that this module needs, directly or through each other, as internal
    /// symbols. The first library that defines a name supplies it. Existing ids stay valid, and new globals follow.
    pub fn link(&mut self, libraries: &[Module<'source>]) -> Result<()> {
        self.join(libraries, 0)
    }

    /// As [`Self::link`], but so many of the first `libraries` give all that they export, with its linkage.
    pub fn join(&mut self, libraries: &[Module<'source>], whole: usize) -> Result<()> {
        link::link(self, libraries, whole)
    }

    /// Overrules or adds a module flag.
    pub fn set_flag(&mut self, key: &str, value: u32) -> Result<()> {
        let mut flags = self.flags()?.to_vec();
        flags.retain(|flag| flag.0 != key);
        flags.push((key.into(), Metadata::Integer { value: value.into(), bits: 32 }));
        self.flags = OnceLock::from(Ok(flags));
        Ok(())
    }

    /// Gives a string attribute to each function with a body that lacks it.
    pub fn set_default_attribute(&mut self, key: &str, value: &str) -> Result<()> {
        for id in self.definitions().collect::<Vec<_>>() {
            let own = self.global(id).function().map(|function| function.attributes().function());
            if own.is_some_and(|own| self.view().string_attribute(own, key).is_none()) {
                crate::annotations::add_attribute(self, id, crate::AttributeList::FUNCTION, key.into(), value.into())?;
            }
        }
        Ok(())
    }

    pub(crate) fn decode_metadata(&self, id: MetadataId) -> Result<Metadata> {
        match &self.format {
            Format::Text(symbols) => text::decode_metadata(self, symbols, id),
            Format::Bitcode(numbering) => bitcode::decode_metadata(self, numbering, id),
        }
        .map_err(|error| self.locate(error))
    }

    /// The source, if it is text.
    pub(crate) fn text(&self) -> Option<&'source [u8]> {
        (!bitcode::is_bitcode(self.source)).then_some(self.source)
    }

    pub(crate) fn locate(&self, error: Error) -> Error {
        error.locate(&self.name, self.text())
    }

    /// Adds to the module's own pool, which lies over an `empty` one.
    pub(crate) fn interner<'a>(&'a mut self, empty: &'a Pool) -> Interner<'a> {
        Interner { shared: empty, local: &mut self.pool, layout: &self.layout }
    }

    pub(crate) fn state_triple(&mut self, text: &[u8]) {
        self.triple = (!text.is_empty()).then(|| String::from_utf8_lossy(text).into_owned());
    }

    /// Takes the layout string that the module states.
    pub(crate) fn state_layout(&mut self, text: &[u8]) -> Result<()> {
        self.layout = DataLayout::parse(&String::from_utf8_lossy(text))?;
        self.stated_layout = (!text.is_empty()).then(|| self.layout.clone());
        self.pool.apply_layout(&self.layout);
        Ok(())
    }

    /// Adds module-level assembly.
    pub(crate) fn add_assembly(&mut self, text: &[u8]) {
        self.assembly.extend_from_slice(text);
        if self.assembly.last().is_some_and(|&last| last != b'\n') {
            self.assembly.push(b'\n');
        }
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
        &self.globals.list
    }

    /// The ids of all globals.
    pub fn global_ids(&self) -> impl ExactSizeIterator<Item = GlobalId> + use<> {
        (0..self.globals.list.len() as u32).map(GlobalId)
    }

    /// One global.
    #[inline]
    pub fn global(&self, id: GlobalId) -> &Global<'source> {
        &self.globals.list[id.index()]
    }

    /// The global with this name.
    #[inline]
    pub fn find_global(&self, name: &[u8]) -> Option<GlobalId> {
        self.globals.find(name)
    }

    /// The functions that have a body, `available_externally` ones included.
    pub fn definitions(&self) -> impl Iterator<Item = GlobalId> {
        self.global_ids().filter(|&id| self.global(id).function().is_some_and(|function| function.has_body()))
    }

    /// Drops the promise that a symbol is near, wherever another module may be the one to define it.
    pub fn loosen_bindings(&mut self) {
        use crate::{Linkage, Visibility};
        for global in &mut self.globals.list {
            if global.is_declaration() || global.linkage == Linkage::AvailableExternally {
                (global.dso_local, global.visibility) = (false, Visibility::Default);
            } else if !global.linkage.is_local() && global.linkage != Linkage::External {
                global.dso_local &= global.visibility != Visibility::Default;
            }
        }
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

    /// The strings in the nodes of named metadata such as `llvm.commandline`.
    pub fn named_strings(&self, name: &str) -> Result<Vec<Vec<u8>>> {
        let mut strings = Vec::new();
        for node in self.named_metadata(name) {
            for element in self.view().tuple(node)? {
                let Metadata::String(string) = element else {
                    return Err(self.locate(Error::new(format!("`!{name}` must hold only strings"))));
                };
                strings.push(string);
            }
        }
        Ok(strings)
    }

    /// The libraries that `!llvm.dependent-libraries` asks the linker for, also that of a library that was linked in.
    pub fn dependent_libraries(&self) -> Result<Vec<Vec<u8>>> {
        Ok([self.named_strings("llvm.dependent-libraries")?, self.linked_dependencies.clone()].concat())
    }

    /// The keys and values of `!llvm.module.flags`.
    pub fn flags(&self) -> Result<&[(String, Metadata)]> {
        self.flags.get_or_init(|| self.decode_flags()).as_deref().map_err(Error::clone)
    }

    fn decode_flags(&self) -> Result<Vec<(String, Metadata)>> {
        let mut flags = Vec::new();
        for node in self.named_metadata("llvm.module.flags") {
            if let [_, Metadata::String(key), value] = &self.view().tuple(node)?[..] {
                flags.push((String::from_utf8_lossy(key).into_owned(), value.clone()));
            }
        }
        Ok(flags)
    }

    /// The value of the module flag `key`, if it is an integer.
    pub fn integer_flag(&self, key: &str) -> Result<Option<u64>> {
        Ok(self.flags()?.iter().find_map(|flag| match flag {
            (name, Metadata::Integer { value, .. }) if name == key => Some(*value),
            _ => None,
        }))
    }
}
