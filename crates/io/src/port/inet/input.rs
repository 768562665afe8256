//! Reading a stream and delivering its packets.

use super::control::Refusal;
use super::options::Active;
use super::wire::Reader;
use super::{Inet, Phase};
use crate::port::Endpoint;
use crate::posix::{Errno, Posix, error_name};
use crate::reactor::{Events, INPUT, TROUBLE};
use crate::sys::net;
use purlin_runtime::process::with_scratch;
use purlin_term::packet::{Framing, NoPacket, PacketType};
use purlin_term::{Atom, Heap, Pid, Term, atom};
use std::cell::Cell;

const READ_SIZE: usize = 64 * 1024;
/// The bytes that one socket may read before others get a turn.
const TURN_BYTES: usize = 256 * 1024;
const LARGEST_SHARED_BUFFER: usize = 4 * 1024 * 1024;
/// The most that one `recv` may ask for.
const LONGEST_REQUEST: usize = 64 * 1024 * 1024;

thread_local! {
    /// Lent to the socket that reads, so that an idle one holds no buffer.
    static SHARED_BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Lends this thread's buffer, empty.
pub fn with_buffer<T>(action: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    let mut buffer = SHARED_BUFFER.take();
    let result = action(&mut buffer);
    give_back(buffer);
    result
}

fn give_back(mut buffer: Vec<u8>) {
    if buffer.capacity() <= LARGEST_SHARED_BUFFER {
        buffer.clear();
        SHARED_BUFFER.set(buffer);
    }
}

#[derive(Default)]
pub struct Input {
    buffer: Vec<u8>,
    /// How much of the buffer has been delivered.
    start: usize,
    /// The length that a `recv` asks for, or zero.
    wanted: usize,
    in_http_headers: bool,
    /// The OS had nothing more at the last read, and no event has come since.
    pub is_drained: bool,
    /// The end or urgent data has come, so a short read no longer means that nothing is left.
    has_mark: bool,
    /// The end has been reported, and nobody has asked for more.
    has_ended: bool,
}

impl Input {
    pub fn note(&mut self, events: Events) {
        self.is_drained &= !events.intersects(INPUT | TROUBLE);
        self.has_mark |= events.intersects(Events::RDHUP | Events::PRI | TROUBLE);
    }

    fn unread(&self) -> &[u8] {
        &self.buffer[self.start..]
    }
}

impl Inet<'_> {
    pub(super) fn request_packet(&mut self, caller: Pid, request: &mut Reader) -> Result<u16, Refusal> {
        if self.state.phase != Phase::Connected {
            let reason = self.state.untold_receiver.take().inspect(|_| self.state.untold_sender = None);
            return Err(reason.map_or(Errno::NOTCONN.into(), Refusal));
        }
        let (timeout, len) = (request.u32()?, request.u32()? as usize);
        if self.is_active() || (len != 0 && self.state.options.packet_type() != PacketType::Raw) {
            return Err(Errno::INVAL.into());
        }
        if len > LONGEST_REQUEST {
            return Err(Errno::NOMEM.into());
        }
        Ok(self.start_receiving(caller, timeout, len)?)
    }

    pub(super) fn start_receiving(&mut self, caller: Pid, timeout: u32, len: usize) -> Posix<u16> {
        if self.state.request.is_some() {
            return Err(Errno::ALREADY);
        }
        let request = self.new_request(caller, timeout);
        (self.state.request, self.state.input.wanted) = (Some(request), len);
        self.state.input.is_drained &= timeout != 0;
        self.receive_afresh();
        if let Some(request) = self.state.request.take_if(|_| timeout == 0) {
            self.refuse(request, atom!(timeout));
        } else if self.state.request.is_some() {
            self.set_alarm(request.deadline);
        }
        Ok(request.id)
    }

    pub(super) fn unreceive(&mut self, bytes: &[u8]) {
        let input = &mut self.state.input;
        input.buffer.splice(..std::mem::take(&mut input.start), bytes.iter().copied());
        self.receive();
    }

    pub(super) fn wants_input(&self) -> bool {
        let state = &*self.state;
        let can_read = state.phase == Phase::Connected || (self.is_datagram && state.phase == Phase::Open);
        can_read
            && (self.is_active() || state.request.is_some())
            && !state.input.has_ended
            && !state.is_ignored
    }

    /// As `receive`, even past an end that has been reported.
    pub(super) fn receive_afresh(&mut self) {
        self.state.input.has_ended = false;
        self.receive();
    }

    /// Delivers as much as is wanted and can be had without waiting.
    pub(super) fn receive(&mut self) {
        if !self.wants_input() {
            return;
        }
        if self.is_datagram {
            return self.receive_datagrams();
        }
        let is_borrowed = self.state.input.buffer.is_empty() && !self.state.input.is_drained;
        if is_borrowed {
            self.state.input.buffer = SHARED_BUFFER.take();
        }
        let outcome = self.pump();
        let input = &mut self.state.input;
        if is_borrowed || input.unread().is_empty() {
            let (rest, start) = (std::mem::take(&mut input.buffer), std::mem::take(&mut input.start));
            input.buffer = rest[start..].into();
            if is_borrowed {
                give_back(rest);
            }
        }
        match outcome {
            Ok(true) => {}
            Err(Errno::CONNRESET) if !self.state.options.shows_reset => self.input_ended(None),
            ended => self.input_ended(ended.err()),
        }
    }

    /// Returns false at the end of the stream.
    fn pump(&mut self) -> Posix<bool> {
        let mut turn = 0;
        while self.wants_input() {
            let missing = match self.packet_len() {
                Ok(len) => {
                    self.deliver(len);
                    continue;
                }
                Err(NoPacket::Invalid) => return Err(Errno::MSGSIZE),
                Err(NoPacket::More(len)) => len.map(|len| len - self.state.input.unread().len()),
            };
            if self.state.input.is_drained {
                self.watch(INPUT)?;
                break;
            }
            // A packet that has been asked for is read for as long as it keeps coming.
            if turn >= TURN_BYTES && self.is_active() {
                self.watch(INPUT)?;
                self.fd()?.renew();
                break;
            }
            match self.read(self.read_limit(missing)) {
                Ok(0) => return Ok(false),
                Ok(count) => turn += count,
                Err(Errno::AGAIN) => self.state.input.is_drained = true,
                Err(errno) => return Err(errno),
            }
        }
        Ok(true)
    }

    fn framing(&self) -> Framing {
        let options = &self.state.options;
        Framing {
            kind: options.packet_type(),
            packet_size: options.packet_size as usize,
            line_length: options.buffer as usize,
            line_delimiter: options.line_delimiter,
            in_headers: self.state.input.in_http_headers,
        }
    }

    fn packet_len(&self) -> Result<usize, NoPacket> {
        let (framing, input) = (self.framing(), &self.state.input);
        match (framing.kind, input.unread().len()) {
            (PacketType::Raw, len) if input.wanted > 0 && !self.is_active() => {
                if len >= input.wanted {
                    Ok(input.wanted)
                } else {
                    Err(NoPacket::More(Some(input.wanted)))
                }
            }
            (PacketType::Raw, len @ 1..) if self.is_active() => Ok(len.min(framing.line_length)),
            (_, 0) => Err(NoPacket::More(None)),
            _ => framing.packet_len(input.unread()),
        }
    }

    /// How much to read, when the packet is known to lack `missing` bytes or is not.
    fn read_limit(&self, missing: Option<usize>) -> usize {
        let options = &self.state.options;
        // Room follows what has really arrived, not the length that the peer claims.
        let step = READ_SIZE.max(self.state.input.unread().len());
        match (options.packet_type(), missing) {
            // One read fills all the messages that are wanted, and takes nothing beyond them.
            (PacketType::Raw, None) => {
                let size = options.buffer as usize;
                let most = (READ_SIZE / size.max(1)).max(1);
                size * match options.active {
                    Active::Yes => most,
                    Active::Times(count) => most.min(count as usize),
                    Active::No | Active::Once => 1,
                }
            }
            (PacketType::Raw, Some(missing)) => missing,
            (_, Some(missing)) if !options.reads_ahead || missing > READ_SIZE => missing.min(step),
            _ if options.reads_ahead => READ_SIZE,
            (PacketType::Prefixed(len), None) => usize::from(len) - self.state.input.unread().len(),
            _ => 1,
        }
    }

    fn read(&mut self, limit: usize) -> Posix<usize> {
        let (state, port) = (&mut *self.state, self.port);
        let input = &mut state.input;
        input.buffer.drain(..std::mem::take(&mut input.start));
        let count = net::receive(state.fd.as_ref().ok_or(Errno::BADF)?, limit, &mut input.buffer, 0)?;
        // A Unix socket also stops short where descriptors were passed.
        input.is_drained = (1..limit).contains(&count) && !input.has_mark && state.family != libc::AF_UNIX;
        port.driver::<Endpoint>().inspect(|endpoint| endpoint.count_input(port, count));
        Ok(count)
    }

    /// Data as the `mode` and `header` options ask.
    pub(super) fn data_term<'p>(&self, heap: &'p Heap, bytes: &[u8]) -> Term<'p> {
        let options = &self.state.options;
        match bytes.split_at_checked(options.header as usize).filter(|_| options.is_binary) {
            Some((header, body)) => heap.byte_list(header, heap.binary(body)),
            None => heap.byte_list(bytes, Term::NIL),
        }
    }

    fn deliver(&mut self, len: usize) {
        let (mut framing, is_active) = (self.framing(), self.is_active());
        let state = &mut *self.state;
        let start = state.input.start;
        state.input.start += len;
        state.received.count(len);
        let packet = &state.input.buffer[start..][..len];
        let body = framing.body(packet);
        if let Some(diversion) = state.diversion.as_mut().filter(|_| is_active) {
            diversion.packets.push(packet[body].into());
            return self.spend_activity();
        }
        let (request, id) = (state.request.take_if(|_| !is_active), self.port.id());
        with_scratch(|heap| {
            let packet = &self.state.input.buffer[start..][..len];
            let is_for_port = request.is_none() && !self.state.options.delivers_terms;
            let parsed = if is_for_port { None } else { framing.parse(heap, packet) };
            let data = match parsed.map(|term| (term, term.as_array())) {
                Some((_, Some([tag, _, kind, version, data]))) if framing.kind == PacketType::SslTls => {
                    heap.tuple(&[tag, id.into(), kind, version, data])
                }
                Some((term, _)) => term,
                None => self.data_term(heap, &packet[body]),
            };
            match (request, framing.kind) {
                (Some(request), _) => {
                    let reply = heap.term((atom!(inet_async), id, request.id, (Atom::OK, data)));
                    self.port.reply(request.caller, reply);
                }
                _ if is_for_port => self.port.send(heap.term((id, (atom!(data), data)))),
                (_, PacketType::SslTls) => self.port.send(data),
                (_, PacketType::Http { .. }) => self.port.send(heap.term((atom!(http), id, data))),
                _ => self.port.send(heap.term((atom!(tcp), id, data))),
            }
        });
        self.state.input.in_http_headers = framing.in_headers;
        self.spend_activity();
    }

    /// The peer has closed, or reading has failed.
    fn input_ended(&mut self, error: Option<Errno>) {
        let reason = error.map(error_name);
        if !self.abort_senders(error.unwrap_or(Errno::NOTCONN)) && error.is_none() {
            self.state.untold_sender = Some(atom!(closed));
        }
        self.state.input = Input { has_ended: true, has_mark: true, ..Input::default() };
        if self.is_active() {
            self.announce_close(reason);
            if self.state.options.exits_on_close {
                self.state.exit = Some(reason.unwrap_or(atom!(normal)));
            }
        } else {
            if self.state.options.exits_on_close {
                self.close_descriptor();
            }
            self.fail_requests(reason.unwrap_or(atom!(closed)));
        }
    }

    /// Tells the owner of an active socket.
    pub(super) fn announce_close(&mut self, error: Option<Atom>) {
        let port = self.port;
        error.inspect(|&error| port.send_with(|heap| heap.term((atom!(tcp_error), port.id(), error))));
        if !std::mem::replace(&mut self.state.has_announced_close, true) {
            port.send_with(|heap| heap.term((atom!(tcp_closed), port.id())));
        }
    }
}
