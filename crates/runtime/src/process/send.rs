//! Sending messages.
#![allow(unsafe_code)]

use super::monitors::{OtherHalf, alias_owner};
use super::{Link, Message, Peer, Process, SendOptions};
use crate::trace::Watch;
use crate::{Context, Node};
use purlin_term::{Atom, Error, Heap, Host, Nursery, Pid, Reference, Result, Term, Work, atom};
use std::cell::Cell;

const SEND_REDUCTIONS: usize = 4;

thread_local!(static SCRATCH: Cell<Option<Box<Heap>>> = const { Cell::new(None) });

/// Lends a heap for terms that are built only to be copied. It allocates no memory for small ones.
#[inline]
pub fn with_scratch<T>(with: impl FnOnce(&Heap) -> T) -> T {
    let mut heap = SCRATCH.take().unwrap_or_else(|| Box::new(Heap::with_nursery(Nursery::new())));
    let result = with(&heap);
    heap.clear();
    SCRATCH.set(Some(heap));
    result
}

/// A message that depends on nothing else.
#[inline]
pub(super) fn full_copy(to: Pid, term: Term) -> Message {
    Message::with_header(Link::to(to), term)
}

/// As `full_copy`, for a message that may have priority.
#[inline]
pub(super) fn ranked_copy(to: Pid, term: Term, has_priority: bool) -> Message {
    Message::with_header(Link::ranked(to, has_priority), term)
}

impl Node {
    /// Sends a copy of `message`, from any thread. Returns whether the receiver was alive.
    pub fn send(&'static self, to: Pid, message: Term) -> bool {
        let Some(process) = self.process(to) else { return false };
        self.trace_runtime_message(process, message);
        self.post(process, full_copy(to, message));
        true
    }

    /// Sends what `build` makes on a temporary heap. Returns whether the receiver was alive.
    pub fn send_with(&'static self, to: Pid, build: impl for<'p> FnOnce(&'p Heap) -> Term<'p>) -> bool {
        with_scratch(|heap| self.send(to, build(heap)))
    }

    /// Gives the alias's owner, and what is left of a monitor that the message has ended.
    #[inline]
    pub(super) fn post_to_alias(
        &'static self,
        alias: Reference,
        copy: impl FnOnce(Pid) -> Option<Message>,
    ) -> Option<(Pid, OtherHalf)> {
        let to = alias_owner(alias)?;
        let (process, message) = (self.process(to)?, copy(to)?);
        // The lock is held over the delivery, so that nothing arrives once the alias has ended.
        let mut signals = process.lock();
        let other_half = signals.is(to).then(|| signals.use_alias(alias.number()))??;
        let woken = process.deliver(message);
        drop(signals);
        self.schedule_woken(woken);
        Some((to, other_half))
    }

    #[inline]
    pub(crate) fn post(&'static self, process: &'static Process, message: Message) {
        self.schedule_woken(process.deliver(message));
    }
}

impl Context {
    /// The `!` operator.
    #[inline]
    pub fn send(&self, destination: Term, message: Term) -> Result<()> {
        if let Some(pid) = destination.as_pid()
            && !self.process().is_watched(Watch::SENDS)
        {
            self.send_to(pid, message);
            Ok(())
        } else {
            self.send_with_options(destination, message, SendOptions::default()).map(drop)
        }
    }

    #[inline]
    pub fn send_to(&self, to: Pid, message: Term) {
        let node = self.node();
        if let Some(process) = node.process(to)
            && let Some(message) = self.copy_message(Link::to(to), message)
        {
            node.post(process, message);
        }
    }

    /// A killed process sends nothing, since its monitors may have fired already.
    #[inline]
    fn copy_message(&self, header: Link, message: Term) -> Option<Message> {
        self.process().is_alive().then(|| {
            // SAFETY: each caller puts the copy in an inbox or drops it before it returns.
            let message = unsafe { Message::sharing_literals(header, message) };
            self.charge(SEND_REDUCTIONS + Work::Trace.reductions(message.words()));
            message
        })
    }

    /// As `erlang:send/3`.
    pub fn send_with_options(&self, destination: Term, message: Term, options: SendOptions) -> Result<Atom> {
        if options.no_suspend && self.would_wait_for_port(destination, message) {
            return Ok(atom!(nosuspend));
        }
        if self.process().is_watched(Watch::SENDS) {
            self.trace_send(destination, message);
        }
        if let Some(pid) = destination.as_pid() {
            self.send_to(pid, message);
        } else if let Some(alias) = destination.as_reference() {
            self.send_to_alias(alias, message, options.has_priority && self.node().is_priority_alias(alias));
        } else if let Some(name) = destination.as_atom() {
            self.send_to_peer(self.subnode().whereis(name).ok_or(Error::Badarg)?, message);
        } else if let Some(port) = destination.as_port() {
            self.send_to_peer(port.into(), message);
        } else {
            return self.send_by_node(destination, message, options);
        }
        Ok(Atom::OK)
    }

    fn send_by_node(&self, destination: Term, message: Term, options: SendOptions) -> Result<Atom> {
        let (node, here) = (self.node(), self.node().node_name());
        let external = destination.as_external();
        let (to, there) = match external {
            Some(external) => (destination, external.node.name),
            None => destination.decode::<(Atom, Atom)>().map(|(name, there)| (name.into(), there))?,
        };
        if there != here.name {
            return match node.remote() {
                _ if to.is_port() => Err(Error::Badarg),
                Some(remote) => remote.send(self, there, to, message, options),
                None => Ok(if options.no_connect { atom!(noconnect) } else { Atom::OK }),
            };
        }
        if let Some(peer) = to.as_atom().and_then(|name| self.subnode().whereis(name)) {
            self.send_to_peer(peer, message);
        } else if let Some(old) = external.filter(|_| !to.is_reference()) {
            let format = "Discarding message ~p from ~p to ~p in an old incarnation (~b) of this node (~b)~n";
            let creations = [old.node.creation, here.creation].map(|creation| self.term(creation));
            node.log_error(format, self.list([message, self.pid().into(), to].into_iter().chain(creations)));
        }
        Ok(Atom::OK)
    }

    fn send_to_peer(&self, to: Peer, message: Term) {
        match to {
            Peer::Process(pid) => self.send_to(pid, message),
            Peer::Port(port) => self.send_to_port(port, message),
        }
    }

    fn send_to_alias(&self, alias: Reference, message: Term, has_priority: bool) {
        let copy = |to| self.copy_message(Link::ranked(to, has_priority), message);
        if let Some((to, other_half)) = self.node().post_to_alias(alias, copy) {
            other_half.remove(self.node(), to, alias.number());
        }
    }
}
