//! A term in a block of its own, outside any heap: a message, a table row, a timer's payload.
#![allow(unsafe_code)]

use crate::copy::{Extent, Flat, copy_words, flatten};
use crate::layout::*;
use crate::literal::Shareable;
use crate::{Heap, Term, shared};
use std::alloc::{self, Layout};
use std::ops::Range;
use std::ptr::NonNull;

/// A message up to this size is copied into the nursery; a larger one becomes a fragment.
const COPIED_WORDS: usize = 512;

/// One allocation that holds a term and a `header` of the holder's choice, such as a list link.
pub struct OwnedTerm<H = ()>(NonNull<Block<H>>);

#[repr(C)]
struct Block<H> {
    header: H,
    extent: Extent,
    words: [u64; 0],
}

// SAFETY: the block is owned, changes only through `&mut`, and what it shares is `Send + Sync`.
unsafe impl<H: Send> Send for OwnedTerm<H> {}
// SAFETY: as above.
unsafe impl<H: Sync> Sync for OwnedTerm<H> {}

impl OwnedTerm {
    /// A full copy, which depends on nothing else.
    #[inline]
    pub fn new(term: Term) -> Self {
        OwnedTerm::with_header((), term)
    }

    /// A full copy of what `build` makes on a temporary heap.
    pub fn build(build: impl for<'p> FnOnce(&'p Heap) -> Term<'p>) -> Self {
        OwnedTerm::new(build(&Heap::new()))
    }
}

impl<H> OwnedTerm<H> {
    /// A full copy, which depends on nothing else.
    #[inline]
    pub fn with_header(header: H, term: Term) -> Self {
        flatten(term, Shareable::NONE, |flat| Self::from_flat(header, flat))
    }

    /// A copy that still points at literals.
    ///
    /// # Safety
    /// Before the calling process's next safe point, the copy must be dropped or be where a literal
    /// collection finds it: in a process's mailbox or among its first arguments.
    #[inline]
    pub unsafe fn sharing_literals(header: H, term: Term) -> Self {
        flatten(term, Shareable::now(), |flat| Self::from_flat(header, flat))
    }

    #[inline]
    fn from_flat(header: H, flat: Flat) -> Self {
        let layout = Self::layout(flat.stored_words());
        // SAFETY: the layout is not empty and has room for the block; the source term is alive.
        unsafe {
            let Some(block) = NonNull::new(alloc::alloc(layout).cast::<Block<H>>()) else {
                alloc::handle_alloc_error(layout)
            };
            let extent = flat.store((&raw mut (*block.as_ptr()).words).cast());
            block.write(Block { header, extent, words: [] });
            OwnedTerm(block)
        }
    }

    #[inline]
    fn layout(words: usize) -> Layout {
        let size = size_of::<Block<H>>() + words * 8;
        // SAFETY: the words already exist in memory, so their size does not overflow.
        unsafe { Layout::from_size_align_unchecked(size, align_of::<Block<H>>()) }
    }

    #[inline]
    fn block(&self) -> &Block<H> {
        // SAFETY: the block lives as long as `self`.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    fn flat(&self) -> Flat<'_> {
        // SAFETY: `from_flat` stored the term there, and the block lives as long as `self`.
        unsafe { self.block().extent.flat((&raw const (*self.0.as_ptr()).words).cast()) }
    }

    /// The term, in place. To keep it past this borrow, use `copy_to`.
    #[inline]
    pub fn get(&self) -> Term<'_> {
        // SAFETY: the block holds the whole term while it is borrowed.
        unsafe { Term::from_bits(self.block().extent.root) }
    }

    #[inline]
    pub fn header(&self) -> &H {
        &self.block().header
    }

    #[inline]
    pub fn header_mut(&mut self) -> &mut H {
        // SAFETY: `self` owns the block.
        unsafe { &mut self.0.as_mut().header }
    }

    /// The size of the term in words.
    #[inline]
    pub fn words(&self) -> usize {
        self.block().extent.words
    }

    /// Whether it keeps a shared binary or a resource alive.
    pub fn holds_shared(&self) -> bool {
        self.flat().counted
    }

    /// The size of the whole allocation.
    #[inline]
    pub fn bytes(&self) -> usize {
        Self::layout(self.flat().stored_words()).size()
    }

    pub(crate) fn range(&self) -> Range<usize> {
        let range = self.flat().words.as_ptr_range();
        range.start as usize..range.end as usize
    }

    /// Copies the term to `heap` in one linear pass.
    #[inline]
    pub fn copy_to<'p>(&self, heap: &'p Heap) -> Term<'p> {
        heap.copy_flat(self.flat())
    }

    /// If the term is a tuple, overwrites its element at `index` with a `value` that takes exactly its place:
    /// an immediate, or an object of the same size that refers to no other. Returns whether it did.
    #[inline]
    pub fn overwrite_element(&mut self, index: usize, value: Term) -> bool {
        let Some(old) = self.get().as_tuple().and_then(|elements| elements.get(index)) else { return false };
        // SAFETY: `self` alone owns the block, in which no object is reached twice. Each write leaves a
        // term of the same extent, and raw where it was raw.
        unsafe {
            if old.is_immediate() && value.is_immediate() {
                *address_in(self.get().bits()).add(1 + index) = value.bits();
                return true;
            }
            let Some(header) = old.header() else { return false };
            let (target, words) = (address_in(old.bits()), 1 + size_in(header));
            if header as u8 == Kind::HeapBits as u8 {
                let bits =
                    value.as_bits().filter(|bits| bits.heap_words() == words && !bits.is_of_resource());
                return bits.map(|bits| bits.write_heap_bits(target)).is_some();
            }
            let is_flat =
                |term: Term| term.as_tuple().is_some_and(|all| all.iter().all(|one| one.is_immediate()));
            let fits = value.header() == Some(header)
                && (is_raw(header) && !is_counted(header) || is_flat(*old) && is_flat(value));
            if fits {
                copy_words(address_in(value.bits()), target, words);
            }
            fits
        }
    }

    /// Moves the term to `heap`. A large one is not copied.
    #[inline]
    pub fn move_to(self, heap: &Heap) -> Term<'_>
    where
        H: Send + 'static,
    {
        if self.words() <= COPIED_WORDS {
            return self.copy_to(heap);
        }
        let (root, range) = (self.block().extent.root, self.range());
        let mut this = self;
        // SAFETY: the heap takes over the counts and keeps the block until it is next collected.
        unsafe {
            this.flat().counted_objects().for_each(|object| heap.track(object));
            this.0.as_mut().extent.give_up_counts();
            heap.keep(range, Box::new(this));
            Term::from_bits(root)
        }
    }

    /// Gives up ownership. The pointer is to the header.
    #[inline]
    pub fn into_raw(self) -> NonNull<H> {
        std::mem::ManuallyDrop::new(self).0.cast()
    }

    /// # Safety
    /// `header` must come from `into_raw`, and be taken back only once.
    #[inline]
    pub unsafe fn from_raw(header: NonNull<H>) -> Self {
        OwnedTerm(header.cast())
    }
}

impl<H: Clone> Clone for OwnedTerm<H> {
    fn clone(&self) -> Self {
        Self::from_flat(self.header().clone(), self.flat())
    }
}

impl<H> Drop for OwnedTerm<H> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the block owns its counts and its header, and is not used again.
        unsafe {
            self.flat().counted_objects().for_each(|object| shared::release(object));
            let layout = Self::layout(self.flat().stored_words());
            self.0.drop_in_place();
            alloc::dealloc(self.0.as_ptr().cast(), layout);
        }
    }
}

impl Heap {
    /// A full copy on this heap of a term that lives elsewhere.
    #[inline(always)]
    pub fn copy<'p>(&'p self, term: Term) -> Term<'p> {
        term.as_immediate().unwrap_or_else(|| self.copy_object(term))
    }

    #[inline(never)]
    fn copy_object<'p>(&'p self, term: Term) -> Term<'p> {
        if term.kind() == Some(Kind::HeapBits) {
            return self.raw(Kind::HeapBits, term.words().len(), |words| {
                words.iter_mut().zip(term.words()).for_each(|(copy, &word)| *copy = word)
            });
        }
        flatten(term, Shareable::NONE, |flat| self.copy_flat(flat))
    }

    #[inline]
    fn copy_flat<'p>(&'p self, flat: Flat) -> Term<'p> {
        let target = self.allocate(flat.words.len());
        // SAFETY: the room was just allocated, and the heap takes over each new count.
        unsafe { Term::from_bits(flat.copy_to(target, |object| self.track(object))) }
    }
}
