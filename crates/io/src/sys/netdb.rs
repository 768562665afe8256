//! What the C library knows about interfaces, hosts and services.

use super::last_error;
use crate::address::Address;
use crate::posix::Posix;
use parking_lot::Mutex;
use std::ffi::{CStr, c_char};
use std::ptr::{null, null_mut};

/// The C library's services share one static result.
static SERVICES: Mutex<()> = Mutex::new(());

/// One address of an interface.
pub struct Interface {
    pub name: Vec<u8>,
    pub flags: i32,
    pub address: Option<Address>,
    pub netmask: Option<Address>,
    /// The broadcast address, or the other end of a point-to-point link.
    pub remote: Option<Address>,
}

/// # Safety
/// `text` must be a C string.
unsafe fn copy_text(text: *const c_char) -> Vec<u8> {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_bytes().into()
}

/// # Safety
/// `address` must be null, or point at a whole address of its family.
unsafe fn copy_address(address: *const libc::sockaddr) -> Option<Address> {
    // SAFETY: the caller's promise. A link address is followed by as many bytes as it counts.
    unsafe {
        let family = address.as_ref()?.sa_family.into();
        let len = match family {
            libc::AF_INET6 => size_of::<libc::sockaddr_in6>(),
            libc::AF_PACKET => 12 + usize::from((*address.cast::<libc::sockaddr_ll>()).sll_halen),
            _ => size_of::<libc::sockaddr>(),
        };
        Address::new(family, &[&std::slice::from_raw_parts(address.cast(), len)[2..]])
    }
}

pub fn interfaces() -> Posix<Vec<Interface>> {
    let (mut first, mut interfaces) = (null_mut(), Vec::new());
    // SAFETY: the list is valid until it is freed, and all that is kept is copied.
    unsafe {
        if libc::getifaddrs(&mut first) != 0 {
            return Err(last_error());
        }
        for entry in std::iter::successors(first.as_ref(), |entry| entry.ifa_next.as_ref()) {
            interfaces.push(Interface {
                name: copy_text(entry.ifa_name),
                flags: entry.ifa_flags as i32,
                address: copy_address(entry.ifa_addr),
                netmask: copy_address(entry.ifa_netmask),
                remote: copy_address(entry.ifa_ifu),
            });
        }
        libc::freeifaddrs(first);
    }
    Ok(interfaces)
}

pub fn service_port(name: &CStr, protocol: Option<&CStr>) -> Option<u16> {
    let _only_user = SERVICES.lock();
    // SAFETY: the arguments are C strings, and the result is read under the lock.
    let entry =
        unsafe { libc::getservbyname(name.as_ptr(), protocol.map_or(null(), CStr::as_ptr)).as_ref() }?;
    Some(u16::from_be(entry.s_port as u16))
}

pub fn service_name(port: u16, protocol: Option<&CStr>) -> Option<Vec<u8>> {
    let _only_user = SERVICES.lock();
    // SAFETY: the argument is a C string, and the result is copied under the lock.
    unsafe {
        let entry =
            libc::getservbyport(port.to_be().into(), protocol.map_or(null(), CStr::as_ptr)).as_ref()?;
        Some(copy_text(entry.s_name))
    }
}

/// The index and name of each interface.
pub fn interface_names() -> Posix<Vec<(u32, Vec<u8>)>> {
    // SAFETY: the array ends with an entry of index zero, and is valid until it is freed.
    unsafe {
        let first = libc::if_nameindex();
        if first.is_null() {
            return Err(last_error());
        }
        let entries = (0..).map(|at| &*first.add(at)).take_while(|entry| entry.if_index != 0);
        let names = entries.map(|entry| (entry.if_index, copy_text(entry.if_name))).collect();
        libc::if_freenameindex(first);
        Ok(names)
    }
}

/// One way to reach a service.
pub struct Route {
    pub address: Address,
    pub kind: i32,
    pub protocol: i32,
}

/// `getaddrinfo`, which may block. An error is an `EAI_` code.
pub fn resolve(host: Option<&CStr>, service: Option<&CStr>) -> Result<Vec<Route>, i32> {
    let [host, service] = [host, service].map(|text| text.map_or(null(), CStr::as_ptr));
    // SAFETY: the arguments are C strings or null, and the list is copied before it is freed.
    unsafe {
        let (hints, mut first) = (std::mem::zeroed(), null_mut());
        let code = libc::getaddrinfo(host, service, &hints, &mut first);
        if code != 0 {
            return Err(code);
        }
        let entries = std::iter::successors(first.as_ref(), |entry| entry.ai_next.as_ref());
        let route = |entry: &libc::addrinfo| {
            Some(Route {
                address: copy_address(entry.ai_addr)?,
                kind: entry.ai_socktype,
                protocol: entry.ai_protocol,
            })
        };
        let routes = entries.filter_map(route).collect();
        libc::freeaddrinfo(first);
        Ok(routes)
    }
}

/// The host and service names from `getnameinfo`, which may block. An error is an `EAI_` code.
pub fn describe(address: &Address, flags: i32) -> Result<[Vec<u8>; 2], i32> {
    const ROOM: usize = libc::NI_MAXHOST as usize;
    let (mut host, mut service) = ([0; ROOM], [0; ROOM]);
    let (place, len) = (address.storage.as_ptr().cast(), address.len.min(address.storage.len() as u32));
    // SAFETY: each pointer goes with the room behind it, and on success both hold C strings.
    unsafe {
        match libc::getnameinfo(
            place,
            len,
            host.as_mut_ptr(),
            ROOM as u32,
            service.as_mut_ptr(),
            ROOM as u32,
            flags,
        ) {
            0 => Ok([copy_text(host.as_ptr()), copy_text(service.as_ptr())]),
            code => Err(code),
        }
    }
}
