//! Cuts a stream of bytes into packets, for `erlang:decode_packet/3` and for sockets.

mod http;

use crate::{Heap, Term, atom};
use memchr::memchr;
use std::ops::Range;

const MAX_PACKET: usize = i32::MAX as usize;
const TLS_HANDSHAKE: u8 = 22;

/// How packets are marked out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PacketType {
    Raw,
    /// A big-endian length of this many bytes comes first.
    Prefixed(u8),
    Asn1,
    SunRm,
    Cdr,
    Fcgi,
    Line,
    Tpkt,
    /// With `only_headers`, no request or status line is expected.
    Http {
        binary: bool,
        only_headers: bool,
    },
    SslTls,
}

/// A packet type with its options, and the state of one stream.
#[derive(Clone, Copy, Debug)]
pub struct Framing {
    pub kind: PacketType,
    /// The largest body that is valid, or zero for no limit.
    pub packet_size: usize,
    /// Longer lines are cut; zero for no limit.
    pub line_length: usize,
    pub line_delimiter: u8,
    /// Whether an HTTP request or status line has been parsed and the end of its headers has not.
    pub in_headers: bool,
}

/// Why some bytes do not start with a whole packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoPacket {
    /// It needs more, with the packet's whole length if that is known.
    More(Option<usize>),
    Invalid,
}

const MORE: NoPacket = NoPacket::More(None);

impl PacketType {
    /// The type that an Erlang packet option names.
    pub fn from_term(term: Term) -> Option<PacketType> {
        let http = |binary, only_headers| PacketType::Http { binary, only_headers };
        Some(match (term.as_small(), term.atom_name()) {
            (Some(0), _) | (_, Some("raw")) => PacketType::Raw,
            (Some(bytes @ (1 | 2 | 4)), _) => PacketType::Prefixed(bytes as u8),
            (_, Some("asn1")) => PacketType::Asn1,
            (_, Some("sunrm")) => PacketType::SunRm,
            (_, Some("cdr")) => PacketType::Cdr,
            (_, Some("fcgi")) => PacketType::Fcgi,
            (_, Some("line")) => PacketType::Line,
            (_, Some("tpkt")) => PacketType::Tpkt,
            (_, Some("http")) => http(false, false),
            (_, Some("httph")) => http(false, true),
            (_, Some("http_bin")) => http(true, false),
            (_, Some("httph_bin")) => http(true, true),
            (_, Some("ssl_tls")) => PacketType::SslTls,
            _ => return None,
        })
    }
}

impl Framing {
    /// With default options, at the start of a stream.
    pub fn new(kind: PacketType) -> Framing {
        Framing { kind, packet_size: 0, line_length: 0, line_delimiter: b'\n', in_headers: false }
    }

    /// The length, header included, of the whole packet that `bytes` start with.
    pub fn packet_len(&self, bytes: &[u8]) -> Result<usize, NoPacket> {
        let header = |len: usize| bytes.get(..len).ok_or(MORE);
        let (header_len, body_len) = match self.kind {
            PacketType::Raw => return header(1).map(|_| bytes.len()),
            PacketType::Line => return self.line_len(bytes),
            PacketType::Http { only_headers, .. } => {
                let limit = if self.packet_size == 0 { self.line_length } else { self.packet_size };
                return http::line_len(bytes, self.in_headers || only_headers, or_unlimited(limit));
            }
            PacketType::Prefixed(len) => (len.into(), Some(big_endian(header(len.into())?))),
            PacketType::SunRm => (4, Some(big_endian(header(4)?) & MAX_PACKET)),
            PacketType::Asn1 => asn1_lens(bytes)?,
            PacketType::Cdr => match *header(12)? {
                [b'G', b'I', b'O', b'P', _, _, flags, _, a, b, c, d] => {
                    (12, Some(big_endian(&if flags & 1 == 0 { [a, b, c, d] } else { [d, c, b, a] })))
                }
                _ => (12, None),
            },
            PacketType::Fcgi => {
                (8, (header(8)?[0] == 1).then(|| big_endian(&bytes[4..6]) + usize::from(bytes[6])))
            }
            PacketType::Tpkt => (4, big_endian(&header(4)?[2..]).checked_sub(4).filter(|_| bytes[0] == 3)),
            PacketType::SslTls if is_ssl2_hello(header(5)?) => {
                (5, (big_endian(&bytes[..2]) & 0x7FFF).checked_sub(3))
            }
            PacketType::SslTls => (5, Some(big_endian(&bytes[3..5]))),
        };
        let limit = or_unlimited(self.packet_size).min(MAX_PACKET - header_len.min(MAX_PACKET));
        let len = header_len + body_len.filter(|&len| len <= limit).ok_or(NoPacket::Invalid)?;
        if len <= bytes.len() { Ok(len) } else { Err(NoPacket::More(Some(len))) }
    }

    /// The part of a whole packet that is delivered, where `parse` gives nothing.
    pub fn body(&self, packet: &[u8]) -> Range<usize> {
        match (self.kind, packet) {
            (PacketType::Prefixed(len), _) => len.into()..packet.len(),
            (PacketType::Fcgi, &[_, _, _, _, _, _, padding, ..]) => {
                0..packet.len().saturating_sub(padding.into())
            }
            _ => 0..packet.len(),
        }
    }

    /// The term for a whole HTTP or TLS packet; nothing for other types. A TLS tuple has `[]` for its port.
    pub fn parse<'p>(&mut self, heap: &'p Heap, packet: &[u8]) -> Option<Term<'p>> {
        let record =
            |kind, version: (u8, u8), data| heap.term((atom!(ssl_tls), Term::NIL, kind, version, data));
        match (self.kind, packet) {
            (PacketType::Http { binary, only_headers }, _) => {
                self.in_headers |= only_headers;
                Some(http::Parser { heap, binary }.parse(packet, &mut self.in_headers))
            }
            (PacketType::SslTls, &[_, _, _, major, minor, ..]) if is_ssl2_hello(packet) => {
                let [_, a, b, c] = (packet.len() as u32 - 3).to_be_bytes();
                Some(record(
                    TLS_HANDSHAKE,
                    (major, minor),
                    heap.binary_from_vec([&[1, a, b, c], &packet[3..]].concat()),
                ))
            }
            (PacketType::SslTls, &[kind, major, minor, _, _, ref data @ ..]) => {
                Some(record(kind, (major, minor), heap.binary(data)))
            }
            _ => None,
        }
    }

    fn line_len(&self, bytes: &[u8]) -> Result<usize, NoPacket> {
        let cut = or_unlimited(self.line_length);
        // Past both limits, where the line ends makes no difference.
        let searched = &bytes[..bytes.len().min(cut.max(self.packet_size).saturating_add(1))];
        let line = memchr(self.line_delimiter, searched).map(|at| at + 1);
        match line.unwrap_or(bytes.len()) {
            len if len > or_unlimited(self.packet_size) => Err(NoPacket::Invalid),
            len if len >= cut => Ok(cut),
            _ => line.ok_or(MORE),
        }
    }
}

fn or_unlimited(limit: usize) -> usize {
    if limit == 0 { usize::MAX } else { limit }
}

fn big_endian(bytes: &[u8]) -> usize {
    bytes.iter().fold(0, |high, &byte| high << 8 | usize::from(byte))
}

fn is_ssl2_hello(packet: &[u8]) -> bool {
    matches!(packet, [0x80..=0xFF, _, 1, ..])
}

/// The lengths of a BER value's tag and length together, and of its contents if that is valid.
fn asn1_lens(bytes: &[u8]) -> Result<(usize, Option<usize>), NoPacket> {
    let tag_len = match bytes {
        [first, rest @ ..] if first & 0x1F == 0x1F => {
            2 + rest.iter().position(|&byte| byte < 0x80).ok_or(MORE)?
        }
        _ => 1,
    };
    let first = usize::from(*bytes.get(tag_len).ok_or(MORE)?);
    let Some(count) = first.checked_sub(0x80) else { return Ok((tag_len + 1, Some(first))) };
    let length = bytes[tag_len + 1..].get(..count).ok_or(MORE)?;
    Ok((tag_len + 1 + count, (count <= 4).then(|| big_endian(length))))
}
