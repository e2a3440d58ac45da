//! The typed state that a target keeps for each function: at most one value of each type.
//!
//! The host keeps it, through the service `state.1`. A host without that service takes each function through all its
//! stages on one thread. So there the thread keeps the state, and one of the function's variables says whose it is.

#![allow(unsafe_code, reason = "the host holds the state by an untyped pointer")]

use std::{
    any::Any,
    cell::{Cell, RefCell},
    sync::OnceLock,
};

use tenon_abi::{FunctionState, HostApi, StateService};

use crate::{Context, Graph, error::guard};

type Values = Vec<Box<dyn Any + Send>>;

/// The variable that holds a function's serial number on its thread, or zero until the function has state.
const SERIAL: u32 = 0xff53_444b;

static SERVICE: OnceLock<&StateService> = OnceLock::new();

pub(crate) fn connect(host: &HostApi) {
    if let Some(service) = host.service() {
        SERVICE.get_or_init(|| service);
    }
}

unsafe extern "C" fn free(values: *mut ()) {
    // SAFETY: the host gives back, once, the pointer that `kept_by_host` made from a box.
    let values = unsafe { Box::from_raw(values.cast::<Values>()) };
    // The function is finished, so a panic has no one to be reported to.
    _ = guard(|| {
        drop(values);
        Ok(())
    });
}

#[inline]
fn kept_by_host() -> Option<*mut Values> {
    // SAFETY: it is null or stays in place until the hook returns, and only this thread can reach it.
    let state = unsafe { (SERVICE.get()?.current)().as_mut() }?;
    if state.data.is_null() {
        *state = FunctionState { data: Box::into_raw(Box::<Values>::default()).cast(), free: Some(free) };
    }
    Some(state.data.cast())
}

/// The state of the function with this serial number, and the number that it has from now on.
fn kept_by_thread(serial: i64) -> (*mut Values, i64) {
    thread_local! {
        static LATEST: Cell<i64> = const { Cell::new(0) };
        static VALUES: RefCell<Values> = const { RefCell::new(Vec::new()) };
    }
    if serial == 0 {
        LATEST.set(LATEST.get() + 1);
        VALUES.take();
    }
    assert!(serial == 0 || serial == LATEST.get(), "the host began another function before it finished this one");
    (VALUES.with(RefCell::as_ptr), LATEST.get())
}

#[inline]
fn value_of<T: Default + Send + 'static>(values: &mut Values) -> &mut T {
    let position = values.iter().position(|value| value.is::<T>()).unwrap_or_else(|| {
        values.push(Box::<T>::default());
        values.len() - 1
    });
    values[position].downcast_mut().expect("it was found by its type")
}

macro_rules! state_method {
    ($handle:ident) => {
        impl $handle<'_> {
            /// The current function's value of type `T`, which starts as the default. All hooks for that function see
            /// the same one, from lowering to printing.
            pub fn state<T: Default + Send + 'static>(&mut self) -> &mut T {
                let values = kept_by_host().unwrap_or_else(|| {
                    let (values, serial) = kept_by_thread(self.variable(SERIAL));
                    self.set_variable(SERIAL, serial);
                    values
                });
                // SAFETY: the values outlive the hook. The result borrows the hook's only handle, without which the
                // hook can neither ask for them again nor have the host call another hook.
                value_of(unsafe { &mut *values })
            }
        }
    };
}

state_method!(Graph);
state_method!(Context);
