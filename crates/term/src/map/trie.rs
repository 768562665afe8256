//! Large maps: a persistent trie over the hashes of the keys, four bits a level, lowest first.
//!
//! ```text
//! HashMap    size, bitmap, slots...
//! HashNode   bitmap, slots...
//! ```
//!
//! A bitmap has two bits for each of 16 slots: `11` for a key and its value, `01` for a child. So a
//! slot starts after as many fields as there are bits below it. A child exists only where two or more
//! keys meet, which makes the shape a function of the keys. Below the last level, keys with the same
//! hash lie in key order in a node whose bitmap is zero.

use super::Entry;
use super::flat::FlatBuilder;
use crate::layout::{Kind, MAX_FLAT_MAP};
use crate::{Draft, Heap, Map, Term};
use smallvec::SmallVec;

pub(super) const LEVEL_BITS: u32 = 4;
pub(super) const CHILD: u32 = 0b01;
pub(super) const ENTRY: u32 = 0b11;
/// The bitmap of the upper levels of any big trie.
pub(super) const ALL_CHILDREN: u32 = 0x5555_5555;

#[derive(Clone, Copy)]
pub(super) struct Trie<'p>(pub Map<'p>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Put,
    /// Only if the key is there.
    Update,
    /// Only if the key is not there.
    Add,
}

/// A root or an inner node.
#[derive(Clone, Copy)]
pub(super) struct Node<'p> {
    fields: &'p [Term<'p>],
    /// Hash bits that the levels above have used.
    pub shift: u32,
}

#[derive(Clone, Copy)]
pub(super) enum Slot<'p> {
    Empty,
    Entry(Term<'p>, Term<'p>),
    Child(Term<'p>),
}

/// Where a slot lies in its node.
#[derive(Clone, Copy)]
pub(super) struct Place {
    /// The position of its two bits.
    pub bit: u32,
    /// The index of its first field.
    pub at: usize,
}

/// Sorts hashes as the trie does.
#[inline]
pub(super) fn rank(hash: u64) -> u64 {
    const LOW: u64 = 0x0F0F_0F0F_0F0F_0F0F;
    let bytes = hash.swap_bytes();
    (bytes & LOW) << 4 | (bytes >> 4) & LOW
}

#[inline]
fn bit_for(hash: u64, shift: u32) -> u32 {
    2 * ((hash >> shift) & 0xF) as u32
}

#[inline]
fn bitmap_term(bitmap: u32) -> Term<'static> {
    Term::small(bitmap.into())
}

impl<'p> Node<'p> {
    #[inline]
    pub fn new(term: Term<'p>, shift: u32) -> Self {
        Node { fields: term.fields(), shift }
    }

    #[inline]
    pub fn child(self, term: Term<'p>) -> Self {
        Node::new(term, self.shift + LEVEL_BITS)
    }

    /// The index of the first slot.
    #[inline]
    fn first(self) -> usize {
        1 + usize::from(self.shift == 0)
    }

    #[inline]
    pub fn bitmap(self) -> u32 {
        (self.fields[self.first() - 1].bits() >> crate::layout::TAG_BITS) as u32
    }

    #[inline]
    pub fn slots(self) -> &'p [Term<'p>] {
        &self.fields[self.first()..]
    }

    #[inline]
    pub fn fields_from(self, at: usize) -> &'p [Term<'p>] {
        &self.fields[at..]
    }

    #[inline]
    pub fn holds_collisions(self) -> bool {
        self.shift == u64::BITS
    }

    fn collisions(self) -> &'p [[Term<'p>; 2]] {
        self.slots().as_chunks().0
    }

    #[inline(always)]
    pub fn slot(self, bit: u32) -> (Place, Slot<'p>) {
        let bitmap = self.bitmap();
        if bitmap == ALL_CHILDREN {
            let at = self.first() + bit as usize / 2;
            return (Place { bit, at }, Slot::Child(self.fields[at]));
        }
        let at = self.first() + (bitmap & ((1 << bit) - 1)).count_ones() as usize;
        let slot = match (bitmap >> bit) & ENTRY {
            ENTRY => Slot::Entry(self.fields[at], self.fields[at + 1]),
            CHILD => Slot::Child(self.fields[at]),
            _ => Slot::Empty,
        };
        (Place { bit, at }, slot)
    }

    #[inline(always)]
    pub fn slot_for(self, hash: u64) -> (Place, Slot<'p>) {
        self.slot(bit_for(hash, self.shift))
    }

    #[inline]
    fn kind(self) -> Kind {
        if self.shift == 0 { Kind::HashMap } else { Kind::HashNode }
    }

    /// A copy with one field changed.
    #[inline]
    fn with(self, heap: &'p Heap, at: usize, field: Term<'p>) -> Draft<'p> {
        let mut copy = heap.draft_from(self.kind(), &[self.fields]);
        copy[at] = field;
        copy
    }

    /// A copy in which the slot at `place` is `new`: nothing, a child, or a key and a value.
    #[inline]
    fn splice<const N: usize>(
        self,
        heap: &'p Heap,
        Place { bit, at }: Place,
        new: [Term<'p>; N],
    ) -> Draft<'p> {
        let bitmap = self.bitmap();
        let old = (bitmap >> bit & ENTRY).div_ceil(2) as usize;
        let mut copy = heap.draft_from(self.kind(), &[&self.fields[..at], &new, &self.fields[at + old..]]);
        copy[self.first() - 1] = bitmap_term(bitmap & !(ENTRY << bit) | ((1 << N) - 1) << bit);
        copy
    }

    fn count(self) -> usize {
        let children = self.slots().iter().filter(|field| field.boxed_kind() == Some(Kind::HashNode));
        let (children, below) =
            children.fold((0, 0), |(n, sum), &child| (n + 1, sum + self.child(child).count()));
        (self.slots().len() - children) / 2 + below
    }
}

/// One key on its way into a trie.
struct Insertion<'p> {
    heap: &'p Heap,
    hash: u64,
    key: Term<'p>,
    value: Term<'p>,
    mode: Mode,
    found: bool,
}

impl<'p> Insertion<'p> {
    #[inline]
    fn new(heap: &'p Heap, key: Term<'p>, value: Term<'p>, mode: Mode) -> Self {
        Insertion { heap, hash: key.hash(), key, value, mode, found: false }
    }

    /// The changed node, or `None` if nothing changes.
    #[inline(always)]
    fn enter(&mut self, node: Node<'p>) -> Option<Draft<'p>> {
        if node.holds_collisions() {
            return self.enter_collisions(node);
        }
        match node.slot_for(self.hash) {
            (place, Slot::Child(child)) => {
                let child = self.enter_child(child, node.shift + LEVEL_BITS)?;
                Some(node.with(self.heap, place.at, child))
            }
            (place, Slot::Entry(key, _)) if key == self.key => self.replace(node, place.at + 1),
            _ if self.mode == Mode::Update => None,
            (place, Slot::Empty) => Some(node.splice(self.heap, place, [self.key, self.value])),
            (place, Slot::Entry(key, value)) => Some(node.splice(
                self.heap,
                place,
                [self.fork(key.hash(), (key, value), node.shift + LEVEL_BITS)],
            )),
        }
    }

    fn enter_child(&mut self, child: Term<'p>, shift: u32) -> Option<Term<'p>> {
        self.enter(Node::new(child, shift)).map(Draft::finish)
    }

    #[inline]
    fn replace(&mut self, node: Node<'p>, at: usize) -> Option<Draft<'p>> {
        self.found = true;
        (self.mode != Mode::Add && !node.fields[at].is(self.value))
            .then(|| node.with(self.heap, at, self.value))
    }

    #[cold]
    fn enter_collisions(&mut self, node: Node<'p>) -> Option<Draft<'p>> {
        match node.collisions().binary_search_by(|[key, _]| key.compare_exact(self.key)) {
            Ok(index) => self.replace(node, 2 + 2 * index),
            Err(_) if self.mode == Mode::Update => None,
            Err(index) => {
                let (before, after) = node.fields.split_at(1 + 2 * index);
                Some(self.heap.draft_from(Kind::HashNode, &[before, &[self.key, self.value], after]))
            }
        }
    }

    /// The node that holds the new entry and one with another key.
    fn fork(&self, hash: u64, other: Entry<'p>, shift: u32) -> Term<'p> {
        let node = |fields: &[Term<'p>]| self.heap.draft_from(Kind::HashNode, &[fields]).finish();
        let (bitmap, other_first) = if shift == u64::BITS {
            (0, other.0.compare_exact(self.key).is_lt())
        } else {
            let (bit, other_bit) = (bit_for(self.hash, shift), bit_for(hash, shift));
            if bit == other_bit {
                return node(&[bitmap_term(CHILD << bit), self.fork(hash, other, shift + LEVEL_BITS)]);
            }
            (ENTRY << bit | ENTRY << other_bit, other_bit < bit)
        };
        let new = (self.key, self.value);
        let (first, second) = if other_first { (other, new) } else { (new, other) };
        node(&[bitmap_term(bitmap), first.0, first.1, second.0, second.1])
    }
}

/// What is left of a node after a key has been taken from it.
enum Remains<'p> {
    Node(Draft<'p>),
    /// One entry, which moves up to the parent.
    Entry([Term<'p>; 2]),
}

fn remove<'p>(heap: &'p Heap, node: Node<'p>, hash: u64, key: Term) -> Option<(Term<'p>, Remains<'p>)> {
    if node.holds_collisions() {
        let entries = node.collisions();
        let index = entries.iter().position(|[other, _]| *other == key)?;
        let parts = [&node.fields[..1 + 2 * index], &node.fields[3 + 2 * index..]];
        let remains = match entries.len() {
            2 => Remains::Entry(entries[1 - index]),
            _ => Remains::Node(heap.draft_from(Kind::HashNode, &parts)),
        };
        return Some((entries[index][1], remains));
    }
    // The root has more than two entries below it, but they may all be in one child.
    let is_inner = node.shift > 0;
    match node.slot_for(hash) {
        (place, Slot::Entry(other, value)) if other == key => Some(match *node.slots() {
            [a, b, c, d] if is_inner && node.bitmap() & ALL_CHILDREN == node.bitmap() >> 1 & ALL_CHILDREN => {
                (value, Remains::Entry(if place.at == 1 { [c, d] } else { [a, b] }))
            }
            _ => (value, Remains::Node(node.splice(heap, place, []))),
        }),
        (place, Slot::Child(child)) => {
            let (value, remains) = remove(heap, node.child(child), hash, key)?;
            let remains = match remains {
                Remains::Node(child) => Remains::Node(node.with(heap, place.at, child.finish())),
                Remains::Entry(_) if is_inner && node.slots().len() == 1 => remains,
                Remains::Entry(entry) => Remains::Node(node.splice(heap, place, entry)),
            };
            Some((value, remains))
        }
        _ => None,
    }
}

/// The slots of a node that is being put together, in order.
#[derive(Default)]
struct NodeBuilder<'p> {
    bitmap: u32,
    slots: SmallVec<[Term<'p>; 32]>,
}

impl<'p> NodeBuilder<'p> {
    #[inline]
    fn push(&mut self, bit: u32, slot: Slot<'p>) {
        match slot {
            Slot::Empty => {}
            Slot::Entry(key, value) => {
                self.bitmap |= ENTRY << bit;
                self.slots.push(key);
                self.slots.push(value);
            }
            Slot::Child(child) => {
                self.bitmap |= CHILD << bit;
                self.slots.push(child);
            }
        }
    }

    fn inner(&self, heap: &'p Heap) -> Term<'p> {
        heap.draft_from(Kind::HashNode, &[&[bitmap_term(self.bitmap)], &self.slots]).finish()
    }

    fn root(&self, heap: &'p Heap, len: usize) -> Map<'p> {
        let front = [Term::small(len as i64), bitmap_term(self.bitmap)];
        Map(heap.draft_from(Kind::HashMap, &[&front, &self.slots]).finish())
    }
}

struct Merger<'p> {
    heap: &'p Heap,
    /// Keys met in both tries.
    shared: usize,
}

impl<'p> Merger<'p> {
    fn nodes(&mut self, left: Node<'p>, right: Node<'p>, merged: &mut NodeBuilder<'p>) {
        let shift = left.shift + LEVEL_BITS;
        let mut occupied = (left.bitmap() | right.bitmap()) & ALL_CHILDREN;
        while occupied != 0 {
            let bit = occupied.trailing_zeros();
            occupied &= occupied - 1;
            let slot = match (left.slot(bit).1, right.slot(bit).1) {
                (slot, Slot::Empty) | (Slot::Empty, slot) => slot,
                (Slot::Entry(key, _), slot @ Slot::Entry(other, _)) if key == other => {
                    self.shared += 1;
                    slot
                }
                (Slot::Entry(key, value), Slot::Entry(other, its_value)) => {
                    let insertion = Insertion::new(self.heap, key, value, Mode::Add);
                    Slot::Child(insertion.fork(other.hash(), (other, its_value), shift))
                }
                (Slot::Entry(key, value), Slot::Child(child)) => {
                    Slot::Child(self.insert(child, shift, (key, value), Mode::Add))
                }
                (Slot::Child(child), Slot::Entry(key, value)) => {
                    Slot::Child(self.insert(child, shift, (key, value), Mode::Put))
                }
                (Slot::Child(left), Slot::Child(right)) => Slot::Child(self.children(left, right, shift)),
            };
            merged.push(bit, slot);
        }
    }

    fn children(&mut self, left: Term<'p>, right: Term<'p>, shift: u32) -> Term<'p> {
        let (left_node, right_node) = (Node::new(left, shift), Node::new(right, shift));
        if left.is(right) {
            self.shared += left_node.count();
            left
        } else if left_node.holds_collisions() {
            let entries = right_node.collisions().iter();
            entries.fold(left, |node, &[key, value]| self.insert(node, shift, (key, value), Mode::Put))
        } else {
            let mut merged = NodeBuilder::default();
            self.nodes(left_node, right_node, &mut merged);
            merged.inner(self.heap)
        }
    }

    fn insert(&mut self, child: Term<'p>, shift: u32, (key, value): Entry<'p>, mode: Mode) -> Term<'p> {
        let mut insertion = Insertion::new(self.heap, key, value, mode);
        let child = insertion.enter_child(child, shift).unwrap_or(child);
        self.shared += usize::from(insertion.found);
        child
    }
}

impl<'p> Trie<'p> {
    #[inline]
    pub fn root(self) -> Node<'p> {
        Node::new(self.0.0, 0)
    }

    #[inline]
    pub fn len(self) -> usize {
        self.root().fields.first().and_then(|len| len.as_small()).unwrap_or(0) as usize
    }

    /// The new map, and whether the old one has the key.
    pub fn insert(self, heap: &'p Heap, key: Term<'p>, value: Term<'p>, mode: Mode) -> (Map<'p>, bool) {
        let mut insertion = Insertion::new(heap, key, value, mode);
        let map = match insertion.enter(self.root()) {
            Some(root) => resized(root, self.len() + usize::from(!insertion.found)),
            None => self.0,
        };
        (map, insertion.found)
    }

    pub fn take(self, heap: &'p Heap, key: Term) -> Option<(Term<'p>, Map<'p>)> {
        if self.len() == MAX_FLAT_MAP + 1 {
            let value = self.get(key)?;
            let rest = self.0.iter().filter(|(other, _)| *other != key);
            return Some((value, FlatBuilder::default().finish_with(heap, rest)));
        }
        match remove(heap, self.root(), key.hash(), key)? {
            (value, Remains::Node(root)) => Some((value, resized(root, self.len() - 1))),
            (_, Remains::Entry(_)) => unreachable!("only inner nodes collapse"),
        }
    }

    pub fn merge(self, heap: &'p Heap, other: Trie<'p>) -> Map<'p> {
        let (mut merger, mut root) = (Merger { heap, shared: 0 }, NodeBuilder::default());
        merger.nodes(self.root(), other.root(), &mut root);
        root.root(heap, self.len() + other.len() - merger.shared)
    }
}

#[inline]
fn resized(mut root: Draft, len: usize) -> Map {
    root[0] = Term::small(len as i64);
    Map(root.finish())
}

/// The map of `entries`, of which the last with each key wins. It is flat if few enough are left.
pub(super) fn build<'p>(heap: &'p Heap, entries: Vec<Entry<'p>>) -> Map<'p> {
    let mut order: Vec<_> =
        entries.iter().zip(0..).map(|((key, _), index)| (rank(key.hash()), index)).collect();
    order.sort_unstable_by_key(|&(rank, _)| rank);
    let key = |index: usize| entries[index].0;
    for run in order.chunk_by_mut(|a, b| a.0 == b.0).filter(|run| run.len() > 1) {
        run.sort_unstable_by(|a, b| key(a.1).compare_exact(key(b.1)).then(b.1.cmp(&a.1)));
    }
    order.dedup_by(|a, b| a.0 == b.0 && key(a.1) == key(b.1));
    if order.len() <= MAX_FLAT_MAP {
        return FlatBuilder::default().finish_with(heap, order.iter().map(|&(_, index)| entries[index]));
    }
    let mut root = NodeBuilder::default();
    fill(heap, &entries, &order, 0, &mut root);
    root.root(heap, order.len())
}

/// Fills a node with the entries that `order` lists by rank and index.
fn fill<'p>(
    heap: &'p Heap,
    entries: &[Entry<'p>],
    order: &[(u64, usize)],
    shift: u32,
    node: &mut NodeBuilder<'p>,
) {
    if shift == u64::BITS {
        return node.slots.extend(order.iter().flat_map(|&(_, index)| <[Term; 2]>::from(entries[index])));
    }
    let slot_of = |&(rank, _): &(u64, usize)| (rank << shift >> (u64::BITS - LEVEL_BITS)) as u32;
    for group in order.chunk_by(|a, b| slot_of(a) == slot_of(b)) {
        let slot = if let [(_, index)] = *group {
            Slot::Entry(entries[index].0, entries[index].1)
        } else {
            let mut child = NodeBuilder::default();
            fill(heap, entries, group, shift + LEVEL_BITS, &mut child);
            Slot::Child(child.inner(heap))
        };
        node.push(2 * slot_of(&group[0]), slot);
    }
}
