//! Global values: variables, functions, aliases and ifuncs, and the comdat groups they belong to.

use std::borrow::Cow;

use crate::error::ensure;
use crate::instruction::keywords;
use crate::pool::Index;
use crate::{AttributeList, Attributes, ComdatId, GlobalId, Intrinsic, Marks, Result, TypeId, Value};

keywords! {
    /// How the linker treats a symbol.
    Linkage {
        External "external", AvailableExternally "available_externally", LinkOnce "linkonce",
        LinkOnceOdr "linkonce_odr", Weak "weak", WeakOdr "weak_odr", Appending "appending", Internal "internal",
        Private "private", ExternWeak "extern_weak", Common "common",
    }
}

impl Linkage {
    /// Whether the symbol is unknown outside its module.
    pub fn is_local(self) -> bool {
        matches!(self, Self::Internal | Self::Private)
    }
}

keywords! {
    /// Who sees a symbol outside its shared object.
    Visibility { Default "default", Hidden "hidden", Protected "protected", }
}

keywords! {
    /// Whether a global's address matters. An unmarked global is `Significant`.
    UnnamedAddress { Significant "", Global "unnamed_addr", Local "local_unnamed_addr", }
}

keywords! {
    /// How a thread-local variable is found. Plain `thread_local` is `GeneralDynamic`.
    ThreadLocalModel {
        GeneralDynamic "generaldynamic", LocalDynamic "localdynamic", InitialExec "initialexec", LocalExec "localexec",
    }
}

keywords! {
    /// How the linker chooses among comdat groups of one name.
    ComdatSelection {
        Any "any", ExactMatch "exactmatch", Largest "largest", NoDeduplicate "nodeduplicate", SameSize "samesize",
    }
}

/// A group of globals that the linker keeps or drops together.
#[derive(Clone, Debug)]
pub struct Comdat<'source> {
    /// The group's signature.
    pub name: Cow<'source, [u8]>,
    /// How the linker chooses.
    pub selection: ComdatSelection,
}

/// A calling convention, by LLVM's number for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct CallingConvention(pub u32);

#[rustfmt::skip]
const CONVENTIONS: &[(&str, u32)] = &[
    ("ccc", 0), ("fastcc", 8), ("coldcc", 9), ("ghccc", 10), ("webkit_jscc", 12), ("anyregcc", 13),
    ("preserve_mostcc", 14), ("preserve_allcc", 15), ("swiftcc", 16), ("cxx_fast_tlscc", 17), ("tailcc", 18),
    ("cfguard_checkcc", 19), ("swifttailcc", 20), ("preserve_nonecc", 21), ("x86_stdcallcc", 64),
    ("x86_fastcallcc", 65), ("arm_apcscc", 66), ("arm_aapcscc", 67), ("arm_aapcs_vfpcc", 68), ("msp430_intrcc", 69),
    ("x86_thiscallcc", 70), ("ptx_kernel", 71), ("ptx_device", 72), ("spir_func", 75), ("spir_kernel", 76),
    ("intel_ocl_bicc", 77), ("x86_64_sysvcc", 78), ("win64cc", 79), ("x86_vectorcallcc", 80), ("hhvmcc", 81),
    ("hhvm_ccc", 82), ("x86_intrcc", 83), ("avr_intrcc", 84), ("avr_signalcc", 85), ("amdgpu_vs", 87),
    ("amdgpu_gs", 88), ("amdgpu_ps", 89), ("amdgpu_cs", 90), ("amdgpu_kernel", 91), ("x86_regcallcc", 92),
    ("amdgpu_hs", 93), ("amdgpu_ls", 95), ("amdgpu_es", 96), ("aarch64_vector_pcs", 97),
    ("aarch64_sve_vector_pcs", 98), ("amdgpu_gfx", 100), ("amdgpu_cs_chain", 104), ("amdgpu_cs_chain_preserve", 105),
    ("m68k_rtdcc", 106), ("graalcc", 107), ("riscv_vector_cc", 110),
    ("aarch64_sme_preservemost_from_x0", 102), ("aarch64_sme_preservemost_from_x2", 103),
    ("aarch64_sme_preservemost_from_x1", 111), ("amdgpu_gfx_whole_wave", 124), ("cheriot_compartmentcallcc", 125),
    ("cheriot_compartmentcalleecc", 126), ("cheriot_librarycallcc", 127),
];

impl CallingConvention {
    /// `ccc`, the default.
    pub const C: Self = Self(0);
    /// `fastcc`
    pub const FAST: Self = Self(8);
    /// `coldcc`
    pub const COLD: Self = Self(9);
    /// `tailcc`
    pub const TAIL: Self = Self(18);

    /// The keywords of all conventions.
    pub fn names() -> impl Iterator<Item = &'static str> {
        CONVENTIONS.iter().map(|entry| entry.0)
    }

    /// The keyword, if the convention has one.
    pub fn name(self) -> Option<&'static str> {
        CONVENTIONS.iter().find(|entry| entry.1 == self.0).map(|entry| entry.0)
    }

    /// The convention with this keyword.
    pub fn from_name(name: impl AsRef<[u8]>) -> Option<Self> {
        CONVENTIONS.iter().find(|entry| entry.0.as_bytes() == name.as_ref()).map(|entry| Self(entry.1))
    }
}

/// How the names start that are LLVM's own.
const RESERVED: &[u8] = b"llvm.";

/// A variable, function, alias or ifunc.
#[derive(Clone, Debug)]
pub struct Global<'source> {
    /// The symbol, without `@`, quotes or escapes. It is empty for an unnamed global, which only its id tells apart.
    pub name: Cow<'source, [u8]>,
    /// What it is.
    pub kind: GlobalKind,
    /// The type of what is at its address: a function type for a function.
    pub value_type: TypeId,
    /// The address space that it lives in.
    pub address_space: u32,
    /// Its linkage.
    pub linkage: Linkage,
    /// Its visibility.
    pub visibility: Visibility,
    /// Whether it resolves within its shared object, by `dso_local` or as its linkage and visibility imply.
    pub dso_local: bool,
    /// Whether its address matters.
    pub unnamed_address: UnnamedAddress,
    /// Its model, if it is thread-local.
    pub thread_local: Option<ThreadLocalModel>,
    /// The section that it asks for.
    pub section: Option<Cow<'source, [u8]>>,
    /// The alignment that it asks for, in bytes.
    pub alignment: Option<u64>,
    /// Its comdat group.
    pub comdat: Option<ComdatId>,
    pub(crate) marks: Option<Box<Marks>>,
    /// Whether its name in the input starts with [`RESERVED`]. Each call asks, and the name itself is seldom in the cache.
    pub(crate) has_reserved_name: bool,
    /// The byte offset in the file.
    pub(crate) offset: u32,
}

/// What is particular to each kind of global.
#[derive(Clone, Debug)]
pub enum GlobalKind {
    /// A variable.
    Variable(Variable),
    /// A function.
    Function(Function),
    /// Another name for this constant address.
    Alias(Value),
    /// A function whose address this resolver returns at load time.
    IFunc(Value),
}

/// A global variable.
#[derive(Clone, Debug, Default)]
pub struct Variable {
    /// Its first value, or `None` for a declaration.
    pub initializer: Option<Value>,
    /// Whether it is never written.
    pub is_constant: bool,
    /// Whether something outside may write it before the program starts.
    pub externally_initialized: bool,
    /// Its attributes.
    pub attributes: Attributes,
}

/// A function's header.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Its calling convention.
    pub calling_convention: CallingConvention,
    /// Its personality routine.
    pub personality: Option<Value>,
    /// Data to put in front of its entry point.
    pub prefix: Option<Value>,
    /// Data to put at its entry point.
    pub prologue: Option<Value>,
    /// Whether it names a garbage collection strategy.
    pub has_garbage_collector: bool,
    /// The target-independent intrinsic that it declares. Any other `llvm.*` name is the target's to interpret.
    pub intrinsic: Option<Intrinsic>,
    /// Functions that bitcode gives the same list share it.
    pub(crate) attributes: std::sync::Arc<[Attributes]>,
    pub(crate) body: Option<BodySource>,
}

/// Where a function's body is.
#[derive(Clone, Copy, Debug)]
pub(crate) enum BodySource {
    /// Byte offsets of the parameter list and of the end of the body.
    Text { parameters: u32, end: u32 },
    /// An index among the function blocks.
    Bitcode(u32),
    /// An index into the module's bodies that were taken from libraries.
    Linked(u32),
}

impl Function {
    /// The attributes of the function, its result and its parameters.
    #[inline]
    pub fn attributes(&self) -> AttributeList<'_> {
        AttributeList(&self.attributes)
    }

    /// Whether it is defined in this module.
    #[inline]
    pub fn has_body(&self) -> bool {
        self.body.is_some()
    }
}

impl<'source> Global<'source> {
    pub(crate) fn new(name: Cow<'source, [u8]>, offset: usize) -> Self {
        Self {
            has_reserved_name: name.starts_with(RESERVED),
            name,
            kind: GlobalKind::Variable(Variable::default()),
            value_type: TypeId::VOID,
            address_space: 0,
            linkage: Linkage::External,
            visibility: Visibility::Default,
            dso_local: false,
            unnamed_address: UnnamedAddress::Significant,
            thread_local: None,
            section: None,
            alignment: None,
            comdat: None,
            marks: None,
            offset: offset as u32,
        }
    }

    /// Fills in what follows from the name, the linkage and the visibility.
    pub(crate) fn complete(&mut self) {
        self.has_reserved_name = self.name.starts_with(RESERVED);
        let hidden = self.visibility != Visibility::Default && self.linkage != Linkage::ExternWeak;
        self.dso_local |= self.linkage.is_local() || hidden;
        if let GlobalKind::Function(function) = &mut self.kind {
            function.intrinsic = Intrinsic::recognize(&self.name);
        }
    }

    /// The function's header, if this is a function.
    #[inline]
    pub fn function(&self) -> Option<&Function> {
        match &self.kind {
            GlobalKind::Function(function) => Some(function),
            _ => None,
        }
    }

    /// The variable's part, if this is a variable.
    #[inline]
    pub fn variable(&self) -> Option<&Variable> {
        match &self.kind {
            GlobalKind::Variable(variable) => Some(variable),
            _ => None,
        }
    }

    /// Its rare properties.
    #[inline]
    pub fn marks(&self) -> &Marks {
        self.marks.as_deref().unwrap_or(&Marks::NONE)
    }

    pub(crate) fn marks_mut(&mut self) -> &mut Marks {
        self.marks.get_or_insert_default()
    }

    /// Whether it has no body or initializer. An `available_externally` global has one, but is not to be emitted.
    pub fn is_declaration(&self) -> bool {
        match &self.kind {
            GlobalKind::Variable(variable) => variable.initializer.is_none(),
            GlobalKind::Function(function) => !function.has_body(),
            GlobalKind::Alias(_) | GlobalKind::IFunc(_) => false,
        }
    }

    /// Whether it is no symbol but an intrinsic, or a list such as `llvm.used` or `llvm.global_ctors`. Any other variable
    /// is data like any other, as `llvm.embedded.module` is.
    #[inline]
    pub fn is_reserved(&self) -> bool {
        self.has_reserved_name && (self.function().is_some() || self.linkage == Linkage::Appending)
    }

    /// The name for a message, with its `@`.
    pub fn display_name(&self) -> String {
        if self.name.is_empty() { "an unnamed global".into() } else { format!("@{}", self.name.escape_ascii()) }
    }
}

/// A module's globals, by id and by name.
#[derive(Default)]
pub(crate) struct Globals<'source> {
    pub list: Vec<Global<'source>>,
    index: Index,
}

impl<'source> Globals<'source> {
    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<GlobalId> {
        self.find_hashed(name, Index::hash(name))
    }

    #[inline]
    fn find_hashed(&self, name: &[u8], hash: u32) -> Option<GlobalId> {
        self.index.find(hash, |id| *self.list[id as usize].name == *name).map(GlobalId)
    }

    /// Makes room for so many, before the first is added.
    pub fn reserve(&mut self, count: usize) {
        self.list.reserve(count);
        self.index.reset(count);
    }

    /// Makes a global findable by the name that it has now.
    pub fn register(&mut self, id: GlobalId) -> Result<()> {
        let global = &self.list[id.index()];
        if !global.name.is_empty() {
            let hash = Index::hash(&*global.name);
            ensure!(
                self.find_hashed(&global.name, hash).is_none_or(|found| found == id),
                "{} is declared or defined twice",
                global.display_name()
            );
            ensure!(!global.name.contains(&0), "the name {} holds a zero byte", global.display_name());
            self.index.insert(hash, id.0);
        }
        Ok(())
    }

    pub fn push(&mut self, global: Global<'source>) -> Result<GlobalId> {
        let id = GlobalId::new(self.list.len());
        self.list.push(global);
        self.register(id).map(|()| id)
    }
}
