//! `trace_pattern`.

use super::sessions::{default_tracer, legacy, session};
use super::{because, tracer};
use crate::match_spec::TraceFilter;
use purlin_runtime::trace::{Change, Direction, Kinds, Selection, Session};
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Error, FromTerm, Result, Term, atom};
use std::sync::Arc;

const NOT_FOR_SEND: &[&str] = &["caller", "caller_line"];
#[rustfmt::skip]
const NOT_FOR_RECEIVE: &[&str] = &[
    "caller", "caller_line", "is_seq_trace", "get_seq_token", "set_seq_token", "enable_trace", "disable_trace",
    "trace", "silent", "process_dump", "current_stacktrace",
];

#[bif(erts_internal:trace_pattern/3, effect = Control, needs = Node)]
fn trace_pattern(cx: &Context, subject: Term, spec: Term, options: Term) -> Result<usize> {
    set_pattern(cx, &legacy(cx)?, subject, spec, options)
}

#[bif(erts_internal:trace_pattern/4, effect = Control, needs = Node)]
fn trace_pattern_in_session(
    cx: &Context,
    handle: Term,
    subject: Term,
    spec: Term,
    options: Term,
) -> Result<usize> {
    set_pattern(cx, &session(cx, handle)?, subject, spec, options)
}

pub(super) fn direction(subject: Term) -> Option<Direction> {
    match subject.atom_name()? {
        "send" => Some(Direction::Send),
        "receive" => Some(Direction::Receive),
        _ => None,
    }
}

fn read_kinds(cx: &Context, session: &Session, options: Term) -> Result<Kinds> {
    let (mut kinds, mut is_global) = (Kinds::default(), false);
    for option in options.as_list().ok_or(Error::Badarg)? {
        match option.atom_name() {
            Some("global") => is_global = true,
            Some("local") => kinds.local = true,
            Some("meta") => _ = kinds.meta.get_or_insert_with(|| default_tracer(cx, session)),
            Some("call_count") => kinds.count = true,
            Some("call_time") => kinds.time = true,
            Some("call_memory") => kinds.memory = true,
            None if session.tracer.is_none() => kinds.meta = Some(tracer(cx, Some(atom!(meta)), option)?),
            _ => return Err(Error::Badarg),
        }
    }
    (!is_global || kinds.is_global()).then_some(kinds).ok_or(Error::Badarg)
}

fn read_selection(subject: Term) -> Option<Selection> {
    fn part<'p, T: FromTerm<'p>>(term: Term<'p>) -> Option<Option<T>> {
        if term == atom!("_") { Some(None) } else { term.decode().ok().map(Some) }
    }
    let [module, function, arity] = subject.as_array()?;
    let (module, function, arity) = (part::<Atom>(module)?, part::<Atom>(function)?, part(arity)?);
    // Only wildcards may follow a wildcard.
    let is_valid = (module.is_some() || function.is_none()) && (function.is_some() || arity.is_none());
    is_valid.then_some(Selection { module, function, arity })
}

/// BEAM's limit depends on the size of a scheduler's stack, and is lower.
fn is_nested_too_deep(spec: Term) -> bool {
    const MAX_NESTING: usize = 100_000;
    let mut pending = vec![(spec, 0)];
    while let Some((term, depth)) = pending.pop() {
        match term.as_tuple() {
            _ if depth > MAX_NESTING => return true,
            Some([name, _]) if *name == atom!("const") => {}
            Some(parts) => pending.extend(parts.iter().map(|&part| (part, depth + 1))),
            None => pending.extend(term.elements().map(|element| (element, depth + 1))),
        }
    }
    false
}

fn set_pattern(cx: &Context, session: &Session, subject: Term, spec: Term, options: Term) -> Result<usize> {
    let kinds = read_kinds(cx, session, options).map_err(|error| because(cx, error, atom!(badopt)))?;
    let (node, direction) = (cx.node(), direction(subject));
    let change = match spec.atom_name() {
        Some("false") => Change::Off,
        Some("restart") => Change::Restart,
        Some("pause") => Change::Pause,
        _ if spec.is_nil() || spec.is(Term::TRUE) => Change::On(None),
        _ if is_nested_too_deep(spec) => return Err(Error::SystemLimit),
        _ => {
            let forbidden =
                direction.map_or(&[][..], |direction| [NOT_FOR_SEND, NOT_FOR_RECEIVE][direction as usize]);
            let filter = TraceFilter::new(cx, spec, forbidden).ok_or_else(|| cx.badarg(atom!(match_spec)))?;
            if !kinds.is_global() && !kinds.local && kinds.meta.is_none() {
                return Err(cx.badarg(atom!(call_count)));
            }
            Change::On(Some(Arc::new(filter)))
        }
    };
    let matched = if subject == atom!(on_load) {
        node.change_session(session.id, |session| session.on_load.apply(&kinds, &change, true));
        0
    } else if let Some(direction) = direction.filter(|_| options.is_nil()) {
        let spec = match change {
            Change::Off => None,
            Change::On(spec) => Some(spec),
            Change::Restart | Change::Pause => return Err(cx.badarg(atom!(none))),
        };
        node.change_session(session.id, |session| session.messages[direction as usize] = spec);
        1
    } else {
        let selection = read_selection(subject).ok_or_else(|| cx.badarg(atom!(none)))?;
        node.set_patterns(session.id, selection, &kinds, &change)
    };
    if matched > 0 && (kinds.count || kinds.time || kinds.memory) {
        cx.await_other_schedulers();
    }
    // As on BEAM, others get to run under the new pattern before the caller goes on.
    cx.end_slice();
    cx.heed_tracing();
    Ok(matched)
}
