//! Programs that run behind ports.

use super::options::Options;
use crate::os::environment;
use crate::poller::{READABLE, Watch};
use crate::posix::{Errno, Posix};
use crate::sys::spawn::Program;
use crate::transfer;
use parking_lot::Mutex;
use purlin_runtime::Node;
use rustix::fs::{self, Access, OFlags};
use rustix::io::{fcntl_dupfd_cloexec, retry_on_intr};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{self, Pid, PidfdFlags, Signal, WaitId, WaitIdOptions, WaitOptions};
use std::collections::HashSet;
use std::ffi::{CStr, CString};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::Arc;

/// A program that has been started, with our ends of its pipes.
pub struct Child {
    /// A program that could not be run counts as one that exited with the number of the error.
    pub pid: Posix<Pid>,
    pub input: Option<OwnedFd>,
    pub output: Option<OwnedFd>,
}

/// The programs that have not been reaped.
#[derive(Default)]
struct Running(Mutex<HashSet<Pid>>);

/// Whether a native library has started this child, and has yet to reap it.
pub fn is_foreign_child(node: &Node, pid: Pid) -> bool {
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    !node.state::<Running>().0.lock().contains(&pid) && process::waitid(WaitId::Pid(pid), peek).is_ok()
}

/// Runs a command line with the shell.
pub fn shell(node: &Node, command: &CStr, options: &Options) -> Posix<Child> {
    let line = CString::new([b"exec ", command.to_bytes()].concat()).map_err(|_| Errno::INVAL)?;
    start(node, c"/bin/sh", &[c"sh".into(), c"-c".into(), line], options)
}

/// Runs the file at `path`.
pub fn executable(node: &Node, path: &CStr, options: &Options) -> Posix<Child> {
    fs::access(path, Access::EXEC_OK)?;
    let name = options.arg0.as_deref().unwrap_or(path).into();
    let arguments: Vec<_> = [name].into_iter().chain(options.args.iter().flatten().cloned()).collect();
    start(node, path, &arguments, options)
}

/// A pipe whose numbers are above all that a child's descriptors are moved to.
fn pipe() -> Posix<(OwnedFd, OwnedFd)> {
    let raise = |fd: OwnedFd| if fd.as_raw_fd() > 4 { Ok(fd) } else { fcntl_dupfd_cloexec(fd, 5) };
    let (reader, writer) = pipe_with(PipeFlags::CLOEXEC)?;
    Ok((raise(reader)?, raise(writer)?))
}

fn start(node: &Node, path: &CStr, arguments: &[CString], options: &Options) -> Posix<Child> {
    let (theirs_in, output) = options.writes.then(pipe).transpose()?.unzip();
    let (input, theirs_out) = (options.reads || options.stderr_to_stdout).then(pipe).transpose()?.unzip();
    input.iter().chain(&output).try_for_each(|ours| fs::fcntl_setfl(ours, OFlags::NONBLOCK))?;
    let first = if options.use_stdio { 0 } else { 3 };
    let places = [
        (theirs_in.as_ref(), first),
        (theirs_out.as_ref().filter(|_| options.reads), first + 1),
        (theirs_out.as_ref().filter(|_| options.stderr_to_stdout), 2),
    ];
    let descriptors: Vec<_> = places.iter().filter_map(|&(fd, number)| Some((fd?.as_fd(), number))).collect();
    let environment: Vec<_> = {
        let inherited = environment(node).read();
        let variables = options.environment.as_ref().unwrap_or(&inherited).iter();
        variables.filter_map(|(name, value)| CString::new([name, &b"="[..], value].concat()).ok()).collect()
    };
    let directory = options.directory.as_deref();
    let pid =
        Program { path, arguments, environment: &environment, directory, descriptors: &descriptors }.spawn();
    if let Err(errno @ (Errno::AGAIN | Errno::NOMEM)) = pid {
        return Err(errno);
    }
    if let Some(directory) = directory
        && pid.is_err()
        && fs::access([directory.to_bytes(), b"/."].concat(), Access::EXEC_OK).is_err()
    {
        let complaint = [b"spawn: Could not cd to ", directory.to_bytes(), b"\r\n"];
        let _ = transfer::write(rustix::stdio::stderr(), None, &complaint);
    }
    Ok(Child { pid, input, output })
}

/// Reaps the child when it ends, whatever has become of its port, and reports its exit status.
pub fn reap(node: &'static Node, pid: Pid, report: impl Fn(i32) + Send + Sync + 'static) -> Posix<()> {
    let running = &node.state::<Running>().0;
    running.lock().insert(pid);
    let wait = move || {
        let reaped = retry_on_intr(|| process::waitpid(Some(pid), WaitOptions::empty()));
        running.lock().remove(&pid);
        let (_, status) = reaped.ok()??;
        status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal))
    };
    // The handler keeps its own watch alive until it has run.
    let slot = Arc::new(Mutex::new(None));
    let (mut held, own) = (slot.lock(), slot.clone());
    let handler = move || {
        own.lock().take();
        wait().into_iter().for_each(&report);
    };
    let pidfd = process::pidfd_open(pid, PidfdFlags::empty());
    *held =
        Some(pidfd.and_then(|fd| Watch::new(node, Arc::new(fd), READABLE, handler)).inspect_err(|_| {
            let _ = process::kill_process(pid, Signal::KILL);
            wait();
        })?);
    Ok(())
}
