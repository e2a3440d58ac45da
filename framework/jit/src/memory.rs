//! Pages that are first writable, and then never again where they are executable.

use std::io;
use std::ops::Range;

use crate::Result;

/// A mapping of up to so many bytes gets its pages at once, which is quicker than a fault for each.
const SMALL: usize = 1 << 16;

unsafe extern "C" {
    fn __clear_cache(start: *mut u8, end: *mut u8);
}

pub(crate) fn page_size() -> usize {
    // SAFETY: it has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

pub(crate) struct Mapping {
    whole: Range<usize>,
    /// The part that is aligned as was asked. It is empty once some of it cannot be written.
    usable: Range<usize>,
}

impl Mapping {
    /// So many zeros, at a multiple of `alignment`, which is at least that of a page.
    pub fn new(size: usize, alignment: usize) -> Result<Self> {
        let length = size.saturating_add(alignment - page_size()).max(1);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | if length <= SMALL { libc::MAP_POPULATE } else { 0 };
        // SAFETY: a new anonymous mapping disturbs nothing.
        let start =
            unsafe { libc::mmap(std::ptr::null_mut(), length, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(format!("cannot map {length} bytes: {}", io::Error::last_os_error()).into());
        }
        let (start, aligned) = (start as usize, (start as usize).next_multiple_of(alignment));
        Ok(Self { whole: start..start + length, usable: aligned..aligned + size })
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: they are mapped for writing, and only this has them.
        unsafe { std::slice::from_raw_parts_mut(self.usable.start as *mut u8, self.usable.len()) }
    }

    /// Makes some pages executable, and they and others read-only.
    pub fn seal(&mut self, code: Range<usize>, constants: Range<usize>) -> Result<()> {
        self.usable.end = self.usable.start;
        let at = |offset: usize| (self.usable.start + offset) as *mut u8;
        // SAFETY: the range lies in the mapping.
        unsafe { __clear_cache(at(code.start), at(code.end)) };
        for (pages, protection) in [(code, libc::PROT_READ | libc::PROT_EXEC), (constants, libc::PROT_READ)] {
            // SAFETY: as above, and nothing borrows the bytes.
            if !pages.is_empty() && unsafe { libc::mprotect(at(pages.start).cast(), pages.len(), protection) } != 0 {
                return Err(format!("cannot protect the code's memory: {}", io::Error::last_os_error()).into());
            }
        }
        Ok(())
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: it is this one's own mapping.
        unsafe { libc::munmap(self.whole.start as _, self.whole.len()) };
    }
}
