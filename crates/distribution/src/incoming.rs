//! The signals that another node sends. One that is not valid ends the connection.

use crate::cluster::Cluster;
use crate::connection::{Connection, State};
use crate::protocol::{alternate, op};
use crate::relations::{Link, Monitor};
use purlin_io::PacketSink;
use purlin_runtime::Peer;
use purlin_runtime::process::with_scratch;
use purlin_term::external::Identifier;
use purlin_term::{Error, Heap, NodeName, Nursery, Pid, Reference, Result, Term, atom};
use std::cell::Cell;
use std::sync::Arc;

pub const CORRUPT_TERM: &str = "a corrupted external term";
/// Of a control message in a log entry.
const SHOWN_BYTES: usize = 200;

thread_local! {
    /// Apart from the runtime's scratch heap, which delivering a signal needs as well.
    static HEAP: Cell<Option<Box<Heap>>> = const { Cell::new(None) };
}

/// Where a port delivers.
pub struct Inlet(pub Arc<Connection>);

impl PacketSink for Inlet {
    fn packet(&self, frame: Vec<u8>) {
        self.0.node.wait_out_pause();
        self.0.receive(&frame);
    }

    fn drained(&self) {
        self.0.update(|state| state.is_port_full = false);
    }
}

impl Connection {
    /// Acts on one frame from the other node.
    pub fn receive(self: &Arc<Self>, frame: &[u8]) {
        let mut heap = HEAP.take().unwrap_or_else(|| Box::new(Heap::with_nursery(Nursery::new())));
        let outcome = self.read(&heap, frame);
        heap.clear();
        HEAP.set(Some(heap));
        if let Err(complaint) = outcome {
            self.refuse(&complaint);
        }
    }

    /// Ends the connection, unless it has ended, because the other node has sent what `complaint` says.
    pub fn refuse(&self, complaint: &[u8]) {
        if self.peek(|state| state.controller().is_some()) {
            with_scratch(|heap| {
                let arguments = heap.list([self.name.into(), heap.binary(complaint)]);
                self.node.log_error("Closing the connection to ~p, which sent ~s~n", arguments);
            });
            Cluster::of(self.node).kill(self, atom!(killed).into());
        }
    }

    fn read(self: &Arc<Self>, heap: &Heap, frame: &[u8]) -> std::result::Result<(), Vec<u8>> {
        let mut input = self.input.lock();
        let mut packet = input.accept(frame).or(Err("a corrupted distribution header"))?;
        let terms =
            packet.as_mut().map(|packet| packet.terms(heap, self.node)).transpose().or(Err(CORRUPT_TERM))?;
        let outcome = self.update(|state| {
            state.frames_in += 1;
            let Some((control, payload)) = terms else { return Ok(()) };
            let Ok(payload) = payload.transpose() else {
                return self.defer_unreadable(control).then_some(()).ok_or(CORRUPT_TERM.into());
            };
            Delivery { connection: self, state, heap }.apply(control, payload).map_err(|_| {
                [b"an invalid distribution message: ", &control.display_up_to(SHOWN_BYTES)[..]].concat()
            })
        });
        outcome.unwrap_or(Ok(()))
    }

    /// Whether this is a send to a pid, whose corrupt message can wait for its receiver.
    fn defer_unreadable(self: &Arc<Self>, control: Term) -> bool {
        matches!(control.decode::<(u8, Term, Pid)>(), Ok((op::SEND | op::SEND_FROM, _, to)) if self.node.defer_unreadable(to, self.clone()))
    }
}

/// One signal being applied, under the connection's lock.
pub struct Delivery<'a, 'p> {
    pub connection: &'a Arc<Connection>,
    pub state: &'a mut State,
    pub heap: &'p Heap,
}

pub fn require(condition: bool) -> Result<()> {
    condition.then_some(()).ok_or(Error::Badarg)
}

fn is_of_earlier_incarnation(term: Term) -> bool {
    term.as_external().is_some_and(|external| external.node.name == NodeName::current().name)
}

/// A pid of this node, or nothing for one of an earlier incarnation.
pub fn own_pid(term: Term) -> Result<Option<Pid>> {
    require(term.as_pid().is_some() || term.is_pid() && is_of_earlier_incarnation(term))?;
    Ok(term.as_pid())
}

/// A reference of this node, or nothing for one of another.
pub fn own_reference(term: Term) -> Result<Option<Reference>> {
    require(term.is_reference()).map(|()| term.as_reference())
}

pub fn reference_key(term: Term) -> Result<Identifier> {
    Identifier::of(term).filter(|_| term.is_reference()).ok_or(Error::Badarg)
}

impl<'p> Delivery<'_, 'p> {
    fn apply(&mut self, control: Term<'p>, payload: Option<Term<'p>>) -> Result<()> {
        let node = self.connection.node;
        let (operation, fields) = control.as_tuple().and_then(<[Term]>::split_first).ok_or(Error::Badarg)?;
        let payload = payload.ok_or(Error::Badarg);
        let operation = operation.decode()?;
        if let (
            op::TRACED_SEND | op::TRACED_SEND_FROM | op::TRACED_NAMED_SEND | op::TRACED_ALIAS_SEND,
            &[.., to, token],
        ) = (operation, fields)
        {
            let named = to.as_atom().and_then(|name| node.root.whereis(name));
            node.expect_token(named.map_or(to, |peer| peer.term()), payload?, token);
        }
        match (operation, fields, payload) {
            (op::TRACED_EXIT | op::TRACED_EXIT2, &[from, to, token, reason], _)
            | (op::TRACED_PAYLOAD_EXIT | op::TRACED_PAYLOAD_EXIT2, &[from, to, token], Ok(reason)) => {
                node.expect_exit_token(from, to, reason, token)
            }
            _ => {}
        }
        match (operation, fields) {
            (op::SEND | op::SEND_FROM, &[from, to])
            | (op::TRACED_SEND | op::TRACED_SEND_FROM, &[from, to, _]) => {
                let message = require(to.is_pid()).and(payload)?;
                to.as_pid().inspect(|&to| node.send_from_remote(to, message, (self.connection.name, from)));
            }
            (op::NAMED_SEND, &[from, _, name]) | (op::TRACED_NAMED_SEND, &[from, _, name, _]) => {
                let message = require(from.is_pid()).and(payload)?;
                if let Some(Peer::Process(to)) = node.root.whereis(name.decode()?) {
                    node.send_from_remote(to, message, (self.connection.name, from));
                }
            }
            (op::ALIAS_SEND, &[_, alias]) | (op::TRACED_ALIAS_SEND, &[_, alias, _]) => {
                if let Some(alias) = own_reference(alias)? {
                    self.state.aftermath.send_to_alias(node, alias, payload?, false);
                }
            }
            (op::ALTERNATE_SIGNAL, &[flags, from, to] | &[flags, from, to, _])
                if node.config.release.priority_messages =>
            {
                self.alternate_signal(flags.decode()?, from, to, payload?)?
            }
            (op::LINK, &[from, to]) => self.link(from, to)?,
            (op::UNLINK, &[number, from, to]) => self.unlink(number, from, to)?,
            (op::UNLINK_ACK, &[number, from, to]) => {
                _ = self.remove_link(from, to, Some(number.decode()?))?
            }
            (op::EXIT, &[from, to, reason]) | (op::TRACED_EXIT, &[from, to, _, reason]) => {
                self.link_broken(from, to, reason)?;
            }
            (op::PAYLOAD_EXIT, &[from, to]) | (op::TRACED_PAYLOAD_EXIT, &[from, to, _]) => {
                self.link_broken(from, to, payload?)?;
            }
            (op::EXIT2, &[from, to, reason]) | (op::TRACED_EXIT2, &[from, to, _, reason]) => {
                self.exit(from, to, reason)?
            }
            (op::PAYLOAD_EXIT2, &[from, to]) | (op::TRACED_PAYLOAD_EXIT2, &[from, to, _]) => {
                self.exit(from, to, payload?)?
            }
            (op::MONITOR, &[watcher, target, reference]) => self.monitor(watcher, target, reference)?,
            (op::DEMONITOR, &[watcher, target, reference]) => self.demonitor(watcher, target, reference)?,
            (op::DOWN, &[target, watcher, reference, reason]) => {
                self.down(target, watcher, reference, reason)?
            }
            (op::PAYLOAD_DOWN, &[target, watcher, reference]) => {
                self.down(target, watcher, reference, payload?)?
            }
            (op::GROUP_LEADER, &[leader, of]) => {
                require(leader.is_pid() && of.is_pid())?;
                of.as_pid().map(|pid| node.set_group_leader(pid, leader));
            }
            (op::SPAWN_REQUEST, &[request, parent, leader, call, options])
            | (op::TRACED_SPAWN_REQUEST, &[request, parent, leader, call, options, _]) => {
                self.spawn([request, parent, leader, call, options], payload?, fields.get(5).copied())?;
            }
            (op::SPAWN_REPLY, &[request, parent, flags, outcome])
            | (op::TRACED_SPAWN_REPLY, &[request, parent, flags, outcome, _]) => {
                self.spawned(request, parent, flags.decode()?, outcome, fields.get(4).copied())?;
            }
            _ => return Err(Error::Badarg),
        }
        Ok(())
    }

    /// A pid of the node at the other end.
    pub fn their_pid(&self, term: Term) -> Result<Identifier> {
        require(
            term.is_pid() && term.as_external().is_some_and(|pid| pid.node.name == self.connection.name),
        )?;
        Identifier::of(term).ok_or(Error::Badarg)
    }

    fn alternate_signal(&mut self, flags: u8, from: Term, to: Term, payload: Term) -> Result<()> {
        let node = self.connection.node;
        let [has_priority, to_alias, is_exit] =
            [alternate::PRIORITY, alternate::TO_ALIAS, alternate::EXIT].map(|flag| flags & flag != 0);
        self.their_pid(from)?;
        if to_alias {
            match own_reference(to)? {
                Some(alias) if is_exit => {
                    self.state.aftermath.exit_signal_to_alias(node, from, alias, payload, has_priority)
                }
                Some(alias) => self.state.aftermath.send_to_alias(node, alias, payload, has_priority),
                None => {}
            }
        } else if is_exit {
            self.exit(from, to, payload)?;
        } else if let Some(pid) = self.addressee(to)? {
            node.send(pid, payload);
        }
        Ok(())
    }

    /// The local process that a pid or a registered name stands for.
    fn addressee(&self, to: Term) -> Result<Option<Pid>> {
        match to.as_atom() {
            Some(name) => Ok(self.connection.node.root.whereis(name).and_then(|peer| peer.term().as_pid())),
            None => own_pid(to),
        }
    }

    fn link(&mut self, from: Term, to: Term) -> Result<()> {
        let key = self.their_pid(from)?;
        match own_pid(to)?.and_then(|pid| self.connection.relations(self.state, pid)) {
            Some(relations) if relations.links.contains_key(&key) => {}
            Some(relations) => {
                relations.links.insert(key, Link::to(from));
                self.connection.node.trace_getting_linked(to.decode()?, from, true);
            }
            None => self.connection.report_end(
                self.state,
                to.as_pid(),
                op::EXIT,
                &[to, from],
                atom!(noproc).into(),
                None,
            ),
        }
        Ok(())
    }

    /// Removes a link that is active, or that awaits the answer to this unlink. Gives it and its local end.
    fn remove_link(&mut self, from: Term, to: Term, unlinking: Option<u64>) -> Result<Option<(Link, Pid)>> {
        let key = self.their_pid(from)?;
        Ok(own_pid(to)?.and_then(|pid| {
            let links = &mut self.state.processes.get_mut(&pid)?.links;
            links.get(&key).filter(|link| link.unlinking == unlinking)?;
            Some((links.remove(&key)?, pid))
        }))
    }

    fn unlink(&mut self, number: Term, from: Term, to: Term) -> Result<()> {
        require(number.decode::<u64>()? != 0)?;
        if let Some((_, pid)) = self.remove_link(from, to, None)? {
            self.connection.node.trace_getting_linked(pid.into(), from, false);
        }
        self.connection.control(self.state, to.as_pid(), op::UNLINK_ACK, &[number, to, from]);
        Ok(())
    }

    fn link_broken(&mut self, from: Term, to: Term, reason: Term) -> Result<()> {
        if let Some((link, pid)) = self.remove_link(from, to, None)? {
            self.state.aftermath.link_broken(self.connection.node, from, pid, reason, link.has_priority);
        }
        Ok(())
    }

    fn exit(&mut self, from: Term, to: Term, reason: Term) -> Result<()> {
        self.their_pid(from)?;
        if let Some(pid) = own_pid(to)? {
            self.state.aftermath.exit_signal(self.connection.node, from, pid, reason);
        }
        Ok(())
    }

    fn monitor(&mut self, watcher: Term<'p>, target: Term<'p>, reference: Term<'p>) -> Result<()> {
        self.their_pid(watcher)?;
        let key = reference_key(reference)?;
        let pid = self.addressee(target)?;
        let monitor = Monitor::new(self.heap, target, watcher, reference);
        match pid.and_then(|pid| Some((pid, self.connection.relations(self.state, pid)?))) {
            Some((pid, relations)) => {
                relations.watchers.insert(key.clone(), monitor);
                if target.is_atom() {
                    self.state.watched_by_name.insert(key, pid);
                }
            }
            None => self.connection.report_end(
                self.state,
                pid,
                op::DOWN,
                monitor.fields(),
                atom!(noproc).into(),
                None,
            ),
        }
        Ok(())
    }

    fn demonitor(&mut self, watcher: Term, target: Term, reference: Term) -> Result<()> {
        self.their_pid(watcher)?;
        let key = reference_key(reference)?;
        let pid = if target.is_atom() { self.state.watched_by_name.remove(&key) } else { own_pid(target)? };
        if let Some(relations) = pid.and_then(|pid| self.state.processes.get_mut(&pid)) {
            relations.watchers.remove(&key);
        }
        Ok(())
    }

    fn down(&mut self, target: Term, watcher: Term, reference: Term, reason: Term) -> Result<()> {
        require(target.is_atom() || target.is_pid())?;
        if let (Some(pid), Some(reference)) = (own_pid(watcher)?, own_reference(reference)?)
            && let Some(relations) = self.state.processes.get_mut(&pid)
            && relations.monitors.remove(&reference.number()).is_some()
        {
            self.connection.node.fire_monitor(pid, reference.number(), reason);
        }
        Ok(())
    }
}
