//! The end of a node.

use crate::{Node, clock};
use parking_lot::Mutex;
use purlin_term::{Pid, Term};
use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::time::Duration;

type Hook = Box<dyn FnOnce(bool) + Send>;

#[derive(Default)]
pub(crate) struct Halt {
    has_begun: AtomicBool,
    /// No scheduler starts on new work before this monotonic time, unless it is zero.
    paused_until: AtomicI64,
    hooks: Mutex<Vec<Hook>>,
}

fn stop_thread() -> ! {
    loop {
        std::thread::park();
    }
}

impl Node {
    /// Adds a hook that runs at `halt`, before those added earlier. It is told whether to flush output.
    pub fn at_halt(&self, hook: impl FnOnce(bool) + Send + 'static) {
        self.halt.hooks.lock().push(Box::new(hook));
    }

    /// Stops the schedulers, runs the hooks and ends the OS process.
    pub fn halt(&self, status: i32, flush: bool) -> ! {
        if self.halt.has_begun.swap(true, AcqRel) {
            stop_thread();
        }
        let hooks = std::mem::take(&mut *self.halt.hooks.lock());
        hooks.into_iter().rev().for_each(|hook| hook(flush));
        std::process::exit(status)
    }

    /// Halts with status 1 because the node cannot go on.
    pub fn abort(&self, cause: impl Display) -> ! {
        _ = writeln!(std::io::stderr(), "purlin: {cause}");
        self.halt(1, true)
    }

    pub(crate) fn stop_if_halting(&self) {
        if self.halt.has_begun.load(Relaxed) {
            stop_thread();
        }
        self.wait_out_pause();
    }

    /// Stops all schedulers for a time, so that tests can see what happens to a node that does not answer.
    pub fn pause(&self, millis: u32) {
        self.halt.paused_until.store(clock::monotonic_nanos() + i64::from(millis) * 1_000_000, Relaxed);
        self.wait_out_pause();
        self.halt.paused_until.store(0, Relaxed);
    }

    /// Sleeps while the node is paused.
    #[inline]
    pub fn wait_out_pause(&self) {
        let until = self.halt.paused_until.load(Relaxed);
        if until != 0 {
            std::thread::sleep(Duration::from_nanos((until - clock::monotonic_nanos()).max(0) as u64));
        }
    }

    #[cold]
    pub(crate) fn lose_system_process(&self, pid: Pid, reason: Term) -> ! {
        self.abort(format_args!("system process {:?} terminated: {reason:?}", Term::from(pid)))
    }
}
