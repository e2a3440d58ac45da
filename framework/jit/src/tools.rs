//! Tells debuggers and profilers of the code (the GDB manual, "JIT Compilation Interface"; perf's `jit-interface.txt`).

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::ptr::{self, NonNull};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::{env, process};

use object::read::elf::FileHeader;
use object::{NativeEndian, pod};

use crate::layout::Layout;
use crate::{Header, Result, malformed};

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    object: *const u8,
    size: u64,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    relevant: *mut Entry,
    first: *mut Entry,
}

/// A debugger finds this and the function by their names. Only who holds [`LIST`] touches it or its entries.
#[unsafe(export_name = "__jit_debug_descriptor")]
static mut DESCRIPTOR: Descriptor =
    Descriptor { version: 1, action: 0, relevant: ptr::null_mut(), first: ptr::null_mut() };
static LIST: Mutex<()> = Mutex::new(());

/// A debugger has a breakpoint here.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn __jit_debug_register_code() {
    std::hint::black_box(&raw const DESCRIPTOR);
}

/// An object that debuggers know of.
pub(crate) struct DebuggerEntry {
    entry: NonNull<Entry>,
    _object: Vec<u8>,
}

// SAFETY: the entry is touched only under the lock.
unsafe impl Send for DebuggerEntry {}
// SAFETY: as above.
unsafe impl Sync for DebuggerEntry {}

impl DebuggerEntry {
    pub fn new(object: Vec<u8>) -> Self {
        let _lock = LIST.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the lock is held, and every entry of the list is alive.
        unsafe {
            let (next, size) = (DESCRIPTOR.first, object.len() as u64);
            let entry =
                Box::into_raw(Box::new(Entry { next, previous: ptr::null_mut(), object: object.as_ptr(), size }));
            next.as_mut().into_iter().for_each(|next| next.previous = entry);
            (DESCRIPTOR.first, DESCRIPTOR.relevant, DESCRIPTOR.action) = (entry, entry, REGISTER);
            __jit_debug_register_code();
            Self { entry: NonNull::new_unchecked(entry), _object: object }
        }
    }
}

impl Drop for DebuggerEntry {
    fn drop(&mut self) {
        let (_lock, entry) = (LIST.lock().unwrap_or_else(PoisonError::into_inner), self.entry.as_ptr());
        // SAFETY: as in `new`, which made the entry from a box.
        unsafe {
            let Entry { next, previous, .. } = *entry;
            next.as_mut().into_iter().for_each(|next| next.previous = previous);
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => DESCRIPTOR.first = next,
            }
            (DESCRIPTOR.relevant, DESCRIPTOR.action) = (entry, UNREGISTER);
            __jit_debug_register_code();
            drop(Box::from_raw(entry));
        }
    }
}

/// Writes the address of each section into its header. A debugger relocates the rest itself.
pub(crate) fn place_sections(object: &mut [u8], layout: &Layout) -> Result<()> {
    let start = Header::parse(&*object).map_err(malformed)?.e_shoff(NativeEndian) as usize;
    let headers = pod::slice_from_bytes_mut(&mut object[start..], layout.sections.len());
    let (headers, _): (&mut [<Header as FileHeader>::SectionHeader], _) =
        headers.map_err(|()| malformed("its section headers are cut short"))?;
    for (header, offset) in headers.iter_mut().zip(&layout.sections) {
        offset.iter().for_each(|offset| header.sh_addr.set(NativeEndian, (layout.start + offset) as _));
    }
    Ok(())
}

/// Adds functions to the file in which perf looks for their names, if the environment asks for that.
pub(crate) fn tell_profiler<'a>(functions: impl Iterator<Item = (usize, usize, &'a [u8])>) -> Result<()> {
    static IS_WANTED: LazyLock<bool> =
        LazyLock::new(|| env::var_os("TENON_PERF_MAP").is_some_and(|value| value == "1"));
    if !*IS_WANTED {
        return Ok(());
    }
    let line = |(address, size, name): (usize, usize, &[u8])| format!("{address:x} {size:x} {}\n", name.escape_ascii());
    let (lines, path) = (functions.map(line).collect::<String>(), format!("/tmp/perf-{}.map", process::id()));
    let file = File::options().append(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW).open(&path);
    file.and_then(|mut file| file.write_all(lines.as_bytes()))
        .map_err(|error| format!("cannot write {path}: {error}").into())
}
