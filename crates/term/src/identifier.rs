//! Pids, ports and references, of this node and of others.
//!
//! A local identifier does not hold its node's name, so it stays right when the node is named later.

use crate::layout::{self, Kind};
use crate::{Atom, Heap, IntoTerm, Term, atom};
use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const PAYLOAD_MASK: u64 = u64::MAX >> layout::PAYLOAD_SHIFT;

/// A local process. Only the low 56 bits count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pid(pub u64);

/// A local port. Only the low 56 bits count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PortId(pub u64);

/// A local reference: a unique 56-bit number, and a hint that leads to what it names without a table
/// (an alias's process, a timer's deadline). With a zero hint it is an immediate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reference {
    // In this order, so that every node sorts references alike.
    hint: u64,
    number: u64,
}

/// One incarnation of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeName {
    pub name: Atom,
    pub creation: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ExternalKind {
    Pid,
    Port,
    Reference,
}

/// An identifier from another node, kept as the external format gives it.
#[derive(Clone, Copy)]
pub struct External<'p> {
    pub kind: ExternalKind,
    pub node: NodeName,
    numbers: &'p [u64],
}

/// The atom's index plus one, above the creation. Zero while the node has no name.
static CURRENT_NODE: AtomicU64 = AtomicU64::new(0);

impl NodeName {
    /// The name of a node that is not distributed.
    pub fn unnamed() -> NodeName {
        NodeName { name: atom!("nonode@nohost"), creation: 0 }
    }

    /// What local identifiers belong to. The order of terms depends on it, so an OS process has one.
    pub fn current() -> NodeName {
        let packed = CURRENT_NODE.load(Relaxed);
        let name = ((packed >> 32) as u32).checked_sub(1).and_then(Atom::at);
        name.map_or_else(NodeName::unnamed, |name| NodeName { name, creation: packed as u32 })
    }

    pub fn make_current(self) {
        CURRENT_NODE.store((u64::from(self.name.index()) + 1) << 32 | u64::from(self.creation), Relaxed);
    }
}

impl Reference {
    /// A reference that no other has been or will be.
    #[inline]
    pub fn unique() -> Reference {
        // Each thread takes numbers in batches, so that making one writes no shared memory.
        const BATCH: u64 = 1 << 16;
        static NEXT_BATCH: AtomicU64 = AtomicU64::new(1 << 32);
        thread_local!(static NEXT: Cell<u64> = const { Cell::new(0) });
        let mut number = NEXT.get();
        if number.is_multiple_of(BATCH) {
            number = NEXT_BATCH.fetch_add(BATCH, Relaxed);
        }
        NEXT.set(number + 1);
        Reference { number, hint: 0 }
    }

    #[inline]
    pub fn from_parts(number: u64, hint: u64) -> Reference {
        Reference { number: number & PAYLOAD_MASK, hint }
    }

    #[inline]
    pub fn with_hint(self, hint: u64) -> Reference {
        Reference { hint, ..self }
    }

    #[inline]
    pub fn number(self) -> u64 {
        self.number
    }

    #[inline]
    pub fn hint(self) -> u64 {
        self.hint
    }
}

impl<'p> External<'p> {
    /// Least significant first: a pid's number and serial, a port's halves, a reference's words.
    pub fn numbers(self) -> impl DoubleEndedIterator<Item = u32> + ExactSizeIterator + use<'p> {
        self.numbers.iter().map(|number| (number >> layout::TAG_BITS) as u32)
    }
}

impl<'p> Term<'p> {
    #[inline]
    pub fn as_pid(self) -> Option<Pid> {
        self.payload(layout::PID).map(Pid)
    }

    #[inline]
    pub fn as_port(self) -> Option<PortId> {
        self.payload(layout::PORT).map(PortId)
    }

    #[inline]
    pub fn as_reference(self) -> Option<Reference> {
        if let Some(number) = self.payload(layout::REFERENCE) {
            return Some(Reference { number, hint: 0 });
        }
        match (self.boxed_kind()?, self.words()) {
            (Kind::HintedReference, &[number, hint]) => Some(Reference { number, hint }),
            (Kind::Resource, &[_, number]) => Some(Reference { number, hint: 0 }),
            _ => None,
        }
    }

    #[inline]
    pub fn as_external(self) -> Option<External<'p>> {
        let kind = match self.boxed_kind()? {
            Kind::ExternalPid => ExternalKind::Pid,
            Kind::ExternalPort => ExternalKind::Port,
            Kind::ExternalReference => ExternalKind::Reference,
            _ => return None,
        };
        let [name, creation, numbers @ ..] = self.words() else { return None };
        let name = Atom((name >> layout::PAYLOAD_SHIFT) as u32);
        let node = NodeName { name, creation: (creation >> layout::TAG_BITS) as u32 };
        Some(External { kind, node, numbers })
    }

    /// The fields of another node's reference but for the zeros that end it, which take no part in equality.
    #[inline]
    pub(crate) fn external_reference_fields(self) -> Option<&'p [Term<'p>]> {
        let mut fields = (self.boxed_kind()? == Kind::ExternalReference).then(|| self.fields())?;
        while let [front @ .., last] = fields
            && last.is(Term::small(0))
        {
            fields = front;
        }
        Some(fields)
    }

    /// Whether it is a pid of any node.
    pub fn is_pid(self) -> bool {
        self.as_pid().is_some() || self.boxed_kind() == Some(Kind::ExternalPid)
    }

    /// Whether it is a port of any node.
    pub fn is_port(self) -> bool {
        self.as_port().is_some() || self.boxed_kind() == Some(Kind::ExternalPort)
    }

    /// Whether it is a reference of any node.
    pub fn is_reference(self) -> bool {
        self.as_reference().is_some() || self.boxed_kind() == Some(Kind::ExternalReference)
    }
}

impl Heap {
    /// An identifier of another node.
    pub fn external(&self, kind: ExternalKind, node: NodeName, numbers: &[u32]) -> Term<'_> {
        let kind = match kind {
            ExternalKind::Pid => Kind::ExternalPid,
            ExternalKind::Port => Kind::ExternalPort,
            ExternalKind::Reference => Kind::ExternalReference,
        };
        let (front, small) = ([node.name.into(), Term::small(node.creation.into())], |&number: &u32| {
            Term::small(number.into())
        });
        let (size, fields) = (2 + numbers.len(), front.into_iter().chain(numbers.iter().map(small)));
        if kind.is_raw() {
            return self.raw(kind, size, |words| {
                words.iter_mut().zip(fields).for_each(|(word, field)| *word = field.bits())
            });
        }
        let mut draft = self.draft(kind, size, Term::NIL);
        fields.enumerate().for_each(|(at, field)| draft[at] = field);
        draft.finish()
    }
}

impl From<Pid> for Term<'_> {
    #[inline]
    fn from(pid: Pid) -> Self {
        Term::immediate(layout::PID, pid.0)
    }
}

impl From<PortId> for Term<'_> {
    #[inline]
    fn from(port: PortId) -> Self {
        Term::immediate(layout::PORT, port.0)
    }
}

impl<'p> IntoTerm<'p> for Reference {
    #[inline]
    fn into_term(self, heap: &'p Heap) -> Term<'p> {
        match self.hint {
            0 => Term::immediate(layout::REFERENCE, self.number),
            hint => heap.raw(Kind::HintedReference, 2, |words| words.copy_from_slice(&[self.number, hint])),
        }
    }
}
