//! Helpers for comparisons, numbers, tuples, maps and dynamic calls.

use super::errors;
use crate::Context;
use crate::bif::Outcome;
use crate::code::Mfa;
use purlin_term::layout::{MAX_FLAT_MAP, TAG_CONS};
use purlin_term::{Map, Term, atom, number};
use std::cmp::Ordering;

pub extern "C" fn order(_: &Context, a: Term, b: Term) -> Ordering {
    a.compare(b)
}

pub extern "C" fn differ(_: &Context, a: Term, b: Term) -> bool {
    a.object_differs(b)
}

pub extern "C" fn is_function(_: &Context, term: Term, arity: Term) -> Outcome {
    term.as_fun().filter(|fun| arity.as_small() == Some(fun.callee.arity.into())).map(|_| Term::TRUE).into()
}

pub extern "C" fn to_float(cx: &Context, term: Term) -> Outcome {
    number::to_float(term).map_or_else(|| errors::badarith(cx), |value| cx.float(value).into())
}

pub extern "C" fn new_tuple(cx: &Context, arity: Term) -> Outcome {
    cx.draft_tuple(arity.decode().unwrap_or(0), Term::NIL).finish().into()
}

pub extern "C" fn map_get(_: &Context, map: Term, key: Term) -> Outcome {
    map.as_map().and_then(|map| map.get(key)).into()
}

pub extern "C" fn map_place<'p>(_: &Context, map: Term<'p>, key: Term<'p>) -> Outcome {
    let flat = map.as_map().filter(|map| map.len() <= MAX_FLAT_MAP);
    let place = flat
        .and_then(|map| Some(map.len() << 8 | map.iter().position(|(known, _)| known.bits() == key.bits())?));
    Term::small(place.unwrap_or(0) as i64).into()
}

pub extern "C" fn remember(cx: &Context, cell: Term) -> Outcome {
    cx.remembered.borrow_mut().push((cell.bits() - TAG_CONS + 8) as usize);
    Term::NIL.into()
}

/// The Erlang compiler has checked that it is one.
#[inline]
fn known_map<'p>(cx: &'p Context, map: Term<'p>) -> Map<'p> {
    map.as_map().unwrap_or_else(|| cx.empty_map())
}

#[inline]
fn updated<'p>(cx: &'p Context, result: Result<Map<'p>, Term<'p>>) -> Outcome {
    result.map_or_else(
        |missing| errors::tagged_error(cx, atom!(badkey).into(), missing),
        |map| map.term().into(),
    )
}

pub extern "C" fn map_put<'p>(cx: &'p Context, map: Term<'p>, key: Term<'p>, value: Term<'p>) -> Outcome {
    known_map(cx, map).put(cx, key, value).term().into()
}

pub extern "C" fn map_update<'p>(cx: &'p Context, map: Term<'p>, key: Term<'p>, value: Term<'p>) -> Outcome {
    updated(cx, known_map(cx, map).update(cx, key, value).ok_or(key))
}

pub extern "C" fn map_put_all<'p>(cx: &'p Context, map: Term<'p>, count: Term) -> Outcome {
    known_map(cx, map).put_all(cx, cx.counted_arguments(count)).term().into()
}

pub extern "C" fn map_update_all<'p>(cx: &'p Context, map: Term<'p>, count: Term) -> Outcome {
    let (map, pairs) = (known_map(cx, map), cx.counted_arguments(count));
    let least_missing = |first| {
        let missing = pairs.iter().copied().step_by(2).filter(|&key| map.get(key).is_none());
        missing.min_by(|&a, &b| a.compare_exact(b)).unwrap_or(first)
    };
    updated(cx, map.update_all(cx, pairs).map_err(least_missing))
}

pub extern "C" fn find_export(cx: &Context, module: Term, function: Term, arity: Term) -> Outcome {
    let find =
        || cx.export(Mfa { module: module.decode()?, function: function.decode()?, arity: arity.decode()? });
    find().map_or(Outcome::FAILED, |callee| Outcome(std::ptr::from_ref(callee) as u64))
}

pub extern "C" fn count(_: &Context, counter: &std::sync::atomic::AtomicU64) {
    counter.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
}
