//! Trace sessions, and which of them trace each process.

use super::{Flags, Pattern, Spec, State, Tracer};
use crate::Node;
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
    /// By `Direction`: which messages are traced, if any.
    pub messages: [Option<Spec>; 2],
    /// What the functions of each module get as it is loaded.
    pub on_load: Pattern,
    control_word: u32,
}

/// How one session traces a process.
#[derive(Clone, Copy)]
pub struct Trace {
    pub session: SessionId,
    pub tracer: Tracer,
    pub flags: Flags,
}

pub(super) type Traces = SmallVec<[Trace; 2]>;

impl SessionId {
    /// The session of `erlang:trace/3`.
    pub const LEGACY: SessionId = SessionId(u64::MAX);
}

impl Session {
    pub(super) fn new(id: SessionId, name: Atom, tracer: Option<Tracer>) -> Session {
        let (messages, on_load) = ([Some(None), Some(None)], Pattern::default());
        Session { id, name, tracer, new_processes: None, messages, on_load, control_word: 0 }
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

    /// Changes the traces of a process, and drops those that have become useless.
    pub(super) fn change_traces<T>(
        &mut self,
        node: &Node,
        pid: Pid,
        change: impl FnOnce(&mut Traces) -> T,
    ) -> T {
        let mut traces = self.tracees.remove(&pid).unwrap_or_default();
        let result = change(&mut traces);
        traces.retain(|trace| {
            trace.flags != Flags::NONE
                && self.session(trace.session).is_some()
                && node.is_tracing(trace.tracer)
        });
        if !traces.is_empty() {
            self.tracees.insert(pid, traces);
        }
        self.update_watch(node, pid);
        // It may have ended before it knew that it was watched.
        if !node.is_alive(pid) {
            self.tracees.remove(&pid);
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
            for pid in state.tracees.keys().copied().collect::<Vec<_>>() {
                state.change_traces(self, pid, |_| ());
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

    /// How a process is traced.
    pub fn traces(&self, pid: Pid) -> SmallVec<[Trace; 2]> {
        let mut traces = self.tracing.state.read().tracees.get(&pid).cloned().unwrap_or_default();
        if traces.iter().any(|trace| !self.is_tracing(trace.tracer)) {
            self.tracing.state.write().change_traces(self, pid, |_| ());
            traces.retain(|trace| self.is_tracing(trace.tracer));
        }
        traces
    }

    pub fn trace_of(&self, pid: Pid, session: SessionId) -> Option<Trace> {
        self.traces(pid).into_iter().find(|trace| trace.session == session)
    }

    /// Turns flags on. Returns false if the process has another tracer in this session.
    pub fn start_trace(&self, pid: Pid, trace: Trace) -> bool {
        self.tracing.state.write().change_traces(self, pid, |traces| {
            traces.retain(|known| self.is_tracing(known.tracer));
            let is_rival = |known: &Trace| known.session == trace.session && known.tracer != trace.tracer;
            (!traces.iter().any(is_rival)).then(|| merge(traces, trace)).is_some()
        })
    }

    /// Sets exactly these flags and this tracer.
    pub fn replace_trace(&self, pid: Pid, trace: Trace) {
        self.tracing.state.write().change_traces(self, pid, |traces| {
            traces.retain(|known| known.session != trace.session);
            traces.push(trace);
        });
    }

    /// Turns flags off.
    pub fn stop_trace(&self, pid: Pid, session: SessionId, flags: Flags) {
        self.tracing.state.write().change_traces(self, pid, |traces| {
            let own = traces.iter_mut().filter(|trace| trace.session == session);
            own.for_each(|trace| trace.flags = trace.flags.without(flags));
        });
    }
}
