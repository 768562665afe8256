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
        if self.is_active() {
            let mut by_process = self.by_process.lock();
            let totals = by_process.entry(pid).or_default();
            *totals = (totals.0 + calls, totals.1 + amount);
        }
    }
}

/// The clock and the heap, each read at most once.
#[derive(Default)]
struct Readings([Option<u64>; 2]);

impl Readings {
    fn get(&mut self, cx: &Context, unit: Unit) -> u64 {
        *self.0[unit as usize].get_or_insert_with(|| match unit {
            Unit::Nanoseconds => clock::monotonic_nanos() as u64,
            Unit::Words => {
                cx.see_fetched();
                cx.used_words() as u64
            }
        })
    }
}

impl Context {
    /// Charges what has been used since the meters were started.
    pub(super) fn stop_meters(&self) {
        self.stop_meters_of(|_| true);
    }

    /// The same for time alone, which allocates nothing.
    pub(super) fn stop_clocks(&self) {
        self.stop_meters_of(|unit| unit == Unit::Nanoseconds);
    }

    fn stop_meters_of(&self, is_chosen: impl Fn(Unit) -> bool) {
        let (mut readings, private) = (Readings::default(), &mut *self.private());
        let message_words =
            if is_chosen(Unit::Words) { std::mem::take(&mut private.message_words) } else { 0 };
        for meter in private.meters.iter_mut().filter(|meter| is_chosen(meter.key.1)) {
            let now = readings.get(self, meter.key.1);
            let used = now.saturating_sub(std::mem::replace(&mut meter.since, now));
            let used = used.saturating_add_signed(if meter.key.1 == Unit::Words { message_words } else { 0 });
            meter.charged.add(self.pid(), 0, used);
        }
    }

    pub(super) fn start_meters(&self) {
        let (mut readings, private) = (Readings::default(), &mut *self.private());
        private.meters.iter_mut().for_each(|meter| meter.since = readings.get(self, meter.key.1));
        private.message_words = 0;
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

    /// While the meters are stopped: says what one is to charge, and returns what it did.
    pub(super) fn switch_meter(
        &self,
        key: (SessionId, Unit),
        to: Option<Arc<Counter>>,
    ) -> Option<Arc<Counter>> {
        let meters = &mut self.private().meters;
        let former = meters.iter().position(|meter| meter.key == key).map(|at| meters.swap_remove(at));
        meters.extend(to.map(|charged| Meter { key, charged, since: 0 }));
        Some(former?.charged)
    }
}
