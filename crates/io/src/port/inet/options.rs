//! Socket options: those that the driver keeps, and those that it passes to the OS.

use super::wire::{self, Reader};
use super::{Inet, Phase};
use crate::posix::{Errno, Posix};
use crate::sys::net;
use libc::{IPPROTO_IP as IP, IPPROTO_IPV6 as IPV6, IPPROTO_TCP as TCP, SOL_SOCKET as SOCKET};
use purlin_term::atom;
use purlin_term::packet::PacketType;

const LINGER: u8 = 3;
const RECEIVE_BUFFER: u8 = 7;
const PRIORITY: u8 = 8;
const TOS: u8 = 9;
const MULTICAST_INTERFACE: u8 = 11;
const ADD_MEMBERSHIP: u8 = 14;
const DROP_MEMBERSHIP: u8 = 15;
const V6_ONLY: u8 = 16;
const EXCLUSIVE_ADDRESS: u8 = 19;
const BUFFER: u8 = 20;
const HEADER: u8 = 21;
const ACTIVE: u8 = 22;
const PACKET: u8 = 23;
const MODE: u8 = 24;
const DELIVER: u8 = 25;
const EXIT_ON_CLOSE: u8 = 26;
const HIGH_WATERMARK: u8 = 27;
const LOW_WATERMARK: u8 = 28;
const SEND_TIMEOUT: u8 = 30;
const DELAY_SEND: u8 = 31;
const PACKET_SIZE: u8 = 32;
const READ_PACKETS: u8 = 33;
const RAW: u8 = 34;
const SEND_TIMEOUT_CLOSE: u8 = 35;
const HIGH_MESSAGE_WATERMARK: u8 = 36;
const LOW_MESSAGE_WATERMARK: u8 = 37;
const NAMESPACE: u8 = 38;
const SHOW_RESET: u8 = 39;
const LINE_DELIMITER: u8 = 40;
const TCLASS: u8 = 41;
const DEVICE: u8 = 42;
const RECEIVE_TOS: u8 = 43;
const RECEIVE_TCLASS: u8 = 44;
const PACKET_OPTIONS: u8 = 45;
const TTL: u8 = 46;
const RECEIVE_TTL: u8 = 47;
const READ_AHEAD: u8 = 49;
const NON_BLOCKING_SEND: u8 = 50;
const DEBUG: u8 = 99;

/// The largest value that `getopts` may ask for with `raw`.
const LONGEST_RAW: usize = 63 * 1024;
const LONGEST_DATAGRAM: u32 = 64 * 1024;

/// By the number that `prim_inet` gives each.
const PACKET_TYPES: [PacketType; 15] = {
    use PacketType::*;
    const fn http(binary: bool, only_headers: bool) -> PacketType {
        Http { binary, only_headers }
    }
    [
        Raw,
        Prefixed(1),
        Prefixed(2),
        Prefixed(4),
        Asn1,
        SunRm,
        Cdr,
        Fcgi,
        Line,
        Tpkt,
        http(false, false),
        http(false, true),
        SslTls,
        http(true, false),
        http(true, true),
    ]
};

/// An option that can also go with a single packet.
pub struct Ancillary {
    pub code: u8,
    pub name: &'static str,
    pub level: i32,
    pub kind: i32,
}

pub const ANCILLARY: [Ancillary; 3] = [
    Ancillary { code: TOS, name: "tos", level: IP, kind: libc::IP_TOS },
    Ancillary { code: TCLASS, name: "tclass", level: IPV6, kind: libc::IPV6_TCLASS },
    Ancillary { code: TTL, name: "ttl", level: IP, kind: libc::IP_TTL },
];

/// The level and name of an option that is one `int` in the OS.
fn os_option(code: u8) -> Posix<(i32, i32)> {
    Ok(match code {
        0 => (SOCKET, libc::SO_REUSEADDR),
        1 => (SOCKET, libc::SO_KEEPALIVE),
        2 => (SOCKET, libc::SO_DONTROUTE),
        4 => (SOCKET, libc::SO_BROADCAST),
        5 => (SOCKET, libc::SO_OOBINLINE),
        6 => (SOCKET, libc::SO_SNDBUF),
        RECEIVE_BUFFER => (SOCKET, libc::SO_RCVBUF),
        PRIORITY => (SOCKET, libc::SO_PRIORITY),
        TOS => (IP, libc::IP_TOS),
        10 => (TCP, libc::TCP_NODELAY),
        12 => (IP, libc::IP_MULTICAST_TTL),
        13 => (IP, libc::IP_MULTICAST_LOOP),
        V6_ONLY => (IPV6, libc::IPV6_V6ONLY),
        17 | 18 => (SOCKET, libc::SO_REUSEPORT),
        TCLASS => (IPV6, libc::IPV6_TCLASS),
        RECEIVE_TOS => (IP, libc::IP_RECVTOS),
        RECEIVE_TCLASS => (IPV6, libc::IPV6_RECVTCLASS),
        TTL => (IP, libc::IP_TTL),
        RECEIVE_TTL => (IP, libc::IP_RECVTTL),
        48 => (TCP, libc::TCP_CORK),
        51 => (TCP, libc::TCP_KEEPCNT),
        52 => (TCP, libc::TCP_KEEPIDLE),
        53 => (TCP, libc::TCP_KEEPINTVL),
        54 => (TCP, libc::TCP_USER_TIMEOUT),
        _ => return Err(Errno::INVAL),
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Active {
    No,
    Yes,
    Once,
    /// More than zero.
    Times(i16),
}

#[derive(Clone, Copy)]
pub struct Watermarks {
    pub low: u32,
    pub high: u32,
}

impl Watermarks {
    const DEFAULT: Watermarks = Watermarks { low: 4096, high: 8192 };

    fn set(&mut self, is_high: bool, value: u32) {
        *self = match is_high {
            true => Watermarks { low: self.low.min(value), high: value },
            false => Watermarks { low: value, high: self.high.max(value) },
        };
    }
}

#[derive(Clone)]
pub struct Options {
    pub active: Active,
    packet: u8,
    pub packet_size: u32,
    pub line_delimiter: u8,
    pub header: u32,
    pub buffer: u32,
    /// Until it is, the buffer grows with `recbuf`.
    is_buffer_set: bool,
    pub is_binary: bool,
    pub delivers_terms: bool,
    pub exits_on_close: bool,
    pub shows_reset: bool,
    pub reads_ahead: bool,
    pub read_packets: u32,
    pub watermarks: Watermarks,
    pub send_timeout: u32,
    pub closes_on_send_timeout: bool,
    /// In seconds.
    pub linger: Option<i32>,
    pub namespace: Option<Box<[u8]>>,
    /// A bit for each kind of ancillary data that is asked for.
    pub ancillary: u8,
    /// These three are kept only to be read back: a port has no queue of commands, and never delays.
    message_watermarks: Watermarks,
    delays_send: bool,
    debugs: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            active: Active::No,
            packet: 0,
            packet_size: 0,
            line_delimiter: b'\n',
            header: 0,
            buffer: 0,
            is_buffer_set: false,
            is_binary: false,
            delivers_terms: true,
            exits_on_close: true,
            shows_reset: false,
            reads_ahead: true,
            read_packets: 5,
            watermarks: Watermarks::DEFAULT,
            send_timeout: u32::MAX,
            closes_on_send_timeout: false,
            linger: None,
            namespace: None,
            ancillary: 0,
            message_watermarks: Watermarks::DEFAULT,
            delays_send: false,
            debugs: false,
        }
    }
}

impl Options {
    /// What an accepted socket starts with.
    pub fn inherited(&self) -> Options {
        Options {
            active: Active::No,
            is_buffer_set: false,
            delays_send: false,
            namespace: None,
            ..self.clone()
        }
    }

    pub fn packet_type(&self) -> PacketType {
        PACKET_TYPES[usize::from(self.packet)]
    }

    /// The bytes of length that go before each packet that is sent.
    pub fn header_size(&self) -> usize {
        if let PacketType::Prefixed(size) = self.packet_type() { size.into() } else { 0 }
    }
}

impl Inet<'_> {
    pub(super) fn set_options(&mut self, request: &mut Reader) -> Posix<()> {
        let (was_active, mut result) = (self.is_active(), Ok(()));
        while result.is_ok() && !request.0.is_empty() {
            result = request.u8().and_then(|code| self.set_option(code, request.i32()?, request));
        }
        if self.is_active() {
            if was_active { self.receive() } else { self.receive_afresh() }
        }
        result
    }

    fn set_option(&mut self, code: u8, value: i32, rest: &mut Reader) -> Posix<()> {
        let (options, is_on) = (&mut self.state.options, value != 0);
        match code {
            ACTIVE => self.set_active(value, rest)?,
            HEADER => options.header = value as u32,
            MODE => options.is_binary = is_on,
            DELIVER => options.delivers_terms = is_on,
            BUFFER => (options.buffer, options.is_buffer_set) = (value.max(1) as u32, true),
            PACKET if (value as usize) < PACKET_TYPES.len() => options.packet = value as u8,
            PACKET_SIZE => options.packet_size = value as u32,
            LINE_DELIMITER => options.line_delimiter = value as u8,
            EXIT_ON_CLOSE => options.exits_on_close = is_on,
            HIGH_WATERMARK | LOW_WATERMARK => {
                options.watermarks.set(code == HIGH_WATERMARK, value.max(0) as u32)
            }
            HIGH_MESSAGE_WATERMARK | LOW_MESSAGE_WATERMARK if value > 0 => {
                options.message_watermarks.set(code == HIGH_MESSAGE_WATERMARK, value as u32);
            }
            SEND_TIMEOUT => options.send_timeout = value as u32,
            SEND_TIMEOUT_CLOSE => options.closes_on_send_timeout = is_on,
            DELAY_SEND => options.delays_send = is_on,
            READ_PACKETS if value > 0 || !self.is_datagram => options.read_packets = value as u32,
            NAMESPACE => options.namespace = Some(rest.bytes(value as usize)?.into()),
            SHOW_RESET => options.shows_reset = is_on,
            READ_AHEAD => options.reads_ahead = is_on,
            DEBUG => options.debugs = is_on,
            EXCLUSIVE_ADDRESS | NON_BLOCKING_SEND => {}
            LINGER => {
                let seconds = rest.i32()?;
                options.linger = is_on.then_some(seconds);
                self.offer(SOCKET, libc::SO_LINGER, [value, seconds].map(i32::to_ne_bytes).as_flattened());
            }
            RAW => self.offer(value, rest.i32()?, rest.long_bytes()?),
            DEVICE if value as usize <= libc::IFNAMSIZ => {
                net::set_option(
                    self.fd().or(Err(Errno::INVAL))?,
                    SOCKET,
                    libc::SO_BINDTODEVICE,
                    rest.bytes(value as usize)?,
                )
                .or(Err(Errno::INVAL))?;
            }
            MULTICAST_INTERFACE => match self.state.family {
                libc::AF_INET => self.offer(IP, libc::IP_MULTICAST_IF, &value.to_be_bytes()),
                libc::AF_INET6 => self.offer(IPV6, libc::IPV6_MULTICAST_IF, &value.to_ne_bytes()),
                _ => return Err(Errno::INVAL),
            },
            ADD_MEMBERSHIP | DROP_MEMBERSHIP if value == wire::family_code(self.state.family).into() => {
                let (index, is_drop) = (rest.i32()?.to_ne_bytes(), usize::from(code == DROP_MEMBERSHIP));
                let (level, names, len) = match value as u8 {
                    wire::INET => (IP, [libc::IP_ADD_MEMBERSHIP, libc::IP_DROP_MEMBERSHIP], 8),
                    _ => (IPV6, [libc::IPV6_ADD_MEMBERSHIP, libc::IPV6_DROP_MEMBERSHIP], 16),
                };
                self.offer(level, names[is_drop], &[rest.bytes(len)?, &index].concat());
            }
            _ => self.set_os_option(code, value)?,
        }
        Ok(())
    }

    /// Sets an option whose refusal by the OS is not reported.
    fn offer(&self, level: i32, name: i32, value: &[u8]) {
        let _ = self.fd().and_then(|fd| net::set_option(fd, level, name, value));
    }

    fn set_os_option(&mut self, code: u8, value: i32) -> Posix<()> {
        let (level, name) = os_option(code)?;
        let result = self.fd().and_then(|fd| {
            // Linux derives a priority from the type of service.
            let priority = (code == TOS).then(|| net::get_int(fd, SOCKET, libc::SO_PRIORITY)).transpose()?;
            net::set_int(fd, level, name, value)?;
            priority.map_or(Ok(()), |priority| net::set_int(fd, SOCKET, libc::SO_PRIORITY, priority))
        });
        let options = &mut self.state.options;
        match code {
            RECEIVE_BUFFER if !options.is_buffer_set => {
                let limit = if self.is_datagram { LONGEST_DATAGRAM } else { u32::MAX };
                options.buffer = options.buffer.max(value.max(0) as u32).min(limit);
            }
            PRIORITY | TOS | TCLASS | TTL | V6_ONLY => result.or(Err(Errno::INVAL))?,
            RECEIVE_TOS | RECEIVE_TCLASS | RECEIVE_TTL => {
                result.or(Err(Errno::INVAL))?;
                let bit = 1 << (code - RECEIVE_TOS);
                options.ancillary =
                    if value == 0 { options.ancillary & !bit } else { options.ancillary | bit };
            }
            _ => {}
        }
        Ok(())
    }

    fn set_active(&mut self, mode: i32, rest: &mut Reader) -> Posix<()> {
        let active = &mut self.state.options.active;
        match mode {
            0 => *active = Active::No,
            1 => *active = Active::Yes,
            2 => *active = Active::Once,
            _ => {
                let left = if let Active::Times(count) = *active { count } else { 0 };
                self.set_activity(left.checked_add(rest.u16()? as i16).ok_or(Errno::INVAL)?);
            }
        }
        let has_been_open = self.state.family != libc::AF_UNSPEC;
        if self.is_active() && !self.is_datagram && self.state.phase == Phase::Closed && has_been_open {
            let reset = self.state.untold_receiver.take_if(|reason| *reason == atom!(econnreset));
            self.announce_close(reset);
            self.state.exit = self.state.options.exits_on_close.then(|| atom!(normal));
        }
        Ok(())
    }

    /// An option that the socket does not have is left out.
    pub(super) fn get_options(&self, request: &mut Reader, reply: &mut Vec<u8>) -> Posix<()> {
        while let Ok(code) = request.u8() {
            let start = reply.len();
            reply.push(code);
            if self.get_option(code, request, reply)?.is_none() {
                reply.truncate(start);
            }
        }
        Ok(())
    }

    fn get_option(&self, code: u8, request: &mut Reader, reply: &mut Vec<u8>) -> Posix<Option<()>> {
        let options = &self.state.options;
        let read = |level, name, mut value: Vec<u8>| {
            Some(net::get_option(self.fd().ok()?, level, name, &mut value).ok()?.to_vec())
        };
        let counted = |bytes: &[u8]| [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
        let numbers =
            |bytes: Vec<u8>| bytes.chunks(4).flat_map(|int| net::native_int(int).to_be_bytes()).collect();
        let number = |value: u32| Some(value.to_be_bytes().to_vec());
        let value = match code {
            HIGH_WATERMARK | LOW_WATERMARK | SEND_TIMEOUT | SEND_TIMEOUT_CLOSE | DELAY_SEND | SHOW_RESET
            | READ_AHEAD
                if self.is_datagram =>
            {
                None
            }
            ACTIVE => match options.active {
                Active::No => number(0),
                Active::Yes => number(1),
                Active::Once => number(2),
                Active::Times(count) => Some([&3u32.to_be_bytes()[..], &count.to_be_bytes()].concat()),
            },
            BUFFER => number(options.buffer),
            HEADER => number(options.header),
            MODE => number(options.is_binary.into()),
            DELIVER => number(options.delivers_terms.into()),
            PACKET => number(options.packet.into()),
            PACKET_SIZE => number(options.packet_size),
            EXIT_ON_CLOSE => number(options.exits_on_close.into()),
            HIGH_WATERMARK => number(options.watermarks.high),
            LOW_WATERMARK => number(options.watermarks.low),
            HIGH_MESSAGE_WATERMARK => number(options.message_watermarks.high),
            LOW_MESSAGE_WATERMARK => number(options.message_watermarks.low),
            SEND_TIMEOUT => number(options.send_timeout),
            SEND_TIMEOUT_CLOSE => number(options.closes_on_send_timeout.into()),
            DELAY_SEND => number(options.delays_send.into()),
            READ_PACKETS => number(options.read_packets).filter(|_| self.is_datagram),
            SHOW_RESET => number(options.shows_reset.into()),
            READ_AHEAD => number(options.reads_ahead.into()),
            DEBUG => number(options.debugs.into()),
            EXCLUSIVE_ADDRESS | NON_BLOCKING_SEND => number(0),
            NAMESPACE => options.namespace.as_deref().map(counted),
            LINGER => read(SOCKET, libc::SO_LINGER, vec![0; 8]).map(numbers),
            DEVICE => read(SOCKET, libc::SO_BINDTODEVICE, vec![0; libc::IFNAMSIZ])
                .map(|name| counted(name.strip_suffix(&[0]).unwrap_or(&name))),
            MULTICAST_INTERFACE => match self.state.family {
                libc::AF_INET => read(IP, libc::IP_MULTICAST_IF, vec![0; 4]),
                libc::AF_INET6 => read(IPV6, libc::IPV6_MULTICAST_IF, vec![0; 4]).map(numbers),
                _ => return Err(Errno::INVAL),
            }
            .map(|place| [place, vec![0, 0, 0, wire::family_code(self.state.family)]].concat()),
            PACKET_OPTIONS => match self.state.family {
                libc::AF_INET => read(IP, libc::IP_PKTOPTIONS, vec![0; 256]),
                libc::AF_INET6 => read(IPV6, libc::IPV6_2292PKTOPTIONS, vec![0; 256]),
                _ => return Err(Errno::INVAL),
            }
            .map(|items| counted(&packet_options(&items))),
            RAW => {
                let (level, name, is_given, len) =
                    (request.i32()?, request.i32()?, request.u8()? != 0, request.u32()? as usize);
                if len > LONGEST_RAW {
                    return Err(Errno::INVAL);
                }
                read(level, name, if is_given { request.bytes(len)?.into() } else { vec![0; len] }).map(
                    |value| [[level, name].map(i32::to_be_bytes).as_flattened(), &counted(&value)].concat(),
                )
            }
            _ => os_option(code).map(|(level, name)| read(level, name, vec![0; 4]).map(numbers))?,
        };
        Ok(value.map(|value| reply.extend(value)))
    }
}

fn packet_options(ancillary: &[u8]) -> Vec<u8> {
    let mut options = Vec::new();
    for (level, kind, data) in net::ancillary_items(ancillary) {
        if let Some(item) = ANCILLARY.iter().find(|item| (item.level, item.kind) == (level, kind)) {
            options.push(item.code);
            options.extend(net::native_int(data).to_be_bytes());
        }
    }
    options
}
