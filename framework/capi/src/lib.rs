//! The C library. `tenon.h` says what each function does, and what it takes for granted of its pointers.

#![allow(unsafe_code, reason = "this is the boundary to C")]

mod error;
mod plugins;

use std::borrow::Cow;
use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::ptr::NonNull;

use tenon::{Compiler, Imports, Input, Options, Warning};

use self::error::{Error, Result, attempt, make};

macro_rules! free {
    ($name:ident, $handle:ty) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name(_: Option<Box<$handle>>) {}
    };
}
use free;

#[repr(C)]
struct Module {
    name: *const c_char,
    bytes: *const u8,
    size: usize,
}

#[repr(C)]
struct Sources {
    callback: Option<unsafe extern "C" fn(*mut c_void, *const c_char) -> Option<NonNull<u8>>>,
    context: *mut c_void,
    modules: *const Option<NonNull<Code>>,
    module_count: usize,
}

struct Output {
    /// They end with a zero that is no part of them.
    bytes: Vec<u8>,
    warnings: CString,
}

struct Code {
    code: tenon::Code,
    warnings: CString,
}

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\00")).unwrap_or_default()
}

fn lines(warnings: &[Warning]) -> CString {
    c_string(&warnings.iter().map(|warning| format!("{warning}\n")).collect::<String>())
}

unsafe fn string<'a>(text: *const c_char, parameter: &str) -> Result<&'a CStr> {
    // SAFETY: by the header.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }).ok_or_else(|| Error::missing(parameter))
}

unsafe fn slice<'a, T>(start: *const T, count: usize, parameter: &str) -> Result<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if start.is_null() => Err(Error::missing(parameter)),
        // SAFETY: by the header.
        _ => Ok(unsafe { std::slice::from_raw_parts(start, count) }),
    }
}

/// What `tenon_compile` and `tenon_jit` are given alike.
struct Request<'a> {
    compiler: &'a Compiler,
    modules: Vec<(Cow<'a, str>, &'a [u8])>,
    options: Cow<'a, Options>,
}

impl<'a> Request<'a> {
    unsafe fn new(
        compiler: Option<&'a Compiler>,
        modules: *const Module,
        count: usize,
        options: Option<&'a Options>,
    ) -> Result<Self> {
        // SAFETY: by the header.
        let modules = unsafe {
            let read =
                |it: &Module| Ok((string(it.name, "name")?.to_string_lossy(), slice(it.bytes, it.size, "bytes")?));
            slice(modules, count, "modules")?.iter().map(read).collect::<Result<_>>()?
        };
        let compiler = compiler.ok_or_else(|| Error::missing("compiler"))?;
        Ok(Self { compiler, modules, options: options.map_or_else(Cow::default, Cow::Borrowed) })
    }

    fn input(&self) -> Result<Input<'_>> {
        let none = || Error::new(tenon::ErrorKind::Options, "there is no module to compile");
        let ((name, bytes), libraries) = self.modules.split_first().ok_or_else(none)?;
        Ok(libraries.iter().fold(Input::new(name, bytes), |input, (name, bytes)| input.link(name, bytes)))
    }
}

#[unsafe(no_mangle)]
extern "C" fn tenon_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tenon_compiler_new(
    paths: *const *const c_char,
    count: usize,
    result: *mut *mut Compiler,
) -> Option<Box<Error>> {
    // SAFETY: by the header.
    unsafe {
        make(result, || {
            let mut compiler = Compiler::new();
            for &path in slice(paths, count, "plugins")? {
                compiler.load(OsStr::from_bytes(string(path, "a plugin's path")?.to_bytes()))?;
            }
            compiler.fall_back_on(plugins::installed()?);
            Ok(compiler)
        })
    }
}

#[unsafe(no_mangle)]
extern "C" fn tenon_options_new() -> Box<Options> {
    Box::default()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tenon_options_set(
    options: Option<&mut Options>,
    name: *const c_char,
    value: *const c_char,
) -> Option<Box<Error>> {
    attempt(|| {
        // SAFETY: by the header.
        let (name, value) = unsafe { (string(name, "name")?, string(value, "value")?) };
        Ok(options.ok_or_else(|| Error::missing("options"))?.set(&name.to_string_lossy(), &value.to_string_lossy())?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tenon_compile(
    compiler: Option<&Compiler>,
    modules: *const Module,
    count: usize,
    options: Option<&Options>,
    result: *mut *mut Output,
) -> Option<Box<Error>> {
    // SAFETY: by the header.
    unsafe {
        make(result, || {
            let request = Request::new(compiler, modules, count, options)?;
            let mut output = request.compiler.compile(&request.input()?, &request.options)?;
            output.bytes.push(0);
            Ok(Output { bytes: output.bytes, warnings: lines(&output.warnings) })
        })
    }
}

#[unsafe(no_mangle)]
extern "C" fn tenon_output_bytes(output: &Output) -> *const u8 {
    output.bytes.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn tenon_output_size(output: &Output) -> usize {
    output.bytes.len() - 1
}

#[unsafe(no_mangle)]
extern "C" fn tenon_output_warnings(output: &Output) -> *const c_char {
    output.warnings.as_ptr()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tenon_jit(
    compiler: Option<&Compiler>,
    modules: *const Module,
    count: usize,
    options: Option<&Options>,
    sources: Option<&Sources>,
    result: *mut *mut Code,
) -> Option<Box<Error>> {
    // SAFETY: by the header; and whoever asks for code to be run vouches for it.
    unsafe {
        make(result, || {
            let request = Request::new(compiler, modules, count, options)?;
            let earlier =
                sources.map_or(Ok(&[][..]), |sources| slice(sources.modules, sources.module_count, "modules"))?;
            let earlier: Vec<_> = earlier.iter().flatten().map(|code| code.as_ref().code.clone()).collect();
            let callback = |name: &[u8]| (sources?.callback?)(sources?.context, CString::new(name).ok()?.as_ptr());
            let mut imports = Imports::default();
            imports.callback = Some(&callback);
            imports.modules = &earlier;
            let code = request.compiler.jit(&request.input()?, &request.options, imports)?;
            Ok(Code { warnings: lines(code.warnings()), code })
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tenon_code_address(code: &Code, name: *const c_char) -> Option<NonNull<u8>> {
    // SAFETY: by the header.
    code.code.address(unsafe { string(name, "name") }.ok()?.to_bytes())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tenon_code_function(code: &Code, name: *const c_char) -> Option<NonNull<u8>> {
    // SAFETY: by the header.
    unsafe { tenon_code_address(code, name) }
}

#[unsafe(no_mangle)]
extern "C" fn tenon_code_warnings(code: &Code) -> *const c_char {
    code.warnings.as_ptr()
}

free!(tenon_compiler_free, Compiler);
free!(tenon_options_free, Options);
free!(tenon_output_free, Output);
free!(tenon_code_free, Code);
