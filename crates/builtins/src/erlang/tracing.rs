//! What the tracing BIFs answer on a node where nothing is traced. Turning tracing on raises.

use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Error, Reference, Result, Term, atom};

#[bif(erlang:trace_info/2, effect = Reads, needs = Node)]
fn trace_info<'p>(cx: &'p Context, subject: Term<'p>, item: Atom) -> Result<Term<'p>> {
    let of_process = matches!(item.name(), "flags" | "tracer");
    let of_function = matches!(
        item.name(),
        "traced"
            | "match_spec"
            | "meta"
            | "meta_match_spec"
            | "call_count"
            | "call_time"
            | "call_memory"
            | "all"
    );
    let is_alive = match (subject.as_pid(), subject.as_port()) {
        (Some(pid), _) => Some(cx.node().is_alive(pid)),
        (_, Some(port)) => Some(cx.node().port(port).is_some()),
        _ => None,
    };
    let value = match (subject.atom_name(), is_alive) {
        (_, Some(false)) if of_process => return Ok(Term::UNDEFINED),
        (Some("new" | "new_processes" | "new_ports"), _) | (_, Some(true)) if of_process => Term::NIL,
        (Some("send" | "receive"), _) if item == atom!(match_spec) => Term::TRUE,
        (Some("on_load"), _) if of_function => Term::FALSE,
        _ if of_function && subject.decode::<(Atom, Atom, u8)>().is_ok() => Term::FALSE,
        _ => return Err(Error::Badarg),
    };
    Ok(cx.term((item, value)))
}

#[bif(erlang:trace_delivered/1, effect = Writes, needs = Nothing)]
fn trace_delivered<'p>(cx: &'p Context, tracee: Term<'p>) -> Result<Reference> {
    if tracee != atom!(all) && tracee.as_pid().is_none() && tracee.as_port().is_none() {
        return Err(Error::Badarg);
    }
    let reference = Reference::unique();
    cx.node().send(cx.pid(), cx.term((atom!(trace_delivered), tracee, reference)));
    Ok(reference)
}

#[bif(erlang:seq_trace/2, effect = Reads, needs = Nothing)]
fn seq_trace<'p>(cx: &'p Context, item: Atom, value: Term<'p>) -> Result<Term<'p>> {
    match item.name() {
        "sequential_trace_token" if value.is_nil() => Ok(Term::NIL),
        "sequential_trace_token" => Err(Error::Badarg),
        _ => seq_trace_info(cx, item).and_then(|_| Err(cx.not_implemented(atom!(seq_trace)))),
    }
}

#[bif(erlang:seq_trace_info/1, effect = Reads, needs = Nothing)]
fn seq_trace_info(cx: &Context, item: Atom) -> Result<Term<'_>> {
    match item.name() {
        "send" | "spawn" | "receive" | "print" => Ok(cx.term((item, false))),
        "timestamp" | "monotonic_timestamp" | "strict_monotonic_timestamp" => Ok(cx.term((item, false))),
        "label" | "serial" => Ok(Term::NIL),
        _ => Err(Error::Badarg),
    }
}

#[bif(erlang:seq_trace_print/1, effect = Reads, needs = Nothing)]
fn seq_trace_print(_info: Term) -> bool {
    false
}

#[bif(erlang:seq_trace_print/2, effect = Reads, needs = Nothing)]
fn seq_trace_print_labelled(_label: Term, _info: Term) -> bool {
    false
}

#[bif(erlang:system_monitor/0, effect = Reads, needs = Nothing)]
#[bif(erlang:system_profile/0, effect = Reads, needs = Nothing)]
#[bif(erlang:dt_get_tag/0, effect = Pure, needs = Nothing)]
#[bif(erlang:dt_get_tag_data/0, effect = Pure, needs = Nothing)]
fn unset() -> Atom {
    Atom::UNDEFINED
}

#[bif(erlang:system_monitor/1, effect = Reads, needs = Node)]
fn system_monitor(cx: &Context, settings: Term) -> Result<Atom> {
    let (monitor, options) =
        if settings == Atom::UNDEFINED { (settings, Term::NIL) } else { settings.decode()? };
    system_monitor_with(cx, monitor, options)
}

#[bif(erlang:system_monitor/2, effect = Reads, needs = Node)]
fn system_monitor_with(cx: &Context, monitor: Term, options: Term) -> Result<Atom> {
    stay_off(cx, monitor, options, atom!(system_monitor))
}

#[bif(erts_internal:system_monitor/1, effect = Reads, needs = Nothing)]
fn session_monitor(_session: Term) -> Atom {
    unset()
}

#[bif(erts_internal:system_monitor/3, effect = Reads, needs = Node)]
fn set_session_monitor(cx: &Context, _session: Term, monitor: Term, options: Term) -> Result<Atom> {
    system_monitor_with(cx, monitor, options)
}

#[bif(erlang:system_profile/2, effect = Reads, needs = Node)]
fn system_profile(cx: &Context, profiler: Term, options: Term) -> Result<Atom> {
    stay_off(cx, profiler, options, atom!(system_profile))
}

fn stay_off(cx: &Context, receiver: Term, options: Term, feature: Atom) -> Result<Atom> {
    if receiver == Atom::UNDEFINED || options.is_nil() {
        Ok(unset())
    } else {
        Err(cx.not_implemented(feature))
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
