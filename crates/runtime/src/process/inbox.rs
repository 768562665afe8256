//! A process's incoming messages and its scheduling state, in one word.
//!
//! The word is the top of a stack of messages, with the state in its low bits. So the one atomic
//! operation that adds a message also tells the sender that it must wake the receiver, and the one that
//! marks a process as running also fetches its messages.
#![allow(unsafe_code)]

use crate::sync::AtomicUsize;
use purlin_term::{OwnedTerm, Pid};
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

const STATE: usize = 3;
/// Something other than a message needs the process's attention.
const NOTICE: usize = 4;
const FLAGS: usize = STATE | NOTICE;

/// Set beside the receiver's pid in a priority message.
const PRIORITY: u64 = 1 << 63;
/// Set there in a note to the receiver's tracing, which keeps its place among the messages but is none.
const NOTE: u64 = 1 << 62;

/// The header of a message.
#[derive(Clone, Copy)]
#[repr(align(8))]
pub struct Link {
    next: usize,
    /// Inboxes are reused, so a message that arrives after its receiver's end must be told apart.
    to: Pid,
}

pub type Message = OwnedTerm<Link>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Some thread answers for the process, but it runs no Erlang code: it is queued, suspended or in
    /// a long call.
    Held = 0,
    Running = 1,
    /// Whoever ends this state must schedule the process.
    Asleep = 2,
    Closed = 3,
}

pub struct Inbox {
    word: AtomicUsize,
    /// Messages that `start` fetched, newest first. Only the process's own thread uses it.
    fetched: AtomicUsize,
}

/// Messages taken from an inbox, oldest first.
pub struct Messages {
    first: usize,
    to: Pid,
}

impl Link {
    #[inline]
    pub fn to(pid: Pid) -> Link {
        Link { next: 0, to: pid }
    }

    /// As `to`, for a message that may have priority.
    #[inline]
    pub fn ranked(pid: Pid, has_priority: bool) -> Link {
        Link::to(Pid(pid.0 | if has_priority { PRIORITY } else { 0 }))
    }

    pub(crate) fn note(pid: Pid) -> Link {
        Link::to(Pid(pid.0 | NOTE))
    }

    pub(crate) fn is_note(&self) -> bool {
        self.to.0 & NOTE != 0
    }

    #[inline]
    pub fn has_priority(&self) -> bool {
        self.to.0 & PRIORITY != 0
    }
}

#[inline]
fn state(word: usize) -> State {
    match word & STATE {
        0 => State::Held,
        1 => State::Running,
        2 => State::Asleep,
        _ => State::Closed,
    }
}

#[inline]
fn awakened(word: usize) -> usize {
    if state(word) == State::Asleep { word & !STATE } else { word }
}

impl Inbox {
    pub fn closed() -> Inbox {
        Inbox { word: AtomicUsize::new(State::Closed as usize), fetched: AtomicUsize::new(0) }
    }

    /// Opens a closed inbox. The caller holds the process.
    #[inline]
    pub fn open(&self) {
        self.word.store(State::Held as usize, Release);
    }

    /// Adds a message. Returns whether that woke the process, which the caller then holds.
    #[inline]
    #[must_use]
    pub fn push(&self, message: Message) -> bool {
        let link = message.into_raw();
        let mut word = self.word.load(Relaxed);
        while state(word) != State::Closed {
            // SAFETY: the message is this thread's until the exchange succeeds.
            unsafe { (*link.as_ptr()).next = word & !FLAGS };
            let pushed = link.as_ptr() as usize | awakened(word) & FLAGS;
            match self.word.compare_exchange(word, pushed, AcqRel, Relaxed) {
                Ok(_) => return state(word) == State::Asleep,
                Err(changed) => word = changed,
            }
        }
        // SAFETY: it came from `into_raw` above, and was not published.
        drop(unsafe { Message::from_raw(link) });
        false
    }

    /// Asks for the process's attention, and returns its former state. If that is `Asleep`, the caller
    /// now holds the process.
    #[must_use]
    pub fn notify(&self) -> State {
        let notice = |word| (state(word) != State::Closed).then(|| awakened(word) | NOTICE);
        self.word.fetch_update(AcqRel, Acquire, notice).map_or(State::Closed, state)
    }

    pub fn state(&self) -> State {
        state(self.word.load(Acquire))
    }

    #[inline]
    pub fn is_notified(&self) -> bool {
        self.word.load(Relaxed) & NOTICE != 0
    }

    /// The holder calls this before it looks at what the notice was for.
    pub fn clear_notice(&self) {
        self.word.fetch_and(!NOTICE, AcqRel);
    }

    /// Whether there is a message or a notice.
    #[inline]
    pub fn has_news(&self) -> bool {
        self.word.load(Relaxed) & !STATE | self.fetched.load(Relaxed) != 0
    }

    /// From `Held` to `Running`. Returns whether there is a notice.
    ///
    /// # Safety
    /// Only the holder of the process may call this.
    #[inline]
    pub unsafe fn start(&self) -> bool {
        if self.fetched.load(Relaxed) != 0 {
            return self.resume();
        }
        let running = |word| Some(word & NOTICE | State::Running as usize);
        let (Ok(word) | Err(word)) = self.word.fetch_update(AcqRel, Relaxed, running);
        self.fetched.store(word & !FLAGS, Relaxed);
        word & NOTICE != 0
    }

    /// From `Running` to `Held`. Returns whether there is a notice.
    #[inline]
    pub fn pause(&self) -> bool {
        self.word.fetch_sub(State::Running as usize, AcqRel) & NOTICE != 0
    }

    /// Undoes `pause`. Returns whether there is a notice.
    #[inline]
    pub fn resume(&self) -> bool {
        self.word.fetch_add(State::Running as usize, AcqRel) & NOTICE != 0
    }

    /// From `Running` to `Asleep`, unless there is news. On success the caller gives up the process.
    #[inline]
    #[must_use]
    pub fn sleep(&self) -> bool {
        let (running, asleep) = (State::Running as usize, State::Asleep as usize);
        self.fetched.load(Relaxed) == 0
            && self.word.compare_exchange(running, asleep, Release, Relaxed).is_ok()
    }

    /// Takes the messages that are addressed to `pid`.
    ///
    /// # Safety
    /// Only the holder of the process may call this.
    #[inline]
    pub unsafe fn take(&self, pid: Pid) -> Messages {
        let mut newest = self.word.load(Relaxed) & !FLAGS;
        if newest != 0 {
            newest = self.word.fetch_and(FLAGS, AcqRel) & !FLAGS;
        }
        // SAFETY: the exchange detached the stack, and the caller is the holder.
        unsafe { self.in_order(newest, pid) }
    }

    /// Drops all messages, and any that come later.
    ///
    /// # Safety
    /// Only the holder of the process may call this.
    pub unsafe fn close(&self) {
        let newest = self.word.swap(State::Closed as usize, AcqRel) & !FLAGS;
        // SAFETY: the exchange detached the stack, and the caller is the holder.
        drop(unsafe { self.in_order(newest, Pid(0)) });
    }

    /// # Safety
    /// The caller must be the holder, and own the stack that starts at `newest`.
    #[inline]
    unsafe fn in_order(&self, newest: usize, to: Pid) -> Messages {
        let fetched = self.fetched.load(Relaxed);
        self.fetched.store(0, Relaxed);
        let mut first = 0;
        for mut top in [newest, fetched] {
            while top != 0 {
                // SAFETY: both stacks are the caller's, and each link is a live message.
                let below = unsafe { std::mem::replace(&mut (*(top as *mut Link)).next, first) };
                (first, top) = (top, below);
            }
        }
        Messages { first, to }
    }
}

impl Messages {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.first == 0
    }

    /// Shows `look` each message and note in order, and keeps them all.
    pub fn inspect_all(&self, mut look: impl FnMut(&Message)) {
        let mut next = self.first;
        while let Some(link) = NonNull::new(next as *mut Link) {
            // SAFETY: the list owns the message, and goes on doing so.
            let message = std::mem::ManuallyDrop::new(unsafe { Message::from_raw(link) });
            next = message.header().next;
            if message.header().to.0 & !(PRIORITY | NOTE) == self.to.0 {
                look(&message);
            }
        }
    }
}

impl Iterator for Messages {
    type Item = Message;

    #[inline]
    fn next(&mut self) -> Option<Message> {
        loop {
            // SAFETY: the list owns its messages, and each is unlinked as it is taken.
            let message = unsafe { Message::from_raw(NonNull::new(self.first as *mut Link)?) };
            self.first = message.header().next;
            if message.header().to.0 & !PRIORITY == self.to.0 {
                return Some(message);
            }
        }
    }
}

impl Drop for Messages {
    #[inline]
    fn drop(&mut self) {
        self.for_each(drop);
    }
}
