//! A TCP port whose packets go to and come from Rust code, as those between nodes do.

use super::gather::Message;
use super::{Inet, Socket, State};
use crate::port::Endpoint;
use parking_lot::MutexGuard;
use purlin_runtime::Port;
use std::sync::Arc;

/// Takes what a port would send to its owner as data. No lock of the socket is held during a call, so
/// the sink may send on the port or end it. It must not block.
pub trait PacketSink: Send + Sync {
    /// One packet without its length. They come in order, one at a time.
    fn packet(&self, bytes: Vec<u8>);
    /// The port was busy and no longer is.
    fn drained(&self);
}

/// A socket's sink, with what it has yet to be told.
pub(super) struct Diversion {
    pub sink: Arc<dyn PacketSink>,
    pub packets: Vec<Vec<u8>>,
    pub has_drained: bool,
    is_handing_over: bool,
}

/// A `tcp_inet` port.
#[derive(Clone)]
pub struct Carrier(Arc<Port>);

impl Carrier {
    /// Nothing if the port has another driver.
    pub fn new(port: Arc<Port>) -> Option<Carrier> {
        Socket::of(&port).is_some_and(|socket| !socket.is_datagram).then_some(Carrier(port))
    }

    pub fn port(&self) -> &Arc<Port> {
        &self.0
    }

    /// From now on `sink` gets each packet that arrives while the socket is active. The owner still
    /// gets `tcp_closed` and `tcp_error`. Returns false if the port has ended or has a sink already.
    pub fn attach(&self, sink: Arc<dyn PacketSink>) -> bool {
        let Some(mut state) = Socket::of(&self.0).map(|socket| socket.state.lock()) else { return false };
        let is_free = state.diversion.is_none() && self.0.is_open();
        if is_free {
            let diversion =
                Diversion { sink, packets: Vec::new(), has_drained: false, is_handing_over: false };
            state.diversion = Some(Box::new(diversion));
        }
        is_free
    }

    /// Sends the pieces of each packet after the length that the `packet` option asks for, in one write, and queues
    /// what the OS does not take. Returns whether the port is busy. It never calls the sink: a failure
    /// is found by the next poll.
    pub fn send<'a>(&self, packets: impl Iterator<Item: Iterator<Item = &'a [u8]> + Clone>) -> bool {
        let (port, Some(endpoint)) = (&*self.0, self.0.driver::<Endpoint>()) else { return false };
        let Some(mut state) = endpoint.socket().map(|socket| socket.state.lock()) else { return false };
        let mut message = Message::default();
        for packet in packets {
            let before = message.len();
            message.push_packet(state.options.header_size(), packet);
            state.sent.count(message.len() - before);
        }
        endpoint.count_output(port, message.len());
        Inet { port, is_datagram: false, state: &mut state }.send_quietly(&message)
    }
}

/// Tells the sink all that is new, with the lock released. Returns false if another thread is at it,
/// which will then also end the port if that is due.
pub(super) fn hand_over(state: &mut MutexGuard<State>) -> bool {
    if state.diversion.as_ref().is_some_and(|diversion| diversion.is_handing_over) {
        return false;
    }
    while let Some(diversion) = &mut state.diversion {
        diversion.is_handing_over = diversion.has_drained || !diversion.packets.is_empty();
        if !diversion.is_handing_over {
            break;
        }
        let (packets, has_drained) =
            (std::mem::take(&mut diversion.packets), std::mem::take(&mut diversion.has_drained));
        let sink = diversion.sink.clone();
        MutexGuard::unlocked(state, || {
            packets.into_iter().for_each(|packet| sink.packet(packet));
            if has_drained {
                sink.drained();
            }
        });
    }
    true
}
