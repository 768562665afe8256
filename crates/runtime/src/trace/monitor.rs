//! `erlang:system_monitor/2`.

use super::Watch;
use crate::process::with_scratch;
use crate::{Context, Node, clock};
use purlin_term::{Atom, Heap, Pid, Term, atom};

/// Who is told, and of what. A limit of zero is off.
#[derive(Clone, Copy)]
pub struct SystemMonitor {
    pub pid: Pid,
    pub long_gc_millis: u64,
    pub long_schedule_millis: u64,
    pub large_heap_words: u64,
    pub busy_port: bool,
    pub busy_dist_port: bool,
}

impl SystemMonitor {
    pub(super) fn watch(self) -> Watch {
        Watch::COLLECTIONS.when(self.long_gc_millis > 0 || self.large_heap_words > 0)
            | Watch::TURNS.when(self.long_schedule_millis > 0)
    }
}

fn millis_since(nanos: i64) -> u64 {
    ((clock::monotonic_nanos() - nanos) / 1_000_000) as u64
}

impl Node {
    pub fn system_monitor(&self) -> Option<SystemMonitor> {
        self.tracing.state.read().monitor.filter(|monitor| self.is_alive(monitor.pid))
    }

    pub fn set_system_monitor(&self, monitor: Option<SystemMonitor>) {
        self.change_tracing(|state| state.monitor = monitor);
    }
}

impl Context {
    /// The monitor is not told of itself.
    fn other_monitor(&self) -> Option<SystemMonitor> {
        self.node().system_monitor().filter(|monitor| monitor.pid != self.pid())
    }

    fn report<'h>(&self, heap: &'h Heap, monitor: SystemMonitor, tag: Atom, details: Term<'h>) {
        self.node().send(monitor.pid, heap.term((atom!(monitor), self.pid(), tag, details)));
    }

    /// The running process is suspended, because this controller has too much to send to its node.
    pub fn monitor_busy_controller(&self, controller: Term<'static>) {
        if let Some(monitor) = self.other_monitor().filter(|monitor| monitor.busy_dist_port) {
            with_scratch(|heap| self.report(heap, monitor, atom!(busy_dist_port), controller));
        }
    }

    pub(super) fn monitor_collection(&self, started: i64) {
        let Some(monitor) = self.other_monitor() else { return };
        let (millis, sizes) = (millis_since(started), self.sizes());
        let details = [
            (atom!(timeout), millis as usize),
            (atom!(old_heap_block_size), sizes.old),
            (atom!(heap_block_size), sizes.young + sizes.stack_capacity),
            (atom!(mbuf_size), 0),
            (atom!(stack_size), sizes.stack),
            (atom!(old_heap_size), self.body().old.words()),
            (atom!(heap_size), sizes.young),
        ];
        if (1..=millis).contains(&monitor.long_gc_millis) {
            with_scratch(|heap| self.report(heap, monitor, atom!(long_gc), heap.list(details)));
        }
        if (1..=(sizes.old + sizes.young + sizes.stack_capacity) as u64).contains(&monitor.large_heap_words) {
            let details = details.into_iter().skip(1);
            with_scratch(|heap| self.report(heap, monitor, atom!(large_heap), heap.list(details)));
        }
    }

    pub(super) fn monitor_turn(&self, started: i64) {
        let millis = millis_since(started);
        if let Some(monitor) =
            self.other_monitor().filter(|at| (1..=millis).contains(&at.long_schedule_millis))
        {
            let details = [
                (atom!(timeout), self.term(millis)),
                (atom!("in"), Term::UNDEFINED),
                (atom!(out), self.current_function()),
            ];
            self.report(self, monitor, atom!(long_schedule), self.list(details));
        }
    }
}
