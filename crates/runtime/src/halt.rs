//! The end of a node.

use crate::Node;
use parking_lot::Mutex;
use purlin_term::{Pid, Term};
use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

type Hook = Box<dyn FnOnce(bool) + Send>;

#[derive(Default)]
pub(crate) struct Halt {
    has_begun: AtomicBool,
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
    }

    #[cold]
    pub(crate) fn lose_system_process(&self, pid: Pid, reason: Term) -> ! {
        self.abort(format_args!("system process {:?} terminated: {reason:?}", Term::from(pid)))
    }
}
