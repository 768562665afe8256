//! The process-wide calls that are sound only while the launcher's thread is the only one.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;

/// Sets a variable as `putenv("name=value")` does, so a name may itself hold `=`.
pub fn set_variable(name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) {
    let entry = [name.as_ref().as_bytes(), value.as_ref().as_bytes()].join(&b'=');
    let mut parts = entry.splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    if let (Some(name), Some(value)) = (parts.next().filter(|name| !name.is_empty()), parts.next()) {
        // SAFETY: the node's threads have not started, so nothing else reads the environment.
        unsafe { std::env::set_var(name, value) };
    }
}

/// Adopts the environment's character type locale, and tells whether it is UTF-8.
pub fn locale_is_utf8() -> bool {
    // SAFETY: no other thread uses the locale yet. `nl_langinfo` returns a C string, which is read
    // before the locale can change again.
    unsafe {
        libc::setlocale(libc::LC_CTYPE, c"".as_ptr());
        CStr::from_ptr(libc::nl_langinfo(libc::CODESET)) == c"UTF-8"
    }
}

/// The number of processors in the machine, whether or not this process may use them.
pub fn configured_processors() -> i64 {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_NPROCESSORS_CONF) }.max(1)
}

/// Closes all but the standard streams, so that a daemon keeps no pipe of its starter open.
/// Call it before anything is opened.
pub fn close_inherited_files() {
    // SAFETY: nothing in this process owns a descriptor yet.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
}

/// Carries on as a daemon with no terminal and no standard streams. The calling process exits with 0.
pub fn detach() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    continue_in_child()?;
    rustix::process::setsid()?;
    // A session's leader could gain a terminal again; its child cannot.
    continue_in_child()?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    Ok(rustix::stdio::dup2_stderr(&null)?)
}

fn continue_in_child() -> io::Result<()> {
    // SAFETY: this is the only thread, so the child inherits no lock that another one holds.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(()),
        _ => std::process::exit(0),
    }
}
