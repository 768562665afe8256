//! The BIFs beneath `seq_trace`.

use super::{tracer, tracer_or_false};
use purlin_runtime::trace::Token;
use purlin_runtime::{Context, Stored, bif};
use purlin_term::{Atom, Error, Result, Term, atom};

fn flag(item: Atom) -> Option<u8> {
    Token::FLAGS.iter().position(|&name| name == item.name()).map(|at| 1 << at)
}

/// Whether `set_token_item` takes these.
pub(crate) fn is_token_item(item: Atom, value: Term) -> bool {
    match item.name() {
        "label" => true,
        "serial" => value.decode::<(u64, u64)>().is_ok(),
        "sequential_trace_token" => value.is_nil(),
        _ => flag(item).is_some() && value.as_bool().is_some(),
    }
}

/// Returns the former value.
#[bif(erlang:seq_trace/2, effect = Writes, needs = Nothing)]
pub(crate) fn set_token_item<'p>(cx: &'p Context, item: Atom, value: Term<'p>) -> Result<Term<'p>> {
    let token = cx.token();
    if item == atom!(sequential_trace_token) && value.is_nil() {
        cx.set_token(None);
        return Ok(token.map_or(Term::NIL, |token| token.term(cx)));
    }
    let label = Stored::Immediate(Term::small(0));
    let mut token = token.unwrap_or(Token {
        flags: 0,
        label,
        serial: 0,
        previous: cx.previous_serial(),
        sender: cx.pid().into(),
    });
    let former = item_of(cx, &token, item)?;
    match flag(item) {
        Some(bit) => token.flags = if value.decode()? { token.flags | bit } else { token.flags & !bit },
        None if item == atom!(label) => token.label = Stored::new(value),
        None => {
            (token.previous, token.serial) = value.decode()?;
            cx.set_serial(token.previous, token.serial);
        }
    }
    cx.set_token(Some(token));
    Ok(former)
}

fn item_of<'p>(cx: &'p Context, token: &Token, item: Atom) -> Result<Term<'p>> {
    match item.name() {
        "label" => Ok(token.label.copy_to(cx)),
        "serial" => Ok(cx.term((token.previous, token.serial))),
        _ => flag(item).map(|bit| Term::bool(token.flags & bit != 0)).ok_or(Error::Badarg),
    }
}

#[bif(erlang:seq_trace_info/1, effect = Reads, needs = Nothing)]
fn token_item(cx: &Context, item: Atom) -> Result<Term<'_>> {
    match cx.token() {
        Some(token) => Ok(cx.term((item, item_of(cx, &token, item)?))),
        None if matches!(item.name(), "label" | "serial") => Ok(Term::NIL),
        None if flag(item).is_some() || item == atom!(spawn) => Ok(cx.term((item, false))),
        None => Err(Error::Badarg),
    }
}

#[bif(erlang:seq_trace_print/1, effect = Writes, needs = Nothing)]
fn print(cx: &Context, text: Term) -> bool {
    cx.token().map(|_| cx.print_sequential(text)).is_some()
}

#[bif(erlang:seq_trace_print/2, effect = Writes, needs = Nothing)]
fn print_for_label(cx: &Context, label: Term, text: Term) -> bool {
    cx.token().is_some_and(|token| token.label.get() == label) && print(cx, text)
}

/// Returns the former one.
pub(crate) fn set_sequential_tracer<'p>(cx: &'p Context, value: Term) -> Result<Term<'p>> {
    let node = cx.node();
    let new = (!value.is(Term::FALSE)).then(|| tracer(cx, None, value)).transpose()?;
    if new.as_ref().is_some_and(|tracer| !node.is_tracing(tracer, Term::UNDEFINED)) {
        return Err(Error::Badarg);
    }
    let former = tracer_or_false(cx, node.sequential_tracer().as_ref());
    node.set_sequential_tracer(new);
    Ok(former)
}
