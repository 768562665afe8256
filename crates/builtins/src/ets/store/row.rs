//! The objects that a table holds under one key.
#![allow(unsafe_code)]

use purlin_term::{Heap, OwnedTerm, Term};

const FEW_ELEMENTS: usize = 4;

/// One object in a flat block. In a bag, the oldest row of a key holds the later ones.
///
/// The block holds the tuple, or `[Key | Packed]`.
pub struct Row(OwnedTerm<Later>);

/// Boxed so that a row without any pays one word.
type Later = Option<Box<Vec<Row>>>;

/// What to do with one row.
pub enum Edit {
    Keep,
    Delete,
    Replace(Row),
}

impl Row {
    #[inline]
    pub fn new(object: Term) -> Row {
        Row(OwnedTerm::with_header(None, object))
    }

    /// A row that takes less room, if it can.
    pub fn compressed(object: Term, key_index: usize) -> Row {
        let heap = Heap::new();
        let key = object.as_tuple().and_then(|elements| elements.get(key_index));
        // The key is kept twice, so a large one spoils the gain.
        let parts = key.zip(heap.pack(object)).filter(|(key, packed)| key.flat_size() < packed.flat_size());
        Row::new(parts.map_or(object, |(&key, packed)| heap.cons(key, packed)))
    }

    #[inline]
    pub fn is_packed(&self) -> bool {
        self.0.get().is_cons()
    }

    #[inline]
    fn unpacked<'p>(&self, heap: &'p Heap) -> Option<Term<'p>> {
        // SAFETY: an object is a tuple, so only `compressed` makes a row of a cons cell.
        self.0.get().as_cons().map(|(_, packed)| unsafe { heap.unpack(packed) })
    }

    /// The object in place, or on `spare` if it is packed.
    #[inline]
    pub fn object<'a>(&'a self, spare: &'a Heap) -> Term<'a> {
        self.unpacked(spare).unwrap_or(self.0.get())
    }

    /// Whether its object is exactly equal to `object`.
    #[inline]
    pub fn holds(&self, object: Term) -> bool {
        if self.is_packed() { self.object(&Heap::new()) == object } else { self.0.get() == object }
    }

    /// Whether any row of the key has the same object as `other`.
    pub fn has_object_of(&self, other: &Row) -> bool {
        let spare = Heap::new();
        let object = other.object(&spare);
        self.iter().any(|row| row.holds(object))
    }

    /// None, if it is packed.
    #[inline]
    pub fn elements(&self) -> &[Term<'_>] {
        self.0.get().as_tuple().unwrap_or_default()
    }

    /// The element at `index`, which a table checks before it stores the row.
    #[inline]
    pub fn key(&self, index: usize) -> Term<'_> {
        let apart = || self.0.get().as_cons().map_or(Term::NIL, |(key, _)| key);
        self.elements().get(index).copied().unwrap_or_else(apart)
    }

    #[inline]
    pub fn copy_to<'p>(&self, heap: &'p Heap) -> Term<'p> {
        self.unpacked(heap).unwrap_or_else(|| self.0.copy_to(heap))
    }

    /// All objects of the key as a list, oldest first.
    #[inline(always)]
    pub fn copy_all_to<'p>(&self, heap: &'p Heap) -> Term<'p> {
        if self.0.header().is_none() {
            heap.cons(self.copy_to(heap), Term::NIL)
        } else {
            self.copy_many_to(heap)
        }
    }

    #[inline(never)]
    fn copy_many_to<'p>(&self, heap: &'p Heap) -> Term<'p> {
        heap.list(self.iter().map(|row| row.copy_to(heap)))
    }

    #[inline]
    fn later(&self) -> &[Row] {
        self.0.header().as_deref().map_or(&[], Vec::as_slice)
    }

    /// All rows of the key, oldest first.
    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Row> {
        std::iter::once(self).chain(self.later())
    }

    /// The number of rows of the key.
    #[inline]
    pub fn count(&self) -> usize {
        1 + self.later().len()
    }

    /// The memory of all rows of the key.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.0.bytes() + if self.0.header().is_none() { 0 } else { self.later_bytes() }
    }

    #[inline(never)]
    fn later_bytes(&self) -> usize {
        self.later().iter().map(|row| row.0.bytes()).sum::<usize>() + self.list_bytes()
    }

    #[inline]
    fn list_bytes(&self) -> usize {
        self.0
            .header()
            .as_ref()
            .map_or(0, |later| size_of::<Vec<Row>>() + later.capacity() * size_of::<Row>())
    }

    /// Adds a row with the same key, and returns the bytes that this takes.
    pub fn push(&mut self, row: Row) -> usize {
        let (before, added) = (self.list_bytes(), row.bytes());
        self.0.header_mut().get_or_insert_default().push(row);
        added + self.list_bytes() - before
    }

    /// Edits each row of the key, oldest first, and returns those that are left.
    pub fn edit(mut self, mut edit: impl FnMut(&Row) -> Edit) -> Option<Row> {
        let later = self.0.header_mut().take().map(|later| *later).unwrap_or_default();
        let mut left = std::iter::once(self).chain(later).filter_map(|row| match edit(&row) {
            Edit::Keep => Some(row),
            Edit::Delete => None,
            Edit::Replace(new) => Some(new),
        });
        let mut first = left.next()?;
        let later: Vec<Row> = left.collect();
        *first.0.header_mut() = (!later.is_empty()).then(|| Box::new(later));
        Some(first)
    }

    /// Overwrites an element in place, if `value` takes exactly its room.
    #[inline]
    pub fn overwrite(&mut self, index: usize, value: Term) -> bool {
        self.0.overwrite_element(index, value)
    }

    /// Copies the element at `index`. Where it is nearly all of the object, one linear pass over that is quicker.
    #[inline]
    pub fn copy_element_to<'p>(&self, heap: &'p Heap, index: usize) -> Option<Term<'p>> {
        match self.elements().get(index) {
            Some(&element) if element.is_immediate() || !self.is_mostly(index) => Some(heap.copy(element)),
            _ => self.copy_to(heap).as_tuple()?.get(index).copied(),
        }
    }

    fn is_mostly(&self, index: usize) -> bool {
        let is_slight = |term: &Term| {
            term.as_tuple().map_or(term.is_immediate(), |parts| {
                parts.len() <= FEW_ELEMENTS && parts.iter().all(|part| part.is_immediate())
            })
        };
        let elements = self.elements();
        elements.len() <= FEW_ELEMENTS
            && elements[..index].iter().chain(&elements[index + 1..]).all(is_slight)
    }
}
