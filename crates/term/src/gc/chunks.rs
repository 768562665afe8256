//! The memory of an old space: a chain of chunks that grow with it, so a small process stays small.
#![allow(unsafe_code)]

use crate::layout::*;
use std::alloc::{self, Layout};
use std::ops::Range;
use std::ptr::null_mut;

const SMALLEST_WORDS: usize = 24;
/// From here on a chunk's size is a power of two, so that what one process frees fits the next.
const ROUNDED_WORDS: usize = 256;
/// Larger blocks lie in pages of megabytes, which the allocator keeps for each size and thread.
const LARGEST_WORDS: usize = 4 * 1024;
/// Ends the objects of a full chunk. The next word is the address of the next chunk's objects.
const CONTINUED: u64 = Kind::Float.header(0);
const TRAILER_WORDS: usize = 2;
const OVERHEAD_WORDS: usize = size_of::<Chunk>() / 8 + TRAILER_WORDS;
const MATCH_HEADER: u64 = Kind::Match.header(field::SLICE_WORDS - 1);

#[repr(C)]
struct Chunk {
    previous: *mut Chunk,
    capacity: usize,
    objects: [u64; 0],
}

pub(super) struct Chunks {
    newest: *mut Chunk,
    pub top: *mut u64,
    pub end: *mut u64,
    /// Of all chunks, or the size expected while there is none.
    capacity: usize,
}

impl Default for Chunks {
    fn default() -> Self {
        Chunks::expecting(0)
    }
}

fn layout(capacity: usize) -> Layout {
    // SAFETY: the words come from terms that are already in memory, so the size does not overflow.
    unsafe { Layout::from_size_align_unchecked((capacity + OVERHEAD_WORDS) * 8, 8) }
}

impl Chunks {
    pub fn expecting(words: usize) -> Chunks {
        Chunks { newest: null_mut(), top: null_mut(), end: null_mut(), capacity: 2 * words }
    }

    pub fn capacity(&self) -> usize {
        if self.newest.is_null() { 0 } else { self.capacity }
    }

    #[inline]
    pub fn words(&self) -> usize {
        self.capacity() - (self.end as usize - self.top as usize) / 8
    }

    /// Where the next object goes; `None` stands for the start of the first chunk.
    #[inline]
    pub fn top(&self) -> Option<*mut u64> {
        (!self.top.is_null()).then_some(self.top)
    }

    /// The object area of each chunk, newest first.
    pub fn ranges(&self) -> impl Iterator<Item = Range<*mut u64>> {
        let mut next = self.newest;
        std::iter::from_fn(move || {
            // SAFETY: the chain holds only live chunks.
            let chunk = unsafe { next.as_ref() }?;
            let start = next.wrapping_add(1).cast::<u64>();
            next = chunk.previous;
            Some(start..start.wrapping_add(chunk.capacity))
        })
    }

    fn first(&self) -> *mut u64 {
        self.ranges().last().map_or(null_mut(), |range| range.start)
    }

    /// Room for `words`, which the caller must fill with whole objects.
    pub fn allocate(&mut self, words: usize) -> *mut u64 {
        if self.top.wrapping_add(words) > self.end {
            self.grow(words);
        }
        self.top = self.top.wrapping_add(words);
        self.top.wrapping_sub(words)
    }

    /// Starts a chunk with room for at least `words`.
    #[cold]
    pub fn grow(&mut self, words: usize) {
        let usual = match self.capacity.clamp(SMALLEST_WORDS, LARGEST_WORDS) {
            small @ ..ROUNDED_WORDS => small,
            large => (1 << (large + OVERHEAD_WORDS).ilog2()) - OVERHEAD_WORDS,
        };
        let capacity = usual.max(words);
        // SAFETY: the layout is not empty, and every chunk has room for a trailer after its end.
        unsafe {
            let chunk = alloc::alloc(layout(capacity)).cast::<Chunk>();
            if chunk.is_null() {
                alloc::handle_alloc_error(layout(capacity));
            }
            chunk.write(Chunk { previous: self.newest, capacity, objects: [] });
            let start = chunk.add(1).cast::<u64>();
            if !self.top.is_null() {
                self.top.cast::<[u64; TRAILER_WORDS]>().write([CONTINUED, start as u64]);
            }
            self.capacity = self.capacity() + capacity;
            (self.newest, self.top, self.end) = (chunk, start, start.add(capacity));
        }
    }

    /// Shows `visit` each pointer in the objects from `start` on.
    ///
    /// # Safety
    /// `start` must come from `top`, and `visit` must leave a valid term.
    pub unsafe fn each_pointer(&self, start: Option<*mut u64>, mut visit: impl FnMut(&mut u64)) {
        let mut at = start.unwrap_or_else(|| self.first());
        while at != self.top {
            // SAFETY: `at` walks whole objects up to `top`.
            at = unsafe { step(at, &mut visit) };
        }
    }
}

/// Shows `visit` the word at `at` if it is a pointer, and returns the next word to look at.
///
/// # Safety
/// `at` must be a header, a term or a trailer in a chunk, and `visit` must leave a valid term.
#[inline(always)]
unsafe fn step(at: *mut u64, mut visit: impl FnMut(&mut u64)) -> *mut u64 {
    // SAFETY: by the contract above; a header is followed by its whole object.
    unsafe {
        let word = *at;
        if word & POINTER_BIT != 0 {
            visit(&mut *at);
        } else if word as u8 & TAG_MASK as u8 == TAG_HEADER as u8
            && word as u8 & (RAW_BIT | BITSTRING_BIT) != 0
        {
            if word == CONTINUED {
                return *at.add(1) as *mut u64;
            } else if is_raw(word) {
                return at.add(1 + size_in(word));
            } else if word == MATCH_HEADER {
                move_owner(at, visit);
                return at.add(field::SLICE_WORDS);
            }
        }
        at.add(1)
    }
}

/// Lets `visit` move the owner of a slice or match. That holds the address of its bytes, which move too if
/// they are on the heap.
///
/// # Safety
/// `slice` must be such an object, and `visit` must leave a valid owner.
#[inline(always)]
pub(super) unsafe fn move_owner(slice: *mut u64, visit: impl FnOnce(&mut u64)) {
    // SAFETY: by the contract above.
    unsafe {
        let owner = &mut *slice.add(field::SLICE_OWNER);
        let before = *owner;
        visit(owner);
        if *address_in(*owner) as u8 == Kind::HeapBits as u8 {
            let end = &mut *slice.add(field::SLICE_END);
            *end = end.wrapping_add(owner.wrapping_sub(before).wrapping_mul(8 << TAG_BITS));
        }
    }
}

impl Drop for Chunks {
    fn drop(&mut self) {
        while !self.newest.is_null() {
            // SAFETY: each chunk was allocated with this layout and is freed once.
            unsafe {
                let Chunk { previous, capacity, .. } = *self.newest;
                alloc::dealloc(self.newest.cast(), layout(capacity));
                self.newest = previous;
            }
        }
    }
}
