//! The events of a process's turns on a scheduler, and of its collections.

use super::meters::Unit;
use super::profile::Activity;
use super::{Event, Flags, Watch};
use crate::code::Mfa;
use crate::process::with_scratch;
use crate::{Context, SLICE, Stop, clock};
use purlin_term::{Atom, Term, atom};
use std::time::{Duration, Instant};

/// A process's present turn on a scheduler.
pub(super) struct Turn {
    since: i64,
    first_function: Option<Mfa>,
}

impl Context {
    /// With no fuel at hand, the start of each function enters the runtime.
    pub(super) fn withhold_fuel_if_saving(&self) {
        if self.process().is_watched(Watch::EXTERNAL_CALLS) {
            self.interrupt();
        }
    }

    /// Makes a change that the running process may have made to its own tracing take effect.
    pub fn heed_tracing(&self) {
        if self.process().is_watched(Watch::TURNS) {
            self.private().turn.get_or_insert(Turn { since: clock::monotonic_nanos(), first_function: None });
            self.withhold_fuel_if_saving();
        } else if self.body().trace.get().is_some() {
            self.private().turn = None;
        }
    }

    /// As on BEAM, lets the processes that are running go on under a new pattern before its maker does.
    pub fn await_other_schedulers(&self) {
        const PATIENCE: Duration = Duration::from_millis(100);
        let threads = &self.node().threads;
        let (epoch, started) = (threads.advance(), Instant::now());
        let is_awaited = || threads.oldest_epoch(false) < epoch && started.elapsed() < PATIENCE;
        self.blocking(|| {
            while is_awaited() {
                std::thread::sleep(Duration::from_micros(50));
            }
        });
    }

    /// The running process is about to go on from a safe point.
    #[cold]
    pub(crate) fn trace_proceeding(&self) {
        if self.private().turn.is_none() {
            let first_function = self.current_mfa();
            self.private().turn = Some(Turn { since: clock::monotonic_nanos(), first_function });
            self.node().profile_process(self.pid(), Activity::Active, || first_function);
            self.trace_turn(atom!("in"));
            self.restart_meters_of(Unit::Nanoseconds);
            self.restart_meters_of(Unit::Words);
        }
        // Messages are noticed within a time slice, whether or not a `receive` looks at them.
        if self.fuel() == SLICE {
            if !self.node().traces_with(self.pid(), Flags::RECEIVE).is_empty() {
                self.message_count();
            }
            self.monitor_queue(|| self.message_count());
        }
        self.withhold_fuel_if_saving();
    }

    /// The time slice is over, and the running process begins another at once.
    #[cold]
    pub(crate) fn trace_renewal(&self) {
        self.charge_meters_of(Unit::Words);
        self.trace_leaving(Stop::Preempted);
    }

    /// The heap has been collected, and must stay empty.
    #[cold]
    pub(crate) fn trace_leaving(&self, stop: Stop) {
        let turn = self.private().turn.take();
        if let Some(turn) = turn {
            self.charge_meters_of(Unit::Nanoseconds);
            self.trace_turn(atom!(out));
            self.monitor_turn(turn.since, turn.first_function);
        }
        if stop == Stop::Waiting {
            self.monitor_queue(|| self.seen_message_count());
        }
        if stop == Stop::Waiting || self.process().is_suspended() {
            self.node().profile_process(self.pid(), Activity::Inactive, || self.current_mfa());
        }
    }

    /// The running process begins or ends a dirty call, which on BEAM moves it to another scheduler.
    #[inline]
    pub fn trace_change_of_scheduler(&self) {
        if self.process().is_watched(Watch::TURNS) {
            self.trace_turn(atom!(out));
            self.trace_turn(atom!("in"));
        }
    }

    fn trace_turn(&self, tag: Atom) {
        for trace in self.node().traces_with(self.pid(), Flags::RUNNING | Flags::RUNNING_PROCS) {
            let function = Some(self.current_function()).filter(|function| function.is_tuple());
            self.node().emit(&trace, self.pid(), Event::new(tag, function.unwrap_or(Term::small(0))));
        }
    }

    #[cold]
    pub(crate) fn collect_traced(&mut self, major: bool) {
        let (node, pid) = (self.node(), self.pid());
        let traces = node.traces_with(pid, Flags::GARBAGE_COLLECTION);
        let report = |cx: &Context, tag: Atom, words: usize| {
            for trace in &traces {
                with_scratch(|heap| {
                    let sizes = [(atom!(wordsize), words)].into_iter().chain(cx.collection_sizes());
                    node.emit(trace, pid, Event::new(tag, heap.list(sizes)));
                });
            }
        };
        let words = |cx: &Context| cx.used_words() + cx.body().old.words();
        // A process that does a task for another is not in a turn of its own.
        let is_in_turn = self.private().turn.is_some();
        if is_in_turn {
            self.charge_meters_of(Unit::Words);
        }
        report(self, if major { atom!(gc_major_start) } else { atom!(gc_minor_start) }, 0);
        let (started, before) = (clock::monotonic_nanos(), words(self));
        self.collect_untraced(major);
        report(
            self,
            if major { atom!(gc_major_end) } else { atom!(gc_minor_end) },
            before.saturating_sub(words(self)),
        );
        self.monitor_collection(started);
        self.restart_meters_of(Unit::Words);
    }
}
