//! Network interfaces, for `inet:getifaddrs/0`, `getiflist/0`, `ifget/2` and `ifset/2`.

use super::wire::{self, Reader};
use crate::address::Address;
use crate::posix::{Errno, Posix};
use crate::sys::net::{self, InterfaceRequest as Request};
use crate::sys::netdb::Interface;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::BorrowedFd;

const ADDRESS: u8 = 1;
const BROADCAST: u8 = 2;
const DESTINATION: u8 = 3;
const MTU: u8 = 4;
const NETMASK: u8 = 5;
const FLAGS: u8 = 6;
const HARDWARE: u8 = 7;

const ETHERNET_ADDRESS_LEN: usize = 6;

/// Each flag of the OS, with the bit that stands for it and the bit that clears it.
const FLAG_BITS: [(i32, u32, u32); 6] = [
    (libc::IFF_UP, 0x01, 0x100),
    (libc::IFF_BROADCAST, 0x02, 0x200),
    (libc::IFF_LOOPBACK, 0x04, 0),
    (libc::IFF_POINTOPOINT, 0x08, 0x800),
    (libc::IFF_RUNNING, 0x10, 0),
    (libc::IFF_MULTICAST, 0x20, 0),
];

/// The requests that get and set an item.
fn requests(item: u8) -> Posix<(Request, Request)> {
    Ok(match item {
        ADDRESS => (Request::GetAddress, Request::SetAddress),
        BROADCAST => (Request::GetBroadcast, Request::SetBroadcast),
        DESTINATION => (Request::GetDestination, Request::SetDestination),
        MTU => (Request::GetMtu, Request::SetMtu),
        NETMASK => (Request::GetNetmask, Request::SetNetmask),
        FLAGS => (Request::GetFlags, Request::SetFlags),
        HARDWARE => (Request::GetHardware, Request::SetHardware),
        _ => return Err(Errno::INVAL),
    })
}

fn push_flags(reply: &mut Vec<u8>, flags: i32) {
    reply.push(FLAGS);
    reply.extend(
        FLAG_BITS.iter().filter(|bits| flags & bits.0 != 0).map(|bits| bits.1).sum::<u32>().to_be_bytes(),
    );
}

fn push_hardware(reply: &mut Vec<u8>, address: &[u8]) {
    reply.extend([HARDWARE, 0, address.len() as u8]);
    reply.extend(address);
}

fn push_ip(reply: &mut Vec<u8>, item: u8, address: Option<Address>) {
    if let Some((family, address)) = address.and_then(|address| Some((address.family(), address.as_ip()?))) {
        reply.extend([item, wire::family_code(family)]);
        wire::push_ip(reply, address.ip());
    }
}

pub fn describe_all(interfaces: &[Interface], reply: &mut Vec<u8>) {
    for interface in interfaces {
        reply.extend(
            interface.name.iter().map(|&byte| char::from(byte)).collect::<String>().bytes().chain([0]),
        );
        push_flags(reply, interface.flags);
        push_ip(reply, ADDRESS, interface.address);
        push_ip(reply, NETMASK, interface.netmask);
        if interface.flags & libc::IFF_POINTOPOINT != 0 {
            push_ip(reply, DESTINATION, interface.remote);
        } else if interface.flags & libc::IFF_BROADCAST != 0 {
            push_ip(reply, BROADCAST, interface.remote);
        }
        if let Some(address @ [_, ..]) = interface.address.as_ref().and_then(Address::as_hardware) {
            push_hardware(reply, address);
        }
        reply.push(0);
    }
}

/// The names of those that have an IPv4 address.
pub fn name_all(interfaces: &[Interface], reply: &mut Vec<u8>) {
    for interface in interfaces {
        if interface.address.is_some_and(|address| address.family() == libc::AF_INET) {
            reply.extend(interface.name.iter().chain(&[0]));
        }
    }
}

fn flags_in(value: [u8; 24]) -> i32 {
    u16::from_ne_bytes([value[0], value[1]]).into()
}

/// An item that the interface does not have is left out.
pub fn get(fd: BorrowedFd, request: &mut Reader, reply: &mut Vec<u8>) -> Posix<()> {
    let name = request.short_bytes()?;
    for &item in request.0 {
        let Ok(value) = net::interface_request(fd, requests(item)?.0, name, &[]) else { continue };
        match item {
            FLAGS => push_flags(reply, flags_in(value)),
            MTU => reply.extend([MTU].into_iter().chain(net::native_int(&value).to_be_bytes())),
            HARDWARE => push_hardware(reply, &value[2..][..ETHERNET_ADDRESS_LEN]),
            _ => push_ip(reply, item, Address::new(libc::AF_INET, &[&value[2..]])),
        }
    }
    Ok(())
}

/// A change that the OS refuses is not reported.
pub fn set(fd: BorrowedFd, request: &mut Reader) -> Posix<()> {
    let name = request.short_bytes()?;
    while let Ok(item) = request.u8() {
        let (get, set) = requests(item)?;
        let value = match item {
            MTU => request.i32()?.to_ne_bytes().to_vec(),
            HARDWARE => {
                let len = request.u16()?.into();
                [&libc::ARPHRD_ETHER.to_ne_bytes(), request.bytes(len)?].concat()
            }
            FLAGS => {
                let (wanted, old) =
                    (request.u32()?, net::interface_request(fd, get, name, &[]).map_or(0, flags_in));
                let change = |flags, &(flag, on, off): &(i32, u32, u32)| match (wanted & on, wanted & off) {
                    (0, 0) => flags,
                    (_, 0) => flags | flag,
                    _ => flags & !flag,
                };
                (FLAG_BITS.iter().fold(old, change) as u16).to_ne_bytes().to_vec()
            }
            _ => {
                let ip = match request.u8()? {
                    wire::INET => request.array::<4>()?.into(),
                    wire::ANY => Ipv4Addr::UNSPECIFIED,
                    wire::LOOPBACK => Ipv4Addr::LOCALHOST,
                    _ => return Err(Errno::INVAL),
                };
                Address::from(SocketAddr::from((ip, 0))).storage.to_vec()
            }
        };
        let _ = net::interface_request(fd, set, name, &value);
    }
    Ok(())
}
