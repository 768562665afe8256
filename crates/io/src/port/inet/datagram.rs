//! Sending and receiving datagrams.

use super::gather::Message;
use super::input::with_buffer;
use super::options::ANCILLARY;
use super::output::Sender;
use super::wire::{self, Reader};
use super::{Inet, Phase};
use crate::address::{Address, ip_term};
use crate::port::Endpoint;
use crate::posix::{Errno, Posix, error_name};
use crate::reactor::INPUT;
use crate::sys::net::{self, Envelope};
use purlin_term::{Atom, Heap, Pid, Term, atom};
use std::io::IoSlice;

/// The fewest datagrams that one socket may read before others get a turn.
const TURN: u32 = 16;

impl Inet<'_> {
    /// Fixes the peer, or with no address frees it.
    pub(super) fn associate(&mut self, request: &mut Reader) -> Posix<()> {
        let peer = (!request.0.is_empty())
            .then(|| request.u32().and_then(|_| request.address(self.state.family)))
            .transpose()?;
        if std::mem::replace(&mut self.state.phase, Phase::Open) == Phase::Connected {
            net::connect(self.fd()?, &Address::UNSPECIFIED)?;
        }
        if let Some(peer) = peer {
            net::connect(self.fd()?, &peer)?;
            self.state.phase = Phase::Connected;
        }
        Ok(())
    }

    pub(super) fn send_datagram(&mut self, sender: Sender, message: &Message) {
        let result = match &*message.slices() {
            [whole] => self.transmit(&mut Reader(whole)),
            slices => with_buffer(|whole| {
                slices.iter().for_each(|slice| whole.extend_from_slice(slice));
                self.transmit(&mut Reader(whole))
            }),
        };
        self.reply(&sender, result.err().map(error_name));
    }

    fn transmit(&mut self, request: &mut Reader) -> Posix<()> {
        let to = request.address(self.state.family)?;
        let (mut options, mut ancillary) = (Reader(request.long_bytes()?), Vec::new());
        while let Ok(code) = options.u8() {
            let item = ANCILLARY.iter().find(|item| item.code == code).ok_or(Errno::INVAL)?;
            net::push_ancillary(&mut ancillary, item.level, item.kind, &options.i32()?.to_ne_bytes());
        }
        self.state.sent.count(request.0.len());
        let (fd, to) =
            (self.fd().map_err(|_| Errno::INVAL)?, (self.state.phase != Phase::Connected).then_some(&to));
        net::send_to(fd, to, &[IoSlice::new(request.0)], &ancillary, 0).map(drop)
    }

    pub(super) fn request_datagram(&mut self, caller: Pid, timeout: u32) -> Posix<u16> {
        if self.is_active() { Err(Errno::INVAL) } else { self.start_receiving(caller, timeout, 0) }
    }

    pub(super) fn receive_datagrams(&mut self) {
        for _ in 0..self.state.options.read_packets.max(TURN) {
            let result = if self.state.input.is_drained {
                Err(Errno::AGAIN)
            } else {
                with_buffer(|buffer| self.receive_datagram(buffer))
            };
            if result == Err(Errno::AGAIN) {
                self.state.input.is_drained = true;
                break;
            }
            result.unwrap_or_else(|errno| self.report(errno));
            if !self.wants_input() {
                return;
            }
        }
        match self.watch(INPUT) {
            Ok(()) if self.state.input.is_drained => {}
            Ok(()) => self.state.fd.iter().for_each(|fd| fd.renew()),
            Err(errno) => self.report(errno),
        }
    }

    fn report(&mut self, errno: Errno) {
        if self.is_active() {
            self.port.send_with(|heap| heap.term((atom!(udp_error), self.port.id(), error_name(errno))));
        } else {
            self.fail_requests(error_name(errno));
        }
    }

    fn receive_datagram(&mut self, bytes: &mut Vec<u8>) -> Posix<()> {
        let mut room = [0; 256];
        let envelope =
            net::receive_from(self.fd()?, self.state.options.buffer as usize, bytes, &mut room, 0)?;
        self.state.received.count(bytes.len());
        self.port.driver::<Endpoint>().inspect(|endpoint| endpoint.count_input(self.port, bytes.len()));
        let (id, is_active) = (self.port.id(), self.is_active());
        if let Some(request) = self.state.request.take_if(|_| !is_active) {
            self.answer(request, |heap| {
                let data = self.addressed_data(heap, &envelope.from, bytes);
                heap.term((
                    Atom::OK,
                    self.ancillary(heap, &envelope).map_or(data, |items| heap.tuple(&[data, items])),
                ))
            });
            return Ok(());
        }
        self.port.send_with(|heap| {
            if !self.state.options.delivers_terms {
                return heap.term((id, (atom!(data), self.addressed_data(heap, &envelope.from, bytes))));
            }
            let [tag, id, data] = [atom!(udp).into(), id.into(), self.data_term(heap, bytes)];
            let (host, port) = sender_terms(heap, &envelope.from);
            match self.ancillary(heap, &envelope) {
                Some(items) => heap.tuple(&[tag, id, host, port, items, data]),
                None => heap.tuple(&[tag, id, host, port, data]),
            }
        });
        self.spend_activity();
        Ok(())
    }

    /// The bytes of the sender's address, with the data for their tail.
    fn addressed_data<'p>(&self, heap: &'p Heap, from: &Address, bytes: &[u8]) -> Term<'p> {
        let mut address = Vec::with_capacity(32);
        wire::push_address(&mut address, from);
        heap.byte_list(&address, self.data_term(heap, bytes))
    }

    fn ancillary<'p>(&self, heap: &'p Heap, envelope: &Envelope) -> Option<Term<'p>> {
        let items = net::ancillary_items(envelope.ancillary).filter_map(|(level, kind, data)| {
            let item = ANCILLARY.iter().find(|item| (item.level, item.kind) == (level, kind))?;
            Some((Atom::builtin(item.name), net::native_int(data)))
        });
        (self.state.options.ancillary != 0).then(|| heap.list(items))
    }
}

fn sender_terms<'p>(heap: &'p Heap, from: &Address) -> (Term<'p>, Term<'p>) {
    if let Some(from) = from.as_ip() {
        return (ip_term(heap, from.ip()), heap.term(from.port()));
    }
    let family = match from.family() {
        libc::AF_UNIX => atom!(local),
        libc::AF_UNSPEC => atom!(unspec),
        _ => Atom::UNDEFINED,
    };
    (heap.term((family, heap.binary(from.as_path().unwrap_or_default()))), Term::small(0))
}
