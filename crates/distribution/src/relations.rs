//! The links and monitors that cross a connection, and what becomes of them when one side ends.

use crate::cluster::Cluster;
use crate::connection::{Connection, State};
use crate::incoming::CORRUPT_TERM;
use crate::protocol::op;
use crate::spawn::Request;
use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use purlin_runtime::process::{Aftermath, Relation, Tie};
use purlin_runtime::{Peer, Process, Stored};
use purlin_term::external::{self, EncodeOptions, Identifier};
use purlin_term::{Heap, Pid, Term, atom};
use std::sync::Arc;

/// What one local process has across one connection.
#[derive(Default)]
pub struct Relations {
    /// By the other pid.
    pub links: HashMap<Identifier, Link>,
    /// Its own monitors, by the number of their reference.
    pub monitors: HashMap<u64, Monitor>,
    /// The monitors on it, by their reference.
    pub watchers: HashMap<Identifier, Monitor>,
    /// Its spawn requests that await a reply, by the number of their reference.
    pub requests: HashMap<u64, Request>,
    /// How many times it has called `monitor_node`.
    pub node_monitors: usize,
}

pub struct Link {
    pub other: Stored,
    /// The number of an unlink signal that awaits its answer. The link has no effect meanwhile.
    pub unlinking: Option<u64>,
    /// Whether the exit message that it gives the local process is a priority message.
    pub has_priority: bool,
}

/// The fields of the signal that ends a monitor: `DEMONITOR` from a watcher, `DOWN` from its target.
/// The three share one allocation.
pub struct Monitor(Stored);

impl Monitor {
    /// `own` and `other` are the local and the remote side. A target may be a name.
    pub fn new<'p>(heap: &'p Heap, own: Term<'p>, other: Term<'p>, reference: Term<'p>) -> Monitor {
        Monitor(Stored::new(heap.tuple(&[own, other, reference])))
    }

    pub fn fields(&self) -> &[Term<'_>] {
        self.0.get().as_tuple().unwrap_or_default()
    }
}

impl Link {
    pub fn to(other: Term) -> Link {
        Link { other: Stored::new(other), unlinking: None, has_priority: false }
    }
}

impl Connection {
    /// The relations of a process, which is tied to the connection from now on. Nothing if it is dead.
    pub fn relations<'s>(self: &Arc<Self>, state: &'s mut State, pid: Pid) -> Option<&'s mut Relations> {
        match state.processes.entry(pid) {
            Entry::Occupied(entry) => Some(entry.into_mut()),
            Entry::Vacant(entry) => {
                self.node.tie(pid.into(), self.clone()).then(|| entry.insert(Relations::default()))
            }
        }
    }

    /// Tells a process that the connection is lost.
    pub fn break_relations(&self, pid: Pid, relations: Relations, aftermath: &mut Aftermath) {
        let (node, reason) = (self.node, atom!(noconnection).into());
        node.untie(pid.into(), self);
        for link in relations.links.values().filter(|link| link.unlinking.is_none()) {
            aftermath.link_broken(node, link.other.get(), pid, reason, link.has_priority);
        }
        relations.monitors.into_keys().for_each(|number| node.fire_monitor(pid, number, reason));
        relations.requests.values().for_each(|request| request.reply(node, pid, reason));
        for _ in 0..relations.node_monitors {
            node.send_with(pid, |heap| heap.term((atom!(nodedown), self.name)));
        }
    }

    /// The bytes of a reason, so that many signals of it take no more time or memory than one.
    fn encode_to_share<'p>(&self, heap: &'p Heap, reason: Term) -> Option<Term<'p>> {
        let bytes = external::encode(reason, self.node, EncodeOptions::default()).ok()?;
        bytes.split_first().map(|(_version, bare)| heap.binary(bare))
    }

    fn process_ended(&self, state: &mut State, pid: Pid, reason: Term) {
        let Some(relations) = state.processes.remove(&pid) else { return };
        relations
            .monitors
            .values()
            .for_each(|monitor| self.control(state, Some(pid), op::DEMONITOR, monitor.fields()));
        let heap = Heap::new();
        let is_shared = relations.links.len() + relations.watchers.len() > 1;
        let encoded = is_shared.then(|| self.encode_to_share(&heap, reason)).flatten();
        for link in relations.links.values().filter(|link| link.unlinking.is_none()) {
            self.report_end(state, Some(pid), op::EXIT, &[pid.into(), link.other.get()], reason, encoded);
        }
        for (reference, monitor) in &relations.watchers {
            state.watched_by_name.remove(reference);
            self.report_end(state, Some(pid), op::DOWN, monitor.fields(), reason, encoded);
        }
        if !relations.links.is_empty() || !relations.watchers.is_empty() {
            self.report_if_held_up(state, pid);
        }
        state.orphans.extend(relations.requests.into_keys().map(|number| (number, Stored::new(reason))));
    }
}

impl Tie for Connection {
    fn ended(&self, peer: Peer, reason: Term) {
        let is_controller = self.update(|state| {
            if let Peer::Process(pid) = peer {
                self.process_ended(state, pid, reason);
            }
            state.controller() == Some(peer)
        });
        if is_controller == Some(true) {
            let reason = match (peer, reason.as_array()) {
                (Peer::Process(_), Some([tag, cause])) if tag == atom!(shutdown) => cause,
                _ => reason,
            };
            let reason = if reason == atom!(normal) { atom!(connection_closed).into() } else { reason };
            Cluster::of(self.node).close(self, reason);
        }
    }

    fn flush(&self) {
        self.update(|state| state.flusher = None);
    }

    fn reject(&self) {
        self.refuse(CORRUPT_TERM.as_bytes());
    }

    fn demonitor(&self, watcher: Pid, number: u64) {
        self.update_for(Process::current().filter(|running| running.pid() == watcher), |state| {
            let monitor = state.processes.get_mut(&watcher)?.monitors.remove(&number)?;
            self.control(state, Some(watcher), op::DEMONITOR, monitor.fields());
            Some(())
        });
    }

    fn related<'p>(&self, pid: Pid, relation: Relation, heap: &'p Heap, found: &mut Vec<Term<'p>>) {
        self.peek(|state| {
            let Some(relations) = state.processes.get(&pid) else { return };
            match relation {
                Relation::Linked => {
                    let active = relations.links.values().filter(|link| link.unlinking.is_none());
                    found.extend(active.map(|link| link.other.copy_to(heap)));
                }
                Relation::Watching => {
                    let watchers = relations.watchers.values().filter_map(|monitor| monitor.fields().get(1));
                    found.extend(watchers.map(|&watcher| heap.copy(watcher)));
                }
            }
        });
    }
}
