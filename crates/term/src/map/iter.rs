//! Walking the entries of a map: a flat one in key order, a trie in the order of its hashes.

use super::trie::{CHILD, ENTRY, Node, Slot, rank};
use super::{Entry, Form};
use crate::{Map, Term};
use std::ops::ControlFlow;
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

    /// The number of nodes at each depth of a trie. A flat map has none.
    pub fn node_counts(self) -> Vec<usize> {
        let Form::Trie(trie) = self.form() else { return Vec::new() };
        let below = |level: &Vec<Node<'p>>| {
            let children = level.iter().filter(|node| !node.holds_collisions()).flat_map(|&node| {
                (0..u32::BITS).step_by(2).filter_map(move |bit| match node.slot(bit).1 {
                    Slot::Child(child) => Some(node.child(child)),
                    _ => None,
                })
            });
            Some(children.collect::<Vec<_>>()).filter(|level| !level.is_empty())
        };
        std::iter::successors(Some(vec![trie.root()]), below).map(|level| level.len()).collect()
    }

    /// Shows `visit` a trie's entries from the first key that has this `Term::hash`, or from where such a
    /// key would be, until it breaks. Zero is the start. A flat map shows everything.
    #[inline]
    pub fn visit_from<B>(
        self,
        hash: u64,
        mut visit: impl FnMut(Entry<'p>) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        match self.form() {
            Form::Flat(_) => self.iter().try_for_each(visit),
            Form::Trie(trie) => visit_part(trie.root(), hash, &mut visit),
        }
    }
}

/// Like `Cursor::visit`, it recurses no deeper than a trie.
fn visit_part<'p, B>(
    node: Node<'p>,
    hash: u64,
    visit: &mut impl FnMut(Entry<'p>) -> ControlFlow<B>,
) -> ControlFlow<B> {
    if node.holds_collisions() {
        return Cursor { bitmap: 0, slots: node.slots() }.visit(visit);
    }
    let (place, slot) = node.slot_for(hash);
    let passed = match slot {
        Slot::Empty => 0,
        Slot::Child(child) => visit_part(node.child(child), hash, visit).map_continue(|()| 1)?,
        Slot::Entry(key, _) if rank(key.hash()) < rank(hash) => 2,
        Slot::Entry(key, value) => visit((key, value)).map_continue(|()| 2)?,
    };
    Cursor { bitmap: node.bitmap() >> place.bit >> 2, slots: node.fields_from(place.at + passed) }
        .visit(visit)
}

impl<'p> Cursor<'p> {
    #[inline(always)]
    fn of(child: Term<'p>) -> Self {
        let [bitmap, slots @ ..] = child.fields() else { return Cursor::default() };
        Cursor { bitmap: bitmap.as_small().unwrap_or(0) as u32, slots }
    }

    /// The next slot that is not empty, if any.
    #[inline(always)]
    fn advance(&mut self) -> Slot<'p> {
        // A node of collisions has no bits, and holds only entries.
        let bitmap = self.bitmap.unbounded_shr(self.bitmap.trailing_zeros());
        let (slot, slots) = match self.slots {
            [child, rest @ ..] if bitmap & ENTRY == CHILD => (Slot::Child(*child), rest),
            [key, value, rest @ ..] => (Slot::Entry(*key, *value), rest),
            _ => return Slot::Empty,
        };
        *self = Cursor { bitmap: bitmap >> 2, slots };
        slot
    }

    fn visit<B>(mut self, visit: &mut impl FnMut(Entry<'p>) -> ControlFlow<B>) -> ControlFlow<B> {
        loop {
            match self.advance() {
                Slot::Empty => return ControlFlow::Continue(()),
                Slot::Entry(key, value) => visit((key, value))?,
                Slot::Child(child) => Cursor::of(child).visit(visit)?,
            }
        }
    }
}

impl<'p> Entries<'p> {
    /// The next key and value, where they lie.
    #[inline]
    pub(crate) fn next_in_place(&mut self) -> Option<(&'p Term<'p>, &'p Term<'p>)> {
        self.left = self.left.checked_sub(1)?;
        self.keys
            .next()
            .zip(self.values.next())
            .or_else(|| self.next_in_trie().map(|[key, value]| (key, value)))
    }

    fn next_in_trie(&mut self) -> Option<&'p [Term<'p>; 2]> {
        loop {
            let slots = self.node.slots;
            match self.node.advance() {
                Slot::Empty => self.node = self.above.pop()?,
                Slot::Entry(..) => return slots.first_chunk(),
                Slot::Child(child) => self.above.push(std::mem::replace(&mut self.node, Cursor::of(child))),
            }
        }
    }
}

impl<'p> Iterator for Entries<'p> {
    type Item = Entry<'p>;

    #[inline]
    fn next(&mut self) -> Option<Entry<'p>> {
        self.next_in_place().map(|(&key, &value)| (key, value))
    }

    #[inline]
    fn fold<T, F: FnMut(T, Entry<'p>) -> T>(self, first: T, mut step: F) -> T {
        if self.keys.len() == self.left {
            return self.keys.copied().zip(self.values.copied()).fold(first, step);
        }
        let mut sum = Some(first);
        let mut visit = |entry| {
            sum = sum.take().map(|sum| step(sum, entry));
            ControlFlow::<()>::Continue(())
        };
        std::iter::once(self.node)
            .chain(self.above.into_iter().rev())
            .for_each(|node| _ = node.visit(&mut visit));
        sum.expect("each step puts it back")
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
