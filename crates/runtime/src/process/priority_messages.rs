//! The aliases and links through which a process accepts priority messages.

use super::monitors::{Monitor, PRIORITY_ALIAS, alias_owner};
use super::relations::{Kind, Peer};
use super::{Aftermath, Process, Signals};
use crate::{Context, Node};
use purlin_term::{Host, Reference, Result, Term};

impl Signals {
    /// Returns whether the link had priority.
    #[inline]
    pub(super) fn drop_link_priority(&mut self, peer: Peer) -> bool {
        self.rare.as_mut().is_some_and(|rare| rare.priority_links.remove(&peer.pack()))
    }
}

impl Process {
    /// Whether it has an alias, link or monitor with priority.
    pub fn has_priority_source(&self) -> bool {
        let signals = self.lock();
        signals.rare.as_ref().is_some_and(|rare| !rare.priority_links.is_empty())
            || signals.relations.all(Kind::Alias).any(|(_, flags)| flags & PRIORITY_ALIAS != 0)
            || signals.relations.all(Kind::Monitor).any(|(_, monitor)| Monitor(monitor).has_priority())
    }
}

impl Context {
    /// Says whether the running process's link to `peer`, which it is about to make, has priority.
    #[inline]
    pub fn set_link_priority(&self, peer: Peer, has_priority: bool) {
        match self.own_signals() {
            Some(mut signals) if has_priority => _ = signals.rare().priority_links.insert(peer.pack()),
            Some(mut signals) => _ = signals.drop_link_priority(peer),
            None => {}
        }
    }

    /// Sends an exit signal to the owner of an alias of any node, if that is active.
    pub fn exit_signal_to_alias(&self, alias: Term, reason: Term, wants_priority: bool) -> Result<()> {
        let node = self.node();
        if let Some(alias) = alias.as_reference().filter(|_| self.process().is_alive()) {
            let mut aftermath = Aftermath::default();
            aftermath.exit_signal_to_alias(node, self.pid().into(), alias, reason, wants_priority);
            aftermath.finish(node);
        } else if let Some(remote) = node.remote()
            && alias.as_external().is_some_and(|alias| alias.node.name != node.node_name().name)
        {
            remote.exit_to_alias(self, alias, reason, wants_priority)?;
        }
        Ok(())
    }
}

impl Node {
    pub(super) fn is_priority_alias(&self, alias: Reference) -> bool {
        let flags = |signals: &mut Signals| signals.relations.get(Kind::Alias, alias.number()).copied();
        let flags = alias_owner(alias).and_then(|owner| self.with_signals(owner.into(), flags)?);
        flags.is_some_and(|flags| flags & PRIORITY_ALIAS != 0)
    }
}
