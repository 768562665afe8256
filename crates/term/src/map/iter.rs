//! Walking the entries of a map: a flat one in key order, a trie in the order of its hashes.

use super::trie::{CHILD, ENTRY, Slot, rank};
use super::{Entry, Form};
use crate::{Map, Term};
use std::slice;

/// The keys and values of a map.
#[derive(Clone)]
pub struct Entries<'p> {
    /// What is left of a flat map.
    keys: slice::Iter<'p, Term<'p>>,
    values: slice::Iter<'p, Term<'p>>,
    /// What is left of a trie: of the current node, and of those above it.
    node: Cursor<'p>,
    above: Vec<Cursor<'p>>,
    left: usize,
}

/// The slots of a node that have not been visited, and their bits.
#[derive(Clone, Copy, Default)]
struct Cursor<'p> {
    bitmap: u32,
    slots: &'p [Term<'p>],
}

impl<'p> Map<'p> {
    /// The entries, in the order of `maps:next/1`.
    #[inline]
    pub fn iter(self) -> Entries<'p> {
        let (keys, values, node) = match self.form() {
            Form::Flat(flat) => (flat.keys(), flat.values, Cursor::default()),
            Form::Trie(trie) => {
                (&[][..], &[][..], Cursor { bitmap: trie.root().bitmap(), slots: trie.root().slots() })
            }
        };
        Entries { keys: keys.iter(), values: values.iter(), node, above: Vec::new(), left: self.len() }
    }

    /// Goes on through a trie from the first key that has this `Term::hash`, or from where such a key
    /// would be. Zero is the start. A flat map yields everything.
    pub fn iter_from(self, hash: u64) -> impl Iterator<Item = Entry<'p>> {
        let mut entries = self.iter();
        if let Form::Trie(trie) = self.form() {
            let mut node = trie.root();
            while !node.holds_collisions() {
                let (place, slot) = node.slot_for(hash);
                entries.node =
                    Cursor { bitmap: node.bitmap() >> place.bit, slots: node.fields_from(place.at) };
                match slot {
                    Slot::Child(child) => {
                        entries.descend();
                        node = node.child(child);
                    }
                    Slot::Entry(key, _) if rank(key.hash()) < rank(hash) => {
                        entries.next();
                        break;
                    }
                    _ => break,
                }
            }
        }
        std::iter::from_fn(move || entries.next())
    }
}

impl<'p> Entries<'p> {
    /// Enters the child that the cursor's lowest two bits stand for.
    fn descend(&mut self) {
        let [child, rest @ ..] = self.node.slots else { return };
        self.above.push(Cursor { bitmap: self.node.bitmap >> 2, slots: rest });
        let [bitmap, slots @ ..] = child.fields() else { return };
        self.node = Cursor { bitmap: bitmap.as_small().unwrap_or(0) as u32, slots };
    }

    fn next_in_trie(&mut self) -> Option<Entry<'p>> {
        loop {
            while self.node.slots.is_empty() {
                self.node = self.above.pop()?;
            }
            // A node of collisions has no bits, and holds only entries.
            self.node.bitmap = self.node.bitmap.unbounded_shr(self.node.bitmap.trailing_zeros());
            if self.node.bitmap & ENTRY == CHILD {
                self.descend();
            } else {
                let ([key, value], slots) = self.node.slots.split_first_chunk()?;
                self.node = Cursor { bitmap: self.node.bitmap >> 2, slots };
                return Some((*key, *value));
            }
        }
    }
}

impl<'p> Iterator for Entries<'p> {
    type Item = Entry<'p>;

    #[inline]
    fn next(&mut self) -> Option<Entry<'p>> {
        self.left = self.left.checked_sub(1)?;
        match (self.keys.next(), self.values.next()) {
            (Some(key), Some(value)) => Some((*key, *value)),
            _ => self.next_in_trie(),
        }
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for Entries<'_> {}

impl<'p> IntoIterator for Map<'p> {
    type Item = Entry<'p>;
    type IntoIter = Entries<'p>;

    #[inline]
    fn into_iter(self) -> Entries<'p> {
        self.iter()
    }
}
