//! What the runtime and the distribution protocol need of each other.
//!
//! A connection keeps the links and monitors that cross it. A process keeps only a `Tie` to each
//! connection that it has used for one, so local signals pay nothing for distribution.

use super::exit::{Cause, Death};
use super::monitors::{Details, OtherHalf, alias_owner};
use super::send::ranked_copy;
use super::signals::Rare;
use super::{MonitorOptions, Peer, Process, Signals, Watched};
use crate::{Context, Node};
use purlin_term::{Atom, Heap, NodeName, Pid, Reference, Result, Term};
use smallvec::SmallVec;
use std::sync::{Arc, OnceLock};

/// The other nodes. Each method that takes a context acts for its running process.
pub trait Remote: Send + Sync {
    /// Sends to a pid, an alias or a registered name on `node`. Answers as `erlang:send/3`.
    fn send(&self, cx: &Context, node: Atom, to: Term, message: Term, options: SendOptions) -> Result<Atom>;
    /// Returns false if the pid's node cannot be reached, and so no exit signal will come.
    fn link(&self, cx: &Context, to: Term, has_priority: bool) -> bool;
    fn unlink(&self, cx: &Context, to: Term);
    fn exit(&self, cx: &Context, to: Term, reason: Term) -> Result<()>;
    fn exit_to_alias(&self, cx: &Context, to: Term, reason: Term, has_priority: bool) -> Result<()>;
    fn set_group_leader(&self, cx: &Context, of: Term, leader: Term);
    /// Monitors a pid or `{Name, Node}`. Gives nothing if its node cannot be reached.
    fn monitor(&self, cx: &Context, item: Term, options: MonitorOptions) -> Option<Reference>;
    /// The creation that a node had when it was last connected.
    fn creation(&self, node: Atom) -> Option<u32>;
    /// Keeps this node from taking the creation of `incarnation`, if it has had that name before.
    fn avoid(&self, incarnation: NodeName);
    /// The connected nodes, each with the process or port that carries its traffic.
    fn controllers(&self) -> Vec<(Atom, Peer)>;
}

#[derive(Clone, Copy, Default)]
pub struct SendOptions {
    pub no_connect: bool,
    pub no_suspend: bool,
    /// It counts only if the destination is an alias that allows it.
    pub has_priority: bool,
}

/// What holds state for a process or port, and must hear of its end. No lock is held when it is called.
pub trait Tie: Send + Sync {
    /// Called after the last message of `peer`, and before its local links and monitors fire.
    fn ended(&self, peer: Peer, reason: Term);
    /// The watcher has dropped a monitor that was added with this tie.
    fn demonitor(&self, _watcher: Pid, _number: u64) {}
    /// Sends what was held back after `Process::flush_later`.
    fn flush(&self) {}
    /// A message that was given to `Node::defer_unreadable` has been looked at.
    fn reject(&self) {}
    /// Adds the pids of other nodes that have this relation to `pid`.
    fn related<'p>(&self, _pid: Pid, _relation: Relation, _heap: &'p Heap, _found: &mut Vec<Term<'p>>) {}
}

#[derive(Clone, Copy)]
pub enum Relation {
    Linked,
    Watching,
}

#[derive(Clone, Default)]
pub(super) struct Ties(pub SmallVec<[Arc<dyn Tie>; 1]>);

/// Applies signals from another node, and puts off what may call a `Tie`, so the caller may hold a lock.
#[derive(Default)]
pub struct Aftermath {
    deaths: Vec<Death>,
    monitors: Vec<(OtherHalf, Pid, u64)>,
}

#[derive(Default)]
struct Installed(OnceLock<&'static dyn Remote>);

impl Aftermath {
    pub fn exit_signal(&mut self, node: &'static Node, from: Term, to: Pid, reason: Term) {
        self.deaths.extend(node.signal_process(from, to, reason, Cause::Request { has_priority: false }));
    }

    pub fn link_broken(
        &mut self,
        node: &'static Node,
        from: Term,
        to: Pid,
        reason: Term,
        has_priority: bool,
    ) {
        self.deaths.extend(node.signal_process(from, to, reason, Cause::RemoteLink { has_priority }));
    }

    pub fn send_to_alias(
        &mut self,
        node: &'static Node,
        alias: Reference,
        message: Term,
        wants_priority: bool,
    ) {
        let has_priority = wants_priority && node.is_priority_alias(alias);
        match node.post_to_alias(alias, |to| Some(ranked_copy(to, message, has_priority))) {
            None | Some((_, OtherHalf::Nowhere)) => {}
            Some((owner, other_half)) => self.monitors.push((other_half, owner, alias.number())),
        }
    }

    /// Does nothing unless the alias is active.
    pub fn exit_signal_to_alias(
        &mut self,
        node: &'static Node,
        from: Term,
        alias: Reference,
        reason: Term,
        wants_priority: bool,
    ) {
        let cause = Cause::Request { has_priority: wants_priority && node.is_priority_alias(alias) };
        if let Some(owner) = alias_owner(alias)
            && let Some(Some(other_half)) =
                node.with_signals(owner.into(), |signals| signals.use_alias(alias.number()))
        {
            self.monitors.push((other_half, owner, alias.number()));
            self.deaths.extend(node.signal_process(from, owner, reason, cause));
        }
    }

    /// Fires the links and monitors of what has died, and drops the monitors that replies have ended.
    pub fn finish(self, node: &'static Node) {
        self.monitors.into_iter().for_each(|(half, watcher, number)| half.remove(node, watcher, number));
        self.deaths.into_iter().for_each(|death| node.announce(Some(death)));
    }
}

impl Signals {
    pub(super) fn add_tie(&mut self, tie: Arc<dyn Tie>) {
        self.rare().ties.get_or_insert_default().0.push(tie);
    }
}

impl Rare {
    /// All that must hear of its end.
    pub fn take_ties(&mut self) -> Option<Box<Ties>> {
        if !self.unflushed.0.is_empty() {
            self.ties.get_or_insert_default().0.append(&mut self.unflushed.0);
        }
        self.ties.take()
    }
}

impl Process {
    /// Has the running process flush `tie` when it waits, blocks or uses up its time slice, so that what
    /// it sends until then takes one write. If it ends first, the tie hears of that. False if it is dead.
    pub fn flush_later(&'static self, tie: Arc<dyn Tie>) -> bool {
        let mut signals = self.lock();
        let is_alive = signals.is(self.pid());
        if is_alive {
            signals.rare().unflushed.0.push(tie);
            _ = self.notify();
        }
        is_alive
    }

    pub(crate) fn flush_output(&self) {
        let ties = self.lock().rare.as_mut().map(|rare| std::mem::take(&mut rare.unflushed));
        ties.iter().flat_map(|ties| &ties.0).for_each(|tie| tie.flush());
    }

    /// How many corrupt messages it has not looked at.
    pub fn unreadable_count(&self) -> usize {
        self.lock().rare.as_ref().map_or(0, |rare| rare.unreadable.0.len())
    }

    /// Drops those messages, and ends the connections that they came by.
    pub fn reject_unreadable(&self) {
        let ties = self.lock().rare.as_mut().map(|rare| std::mem::take(&mut rare.unreadable));
        ties.iter().flat_map(|ties| &ties.0).for_each(|tie| tie.reject());
    }

    /// The pids of other nodes that have this relation to it.
    pub fn related_remotely<'p>(&self, relation: Relation, heap: &'p Heap) -> Vec<Term<'p>> {
        let ties = self.lock().rare.as_ref().and_then(|rare| rare.ties.clone()).unwrap_or_default();
        let mut found = Vec::new();
        ties.0.iter().for_each(|tie| tie.related(self.pid(), relation, heap, &mut found));
        found
    }
}

impl Node {
    /// Absent until the node first gets a name.
    pub fn remote(&self) -> Option<&'static dyn Remote> {
        self.state::<Installed>().0.get().copied()
    }

    pub fn set_remote(&self, remote: &'static dyn Remote) {
        self.state::<Installed>().0.get_or_init(|| remote);
    }

    /// Returns false if `peer` is dead, and so the tie will hear nothing.
    pub fn tie(&self, peer: Peer, tie: Arc<dyn Tie>) -> bool {
        self.with_signals(peer, |signals| signals.add_tie(tie)).is_some()
    }

    /// A corrupt message does no harm until its receiver can look at it. False if that can now.
    pub fn defer_unreadable(&self, to: Pid, tie: Arc<dyn Tie>) -> bool {
        let defer =
            |signals: &mut Signals| signals.is_suspended().then(|| signals.rare().unreadable.0.push(tie));
        self.with_signals(to.into(), |signals| defer(signals).is_some()).unwrap_or(true)
    }

    pub fn untie(&self, peer: Peer, tie: &dyn Tie) {
        self.with_signals(peer, |signals| {
            let ties = signals.rare.as_mut()?.ties.as_mut()?;
            ties.0.retain(|other| !std::ptr::addr_eq(Arc::as_ptr(other), tie));
            Some(())
        });
    }

    /// Gives `watcher` a monitor of something on another node, which `fire_monitor` fires.
    pub fn add_remote_monitor(
        &self,
        watcher: Pid,
        number: u64,
        item: Term,
        options: MonitorOptions,
        tie: Arc<dyn Tie>,
    ) {
        let watched = Watched { kind: purlin_term::atom!(process), peer: None, item };
        self.with_signals(watcher.into(), |signals| {
            signals.add_monitor(number, watched, options);
            if let Some(Details { tie: slot, .. }) = signals.rare().monitor_details.get_mut(&number) {
                *slot = Some(tie);
            }
        });
    }
}
