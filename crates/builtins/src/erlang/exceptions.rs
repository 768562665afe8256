//! Raising exceptions.

use purlin_runtime::{Class, Context, bif};
use purlin_term::{Atom, Result, Term, atom};
use std::sync::atomic::Ordering::Relaxed;

#[bif(erlang:error/1, effect = Pure, needs = Nothing)]
fn error<'p>(cx: &'p Context, reason: Term<'p>) -> Result<Term<'p>> {
    Err(cx.raise_in_caller(Class::Error, reason))
}

#[bif(erlang:nif_error/1, effect = Pure, needs = Nothing)]
fn nif_error<'p>(cx: &'p Context, reason: Term<'p>) -> Result<Term<'p>> {
    Err(cx.error(reason))
}

#[bif(erlang:nif_error/2, effect = Pure, needs = Nothing)]
fn nif_error_with_arguments<'p>(cx: &'p Context, reason: Term<'p>, _arguments: Term<'p>) -> Result<Term<'p>> {
    nif_error(cx, reason)
}

#[bif(erlang:error/2, effect = Pure, needs = Nothing)]
fn error_with_arguments<'p>(cx: &'p Context, reason: Term<'p>, arguments: Term<'p>) -> Result<Term<'p>> {
    error_with_options(cx, reason, arguments, Term::NIL)
}

/// Options of any other shape are ignored, so that the real error is not hidden.
#[bif(erlang:error/3, effect = Pure, needs = Nothing)]
fn error_with_options<'p>(
    cx: &'p Context,
    reason: Term<'p>,
    arguments: Term<'p>,
    options: Term<'p>,
) -> Result<Term<'p>> {
    let is_info =
        |option: Term| option.as_array().is_some_and(|[key, info]| key == atom!(error_info) && info.is_map());
    let valid = options.as_cons().is_some_and(|(option, rest)| rest.is_nil() && is_info(option));
    let arguments = if arguments.is_list() { arguments } else { Term::FALSE };
    Err(cx.error_in_caller(reason, arguments, if valid { options } else { Term::NIL }))
}

#[bif(erlang:exit/1, effect = Pure, needs = Nothing)]
fn exit<'p>(cx: &'p Context, reason: Term<'p>) -> Result<Term<'p>> {
    Err(cx.raise_in_caller(Class::Exit, reason))
}

#[bif(erlang:throw/1, effect = Pure, needs = Nothing)]
fn throw<'p>(cx: &'p Context, value: Term<'p>) -> Result<Term<'p>> {
    Err(cx.raise_in_caller(Class::Throw, value))
}

/// Returns `badarg`, and raises nothing, if an argument is wrong.
#[bif(erlang:raise/3, effect = Reads, needs = Nothing)]
fn raise<'p>(cx: &'p Context, class: Term<'p>, reason: Term<'p>, trace: Term<'p>) -> Result<Atom> {
    let entries =
        trace.as_list().and_then(|trace| trace.iter().map(|entry| complete_entry(cx, entry)).collect());
    let (Some(class), Some::<Vec<_>>(entries)) = (Class::of(class), entries) else {
        return Ok(atom!(badarg));
    };
    let depth = cx.node().backtrace_depth.load(Relaxed).max(1);
    Err(cx.raise_with_trace(class, reason, cx.list(entries.into_iter().take(depth))))
}

/// A stack trace entry, given an empty location if it has none.
fn complete_entry<'p>(cx: &'p Context, entry: Term<'p>) -> Option<Term<'p>> {
    let parts = entry.as_tuple()?;
    let named = match parts {
        [fun, ..] if fun.as_fun().is_some() => 1,
        [module, function, ..] if module.is_atom() && function.is_atom() => 2,
        _ => return None,
    };
    match &parts[named..] {
        [_] => Some(cx.draft_tuple_from(&[parts, &[Term::NIL]]).finish()),
        [_, location] if location.is_list() => Some(entry),
        _ => None,
    }
}
