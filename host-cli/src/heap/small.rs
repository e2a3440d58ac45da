//! Small blocks, which most are. Each thread cuts them from chunks, and keeps a list of the free ones of each size. That
//! takes a few instructions and no header, where glibc spends a twentieth of a compile.
//!
//! A chunk is never given back. A block goes to the list of the thread that frees it, so the lists of a thread that has
//! ended are lost, which suits a process that starts few threads.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    ptr::null_mut,
};

/// Every block's size and address are multiples of this.
const GRAIN: usize = 16;
const LARGEST: usize = 512;
const CHUNK: Layout = Layout::new::<[u128; 1024]>();

struct Blocks {
    /// For each number of grains, the first free block. Each starts with the address of the next.
    free: [Cell<*mut u8>; LARGEST / GRAIN + 1],
    /// What is left of the latest chunk.
    rest: Cell<(*mut u8, usize)>,
}

thread_local! {
    // It has no destructor, so it can be used for as long as its thread runs.
    static BLOCKS: Blocks = const { Blocks { free: [const { Cell::new(null_mut()) }; _], rest: Cell::new((null_mut(), 0)) } };
}

/// How many grains a block takes, if it is a small one.
#[inline]
pub fn grains(size: usize, alignment: usize) -> Option<usize> {
    (size <= LARGEST && alignment <= GRAIN.min(CHUNK.align())).then_some(size.div_ceil(GRAIN))
}

/// A block of at least one grain; null if there is no more memory.
#[inline]
pub fn take(grains: usize) -> *mut u8 {
    BLOCKS.with(|blocks| {
        let block = blocks.free[grains].get();
        if block.is_null() {
            return cut(blocks, grains * GRAIN);
        }
        // SAFETY: `give` has put the next one's address there.
        blocks.free[grains].set(unsafe { block.cast::<*mut u8>().read() });
        block
    })
}

fn cut(blocks: &Blocks, size: usize) -> *mut u8 {
    let (mut block, mut room) = blocks.rest.get();
    if block.is_null() {
        super::prepare_thread();
    }
    if room < size {
        // SAFETY: the size is not zero.
        (block, room) = (unsafe { System.alloc(CHUNK) }, CHUNK.size());
    }
    if !block.is_null() {
        blocks.rest.set((block.wrapping_add(size), room - size));
    }
    block
}

/// # Safety
/// `take` must have given `block` for as many grains, and nothing may use it any more.
#[inline]
pub unsafe fn give(block: *mut u8, grains: usize) {
    // SAFETY: a grain has the room and the alignment for an address.
    BLOCKS.with(|blocks| unsafe { block.cast::<*mut u8>().write(blocks.free[grains].replace(block)) });
}
