//! What `socket:info` and `socket:supports` report.

use super::names::{FAMILIES, INTERFACE_FLAGS, KINDS, MESSAGE_FLAGS, PROTOCOLS};
use super::{Socket, field, ioctl, options, record};
use crate::sys::net;
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Error, Handle, Heap, Map, Result, Term, atom};
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

type Filter = fn(&Socket) -> bool;

/// Each counter of open sockets, with those that it counts.
const CENSUS: [(&str, Filter); 11] = [
    ("num_sockets", |_| true),
    ("num_dinet", |socket| socket.family == libc::AF_INET),
    ("num_dinet6", |socket| socket.family == libc::AF_INET6),
    ("num_dlocal", |socket| socket.family == libc::AF_UNIX),
    ("num_tstreams", |socket| socket.kind == libc::SOCK_STREAM),
    ("num_tdgrams", |socket| socket.kind == libc::SOCK_DGRAM),
    ("num_tseqpkgs", |socket| socket.kind == libc::SOCK_SEQPACKET),
    ("num_pip", |socket| socket.protocol == libc::IPPROTO_IP),
    ("num_ptcp", |socket| socket.protocol == libc::IPPROTO_TCP),
    ("num_pudp", |socket| socket.protocol == libc::IPPROTO_UDP),
    ("num_psctp", |socket| socket.protocol == libc::IPPROTO_SCTP),
];

/// What a node's sockets share.
pub struct Globals {
    pub uses_registry: AtomicBool,
    pub debugs_sockets: AtomicBool,
    pub debugs_net: AtomicBool,
    debugs: AtomicBool,
    census: [AtomicI64; CENSUS.len()],
}

impl Default for Globals {
    fn default() -> Globals {
        let uses_registry =
            std::env::var_os("ESOCK_USE_SOCKET_REGISTRY").is_none_or(|value| value != "false").into();
        let (debugs_sockets, debugs_net, debugs, census) = Default::default();
        Globals { uses_registry, debugs_sockets, debugs_net, debugs, census }
    }
}

impl Globals {
    pub fn count(&self, socket: &Socket, is_open: bool) {
        for (_, counter) in CENSUS.iter().zip(&self.census).filter(|((_, counts), _)| counts(socket)) {
            counter.fetch_add(if is_open { 1 } else { -1 }, Relaxed);
        }
    }
}

#[bif(prim_socket:nif_info/0, effect = Reads, needs = Nothing)]
fn global_info(cx: &Context) -> Term<'_> {
    let globals = cx.node().state::<Globals>();
    let counters =
        CENSUS.iter().zip(&globals.census).map(|((name, _), count)| (*name, cx.term(count.load(Relaxed))));
    let fields = [
        ("counters", record(cx, counters.chain([("num_cnt_bits", cx.term(u64::BITS))]))),
        ("debug", globals.debugs.load(Relaxed).into()),
        ("socket_debug", globals.debugs_sockets.load(Relaxed).into()),
        ("use_registry", globals.uses_registry.load(Relaxed).into()),
        ("iow", Term::FALSE),
        ("eei", Term::FALSE),
        ("iov_max", cx.term(net::MAX_SLICES)),
        ("io_backend", record(cx, [("name", atom!(unix_essio).into())])),
    ];
    record(cx, fields)
}

#[bif(prim_socket:nif_info/1, effect = Reads, needs = Nothing)]
fn socket_info(cx: &Context, socket: Handle<Socket>) -> Term<'_> {
    let state = socket.state.lock();
    let ([input, output], is_closed) = (&state.lanes, state.fd.is_none());
    let states = |flags: &[(&'static str, bool)]| {
        let ends = [("closing", is_closed), ("closed", is_closed)];
        cx.list(flags.iter().chain(&ends).filter(|flag| flag.1).map(|flag| Atom::builtin(flag.0)))
    };
    let (acceptors, readers) = if state.is_listening { (input.len(), 0) } else { (0, input.len()) };
    let origin = match socket.origin {
        None => atom!(normal).into(),
        Some((_, false)) => atom!(fromfd).into(),
        Some((number, true)) => cx.term((atom!(fromfd), number)),
    };
    let reading = [
        ("bound", state.is_bound),
        ("listening", state.is_listening),
        ("accepting", acceptors > 0),
        ("selected", input.has_waited),
    ];
    let writing = [
        ("connecting", state.is_connecting),
        ("connected", state.is_connected),
        ("selected", output.has_waited),
    ];
    let fields = [
        ("domain", FAMILIES.term(socket.family)),
        ("type", KINDS.term(socket.kind)),
        ("protocol", cx.term(socket.protocol)),
        ("owner", if is_closed { Term::UNDEFINED } else { state.owner.into() }),
        ("ctype", origin),
        ("rstates", states(&reading)),
        ("wstates", states(&writing)),
        ("counters", state.counters.term(cx)),
        ("num_acceptors", cx.term(acceptors)),
        ("num_readers", cx.term(readers)),
        ("num_writers", cx.term(if state.is_connecting { 0 } else { output.len() })),
    ];
    record(cx, fields)
}

/// The name and the value in `#{command := Name, data := Value}`.
pub fn parse_command(command: Map) -> Result<(&'static str, bool)> {
    let name = field(command, "command").and_then(Term::atom_name);
    name.zip(field(command, "data").and_then(Term::as_bool)).ok_or(Error::Badarg)
}

#[bif(prim_socket:nif_command/1, effect = Writes, needs = Node)]
fn command(cx: &Context, command: Map) -> Result<Atom> {
    let (globals, (name, value)) = (cx.node().state::<Globals>(), parse_command(command)?);
    match name {
        "debug" => globals.debugs.store(value, Relaxed),
        "socket_debug" => globals.debugs_sockets.store(value, Relaxed),
        "use_registry" => globals.uses_registry.store(value, Relaxed),
        _ => return Err(Error::Badarg),
    }
    Ok(Atom::OK)
}

#[bif(prim_socket:nif_supports/0, effect = Pure, needs = Nothing)]
fn features(cx: &Context) -> Term<'_> {
    let features = [("sctp", false), ("ipv6", true), ("local", true), ("netns", true), ("sendfile", true)];
    cx.list(features.map(|(name, is_there)| (Atom::builtin(name), is_there)))
}

#[bif(prim_socket:nif_supports/1, effect = Reads, needs = Nothing)]
fn supports<'p>(cx: &'p Context, table: Term<'p>) -> Term<'p> {
    let names_levels = cx.node().config.release.named_socket_levels;
    match table.atom_name() {
        Some("protocols") => protocols(cx, names_levels),
        Some("options") => options::supported(cx, names_levels),
        Some("ioctl_requests") => ioctl::supported(cx),
        Some("ioctl_flags") => INTERFACE_FLAGS.pairs(cx),
        Some("msg_flags") => MESSAGE_FLAGS.pairs(cx),
        _ => Term::NIL,
    }
}

/// The names and number of each protocol. Those that `socket` relies on are placed to prevail.
fn protocols(heap: &Heap, first_prevails: bool) -> Term<'_> {
    // Every node reads this at boot, and going through the C library would load its name service.
    let table = std::fs::read_to_string("/etc/protocols").unwrap_or_default();
    let listed = table.lines().filter_map(|line| {
        let mut words = line.split('#').next()?.split_ascii_whitespace();
        let (name, number) = (words.next()?, words.next()?.parse::<i32>().ok()?);
        Some((heap.list([name].into_iter().chain(words).filter_map(|name| Atom::new(name).ok())), number))
    });
    let own = PROTOCOLS.0.iter().map(|&(name, number)| (heap.list([Atom::builtin(name)]), number));
    if first_prevails { heap.list(own.chain(listed)) } else { heap.list(listed.chain(own)) }
}
