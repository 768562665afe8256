//! The events of a call to a function that has a pattern, and of its return.

use super::meters::Unit;
use super::patterns::BySession;
use super::sessions::Traces;
use super::{
    Counter, Event, Flags, Meta, Pattern, Saved, Scope, SessionId, Site, Trace, Tracer, Verdict, Watch,
};
use crate::code::Mfa;
use crate::{Class, Context};
use hashbrown::HashMap;
use purlin_term::{Term, atom};
use smallvec::SmallVec;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// Where a call is noticed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Route {
    /// At the start of the function, which is where all patterns but global ones apply.
    Entry,
    /// In its `Callee`, which is where global patterns apply.
    Export,
    /// On the way into a NIF, which is as `Entry` but has no frame.
    Foreign,
    /// On the way into a BIF, which is both.
    Bif,
}

/// What is left to do when a call returns or raises.
pub(crate) struct Duty(SessionId, Task);

enum Task {
    ReturnFrom {
        mfa: Mfa,
        meta_tracer: Option<Tracer>,
        traces_exception: bool,
    },
    ReturnTo,
    /// Makes a meter charge what it did before the call.
    Restore(Unit, Option<Arc<Counter>>),
}

pub(crate) type Duties = SmallVec<[Duty; 2]>;

/// What goes with one trace frame on the stack.
pub(super) struct Frame {
    /// The words beneath it.
    depth: usize,
    /// Those that a chain of last calls has only once.
    single: Duties,
    returns: Duties,
}

/// A process's copy of what its calls need of the node's tracing, so that they take no shared lock.
#[derive(Default)]
pub(super) struct Known {
    generation: u64,
    traces: Traces,
    patterns: HashMap<Mfa, BySession>,
}

fn meta_trace(session: SessionId, tracer: Tracer) -> Trace {
    Trace { session, tracer, flags: Flags::CALL | Flags::TIMESTAMP }
}

impl Context {
    pub(crate) fn trace_call<'p>(
        &'p self,
        mfa: Mfa,
        route: Route,
        argument: impl Fn(usize) -> Term<'p>,
    ) -> Duties {
        let mut duties = Duties::new();
        if !self.process().is_watched(Watch::CALLS) {
            return duties;
        }
        if matches!(route, Route::Foreign | Route::Bif) {
            self.save(Saved::Call(mfa));
        }
        let mut known = self.take_known();
        let patterns = known.patterns.entry(mfa).or_insert_with(|| self.node().patterns(mfa));
        self.apply_patterns((mfa, route), argument, patterns, &known.traces, &mut duties);
        self.private().known = Some(known);
        duties
    }

    fn take_known(&self) -> Box<Known> {
        let node = self.node();
        let (mut known, generation) =
            (self.private().known.take().unwrap_or_default(), node.tracing.generation.load(Relaxed));
        let is_stale = std::mem::replace(&mut known.generation, generation) != generation;
        let is_doubtful =
            |trace: &Trace| matches!(trace.tracer, Tracer::Module(..)) || trace.has_lost_tracer(node);
        if is_stale {
            known.patterns.clear();
        }
        if is_stale || known.traces.iter().any(is_doubtful) {
            known.traces = node.confirm_tracers(self.pid().into());
        }
        known
    }

    fn apply_patterns<'p>(
        &'p self,
        (mfa, route): (Mfa, Route),
        argument: impl Fn(usize) -> Term<'p>,
        all: &[(SessionId, Pattern)],
        traces: &[Trace],
        duties: &mut Duties,
    ) {
        let applies = |(_, pattern): &&(_, Pattern)| {
            route == Route::Bif || pattern.is_global() == (route == Route::Export)
        };
        let counters = all.iter().filter(applies).filter_map(|(_, pattern)| pattern.count.as_ref());
        counters.for_each(|counter| counter.count_call());
        let mut patterns =
            all.iter().filter(applies).filter(|(_, pattern)| !pattern.only_counts()).peekable();
        if patterns.peek().is_none() || self.process().settings().sensitive {
            return;
        }
        self.charge_meters();
        let arguments = || self.list((0..mfa.arity.into()).map(&argument));
        for (session, pattern) in patterns {
            let site = Site { session: *session, own_frames: usize::from(route == Route::Entry) };
            let own = traces.iter().find(|trace| trace.session == *session && trace.flags.has(Flags::CALL));
            self.apply_pattern(mfa, &arguments, (pattern, own), site, duties);
        }
        self.restart_meters_of(Unit::Words);
        if self.is_at_first_call() {
            self.charge_whole_heap();
        }
    }

    /// `own` is how the pattern's session traces the calls of this process.
    fn apply_pattern<'p>(
        &'p self,
        mfa: Mfa,
        arguments: &impl Fn() -> Term<'p>,
        (pattern, own): (&'p Pattern, Option<&Trace>),
        site: Site,
        duties: &mut Duties,
    ) {
        let (node, pid, session) = (self.node(), self.pid(), site.session);
        // What follows from a call is reported without asking the tracer again.
        let is_wanted = |tracer: &Tracer| node.is_wanted(tracer, pid.into(), atom!(call));
        let mut report =
            |trace: Trace, arguments: Term, verdict: Verdict, meta_tracer, has_return_to: bool| {
                if verdict.traces_return || verdict.traces_exception {
                    let traces_exception = verdict.traces_exception;
                    duties.push(Duty(session, Task::ReturnFrom { mfa, meta_tracer, traces_exception }));
                }
                if has_return_to && !verdict.message.is(Term::FALSE) {
                    duties.push(Duty(session, Task::ReturnTo));
                }
                let shown = if trace.flags.has(Flags::ARITY) { self.term(mfa.arity) } else { arguments };
                let event = Event::new(atom!(call), self.term((mfa.module, mfa.function, shown)));
                verdict.apply_to(event).inspect(|&event| self.report(&trace, event));
            };
        if let Some((trace, (scope, spec))) = own.zip(pattern.call.as_ref())
            && is_wanted(&trace.tracer)
        {
            let arguments = arguments();
            let verdict = Verdict::of(spec, self, arguments, site);
            // The filter may have changed the flags.
            let changed = || node.trace_of(pid, session).map_or(Flags::NONE, |now| now.flags);
            let flags = if spec.is_some() { changed() } else { trace.flags };
            if !flags.has(Flags::SILENT) {
                let has_return_to = *scope == Scope::Local && flags.has(Flags::RETURN_TO);
                report(Trace { flags, ..trace.clone() }, arguments, verdict, None, has_return_to);
            }
        }
        if let Some(Meta { tracer, is_lost, .. }) = &pattern.meta
            && !node.is_tracing(tracer, pid.into())
        {
            is_lost.store(true, Relaxed);
        } else if let Some(Meta { tracer, spec, .. }) = &pattern.meta
            && is_wanted(tracer)
        {
            let arguments = arguments();
            let verdict = Verdict::of(spec, self, arguments, site);
            report(meta_trace(session, tracer.clone()), arguments, verdict, Some(tracer.clone()), false);
        }
        for (unit, counter) in [(Unit::Nanoseconds, &pattern.time), (Unit::Words, &pattern.memory)] {
            if let Some(counter) = counter.as_ref().filter(|counter| own.is_some() && counter.is_active()) {
                counter.add(pid, 1, 0);
                let former = self.switch_meter((session, unit), Some(counter.clone()));
                duties.push(Duty(session, Task::Restore(unit, former)));
            }
        }
    }

    /// A trace frame is being put on `depth` words of stack.
    pub(crate) fn begin_trace_frame(&self, depth: usize) {
        let frames = &mut self.private().frames;
        // Hibernating drops frames without returning through them.
        while frames.pop_if(|frame| frame.depth >= depth).is_some() {}
        frames.push(Frame { depth, single: Duties::new(), returns: Duties::new() });
    }

    /// Gives them to the newest trace frame.
    pub(crate) fn add_duties(&self, duties: Duties) {
        let mut private = self.private();
        let Some(frame) = private.frames.last_mut() else { return };
        for duty in duties {
            let is_same = |known: &Duty| match (&known.1, &duty.1) {
                (Task::Restore(known_unit, _), Task::Restore(unit, _)) => {
                    known.0 == duty.0 && known_unit == unit
                }
                (Task::ReturnTo, Task::ReturnTo) => known.0 == duty.0,
                _ => false,
            };
            if matches!(duty.1, Task::ReturnFrom { .. }) {
                frame.returns.push(duty);
            } else if !frame.single.iter().any(is_same) {
                frame.single.push(duty);
            }
        }
    }

    /// The newest trace frame has been reached with a result, or with an exception of this class.
    pub(crate) fn trace_return(&self, class: Option<Class>, value: Term) {
        let Some(frame) = self.private().frames.pop() else { return };
        self.charge_meters();
        let (tag, value) = match class {
            Some(class) => (atom!(exception_from), self.term((class.atom(), value))),
            None => (atom!(return_from), value),
        };
        for Duty(session, task) in frame.returns.into_iter().rev().chain(frame.single) {
            match task {
                Task::ReturnFrom { mfa, meta_tracer, traces_exception } => {
                    let meta = meta_tracer.map(|tracer| meta_trace(session, tracer));
                    let trace = meta.or_else(|| self.audible_trace(session, Flags::CALL));
                    if let Some(trace) = trace.filter(|_| class.is_none() || traces_exception)
                        && self.node().tracing.state.read().session(session).is_some()
                    {
                        self.report(&trace, Event::new(tag, self.term(mfa)).with(value));
                    }
                }
                Task::ReturnTo => {
                    let awaiting = &mut self.private().awaiting_return_to;
                    if !awaiting.contains(&session) {
                        awaiting.push(session);
                    }
                }
                Task::Restore(unit, former) => drop(self.switch_meter((session, unit), former)),
            }
        }
        self.restart_meters_of(Unit::Words);
    }

    /// Calls `search` only once for each throw, however many trace frames that passes.
    pub(crate) fn will_be_caught(&self, search: impl FnOnce() -> bool) -> bool {
        *self.private().will_be_caught.get_or_insert_with(search)
    }

    /// After `trace_return`: the process goes on in this function.
    pub(crate) fn trace_return_to(&self, function: Option<Mfa>) {
        self.private().will_be_caught = None;
        let sessions = std::mem::take(&mut self.private().awaiting_return_to);
        for trace in sessions.into_iter().filter_map(|session| self.audible_trace(session, Flags::RETURN_TO))
        {
            let function = function.map_or(Term::UNDEFINED, |mfa| self.term(mfa));
            self.report(&trace, Event::new(atom!(return_to), function));
        }
    }

    /// Whether the process has only just been started.
    pub(crate) fn is_at_first_call(&self) -> bool {
        self.reductions() <= 1
    }

    fn report(&self, trace: &Trace, event: Event) {
        self.node().report(&trace.tracer, trace.flags, self.pid().into(), event);
    }

    fn audible_trace(&self, session: SessionId, flag: Flags) -> Option<Trace> {
        let is_audible =
            |flags: Flags| flags.has(flag) && flags.has(Flags::CALL) && !flags.has(Flags::SILENT);
        self.node().trace_of(self.pid(), session).filter(|trace| is_audible(trace.flags))
    }
}
