//! Opening sockets, connecting and accepting.

use super::control::{Outcome, Refusal};
use super::wire::Reader;
use super::{Inet, Phase, Request, Socket, State};
use crate::port::{Endpoint, Service};
use crate::posix::{Errno, Posix, error_name};
use crate::reactor::{INPUT, OUTPUT, Polled};
use crate::sys::{self, net};
use parking_lot::Mutex;
use purlin_term::{Atom, Pid, PortId, atom};
use std::os::fd::OwnedFd;

const STREAM: u8 = 1;
const DATAGRAM: u8 = 2;

const MULTIPATH_TCP: u8 = 4;

impl Inet<'_> {
    pub(super) fn type_code(&self) -> u8 {
        if self.is_datagram { DATAGRAM } else { STREAM }
    }

    /// The family that a request to open asks for.
    fn family_to_open(&self, request: &mut Reader) -> Result<i32, Refusal> {
        let family = request.family()?;
        if request.u8()? != self.type_code() {
            return Err(Errno::INVAL.into());
        }
        if self.state.phase == Phase::Closed { Ok(family) } else { Err(Refusal(atom!(exbadseq))) }
    }

    pub(super) fn open(&mut self, request: &mut Reader) -> Outcome {
        let family = self.family_to_open(request)?;
        // Only some releases name a protocol, and only this one is not its type's default.
        let protocol = if request.u8() == Ok(MULTIPATH_TCP) { libc::IPPROTO_MPTCP } else { 0 };
        let kind = if self.is_datagram { libc::SOCK_DGRAM } else { libc::SOCK_STREAM };
        let fd = net::in_namespace(self.state.options.namespace.as_deref(), || {
            net::socket(family, kind, protocol)
        })?;
        self.adopt(fd, family, Phase::Open);
        Ok(())
    }

    pub(super) fn open_descriptor(&mut self, request: &mut Reader) -> Outcome {
        let (family, number) = (self.family_to_open(request)?, request.i32()?);
        let fd = sys::duplicate(number)?;
        if request.u32() != Ok(0) && net::own_name(&fd)?.family() != family {
            return Err(Errno::INVAL.into());
        }
        rustix::io::ioctl_fionbio(&fd, true)?;
        let is_connected = !self.is_datagram && net::peer_name(&fd).is_ok();
        self.state.lent_number = Some(number);
        self.adopt(fd, family, if is_connected { Phase::Connected } else { Phase::Open });
        Ok(())
    }

    fn adopt(&mut self, fd: OwnedFd, family: i32, phase: Phase) {
        (self.state.fd, self.state.family, self.state.phase) = (Some(Polled::new(fd)), family, phase);
        self.receive();
    }

    /// The request to wait for, unless the connection is made at once.
    pub(super) fn connect(&mut self, caller: Pid, request: &mut Reader) -> Posix<Option<u16>> {
        match self.state.phase {
            Phase::Connected => return Err(Errno::ISCONN),
            Phase::Connecting => return Err(Errno::INVAL),
            _ => {}
        }
        let (timeout, address) = (request.u32()?, request.address(self.state.family)?);
        match net::connect(self.fd()?, &address) {
            Err(Errno::INPROGRESS) => {
                self.watch(INPUT | OUTPUT)?;
                let request = self.new_request(caller, timeout);
                (self.state.phase, self.state.request) = (Phase::Connecting, Some(request));
                // Within one host the handshake is over already.
                self.finish_connecting();
                self.state.request.inspect(|request| self.set_alarm(request.deadline));
                Ok(Some(request.id))
            }
            result => {
                result?;
                self.state.phase = Phase::Connected;
                self.receive();
                Ok(None)
            }
        }
    }

    pub(super) fn finish_connecting(&mut self) {
        let Some(outcome) = self.fd().ok().and_then(net::connect_outcome) else { return };
        self.state.phase = if outcome.is_ok() { Phase::Connected } else { Phase::Open };
        match (self.state.request.take(), outcome) {
            (Some(request), Ok(())) => self.answer(request, |_| Atom::OK.into()),
            (Some(request), Err(errno)) => self.refuse(request, error_name(errno)),
            (None, _) => {}
        }
        self.receive();
    }

    pub(super) fn accept(&mut self, caller: Pid, timeout: u32) -> Result<u16, Refusal> {
        if self.state.phase != Phase::Listening {
            return Err(Errno::INVAL.into());
        }
        let request = self.new_request(caller, timeout);
        let has_to_queue = self.first_acceptor().is_some();
        match (!has_to_queue).then(|| self.accept_for(caller)).flatten() {
            Some(result) => self.answer_acceptor(request, Ok(result?)),
            None => {
                self.watch(INPUT)?;
                let (node, acceptors) = (self.port.node(), &mut self.state.acceptors);
                if acceptors.len() == acceptors.capacity() {
                    acceptors.retain(|request| node.is_alive(request.caller));
                    acceptors.reserve(acceptors.len());
                }
                acceptors.push_back(request);
                self.set_alarm(request.deadline);
            }
        }
        Ok(request.id)
    }

    /// The first in the queue that is still alive.
    fn first_acceptor(&mut self) -> Option<Request> {
        let node = self.port.node();
        while self.state.acceptors.pop_front_if(|request| !node.is_alive(request.caller)).is_some() {}
        self.state.acceptors.front().copied()
    }

    pub(super) fn accept_waiting(&mut self) {
        while let Some(request) = self.first_acceptor()
            && let Some(result) = self.accept_for(request.caller)
        {
            self.state.acceptors.pop_front();
            self.answer_acceptor(request, result);
        }
    }

    fn answer_acceptor(&self, request: Request, result: Result<PortId, Refusal>) {
        match result {
            Ok(port) => self.answer(request, |heap| heap.term((Atom::OK, port))),
            Err(Refusal(reason)) => self.refuse(request, reason),
        }
    }

    /// Makes a port of the next connection, if there is one.
    fn accept_for(&self, owner: Pid) -> Option<Result<PortId, Refusal>> {
        let fd = match self.fd().and_then(net::accept) {
            Err(Errno::AGAIN) => return None,
            Err(errno) => return Some(Err(errno.into())),
            Ok(fd) => Some(Polled::new(fd)),
        };
        let (family, options) = (self.state.family, self.state.options.inherited());
        let state = Mutex::new(State { fd, family, phase: Phase::Connected, options, ..State::default() });
        let service = Service::Inet(Box::new(Socket { is_datagram: false, state }));
        let port = self.port.node().open_port(
            self.port.subnode(),
            owner,
            Endpoint::new(b"tcp_inet".into(), false, service),
        );
        Some(port.map(|port| port.id()).map_err(|_| Refusal(atom!(system_limit))))
    }
}
