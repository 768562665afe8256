//! Cheney's algorithm: the copies are their own work queue, so nothing recurses.
#![allow(unsafe_code)]

use super::Roots;
use super::chunks::{Chunks, step};
use crate::bits::short_slice;
use crate::copy::copy_words;
use crate::layout::*;

pub(super) struct Collector<'a, Moves> {
    /// Copies of the chunks' fields, which the compiler can keep in registers.
    top: *mut u64,
    end: *mut u64,
    chunks: &'a mut Chunks,
    moves: Moves,
}

impl<'a, Moves: Fn(u64) -> bool> Collector<'a, Moves> {
    /// Copies to `chunks` each object that `roots` lead to and that `moves` holds for.
    ///
    /// # Safety
    /// The roots must be valid terms, and the objects that move must not be used again.
    #[inline]
    pub unsafe fn run(chunks: &'a mut Chunks, roots: &mut impl Roots, all: bool, moves: Moves) {
        let start = chunks.top();
        let mut collector = Collector { top: chunks.top, end: chunks.end, chunks, moves };
        roots.trace(
            all,
            #[inline(always)]
            |root| {
                if root.0 & POINTER_BIT != 0 {
                    // SAFETY: the root is a valid pointer.
                    unsafe { collector.update(&mut root.0) }
                }
            },
        );
        let Collector { top, end, chunks, moves } = collector;
        let mut scan = start.unwrap_or_else(|| chunks.first());
        let mut collector = Collector { top, end, chunks, moves };
        while scan != collector.top {
            // SAFETY: everything between `scan` and `top` is a copy of a valid object.
            scan = unsafe {
                step(
                    scan,
                    #[inline(always)]
                    |pointer| collector.update(pointer),
                )
            };
        }
        collector.chunks.top = collector.top;
    }

    #[inline(always)]
    unsafe fn update(&mut self, pointer: &mut u64) {
        let word = *pointer;
        if !(self.moves)(word) {
            return;
        }
        let object = address_in(word);
        // SAFETY: the object is valid or has been forwarded, and `allocate` gives room for its copy.
        *pointer = unsafe {
            let first = *object;
            if word & TAG_MASK == TAG_CONS {
                let tail = *object.add(1);
                if first == NONE {
                    tail
                } else {
                    let copy = self.allocate(2);
                    copy.cast::<[u64; 2]>().write([first, tail]);
                    prefetch(first);
                    prefetch(tail);
                    object.cast::<[u64; 2]>().write([NONE, copy as u64 | TAG_CONS]);
                    copy as u64 | TAG_CONS
                }
            } else if first & POINTER_BIT != 0 {
                first
            } else if first as u8 == Kind::Slice as u8
                && let Some(bits) = short_slice(object)
            {
                let copy = self.allocate(bits.heap_words());
                bits.write_heap_bits(copy);
                *object = copy as u64 | TAG_BOXED;
                *object
            } else {
                let words = 1 + size_in(first);
                let copy = self.allocate(words);
                copy_words(object, copy, words);
                prefetch(*object.add(words - 1));
                *object = copy as u64 | word & TAG_MASK;
                *object
            }
        };
    }

    #[inline(always)]
    fn allocate(&mut self, words: usize) -> *mut u64 {
        if self.top.wrapping_add(words) > self.end {
            self.chunks.top = self.top;
            self.chunks.grow(words);
            (self.top, self.end) = (self.chunks.top, self.chunks.end);
        }
        self.top = self.top.wrapping_add(words);
        self.top.wrapping_sub(words)
    }
}

/// The scan reaches what a copy points at only later, so fetching can start now. Any word will do.
#[inline(always)]
fn prefetch(word: u64) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        let address = std::hint::select_unpredictable(
            word & POINTER_BIT != 0,
            word as *const i8,
            (&raw const word).cast(),
        );
        std::arch::x86_64::_mm_prefetch(address, std::arch::x86_64::_MM_HINT_T0);
    }
}
