//! Everything that a module can say which LLVM's back ends act on, and what Tenon does about each.
//!
//! The lists in `docs/support.md` are generated from this. A quoted attribute or a kind of metadata that has no row is one
//! that no back end of LLVM 22 reads, and is harmless. A module flag that has none is the target's to read or ignore.

/// The kinds of name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// An attribute without quotes.
    Keyword,
    /// An attribute in quotes, of a function, a call or a variable.
    Quoted,
    /// A property of a global.
    Property,
    /// The kind of a metadata attachment.
    Attachment,
    /// The tag of an operand bundle.
    Bundle,
    /// A key of `!llvm.module.flags`.
    Flag,
    /// Named metadata.
    NamedMetadata,
    /// A calling convention.
    Convention,
    /// An operating system, an environment or an object format in a triple.
    System,
}

/// What becomes of a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    /// The host does what it asks, or hands it to the target as a part of an interface.
    Honoured,
    /// Code is right without it.
    Harmless,
    /// Only a target can do what it asks, so it is refused unless the target honours it.
    LeftToTarget,
    /// It is an error.
    Refused,
}

/// Names that are treated alike.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// What becomes of them.
    pub treatment: Treatment,
    /// The names.
    pub names: &'static [&'static str],
    /// The values with which they ask for nothing.
    pub idle_values: &'static [&'static str],
    /// What is done for them, why nothing need be, or what they ask for.
    pub note: &'static str,
}

const fn honoured(names: &'static [&'static str], note: &'static str) -> Row {
    Row { treatment: Treatment::Honoured, names, idle_values: &[], note }
}

const fn harmless(names: &'static [&'static str], reason: &'static str) -> Row {
    Row { treatment: Treatment::Harmless, ..honoured(names, reason) }
}

const fn left_to_target(names: &'static [&'static str], what: &'static str) -> Row {
    Row { treatment: Treatment::LeftToTarget, ..honoured(names, what) }
}

const fn refused(names: &'static [&'static str], what: &'static str) -> Row {
    Row { treatment: Treatment::Refused, ..honoured(names, what) }
}

impl Row {
    const fn unless(self, idle_values: &'static [&'static str]) -> Self {
        Self { idle_values, ..self }
    }
}

impl Subject {
    /// All of them.
    pub const ALL: [Self; 9] = [
        Self::Keyword,
        Self::Quoted,
        Self::Property,
        Self::Attachment,
        Self::Bundle,
        Self::Flag,
        Self::NamedMetadata,
        Self::Convention,
        Self::System,
    ];

    /// Its part of the table.
    pub fn rows(self) -> &'static [Row] {
        match self {
            Self::Keyword => KEYWORDS,
            Self::Quoted => QUOTED,
            Self::Property => PROPERTIES,
            Self::Attachment => ATTACHMENTS,
            Self::Bundle => BUNDLES,
            Self::Flag => FLAGS,
            Self::NamedMetadata => NAMED_METADATA,
            Self::Convention => CONVENTIONS,
            Self::System => SYSTEMS,
        }
    }

    /// What a message calls one.
    pub(super) fn noun(self) -> &'static str {
        match self {
            Self::Keyword | Self::Quoted => "attribute",
            Self::Property => "property",
            Self::Attachment | Self::NamedMetadata => "metadata",
            Self::Bundle => "operand bundle",
            Self::Flag => "module flag",
            Self::Convention => "calling convention",
            Self::System => "system",
        }
    }
}

#[rustfmt::skip]
const KEYWORDS: &[Row] = &[
    honoured(&["signext", "zeroext", "inreg", "byval", "sret", "nest", "align", "elementtype"],
        "They say how a value is passed"),
    honoured(&["alignstack"], "On a function, the prologue aligns the stack pointer; on a parameter, the target is told"),
    honoured(&["naked"], "No prologue or epilogue. Such a function that needs a stack slot is refused"),
    honoured(&["ssp", "sspstrong", "sspreq"],
        "A guard lies above the locals: large arrays next to it, then small arrays, then the other variables"),
    honoured(&["noredzone"], "Nothing is kept below the stack pointer"),
    honoured(&["uwtable", "nounwind"], "They decide whether a function has unwind records"),
    honoured(&["returns_twice", "convergent", "noreturn"], "The call is not moved, and values survive it as they must"),
    honoured(&["strictfp"], "Constrained operations keep their order, their rounding mode and their exceptions"),
    honoured(&["optnone"], "The function is compiled as at `-O0`"),
    honoured(&["vscale_range"], "[Scalable vectors](input.md#scalable-vectors) get the least length that it allows"),
    honoured(&["cold", "hot"], "The function goes in `.text.unlikely` or `.text.hot`, and a `cold` call out of line"),
    honoured(&["nomerge"], "No equal tails of blocks are merged in a function that has such a call"),
    honoured(&["denormal_fpenv"], "It is read as `\"denormal-fp-math\"`"),
    harmless(&["memory", "readnone", "readonly", "writeonly", "argmemonly", "inaccessiblememonly",
        "inaccessiblemem_or_argmemonly", "noalias", "captures", "nocapture", "range", "nonnull", "noundef", "nofpclass",
        "dereferenceable", "dereferenceable_or_null", "initializes", "writable", "dead_on_unwind", "dead_on_return",
        "returned", "byref", "noext", "immarg", "willreturn", "mustprogress", "norecurse", "nofree", "nosync", "nocallback",
        "speculatable", "nocreateundeforpoison", "nodivergencesource", "allocsize", "allockind",
        "allocalign", "allocptr"],
        "Promises, which only allow better code"),
    honoured(&["nonlazybind", "nocf_check"], "The target is told, to call around the PLT or without tracking the branch"),
    harmless(&["optsize", "minsize", "optdebug", "jumptable"],
        "Hints for speed, size or debugging"),
    harmless(&["alwaysinline", "inlinehint", "noinline", "flatten", "noipa", "nooutline", "noduplicate",
        "builtin", "null_pointer_is_valid"],
        "They steer [the optimizer](optimizer.md). Nothing else inlines or duplicates a call, or infers anything from an access of null"),
    honoured(&["nobuiltin"], "A call of `memcmp` or `bcmp` stays a call"),
    harmless(&["sanitize_address", "sanitize_hwaddress", "sanitize_thread", "sanitize_memory", "sanitize_type",
        "sanitize_numerical_stability", "sanitize_realtime", "sanitize_realtime_blocking", "sanitize_alloc_token",
        "nosanitize_bounds", "nosanitize_coverage", "disable_sanitizer_instrumentation", "noprofile", "skipprofile",
        "optforfuzzing"],
        "They steer the optimizer's instrumentation, which is in the IR already"),
    harmless(&["presplitcoroutine", "coro_only_destroy_when_complete", "coro_elide_safe"],
        "They steer the splitting of coroutines. One that is not split is refused at its intrinsics"),
    left_to_target(&["swiftself", "swiftasync"], "Swift's context registers, where the ABI has them"),
    left_to_target(&["noimplicitfloat"], "No floating-point or vector register that the source does not ask for"),
    left_to_target(&["shadowcallstack"], "Return addresses on a second stack"),
    left_to_target(&["speculative_load_hardening", "fn_ret_thunk_extern"], "Hardening against speculative execution"),
    left_to_target(&["sanitize_memtag"], "Memory tags on the stack"),
    refused(&["safestack"], "Arrays on a second stack"),
    refused(&["inalloca", "preallocated", "swifterror", "hybrid_patchable"], "Parts of the ABIs of Windows and Swift"),
];

#[rustfmt::skip]
const QUOTED: &[Row] = &[
    honoured(&["target-cpu", "target-features"], "They choose the function's subtarget"),
    honoured(&["frame-pointer"], "`all`, `non-leaf`, `non-leaf-no-reserve`, `reserved` or `none`"),
    honoured(&["stackrealign"], "The prologue aligns the stack pointer"),
    honoured(&["stack-protector-buffer-size"], "The size from which an array counts as large"),
    honoured(&["warn-stack-size"], "A larger frame is a warning"),
    honoured(&["dontcall-error", "dontcall-warn"], "A call that is left in the code is an error, or a warning"),
    honoured(&["trap-func-name"], "The trap becomes a call"),
    honoured(&["disable-tail-calls", "no-jump-tables"], "Neither is made"),
    honoured(&["denormal-fp-math", "denormal-fp-math-f32"],
        "An instruction that flushes subnormal numbers is used only where they allow it"),
    honoured(&["bss-section", "data-section", "rodata-section", "relro-section", "implicit-section-name"],
        "The sections of `#pragma clang section`"),
    honoured(&["instrument-function-entry", "instrument-function-exit", "instrument-function-entry-inlined",
        "instrument-function-exit-inlined"],
        "The `__cyg_profile_func_*` hooks are called, and the `mcount` of `-pg` where the target says how"),
    honoured(&["patchable-function-entry-section"], "The section that lists the patchable entries"),
    harmless(&["no-infs-fp-math", "no-nans-fp-math", "no-signed-zeros-fp-math", "no-trapping-math", "unsafe-fp-math",
        "approx-func-fp-math", "less-precise-fpmad", "reciprocal-estimates"],
        "They only allow less exact arithmetic"),
    harmless(&["tune-cpu", "prefer-vector-width", "min-legal-vector-width", "no-inline-line-tables"],
        "Hints for speed, or for the size of debug information"),
    honoured(&["no-builtins"], "A call of `memcmp` or `bcmp` stays a call"),
    harmless(&["nooutline", "no-realign-stack", "no-stack-arg-probe", "xray-skip-entry", "xray-skip-exit",
        "xray-ignore-loops", "xray-log-args"],
        "They waive or tune what is not done unasked"),
    harmless(&["toc-data", "aix-small-tls", "save-reg-params", "loader-replaceable", "marked_for_windows_hot_patching",
        "allow_direct_access_in_hot_patch_function"],
        "They mean something only on AIX or Windows"),
    left_to_target(&["probe-stack", "stack-probe-size"],
        "The stack grows in steps that touch each page. A frame that is smaller than a step needs nothing"),
    left_to_target(&["use-soft-float"], "No floating-point unit, which holds by itself on a target that has none")
        .unless(&["false"]),
    left_to_target(&["interrupt", "signal", "no_caller_saved_registers", "no_callee_saved_registers"],
        "Interrupt handlers, and other changes to which registers are saved"),
    left_to_target(&["zero-call-used-regs"], "Registers are cleared on return").unless(&["skip"]),
    left_to_target(&["hw-shadow-stack", "branch-target-enforcement", "sign-return-address", "branch-protection-pauth-lr",
        "guarded-control-stack", "ptrauth-calls", "ptrauth-returns", "ptrauth-auth-traps", "ptrauth-indirect-gotos",
        "cmse_nonsecure_entry", "cmse_nonsecure_call"],
        "Protection of control flow").unless(&["false", "none"]),
    left_to_target(&["patchable-function-entry", "patchable-function-prefix"],
        "Room to patch a function's entry, which the host makes if the target names its `no_operation`").unless(&["0"]),
    left_to_target(&["patchable-function"], "A first instruction that can be patched while it runs").unless(&["0"]),
    left_to_target(&["fentry-call", "mnop-mcount", "mrecord-mcount"], "Calls for a profiler ahead of the prologue")
        .unless(&["false"]),
    left_to_target(&["split-stack", "backchain", "packed-stack", "indirect-tls-seg-refs"],
        "Other layouts of the stack, and of thread-local storage"),
    refused(&["function-instrument", "xray-instruction-threshold"], "XRay's instrumentation").unless(&["xray-never"]),
];

#[rustfmt::skip]
const PROPERTIES: &[Row] = &[
    honoured(&["section", "comdat", "prefix", "prologue", "thread_local"], "See [objects](objects.md)"),
    honoured(&["dso_local"], "In a shared library, code reaches such a definition through a local alias"),
    honoured(&["personality"],
        "It is named in the unwind record of a function that has landing pads and, unless it is one of the usual \
         routines, which do nothing then, of one that has none"),
    harmless(&["dllimport", "dllexport"], "They mean something only on Windows"),
    harmless(&["code_model"], "The linker reports an address that is out of reach"),
    harmless(&["no_sanitize_address", "no_sanitize_hwaddress", "sanitize_address_dyninit"],
        "They steer the optimizer's instrumentation"),
    refused(&["exactmatch", "largest", "samesize"], "Ways to choose a comdat group that ELF lacks"),
    refused(&["gc"], "Garbage collection strategies"),
    refused(&["partition"], "The linker's loadable partitions"),
    refused(&["sanitize_memtag"], "Memory tags on a variable"),
];

#[rustfmt::skip]
const ATTACHMENTS: &[Row] = &[
    honoured(&["dbg", "DIAssignID"], "[Debug information](debugging.md)"),
    honoured(&["kcfi_type", "func_sanitize"],
        "Their words lie in front of the function. Both are refused where a function's address is that of a descriptor"),
    honoured(&["associated"], "A variable's section is linked to that of the other global. On a function it is refused"),
    honoured(&["callalign"], "It is read as `alignstack` on the call's arguments"),
    honoured(&["exclude"], "The variable's section stays out of the linked program"),
    honoured(&["absolute_symbol"], "The symbol is reached as one that may lie anywhere"),
    honoured(&["prof", "section_prefix"], "They decide the order of blocks, where a `select` branches, and which functions are hot or cold"),
    harmless(&["unpredictable", "irr_loop", "llvm.loop", "nontemporal", "make.implicit"],
        "Hints for speed"),
    harmless(&["range", "nonnull", "noundef", "align", "dereferenceable", "dereferenceable_or_null", "invariant.load",
        "invariant.group", "tbaa", "tbaa.struct", "alias.scope", "noalias", "noalias.addrspace", "captures", "nofree",
        "llvm.access.group", "llvm.mem.parallel_loop_access", "callees", "callback", "fpmath", "mmra"],
        "Promises and permissions, which only allow better code"),
    harmless(&["type", "callee_type", "vcall_visibility", "nosanitize", "memprof", "callsite", "alloc_token",
        "coro.outside.frame", "llvm.preserve.access.index", "annotation", "srcloc", "heapallocsite",
        "implicit.ref"],
        "They serve the optimizer, diagnostics, Windows or AIX"),
    refused(&["pcsections"], "Tables of the addresses of instructions"),
];

#[rustfmt::skip]
const BUNDLES: &[Row] = &[
    honoured(&["kcfi"], "The call traps unless the callee has that `!kcfi_type`"),
    harmless(&["convergencectrl"], "No call is moved across a branch. The bundles of `llvm.assume` are promises"),
    refused(&["deopt", "gc-transition", "gc-live", "funclet", "cfguardtarget", "preallocated", "ptrauth",
        "clang.arc.attachedcall"],
        "These and all others"),
];

#[rustfmt::skip]
const FLAGS: &[Row] = &[
    honoured(&["PIC Level", "PIE Level", "Code Model", "target-abi"], "They choose the ABI, and how code reaches symbols"),
    honoured(&["float-abi"], "The target is given it, to tag the object with the format of `long double`"),
    honoured(&["stack-protector-guard", "stack-protector-guard-symbol", "stack-protector-guard-offset"],
        "The secret is a global, or lies at an offset from the thread pointer. `sysreg` is refused"),
    honoured(&["kcfi"], "See `!kcfi_type`, and the bundle"),
    honoured(&["Dwarf Version"], "DWARF 5 if it asks for that, and otherwise DWARF 4"),
    harmless(&["DWARF64", "Debug Info Version", "CodeView", "CodeViewGHash"],
        "Debug information is always 32-bit DWARF, which all debuggers for ELF read"),
    harmless(&["uwtable", "frame-pointer", "function_return_thunk_extern"],
        "Defaults for the functions that the optimizer makes, which then have the attribute"),
    harmless(&["direct-access-external-data", "SemanticInterposition", "RtLibUseGOT"],
        "Each symbol says whether it is `dso_local`, and a call through the PLT reaches the same function"),
    honoured(&["ProfileSummary"], "It says which counts are hot or cold"),
    honoured(&["Large Data Threshold"], "In a code model that has large sections, a larger variable goes there"),
    harmless(&["CG Profile", "SmallDataLimit"], "Hints for placing code and data"),
    harmless(&["wchar_size", "min_enum_size", "cfi-normalize-integers"],
        "They describe what is in the IR already"),
    harmless(&["SDK Version", "darwin.target_variant.triple", "Objective-C Image Info Version", "Swift ABI Version",
        "ms-kernel", "eh-asynch", "import-call-optimization", "winx64-eh-unwindv2"],
        "They mean something only on Apple's systems or Windows"),
    left_to_target(&["cf-protection-branch", "cf-protection-return", "branch-target-enforcement", "sign-return-address",
        "sign-return-address-all", "guarded-control-stack", "ptrauth-elf-got", "ptrauth-sign-personality",
        "indirect_branch_cs_prefix", "kcfi-arity", "cfguard", "ehcontguard"],
        "Protection of control flow").unless(&["0"]),
    left_to_target(&["stack-protector-guard-reg"], "The register from which the secret is found"),
    left_to_target(&["override-stack-alignment"], "Another alignment of the stack than the ABI's").unless(&["0"]),
    refused(&["kcfi-offset"], "Room to patch between a function and its type").unless(&["0"]),
];

#[rustfmt::skip]
const NAMED_METADATA: &[Row] = &[
    honoured(&["llvm.module.flags", "llvm.dbg.cu"], "See above"),
    honoured(&["llvm.dependent-libraries", "llvm.linker.options", "llvm.commandline"],
        "The ELF sections `.deplibs`, `.linker-options` and `.GCC.command.line`"),
    honoured(&["llvm.ident"], "The ELF section `.comment`, where Tenon adds its own name and version"),
    harmless(&["llvm.stats", "llvm.pseudo_probe_desc", "llvm.embedded.objects"],
        "Remarks for people and profilers, which no linker or loader reads"),
];

#[rustfmt::skip]
const CONVENTIONS: &[Row] = &[
    honoured(&["ccc"], "The C convention of the target's ABI"),
    left_to_target(&["fastcc", "coldcc"], "LLVM's variations of it"),
    left_to_target(&["ptx_kernel", "ptx_device"], "Kernels, and the functions that they call"),
    left_to_target(&["tailcc", "swiftcc", "swifttailcc", "ghccc", "graalcc", "anyregcc", "preserve_mostcc",
        "preserve_allcc", "preserve_nonecc", "cxx_fast_tlscc", "cfguard_checkcc", "webkit_jscc", "hhvmcc", "hhvm_ccc"],
        "The conventions of language runtimes. So is any that has only a number, as in `cc 11`"),
    left_to_target(&["riscv_vector_cc", "x86_64_sysvcc", "win64cc", "x86_stdcallcc", "x86_fastcallcc", "x86_thiscallcc",
        "x86_vectorcallcc", "x86_regcallcc", "x86_intrcc", "intel_ocl_bicc", "arm_apcscc", "arm_aapcscc",
        "arm_aapcs_vfpcc", "aarch64_vector_pcs", "aarch64_sve_vector_pcs", "aarch64_sme_preservemost_from_x0",
        "aarch64_sme_preservemost_from_x1", "aarch64_sme_preservemost_from_x2", "msp430_intrcc", "avr_intrcc",
        "avr_signalcc", "m68k_rtdcc", "spir_func", "spir_kernel", "amdgpu_kernel", "amdgpu_vs", "amdgpu_gs", "amdgpu_ps",
        "amdgpu_cs", "amdgpu_hs", "amdgpu_ls", "amdgpu_es", "amdgpu_gfx", "amdgpu_gfx_whole_wave", "amdgpu_cs_chain",
        "amdgpu_cs_chain_preserve", "cheriot_compartmentcallcc", "cheriot_compartmentcalleecc", "cheriot_librarycallcc"],
        "The conventions of particular machines"),
];

#[rustfmt::skip]
const SYSTEMS: &[Row] = &[
    honoured(&["linux"], "The stack protector's secret is where the target says"),
    honoured(&["none", "unknown", "freebsd", "netbsd", "dragonfly", "kfreebsd", "hurd", "haiku", "rtems", "hermit",
        "solaris", "serenity", "managarm"],
        "As Linux, but the secret is `__stack_chk_guard`. So is a name that LLVM does not know"),
    left_to_target(&["cuda", "nvcl", "amdhsa", "amdpal", "mesa3d", "vulkan", "shadermodel"], "The runtimes of GPUs"),
    left_to_target(&["openbsd", "fuchsia", "android", "ohos", "liteos", "lv2", "ps4", "ps5", "elfiamcu", "cheriotrtos"],
        "ELF, with a stack protector, thread-local storage or an ABI of its own"),
    left_to_target(&["darwin", "macos", "ios", "tvos", "watchos", "bridgeos", "driverkit", "xros", "visionos", "macho",
        "windows", "win32", "mingw", "cygwin", "uefi", "coff", "aix", "xcoff", "zos", "goff", "wasi", "emscripten"],
        "Other object formats than ELF"),
];

#[cfg(test)]
mod tests {
    use tenon_ir::{Attribute, CallingConvention};

    use super::*;

    fn sorted(names: impl Iterator<Item = &'static str>) -> Vec<&'static str> {
        let mut names: Vec<_> = names.collect();
        names.sort_unstable();
        names
    }

    fn names(subject: Subject) -> Vec<&'static str> {
        sorted(subject.rows().iter().flat_map(|row| row.names).copied())
    }

    #[test]
    fn all_that_the_readers_know_has_one_row() {
        assert_eq!(names(Subject::Keyword), sorted(Attribute::KEYWORDS.iter().map(|keyword| keyword.0)));
        assert_eq!(names(Subject::Convention), sorted(CallingConvention::names()));
        for subject in Subject::ALL {
            assert_eq!(names(subject).array_windows().find(|[first, second]| first == second), None);
        }
    }
}
