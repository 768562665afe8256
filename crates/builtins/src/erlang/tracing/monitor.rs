//! `system_monitor`.

use purlin_runtime::trace::SystemMonitor;
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Error, Result, Term, atom};

#[bif(erlang:system_monitor/0, effect = Reads, needs = Node)]
fn settings(cx: &Context) -> Term<'_> {
    let Some(monitor) = cx.node().system_monitor() else { return Term::UNDEFINED };
    let flags = [(atom!(busy_dist_port), monitor.busy_dist_port), (atom!(busy_port), monitor.busy_port)];
    let limits = [
        (atom!(large_heap), monitor.large_heap_words),
        (atom!(long_schedule), monitor.long_schedule_millis),
        (atom!(long_gc), monitor.long_gc_millis),
    ];
    let flags = flags.into_iter().filter(|flag| flag.1).map(|flag| flag.0.into());
    let limits = limits.into_iter().filter(|limit| limit.1 > 0).map(|limit| cx.term(limit));
    cx.term((monitor.pid, cx.list(flags.chain(limits))))
}

#[bif(erlang:system_monitor/1, effect = Control, needs = Node)]
fn set<'p>(cx: &'p Context, settings: Term<'p>) -> Result<Term<'p>> {
    let (receiver, options) =
        if settings == Atom::UNDEFINED { (settings, Term::NIL) } else { settings.decode()? };
    set_with(cx, receiver, options)
}

#[bif(erlang:system_monitor/2, effect = Control, needs = Node)]
fn set_with<'p>(cx: &'p Context, receiver: Term<'p>, options: Term<'p>) -> Result<Term<'p>> {
    let (former, is_off) = (settings(cx), receiver == Atom::UNDEFINED || options.is_nil());
    cx.node().set_system_monitor((!is_off).then(|| read(cx, receiver, options)).transpose()?);
    Ok(former)
}

#[bif(erts_internal:system_monitor/1, effect = Reads, needs = Node)]
fn settings_in_session<'p>(cx: &'p Context, session: Term<'p>) -> Term<'p> {
    if session == atom!(legacy) { settings(cx) } else { Term::UNDEFINED }
}

#[bif(erts_internal:system_monitor/3, effect = Control, needs = Node)]
fn set_in_session<'p>(
    cx: &'p Context,
    session: Term<'p>,
    receiver: Term<'p>,
    options: Term<'p>,
) -> Result<Term<'p>> {
    if session != atom!(legacy) {
        return Err(cx.not_implemented((atom!(trace), atom!(system), 3)));
    }
    set_with(cx, receiver, options)
}

fn read(cx: &Context, receiver: Term, options: Term) -> Result<SystemMonitor> {
    let mut monitor = SystemMonitor {
        pid: receiver.as_pid().filter(|&pid| cx.node().is_alive(pid)).ok_or(Error::Badarg)?,
        long_gc_millis: 0,
        long_schedule_millis: 0,
        large_heap_words: 0,
        busy_port: false,
        busy_dist_port: false,
    };
    for option in options.as_list().ok_or(Error::Badarg)? {
        let (name, value): (Atom, Option<Term>) = match option.as_array() {
            Some([name, value]) => (name.decode()?, Some(value)),
            None => (option.decode()?, None),
        };
        match (name.name(), value) {
            ("busy_port", None) => monitor.busy_port = true,
            ("busy_dist_port", None) => monitor.busy_dist_port = true,
            ("long_gc", Some(limit)) => monitor.long_gc_millis = limit.decode::<u64>()?.max(1),
            ("long_schedule", Some(limit)) => monitor.long_schedule_millis = limit.decode::<u64>()?.max(1),
            ("large_heap", Some(limit)) => monitor.large_heap_words = limit.decode::<u64>()?.max(16384),
            ("long_message_queue", Some(_)) => return Err(cx.not_implemented((atom!(system_monitor), name))),
            _ => return Err(Error::Badarg),
        }
    }
    Ok(monitor)
}
