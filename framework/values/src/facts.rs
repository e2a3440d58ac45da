//! What code may assume about the address of a global.

use tenon_abi::{SymbolFacts, SymbolFlags, ThreadLocalModel};
use tenon_ir::{self as ir, GlobalId, GlobalKind, Linkage, Module};

/// The facts that decide how code reaches `id`.
pub fn symbol_facts(module: &Module<'_>, id: GlobalId, shared_library: bool) -> SymbolFacts {
    let (global, view) = (module.global(id), module.view());
    let is_function = view.function_type(global.value_type).is_some();
    let defined = !global.is_declaration() && global.linkage != Linkage::AvailableExternally;
    let weak = matches!(
        global.linkage,
        Linkage::LinkOnce
            | Linkage::LinkOnceOdr
            | Linkage::Weak
            | Linkage::WeakOdr
            | Linkage::ExternWeak
            | Linkage::Common
    );
    // An undefined weak symbol may be null, an ifunc is resolved at load time and an absolute symbol is a mere number, so
    // none of them is within the image.
    let local = global.dso_local
        && global.linkage != Linkage::ExternWeak
        && !matches!(global.kind, GlobalKind::IFunc(_))
        && !global.marks().is_absolute;
    let binds_at_load = !local
        && global.function().is_some_and(|function| function.attributes().function().has(ir::Attribute::NON_LAZY_BIND));
    let flags = SymbolFlags::FUNCTION.when(is_function)
        | SymbolFlags::DEFINED.when(defined)
        | SymbolFlags::LOCAL.when(local)
        | SymbolFlags::WEAK.when(weak)
        | SymbolFlags::BOUND_AT_LOAD.when(binds_at_load)
        | SymbolFlags::THREAD_LOCAL.when(global.thread_local.is_some())
        | SymbolFlags::CONSTANT.when(global.variable().is_some_and(|variable| variable.is_constant))
        | SymbolFlags::INTERNAL.when(global.linkage.is_local());

    let sized = global.variable().is_some() && view.is_sized(global.value_type);
    let size = if sized { view.allocation_size(global.value_type) } else { 0 };
    let alignment = global.alignment.unwrap_or_else(|| match (sized, defined && !weak) {
        (false, _) => 1,
        (true, false) => view.alignment(global.value_type),
        // LLVM's optimizer counts on this much for a definition that no other can replace.
        (true, true) => view.preferred_alignment(global.value_type).max(if size > 16 { 16 } else { 1 }),
    });

    let thread_local = global.thread_local.map_or(ThreadLocalModel::NONE, |stated| {
        let stated = match stated {
            ir::ThreadLocalModel::GeneralDynamic => ThreadLocalModel::GENERAL_DYNAMIC,
            ir::ThreadLocalModel::LocalDynamic => ThreadLocalModel::LOCAL_DYNAMIC,
            ir::ThreadLocalModel::InitialExec => ThreadLocalModel::INITIAL_EXEC,
            ir::ThreadLocalModel::LocalExec => ThreadLocalModel::LOCAL_EXEC,
        };
        let allowed = match (shared_library, local) {
            (true, false) => ThreadLocalModel::GENERAL_DYNAMIC,
            (true, true) => ThreadLocalModel::LOCAL_DYNAMIC,
            (false, false) => ThreadLocalModel::INITIAL_EXEC,
            (false, true) => ThreadLocalModel::LOCAL_EXEC,
        };
        stated.max(allowed)
    });
    SymbolFacts { flags, address_space: global.address_space, alignment, size, thread_local }
}
