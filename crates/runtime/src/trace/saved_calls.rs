//! The process flag `save_calls`: the latest calls to other modules, and the sends and receives between them.

use super::Watch;
use crate::code::Mfa;
use crate::{Context, Node};
use parking_lot::Mutex;
use purlin_term::{Atom, Heap, Pid, Term};
use std::collections::VecDeque;

#[derive(Clone, Copy)]
pub(crate) enum Saved {
    Call(Mfa),
    /// `send`, `receive` or `timeout`.
    Action(Atom),
}

pub(super) struct SavedCalls {
    limit: usize,
    latest: Mutex<VecDeque<Saved>>,
}

impl Node {
    /// Makes a process forget what it has saved, and from now on keep this many calls.
    pub fn save_calls(&self, pid: Pid, limit: usize) {
        if limit > 0 {
            self.optimiser.assumptions.close();
        }
        self.change_tracing(|state| {
            state.saved_calls.insert(pid, SavedCalls { limit, latest: Mutex::default() });
            state.update_watch(self, pid);
            // It may have ended before it knew that it was watched.
            if limit == 0 || !self.is_alive(pid) {
                state.saved_calls.remove(&pid);
                state.update_watch(self, pid);
            }
        });
    }

    /// As `process_info(_, last_calls)`.
    pub fn last_calls<'h>(&self, heap: &'h Heap, pid: Pid) -> Term<'h> {
        let state = self.tracing.state.read();
        state.saved_calls.get(&pid).map_or(Term::FALSE, |saved| {
            heap.list(saved.latest.lock().iter().map(|&saved| match saved {
                Saved::Call(mfa) => heap.term(mfa),
                Saved::Action(action) => action.into(),
            }))
        })
    }
}

impl Context {
    pub(crate) fn save(&self, what: Saved) {
        if self.process().is_watched(Watch::EXTERNAL_CALLS)
            && !self.process().settings().sensitive
            && let Some(saved) = self.node().tracing.state.read().saved_calls.get(&self.pid())
        {
            let mut latest = saved.latest.lock();
            if latest.len() == saved.limit {
                latest.pop_front();
            }
            latest.push_back(what);
        }
    }
}
