//! The options of the OS.

use super::names::{FAMILIES, KINDS, LEVELS, MTU_DISCOVERY, Names};
use super::{
    Attempt, Failure, Socket, ancillary, field, ok, record, service_type, sockaddr, text, with_open,
};
use crate::address::ip_term;
use crate::sys::net;
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Handle, Heap, Result, Term, atom};

/// The most room that a caller may ask for a value.
const LONGEST_VALUE: usize = 64 * 1024;

/// What an option's value is.
#[derive(Clone, Copy)]
enum Form {
    Bool,
    Int,
    Named(&'static Names),
    ServiceType,
    Linger,
    Text,
    Ipv4,
    /// A map with these keys, each for an IPv4 address.
    Group(&'static [&'static str]),
    GroupV6,
    SourceFilter,
    Ancillary,
}

const MEMBER: Form = Form::Group(&["multiaddr", "interface"]);
const SOURCE: Form = Form::Group(&["multiaddr", "interface", "sourceaddr"]);
const FILTER_MODES: Names = Names(&[("include", libc::MCAST_INCLUDE), ("exclude", libc::MCAST_EXCLUDE)]);
const HOPS: Form = Form::Named(&Names(&[("default", -1)]));

/// An option's name, number and form.
type Entry = (&'static str, i32, Form);

macro_rules! options {
    ($($level:ident { $($form:expr => $($name:literal $constant:ident)*;)* })*) => {
        &[$((libc::$level, &[$($(($name, libc::$constant, $form),)*)*])),*]
    };
}

const OPTIONS: &[(i32, &[Entry])] = {
    use Form::*;
    options! {
        SOL_SOCKET {
            Bool => "acceptconn" SO_ACCEPTCONN  "broadcast" SO_BROADCAST  "dontroute" SO_DONTROUTE
                "keepalive" SO_KEEPALIVE  "oobinline" SO_OOBINLINE  "passcred" SO_PASSCRED
                "reuseaddr" SO_REUSEADDR  "reuseport" SO_REUSEPORT  "timestamp" SO_TIMESTAMP
                "timestampns" SO_TIMESTAMPNS;
            Int => "debug" SO_DEBUG  "peek_off" SO_PEEK_OFF  "priority" SO_PRIORITY  "protocol" SO_PROTOCOL
                "rcvbuf" SO_RCVBUF  "rcvlowat" SO_RCVLOWAT  "sndbuf" SO_SNDBUF  "sndlowat" SO_SNDLOWAT;
            Named(&FAMILIES) => "domain" SO_DOMAIN;
            Named(&KINDS) => "type" SO_TYPE;
            Linger => "linger" SO_LINGER;
            Text => "bindtodevice" SO_BINDTODEVICE;
        }
        IPPROTO_IP {
            Bool => "freebind" IP_FREEBIND  "hdrincl" IP_HDRINCL  "multicast_all" IP_MULTICAST_ALL
                "multicast_loop" IP_MULTICAST_LOOP  "nodefrag" IP_NODEFRAG  "pktinfo" IP_PKTINFO
                "recverr" IP_RECVERR  "recvopts" IP_RECVOPTS  "recvorigdstaddr" IP_RECVORIGDSTADDR
                "recvtos" IP_RECVTOS  "recvttl" IP_RECVTTL  "retopts" IP_RETOPTS  "transparent" IP_TRANSPARENT;
            Int => "minttl" IP_MINTTL  "mtu" IP_MTU  "multicast_ttl" IP_MULTICAST_TTL
                "router_alert" IP_ROUTER_ALERT  "ttl" IP_TTL;
            ServiceType => "tos" IP_TOS;
            Named(&MTU_DISCOVERY) => "mtu_discover" IP_MTU_DISCOVER;
            Ipv4 => "multicast_if" IP_MULTICAST_IF;
            MEMBER => "add_membership" IP_ADD_MEMBERSHIP  "drop_membership" IP_DROP_MEMBERSHIP;
            SOURCE => "add_source_membership" IP_ADD_SOURCE_MEMBERSHIP  "block_source" IP_BLOCK_SOURCE
                "drop_source_membership" IP_DROP_SOURCE_MEMBERSHIP  "unblock_source" IP_UNBLOCK_SOURCE;
            SourceFilter => "msfilter" IP_MSFILTER;
            Ancillary => "pktoptions" IP_PKTOPTIONS;
        }
        IPPROTO_IPV6 {
            Bool => "flowinfo" IPV6_FLOWINFO  "multicast_loop" IPV6_MULTICAST_LOOP  "recverr" IPV6_RECVERR
                "recvhoplimit" IPV6_RECVHOPLIMIT  "recvpktinfo" IPV6_RECVPKTINFO  "recvtclass" IPV6_RECVTCLASS
                "v6only" IPV6_V6ONLY  "authhdr" IPV6_AUTHHDR  "dstopts" IPV6_DSTOPTS  "hoplimit" IPV6_HOPLIMIT
                "hopopts" IPV6_HOPOPTS  "rthdr" IPV6_RTHDR;
            Int => "mtu" IPV6_MTU  "multicast_if" IPV6_MULTICAST_IF  "router_alert" IPV6_ROUTER_ALERT
                "tclass" IPV6_TCLASS;
            HOPS => "multicast_hops" IPV6_MULTICAST_HOPS  "unicast_hops" IPV6_UNICAST_HOPS;
            Named(&FAMILIES) => "addrform" IPV6_ADDRFORM;
            Named(&MTU_DISCOVERY) => "mtu_discover" IPV6_MTU_DISCOVER;
            GroupV6 => "add_membership" IPV6_ADD_MEMBERSHIP  "drop_membership" IPV6_DROP_MEMBERSHIP;
            Ancillary => "pktoptions" IPV6_2292PKTOPTIONS;
        }
        IPPROTO_TCP {
            Bool => "cork" TCP_CORK  "nodelay" TCP_NODELAY;
            Int => "keepcnt" TCP_KEEPCNT  "keepidle" TCP_KEEPIDLE  "keepintvl" TCP_KEEPINTVL  "maxseg" TCP_MAXSEG
                "user_timeout" TCP_USER_TIMEOUT;
            Text => "congestion" TCP_CONGESTION;
        }
        IPPROTO_UDP {
            Bool => "cork" UDP_CORK;
        }
    }
};

/// The options of each level, for `nif_supports`.
pub fn supported(heap: &Heap, names_levels: bool) -> Term<'_> {
    let names =
        |entries: &[Entry]| heap.list(entries.iter().map(|&(name, number, _)| (Atom::builtin(name), number)));
    heap.list(OPTIONS.iter().map(|&(level, entries)| match names_levels {
        true if level == libc::SOL_SOCKET => heap.term((LEVELS.term(level), level, names(entries))),
        true => heap.term((super::names::PROTOCOLS.term(level), level, names(entries))),
        false => heap.term((LEVELS.term(level), names(entries))),
    }))
}

fn form_of(level: i32, option: i32) -> Attempt<Form> {
    let mut entries = OPTIONS.iter().filter(|entry| entry.0 == level).flat_map(|entry| entry.1);
    entries.find(|entry| entry.1 == option).map(|entry| entry.2).ok_or(Failure::Invalid(atom!(socket_option)))
}

fn level_number(level: Term) -> Attempt<i32> {
    LEVELS.number(level).ok_or(Failure::Invalid(atom!(socket_option)))
}

impl Form {
    fn decode(self, cx: &Context, value: Term) -> Option<Vec<u8>> {
        let int = |number: i32| number.to_ne_bytes().to_vec();
        let get = |name| field(value.as_map()?, name);
        Some(match self {
            Form::Bool => int(value.as_bool()?.into()),
            Form::Int => int(value.decode().ok()?),
            Form::Named(names) => int(names.number(value)?),
            Form::ServiceType => int(service_type::decode(cx, value)?),
            Form::Linger if value == atom!(abort) => [int(1), int(0)].concat(),
            Form::Linger => {
                [Form::Bool.decode(cx, get("onoff")?)?, Form::Int.decode(cx, get("linger")?)?].concat()
            }
            Form::Text => value.decode().ok()?,
            Form::Ipv4 => sockaddr::ipv4(value)?.octets().into(),
            Form::Group(keys) => {
                keys.iter().map(|key| Form::Ipv4.decode(cx, get(key)?)).collect::<Option<Vec<_>>>()?.concat()
            }
            Form::GroupV6 => {
                [sockaddr::ipv6(get("multiaddr")?)?.octets().into(), Form::Int.decode(cx, get("interface")?)?]
                    .concat()
            }
            Form::SourceFilter if value == atom!(null) => Vec::new(),
            Form::SourceFilter => {
                let mode =
                    get("mode").filter(|mode| mode.is_atom()).and_then(|mode| FILTER_MODES.number(mode))?;
                let sources = get("slist")?.as_list()?;
                let mut filter =
                    [MEMBER.decode(cx, value)?, int(mode), int(sources.len().try_into().ok()?)].concat();
                for source in sources {
                    filter.extend(sockaddr::ipv4(source)?.octets());
                }
                filter
            }
            Form::Ancillary => return None,
        })
    }

    /// The room that a value takes, if it can be read.
    fn size(self) -> Option<usize> {
        match self {
            Form::Bool | Form::Int | Form::Named(_) | Form::ServiceType | Form::Ipv4 => Some(4),
            Form::Linger => Some(8),
            Form::Text | Form::Ancillary => Some(256),
            Form::Group(_) | Form::GroupV6 | Form::SourceFilter => None,
        }
    }

    fn encode<'p>(self, cx: &'p Context, bytes: &[u8]) -> Term<'p> {
        let int = net::native_int(bytes);
        match self {
            Form::Bool => (int != 0).into(),
            Form::Named(names) => names.term(int),
            Form::ServiceType => service_type::encode(cx, int),
            Form::Linger => {
                let seconds = Form::Int.encode(cx, bytes.get(4..).unwrap_or_default());
                record(cx, [("onoff", (int != 0).into()), ("linger", seconds)])
            }
            Form::Text => text(cx, bytes),
            Form::Ipv4 => ip_term(cx, int.to_ne_bytes().into()),
            Form::Ancillary => ancillary::encode(cx, bytes),
            Form::Int | Form::Group(_) | Form::GroupV6 | Form::SourceFilter => cx.term(int),
        }
    }
}

#[bif(prim_socket:nif_setopt/5, effect = Writes, needs = Network)]
fn set<'p>(
    cx: &'p Context,
    socket: Handle<Socket>,
    level: Term<'p>,
    option: i32,
    value: Term<'p>,
    is_native: u8,
) -> Result<Term<'p>> {
    with_open(cx, &socket, |socket| {
        if level == atom!(otp) {
            return socket.set_own_option(cx.pid(), option, value).map(|()| Term::OK);
        }
        let level = level_number(level)?;
        let bytes = match is_native {
            0 => form_of(level, option)?.decode(cx, value),
            _ => value
                .as_bytes()
                .map(Vec::from)
                .or_else(|| Form::Bool.decode(cx, value))
                .or_else(|| Form::Int.decode(cx, value)),
        };
        net::set_option(socket.fd()?, level, option, &bytes.ok_or(Failure::Invalid(atom!(value)))?)?;
        Ok(Term::OK)
    })
}

#[bif(prim_socket:nif_getopt/3, effect = Reads, needs = Nothing)]
fn get<'p>(cx: &'p Context, socket: Handle<Socket>, level: Term<'p>, option: i32) -> Result<Term<'p>> {
    with_open(cx, &socket, |socket| {
        if level == atom!(otp) {
            return ok(cx, socket.own_option(cx, option)?);
        }
        let level = level_number(level)?;
        let form = form_of(level, option)?;
        // Protocol zero is `ip` only where there is IP.
        if (socket.socket.family, level, option) == (libc::AF_UNIX, libc::SOL_SOCKET, libc::SO_PROTOCOL) {
            return ok(cx, atom!(default));
        }
        let mut room = vec![0; form.size().ok_or(Failure::Invalid(atom!(socket_option)))?];
        ok(cx, form.encode(cx, net::get_option(socket.fd()?, level, option, &mut room)?))
    })
}

/// `shape` is `integer`, `boolean`, a size, or a binary that the OS gets to see.
#[bif(prim_socket:nif_getopt/4, effect = Reads, needs = Nothing)]
fn get_native<'p>(
    cx: &'p Context,
    socket: Handle<Socket>,
    level: Term<'p>,
    option: i32,
    shape: Term<'p>,
) -> Result<Term<'p>> {
    with_open(cx, &socket, |socket| {
        let (form, mut room) = match (shape.atom_name(), shape.decode()) {
            (Some("integer"), _) => (Some(Form::Int), vec![0; 4]),
            (Some("boolean"), _) => (Some(Form::Bool), vec![0; 4]),
            (_, Ok(size @ ..=LONGEST_VALUE)) => (None, vec![0; size]),
            _ => (None, shape.as_bytes().ok_or(Failure::Invalid(atom!(value)))?.into()),
        };
        let bytes =
            net::get_option(socket.fd()?, LEVELS.number(level).ok_or(Failure::Badarg)?, option, &mut room)?;
        ok(cx, form.map_or_else(|| cx.binary(bytes), |form| form.encode(cx, bytes)))
    })
}

/// Only options of SCTP, which is absent, take a `value` to say what is wanted.
#[bif(prim_socket:nif_getopt/5, effect = Reads, needs = Nothing)]
fn get_with<'p>(
    cx: &'p Context,
    socket: Handle<Socket>,
    level: Term<'p>,
    option: i32,
    kind: Atom,
    shape: Term<'p>,
) -> Result<Term<'p>> {
    if kind == atom!(native) {
        get_native(cx, socket, level, option, shape)
    } else {
        get(cx, socket, level, option)
    }
}
