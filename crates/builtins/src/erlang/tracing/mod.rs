//! The BIFs of tracing, system monitoring and coverage.

mod coverage;
mod info;
mod monitor;
mod patterns;
mod sequential;
mod sessions;

pub(crate) use sequential::{is_token_item, set_sequential_tracer, set_token_item};

use purlin_runtime::trace::{Event, Tracer};
use purlin_runtime::{Context, Peer, Stored, bif};
use purlin_term::{Atom, Error, Reference, Result, Term, atom};

/// Reads `Tracer` or `{Module, State}`, or with a tag `{Tag, Tracer}` or `{Tag, Module, State}`.
pub(crate) fn tracer(cx: &Context, tag: Option<Atom>, term: Term) -> Result<Tracer> {
    let parts = match (tag, term.as_tuple()) {
        (Some(tag), Some([first, rest @ ..])) if *first == tag => rest,
        (None, Some(parts @ [_, _])) => parts,
        (None, None) => std::slice::from_ref(&term),
        _ => return Err(Error::Badarg),
    };
    let is_tracer = |module| cx.subnode().current_version(module).is_some_and(|code| code.is_tracer());
    match *parts {
        [tracer] => tracer.decode().map(Tracer::Peer),
        [module, tracer] if module == atom!(erl_tracer) => tracer.decode().map(Tracer::Peer),
        [module, state] if is_tracer(module.decode()?) => {
            Ok(Tracer::Module(module.decode()?, Stored::new(state).into()))
        }
        _ => Err(Error::Badarg),
    }
}

pub(crate) fn tracer_or_false<'p>(cx: &'p Context, tracer: Option<&Tracer>) -> Term<'p> {
    tracer.map_or(Term::FALSE, |tracer| tracer.term(cx))
}

#[bif(erl_tracer:enabled/3, effect = Reads, needs = Nothing)]
fn is_enabled(cx: &Context, tag: Term, tracer: Term, tracee: Term) -> Atom {
    match tracer.decode().is_ok_and(|peer| cx.node().exists(peer)) {
        true if tracer != tracee => atom!(trace),
        false if tag == atom!(trace_status) => atom!(remove),
        _ => atom!(discard),
    }
}

#[bif(erl_tracer:trace/5, effect = Writes, needs = Nothing)]
fn report<'p>(
    cx: &'p Context,
    tag: Atom,
    tracer: Peer,
    tracee: Term<'p>,
    term: Term<'p>,
    options: Term<'p>,
) -> Atom {
    let option = |key: Atom| options.as_map()?.get(key.into());
    let event = Event {
        extra: option(atom!(extra)),
        result: option(atom!(match_spec_result)),
        scheduler: option(atom!(scheduler_id)),
        timestamp: option(atom!(timestamp)).and_then(Term::as_atom),
        ..Event::new(tag, term)
    };
    cx.node().report_to_peer(tracer, tracee, event);
    Atom::OK
}

/// Gives a plain `badarg` its cause.
fn because(cx: &Context, error: Error, cause: Atom) -> Error {
    if error == Error::Badarg { cx.badarg(cause) } else { error }
}

/// An event is in its tracer's inbox before the traced process goes on, so there is nothing to wait for.
#[bif(erlang:trace_delivered/1, effect = Writes, needs = Nothing)]
fn trace_delivered<'p>(cx: &'p Context, tracee: Term<'p>) -> Result<Reference> {
    if tracee != atom!(all) && tracee.as_pid().is_none() && tracee.as_port().is_none() {
        return Err(Error::Badarg);
    }
    let reference = Reference::unique();
    cx.node().send(cx.pid(), cx.term((atom!(trace_delivered), tracee, reference)));
    Ok(reference)
}

#[bif(erlang:dt_get_tag/0, effect = Pure, needs = Nothing)]
#[bif(erlang:dt_get_tag_data/0, effect = Pure, needs = Nothing)]
fn unset() -> Atom {
    Atom::UNDEFINED
}

// The `dt_` BIFs are as in a BEAM built without DTrace.

#[bif(erlang:dt_put_tag/1, effect = Pure, needs = Nothing)]
fn put_tag(_tag: Term) -> Atom {
    Atom::UNDEFINED
}

#[bif(erlang:dt_spread_tag/1, effect = Pure, needs = Nothing)]
#[bif(erlang:dt_restore_tag/1, effect = Pure, needs = Nothing)]
fn spread_tag(_argument: Term) -> bool {
    true
}

#[bif(erlang:dt_append_vm_tag_data/1, effect = Pure, needs = Nothing)]
#[bif(erlang:dt_prepend_vm_tag_data/1, effect = Pure, needs = Nothing)]
fn add_tag_data(data: Term) -> Term {
    data
}

/// Whether a trace session waits to be cleaned up.
#[bif(erts_trace_cleaner:check/0, effect = Reads, needs = Nothing)]
fn has_session_to_clean() -> bool {
    false
}
