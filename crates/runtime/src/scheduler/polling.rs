//! Schedulers look for I/O themselves, so that input reaches its process with no change of thread.
//!
//! A scheduler polls while it searches for work, and now and then while it has some. The last one to
//! fall asleep sleeps in the poller. So either one is awake, or one watches.

use super::{Scheduler, Schedulers};
use crate::sync::Padded;
use crate::{Node, clock};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::time::Duration;

/// The time between two polls when no scheduler is short of work.
const BUSY_PERIOD_NANOS: i64 = 100_000;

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
}
