//! The calls to the OS and the C library that have no safe wrapper.
#![allow(unsafe_code)]

pub mod net;
pub mod netdb;
pub mod signal;
pub mod spawn;

use crate::posix::{Errno, Posix};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, IntoRawFd, OwnedFd};

fn last_error() -> Errno {
    Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::INVAL)
}

/// One read of at most `limit` bytes into the spare capacity of `bytes`.
pub fn read_spare(fd: BorrowedFd, offset: Option<u64>, limit: usize, bytes: &mut Vec<u8>) -> Posix<usize> {
    let spare = bytes.spare_capacity_mut();
    let limit = limit.min(spare.len());
    let (filled, _) = match offset {
        Some(offset) => rustix::io::pread(fd, &mut spare[..limit], offset),
        None => rustix::io::read(fd, &mut spare[..limit]),
    }?;
    let count = filled.len();
    // SAFETY: the read initialised that many bytes at the start of the spare capacity.
    unsafe { bytes.set_len(bytes.len() + count) };
    Ok(count)
}

/// A descriptor of our own for whatever `number` is open on.
pub fn duplicate(number: i32) -> Posix<OwnedFd> {
    // SAFETY: the call accepts any number, and nothing else owns the descriptor that it makes.
    unsafe {
        match libc::fcntl(number, libc::F_DUPFD_CLOEXEC, 3) {
            -1 => Err(last_error()),
            copy => Ok(OwnedFd::from_raw_fd(copy)),
        }
    }
}

/// Closes a descriptor and reports a write that failed late, which dropping it does not.
pub fn close(fd: OwnedFd) -> Posix<()> {
    // SAFETY: the descriptor is owned, and is not used again.
    if unsafe { libc::close(fd.into_raw_fd()) } == 0 { Ok(()) } else { Err(last_error()) }
}

/// Puts a byte in a terminal's input, as if it had been typed.
pub fn type_byte(terminal: BorrowedFd, byte: u8) -> Posix<()> {
    // SAFETY: the request reads one byte.
    if unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCSTI, &byte) } == 0 {
        Ok(())
    } else {
        Err(last_error())
    }
}

/// The columns that a character takes in the locale, if it is printable.
pub fn character_width(character: i32) -> Option<u32> {
    unsafe extern "C" {
        safe fn wcwidth(character: i32) -> libc::c_int;
    }
    wcwidth(character).try_into().ok()
}

/// Whether the locale prints this byte as a character.
pub fn is_printable(byte: u8) -> bool {
    // SAFETY: it is defined for every value of a byte.
    unsafe { libc::isprint(byte.into()) != 0 }
}

/// Whether the locale that the launcher adopted is UTF-8.
pub fn locale_is_utf8() -> bool {
    // SAFETY: the result is a C string that lasts as long as the locale, which is set only at start.
    unsafe { std::ffi::CStr::from_ptr(libc::nl_langinfo(libc::CODESET)) == c"UTF-8" }
}
