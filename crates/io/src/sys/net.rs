//! The system calls on sockets. Options, ancillary data and requests are bytes in the layout of the OS.

use super::last_error;
use crate::address::{self, Address};
use crate::posix::{Errno, Posix};
use rustix::fs::{Mode, OFlags};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use std::io::IoSlice;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::ptr::{null, null_mut};

/// The most slices that one write takes.
pub const MAX_SLICES: usize = 1024;
const NEW_SOCKET_FLAGS: i32 = libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC;
const ANCILLARY_HEADER: usize = size_of::<libc::cmsghdr>();

fn check(result: impl TryInto<usize>) -> Posix<usize> {
    result.try_into().map_err(|_| last_error())
}

fn number(fd: &impl AsFd) -> i32 {
    fd.as_fd().as_raw_fd()
}

/// A new non-blocking socket.
pub fn socket(family: i32, kind: i32, protocol: i32) -> Posix<OwnedFd> {
    // SAFETY: the call takes only numbers, and nothing else owns the descriptor that it makes.
    unsafe {
        check(libc::socket(family, kind | NEW_SOCKET_FLAGS, protocol))
            .map(|fd| OwnedFd::from_raw_fd(fd as i32))
    }
}

/// Runs `action` in the network namespace at `path`, if there is one.
pub fn in_namespace<T: Send>(path: Option<&[u8]>, action: impl FnOnce() -> Posix<T> + Send) -> Posix<T> {
    let Some(path) = path else { return action() };
    let namespace = rustix::fs::open(path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?;
    // A thread that ends there has no way back to fail on.
    let visit = || {
        move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network)).and_then(|()| action())
    };
    std::thread::scope(|scope| {
        let visitor = std::thread::Builder::new().spawn_scoped(scope, visit).map_err(|_| Errno::AGAIN)?;
        visitor.join().map_err(|_| Errno::INVAL)?
    })
}

pub fn bind(fd: impl AsFd, address: &Address) -> Posix<()> {
    let len = address.len.min(address::CAPACITY as u32);
    // SAFETY: the storage holds that many bytes.
    check(unsafe { libc::bind(number(&fd), address.storage.as_ptr().cast(), len) }).map(drop)
}

pub fn connect(fd: impl AsFd, address: &Address) -> Posix<()> {
    let len = address.len.min(address::CAPACITY as u32);
    // SAFETY: the storage holds that many bytes.
    check(unsafe { libc::connect(number(&fd), address.storage.as_ptr().cast(), len) }).map(drop)
}

/// How a connection that was in progress has turned out, or nothing if it still is.
pub fn connect_outcome(fd: impl AsFd) -> Option<Posix<()>> {
    match get_int(&fd, libc::SOL_SOCKET, libc::SO_ERROR) {
        Ok(0) => peer_name(&fd).ok().map(|_| Ok(())),
        Ok(code) => Some(Err(Errno::from_raw_os_error(code))),
        Err(errno) => Some(Err(errno)),
    }
}

pub fn listen(fd: impl AsFd, backlog: i32) -> Posix<()> {
    // SAFETY: the call takes only numbers.
    check(unsafe { libc::listen(number(&fd), backlog) }).map(drop)
}

/// The next connection, non-blocking.
pub fn accept(fd: impl AsFd) -> Posix<OwnedFd> {
    // SAFETY: no address is asked for, and nothing else owns the descriptor that the call makes.
    unsafe {
        check(libc::accept4(number(&fd), null_mut(), null_mut(), NEW_SOCKET_FLAGS))
            .map(|fd| OwnedFd::from_raw_fd(fd as i32))
    }
}

pub fn shutdown(fd: impl AsFd, how: i32) -> Posix<()> {
    // SAFETY: the call takes only numbers.
    check(unsafe { libc::shutdown(number(&fd), how) }).map(drop)
}

fn name(fd: i32, call: unsafe extern "C" fn(i32, *mut libc::sockaddr, *mut u32) -> i32) -> Posix<Address> {
    let mut address = Address { len: address::CAPACITY as u32, ..Address::UNSPECIFIED };
    // SAFETY: both callers pass a function that writes at most `len` bytes.
    check(unsafe { call(fd, address.storage.as_mut_ptr().cast(), &mut address.len) }).map(|_| address)
}

pub fn own_name(fd: impl AsFd) -> Posix<Address> {
    name(number(&fd), libc::getsockname)
}

pub fn peer_name(fd: impl AsFd) -> Posix<Address> {
    name(number(&fd), libc::getpeername)
}

pub fn set_option(fd: impl AsFd, level: i32, option: i32, value: &[u8]) -> Posix<()> {
    // SAFETY: the kernel reads at most that many bytes, and checks any pointer among them.
    check(unsafe { libc::setsockopt(number(&fd), level, option, value.as_ptr().cast(), value.len() as u32) })
        .map(drop)
}

/// Fills the start of `value`, and gives that part.
pub fn get_option(fd: impl AsFd, level: i32, option: i32, value: &mut [u8]) -> Posix<&[u8]> {
    let mut len = value.len() as u32;
    // SAFETY: the kernel writes at most `len` bytes.
    check(unsafe { libc::getsockopt(number(&fd), level, option, value.as_mut_ptr().cast(), &mut len) })?;
    Ok(&value[..value.len().min(len as usize)])
}

pub fn set_int(fd: impl AsFd, level: i32, option: i32, value: i32) -> Posix<()> {
    set_option(fd, level, option, &value.to_ne_bytes())
}

pub fn get_int(fd: impl AsFd, level: i32, option: i32) -> Posix<i32> {
    get_option(fd, level, option, &mut [0; 4]).map(native_int)
}

/// The `int`, or single byte, at the start of an option's value or of ancillary data.
pub fn native_int(bytes: &[u8]) -> i32 {
    bytes
        .first_chunk()
        .map_or_else(|| bytes.first().map_or(0, |&byte| byte.into()), |&int| i32::from_ne_bytes(int))
}

/// One write of as much as the socket takes. It raises no `SIGPIPE`.
pub fn send(fd: impl AsFd, slices: &[IoSlice], flags: i32) -> Posix<usize> {
    send_to(fd, None, slices, &[], flags)
}

/// As `send`, with a destination and ancillary data.
pub fn send_to(
    fd: impl AsFd,
    to: Option<&Address>,
    slices: &[IoSlice],
    ancillary: &[u8],
    flags: i32,
) -> Posix<usize> {
    let (fd, flags) = (number(&fd), flags | libc::MSG_NOSIGNAL);
    let (name, name_len) =
        to.map_or((null(), 0), |to| (to.storage.as_ptr(), to.len.min(address::CAPACITY as u32)));
    // SAFETY: each pointer goes with the length of what it borrows, all of which is only read, and
    // `IoSlice` has the layout of `iovec`.
    check(unsafe {
        if let ([bytes], []) = (slices, ancillary) {
            libc::sendto(fd, bytes.as_ptr().cast(), bytes.len(), flags, name.cast(), name_len)
        } else {
            let mut header: libc::msghdr = std::mem::zeroed();
            (header.msg_name, header.msg_namelen) = (name.cast_mut().cast(), name_len);
            (header.msg_iov, header.msg_iovlen) =
                (slices.as_ptr().cast_mut().cast(), slices.len().min(MAX_SLICES) as _);
            (header.msg_control, header.msg_controllen) =
                (ancillary.as_ptr().cast_mut().cast(), ancillary.len() as _);
            libc::sendmsg(fd, &header, flags)
        }
    })
}

/// One read of at most `limit` bytes onto the end of `bytes`.
pub fn receive(fd: impl AsFd, limit: usize, bytes: &mut Vec<u8>, flags: i32) -> Posix<usize> {
    let start = reserve(bytes, limit, flags)?;
    // SAFETY: there is room for `limit` bytes, and the kernel has written as many as are added.
    unsafe {
        let count = check(libc::recv(number(&fd), start.cast(), limit, flags))?.min(limit);
        bytes.set_len(bytes.len() + count);
        Ok(count)
    }
}

fn reserve(bytes: &mut Vec<u8>, limit: usize, flags: i32) -> Posix<*mut u8> {
    bytes.try_reserve(limit).map_err(|_| Errno::NOMEM)?;
    let spare = &mut bytes.spare_capacity_mut()[..limit];
    // With this flag a stream counts bytes that it does not write.
    if flags & libc::MSG_TRUNC != 0 {
        spare.fill(std::mem::MaybeUninit::new(0));
    }
    Ok(spare.as_mut_ptr().cast())
}

/// What comes with a message.
pub struct Envelope<'a> {
    pub from: Address,
    pub ancillary: &'a [u8],
    pub flags: i32,
}

/// As `receive`, with the sender and the ancillary data.
pub fn receive_from<'a>(
    fd: impl AsFd,
    limit: usize,
    bytes: &mut Vec<u8>,
    ancillary: &'a mut [u8],
    flags: i32,
) -> Posix<Envelope<'a>> {
    let mut slice = libc::iovec { iov_base: reserve(bytes, limit, flags)?.cast(), iov_len: limit };
    let mut from = Address::UNSPECIFIED;
    // SAFETY: each pointer goes with the room behind it, and the kernel has written the bytes that are added.
    let header = unsafe {
        let mut header: libc::msghdr = std::mem::zeroed();
        (header.msg_name, header.msg_namelen) = (from.storage.as_mut_ptr().cast(), address::CAPACITY as u32);
        (header.msg_iov, header.msg_iovlen) = (&mut slice, 1);
        (header.msg_control, header.msg_controllen) = (ancillary.as_mut_ptr().cast(), ancillary.len() as _);
        let count = check(libc::recvmsg(number(&fd), &mut header, flags))?;
        bytes.set_len(bytes.len() + count.min(limit));
        header
    };
    from.len = header.msg_namelen;
    Ok(Envelope {
        from,
        ancillary: &ancillary[..ancillary.len().min(header.msg_controllen as _)],
        flags: header.msg_flags,
    })
}

/// Whether the next byte to read is where urgent data was.
pub fn is_at_mark(fd: impl AsFd) -> Posix<bool> {
    unsafe extern "C" {
        safe fn sockatmark(fd: i32) -> i32;
    }
    check(sockatmark(number(&fd))).map(|answer| answer != 0)
}

/// Adds one item to ancillary data.
pub fn push_ancillary(ancillary: &mut Vec<u8>, level: i32, kind: i32, data: &[u8]) {
    ancillary.extend((ANCILLARY_HEADER + data.len()).to_ne_bytes());
    ancillary.extend([level, kind].map(i32::to_ne_bytes).as_flattened());
    ancillary.extend(data);
    ancillary.resize(ancillary.len().next_multiple_of(size_of::<usize>()), 0);
}

/// The level, type and data of each item in ancillary data.
pub fn ancillary_items(mut rest: &[u8]) -> impl Iterator<Item = (i32, i32, &[u8])> {
    std::iter::from_fn(move || {
        let (len, header) = rest.split_first_chunk()?;
        let len = usize::from_ne_bytes(*len);
        let data = rest.get(ANCILLARY_HEADER..len)?;
        rest = rest.get(len.next_multiple_of(size_of::<usize>())..).unwrap_or_default();
        Some((native_int(header), native_int(&header[4..]), data))
    })
}

/// A request about an interface: an `ifreq` with `value` after the name. Gives the value afterwards.
pub fn interface_request(
    fd: impl AsFd,
    request: InterfaceRequest,
    name: &[u8],
    value: &[u8],
) -> Posix<[u8; 24]> {
    let mut block = [0; size_of::<libc::ifreq>()];
    block[..libc::IFNAMSIZ - 1].iter_mut().zip(name).for_each(|(target, byte)| *target = *byte);
    block[libc::IFNAMSIZ..].iter_mut().zip(value).for_each(|(target, byte)| *target = *byte);
    // SAFETY: each of these requests takes one `ifreq` that holds no pointer.
    check(unsafe { libc::ioctl(number(&fd), request as _, block.as_mut_ptr()) })?;
    Ok(std::array::from_fn(|at| block[libc::IFNAMSIZ + at]))
}

#[derive(Clone, Copy)]
#[repr(u64)]
pub enum InterfaceRequest {
    GetFlags = libc::SIOCGIFFLAGS,
    SetFlags = libc::SIOCSIFFLAGS,
    GetAddress = libc::SIOCGIFADDR,
    SetAddress = libc::SIOCSIFADDR,
    GetDestination = libc::SIOCGIFDSTADDR,
    SetDestination = libc::SIOCSIFDSTADDR,
    GetBroadcast = libc::SIOCGIFBRDADDR,
    SetBroadcast = libc::SIOCSIFBRDADDR,
    GetNetmask = libc::SIOCGIFNETMASK,
    SetNetmask = libc::SIOCSIFNETMASK,
    GetMtu = libc::SIOCGIFMTU,
    SetMtu = libc::SIOCSIFMTU,
    GetHardware = libc::SIOCGIFHWADDR,
    SetHardware = libc::SIOCSIFHWADDR,
    GetMap = libc::SIOCGIFMAP,
    GetIndex = libc::SIOCGIFINDEX,
    GetQueueLength = libc::SIOCGIFTXQLEN,
    SetQueueLength = libc::SIOCSIFTXQLEN,
}
