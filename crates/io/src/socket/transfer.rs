//! Sending and receiving.

use super::lane::Direction::{In, Out};
use super::names::MESSAGE_FLAGS;
use super::{Attempt, Failure, Locked, Socket, ancillary, field, ok, record, sockaddr, with_open};
use crate::address::Address;
use crate::file::File;
use crate::posix::{Errno, Posix, error_name};
use crate::sys::net::{self, Envelope};
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Bits, Handle, Map, Result, Term, atom};
use smallvec::SmallVec;
use std::borrow::Cow;
use std::io::IoSlice;

/// What a system call counts for in a time slice.
const CALL_REDUCTIONS: usize = 50;
/// The most of a file that one call sends.
const FILE_TURN_BYTES: u64 = 4 << 20;
/// The most messages that one call receives.
const LARGEST_BATCH: usize = 1024;
/// No message has more ancillary data than this, whatever room a caller offers.
const LONGEST_ANCILLARY: usize = 1 << 20;

#[derive(Default)]
struct Outgoing<'p> {
    parts: SmallVec<[Cow<'p, [u8]>; 4]>,
    /// More parts follow than one write takes.
    has_more: bool,
    to: Option<Address>,
    ancillary: Vec<u8>,
    flags: i32,
}

impl<'p> Outgoing<'p> {
    fn of(bytes: Cow<'p, [u8]>, flags: i32) -> Outgoing<'p> {
        Outgoing { parts: [bytes].into_iter().collect(), flags, ..Outgoing::default() }
    }

    fn of_vector(vector: Term<'p>, flags: i32) -> Option<Outgoing<'p>> {
        let mut elements = vector.elements();
        let parts = elements.by_ref().take(net::MAX_SLICES).map(Term::as_bytes).collect::<Option<_>>()?;
        let rest = elements.rest();
        rest.is_list().then(|| Outgoing { parts, has_more: rest.is_cons(), flags, ..Outgoing::default() })
    }
}

impl Locked<'_> {
    fn take_turn_to_send(&mut self, cx: &Context, handle: Term) -> Attempt<bool> {
        cx.charge(CALL_REDUCTIONS);
        if self.state.is_connecting {
            Err(Failure::NotNow(atom!(state)))
        } else {
            self.take_turn(Out, cx.pid(), handle)
        }
    }

    fn send<'p>(&mut self, cx: &'p Context, message: &Outgoing, handle: Term) -> Attempt<Term<'p>> {
        let is_stream = self.socket.kind == libc::SOCK_STREAM;
        if message.has_more && !is_stream {
            return Err(Errno::MSGSIZE.into());
        }
        if !self.take_turn_to_send(cx, handle)? {
            return Ok(atom!(select).into());
        }
        let slices: SmallVec<[_; 4]> = message.parts.iter().map(|part| IoSlice::new(part)).collect();
        let result =
            net::send_to(self.fd()?, message.to.as_ref(), &slices, &message.ancillary, message.flags);
        let tally = &mut self.state.counters.write;
        tally.tries += 1;
        result.iter().for_each(|&count| tally.count(count));
        match result {
            Ok(count) if count < slices.iter().map(|slice| slice.len()).sum() && is_stream => {
                tally.waits += 1;
                self.wait_or_continue(Out, cx.pid(), handle)?;
                Ok(cx.term((atom!(select), count)))
            }
            Ok(count) if message.has_more => {
                self.hold(Out, cx.pid(), handle);
                Ok(cx.term((atom!(iov), count)))
            }
            Ok(_) => {
                self.leave(Out, cx.pid());
                Ok(Term::OK)
            }
            Err(Errno::AGAIN) => {
                tally.waits += 1;
                self.wait(Out, cx.pid(), handle)?;
                Ok(atom!(select).into())
            }
            Err(errno) => {
                tally.fails += 1;
                self.abort(Out, Some(cx.pid()), error_name(errno));
                Err(errno.into())
            }
        }
    }

    /// Sends `count` bytes of the socket's file, or with zero all that is left.
    fn send_file<'p>(
        &mut self,
        cx: &'p Context,
        handle: Term,
        mut offset: u64,
        count: u64,
    ) -> Attempt<Term<'p>> {
        let file = self.state.file.take().ok_or(Failure::Misuse)?;
        let (wanted, mut sent) = (if count == 0 { u64::MAX } else { count }, 0);
        let is_done = loop {
            let limit = (wanted.min(FILE_TURN_BYTES) - sent) as usize;
            if limit == 0 {
                break sent == wanted;
            }
            match rustix::fs::sendfile(self.fd()?, &file, Some(&mut offset), limit) {
                Ok(0) => break true,
                Ok(count) => sent += count as u64,
                Err(Errno::AGAIN) => break false,
                Err(errno) => {
                    self.state.counters.sendfile.fails += 1;
                    self.abort(Out, Some(cx.pid()), error_name(errno));
                    return Err(errno.into());
                }
            }
        };
        self.state.counters.sendfile.count(sent as usize);
        if is_done {
            self.leave(Out, cx.pid());
            return ok(cx, sent);
        }
        self.state.counters.sendfile.waits += 1;
        self.wait_or_continue(Out, cx.pid(), handle)?;
        self.state.file = Some(file);
        Ok(cx.term((atom!(select), sent)))
    }

    /// A caller that does not wait does not queue either.
    fn take_turn_to_receive(&mut self, cx: &Context, handle: Term) -> Attempt<bool> {
        cx.charge(CALL_REDUCTIONS);
        let has_turn = handle == atom!(zero) || self.take_turn(In, cx.pid(), handle)?;
        self.state.counters.read.tries += u64::from(has_turn);
        Ok(has_turn)
    }

    /// The answer to a read that has brought nothing. With no error, the stream has ended.
    fn read_nothing<'p>(&mut self, cx: &Context, handle: Term, error: Option<Errno>) -> Attempt<Term<'p>> {
        if error != Some(Errno::AGAIN) {
            let reason = error.map_or(atom!(closed), error_name);
            self.state.counters.read.fails += 1;
            self.abort(In, Some(cx.pid()), reason);
            return Err(Failure::Error(reason));
        }
        if handle == atom!(zero) {
            return Ok(atom!(timeout).into());
        }
        self.state.counters.read.waits += 1;
        self.wait(In, cx.pid(), handle)?;
        Ok(atom!(select).into())
    }

    fn received<'p>(&mut self, cx: &'p Context, bytes: Vec<u8>) -> Term<'p> {
        self.state.counters.read.count(bytes.len());
        self.leave(In, cx.pid());
        cx.binary_from_vec(bytes)
    }

    fn room(&self, len: usize) -> usize {
        if len == 0 { self.state.settings.read_size() } else { len }
    }

    fn receive<'p>(&mut self, cx: &'p Context, len: usize, flags: i32, handle: Term) -> Attempt<Term<'p>> {
        let is_stream = self.socket.kind == libc::SOCK_STREAM;
        let mut bytes = std::mem::take(&mut self.state.partial);
        if bytes.len() < len.max(1) {
            let limit = self.room(len) - bytes.len();
            let result = make_room(&mut bytes, limit)
                .and_then(|()| net::receive(self.fd()?, limit, &mut bytes, flags));
            let is_short = is_stream && bytes.len() < len;
            match result {
                Ok(0) if is_stream && !bytes.is_empty() => {
                    self.abort(In, Some(cx.pid()), atom!(closed));
                    return Ok(cx.term((Atom::ERROR, (atom!(closed), self.received(cx, bytes)))));
                }
                Ok(0) if is_stream => return self.read_nothing(cx, handle, None),
                Ok(_) if is_short && handle == atom!(zero) => {
                    return Ok(cx.term((atom!(timeout), self.received(cx, bytes))));
                }
                Ok(_) if is_short && cx.node().config.release.hands_over_partial_reads => {
                    self.state.counters.read.count(bytes.len());
                    self.wait_or_continue(In, cx.pid(), handle)?;
                    return Ok(cx.term((atom!(select), cx.binary_from_vec(bytes))));
                }
                Ok(_) if is_short => {
                    self.state.partial = bytes;
                    self.wait_or_continue(In, cx.pid(), handle)?;
                    return Ok(atom!(select).into());
                }
                Ok(_) => {}
                Err(errno) => {
                    self.state.partial = if bytes.is_empty() { Vec::new() } else { bytes };
                    return self.read_nothing(cx, handle, Some(errno));
                }
            }
        } else if len > 0 {
            self.state.partial = bytes.split_off(len);
        }
        ok(cx, self.received(cx, bytes))
    }

    fn receive_message<'p>(
        &mut self,
        cx: &'p Context,
        (len, ancillary_len): (usize, usize),
        flags: i32,
        handle: Term,
        describe: impl FnOnce(Envelope, Term<'p>) -> Term<'p>,
    ) -> Attempt<Term<'p>> {
        if !self.take_turn_to_receive(cx, handle)? {
            return Ok(atom!(select).into());
        }
        let (mut bytes, mut ancillary, limit) =
            (Vec::new(), vec![0; ancillary_len.min(LONGEST_ANCILLARY)], self.room(len));
        make_room(&mut bytes, limit)?;
        match net::receive_from(self.fd()?, limit, &mut bytes, &mut ancillary, flags) {
            Ok(_) if bytes.is_empty() && self.socket.kind == libc::SOCK_STREAM => {
                self.read_nothing(cx, handle, None)
            }
            Ok(envelope) => ok(cx, describe(envelope, self.received(cx, bytes))),
            Err(errno) => self.read_nothing(cx, handle, Some(errno)),
        }
    }
}

/// Room for `len` more bytes, and for them to become a binary in place.
fn make_room(bytes: &mut Vec<u8>, len: usize) -> Posix<()> {
    bytes.try_reserve_exact(len.saturating_add(Bits::PADDING)).map_err(|_| Errno::NOMEM)
}

#[bif(prim_socket:nif_send/4, effect = Writes, needs = Nothing)]
fn send<'p>(
    cx: &'p Context,
    socket: Handle<Socket>,
    bytes: Cow<'p, [u8]>,
    flags: i32,
    handle: Term<'p>,
) -> Result<Term<'p>> {
    with_open(cx, &socket, |socket| socket.send(cx, &Outgoing::of(bytes, flags), handle))
}

#[bif(prim_socket:nif_sendto/5, effect = Writes, needs = Network)]
fn send_to<'p>(
    cx: &'p Context,
    socket: Handle<Socket>,
    bytes: Cow<'p, [u8]>,
    to: Term<'p>,
    flags: i32,
    handle: Term<'p>,
) -> Result<Term<'p>> {
    with_open(cx, &socket, |socket| {
        socket.send(cx, &Outgoing { to: Some(sockaddr::decode(to)?), ..Outgoing::of(bytes, flags) }, handle)
    })
}

#[bif(prim_socket:nif_sendv/3, effect = Writes, needs = Nothing)]
fn send_vector<'p>(
    cx: &'p Context,
    socket: Handle<Socket>,
    vector: Term<'p>,
    handle: Term<'p>,
) -> Result<Term<'p>> {
    with_open(cx, &socket, |socket| {
        socket.send(cx, &Outgoing::of_vector(vector, 0).ok_or(Failure::NotNow(atom!(iov)))?, handle)
    })
}

#[bif(prim_socket:nif_sendmsg/5, effect = Writes, needs = Network)]
fn send_message<'p>(
    cx: &'p Context,
    socket: Handle<Socket>,
    header: Map<'p>,
    flags: i32,
    handle: Term<'p>,
    vector: Term<'p>,
) -> Result<Term<'p>> {
    with_open(cx, &socket, |socket| {
        let mut message = Outgoing::of_vector(vector, flags).ok_or(Failure::Invalid(atom!(iov)))?;
        message.to =
            field(header, "addr").map(sockaddr::decode).transpose().or(Err(Failure::Invalid(atom!(addr))))?;
        if message.has_more && socket.socket.kind != libc::SOCK_STREAM {
            return Err(Failure::Invalid(atom!(iov)));
        }
        if let Some(items) = field(header, "ctrl") {
            message.ancillary = ancillary::decode(items).ok_or(Failure::Invalid(atom!(ctrl)))?;
        }
        socket.send(cx, &message, handle)
    })
}

#[bif(prim_socket:nif_sendfile/5, effect = Writes, needs = Nothing)]
fn start_file<'p>(
    cx: &'p Context,
    socket: Handle<Socket>,
    handle: Term<'p>,
    offset: u64,
    count: u64,
    file: Term<'p>,
) -> Result<Term<'p>> {
    with_open(cx, &socket, |socket| {
        let file = file.as_resource::<File>().ok_or(Failure::NotNow(atom!(efile)))?.fd()?;
        if !socket.take_turn_to_send(cx, handle)? {
            return Ok(atom!(select).into());
        }
        socket.state.counters.sendfile.tries += 1;
        socket.state.file = Some(file);
        socket.send_file(cx, handle, offset, count)
    })
}

#[bif(prim_socket:nif_sendfile/4, effect = Writes, needs = Nothing)]
fn continue_file<'p>(
    cx: &'p Context,
    socket: Handle<Socket>,
    handle: Term<'p>,
    offset: u64,
    count: u64,
) -> Result<Term<'p>> {
    with_open(cx, &socket, |socket| {
        let has_turn = socket.state.lanes[Out as usize].first() == Some(cx.pid());
        if has_turn { socket.send_file(cx, handle, offset, count) } else { Err(Failure::Misuse) }
    })
}

#[bif(prim_socket:nif_recv/4, effect = Writes, needs = Nothing)]
fn receive<'p>(
    cx: &'p Context,
    socket: Handle<Socket>,
    len: usize,
    flags: i32,
    handle: Term<'p>,
) -> Result<Term<'p>> {
    with_open(cx, &socket, |socket| {
        if socket.take_turn_to_receive(cx, handle)? {
            socket.receive(cx, len, flags, handle)
        } else {
            Ok(atom!(select).into())
        }
    })
}

#[bif(prim_socket:nif_recvfrom/4, effect = Writes, needs = Nothing)]
fn receive_from<'p>(
    cx: &'p Context,
    socket: Handle<Socket>,
    len: usize,
    flags: i32,
    handle: Term<'p>,
) -> Result<Term<'p>> {
    let describe = |envelope: Envelope, data| cx.tuple(&[sockaddr::encode(cx, &envelope.from), data]);
    with_open(cx, &socket, |socket| socket.receive_message(cx, (len, 0), flags, handle, describe))
}

#[bif(prim_socket:nif_recvmsg/5, effect = Writes, needs = Nothing)]
fn receive_message<'p>(
    cx: &'p Context,
    socket: Handle<Socket>,
    len: usize,
    ancillary_len: usize,
    flags: i32,
    handle: Term<'p>,
) -> Result<Term<'p>> {
    let describe = |envelope: Envelope, data| {
        let from = (envelope.from.len > 0).then(|| ("addr", sockaddr::encode(cx, &envelope.from)));
        let (items, flags) =
            (ancillary::encode(cx, envelope.ancillary), MESSAGE_FLAGS.flags(cx, envelope.flags));
        record(
            cx,
            [("iov", cx.cons(data, Term::NIL)), ("ctrl", items), ("flags", flags)].into_iter().chain(from),
        )
    };
    with_open(cx, &socket, |socket| {
        let ancillary_len =
            if ancillary_len == 0 { socket.state.settings.ancillary_sizes[0] } else { ancillary_len };
        socket.receive_message(cx, (len, ancillary_len), flags, handle, describe)
    })
}

/// Waits only for the first message.
#[bif(prim_socket:nif_recvmmsg/6, effect = Writes, needs = Nothing)]
fn receive_messages<'p>(
    cx: &'p Context,
    socket: Handle<Socket>,
    most: usize,
    len: usize,
    ancillary_len: usize,
    flags: i32,
    handle: Term<'p>,
) -> Result<Term<'p>> {
    let mut messages = Vec::new();
    while messages.len() < most.clamp(1, LARGEST_BATCH) {
        let handle = if messages.is_empty() { handle } else { atom!(zero).into() };
        let answer = receive_message(cx, socket.clone(), len, ancillary_len, flags, handle)?;
        match answer.as_array() {
            Some([tag, message]) if tag == Atom::OK => messages.push(message),
            _ if messages.is_empty() => return Ok(answer),
            _ => break,
        }
    }
    Ok(cx.term((Atom::OK, messages)))
}

#[bif(prim_socket:nif_sendmmsg/4, effect = Writes, needs = Network)]
fn send_messages<'p>(
    cx: &'p Context,
    socket: Handle<Socket>,
    headers: Vec<Map<'p>>,
    flags: i32,
    handle: Term<'p>,
) -> Result<Term<'p>> {
    if socket.kind == libc::SOCK_STREAM {
        return Err(cx.not_implemented((atom!(sendmmsg), atom!(stream))));
    }
    for (sent, header) in headers.into_iter().enumerate() {
        match send_message(
            cx,
            socket.clone(),
            header,
            flags,
            handle,
            field(header, "iov").unwrap_or(Term::NIL),
        )? {
            answer if answer == Atom::OK => {}
            answer if answer == atom!(select) && sent > 0 => return Ok(cx.term((atom!(select_write), sent))),
            answer => return Ok(answer),
        }
    }
    Ok(Term::OK)
}
