//! The young heap, where all terms are made.
//!
//! Allocating never collects. What does not fit goes to a fragment, and the heap asks for a collection
//! at the next safe point. A heap with no nursery is an arena that Rust code can use anywhere.
#![allow(unsafe_code)]

use crate::Term;
use crate::layout::*;
use crate::shared::{self, Shared};
use std::cell::{Cell, UnsafeCell};
use std::mem::{MaybeUninit, offset_of};
use std::ops::{Range, RangeInclusive};
use std::ptr::null_mut;
use std::sync::Arc;

/// How much of the nursery is used. The least stays in a core's second-level cache.
const NURSERY_WORDS: RangeInclusive<usize> = 48 * 1024..=384 * 1024;
/// Room past the limit for what Rust allocates before the next safe point. Fragments slow a collection down.
const OVERFLOW_WORDS: usize = 4 * 1024;
const FIRST_FRAGMENT_WORDS: usize = 128;
/// Fragment words, or words of shared binaries, that bring a collection forward.
const OUTSIDE_WORDS: usize = 128 * 1024;

type Block = Box<[MaybeUninit<u64>]>;

/// The memory that a scheduler lends to the running process.
pub struct Nursery(Block);

impl Nursery {
    pub const BYTES: usize = (*NURSERY_WORDS.end() + OVERFLOW_WORDS + HEAP_SLACK + 1) * 8;

    pub fn new() -> Nursery {
        Nursery(Box::new_uninit_slice(Self::BYTES / 8))
    }
}

impl Default for Nursery {
    fn default() -> Self {
        Nursery::new()
    }
}

#[repr(C)]
pub struct Heap {
    top: Cell<*mut u64>,
    /// Null once a collection is wanted, so that the next heap check fails.
    limit: Cell<*mut u64>,
    /// Reductions left in the time slice. It is here so that allocation can end the slice.
    fuel: Cell<isize>,
    /// Fuel put aside to reach a safe point early.
    withheld: Cell<isize>,
    nursery: Option<Nursery>,
    nursery_words: usize,
    outside: UnsafeCell<Outside>,
}

/// What the heap holds beyond its nursery.
#[derive(Default)]
pub(crate) struct Outside {
    free: Range<usize>,
    fragments: Vec<Block>,
    adopted: Vec<(Range<usize>, Box<dyn Send>)>,
    words: usize,
    has_overflowed: bool,
    /// Objects that hold a count on something shared.
    pub counted: Vec<*mut u64>,
    counted_bytes: usize,
}

// SAFETY: the heap owns all that its pointers refer to, and what it shares is `Send + Sync`.
unsafe impl Send for Heap {}

impl Heap {
    pub const TOP: usize = offset_of!(Heap, top);
    pub const LIMIT: usize = offset_of!(Heap, limit);
    pub const FUEL: usize = offset_of!(Heap, fuel);

    /// An arena: terms made here live until it is dropped or cleared.
    pub fn new() -> Heap {
        Heap {
            top: Cell::new(null_mut()),
            limit: Cell::new(null_mut()),
            fuel: Cell::new(0),
            withheld: Cell::new(0),
            nursery: None,
            nursery_words: *NURSERY_WORDS.start(),
            outside: UnsafeCell::default(),
        }
    }

    pub fn with_nursery(nursery: Nursery) -> Heap {
        let mut heap = Heap::new();
        heap.nursery = Some(nursery);
        heap.clear();
        heap
    }

    /// Drops every term.
    #[inline]
    pub fn clear(&mut self) {
        let outside = self.outside.get_mut();
        outside.has_overflowed = false;
        if outside.words > 0 || !outside.counted.is_empty() {
            outside.clear();
        }
        if let Some(Nursery(block)) = &mut self.nursery {
            let start = block.as_mut_ptr().cast::<u64>();
            self.top.set(start);
            self.limit.set(start.wrapping_add(self.nursery_words));
        }
        self.fuel.set(self.fuel());
        self.withheld.set(0);
    }

    /// Called before `clear`, with the words that a minor collection copied. Where much of a full nursery
    /// survives, a larger one gives terms time to die, and that saves more than its cache misses cost.
    #[inline]
    pub(crate) fn adapt_nursery(&mut self, survivors: usize) {
        let words = self.nursery_words;
        if self.top.get() as usize - self.nursery_range().start >= 7 * words {
            let wanted = if survivors > words / 32 {
                2 * words
            } else if survivors < words / 256 {
                words / 2
            } else {
                words
            };
            self.nursery_words = wanted.clamp(*NURSERY_WORDS.start(), *NURSERY_WORDS.end());
        }
    }

    /// Overwrites the used nursery with wild pointers, so that a stale term fails at once.
    pub(crate) fn spoil(&mut self) {
        let used = (self.top.get() as usize - self.nursery_range().start) / 8;
        if let Some(Nursery(block)) = &mut self.nursery {
            block[..used].fill(MaybeUninit::new(0xDEAD_DEAD_DEAD_DEA1));
        }
    }

    /// Counts `reductions` of work against the time slice.
    #[inline]
    pub fn charge(&self, reductions: usize) {
        self.fuel.set(self.fuel.get().saturating_sub_unsigned(reductions.min(1 << 32)));
    }

    /// Reductions left in the time slice; negative once it is overdrawn.
    #[inline]
    pub fn fuel(&self) -> isize {
        self.fuel.get() + self.withheld.get()
    }

    #[inline]
    pub fn set_fuel(&self, fuel: isize) {
        self.fuel.set(fuel);
        self.withheld.set(0);
    }

    /// Makes compiled code stop at its next call, without using up the time slice.
    pub fn interrupt(&self) {
        self.interrupt_after(0);
    }

    /// The same, after this many reductions.
    #[inline]
    pub fn interrupt_after(&self, reductions: isize) {
        self.withheld.set(self.fuel() - reductions);
        self.fuel.set(reductions);
    }

    /// Whether compiled code would stop at its next call.
    #[inline]
    pub fn is_interrupted(&self) -> bool {
        self.fuel.get() <= 0
    }

    /// Makes compiled code collect at its next safe point.
    pub fn request_collection(&self) {
        self.limit.set(null_mut());
        self.interrupt();
    }

    #[inline]
    pub fn wants_collection(&self) -> bool {
        self.top.get() > self.limit.get()
    }

    /// Words allocated since the heap was last cleared.
    #[inline]
    pub fn used_words(&self) -> usize {
        (self.top.get() as usize - self.nursery_range().start) / 8 + self.outside(|outside| outside.words)
    }

    #[inline]
    pub fn nursery_range(&self) -> Range<usize> {
        self.nursery.as_ref().map_or(0..0, |Nursery(block)| addresses(block))
    }

    /// The address ranges of all fragments, sorted.
    pub(crate) fn fragment_ranges(&self) -> Vec<Range<usize>> {
        self.outside(|outside| {
            let fragments = outside.fragments.iter().map(|block| addresses(block));
            let adopted = outside.adopted.iter().map(|(range, _)| range.clone());
            let mut ranges: Vec<_> = fragments.chain(adopted).collect();
            ranges.sort_unstable_by_key(|range| range.start);
            ranges
        })
    }

    #[inline]
    pub(crate) fn has_fragments(&self) -> bool {
        self.outside(|outside| outside.words > 0)
    }

    /// Whether Rust has allocated more than the nursery had room for.
    #[inline]
    pub(crate) fn has_overflowed(&self) -> bool {
        self.outside(|outside| outside.words > 0 || outside.has_overflowed)
    }

    #[inline]
    pub(crate) fn outside<T>(&self, with: impl FnOnce(&mut Outside) -> T) -> T {
        // SAFETY: `Heap` is not `Sync`, and no caller uses the heap again from inside `with`.
        with(unsafe { &mut *self.outside.get() })
    }

    /// Room for `words` uninitialised words, with one more readable word after them.
    #[inline]
    pub(crate) fn allocate(&self, words: usize) -> *mut u64 {
        let start = self.top.get();
        let end = start.wrapping_add(words);
        if end <= self.limit.get() {
            self.top.set(end);
            start
        } else {
            self.allocate_outside(words)
        }
    }

    /// As `allocate`. A short object is zeroed by a few fixed stores, which cost less than a call.
    #[inline(always)]
    pub(crate) fn allocate_zeroed(&self, words: usize) -> *mut u64 {
        const SHORT: usize = 12;
        let is_short = words <= SHORT && self.peek(SHORT).is_some();
        let object = self.allocate(words);
        // SAFETY: these words were just allocated, or are the free ones after them.
        unsafe { if is_short { object.write_bytes(0, SHORT) } else { object.write_bytes(0, words) } };
        object
    }

    /// The next `words` of the nursery, to be written before it is known how many are needed.
    #[inline]
    pub(crate) fn peek(&self, words: usize) -> Option<*mut u64> {
        (self.top.get().wrapping_add(words) <= self.limit.get()).then(|| self.top.get())
    }

    #[cold]
    fn allocate_outside(&self, words: usize) -> *mut u64 {
        let top = self.top.get();
        let used = (top as usize - self.nursery_range().start) / 8;
        if self.nursery.is_some() && used + words <= self.nursery_words + OVERFLOW_WORDS {
            self.top.set(top.wrapping_add(words));
            self.outside(|outside| outside.has_overflowed = true);
            self.request_collection();
            return top;
        }
        let start = self.outside(|outside| {
            if outside.free.len() < words * 8 {
                let size = words.max(outside.words.clamp(FIRST_FRAGMENT_WORDS, 8 * OUTSIDE_WORDS));
                let block = Box::new_uninit_slice(size + 1);
                let start = addresses(&block).start;
                outside.free = start..start + size * 8;
                outside.fragments.push(block);
            }
            outside.words += words;
            outside.free.start += words * 8;
            (outside.free.start - words * 8) as *mut u64
        });
        if self.nursery.is_some() {
            self.request_collection();
        }
        start
    }

    /// Treats `range` as a fragment, which `owner` frees when dropped.
    pub(crate) fn keep(&self, range: Range<usize>, owner: Box<dyn Send>) {
        let words = self.outside(|outside| {
            outside.words += range.len() / 8;
            outside.adopted.push((range, owner));
            outside.words
        });
        if words > OUTSIDE_WORDS {
            self.request_collection();
        }
    }

    /// Takes over the terms of an arena, which stay where they are.
    pub fn absorb(&self, mut arena: Heap) {
        assert!(arena.nursery.is_none());
        let Outside { fragments, adopted, words, counted, counted_bytes, .. } =
            std::mem::take(arena.outside.get_mut());
        if words > 0 {
            self.outside(|outside| {
                outside.fragments.extend(fragments);
                outside.adopted.extend(adopted);
                outside.counted.extend(counted);
                outside.words += words;
                outside.counted_bytes += counted_bytes;
            });
            self.request_collection();
        }
    }

    /// Makes the heap give up `object`'s count when the object dies.
    ///
    /// # Safety
    /// `object` must be a buffer or resource of this heap that holds a count.
    pub(crate) unsafe fn track(&self, object: *mut u64) {
        let bytes = self.outside(|outside| {
            outside.counted.push(object);
            // SAFETY: by the contract above.
            outside.counted_bytes += unsafe { shared::of(object) }.weight();
            outside.counted_bytes
        });
        if bytes > OUTSIDE_WORDS * 8 {
            self.request_collection();
        }
    }

    /// A buffer or resource object, with `rest` after its pointer.
    pub(crate) fn counted<const N: usize>(
        &self,
        kind: Kind,
        shared: Arc<Shared>,
        rest: [u64; N],
    ) -> Term<'_> {
        debug_assert!(is_counted(kind.header(0)));
        let object = self.allocate(2 + N);
        // SAFETY: the words were just allocated, and the object takes over the count.
        unsafe {
            object.write(kind.header(1 + N));
            object.add(field::COUNTED).write(Arc::into_raw(shared) as u64);
            object.add(2).cast::<[u64; N]>().write(rest);
            self.track(object);
            Term::from_bits(object as u64 | TAG_BOXED)
        }
    }
}

fn addresses(block: &[MaybeUninit<u64>]) -> Range<usize> {
    let range = block.as_ptr_range();
    range.start as usize..range.end as usize
}

impl Outside {
    fn clear(&mut self) {
        for object in self.counted.drain(..) {
            // SAFETY: each tracked object holds one count, and the heap's terms are no longer used.
            unsafe { shared::release(object) };
        }
        self.fragments.clear();
        self.adopted.clear();
        (self.free, self.words, self.counted_bytes) = (0..0, 0, 0);
    }

    /// Hands the tracked objects to the collector.
    pub fn drain_counted(&mut self) -> impl Iterator<Item = *mut u64> {
        self.counted_bytes = 0;
        self.counted.drain(..)
    }
}

impl Default for Heap {
    fn default() -> Self {
        Heap::new()
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        self.outside.get_mut().clear();
    }
}
