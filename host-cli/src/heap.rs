//! Sets glibc's heap up for a process that lives for one compile. Page faults are otherwise a fifth of its time.
//!
//! An allocator that uses huge pages from the start, such as mimalloc, gains as much on a large module, but makes a
//! small kernel take a seventh longer.

#![allow(unsafe_code, reason = "these are calls into the C library")]

/// Below this, an input's compile touches less memory than clearing a huge page is worth.
const SMALL_INPUT: u64 = 200 << 10;
/// How much of the heap is advised. That is all of it for most modules, and the rest gain little.
const ADVISED: usize = 28 << 20;
/// Past that, a block this large is mapped by itself, and so grows without being copied.
const MAPPED_BLOCK: libc::c_int = 1 << 20;
const HUGE_PAGE: usize = 2 << 20;

fn set(parameter: libc::c_int, value: libc::c_int) {
    // SAFETY: it changes only where later blocks come from, and no other thread runs yet.
    unsafe { libc::mallopt(parameter, value) };
}

/// Has the heap keep what is freed, and start with huge pages if the input is large. Each step is only advice.
pub fn prepare(input_bytes: u64) {
    set(libc::M_TRIM_THRESHOLD, libc::c_int::MAX);
    if input_bytes >= SMALL_INPUT {
        // The advice outlives this block, which lies in the heap, so that later ones are cut from its memory.
        set(libc::M_MMAP_THRESHOLD, (ADVISED + 2 * HUGE_PAGE) as libc::c_int);
        let mut block = Vec::<u8>::with_capacity(ADVISED + HUGE_PAGE);
        let skipped = block.as_ptr().align_offset(HUGE_PAGE);
        let advised = &mut block.spare_capacity_mut()[skipped..][..ADVISED];
        // SAFETY: the range lies within the block, and the advice changes no contents.
        unsafe { libc::madvise(advised.as_mut_ptr().cast(), advised.len(), libc::MADV_HUGEPAGE) };
    }
    set(libc::M_MMAP_THRESHOLD, MAPPED_BLOCK);
}
