//! Sets glibc's heap up for a process that lives for one compile. Page faults are otherwise a fifth of its time, and a
//! third for one huge function.
//!
//! An allocator that uses huge pages from the start, such as mimalloc, gains as much on a large module, but makes a
//! small kernel take a seventh longer.

#![allow(unsafe_code, reason = "these are calls into the C library")]

use std::{
    alloc::{GlobalAlloc, Layout, System},
    ptr::null_mut,
};

use crate::memory;

/// About what the smallest compile touches.
const LEAST_USED: usize = 320 << 10;
/// Below this, an input's compile touches less memory than clearing a huge page is worth.
const SMALL_INPUT: u64 = 200 << 10;
/// An input that is larger still gets no more of the heap advised.
const LARGE_INPUT: u64 = 256 << 20;
/// How much of the heap is advised, besides twice the input's size. That is all of it for most modules.
const ADVISED: usize = 28 << 20;
/// How much a heap grows at once. A further thread has a heap of its own, which would else grow a page at a time.
const GROWTH: libc::c_int = 8 << 20;
const HUGE_PAGE: usize = 2 << 20;
/// Every mapping is aligned to this, though pages may be larger: POWER's are mostly 64 KiB.
const LEAST_PAGE: usize = 4 << 10;
/// The heap takes at most this fraction of a limit on memory before it is needed.
const SPARE_FRACTION: u64 = 32;

/// The system's allocator, but a block that can hold a huge page is mapped by itself, and grows without being copied.
struct Heap;

/// The same, but it ends the process when it has no block to give, before Rust's runtime prints a report of its own.
struct Infallible;

#[global_allocator]
static ALLOCATOR: Infallible = Infallible;

#[inline]
fn granted(block: *mut u8) -> *mut u8 {
    if block.is_null() { memory::exhausted() } else { block }
}

// SAFETY: every call is passed on, with the caller's promises.
#[allow(unsafe_op_in_unsafe_fn, reason = "each function is one such call")]
unsafe impl GlobalAlloc for Infallible {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        granted(Heap.alloc(layout))
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        granted(Heap.alloc_zeroed(layout))
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        granted(Heap.realloc(block, layout, size))
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        Heap.dealloc(block, layout);
    }
}

fn advise(block: *mut u8, size: usize, advice: libc::c_int) {
    // SAFETY: it only reads a number.
    let before = block.addr() % unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    // SAFETY: no advice that is given here changes any contents.
    unsafe { libc::madvise(block.wrapping_sub(before).cast(), before + size, advice) };
}

/// Whether a block is mapped here. In a mapping of glibc's, the header and the odd length keep huge pages from both
/// ends.
#[inline]
fn is_mapped(size: usize, alignment: usize) -> bool {
    size >= HUGE_PAGE && alignment <= LEAST_PAGE
}

fn mapped_size(size: usize) -> usize {
    size.next_multiple_of(HUGE_PAGE)
}

fn null_if_failed(mapping: *mut libc::c_void) -> *mut u8 {
    if mapping == libc::MAP_FAILED { null_mut() } else { mapping.cast() }
}

/// A block of zeros.
#[cold]
fn map(size: usize) -> *mut u8 {
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the kernel picks an unused address.
    let block = null_if_failed(unsafe { libc::mmap(null_mut(), mapped_size(size), access, kind, -1, 0) });
    if !block.is_null() {
        advise(block, mapped_size(size), libc::MADV_HUGEPAGE);
    }
    block
}

// SAFETY: a block's layout alone says whether it is a mapping or the system allocator's, so each goes back to where it
// came from. A mapping is aligned to a page.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        if is_mapped(layout.size(), layout.align()) { map(layout.size()) } else { unsafe { System.alloc(layout) } }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if is_mapped(layout.size(), layout.align()) {
            map(layout.size())
        } else {
            // SAFETY: as above.
            unsafe { System.alloc_zeroed(layout) }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above. The caller also promises that the new size makes a valid layout.
        unsafe {
            match (is_mapped(layout.size(), layout.align()), is_mapped(size, layout.align())) {
                (false, false) => System.realloc(block, layout, size),
                (true, true) => {
                    let (old, new) = (mapped_size(layout.size()), mapped_size(size));
                    null_if_failed(libc::mremap(block.cast(), old, new, libc::MREMAP_MAYMOVE))
                }
                _ => {
                    let new = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                    if !new.is_null() {
                        new.copy_from_nonoverlapping(block, size.min(layout.size()));
                        self.dealloc(block, layout);
                    }
                    new
                }
            }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe {
            if is_mapped(layout.size(), layout.align()) {
                libc::munmap(block.cast(), mapped_size(layout.size()));
            } else {
                System.dealloc(block, layout);
            }
        }
    }
}

fn set(parameter: libc::c_int, value: libc::c_int) {
    // SAFETY: it changes only where later blocks come from, and no other thread runs yet.
    unsafe { libc::mallopt(parameter, value) };
}

/// Has the heap keep what is freed, and takes its first pages in one call. Each step here is only advice.
pub fn start() {
    set(libc::M_TRIM_THRESHOLD, libc::c_int::MAX);
    set(libc::M_MMAP_THRESHOLD, HUGE_PAGE as libc::c_int);
    advise(Vec::with_capacity(LEAST_USED).as_mut_ptr(), LEAST_USED, libc::MADV_POPULATE_WRITE);
}

/// Has the heap go on with huge pages if the input is large.
pub fn prepare(input_bytes: u64) {
    let size = ADVISED + 2 * input_bytes.min(LARGE_INPUT) as usize;
    if input_bytes >= SMALL_INPUT && memory::limit().is_none_or(|limit| size as u64 <= limit / SPARE_FRACTION) {
        // This block makes the heap grow by the padding, from which later ones are cut.
        set(libc::M_TOP_PAD, size as libc::c_int);
        advise(Vec::with_capacity(HUGE_PAGE / 2).as_mut_ptr(), size, libc::MADV_HUGEPAGE);
        set(libc::M_TOP_PAD, GROWTH);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_keeps_its_contents_between_any_two_sizes() {
        let sizes = [1, HUGE_PAGE - 1, HUGE_PAGE, HUGE_PAGE + 1, 2 * HUGE_PAGE, 5 * HUGE_PAGE + 3];
        let pattern: Vec<u8> = (0..sizes[5]).map(|index| (index % 251) as u8).collect();
        for (old, new) in sizes.into_iter().flat_map(|old| sizes.map(|new| (old, new))) {
            let mut block = vec![0; old];
            assert!(block.iter().all(|&byte| byte == 0));
            block.copy_from_slice(&pattern[..old]);
            block.truncate(new);
            block.shrink_to_fit();
            block.reserve_exact(new - block.len());
            block.extend_from_slice(&pattern[block.len()..new]);
            assert!(block == pattern[..new], "{old} to {new}");
        }
    }
}
