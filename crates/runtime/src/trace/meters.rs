//! Counting calls, and charging time and memory to the traced function that is running.

use super::SessionId;
use crate::{Context, clock};
use hashbrown::HashMap;
use parking_lot::Mutex;
use purlin_term::Pid;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// What `call_count`, `call_time` or `call_memory` has gathered for one function.
#[derive(Default)]
pub struct Counter {
    is_paused: AtomicBool,
    calls: AtomicU64,
    by_process: Mutex<HashMap<Pid, (u64, u64)>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unit {
    Nanoseconds,
    Words,
}

/// One process's measuring for one session.
pub(super) struct Meter {
    key: (SessionId, Unit),
    charged: Option<Arc<Counter>>,
    since: u64,
}

impl Counter {
    /// For `call_count`.
    pub fn calls(&self) -> u64 {
        self.calls.load(Relaxed)
    }

    /// Each process with its calls, and its nanoseconds or words.
    pub fn by_process(&self) -> Vec<(Pid, u64, u64)> {
        self.by_process.lock().iter().map(|(&pid, &(calls, amount))| (pid, calls, amount)).collect()
    }

    pub(super) fn is_active(&self) -> bool {
        !self.is_paused.load(Relaxed)
    }

    pub(super) fn pause(&self) {
        self.is_paused.store(true, Relaxed);
    }

    pub(super) fn restart(&self) {
        self.calls.store(0, Relaxed);
        self.by_process.lock().clear();
        self.is_paused.store(false, Relaxed);
    }

    pub(super) fn count_call(&self) {
        self.calls.fetch_add(self.is_active().into(), Relaxed);
    }

    pub(super) fn add(&self, pid: Pid, calls: u64, amount: u64) {
        if self.is_active() {
            let mut by_process = self.by_process.lock();
            let totals = by_process.entry(pid).or_default();
            *totals = (totals.0 + calls, totals.1 + amount);
        }
    }
}

impl Context {
    fn reading(&self, unit: Unit) -> u64 {
        match unit {
            Unit::Nanoseconds => clock::monotonic_nanos() as u64,
            Unit::Words => self.used_words() as u64,
        }
    }

    /// Charges what has been used since the meters were started.
    pub(super) fn stop_meters(&self) {
        for meter in &mut self.private().meters {
            let now = self.reading(meter.key.1);
            let used = now.saturating_sub(std::mem::replace(&mut meter.since, now));
            meter.charged.iter().for_each(|counter| counter.add(self.pid(), 0, used));
        }
    }

    pub(super) fn start_meters(&self) {
        self.private().meters.iter_mut().for_each(|meter| meter.since = self.reading(meter.key.1));
    }

    /// While the meters are stopped: says what one is to charge, and returns what it did.
    pub(super) fn switch_meter(
        &self,
        key: (SessionId, Unit),
        to: Option<Arc<Counter>>,
    ) -> Option<Arc<Counter>> {
        let meters = &mut self.private().meters;
        let former = meters.iter().position(|meter| meter.key == key).map(|at| meters.swap_remove(at));
        meters.extend(to.is_some().then_some(Meter { key, charged: to, since: 0 }));
        former?.charged
    }
}
