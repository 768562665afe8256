//! The links, monitors and aliases of one process or port, in one small table.

use hashbrown::HashMap;
use purlin_term::{FromTerm, Heap, IntoTerm, Pid, PortId, Term};
use smallvec::SmallVec;

/// Beyond this many entries a search is slower than hashing.
const MAX_SEARCHED: usize = 16;
const KIND_BITS: u32 = 3;

/// A local process or port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Peer {
    Process(Pid),
    Port(PortId),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// From a packed peer to the link's serial number.
    Link,
    /// From a reference's number to a packed `Monitor` that this process holds.
    Monitor,
    /// From a reference's number to the pid that monitors this one.
    Watcher,
    /// From a reference's number to the flags of the alias.
    Alias,
    /// From a pid to the number of times that this process has suspended it.
    Suspension,
}

type Entry = (u64, u64);

pub(super) enum Relations {
    Few(SmallVec<[Entry; 2]>),
    Many(Box<HashMap<u64, u64>>),
}

impl Peer {
    /// In 57 bits.
    #[inline]
    pub(super) fn pack(self) -> u64 {
        match self {
            Peer::Process(pid) => pid.0 << 1,
            Peer::Port(port) => port.0 << 1 | 1,
        }
    }

    #[inline]
    pub(super) fn unpack(packed: u64) -> Peer {
        if packed & 1 == 0 { Peer::Process(Pid(packed >> 1)) } else { Peer::Port(PortId(packed >> 1)) }
    }

    #[inline]
    pub fn term(self) -> Term<'static> {
        match self {
            Peer::Process(pid) => pid.into(),
            Peer::Port(port) => port.into(),
        }
    }
}

impl From<Pid> for Peer {
    #[inline]
    fn from(pid: Pid) -> Peer {
        Peer::Process(pid)
    }
}

impl From<PortId> for Peer {
    #[inline]
    fn from(port: PortId) -> Peer {
        Peer::Port(port)
    }
}

impl FromTerm<'_> for Peer {
    #[inline]
    fn from_term(term: Term) -> Option<Peer> {
        term.as_pid().map(Peer::Process).or_else(|| term.as_port().map(Peer::Port))
    }
}

impl<'p> IntoTerm<'p> for Peer {
    #[inline]
    fn into_term(self, _: &'p Heap) -> Term<'p> {
        self.term()
    }
}

#[inline]
fn key(kind: Kind, id: u64) -> u64 {
    id << KIND_BITS | kind as u64
}

impl Default for Relations {
    #[inline]
    fn default() -> Self {
        Relations::Few(SmallVec::new())
    }
}

impl Relations {
    #[inline]
    pub fn is_empty(&self) -> bool {
        match self {
            Relations::Few(entries) => entries.is_empty(),
            Relations::Many(table) => table.is_empty(),
        }
    }

    #[inline]
    pub fn get(&mut self, kind: Kind, id: u64) -> Option<&mut u64> {
        let key = key(kind, id);
        match self {
            Relations::Few(entries) => {
                entries.iter_mut().rfind(|entry| entry.0 == key).map(|entry| &mut entry.1)
            }
            Relations::Many(table) => table.get_mut(&key),
        }
    }

    /// Adds an entry that is not there yet.
    #[inline]
    pub fn add(&mut self, kind: Kind, id: u64, value: u64) {
        match self {
            Relations::Few(entries) if entries.len() < MAX_SEARCHED => entries.push((key(kind, id), value)),
            _ => self.add_hashed((key(kind, id), value)),
        }
    }

    fn add_hashed(&mut self, entry: Entry) {
        match self {
            Relations::Few(entries) => {
                *self = Relations::Many(Box::new(entries.drain(..).chain([entry]).collect()))
            }
            Relations::Many(table) => _ = table.insert(entry.0, entry.1),
        }
    }

    #[inline]
    pub fn remove(&mut self, kind: Kind, id: u64) -> Option<u64> {
        let key = key(kind, id);
        match self {
            Relations::Few(entries) => match entries.iter().rposition(|entry| entry.0 == key)? {
                last if last + 1 == entries.len() => entries.pop().map(|entry| entry.1),
                at => Some(entries.remove(at).1),
            },
            Relations::Many(_) => self.remove_hashed(key),
        }
    }

    fn remove_hashed(&mut self, key: u64) -> Option<u64> {
        let Relations::Many(table) = self else { return None };
        let value = table.remove(&key);
        if table.len() <= MAX_SEARCHED / 8 {
            *self = Relations::Few(table.drain().collect());
        }
        value
    }

    /// The ids and values of one kind.
    #[inline]
    pub fn all(&self, kind: Kind) -> impl Iterator<Item = (u64, u64)> {
        let (few, many) = match self {
            Relations::Few(entries) => (entries.as_slice(), None),
            Relations::Many(table) => (&[][..], Some(table.iter().map(|(&key, &value)| (key, value)))),
        };
        let entries = few.iter().copied().chain(many.into_iter().flatten());
        entries
            .filter(move |entry| entry.0 % (1 << KIND_BITS) == kind as u64)
            .map(|(key, value)| (key >> KIND_BITS, value))
    }

    /// Bytes allocated outside the table itself.
    pub fn bytes(&self) -> usize {
        match self {
            Relations::Few(entries) if entries.spilled() => entries.capacity() * size_of::<Entry>(),
            Relations::Few(_) => 0,
            Relations::Many(table) => table.allocation_size(),
        }
    }
}
