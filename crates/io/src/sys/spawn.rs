//! Starts a program with `posix_spawn`, whose cost does not grow with the node's memory as `fork`'s does.

use super::signal::set_of;
use crate::posix::{Errno, Posix};
use rustix::process::Pid;
use std::ffi::{CStr, CString, c_char, c_int};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd};

/// A program to run in a session of its own, with no signal blocked. As on stock OTP, it ignores SIGPIPE.
pub struct Program<'a> {
    pub path: &'a CStr,
    pub arguments: &'a [CString],
    pub environment: &'a [CString],
    pub directory: Option<&'a CStr>,
    /// Descriptors, each with its number in the child, in the order in which they are put there.
    pub descriptors: &'a [(BorrowedFd<'a>, i32)],
}

fn check(code: c_int) -> Posix<()> {
    if code == 0 { Ok(()) } else { Err(Errno::from_raw_os_error(code)) }
}

fn pointers(strings: &[CString]) -> Vec<*mut c_char> {
    strings.iter().map(|string| string.as_ptr().cast_mut()).chain([std::ptr::null_mut()]).collect()
}

impl Program<'_> {
    /// Returns once the program runs, or could not be started.
    pub fn spawn(&self) -> Posix<Pid> {
        let (arguments, environment) = (pointers(self.arguments), pointers(self.environment));
        let flags = libc::POSIX_SPAWN_SETSID as c_int | libc::POSIX_SPAWN_SETSIGMASK;
        let (mut actions, mut attributes) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        let (actions, attributes) = (actions.as_mut_ptr(), attributes.as_mut_ptr());
        let mut pid = 0;
        // SAFETY: both objects are initialised first, which cannot fail on Linux, and destroyed last.
        // The arrays end in null, and they and their strings outlive the call.
        unsafe {
            libc::posix_spawn_file_actions_init(actions);
            libc::posix_spawnattr_init(attributes);
            let mut start = || {
                check(libc::posix_spawnattr_setflags(attributes, flags as _))?;
                check(libc::posix_spawnattr_setsigmask(attributes, &set_of([])))?;
                for (fd, number) in self.descriptors {
                    check(libc::posix_spawn_file_actions_adddup2(actions, fd.as_raw_fd(), *number))?;
                }
                // Descriptors that the node itself inherited may not be marked close-on-exec.
                let unused = self.descriptors.iter().map(|&(_, number)| number + 1).fold(3, i32::max);
                check(libc::posix_spawn_file_actions_addclosefrom_np(actions, unused))?;
                if let Some(directory) = self.directory {
                    check(libc::posix_spawn_file_actions_addchdir_np(actions, directory.as_ptr()))?;
                }
                let path = self.path.as_ptr();
                check(libc::posix_spawn(
                    &mut pid,
                    path,
                    actions,
                    attributes,
                    arguments.as_ptr(),
                    environment.as_ptr(),
                ))
            };
            let result = start();
            libc::posix_spawnattr_destroy(attributes);
            libc::posix_spawn_file_actions_destroy(actions);
            result?;
        }
        Pid::from_raw(pid).ok_or(Errno::SRCH)
    }
}
