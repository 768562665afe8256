//! Registered names. The table is indexed by atom, so no operation on it takes a shared lock.
#![allow(unsafe_code)]

use super::Peer;
use crate::{Context, Subnode};
use purlin_term::{Atom, Error, Result, atom};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

const FIRST_SEGMENT_BITS: u32 = 12;

/// Segments that double in size. A slot holds a packed peer plus one, or zero.
#[derive(Default)]
pub(crate) struct Names([OnceLock<Box<[AtomicU64]>>; 21]);

#[inline]
fn position(name: Atom) -> (usize, usize) {
    let index = name.index() as usize + (1 << FIRST_SEGMENT_BITS);
    ((index.ilog2() - FIRST_SEGMENT_BITS) as usize, index - (1 << index.ilog2()))
}

impl Names {
    fn slot(&self, name: Atom) -> &AtomicU64 {
        let (segment, at) = position(name);
        // SAFETY: zero bytes are a valid `AtomicU64`.
        let empty = || unsafe { Box::new_zeroed_slice(1 << FIRST_SEGMENT_BITS << segment).assume_init() };
        &self.0[segment].get_or_init(empty)[at]
    }

    /// The caller holds the lock of the name's owner.
    pub(super) fn remove(&self, name: Atom) {
        self.slot(name).store(0, Release);
    }
}

impl Subnode {
    /// The process or port with this name.
    #[inline]
    pub fn whereis(&self, name: Atom) -> Option<Peer> {
        let (segment, at) = position(name);
        self.names.0[segment].get()?[at].load(Acquire).checked_sub(1).map(Peer::unpack)
    }

    /// All registered names.
    pub fn registered(&self) -> Vec<Atom> {
        (0..).map_while(Atom::at).filter(|&name| self.whereis(name).is_some()).collect()
    }
}

impl Context {
    /// As `register/2`.
    pub fn register(&self, name: Atom, peer: Peer) -> Result<()> {
        let slot = self.subnode().names.slot(name);
        let outcome = self.node().with_signals(peer, |signals| {
            if signals.name.is_some() {
                return Err(atom!(registered_name));
            }
            slot.compare_exchange(0, peer.pack() + 1, AcqRel, Relaxed).map_err(|_| atom!(none))?;
            signals.name = Some(name);
            Ok(())
        });
        outcome.unwrap_or(Err(atom!(notalive))).map_err(|cause| self.badarg(cause))?;
        self.node().trace_relation(peer, atom!(register), name.into());
        Ok(())
    }

    /// As `unregister/1`.
    pub fn unregister(&self, name: Atom) -> Result<()> {
        let subnode = self.subnode();
        let owner = subnode.whereis(name).ok_or(Error::Badarg)?;
        let removed = self.node().with_signals(owner, |signals| {
            signals.name.take_if(|own| *own == name).map(|name| subnode.names.remove(name))
        });
        removed.flatten().ok_or(Error::Badarg)?;
        self.node().trace_relation(owner, atom!(unregister), name.into());
        Ok(())
    }
}
