//! Sets glibc's heap up for a process that lives for one compile. Page faults are otherwise a fifth of its time.
//!
//! An allocator that uses huge pages from the start, such as mimalloc, gains as much on a large module, but makes a
//! small kernel take a seventh longer.

#![allow(unsafe_code, reason = "these are calls into the C library")]

/// Below this, an input's compile touches less memory than clearing a huge page is worth.
const SMALL_INPUT: usize = 200 << 10;
/// More than the heap grows by for each byte of input.
const GROWTH: usize = 16;
const HUGE_PAGE: usize = 2 << 20;

/// Has the heap keep what is freed, and grow by huge pages if the input is large. Each step is advice, and may fail.
pub fn prepare(input_bytes: usize) {
    // SAFETY: these change only where later blocks come from, and no other thread runs yet.
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, libc::c_int::MAX);
        libc::mallopt(libc::M_MMAP_MAX, 0);
    }
    // The advice outlives this block, whose memory later ones are cut from.
    let mut block = Vec::<u8>::new();
    if input_bytes >= SMALL_INPUT && block.try_reserve(input_bytes.saturating_mul(GROWTH).max(4 * HUGE_PAGE)).is_ok() {
        let skipped = block.as_ptr().align_offset(HUGE_PAGE);
        let advised = &mut block.spare_capacity_mut()[skipped..];
        // SAFETY: the range lies within the block, and the advice changes no contents.
        unsafe {
            libc::madvise(advised.as_mut_ptr().cast(), advised.len() / HUGE_PAGE * HUGE_PAGE, libc::MADV_HUGEPAGE)
        };
    }
}
