//! Spreading work over schedulers, and waiting when there is none.
//!
//! Work stays where it was made until a backlog lasts. Then its scheduler wakes an idle one to steal.

use super::Scheduler;
use crate::process::{Priority, Process, Runnable};
use crate::{Node, clock};
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64};

/// How long a scheduler with no work looks for some before it parks.
const SEARCH_NANOS: i64 = 20_000;

/// What other schedulers read to decide on waking and stealing. A stale value costs only time.
pub(super) struct Hints {
    is_idle: AtomicBool,
    has_backlog: AtomicBool,
    /// Whether it was last seen with a process above normal priority, behind which its queue stands still.
    runs_urgent: AtomicBool,
    /// When it ran out of work, or `u64::MAX` while it has some.
    idle_since: AtomicU64,
}

impl Hints {
    pub fn new(is_idle: bool) -> Hints {
        let idle_since = AtomicU64::new(if is_idle { 0 } else { u64::MAX });
        Hints {
            is_idle: AtomicBool::new(is_idle),
            has_backlog: AtomicBool::new(false),
            runs_urgent: AtomicBool::new(false),
            idle_since,
        }
    }

    pub fn is_idle(&self) -> bool {
        self.idle_since.load(Relaxed) != u64::MAX
    }

    /// The last moment at which it had work.
    pub fn awake_until(&self) -> u64 {
        self.idle_since.load(Relaxed).min(clock::monotonic_nanos() as u64)
    }

    #[inline]
    pub fn set_backlog(&self, has_backlog: bool) {
        if self.has_backlog.load(Relaxed) != has_backlog {
            self.has_backlog.store(has_backlog, Relaxed);
        }
    }
}

impl Node {
    /// Lets others steal from `scheduler`, and wakes one if any is idle.
    pub(super) fn share_backlog(&'static self, scheduler: &Scheduler) {
        scheduler.hints.set_backlog(true);
        if self.schedulers.idle.load(Relaxed) > 0
            && let Some(idle) = self.schedulers.online().iter().find(|other| self.end_idleness(other))
        {
            scheduler.counters.wakes.add(1);
            idle.nudge();
            self.start(idle);
        }
    }

    fn end_idleness(&self, scheduler: &Scheduler) -> bool {
        let was_idle = scheduler.hints.is_idle.load(Relaxed) && scheduler.hints.is_idle.swap(false, AcqRel);
        if was_idle {
            self.schedulers.idle.fetch_sub(1, Relaxed);
        }
        was_idle
    }

    /// Evens out two busy schedulers, so that processes get like shares of time wherever they are.
    pub(super) fn even_out(&self, scheduler: &Scheduler, round: usize) {
        let online = self.schedulers.online();
        let other = &online[(scheduler.index + round) % online.len()];
        scheduler.counters.comparisons.add(1);
        let is_urgent = Process::current()
            .is_some_and(|process| matches!(process.urgency(), Priority::Max | Priority::High));
        scheduler.hints.runs_urgent.store(is_urgent, Relaxed);
        if !is_urgent
            && (other.hints.runs_urgent.load(Relaxed) || other.queue.len() > 4 * scheduler.queue.len() + 4)
        {
            steal(scheduler, other);
        }
    }

    fn steal_backlog(&self, thief: &Scheduler) -> bool {
        let (before, after) = self.schedulers.all.split_at(thief.index);
        let mut victims = after[1..].iter().chain(before);
        victims.any(|victim| {
            victim.hints.has_backlog.load(Relaxed) && !victim.queue.is_empty() && steal(thief, victim)
        })
    }

    /// Waits until the attached scheduler has a process to run.
    #[cold]
    pub(super) fn await_work(&'static self, scheduler: &'static Scheduler) -> Runnable {
        let hints = &scheduler.hints;
        let mut awake_since = clock::monotonic_nanos();
        hints.set_backlog(false);
        hints.idle_since.fetch_min(awake_since as u64, Relaxed);
        self.profile_scheduler(scheduler.index, false);
        loop {
            self.wait_out_pause();
            let now = clock::monotonic_nanos();
            self.fire_timers(scheduler, now);
            if !self.schedulers.is_online(scheduler) {
                std::iter::from_fn(|| scheduler.pop_own())
                    .for_each(|runnable| self.schedule_elsewhere(runnable));
            } else if (scheduler.has_own_work() || self.steal_backlog(scheduler))
                && let Some(runnable) = scheduler.pop_own()
            {
                scheduler.counters.idle_nanos.add(now as u64 - hints.idle_since.load(Relaxed));
                hints.idle_since.store(u64::MAX, Relaxed);
                self.profile_scheduler(scheduler.index, true);
                return runnable;
            } else if now - awake_since < SEARCH_NANOS {
                if self.schedulers.polling.poll(now) {
                    // The OS often wakes the reader of a socket on the writer's core, behind this thread.
                    if !scheduler.has_own_work() {
                        std::thread::yield_now();
                    }
                } else {
                    (0..8).for_each(|_| std::hint::spin_loop());
                }
                continue;
            }
            self.schedulers.idle.fetch_add(1, AcqRel);
            if hints.is_idle.swap(true, AcqRel) {
                self.schedulers.idle.fetch_sub(1, Relaxed);
            }
            scheduler.counters.parks.add(1);
            let has_watched = self.schedulers.sleep(scheduler, scheduler.timers.time_to_next(now));
            if !self.end_idleness(scheduler) {
                awake_since = clock::monotonic_nanos();
            }
            if has_watched {
                self.schedulers.polling.poll(clock::monotonic_nanos());
            }
        }
    }

    pub(super) fn fire_timers(&'static self, scheduler: &Scheduler, now: i64) {
        scheduler.counters.timers_fired.add(scheduler.timers.fire(self, now));
    }
}

fn steal(thief: &Scheduler, victim: &Scheduler) -> bool {
    let count = thief.queue.steal_from(&victim.queue);
    thief.counters.stolen.add(count as u64);
    count > 0
}
