//! Walking and building lists.
#![allow(unsafe_code)]

use crate::layout::address_in;
use crate::{Error, Heap, IntoTerm, Result, Term};

/// A proper list, with its length. Decoding one walks it once.
#[derive(Clone, Copy)]
pub struct List<'p> {
    term: Term<'p>,
    len: usize,
}

/// The heads of a chain of cons cells, proper or not.
#[derive(Clone)]
pub struct Elements<'p>(Term<'p>);

/// Builds a list from front to back.
pub struct ListBuilder<'p> {
    heap: &'p Heap,
    first: Term<'p>,
    /// The last cell's tail, or null while there is none.
    hole: *mut Term<'p>,
}

impl<'p> Term<'p> {
    #[inline]
    pub fn elements(self) -> Elements<'p> {
        Elements(self)
    }

    #[inline]
    pub fn as_list(self) -> Option<List<'p>> {
        let mut elements = self.elements();
        let len = elements.by_ref().count();
        elements.rest().is_nil().then_some(List { term: self, len })
    }

    /// The text of a proper list of code points.
    pub fn as_string(self) -> Option<String> {
        self.as_list()?.iter().map(Term::decode::<char>).collect::<Result<_>>().ok()
    }
}

impl<'p> List<'p> {
    #[inline]
    pub fn term(self) -> Term<'p> {
        self.term
    }

    #[inline]
    pub fn len(self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn iter(self) -> Elements<'p> {
        Elements(self.term)
    }
}

impl<'p> IntoIterator for List<'p> {
    type Item = Term<'p>;
    type IntoIter = Elements<'p>;

    #[inline]
    fn into_iter(self) -> Elements<'p> {
        self.iter()
    }
}

impl<'p> Elements<'p> {
    /// What has not been walked yet.
    #[inline]
    pub fn rest(&self) -> Term<'p> {
        self.0
    }

    /// `Badarg` unless the walk ended at nil.
    #[inline]
    pub fn finish(&self) -> Result<()> {
        if self.0.is_nil() { Ok(()) } else { Err(Error::Badarg) }
    }
}

impl<'p> Iterator for Elements<'p> {
    type Item = Term<'p>;

    #[inline]
    fn next(&mut self) -> Option<Term<'p>> {
        let (head, tail) = self.0.as_cons()?;
        self.0 = tail;
        Some(head)
    }
}

impl<'p> ListBuilder<'p> {
    #[inline]
    pub fn new(heap: &'p Heap) -> Self {
        ListBuilder { heap, first: Term::NIL, hole: std::ptr::null_mut() }
    }

    #[inline]
    pub fn push(&mut self, element: impl IntoTerm<'p>) {
        let cell = self.heap.cons(element.into_term(self.heap), Term::NIL);
        self.link(cell);
        self.hole = address_in(cell.bits()).wrapping_add(1).cast();
    }

    #[inline]
    pub fn push_bytes(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            let cells = self.heap.byte_list(bytes, Term::NIL);
            self.link(cells);
            self.hole = address_in(cells.bits()).wrapping_add(2 * bytes.len() - 1).cast();
        }
    }

    #[inline]
    pub fn finish(self) -> Term<'p> {
        self.first
    }

    #[inline]
    pub fn finish_with(mut self, tail: Term<'p>) -> Term<'p> {
        self.link(tail);
        self.first
    }

    #[inline]
    fn link(&mut self, tail: Term<'p>) {
        // SAFETY: the hole is in a cell that this builder made and has shown to no one.
        *unsafe { self.hole.as_mut() }.unwrap_or(&mut self.first) = tail;
    }
}

impl Heap {
    #[inline]
    pub fn list<'p>(&'p self, elements: impl IntoIterator<Item: IntoTerm<'p>>) -> Term<'p> {
        self.list_with_tail(elements, Term::NIL)
    }

    #[inline]
    pub fn list_with_tail<'p>(
        &'p self,
        elements: impl IntoIterator<Item: IntoTerm<'p>>,
        tail: Term<'p>,
    ) -> Term<'p> {
        let mut list = ListBuilder::new(self);
        elements.into_iter().for_each(|element| list.push(element));
        list.finish_with(tail)
    }

    /// The list of `text`'s code points.
    pub fn string(&self, text: &str) -> Term<'_> {
        if text.is_ascii() { self.byte_list(text.as_bytes(), Term::NIL) } else { self.list(text.chars()) }
    }
}
