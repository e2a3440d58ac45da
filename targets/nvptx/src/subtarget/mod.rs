//! The subtarget: the choices that the user made, and what the host is told of them.

mod options;
pub(crate) mod space;
pub(crate) mod types;
mod versions;

use tenon_sdk::{Description, Options, Result, Setting, Target, Type};

use self::types::{PACKED, SCALARS, V2F32, class_of};
pub(crate) use self::{
    options::Division,
    versions::{Variants, Version},
};
use crate::{legalize, lower::intrinsics, select::memory, table::instruction};

/// LLVM's number for `ptx_kernel`.
pub(crate) const KERNEL: u32 = 71;

/// The address spaces whose pointer size the module's layout chooses.
const FLEXIBLE_SPACES: [u32; 6] =
    [space::SHARED, space::CONSTANT, space::LOCAL, space::TENSOR, space::CLUSTER, space::PARAMETER];

/// The keys of what one hook tells a later one about a function.
pub(crate) mod variable {
    /// The PTX version that it needs.
    pub const VERSION: u32 = 0;
    /// 1 if it flushes single-precision subnormals to zero.
    pub const FLUSHES: u32 = 1;
    /// 1 if it is a kernel.
    pub const IS_KERNEL: u32 = 2;
    /// The position of the parameter that points to its variadic arguments.
    pub const VARIADIC: u32 = 3;
    /// 1 if it reads a texture through a sampler, and 1 if it reads one without. A module can only do one of the two.
    pub const HAS_SAMPLERS: u32 = 4;
    pub const HAS_UNIFIED_TEXTURES: u32 = 5;
    /// 1 if the module has the sections of debug information.
    pub const IS_DEBUGGED: u32 = 6;
    /// Plus the number of a value, while lowering: 1 if it is a kernel's generic pointer parameter, and so global.
    pub const FIRST_GLOBAL_POINTER: u32 = 16;
}

/// The NVPTX target, for one GPU architecture and PTX version.
pub struct Nvptx {
    /// The architecture, as `.target` names it.
    pub(crate) cpu: String,
    /// Its number: 86 for `sm_86`.
    pub(crate) sm: u32,
    pub(crate) version: Version,
    /// Whether the user chose the version, so that it cannot rise to what the module needs.
    pub(crate) is_pinned: bool,
    pub(crate) is_opencl: bool,
    /// The address spaces whose pointers are 32 bits wide.
    pub(crate) short_spaces: Vec<u32>,
    /// The precision of `float` divisions and square roots, if the user chose it rather than leave it to their flags.
    pub(crate) division: Option<Division>,
    pub(crate) has_exact_roots: Option<bool>,
    /// Whether a sequentially consistent `atomicrmw` stands for one of CUDA's relaxed atomic functions.
    pub(crate) relaxes_atomics: bool,
}

impl Target for Nvptx {
    fn new(options: &Options<'_>) -> Result<Self> {
        let cpu = options.cpu().unwrap_or("sm_75");
        let (sm, least) = versions::architecture(cpu)?;
        let chosen = options.features().filter(|feature| feature.1);
        let chosen = chosen.filter_map(|feature| feature.0.strip_prefix("ptx")?.parse().ok()).max().map(Version);
        let wants_short = options::switch(options, "nvptx-short-ptr")?.unwrap_or(false);
        let layout = options.get("data-layout").unwrap_or_default();
        let is_short = |space: &u32| {
            *space == space::TENSOR
                || wants_short && *space != space::PARAMETER
                || layout.contains(&format!("-p{space}:32:"))
        };
        Ok(Self {
            cpu: cpu.to_owned(),
            sm,
            version: chosen.unwrap_or(least).max(least),
            is_pinned: chosen >= Some(least),
            is_opencl: options.triple().ends_with("nvcl"),
            short_spaces: FLEXIBLE_SPACES.into_iter().filter(is_short).collect(),
            division: options::division(options)?,
            has_exact_roots: options::switch(options, "nvptx-prec-sqrtf32")?,
            relaxes_atomics: options::switch(options, "nvptx-relaxed-atomics")?.unwrap_or(false),
        })
    }

    fn honours(&self) -> Option<Vec<&'static str>> {
        // PTX has one way to pass parameters and no registers to save, so conventions that differ only there are alike.
        let mut names = vec!["ptx_kernel", "ptx_device", "spir_kernel", "spir_func", "swiftself", "swiftasync"];
        names.extend([
            "fastcc",
            "coldcc",
            "swiftcc",
            "preserve_mostcc",
            "preserve_allcc",
            "preserve_nonecc",
            "cxx_fast_tlscc",
        ]);
        Some(names)
    }

    fn describe(&self, description: &mut Description<'_>) {
        self.describe_table(description);
        description.keep_virtual_registers();
        let short: String = self.short_spaces.iter().map(|space| format!("-p{space}:32:32")).collect();
        let layout = format!("e{short}-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64");
        description.data_layout(&layout, &FLEXIBLE_SPACES);
        for ty in [Type::I1].into_iter().chain(SCALARS).chain(PACKED).chain(self.has_float_pairs().then_some(V2F32)) {
            description.register_type(ty, class_of(ty));
        }
        for name in ["__nvvm_reflect", "__nvvm_reflect_ocl", "llvm.nvvm.reflect"] {
            description.query(name);
        }
        intrinsics::describe_operations(description);
        for scope in memory::SCOPES {
            description.scope(scope.0);
        }
        for (setting, value) in [
            (Setting::INLINE_ASSEMBLY, instruction::INLINE_ASSEMBLY.0.into()),
            (Setting::PROMOTE_ALLOCAS, 1),
            (Setting::OPTIMIZED_LATER, 1),
            (Setting::STEP_POINTERS, 1),
            (Setting::FLAT_SPACE, space::GENERIC),
            (Setting::GLOBAL_SPACE, space::GLOBAL),
            (Setting::STACK_SPACE, space::LOCAL),
            (Setting::PRIVATE_SPACE, space::LOCAL),
            (Setting::FLUSHING_TYPE, Type::F32.0),
            (Setting::PARAMETER_SPACE, space::PARAMETER),
            (Setting::KERNEL_CONVENTION, KERNEL),
            (Setting::VECTORIZE_BYTES, if self.has_wide_accesses() { 32 } else { 16 }),
            (Setting::ATOMIC_BITS, if self.has_wide_atomics() { 128 } else { 64 }),
            (Setting::INLINE_COPY_ACCESSES, 128),
        ] {
            description.set(setting, value.into());
        }
        // Only CUDA promises that a kernel's generic pointers are global ones.
        if !self.is_opencl {
            description.set(Setting::KERNEL_POINTER_SPACE, space::GLOBAL.into());
        }
        for name in legalize::LIBDEVICE {
            for suffix in ["", "f"] {
                description.rename_runtime(&format!("{name}{suffix}"), &format!("__nv_{name}{suffix}"));
            }
        }
    }
}
