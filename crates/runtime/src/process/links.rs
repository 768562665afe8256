//! Links.
//!
//! The two halves of a link are changed one after the other. Each carries a serial number, so that an
//! unlink does not remove half of a link that the other side has made since.

use super::relations::{Kind, Peer};
use super::{Process, Signals};
use crate::Node;
use purlin_term::Reference;

impl Signals {
    /// Returns the link's serial number, and whether the link is new.
    pub(super) fn add_link(&mut self, to: Peer, serial: u64) -> (u64, bool) {
        if let Some(known) = self.relations.get(Kind::Link, to.pack()) {
            *known = serial.max(*known);
            return (*known, false);
        }
        self.relations.add(Kind::Link, to.pack(), serial);
        (serial, true)
    }

    /// Returns the link's serial number.
    fn remove_link(&mut self, to: Peer) -> Option<u64> {
        self.drop_link_priority(to);
        self.relations.remove(Kind::Link, to.pack())
    }

    pub(crate) fn links(&self) -> Vec<Peer> {
        self.relations.all(Kind::Link).map(|(peer, _)| Peer::unpack(peer)).collect()
    }
}

impl Process {
    pub fn links(&self) -> Vec<Peer> {
        self.lock().links()
    }

    pub(crate) fn is_linked_to(&self, peer: Peer) -> bool {
        self.lock().relations.get(Kind::Link, peer.pack()).is_some()
    }
}

impl Node {
    /// Links two processes or ports. Returns false if `to` is dead and no exit signal will come from it.
    pub fn link(&self, from: Peer, to: Peer) -> bool {
        if from == to {
            return true;
        }
        let add_first_half = |signals: &mut Signals| signals.add_link(to, Reference::unique().number());
        let Some((serial, is_new)) = self.with_signals(from, add_first_half) else { return true };
        if self.with_signals(to, |signals| signals.add_link(from, serial)).is_some() || !is_new {
            return true;
        }
        self.with_signals(from, |signals| signals.remove_link(to)).flatten().is_none()
    }

    /// After this, the link has no effect on `from`.
    pub fn unlink(&self, from: Peer, to: Peer) {
        let removed = self.with_signals(from, |signals| signals.remove_link(to));
        if let Some(Some(serial)) = removed {
            self.with_signals(to, |signals| {
                if signals.relations.get(Kind::Link, from.pack()).is_some_and(|known| *known <= serial) {
                    signals.remove_link(from);
                }
            });
        }
    }
}
