//! The processes that wait to read or to write. They take turns, so that the parts of one message
//! are not mixed with those of another.

use super::{Attempt, Failure, Locked, Watched};
use crate::posix::Posix;
use crate::reactor::{INPUT, OUTPUT};
use purlin_runtime::Stored;
use purlin_term::{Atom, Pid, Reference, Term, atom};
use std::collections::VecDeque;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// Receiving and accepting.
    In,
    /// Sending and connecting.
    Out,
}

#[derive(Default)]
pub struct Lane {
    /// It is the turn of the first.
    waiters: VecDeque<Waiter>,
    /// The first has yet to get its `select` message.
    is_armed: bool,
    pub has_waited: bool,
}

struct Waiter {
    pid: Pid,
    handle: Stored,
    /// Once others wait behind it, the key under which its exit is watched.
    watch: Option<u64>,
}

impl Lane {
    pub fn len(&self) -> usize {
        self.waiters.len()
    }

    pub fn first(&self) -> Option<Pid> {
        self.waiters.front().map(|waiter| waiter.pid)
    }
}

impl Locked<'_> {
    fn lane(&mut self, direction: Direction) -> &mut Lane {
        &mut self.state.lanes[direction as usize]
    }

    /// Whether `pid` may go ahead. If not, it is queued, and gets a message with `handle` in its turn.
    pub(super) fn take_turn(&mut self, direction: Direction, pid: Pid, handle: Term) -> Attempt<bool> {
        while let Some(first) = self.lane(direction).first().filter(|&first| first != pid) {
            if self.watch_first(direction) {
                let waiters = &mut self.lane(direction).waiters;
                if waiters.iter().any(|waiter| waiter.pid == pid) {
                    return Err(Failure::Misuse);
                }
                waiters.push_back(Waiter { pid, handle: Stored::new(handle), watch: None });
                return Ok(false);
            }
            self.leave(direction, first);
        }
        Ok(true)
    }

    /// Returns false if the first waiter has exited.
    fn watch_first(&mut self, direction: Direction) -> bool {
        let socket = self.socket;
        let Some(first) = self.lane(direction).waiters.front_mut() else { return true };
        let key = *first.watch.get_or_insert_with(|| Reference::unique().number());
        socket.node.own(first.pid, key, Arc::new(Watched(socket.clone())))
    }

    /// Keeps the turn for `pid`, which has it, with no message to come.
    pub(super) fn hold(&mut self, direction: Direction, pid: Pid, handle: Term) {
        let (lane, handle) = (self.lane(direction), Stored::new(handle));
        match lane.waiters.front_mut() {
            Some(first) => first.handle = handle,
            None => lane.waiters.push_back(Waiter { pid, handle, watch: None }),
        }
        lane.is_armed = false;
    }

    /// Keeps the turn for `pid`, which gets a message at the next event.
    pub(super) fn wait(&mut self, direction: Direction, pid: Pid, handle: Term) -> Posix<()> {
        let socket = self.socket;
        let events = if direction == Direction::In { INPUT } else { OUTPUT };
        if let Some(fd) = &mut self.state.fd {
            fd.watch(socket.node, events, || Some(Arc::new(Watched(socket.clone()))))?;
        }
        self.hold(direction, pid, handle);
        let lane = self.lane(direction);
        (lane.is_armed, lane.has_waited) = (true, true);
        Ok(())
    }

    /// As `wait`, for a caller whose last system call did not find the socket exhausted.
    pub(super) fn wait_or_continue(&mut self, direction: Direction, pid: Pid, handle: Term) -> Posix<()> {
        self.wait(direction, pid, handle)?;
        self.fd().map(|fd| fd.renew())
    }

    pub(super) fn wake(&mut self, direction: Direction) {
        if std::mem::take(&mut self.lane(direction).is_armed)
            && let Some(first) = self.state.lanes[direction as usize].waiters.front()
        {
            self.notify(first.pid, atom!(select), |heap| first.handle.copy_to(heap));
        }
    }

    /// Takes `pid` out of the lane. If it had the turn, that passes on.
    pub(super) fn leave(&mut self, direction: Direction, pid: Pid) {
        let (node, lane) = (self.socket.node, self.lane(direction));
        if lane.first() != Some(pid) {
            return lane.waiters.retain(|waiter| waiter.pid != pid);
        }
        loop {
            if let Some(Waiter { pid, watch: Some(key), .. }) = self.lane(direction).waiters.pop_front() {
                node.disown(pid, key);
            }
            if self.watch_first(direction) {
                break;
            }
        }
        if direction == Direction::Out {
            (self.state.file, self.state.is_connecting) = (None, false);
        }
        let lane = self.lane(direction);
        lane.is_armed = lane.len() > 0;
        if lane.is_armed {
            self.state.fd.iter().for_each(|fd| fd.renew());
        }
    }

    /// Empties the lane, and tells each waiter but `spared` why.
    pub(super) fn abort(&mut self, direction: Direction, spared: Option<Pid>, reason: Atom) {
        self.lane(direction).is_armed = false;
        for waiter in std::mem::take(&mut self.lane(direction).waiters) {
            waiter.watch.inspect(|&key| self.socket.node.disown(waiter.pid, key));
            if Some(waiter.pid) != spared {
                self.notify(waiter.pid, atom!(abort), |heap| {
                    heap.term((waiter.handle.copy_to(heap), reason))
                });
            }
        }
    }

    /// Aborts the wait of the process that has the turn, which is starting another.
    pub(super) fn supersede(&mut self, direction: Direction) {
        let lane = &self.state.lanes[direction as usize];
        if let Some(first) = lane.waiters.front().filter(|_| lane.is_armed) {
            self.notify(first.pid, atom!(abort), |heap| {
                heap.term((first.handle.copy_to(heap), atom!(cancelled)))
            });
        }
    }

    pub(super) fn cancel(&mut self, direction: Direction, pid: Pid, handle: Term) -> Atom {
        let lane = self.lane(direction);
        let answer =
            match lane.waiters.iter().position(|waiter| waiter.pid == pid && waiter.handle.get() == handle) {
                None => return atom!(not_found),
                Some(0) if !lane.is_armed => atom!(select_sent),
                Some(_) => Atom::OK,
            };
        self.leave(direction, pid);
        answer
    }
}
