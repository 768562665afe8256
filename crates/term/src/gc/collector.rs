//! Copies what is live, depth first, so that the parts of a term end up near each other.
#![allow(unsafe_code)]

use super::Roots;
use super::chunks::{Chunks, move_owner};
use crate::bits::short_slice;
use crate::copy::copy_words;
use crate::layout::*;
use crate::prefetch;
use crate::worklist::Room;

/// Copies to `chunks` each object that `roots` lead to and that `moves` holds for.
///
/// # Safety
/// The roots must be valid terms, and the objects that move must not be used again.
#[inline]
pub(super) unsafe fn run(chunks: &mut Chunks, roots: &mut impl Roots, all: bool, moves: impl Moves) {
    let mut room = Room::new();
    roots.trace(
        all,
        #[inline(always)]
        |root| {
            if moves.object_of(root.0) {
                // SAFETY: the root is a valid pointer.
                unsafe { evacuate(chunks, &mut room, &mut root.0, moves) }
            }
        },
    );
}

/// Says of a pointer whether its object is to move.
pub(super) trait Moves: Fn(u64) -> bool + Copy {
    /// The same for any term.
    #[inline(always)]
    fn object_of(self, word: u64) -> bool {
        word & POINTER_BIT != 0 && self(word)
    }
}

impl<F: Fn(u64) -> bool + Copy> Moves for F {}

/// Copies of the chunks' fields, which the compiler can keep in registers.
struct Target<'a> {
    top: *mut u64,
    end: *mut u64,
    chunks: &'a mut Chunks,
}

/// Moves the object that `slot` points at, and all that it leads to.
#[inline(never)]
unsafe fn evacuate(
    chunks: &mut Chunks,
    room: &mut Room<(*mut u64, u64)>,
    mut slot: *mut u64,
    moves: impl Moves,
) {
    let (mut target, mut waiting) = (Target { top: chunks.top, end: chunks.end, chunks }, room.list());
    // SAFETY: each slot is the root or a field of a copy, and its object is valid or has been forwarded.
    unsafe {
        let mut word = *slot;
        loop {
            let object = address_in(word);
            let first = *object;
            if word & TAG_MASK == TAG_CONS {
                let tail = *object.add(1);
                if first == NONE {
                    *slot = tail;
                } else {
                    let copy = target.allocate(2);
                    copy.cast::<[u64; 2]>().write([first, tail]);
                    *slot = copy as u64 | TAG_CONS;
                    object.cast::<[u64; 2]>().write([NONE, copy as u64 | TAG_CONS]);
                    if moves.object_of(first) {
                        if moves.object_of(tail) {
                            waiting.push((copy.add(1), tail));
                        }
                        (slot, word) = (copy, first);
                        continue;
                    } else if moves.object_of(tail) {
                        (slot, word) = (copy.add(1), tail);
                        continue;
                    }
                }
            } else if first & POINTER_BIT != 0 {
                *slot = first;
            } else if first as u8 & (RAW_BIT | BITSTRING_BIT) == 0 {
                let size = size_in(first);
                let copy = target.allocate(1 + size);
                *copy = first;
                *slot = copy as u64 | word & TAG_MASK;
                *object = copy as u64 | word & TAG_MASK;
                for at in (1..size + 1).rev() {
                    let field = *object.add(at);
                    *copy.add(at) = field;
                    if moves.object_of(field) {
                        prefetch(field as *const u64);
                        waiting.push((copy.add(at), field));
                    }
                }
            } else {
                *slot = target.move_leaf(object, moves);
            }
            let Some(next) = waiting.pop() else { break };
            (slot, word) = next;
        }
    }
    target.chunks.top = target.top;
}

impl Target<'_> {
    /// Moves a raw object, or a slice or a match with its owner, and returns the new pointer.
    #[inline(always)]
    unsafe fn move_leaf(&mut self, object: *mut u64, moves: impl Moves) -> u64 {
        // SAFETY: the object has not been forwarded. An owner is raw, and is valid or has been forwarded.
        unsafe {
            if *object as u8 == Kind::Slice as u8
                && let Some(bits) = short_slice(object)
            {
                let copy = self.allocate(bits.heap_words());
                bits.write_heap_bits(copy);
                *object = copy as u64 | TAG_BOXED;
                return *object;
            }
            let moved = self.move_whole(object);
            if !is_raw(*address_in(moved)) {
                move_owner(
                    address_in(moved),
                    #[inline(always)]
                    |owner| {
                        if moves(*owner) {
                            let first = *address_in(*owner);
                            *owner =
                                if is_header(first) { self.move_whole(address_in(*owner)) } else { first };
                        }
                    },
                );
            }
            moved
        }
    }

    #[inline(always)]
    unsafe fn move_whole(&mut self, object: *mut u64) -> u64 {
        // SAFETY: the object has not been forwarded, and `allocate` gives room for its copy.
        unsafe {
            let words = 1 + size_in(*object);
            let copy = self.allocate(words);
            copy_words(object, copy, words);
            *object = copy as u64 | TAG_BOXED;
            *object
        }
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
