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
    charged: Arc<Counter>,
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
        if self.is_active() && (calls, amount) != (0, 0) {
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
            Unit::Words => {
                self.see_fetched();
                self.used_words() as u64
            }
        }
    }

    /// Charges what has been used so far. The meters run on.
    pub(super) fn charge_meters(&self) {
        self.charge_meters_of(Unit::Nanoseconds);
        self.charge_meters_of(Unit::Words);
    }

    pub(super) fn charge_meters_of(&self, unit: Unit) {
        let (mut reading, private) = (None, &mut *self.private());
        let correction = if unit == Unit::Words { std::mem::take(&mut private.message_words) } else { 0 };
        for meter in private.meters.iter_mut().filter(|meter| meter.key.1 == unit) {
            let now = *reading.get_or_insert_with(|| self.reading(unit));
            let used = now.saturating_sub(std::mem::replace(&mut meter.since, now));
            meter.charged.add(self.pid(), 0, used.saturating_add_signed(correction));
        }
    }

    /// Charges nothing for what has been used since the last charge.
    pub(super) fn restart_meters_of(&self, unit: Unit) {
        let private = &mut *self.private();
        let meters = private.meters.iter_mut().filter(|meter| meter.key.1 == unit);
        meters.for_each(|meter| meter.since = self.reading(unit));
        if unit == Unit::Words {
            private.message_words = 0;
        }
    }

    /// A message counts as memory of the function that takes it, and not of the one that it arrives in.
    pub(super) fn meter_message(&self, words: impl FnOnce() -> i64) {
        let private = &mut *self.private();
        if private.meters.iter().any(|meter| meter.key.1 == Unit::Words) {
            private.message_words += words();
        }
    }

    /// The first function of a process is charged for its arguments.
    pub(super) fn charge_whole_heap(&self) {
        let meters = &mut self.private().meters;
        meters.iter_mut().filter(|meter| meter.key.1 == Unit::Words).for_each(|meter| meter.since = 0);
    }

    /// Right after a charge: says what one is to charge, and returns what it did.
    pub(super) fn switch_meter(
        &self,
        key: (SessionId, Unit),
        to: Option<Arc<Counter>>,
    ) -> Option<Arc<Counter>> {
        let meters = &mut self.private().meters;
        let former = meters.iter().position(|meter| meter.key == key).map(|at| meters.swap_remove(at));
        let since = || former.as_ref().map_or_else(|| self.reading(key.1), |former| former.since);
        meters.extend(to.map(|charged| Meter { key, charged, since: since() }));
        Some(former?.charged)
    }
}
