//! A flat copy of a term without the leading zero bytes of its words, for tables that are `compressed`.
//!
//! ```text
//! words << 3 | the root's tag,  four bits for each word,  the words' bytes,  padding
//! ```
//!
//! The four bits give the number of bytes and say whether the word is a pointer, which counts from its own place.
#![allow(unsafe_code)]

use crate::copy::{Flat, flatten};
use crate::layout::*;
use crate::literal::Shareable;
use crate::{Heap, Term};

const IS_POINTER: u8 = 8;
/// A smaller term saves too little.
const LEAST_WORDS: usize = 24;

impl Heap {
    /// A raw object that `unpack` makes `term` of. Nothing if that saves little, or `term` holds a count.
    pub fn pack(&self, term: Term) -> Option<Term<'_>> {
        flatten(term, Shareable::NONE, |flat| {
            let bytes = (!flat.counted && flat.words.len() >= LEAST_WORDS).then(|| shortened(flat))?;
            let (words, _) = bytes.as_chunks();
            (words.len() < flat.words.len() * 3 / 4).then(|| {
                self.raw(Kind::PositiveBig, 1 + words.len(), |packed| {
                    packed[0] = (flat.words.len() as u64) << TAG_BITS | flat.root & TAG_MASK;
                    packed[1..]
                        .iter_mut()
                        .zip(words)
                        .for_each(|(word, &bytes)| *word = u64::from_ne_bytes(bytes));
                })
            })
        })
    }

    /// # Safety
    /// `packed` must be a result of `pack`, or a copy of one.
    pub unsafe fn unpack(&self, packed: Term) -> Term<'_> {
        let (front, rest) = (packed.words()[0], packed.words()[1..].as_ptr().cast::<u8>());
        let len = (front >> TAG_BITS) as usize;
        let block = self.allocate(len);
        // SAFETY: `shortened` wrote a code for each word and padded the bytes, and the block has room for all.
        unsafe {
            let mut bytes = rest.add(len.div_ceil(2));
            let mut restore = |at: usize, code: u8| {
                let dropped = 56 - 8 * (code % IS_POINTER);
                let value = u64::from_le_bytes(*bytes.cast()) & u64::MAX >> dropped;
                *block.add(at) = value + block.add(at) as u64 * u64::from(code / IS_POINTER);
                bytes = bytes.add(1 + usize::from(code % IS_POINTER));
            };
            for pair in 0..len / 2 {
                let codes = *rest.add(pair);
                restore(2 * pair, codes % 16);
                restore(2 * pair + 1, codes / 16);
            }
            if len % 2 == 1 {
                restore(len - 1, *rest.add(len / 2));
            }
            Term::from_bits(block as u64 | front & TAG_MASK)
        }
    }
}

/// The codes and the bytes, padded to whole words. In a flat copy, each pointer leads forwards.
fn shortened(flat: Flat) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(4 * flat.words.len());
    bytes.resize(flat.words.len().div_ceil(2), 0);
    let (mut raw, mut raw_end) = (flat.raw, 0);
    for (at, word) in flat.words.iter().enumerate() {
        if raw.first() == Some(&at) {
            (raw, raw_end) = (&raw[1..], at + 1 + size_in(*word));
        }
        let is_pointer = (at >= raw_end) & (word & POINTER_BIT != 0);
        let value = word - std::ptr::from_ref(word) as u64 * u64::from(is_pointer);
        let last = (value | 1).ilog2() as u8 / 8;
        bytes[at / 2] |= (last | (IS_POINTER * u8::from(is_pointer))) << (at % 2 * 4);
        bytes.extend_from_slice(&value.to_le_bytes());
        bytes.truncate(bytes.len() - usize::from(7 - last));
    }
    bytes.resize(bytes.len().next_multiple_of(8) + 8, 0);
    bytes
}
