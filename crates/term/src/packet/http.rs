//! HTTP/1 request lines, status lines and headers.

use super::{MORE, NoPacket};
use crate::{Atom, Heap, Term, atom};
use memchr::{memchr, memchr_iter};
use std::sync::LazyLock;

const METHODS: [&str; 7] = ["GET", "POST", "PUT", "DELETE", "HEAD", "OPTIONS", "TRACE"];

/// A header's number is its position here, from one.
const HEADERS: &str = "Cache-Control Connection Date Pragma Transfer-Encoding Upgrade Via Accept Accept-Charset \
    Accept-Encoding Accept-Language Authorization From Host If-Modified-Since If-Match If-None-Match If-Range \
    If-Unmodified-Since Max-Forwards Proxy-Authorization Range Referer User-Agent Age Location \
    Proxy-Authenticate Public Retry-After Server Vary Warning Www-Authenticate Allow Content-Base \
    Content-Encoding Content-Language Content-Length Content-Location Content-Md5 Content-Range Content-Type \
    Etag Expires Last-Modified Accept-Ranges Set-Cookie Set-Cookie2 X-Forwarded-For Cookie Keep-Alive \
    Proxy-Connection";

/// Longer names keep their case.
const MAX_NORMALISED_NAME: usize = 50;

static METHOD_ATOMS: LazyLock<[Atom; 7]> = LazyLock::new(|| METHODS.map(Atom::builtin));
static HEADER_ATOMS: LazyLock<hashbrown::HashMap<&[u8], (usize, Atom)>> = LazyLock::new(|| {
    HEADERS
        .split(' ')
        .zip(1..)
        .map(|(name, number)| (name.as_bytes(), (number, Atom::builtin(name))))
        .collect()
});

/// The length of the first line. A header goes on over lines that start with a blank.
pub fn line_len(bytes: &[u8], is_header: bool, limit: usize) -> Result<usize, NoPacket> {
    if matches!(bytes, b"\n" | b"\r\n") {
        return Ok(bytes.len());
    }
    for len in memchr_iter(b'\n', bytes).map(|at| at + 1) {
        match bytes.get(len) {
            _ if len > limit => return Err(NoPacket::Invalid),
            Some(&next) if is_header && is_blank(next) && len > 2 => {}
            None if is_header => return Err(MORE),
            _ => return Ok(len),
        }
    }
    Err(if bytes.len() >= limit { NoPacket::Invalid } else { MORE })
}

/// Builds terms, with text as binaries or as lists.
pub struct Parser<'p> {
    pub heap: &'p Heap,
    pub binary: bool,
}

impl<'p> Parser<'p> {
    /// The term for one line, which may be `http_error`.
    pub fn parse(&self, packet: &[u8], in_headers: &mut bool) -> Term<'p> {
        let line = packet.strip_suffix(b"\r\n").or(packet.strip_suffix(b"\n")).unwrap_or(packet);
        let parsed = match line.strip_prefix(b"HTTP/") {
            _ if *in_headers && line.is_empty() => Some(atom!(http_eoh).into()),
            _ if *in_headers => self.header(line),
            Some(rest) => self.response(rest),
            None => self.request(line),
        };
        if parsed.is_some() {
            *in_headers = !line.is_empty();
        }
        parsed.unwrap_or_else(|| self.heap.term((atom!(http_error), self.text(packet))))
    }

    fn response(&self, mut rest: &[u8]) -> Option<Term<'p>> {
        let version = take_version(&mut rest)?;
        take(&mut rest, is_blank).first()?;
        let status = number(take(&mut rest, is_digit));
        if take(&mut rest, is_blank).is_empty() && !rest.is_empty() {
            return None;
        }
        Some(self.heap.term((atom!(http_response), version, status, self.text(rest))))
    }

    fn request(&self, mut rest: &[u8]) -> Option<Term<'p>> {
        let method = take(&mut rest, is_token);
        method.first().and(take(&mut rest, is_blank).first())?;
        let uri = take(&mut rest, |byte| !is_blank(byte));
        uri.first()?;
        take(&mut rest, is_blank);
        let version = if rest.is_empty() { (0, 9) } else { take_version(&mut rest.strip_prefix(b"HTTP/")?)? };
        let known = METHODS.iter().position(|known| known.as_bytes() == method);
        let method = known.map_or_else(|| self.text(method), |at| METHOD_ATOMS[at].into());
        Some(self.heap.term((atom!(http_request), method, self.uri(uri), version)))
    }

    fn uri(&self, uri: &[u8]) -> Term<'p> {
        match (uri, memchr(b':', uri).map(|at| (&uri[..at], &uri[at + 1..]))) {
            (b"*", _) => atom!("*").into(),
            ([_] | [b'/', ..], _) => self.heap.term((atom!(abs_path), self.text(uri))),
            (_, Some((scheme, [b'/', b'/', rest @ ..]))) if scheme.eq_ignore_ascii_case(b"http") => {
                self.absolute_uri(atom!(http), rest)
            }
            (_, Some((scheme, [b'/', b'/', rest @ ..]))) if scheme.eq_ignore_ascii_case(b"https") => {
                self.absolute_uri(atom!(https), rest)
            }
            (_, Some((scheme, rest))) => self.heap.term((atom!(scheme), self.text(scheme), self.text(rest))),
            (_, None) => self.text(uri),
        }
    }

    fn absolute_uri(&self, scheme: Atom, mut rest: &[u8]) -> Term<'p> {
        let authority = take(&mut rest, |byte| byte != b'/');
        let bracket = memchr(b']', authority).filter(|_| authority.starts_with(b"["));
        let host_len = memchr(b':', authority).map(|colon| bracket.map_or(colon, |at| at + 1));
        let (host, port) = authority.split_at(host_len.unwrap_or(authority.len()));
        let port = port.strip_prefix(b":").filter(|digits| digits.iter().all(u8::is_ascii_digit)).map(number);
        let port = port.filter(|&port| port != 0).map_or(Term::UNDEFINED, |port| self.heap.term(port));
        let path = self.text(if rest.is_empty() { b"/" } else { rest });
        self.heap.term((atom!(absoluteURI), scheme, self.text(host), port, path))
    }

    fn header(&self, mut rest: &[u8]) -> Option<Term<'p>> {
        let written = take(&mut rest, is_token);
        let mut value = rest.strip_prefix(b":")?;
        take(&mut value, is_blank);
        let mut buffer = [0; MAX_NORMALISED_NAME];
        let name = buffer.get_mut(..written.len()).map_or(written, |name| capitalise(written, name));
        let (number, name) = match HEADER_ATOMS.get(name) {
            Some(&(number, atom)) => (number, atom.into()),
            None => (0, self.text(name)),
        };
        Some(self.heap.term((atom!(http_header), number, name, self.text(written), self.text(value))))
    }

    fn text(&self, bytes: &[u8]) -> Term<'p> {
        if self.binary { self.heap.binary(bytes) } else { self.heap.byte_list(bytes, Term::NIL) }
    }
}

/// Writes `name` with a capital after each hyphen.
fn capitalise<'a>(name: &[u8], target: &'a mut [u8]) -> &'a [u8] {
    let mut starts_word = true;
    for (slot, byte) in target.iter_mut().zip(name) {
        *slot = if starts_word { byte.to_ascii_uppercase() } else { byte.to_ascii_lowercase() };
        starts_word = !starts_word && *byte == b'-';
    }
    target
}

fn take<'a>(rest: &mut &'a [u8], wanted: impl Fn(u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().position(|&byte| !wanted(byte)).unwrap_or(rest.len()));
    taken
}

fn take_version(rest: &mut &[u8]) -> Option<(i32, i32)> {
    let major = take(rest, is_digit);
    *rest = rest.strip_prefix(b".")?;
    let minor = take(rest, is_digit);
    (!major.is_empty() && !minor.is_empty()).then(|| (number(major), number(minor)))
}

/// It wraps at 32 bits, as stock OTP's does.
fn number(digits: &[u8]) -> i32 {
    digits.iter().fold(0, |high: i32, digit| high.wrapping_mul(10).wrapping_add((digit - b'0').into()))
}

fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

fn is_digit(byte: u8) -> bool {
    byte.is_ascii_digit()
}

fn is_token(byte: u8) -> bool {
    matches!(byte, b'!' | b'#'..=b'\'' | b'*' | b'+' | b'-' | b'.' | b'0'..=b'9' | b'A'..=b'Z' | b'^'..=b'z' | b'|' | b'~' | 0x7F)
}
