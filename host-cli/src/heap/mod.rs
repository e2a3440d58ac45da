//! The heap of a process that lives for one compile. Page faults would otherwise be a fifth of its time, and a third for
//! one huge function: clearing a huge page costs about as much as faulting a hundred small ones in.

#![allow(unsafe_code, reason = "these are calls into the C library")]

mod small;

use std::{
    alloc::{GlobalAlloc, Layout, System},
    ffi::OsString,
    path::PathBuf,
    ptr::null_mut,
    sync::{
        Once,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use crate::memory;

/// About what the smallest compile touches.
const LEAST_USED: usize = 320 << 10;
/// Below this, an input's compile touches less memory than clearing a huge page is worth.
const SMALL_INPUT: u64 = 4 << 10;
/// The same for each further thread's share.
const SMALL_INPUT_FOR_THREADS: u64 = 64 << 10;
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

/// The system's allocator, but [`small`] blocks come from lists, and one that can hold a huge page is mapped by itself, and
/// grows without being copied.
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
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        granted(Heap.alloc(layout))
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        granted(Heap.alloc_zeroed(layout))
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        granted(Heap.realloc(block, layout, size))
    }

    #[inline(never)]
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

/// Where a block comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    /// The list of those of so many grains.
    Small(usize),
    System,
    /// A mapping of its own. In one of glibc's, the header and the odd length keep huge pages from both ends.
    Mapping,
}

#[inline]
fn source(size: usize, alignment: usize) -> Source {
    match small::grains(size, alignment) {
        Some(grains) => Source::Small(grains),
        None if size >= HUGE_PAGE && alignment <= LEAST_PAGE => Source::Mapping,
        None => Source::System,
    }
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

// SAFETY: a block's layout alone gives its source, so each goes back to where it came from. A mapping is aligned to a page.
unsafe impl GlobalAlloc for Heap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match source(layout.size(), layout.align()) {
            Source::Small(grains) => small::take(grains),
            // SAFETY: the caller's promises are passed on.
            Source::System => unsafe { System.alloc(layout) },
            Source::Mapping => map(layout.size()),
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above, and a block has room for its size.
        unsafe {
            match source(layout.size(), layout.align()) {
                Source::Small(grains) => {
                    let block = small::take(grains);
                    if !block.is_null() {
                        block.write_bytes(0, layout.size());
                    }
                    block
                }
                Source::System => System.alloc_zeroed(layout),
                Source::Mapping => map(layout.size()),
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above. The caller also promises that the new size makes a valid layout.
        unsafe {
            match (source(layout.size(), layout.align()), source(size, layout.align())) {
                (Source::Small(old), Source::Small(new)) if old == new => block,
                (Source::System, Source::System) => System.realloc(block, layout, size),
                (Source::Mapping, Source::Mapping) => {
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

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe {
            match source(layout.size(), layout.align()) {
                Source::Small(grains) => small::give(block, grains),
                Source::System => System.dealloc(block, layout),
                Source::Mapping => _ = libc::munmap(block.cast(), mapped_size(layout.size())),
            }
        }
    }
}

fn set(parameter: libc::c_int, value: libc::c_int) {
    // SAFETY: it changes only where later blocks come from, and no other thread runs yet.
    unsafe { libc::mallopt(parameter, value) };
}

/// Has the heap keep what is freed. Each step here and in [`prepare`] is only advice.
pub fn start() {
    set(libc::M_TRIM_THRESHOLD, libc::c_int::MAX);
    set(libc::M_MMAP_THRESHOLD, HUGE_PAGE as libc::c_int);
}

/// Prepares for the input that the words of a command line seem to name, if any, since parsing them takes some 25 pages.
pub fn anticipate(words: impl Iterator<Item = OsString>) {
    let is_module = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "ll" || extension == "bc");
    let sizes = words.map(PathBuf::from).filter(is_module).filter_map(|path| Some(path.metadata().ok()?.len()));
    if let Some(size) = sizes.max() {
        prepare_once(|| size);
    }
}

/// As [`prepare`], unless this has been done.
pub fn prepare_once(input_bytes: impl FnOnce() -> u64) {
    static PREPARED: Once = Once::new();
    PREPARED.call_once(|| prepare(input_bytes()));
}

/// Has the heap go on with huge pages, or if the input is tiny, takes the pages that it will need in one call.
pub fn prepare(input_bytes: u64) {
    let size = ADVISED + 2 * input_bytes.min(LARGE_INPUT) as usize;
    if input_bytes < SMALL_INPUT || memory::limit().is_some_and(|limit| size as u64 > limit / SPARE_FRACTION) {
        return advise(Vec::with_capacity(LEAST_USED).as_mut_ptr(), LEAST_USED, libc::MADV_POPULATE_WRITE);
    }
    // A block that does not fit makes the heap grow by the padding, from which later ones are cut. Another brings those to
    // the start of a huge page that nothing has touched. Neither is ever used, so they take no memory.
    set(libc::M_TOP_PAD, size as libc::c_int);
    let end = skip(LEAST_USED);
    set(libc::M_TOP_PAD, GROWTH);
    go_on_with_huge_pages(end, size);
    ADVISES_THREADS.store(input_bytes >= SMALL_INPUT_FOR_THREADS, Relaxed);
}

static ADVISES_THREADS: AtomicBool = AtomicBool::new(false);

/// Comes before a thread's first small block, and does for its own heap what [`prepare`] did for the first.
#[cold]
fn prepare_thread() {
    if ADVISES_THREADS.load(Relaxed) {
        go_on_with_huge_pages(skip(LEAST_PAGE), ADVISED);
    }
}

/// Advises `size` bytes from the first huge page after `end`, where the heap has got to, and passes over the rest before them.
fn go_on_with_huge_pages(end: *mut u8, size: usize) {
    let end = end.wrapping_add(LEAST_PAGE);
    let gap = end.addr().wrapping_neg() % HUGE_PAGE;
    advise(end.wrapping_add(gap), size, libc::MADV_HUGEPAGE);
    skip(gap + LEAST_PAGE);
}

/// Passes over `size` bytes of glibc's heap, and gives where they end.
fn skip(size: usize) -> *mut u8 {
    // SAFETY: it may be called with any size.
    std::hint::black_box(unsafe { libc::malloc(size) }).cast::<u8>().wrapping_add(size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_keeps_its_contents_between_any_two_sizes() {
        let sizes = [1, 16, 17, 512, 513, HUGE_PAGE - 1, HUGE_PAGE, HUGE_PAGE + 1, 2 * HUGE_PAGE, 5 * HUGE_PAGE + 3];
        let pattern: Vec<u8> = (0..sizes[9]).map(|index| (index % 251) as u8).collect();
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

    #[test]
    fn small_blocks_stay_apart_when_another_thread_frees_and_reuses_them() {
        let blocks =
            |first: usize| (first..first + 5000).map(|index| vec![index as u8; index % 600]).collect::<Vec<_>>();
        let (mut kept, freed) = (blocks(0), blocks(7));
        let reuse = move || {
            drop(freed);
            blocks(5000)
        };
        kept.extend(std::thread::spawn(reuse).join().unwrap());
        kept.extend(blocks(10_000));
        assert!(kept.iter().enumerate().all(|(index, block)| *block == vec![index as u8; index % 600]));
    }
}
