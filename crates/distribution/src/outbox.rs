//! The order in which signals leave for one node.
//!
//! It is the order in which they were sent, but for a bulk message: one that is larger than the whole
//! buffer, and whose sender waits for it. The signals of other senders pass between its fragments.

use crate::packet::{Frame, Framer, Packet};
use crate::protocol::FRAGMENT_BYTES;
use hashbrown::HashMap;
use purlin_term::Pid;
use std::collections::VecDeque;

/// How many bulk messages take turns. The other node holds a part of each.
const BULK_AT_ONCE: usize = 4;

/// A packet, and its sender if it is a bulk message.
type Queued = (Packet, Option<Pid>);

#[derive(Default)]
pub struct Outbox {
    queue: VecDeque<Queued>,
    /// The bulk messages that have reached the front of the queue.
    bulk: VecDeque<Queued>,
    /// By the sender of each bulk message: its later signals, which must not pass that.
    held: HashMap<Pid, VecDeque<Queued>>,
    ordinary_bytes: usize,
    bulk_bytes: usize,
    /// Since the last fragment of a bulk message.
    passed_bytes: usize,
    /// Set when a bulk message has left.
    pub has_freed_sender: bool,
    pub frames_out: u64,
    framer: Framer,
}

impl Outbox {
    pub fn bytes(&self) -> usize {
        self.ordinary_bytes + self.bulk_bytes
    }

    /// What counts against the buffer's limit.
    pub fn ordinary_bytes(&self) -> usize {
        self.ordinary_bytes
    }

    pub fn has_bulk_of(&self, sender: Pid) -> bool {
        self.bulk_bytes > 0 && self.held.contains_key(&sender)
    }

    pub fn push(&mut self, sender: Option<Pid>, packet: Packet, is_bulk: bool) {
        let owner = sender.filter(|_| is_bulk);
        *self.bytes_of(owner) += packet.size();
        match sender.filter(|_| self.bulk_bytes > 0).and_then(|sender| self.held.get_mut(&sender)) {
            Some(held) => held.push_back((packet, owner)),
            None => {
                self.held.extend(owner.map(|owner| (owner, VecDeque::new())));
                self.queue.push_back((packet, owner));
            }
        }
    }

    fn bytes_of(&mut self, owner: Option<Pid>) -> &mut usize {
        if owner.is_some() { &mut self.bulk_bytes } else { &mut self.ordinary_bytes }
    }

    /// The next frame for a node with these flags.
    pub fn take(&mut self, flags: u64) -> Option<Frame> {
        loop {
            while let Some(bulk) = self.queue.pop_front_if(|(_, owner)| owner.is_some()) {
                self.bulk.push_back(bulk);
            }
            let is_bulk =
                !self.bulk.is_empty() && (self.queue.is_empty() || self.passed_bytes >= FRAGMENT_BYTES);
            let from = if is_bulk { &mut self.bulk } else { &mut self.queue };
            let (packet, owner) = from.front_mut()?;
            let (before, frame, left, owner) =
                (packet.size(), self.framer.next(packet, flags), packet.size(), *owner);
            if left == 0 {
                from.pop_front();
                owner.inspect(|&owner| self.release(owner));
            } else if is_bulk {
                (1..from.len().min(BULK_AT_ONCE)).for_each(|at| from.swap(at - 1, at));
            }
            *self.bytes_of(owner) = *self.bytes_of(owner) + left - before;
            self.passed_bytes = if is_bulk { 0 } else { self.passed_bytes + before - left };
            if frame.is_some() {
                self.frames_out += 1;
                return frame;
            }
        }
    }

    /// Queues what `sender` has sent since its bulk message, up to its next one.
    fn release(&mut self, sender: Pid) {
        let Some(mut held) = self.held.remove(&sender) else { return };
        while let Some((packet, owner)) = held.pop_front() {
            self.queue.push_back((packet, owner));
            if owner.is_some() {
                self.held.insert(sender, held);
                return;
            }
        }
        self.has_freed_sender = true;
    }
}
