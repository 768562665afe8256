//! Copying a term into one flat block, and moving such blocks.
#![allow(unsafe_code)]

use crate::bits::heap_bits_size;
use crate::layout::*;
use crate::literal::Shareable;
use crate::{Term, shared};
use std::cell::Cell;

/// Larger scratch space is given back after use.
const KEPT_SCRATCH_WORDS: usize = 1 << 20;

thread_local!(static SCRATCH: Cell<Vec<u64>> = const { Cell::new(Vec::new()) });

/// A term whose objects all lie in `words`, apart from literals. It holds no counts of its own.
#[derive(Clone, Copy)]
pub(crate) struct Flat<'a> {
    pub root: u64,
    pub words: &'a [u64],
    /// Whether it has a buffer or resource.
    pub counted: bool,
}

/// Copies `term` to scratch space in one pass, leaving out the literals in `shareable`.
#[inline]
pub(crate) fn flatten<T>(term: Term, shareable: Shareable, with: impl FnOnce(Flat) -> T) -> T {
    if term.is_immediate() || shareable.contains(term.bits()) {
        return with(Flat { root: term.bits(), words: &[], counted: false });
    }
    let mut scratch = SCRATCH.take();
    // SAFETY: `term` is valid, and so is all that it leads to.
    let (root, counted) = unsafe { fill(&mut scratch, term.bits(), shareable) };
    let result = with(Flat { root, words: &scratch, counted });
    if scratch.capacity() <= KEPT_SCRATCH_WORDS {
        SCRATCH.set(scratch);
    }
    result
}

/// Breadth first, with the block itself as the queue.
///
/// # Safety
/// `root` must be a valid pointer term.
unsafe fn fill(block: &mut Vec<u64>, root: u64, shareable: Shareable) -> (u64, bool) {
    block.clear();
    let mut copier = Copier { start: block.as_mut_ptr(), len: 0, capacity: block.capacity(), block };
    let mut counted = false;
    // SAFETY: words below `len` are written; those not yet scanned are copies of valid objects.
    unsafe {
        let tag = copier.copy(root, 0) & TAG_MASK;
        let mut scan = 0;
        while scan < copier.len {
            let word = *copier.start.add(scan);
            if word & POINTER_BIT != 0 {
                if !shareable.contains(word) {
                    let copy = copier.copy(word, scan);
                    *copier.start.add(scan) = copy;
                }
            } else if is_header(word) && is_raw(word) {
                counted |= is_counted(word);
                scan += size_in(word);
            }
            scan += 1;
        }
        copier.block.set_len(copier.len);
        (copier.start as u64 | tag, counted)
    }
}

struct Copier<'a> {
    block: &'a mut Vec<u64>,
    start: *mut u64,
    len: usize,
    capacity: usize,
}

impl Copier<'_> {
    /// Appends one object, without what it points at.
    #[inline(always)]
    unsafe fn copy(&mut self, pointer: u64, scanned: usize) -> u64 {
        let source = address_in(pointer);
        // SAFETY: `pointer` is a valid term, and `reserve` gives room for what is written.
        unsafe {
            let target = if pointer & TAG_MASK == TAG_CONS {
                let target = self.reserve(2, scanned);
                target.cast::<[u64; 2]>().write(*source.cast());
                target
            } else if is_short_slice(source)
                && let Some(bits) = Term::from_bits(pointer).as_bits()
            {
                let size = heap_bits_size(bits.bit_len());
                let target = self.reserve(1 + size, scanned);
                target.write(Kind::HeapBits.header(size));
                bits.write_heap_bits(std::slice::from_raw_parts_mut(target.add(1), size));
                target
            } else {
                let words = 1 + size_in(*source);
                let target = self.reserve(words, scanned);
                copy_words(source, target, words);
                target
            };
            target as u64 | pointer & TAG_MASK
        }
    }

    #[inline(always)]
    unsafe fn reserve(&mut self, words: usize, scanned: usize) -> *mut u64 {
        // One word of padding keeps the bytes after a last bitstring readable.
        if self.len + words >= self.capacity {
            // SAFETY: the first `len` words are written.
            (self.start, self.capacity) = unsafe { grow(self.block, self.len, words, scanned) };
        }
        self.len += words;
        self.start.wrapping_add(self.len - words)
    }
}

#[cold]
unsafe fn grow(block: &mut Vec<u64>, len: usize, extra: usize, scanned: usize) -> (*mut u64, usize) {
    let mut larger = Vec::<u64>::with_capacity((2 * (len + extra)).max(1024));
    // SAFETY: the caller has written `len` words. Only the scanned ones can point into the block.
    unsafe {
        block.set_len(len);
        larger.as_mut_ptr().copy_from_nonoverlapping(block.as_ptr(), len);
        let moved = Move::new(block, larger.as_ptr());
        moved.apply_to_objects(larger.as_mut_ptr(), larger.as_mut_ptr(), scanned, |_| ());
    }
    *block = larger;
    (block.as_mut_ptr(), block.capacity())
}

/// A short slice is copied by value, so that it does not keep its buffer alive.
#[inline(always)]
unsafe fn is_short_slice(object: *const u64) -> bool {
    // SAFETY: the caller passes an object with a header; a bitstring has a size field.
    unsafe {
        *object as u8 & (BITSTRING_BIT | RAW_BIT) == BITSTRING_BIT
            && *object.add(field::BIT_SIZE) >> TAG_BITS <= MAX_HEAP_BITS as u64
    }
}

/// Most objects are a few words, where a call to `memcpy` costs more than the copy.
///
/// # Safety
/// As `copy_nonoverlapping`, and `words` is not zero.
#[inline(always)]
pub(crate) unsafe fn copy_words(source: *const u64, target: *mut u64, words: usize) {
    // SAFETY: each pair of copies covers exactly `words` words.
    unsafe {
        match words {
            1 => *target = *source,
            2..=4 => {
                *target.cast::<[u64; 2]>() = *source.cast();
                *target.add(words - 2).cast::<[u64; 2]>() = *source.add(words - 2).cast();
            }
            5..=8 => {
                *target.cast::<[u64; 4]>() = *source.cast();
                *target.add(words - 4).cast::<[u64; 4]>() = *source.add(words - 4).cast();
            }
            _ => target.copy_from_nonoverlapping(source, words),
        }
    }
}

/// How pointers change when a block moves.
#[derive(Clone, Copy)]
pub(crate) struct Move {
    from: u64,
    bytes: u64,
    pub distance: u64,
}

impl Move {
    #[inline]
    pub fn new(from: &[u64], to: *const u64) -> Move {
        let start = from.as_ptr() as u64;
        Move { from: start, bytes: size_of_val(from) as u64, distance: (to as u64).wrapping_sub(start) }
    }

    #[inline(always)]
    pub fn covers(self, word: u64) -> bool {
        (word & POINTER_BIT != 0) & (word.wrapping_sub(self.from) < self.bytes)
    }

    #[inline(always)]
    pub fn apply(self, word: u64) -> u64 {
        word.wrapping_add(if self.covers(word) { self.distance } else { 0 })
    }

    /// Writes `len` words of objects to `target`, which may be `source`, with their pointers moved.
    ///
    /// # Safety
    /// `source` must be `len` words of objects, and `target` must have room for them.
    #[inline(always)]
    unsafe fn apply_to_objects(
        self,
        source: *const u64,
        target: *mut u64,
        len: usize,
        mut on_counted: impl FnMut(*mut u64),
    ) {
        let mut at = 0;
        // SAFETY: by the contract above; a raw object lies whole inside the block.
        unsafe {
            while at < len {
                let word = *source.add(at);
                *target.add(at) = self.apply(word);
                if word as u8 & (RAW_BIT | TAG_MASK as u8) == RAW_BIT | TAG_HEADER as u8 {
                    if source != target {
                        copy_words(source.add(at), target.add(at), 1 + size_in(word));
                    }
                    if is_counted(word) {
                        on_counted(target.add(at));
                    }
                    at += size_in(word);
                }
                at += 1;
            }
        }
    }
}

impl Flat<'_> {
    /// Copies the block to `target` and returns the new root. Each buffer and resource in the copy
    /// gets a count of its own and is passed to `on_counted`.
    ///
    /// # Safety
    /// `target` must have room for the block, whose buffers and resources must be alive.
    #[inline(always)]
    pub unsafe fn copy_to(self, target: *mut u64, mut on_counted: impl FnMut(*mut u64)) -> u64 {
        let moved = Move::new(self.words, target);
        // SAFETY: by the contract above.
        unsafe {
            moved.apply_to_objects(self.words.as_ptr(), target, self.words.len(), |object| {
                shared::retain(object);
                on_counted(object);
            });
        }
        moved.apply(self.root)
    }

    /// The buffers and resources in the block.
    pub fn counted_objects(self) -> impl Iterator<Item = *mut u64> {
        let mut rest = if self.counted { self.words } else { &[] };
        std::iter::from_fn(move || {
            loop {
                let word = rest.first()?;
                let raw = is_header(*word) && is_raw(*word);
                rest = rest.get(1 + if raw { size_in(*word) } else { 0 }..)?;
                if raw && is_counted(*word) {
                    return Some(std::ptr::from_ref(word).cast_mut());
                }
            }
        })
    }
}

impl Term<'_> {
    /// Words that a copy of the term takes, with nothing shared.
    pub fn flat_size(self) -> usize {
        flatten(self, Shareable::NONE, |flat| flat.words.len())
    }
}
