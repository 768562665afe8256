//! The trace patterns of functions.

use super::{Counter, Event, SessionId, Tracer};
use crate::code::{Instance, Mfa};
use crate::{Context, Node};
use hashbrown::HashMap;
use purlin_term::{Atom, Term};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};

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
    pub meta: Option<Meta>,
    pub count: Option<Arc<Counter>>,
    pub time: Option<Arc<Counter>>,
    pub memory: Option<Arc<Counter>>,
}

/// Tracing of every process's calls, to a tracer of its own.
#[derive(Clone)]
pub struct Meta {
    pub tracer: Tracer,
    pub spec: Spec,
    /// Whether a call has found that the tracer is gone.
    pub is_lost: Arc<AtomicBool>,
}

/// The parts of a pattern that a change is for. With none of them, it is for global tracing.
#[derive(Clone, Default, PartialEq)]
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
    by_module: HashMap<Atom, ModulePatterns>,
    /// How many apply to processes without the `call` flag too.
    universal: usize,
    /// Whether BIFs with no pattern pass through tracing too.
    reroutes_all: bool,
}

/// The patterns of one function.
pub type BySession = Arc<[(SessionId, Pattern)]>;

/// The patterns of a module's current version.
struct ModulePatterns {
    code: Weak<Instance>,
    /// With the number of each function.
    functions: HashMap<Mfa, (u32, BySession)>,
}

impl<'a> Verdict<'a> {
    /// The event with the `message`, unless there is to be none.
    pub(super) fn apply_to(&self, event: Event<'a>) -> Option<Event<'a>> {
        match self.message.as_bool() {
            Some(is_wanted) => is_wanted.then_some(event),
            None => Some(Event { result: Some(self.message), ..event }),
        }
    }

    pub(super) fn of(spec: &'a Spec, cx: &'a Context, subject: Term<'a>, site: Site) -> Verdict<'a> {
        let plain = Verdict { message: Term::TRUE, traces_return: false, traces_exception: false };
        spec.as_ref().map_or(plain, |filter| filter.run(cx, subject, site))
    }
}

impl Kinds {
    pub fn is_global(&self) -> bool {
        *self == Kinds::default()
    }
}

impl Pattern {
    pub fn is_empty(&self) -> bool {
        self.only_counts() && self.count.is_none()
    }

    pub(super) fn only_counts(&self) -> bool {
        self.call.is_none() && self.meta.is_none() && self.time.is_none() && self.memory.is_none()
    }

    pub(super) fn is_global(&self) -> bool {
        matches!(self.call, Some((Scope::Global, _)))
    }

    fn is_universal(&self) -> bool {
        self.meta.is_some() || self.count.is_some()
    }

    /// Global tracing and the other kinds exclude each other.
    pub fn apply(&mut self, kinds: &Kinds, change: &Change, is_exported: bool) {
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
        if let Some(tracer) = &kinds.meta {
            self.meta = spec.map(|spec| Meta { tracer: tracer.clone(), spec, is_lost: Arc::default() });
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

    fn of(&self, mfa: Mfa) -> Option<&BySession> {
        Some(&self.by_module.get(&mfa.module)?.functions.get(&mfa)?.1)
    }

    /// Changes the pattern of function number `number`.
    fn change(
        &mut self,
        node: &Node,
        session: SessionId,
        (code, number): (&Arc<Instance>, u32),
        change: impl FnOnce(&mut Pattern),
    ) {
        let mfa = code.function(number);
        let fresh = || ModulePatterns { code: Arc::downgrade(code), functions: HashMap::new() };
        let functions = &mut self.by_module.entry(mfa.module).or_insert_with(fresh).functions;
        let mut all = functions.remove(&mfa).map_or_else(Vec::new, |(_, all)| all.to_vec());
        let (was_traced, known) = (!all.is_empty(), all.iter().position(|(owner, _)| *owner == session));
        let mut pattern = known.map(|at| all.remove(at).1).unwrap_or_default();
        self.universal -= usize::from(pattern.is_universal());
        change(&mut pattern);
        self.universal += usize::from(pattern.is_universal());
        if !pattern.is_empty() {
            all.push((session, pattern));
        }
        if was_traced == all.is_empty() {
            node.reroute_bif(mfa, !was_traced || self.reroutes_all);
        }
        code.watch_entry(node, number, all.iter().any(|(_, pattern)| !pattern.is_global()));
        if !all.is_empty() {
            functions.insert(mfa, (number, all.into()));
        } else if functions.is_empty() {
            self.by_module.remove(&mfa.module);
        }
    }

    fn clear(&mut self, node: &Node, module: Atom, is_doomed: impl Fn(&(SessionId, Pattern)) -> bool) {
        let Some(ModulePatterns { code, functions }) = self.by_module.get(&module) else { return };
        let Some(code) = code.upgrade() else { return };
        let mut doomed = Vec::new();
        for (number, all) in functions.values() {
            doomed.extend(all.iter().filter(|one| is_doomed(one)).map(|&(session, _)| (session, *number)));
        }
        for (session, number) in doomed {
            self.change(node, session, (&code, number), |pattern| *pattern = Pattern::default());
        }
    }

    pub fn reroute_all_bifs(&mut self, node: &Node, is_wanted: bool) {
        if std::mem::replace(&mut self.reroutes_all, is_wanted) != is_wanted {
            node.bif_names().for_each(|mfa| node.reroute_bif(mfa, is_wanted || self.of(mfa).is_some()));
        }
    }

    pub fn clear_session(&mut self, node: &Node, id: SessionId) {
        for module in self.by_module.keys().copied().collect::<Vec<_>>() {
            self.clear(node, module, |(session, _)| *session == id);
        }
    }
}

impl Node {
    /// Changes the patterns of the selected functions. Returns how many there are.
    pub fn set_patterns(
        &self,
        session: SessionId,
        selection: Selection,
        kinds: &Kinds,
        change: &Change,
    ) -> usize {
        let modules = selection.module.map_or_else(|| self.root.modules(false), |module| vec![module]);
        let is_selected = |(_, (mfa, _)): &(u32, (Mfa, bool))| {
            selection.function.is_none_or(|name| name == mfa.function)
                && selection.arity.is_none_or(|arity| arity == mfa.arity.into())
        };
        let set = |code: &Arc<Instance>| {
            self.change_tracing(|state| {
                let mut matched = 0;
                state.session(session)?;
                for (number, (_, is_exported)) in (0..).zip(code.functions()).filter(is_selected) {
                    let change = |pattern: &mut Pattern| pattern.apply(kinds, change, is_exported);
                    state.patterns.change(self, session, (code, number), change);
                    matched += usize::from(is_exported || !kinds.is_global());
                }
                Some(matched)
            })
        };
        let matched = modules.iter().filter_map(|&module| self.root.with_current_version(module, set)).sum();
        if kinds.is_global() && !matches!(change, Change::Off) {
            modules.into_iter().for_each(|module| self.root.code.unlink(self, module));
        }
        matched
    }

    /// The patterns that a function has, by session.
    pub fn patterns(&self, mfa: Mfa) -> BySession {
        self.tracing.state.read().patterns.of(mfa).cloned().unwrap_or_default()
    }

    pub(crate) fn is_traced_globally(&self, mfa: Mfa) -> bool {
        self.patterns(mfa).iter().any(|(_, pattern)| pattern.is_global())
    }

    /// As on BEAM, the global patterns of a module end when a version with `on_load` is loaded, even if that fails.
    pub(crate) fn trace_trial_version(&self, module: Atom) {
        self.change_tracing(|state| state.patterns.clear(self, module, |(_, pattern)| pattern.is_global()));
    }

    /// A module's patterns end with its current version, and the new one gets those for `on_load`.
    pub(crate) fn trace_new_version(&self, former: Option<&Instance>, new: Option<&Arc<Instance>>) {
        self.change_tracing(|state| {
            former.into_iter().for_each(|former| state.patterns.clear(self, former.name(), |_| true));
            let Some(code) = new else { return };
            for session in state.sessions.iter().filter(|session| !session.on_load.is_empty()) {
                for (number, (_, is_exported)) in (0..).zip(code.functions()) {
                    let fresh = session.on_load.for_function(is_exported);
                    state.patterns.change(self, session.id, (code, number), |pattern| *pattern = fresh);
                }
            }
        });
    }
}
