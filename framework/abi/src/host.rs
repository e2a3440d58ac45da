//! The services that a plugin asks [`HostApi`] for. An earlier host lacks them, so a plugin must do without each.

use abi_stable::StableAbi;

use crate::HostApi;

/// A table of the host's functions that can be asked for by id.
pub trait Service: StableAbi + Sync + 'static {
    /// Its id. A changed service is a new one, under a new id.
    const ID: &'static str;
}

impl HostApi {
    /// The service `S`, if this host has it.
    pub fn service<S: Service>(&self) -> Option<&'static S> {
        // SAFETY: a host answers with null, or with a static that has the layout which it was asked for.
        unsafe { (self.query)(S::ID.into(), S::LAYOUT).cast::<S>().as_ref() }
    }
}

/// Keeps a plugin's state for as long as the host works on a function.
#[repr(C)]
#[derive(StableAbi)]
pub struct StateService {
    /// The state of the function for which the calling thread is in a hook, or null if there is no such function. It
    /// starts empty, and stays in place until the hook returns.
    pub current: extern "C" fn() -> *mut FunctionState,
}

impl Service for StateService {
    const ID: &'static str = "state.1";
}

/// What a plugin keeps for one function. The host may move it to another thread between two hooks.
#[repr(C)]
#[derive(StableAbi)]
pub struct FunctionState {
    /// The plugin's data, which the host never reads.
    pub data: *mut (),
    /// The host calls this with `data` when it is done with the function, whether or not that compiled.
    pub free: Option<unsafe extern "C" fn(*mut ())>,
}

impl FunctionState {
    /// The state of a function that the plugin has kept nothing for.
    pub const EMPTY: Self = Self { data: std::ptr::null_mut(), free: None };
}
