//! The NIFs of `prim_net`. Those that only Windows has keep their Erlang body, which raises `notsup`.

use super::info::{Globals, parse_command};
use super::names::{FAMILIES, INTERFACE_FLAGS, KINDS, NAME_FLAGS, RESOLVER_ERRORS};
use super::{Attempt, Failure, conclude, field, ok, record, sockaddr, text};
use crate::posix::{Errno, Posix};
use crate::sys::{net, netdb};
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Heap, Map, Result, Term, atom};
use std::ffi::CString;
use std::sync::atomic::Ordering::Relaxed;

/// A string, or nothing for `undefined`.
fn c_string(term: Term) -> Attempt<Option<CString>> {
    if term == Atom::UNDEFINED {
        return Ok(None);
    }
    CString::new(term.decode::<Vec<u8>>()?).map(Some).or(Err(Failure::Badarg))
}

fn protocol_name(term: Term) -> Attempt<Option<CString>> {
    Ok(c_string(term)?.filter(|name| **name != *c"any"))
}

fn resolver_error(code: i32) -> Failure {
    Failure::Error(RESOLVER_ERRORS.term(code).as_atom().unwrap_or(atom!(unknown)))
}

pub fn interface_name(heap: &Heap, index: u32) -> Posix<Option<Term<'_>>> {
    Ok(netdb::interface_names()?.iter().find(|entry| entry.0 == index).map(|entry| text(heap, &entry.1)))
}

#[bif(prim_net:nif_info/0, effect = Reads, needs = Nothing)]
fn info(cx: &Context) -> Term<'_> {
    record(cx, [("debug", cx.node().state::<Globals>().debugs_net.load(Relaxed).into())])
}

#[bif(prim_net:nif_command/1, effect = Writes, needs = Node)]
fn command(cx: &Context, command: Map) -> Result<Atom> {
    cx.node().state::<Globals>().debugs_net.store(parse_command(command)?.1, Relaxed);
    Ok(Atom::OK)
}

#[bif(prim_net:nif_gethostname/0, effect = Reads, needs = Network)]
fn host_name(cx: &Context) -> (Atom, Term<'_>) {
    (Atom::OK, text(cx, rustix::system::uname().nodename().to_bytes()))
}

#[bif(prim_net:nif_getaddrinfo/3, effect = Reads, needs = Network)]
fn resolve<'p>(cx: &'p Context, host: Term<'p>, service: Term<'p>, _hints: Term<'p>) -> Result<Term<'p>> {
    conclude(cx, || {
        let (host, service) = (c_string(host)?, c_string(service)?);
        let routes =
            cx.blocking(|| netdb::resolve(host.as_deref(), service.as_deref())).map_err(resolver_error)?;
        let describe = |route: &netdb::Route| {
            let (family, address) =
                (FAMILIES.term(route.address.family()), sockaddr::encode(cx, &route.address));
            let (kind, protocol) = (KINDS.term(route.kind), cx.term(route.protocol));
            record(cx, [("family", family), ("addr", address), ("socktype", kind), ("protocol", protocol)])
        };
        ok(cx, cx.list(routes.iter().map(describe)))
    })
}

#[bif(prim_net:nif_getnameinfo/2, effect = Reads, needs = Network)]
fn describe<'p>(cx: &'p Context, address: Term<'p>, flags: Term<'p>) -> Result<Term<'p>> {
    conclude(cx, || {
        let address = sockaddr::decode(address).or(Err(Failure::Badarg))?;
        let flags = flags
            .elements()
            .try_fold(0, |bits, flag| Some(bits | NAME_FLAGS.number(flag)?))
            .ok_or(Failure::Badarg)?;
        let [host, service] = cx.blocking(|| netdb::describe(&address, flags)).map_err(resolver_error)?;
        ok(cx, record(cx, [("host", text(cx, &host)), ("service", text(cx, &service))]))
    })
}

#[bif(prim_net:nif_getifaddrs/1, effect = Reads, needs = Network)]
fn interfaces<'p>(cx: &'p Context, options: Map<'p>) -> Result<Term<'p>> {
    let describe = |interface: &netdb::Interface| {
        let remote = if interface.flags & libc::IFF_POINTOPOINT != 0 { "dstaddr" } else { "broadaddr" };
        let has_remote = interface.flags & (libc::IFF_POINTOPOINT | libc::IFF_BROADCAST) != 0;
        let addresses = [
            ("addr", interface.address),
            ("netmask", interface.netmask),
            (remote, interface.remote.filter(|_| has_remote)),
        ];
        let addresses =
            addresses.into_iter().filter_map(|(key, address)| Some((key, sockaddr::encode(cx, &address?))));
        record(
            cx,
            addresses.chain([
                ("name", text(cx, &interface.name)),
                ("flags", INTERFACE_FLAGS.flags(cx, interface.flags)),
            ]),
        )
    };
    conclude(cx, || {
        let namespace = field(options, "netns").map(Term::decode::<Vec<u8>>).transpose()?;
        ok(cx, cx.list(net::in_namespace(namespace.as_deref(), netdb::interfaces)?.iter().map(describe)))
    })
}

#[bif(prim_net:nif_getservbyname/2, effect = Reads, needs = Network)]
fn service_port<'p>(cx: &'p Context, name: Term<'p>, protocol: Term<'p>) -> Result<Term<'p>> {
    conclude(cx, || {
        let name = c_string(name)?.ok_or(Failure::Badarg)?;
        ok(cx, netdb::service_port(&name, protocol_name(protocol)?.as_deref()).ok_or(Errno::INVAL)?)
    })
}

#[bif(prim_net:nif_getservbyport/2, effect = Reads, needs = Network)]
fn service_name<'p>(cx: &'p Context, port: u16, protocol: Term<'p>) -> Result<Term<'p>> {
    conclude(cx, || {
        ok(cx, text(cx, &netdb::service_name(port, protocol_name(protocol)?.as_deref()).ok_or(Errno::INVAL)?))
    })
}

#[bif(prim_net:nif_if_name2index/1, effect = Reads, needs = Network)]
fn name_to_index(cx: &Context, name: Vec<u8>) -> Result<Term<'_>> {
    conclude(cx, || {
        ok(cx, netdb::interface_names()?.iter().find(|entry| entry.1 == name).ok_or(Errno::NODEV)?.0)
    })
}

#[bif(prim_net:nif_if_index2name/1, effect = Reads, needs = Network)]
fn index_to_name(cx: &Context, index: u32) -> Result<Term<'_>> {
    conclude(cx, || ok(cx, interface_name(cx, index)?.ok_or(Errno::NXIO)?))
}

#[bif(prim_net:nif_if_names/0, effect = Reads, needs = Network)]
fn names(cx: &Context) -> Result<Term<'_>> {
    conclude(cx, || {
        ok(cx, cx.list(netdb::interface_names()?.iter().map(|(index, name)| (*index, text(cx, name)))))
    })
}
