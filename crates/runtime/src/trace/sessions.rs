//! Trace sessions, and which of them trace each process and port.

use super::{Flags, Pattern, Spec, State, SystemMonitor, Tracer};
use crate::{Node, Peer};
use purlin_term::{Atom, Heap, Pid, Term, atom};
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SessionId(pub u64);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Send,
    Receive,
}

/// The settings of a session, apart from those of each process and function.
#[derive(Clone)]
pub struct Session {
    pub id: SessionId,
    pub name: Atom,
    /// Without one, each process and meta pattern has its own.
    pub tracer: Option<Tracer>,
    pub new_processes: Option<Trace>,
    pub new_ports: Option<Trace>,
    pub monitor: Option<SystemMonitor>,
    /// By `Direction`: which messages are traced, if any.
    pub messages: [Option<Spec>; 2],
    /// What the functions of each module get as it is loaded.
    pub on_load: Pattern,
    control_word: u32,
}

/// How one session traces a process or port.
#[derive(Clone)]
pub struct Trace {
    pub session: SessionId,
    pub tracer: Tracer,
    pub flags: Flags,
}

pub(super) type Traces = SmallVec<[Trace; 2]>;

impl Trace {
    pub(super) fn has_lost_tracer(&self, node: &Node) -> bool {
        matches!(self.tracer, Tracer::Peer(peer) if !node.exists(peer))
    }
}

impl SessionId {
    /// The session of `erlang:trace/3`.
    pub const LEGACY: SessionId = SessionId(u64::MAX);
}

impl Session {
    pub(super) fn new(id: SessionId, name: Atom, tracer: Option<Tracer>) -> Session {
        let (messages, on_load) = ([Some(None), Some(None)], Pattern::default());
        Session {
            id,
            name,
            tracer,
            new_processes: None,
            new_ports: None,
            monitor: None,
            messages,
            on_load,
            control_word: 0,
        }
    }

    /// The term that names it without keeping it alive.
    pub fn weak_handle<'h>(&self, heap: &'h Heap) -> Term<'h> {
        let id = if self.id == SessionId::LEGACY { atom!(default).into() } else { heap.term(self.id.0) };
        heap.term((self.name, id))
    }
}

impl State {
    pub(super) fn session(&self, id: SessionId) -> Option<&Session> {
        self.sessions.iter().find(|session| session.id == id)
    }

    pub(super) fn session_mut(&mut self, id: SessionId) -> Option<&mut Session> {
        self.sessions.iter_mut().find(|session| session.id == id)
    }

    pub(super) fn take_traces(&mut self, tracee: Peer) -> Traces {
        let traces = self.tracees.remove(&tracee);
        self.traced_ports -= usize::from(traces.is_some() && matches!(tracee, Peer::Port(_)));
        traces.unwrap_or_default()
    }

    /// Changes the traces of a process or port, and drops those that have become useless.
    pub(super) fn change_traces<T>(
        &mut self,
        node: &Node,
        tracee: Peer,
        change: impl FnOnce(&mut Traces) -> T,
    ) -> T {
        let mut traces = self.take_traces(tracee);
        let result = change(&mut traces);
        traces.retain(|trace| {
            trace.flags != Flags::NONE
                && self.session(trace.session).is_some()
                && !trace.has_lost_tracer(node)
        });
        if !traces.is_empty() {
            self.tracees.insert(tracee, traces);
            self.traced_ports += usize::from(matches!(tracee, Peer::Port(_)));
        }
        if let Peer::Process(pid) = tracee {
            self.update_watch(node, pid);
        }
        // It may have ended before it knew that it was watched.
        if !node.exists(tracee) {
            self.take_traces(tracee);
        }
        result
    }
}

/// Adds the flags of `trace` to those that its session has in `traces`, and takes its tracer.
pub(super) fn merge(traces: &mut Traces, trace: Trace) {
    match traces.iter_mut().find(|known| known.session == trace.session) {
        Some(known) => *known = Trace { flags: known.flags | trace.flags, ..trace },
        None => traces.push(trace),
    }
}

impl Node {
    pub fn create_session(&self, name: Atom, tracer: Option<Tracer>) -> Session {
        let mut state = self.tracing.state.write();
        let session = Session::new(SessionId(state.sessions_made), name, tracer);
        state.sessions_made += 1;
        state.sessions.push(session.clone());
        session
    }

    /// Ends a session and all its tracing. Returns whether it existed.
    pub fn destroy_session(&self, id: SessionId) -> bool {
        let removed = self.change_tracing(|state| {
            let session = state.sessions.remove(state.sessions.iter().position(|session| session.id == id)?);
            for tracee in state.tracees.keys().copied().collect::<Vec<_>>() {
                state.change_traces(self, tracee, |_| ());
            }
            state.patterns.clear_session(self, id);
            Some(session)
        });
        removed.is_some()
    }

    pub fn session(&self, id: SessionId) -> Option<Session> {
        self.tracing.state.read().session(id).cloned()
    }

    /// All sessions, oldest first.
    pub fn sessions(&self) -> Vec<Session> {
        self.tracing.state.read().sessions.clone()
    }

    /// Changes a session, if it exists.
    pub fn change_session<T>(&self, id: SessionId, change: impl FnOnce(&mut Session) -> T) -> Option<T> {
        self.change_tracing(|state| state.session_mut(id).map(change))
    }

    pub fn control_word(&self, id: SessionId) -> u32 {
        self.tracing.state.read().session(id).map_or(0, |session| session.control_word)
    }

    /// Returns the former value.
    pub fn set_control_word(&self, id: SessionId, word: u32) -> u32 {
        self.change_session(id, |session| std::mem::replace(&mut session.control_word, word)).unwrap_or(0)
    }

    /// How a process or port is traced.
    pub fn traces(&self, tracee: impl Into<Peer>) -> SmallVec<[Trace; 2]> {
        let tracee = tracee.into();
        let mut traces = self.tracing.state.read().tracees.get(&tracee).cloned().unwrap_or_default();
        if traces.iter().any(|trace| trace.has_lost_tracer(self)) {
            self.change_traces(tracee, |_| ());
            traces.retain(|trace| !trace.has_lost_tracer(self));
        }
        traces
    }

    /// Drops the traces whose tracer modules ask for that, or are gone. Gives the others.
    pub fn confirm_tracers(&self, tracee: Peer) -> SmallVec<[Trace; 2]> {
        let mut traces = self.traces(tracee);
        traces.retain(|trace| {
            let stays =
                matches!(trace.tracer, Tracer::Peer(_)) || self.is_tracing(&trace.tracer, tracee.term());
            if !stays {
                self.stop_trace(tracee, trace.session, Flags::ALL);
            }
            stays
        });
        traces
    }

    pub fn trace_of(&self, tracee: impl Into<Peer>, session: SessionId) -> Option<Trace> {
        self.traces(tracee).into_iter().find(|trace| trace.session == session)
    }

    /// Turns flags on. Returns false if there is another tracer in this session.
    pub fn start_trace(&self, tracee: Peer, trace: Trace) -> bool {
        self.confirm_tracers(tracee);
        self.change_traces(tracee, |traces| {
            let is_rival = |known: &Trace| known.session == trace.session && known.tracer != trace.tracer;
            (!traces.iter().any(is_rival)).then(|| merge(traces, trace)).is_some()
        })
    }

    /// Sets exactly these flags and this tracer.
    pub fn replace_trace(&self, pid: Pid, trace: Trace) {
        self.change_traces(pid.into(), |traces| {
            traces.retain(|known| known.session != trace.session);
            traces.push(trace);
        });
    }

    /// Turns flags off.
    pub fn stop_trace(&self, tracee: Peer, session: SessionId, flags: Flags) {
        self.change_traces(tracee, |traces| {
            let own = traces.iter_mut().filter(|trace| trace.session == session);
            own.for_each(|trace| trace.flags = trace.flags.without(flags));
        });
    }

    pub(super) fn change_traces<T>(&self, tracee: Peer, change: impl FnOnce(&mut Traces) -> T) -> T {
        self.change_tracing(|state| state.change_traces(self, tracee, change))
    }
}
