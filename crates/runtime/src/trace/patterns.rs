//! The trace patterns of functions.

use super::{Counter, SessionId, Tracer};
use crate::code::{Instance, Mfa};
use crate::{Context, Node};
use hashbrown::HashMap;
use purlin_term::{Atom, Term};
use std::sync::Arc;

/// A compiled match specification.
pub trait Filter: Send + Sync {
    fn source(&self) -> Term<'_>;
    fn run<'a>(&'a self, cx: &'a Context, subject: Term<'a>, site: Site) -> Verdict<'a>;
}

/// Without a filter, everything matches.
pub type Spec = Option<Arc<dyn Filter>>;

/// The event that a filter runs for.
#[derive(Clone, Copy)]
pub struct Site {
    pub session: SessionId,
    /// The frames on the stack that come before the caller's.
    pub own_frames: usize,
}

/// What a filter makes of an event.
pub struct Verdict<'a> {
    /// `false` for no trace message, `true` for a plain one, or a term to add to it.
    pub message: Term<'a>,
    pub traces_return: bool,
    pub traces_exception: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Only calls that name the module.
    Global,
    Local,
}

/// What one session has set on one function.
#[derive(Clone, Default)]
pub struct Pattern {
    pub call: Option<(Scope, Spec)>,
    pub meta: Option<(Tracer, Spec)>,
    pub count: Option<Arc<Counter>>,
    pub time: Option<Arc<Counter>>,
    pub memory: Option<Arc<Counter>>,
}

/// The parts of a pattern that a change is for. With none of them, it is for global tracing.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Kinds {
    pub local: bool,
    pub meta: Option<Tracer>,
    pub count: bool,
    pub time: bool,
    pub memory: bool,
}

#[derive(Clone)]
pub enum Change {
    Off,
    On(Spec),
    Restart,
    Pause,
}

/// Some functions of the loaded modules. What is absent matches all.
#[derive(Clone, Copy)]
pub struct Selection {
    pub module: Option<Atom>,
    pub function: Option<Atom>,
    pub arity: Option<i64>,
}

#[derive(Default)]
pub(super) struct Patterns {
    by_module: HashMap<Atom, HashMap<Mfa, Vec<(SessionId, Pattern)>>>,
    /// How many apply to processes without the `call` flag too.
    universal: usize,
}

impl Verdict<'_> {
    pub(super) fn of<'a>(spec: &'a Spec, cx: &'a Context, subject: Term<'a>, site: Site) -> Verdict<'a> {
        let plain = Verdict { message: Term::TRUE, traces_return: false, traces_exception: false };
        spec.as_ref().map_or(plain, |filter| filter.run(cx, subject, site))
    }
}

impl Kinds {
    pub fn is_global(self) -> bool {
        self == Kinds::default()
    }
}

impl Pattern {
    pub fn is_empty(&self) -> bool {
        self.call.is_none() && !self.is_universal() && self.time.is_none() && self.memory.is_none()
    }

    pub(super) fn is_global(&self) -> bool {
        matches!(self.call, Some((Scope::Global, _)))
    }

    fn is_universal(&self) -> bool {
        self.meta.is_some() || self.count.is_some()
    }

    /// Global tracing and the other kinds exclude each other.
    pub fn apply(&mut self, kinds: Kinds, change: &Change, is_exported: bool) {
        let spec = match change {
            Change::Off => None,
            Change::On(spec) => Some(spec.clone()),
            Change::Restart | Change::Pause => Some(None),
        };
        if self.is_global() && (spec.is_some() || kinds.is_global()) || spec.is_some() && kinds.is_global() {
            *self = Pattern::default();
        }
        if kinds.is_global() && is_exported && spec.is_some() {
            self.call = spec.clone().map(|spec| (Scope::Global, spec));
        } else if kinds.local && !self.is_global() {
            self.call = spec.clone().map(|spec| (Scope::Local, spec));
        }
        if let Some(tracer) = kinds.meta {
            self.meta = spec.map(|spec| (tracer, spec));
        }
        let counters =
            [(kinds.count, &mut self.count), (kinds.time, &mut self.time), (kinds.memory, &mut self.memory)];
        for (_, counter) in counters.into_iter().filter(|(is_chosen, _)| *is_chosen) {
            match change {
                Change::Off => *counter = None,
                Change::On(_) => *counter = Some(Arc::default()),
                Change::Restart => counter.iter().for_each(|counter| counter.restart()),
                Change::Pause => counter.iter().for_each(|counter| counter.pause()),
            }
        }
    }

    /// The same settings, with counters of its own.
    fn for_function(&self, is_exported: bool) -> Pattern {
        let [count, time, memory] =
            [&self.count, &self.time, &self.memory].map(|counter| counter.as_ref().map(|_| Arc::default()));
        let call = self.call.clone().filter(|_| is_exported || !self.is_global());
        Pattern { call, meta: self.meta.clone(), count, time, memory }
    }
}

impl Patterns {
    pub fn concern_everyone(&self) -> bool {
        self.universal > 0
    }

    pub fn of(&self, mfa: Mfa) -> &[(SessionId, Pattern)] {
        self.by_module.get(&mfa.module).and_then(|functions| functions.get(&mfa)).map_or(&[], Vec::as_slice)
    }

    fn change(&mut self, node: &Node, session: SessionId, mfa: Mfa, change: impl FnOnce(&mut Pattern)) {
        let functions = self.by_module.entry(mfa.module).or_default();
        let mut all = functions.remove(&mfa).unwrap_or_default();
        let (was_traced, known) = (!all.is_empty(), all.iter().position(|(owner, _)| *owner == session));
        let mut pattern = known.map(|at| all.remove(at).1).unwrap_or_default();
        self.universal -= usize::from(pattern.is_universal());
        change(&mut pattern);
        self.universal += usize::from(pattern.is_universal());
        if !pattern.is_empty() {
            all.push((session, pattern));
        }
        if was_traced == all.is_empty() {
            node.reroute_bif(mfa, !was_traced);
        }
        if !all.is_empty() {
            functions.insert(mfa, all);
        } else if functions.is_empty() {
            self.by_module.remove(&mfa.module);
        }
    }

    fn clear(&mut self, node: &Node, module: Atom, is_doomed: impl Fn(SessionId) -> bool) {
        let functions = self.by_module.get(&module).into_iter().flatten();
        let all = functions.flat_map(|(&mfa, all)| all.iter().map(move |&(session, _)| (session, mfa)));
        for (session, mfa) in all.filter(|&(session, _)| is_doomed(session)).collect::<Vec<_>>() {
            self.change(node, session, mfa, |pattern| *pattern = Pattern::default());
        }
    }

    pub fn clear_session(&mut self, node: &Node, id: SessionId) {
        for module in self.by_module.keys().copied().collect::<Vec<_>>() {
            self.clear(node, module, |session| session == id);
        }
    }
}

impl Node {
    /// Changes the patterns of the selected functions. Returns how many there are.
    pub fn set_patterns(
        &self,
        session: SessionId,
        selection: Selection,
        kinds: Kinds,
        change: &Change,
    ) -> usize {
        let modules = selection.module.map_or_else(|| self.root.modules(false), |module| vec![module]);
        let is_selected = |(mfa, _): &(Mfa, bool)| {
            selection.function.is_none_or(|name| name == mfa.function)
                && selection.arity.is_none_or(|arity| arity == mfa.arity.into())
        };
        let instances: Vec<_> =
            modules.iter().filter_map(|&module| self.root.current_version(module)).collect();
        let matched = self.change_tracing(|state| {
            let mut matched = 0;
            state.session(session)?;
            for (mfa, is_exported) in instances.iter().flat_map(|code| code.functions()).filter(is_selected) {
                state
                    .patterns
                    .change(self, session, mfa, |pattern| pattern.apply(kinds, change, is_exported));
                matched += usize::from(is_exported || !kinds.is_global());
            }
            Some(matched)
        });
        if kinds.is_global() && !matches!(change, Change::Off) {
            modules.into_iter().for_each(|module| self.root.code.unlink(self, module));
        }
        matched.unwrap_or(0)
    }

    /// The patterns that a function has, by session.
    pub fn patterns(&self, mfa: Mfa) -> Vec<(SessionId, Pattern)> {
        self.tracing.state.read().patterns.of(mfa).to_vec()
    }

    pub(crate) fn is_traced_globally(&self, mfa: Mfa) -> bool {
        self.tracing.state.read().patterns.of(mfa).iter().any(|(_, pattern)| pattern.is_global())
    }

    /// A module's patterns end with its current version, and the new one gets those for `on_load`.
    pub(crate) fn trace_new_version(&self, former: Option<&Instance>, new: Option<&Instance>) {
        self.change_tracing(|state| {
            former.into_iter().for_each(|former| state.patterns.clear(self, former.name(), |_| true));
            for session in state.sessions.iter().filter(|session| !session.on_load.is_empty()) {
                for (mfa, is_exported) in new.into_iter().flat_map(Instance::functions) {
                    let fresh = session.on_load.for_function(is_exported);
                    state.patterns.change(self, session.id, mfa, |pattern| *pattern = fresh);
                }
            }
        });
    }
}
