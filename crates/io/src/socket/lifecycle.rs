//! Opening, naming, connecting, accepting and closing.

use super::info::Globals;
use super::lane::Direction;
use super::names::{FAMILIES, KINDS, SHUTDOWNS};
use super::own_options::Settings;
use super::{Attempt, Failure, Locked, Socket, State, Watched, conclude, field, ok, sockaddr, with_open};
use crate::posix::Errno;
use crate::reactor::Polled;
use crate::sys::{self, net};
use parking_lot::Mutex;
use purlin_runtime::{Context, Peer, bif};
use purlin_term::{Atom, Handle, Map, Pid, Result, Term, atom};
use std::os::fd::OwnedFd;
use std::sync::Arc;

/// What a socket is made of.
struct Parts {
    fd: OwnedFd,
    family: i32,
    kind: i32,
    origin: Option<(i32, bool)>,
    is_connected: bool,
    settings: Settings,
}

/// `{ok, Socket}`, for a new socket that the caller owns.
fn create(cx: &Context, parts: Parts) -> Attempt<Term<'_>> {
    let Parts { fd, family, kind, origin, is_connected, settings } = parts;
    let protocol = net::get_int(&fd, libc::SOL_SOCKET, libc::SO_PROTOCOL)?;
    let (lanes, partial, counters) = Default::default();
    let state = Mutex::new(State {
        fd: Some(Polled::new(fd)),
        owner: cx.pid(),
        settings,
        meta: Atom::UNDEFINED.into(),
        lanes,
        partial,
        file: None,
        counters,
        is_bound: false,
        is_listening: false,
        is_connecting: false,
        is_connected,
    });
    let handle =
        Handle::new(Socket { node: cx.node(), subnode: cx.subnode(), family, kind, protocol, origin, state });
    let mut socket = Locked { socket: &handle, state: &mut handle.state.lock() };
    socket.enrol(true);
    if !socket.give_to(cx.pid()) {
        socket.close();
    }
    ok(cx, handle.clone())
}

impl Locked<'_> {
    /// Returns false, and changes nothing, if `owner` has exited.
    pub(super) fn give_to(&mut self, owner: Pid) -> bool {
        let (node, key) = (self.socket.node, self.socket.reference().number());
        let is_alive = node.own(owner, key, Arc::new(Watched(self.socket.clone())));
        if is_alive && self.state.owner != owner {
            node.disown(std::mem::replace(&mut self.state.owner, owner), key);
        }
        is_alive
    }

    /// Tells the node's counters and `socket_registry` that the socket has opened or closed.
    fn enrol(&self, is_open: bool) {
        self.socket.node.state::<Globals>().count(self.socket, is_open);
        if self.state.settings.uses_registry {
            self.tell_registry(is_open);
        }
    }

    pub(super) fn tell_registry(&self, is_listed: bool) {
        let socket = self.socket;
        if let Some(Peer::Process(registry)) = socket.subnode.whereis(atom!(socket_registry)) {
            let (mark, change) = (atom!("$socket"), if is_listed { atom!(add) } else { atom!(del) });
            socket.node.send_with(registry, |heap| heap.term((mark, change, (mark, socket.clone()))));
        }
    }

    /// Gives the descriptor, for the caller to close.
    pub(super) fn close(&mut self) -> Option<Polled> {
        let fd = self.state.fd.take()?;
        self.abort(Direction::In, None, atom!(closed));
        self.abort(Direction::Out, None, atom!(closed));
        (self.state.partial, self.state.file) = Default::default();
        self.socket.node.disown(self.state.owner, self.socket.reference().number());
        self.enrol(false);
        Some(fd)
    }
}

/// Whether closing waits for the peer.
fn lingers(fd: &Polled) -> bool {
    let mut linger = [0; 8];
    net::get_option(fd, libc::SOL_SOCKET, libc::SO_LINGER, &mut linger).is_ok()
        && linger.chunks(4).all(|field| net::native_int(field) != 0)
}

pub fn close_without_blocking(fd: Polled) {
    if lingers(&fd) {
        fd.close_slowly();
    }
}

#[bif(prim_socket:nif_open/4, effect = Writes, needs = Network)]
fn open<'p>(
    cx: &'p Context,
    family: Term<'p>,
    kind: Term<'p>,
    protocol: i32,
    options: Map<'p>,
) -> Result<Term<'p>> {
    conclude(cx, || {
        let family = FAMILIES.number(family).ok_or(Failure::Invalid(atom!(domain)))?;
        let kind = KINDS.number(kind).ok_or(Failure::Invalid(atom!("type")))?;
        if protocol == libc::IPPROTO_SCTP {
            return Err(Errno::PROTONOSUPPORT.into());
        }
        let namespace = field(options, "netns").and_then(Term::as_bytes);
        let fd = net::in_namespace(namespace.as_deref(), || net::socket(family, kind, protocol))?;
        let settings = Settings::new(cx.node().state(), options);
        create(cx, Parts { fd, family, kind, origin: None, is_connected: false, settings })
    })
}

#[bif(prim_socket:nif_open/2, effect = Writes, needs = Network)]
fn open_descriptor<'p>(cx: &'p Context, number: i32, options: Map<'p>) -> Result<Term<'p>> {
    conclude(cx, || {
        let fd = sys::duplicate(number).or(Err(Failure::Invalid(atom!(domain))))?;
        let property =
            |name| net::get_int(&fd, libc::SOL_SOCKET, name).or(Err(Failure::Invalid(atom!(domain))));
        let (family, kind) = (property(libc::SO_DOMAIN)?, property(libc::SO_TYPE)?);
        rustix::io::ioctl_fionbio(&fd, true)?;
        let origin = Some((number, field(options, "dup").and_then(Term::as_bool) != Some(false)));
        let (is_connected, settings) =
            (net::peer_name(&fd).is_ok(), Settings::new(cx.node().state(), options));
        create(cx, Parts { fd, family, kind, origin, is_connected, settings })
    })
}

#[bif(prim_socket:nif_close/1, effect = Writes, needs = Nothing)]
fn close(cx: &Context, socket: Handle<Socket>) -> Result<Term<'_>> {
    let fd = Locked { socket: &socket, state: &mut socket.state.lock() }.close();
    conclude(cx, || {
        let fd = fd.ok_or(Failure::Error(atom!(closed)))?;
        if lingers(&fd) {
            cx.blocking(|| drop(fd));
        }
        Ok(Term::OK)
    })
}

/// `nif_close` leaves nothing to do.
#[bif(prim_socket:nif_finalize_close/1, effect = Reads, needs = Nothing)]
fn finalize_close(cx: &Context, socket: Handle<Socket>) -> Result<Term<'_>> {
    conclude(cx, || if socket.state.lock().fd.is_none() { Ok(Term::OK) } else { Err(Failure::Misuse) })
}

#[bif(prim_socket:nif_bind/2, effect = Writes, needs = Network)]
fn bind<'p>(cx: &'p Context, socket: Handle<Socket>, address: Term<'p>) -> Result<Term<'p>> {
    with_open(cx, &socket, |socket| {
        net::bind(socket.fd()?, &sockaddr::decode(address)?)?;
        socket.state.is_bound = true;
        Ok(Term::OK)
    })
}

#[bif(prim_socket:nif_listen/2, effect = Writes, needs = Network)]
fn listen<'p>(cx: &'p Context, socket: Handle<Socket>, backlog: Term<'p>) -> Result<Term<'p>> {
    with_open(cx, &socket, |socket| {
        net::listen(socket.fd()?, backlog.decode()?)?;
        socket.state.is_listening = true;
        Ok(Term::OK)
    })
}

#[bif(prim_socket:nif_connect/3, effect = Writes, needs = Network)]
fn connect<'p>(
    cx: &'p Context,
    socket: Handle<Socket>,
    handle: Term<'p>,
    address: Term<'p>,
) -> Result<Term<'p>> {
    with_open(cx, &socket, |socket| {
        let address = sockaddr::decode(address)?;
        match socket.state.lanes[Direction::Out as usize].first() {
            Some(_) if !socket.state.is_connecting => return Err(Failure::NotNow(atom!(state))),
            Some(pid) if pid == cx.pid() => return socket.finish_connecting(pid),
            Some(pid) if cx.node().is_alive(pid) => return Err(Failure::Error(atom!(already))),
            Some(pid) => socket.leave(Direction::Out, pid),
            None => {}
        }
        match net::connect(socket.fd()?, &address) {
            Err(Errno::INPROGRESS) => {
                socket.wait(Direction::Out, cx.pid(), handle)?;
                socket.state.is_connecting = true;
                Ok(atom!(select).into())
            }
            result => {
                result?;
                socket.state.is_connected = true;
                Ok(Term::OK)
            }
        }
    })
}

#[bif(prim_socket:nif_connect/1, effect = Writes, needs = Nothing)]
fn finish_connect(cx: &Context, socket: Handle<Socket>) -> Result<Term<'_>> {
    with_open(cx, &socket, |socket| socket.finish_connecting(cx.pid()))
}

impl Locked<'_> {
    fn finish_connecting<'p>(&mut self, caller: Pid) -> Attempt<Term<'p>> {
        if !self.state.is_connecting || self.state.lanes[Direction::Out as usize].first() != Some(caller) {
            return Err(Failure::Misuse);
        }
        self.leave(Direction::Out, caller);
        net::connect_outcome(self.fd()?).unwrap_or(Err(Errno::NOTCONN))?;
        self.state.is_connected = true;
        Ok(Term::OK)
    }
}

#[bif(prim_socket:nif_accept/2, effect = Writes, needs = Nothing)]
fn accept<'p>(cx: &'p Context, listener: Handle<Socket>, handle: Term<'p>) -> Result<Term<'p>> {
    with_open(cx, &listener, |socket| {
        if !socket.take_turn(Direction::In, cx.pid(), handle)? {
            return Ok(atom!(select).into());
        }
        socket.state.counters.accept.tries += 1;
        let result = net::accept(socket.fd()?);
        if matches!(result, Err(Errno::AGAIN)) {
            socket.state.counters.accept.waits += 1;
            socket.supersede(Direction::In);
            socket.wait(Direction::In, cx.pid(), handle)?;
            return Ok(atom!(select).into());
        }
        socket.leave(Direction::In, cx.pid());
        let fd = result.inspect_err(|_| socket.state.counters.accept.fails += 1)?;
        socket.state.counters.accept.count(0);
        let (family, kind, settings) = (listener.family, listener.kind, socket.state.settings);
        create(cx, Parts { fd, family, kind, origin: None, is_connected: true, settings })
    })
}

#[bif(prim_socket:nif_shutdown/2, effect = Writes, needs = Nothing)]
fn shutdown<'p>(cx: &'p Context, socket: Handle<Socket>, how: Term<'p>) -> Result<Term<'p>> {
    let how = SHUTDOWNS.number(how).ok_or_else(|| cx.error((atom!(invalid), (atom!(how), how))))?;
    with_open(cx, &socket, |socket| Ok(net::shutdown(socket.fd()?, how).map(|()| Term::OK)?))
}

#[bif(prim_socket:nif_sockname/1, effect = Reads, needs = Nothing)]
fn own_name(cx: &Context, socket: Handle<Socket>) -> Result<Term<'_>> {
    with_open(cx, &socket, |socket| ok(cx, sockaddr::encode(cx, &net::own_name(socket.fd()?)?)))
}

#[bif(prim_socket:nif_peername/1, effect = Reads, needs = Nothing)]
fn peer_name(cx: &Context, socket: Handle<Socket>) -> Result<Term<'_>> {
    with_open(cx, &socket, |socket| ok(cx, sockaddr::encode(cx, &net::peer_name(socket.fd()?)?)))
}

#[bif(prim_socket:nif_cancel/3, effect = Writes, needs = Nothing)]
fn cancel<'p>(
    cx: &'p Context,
    socket: Handle<Socket>,
    operation: Atom,
    handle: Term<'p>,
) -> Result<Term<'p>> {
    let direction = match operation.name() {
        "accept" | "recv" | "recvfrom" | "recvmsg" => Direction::In,
        "connect" | "send" | "sendto" | "sendmsg" | "sendv" | "sendfile" => Direction::Out,
        _ => return Ok(atom!(not_found).into()),
    };
    with_open(cx, &socket, |socket| Ok(socket.cancel(direction, cx.pid(), handle).into()))
}
