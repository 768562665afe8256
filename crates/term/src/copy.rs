//! Copying a term into one flat block, and moving such blocks.
#![allow(unsafe_code)]

use crate::bits::short_slice;
use crate::layout::*;
use crate::literal::Shareable;
use crate::worklist::Room;
use crate::{Term, shared};
use hashbrown::HashMap;
use std::cell::Cell;

/// Larger scratch space is given back after use.
const KEPT_SCRATCH_WORDS: usize = 1 << 20;

thread_local!(static SCRATCH: Cell<Option<Box<Scratch>>> = const { Cell::new(None) });

#[derive(Default)]
struct Scratch {
    words: Vec<u64>,
    raw: Vec<usize>,
}

/// A term whose objects all lie in `words`, apart from literals. It holds no counts of its own.
#[derive(Clone, Copy)]
pub(crate) struct Flat<'a> {
    pub root: u64,
    pub words: &'a [u64],
    /// Where the raw objects start. With these known, moving the block need not look at any header.
    pub raw: &'a [usize],
    /// Whether it has a buffer or resource.
    pub counted: bool,
}

/// What it takes to find a `Flat` again after `Flat::store`.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub root: u64,
    pub words: usize,
    /// Twice the number of raw objects, plus one if any is a buffer or resource.
    raw: usize,
}

/// Copies `term` to scratch space in one pass, leaving out the literals in `shareable`.
#[inline]
pub(crate) fn flatten<T>(term: Term, shareable: Shareable, with: impl FnOnce(Flat) -> T) -> T {
    flatten_with::<false, T>(term, shareable, with)
}

/// As `flatten`. If `SHARING`, an object that is reached twice is copied once, which takes a table.
#[inline]
pub(crate) fn flatten_with<const SHARING: bool, T>(
    term: Term,
    shareable: Shareable,
    with: impl FnOnce(Flat) -> T,
) -> T {
    if let Some(words) = already_flat(term, shareable) {
        return with(Flat { root: term.bits(), words, raw: &[], counted: false });
    }
    let mut scratch = SCRATCH.take().unwrap_or_default();
    // SAFETY: `term` is valid, and so is all that it leads to.
    let (root, counted) = unsafe { fill::<SHARING>(&mut scratch, term.bits(), shareable) };
    let result = with(Flat { root, words: &scratch.words, raw: &scratch.raw, counted });
    if scratch.words.capacity() <= KEPT_SCRATCH_WORDS {
        SCRATCH.set(Some(scratch));
    }
    result
}

/// The words of a term that has no object to copy, or is one tuple of such terms.
#[inline(always)]
fn already_flat(term: Term<'_>, shareable: Shareable) -> Option<&[u64]> {
    let stays = |term: &Term| term.is_immediate() || shareable.contains(term.bits());
    if stays(&term) {
        return Some(&[]);
    }
    let elements = term.as_tuple().filter(|elements| elements.iter().all(stays))?;
    // SAFETY: these are the tuple's header and elements.
    Some(unsafe { std::slice::from_raw_parts(address_in(term.bits()), 1 + elements.len()) })
}

/// Depth first. The block may move as it grows, so each place in it is known by its index.
///
/// # Safety
/// `root` must be a valid pointer term.
unsafe fn fill<const SHARING: bool>(scratch: &mut Scratch, root: u64, shareable: Shareable) -> (u64, bool) {
    scratch.words.clear();
    scratch.raw.clear();
    let (start, capacity) = (scratch.words.as_mut_ptr(), scratch.words.capacity());
    let mut block = Block { start, len: 0, capacity, scratch };
    let is_wanted = |word: u64| word & POINTER_BIT != 0 && !shareable.contains(word);
    let mut room = Room::new();
    let (mut waiting, mut counted) = (room.list(), false);
    let mut copies = SHARING.then(HashMap::<u64, usize>::new);
    // The pointer to the root's copy is written first, and the copy then overwrites it.
    let (mut slot, mut word) = (0, root);
    // SAFETY: words below `len` are written, and each waiting slot holds a pointer to a valid object.
    unsafe {
        loop {
            let (source, tag, at) = (address_in(word), word & TAG_MASK, block.len);
            let first = *source;
            let known =
                copies.as_mut().filter(|_| SHARING).map_or(at, |copies| *copies.entry(word).or_insert(at));
            if known != at {
                *block.start.add(slot) = block.start.add(known) as u64 | tag;
            } else if tag == TAG_CONS {
                let tail = *source.add(1);
                block.claim(2, slot, tag).cast::<[u64; 2]>().write([first, tail]);
                if is_wanted(first) {
                    if is_wanted(tail) {
                        waiting.push((at + 1, tail));
                    }
                    (slot, word) = (at, first);
                    continue;
                } else if is_wanted(tail) {
                    (slot, word) = (at + 1, tail);
                    continue;
                }
            } else if is_raw(first) {
                let words = 1 + size_in(first);
                copy_words(source, block.claim(words, slot, tag), words);
                block.scratch.raw.push(at);
                counted |= is_counted(first);
            } else if first as u8 & BITSTRING_BIT != 0
                && let Some(bits) = short_slice(source)
            {
                bits.write_heap_bits(block.claim(bits.heap_words(), slot, tag));
                block.scratch.raw.push(at);
            } else {
                let size = size_in(first);
                let copy = block.claim(1 + size, slot, tag);
                *copy = first;
                for index in (1..size + 1).rev() {
                    let field = *source.add(index);
                    *copy.add(index) = field;
                    if is_wanted(field) {
                        waiting.push((at + index, field));
                    }
                }
            }
            let Some(next) = waiting.pop() else { break };
            (slot, word) = next;
        }
        block.scratch.words.set_len(block.len);
    }
    (block.start as u64 | root & TAG_MASK, counted)
}

/// Copies of the scratch vector's fields, which the compiler can keep in registers.
struct Block<'a> {
    scratch: &'a mut Scratch,
    start: *mut u64,
    len: usize,
    capacity: usize,
}

impl Block<'_> {
    /// Room for an object, which the word at `slot` then points at.
    #[inline(always)]
    unsafe fn claim(&mut self, words: usize, slot: usize, tag: u64) -> *mut u64 {
        // SAFETY: the first `len` words are written, and `slot` is one of them or the very first.
        unsafe {
            // One word of padding keeps the bytes after a last bitstring readable.
            if self.len + words >= self.capacity {
                (self.start, self.capacity) = grow(self.scratch, self.len, words);
            }
            let object = self.start.add(self.len);
            self.len += words;
            *self.start.add(slot) = object as u64 | tag;
            object
        }
    }
}

#[cold]
unsafe fn grow(scratch: &mut Scratch, len: usize, extra: usize) -> (*mut u64, usize) {
    let mut larger = Vec::<u64>::with_capacity((2 * (len + extra)).max(1024));
    // SAFETY: the caller has written `len` words, and noted the raw objects among them.
    unsafe {
        scratch.words.set_len(len);
        Move::new(&scratch.words, larger.as_ptr()).copy(&scratch.words, &scratch.raw, larger.as_mut_ptr());
    }
    scratch.words = larger;
    (scratch.words.as_mut_ptr(), scratch.words.capacity())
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
            9..=16 => {
                *target.cast::<[u64; 8]>() = *source.cast();
                *target.add(words - 8).cast::<[u64; 8]>() = *source.add(words - 8).cast();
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
        word.wrapping_add(std::hint::select_unpredictable(self.covers(word), self.distance, 0))
    }

    /// Writes `words` to `target` with their pointers moved. It treats every word alike, with no branch
    /// to mispredict, and then puts the objects at `raw` right.
    ///
    /// # Safety
    /// `target` must have room for the words, and `raw` must be the offsets of raw objects among them.
    #[inline(always)]
    unsafe fn copy(self, words: &[u64], raw: &[usize], target: *mut u64) {
        // SAFETY: by the contract above.
        unsafe {
            words.iter().enumerate().for_each(|(at, &word)| target.add(at).write(self.apply(word)));
            for &at in raw {
                let object = words.as_ptr().add(at);
                copy_words(object, target.add(at), 1 + size_in(*object));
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
            moved.copy(self.words, self.raw, target);
            for object in
                self.counted_objects().map(|object| object.wrapping_byte_add(moved.distance as usize))
            {
                shared::retain(object);
                on_counted(object);
            }
        }
        moved.apply(self.root)
    }

    /// The words that `store` needs.
    #[inline]
    pub fn stored_words(self) -> usize {
        self.words.len() + self.raw.len()
    }

    /// As `copy_to`, followed by the offsets of the raw objects, which also pad a last bitstring.
    ///
    /// # Safety
    /// As for `copy_to`, with room for `stored_words`.
    #[inline(always)]
    pub unsafe fn store(self, target: *mut u64) -> Extent {
        // SAFETY: by the contract above.
        let root = unsafe {
            let offsets = target.add(self.words.len()).cast::<usize>();
            if !self.raw.is_empty() {
                copy_words(self.raw.as_ptr().cast(), offsets.cast(), self.raw.len());
            }
            self.copy_to(target, |_| ())
        };
        Extent { root, words: self.words.len(), raw: 2 * self.raw.len() + usize::from(self.counted) }
    }

    /// The buffers and resources in the block.
    #[inline]
    pub fn counted_objects(self) -> impl Iterator<Item = *mut u64> {
        let raw = if self.counted { self.raw } else { &[] };
        let headers = raw.iter().map(|&at| &self.words[at]);
        headers.filter(|&&header| is_counted(header)).map(|header| std::ptr::from_ref(header).cast_mut())
    }
}

impl Extent {
    /// # Safety
    /// `start` must be where the block was stored, and it must stay there for `'a`.
    #[inline]
    pub unsafe fn flat<'a>(self, start: *const u64) -> Flat<'a> {
        // SAFETY: `store` wrote these words and offsets.
        let (words, raw) = unsafe {
            let offsets = start.add(self.words).cast();
            (std::slice::from_raw_parts(start, self.words), std::slice::from_raw_parts(offsets, self.raw / 2))
        };
        Flat { root: self.root, words, raw, counted: self.raw % 2 == 1 }
    }

    /// Notes that the block's counts now belong to something else.
    pub fn give_up_counts(&mut self) {
        self.raw &= !1;
    }
}
