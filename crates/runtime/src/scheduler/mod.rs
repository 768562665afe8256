//! Schedulers: which process runs next, and on which thread.
//!
//! A scheduler is a run queue and a shard of timers. One thread at a time is attached to it. Compiled
//! code calls the functions of `switch`, which exchange the running process inside its `Context`.

mod balance;
mod long_calls;
mod polling;
pub(crate) mod queue;
mod switch;
mod threads;

pub use polling::Poller;
#[allow(unused_imports)]
pub(crate) use switch::{Worker, exit, next, safe_point, wait};

use crate::process::{Priority, Process, Runnable};
use crate::sync::Padded;
use crate::timer::Timers;
use crate::{Config, Context, Node};
use queue::RunQueue;
use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

/// A timer's reference has room for this many shards.
pub(crate) const MAX_SCHEDULERS: usize = 1024;

thread_local! {
    static ATTACHED: Cell<Option<&'static Scheduler>> = const { Cell::new(None) };
    /// The head of the attached scheduler's queue, if it was queued when the rest was empty. It takes
    /// no atomic operation and cannot be stolen, so a request and its reply stay on one core.
    static FIRST: Cell<Option<Runnable>> = const { Cell::new(None) };
}

pub(crate) struct Schedulers {
    all: Box<[Scheduler]>,
    online: AtomicUsize,
    /// How many have `is_idle` set.
    idle: Padded<AtomicUsize>,
    polling: polling::Polling,
    spares: threads::Spares,
    watchdog: long_calls::Watchdog,
}

pub(crate) struct Scheduler {
    index: usize,
    queue: RunQueue<Runnable>,
    pub timers: Timers,
    /// Odd while its thread is in a long call.
    call: AtomicU64,
    counters: Counters,
    hints: Padded<balance::Hints>,
    is_started: AtomicBool,
}

/// Only the attached thread writes these.
#[derive(Default)]
struct Counters {
    switches: Counter,
    reductions: Counter,
    preemptions: Counter,
    stolen: Counter,
    comparisons: Counter,
    parks: Counter,
    wakes: Counter,
    timers_fired: Counter,
    long_calls: Counter,
    idle_nanos: Counter,
}

#[derive(Default)]
struct Counter(AtomicU64);

impl Counter {
    #[inline]
    fn add(&self, amount: u64) {
        self.0.store(self.get() + amount, Relaxed);
    }

    #[inline]
    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

impl Schedulers {
    pub fn new(config: &Config) -> Schedulers {
        let count = config.schedulers.clamp(1, MAX_SCHEDULERS);
        let scheduler = |index| Scheduler {
            index,
            queue: RunQueue::default(),
            timers: Timers::default(),
            call: AtomicU64::new(0),
            counters: Counters::default(),
            hints: Padded(balance::Hints::new(index > 0)),
            is_started: AtomicBool::new(index == 0),
        };
        Schedulers {
            all: (0..count).map(scheduler).collect(),
            online: AtomicUsize::new(config.schedulers_online.clamp(1, count)),
            idle: Padded(AtomicUsize::new(count - 1)),
            polling: polling::Polling::default(),
            spares: threads::Spares::default(),
            watchdog: long_calls::Watchdog::default(),
        }
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<&Scheduler> {
        self.all.get(index)
    }

    /// The scheduler of this node that this thread is attached to.
    #[inline]
    pub fn attached(&self) -> Option<&'static Scheduler> {
        ATTACHED.get().filter(|&scheduler| self.all.as_ptr_range().contains(&std::ptr::from_ref(scheduler)))
    }

    fn online(&self) -> &[Scheduler] {
        &self.all[..self.online.load(Relaxed)]
    }

    #[inline]
    fn is_online(&self, scheduler: &Scheduler) -> bool {
        scheduler.index < self.online.load(Relaxed)
    }

    #[inline]
    fn may_run(&self, scheduler: &Scheduler, process: &Process) -> bool {
        process.binding() == 0 || self.place_of(process).index == scheduler.index
    }

    /// The scheduler that a process is bound to, or else the one that last ran it.
    fn place_of(&self, process: &Process) -> &Scheduler {
        let online = self.online();
        &online[process.binding().checked_sub(1).map_or(process.home(), usize::from) % online.len()]
    }

    fn total(&self, counter: impl Fn(&Counters) -> &Counter) -> u64 {
        self.all.iter().map(|scheduler| counter(&scheduler.counters).get()).sum()
    }
}

impl Scheduler {
    #[inline]
    pub fn index(&self) -> usize {
        self.index
    }

    /// Makes its thread look at its timers again.
    pub fn nudge(&self) {
        self.queue.nudge();
    }

    #[inline]
    fn push(&self, runnable: Runnable) {
        let priority = runnable.process().urgency();
        self.queue.push(runnable, priority);
    }

    /// For the attached thread.
    #[inline]
    fn push_own(&self, runnable: Runnable) {
        match FIRST.take() {
            None if self.queue.is_empty() && runnable.process().urgency() == Priority::Normal => {
                FIRST.set(Some(runnable));
            }
            first => {
                FIRST.set(first);
                self.push(runnable);
            }
        }
    }

    /// For the attached thread.
    #[inline]
    fn pop_own(&self) -> Option<Runnable> {
        if self.queue.has_urgent() {
            self.share_first();
        }
        FIRST.take().or_else(|| if self.queue.is_empty() { None } else { self.queue.pop() })
    }

    /// For the attached thread.
    #[inline]
    fn has_own_work(&self) -> bool {
        let first = FIRST.take();
        let has_first = first.is_some();
        FIRST.set(first);
        has_first || !self.queue.is_empty()
    }

    /// Puts the private head of the queue where other threads can get it.
    #[inline]
    fn share_first(&self) {
        if let Some(first) = FIRST.take() {
            match first.process().urgency() {
                Priority::Normal => self.queue.push_first(first),
                _ => self.push(first),
            }
        }
    }
}

impl Node {
    /// Queues a process on this thread's scheduler, or else on the one that last ran it.
    #[inline]
    pub(crate) fn schedule(&'static self, runnable: Runnable) {
        match self.schedulers.attached() {
            Some(scheduler) => scheduler.push_own(runnable),
            None => self.schedule_elsewhere(runnable),
        }
    }

    #[inline]
    pub(crate) fn schedule_woken(&'static self, woken: Option<Runnable>) {
        if let Some(runnable) = woken {
            if runnable.process().is_watched(crate::trace::Watch::TURNS) {
                self.profile_wake(runnable.process().pid());
            }
            self.schedule(runnable);
        }
    }

    fn schedule_elsewhere(&'static self, runnable: Runnable) {
        let scheduler = self.schedulers.place_of(runnable.process());
        scheduler.push(runnable);
        self.start(scheduler);
    }

    /// If `process` is queued below its urgency, moves it up.
    pub(crate) fn requeue(&self, process: &Process) {
        let is_it = |runnable: &Runnable| std::ptr::eq(runnable.process(), process);
        self.schedulers.all.iter().for_each(|scheduler| scheduler.queue.promote(is_it, process.urgency()));
    }

    pub fn schedulers_online(&self) -> usize {
        self.schedulers.online.load(Relaxed)
    }

    /// Returns the former number, or nothing if there are not `count` schedulers.
    pub fn set_schedulers_online(&self, count: usize) -> Option<usize> {
        (1..=self.schedulers.all.len()).contains(&count).then(|| self.schedulers.online.swap(count, Relaxed))
    }

    /// The processes that wait on each scheduler.
    pub fn run_queue_lengths(&self) -> Vec<usize> {
        if let Some(scheduler) = self.schedulers.attached() {
            scheduler.share_first();
        }
        self.schedulers.all.iter().map(|scheduler| scheduler.queue.len()).collect()
    }

    /// Whether each scheduler is at work.
    pub fn schedulers_busy(&self) -> Vec<bool> {
        self.schedulers.all.iter().map(|scheduler| !scheduler.hints.is_idle()).collect()
    }

    /// The nanoseconds that each scheduler has spent on work since the node started.
    pub fn schedulers_busy_nanos(&self) -> Vec<u64> {
        let busy = |scheduler: &Scheduler| {
            scheduler.hints.awake_until().saturating_sub(scheduler.counters.idle_nanos.get())
        };
        self.schedulers.all.iter().map(busy).collect()
    }

    /// How often a busy scheduler has compared its queue with another's.
    pub fn balance_checks(&self) -> u64 {
        self.schedulers.total(|counters| &counters.comparisons)
    }

    pub fn context_switches(&self) -> u64 {
        self.schedulers.total(|counters| &counters.switches)
    }

    /// Reductions of all time slices that have ended.
    pub fn total_reductions(&self) -> u64 {
        self.schedulers.total(|counters| &counters.reductions)
    }

    /// What `PURLIN_STATS` prints.
    pub fn scheduler_counters(&self) -> Vec<(&'static str, u64)> {
        let schedulers = &self.schedulers;
        vec![
            ("context switches", self.context_switches()),
            ("reductions", self.total_reductions()),
            ("preemptions", schedulers.total(|counters| &counters.preemptions)),
            ("processes stolen", schedulers.total(|counters| &counters.stolen)),
            ("parks", schedulers.total(|counters| &counters.parks)),
            ("idle schedulers woken", schedulers.total(|counters| &counters.wakes)),
            ("timers fired", schedulers.total(|counters| &counters.timers_fired)),
            ("long calls", schedulers.total(|counters| &counters.long_calls)),
            ("long calls taken over", schedulers.watchdog.takeovers()),
            ("threads started", schedulers.spares.started()),
        ]
    }
}

impl Context {
    /// The number of the running process's scheduler, from one.
    pub fn scheduler_id(&self) -> usize {
        self.process().home() + 1
    }
}
