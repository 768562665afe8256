//! Tracing: sessions, the flags of processes, the patterns of functions, and the events that they cause.
//!
//! Each process has a byte with a bit for each path that can cause an event. While the bit is clear,
//! testing it is all that the path does. All else is behind one lock, which is never held while an event
//! is sent or a match specification runs.

mod calls;
mod events;
mod flags;
mod meters;
mod monitor;
mod patterns;
mod sequential;
mod sessions;
mod tracer;

pub(crate) use calls::{Duties, Route};
pub use flags::Flags;
pub(crate) use flags::Watch;
pub use meters::Counter;
pub use monitor::SystemMonitor;
pub use patterns::{Change, Filter, Kinds, Pattern, Scope, Selection, Site, Spec, Verdict};
pub use sequential::Token;
pub use sessions::{Direction, Session, SessionId, Trace};
pub use tracer::Tracer;

use crate::{Context, Node};
use hashbrown::HashMap;
use parking_lot::{Mutex, RwLock};
use purlin_term::Pid;
use sessions::Traces;
use std::cell::RefMut;

/// A node's tracing.
#[derive(Default)]
pub(crate) struct Tracing {
    state: RwLock<State>,
    envelopes: Mutex<HashMap<Pid, sequential::Envelopes>>,
}

struct State {
    sessions: Vec<Session>,
    sessions_made: u64,
    tracees: HashMap<Pid, Traces>,
    patterns: patterns::Patterns,
    monitor: Option<SystemMonitor>,
    sequential: sequential::Settings,
    /// What is watched in every process.
    everyone: Watch,
}

/// What only the traced process itself touches.
#[derive(Default)]
pub(crate) struct Private {
    frames: Vec<calls::Frame>,
    /// The sessions that wait to hear which function the process goes on in.
    awaiting_return_to: Vec<SessionId>,
    /// Whether the throw that is passing through trace frames has a handler, once that is known.
    will_be_caught: Option<bool>,
    meters: Vec<meters::Meter>,
    /// When its turn on a scheduler began, if it is having one.
    running_since: Option<i64>,
    sequence: sequential::Sequence,
}

impl Default for State {
    fn default() -> State {
        State {
            sessions: vec![Session::new(SessionId::LEGACY, purlin_term::atom!(legacy), None)],
            sessions_made: 0,
            tracees: HashMap::new(),
            patterns: patterns::Patterns::default(),
            monitor: None,
            sequential: sequential::Settings::default(),
            everyone: Watch::NONE,
        }
    }
}

impl State {
    fn watched_in_everyone(&self) -> Watch {
        let has_receive_filter =
            |session: &Session| matches!(session.messages[Direction::Receive as usize], Some(Some(_)));
        let watch = Watch::CALLING.when(self.patterns.concern_everyone())
            | Watch::SENDS.when(self.sessions.iter().any(has_receive_filter))
            | Watch::LIFE.when(self.sessions.iter().any(|session| session.new_processes.is_some()))
            | (Watch::SENDS | Watch::TOKENS).when(self.sequential.is_used)
            | self.monitor.map_or(Watch::NONE, |monitor| monitor.watch());
        // That is how a child comes to be watched.
        watch | Watch::LIFE.when(watch != Watch::NONE)
    }

    fn update_watch(&self, node: &Node, pid: Pid) {
        let traces = self.tracees.get(&pid).into_iter().flatten();
        if let Some(process) = node.process(pid) {
            process.set_watch(traces.fold(self.everyone, |watch, trace| watch | trace.flags.watch()));
        }
    }
}

impl Node {
    /// Changes what may concern every process.
    fn change_tracing<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.tracing.state.write();
        let result = change(&mut state);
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
