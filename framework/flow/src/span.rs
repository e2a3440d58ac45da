//! Parts of arenas.

use std::ops::Range;

/// A run of entries in an arena.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// The first entry.
    pub start: u32,
    /// One past the last entry.
    pub end: u32,
}

impl Span {
    /// The entries from `start` up to `end`.
    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    /// Appends `items` to `arena` and says where they went.
    #[inline]
    pub fn append<T>(arena: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Self {
        let start = arena.len();
        arena.extend(items);
        Self::new(start, arena.len())
    }

    /// The positions of the entries.
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// The number of entries.
    #[inline]
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    /// Whether there are no entries.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

/// Empties an arena, and gives it `room` at once, since growing step by step would copy it and leave holes in the heap.
#[inline]
pub fn renew<T>(arena: &mut Vec<T>, room: usize) {
    arena.clear();
    if arena.capacity() < room {
        *arena = Vec::new();
        arena.reserve_exact(room);
    }
}
