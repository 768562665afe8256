//! Schedulers look for I/O themselves, so that input reaches its process with no change of thread.
//!
//! A scheduler polls while it searches for work, and now and then while it has some. The last one to
//! fall asleep sleeps in the poller. So either one is awake, or one watches. A NIF may keep the one that
//! is awake for long, so a sentinel thread stands by after each call, until all sleep again.

use super::{Scheduler, Schedulers};
use crate::sync::Padded;
use crate::{Node, clock};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::thread::{self, Thread};
use std::time::Duration;

/// The time between two polls when no scheduler is short of work.
const BUSY_PERIOD_NANOS: i64 = 100_000;
/// The sentinel polls when no scheduler has for this long.
const NEGLECT: Duration = Duration::from_millis(2);

/// A source of I/O events.
pub trait Poller: Sync {
    /// Serves the events that have come, and returns whether there were any. Threads may do so at once.
    fn poll(&self) -> bool;
    /// Sleeps until there is an event, a `wake` or the timeout. One thread at a time does so.
    fn wait(&self, timeout: Option<Duration>);
    /// Ends the current `wait`, or else the next one.
    fn wake(&self);
}

#[derive(Default)]
pub(super) struct Polling {
    installed: OnceLock<Installed>,
    is_watched: AtomicBool,
    last_poll: Padded<AtomicI64>,
    sentinel: OnceLock<Thread>,
    is_guarded: AtomicBool,
}

struct Installed {
    poller: &'static dyn Poller,
    wake: &'static (dyn Fn() + Sync),
}

impl Polling {
    /// Returns whether there is a poller.
    pub fn poll(&self, now: i64) -> bool {
        let Some(installed) = self.installed.get() else { return false };
        self.last_poll.store(now, Relaxed);
        installed.poller.poll();
        true
    }

    #[inline]
    pub fn poll_if_due(&self) {
        if self.installed.get().is_some() && !self.is_watched.load(Relaxed) {
            let now = clock::monotonic_nanos();
            if now - self.last_poll.load(Relaxed) >= BUSY_PERIOD_NANOS {
                self.poll(now);
            }
        }
    }
}

impl Schedulers {
    /// Parks a scheduler that is counted as idle. Returns whether it watched for I/O, and so must poll.
    pub(super) fn sleep(&self, scheduler: &Scheduler, timeout: Option<Duration>) -> bool {
        let polling = &self.polling;
        if let Some(Installed { poller, wake }) = polling.installed.get()
            && self.idle.load(Acquire) >= self.all.len()
            && !polling.is_watched.swap(true, AcqRel)
        {
            scheduler.queue.park_in(|| poller.wait(timeout), *wake);
            polling.is_watched.store(false, Release);
            return true;
        }
        scheduler.queue.park(timeout);
        false
    }
}

impl Node {
    /// Has the schedulers serve `poller` from now on. A node has only one.
    pub fn install_poller(&self, poller: &'static dyn Poller) {
        let install = || Installed { poller, wake: Box::leak(Box::new(move || poller.wake())) };
        self.schedulers.polling.installed.get_or_init(install);
        self.schedulers.all[0].nudge();
    }

    /// Keeps I/O going, should the native code that is about to run hold its scheduler for long.
    #[inline]
    pub fn guard_polling(&'static self) {
        let polling = &self.schedulers.polling;
        if !polling.is_guarded.load(Relaxed) && polling.installed.get().is_some() {
            self.rouse_sentinel();
        }
    }

    #[cold]
    fn rouse_sentinel(&'static self) {
        let start = || match thread::Builder::new().name("sentinel".into()).spawn(move || self.stand_guard())
        {
            Ok(handle) => handle.thread().clone(),
            Err(error) => self.abort(format_args!("cannot start the sentinel thread: {error}")),
        };
        self.schedulers.polling.is_guarded.store(true, SeqCst);
        self.schedulers.polling.sentinel.get_or_init(start).unpark();
    }

    fn stand_guard(&'static self) {
        let polling = &self.schedulers.polling;
        loop {
            thread::sleep(NEGLECT);
            if polling.is_watched.load(SeqCst) {
                polling.is_guarded.store(false, SeqCst);
                // A scheduler that has woken since may have seen the flag still set.
                if polling.is_watched.load(SeqCst) {
                    thread::park();
                }
                polling.is_guarded.store(true, SeqCst);
            } else if clock::monotonic_nanos() - polling.last_poll.load(Relaxed) >= NEGLECT.as_nanos() as i64
            {
                self.stop_if_halting();
                polling.installed.get().inspect(|installed| _ = installed.poller.poll());
                let is_held_up =
                    |scheduler: &&Scheduler| !scheduler.hints.is_idle() && !scheduler.queue.is_empty();
                self.schedulers.online().iter().filter(is_held_up).for_each(|held| self.share_backlog(held));
            }
        }
    }
}
