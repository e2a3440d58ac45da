//! Links an object into the running process, and takes it out again.
//!
//! An object gets one mapping of three segments: code, constants and variables. All is written while none of it can run,
//! and the code is made executable only once it can no longer be written.

#![deny(missing_docs)]
#![allow(unsafe_code, reason = "this maps code, and calls it and the C library")]

mod layout;
mod link;
mod memory;
mod tools;

use std::ffi::{CString, c_void};
use std::ops::Range;
use std::sync::LazyLock;

use object::NativeEndian;
use rustc_hash::FxHashMap;
use tenon_abi::RelocateBox;
use tenon_machine::Failure;

pub use self::link::Need;
use self::{layout::Layout, link::Linker, memory::Mapping, tools::DebuggerEntry};

#[cfg(target_pointer_width = "64")]
type Header = object::elf::FileHeader64<NativeEndian>;
#[cfg(target_pointer_width = "32")]
type Header = object::elf::FileHeader32<NativeEndian>;

type Result<T> = std::result::Result<T, Failure>;

unsafe extern "C" {
    fn __register_frame(records: *const c_void);
    fn __deregister_frame(records: *const c_void);
    fn __cxa_finalize(handle: *const c_void);
}

/// An object in this process.
pub struct Image {
    symbols: FxHashMap<Box<[u8]>, usize>,
    /// The addresses of its unwind records, and of its `__dso_handle`.
    unwind_records: Option<usize>,
    handle: Option<usize>,
    /// In the order in which they are to run.
    destructors: Vec<usize>,
    _debugger: DebuggerEntry,
    _memory: Mapping,
}

impl Image {
    /// Links an `object` that Tenon has made for this machine, and runs its constructors.
    ///
    /// # Safety
    ///
    /// Its constructors and destructors must be safe to run, with the addresses that `resolve` gives.
    pub unsafe fn load(
        mut object: Vec<u8>,
        target: &RelocateBox,
        resolve: &mut dyn FnMut(&[u8], Need) -> Option<usize>,
    ) -> Result<Self> {
        let linker = Linker::new(&object, target, resolve)?;
        let mut layout = Layout::new(&linker)?;
        let mut memory = Mapping::new(layout.size, layout.alignment)?;
        layout.start = memory.bytes().as_ptr() as usize;
        linker.write(&layout, memory.bytes())?;
        let [constructors, mut destructors] =
            layout.arrays.each_ref().map(|arrays| functions_in(memory.bytes(), arrays));
        destructors.reverse();
        memory.seal(layout.code.clone(), layout.constants.clone())?;
        tools::tell_profiler(linker.functions(&layout))?;

        let (symbols, handle) = (linker.exported(&layout), linker.handle(&layout));
        let unwind_records = layout.unwind_records.map(|offset| layout.start + offset);
        tools::place_sections(&mut object, &layout)?;
        let _debugger = DebuggerEntry::new(object);
        if let Some(records) = unwind_records {
            // SAFETY: they end with a zero, and stay mapped until they are deregistered.
            unsafe { __register_frame(records as _) };
        }
        // SAFETY: the caller says so.
        constructors.into_iter().for_each(|function| unsafe { call(function) });
        Ok(Self { symbols, unwind_records, handle, destructors, _debugger, _memory: memory })
    }

    /// The address of a symbol that it defines, and that is not local.
    pub fn address(&self, name: &[u8]) -> Option<usize> {
        self.symbols.get(name).copied()
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        // SAFETY: whoever loaded it has vouched for its destructors, and the records were registered then.
        unsafe {
            self.handle.into_iter().for_each(|handle| __cxa_finalize(handle as _));
            self.destructors.iter().for_each(|&function| call(function));
            self.unwind_records.into_iter().for_each(|records| __deregister_frame(records as _));
        }
    }
}

fn functions_in(image: &[u8], arrays: &[Range<usize>]) -> Vec<usize> {
    let words = arrays.iter().flat_map(|array| image[array.clone()].as_chunks().0);
    words.map(|&word| usize::from_ne_bytes(word)).filter(|&address| address != 0).collect()
}

unsafe fn call(address: usize) {
    // SAFETY: the caller knows that this is a function without parameters.
    unsafe { std::mem::transmute::<usize, extern "C" fn()>(address)() }
}

/// The address of a symbol of the process. Code may call the C library's mathematics although the program does not.
pub fn in_process(name: &[u8]) -> Option<usize> {
    // SAFETY: the name is a C string, and the library is the system's own.
    static MATHEMATICS: LazyLock<usize> =
        LazyLock::new(|| unsafe { libc::dlopen(c"libm.so.6".as_ptr(), libc::RTLD_LAZY) } as usize);
    let name = CString::new(name).ok()?;
    // SAFETY: the handle is open, or stands for all libraries.
    let find = |handle: usize| Some(unsafe { libc::dlsym(handle as _, name.as_ptr()) } as usize).filter(|&at| at != 0);
    find(libc::RTLD_DEFAULT as usize).or_else(|| find(*MATHEMATICS))
}

/// The object is Tenon's own, so this is a fault of ours.
fn malformed(error: impl std::fmt::Display) -> Failure {
    Failure::internal(format_args!("the object cannot be read back: {error}"))
}
