//! Sending.

use super::lane::Direction::Out;
use super::{Attempt, CALL_REDUCTIONS, Failure, Locked, Socket, ancillary, field, ok, sockaddr, with_open};
use crate::address::Address;
use crate::file::File;
use crate::posix::{Errno, error_name};
use crate::sys::net;
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Handle, Map, Result, Term, atom};
use smallvec::SmallVec;
use std::borrow::Cow;
use std::io::IoSlice;

/// The most of a file that one call sends.
const FILE_TURN_BYTES: u64 = 4 << 20;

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
            message.ancillary = ancillary::decode(cx, items).ok_or(Failure::Invalid(atom!(ctrl)))?;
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

#[bif(prim_socket:nif_sendmmsg/4, effect = Writes, needs = Network)]
fn send_messages<'p>(
    cx: &'p Context,
    socket: Handle<Socket>,
    headers: Vec<Map<'p>>,
    flags: i32,
    handle: Term<'p>,
) -> Result<Term<'p>> {
    let count = headers.len();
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
            answer => {
                // A stream has taken only a part. The caller is told how much of each message is left.
                let Ok((_, written)) = answer.decode::<(Atom, usize)>() else { return Ok(answer) };
                return with_open(cx, &socket, |socket| {
                    socket.leave(Out, cx.pid());
                    ok(cx, cx.list((sent..count).map(|at| (at, if at == sent { written } else { 0 }))))
                });
            }
        }
    }
    Ok(Term::OK)
}
