//! Making and ending sessions, and setting the trace flags of processes and ports.

use super::{because, tracer};
use purlin_runtime::trace::{Flags, Session, SessionId, Trace, Tracer};
use purlin_runtime::{Context, Node, Peer, bif};
use purlin_term::{Atom, Error, Handle, Resource, Result, Term, atom};

/// Ends its session when the last term that holds it is gone.
struct Owner {
    node: &'static Node,
    id: SessionId,
}

impl Resource for Owner {}

impl Drop for Owner {
    fn drop(&mut self) {
        // Terms are dropped under all sorts of locks, those of tracing among them.
        let Owner { node, id } = *self;
        node.defer(move || _ = node.destroy_session(id));
    }
}

/// The living session of a strong or weak handle.
pub(super) fn session(cx: &Context, handle: Term) -> Result<Session> {
    let weak = strong_handle(handle).unwrap_or(handle);
    let found = weak.decode::<(Atom, u64)>().ok().and_then(|(name, id)| {
        cx.node()
            .session(SessionId(id))
            .filter(|session| session.name == name && session.id != SessionId::LEGACY)
    });
    found.ok_or_else(|| cx.badarg(atom!(session)))
}

/// The weak handle inside a strong one.
fn strong_handle(handle: Term<'_>) -> Option<Term<'_>> {
    let [owner, weak] = handle.as_array()?;
    (owner.as_resource::<Owner>()?.id.0 == weak.decode::<(Atom, u64)>().ok()?.1).then_some(weak)
}

pub(super) fn legacy(cx: &Context) -> Result<Session> {
    cx.node().session(SessionId::LEGACY).ok_or(Error::Badarg)
}

#[bif(erts_internal:trace_session_create/3, effect = Writes, needs = Node)]
fn create<'p>(cx: &'p Context, name: Atom, receiver: Term<'p>, options: Term<'p>) -> Result<Term<'p>> {
    if !options.is_nil() {
        return Err(Error::Badarg);
    }
    let receiver = (receiver != Atom::UNDEFINED).then(|| tracer(cx, None, receiver)).transpose()?;
    let session = cx.node().create_session(name, receiver);
    Ok(cx.term((Handle::new(Owner { node: cx.node(), id: session.id }), session.weak_handle(cx))))
}

#[bif(erts_internal:trace_session_destroy/1, effect = Control, needs = Node)]
fn destroy(cx: &Context, handle: Term) -> Result<bool> {
    let existed = match session(cx, handle) {
        Ok(session) => cx.node().destroy_session(session.id),
        Err(_) if strong_handle(handle).is_some() => false,
        Err(_) => return Err(cx.badarg(atom!(badopt))),
    };
    cx.heed_tracing();
    Ok(existed)
}

#[bif(erts_internal:trace/3, effect = Control, needs = Node)]
fn trace(cx: &Context, target: Term, how: Term, options: Term) -> Result<usize> {
    set_flags(cx, &legacy(cx)?, target, how, options)
}

#[bif(erts_internal:trace/4, effect = Control, needs = Node)]
fn trace_in_session(cx: &Context, handle: Term, target: Term, how: Term, options: Term) -> Result<usize> {
    set_flags(cx, &session(cx, handle)?, target, how, options)
}

/// The session's tracer, or else the running process.
pub(super) fn default_tracer(cx: &Context, session: &Session) -> Tracer {
    session.tracer.clone().unwrap_or(Tracer::Peer(cx.pid().into()))
}

/// Also says whether `cpu_timestamp` is among them.
fn read_options(cx: &Context, session: &Session, options: Term) -> Result<(Trace, bool)> {
    let mut trace = Trace { session: session.id, tracer: default_tracer(cx, session), flags: Flags::NONE };
    let mut has_cpu_time = false;
    for option in options.as_list().ok_or(Error::Badarg)? {
        match option.as_atom() {
            Some(name) if name == atom!(cpu_timestamp) => has_cpu_time = true,
            Some(name) => trace.flags = trace.flags | Flags::named(name).ok_or(Error::Badarg)?,
            None if session.tracer.is_none() => trace.tracer = tracer(cx, Some(atom!(tracer)), option)?,
            None => return Err(Error::Badarg),
        }
    }
    Ok((trace, has_cpu_time))
}

/// Changes what the processes or the ports that are made from now on get.
fn set_default(default: &mut Option<Trace>, trace: Trace, is_on: bool) {
    let changed = match default.take() {
        Some(former) if is_on => Some(Trace { flags: former.flags | trace.flags, ..trace }),
        Some(former) => Some(Trace { flags: former.flags.without(trace.flags), ..former }),
        None => is_on.then_some(trace),
    };
    *default = changed.filter(|trace| trace.flags != Flags::NONE);
}

fn set_flags(cx: &Context, session: &Session, target: Term, how: Term, options: Term) -> Result<usize> {
    let (trace, has_cpu_time) =
        read_options(cx, session, options).map_err(|error| because(cx, error, atom!(badopt)))?;
    let (node, is_on): (_, bool) = (cx.node(), how.decode()?);
    if has_cpu_time {
        (target == atom!(all)).then(|| node.set_cpu_timestamps(is_on)).ok_or(Error::Badarg)?;
    }
    let apply = |tracee| {
        if !is_on {
            node.stop_trace(tracee, session.id, trace.flags);
        }
        !is_on || node.start_trace(tracee, trace.clone())
    };
    let (existing, new) = match target.atom_name() {
        Some("all" | "processes" | "ports") => (true, true),
        Some("existing" | "existing_processes" | "existing_ports") => (true, false),
        Some("new" | "new_processes" | "new_ports") => (false, true),
        _ => {
            if !apply(target.decode().ok().filter(|&tracee| node.exists(tracee)).ok_or(Error::Badarg)?) {
                node.log_error("~s~n", cx.list([cx.string("** can only have one tracer per process\n")]));
                return Err(Error::Badarg);
            }
            cx.heed_tracing();
            return Ok(1);
        }
    };
    let part = |other_kind, flags| {
        let is_named = !target.atom_name().is_some_and(|name| name.ends_with(other_kind));
        (is_named && flags != Flags::NONE).then(|| Trace { flags, ..trace.clone() })
    };
    let of_processes = part("ports", trace.flags.without(Flags::PORT_ONLY));
    let of_ports = part("processes", trace.flags.only(Flags::PORT_ONLY | Flags::COMMON));
    let mut tracees = Vec::new();
    if existing {
        tracees.extend(of_processes.iter().flat_map(|_| node.pids()).map(Peer::from));
        tracees.extend(of_ports.iter().flat_map(|_| node.ports()).map(|port| Peer::from(port.id())));
    }
    if new {
        let is_lost = |former: &Option<Trace>| living(cx, former).is_none();
        let lost = [&session.new_processes, &session.new_ports].map(is_lost);
        node.change_session(session.id, |session| {
            let defaults = [(&mut session.new_processes, of_processes), (&mut session.new_ports, of_ports)];
            for ((default, trace), is_lost) in defaults.into_iter().zip(lost) {
                default.take_if(|_| is_lost);
                trace.into_iter().for_each(|trace| set_default(default, trace, is_on));
            }
        });
    }
    let matched = tracees.into_iter().filter(|&tracee| apply(tracee)).count();
    cx.heed_tracing();
    Ok(matched)
}

/// The default for new processes or ports, unless its tracer is gone.
pub(super) fn living(cx: &Context, default: &Option<Trace>) -> Option<Trace> {
    default.clone().filter(|trace| cx.node().is_tracing(&trace.tracer, Term::UNDEFINED))
}
