//! The requests of `port_control`, and their replies.

use super::wire::{self, Reader};
use super::{Inet, Phase, Socket, interfaces};
use crate::posix::{Errno, error_name};
use crate::sys::{net, netdb};
use purlin_runtime::{Context, Port};
use purlin_term::{Atom, Pid, Term, atom};
use std::ffi::CString;
use std::os::fd::{AsFd, AsRawFd};

const REQUEST_BASE: u32 = 0x03f1_a300;
const OPEN: u32 = 1;
const CLOSE: u32 = 2;
const CONNECT: u32 = 3;
const PEER_NAME: u32 = 4;
const OWN_NAME: u32 = 5;
const BIND: u32 = 6;
const SET_OPTIONS: u32 = 7;
const GET_OPTIONS: u32 = 8;
const STATISTICS: u32 = 11;
const HOST_NAME: u32 = 12;
const OPEN_DESCRIPTOR: u32 = 13;
const DESCRIPTOR: u32 = 14;
const TYPE: u32 = 15;
const STATUS: u32 = 16;
const SERVICE_PORT: u32 = 17;
const SERVICE_NAME: u32 = 18;
const SET_OWN_NAME: u32 = 19;
const SET_PEER_NAME: u32 = 20;
const INTERFACE_NAMES: u32 = 21;
const GET_INTERFACE: u32 = 22;
const SET_INTERFACE: u32 = 23;
const SUBSCRIBE: u32 = 24;
const INTERFACES: u32 = 25;
const ACCEPT: u32 = 26;
const LISTEN: u32 = 27;
const IGNORE: u32 = 28;
const OWN_NAMES: u32 = 29;
const PEER_NAMES: u32 = 30;
const RECEIVE: u32 = 42;
const UNRECEIVE: u32 = 43;
const SHUT_DOWN: u32 = 44;
const SEND_FILE: u32 = 45;
const RECEIVE_DATAGRAM: u32 = 60;

const REPLY_ERROR: u8 = 0;
const REPLY_OK: u8 = 1;

/// The reason in `{error, Reason}`.
pub struct Refusal(pub Atom);

pub type Outcome = Result<(), Refusal>;

impl From<Errno> for Refusal {
    fn from(errno: Errno) -> Refusal {
        Refusal(error_name(errno))
    }
}

/// The refusal of a request that this socket does not take, or not now.
pub fn bad_port() -> Refusal {
    Refusal(atom!(exbadport))
}

impl Socket {
    /// Serves a request, and gives the reply as a list of bytes.
    pub fn control<'p>(&self, cx: &'p Context, port: &Port, operation: u32, data: &[u8]) -> Option<Term<'p>> {
        let operation = operation.wrapping_sub(REQUEST_BASE);
        let mut reply = Vec::new();
        let outcome = self.with(port, |inet| inet.serve(cx.pid(), operation, &mut Reader(data), &mut reply));
        let (status, bytes) = match outcome {
            Ok(()) => (REPLY_OK, &reply[..]),
            Err(Refusal(reason)) => (REPLY_ERROR, reason.name().as_bytes()),
        };
        Some(cx.cons(cx.term(status), cx.byte_list(bytes, Term::NIL)))
    }
}

fn c_string(request: &mut Reader) -> Result<CString, Errno> {
    CString::new(request.short_bytes()?).map_err(|_| Errno::INVAL)
}

impl Inet<'_> {
    fn serve(&mut self, caller: Pid, operation: u32, request: &mut Reader, reply: &mut Vec<u8>) -> Outcome {
        let (phase, is_stream) = (self.state.phase, !self.is_datagram);
        match operation {
            _ if self.state.output.is_orphan => Err(Errno::INVAL)?,
            SET_OPTIONS => self.set_options(request)?,
            GET_OPTIONS => self.get_options(request, reply)?,
            OPEN => self.open(request)?,
            OPEN_DESCRIPTOR => self.open_descriptor(request)?,
            CLOSE => {
                self.fail_requests(atom!(closed));
                self.close_descriptor();
            }
            RECEIVE if is_stream => reply.extend(self.request_packet(caller, request)?.to_be_bytes()),
            ACCEPT if is_stream => reply.extend(self.accept(caller, request.u32()?)?.to_be_bytes()),
            STATISTICS => self.statistics(request.0, reply)?,
            SUBSCRIBE => {
                reply.push(request.u8()?);
                reply.extend((self.subscribe(caller) as u32).to_be_bytes());
            }
            STATUS => reply.extend(self.status().to_be_bytes()),
            TYPE if self.state.family == libc::AF_UNSPEC => Err(Errno::INVAL)?,
            TYPE => reply.extend([0, 0, 0, wire::family_code(self.state.family), 0, 0, 0, self.type_code()]),
            DESCRIPTOR => {
                let own = self.fd().map_err(|_| Errno::INVAL)?.as_fd().as_raw_fd();
                reply.extend(self.state.lent_number.unwrap_or(own).to_be_bytes());
            }
            HOST_NAME => reply.extend(rustix::system::uname().nodename().to_bytes()),
            SERVICE_PORT => {
                let port = netdb::service_port(&c_string(request)?, Some(&c_string(request)?));
                reply.extend(port.ok_or(Errno::INVAL)?.to_be_bytes());
            }
            SERVICE_NAME => reply
                .extend(netdb::service_name(request.u16()?, Some(&c_string(request)?)).ok_or(Errno::INVAL)?),
            PEER_NAME if phase != Phase::Connected => Err(Errno::NOTCONN)?,
            OWN_NAME | PEER_NAME => {
                let address = match &self.state.aliases[usize::from(operation == PEER_NAME)] {
                    Some(alias) => **alias,
                    None if operation == OWN_NAME => net::own_name(self.fd()?)?,
                    None => net::peer_name(self.fd()?)?,
                };
                wire::push_address(reply, &address);
            }
            SET_OWN_NAME | SET_PEER_NAME => {
                let alias =
                    (!request.0.is_empty()).then(|| request.address(self.state.family)).transpose()?;
                self.state.aliases[usize::from(operation == SET_PEER_NAME)] = alias.map(Box::new);
            }
            UNRECEIVE | SHUT_DOWN | SEND_FILE | IGNORE if is_stream && phase != Phase::Connected => {
                Err(Errno::NOTCONN)?
            }
            UNRECEIVE if is_stream => self.unreceive(request.0),
            SHUT_DOWN if is_stream => self.shut_down(request.u8()?.into())?,
            SEND_FILE if is_stream => self.send_file(request)?,
            IGNORE => self.ignore(request.u8()? != 0)?,
            _ if phase == Phase::Closed => return Err(bad_port()),
            RECEIVE_DATAGRAM if !is_stream => {
                reply.extend(self.request_datagram(caller, request.u32()?)?.to_be_bytes())
            }
            CONNECT if is_stream => {
                reply.extend(self.connect(caller, request)?.iter().flat_map(|id| id.to_be_bytes()))
            }
            CONNECT => self.associate(request)?,
            BIND if phase == Phase::Open => {
                net::bind(self.fd()?, &request.address(self.state.family)?)?;
                reply.extend(net::own_name(self.fd()?)?.as_ip().map_or(0, |name| name.port()).to_be_bytes());
            }
            LISTEN if is_stream => {
                net::listen(self.fd()?, request.u16()?.into())?;
                self.state.phase = Phase::Listening;
            }
            OWN_NAMES => wire::push_address(reply, &net::own_name(self.fd()?)?),
            PEER_NAMES => wire::push_address(reply, &net::peer_name(self.fd()?)?),
            INTERFACES => interfaces::describe_all(&self.interfaces()?, reply),
            INTERFACE_NAMES => interfaces::name_all(&self.interfaces()?, reply),
            GET_INTERFACE => interfaces::get(self.fd()?.as_fd(), request, reply)?,
            SET_INTERFACE => interfaces::set(self.fd()?.as_fd(), request)?,
            _ => return Err(bad_port()),
        }
        Ok(())
    }

    fn interfaces(&self) -> Result<Vec<netdb::Interface>, Errno> {
        net::in_namespace(self.state.options.namespace.as_deref(), netdb::interfaces)
    }

    fn status(&self) -> u32 {
        const OPEN: u32 = 0x01;
        const CONNECTED: u32 = 0x04;
        const LISTENING: u32 = 0x08;
        const CONNECTING: u32 = 0x10;
        const ACCEPTING: u32 = 0x20;
        const BUSY: u32 = 0x80;
        let has_acceptor =
            self.state.acceptors.iter().any(|request| self.port.node().is_alive(request.caller));
        match self.state.phase {
            Phase::Closed => 0,
            Phase::Open => OPEN,
            Phase::Listening if has_acceptor => OPEN | LISTENING | ACCEPTING,
            Phase::Listening => OPEN | LISTENING,
            Phase::Connecting => OPEN | CONNECTING,
            Phase::Connected if self.port.is_busy() => OPEN | CONNECTED | BUSY,
            Phase::Connected => OPEN | CONNECTED,
        }
    }

    fn ignore(&mut self, is_ignored: bool) -> Result<(), Errno> {
        if self.is_datagram || std::mem::replace(&mut self.state.is_ignored, is_ignored) == is_ignored {
            return Err(Errno::INVAL);
        }
        self.ready(crate::reactor::Events::IN | crate::reactor::OUTPUT);
        Ok(())
    }
}
