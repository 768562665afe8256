//! The NIFs of the releases in which `prim_tty` asks for raw or cooked input, and reads on demand.

use super::{Terminal, Tty, choose_mode, failure, read_up_to, restore, set_mode, start_reading, stream};
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Error, Handle, Map, Result, Term, atom};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::isatty;

/// One read returns no more, whatever is asked for.
const LARGEST_READ: usize = 1 << 20;

#[bif(prim_tty:tty_create/1, effect = Writes, needs = Os)]
fn create(output: Atom) -> Result<(Atom, Handle<Tty>)> {
    if output == atom!(stdin) {
        return Err(Error::Badarg);
    }
    Ok((Atom::OK, Handle::new(Tty { output: stream(output)? })))
}

#[bif(prim_tty:tty_init/2, effect = Writes, needs = Os)]
fn set_input_mode<'p>(cx: &'p Context, tty: Handle<Tty>, options: Map<'p>) -> Result<Term<'p>> {
    let input = options.get(atom!(input).into()).ok_or(Error::Badarg)?;
    if input != atom!(raw) {
        let modes = &cx.node().state::<Terminal>().modes;
        if input != atom!(disabled)
            || modes.lock().as_ref().is_some_and(|modes| modes.setter == Some(cx.pid()))
        {
            restore(cx.node());
        }
        return Ok(Term::OK);
    }
    if !isatty(tty.output) || !isatty(rustix::stdio::stdin()) {
        return Ok(cx.term((Atom::ERROR, atom!(enotsup))));
    }
    let keeps_signals = options.get(atom!(signals).into()) != Some(Term::FALSE);
    let off = [atom!(canon), atom!(echo)].into_iter().chain((!keeps_signals).then_some(atom!(sig)));
    restore(cx.node());
    let chosen = choose_mode(cx, tty.clone(), atom!(stdin), cx.map(off.map(|flag| (flag, false))))?;
    Ok(if chosen == Atom::OK { set_mode(cx, tty) } else { chosen })
}

#[bif(prim_tty:tty_select/2, effect = Writes, needs = Os)]
fn select<'p>(cx: &'p Context, tty: Handle<Tty>, input_tag: Term<'p>) -> Term<'p> {
    start_reading(cx, tty, None, input_tag)
}

#[bif(prim_tty:read_nif/3, effect = Writes, needs = Os)]
fn read<'p>(cx: &'p Context, _tty: Handle<Tty>, _tag: Term<'p>, size: usize) -> Term<'p> {
    read_up_to(cx, size.min(LARGEST_READ))
}

#[bif(prim_tty:tty_is_open/2, effect = Reads, needs = Os)]
fn is_open(cx: &Context, _tty: Handle<Tty>, name: Atom) -> Result<Term<'_>> {
    let mut watched = [PollFd::from_borrowed_fd(stream(name)?, PollFlags::HUP)];
    Ok(match poll(&mut watched, Some(&Timespec::default())) {
        Ok(events) => (events == 0).into(),
        Err(errno) => failure(cx, atom!(poll), errno),
    })
}
