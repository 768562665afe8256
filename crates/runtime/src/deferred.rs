//! Work that must not run where it arises, such as a native library's destructor inside a collection.
//!
//! One thread does it, started at the first job. Any thread that holds no lock may do it sooner.

use crate::Node;
use parking_lot::Mutex;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::thread::{self, Thread};
use std::time::Duration;

/// The thread rests this long after each round, so that a stream of jobs seldom has to wake it.
const REST: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(crate) struct Deferred {
    jobs: Mutex<Vec<Box<dyn FnOnce() + Send>>>,
    is_pending: AtomicBool,
    /// Held while jobs run, which keeps them in order.
    turn: Mutex<()>,
    thread: OnceLock<Thread>,
}

impl Deferred {
    fn run(&self) {
        while self.is_pending.swap(false, SeqCst) {
            let jobs = std::mem::take(&mut *self.jobs.lock());
            jobs.into_iter().for_each(|job| job());
        }
    }
}

impl Node {
    /// Has `job` run soon, with no lock held.
    pub fn defer(&'static self, job: impl FnOnce() + Send + 'static) {
        let deferred = &self.deferred;
        deferred.jobs.lock().push(Box::new(job));
        if !deferred.is_pending.swap(true, SeqCst) {
            deferred.thread.get_or_init(|| self.start_deferred()).unpark();
        }
    }

    /// Whether any job waits.
    #[inline]
    pub fn has_deferred(&self) -> bool {
        self.deferred.is_pending.load(Relaxed)
    }

    /// Returns once every job deferred so far is done. A job must not call it.
    pub fn finish_deferred(&self) {
        let _turn = self.deferred.turn.lock();
        self.deferred.run();
    }

    /// Does the waiting jobs, unless another thread is at it.
    pub fn help_deferred(&self) {
        if let Some(_turn) = self.deferred.turn.try_lock() {
            self.deferred.run();
        }
    }

    #[cold]
    fn start_deferred(&'static self) -> Thread {
        let serve = move || {
            loop {
                thread::park();
                self.stop_if_halting();
                self.finish_deferred();
                thread::sleep(REST);
            }
        };
        match thread::Builder::new().name("deferred".into()).spawn(serve) {
            Ok(handle) => handle.thread().clone(),
            Err(error) => self.abort(format_args!("cannot start the thread for deferred work: {error}")),
        }
    }
}
