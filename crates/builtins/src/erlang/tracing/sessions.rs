//! Making and ending sessions, and setting the trace flags of processes.

use super::{because, tracer};
use purlin_runtime::trace::{Flags, Session, SessionId, Trace};
use purlin_runtime::{Context, Node, bif};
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

fn read_options(cx: &Context, session: &Session, options: Term, is_on: bool) -> Result<Trace> {
    let receiver = session.tracer.unwrap_or(cx.pid().into());
    let mut trace = Trace { session: session.id, tracer: receiver, flags: Flags::NONE };
    for option in options.as_list().ok_or(Error::Badarg)? {
        match option.as_atom() {
            // It is documented to fail where it is not supported.
            Some(name) if name == atom!(cpu_timestamp) && !is_on => {}
            Some(name) => trace.flags = trace.flags | Flags::named(name).ok_or(Error::Badarg)?,
            None if session.tracer.is_none() => trace.tracer = tracer(cx, Some(atom!(tracer)), option)?,
            None => return Err(Error::Badarg),
        }
    }
    Ok(trace)
}

fn set_flags(cx: &Context, session: &Session, target: Term, how: Term, options: Term) -> Result<usize> {
    let trace = read_options(cx, session, options, how.is(Term::TRUE));
    let (trace, node) = (trace.map_err(|error| because(cx, error, atom!(badopt)))?, cx.node());
    let is_on: bool = how.decode()?;
    let apply = |pid| {
        if !is_on {
            node.stop_trace(pid, session.id, trace.flags);
        }
        !is_on || node.start_trace(pid, trace)
    };
    let (existing, new) = match target.atom_name() {
        Some("all" | "processes") => (true, true),
        Some("existing" | "existing_processes") => (true, false),
        Some("new" | "new_processes") => (false, true),
        // No port is ever traced, so none is counted.
        Some("ports" | "existing_ports" | "new_ports") => return Ok(0),
        _ if target.as_port().is_some_and(|port| node.port(port).is_some()) => {
            return if is_on { Err(cx.not_implemented(atom!(port_tracing))) } else { Ok(1) };
        }
        _ => {
            if !apply(target.as_pid().filter(|&pid| node.is_alive(pid)).ok_or(Error::Badarg)?) {
                node.log_error("~s~n", cx.list([cx.string("** can only have one tracer per process\n")]));
                return Err(Error::Badarg);
            }
            cx.heed_tracing();
            return Ok(1);
        }
    };
    let of_processes = trace.flags.without(Flags::PORTS | Flags::RUNNING_PORTS);
    if new {
        node.change_session(session.id, |session| {
            let former = session.new_processes.filter(|former| node.is_tracing(former.tracer));
            let changed = match former {
                Some(former) if !is_on => Some(Trace { flags: former.flags.without(of_processes), ..former }),
                _ => is_on.then(|| Trace {
                    flags: former.map_or(of_processes, |at| at.flags | of_processes),
                    ..trace
                }),
            };
            session.new_processes = changed.filter(|trace| trace.flags != Flags::NONE);
        });
    }
    let pids = if existing && of_processes != Flags::NONE { node.pids() } else { Vec::new() };
    let matched = pids.into_iter().filter(|&pid| apply(pid)).count();
    cx.heed_tracing();
    Ok(matched)
}
