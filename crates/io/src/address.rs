//! Socket addresses, in the layout of the OS.

use purlin_term::{Heap, Term};
use std::net::{IpAddr, SocketAddr, SocketAddrV6};

/// The size of `sockaddr_storage`.
pub const CAPACITY: usize = 128;
/// The size of `sun_path`.
const PATH_CAPACITY: usize = 108;

#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub struct Address {
    /// Zero from `len` on.
    pub storage: [u8; CAPACITY],
    pub len: u32,
}

impl Address {
    pub const UNSPECIFIED: Address = Address { storage: [0; CAPACITY], len: 16 };

    /// An address of `family` with these bytes after it, if they fit.
    pub fn new(family: i32, parts: &[&[u8]]) -> Option<Address> {
        let mut address = Address { len: 0, ..Address::UNSPECIFIED };
        for part in [&u16::try_from(family).ok()?.to_ne_bytes()[..]].iter().chain(parts) {
            address.storage[address.len as usize..].get_mut(..part.len())?.copy_from_slice(part);
            address.len += part.len() as u32;
        }
        Some(address)
    }

    /// A Unix socket's path, or its abstract name if that starts with a zero.
    pub fn local(path: &[u8]) -> Option<Address> {
        let terminator = usize::from(path.first() != Some(&0));
        Address::new(libc::AF_UNIX, &[path]).filter(|_| path.len() + terminator <= PATH_CAPACITY)
    }

    pub fn family(&self) -> i32 {
        u16::from_ne_bytes(self.field(0)).into()
    }

    /// What follows the family.
    pub fn body(&self) -> &[u8] {
        &self.storage[2..(self.len as usize).clamp(2, CAPACITY)]
    }

    pub fn field<const N: usize>(&self, at: usize) -> [u8; N] {
        std::array::from_fn(|index| self.storage[at + index])
    }

    pub fn as_ip(&self) -> Option<SocketAddr> {
        let port = u16::from_be_bytes(self.field(2));
        let number = |at| u32::from_ne_bytes(self.field(at));
        match self.family() {
            libc::AF_INET => Some((self.field::<4>(4), port).into()),
            libc::AF_INET6 => {
                Some(SocketAddrV6::new(self.field::<16>(8).into(), port, number(4), number(24)).into())
            }
            _ => None,
        }
    }

    pub fn as_path(&self) -> Option<&[u8]> {
        let body = self.body();
        let end = memchr::memchr(0, body).filter(|&end| end > 0).unwrap_or(body.len());
        (self.family() == libc::AF_UNIX).then_some(&body[..end])
    }

    /// The hardware address in a `sockaddr_ll`.
    pub fn as_hardware(&self) -> Option<&[u8]> {
        self.storage[12..].get(..self.storage[11].into()).filter(|_| self.family() == libc::AF_PACKET)
    }
}

impl From<SocketAddr> for Address {
    fn from(address: SocketAddr) -> Address {
        let port = address.port().to_be_bytes();
        match address {
            SocketAddr::V4(v4) => Address::new(libc::AF_INET, &[&port, &v4.ip().octets(), &[0; 8]]),
            SocketAddr::V6(v6) => Address::new(
                libc::AF_INET6,
                &[&port, &v6.flowinfo().to_ne_bytes(), &v6.ip().octets(), &v6.scope_id().to_ne_bytes()],
            ),
        }
        .unwrap_or(Address::UNSPECIFIED)
    }
}

/// An IP address as a tuple of four or eight numbers.
pub fn ip_term(heap: &Heap, ip: IpAddr) -> Term<'_> {
    match ip {
        IpAddr::V4(ip) => heap.tuple(&ip.octets().map(|part| Term::small(part.into()))),
        IpAddr::V6(ip) => heap.tuple(&ip.segments().map(|part| Term::small(part.into()))),
    }
}
