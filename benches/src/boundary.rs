//! One interface of a plugin, reached without the framework, to time a bare call across the boundary.

#![allow(unsafe_code, reason = "this is a host's side of the boundary")]

use std::path::Path;

use abi_stable::{std_types::RStr, type_layout::TypeLayout};
use tenon_abi::{ENTRY_SYMBOL, Entry, HostApi, Interface, LowerBox};

extern "C" fn no_service(_: RStr<'_>, _: &'static TypeLayout) -> *const () {
    std::ptr::null()
}

/// The `Lower` of a plugin's first target. The framework must have compiled with the plugin, and so checked its layouts.
pub fn lower(plugin: &Path, triple: &str) -> &'static LowerBox {
    // SAFETY: the library is open already, so no code runs.
    let library = Box::leak(Box::new(unsafe { libloading::Library::new(plugin) }.expect("the plugin opens")));
    // SAFETY: the framework found an `Entry` under this name, and the library is never closed.
    let entry = unsafe { &**library.get::<*const Entry>(ENTRY_SYMBOL).expect("the plugin has an entry") };
    let providers = (entry.root.targets)(&HostApi { query: no_service });
    let subtarget =
        Box::leak(Box::new(providers[0].subtarget([("triple".into(), triple.into()).into()][..].into()).unwrap()));
    // SAFETY: the framework checked this interface's layout, and its owner is never dropped.
    unsafe { &*subtarget.query(LowerBox::ID.into()).unwrap().pointer.cast() }
}
