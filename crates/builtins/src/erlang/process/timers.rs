//! Timers.

use super::monitors::local_reference;
use super::{each_option, named};
use purlin_runtime::{Context, Recipient, bif, clock};
use purlin_term::{Atom, Error, Reference, Result, Term, atom};

const NANOS_PER_MILLI: i64 = 1_000_000;

#[inline]
fn start<'p>(
    cx: &'p Context,
    time: Term,
    destination: Term,
    options: Term,
    message: impl FnOnce(Reference) -> Term<'p>,
) -> Result<Reference> {
    let mut is_absolute = false;
    each_option(options, |option| {
        is_absolute = named(option).filter(|&(name, _)| name == "abs")?.1.as_bool()?;
        Some(())
    })
    .ok_or_else(|| cx.badarg(atom!(badopt)))?;
    let recipient =
        destination.as_pid().map(Recipient::Pid).or_else(|| destination.as_atom().map(Recipient::Name));
    let recipient = recipient.ok_or(Error::Badarg)?;
    let origin = if is_absolute { 0 } else { clock::monotonic_nanos() };
    let millis = time.as_small().filter(|&millis| millis >= 0);
    let deadline = millis.and_then(|millis| millis.checked_mul(NANOS_PER_MILLI)?.checked_add(origin));
    Ok(cx.start_timer(deadline.ok_or_else(|| cx.badarg(atom!(time)))?, recipient, message))
}

#[bif(erlang:send_after/3, effect = Writes, needs = Nothing)]
fn send_after<'p>(cx: &'p Context, time: Term, destination: Term, message: Term<'p>) -> Result<Reference> {
    send_after_with(cx, time, destination, message, Term::NIL)
}

#[bif(erlang:send_after/4, effect = Writes, needs = Nothing)]
fn send_after_with<'p>(
    cx: &'p Context,
    time: Term,
    destination: Term,
    message: Term<'p>,
    options: Term,
) -> Result<Reference> {
    start(cx, time, destination, options, |_| message)
}

#[bif(erlang:start_timer/3, effect = Writes, needs = Nothing)]
fn start_timer<'p>(cx: &'p Context, time: Term, destination: Term, message: Term<'p>) -> Result<Reference> {
    start_timer_with(cx, time, destination, message, Term::NIL)
}

#[bif(erlang:start_timer/4, effect = Writes, needs = Nothing)]
fn start_timer_with<'p>(
    cx: &'p Context,
    time: Term,
    destination: Term,
    message: Term<'p>,
    options: Term,
) -> Result<Reference> {
    start(cx, time, destination, options, |timer| cx.term((atom!(timeout), timer, message)))
}

/// Applies `operation`, and gives its result as the options ask: returned, sent with `tag`, or not at all.
#[inline]
fn access<'p>(
    cx: &'p Context,
    tag: Atom,
    timer: Term<'p>,
    options: Term,
    operation: impl FnOnce(Reference) -> Option<u64>,
) -> Result<Term<'p>> {
    let (mut is_async, mut wants_info) = (false, true);
    each_option(options, |option| {
        match named(option)? {
            ("async", value) => is_async = value.as_bool()?,
            ("info", value) if tag == atom!(cancel_timer) => wants_info = value.as_bool()?,
            _ => return None,
        }
        Some(())
    })
    .ok_or(Error::Badarg)?;
    let result = local_reference(timer)?.and_then(operation).map_or(Term::FALSE, |millis| cx.term(millis));
    if wants_info && is_async {
        cx.send_to(cx.pid(), cx.term((tag, timer, result)));
    }
    Ok(if wants_info && !is_async { result } else { Term::OK })
}

#[bif(erlang:cancel_timer/1, effect = Writes, needs = Nothing)]
fn cancel_timer<'p>(cx: &'p Context, timer: Term<'p>) -> Result<Term<'p>> {
    cancel_timer_with(cx, timer, Term::NIL)
}

#[bif(erlang:cancel_timer/2, effect = Writes, needs = Nothing)]
fn cancel_timer_with<'p>(cx: &'p Context, timer: Term<'p>, options: Term) -> Result<Term<'p>> {
    access(cx, atom!(cancel_timer), timer, options, |timer| cx.cancel_timer(timer))
}

#[bif(erlang:read_timer/1, effect = Reads, needs = Nothing)]
fn read_timer<'p>(cx: &'p Context, timer: Term<'p>) -> Result<Term<'p>> {
    read_timer_with(cx, timer, Term::NIL)
}

#[bif(erlang:read_timer/2, effect = Writes, needs = Nothing)]
fn read_timer_with<'p>(cx: &'p Context, timer: Term<'p>, options: Term) -> Result<Term<'p>> {
    access(cx, atom!(read_timer), timer, options, |timer| cx.read_timer(timer))
}
