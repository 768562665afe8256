//! Sending an event to a tracer.

use super::{Flags, Trace};
use crate::code::Instance;
use crate::process::{Process, with_scratch};
use crate::{Node, Peer, Stored, clock};
use purlin_term::external::{EncodeOptions, encode};
use purlin_term::{Atom, Heap, Term, atom};
use smallvec::SmallVec;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// What receives events.
#[derive(Clone)]
pub enum Tracer {
    /// A process gets each event as a message, and a port gets it in the external format.
    Peer(Peer),
    /// A module whose NIFs have the behaviour `erl_tracer`, and their state.
    Module(Atom, Arc<Stored>),
}

/// What is reported, in the terms of `erl_tracer`.
#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub tag: Atom,
    pub term: Term<'a>,
    pub extra: Option<Term<'a>>,
    /// What a match specification has added.
    pub result: Option<Term<'a>>,
    pub scheduler: Option<Term<'a>>,
    /// The kind of timestamp that is wanted.
    pub timestamp: Option<Atom>,
}

impl<'a> Event<'a> {
    pub fn new(tag: Atom, term: impl Into<Term<'a>>) -> Event<'a> {
        Event { tag, term: term.into(), extra: None, result: None, scheduler: None, timestamp: None }
    }

    #[must_use]
    pub fn with(self, extra: impl Into<Term<'a>>) -> Event<'a> {
        Event { extra: Some(extra.into()), ..self }
    }

    fn options(self, heap: &'a Heap) -> Term<'a> {
        let all = [
            (atom!(extra), self.extra),
            (atom!(match_spec_result), self.result),
            (atom!(scheduler_id), self.scheduler),
            (atom!(timestamp), self.timestamp.map(Term::from)),
        ];
        heap.map(all.into_iter().filter_map(|(key, value)| Some((key, value?)))).term()
    }
}

impl Tracer {
    /// As `trace_info` shows it.
    pub fn term<'h>(&self, heap: &'h Heap) -> Term<'h> {
        match self {
            Tracer::Peer(peer) => peer.term(),
            Tracer::Module(module, state) => heap.term((*module, state.copy_to(heap))),
        }
    }
}

impl PartialEq for Tracer {
    fn eq(&self, other: &Tracer) -> bool {
        match (self, other) {
            (Tracer::Peer(a), Tracer::Peer(b)) => a == b,
            (Tracer::Module(a, a_state), Tracer::Module(b, b_state)) => {
                a == b && a_state.get() == b_state.get()
            }
            _ => false,
        }
    }
}

/// The optional callbacks that take the place of `enabled/3` and `trace/5` for an event.
fn special_callbacks(tag: Atom, tracee: Term) -> Option<[Atom; 2]> {
    Some(match (tag.name(), tracee.is_port()) {
        ("trace_status" | "seq_trace", _) => return None,
        ("call" | "return_from" | "exception_from" | "return_to", _) => {
            [atom!(enabled_call), atom!(trace_call)]
        }
        ("send" | "send_to_non_existing_process", _) => [atom!(enabled_send), atom!(trace_send)],
        ("receive", _) => [atom!(enabled_receive), atom!(trace_receive)],
        ("in" | "out", true) => [atom!(enabled_running_ports), atom!(trace_running_ports)],
        ("in" | "out" | "in_exiting" | "out_exiting" | "out_exited", _) => {
            [atom!(enabled_running_procs), atom!(trace_running_procs)]
        }
        (name, _) if name.starts_with("gc_") => {
            [atom!(enabled_garbage_collection), atom!(trace_garbage_collection)]
        }
        (_, true) => [atom!(enabled_ports), atom!(trace_ports)],
        (_, false) => [atom!(enabled_procs), atom!(trace_procs)],
    })
}

impl Instance {
    /// Whether its library has the two callbacks that every tracer module must have.
    pub fn is_tracer(&self) -> bool {
        self.foreign(atom!(enabled), 3).is_some() && self.foreign(atom!(trace), 5).is_some()
    }
}

impl Node {
    /// Whether the process is alive, or the port open.
    pub fn exists(&self, peer: Peer) -> bool {
        match peer {
            Peer::Process(pid) => self.is_alive(pid),
            Peer::Port(port) => self.port(port).is_some(),
        }
    }

    /// Whether the tracer can still get the events of `tracee`. It may call a NIF, so hold no lock.
    pub fn is_tracing(&self, tracer: &Tracer, tracee: Term) -> bool {
        match tracer {
            Tracer::Peer(peer) => self.exists(*peer),
            Tracer::Module(module, state) => {
                let arguments = [atom!(trace_status).into(), state.get(), tracee];
                self.call_tracer(*module, [None, Some(atom!(enabled))], &arguments)
                    .is_some_and(|answer| answer != atom!(remove))
            }
        }
    }

    /// Calls the first of these NIFs that the module's current version has.
    fn call_tracer(&self, module: Atom, names: [Option<Atom>; 2], arguments: &[Term]) -> Option<Atom> {
        let code = self.root.current_version(module)?;
        let function = names.into_iter().find_map(|name| code.foreign(name?, arguments.len() as u8))?;
        function.work.call_back(arguments)
    }

    /// Whether the tracer wants an event with this tag.
    pub(super) fn is_wanted(&self, tracer: &Tracer, tracee: Term, tag: Atom) -> bool {
        match tracer {
            Tracer::Peer(peer) => !peer.term().is(tracee),
            Tracer::Module(module, state) => {
                let names = [special_callbacks(tag, tracee).map(|names| names[0]), Some(atom!(enabled))];
                self.call_tracer(*module, names, &[tag.into(), state.get(), tracee]) == Some(atom!(trace))
            }
        }
    }

    /// Reports an event, if the tracer wants it.
    pub(super) fn emit(&'static self, trace: &Trace, tracee: impl Into<Peer>, event: Event) {
        let tracee = tracee.into().term();
        if self.is_wanted(&trace.tracer, tracee, event.tag) {
            self.report(&trace.tracer, trace.flags, tracee, event);
        }
    }

    /// Reports an event with what the flags add to it.
    pub(super) fn report(&'static self, tracer: &Tracer, flags: Flags, tracee: Term, event: Event) {
        let scheduler = || Term::small(Process::current().map_or(0, |process| process.home() as i64 + 1));
        let scheduler = flags.has(Flags::SCHEDULER_ID).then(scheduler);
        let event = Event { scheduler, timestamp: self.timestamp_kind(flags), ..event };
        match tracer {
            Tracer::Peer(peer) => self.report_to_peer(*peer, tracee, event),
            Tracer::Module(module, state) => with_scratch(|heap| {
                let names = [special_callbacks(event.tag, tracee).map(|names| names[1]), Some(atom!(trace))];
                let arguments = [event.tag.into(), state.get(), tracee, event.term, event.options(heap)];
                self.call_tracer(*module, names, &arguments);
            }),
        }
    }

    /// As `erl_tracer:trace/5`.
    pub fn report_to_peer(&'static self, tracer: Peer, tracee: Term, event: Event) {
        with_scratch(|heap| {
            let timestamp = event.timestamp.map(|kind| self.timestamp(heap, kind));
            let mut parts: SmallVec<[Term; 8]> = if event.tag == atom!(seq_trace) {
                SmallVec::from_slice(&[event.tag.into(), tracee, event.term])
            } else {
                let kind = if timestamp.is_some() { atom!(trace_ts) } else { atom!(trace) };
                SmallVec::from_slice(&[kind.into(), tracee, event.tag.into(), event.term])
            };
            parts.extend([event.extra, event.result, event.scheduler, timestamp].into_iter().flatten());
            self.tell(tracer, heap.tuple(&parts));
        });
    }

    pub(super) fn tell(&'static self, tracer: Peer, message: Term) {
        match tracer {
            Peer::Process(pid) => _ = self.send(pid, message),
            Peer::Port(id) => {
                if let Some((port, bytes)) =
                    self.port(id).zip(encode(message, self, EncodeOptions::default()).ok())
                {
                    // The traced process has done nothing wrong if the port refuses the event.
                    _ = port.command_untraced(port.connected(), Heap::new().binary_from_vec(bytes));
                }
            }
        }
    }

    /// Makes the flag `timestamp` stand for CPU time or not, in all sessions.
    pub fn set_cpu_timestamps(&self, is_on: bool) {
        self.tracing.has_cpu_timestamps.store(is_on, Relaxed);
    }

    pub(super) fn timestamp_kind(&self, flags: Flags) -> Option<Atom> {
        if flags.has(Flags::TIMESTAMP) {
            let is_cpu = self.tracing.has_cpu_timestamps.load(Relaxed);
            Some(if is_cpu { atom!(cpu_timestamp) } else { atom!(timestamp) })
        } else if flags.has(Flags::STRICT_MONOTONIC_TIMESTAMP) {
            Some(atom!(strict_monotonic))
        } else {
            flags.has(Flags::MONOTONIC_TIMESTAMP).then(|| atom!(monotonic))
        }
    }

    pub(super) fn timestamp<'h>(&self, heap: &'h Heap, kind: Atom) -> Term<'h> {
        match kind.name() {
            "monotonic" => heap.term(clock::monotonic_nanos()),
            "strict_monotonic" => {
                heap.term((clock::monotonic_nanos(), clock::FIRST_UNIQUE + self.next_monotonic_integer()))
            }
            "cpu_timestamp" => {
                let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
                heap.term(clock::timestamp_of(time.tv_sec * 1_000_000 + time.tv_nsec / 1000))
            }
            _ => heap.term(self.now()),
        }
    }
}
