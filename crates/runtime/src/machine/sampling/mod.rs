//! Samples of the call stacks on which scheduler threads spend CPU time, for `purlin profile`.
//!
//! Each thread has a timer on its own CPU clock. The signal handler reads the interrupted process's stack
//! and sends the names in it as one datagram, so a node keeps nothing that its end could lose.

mod directory;
mod sample;
mod timer;
mod walk;

pub(super) use directory::Directory;
pub use sample::{MAX_SAMPLE_BYTES, Place, read_sample};
pub(super) use timer::Sampler;

use crate::Context;
use std::os::unix::net::UnixDatagram;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU32, compiler_fence};
use std::time::Duration;

/// Where a node sends its samples.
pub struct Profiler {
    /// Connected to the reader.
    pub socket: UnixDatagram,
    /// The CPU time that one sample stands for.
    pub period: Duration,
}

/// Work in a gate that is charged to the process's call stack. All other work there is the runtime's own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Activity {
    Bif = 1,
    Nif,
    Compiling,
    Raising,
    /// The stack cannot be read meanwhile, so samples wait for the end.
    ChangingStack,
}

/// What a thread tells its own signal handler.
#[derive(Default)]
pub(crate) struct Marks {
    /// An `Activity`, or zero.
    activity: AtomicU8,
    /// Samples that wait for the stack to be readable.
    postponed: AtomicU32,
}

impl Marks {
    #[inline(always)]
    fn set(&self, activity: u8) {
        compiler_fence(SeqCst);
        self.activity.store(activity, Relaxed);
        compiler_fence(SeqCst);
    }

    fn activity(&self) -> Option<Activity> {
        use Activity::*;
        let marked = self.activity.load(Relaxed);
        [Bif, Nif, Compiling, Raising, ChangingStack].into_iter().find(|&known| known as u8 == marked)
    }
}

impl Context {
    /// Runs `work` in a gate, with a return address on top of the stack. The borrow keeps the stack as it is.
    #[inline(always)]
    pub(super) fn sampled_as<T>(&self, activity: Activity, work: impl FnOnce() -> T) -> T {
        self.marks.set(activity as u8);
        let result = work();
        self.marks.set(0);
        result
    }

    /// Keeps the samples from now on for `release_samples`.
    #[inline(always)]
    pub(super) fn postpone_samples(&self) {
        self.marks.set(Activity::ChangingStack as u8);
    }

    /// Charges those samples to `work` under the stack, which has a return address on top.
    #[inline(always)]
    pub(super) fn release_samples(&self, work: &'static str) {
        if self.marks.postponed.load(Relaxed) != 0 {
            timer::send_postponed(self, work);
        }
        self.marks.set(0);
    }
}
