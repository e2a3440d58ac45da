//! Tenon behind the interface of libNVVM. NVIDIA's `nvvm.h` says what each function does, and what it takes for granted
//! of its pointers.

#![allow(unsafe_code, reason = "this is the boundary to C")]
#![allow(non_snake_case, reason = "the names are NVIDIA's")]

mod options;
mod program;

use std::ffi::{CStr, c_char, c_int};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::slice;

use self::program::{Module, Program};

/// `nvvmResult`, as far as it is given.
#[repr(C)]
#[derive(Clone, Copy)]
enum Status {
    Success = 0,
    InvalidInput = 4,
    InvalidProgram = 5,
    InvalidIr = 6,
    InvalidOption = 7,
    NoModule = 8,
    Compilation = 9,
}

type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

fn give<T>(place: Out<'_, T>, value: T) -> Status {
    place.map(|place| place.write(value)).map_or(Status::InvalidInput, |_| Status::Success)
}

/// Works on a program, and lets no panic out.
fn with(program: Option<&mut Program>, work: impl FnOnce(&mut Program) -> Status) -> Status {
    program.map_or(Status::InvalidProgram, |program| {
        catch_unwind(AssertUnwindSafe(|| work(program))).unwrap_or(Status::Compilation)
    })
}

unsafe fn text(start: *const c_char) -> Option<String> {
    // SAFETY: by the header.
    (!start.is_null()).then(|| unsafe { CStr::from_ptr(start) }.to_string_lossy().into_owned())
}

unsafe fn words(count: c_int, start: *const *const c_char) -> Option<Vec<String>> {
    // SAFETY: by the header.
    (0..usize::try_from(count).ok()?).map(|index| unsafe { text(*start.as_ref().map(|_| start.add(index))?) }).collect()
}

/// Copies `bytes` and a zero.
unsafe fn copy_out(bytes: &[u8], buffer: *mut u8) -> Status {
    if buffer.is_null() {
        return Status::InvalidInput;
    }
    // SAFETY: by the header, the buffer has the size that was given for it.
    unsafe {
        buffer.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        buffer.add(bytes.len()).write(0);
    }
    Status::Success
}

unsafe fn add(
    program: Option<&mut Program>,
    start: *const u8,
    size: usize,
    name: *const c_char,
    is_lazy: bool,
) -> Status {
    with(program, |program| {
        if start.is_null() || size == 0 {
            return Status::InvalidInput;
        }
        // SAFETY: by the header.
        let (bytes, name) = unsafe { (slice::from_raw_parts(start, size), text(name)) };
        // The size of text may count the zero that ends a C string.
        let is_text = bytes.iter().position(|&byte| byte == 0) == Some(size - 1);
        let name = name.filter(|name| !name.is_empty()).unwrap_or_else(|| "<unnamed>".into());
        program.modules.push(Module { name, bytes: bytes[..size - usize::from(is_text)].to_vec(), is_lazy });
        Status::Success
    })
}

#[unsafe(no_mangle)]
extern "C" fn nvvmGetErrorString(result: c_int) -> *const c_char {
    const NAMES: [&CStr; 11] = [
        c"NVVM_SUCCESS",
        c"NVVM_ERROR_OUT_OF_MEMORY",
        c"NVVM_ERROR_PROGRAM_CREATION_FAILURE",
        c"NVVM_ERROR_IR_VERSION_MISMATCH",
        c"NVVM_ERROR_INVALID_INPUT",
        c"NVVM_ERROR_INVALID_PROGRAM",
        c"NVVM_ERROR_INVALID_IR",
        c"NVVM_ERROR_INVALID_OPTION",
        c"NVVM_ERROR_NO_MODULE_IN_PROGRAM",
        c"NVVM_ERROR_COMPILATION",
        c"NVVM_ERROR_CANCELLED",
    ];
    NAMES.get(result as usize).unwrap_or(&c"an unknown result").as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn nvvmVersion(major: Out<'_, c_int>, minor: Out<'_, c_int>) -> Status {
    nvvmIRVersion(major, minor, None, None)
}

#[unsafe(no_mangle)]
extern "C" fn nvvmIRVersion(
    major: Out<'_, c_int>,
    minor: Out<'_, c_int>,
    debug_major: Out<'_, c_int>,
    debug_minor: Out<'_, c_int>,
) -> Status {
    for (place, number) in [(major, 2), (minor, 0), (debug_major, 3), (debug_minor, 2)] {
        give(place, number);
    }
    Status::Success
}

#[unsafe(no_mangle)]
extern "C" fn nvvmCreateProgram(place: Out<'_, Box<Program>>) -> Status {
    if place.is_some() { give(place, Box::default()) } else { Status::InvalidProgram }
}

#[unsafe(no_mangle)]
extern "C" fn nvvmDestroyProgram(place: Option<&mut Option<Box<Program>>>) -> Status {
    place.and_then(Option::take).map_or(Status::InvalidProgram, |_| Status::Success)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmAddModuleToProgram(
    program: Option<&mut Program>,
    start: *const u8,
    size: usize,
    name: *const c_char,
) -> Status {
    // SAFETY: by the header.
    unsafe { add(program, start, size, name, false) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmLazyAddModuleToProgram(
    program: Option<&mut Program>,
    start: *const u8,
    size: usize,
    name: *const c_char,
) -> Status {
    // SAFETY: by the header.
    unsafe { add(program, start, size, name, true) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmVerifyProgram(
    program: Option<&mut Program>,
    count: c_int,
    options: *const *const c_char,
) -> Status {
    with(program, |program| {
        // SAFETY: by the header.
        unsafe { words(count, options) }.map_or(Status::InvalidInput, |words| program.verify(&words))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmCompileProgram(
    program: Option<&mut Program>,
    count: c_int,
    options: *const *const c_char,
) -> Status {
    with(program, |program| {
        // SAFETY: by the header.
        unsafe { words(count, options) }.map_or(Status::InvalidInput, |words| program.compile(&words))
    })
}

#[unsafe(no_mangle)]
extern "C" fn nvvmGetCompiledResultSize(program: Option<&mut Program>, size: Out<'_, usize>) -> Status {
    with(program, |program| give(size, program.ptx.len() + 1))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmGetCompiledResult(program: Option<&mut Program>, buffer: *mut u8) -> Status {
    // SAFETY: by the header.
    with(program, |program| unsafe { copy_out(&program.ptx, buffer) })
}

#[unsafe(no_mangle)]
extern "C" fn nvvmGetProgramLogSize(program: Option<&mut Program>, size: Out<'_, usize>) -> Status {
    with(program, |program| give(size, program.log.len() + 1))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvvmGetProgramLog(program: Option<&mut Program>, buffer: *mut u8) -> Status {
    // SAFETY: by the header.
    with(program, |program| unsafe { copy_out(program.log.as_bytes(), buffer) })
}
