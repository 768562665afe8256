//! The BIFs of tracing and system monitoring.

mod info;
mod monitor;
mod patterns;
mod sequential;
mod sessions;

pub(crate) use sequential::{set_sequential_tracer, set_token_item};

use purlin_runtime::trace::Tracer;
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Error, Reference, Result, Term, atom};

/// Reads `Tracer` or `{Module, State}`, or with a tag `{Tag, Tracer}` or `{Tag, Module, State}`.
pub(crate) fn tracer(cx: &Context, tag: Option<Atom>, term: Term) -> Result<Tracer> {
    let parts = match (tag, term.as_tuple()) {
        (Some(tag), Some([first, rest @ ..])) if *first == tag => rest,
        (None, Some(parts @ [_, _])) => parts,
        (None, None) => std::slice::from_ref(&term),
        _ => return Err(Error::Badarg),
    };
    match *parts {
        [tracer] => tracer.decode(),
        [module, tracer] if module == atom!(erl_tracer) => tracer.decode(),
        [module, _] if module.as_atom().is_some_and(|name| cx.subnode().is_loaded(name)) => {
            Err(cx.not_implemented((atom!(tracer_module), module)))
        }
        _ => Err(Error::Badarg),
    }
}

pub(crate) fn tracer_or_false(tracer: Option<Tracer>) -> Term<'static> {
    tracer.map_or(Term::FALSE, Tracer::term)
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

#[bif(erlang:system_profile/0, effect = Reads, needs = Nothing)]
#[bif(erlang:dt_get_tag/0, effect = Pure, needs = Nothing)]
#[bif(erlang:dt_get_tag_data/0, effect = Pure, needs = Nothing)]
fn unset() -> Atom {
    Atom::UNDEFINED
}

#[bif(erlang:system_profile/2, effect = Reads, needs = Node)]
fn system_profile(cx: &Context, profiler: Term, options: Term) -> Result<Atom> {
    if profiler == Atom::UNDEFINED || options.is_nil() {
        Ok(unset())
    } else {
        Err(cx.not_implemented(atom!(system_profile)))
    }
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
