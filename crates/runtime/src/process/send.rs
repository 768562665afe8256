//! Sending messages.
#![allow(unsafe_code)]

use super::{Link, Message, Peer, Process};
use crate::{Context, Node};
use purlin_term::{Atom, Error, Heap, Host, Nursery, Pid, Reference, Result, Term};
use std::cell::Cell;

/// Copying this many words costs one reduction.
const WORDS_PER_REDUCTION: usize = 16;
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

impl Node {
    /// Sends a copy of `message`, from any thread. Returns whether the receiver was alive.
    pub fn send(&'static self, to: Pid, message: Term) -> bool {
        self.process(to).map(|process| self.post(process, full_copy(to, message))).is_some()
    }

    /// Sends what `build` makes on a temporary heap. Returns whether the receiver was alive.
    pub fn send_with(&'static self, to: Pid, build: impl for<'p> FnOnce(&'p Heap) -> Term<'p>) -> bool {
        with_scratch(|heap| self.send(to, build(heap)))
    }

    #[inline]
    pub(crate) fn post(&'static self, process: &'static Process, message: Message) {
        self.schedule_woken(process.deliver(message));
    }
}

impl Context {
    /// The `!` operator. What is addressed to another node is dropped.
    #[inline]
    pub fn send(&self, destination: Term, message: Term) -> Result<()> {
        if let Some(pid) = destination.as_pid() {
            self.send_to(pid, message);
            Ok(())
        } else {
            self.send_indirectly(destination, message)
        }
    }

    #[inline]
    pub fn send_to(&self, to: Pid, message: Term) {
        let node = self.node();
        if let Some(process) = node.process(to)
            && let Some(message) = self.copy_message(to, message)
        {
            node.post(process, message);
        }
    }

    /// A killed process sends nothing, since its monitors may have fired already.
    #[inline]
    fn copy_message(&self, to: Pid, message: Term) -> Option<Message> {
        self.process().is_alive().then(|| {
            // SAFETY: each caller puts the copy in an inbox or drops it before it returns.
            let message = unsafe { Message::sharing_literals(Link::to(to), message) };
            self.charge(SEND_REDUCTIONS + message.words() / WORDS_PER_REDUCTION);
            message
        })
    }

    fn send_indirectly(&self, destination: Term, message: Term) -> Result<()> {
        if let Some(alias) = destination.as_reference() {
            self.send_to_alias(alias, message);
        } else if let Some(name) = destination.as_atom() {
            self.send_to_peer(self.subnode().whereis(name).ok_or(Error::Badarg)?, message);
        } else if let Some(port) = destination.as_port() {
            self.send_to_peer(port.into(), message);
        } else if destination.as_external().is_none() {
            let (name, node): (Atom, Atom) = destination.decode()?;
            if node == self.node().node_name().name
                && let Some(peer) = self.subnode().whereis(name)
            {
                self.send_to_peer(peer, message);
            }
        }
        Ok(())
    }

    fn send_to_peer(&self, to: Peer, message: Term) {
        match to {
            Peer::Process(pid) => self.send_to(pid, message),
            Peer::Port(port) => self.send_to_port(port, message),
        }
    }

    fn send_to_alias(&self, alias: Reference, message: Term) {
        let node = self.node();
        if let Some(to) = super::monitors::alias_owner(alias)
            && let Some(process) = node.process(to)
            && let Some(message) = self.copy_message(to, message)
        {
            // The lock is held over the delivery, so that nothing arrives once the alias has ended.
            let mut signals = process.lock();
            let Some(ended_monitor) = signals.is(to).then(|| signals.use_alias(alias.number())).flatten()
            else {
                return drop(signals);
            };
            let woken = process.deliver(message);
            drop(signals);
            node.schedule_woken(woken);
            if let Some(target) = ended_monitor {
                node.remove_watcher(target, alias.number());
            }
        }
    }
}
