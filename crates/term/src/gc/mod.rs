//! Precise, copying, generational collection.
//!
//! A minor collection moves every live young term to the process's old space and leaves the young heap
//! empty. So no old term points at a young one, no write barrier is needed, and the nursery can be
//! lent to another process. A major collection copies the old space as well.
#![allow(unsafe_code)]

mod chunks;
mod collector;
mod verify;

use crate::copy::Move;
use crate::layout::*;
use crate::literal::{LiteralArea, Shareable};
use crate::{Heap, Held, Word, Work, shared};
use chunks::Chunks;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

/// Shared bytes that an old space may gain before they alone cause a major collection.
const SHARED_BYTES_ALLOWANCE: usize = 1 << 20;

/// The most that an old space may gain beyond doubling, to make major collections rarer.
const MODEST_WORDS: usize = 1 << 20;

/// Everything outside the heaps that points into them.
pub trait Roots {
    /// Shows each root to `visit`. Unless `all`, roots unchanged since the last collection may be skipped.
    fn trace(&mut self, all: bool, visit: impl FnMut(&mut Word));
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generation {
    Minor,
    Major,
}

/// The terms of one process that have survived a collection.
#[derive(Default)]
pub struct OldSpace {
    chunks: Chunks,
    /// Objects that hold a count on something shared.
    counted: Vec<*mut u64>,
    shared_bytes: usize,
    words_after_major: usize,
    shared_bytes_after_major: usize,
}

// SAFETY: the space owns all that its pointers refer to, and what it shares is `Send + Sync`.
unsafe impl Send for OldSpace {}

impl OldSpace {
    pub fn words(&self) -> usize {
        self.chunks.words()
    }

    /// Its bytes, and those of the shared binaries that it keeps alive.
    #[inline]
    pub fn held_bytes(&self) -> usize {
        self.words() * 8 + self.shared_bytes
    }

    pub fn capacity_words(&self) -> usize {
        self.chunks.capacity()
    }

    /// The bytes of the binaries and resources that it holds.
    pub fn shared_bytes(&self) -> usize {
        self.shared_bytes
    }

    /// The binaries and resources that this space and `young` hold.
    pub fn held(&self, young: &Heap) -> Vec<Held> {
        young.outside(|outside| {
            // SAFETY: each tracked object holds a count.
            self.counted.iter().chain(&outside.counted).map(|&object| unsafe { Held::of(object) }).collect()
        })
    }

    /// Major once the space has grown by its live size, or by a multiple while that is modest, plus
    /// `allowance` words. So the work of major collections stays proportional to what is promoted.
    #[inline]
    pub fn due(&self, allowance: usize) -> Generation {
        let live = self.words_after_major;
        let grown = self.words() > 2 * live + (2 * live).min(32 * allowance).min(MODEST_WORDS) + allowance
            || self.shared_bytes > 2 * self.shared_bytes_after_major + SHARED_BYTES_ALLOWANCE;
        if grown { Generation::Major } else { Generation::Minor }
    }

    /// Empties `young`, keeping what `roots` lead to, and returns the number of words copied.
    /// With `verify`, it checks what it copied and spoils what it left.
    ///
    /// # Safety
    /// `roots` must show every word that is used afterwards, and each must be a term of `young`, of
    /// this space or of literal space.
    pub unsafe fn collect(
        &mut self,
        young: &mut Heap,
        generation: Generation,
        roots: &mut impl Roots,
        verify: bool,
    ) -> usize {
        let major = generation == Generation::Major;
        let expected = self.words_after_major;
        let from_space = major.then(|| std::mem::replace(&mut self.chunks, Chunks::expecting(expected)));
        let (before, first_new) = (self.words(), self.chunks.top());
        let nursery = young.nursery_range();
        let (nursery_start, nursery_len) = (nursery.start, nursery.len());
        let in_nursery = move |word: u64| (word as usize).wrapping_sub(nursery_start) < nursery_len;
        // SAFETY: each predicate holds for exactly the objects that are about to be freed.
        unsafe {
            if major {
                let literals = Shareable::all();
                collector::run(&mut self.chunks, roots, true, move |word| !literals.contains(word));
                self.shared_bytes = 0;
                let counted = std::mem::take(&mut self.counted);
                self.sweep(counted.into_iter());
            } else if young.has_fragments() {
                let fragments = &young.fragment_ranges();
                let start = fragments.first().map_or(0, |first| first.start);
                let len = fragments.last().map_or(0, |last| last.end - start);
                collector::run(&mut self.chunks, roots, false, move |word| {
                    in_nursery(word)
                        || (word as usize).wrapping_sub(start) < len
                            && (fragments.len() == 1 || within(fragments, word))
                });
            } else {
                collector::run(&mut self.chunks, roots, false, in_nursery);
            }
            young.outside(|outside| self.sweep(outside.drain_counted()));
            if verify {
                verify::check(&self.chunks, first_new, roots, major);
                young.spoil();
            }
        }
        // Compiled code never overflows the nursery, so this bounds the time slice of any BIF with a large result.
        if young.has_overflowed() {
            young.charge(Work::Build.reductions(young.used_words()));
        }
        if !major {
            young.adapt_nursery(self.words() - before);
        }
        young.clear();
        drop(from_space);
        if major {
            (self.words_after_major, self.shared_bytes_after_major) = (self.words(), self.shared_bytes);
        }
        self.words() - before
    }

    /// Keeps the counts of the objects that moved, and releases the others.
    #[inline]
    unsafe fn sweep(&mut self, objects: impl Iterator<Item = *mut u64>) {
        for object in objects {
            // SAFETY: the object is still in memory: its first word is its header or its new address.
            unsafe {
                if *object & POINTER_BIT == 0 {
                    shared::release(object);
                } else {
                    self.track(address_in(*object));
                }
            }
        }
    }

    unsafe fn track(&mut self, object: *mut u64) {
        // SAFETY: the caller passes an object of this space that holds a count.
        self.shared_bytes += unsafe { shared::of(object) }.weight();
        self.counted.push(object);
    }

    /// Gives the process its own copy of each of the sorted `areas` that it points into, and returns whether
    /// there was any. A major collection then drops the parts that it does not use.
    ///
    /// # Safety
    /// As for `collect`, and the young heap must be empty.
    pub unsafe fn rescue(&mut self, areas: &[Arc<LiteralArea>], roots: &mut impl Roots) -> bool {
        let literals = Shareable::all();
        let area_of = |word: u64| {
            let is_literal = word & POINTER_BIT != 0 && literals.contains(word);
            let at = is_literal
                .then(|| areas.partition_point(|area| area.address() <= word as usize))?
                .checked_sub(1)?;
            Move::new(areas[at].flat().words, std::ptr::null()).covers(word).then_some(at)
        };
        let mut used = BTreeSet::new();
        roots.trace(true, |root| used.extend(area_of(root.0)));
        // SAFETY: the chunks hold whole objects, and the copies are written before they are walked again.
        unsafe {
            self.chunks.each_pointer(None, |pointer| used.extend(area_of(*pointer)));
            if used.is_empty() {
                return false;
            }
            let mut moves = BTreeMap::new();
            for at in used {
                let flat = areas[at].flat();
                let copy = self.chunks.allocate(flat.words.len());
                flat.copy_to(copy, |object| self.track(object));
                moves.insert(at, Move::new(flat.words, copy));
            }
            let moved = |word| area_of(word).map_or(word, |at| moves[&at].apply(word));
            roots.trace(true, |root| root.0 = moved(root.0));
            self.chunks.each_pointer(None, |pointer| *pointer = moved(*pointer));
        }
        true
    }
}

impl Drop for OldSpace {
    fn drop(&mut self) {
        // SAFETY: each of these holds one count, and the space is not used again.
        self.counted.iter().for_each(|&object| unsafe { shared::release(object) });
    }
}

/// Whether `word` points into one of the sorted `ranges`.
fn within(ranges: &[Range<usize>], word: u64) -> bool {
    let after = ranges.partition_point(|range| range.start <= word as usize);
    ranges[..after].last().is_some_and(|range| range.contains(&(word as usize)))
}
