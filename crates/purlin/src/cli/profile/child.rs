//! Runs a command as a child that gets this process's signals, and whose end this process copies.
#![allow(unsafe_code)]

use std::io;
use std::mem::zeroed;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Command, ExitCode, ExitStatus};
use std::ptr::null_mut;

use libc::{SIGABRT, SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, sigset_t};
use rustix::process::{Resource, Rlimit, Signal, set_parent_process_death_signal, setrlimit};

/// The end of the child, and the signals that are passed on to it.
const AWAITED: [i32; 9] = [SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGALRM, SIGTERM, SIGUSR1, SIGUSR2];

pub struct Child(process::Child);

fn set_of(signals: &[i32]) -> sigset_t {
    // SAFETY: all zeros is the empty set, and `sigaddset` checks its number.
    unsafe {
        let mut set = zeroed();
        signals.iter().for_each(|&signal| _ = libc::sigaddset(&mut set, signal));
        set
    }
}

impl Child {
    /// Blocks the signals in this thread, which must be the only one.
    pub fn start(mut command: Command) -> io::Result<Child> {
        let mut inherited = set_of(&[]);
        // SAFETY: the sets are initialised, and the closure only makes system calls.
        unsafe {
            // If SIGCHLD is ignored, the exit status is lost.
            libc::signal(SIGCHLD, libc::SIG_DFL);
            libc::pthread_sigmask(libc::SIG_BLOCK, &set_of(&AWAITED), &mut inherited);
            command.pre_exec(move || {
                libc::pthread_sigmask(libc::SIG_SETMASK, &inherited, null_mut());
                Ok(set_parent_process_death_signal(Some(Signal::KILL))?)
            });
        }
        command.spawn().map(Child)
    }

    /// Passes signals on until the child has ended.
    pub fn wait(mut self) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = self.0.try_wait()? {
                return Ok(status);
            }
            // SAFETY: all zeros is a `siginfo_t`. The child has not been waited for, so its id is still its own.
            unsafe {
                let mut details = zeroed();
                let signal = libc::sigwaitinfo(&set_of(&AWAITED), &mut details);
                // The terminal has sent Ctrl-C to the child too.
                let is_from_keyboard =
                    matches!(signal, SIGINT | SIGQUIT) && details.si_code == libc::SI_KERNEL;
                if signal > 0 && signal != SIGCHLD && !is_from_keyboard {
                    libc::kill(self.0.id() as i32, signal);
                }
            }
        }
    }
}

/// The child's exit code. If a signal ended the child, it ends this process too.
pub fn end_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else { return ExitCode::from(status.code().unwrap_or(1) as u8) };
    // A core dump of this process could replace the child's.
    _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    // SAFETY: no code runs for the default disposition, and the set is initialised.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set_of(&[signal]), null_mut());
        libc::raise(signal);
    }
    ExitCode::from(128 + signal as u8)
}
