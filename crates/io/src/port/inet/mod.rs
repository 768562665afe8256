//! The `tcp_inet` and `udp_inet` drivers, which `prim_inet` talks to.
//!
//! Each request tries its system call at once, on the caller's thread. What has to wait is finished by
//! the scheduler that polls the socket's next event. One lock guards a socket; whatever may come back
//! to the socket, such as the end of its port, is done after that lock is released.

mod carrier;
mod connection;
mod control;
mod datagram;
mod gather;
mod input;
mod interfaces;
mod options;
mod output;
mod statistics;
mod wire;

pub use carrier::{Carrier, PacketSink};
pub use output::flush_all;

use super::Endpoint;
use crate::address::Address;
use crate::posix::{Errno, Posix};
use crate::reactor::{Events, INPUT, OUTPUT, Polled, Source, TROUBLE};
use options::{Active, Options};
use parking_lot::Mutex;
use purlin_runtime::process::with_scratch;
use purlin_runtime::{Port, clock};
use purlin_term::{Atom, Heap, Pid, Result, Term, atom};
use std::collections::VecDeque;
use std::sync::Arc;

/// The deadline of what has no timeout.
const NEVER: i64 = i64::MAX;

pub struct Socket {
    is_datagram: bool,
    state: Mutex<State>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Closed,
    Open,
    Listening,
    Connecting,
    Connected,
}

/// A process that waits for `{inet_async, Port, Id, Result}`.
#[derive(Clone, Copy)]
struct Request {
    caller: Pid,
    id: u16,
    deadline: i64,
}

#[derive(Default)]
struct State {
    fd: Option<Polled>,
    /// The number that the socket was opened from, which stays open after it.
    lent_number: Option<i32>,
    family: i32,
    phase: Phase,
    options: Options,
    /// A receive or a connect.
    request: Option<Request>,
    acceptors: VecDeque<Request>,
    next_id: u16,
    input: input::Input,
    output: output::Output,
    received: statistics::Sizes,
    sent: statistics::Sizes,
    /// What to answer in place of the socket's own name, and of its peer's.
    aliases: [Option<Box<Address>>; 2],
    /// Someone else uses the descriptor for now.
    is_ignored: bool,
    /// A broken connection is reported once to a sender and once to a receiver.
    untold_sender: Option<Atom>,
    untold_receiver: Option<Atom>,
    has_announced_close: bool,
    /// Why the port is to end, once the lock is released.
    exit: Option<Atom>,
    diversion: Option<Box<carrier::Diversion>>,
}

/// A socket under its lock.
struct Inet<'a> {
    port: &'a Port,
    is_datagram: bool,
    state: &'a mut State,
}

/// A port in the reactor, which keeps it for as long as it has output to write.
struct Waiting(Arc<Port>);

impl Waiting {
    fn serve(&self, task: Atom, action: impl FnOnce(&mut Inet)) {
        self.0.trace_task(task, || Socket::of(&self.0).map(|socket| socket.with(&self.0, action)));
    }
}

impl Source for Waiting {
    fn ready(&self, events: Events) {
        let task = if events.intersects(INPUT | TROUBLE) { atom!(input) } else { atom!(output) };
        self.serve(task, |inet| inet.ready(events));
    }

    fn alarm(&self) {
        self.serve(atom!(timeout), |inet| inet.expire());
    }
}

impl Socket {
    pub fn new(is_datagram: bool, release: &purlin_runtime::Release) -> Socket {
        let mut state = State::default();
        state.options.buffer = release.inet_buffer as _;
        Socket { is_datagram, state: Mutex::new(state) }
    }

    fn of(port: &Port) -> Option<&Socket> {
        port.driver().and_then(Endpoint::socket)
    }

    pub fn is_datagram(&self) -> bool {
        self.is_datagram
    }

    fn with<T>(&self, port: &Port, action: impl FnOnce(&mut Inet) -> T) -> T {
        let mut state = self.state.lock();
        let result = action(&mut Inet { port, is_datagram: self.is_datagram, state: &mut state });
        if state.diversion.is_some() && !carrier::hand_over(&mut state) {
            return result;
        }
        if let Some(reason) = state.exit.take() {
            drop(state);
            // The owner has had `tcp_closed`, and gets no exit signal.
            port.node().unlink(port.connected().into(), port.id().into());
            port.exit(reason.into());
        }
        result
    }

    /// Sends the data of `port_command`, and gives its size.
    pub fn command(&self, port: &Port, caller: Pid, data: Term) -> Result<usize> {
        let mut message = gather::Message::default();
        message.gather(data)?;
        let size = message.len();
        match message.take_tag() {
            Some(tag) if self.is_datagram => {
                self.with(port, |inet| inet.send_datagram(output::Sender { caller, tag }, &message))
            }
            Some(tag) => self.with(port, |inet| inet.send(output::Sender { caller, tag }, &mut message)),
            None => port.exit(atom!(einval).into()),
        }
        Ok(size)
    }

    /// The port has ended. What is queued is still written.
    pub fn close(&self, port: &Port) {
        let mut state = self.state.lock();
        let mut inet = Inet { port, is_datagram: self.is_datagram, state: &mut state };
        inet.fail_requests(atom!(closed));
        inet.finish_output();
        state.diversion = None;
    }
}

/// The deadline for a timeout in milliseconds, of which the greatest means none.
fn deadline_in(millis: u32) -> i64 {
    if millis == u32::MAX { NEVER } else { clock::monotonic_nanos() + i64::from(millis) * 1_000_000 }
}

impl Inet<'_> {
    fn fd(&self) -> Posix<&Polled> {
        self.state.fd.as_ref().ok_or(Errno::BADF)
    }

    fn watch(&mut self, events: Events) -> Posix<()> {
        let (node, id) = (self.port.node(), self.port.id());
        let source = || Some(Arc::new(Waiting(node.port(id)?)) as _);
        self.state.fd.as_mut().ok_or(Errno::BADF)?.watch(node, events, source)
    }

    fn set_alarm(&mut self, deadline: i64) {
        if let Some(fd) = self.state.fd.as_mut().filter(|_| deadline != NEVER) {
            fd.set_alarm(deadline);
        }
    }

    fn new_request(&mut self, caller: Pid, timeout: u32) -> Request {
        let id = self.state.next_id;
        self.state.next_id = id.wrapping_add(1);
        Request { caller, id, deadline: deadline_in(timeout) }
    }

    fn answer(&self, request: Request, result: impl for<'p> FnOnce(&'p Heap) -> Term<'p>) {
        let port = self.port;
        with_scratch(|heap| {
            port.reply(request.caller, heap.term((atom!(inet_async), port.id(), request.id, result(heap))))
        });
    }

    fn refuse(&self, request: Request, reason: Atom) {
        self.answer(request, |heap| heap.term((Atom::ERROR, reason)));
    }

    fn fail_requests(&mut self, reason: Atom) {
        let acceptors = std::mem::take(&mut self.state.acceptors);
        self.state
            .request
            .take()
            .into_iter()
            .chain(acceptors)
            .for_each(|request| self.refuse(request, reason));
    }

    fn is_active(&self) -> bool {
        self.state.options.active != Active::No
    }

    /// Counts one message of an active socket.
    fn spend_activity(&mut self) {
        self.state.options.active = match self.state.options.active {
            Active::Once => Active::No,
            Active::Times(count) => return self.set_activity(count - 1),
            unchanged => unchanged,
        };
    }

    fn set_activity(&mut self, count: i16) {
        self.state.options.active = if count > 0 { Active::Times(count) } else { Active::No };
        if count <= 0 {
            let tag = if self.is_datagram { atom!(udp_passive) } else { atom!(tcp_passive) };
            self.port.send_with(|heap| heap.term((tag, self.port.id())));
        }
    }

    /// Closes the descriptor and drops what is buffered. The port stays.
    fn close_descriptor(&mut self) {
        self.discard_output();
        self.state.input = input::Input::default();
        self.state.phase = Phase::Closed;
        if let Some(fd) = self.state.fd.take().filter(|_| self.state.options.linger > Some(0)) {
            fd.close_slowly();
        }
    }

    fn ready(&mut self, events: Events) {
        self.state.input.note(events);
        match self.state.phase {
            Phase::Listening => self.accept_waiting(),
            Phase::Connecting => self.finish_connecting(),
            _ => {
                if events.intersects(INPUT | TROUBLE) {
                    self.receive();
                }
                if events.intersects(OUTPUT | TROUBLE) && self.state.output.is_pending() {
                    self.flush();
                }
            }
        }
    }

    /// Times out what is overdue, and sets the alarm for the rest.
    fn expire(&mut self) {
        let now = clock::monotonic_nanos();
        self.state.fd.iter_mut().for_each(Polled::clear_alarm);
        // What has arrived in time counts, though its event has not been seen yet.
        self.ready(Events::IN);
        if let Some(request) = self.state.request.take_if(|request| request.deadline <= now) {
            if self.state.phase == Phase::Connecting {
                self.close_descriptor();
            }
            self.refuse(request, atom!(timeout));
        }
        for request in std::mem::take(&mut self.state.acceptors) {
            if request.deadline <= now {
                self.refuse(request, atom!(timeout));
            } else {
                self.state.acceptors.push_back(request);
            }
        }
        let senders = self.expire_senders(now);
        let requests = self.state.request.iter().chain(&self.state.acceptors);
        self.set_alarm(requests.map(|request| request.deadline).fold(senders, i64::min));
    }
}
