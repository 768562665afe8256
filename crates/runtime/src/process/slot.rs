//! The `Process` record, and the passing of its heap half from thread to thread.
#![allow(unsafe_code)]

use super::inbox::{Inbox, Message, Messages, State};
use super::{Priority, Signals};
use crate::sync::{Guard, Lock};
use crate::timer::Timeout;
use crate::trace::Watch;
use crate::{Body, Subnode};
use purlin_term::{Atom, Pid, atom};
use std::cell::Cell;
use std::ptr::{self, null_mut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU16, AtomicU64};

const NOBODY: u64 = u64::MAX;
const UNCOUNTED: u16 = u16::MAX;
const OWN_PRIORITY: u32 = 2;

thread_local!(static RUNNING: Cell<Option<&'static Process>> = const { Cell::new(None) });

/// Records are reused and never freed. One that belongs to another process may stand for a new one at
/// any moment, so what must be exact goes through `Node` by pid.
#[repr(C, align(64))]
pub struct Process {
    inbox: Inbox,
    /// The pid while the process is alive.
    alive: AtomicU64,
    /// The pid until the heap half is gone too.
    pid: AtomicU64,
    /// Null while a thread has the heap half.
    body: AtomicPtr<Body>,
    pub(crate) timeout: Timeout,
    /// The priority that it is queued with, and above `OWN_PRIORITY` the one that it has set.
    priority: AtomicU8,
    /// The paths on which it must call into tracing.
    watch: AtomicU8,
    /// The number of the only scheduler that may run it, or zero.
    binding: AtomicU16,
    /// The scheduler that last ran it.
    home: AtomicU16,
    /// While it is asleep, how many messages wait, or `UNCOUNTED`.
    waiting: AtomicU16,
    subnode: AtomicPtr<Subnode>,
    signals: Lock<Signals>,
}

const _: () = assert!(size_of::<Process>() <= 192);

/// The right and the duty to run a process that is neither running nor asleep. There is at most one.
#[must_use]
pub(crate) struct Runnable(&'static Process);

/// What `rouse` found.
pub(super) enum Roused {
    /// It runs Erlang code on some thread, which will see the notice at a safe point.
    Running,
    /// It will see the notice before it runs any more.
    Held,
    Woken(Runnable),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Running,
    Runnable,
    Waiting,
    Suspended,
}

impl Status {
    /// Its name in `process_info`.
    pub fn atom(self) -> Atom {
        match self {
            Status::Running => atom!(running),
            Status::Runnable => atom!(runnable),
            Status::Waiting => atom!(waiting),
            Status::Suspended => atom!(suspended),
        }
    }
}

impl Process {
    pub(super) fn vacant(subnode: &'static Subnode) -> Process {
        Process {
            inbox: Inbox::closed(),
            alive: AtomicU64::new(NOBODY),
            pid: AtomicU64::new(NOBODY),
            body: AtomicPtr::default(),
            timeout: Timeout::default(),
            priority: AtomicU8::new(Priority::Normal as u8),
            watch: AtomicU8::new(0),
            binding: AtomicU16::new(0),
            home: AtomicU16::new(0),
            waiting: AtomicU16::new(UNCOUNTED),
            subnode: AtomicPtr::new(ptr::from_ref(subnode).cast_mut()),
            signals: Lock::default(),
        }
    }

    /// The process that this thread runs, if any.
    pub fn current() -> Option<&'static Process> {
        RUNNING.get()
    }

    #[inline]
    pub fn pid(&self) -> Pid {
        Pid(self.pid.load(Relaxed))
    }

    #[inline]
    pub fn subnode(&self) -> &'static Subnode {
        // SAFETY: the pointer is only ever set from a `&'static Subnode`.
        unsafe { &*self.subnode.load(Acquire) }
    }

    /// False for a running process that has been killed and has not reached a safe point yet.
    #[inline]
    pub fn is_alive(&self) -> bool {
        self.alive.load(Acquire) != NOBODY
    }

    #[inline]
    pub(super) fn is(&self, pid: Pid) -> bool {
        self.alive.load(Acquire) == pid.0
    }

    pub(super) fn living_pid(&self) -> Option<Pid> {
        Some(self.alive.load(Acquire)).filter(|&pid| pid != NOBODY).map(Pid)
    }

    pub fn priority(&self) -> Priority {
        Priority::ALL[usize::from(self.priority.load(Relaxed) >> OWN_PRIORITY) % Priority::ALL.len()]
    }

    /// Its priority, or a higher one while it has a task for a more urgent process.
    #[inline]
    pub(crate) fn urgency(&self) -> Priority {
        Priority::ALL[usize::from(self.priority.load(Relaxed)) % Priority::ALL.len()]
    }

    pub fn set_priority(&self, priority: Priority) {
        self.priority.store((priority as u8) << OWN_PRIORITY | priority as u8, Relaxed);
    }

    /// Returns whether that raised its urgency.
    pub(super) fn hasten(&self, urgency: Priority) -> bool {
        let raise =
            |both: u8| Some(both >> OWN_PRIORITY << OWN_PRIORITY | urgency as u8).filter(|&new| new < both);
        self.priority.fetch_update(Relaxed, Relaxed, raise).is_ok()
    }

    /// The number of the only scheduler that may run it, from one, or zero.
    #[inline]
    pub fn binding(&self) -> u16 {
        self.binding.load(Relaxed)
    }

    /// It takes effect at the end of the time slice.
    pub fn bind(&self, scheduler: u16) {
        self.binding.store(scheduler, Relaxed);
    }

    /// Whether tracing wants to hear of any of these paths.
    #[inline]
    pub(crate) fn is_watched(&self, paths: Watch) -> bool {
        self.watch.load(Relaxed) & paths.0 != 0
    }

    pub(crate) fn set_watch(&self, paths: Watch) {
        self.watch.store(paths.0, Relaxed);
    }

    pub(crate) fn home(&self) -> usize {
        self.home.load(Relaxed).into()
    }

    pub fn status(&self) -> Status {
        match self.inbox.state() {
            _ if self.lock().is_suspended() => Status::Suspended,
            State::Asleep | State::Closed => Status::Waiting,
            _ if self.is_taken() => Status::Running,
            _ => Status::Runnable,
        }
    }

    #[inline]
    pub(crate) fn lock(&self) -> Guard<'_, Signals> {
        self.signals.lock()
    }

    /// The messages that have come since the last call. Only for the process that this thread runs.
    #[inline]
    pub fn take_messages(&self) -> Messages {
        assert!(self.is_current());
        // SAFETY: the thread that runs a process holds it.
        unsafe { self.inbox.take(self.pid()) }
    }

    #[inline]
    fn is_current(&self) -> bool {
        RUNNING.get().is_some_and(|running| ptr::eq(running, self))
    }

    /// Whether some thread has the heap half.
    pub(super) fn is_taken(&self) -> bool {
        self.body.load(Relaxed).is_null()
    }

    /// Runs `work` with this as the thread's running process.
    ///
    /// # Safety
    /// The thread that has the heap half must be kept from using the process meanwhile.
    pub(super) unsafe fn stand_in(&'static self, work: impl FnOnce()) {
        let running = RUNNING.replace(Some(self));
        work();
        RUNNING.set(running);
    }

    /// The number of waiting messages, if the process is asleep and has left that for others to read.
    #[inline]
    pub fn message_count_if_asleep(&self) -> Option<usize> {
        let waiting = (self.inbox.state() == State::Asleep).then(|| self.waiting.load(Relaxed))?;
        (waiting != UNCOUNTED).then_some(waiting.into())
    }

    /// Whether a message or a notice waits.
    #[inline]
    pub(crate) fn has_news(&self) -> bool {
        self.inbox.has_news()
    }

    /// Whether an exit, a task, a suspension or a timeout may be waiting for a safe point.
    #[inline]
    pub fn is_notified(&self) -> bool {
        self.inbox.is_notified()
    }

    pub(crate) fn clear_notice(&self) {
        self.inbox.clear_notice();
    }

    #[inline]
    #[must_use]
    pub(crate) fn deliver(&'static self, message: Message) -> Option<Runnable> {
        self.inbox.push(message).then_some(Runnable(self))
    }

    /// Asks for attention, and wakes the process unless it is suspended.
    #[must_use]
    pub(crate) fn notify(&'static self) -> Option<Runnable> {
        (self.inbox.notify() == State::Asleep).then_some(Runnable(self))
    }

    /// Asks for attention, and wakes the process even if it is suspended.
    pub(super) fn rouse(&'static self, signals: &mut Signals) -> Roused {
        match self.inbox.notify() {
            State::Asleep => Roused::Woken(Runnable(self)),
            State::Running => Roused::Running,
            _ => {
                signals.rare.as_mut().and_then(|rare| rare.parked.take()).map_or(Roused::Held, Roused::Woken)
            }
        }
    }

    /// Gives a vacant record to a new process. The caller has locked and filled its signals.
    pub(super) fn occupy(&'static self, pid: Pid, subnode: &'static Subnode, body: Box<Body>) -> Runnable {
        self.subnode.store(ptr::from_ref(subnode).cast_mut(), Release);
        self.pid.store(pid.0, Relaxed);
        self.watch.store(0, Relaxed);
        self.body.store(Box::into_raw(body), Relaxed);
        self.inbox.open();
        self.alive.store(pid.0, Release);
        Runnable(self)
    }

    pub(super) fn mark_dead(&self) {
        self.alive.store(NOBODY, Release);
    }

    /// Ends this thread's turn with a dead process, whose heap half is gone.
    pub(super) fn vacate(&self) {
        self.leave();
        self.pid.store(NOBODY, Relaxed);
        // SAFETY: `leave` has checked that this thread held the process.
        unsafe { self.inbox.close() };
    }

    #[inline]
    fn leave(&self) {
        assert!(self.is_current());
        RUNNING.set(None);
    }

    /// Ends this thread's turn with a process that can go on.
    #[inline]
    pub(crate) fn preempt(&'static self, body: Box<Body>) -> Runnable {
        self.leave();
        self.body.store(Box::into_raw(body), Relaxed);
        self.inbox.pause();
        Runnable(self)
    }

    /// Ends this thread's turn with a process that waits. It stays runnable if news came meanwhile.
    #[inline]
    #[must_use]
    pub(crate) fn sleep(&'static self, body: Box<Body>) -> Option<Runnable> {
        self.leave();
        let waiting = body.mailbox.borrow().known_len().and_then(|len| len.try_into().ok());
        self.waiting.store(waiting.unwrap_or(UNCOUNTED), Relaxed);
        self.body.store(Box::into_raw(body), Relaxed);
        if self.inbox.sleep() {
            return None;
        }
        self.inbox.pause();
        Some(Runnable(self))
    }

    /// The running process starts a long call, during which a killer fires its links and monitors.
    /// Returns whether there is a notice.
    pub(crate) fn step_out(&self) -> bool {
        self.inbox.pause()
    }

    /// Undoes `step_out`. Returns whether there is a notice.
    pub(crate) fn step_in(&self) -> bool {
        self.inbox.resume()
    }
}

impl Runnable {
    #[inline]
    pub fn process(&self) -> &'static Process {
        self.0
    }

    /// Makes it this thread's running process. Returns its heap half, and whether there is a notice.
    #[inline]
    pub fn start(self, scheduler: usize) -> (Box<Body>, bool) {
        let process = self.0;
        RUNNING.set(Some(process));
        process.home.store(scheduler as u16, Relaxed);
        let body = process.body.load(Relaxed);
        process.body.store(null_mut(), Relaxed);
        // SAFETY: a `Runnable` is the one hold on a process, made only after its body was stored.
        unsafe { (Box::from_raw(body), process.inbox.start()) }
    }

    /// Frees the heap half of a dead process without running it.
    pub(super) fn discard(self) {
        let running = RUNNING.get();
        let process = self.0;
        drop(self.start(0));
        process.vacate();
        RUNNING.set(running);
    }
}
