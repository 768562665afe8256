//! The NIFs of `prim_socket` and `prim_net`, which are behind the `socket` and `net` modules.
//!
//! No call waits. One that cannot finish returns `select`, and its caller gets a message when it is
//! worth calling again.

mod ancillary;
mod counters;
mod info;
mod ioctl;
mod lane;
mod lifecycle;
mod names;
mod net;
mod options;
mod own_options;
mod receive;
mod send;
mod service_type;
mod sockaddr;

use crate::posix::{Errno, Posix, error_name};
use crate::reactor::{Events, INPUT, OUTPUT, Polled, Source, TROUBLE};
use counters::Counters;
use lane::{Direction, Lane};
use parking_lot::Mutex;
use purlin_runtime::{Context, Node, Owned, Stored, Subnode};
use purlin_term::{Atom, Error, Handle, Heap, IntoTerm, Map, Pid, Resource, Term, atom};
use std::os::fd::OwnedFd;
use std::sync::Arc;

/// What a system call counts for in a time slice.
const CALL_REDUCTIONS: usize = 50;

pub struct Socket {
    node: &'static Node,
    subnode: &'static Subnode,
    family: i32,
    kind: i32,
    protocol: i32,
    /// The number that it was opened from, and whether it then took a copy of its own.
    origin: Option<(i32, bool)>,
    state: Mutex<State>,
}

impl Resource for Socket {}

struct State {
    /// Gone once the socket is closed.
    fd: Option<Polled>,
    owner: Pid,
    settings: own_options::Settings,
    meta: Stored,
    /// By `Direction`.
    lanes: [Lane; 2],
    /// The start of a `recv` of a fixed length.
    partial: Vec<u8>,
    /// The file of a `sendfile` that is under way.
    file: Option<Arc<OwnedFd>>,
    counters: Counters,
    is_bound: bool,
    is_listening: bool,
    is_connecting: bool,
    is_connected: bool,
}

/// Why a NIF does not succeed.
enum Failure {
    /// `{error, Reason}`.
    Error(Atom),
    /// `{error, {invalid, What}}`.
    NotNow(Atom),
    /// `{invalid, What}`, to which the Erlang side adds the argument.
    Invalid(Atom),
    /// The exception `{invalid, state}`.
    Misuse,
    Badarg,
}

type Attempt<T> = Result<T, Failure>;

impl From<Errno> for Failure {
    fn from(errno: Errno) -> Failure {
        Failure::Error(error_name(errno))
    }
}

impl From<Error> for Failure {
    fn from(_: Error) -> Failure {
        Failure::Badarg
    }
}

/// The result of a NIF.
fn conclude<'p>(cx: &'p Context, body: impl FnOnce() -> Attempt<Term<'p>>) -> purlin_term::Result<Term<'p>> {
    body().or_else(|failure| match failure {
        Failure::Error(reason) => Ok(cx.term((Atom::ERROR, reason))),
        Failure::NotNow(what) => Ok(cx.term((Atom::ERROR, (atom!(invalid), what)))),
        Failure::Invalid(what) => Ok(cx.term((atom!(invalid), what))),
        Failure::Misuse => Err(cx.error((atom!(invalid), atom!(state)))),
        Failure::Badarg => Err(Error::Badarg),
    })
}

/// Runs the body of a NIF on a socket that is open.
fn with_open<'p>(
    cx: &'p Context,
    socket: &Handle<Socket>,
    body: impl FnOnce(&mut Locked) -> Attempt<Term<'p>>,
) -> purlin_term::Result<Term<'p>> {
    conclude(cx, || {
        let state = &mut *socket.state.lock();
        if state.fd.is_some() {
            body(&mut Locked { socket, state })
        } else {
            Err(Failure::Error(atom!(closed)))
        }
    })
}

fn ok<'p>(heap: &'p Heap, value: impl IntoTerm<'p>) -> Attempt<Term<'p>> {
    Ok(heap.term((Atom::OK, value)))
}

fn field<'p>(map: Map<'p>, name: &'static str) -> Option<Term<'p>> {
    map.get(Atom::builtin(name).into())
}

fn record<'p>(heap: &'p Heap, fields: impl IntoIterator<Item = (&'static str, Term<'p>)>) -> Term<'p> {
    heap.map(fields.into_iter().map(|(name, value)| (Atom::builtin(name), value))).term()
}

/// The characters of a C string, or of all the bytes if none is zero.
fn text<'p>(heap: &'p Heap, bytes: &[u8]) -> Term<'p> {
    heap.byte_list(&bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())], Term::NIL)
}

/// A socket under its lock.
struct Locked<'a> {
    socket: &'a Handle<Socket>,
    state: &'a mut State,
}

impl Locked<'_> {
    fn fd(&self) -> Posix<&Polled> {
        self.state.fd.as_ref().ok_or(Errno::BADF)
    }

    /// Sends `{'$socket', Socket, Tag, Detail}`.
    fn notify(&self, to: Pid, tag: Atom, detail: impl for<'p> FnOnce(&'p Heap) -> Term<'p>) {
        let mark = atom!("$socket");
        self.socket
            .node
            .send_with(to, |heap| heap.term((mark, (mark, self.socket.clone()), tag, detail(heap))));
    }
}

/// A socket in the reactor, or among what a process owns or waits for.
struct Watched(Handle<Socket>);

impl Watched {
    fn with(&self, action: impl FnOnce(&mut Locked)) {
        action(&mut Locked { socket: &self.0, state: &mut self.0.state.lock() });
    }
}

impl Source for Watched {
    fn ready(&self, events: Events) {
        self.with(|socket| {
            for (direction, concern) in [(Direction::In, INPUT), (Direction::Out, OUTPUT)] {
                if events.intersects(concern | TROUBLE) {
                    socket.wake(direction);
                }
            }
        });
    }
}

impl Owned for Watched {
    fn owner_exited(self: Arc<Self>, _: &'static Node, pid: Pid) {
        self.with(|socket| {
            if socket.state.owner == pid {
                socket.close().into_iter().for_each(lifecycle::close_without_blocking);
            } else {
                socket.leave(Direction::In, pid);
                socket.leave(Direction::Out, pid);
            }
        });
    }

    fn watcher<'p>(&self, heap: &'p Heap) -> Option<Term<'p>> {
        Some(heap.term(self.0.clone()))
    }
}
