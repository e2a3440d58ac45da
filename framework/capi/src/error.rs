//! Errors as C sees them.

use std::ffi::{CString, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use tenon::{ErrorKind, Place};

use crate::{c_string, free};

pub struct Error {
    kind: ErrorKind,
    message: CString,
    function: Option<CString>,
    file: Option<CString>,
    place: Place,
}

pub type Result<T> = std::result::Result<T, Box<Error>>;

impl Error {
    pub fn new(kind: ErrorKind, message: &str) -> Box<Self> {
        Box::new(Self { kind, message: c_string(message), function: None, file: None, place: Place::default() })
    }

    pub fn missing(parameter: &str) -> Box<Self> {
        Self::new(ErrorKind::Options, &format!("`{parameter}` is NULL"))
    }
}

impl From<tenon::Error> for Box<Error> {
    fn from(error: tenon::Error) -> Self {
        let (function, file) = (error.function().map(c_string), error.place().map(|place| c_string(&place.file)));
        let (message, place) = (c_string(&error.to_string()), error.place().cloned().unwrap_or_default());
        Box::new(Error { kind: error.kind(), message, function, file, place })
    }
}

/// Does some work, and lets no panic out.
pub fn attempt(work: impl FnOnce() -> Result<()>) -> Option<Box<Error>> {
    let internal = |panic: Box<_>| {
        Error::new(ErrorKind::Internal, &format!("internal error: {}", tenon_abi::panic_message(&*panic)))
    };
    catch_unwind(AssertUnwindSafe(work)).map_err(internal).flatten().err()
}

/// Puts a new handle in `result`, or else null.
pub unsafe fn make<T>(result: *mut *mut T, work: impl FnOnce() -> Result<T>) -> Option<Box<Error>> {
    if result.is_null() {
        return Some(Error::missing("the place for the result"));
    }
    let mut handle = ptr::null_mut();
    let error = attempt(|| work().map(|made| handle = Box::into_raw(Box::new(made))));
    // SAFETY: it can be written, by the header.
    unsafe { result.write(handle) };
    error
}

#[unsafe(no_mangle)]
extern "C" fn tenon_error_kind(error: &Error) -> c_int {
    match error.kind {
        ErrorKind::Plugin => 1,
        ErrorKind::NoTarget => 2,
        ErrorKind::Options => 3,
        ErrorKind::Input => 4,
        ErrorKind::Refused => 5,
        _ => 6,
    }
}

#[unsafe(no_mangle)]
extern "C" fn tenon_error_message(error: &Error) -> *const c_char {
    error.message.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn tenon_error_function(error: &Error) -> *const c_char {
    error.function.as_ref().map_or(ptr::null(), |name| name.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn tenon_error_file(error: &Error) -> *const c_char {
    error.file.as_ref().map_or(ptr::null(), |name| name.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn tenon_error_line(error: &Error) -> usize {
    error.place.line.unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn tenon_error_column(error: &Error) -> usize {
    error.place.column.unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn tenon_error_offset(error: &Error) -> usize {
    error.place.offset.unwrap_or(0)
}

free!(tenon_error_free, Error);
