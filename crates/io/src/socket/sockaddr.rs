//! Socket addresses as the maps of the `socket` module.

use super::names::{FAMILIES, HARDWARE_KINDS, PACKET_KINDS};
use super::{Attempt, Failure, field, record};
use crate::address::{Address, ip_term};
use purlin_term::{Heap, Term, atom};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};

pub fn ipv4(term: Term) -> Option<Ipv4Addr> {
    match term.atom_name() {
        Some("any") => Some(Ipv4Addr::UNSPECIFIED),
        Some("loopback") => Some(Ipv4Addr::LOCALHOST),
        Some("broadcast") => Some(Ipv4Addr::BROADCAST),
        _ => term.decode().ok().map(|(a, b, c, d)| Ipv4Addr::new(a, b, c, d)),
    }
}

pub fn ipv6(term: Term) -> Option<Ipv6Addr> {
    match term.atom_name() {
        Some("any") => Some(Ipv6Addr::UNSPECIFIED),
        Some("loopback") => Some(Ipv6Addr::LOCALHOST),
        _ => {
            let parts: Option<Vec<u16>> =
                term.as_array::<8>()?.iter().map(|part| part.decode().ok()).collect();
            <[u16; 8]>::try_from(parts?).ok().map(Ipv6Addr::from)
        }
    }
}

pub fn decode(term: Term) -> Attempt<Address> {
    parse(term).ok_or(Failure::Invalid(atom!(sockaddr)))
}

fn parse(term: Term) -> Option<Address> {
    let map = term.as_map()?;
    let number = |name| field(map, name)?.decode::<u32>().ok();
    let (host, port) = (field(map, "addr"), number("port").and_then(|port| port.try_into().ok()));
    let family = field(map, "family")?;
    match family.atom_name() {
        Some("inet") => Some(SocketAddr::from((ipv4(host?)?, port?)).into()),
        Some("inet6") => {
            let address = SocketAddrV6::new(ipv6(host?)?, port?, number("flowinfo")?, number("scope_id")?);
            Some(SocketAddr::from(address).into())
        }
        Some("local") => Address::local(&field(map, "path")?.as_bytes()?),
        _ => Address::new(FAMILIES.number(family)?, &[&host?.as_bytes()?]),
    }
}

pub fn encode<'p>(heap: &'p Heap, address: &Address) -> Term<'p> {
    let mut fields = vec![("family", FAMILIES.term(address.family()))];
    if let Some(ip) = address.as_ip() {
        fields.extend([("addr", ip_term(heap, ip.ip())), ("port", heap.term(ip.port()))]);
        if let SocketAddr::V6(ip) = ip {
            fields.extend([("flowinfo", heap.term(ip.flowinfo())), ("scope_id", heap.term(ip.scope_id()))]);
        }
    } else if let Some(path) = address.as_path() {
        fields.push(("path", heap.binary(path)));
    } else if let Some(hardware) = address.as_hardware() {
        fields.extend([
            ("protocol", heap.term(u16::from_be_bytes(address.field(2)))),
            ("ifindex", heap.term(i32::from_ne_bytes(address.field(4)))),
            ("hatype", HARDWARE_KINDS.term(u16::from_ne_bytes(address.field(8)).into())),
            ("pkttype", PACKET_KINDS.term(address.storage[10].into())),
            ("addr", heap.binary(hardware)),
        ]);
    } else {
        fields.push(("addr", heap.binary(address.body())));
    }
    record(heap, fields)
}
