//! The services that this host offers to plugins.

#![allow(unsafe_code, reason = "this is the host's side of the boundary")]

use std::{cell::Cell, ptr};

use abi_stable::{std_types::RStr, type_layout::TypeLayout};
use tenon_abi::{FunctionState, HostApi, Service, StateService};

use super::layout::Layouts;

/// Where a plugin with these layouts finds them.
pub(super) fn host(layouts: Layouts) -> &'static HostApi {
    if layouts == Layouts::Same { &HostApi { query: query::<true> } } else { &HOST }
}

/// Where any plugin finds them.
pub static HOST: HostApi = HostApi { query: query::<false> };

extern "C" fn query<const IS_SAME: bool>(id: RStr<'_>, layout: &'static TypeLayout) -> *const () {
    let layout = (if IS_SAME { Layouts::Same } else { Layouts::Unknown }, layout);
    static STATE: StateService = StateService { current: current_state };
    offer(&STATE, id.as_str(), layout)
        .or_else(|| offer(&tenon_emit::RELAX, id.as_str(), layout))
        .or_else(|| offer(&tenon_emit::ASSEMBLE, id.as_str(), layout))
        .unwrap_or(ptr::null())
}

fn offer<S: Service>(
    service: &'static S,
    id: &str,
    (layouts, layout): (Layouts, &'static TypeLayout),
) -> Option<*const ()> {
    (id == S::ID && layouts.check::<S>(id, layout).is_ok()).then_some(ptr::from_ref(service).cast())
}

thread_local! {
    static CURRENT: Cell<*mut FunctionState> = const { Cell::new(ptr::null_mut()) };
}

extern "C" fn current_state() -> *mut FunctionState {
    CURRENT.get()
}

/// What the target keeps for one function, which its hooks share.
pub(crate) struct TargetState(FunctionState);

impl Default for TargetState {
    fn default() -> Self {
        Self(FunctionState::EMPTY)
    }
}

impl TargetState {
    /// Runs `work`, whose calls of hooks are for this function.
    #[inline]
    pub fn lend<T>(&mut self, work: impl FnOnce() -> T) -> T {
        struct Restore(*mut FunctionState);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }
        let _outer = Restore(CURRENT.replace(&raw mut self.0));
        work()
    }
}

impl Drop for TargetState {
    fn drop(&mut self) {
        if let Some(free) = self.0.free {
            // SAFETY: the plugin set both fields together, and none of its hooks is running.
            unsafe { free(self.0.data) };
        }
    }
}
