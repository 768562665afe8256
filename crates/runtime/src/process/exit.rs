//! Exit signals, and the end of a process or port.
//!
//! Whoever ends a process also frees its name and what it owns, and then fires its links and monitors.
//! One case differs: a victim that is running Erlang code fires them itself at its next safe point,
//! because they must follow the last message that it sends.

use super::monitors::Monitor;
use super::relations::{Kind, Peer, Relations};
use super::remote::Ties;
use super::send::{ranked_copy, with_scratch};
use super::signals::Rare;
use super::slot::Roused;
use super::{Process, Signals, table};
use crate::sync::Guard;
use crate::trace::Watch;
use crate::{Context, Node, Stored, Subnode};
use purlin_term::{Heap, Pid, PortId, Term, atom};
use std::sync::Arc;

/// Something that a process owns, such as a table.
pub trait Owned: Send + Sync {
    /// Called on any thread, before the owner's links and monitors fire.
    fn owner_exited(self: Arc<Self>, node: &'static Node, owner: Pid);

    /// What `monitored_by` shows, if it stands for a monitor.
    fn watcher<'p>(&self, _heap: &'p Heap) -> Option<Term<'p>> {
        None
    }
}

/// The links and monitors of a dead process or port, which are still to fire.
pub(super) struct Death {
    peer: Peer,
    reason: Stored,
    relations: Relations,
    ties: Option<Box<Ties>>,
}

/// Why an exit signal is sent.
#[derive(Clone, Copy)]
pub(super) enum Cause {
    Link(Peer),
    /// A link that a connection has kept.
    RemoteLink {
        has_priority: bool,
    },
    Request {
        has_priority: bool,
    },
}

impl Signals {
    fn end(&mut self, peer: Peer, reason: Stored, subnode: &Subnode) -> (Death, Option<Box<Rare>>) {
        self.mark_dead();
        if let Some(name) = self.name.take() {
            subnode.names.remove(name);
        }
        let ties = self.rare.as_mut().and_then(|rare| rare.take_ties());
        (Death { peer, reason, relations: std::mem::take(&mut self.relations), ties }, self.rare.take())
    }
}

impl Node {
    /// Makes `pid` the owner of `resource`, in place of any other with this key. False if it is dead.
    pub fn own(&self, pid: Pid, key: u64, resource: Arc<dyn Owned>) -> bool {
        let mut resource = Some(resource);
        let add = |signals: &mut Signals| {
            resource.take().map(|resource| signals.rare().owned.insert(key, resource))
        };
        self.with_signals(pid.into(), add).is_some()
    }

    pub fn disown(&self, pid: Pid, key: u64) {
        self.with_signals(pid.into(), |signals| signals.rare.as_mut()?.owned.remove(&key));
    }

    /// As `exit/2` from `from`: `kill` cannot be trapped, and `normal` ends no process.
    pub fn exit_signal(&'static self, from: Term, to: Peer, reason: Term) {
        self.announce(self.signal(from, to, reason, Cause::Request { has_priority: false }));
    }

    /// Ends a process or port with exactly this reason, whether or not it traps exits.
    pub fn terminate(&'static self, victim: Peer, reason: Term) {
        self.announce(match victim {
            Peer::Process(pid) => {
                let reason = Stored::new(reason);
                self.lock_process(pid).and_then(|(process, signals)| self.kill(process, signals, reason))
            }
            Peer::Port(port) => self.end_port(port, reason),
        });
    }

    fn signal(&'static self, from: Term, to: Peer, reason: Term, cause: Cause) -> Option<Death> {
        match to {
            Peer::Process(pid) => self.signal_process(from, pid, reason, cause),
            Peer::Port(port) => self.signal_port(port, reason, cause),
        }
    }

    pub(super) fn signal_process(
        &'static self,
        from: Term,
        to: Pid,
        reason: Term,
        cause: Cause,
    ) -> Option<Death> {
        let (process, mut signals) = self.lock_process(to)?;
        let has_priority = match cause {
            Cause::Link(peer) => {
                signals.relations.remove(Kind::Link, peer.pack())?;
                signals.drop_link_priority(peer)
            }
            Cause::Request { .. } if reason == atom!(kill) => {
                return self.kill(process, signals, atom!(killed).into());
            }
            Cause::Request { has_priority } | Cause::RemoteLink { has_priority } => has_priority,
        };
        let trace_unlinking = || {
            if process.is_watched(Watch::LIFE) && !matches!(cause, Cause::Request { .. }) {
                self.trace_relation(to.into(), atom!(getting_unlinked), from);
            }
        };
        if signals.trap_exit {
            let message =
                with_scratch(|heap| ranked_copy(to, heap.term((atom!("EXIT"), from, reason)), has_priority));
            let woken = process.deliver(message);
            drop(signals);
            trace_unlinking();
            self.schedule_woken(woken);
            None
        } else if reason == atom!(normal) {
            drop(signals);
            trace_unlinking();
            None
        } else {
            self.kill(process, signals, Stored::new(reason))
        }
    }

    fn signal_port(&'static self, to: PortId, reason: Term, cause: Cause) -> Option<Death> {
        if let Cause::Link(peer) = cause {
            let port = self.port(to)?;
            port.lock().relations.remove(Kind::Link, peer.pack())?;
            if reason == atom!(normal) && peer != port.connected().into() {
                return None;
            }
        }
        if reason == atom!(kill) {
            self.port(to)?.mark_killed();
            return self.end_port(to, atom!(killed).into());
        }
        self.end_port(to, reason)
    }

    fn end_port(&'static self, id: PortId, reason: Term) -> Option<Death> {
        let port = self.port(id)?;
        let mut signals = port.lock();
        let name = signals.name;
        let (death, _) =
            signals.is(id).then(|| signals.end(id.into(), Stored::new(reason), port.subnode()))?;
        drop(signals);
        self.trace_port_end(id, reason, name);
        port.release();
        Some(death)
    }

    /// Marks a process dead, and frees its pid, its name and what it owns.
    #[inline]
    fn end_process(
        &'static self,
        process: &'static Process,
        mut signals: Guard<Signals>,
        reason: Stored,
    ) -> Death {
        let (pid, name) = (process.pid(), signals.name);
        let (death, rare) = signals.end(pid.into(), reason, process.subnode());
        process.mark_dead();
        let is_system = signals.is_system;
        drop(signals);
        if is_system {
            self.lose_system_process(pid, death.reason.get());
        }
        if process.is_watched(Watch::LIFE) {
            let is_sensitive = rare.as_ref().is_some_and(|rare| rare.settings.sensitive);
            self.trace_exit(pid, death.reason.get(), name, is_sensitive);
        }
        self.processes.release(pid);
        if let Some(rare) = rare {
            rare.owned.into_values().for_each(|resource| resource.owner_exited(self, pid));
        }
        death
    }

    /// Ends a process from outside. Returns its death unless its own thread is to announce it.
    fn kill(
        &'static self,
        process: &'static Process,
        mut signals: Guard<Signals>,
        reason: Stored,
    ) -> Option<Death> {
        let pid = process.pid();
        let parked = signals.rare.as_mut().and_then(|rare| rare.parked.take());
        let death = self.end_process(process, signals, reason);
        let mut signals = process.lock();
        if process.pid() != pid {
            return Some(death);
        }
        match parked.map_or_else(|| process.rouse(&mut signals), Roused::Woken) {
            Roused::Running => {
                signals.rare().death = Some(death);
                return None;
            }
            Roused::Held => {}
            Roused::Woken(runnable) => {
                drop(signals);
                process.timeout.disarm(self, pid);
                runnable.discard();
                self.recycle_killed(process);
            }
        }
        Some(death)
    }

    fn recycle_killed(&self, process: &'static Process) {
        table::recycle(process);
    }

    /// Finishes a killed process that this thread runs, once its heap half is gone.
    pub(crate) fn bury(&'static self, process: &'static Process) {
        process.timeout.disarm(self, process.pid());
        let mut signals = process.lock();
        let rare = signals.rare.take();
        process.vacate();
        drop(signals);
        self.recycle_killed(process);
        self.announce(rare.and_then(|rare| rare.death));
    }

    /// Announces the death of the running process, if a killer has left that to this thread.
    pub(crate) fn announce_if_killed(&'static self, process: &'static Process) {
        let death = process.lock().rare.as_mut().and_then(|rare| rare.death.take());
        self.announce(death);
    }

    /// Fires links and monitors, and those of everything that dies of it.
    #[inline]
    pub(super) fn announce(&'static self, mut death: Option<Death>) {
        let mut pending = Vec::new();
        while let Some(Death { peer, reason, relations, ties }) = death {
            if let Some(ties) = ties {
                ties.0.iter().for_each(|tie| tie.ended(peer, reason.get()));
            }
            if !relations.is_empty() {
                self.fire(peer, reason.get(), &relations, &mut pending);
            }
            death = pending.pop();
        }
    }

    fn fire(&'static self, dead: Peer, reason: Term, relations: &Relations, deaths: &mut Vec<Death>) {
        relations.all(Kind::Suspension).for_each(|(pid, _)| self.release_suspended(Pid(pid)));
        relations.all(Kind::Monitor).for_each(|(number, monitor)| {
            if let Some(target) = Monitor(monitor).target() {
                self.remove_watcher(target, number);
            }
        });
        relations.all(Kind::Link).for_each(|(peer, _)| {
            deaths.extend(self.signal(dead.term(), Peer::unpack(peer), reason, Cause::Link(dead)));
        });
        relations
            .all(Kind::Watcher)
            .for_each(|(number, watcher)| self.fire_monitor(Pid(watcher), number, reason));
    }
}

impl Context {
    /// Ends the running process, which leaves this thread with none.
    pub(crate) fn end_running(&mut self, reason: Stored) {
        let (node, process) = (self.node(), self.process());
        if process.is_watched(Watch::TOKENS) {
            self.bequeath_token(reason.get());
        }
        let death = self.own_signals().map(|signals| node.end_process(process, signals, reason));
        self.discard();
        if death.is_none() {
            return node.bury(process);
        }
        process.timeout.disarm(node, process.pid());
        process.vacate();
        table::recycle(process);
        node.announce(death);
    }

    /// Makes a signal that the running process has just caused for itself act before it goes on.
    #[inline]
    pub fn heed_signals(&self) {
        if self.process().is_notified() {
            self.interrupt();
        }
    }
}
