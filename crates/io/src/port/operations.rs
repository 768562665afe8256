//! The BIFs on open ports. Those of `erts_internal` return the reason for which `erlang` then raises.

use super::linked::Linked;
use super::output::Output;
use super::{Endpoint, Service, count_output};
use purlin_runtime::{Context, Port, Stored, bif};
use purlin_term::external::{self, EncodeOptions};
use purlin_term::{Atom, Error, Reference, Result, Term, atom, iodata};
use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// What a write to a port counts for in a time slice.
const SYSTEM_CALL_REDUCTIONS: usize = 100;

/// The open port with this identifier or registered name.
fn find(cx: &Context, port: Term) -> Option<Arc<Port>> {
    let port = match port.as_atom() {
        Some(name) => cx.subnode().whereis(name)?.term(),
        None => port,
    };
    cx.node().port(port.as_port()?)
}

fn or_badarg<'p>(operation: impl FnOnce() -> Option<Term<'p>>) -> Term<'p> {
    operation().unwrap_or_else(|| atom!(badarg).into())
}

/// A busy port suspends the caller, who then tries again.
#[bif(erts_internal:port_command/3, effect = Control, needs = Nothing)]
fn command<'p>(cx: &'p Context, port: Term<'p>, data: Term<'p>, flags: Term<'p>) -> Result<Atom> {
    let Some(flags) = flags.as_list() else { return Ok(atom!(badopt)) };
    let (mut is_forced, mut may_wait) = (false, true);
    for flag in flags {
        match flag.atom_name() {
            Some("force") => is_forced = true,
            Some("nosuspend") => may_wait = false,
            _ => return Ok(atom!(badopt)),
        }
    }
    let Some(port) = find(cx, port) else { return Ok(atom!(badarg)) };
    let service = port.driver::<Endpoint>().map(|endpoint| &endpoint.service);
    let outcome = match service {
        Some(Service::Linked(linked)) if is_forced && linked.has_soft_busy() => {
            linked.command(cx.pid(), data, true).map(|size| count_output(&port, size))
        }
        Some(Service::Inet(socket)) if is_forced && !socket.is_datagram() => port.command(cx.pid(), data),
        _ if is_forced => return Ok(atom!(notsup)),
        _ if !port.is_busy() => port.command(cx.pid(), data),
        _ if iodata::size(data).is_err() => Err(Error::Badarg),
        _ if !may_wait => return Ok(Atom::FALSE),
        _ => {
            port.suspend_if_busy(cx);
            return Err(cx.retry());
        }
    };
    cx.charge(SYSTEM_CALL_REDUCTIONS);
    cx.heed_signals();
    Ok(outcome.map_or(atom!(badarg), |()| Atom::TRUE))
}

/// Gives the result of `operation`, or a reference to wait for if earlier commands of the caller go first.
fn in_order<'p>(
    cx: &'p Context,
    port: Arc<Port>,
    operation: impl FnOnce(&Port) -> Atom + Send + 'static,
) -> Term<'p> {
    let caller = cx.pid();
    let Some(linked) =
        port.driver().and_then(Endpoint::linked).filter(|linked| linked.has_commands_of(caller))
    else {
        return operation(&port).into();
    };
    let (reference, port) = (Reference::unique(), port.clone());
    let reply = move || {
        let result = if port.is_open() { operation(&port) } else { atom!(badarg) };
        port.node().send_with(caller, |heap| heap.term((reference, result)));
    };
    linked.after_commands(caller, Box::new(reply));
    cx.term(reference)
}

#[bif(erts_internal:port_close/1, effect = Writes, needs = Nothing)]
fn close<'p>(cx: &'p Context, port: Term<'p>) -> Term<'p> {
    let caller = cx.pid();
    let close = move |port: &Port| {
        port.trace_request(caller, atom!(close), |_| None, || port.exit(atom!(normal).into()));
        Atom::TRUE
    };
    or_badarg(|| Some(in_order(cx, find(cx, port)?, close)))
}

#[bif(erts_internal:port_connect/2, effect = Writes, needs = Nothing)]
fn connect<'p>(cx: &'p Context, port: Term<'p>, owner: Term<'p>) -> Term<'p> {
    or_badarg(|| {
        let (caller, owner) = (cx.pid(), owner.as_pid()?);
        Some(in_order(cx, find(cx, port)?, move |port| {
            let is_linked = port.trace_request(
                caller,
                atom!(connect),
                |_| Some(owner.into()),
                || port.node().link(port.id().into(), owner.into()),
            );
            is_linked.then(|| port.set_connected(owner)).map_or(atom!(badarg), |()| Atom::TRUE)
        }))
    })
}

#[bif(erts_internal:port_control/3, effect = Writes, needs = Nothing)]
fn control<'p>(cx: &'p Context, port: Term<'p>, operation: Term<'p>, data: Term<'p>) -> Term<'p> {
    or_badarg(|| {
        let (operation, data) = (operation.decode().ok()?, iodata::to_bytes(data).ok()?);
        let port = find(cx, port)?;
        let service = &port.driver::<Endpoint>()?.service;
        traced(cx, &port, atom!(control), (operation, &data), || match service {
            Service::RamFile(_) => None,
            Service::Stream(stream) => stream.control(operation).map(|reply| cx.list(reply)),
            Service::TraceFile(file) => file.control(operation).map(|reply| cx.list(reply)),
            Service::Inet(socket) => socket.control(cx, &port, operation, &data),
            Service::Linked(linked) => Some(linked.control(cx, operation, data.to_vec())),
        })
    })
}

/// Serves `control` or `call`, and shows the request and its reply to a tracer as binaries.
#[inline]
fn traced<'p>(
    cx: &'p Context,
    port: &Port,
    tag: Atom,
    (operation, request): (u32, &[u8]),
    work: impl FnOnce() -> Option<Term<'p>>,
) -> Option<Term<'p>> {
    let result =
        port.trace_request(cx.pid(), tag, |heap| Some(heap.term((operation, heap.binary(request)))), work)?;
    if cx.node().watches_ports() {
        let reply = match result.as_array() {
            Some([_ok, reply]) => external::encode(reply, cx.node(), EncodeOptions::default()).map(Cow::from),
            None => iodata::to_bytes(result),
        };
        reply
            .iter()
            .for_each(|reply| port.trace_send(cx.pid(), cx.term((port.id(), (tag, cx.binary(reply))))));
    }
    Some(result)
}

/// No built-in driver takes calls.
#[bif(erts_internal:port_call/3, effect = Writes, needs = Nothing)]
fn call<'p>(cx: &'p Context, port: Term<'p>, operation: Term<'p>, data: Term<'p>) -> Term<'p> {
    or_badarg(|| {
        let (port, operation) = (find(cx, port)?, operation.decode().ok()?);
        let request = external::encode(data, cx.node(), EncodeOptions::default()).ok()?;
        let linked = port.driver::<Endpoint>()?.linked()?;
        traced(cx, &port, atom!(call), (operation, &request), || {
            Some(linked.call(cx, operation, request.clone()))
        })
    })
}

fn item<'p>(cx: &'p Context, port: &Port, name: &str) -> Option<Term<'p>> {
    let endpoint: &Endpoint = port.driver()?;
    let linked = endpoint.linked();
    let queue_size = || match &endpoint.service {
        Service::Inet(socket) => socket.queue_size(),
        Service::Linked(linked) => linked.queue_size(),
        _ => endpoint.output().map_or(0, Output::size),
    };
    Some(match name {
        "registered_name" => port.name().map_or(Term::NIL, Term::from),
        "name" => cx.list(endpoint.name.iter().copied()),
        "links" => cx.list(port.links()),
        "id" => cx.term(port.id().0),
        "connected" => port.connected().into(),
        "input" => cx.term(endpoint.input_bytes.load(Relaxed)),
        "output" => cx.term(endpoint.output_bytes.load(Relaxed)),
        "os_pid" => {
            let child = endpoint.stream().and_then(|stream| stream.os_pid.get()).map(|&pid| pid.into());
            child.or_else(|| linked?.os_pid()).map_or(Term::UNDEFINED, |pid: i64| cx.term(pid))
        }
        "monitors" => {
            cx.list(linked.into_iter().flat_map(Linked::monitored).map(|pid| (atom!(process), pid)))
        }
        "monitored_by" => cx.list(port.monitored_by()),
        "memory" => cx.term(size_of::<Port>() + size_of::<Endpoint>() + queue_size()),
        "queue_size" => cx.term(queue_size()),
        "locking" if linked.is_some_and(|linked| !linked.has_own_lock()) => atom!(driver_level).into(),
        "locking" => atom!(port_level).into(),
        "parallelism" => endpoint.parallelism.into(),
        _ => return None,
    })
}

/// The answer of `port_info` for what is no open port of this node.
fn absent<'p>(port: Term, refusal: Atom) -> Term<'p> {
    if port.is_atom() || port.as_port().is_some() { Term::UNDEFINED } else { refusal.into() }
}

#[bif(erts_internal:port_info/1, effect = Reads, needs = Nothing)]
fn info<'p>(cx: &'p Context, port: Term<'p>) -> Term<'p> {
    let Some(port) = find(cx, port) else { return absent(port, atom!(badarg)) };
    let names = ["registered_name", "name", "links", "id", "connected", "input", "output", "os_pid"];
    let names = names.into_iter().skip(port.name().is_none().into());
    cx.list(names.filter_map(|name| Some((Atom::builtin(name), item(cx, &port, name)?))))
}

#[bif(erts_internal:port_info/2, effect = Reads, needs = Nothing)]
fn info_item<'p>(cx: &'p Context, port: Term<'p>, name: Term<'p>) -> Term<'p> {
    let Some(port) = find(cx, port) else { return absent(port, atom!(badtype)) };
    or_badarg(|| {
        let value = item(cx, &port, name.atom_name()?)?;
        Some(if name == atom!(registered_name) && value.is_nil() { value } else { cx.term((name, value)) })
    })
}

#[bif(erlang:port_get_data/1, effect = Reads, needs = Nothing)]
fn get_data<'p>(cx: &'p Context, port: Term<'p>) -> Result<Term<'p>> {
    find(cx, port)
        .and_then(|port| Some(port.driver::<Endpoint>()?.data.lock().copy_to(cx)))
        .ok_or(Error::Badarg)
}

#[bif(erlang:port_set_data/2, effect = Writes, needs = Nothing)]
fn set_data(cx: &Context, port: Term, data: Term) -> Result<bool> {
    let port = find(cx, port).ok_or(Error::Badarg)?;
    *port.driver::<Endpoint>().ok_or(Error::Badarg)?.data.lock() = Stored::new(data);
    Ok(true)
}

#[bif(erlang:ports/0, effect = Reads, needs = Node)]
fn ports(cx: &Context) -> Term<'_> {
    cx.list(cx.node().ports().iter().map(|port| port.id()))
}
