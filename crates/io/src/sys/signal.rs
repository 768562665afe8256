//! Signal masks and dispositions. No handler is ever installed.

use super::last_error;
use crate::posix::Posix;
use rustix::process::Pid;
use std::mem::MaybeUninit;
use std::os::fd::{FromRawFd, OwnedFd};
use std::ptr::null_mut;

pub(super) fn set_of(signals: impl IntoIterator<Item = i32>) -> libc::sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set, and `sigaddset` checks its number.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for signal in signals {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        set.assume_init()
    }
}

fn mask(how: i32, set: &libc::sigset_t) {
    // SAFETY: the set is initialised, and the old mask is not asked for.
    unsafe { libc::pthread_sigmask(how, set, null_mut()) };
}

/// Blocks `signals` in this thread and those it starts, and gives a descriptor that receives them.
pub fn divert(signals: impl IntoIterator<Item = i32>) -> Posix<OwnedFd> {
    let set = set_of(signals);
    mask(libc::SIG_BLOCK, &set);
    // SAFETY: the set is initialised, and nothing else owns the new descriptor.
    unsafe {
        match libc::signalfd(-1, &set, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) {
            -1 => Err(last_error()),
            fd => Ok(OwnedFd::from_raw_fd(fd)),
        }
    }
}

/// The next signal that has arrived at a descriptor from `divert`, and the child that it tells of, if any.
pub fn next(fd: &OwnedFd) -> Option<(i32, Option<Pid>)> {
    let mut record = [0; size_of::<libc::signalfd_siginfo>()];
    rustix::io::read(fd, &mut record).ok()?;
    let [number, _, code, pid] = [0, 1, 2, 3].map(|at| i32::from_ne_bytes(record.as_chunks().0[at]));
    Some((number, (number == libc::SIGCHLD && code > 0).then(|| Pid::from_raw(pid)).flatten()))
}

/// Makes the OS discard `signal`.
pub fn ignore(signal: i32) {
    // SAFETY: no code runs for this disposition.
    unsafe { libc::signal(signal, libc::SIG_IGN) };
}

/// Gives `signal` its default disposition, whatever was inherited.
pub fn reset(signal: i32) {
    // SAFETY: no code runs for this disposition.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}

/// Lets the OS act on a diverted signal, which may stop or end the process.
pub fn pass_on(signal: i32) {
    let set = set_of([signal]);
    // SAFETY: `raise` accepts any number.
    unsafe { libc::raise(signal) };
    mask(libc::SIG_UNBLOCK, &set);
    mask(libc::SIG_BLOCK, &set);
}
