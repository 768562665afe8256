//! The threads that run processes. One with no scheduler is a spare.

use super::{ATTACHED, Scheduler, Worker};
use crate::Node;
use parking_lot::{Condvar, Mutex};
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

/// A spare thread that gets no scheduler for this long ends.
const SPARE_LIFETIME: Duration = Duration::from_secs(10);
const STACK_BYTES: usize = 8 << 20;

#[derive(Default)]
pub(super) struct Spares {
    pool: Mutex<Pool>,
    vacancy: Condvar,
}

#[derive(Default)]
struct Pool {
    /// Schedulers that need a thread.
    vacant: Vec<&'static Scheduler>,
    waiting: usize,
    alive: usize,
    started: u64,
    keeps_threads: bool,
}

impl Spares {
    pub fn started(&self) -> u64 {
        self.pool.lock().started
    }

    /// Threads that have a process or a scheduler.
    pub fn at_work(&self) -> usize {
        let pool = self.pool.lock();
        pool.alive - pool.waiting
    }
}

impl Node {
    /// Makes the calling thread the first scheduler's. The node runs until it halts.
    pub fn run(&'static self) -> ! {
        ATTACHED.set(self.schedulers.get(0));
        self.schedulers.spares.pool.lock().alive += 1;
        crate::machine::run_thread(self, Worker::default());
        loop {
            thread::park();
        }
    }

    /// From now on no spare thread ends. That would run the destructors that a library has left for its
    /// thread-local data, though the library may be gone. BEAM's threads never end, so libraries leave them.
    pub fn keep_threads(&self) {
        self.schedulers.spares.pool.lock().keeps_threads = true;
    }

    /// Gives a scheduler its first thread, if it has had none.
    pub(super) fn start(&'static self, scheduler: &'static Scheduler) {
        if !scheduler.is_started.load(Relaxed) && !scheduler.is_started.swap(true, Relaxed) {
            self.hand_over(scheduler);
        }
    }

    /// Finds a thread for a scheduler that has none.
    pub(super) fn hand_over(&'static self, scheduler: &'static Scheduler) {
        let spares = &self.schedulers.spares;
        let mut pool = spares.pool.lock();
        pool.vacant.push(scheduler);
        if pool.waiting >= pool.vacant.len() {
            spares.vacancy.notify_one();
            return;
        }
        pool.alive += 1;
        pool.started += 1;
        drop(pool);
        let thread = thread::Builder::new().name("scheduler".into()).stack_size(STACK_BYTES);
        if let Err(error) = thread.spawn(move || crate::machine::run_thread(self, Worker::default())) {
            self.abort(format_args!("cannot start a scheduler thread: {error}"));
        }
    }

    /// Waits for a scheduler to attach this thread to. Nothing means that the thread is to end.
    #[cold]
    pub(super) fn attach_spare(&self) -> Option<&'static Scheduler> {
        let spares = &self.schedulers.spares;
        let mut pool = spares.pool.lock();
        pool.waiting += 1;
        spares.vacancy.wait_while_for(&mut pool, |pool| pool.vacant.is_empty(), SPARE_LIFETIME);
        spares.vacancy.wait_while(&mut pool, |pool| pool.vacant.is_empty() && pool.keeps_threads);
        pool.waiting -= 1;
        let scheduler = pool.vacant.pop();
        pool.alive -= usize::from(scheduler.is_none());
        ATTACHED.set(scheduler);
        scheduler
    }
}
