//! Tracing: sessions, the flags of processes, the patterns of functions, and the events that they cause.
//!
//! Each process has a byte with a bit for each path that can cause an event. While the bit is clear,
//! testing it is all that the path does. All else is behind one lock, which is never held while an event
//! is sent or a match specification runs.

mod calls;
mod events;
mod flags;
mod messages;
mod meters;
mod monitor;
mod patterns;
mod ports;
mod profile;
mod saved_calls;
mod sequential;
mod sessions;
mod token_signals;
mod tracer;
mod turns;

pub(crate) use calls::{Duties, Route};
pub use flags::Flags;
pub(crate) use flags::Watch;
pub use meters::Counter;
pub use monitor::SystemMonitor;
pub use patterns::{Change, Filter, Kinds, Meta, Pattern, Scope, Selection, Site, Spec, Verdict};
pub use profile::Profile;
pub(crate) use saved_calls::Saved;
pub use sequential::Token;
pub use sessions::{Direction, Session, SessionId, Trace};
pub use token_signals::SpawnRequest;
pub use tracer::{Event, Tracer};

use crate::{Context, Node, Peer};
use hashbrown::HashMap;
use parking_lot::{Mutex, RwLock};
use purlin_term::Pid;
use sessions::Traces;
use std::cell::RefMut;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// A node's tracing.
#[derive(Default)]
pub(crate) struct Tracing {
    state: RwLock<State>,
    envelopes: Mutex<HashMap<Pid, sequential::Envelopes>>,
    activities: Mutex<profile::Activities>,
    /// These three follow `state`, and spare its lock.
    watches_ports: AtomicBool,
    is_profiled: AtomicBool,
    has_tokens: AtomicBool,
    /// Counts the changes of `state`.
    generation: AtomicU64,
    has_cpu_timestamps: AtomicBool,
    collection_delay_millis: AtomicU64,
}

struct State {
    sessions: Vec<Session>,
    sessions_made: u64,
    tracees: HashMap<Peer, Traces>,
    /// How many of them are ports.
    traced_ports: usize,
    saved_calls: HashMap<Pid, saved_calls::SavedCalls>,
    patterns: patterns::Patterns,
    profile: Option<Profile>,
    sequential: sequential::Settings,
    /// What is watched in every process.
    everyone: Watch,
}

/// What only the traced process itself touches.
#[derive(Default)]
pub(crate) struct Private {
    known: Option<Box<calls::Known>>,
    frames: Vec<calls::Frame>,
    /// The sessions that wait to hear which function the process goes on in.
    awaiting_return_to: Vec<SessionId>,
    /// Whether the throw that is passing through trace frames has a handler, once that is known.
    will_be_caught: Option<bool>,
    meters: Vec<meters::Meter>,
    /// Since the last charge: the words of the messages that it has taken, less those that have arrived.
    message_words: i64,
    turn: Option<turns::Turn>,
    /// The sessions that have been told that its message queue is long.
    long_queue_for: Vec<SessionId>,
    sequence: sequential::Sequence,
}

impl Default for State {
    fn default() -> State {
        State {
            sessions: vec![Session::new(SessionId::LEGACY, purlin_term::atom!(legacy), None)],
            sessions_made: 0,
            tracees: HashMap::new(),
            patterns: patterns::Patterns::default(),
            traced_ports: 0,
            saved_calls: HashMap::new(),
            profile: None,
            sequential: sequential::Settings::default(),
            everyone: Watch::NONE,
        }
    }
}

impl State {
    fn watched_in_everyone(&self) -> Watch {
        let has_receive_filter =
            |session: &Session| matches!(session.messages[Direction::Receive as usize], Some(Some(_)));
        let monitors = self.sessions.iter().filter_map(|session| session.monitor);
        let watch = Watch::CALLS.when(self.patterns.concern_everyone())
            | Watch::SENDS.when(self.sessions.iter().any(has_receive_filter))
            | Watch::LIFE.when(self.sessions.iter().any(|session| session.new_processes.is_some()))
            | (Watch::SENDS | Watch::TOKENS).when(self.sequential.is_used)
            | Watch::TURNS.when(self.profile.is_some_and(|profile| profile.processes))
            | monitors.fold(Watch::NONE, |watch, monitor| watch | monitor.watch());
        // That is how a child comes to be watched.
        watch | Watch::LIFE.when(watch != Watch::NONE)
    }

    fn watches_ports(&self) -> bool {
        self.traced_ports > 0
            || self.sessions.iter().any(|session| session.new_ports.is_some())
            || self
                .sessions
                .iter()
                .filter_map(|session| session.monitor)
                .any(|it| it.long_schedule_millis > 0)
            || self.profile.is_some_and(|profile| profile.ports || profile.is_exclusive)
    }

    fn update_watch(&self, node: &Node, pid: Pid) {
        let traces = self.tracees.get(&Peer::from(pid)).into_iter().flatten();
        let least = self.everyone | Watch::SAVING.when(self.saved_calls.contains_key(&pid));
        if let Some(process) = node.process(pid) {
            process.set_watch(traces.fold(least, |watch, trace| watch | trace.flags.watch()));
        }
    }
}

impl Node {
    /// Changes what may concern every process.
    fn change_tracing<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.tracing.state.write();
        let result = change(&mut state);
        self.tracing.generation.fetch_add(1, Relaxed);
        self.tracing.watches_ports.store(state.watches_ports(), Relaxed);
        self.tracing.is_profiled.store(state.profile.is_some(), Relaxed);
        self.tracing.has_tokens.store(state.sequential.is_used, Relaxed);
        let is_saving = !state.saved_calls.is_empty();
        state.patterns.reroute_all_bifs(self, is_saving);
        let everyone = state.watched_in_everyone();
        if std::mem::replace(&mut state.everyone, everyone) != everyone {
            // The second round finds the children of those that the first had not yet reached.
            for _ in 0..2 {
                self.pids().into_iter().for_each(|pid| state.update_watch(self, pid));
            }
        }
        result
    }
}

impl Context {
    fn private(&self) -> RefMut<'_, Private> {
        self.body().trace.get_or_init(Box::default).borrow_mut()
    }
}
