//! `erlang:system_monitor/2` and `trace:system/3`.

use super::{SessionId, Watch};
use crate::code::Mfa;
use crate::process::with_scratch;
use crate::{Context, Node, clock};
use purlin_term::{Atom, Pid, PortId, Term, atom};
use smallvec::SmallVec;
use std::sync::atomic::Ordering::Relaxed;

/// Who is told, and of what. A limit of zero is off.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SystemMonitor {
    pub pid: Pid,
    pub long_gc_millis: u64,
    pub long_schedule_millis: u64,
    pub large_heap_words: u64,
    /// The lengths at which a message queue stops and starts to count as long.
    pub long_queue: Option<(usize, usize)>,
    pub busy_port: bool,
    pub busy_dist_port: bool,
}

impl SystemMonitor {
    /// One that is told of nothing.
    pub fn idle(pid: Pid) -> SystemMonitor {
        SystemMonitor {
            pid,
            long_gc_millis: 0,
            long_schedule_millis: 0,
            large_heap_words: 0,
            long_queue: None,
            busy_port: false,
            busy_dist_port: false,
        }
    }

    pub(super) fn watch(self) -> Watch {
        Watch::COLLECTIONS.when(self.long_gc_millis > 0 || self.large_heap_words > 0)
            | Watch::TURNS.when(self.long_schedule_millis > 0 || self.long_queue.is_some())
            | Watch::TOKENS.when(self.long_queue.is_some())
    }
}

fn millis_since(nanos: i64) -> u64 {
    ((clock::monotonic_nanos() - nanos) / 1_000_000) as u64
}

impl Node {
    /// A port has ended the task that it began at `started`.
    pub(super) fn monitor_port_task(&'static self, port: PortId, task: Atom, started: i64) {
        let millis = millis_since(started);
        if millis == 0 {
            return;
        }
        let operation =
            if matches!(task.name(), "input" | "output" | "timeout") { task } else { atom!(proc_sig) };
        for monitor in self.sessions().into_iter().filter_map(|session| session.monitor) {
            if (1..=millis).contains(&monitor.long_schedule_millis) {
                self.send_with(monitor.pid, |heap| {
                    let details = [(atom!(timeout), heap.term(millis)), (atom!(port_op), operation.into())];
                    heap.term((atom!(monitor), port, atom!(long_schedule), heap.list(details)))
                });
            }
        }
    }

    /// The signals of `sender` have to wait, because this controller has too much to send to its node.
    pub fn monitor_busy_controller(&'static self, sender: Pid, controller: Term<'static>) {
        for (_, monitor) in self.monitors_of(sender).into_iter().filter(|(_, monitor)| monitor.busy_dist_port)
        {
            self.send_with(monitor.pid, |heap| {
                heap.term((atom!(monitor), sender, atom!(busy_dist_port), controller))
            });
        }
    }

    /// A monitor is not told of itself.
    fn monitors_of(&self, pid: Pid) -> SmallVec<[(SessionId, SystemMonitor); 2]> {
        let state = self.tracing.state.read();
        let all = state.sessions.iter().filter_map(|session| Some((session.id, session.monitor?)));
        all.filter(|(_, monitor)| monitor.pid != pid).collect()
    }

    /// Makes each collection that a monitor watches take this much longer, to test the monitor.
    pub fn slow_collections(&self, millis: u64) {
        self.tracing.collection_delay_millis.store(millis, Relaxed);
    }
}

impl Context {
    fn monitors(&self) -> SmallVec<[(SessionId, SystemMonitor); 2]> {
        self.node().monitors_of(self.pid())
    }

    fn tell_monitor(&self, monitor: SystemMonitor, tag: Atom, details: Term) {
        with_scratch(|heap| {
            self.node().send(monitor.pid, heap.term((atom!(monitor), self.pid(), tag, details)))
        });
    }

    /// The running process has to wait, because this port is busy.
    pub fn monitor_busy_port(&self, port: PortId) {
        for (_, monitor) in self.monitors().into_iter().filter(|(_, monitor)| monitor.busy_port) {
            self.tell_monitor(monitor, atom!(busy_port), port.into());
        }
    }

    pub(super) fn monitor_collection(&self, started: i64) {
        for (_, monitor) in self.monitors() {
            let delay = self.node().tracing.collection_delay_millis.load(Relaxed);
            if delay > 0 && self.body().minor_collections == 0 {
                std::thread::sleep(std::time::Duration::from_millis(delay));
            }
            let (millis, sizes) = (millis_since(started), self.sizes());
            let details = [
                (atom!(timeout), millis as usize),
                (atom!(old_heap_block_size), sizes.old),
                (atom!(heap_block_size), sizes.heap),
                (atom!(mbuf_size), 0),
                (atom!(stack_size), sizes.stack),
                (atom!(old_heap_size), self.body().old.words()),
                (atom!(heap_size), sizes.young),
            ];
            if (1..=millis).contains(&monitor.long_gc_millis) {
                with_scratch(|heap| self.tell_monitor(monitor, atom!(long_gc), heap.list(details)));
            }
            let words = (sizes.old + sizes.heap) as u64;
            if (1..=words).contains(&monitor.large_heap_words) {
                let details = details.into_iter().skip(1);
                with_scratch(|heap| self.tell_monitor(monitor, atom!(large_heap), heap.list(details)));
            }
        }
    }

    /// The turn that began at `started` in the function `first` is over.
    pub(super) fn monitor_turn(&self, started: i64, first: Option<Mfa>) {
        let millis = millis_since(started);
        let is_long =
            |(_, monitor): &(_, SystemMonitor)| (1..=millis).contains(&monitor.long_schedule_millis);
        for (_, monitor) in self.monitors().into_iter().filter(is_long) {
            let details = [
                (atom!(timeout), self.term(millis)),
                (atom!("in"), first.map_or(Term::UNDEFINED, |mfa| self.term(mfa))),
                (atom!(out), self.current_function()),
            ];
            self.tell_monitor(monitor, atom!(long_schedule), self.list(details));
        }
    }

    /// Tells of a message queue that has become long, or short again.
    pub(super) fn monitor_queue(&self, length: impl Fn() -> usize) {
        for (session, monitor) in self.monitors() {
            let Some((short, long)) = monitor.long_queue else { continue };
            let (length, was_long) = (length(), self.private().long_queue_for.contains(&session));
            if was_long && length <= short {
                self.private().long_queue_for.retain(|&other| other != session);
            } else if !was_long && length >= long {
                self.private().long_queue_for.push(session);
            } else {
                continue;
            }
            self.tell_monitor(monitor, atom!(long_message_queue), Term::bool(!was_long));
        }
    }
}
