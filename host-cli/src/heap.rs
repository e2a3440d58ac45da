//! Sets glibc's heap up for a process that lives for one compile. Page faults are otherwise a fifth of its time, and a
//! third for one huge function.
//!
//! An allocator that uses huge pages from the start, such as mimalloc, gains as much on a large module, but makes a
//! small kernel take a seventh longer.

#![allow(unsafe_code, reason = "these are calls into the C library")]

use std::alloc::{GlobalAlloc, Layout, System};

/// About what the smallest compile touches.
const LEAST_USED: usize = 320 << 10;
/// Below this, an input's compile touches less memory than clearing a huge page is worth.
const SMALL_INPUT: u64 = 200 << 10;
/// An input that is larger still gets no more of the heap advised.
const LARGE_INPUT: u64 = 256 << 20;
/// How much of the heap is advised, besides twice the input's size. That is all of it for most modules.
const ADVISED: usize = 28 << 20;
/// Past that, a block this large is mapped by itself, and so grows without being copied.
const MAPPED_BLOCK: libc::c_int = 1 << 20;
/// How much a heap grows at once. A further thread has a heap of its own, which would else grow a page at a time.
const GROWTH: libc::c_int = 8 << 20;
const HUGE_PAGE: usize = 2 << 20;
const PAGE: usize = 4 << 10;

/// The system's allocator, which also asks for huge pages for each block that can hold one.
struct Advising;

#[global_allocator]
static ALLOCATOR: Advising = Advising;

/// The advice covers whole pages, so that a block which is mapped by itself stays one mapping, and can still be moved.
fn advise(block: *mut u8, size: usize, advice: libc::c_int) {
    let before = block.addr() % PAGE;
    // SAFETY: no advice that is given here changes any contents.
    unsafe { libc::madvise(block.wrapping_sub(before).cast(), before + size, advice) };
}

#[inline]
fn advised(block: *mut u8, size: usize) -> *mut u8 {
    if size >= HUGE_PAGE && !block.is_null() {
        advise(block, size, libc::MADV_HUGEPAGE);
    }
    block
}

// SAFETY: each method hands its arguments to the system's allocator, and returns what that gave.
unsafe impl GlobalAlloc for Advising {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        advised(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        advised(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        advised(unsafe { System.realloc(block, layout, size) }, size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}

fn set(parameter: libc::c_int, value: libc::c_int) {
    // SAFETY: it changes only where later blocks come from, and no other thread runs yet.
    unsafe { libc::mallopt(parameter, value) };
}

/// Has the heap keep what is freed, and takes its first pages in one call. Each step here is only advice.
pub fn start() {
    set(libc::M_TRIM_THRESHOLD, libc::c_int::MAX);
    set(libc::M_MMAP_THRESHOLD, MAPPED_BLOCK);
    advise(Vec::with_capacity(LEAST_USED).as_mut_ptr(), LEAST_USED, libc::MADV_POPULATE_WRITE);
}

/// Has the heap go on with huge pages if the input is large.
pub fn prepare(input_bytes: u64) {
    if input_bytes >= SMALL_INPUT {
        let size = ADVISED + 2 * input_bytes.min(LARGE_INPUT) as usize;
        // This block makes the heap grow by the padding, from which later ones are cut.
        set(libc::M_TOP_PAD, size as libc::c_int);
        advise(Vec::with_capacity(MAPPED_BLOCK as usize - PAGE).as_mut_ptr(), size, libc::MADV_HUGEPAGE);
        set(libc::M_TOP_PAD, GROWTH);
    }
}
