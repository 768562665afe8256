//! Sending an event to a tracer.

use super::{Flags, Trace};
use crate::process::{Process, with_scratch};
use crate::{Node, Peer, clock};
use purlin_term::external::{EncodeOptions, encode};
use purlin_term::{Heap, Pid, Term, atom};
use smallvec::SmallVec;

/// A process, which gets each event as a message, or a port, which gets it in the external format.
pub type Tracer = Peer;

impl Node {
    /// Whether the tracer can still get events.
    pub fn is_tracing(&self, tracer: Tracer) -> bool {
        match tracer {
            Peer::Process(pid) => self.is_alive(pid),
            Peer::Port(port) => self.port(port).is_some(),
        }
    }

    /// Sends `{trace, Tracee, ...event}`, with what the flags add to it.
    pub(super) fn emit(&'static self, trace: Trace, tracee: Pid, event: &[Term]) {
        if trace.tracer == tracee.into() {
            return;
        }
        with_scratch(|heap| {
            let timestamp = self.timestamp(heap, trace.flags);
            let tag = if timestamp.is_some() { atom!(trace_ts) } else { atom!(trace) };
            let scheduler = Process::current().map_or(0, |process| process.home() + 1);
            let mut parts: SmallVec<[Term; 8]> = SmallVec::from_slice(&[tag.into(), tracee.into()]);
            parts.extend_from_slice(event);
            parts.extend(trace.flags.has(Flags::SCHEDULER_ID).then(|| heap.term(scheduler)));
            parts.extend(timestamp);
            self.tell(trace.tracer, tracee, heap.tuple(&parts));
        });
    }

    pub(super) fn tell(&'static self, tracer: Tracer, tracee: Pid, message: Term) {
        match tracer {
            Peer::Process(pid) => _ = self.send(pid, message),
            Peer::Port(id) => {
                if let Some((port, bytes)) =
                    self.port(id).zip(encode(message, self, EncodeOptions::default()).ok())
                {
                    // The traced process has done nothing wrong if the port refuses the event.
                    _ = port.command(tracee, Heap::new().binary_from_vec(bytes));
                }
            }
        }
    }

    pub(super) fn timestamp<'h>(&self, heap: &'h Heap, flags: Flags) -> Option<Term<'h>> {
        if flags.has(Flags::TIMESTAMP) {
            Some(heap.term(self.now()))
        } else if flags.has(Flags::STRICT_MONOTONIC_TIMESTAMP) {
            Some(heap.term((clock::monotonic_nanos(), clock::FIRST_UNIQUE + self.next_monotonic_integer())))
        } else {
            flags.has(Flags::MONOTONIC_TIMESTAMP).then(|| heap.term(clock::monotonic_nanos()))
        }
    }
}
