//! Text that bypasses the I/O system.

use crate::posix::{Posix, error_name};
use crate::{sys, transfer};
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Error, Result, Term};
use rustix::fs::{self, Mode, OFlags};
use rustix::stdio::{stderr, stdout};
use std::os::fd::AsFd;

fn type_in(bytes: &[u8]) -> Posix<()> {
    let terminal = fs::open("/dev/tty", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?;
    bytes.iter().try_for_each(|&byte| sys::type_byte(terminal.as_fd(), byte))
}

#[bif(erlang:display_string/2, effect = Writes, needs = Os)]
fn display_string(cx: &Context, device: Atom, text: Term) -> Result<bool> {
    let bytes =
        text.as_bytes().or_else(|| Some(text.as_string()?.into_bytes().into())).ok_or(Error::Badarg)?;
    let written = match device.name() {
        "stdout" => transfer::write(stdout(), None, &[bytes]),
        "stderr" => transfer::write(stderr(), None, &[bytes]),
        "stdin" => type_in(&bytes),
        _ => return Err(Error::Badarg),
    };
    written.map(|()| true).map_err(|errno| cx.badarg(error_name(errno)))
}
