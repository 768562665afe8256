//! A process that goes idle gives back its garbage and the binaries that it no longer uses.
//!
//! Growth is what normally brings a major collection, and an idle process does not grow.

use crate::{Context, clock};
use std::cell::Cell;

/// A process with less than this is left alone.
const WORTHWHILE_BYTES: usize = 16 * 1024;
const QUIET_NANOS: i64 = 1_000_000_000;
/// A large heap waits longer, so that these collections take at most a few percent of the time.
const NANOS_PER_WORD: i64 = 200;

pub(crate) struct Idleness {
    /// Whether a `receive` has ended since the last collection was planned.
    pub has_worked: Cell<bool>,
    /// The monotonic time of the planned collection, or zero.
    collect_at: i64,
}

impl Default for Idleness {
    fn default() -> Self {
        Idleness { has_worked: Cell::new(true), collect_at: 0 }
    }
}

impl Context {
    /// Called as the running process goes to wait.
    #[inline]
    pub(crate) fn plan_idle_collection(&mut self) {
        let body = self.body_mut();
        if body.old.held_bytes() > WORTHWHILE_BYTES
            && body.idleness.collect_at == 0
            && body.idleness.has_worked.take()
        {
            let time = clock::monotonic_nanos() + QUIET_NANOS + body.old.words() as i64 * NANOS_PER_WORD;
            body.idleness.collect_at = time;
            self.notify_at(time);
        }
    }

    /// Called for each notice, since one may mean that the time has come.
    pub(crate) fn collect_if_idle(&mut self) {
        let idleness = &mut self.body_mut().idleness;
        if idleness.collect_at != 0 && idleness.collect_at <= clock::monotonic_nanos() {
            idleness.collect_at = 0;
            if !idleness.has_worked.get() {
                self.collect(true);
            }
        }
    }
}
