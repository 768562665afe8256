//! `trace_info`.

use super::patterns::direction;
use super::sessions::{legacy, living, session};
use super::tracer_or_false;
use purlin_runtime::code::Mfa;
use purlin_runtime::trace::{Counter, Pattern, Scope, Session, SessionId, Spec, Trace};
use purlin_runtime::{Context, Peer, bif};
use purlin_term::{Atom, Error, Result, Term, atom};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

const FUNCTION_ITEMS: [&str; 7] =
    ["traced", "match_spec", "meta", "meta_match_spec", "call_memory", "call_time", "call_count"];

#[bif(erlang:trace_info/2, effect = Reads, needs = Node)]
fn trace_info<'p>(cx: &'p Context, subject: Term<'p>, item: Term<'p>) -> Result<Term<'p>> {
    describe(cx, &legacy(cx)?, subject, item)
}

#[bif(erts_internal:trace_info/3, effect = Reads, needs = Node)]
fn trace_info_in_session<'p>(
    cx: &'p Context,
    handle: Term<'p>,
    subject: Term<'p>,
    item: Term<'p>,
) -> Result<Term<'p>> {
    if handle != atom!(any) {
        describe(cx, &session(cx, handle)?, subject, item)
    } else if item != atom!(session) {
        Err(Error::Badarg)
    } else if has_ended(cx, subject) {
        Ok(Term::UNDEFINED)
    } else {
        Ok(cx.term((item, sessions_of(cx, subject)?)))
    }
}

fn has_ended(cx: &Context, subject: Term) -> bool {
    subject.decode().is_ok_and(|peer| !cx.node().exists(peer))
}

/// The function, if it is loaded.
fn function(cx: &Context, subject: Term) -> Result<Option<Mfa>> {
    let (module, name, arity): (Atom, Atom, i64) = subject.decode()?;
    let is_named = |mfa: &Mfa| mfa.function == name && arity == mfa.arity.into();
    Ok(cx
        .subnode()
        .current_version(module)
        .and_then(|code| code.functions().map(|(mfa, _)| mfa).find(is_named)))
}

fn sessions_of<'p>(cx: &'p Context, subject: Term) -> Result<Term<'p>> {
    let (node, mut sessions) = (cx.node(), cx.node().sessions());
    let mut keep = |ids: Vec<SessionId>| sessions.retain(|session| ids.contains(&session.id));
    match (subject.atom_name(), direction(subject)) {
        (_, Some(direction)) => sessions.retain(|session| session.messages[direction as usize].is_some()),
        (Some("any"), _) => {}
        (Some("on_load"), _) => sessions.retain(|session| !session.on_load.is_empty()),
        (Some("new" | "new_processes"), _) => sessions.retain(|session| session.new_processes.is_some()),
        (Some("new_ports"), _) => sessions.retain(|session| session.new_ports.is_some()),
        _ if let Ok(tracee) = subject.decode::<Peer>() => {
            node.confirm_tracers(tracee);
            keep(node.traces(tracee).iter().map(|trace| trace.session).collect())
        }
        _ => match function(cx, subject)? {
            Some(mfa) => keep(node.patterns(mfa).iter().map(|(session, _)| *session).collect()),
            None => return Ok(Term::UNDEFINED),
        },
    }
    Ok(cx.list(sessions.iter().map(|session| session.weak_handle(cx))))
}

fn describe<'p>(cx: &'p Context, session: &Session, subject: Term<'p>, item: Term<'p>) -> Result<Term<'p>> {
    let (node, name) = (cx.node(), item.atom_name().unwrap_or_default());
    let value = match (subject.atom_name(), direction(subject)) {
        (_, Some(direction)) if name == "match_spec" => match &session.messages[direction as usize] {
            Some(spec @ Some(_)) => source(cx, spec),
            spec => spec.is_some().into(),
        },
        (_, Some(_)) => return Err(Error::Badarg),
        (Some("on_load"), _) => of_pattern(cx, &session.on_load, name, false)?,
        (Some("new" | "new_processes"), _) => of_process(cx, living(cx, &session.new_processes), name)?,
        (Some("new_ports"), _) => of_process(cx, living(cx, &session.new_ports), name)?,
        (Some("system"), _) if name == "all" && super::monitor::is_in_sessions(cx) => {
            return Ok(cx.term((subject, super::monitor::options(cx, session))));
        }
        _ if has_ended(cx, subject) => return of_process(cx, None, name).map(|_| Term::UNDEFINED),
        _ if let Ok(tracee) = subject.decode::<Peer>() => {
            node.confirm_tracers(tracee);
            of_process(cx, node.trace_of(tracee, session.id), name)?
        }
        _ if !subject.is_tuple() => return Err(cx.badarg(atom!(badopt))),
        _ => match function(cx, subject)? {
            Some(mfa) => {
                let own = node.patterns(mfa).iter().find(|(owner, _)| *owner == session.id).cloned();
                of_pattern(cx, &own.map(|(_, pattern)| pattern).unwrap_or_default(), name, true)?
            }
            None => Term::UNDEFINED,
        },
    };
    Ok(cx.term((item, value)))
}

fn of_process<'p>(cx: &'p Context, trace: Option<Trace>, item: &str) -> Result<Term<'p>> {
    match item {
        "flags" => Ok(cx.list(trace.into_iter().flat_map(|trace| trace.flags.names()))),
        "tracer" => Ok(trace.map_or(Term::NIL, |trace| trace.tracer.term(cx))),
        _ => Err(Error::Badarg),
    }
}

fn source<'p>(cx: &'p Context, spec: &Spec) -> Term<'p> {
    spec.as_ref().map_or(Term::NIL, |filter| cx.copy(filter.source()))
}

/// The pattern for `on_load` is not that of a function, and only says which counters there will be.
fn of_pattern<'p>(cx: &'p Context, pattern: &Pattern, item: &str, is_function: bool) -> Result<Term<'p>> {
    let counted = |counter: &Option<Arc<Counter>>, show: &dyn Fn(&Counter) -> Term<'p>| match counter {
        Some(counter) if is_function => show(counter),
        counter => counter.is_some().into(),
    };
    let meta_tracer =
        pattern.meta.as_ref().filter(|meta| !meta.is_lost.load(Relaxed)).map(|meta| &meta.tracer);
    Ok(match item {
        _ if pattern.is_empty() => Term::FALSE,
        "traced" => match pattern.call {
            Some((Scope::Global, _)) => atom!(global).into(),
            Some((Scope::Local, _)) => atom!(local).into(),
            None => Term::FALSE,
        },
        "match_spec" => pattern.call.as_ref().map_or(Term::FALSE, |(_, spec)| source(cx, spec)),
        "meta" if meta_tracer.is_none() && is_function => Term::NIL,
        "meta" => tracer_or_false(cx, meta_tracer),
        "meta_match_spec" => pattern.meta.as_ref().map_or(Term::FALSE, |meta| source(cx, &meta.spec)),
        "call_count" => counted(&pattern.count, &|counter| cx.term(counter.calls())),
        "call_memory" => counted(&pattern.memory, &|counter| cx.list(counter.by_process())),
        "call_time" => counted(&pattern.time, &|counter| {
            let split =
                |(pid, calls, nanos)| (pid, calls, nanos / 1_000_000_000u64, nanos / 1000 % 1_000_000u64);
            cx.list(counter.by_process().into_iter().map(split))
        }),
        "all" => {
            let entry = |name| {
                let value = if name == "meta" {
                    Ok(tracer_or_false(cx, meta_tracer))
                } else {
                    of_pattern(cx, pattern, name, is_function)
                };
                value.map(|value| (Atom::builtin(name), value))
            };
            let is_listed = |name: &&str| is_function || !matches!(*name, "call_memory" | "call_time");
            cx.list(FUNCTION_ITEMS.into_iter().filter(is_listed).map(entry).collect::<Result<Vec<_>>>()?)
        }
        _ => return Err(Error::Badarg),
    })
}
