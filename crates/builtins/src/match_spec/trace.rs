//! Match specifications as the filters of tracing, and the functions that only they have.

use super::{Compiled, Dialect, Matcher, Operator, Step, compile};
use crate::erlang::tracing::{is_token_item, set_token_item, tracer};
use purlin_runtime::trace::{Filter, Flags, SessionId, Site, Trace, Tracer, Verdict};
use purlin_runtime::{Context, Stored};
use purlin_term::{Atom, Pid, Term, atom};
use std::io::Write;
use std::sync::atomic::Ordering::Relaxed;

pub struct TraceFilter {
    compiled: Compiled,
    source: Stored,
}

impl TraceFilter {
    /// Fails if the specification is invalid, or calls any of the `forbidden` trace functions.
    pub fn new(cx: &Context, source: Term, forbidden: &[&str]) -> Option<TraceFilter> {
        let compiled = compile(cx, source, Dialect::Trace).ok()?.into_owned();
        let is_forbidden = |step: &Step| matches!(step, Step::Apply(Operator::Trace(name), _) if forbidden.contains(&name.name()));
        let is_allowed = !compiled.code.clauses.iter().flat_map(|clause| &clause.steps).any(is_forbidden);
        is_allowed.then(|| TraceFilter { compiled, source: Stored::new(source) })
    }
}

impl Filter for TraceFilter {
    fn source(&self) -> Term<'_> {
        self.source.get()
    }

    fn run<'a>(&'a self, cx: &'a Context, subject: Term<'a>, site: Site) -> Verdict<'a> {
        let mut matcher = Matcher::new(cx, self.compiled.spec());
        matcher.actions.site = Some(site);
        let matches = matcher.run(subject).is_some();
        let actions = matcher.actions;
        Verdict {
            message: actions.message.unwrap_or(Term::bool(matches)),
            traces_return: actions.flags.contains(&atom!(return_trace)),
            traces_exception: actions.flags.contains(&atom!(exception_trace)),
        }
    }
}

/// Calls a trace function. There is no site in `erlang:match_spec_test/3`.
pub(super) fn act<'a>(
    cx: &'a Context,
    site: Option<Site>,
    name: Atom,
    operands: &[Term<'a>],
) -> Option<Term<'a>> {
    let (node, session) = (cx.node(), site.map_or(SessionId::LEGACY, |site| site.session));
    let callers = |count| site.map_or(Term::NIL, |site| cx.callers(site.own_frames, count));
    let caller = || callers(1).as_cons()?.0.as_array::<4>();
    let depth = node.backtrace_depth.load(Relaxed);
    let tracee = |named: &[Term]| match named {
        [] => Some(cx.pid()),
        [name, ..] => {
            name.as_atom().map_or(Some(*name), |name| Some(cx.subnode().whereis(name)?.term()))?.as_pid()
        }
    };
    Some(match (name.name(), operands) {
        ("caller", _) => caller().map_or(Term::UNDEFINED, |entry| cx.tuple(&entry[..3])),
        ("caller_line", _) => caller().map_or(Term::UNDEFINED, |[module, function, arity, location]| {
            let values: Vec<_> =
                location.elements().filter_map(|item| Some(item.as_array::<2>()?[1])).collect();
            cx.term((
                module,
                function,
                arity,
                if values.is_empty() { Term::UNDEFINED } else { cx.tuple(&values) },
            ))
        }),
        ("current_stacktrace", []) => callers(depth),
        ("current_stacktrace", [limit]) => callers(depth.min(limit.decode().ok()?)),
        ("process_dump", _) => {
            let lines = callers(usize::MAX).elements().map(|entry| format!("{entry:?}\n"));
            cx.binary(lines.collect::<String>().as_bytes())
        }
        ("display", [term]) => {
            _ = writeln!(std::io::stdout(), "{term:?}");
            Term::TRUE
        }
        ("get_tcw", _) => cx.term(node.control_word(SessionId::LEGACY)),
        // A test changes nothing.
        ("set_tcw", [word]) if site.is_none() => {
            word.decode::<u32>().ok().map(|_| cx.term(node.control_word(SessionId::LEGACY)))?
        }
        ("set_seq_token", &[item, value]) if site.is_none() => {
            is_token_item(item.as_atom()?, value).then_some(Term::TRUE)?
        }
        ("set_tcw", [word]) => cx.term(node.set_control_word(SessionId::LEGACY, word.decode().ok()?)),
        ("is_seq_trace", _) => cx.token().is_some().into(),
        ("get_seq_token", _) => cx.token().map_or(Term::NIL, |token| token.term(cx)),
        ("set_seq_token", &[item, value]) => {
            set_token_item(cx, item.as_atom()?, value).ok().map(|_| Term::TRUE)?
        }
        ("silent", [is_on]) => {
            match is_on.as_bool() {
                Some(true) => change(cx, session, cx.pid(), Flags::NONE, Flags::SILENT, None),
                Some(false) => change(cx, session, cx.pid(), Flags::SILENT, Flags::NONE, None),
                None => false,
            };
            Term::TRUE
        }
        ("enable_trace", [who @ .., flag]) => {
            change(cx, session, tracee(who)?, Flags::NONE, Flags::named(flag.as_atom()?)?, None);
            Term::TRUE
        }
        ("disable_trace", [who @ .., flag]) => {
            change(cx, session, tracee(who)?, Flags::named(flag.as_atom()?)?, Flags::NONE, None);
            Term::TRUE
        }
        ("trace", [who @ .., disabled, enabled]) => {
            let ((off, _), (on, tracer)) = (flags(cx, *disabled)?, flags(cx, *enabled)?);
            change(cx, session, tracee(who)?, off, on, tracer).into()
        }
        _ => return None,
    })
}

fn flags(cx: &Context, list: Term) -> Option<(Flags, Option<Tracer>)> {
    list.as_list()?.iter().try_fold((Flags::NONE, None), |(flags, chosen), item| match item.as_atom() {
        Some(name) => Some((flags | Flags::named(name)?, chosen)),
        None => Some((flags, Some(tracer(cx, Some(atom!(tracer)), item).ok()?))),
    })
}

/// The tracer is by default that of the running process, and with none all flags go. Returns whether anything changed.
fn change(cx: &Context, session: SessionId, pid: Pid, off: Flags, on: Flags, tracer: Option<Tracer>) -> bool {
    let node = cx.node();
    let settings = |pid: Pid| node.trace_of(pid, session).map(|trace| (trace.flags, trace.tracer));
    let before = settings(pid);
    let inherited = || settings(cx.pid()).map(|(_, tracer)| tracer);
    if let Some(tracer) = tracer.or_else(inherited).or_else(|| node.session(session)?.tracer) {
        let flags = before.as_ref().map_or(Flags::NONE, |(flags, _)| *flags).without(off) | on;
        node.replace_trace(pid, Trace { session, tracer, flags });
    } else {
        node.stop_trace(pid.into(), session, Flags::ALL);
    }
    cx.heed_tracing();
    settings(pid) != before
}
