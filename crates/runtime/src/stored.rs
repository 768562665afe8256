//! A term kept outside any heap.

use purlin_term::{Atom, Heap, OwnedTerm, Pid, Term};

/// Like `OwnedTerm`, but an immediate takes no allocation.
#[derive(Clone)]
pub enum Stored {
    Immediate(Term<'static>),
    Owned(OwnedTerm),
}

impl Stored {
    #[inline]
    pub fn new(term: Term) -> Stored {
        term.as_immediate().map_or_else(|| Stored::Owned(OwnedTerm::new(term)), Stored::Immediate)
    }

    /// The term, in place.
    #[inline]
    pub fn get(&self) -> Term<'_> {
        match self {
            Stored::Immediate(term) => *term,
            Stored::Owned(owned) => owned.get(),
        }
    }

    #[inline]
    pub fn copy_to<'p>(&self, heap: &'p Heap) -> Term<'p> {
        match self {
            Stored::Immediate(term) => *term,
            Stored::Owned(owned) => owned.copy_to(heap),
        }
    }
}

impl From<Atom> for Stored {
    fn from(atom: Atom) -> Stored {
        Stored::Immediate(atom.into())
    }
}

impl From<Pid> for Stored {
    fn from(pid: Pid) -> Stored {
        Stored::Immediate(pid.into())
    }
}

impl From<OwnedTerm> for Stored {
    fn from(owned: OwnedTerm) -> Stored {
        Stored::Owned(owned)
    }
}
