//! `system_monitor`, `trace:system/3` and `system_profile`.

use super::sessions::{legacy, session};
use purlin_runtime::trace::{Flags, Profile, Session, SystemMonitor, Tracer};
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Error, Result, Term, atom};

const LEAST_LARGE_HEAP: u64 = 16384;

/// Whether each session can have a monitor.
pub(super) fn is_in_sessions(cx: &Context) -> bool {
    cx.node().config.release.has_bif("erts_internal", "system_monitor", 3)
}

fn living_monitor(cx: &Context, session: &Session) -> Option<SystemMonitor> {
    session.monitor.filter(|monitor| cx.node().is_alive(monitor.pid))
}

/// The options that the session's monitor has.
pub(super) fn options<'p>(cx: &'p Context, session: &Session) -> Term<'p> {
    let Some(monitor) = living_monitor(cx, session) else { return Term::NIL };
    let flags = [(atom!(busy_dist_port), monitor.busy_dist_port), (atom!(busy_port), monitor.busy_port)];
    let limits = [
        (atom!(large_heap), monitor.large_heap_words),
        (atom!(long_schedule), monitor.long_schedule_millis),
        (atom!(long_gc), monitor.long_gc_millis),
    ];
    let flags = flags.into_iter().filter(|flag| flag.1).map(|flag| flag.0.into());
    let limits = limits.into_iter().filter(|limit| limit.1 > 0).map(|limit| cx.term(limit));
    let queue = monitor.long_queue.map(|lengths| cx.term((atom!(long_message_queue), lengths)));
    cx.list(flags.chain(limits).chain(queue))
}

fn settings_of<'p>(cx: &'p Context, session: &Session) -> Term<'p> {
    living_monitor(cx, session)
        .map_or(Term::UNDEFINED, |monitor| cx.term((monitor.pid, options(cx, session))))
}

#[bif(erlang:system_monitor/0, effect = Reads, needs = Node)]
fn settings(cx: &Context) -> Result<Term<'_>> {
    Ok(settings_of(cx, &legacy(cx)?))
}

#[bif(erlang:system_monitor/1, effect = Control, needs = Node)]
fn set<'p>(cx: &'p Context, settings: Term<'p>) -> Result<Term<'p>> {
    let (receiver, options) =
        if settings == Atom::UNDEFINED { (settings, Term::NIL) } else { settings.decode()? };
    set_with(cx, receiver, options)
}

#[bif(erlang:system_monitor/2, effect = Control, needs = Node)]
fn set_with<'p>(cx: &'p Context, receiver: Term<'p>, options: Term<'p>) -> Result<Term<'p>> {
    let session = legacy(cx)?;
    let monitor = if receiver == Atom::UNDEFINED || options.is_nil() {
        None
    } else {
        let pid = receiver.as_pid().filter(|&pid| cx.node().is_alive(pid)).ok_or(Error::Badarg)?;
        changed(cx, SystemMonitor::idle(pid), options)?
    };
    cx.node().change_session(session.id, |session| session.monitor = monitor);
    Ok(settings_of(cx, &session))
}

#[bif(erts_internal:system_monitor/1, effect = Reads, needs = Node)]
fn settings_in_session<'p>(cx: &'p Context, handle: Term<'p>) -> Result<Term<'p>> {
    if handle == atom!(legacy) { settings(cx) } else { Ok(settings_of(cx, &session(cx, handle)?)) }
}

/// A session's monitor is its tracer, and keeps the options that are not given.
#[bif(erts_internal:system_monitor/3, effect = Control, needs = Node)]
fn set_in_session<'p>(
    cx: &'p Context,
    handle: Term<'p>,
    receiver: Term<'p>,
    options: Term<'p>,
) -> Result<Term<'p>> {
    if handle == atom!(legacy) {
        return set_with(cx, receiver, options);
    }
    let session = session(cx, handle).or(Err(Error::Badarg))?;
    let Some(Tracer::Peer(tracer)) = session.tracer else { return Err(Error::Badarg) };
    let monitor =
        changed(cx, session.monitor.unwrap_or(SystemMonitor::idle(tracer.term().decode()?)), options)?;
    cx.node().change_session(session.id, |session| session.monitor = monitor);
    Ok(Term::OK)
}

/// Nothing if no option is left on.
fn changed(cx: &Context, mut monitor: SystemMonitor, options: Term) -> Result<Option<SystemMonitor>> {
    let takes_switches = is_in_sessions(cx);
    for option in options.as_list().ok_or(Error::Badarg)? {
        let (name, value): (Atom, Term) = match option.as_atom() {
            Some(name) => (name, Term::TRUE),
            None => option
                .decode()
                .ok()
                .filter(|(_, value): &(_, Term)| takes_switches || !value.is_atom())
                .ok_or(Error::Badarg)?,
        };
        let is_off = value.is(Term::FALSE);
        let limit = |least: u64| if is_off { Ok(0) } else { value.decode().map(|limit| least.max(limit)) };
        match name.name() {
            "busy_port" => monitor.busy_port = value.decode()?,
            "busy_dist_port" => monitor.busy_dist_port = value.decode()?,
            "long_gc" => monitor.long_gc_millis = limit(1)?,
            "long_schedule" => monitor.long_schedule_millis = limit(1)?,
            "large_heap" => monitor.large_heap_words = limit(LEAST_LARGE_HEAP)?,
            "long_message_queue" if is_off => monitor.long_queue = None,
            "long_message_queue" => {
                let lengths = Some(value.decode()?).filter(|(short, long)| short < long);
                monitor.long_queue = Some(lengths.ok_or(Error::Badarg)?);
            }
            _ => return Err(Error::Badarg),
        }
    }
    Ok(Some(monitor).filter(|&monitor| monitor != SystemMonitor::idle(monitor.pid)))
}

#[bif(erlang:system_profile/0, effect = Reads, needs = Node)]
fn profile(cx: &Context) -> Term<'_> {
    cx.node().profile().map_or(Term::UNDEFINED, |profile| {
        let options = [
            (atom!(exclusive), profile.is_exclusive),
            (atom!(scheduler), profile.schedulers),
            (atom!(runnable_procs), profile.processes),
            (atom!(runnable_ports), profile.ports),
        ];
        cx.term((
            profile.profiler,
            cx.list(options.into_iter().filter_map(|(name, is_on)| is_on.then_some(name))),
        ))
    })
}

#[bif(erlang:system_profile/2, effect = Control, needs = Node)]
fn set_profile<'p>(cx: &'p Context, profiler: Term<'p>, options: Term<'p>) -> Result<Term<'p>> {
    let (former, is_off) = (profile(cx), profiler == Atom::UNDEFINED || options.is_nil());
    cx.node().set_profile((!is_off).then(|| read_profile(cx, profiler, options)).transpose()?);
    cx.heed_tracing();
    Ok(former)
}

fn read_profile(cx: &Context, profiler: Term, options: Term) -> Result<Profile> {
    let mut profile = Profile {
        profiler: profiler.decode().ok().filter(|&peer| cx.node().exists(peer)).ok_or(Error::Badarg)?,
        processes: false,
        ports: false,
        schedulers: false,
        is_exclusive: false,
        timestamp: Flags::TIMESTAMP,
    };
    for option in options.decode::<Vec<Atom>>()? {
        match option.name() {
            "runnable_procs" => profile.processes = true,
            "runnable_ports" => profile.ports = true,
            "scheduler" => profile.schedulers = true,
            "exclusive" => profile.is_exclusive = true,
            "timestamp" => profile.timestamp = Flags::TIMESTAMP,
            "monotonic_timestamp" => profile.timestamp = Flags::MONOTONIC_TIMESTAMP,
            "strict_monotonic_timestamp" => profile.timestamp = Flags::STRICT_MONOTONIC_TIMESTAMP,
            _ => return Err(Error::Badarg),
        }
    }
    Ok(profile)
}
