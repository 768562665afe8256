//! Finding a key in a hash trie. It is the commonest work on large maps, so it trusts the layout.
#![allow(unsafe_code)]

use super::trie::{ALL_CHILDREN, CHILD, ENTRY, LEVEL_BITS, Trie};
use crate::layout::{TAG_BITS, address_in, size_in};
use crate::{Term, prefetch};

impl<'p> Trie<'p> {
    #[inline(always)]
    pub fn get(self, key: Term) -> Option<Term<'p>> {
        let mut hash = key.hash();
        // SAFETY: `bitmap_at` is a node's bitmap, after which lie the slots that it describes. Only an inner
        // node holds collisions, and there the header comes just before the bitmap.
        unsafe {
            let mut bitmap_at = address_in(self.0.0.bits()).add(2);
            loop {
                let (bitmap, bit) = ((*bitmap_at >> TAG_BITS) as u32, 2 * (hash as u32 % (1 << LEVEL_BITS)));
                // A predicted branch lets the child be loaded without waiting for the bitmap.
                if bitmap == ALL_CHILDREN {
                    (bitmap_at, hash) =
                        (address_in(*bitmap_at.add(1 + bit as usize / 2)).add(1), hash >> LEVEL_BITS);
                    prefetch(bitmap_at.wrapping_add(7));
                    prefetch(bitmap_at.wrapping_add(15));
                    continue;
                }
                let slot = bitmap_at.add(1 + (bitmap & !(u32::MAX << bit)).count_ones() as usize);
                match bitmap >> bit & ENTRY {
                    CHILD => (bitmap_at, hash) = (address_in(*slot).add(1), hash >> LEVEL_BITS),
                    ENTRY => return (Term::from_bits(*slot) == key).then(|| Term::from_bits(*slot.add(1))),
                    _ if bitmap != 0 => return None,
                    _ => {
                        return among(
                            std::slice::from_raw_parts(slot.cast(), size_in(*bitmap_at.sub(1)) / 2),
                            key,
                        );
                    }
                }
            }
        }
    }
}

#[cold]
fn among<'p>(collisions: &[[Term<'p>; 2]], key: Term) -> Option<Term<'p>> {
    collisions.iter().find(|[other, _]| *other == key).map(|[_, value]| *value)
}
