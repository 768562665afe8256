//! Receiving.

use super::lane::Direction::In;
use super::names::MESSAGE_FLAGS;
use super::{Attempt, CALL_REDUCTIONS, Failure, Locked, Socket, ancillary, ok, record, sockaddr, with_open};
use crate::posix::{Errno, Posix, error_name};
use crate::sys::net::{self, Envelope};
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Bits, Handle, Result, Term, atom};

/// The most messages that one call receives.
const LARGEST_BATCH: usize = 1024;
/// No message has more ancillary data than this, whatever room a caller offers.
const LONGEST_ANCILLARY: usize = 1 << 20;

impl Locked<'_> {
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

    /// Turns `{ok, Data}` into `{select_read, Data}`, if the option asks for that.
    fn select_again<'p>(&mut self, cx: &'p Context, handle: Term, answer: Term<'p>) -> Attempt<Term<'p>> {
        match answer.as_array().filter(|_| self.state.settings.selects_after_reading && handle.is_reference())
        {
            Some([tag, data]) if tag == Atom::OK => {
                if self.take_turn(In, cx.pid(), handle)? {
                    self.wait_or_continue(In, cx.pid(), handle)?;
                }
                Ok(cx.term((atom!(select_read), data)))
            }
            _ => Ok(answer),
        }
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

    /// Receives a message as the map that `recvmsg` gives.
    fn receive_header<'p>(
        &mut self,
        cx: &'p Context,
        (len, ancillary_len): (usize, usize),
        flags: i32,
        handle: Term,
    ) -> Attempt<Term<'p>> {
        let describe = |envelope: Envelope, data| {
            let from = (envelope.from.len > 0).then(|| ("addr", sockaddr::encode(cx, &envelope.from)));
            let (items, flags) =
                (ancillary::encode(cx, envelope.ancillary), MESSAGE_FLAGS.flags(cx, envelope.flags));
            record(
                cx,
                [("iov", cx.cons(data, Term::NIL)), ("ctrl", items), ("flags", flags)]
                    .into_iter()
                    .chain(from),
            )
        };
        let ancillary_len =
            if ancillary_len == 0 { self.state.settings.ancillary_sizes[0] } else { ancillary_len };
        self.receive_message(cx, (len, ancillary_len), flags, handle, describe)
    }
}

/// Room for `len` more bytes, and for them to become a binary in place.
fn make_room(bytes: &mut Vec<u8>, len: usize) -> Posix<()> {
    bytes.try_reserve_exact(len.saturating_add(Bits::PADDING)).map_err(|_| Errno::NOMEM)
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
            let answer = socket.receive(cx, len, flags, handle)?;
            socket.select_again(cx, handle, answer)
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
    with_open(cx, &socket, |socket| {
        let answer = socket.receive_message(cx, (len, 0), flags, handle, describe)?;
        socket.select_again(cx, handle, answer)
    })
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
    with_open(cx, &socket, |socket| {
        let answer = socket.receive_header(cx, (len, ancillary_len), flags, handle)?;
        socket.select_again(cx, handle, answer)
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
        let answer =
            with_open(cx, &socket, |socket| socket.receive_header(cx, (len, ancillary_len), flags, handle))?;
        match answer.as_array() {
            Some([tag, message]) if tag == Atom::OK => messages.push(message),
            _ if messages.is_empty() => return Ok(answer),
            _ => break,
        }
    }
    Ok(cx.term((Atom::OK, messages)))
}
