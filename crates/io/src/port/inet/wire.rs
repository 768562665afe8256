//! Numbers and addresses as `prim_inet` writes and reads them.

use crate::address::Address;
use crate::posix::{Errno, Posix};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};

const UNSPECIFIED: u8 = 0;
pub const INET: u8 = 1;
pub const INET6: u8 = 2;
pub const ANY: u8 = 3;
pub const LOOPBACK: u8 = 4;
const LOCAL: u8 = 5;
const UNDEFINED: u8 = 6;

const FAMILIES: [(u8, i32); 4] =
    [(INET, libc::AF_INET), (INET6, libc::AF_INET6), (LOCAL, libc::AF_UNIX), (UNSPECIFIED, libc::AF_UNSPEC)];

/// What is left of a request. Running out is `einval`.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn bytes(&mut self, len: usize) -> Posix<&'a [u8]> {
        self.0.split_off(..len).ok_or(Errno::INVAL)
    }

    pub fn array<const N: usize>(&mut self) -> Posix<[u8; N]> {
        self.bytes(N)?.try_into().map_err(|_| Errno::INVAL)
    }

    pub fn u8(&mut self) -> Posix<u8> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn u16(&mut self) -> Posix<u16> {
        self.array().map(u16::from_be_bytes)
    }

    pub fn u32(&mut self) -> Posix<u32> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn i32(&mut self) -> Posix<i32> {
        self.array().map(i32::from_be_bytes)
    }

    /// Bytes after their count in one byte.
    pub fn short_bytes(&mut self) -> Posix<&'a [u8]> {
        self.u8().and_then(|len| self.bytes(len.into()))
    }

    /// Bytes after their count in four bytes.
    pub fn long_bytes(&mut self) -> Posix<&'a [u8]> {
        self.u32().and_then(|len| self.bytes(len as usize))
    }

    pub fn family(&mut self) -> Posix<i32> {
        let code = self.u8()?;
        FAMILIES.iter().find(|entry| entry.0 == code).map(|entry| entry.1).ok_or(Errno::AFNOSUPPORT)
    }

    /// An address, where `any` and `loopback` are those of `family`.
    pub fn address(&mut self, family: i32) -> Posix<Address> {
        let kind = self.u8()?;
        if kind == LOCAL {
            return Address::local(self.short_bytes()?).ok_or(Errno::INVAL);
        }
        let port = self.u16()?;
        let ip: IpAddr = match (kind, family) {
            (INET, _) => self.array::<4>()?.into(),
            (INET6, _) => {
                let address = SocketAddrV6::new(self.array::<16>()?.into(), port, self.u32()?, self.u32()?);
                return Ok(SocketAddr::from(address).into());
            }
            (ANY, libc::AF_INET) => Ipv4Addr::UNSPECIFIED.into(),
            (ANY, libc::AF_INET6) => Ipv6Addr::UNSPECIFIED.into(),
            (LOOPBACK, libc::AF_INET) => Ipv4Addr::LOCALHOST.into(),
            (LOOPBACK, libc::AF_INET6) => Ipv6Addr::LOCALHOST.into(),
            (ANY | LOOPBACK, _) => return Err(Errno::INVAL),
            _ => return Err(Errno::AFNOSUPPORT),
        };
        Ok(SocketAddr::new(ip, port).into())
    }
}

pub fn family_code(family: i32) -> u8 {
    FAMILIES.iter().find(|entry| entry.1 == family).map_or(UNDEFINED, |entry| entry.0)
}

pub fn push_ip(reply: &mut Vec<u8>, ip: IpAddr) {
    match ip {
        IpAddr::V4(ip) => reply.extend(ip.octets()),
        IpAddr::V6(ip) => reply.extend(ip.octets()),
    }
}

pub fn push_address(reply: &mut Vec<u8>, address: &Address) {
    reply.push(family_code(address.family()));
    if let Some(address) = address.as_ip() {
        reply.extend(address.port().to_be_bytes());
        push_ip(reply, address.ip());
    } else if let Some(path) = address.as_path() {
        reply.push(path.len() as u8);
        reply.extend(path);
    }
}
