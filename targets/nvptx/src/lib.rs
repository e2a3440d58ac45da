//! Tenon's target for NVIDIA GPUs. It writes PTX, with virtual registers, for `ptxas` or the driver to finish.
//!
//! `docs/nvptx.md` says what it supports.

mod atomics;
mod calls;
mod globals;
mod intrinsics;
mod legality;
mod memory;
mod parameters;
mod print;
mod properties;
mod select;
mod subtarget;

/// What the rule files generate.
mod table {
    use crate::Nvptx;

    include!(concat!(env!("OUT_DIR"), "/rules.rs"));
}

use tenon_sdk::{Description, Options, RegisterClass, Result, Setting, Target, Type};

use crate::{
    memory::space,
    subtarget::Version,
    table::{class, instruction},
};

tenon_sdk::register_target!(Nvptx, include_str!("../manifest.toml"));

/// LLVM's number for `ptx_kernel`.
const KERNEL: u32 = 71;

/// The address spaces whose pointer size the module's layout chooses.
const FLEXIBLE_SPACES: [u32; 6] =
    [space::SHARED, space::CONSTANT, space::LOCAL, space::TENSOR, space::CLUSTER, space::PARAMETER];

const V2F16: Type = Type::F16.vector(2);
const V2BF16: Type = Type::BF16.vector(2);
const V2I16: Type = Type::I16.vector(2);
const V4I8: Type = Type::I8.vector(4);

/// The vectors that fill a 32-bit register.
const PACKED: [Type; 4] = [V2F16, V2BF16, V2I16, V4I8];
const SCALARS: [Type; 7] = [Type::I16, Type::I32, Type::I64, Type::F16, Type::BF16, Type::F32, Type::F64];

/// The keys of what one hook tells a later one about a function.
mod variable {
    /// The PTX version that it needs.
    pub const VERSION: u32 = 0;
    /// 1 if it flushes single-precision subnormals to zero.
    pub const FLUSHES: u32 = 1;
    /// 1 if it is a kernel.
    pub const IS_KERNEL: u32 = 2;
    /// The position of the parameter that points to its variadic arguments.
    pub const VARIADIC: u32 = 3;
    /// Plus the number of a value, while lowering: 1 if it is a kernel's generic pointer parameter, and so global.
    pub const FIRST_GLOBAL_POINTER: u32 = 16;
}

/// The NVPTX target, for one GPU architecture and PTX version.
pub struct Nvptx {
    /// The architecture, as `.target` names it.
    cpu: String,
    /// Its number: 86 for `sm_86`.
    sm: u32,
    version: Version,
    /// Whether the user chose the version, so that it cannot rise to what the module needs.
    is_pinned: bool,
    is_opencl: bool,
    /// The address spaces whose pointers are 32 bits wide.
    short_spaces: Vec<u32>,
}

/// The class that holds a legal type.
fn class_of(ty: Type) -> RegisterClass {
    match ty.bits() {
        1 => class::PRED,
        16 => class::B16,
        32 => class::B32,
        _ => class::B64,
    }
}

impl Target for Nvptx {
    fn new(options: &Options<'_>) -> Result<Self> {
        let cpu = options.cpu().unwrap_or("sm_75");
        let (sm, least) = subtarget::architecture(cpu)?;
        let chosen = options.features().filter(|feature| feature.1);
        let chosen = chosen.filter_map(|feature| feature.0.strip_prefix("ptx")?.parse().ok()).max().map(Version);
        let wants_short = match options.get("nvptx-short-ptr") {
            Some("true" | "1") => true,
            Some("false" | "0") | None => false,
            Some(other) => return Err(format!("nvptx-short-ptr is true, 1, false or 0, not `{other}`").into()),
        };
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
        })
    }

    fn describe(&self, description: &mut Description<'_>) {
        self.describe_table(description);
        description.keep_virtual_registers();
        let short: String = self.short_spaces.iter().map(|space| format!("-p{space}:32:32")).collect();
        let layout = format!("e{short}-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64");
        description.data_layout(&layout, &FLEXIBLE_SPACES);
        for ty in [Type::I1].into_iter().chain(SCALARS).chain(PACKED) {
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
            (Setting::FLAT_SPACE, space::GENERIC),
            (Setting::GLOBAL_SPACE, space::GLOBAL),
            (Setting::STACK_SPACE, space::LOCAL),
            (Setting::PRIVATE_SPACE, space::LOCAL),
            (Setting::FLUSHING_TYPE, Type::F32.0),
            (Setting::PARAMETER_SPACE, space::PARAMETER),
            (Setting::KERNEL_CONVENTION, KERNEL),
            (Setting::VECTORIZE_BYTES, 16),
            (Setting::INLINE_COPY_ACCESSES, 128),
        ] {
            description.set(setting, value.into());
        }
        // Only CUDA promises that a kernel's generic pointers are global ones.
        if !self.is_opencl {
            description.set(Setting::KERNEL_POINTER_SPACE, space::GLOBAL.into());
        }
        for name in legality::LIBDEVICE {
            for suffix in ["", "f"] {
                description.rename_runtime(&format!("{name}{suffix}"), &format!("__nv_{name}{suffix}"));
            }
        }
    }
}
