//! Whole reads and writes on descriptors that may block.

use crate::posix::{Errno, Posix};
use crate::sys;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{pwritev, retry_on_intr, writev};
use smallvec::SmallVec;
use std::io::IoSlice;
use std::os::fd::BorrowedFd;

/// Spare capacity that lets a vector become a binary in place.
const PADDING: usize = 8;

/// Appends `size` bytes to `bytes`, or fewer if the file ends, from `offset` or else the file's position.
pub fn read_onto(fd: BorrowedFd, offset: Option<u64>, size: usize, bytes: &mut Vec<u8>) -> Posix<()> {
    bytes.try_reserve_exact(size.saturating_add(PADDING)).map_err(|_| Errno::NOMEM)?;
    let mut done = 0;
    while done < size {
        let offset = offset.map(|offset| offset.saturating_add(done as u64));
        match retry_on_intr(|| sys::read_spare(fd, offset, size - done, bytes))? {
            0 => break,
            count => done += count,
        }
    }
    Ok(())
}

/// Reads `size` bytes, or fewer if the file ends.
pub fn read(fd: BorrowedFd, offset: Option<u64>, size: usize) -> Posix<Vec<u8>> {
    let mut bytes = Vec::new();
    read_onto(fd, offset, size, &mut bytes)?;
    Ok(bytes)
}

/// Writes all the parts at `offset`, or else at the file's position.
pub fn write(fd: BorrowedFd, mut offset: Option<u64>, parts: &[impl AsRef<[u8]>]) -> Posix<()> {
    let filled = parts.iter().map(AsRef::as_ref).filter(|part| !part.is_empty());
    let mut slices: SmallVec<[IoSlice; 8]> = filled.map(IoSlice::new).collect();
    let mut rest = &mut slices[..];
    while !rest.is_empty() {
        match offset.map_or_else(|| writev(fd, rest), |offset| pwritev(fd, rest, offset)) {
            Ok(count) => {
                IoSlice::advance_slices(&mut rest, count);
                offset = offset.map(|offset| offset.saturating_add(count as u64));
            }
            // Another program may have made a shared descriptor non-blocking.
            Err(Errno::AGAIN) => drop(retry_on_intr(|| poll(&mut [PollFd::new(&fd, PollFlags::OUT)], None))?),
            Err(Errno::INTR) => {}
            Err(errno) => return Err(errno),
        }
    }
    Ok(())
}
