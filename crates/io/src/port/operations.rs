//! The BIFs on open ports. Those of `erts_internal` return the reason for which `erlang` then raises.

use super::output::Output;
use super::{Endpoint, Service};
use purlin_runtime::{Context, Port, Stored, bif};
use purlin_term::{Atom, Error, Result, Term, atom, iodata};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// What a write to a socket counts for in a time slice.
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

/// A busy port takes the data too, and gives a reference on which the caller waits.
#[bif(erts_internal:port_command/3, effect = Control, needs = Nothing)]
fn command<'p>(cx: &'p Context, port: Term<'p>, data: Term<'p>, flags: Term<'p>) -> Term<'p> {
    let (force, nosuspend) = (atom!(force), atom!(nosuspend));
    let flags = flags.decode::<Vec<Atom>>().ok();
    let Some(flags) = flags.filter(|flags| flags.iter().all(|flag| [force, nosuspend].contains(flag))) else {
        return atom!(badopt).into();
    };
    or_badarg(|| {
        let port = find(cx, port)?;
        if let Some(socket) = port.driver().and_then(Endpoint::socket).filter(|socket| !socket.is_datagram())
        {
            let is_busy = !flags.contains(&force) && socket.is_busy();
            if is_busy && flags.contains(&nosuspend) {
                return iodata::size(data).ok().map(|_| Term::FALSE);
            }
            port.command(cx.pid(), data).ok()?;
            cx.charge(SYSTEM_CALL_REDUCTIONS);
            cx.heed_signals();
            let wait = is_busy.then(|| socket.wait_if_busy(cx.pid())).flatten();
            return Some(wait.map_or(Term::TRUE, |wait| cx.term(wait)));
        }
        if flags.contains(&force) {
            return Some(atom!(notsup).into());
        }
        let busy = port.driver().and_then(Endpoint::output).filter(|output| output.is_busy());
        if busy.is_some() && flags.contains(&nosuspend) {
            return iodata::size(data).ok().map(|_| Term::FALSE);
        }
        port.command(cx.pid(), data).ok()?;
        cx.heed_signals();
        Some(busy.and_then(|output| output.wait_if_busy(cx.pid())).map_or(Term::TRUE, |wait| cx.term(wait)))
    })
}

#[bif(erts_internal:port_close/1, effect = Writes, needs = Nothing)]
fn close<'p>(cx: &'p Context, port: Term<'p>) -> Term<'p> {
    or_badarg(|| {
        find(cx, port)?.exit(atom!(normal).into());
        Some(Term::TRUE)
    })
}

#[bif(erts_internal:port_connect/2, effect = Writes, needs = Nothing)]
fn connect<'p>(cx: &'p Context, port: Term<'p>, owner: Term<'p>) -> Term<'p> {
    or_badarg(|| {
        let (port, owner) = (find(cx, port)?, owner.as_pid()?);
        cx.node().link(port.id().into(), owner.into()).then(|| port.set_connected(owner))?;
        Some(Term::TRUE)
    })
}

#[bif(erts_internal:port_control/3, effect = Writes, needs = Nothing)]
fn control<'p>(cx: &'p Context, port: Term<'p>, operation: Term<'p>, data: Term<'p>) -> Term<'p> {
    or_badarg(|| {
        let (operation, data) = (operation.decode().ok()?, iodata::to_bytes(data).ok()?);
        let port = find(cx, port)?;
        let reply = match &port.driver::<Endpoint>()?.service {
            Service::RamFile(_) => None,
            Service::Stream(stream) => stream.control(operation),
            Service::TraceFile(file) => file.control(operation),
            Service::Inet(socket) => return socket.control(cx, &port, operation, &data),
        };
        Some(cx.list(reply?))
    })
}

/// No built-in driver takes calls.
#[bif(erts_internal:port_call/3, effect = Pure, needs = Nothing)]
fn call(_port: Term, _operation: Term, _data: Term) -> Atom {
    atom!(badarg)
}

fn item<'p>(cx: &'p Context, port: &Port, name: &str) -> Option<Term<'p>> {
    let endpoint: &Endpoint = port.driver()?;
    let queue_size = || {
        endpoint
            .socket()
            .map_or_else(|| endpoint.output().map_or(0, Output::size), |socket| socket.queue_size())
    };
    Some(match name {
        "registered_name" => port.name().map_or(Term::NIL, Term::from),
        "name" => cx.list(endpoint.name.iter().copied()),
        "links" => cx.list(port.links()),
        "id" => cx.term(port.id().0),
        "connected" => port.connected().into(),
        "input" => cx.term(endpoint.input_bytes.load(Relaxed)),
        "output" => cx.term(endpoint.output_bytes.load(Relaxed)),
        "os_pid" => endpoint
            .stream()
            .and_then(|stream| stream.os_pid.get())
            .map_or(Term::UNDEFINED, |&pid| cx.term(pid)),
        "monitors" => Term::NIL,
        "monitored_by" => cx.list(port.monitored_by()),
        "memory" => cx.term(size_of::<Port>() + size_of::<Endpoint>() + queue_size()),
        "queue_size" => cx.term(queue_size()),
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
