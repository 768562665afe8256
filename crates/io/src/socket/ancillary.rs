//! Control messages as the maps of the `socket` module.

use super::names::{LEVELS, Names};
use super::{field, record, service_type, sockaddr};
use crate::address::{Address, ip_term};
use crate::posix::{Errno, error_name};
use crate::sys::net;
use libc::{IPPROTO_IP as IP, IPPROTO_IPV6 as IPV6, SOL_SOCKET as SOCKET};
use purlin_runtime::Context;
use purlin_term::{Atom, Heap, Term, atom};

const KINDS: [(i32, i32, &str); 13] = [
    (SOCKET, libc::SCM_RIGHTS, "rights"),
    (SOCKET, libc::SCM_CREDENTIALS, "credentials"),
    (SOCKET, libc::SCM_TIMESTAMP, "timestamp"),
    (SOCKET, libc::SCM_TIMESTAMPNS, "timestampns"),
    (IP, libc::IP_TOS, "tos"),
    (IP, libc::IP_TTL, "ttl"),
    (IP, libc::IP_PKTINFO, "pktinfo"),
    (IP, libc::IP_ORIGDSTADDR, "origdstaddr"),
    (IP, libc::IP_RECVERR, "recverr"),
    (IPV6, libc::IPV6_HOPLIMIT, "hoplimit"),
    (IPV6, libc::IPV6_TCLASS, "tclass"),
    (IPV6, libc::IPV6_PKTINFO, "pktinfo"),
    (IPV6, libc::IPV6_RECVERR, "recverr"),
];

const ERROR_ORIGINS: Names = Names(&[
    ("none", 0),
    ("local", 1),
    ("icmp", 2),
    ("icmp6", 3),
    ("txstatus", 4),
    ("zerocopy", 5),
    ("txtime", 6),
]);
const ICMP_KINDS: Names = Names(&[("dest_unreach", 3), ("time_exceeded", 11)]);
const ICMP6_KINDS: Names = Names(&[("dest_unreach", 1), ("pkt_toobig", 2), ("time_exceeded", 3)]);
const ICMP_CODES: Names = Names(&[
    ("net_unreach", 0),
    ("host_unreach", 1),
    ("port_unreach", 3),
    ("frag_needed", 4),
    ("net_unknown", 6),
    ("host_unknown", 7),
]);
const ICMP6_CODES: Names = Names(&[
    ("noroute", 0),
    ("adm_prohibited", 1),
    ("not_neighbour", 2),
    ("addr_unreach", 3),
    ("port_unreach", 4),
    ("policy_fail", 5),
    ("reject_route", 6),
]);

pub fn encode<'p>(cx: &'p Context, ancillary: &[u8]) -> Term<'p> {
    cx.list(net::ancillary_items(ancillary).map(|(level, kind, data)| {
        let name = KINDS.iter().find(|entry| (entry.0, entry.1) == (level, kind)).map(|entry| entry.2);
        let kind = name.map_or(cx.term(kind), |name| Atom::builtin(name).into());
        let value = name.and_then(|name| Some(("value", value(cx, level, name, data)?)));
        record(
            cx,
            [("level", LEVELS.term(level)), ("type", kind), ("data", cx.binary(data))]
                .into_iter()
                .chain(value),
        )
    }))
}

fn value<'p>(cx: &'p Context, level: i32, name: &str, data: &[u8]) -> Option<Term<'p>> {
    let int = |at| Some(cx.term(net::native_int(data.get(at..)?)));
    let long = |at| Some(cx.term(i64::from_ne_bytes(*data.get(at..)?.first_chunk()?)));
    let ipv4 = |at| Some(ip_term(cx, (*data.get(at..)?.first_chunk::<4>()?).into()));
    Some(match (level, name) {
        (_, "tos") => service_type::encode(cx, net::native_int(data)),
        (_, "ttl" | "hoplimit" | "tclass") => int(0)?,
        (_, "timestamp") => record(cx, [("sec", long(0)?), ("usec", long(8)?)]),
        (_, "timestampns") => record(cx, [("sec", long(0)?), ("nsec", long(8)?)]),
        (_, "origdstaddr") => sockaddr::encode(cx, &Address::new(libc::AF_INET, &[data.get(2..)?])?),
        (IP, "pktinfo") => record(cx, [("ifindex", int(0)?), ("spec_dst", ipv4(4)?), ("addr", ipv4(8)?)]),
        (_, "pktinfo") => {
            record(cx, [("addr", ip_term(cx, (*data.first_chunk::<16>()?).into())), ("ifindex", int(16)?)])
        }
        (_, "recverr") => extended_error(cx, data)?,
        _ => return None,
    })
}

/// A `sock_extended_err`, with the address that follows it.
fn extended_error<'p>(heap: &'p Heap, data: &[u8]) -> Option<Term<'p>> {
    let (&[_, _, _, _, origin, kind, code, ..], offender) = data.split_first_chunk::<16>()?;
    let (kinds, codes) = match origin {
        libc::SO_EE_ORIGIN_ICMP => (ICMP_KINDS, ICMP_CODES),
        libc::SO_EE_ORIGIN_ICMP6 => (ICMP6_KINDS, ICMP6_CODES),
        _ => (Names(&[]), Names(&[])),
    };
    let kind = kinds.term(kind.into());
    let code = if kind == atom!(dest_unreach) { codes.term(code.into()) } else { heap.term(code) };
    let offender = offender
        .split_first_chunk()
        .and_then(|(family, body)| Address::new(u16::from_ne_bytes(*family).into(), &[body]))
        .map_or(Term::UNDEFINED, |address| sockaddr::encode(heap, &address));
    let error = Some(net::native_int(data)).filter(|code| (1..4096).contains(code));
    let fields = [
        ("error", error.map_or(atom!(unknown), |code| error_name(Errno::from_raw_os_error(code))).into()),
        ("origin", ERROR_ORIGINS.term(origin.into())),
        ("type", kind),
        ("code", code),
        ("info", heap.term(net::native_int(&data[8..]))),
        ("data", heap.term(net::native_int(&data[12..]))),
        ("offender", offender),
    ];
    Some(record(heap, fields))
}

pub fn decode(cx: &Context, items: Term) -> Option<Vec<u8>> {
    let mut ancillary = Vec::new();
    for item in items.as_list()? {
        let item = item.as_map()?;
        let (level, kind) = (LEVELS.number(field(item, "level")?)?, field(item, "type")?);
        let named = KINDS.iter().find(|entry| entry.0 == level && Some(entry.2) == kind.atom_name());
        let kind = named.map_or_else(|| kind.decode().ok(), |entry| Some(entry.1))?;
        let content = field(item, "value").or(field(item, "data"))?;
        match content.as_bytes() {
            Some(data) => net::push_ancillary(&mut ancillary, level, kind, &data),
            None => net::push_ancillary(
                &mut ancillary,
                level,
                kind,
                &service_type::decode(cx, content)?.to_ne_bytes(),
            ),
        }
    }
    Some(ancillary)
}
