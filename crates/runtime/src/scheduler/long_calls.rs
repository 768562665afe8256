//! Calls that may hold a thread for long.
//!
//! The call runs on the process's own thread. A watchdog, which ticks only while such calls are
//! recent, gives the scheduler to a spare thread if it sees the same call at two ticks.

use super::{ATTACHED, Scheduler};
use crate::{Context, Node};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::{self, Thread};
use std::time::Duration;

const TICK: Duration = Duration::from_micros(500);
/// The watchdog parks after this many ticks with no call.
const QUIET_TICKS: u32 = 10;
/// Threads that may be in long calls at once, beyond the configured dirty schedulers. With all of them
/// taken, a further call keeps its scheduler.
const EXTRA_THREADS: usize = 256;

#[derive(Default)]
pub(super) struct Watchdog {
    thread: OnceLock<Thread>,
    is_ticking: AtomicBool,
    takeovers: AtomicU64,
}

impl Watchdog {
    pub fn takeovers(&self) -> u64 {
        self.takeovers.load(Relaxed)
    }
}

impl Scheduler {
    /// Ends a call's claim on the scheduler. Of the caller and the watchdog, only one succeeds.
    fn end_call(&self, call: u64) -> bool {
        self.call.compare_exchange(call, call + 1, AcqRel, Acquire).is_ok()
    }
}

impl Context {
    /// Runs a system call that may block. Hold no lock that other processes need.
    #[inline]
    pub fn blocking<T>(&self, call: impl FnOnce() -> T) -> T {
        if self.worker.is_in_long_call.replace(true) {
            return call();
        }
        let claim = self.begin_long_call();
        let result = self.thread.while_blocked(call);
        self.end_long_call(claim);
        result
    }

    /// Runs a computation that may be long. Hold no lock that other processes need.
    #[inline]
    pub fn long_work<T>(&self, work: impl FnOnce() -> T) -> T {
        self.blocking(work)
    }

    /// For an inspection: the BIF that the process is blocked in.
    pub fn blocked_in(&self) -> Option<&'static crate::bif::Bif> {
        self.worker
            .last_bif
            .get()
            .filter(|_| self.worker.is_in_long_call.get() && self.foreign_call().is_none())
    }

    fn begin_long_call(&self) -> Option<(&'static Scheduler, u64)> {
        let node = self.node();
        if self.process().step_out() {
            self.process().flush_output();
            node.announce_if_killed(self.process());
        }
        let scheduler = ATTACHED.take()?;
        scheduler.share_first();
        scheduler.counters.long_calls.add(1);
        let call = scheduler.call.fetch_add(1, SeqCst) + 1;
        let watchdog = &node.schedulers.watchdog;
        if !watchdog.is_ticking.load(SeqCst) && !watchdog.is_ticking.swap(true, SeqCst) {
            watchdog.thread.get_or_init(|| node.start_watchdog()).unpark();
        }
        Some((scheduler, call))
    }

    fn end_long_call(&self, claim: Option<(&'static Scheduler, u64)>) {
        let kept = claim.filter(|&(scheduler, call)| scheduler.end_call(call));
        ATTACHED.set(kept.map(|(scheduler, _)| scheduler));
        self.worker.is_in_long_call.set(false);
        if self.process().step_in() || kept.is_none() {
            self.interrupt();
        }
    }
}

impl Node {
    #[cold]
    fn start_watchdog(&'static self) -> Thread {
        match thread::Builder::new().name("watchdog".into()).spawn(move || self.watch()) {
            Ok(handle) => handle.thread().clone(),
            Err(error) => self.abort(format_args!("cannot start the watchdog thread: {error}")),
        }
    }

    fn watch(&'static self) {
        let watchdog = &self.schedulers.watchdog;
        let mut seen = vec![0; self.schedulers.all.len()];
        loop {
            let mut quiet_ticks = 0;
            while quiet_ticks < QUIET_TICKS {
                quiet_ticks = if self.tick(&mut seen) { 0 } else { quiet_ticks + 1 };
                thread::sleep(TICK);
            }
            watchdog.is_ticking.store(false, SeqCst);
            if self.schedulers.all.iter().any(|scheduler| scheduler.call.load(SeqCst) % 2 == 1) {
                watchdog.is_ticking.store(true, SeqCst);
            }
            while !watchdog.is_ticking.load(SeqCst) {
                thread::park();
            }
        }
    }

    /// Returns whether there has been any call since the last tick.
    fn tick(&'static self, seen: &mut [u64]) -> bool {
        let (schedulers, config) = (&self.schedulers, &self.config);
        let limit =
            schedulers.all.len() + config.dirty_cpu_schedulers + config.dirty_io_schedulers + EXTRA_THREADS;
        let mut is_active = false;
        for (scheduler, seen) in schedulers.all.iter().zip(seen) {
            let call = scheduler.call.load(SeqCst);
            let (is_new, is_in_call) = (std::mem::replace(seen, call) != call, call % 2 == 1);
            is_active |= is_new || is_in_call;
            if is_in_call && !is_new && schedulers.spares.at_work() < limit && scheduler.end_call(call) {
                schedulers.watchdog.takeovers.fetch_add(1, Relaxed);
                self.hand_over(scheduler);
            }
        }
        is_active
    }
}
